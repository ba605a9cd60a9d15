"""One exact model of a series as it learns: a baseline, and a law for the errors from it."""

import math
from copy import copy
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import whole_number
from baytree._core.progress import Report
from baytree._core.slicing import CELLS_PER_BLOCK, slices
from baytree._core.stored import require, require_array
from baytree.context.autoregression import future_paths, one_step
from baytree.context.autoregression.baselines import Baseline, Errors, Tracker
from baytree.context.autoregression.intervals import means_of
from baytree.context.autoregression.leaf import MAX_MAGNITUDE, LeafPrior
from baytree.context.autoregression.one_step import Laws
from baytree.context.autoregression.outliers import NO_OUTLIERS
from baytree.context.autoregression.regimes import (
    MAX_BINS,
    MAX_DEPTH,
    MAX_ORDER,
    Regimes,
    RegimeSettings,
)
from baytree.context.autoregression.values import framed, is_scored, n_scored
from baytree.context.autoregression.variance import Variances

_SAVED_SETTINGS = ("thresholds", "order", "depth", "log_one_minus_beta", "prior")
_UNKNOWN = np.full(1, np.nan)


class Recipe(NamedTuple):
    """All that defines a model but the series."""

    baseline: Baseline
    settings: RegimeSettings
    start: int = 0  # It learns nothing from the values before this one.
    outliers: Ints = NO_OUTLIERS  # It sets these aside,
    stand_ins: Floats = np.zeros(0)  # and takes these in their place. NaN is a gap.

    @property
    def model(self) -> tuple[object, ...]:
        """What tells it from the other choices, whatever they set aside."""
        log, kind, seasons, *_ = self.baseline
        return log, kind, seasons.tobytes(), self.settings.thresholds.tobytes(), self.settings.order

    @property
    def is_plain_trend(self) -> bool:
        """Whether it is a trend whose errors are taken as independent, with no tree."""
        has_tree = self.settings.order or len(self.settings.thresholds)
        return self.baseline.kind == "trend" and not has_tree

    @property
    def lift(self) -> float:
        """The baseline's if it takes logs, and otherwise 0."""
        return self.baseline.lift * self.baseline.log

    def stand_in(self, forecast: Laws) -> float:
        """For a wild value. A tree takes its own forecast, since it needs lags to make the next."""
        return math.nan if self.is_plain_trend else float(means_of(forecast)[0])

    def setting_aside(self, times: Ints | int, stand_in: float = math.nan) -> "Recipe":
        stand_ins = np.append(self.stand_ins, np.full(np.size(times), stand_in))
        return self._replace(outliers=np.append(self.outliers, times), stand_ins=stand_ins)

    def read(self, series: Floats) -> Floats:
        """The values that it learns from."""
        if len(self.outliers):
            series = series.copy()
            series[self.outliers] = self.stand_ins
        return series[self.start :]

    def fitted(self, series: Floats) -> "Forecaster":
        return (TrendForecaster if self.is_plain_trend else TreeForecaster)(self, series)

    def state(self) -> dict[str, Any]:
        state = self._asdict() | {"baseline": self.baseline._asdict()}
        return dict(zip(_SAVED_SETTINGS, state.pop("settings"), strict=True)) | state

    @classmethod
    def restored(cls, state: dict[str, Any], series: Floats) -> "Recipe":
        edges, order, depth, log_split, prior = (state[key] for key in _SAVED_SETTINGS)
        require_array(edges, "thresholds", "f", None, low=-math.inf)
        require(len(edges) < MAX_BINS and (np.diff(edges) > 0).all(), "a few thresholds rise")
        order = whole_number("the saved order", order, most=MAX_ORDER)
        depth = whole_number("the saved depth", depth, most=MAX_DEPTH)
        require(-math.inf < log_split < 0 and isinstance(prior, LeafPrior), "priors are proper")
        baseline = Baseline.restored(state["baseline"])
        start = whole_number("the saved start", state["start"], most=len(series))
        outliers, stand_ins = state["outliers"], state["stand_ins"]
        require_array(outliers, "outliers", "i", None, low=0, high=len(series) - 1)
        require_array(stand_ins, "stand_ins", "f", len(outliers))
        require(not (np.abs(stand_ins) > MAX_MAGNITUDE).any(), "stand-ins are finite")
        settings = RegimeSettings(edges.astype(float), order, depth, float(log_split), prior)
        recipe = cls(baseline, settings, start, outliers, stand_ins)
        values = framed(recipe.read(series))
        require(not (baseline.log and (values <= 0).any()), "logs are of positive values")
        if baseline.kind != "none":
            values[np.argmin(np.isnan(values))] = np.nan  # It only sets the level.
        require(n_scored(values, order) > 0, "some value has its lags")
        return recipe


