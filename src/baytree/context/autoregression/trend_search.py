"""The evidence of trends and seasons, and the filters that stand for their posteriors.

Given its parameters, a filter's evidence is exact. The sum over parameters is by importance
sampling, on fixed and evenly spread points: from the prior and, if the data are too sharp for that,
from around the posterior's mode as well.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats
from baytree.context.autoregression import kalman, periods
from baytree.context.autoregression.baselines import MAX_SEASONS, NO_SEASONS, Baseline, Tracker
from baytree.context.autoregression.periods import Season
from baytree.context.autoregression.variance import Variances

LOG_PRIOR_OF_LOGS = -2.0

_MOST_POINTS, _FEWEST_POINTS = 32, 4
_WORK = 1e10  # For a climb, in updates of a covariance.
_MOST_CLIMBS = 12
_NOWHERE = np.zeros(0)
_DISCOUNTS = (1.0, 0.9)
_ENOUGH_POINTS = 3.0  # Effective ones.
_NEGLIGIBLE_NATS = 4.0
_LEAST_NOISE = 1e-7  # Of the values' range.

# Coordinates are normal. A row has the mean and standard deviation for 20 values, and what each
# gains for every tenfold of that: where steps are many, less happens in one. They were set on two
# fifths of the M1, M3 and Tourism series. All but the last of the trend's are in powers of ten.
_TREND_PRIOR = [
    [0.5, 1.3, -1.0, 0.3],  # The level's shocks over the noise's.
    [-2.1, 1.3, -1.0, 0.3],  # The variance of the slope.
    [-0.7, 0.7, -1.0, 0.0],  # That of the drift.
    [0.2, 0.55, 0.0, 0.2],  # The damping, as odds.
    [0.0, 0.7, 0.0, 0.3],  # The noise's memory, as odds; none below even.
    [2.0, 1.0, 0.0, 0.0],  # On logs, the e-folds by which the drift fades over the series.
]
_SEASON_PRIOR = [
    [0.4, 1.0, 0.0, 0.0],  # The variance of a knot, given its neighbour.
    [-1.5, 0.9, 0.0, 0.0],  # What it gains in a period.
    [-1.5, 0.5, 0.0, 0.1],  # The share of the period over which they are alike.
]
_N_TREND = len(_TREND_PRIOR)


def _parameters(points: Floats, log: bool, knots: Floats, length: int) -> Floats:
    powers = 10.0 ** points.clip(-10, 10)
    shares = powers / (1 + powers)
    parameters = np.ones((len(points), kalman.SEASONS + points.shape[1] - _N_TREND))
    parameters[:, kalman.LEVEL], parameters[:, kalman.NOISE] = shares[:, 0], 1 - shares[:, 0]
    parameters[:, kalman.SLOPE], parameters[:, kalman.DRIFT] = powers[:, 1], powers[:, 2]
    parameters[:, kalman.DAMPING] = shares[:, 3]
    parameters[:, kalman.MEMORY] = (2 * shares[:, 4] - 1).clip(0, 0.999)
    if log:  # Little grows exponentially for long.
        parameters[:, kalman.FADING] = np.exp(-np.maximum(points[:, 5], 0) / max(length, 20))
    seasons = parameters[:, kalman.SEASONS :]
    seasons[:] = powers[:, _N_TREND:]
    seasons[:, 2::3] *= knots
    seasons[:, ::3] *= 1 + np.minimum(seasons[:, 2::3], knots) ** 2
    return parameters


@cache
def _even_normals(size: int) -> Floats:
    """The origin, then points spread like standard normals: multiples of the roots of primes."""
    from scipy.special import ndtri

    roots = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47][:size])
    return np.asarray(ndtri((0.5 + np.outer(np.arange(_MOST_POINTS), roots)) % 1))


class _Fits(NamedTuple):
    """Some filters on the series. The last two have a first axis for the discount."""

    points: Floats  # In units of the prior.
    errors: Floats
    noises: Floats  # The standard deviation of each filter's errors.
    log_densities: Floats
    log_evidences: Floats


class BestFilter(NamedTuple):
    errors: Floats
    noise: float
    log_densities: Floats  # Of the values.
    log_evidence: float


class TrendSample:
    """Weighted filters for one choice of logs and seasons.

    `log_weight` is the log of its prior times its evidence.
    """

    log_weight: float
    best: BestFilter

    def __init__(
        self, series: Floats, log: bool, seasons: tuple[Season, ...] = (), near: Floats = _NOWHERE
    ) -> None:
        """`near` is a guess at the first coordinates."""
        self._series, self.log, self.seasons = series, log, seasons
        self._knots = np.array([each[:2] for each in seasons], float) if seasons else NO_SEASONS
        self._log_prior = LOG_PRIOR_OF_LOGS * log + sum(season.log_prior for season in seasons)
        low, high = np.fmin.reduce(series), np.fmax.reduce(series)
        self._least_noise = _LEAST_NOISE * (math.log(high / low) if log else high - low)
        prior = np.array(_TREND_PRIOR + _SEASON_PRIOR * len(seasons)).T
        self._prior = prior[:2] + prior[2:] * math.log10(max(len(series) / 20, 1))
        self._affordable = _WORK / (len(series) * kalman.state_size(self._knots) ** 2)
        self._proposals: list[Floats] = []
        self._rounds: list[_Fits] = []
        centre = np.append(near, np.zeros(prior.shape[1] - len(near)))
        self._add_round(centre, np.ones(len(centre)))

    def with_season(self, season: Season) -> "TrendSample":
        near = self._mode if self.seasons else _NOWHERE  # A first season changes everything.
        return TrendSample(self._series, self.log, (*self.seasons, season), near)

    def _baseline(self, points: Floats) -> Baseline:
        coordinates = self._prior[0] + self._prior[1] * points
        parameters = _parameters(coordinates, self.log, self._knots[:, 1], len(self._series))
        return Baseline(self.log, "trend", self._knots, parameters)

    def _fits(self, points: Floats) -> _Fits:
        """Each filter's prior on the variance is set at its own best fit."""
        found = Tracker(self._baseline(points)).follow(self._series)
        is_scored, stretches = ~np.isnan(found.errors[0]), found.log_stretches()
        variances = np.mean(found.errors**2, axis=1, where=is_scored) + self._least_noise**2
        surprises = [
            Variances.around(variances, each).learn(found.errors)[-1] for each in _DISCOUNTS
        ]
        densities = -stretches - np.array(surprises)
        evidences = densities.sum(axis=2, where=is_scored)
        return _Fits(points, found.errors, np.sqrt(variances), densities, evidences)

    def _add_round(self, centre: Floats, widths: Floats) -> None:
        size = int(min(max(self._affordable / 8, _FEWEST_POINTS), _MOST_POINTS))
        self._rounds.append(self._fits(centre + widths * _even_normals(len(centre))[:size]))
        self._proposals.append(np.array([centre, widths]))
        self._points = points = np.concatenate([each.points for each in self._rounds])
        centres, scales = np.array(self._proposals).transpose(1, 0, 2)[:, :, None]
        log_proposed = -(((points - centres) / scales) ** 2 / 2 + np.log(scales)).sum(axis=2)
        log_priors = _log_normal(points) - np.logaddexp.reduce(log_proposed) - math.log(size)
        evidences = np.concatenate([each.log_evidences for each in self._rounds], axis=1)
        log_totals = np.logaddexp.reduce(evidences + log_priors, axis=1)
        self._way = way = int(log_totals.argmax())  # The better discount stands for both.
        self._evidences = evidences[way]
        self._log_shares = evidences[way] + log_priors - log_totals[way]
        self.log_weight = self._log_prior + float(log_totals[way])
        self._best_at = int((self._evidences + _log_normal(points)).argmax())
        fits, at = self._rounds[self._best_at // size], self._best_at % size
        self._mode = fits.points[at]
        self.best = BestFilter(
            fits.errors[at],
            fits.noises[at],
            fits.log_densities[way, at],
            self._evidences[self._best_at],
        )

    def settle(self, rival: float) -> None:
        """If few points carry the weight, climb to the mode, unless `rival` stays out of reach."""
        is_spread = np.exp(2 * self._log_shares).sum() < 1 / _ENOUGH_POINTS
        hope = len(self._series) / 5  # What a climb might still gain.
        if is_spread or len(self._rounds) > 1 or self.log_weight + hope < rival - _NEGLIGIBLE_NATS:
            return
        mode, steps = self._mode, np.ones(len(self._mode))
        start = height = self.best.log_evidence + _log_normal(mode)
        for _ in range(int(min(1 + self._affordable / (2 * len(mode)), _MOST_CLIMBS))):
            # Fit a parabola along each axis, and try moving along them all at once.
            around = mode + np.concatenate([np.diag(steps), -np.diag(steps)])
            above, below = (heights := self._heights(around)).reshape(2, -1)
            widths = np.maximum((2 * height - above - below) / steps**2, 1.0) ** -0.5
            move = ((above - below) / (2 * steps) * widths**2).clip(-1.5 * steps, 1.5 * steps)
            tried = np.concatenate([[mode], around, mode + np.outer([0.4, 1.0, 1.8], move)])
            heights = np.concatenate([[height], heights, self._heights(tried[-3:])])
            mode, gain, height = tried[heights.argmax()], heights.max() - height, heights.max()
            steps = np.maximum(np.abs(move), widths).clip(0.15, 1.0)
            if gain < 1.0 or self.log_weight + height - start + 2 * gain < rival - _NEGLIGIBLE_NATS:
                break
        self._add_round(mode, widths)

    def _heights(self, points: Floats) -> Floats:
        return np.asarray(self._fits(points).log_evidences.max(axis=0) + _log_normal(points))

    def baseline(self) -> Baseline:
        """The filters that matter, the best first, scaled so that their errors share its noise."""
        shares, ranked = self._log_shares, np.argsort(-self._log_shares, kind="stable")
        matters = (shares[ranked] > shares.max() - _NEGLIGIBLE_NATS) & (ranked != self._best_at)
        kept = np.append(self._best_at, ranked[matters])[: len(self._rounds[0].points)]
        baseline = self._baseline(self._points[kept])
        noises = np.concatenate([each.noises for each in self._rounds])
        baseline.filters[:, kalman.UNIT] = noises[kept] / self.best.noise
        # They take over the weight of the rest, and so keep the evidence.
        log_weights = shares[kept] - np.logaddexp.reduce(shares[kept]) + self.log_weight
        log_priors = log_weights - self._log_prior - self._evidences[kept]
        return baseline._replace(log_priors=log_priors, discount=_DISCOUNTS[self._way])


def _log_normal(points: Floats) -> Floats:
    return np.asarray(-(points**2).sum(axis=-1) / 2)


def weighed_trends(
    series: Floats, logs: list[bool], known: list[float], *, detect: bool
) -> list[TrendSample]:
    """Trends with no season, and then with one more at a time. The best comes first.

    The `known` periods are tried from the shortest up, and then those that the errors show.
    """
    samples = parents = [TrendSample(series, log) for log in logs]
    lead, waiting = max(samples, key=lambda sample: sample.log_weight), sorted(known)
    while len(lead.seasons) < MAX_SEASONS and (waiting or detect):
        if is_known := bool(waiting):
            seasons = periods.known_seasons(waiting.pop(0), lead.best.errors)
        else:
            values = np.log(series) if lead.log else series
            seasons = periods.found_seasons(values, lead.best.errors, lead.seasons)
        samples = samples + [each.with_season(season) for each in parents for season in seasons]
        if (better := _best_settled(samples)).seasons != lead.seasons:
            lead, parents = better, [better]
            if not is_known and lead.seasons and lead.seasons[-1].period in periods.DAYS:
                waiting = [7 * lead.seasons[-1].period]
        elif not is_known:
            break
    _best_settled(samples)
    return samples


def _best_settled(samples: list[TrendSample]) -> TrendSample:
    samples.sort(key=lambda sample: -sample.log_weight)
    for sample in samples:
        sample.settle(max(each.log_weight for each in samples))
    samples.sort(key=lambda sample: -sample.log_weight)
    return samples[0]
