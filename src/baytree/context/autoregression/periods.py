"""Propose seasons. This only has to be quick and to miss little, since the evidence decides."""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import kernel
from baytree.context.autoregression.baselines import MAX_PERIOD
from baytree.context.autoregression.kalman import MAX_KNOTS

DAYS = (24, 48, 96, 144, 288)
"""Periods that are likely to be a day, and so to come with a week."""

_USUAL = (4, 7, 12, 24, 52)
_USUAL_LOG_PRIOR = -1.5
_FEWEST_VALUES = 12
_FEW_KNOTS, _MANY_KNOTS = 12, 56  # Of a smooth season: a year's months, or a week by three hours.
_TRUE_YEARS: dict[float, float] = {52: 365.25 / 7, 261: 365.25 * 5 / 7, 365: 365.25}
_PADDING = 16


class Season(NamedTuple):
    period: float
    knots: int
    log_prior: float


def known_seasons(period: float, errors: Floats) -> list[Season]:
    """The numbers of knots to try for a period, if the series is long enough for it."""
    is_long, is_whole = period > 2 * _FEW_KNOTS, period % 1 == 0
    if len(errors) < (1.5 * period if is_long else period + 2):
        return []
    smooth = [min(_FEW_KNOTS, int(period))] * (is_long or not is_whole)
    smooth += [_MANY_KNOTS] * (period > _MANY_KNOTS)
    seasons = [Season(_TRUE_YEARS.get(period, period), knots, 0.0) for knots in smooth]
    if is_whole and period <= MAX_KNOTS:
        whole = np.array([int(period)])
        is_worth_it = period <= _MANY_KNOTS or _log_odds(errors, whole)[0] > 0
        seasons += [Season(period, int(period), 0.0)] * bool(is_worth_it)
    return seasons


def found_seasons(values: Floats, errors: Floats, used: tuple[Season, ...]) -> list[Season]:
    """Those that the values or a filter's errors show, but for any that are in use."""

    def is_covered(found: Season, season: Season) -> bool:
        is_same = abs(found.period / season.period - 1) < 0.05 and found.knots <= season.knots
        return is_same or (season.knots == season.period and season.period % found.period == 0)

    found = _repeating(errors, 2.0 if used else -2.0) + _slow_wave(values)
    return [each for each in found if not any(is_covered(each, season) for season in used)]


def _repeating(errors: Floats, least_odds: float) -> list[Season]:
    """The period, and the usual period, at which a filter's errors most clearly repeat."""
    if len(errors) < _FEWEST_VALUES:
        return []
    periods = np.arange(2, min(len(errors) // 2, MAX_KNOTS) + 1)
    usual = [period - 2 for period in _USUAL if period <= periods[-1]]
    log_priors = -2 * np.log(periods) - 1
    log_priors[usual] = _USUAL_LOG_PRIOR
    odds = _log_odds(errors, periods) + log_priors
    best = dict.fromkeys([int(odds.argmax()), max(usual, key=odds.__getitem__)])
    return [Season(at + 2.0, at + 2, log_priors[at]) for at in best if odds[at] > least_odds]


def _slow_wave(values: Floats) -> list[Season]:
    """The peak of the spectrum, if it is a long wave. A trend would absorb that from the errors."""
    times = np.flatnonzero(~np.isnan(values))
    if len(times) < 3 * 2 * _FEW_KNOTS:
        return []
    centred, known = times - times.mean(), values[times] - values[times].mean()
    level = np.zeros(len(values))
    line = centred / (centred @ centred)
    level[times] = known - (centred @ known) * line
    size = _PADDING << len(values).bit_length()
    period = size / max(int(np.abs(np.fft.rfft(level, size)).argmax()), 1)
    if not 2 * _FEW_KNOTS < period <= min(len(values) / 2.8, MAX_PERIOD / 1.1):
        return []
    # Over few cycles the peak is biased, so fit waves near it together with the line.
    periods = 1 / (1 / period + np.linspace(-0.2, 0.2, 41) / len(values))
    phases = np.outer(2 * math.pi / periods, times)
    waves = np.stack([np.cos(phases), np.sin(phases)], axis=1)
    waves -= waves.mean(axis=2, keepdims=True) + (waves @ centred)[..., None] * line
    fitted = (waves @ level[times])[..., None]
    explained = (fitted * (np.linalg.pinv(waves @ waves.mT) @ fitted)).sum(axis=(1, 2))
    best = round(float(periods[explained.argmax()]), 2)
    return [Season(best, _FEW_KNOTS, -math.log(len(values)))]


@kernel
def _log_odds(errors: Floats, periods: Ints) -> Floats:
    """The log likelihood ratio of a random mean for each phase, against one mean for all."""
    odds, count = np.zeros(len(periods)), np.count_nonzero(~np.isnan(errors))
    centred = errors - np.nanmean(errors)
    total = np.nansum(centred**2)
    for which, period in enumerate(periods):
        between, n_phases = 0.0, 0
        for phase in range(period):
            own_sum, own_count = 0.0, 0
            for at in range(phase, len(errors), period):
                if not math.isnan(centred[at]):
                    own_sum, own_count = own_sum + centred[at], own_count + 1
            if own_count:
                between, n_phases = between + own_sum**2 / own_count, n_phases + 1
        if not (1 < n_phases < count and total > 0):
            continue
        within = max(total - between, 1e-12 * total) / (count - n_phases)
        ratio = max(between / (n_phases - 1) / within, 1.0)
        if ratio > 1:
            fit = (count - 1) * math.log(total / (count - 1) / within)
            odds[which] = (fit - (n_phases - 1) * math.log(ratio)) / 2
    return odds
