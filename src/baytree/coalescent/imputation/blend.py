"""How to weigh one column's guesses, and how far to trust them: as its observed cells show.

Each of those is guessed in turn without its row. The blend is the one with the least squared error,
and the same errors give the width of intervals and the noise of draws.
"""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.columns.domains import Domains
from baytree.coalescent.imputation.guesses import Guesser, Guesses

_TRIALS_EACH, _TRIALS_IN_ALL = 300, 6000  # Cells of each column, or more if columns are few
_RIDGE = 0.02  # Spreads the weight over guesses that are about as good as each other
_POWERS = np.linspace(0, 1, 5)[:, None]  # How far the neighbours' scatter sets a cell's spread
# Trials flatter a blend that was chosen on them. So spreads grow by this much over the number of
# donors, and by this much for each predictor per donor, up to one. Simulations set both.
_OPTIMISM, _OPTIMISM_OF_WIDTH = 1.8, 0.12
_LENDERS, _FEWEST_LENDERS = 0.15, 15  # The share of the errors that one draw chooses among


class Blend:
    """Learned from the `points` of a guesser's sample. A column of categories has no `domain`.

    Attributes
    ----------
    errors
        Of numbers that were tried, in units of their spreads.
    """

    def __init__(self, guesser: Guesser, points: Floats, domain: Domains | None) -> None:
        self._bend, self._domain, self.errors = guesser.bend, domain, np.empty(0)
        self._limits = (domain.lows, domain.highs) if domain else (0.0, 1.0)
        n_trials = min(len(guesser.donors), max(_TRIALS_EACH, _TRIALS_IN_ALL // points.shape[2]))
        tried = np.arange(n_trials) * len(guesser.donors) // n_trials
        rows, values = guesser.donors[tried], guesser.values[tried]
        guesses = guesser.guess(points, rows, tried)
        misses = guesses.values.clip(*self._limits) - values
        if self._bend:  # Between errors as given, which large cells would settle, and relative ones
            misses *= self._bend.forward(guesses.values[-1])[1] ** 0.5
        self._weights = _best_weights(misses.reshape(len(misses), -1))
        if not domain:
            return

        centres = self._bent(self.means(guesses))
        misses = self._bent(values) - centres
        sizes = np.abs(misses) * np.sqrt(np.pi / 2)
        # The scale makes sizes and spreads agree on average, with one imagined cell that does.
        ratios = (1 + (sizes / _spreads(guesses, _POWERS, 0.0)).sum(axis=1)) / (1 + n_trials)
        log_scales = np.log(ratios)[:, None] / max(guesses.trust.mean(), 0.5)
        spreads = _spreads(guesses, _POWERS, log_scales)
        best = (np.log(spreads) + sizes / spreads).sum(axis=1).argmin()
        self._shape, order = (_POWERS[best], log_scales[best]), np.argsort(centres, kind="stable")
        self._rows, self._centres = rows[order], centres[order]
        self.errors = (misses / spreads[best])[order]
        width = min(len(guesser.used) / len(guesser.donors), 1)
        self._caution = 1 + _OPTIMISM / len(guesser.donors) + _OPTIMISM_OF_WIDTH * width

    def means(self, guesses: Guesses) -> Floats:
        """(rows, 1 or categories)."""
        return np.asarray(guesses.values.clip(*self._limits).T @ self._weights).T

    def laws(self, guesses: Guesses) -> tuple[Floats, Floats]:
        """The centres and spreads of numbers, on the column's bent scale."""
        return self._bent(self.means(guesses)), self._caution * _spreads(guesses, *self._shape)

    def draw(self, guesses: Guesses, counts: Ints, rng: np.random.Generator) -> Floats:
        """Numbers, with errors borrowed from tried cells of much the same centre.

        These local residual draws (Schenker and Taylor, 1996) keep the skew of a column's errors.
        Each row of the sample lends as many times as it `counts`.
        """
        assert self._domain
        centres, spreads = self.laws(guesses)
        lenders = np.repeat(np.arange(len(self._rows)), counts[self._rows])
        if len(lenders) < 2 * _FEWEST_LENDERS:
            errors = rng.normal(size=len(centres))
        else:
            share = np.maximum(_LENDERS, 1 - guesses.trust)
            width = np.maximum(share * len(lenders), _FEWEST_LENDERS).astype(np.int64)
            nearest = self._centres[lenders].searchsorted(centres)
            firsts = np.clip(nearest - width // 2, 0, len(lenders) - width)
            errors = self.errors[lenders[firsts + rng.integers(width)]]
        values = (centres + spreads * errors)[:, None]
        return self._domain.nearest(self._bend.backward(values) if self._bend else values)[:, 0]

    def _bent(self, values: Floats) -> Floats:
        return (self._bend.forward(values)[0] if self._bend else values)[:, 0]


def _best_weights(misses: Floats) -> Floats:
    """Weights, none negative and with sum 1, for the least squared error of (guesses, cells)."""
    misses = misses / (np.abs(misses).max() or 1.0)
    products = misses @ misses.T
    products += np.diag(_RIDGE * products.diagonal() + 1e-12)
    weights, kept = np.zeros(len(misses)), np.arange(len(misses))
    while (found := np.linalg.inv(products[kept][:, kept]).sum(axis=1)).min() < 0:
        kept = np.delete(kept, found.argmin())
    weights[kept] = found / found.sum()
    return weights


def _spreads(guesses: Guesses, power: Floats, log_scale: Floats | float) -> Floats:
    """The regression's deviations, amended as far as each row's neighbours can be trusted."""
    logs = log_scale + power * np.log(guesses.scatter + 0.05)
    return np.asarray(guesses.deviations * np.exp(guesses.trust * logs))
