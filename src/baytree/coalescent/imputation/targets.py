"""A row as the vector of numbers that the default imputation predicts.

First come the model's standardised numeric columns. If any is bent, a straight copy of them all
follows, since a sum or a multiple of skewed columns is linear only as given. Last is an indicator
for each category. Each view of the numbers has a regression, with as many indicators as are cheap.
"""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.imputation.gaussian_fill import BLOCK, Gaussian
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.data.table import MISSING

_MOST_GAPS = 24  # Among the indicators of an average row. A regression is cubic in them.
_FARTHEST_GUESS = 0.3  # From a bent column's range, in ranges


class Targets:
    """Numbers have mean about 0 and variance 1 over the table."""

    def __init__(self, modelled: ModelledTable) -> None:
        self.modelled, self.bends = modelled, modelled.transform.bends
        kept = modelled.transform.numeric_kept(modelled.given)
        # The given column of each diffusing one, or -1 for the ranks of categories
        self.sources = np.append(kept, -1)[np.minimum(modelled.diffusing, len(kept))]
        self.n_diffusing = len(modelled.diffusing)
        self.n_views = 2 if len(self.bends.columns) else 1
        self.n_numbers = self.n_views * self.n_diffusing
        self.size = self.n_numbers + len(modelled.equilibrium)

        self._centres, self.units = np.zeros(self.n_numbers), np.ones(self.n_numbers)
        numbers = self.numbers(modelled.standardise(modelled.table.numeric))
        self._centres, self.units = np.nanmean(numbers, axis=0), np.nanstd(numbers, axis=0)
        self.units[self.units == 0] = 1.0
        # Undoing a bend would magnify a guess far beyond the cells that were seen.
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        is_bent = np.isin(
            np.arange(self.n_numbers), np.isin(self.sources, self.bends.columns).nonzero()
        )
        reach = np.where(is_bent, _FARTHEST_GUESS * (high - low), np.inf)
        self._limits = (np.array([low - reach, high + reach]) - self._centres) / self.units

        states = self._cheap_indicators()
        views = np.arange(self.n_numbers).reshape(self.n_views, self.n_diffusing)
        self._views = [np.append(numbers, self.n_numbers + states) for numbers in views]
        shares = modelled.equilibrium[states]
        self._origins = np.append(np.zeros(self.n_diffusing), shares)
        self._spreads = np.append(np.ones(self.n_diffusing), np.sqrt(shares * (1 - shares)))

    def _cheap_indicators(self) -> Ints:
        """The states to regress, from the columns of fewest categories up."""
        modelled, codes = self.modelled, self.modelled.table.codes
        owners = np.repeat(np.arange(codes.shape[1]), np.diff(modelled.starts))
        states = np.flatnonzero((modelled.equilibrium > 0) & (modelled.equilibrium < 1))
        sizes = np.bincount(owners[states], minlength=codes.shape[1])
        gaps = sizes * (codes == MISSING).mean(axis=0)
        order = np.lexsort([gaps, sizes])
        fits = (sizes[order].cumsum() <= BLOCK - self.n_diffusing) & (
            gaps[order].cumsum() <= _MOST_GAPS
        )
        return states[np.isin(owners[states], order[fits])]

    def numbers(self, standardised: Floats) -> Floats:
        """The numeric targets, from the model's standardised cells."""
        views = [standardised]
        if self.n_views > 1:
            columns = np.broadcast_to(np.arange(self.n_diffusing), standardised.shape)
            views.append(self._unbent(standardised, columns))
        return (np.hstack(views) - self._centres) / self.units

    def straightened(self, values: Floats, columns: Ints) -> Floats:
        """Targets of these diffusing columns, as those of their copies."""
        straight = self._unbent(self._centres[columns] + self.units[columns] * values, columns)
        copies = self.n_diffusing + columns
        return (straight - self._centres[copies]) / self.units[copies]

    def _unbent(self, standardised: Floats, columns: Ints) -> Floats:
        centres, scales = self.modelled.centres[columns], self.modelled.scales[columns]
        cells = self.bends.backward_each(centres + scales * standardised, self.sources[columns])
        return (cells - centres) / scales

    def standardised(self, numbers: Floats) -> Floats:
        """Numeric targets in the model's units, the copies too."""
        return self._centres + self.units * numbers

    def of(self, numeric: Floats, codes: Ints) -> Floats:
        """All the targets of some rows of the model's table, with NaN for gaps."""
        gaps = np.repeat(codes == MISSING, np.diff(self.modelled.starts), axis=1)
        indicators = np.where(gaps, np.nan, self.modelled.indicators(codes))
        return np.hstack([self.numbers(self.modelled.standardise(numeric)), indicators])

    def regressions(self, rows: Ints) -> list[Gaussian]:
        """The Gaussian of each view, from these rows of the table."""
        rows, table = Gaussian.enough(rows), self.modelled.table
        cells = self.of(table.numeric[rows], table.codes[rows])
        return [Gaussian(self._scaled(cells, view)) for view in self._views]

    def guesses(
        self, gaussians: list[Gaussian], cells: Floats, local: Floats
    ) -> tuple[Floats, Floats]:
        """Three guesses at the gaps of (rows, targets) cells, on a last axis, and the variances.

        They are the (tempers, rows, targets) `local` means, the regression on the row's other
        cells, and the local means moved by the regression on how those cells differ from theirs.
        """
        moves, variances = np.zeros((*local.shape, 3)), np.empty(cells.shape)
        # The first view comes last, and so has the say on the indicators.
        for view, gaussian in zip(self._views[::-1], gaussians[::-1], strict=True):
            known, near = self._scaled(cells, view), self._scaled(local, view)
            bases = np.concatenate([np.broadcast_to(gaussian.mean, (1, *known.shape)), near])
            shifts, variances[:, view] = gaussian.regress(np.isnan(known), known - bases)
            moves[:, :, view, 1] = (bases[0] + shifts[0] - near) * self._spreads
            moves[:, :, view, 2] = shifts[1:] * self._spreads
        moves += local[..., None]
        states, shares = self._views[0][self.n_diffusing :], self._origins[self.n_diffusing :]
        moves[:, :, states, 1] = _discriminant(
            moves[0, :, :, 1][:, states], variances[:, states], shares
        )
        numbers = moves[:, :, : self.n_numbers]
        np.clip(numbers, *self._limits[..., None], out=numbers)
        return moves, variances[:, : self.n_numbers]

    def _scaled(self, targets: Floats, view: Ints) -> Floats:
        return (targets[..., view] - self._origins) / self._spreads


def _discriminant(means: Floats, unexplained: Floats, shares: Floats) -> Floats:
    """The probability of an indicator, from its regression and the share of variance that is left.

    Only the other cells are taken to be Gaussian, given the indicator, as in Fisher's discriminant.
    """
    evidence = (means - 0.5) / np.maximum(unexplained, 1e-9) - (shares - 0.5)
    log_odds = np.log(shares / (1 - shares)) + evidence / (shares * (1 - shares))
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)
