"""Weigh every kind of model by evidence, and keep the likeliest.

Models differ in which values they can score: a trend needs one before them, and a tree its lags.
So that they compare, a value that a tree cannot score counts as the best filter scored it.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.progress import Report
from baytree.context.autoregression.baselines import MOST_LIFT, Baseline, Tracker
from baytree.context.autoregression.forecasters import Recipe
from baytree.context.autoregression.leaf import LeafPrior
from baytree.context.autoregression.regime_search import MOST_CHOICES, RegimeOptions, RegimeSearch
from baytree.context.autoregression.regimes import RegimeSettings
from baytree.context.autoregression.trend_search import (
    LOG_PRIOR_OF_LOGS,
    TrendSample,
    weighed_trends,
)
from baytree.context.autoregression.values import (
    framed,
    is_scored,
    n_scored,
    recent_start,
    repeats_often,
)
from baytree.context.prior import log_split_of

_RECENT_VALUES, _RECENT_PERIODS, _MOST_RECENT = 2_000, 4, 50_000
_AVERAGED_VALUES = 32_000  # Over all choices. What averaging gains falls as a series grows.
_NEGLIGIBLE_NATS = 6.0
_FEWEST_FOR_TREES = 30
_TREE_NATS = 200.0  # Over the length: on few values, a tree that fits well seldom forecasts well.
_MOST_SEARCHES = 2


class Space(NamedTuple):
    """The models to weigh."""

    logs: list[bool]
    trend: bool | None  # None weighs models with and without.
    periods: list[float]
    detect: bool  # Whether to look for other periods.
    regimes: RegimeOptions


Weighed = list[tuple[Recipe, float]]


class _View:
    """What a baseline leaves of the series, and the search for its regimes."""

    def __init__(self, series: Floats, baseline: Baseline, options: RegimeOptions) -> None:
        self.baseline, self._found = baseline, Tracker(baseline).follow(series)
        errors, whole_scale = self._found.errors[0], 0.0
        if options.order is not None:
            _check_length(errors, options.order)
        if baseline.kind != "none":
            modelled = series if self._found.logs is None else self._found.logs
            whole_scale = float(np.nanstd(modelled))
        self.search, self.offset = RegimeSearch(errors, options, whole_scale), 0.0

    def compare_with(self, log_densities: Floats, log_prior: float) -> None:
        """Set `offset`, which turns the search's weights into those of the whole series."""
        scored = is_scored(self._found.errors[0], self.search.order)
        stretch = self._found.log_stretches()[0, scored].sum()
        self.offset = log_prior + np.nansum(log_densities[~scored]) - stretch
        if np.isnan(log_densities[scored]).any():  # The first value, at order 0.
            self.offset -= np.nanmean(log_densities)

    @property
    def log_weight(self) -> float:
        return self.search.log_weight() + self.offset

    def choices(self, least: float = -math.inf) -> Weighed:
        found = self.search.choices(least - self.offset)
        return [(Recipe(self.baseline, each), weight + self.offset) for each, weight in found]


def _check_length(values: Floats, order: int) -> None:
    if (count := n_scored(framed(values), order)) < order + 2:
        raise InputError(
            f"the series is too short for order {order}: {order + 2} values must each follow "
            f"{order} others with no gap, and {count} do"
        )


