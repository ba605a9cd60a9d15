"""Weigh every kind of model by evidence, and keep the likeliest.

Models differ in which values they can score: a trend needs one before them, and a tree its lags.
So that they compare, a value that a tree cannot score counts as the best filter scored it.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.progress import Report
from baytree.context.autoregression.baselines import Baseline, Tracker
from baytree.context.autoregression.forecasters import Recipe
from baytree.context.autoregression.leaf import LeafPrior
from baytree.context.autoregression.outliers import (
    NO_OUTLIERS,
    at_the_end,
    codes_in,
    far_from_recent,
    log_odds_of_new_level,
    screened,
    usual_step,
    without,
)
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

_RECENT_VALUES, _RECENT_PERIODS = 2_000, 4
_AVERAGED_VALUES = 32_000  # Over all choices. What averaging gains falls as a series grows.
_NEGLIGIBLE_NATS = 6.0
_FEWEST_FOR_ALL_TREES = 60  # A shorter series can show a cycle, but little else beyond a trend.
_FEWEST_CROSSINGS, _LONGEST_STAY = 4, 8
_TREE_NATS = 200.0  # Over the length: a tree that fits a short trend seldom forecasts it.
_MOST_SEARCHES = 2
_MOST_ROUNDS = 3
_LEAST_RATIO_FOR_LOGS = 1.2  # Over a narrower range, logs are all but a change of unit.
_HOPE = 0.05  # The nats a value by which a line may trail and still be given thresholds.


class Space(NamedTuple):
    """The models to weigh."""

    log: bool | None
    trend: bool | None  # None weighs models with and without.
    periods: list[float]
    detect: bool  # Whether to look for other periods.
    screen: bool  # Whether to look for outliers.
    regimes: RegimeOptions

    def logs(self, values: Floats) -> list[bool]:
        if self.log is not None:
            return [self.log]
        is_wide = 0 < _LEAST_RATIO_FOR_LOGS * np.fmin.reduce(values) < np.fmax.reduce(values)
        return [False, True] if is_wide else [False]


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


def select(series: Floats, space: Space, report: Report) -> tuple[Weighed, float]:
    """The models to average over, the best first, with their log weights; and the usual step.

    That step is 0 if later values are to be taken at their word.

    Trends learn from the latest values alone. If a tree that needs none is in the running there,
    it has most to gain from the rest, so it is searched for anew on the whole series.
    """
    if space.trend is False and len(logs := space.logs(series)) == 1:
        weighed = _regimes_over(series, Baseline(logs[0]), space.regimes)
        return _likeliest(weighed, len(series)), 0.0
    wanted = max(_RECENT_VALUES, _RECENT_PERIODS * max(space.periods, default=0))
    plain = codes_in(series) if space.screen else NO_OUTLIERS
    start = recent_start(without(series, plain), int(wanted))
    if start and space.screen:
        plain = np.union1d(plain, far_from_recent(without(series, plain), start))
    early, recent = np.split(without(series, plain), [start])

    def trends_of(values: Floats) -> list[TrendSample]:
        logs = space.logs(np.concatenate([early, values]))
        return weighed_trends(values, logs, space.periods, detect=space.detect)

    *earlier, (found, trends) = screened(recent, trends_of, _MOST_ROUNDS * space.screen)
    report(0.5)
    outliers, rest = np.union1d(plain, start + found), without(recent, found)
    last, step = at_the_end(series, outliers), usual_step(rest) * space.screen
    weighed = [
        (_bridging(recipe.setting_aside(np.setdiff1d(outliers, last)), series, last), weight)
        for recipe, weight in _models(without(series, outliers), start, trends, space)
    ]
    if len(doubted := at_the_end(recent, found)):  # They may instead be a new level.
        found, trends = [each for each in earlier if doubted[-1] not in each.outliers][-1]
        trusting = _lifted(_plain_trend(trends[0]), _lift(trends))._replace(start=start)
        jump = np.abs(recent[doubted[-1]] - rest[~np.isnan(rest)][-1])
        weight = np.logaddexp.reduce([weight for _, weight in weighed])
        weight += log_odds_of_new_level(jump / step)
        weighed.append((trusting.setting_aside(np.union1d(plain, start + found)), weight))
    return weighed, step


def _bridging(recipe: Recipe, series: Floats, last: Ints) -> Recipe:
    """Set aside the last values, so that the next forecast still has its lags."""
    for time in last.tolist():
        forecast = recipe.fitted(series[:time]).next_law()
        recipe = recipe.setting_aside(time, recipe.stand_in(forecast))
    return recipe


def _models(series: Floats, start: int, trends: list[TrendSample], space: Space) -> Weighed:
    found = _weigh(series[start:], trends, space)
    weighed = [(recipe._replace(start=start), weight) for recipe, weight in found]
    top = weighed[0][1]
    rivals = [each.baseline for each, weight in weighed if weight > top - _NEGLIGIBLE_NATS]
    if start and (rival := next((each for each in rivals if each.kind != "trend"), None)):
        whole = _regimes_over(series, rival, space.regimes)
        spare = [each for each in weighed if rival.log and not each[0].baseline.log][:1]
        weighed = [(recipe, weight - whole[0][1] + top) for recipe, weight in whole] + spare
    return _likeliest(weighed, len(series))


def _likeliest(weighed: Weighed, length: int) -> Weighed:
    most = min(max(_AVERAGED_VALUES // length, 1), MOST_CHOICES)
    kept = [each for each in weighed[:most] if each[1] > weighed[0][1] - _NEGLIGIBLE_NATS]
    if all(recipe.baseline.log for recipe, _ in kept):  # One must survive a later value of 0.
        kept += [each for each in weighed if not each[0].baseline.log][:1]
    return kept


def _regimes_over(series: Floats, baseline: Baseline, options: RegimeOptions) -> Weighed:
    view = _View(series, baseline, options)
    view.search.add_thresholds()
    return view.choices()


def _weigh(series: Floats, trends: list[TrendSample], space: Space) -> Weighed:
    best, options, logs = trends[0], space.regimes, sorted({trend.log for trend in trends})
    spare = next((trend for trend in trends if not trend.log), best)
    is_tree_optional = options.thresholds is None and not options.order and 1 in options.bins
    if space.trend is not False and is_tree_optional and options.prior is None:
        least = best.log_weight - _NEGLIGIBLE_NATS
        kept = [trend for trend in trends if trend.log_weight > least or trend is spare]
        weighed = [(_plain_trend(trend), trend.log_weight) for trend in kept]
        if len(series) >= _FEWEST_FOR_ALL_TREES or _keeps_returning(series):
            views = _views(series, space, logs, [best])
            weighed += _rival_trees(views, best.log_weight, len(series))
    else:
        weighed = []
        for view in _views(series, space, logs, list(dict.fromkeys([best, spare]))):
            view.search.add_thresholds()
            weighed += view.choices()
    top = max(weight for _, weight in weighed)
    weighed.sort(key=lambda each: round(top - each[1], 6))  # Rounding must not settle a tie.
    lift = _lift(trends)
    return [(_lifted(recipe, lift), weight) for recipe, weight in weighed]


def _lifted(recipe: Recipe, lift: float) -> Recipe:
    return recipe._replace(baseline=recipe.baseline._replace(lift=lift))


def _rival_trees(views: list[_View], top: float, length: int) -> Weighed:
    """Those that come near the log weight `top`. Only the best linear fits get thresholds.

    Growth that an autoregression would compound is left to the trends.
    """
    least = top - _NEGLIGIBLE_NATS - _HOPE * length
    views = [view for view in views if view.log_weight > least and not view.search.is_explosive()]
    views.sort(key=lambda view: -view.log_weight)
    top = max([top, *(view.log_weight for view in views)])
    for view in views[:_MOST_SEARCHES]:
        if view.log_weight + _HOPE * length > top - _NEGLIGIBLE_NATS:
            view.search.add_thresholds(top - view.offset)
            top = max(top, view.log_weight)
    found = [each for view in views for each in view.choices(top - _NEGLIGIBLE_NATS)]
    return [(recipe, weight) for recipe, weight in found if not recipe.is_plain_trend]


def _views(
    series: Floats, space: Space, logs: list[bool], trends: list[TrendSample]
) -> list[_View]:
    is_open = space.trend is None and len(series) >= _FEWEST_FOR_ALL_TREES
    baselines = [] if space.trend else [Baseline(log) for log in logs]
    baselines += [Baseline.difference(log) for log in logs if is_open]
    log_priors = [LOG_PRIOR_OF_LOGS * baseline.log for baseline in baselines]
    if space.trend or (is_open and not repeats_often(series)):
        baselines += [trend.baseline().with_one_filter() for trend in trends]
        log_priors += [trend.log_weight - trend.best.log_evidence for trend in trends]
    views = [_View(series, baseline, space.regimes) for baseline in baselines]
    returns = _keeps_returning(series)
    for view, log_prior in zip(views, log_priors, strict=True):
        doubt = 0.0 if returns and view.baseline.kind == "none" else _TREE_NATS / len(series)
        view.compare_with(trends[0].best.log_densities, log_prior - 1 - doubt)
    return views


def _keeps_returning(series: Floats) -> bool:
    """Whether it crosses its median often, as a cycle does and a trend does not."""
    known = series[~np.isnan(series)]
    crossings = np.count_nonzero(np.diff(known > np.sort(known)[(len(known) - 1) // 2]))
    return bool(crossings >= max(_FEWEST_CROSSINGS, len(known) / _LONGEST_STAY))


def _lift(trends: list[TrendSample]) -> float:
    """Duan's smearing estimate from the best errors on logs, over what it is for normal errors."""
    errors = next((trend.best.errors for trend in trends if trend.log), np.zeros(1))
    errors = errors[~np.isnan(errors)] - np.nanmean(errors)
    if errors.std() < 1e-4:
        return 1.0
    smear = np.logaddexp.reduce(errors) - math.log(len(errors))
    return float(min(smear / (errors.var() / 2), 1.0))


def _plain_trend(trend: TrendSample) -> Recipe:
    prior = LeafPrior(0.0, trend.best.noise, trend.best.noise)
    return Recipe(trend.baseline(), RegimeSettings(np.zeros(0), 0, 0, log_split_of(None, 1), prior))
