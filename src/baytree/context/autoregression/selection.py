"""Choose the thresholds, the order and the prior's noise by evidence."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.progress import Report
from baytree._core.threads import parallel_map
from baytree.context.autoregression.model import Regimes, RegimeSettings
from baytree.context.autoregression.series import framed, highest_affordable
from baytree.context.index.nodes import ROOT
from baytree.context.prior import log_split_of

Cuts: TypeAlias = tuple[int, ...]
"""Thresholds, as the number of values below each."""

_GRID = np.linspace(0.1, 0.9, 17)
_TIE = 1e-9  # Of the scale. Values that close are equal but for rounding, and are never parted.
_ROUNDING = 1e-15  # What each observation may add to the error of a standardised sum of squares.
_WORTH_THREADS = 20_000
_FRUITLESS_HALVINGS = 3
_SHARPENINGS = 3
_MANY_REPEATS = 0.1
_MOST_CHOICES = 16
_AVERAGED_VALUES = 32_000  # Over all choices. What averaging gains falls as a series grows.
_NEGLIGIBLE_NATS = 10.0
_LONGEST_SEASON = 25  # The hours of a day, and one more.
_SEASON_PROBE = 5_000
_SEASON_NATS = 3.0


def linear_noise(model: Regimes) -> float:
    """The residual standard deviation of one autoregression on all the observations."""
    size, count = model.settings.order + 2, model.n_observations
    products = np.zeros((size, size))
    products[np.tril_indices(size)] = model.moments[ROOT]
    products += np.tril(products, -1).T + _least_variance(model) * np.eye(size)
    explained = products[-1, :-1] @ np.linalg.lstsq(products[:-1, :-1], products[-1, :-1])[0]
    variance = (products[-1, -1] - explained) / max(count - size + 1, 1)
    return model.settings.prior.scale * math.sqrt(min(max(variance, _least_variance(model)), 1.0))


def _least_variance(model: Regimes) -> float:
    return _ROUNDING * max(model.n_observations, 100)


def with_best_noise(model: Regimes, lowest: int) -> Regimes:
    """Start from the noise of a linear fit, and halve it while that gains a nat.

    Leaves may fit far better than one line does, and too high a guess would widen every interval.
    But values that repeat exactly, such as dry days, would gain without end, so they stop this.
    """
    least = model.settings.prior.scale * math.sqrt(_least_variance(model))
    model = model.with_noise(linear_noise(model))
    while model.settings.prior.noise > 2 * least:
        lower = model.with_noise(model.settings.prior.noise / 2)
        if max(lower.evidence_by_order(lowest)) < max(model.evidence_by_order(lowest)) + 1.0:
            break
        if np.mean(np.diff(model.values) == 0) > _MANY_REPEATS * np.mean(~np.isnan(model.values)):
            break
        model = lower
    return model


def highest_useful_order(values: Floats, settings: RegimeSettings) -> int:
    """That of `settings`, unless a linear fit is clearly best at a higher one, as with a season."""
    latest = framed(values[1:-1][-_SEASON_PROBE:])
    if (longest := highest_affordable(latest, _LONGEST_SEASON)) > settings.order:
        linear = Regimes.of_values(latest, settings._replace(order=longest, depth=0))
        evidences = linear.with_noise(linear_noise(linear)).evidence_by_order(0)
        if max(evidences) > max(evidences[: settings.order + 1]) + _SEASON_NATS:
            return int(np.argmax(evidences))
    return settings.order


class Freedom(NamedTuple):
    """What may be chosen, beside the thresholds."""

    lowest_order: int  # The highest is that of the settings.
    is_noise_free: bool
    beta: float | None  # None follows the number of bins.


def with_best_order(values: Floats, settings: RegimeSettings, freedom: Freedom) -> Regimes:
    """Compare orders on the values that all of them can score, and fit the best on all it can."""

    def fitted(settings: RegimeSettings, lowest: int) -> Regimes:
        model = Regimes.of_values(values, settings)
        return with_best_noise(model, lowest) if freedom.is_noise_free else model

    if (lowest := freedom.lowest_order) < settings.order:
        evidences = fitted(settings, lowest).evidence_by_order(lowest)
        settings = settings._replace(order=lowest + int(np.argmax(evidences)))
    return fitted(settings, settings.order)


def n_choices(values: Floats) -> int:
    """How many choices of thresholds and order to average over."""
    return min(max(_AVERAGED_VALUES // len(values), 1), _MOST_CHOICES)


def weighed_choices(
    values: Floats,
    best: RegimeSettings,
    placements: list[tuple[RegimeSettings, float]],
    lowest: int,
) -> tuple[list[RegimeSettings], Floats]:
    """The likeliest rivals of `best`, and the log posterior weights of it and of them.

    `placements` are thresholds with their log priors, those of `best` first. Each is tried at every
    order from `lowest` up to its own, with a uniform prior.
    """
    if n_choices(values) == 1 or (len(placements) == 1 and lowest == placements[0][0].order):
        return [], np.zeros(1)
    choices, log_weights = [], []
    for placement, log_prior in placements:
        settings = placement._replace(prior=best.prior)
        evidences = Regimes.of_values(values, settings).evidence_by_order(lowest)
        choices += [settings._replace(order=order) for order in range(lowest, settings.order + 1)]
        log_weights += [log_prior + evidence for evidence in evidences]
    own = best.order - lowest
    relative = np.array(log_weights) - max(log_weights)
    ranked = np.argsort(-relative.round(6), kind="stable")  # Rounding must not settle a tie.
    rivals = [at for at in ranked if at != own and relative[at] > -_NEGLIGIBLE_NATS]
    rivals = rivals[: n_choices(values) - 1]
    return [choices[at] for at in rivals], relative[[own, *rivals]]


class ThresholdSearch:
    """Thresholds between neighbouring values, scored by the evidence of their best order."""

    def __init__(self, values: Floats, settings: RegimeSettings, freedom: Freedom) -> None:
        self.values, self.settings, self.freedom = values, settings, freedom
        self.sorted = np.sort(values[~np.isnan(values)])
        steps = np.diff(self.sorted)
        self.cuts = 1 + np.flatnonzero(steps >= min(_TIE * settings.prior.scale, steps.max()))
        self.grid = sorted({self._nearest_cut(share * len(self.sorted)) for share in _GRID})
        self._evidence = cache(self._evidence_anew)
        self._scanned: dict[Cuts, float] = {}
        self._n_refinements: Counter[Cuts] = Counter()

    def placements(self, bin_counts: range, report: Report) -> list[tuple[RegimeSettings, float]]:
        """The best thresholds and then the likeliest others on the grid, with their log priors."""
        best = self._best(bin_counts[0], bin_counts[-1], report)
        scores = {
            cuts: round(evidence + self._log_prior(cuts), 6)
            for cuts, evidence in self._scanned.items()
            if len(cuts) + 1 in bin_counts
        }
        likeliest = sorted(scores, key=lambda cuts: -scores[cuts])[: n_choices(self.values) - 1]
        listed = dict.fromkeys([best, *[()] * (1 in bin_counts), *likeliest])
        return [(self._settings_for(cuts), self._log_prior(cuts)) for cuts in listed]

    def _best(self, fewest_bins: int, most_bins: int, report: Report) -> Cuts:
        """Add thresholds from a grid of quantiles one at a time, and refine the best set."""
        if self.freedom.is_noise_free:
            linear = Regimes.of_values(self.values, self.settings._replace(depth=0))
            self._set_prior(linear.with_noise(linear_noise(linear)))
        cuts: Cuts = ()
        found = []
        while len(cuts) < min(most_bins - 1, len(self.grid)):
            cuts = self._with_one_more(cuts)
            if len(cuts) > 1:
                for which in range(len(cuts)):
                    cuts = self._with_one_more(cuts[:which] + cuts[which + 1 :])
            found.append(cuts)
            report(0.7 * len(cuts) / (most_bins - 1))
        allowed = [cuts for cuts in found if len(cuts) + 1 >= fewest_bins] or [cuts]
        cuts = max(allowed, key=self._log_posterior)
        if not self._lower_noise(cuts):
            return self._refined(cuts)
        # The leaves are sharp, so a second threshold may only be mending an inexact first.
        for _ in range(_SHARPENINGS):
            allowed = [self._refined(cuts) for cuts in allowed]
            cuts = max(allowed, key=self._log_posterior)
            if not self._lower_noise(cuts):
                break
        return cuts

    def _log_prior(self, cuts: Cuts) -> float:
        """Uniform over the grid, and halved for each refinement that led off it."""
        return -math.log(math.comb(len(self.grid), len(cuts)) << self._n_refinements[cuts])

    def _log_posterior(self, cuts: Cuts) -> float:
        return self._evidence(self.settings.depth, cuts) + self._log_prior(cuts)

    def _lower_noise(self, cuts: Cuts) -> bool:
        """Take the best noise under these thresholds, if it is well below the present one."""
        if not self.freedom.is_noise_free:
            return False
        model = Regimes.of_values(self.values, self._settings_for(cuts))
        model = with_best_noise(model, self.freedom.lowest_order)
        if is_lower := model.settings.prior.noise < 0.7 * self.settings.prior.noise:
            self._set_prior(model)
        return is_lower

    def _set_prior(self, model: Regimes) -> None:
        self.settings = self.settings._replace(prior=model.settings.prior)
        self._evidence.cache_clear()

    def _with_one_more(self, cuts: Cuts) -> Cuts:
        # Deep contexts cost the most, and hold too few values to say much about a threshold.
        filled_depth = int(math.log(max(len(self.sorted) / 16, 1), len(cuts) + 2))
        depth = min(self.settings.depth, max(filled_depth, 5))
        tried = [tuple(sorted((*cuts, cut))) for cut in self.grid if cut not in cuts]
        best = self._best_of(depth, tried)
        self._scanned |= {each: self._evidence(depth, each) for each in tried}
        return best

    def _refined(self, cuts: Cuts) -> Cuts:
        """Try ever smaller steps. Each doubles the choice, so it must double the evidence."""
        evidence = partial(self._evidence, self.settings.depth)
        step, fruitless = len(self.sorted) * (_GRID[1] - _GRID[0]) / 2, 0
        while step >= 1 and fruitless < _FRUITLESS_HALVINGS:
            fruitless += 1
            for which in range(len(cuts)):
                others = cuts[:which] + cuts[which + 1 :]
                near = [self._nearest_cut(cuts[which] + shift) for shift in (-step, step)]
                tried = [cuts, *((*others, cut) for cut in near if cut not in others)]
                moved = self._best_of(self.settings.depth, tried)
                if evidence(moved) > evidence(cuts) + math.log(2):
                    self._n_refinements[moved] = self._n_refinements[cuts] + 1
                    cuts, fruitless = moved, 0
            step /= 2
        return cuts

    def _best_of(self, depth: int, candidates: Iterable[Cuts]) -> Cuts:
        listed, job = [tuple(sorted(cuts)) for cuts in candidates], partial(self._evidence, depth)
        is_long = len(self.sorted) >= _WORTH_THREADS
        scores = np.array(parallel_map(job, listed) if is_long else list(map(job, listed)))
        # Rounding, which follows the unit, must not settle a tie.
        return listed[int(np.argmax(scores >= scores.max() - 1e-6))]

    def _evidence_anew(self, depth: int, cuts: Cuts) -> float:
        model = Regimes.of_values(self.values, self._settings_for(cuts)._replace(depth=depth))
        return max(model.evidence_by_order(self.freedom.lowest_order))

    def _settings_for(self, cuts: Cuts) -> RegimeSettings:
        above = np.array(cuts, np.int64)
        thresholds = (self.sorted[above - 1] + self.sorted[above]) / 2
        log_split = log_split_of(self.freedom.beta, len(cuts) + 1)
        depth = self.settings.depth if cuts else 0
        return self.settings._replace(thresholds=thresholds, depth=depth, log_split=log_split)

    def _nearest_cut(self, rank: float) -> int:
        at = int(self.cuts.searchsorted(int(rank)))
        near = self.cuts[max(at - 1, 0) : at + 2]
        return int(near[np.abs(near - rank).argmin()])