def select(series: Floats, space: Space, report: Report) -> Weighed:
    """The models to average over, the best first, and their log weights.

    Trends learn from the latest values alone. If a tree that needs none is in the running there,
    it has most to gain from the rest, so it is searched for anew on the whole series.
    """
    if space.trend is False and len(space.logs) == 1:
        weighed = _regimes_over(series, Baseline(space.logs[0]), space.regimes)
    else:
        wanted = max(_RECENT_VALUES, _RECENT_PERIODS * max(space.periods, default=0))
        start = recent_start(series, int(min(wanted, _MOST_RECENT)))
        found = _weigh(series[start:], space)
        weighed = [(recipe._replace(start=start), weight) for recipe, weight in found]
        report(0.5)
        top = weighed[0][1]
        rivals = [each.baseline for each, weight in weighed if weight > top - _NEGLIGIBLE_NATS]
        if start and (rival := next((each for each in rivals if each.kind != "trend"), None)):
            whole = _regimes_over(series, rival, space.regimes)
            spare = [each for each in weighed if rival.log and not each[0].baseline.log][:1]
            weighed = [(recipe, weight - whole[0][1] + top) for recipe, weight in whole] + spare
    most = min(max(_AVERAGED_VALUES // len(series), 1), MOST_CHOICES)
    kept = [each for each in weighed[:most] if each[1] > weighed[0][1] - _NEGLIGIBLE_NATS]
    if all(recipe.baseline.log for recipe, _ in kept):  # One must survive a later value of 0.
        kept += [each for each in weighed if not each[0].baseline.log][:1]
    return kept


def _regimes_over(series: Floats, baseline: Baseline, options: RegimeOptions) -> Weighed:
    view = _View(series, baseline, options)
    view.search.add_thresholds()
    return view.choices()


def _weigh(series: Floats, space: Space) -> Weighed:
    options = space.regimes
    trends = weighed_trends(series, space.logs, space.periods, detect=space.detect)
    best, weighed = trends[0], []
    # The best without logs is always listed, to outlive them.
    spare = next((trend for trend in trends if not trend.log), best)
    allows_plain = options.thresholds is None and not options.order and 1 in options.bins
    if allows_plain := allows_plain and options.prior is None and space.trend is not False:
        least = best.log_weight - _NEGLIGIBLE_NATS
        kept = [trend for trend in trends if trend.log_weight > least or trend is spare]
        weighed = [(_plain_trend(trend), trend.log_weight) for trend in kept]
    if not allows_plain or np.count_nonzero(~np.isnan(series)) >= _FEWEST_FOR_TREES:
        views = _views(series, space, [best] if allows_plain or spare is best else [best, spare])
        top = max([weight for _, weight in weighed] + [view.log_weight for view in views])
        for view in sorted(views, key=lambda view: -view.log_weight)[:_MOST_SEARCHES]:
            if not allows_plain or view.log_weight > top - _NEGLIGIBLE_NATS - len(series) / 20:
                view.search.add_thresholds(top - view.offset if allows_plain else -math.inf)
                top = max(top, view.log_weight)
        least = top - _NEGLIGIBLE_NATS if allows_plain else -math.inf
        found = [each for view in views for each in view.choices(least)]
        weighed += [each for each in found if not (allows_plain and each[0].is_plain_trend)]
    top, lift = max(weight for _, weight in weighed), _lift(trends)
    weighed = [
        (r._replace(baseline=r.baseline._replace(lift=lift)), weight) for r, weight in weighed
    ]
    return sorted(weighed, key=lambda each: round(top - each[1], 6))  # Rounding settles no tie.


def _views(series: Floats, space: Space, trends: list[TrendSample]) -> list[_View]:
    baselines = []
    if space.trend is not True:
        baselines += [(Baseline(log), LOG_PRIOR_OF_LOGS * log) for log in space.logs]
    if space.trend is None:
        baselines += [(Baseline.difference(log), LOG_PRIOR_OF_LOGS * log) for log in space.logs]
    if space.trend or (space.trend is None and not repeats_often(series)):
        baselines += [
            (each.baseline().with_one_filter(), each.log_weight - each.best.log_evidence)
            for each in trends
        ]
    views = [_View(series, baseline, space.regimes) for baseline, _ in baselines]
    for view, (_, log_prior) in zip(views, baselines, strict=True):
        view.compare_with(trends[0].best.log_densities, log_prior - 1 - _TREE_NATS / len(series))
    return views


def _lift(trends: list[TrendSample]) -> float:
    """Duan's smearing estimate from the best errors on logs, over what it is for normal errors."""
    errors = next((trend.best.errors for trend in trends if trend.log), np.zeros(1))
    errors = errors[~np.isnan(errors)] - np.nanmean(errors)
    if errors.std() < 1e-4:
        return 1.0
    smear = np.logaddexp.reduce(errors) - math.log(len(errors))
    return float(min(smear / (errors.var() / 2), MOST_LIFT))


def _plain_trend(trend: TrendSample) -> Recipe:
    prior = LeafPrior(0.0, trend.best.noise, trend.best.noise)
    return Recipe(trend.baseline(), RegimeSettings(np.zeros(0), 0, 0, log_split_of(None, 1), prior))
