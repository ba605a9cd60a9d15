"""Lone wild values, such as a typing slip, a code for "missing" or a month not yet over.

The largest errors of the best trend are suspects. They are set aside if the rest of the series then
gains more evidence than outliers cost, so a peak that a season explains stays.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.context.autoregression.trend_search import TrendSample

NO_OUTLIERS = np.zeros(0, np.int64)

_FEWEST_VALUES = 8
_LEAST_DEVIATIONS = 6.0
_COST = 12.0  # Nats, beside a density for the outlier's distance that is even in its logarithm.
_MOST_SHARE, _ALWAYS_ALLOWED = 0.02, 2  # More are a habit of the series.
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


def screened(
    series: Floats, weigh: Callable[[Floats], list[TrendSample]], most_rounds: int
) -> list[Screened]:
    """The series as it is, and after each round that sets some outliers aside."""
    rounds = [Screened(NO_OUTLIERS, weigh(series))]
    n_known = np.count_nonzero(~np.isnan(series))
    while n_known >= _FEWEST_VALUES and len(rounds) <= most_rounds:
        earlier, (best, *_) = rounds[-1]
        suspects, distances = _suspects(without(series, earlier), best.best.errors)
        outliers = np.union1d(earlier, suspects)
        if not len(suspects) or len(outliers) > max(_MOST_SHARE * n_known, _ALWAYS_ALLOWED):
            break
        if not _usual_step(rest := without(series, outliers)):  # Rare events are all that it has.
            break
        trends = weigh(rest)
        if trends[0].log_weight - (_COST + np.log(distances)).sum() <= best.log_weight:
            break
        rounds.append(Screened(outliers, trends))
    return rounds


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
    suspects, firsts = np.unique(pairs[is_far], return_index=True)
    return times[suspects], distances[is_far][firsts]


def _usual_step(series: Floats) -> float:
    return float(np.quantile(np.abs(np.diff(series[~np.isnan(series)])), 0.8))


def log_odds_of_new_level(series: Floats, outliers: Ints) -> float:
    """That the latest value is real after all: no later one shows that it stood alone."""
    last, rest = np.flatnonzero(~np.isnan(series))[-1], without(series, outliers)
    steps = abs(series[last] - rest[~np.isnan(rest)][-1]) / _usual_step(rest)
    return -math.log1p((steps / _LONGEST_SHIFT) ** 2)


def beyond_all_steps(series: Floats, start: int) -> Ints:
    """Those before `start` that lie ten times the later values' range from both neighbours."""
    low, high = np.nanquantile(series[start:], [_MOST_SHARE, 1 - _MOST_SHARE])
    times, bar = np.flatnonzero(~np.isnan(series)), 10 * (high - low) or np.inf
    is_far = np.abs(np.diff(series[times], prepend=np.inf, append=np.inf)) > bar
    found = times[is_far[:-1] & is_far[1:] & (times < start)]
    return found if len(found) <= _MOST_SHARE * len(times) else NO_OUTLIERS
