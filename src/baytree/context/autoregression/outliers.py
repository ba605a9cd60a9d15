"""Lone wild values, such as a typing slip, a code for "missing" or a month not yet over.

The largest errors of the best trend are suspects. They are set aside if the rest of the series then
gains more evidence than outliers cost, so a peak that a season explains stays. A code such as -999
needs no such test, however often it comes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree.context.autoregression.trend_search import TrendSample

NO_OUTLIERS = np.zeros(0, np.int64)
COST = 12.0  # Nats, beside a density for the outlier's distance that is even in its logarithm.

_CODES = [float("9" * digits + end) for digits in range(2, 10) for end in ("", ".9", ".99")]
_FEWEST_VALUES = 8
_LEAST_DEVIATIONS = 6.0
_MOST_SHARE, _ALWAYS_ALLOWED = 0.02, 2  # More runs of them are a habit of the series.
_REACH = 3
_LONGEST_SHIFT = 40.0  # In usual steps. Up to here, over half the record jumps of real series last.


class Screened(NamedTuple):
    outliers: Ints
    trends: list[TrendSample]  # Of the series without them.


def without(series: Floats, outliers: Ints) -> Floats:
    if not len(outliers):
        return series
    rest = series.copy()
    rest[outliers] = np.nan
    return rest


def is_code(values: Floats) -> Bools:
    return np.isin(np.abs(values), _CODES)


def codes_in(series: Floats) -> Ints:
    """Numbers made of nines that lie far from all the other values, and further from zero."""
    found, rest = np.flatnonzero(is_code(series)), series[~is_code(series) & ~np.isnan(series)]
    if not len(found) or not len(rest) or not np.ptp(rest):
        return NO_OUTLIERS
    usual_low, usual_high = np.quantile(rest, [0.05, 0.95])  # A slip must not hide them.
    lowest, highest = rest.min() - (usual_high - usual_low), 2 * rest.max() - min(usual_low, 0)
    return found.compress((series[found] < min(lowest, 0)) | (series[found] > max(highest, 0)))


def screened(
    series: Floats, weigh: Callable[[Floats], list[TrendSample]], most_rounds: int
) -> list[Screened]:
    """The series as it is, and after each round that sets some outliers aside."""
    rounds = [Screened(NO_OUTLIERS, weigh(series))]
    times = np.flatnonzero(~np.isnan(series))
    while len(times) >= _FEWEST_VALUES and len(rounds) <= most_rounds:
        earlier, (best, *_) = rounds[-1]
        suspects, distances = _suspects(without(series, earlier), best.best.errors)
        last = at_the_end(series, np.union1d(earlier, suspects))
        if len(np.unique(series[last])) > 1:  # No slip and no placeholder: the series has moved.
            suspects, distances = suspects[suspects < last[0]], distances[suspects < last[0]]
        outliers = np.union1d(earlier, suspects)
        n_runs = np.count_nonzero(np.diff(times.searchsorted(outliers), prepend=-2) > 1)
        if not len(suspects) or n_runs > max(_MOST_SHARE * len(times), _ALWAYS_ALLOWED):
            break
        if not usual_step(rest := without(series, outliers)):  # Rare events are all that it has.
            break
        trends = weigh(rest)
        if trends[0].log_weight - (COST + np.log(distances)).sum() <= best.log_weight:
            break
        rounds.append(Screened(outliers, trends))
    return rounds


def at_the_end(series: Floats, outliers: Ints) -> Ints:
    """The outliers that no other value follows."""
    last = np.flatnonzero(~np.isnan(without(series, outliers))).max(initial=0)
    return outliers.compress(outliers > last)


def _suspects(series: Floats, errors: Floats) -> tuple[Ints, Floats]:
    """The values behind the largest errors, if those are wild, and how far out each lies."""
    sizes = np.abs(errors[(times := np.flatnonzero(~np.isnan(series)))[1:]])
    usual = np.sort(sizes)[int(0.8 * (len(sizes) - 1))] / 1.28
    wild = np.flatnonzero(sizes > max(_LEAST_DEVIATIONS * usual, sizes.max() / 3))
    if not len(wild):
        return NO_OUTLIERS, np.zeros(0)
    # A wild value also spoils the next forecast, so an error is its own value's or the last one's.
    pairs, known = np.column_stack([wild + 1, wild]), series[times]
    starts = (pairs - _REACH).clip(0, len(known) - 2 * _REACH - 1)
    around = np.median(known[starts[..., None] + np.arange(2 * _REACH + 1)], axis=2)
    distances = np.abs(known[pairs] - around)
    is_far = distances > np.maximum(distances[:, ::-1] / 2, distances.max() / 10)
    is_far &= distances > np.abs(np.diff(known[pairs])) / 4  # Both sides of a jump are at home.
    suspects, firsts = np.unique(pairs[is_far], return_index=True)
    return times[suspects], distances[is_far][firsts]


def usual_step(series: Floats) -> float:
    return float(np.quantile(np.abs(np.diff(series[~np.isnan(series)])), 0.8))


def log_odds_of_new_level(steps: Floats) -> Floats:
    """That a jump of so many usual steps will last, while no later value shows."""
    return np.asarray(-np.log1p(np.minimum(steps / _LONGEST_SHIFT, 1e30) ** 4))


def far_from_recent(series: Floats, start: int) -> Ints:
    """A few values before `start` that lie ten times the later values' range beyond it."""
    low, high = np.nanquantile(series[start:], [_MOST_SHARE, 1 - _MOST_SHARE])
    bar = 10 * (high - low) or np.inf
    found = np.flatnonzero((series[:start] < low - bar) | (series[:start] > high + bar))
    return found if len(found) <= _MOST_SHARE * len(series) else NO_OUTLIERS