class TreeForecaster:
    """A context tree of autoregressions, on the errors from one baseline."""

    def __init__(self, recipe: Recipe, series: Floats) -> None:
        baseline, self._settings, *_ = recipe
        self._tracker, self._lift = Tracker(baseline.with_one_filter()), recipe.lift
        found = self._tracker.follow(recipe.read(series))
        model = Regimes.of_values(framed(found.errors[0]), self._settings)
        self._model: Regimes | None = model
        self._learner, self.log_evidence = one_step.learner_of(model), model.tree_law.log_evidence
        self._is_bare = baseline.kind == "none" and not baseline.log
        if not self._is_bare:
            scored = is_scored(found.errors[0], self._settings.order)
            self.log_evidence -= float(found.log_stretches()[0, scored].sum())

    @property
    def model(self) -> Regimes:
        if self._model is None:
            learner = self._learner
            self._model = Regimes(learner.values, learner.index, learner.moments, self._settings)
        return self._model

    def copied(self) -> Self:
        other = copy(self)
        other._tracker, other._learner = self._tracker.copied(), one_step.copied(self._learner)
        return other

    def take_in(self, new: Floats) -> Laws:
        """Forecast and learn the next values."""
        found, self._model = self._tracker.follow(new), None
        edges = self._settings.thresholds
        self._learner, laws = one_step.take_in(self._learner, found.errors[0], edges)
        laws = self._of_values(laws, found)
        self.log_evidence -= float(np.nansum(laws.surprise))
        return laws

    def next_law(self) -> Laws:
        found = self._tracker.copied().follow(_UNKNOWN)
        return self._of_values(one_step.next_law(self._learner), found)

    def _of_values(self, laws: Laws, found: Errors) -> Laws:
        """From the laws of errors."""
        if self._is_bare:
            return laws
        components = laws.components
        components[:, 1:3] *= found.spreads[0].repeat(laws.sizes)[:, None]
        components[:, 1] += found.means[0].repeat(laws.sizes)
        components[:, 4] = self._lift
        return laws._replace(surprise=laws.surprise + found.log_stretches()[0])

    def paths(self, steps: int, draws: int, rng: np.random.Generator, report: Report) -> Floats:
        """Future values, of shape (steps, draws)."""
        errors = future_paths.simulate(self._learner, self._settings, steps, draws, rng, report)
        return self._tracker.values_of(np.ascontiguousarray(errors.T), np.array([draws]))


class TrendForecaster:
    """An average over filters, each with independent errors."""

    def __init__(self, recipe: Recipe, series: Floats) -> None:
        baseline, settings, series = recipe.baseline, recipe.settings, recipe.read(series)
        self._tracker, self._log_weights = Tracker(baseline), baseline.log_priors
        self._lift = recipe.lift
        guesses = np.full(len(baseline.filters), settings.prior.noise**2)
        self._variances = Variances.around(guesses, baseline.discount)
        for part in slices(len(series), len(guesses), budget=CELLS_PER_BLOCK):
            found = self._tracker.follow(series[part])
            self._variances, _, _, surprises = self._variances.learn(found.errors)
            self._log_weights = self._log_weights - np.nansum(surprises + found.log_stretches(), 1)

    @property
    def log_evidence(self) -> float:
        return float(np.logaddexp.reduce(self._log_weights))

    def copied(self) -> Self:
        other = copy(self)
        other._tracker = self._tracker.copied()
        return other

    def take_in(self, new: Floats) -> Laws:
        """Forecast and learn the next values."""
        found = self._tracker.follow(new)
        self._variances, freedom, squares, surprises = self._variances.learn(found.errors)
        is_gap = np.isnan(surprises[0])
        gains = np.where(is_gap, 0.0, -surprises - found.log_stretches())
        log_weights = np.column_stack([self._log_weights, gains]).cumsum(axis=1)
        self._log_weights, totals = log_weights[:, -1], np.logaddexp.reduce(log_weights)
        components = np.empty((len(new), len(squares), 5))
        columns = components.T
        columns[0], columns[1] = np.exp(log_weights - totals)[:, :-1], found.means
        columns[2], columns[3] = found.spreads * np.sqrt(squares / freedom), freedom
        columns[4] = self._lift
        surprise = np.where(is_gap, np.nan, totals[:-1] - totals[1:])
        return Laws(surprise, np.full(len(new), len(squares)), components.reshape(-1, 5))

    def next_law(self) -> Laws:
        return self.copied().take_in(_UNKNOWN)

    def paths(self, steps: int, draws: int, rng: np.random.Generator, report: Report) -> Floats:
        """Future values, of shape (steps, draws). Each path keeps one draw of the variance."""
        weights, known = np.exp(self._log_weights - self._log_weights.max()), self._variances
        counts = rng.multinomial(draws, weights / weights.sum())
        errors = rng.standard_normal((steps, draws))
        errors *= np.sqrt(known.squares.repeat(counts) / rng.chisquare(known.freedom, draws))
        return self._tracker.values_of(errors, counts)


Forecaster: TypeAlias = TreeForecaster | TrendForecaster
