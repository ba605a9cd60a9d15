"""The posterior over models of a real-valued series, and its forecasts."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.progress import Progress, track
from baytree._core.randomness import Seed, generator
from baytree._core.stored import require, require_array
from baytree.context.autoregression.baselines import Baseline
from baytree.context.autoregression.forecasters import Forecaster, Recipe, TreeForecaster
from baytree.context.autoregression.future_paths import MAX_STEPS
from baytree.context.autoregression.intervals import Forecast, summarise_laws, summarise_paths
from baytree.context.autoregression.leaf import LeafPrior
from baytree.context.autoregression.learning import Reading, take_in
from baytree.context.autoregression.model_average import averaged, log_normalised, mixed_paths
from baytree.context.autoregression.one_step import Laws
from baytree.context.autoregression.outliers import codes_in, without
from baytree.context.autoregression.regimes import Regimes
from baytree.context.autoregression.regression_tree import RegressionTree, tree_of
from baytree.context.autoregression.values import check_positive, checked, continuing
from baytree.context.trees.base_posterior import BasePosterior, locked
from baytree.context.trees.context_tree import tails_of
from baytree.context.trees.shapes import Shape
from baytree.data.calendars import Calendar

_FEWEST_DRAWS = 100


class Choice(NamedTuple):
    """One of the models that forecasts average over, with its share of them."""

    thresholds: tuple[float, ...]
    order: int
    probability: float
    log: bool
    baseline: str
    periods: tuple[float, ...]


class Autoregression(BasePosterior[RegressionTree]):
    """The posterior over models of a series, from `autoregress`.

    Forecasts average over the `choices`. The trees, the evidence and the settings are those of the
    choice that was the best at the time of the fit.

    Attributes
    ----------
    log_evidence
        The log density of the scored values, in the series' units, summed over all trees and
        their parameters.
    calendar
        The series' regular dates, or None.

    Examples
    --------
    >>> from baytree import context
    >>> wave = np.sin(np.arange(200) / 3) + np.random.default_rng(0).normal(0, 0.01, 200)
    >>> posterior = context.autoregress(wave[:197])
    >>> posterior.predict(3).mean.round(1).tolist(), wave[197:].round(1).tolist()
    ([0.3, -0.0, -0.3], [0.3, -0.0, -0.3])
    """

    _series: Floats
    _recipes: list[Recipe]
    _log_weights: Floats
    _fitted: list[Forecaster]  # Of the first few recipes. The rest wait until they are needed.

    def __init__(
        self,
        series: Floats,
        recipes: list[Recipe],
        log_weights: Floats,
        calendar: Calendar | None,
        usual_step: float = 0.0,
    ) -> None:
        """Without a `usual_step`, later values are taken at their word."""
        super().__init__(recipes[0].settings)
        self.calendar, self._usual_step = calendar, usual_step
        self._become(series, recipes, log_weights, [recipes[0].fitted(series)])

    def _become(
        self, series: Floats, recipes: list[Recipe], log_weights: Floats, fitted: list[Forecaster]
    ) -> None:
        series.flags.writeable = False
        self._replace(
            _series=series,
            _recipes=recipes,
            _settings=recipes[0].settings,
            _log_weights=log_normalised(log_weights),
            _fitted=fitted,
            log_evidence=fitted[0].log_evidence,
        )

    def _forecasters(self, count: int | None = None) -> list[Forecaster]:
        for recipe in self._recipes[len(self._fitted) : count]:
            self._fitted.append(recipe.fitted(self._series))
        return self._fitted

    def _readings(self) -> list[Reading]:
        return list(map(Reading, self._recipes, self._forecasters(), self._log_weights))

    @property
    def _model(self) -> Regimes:
        lead = self._forecasters(1)[0]
        if not isinstance(lead, TreeForecaster):  # One leaf describes a plain trend's errors.
            lead = TreeForecaster(self._recipes[0], self._series)
        return lead.model

    def _tree(self, shape: Shape, log_posterior: float) -> RegressionTree:
        return tree_of(self._model, shape, log_posterior, self._recipes[0].baseline.variable)

    @property
    def series(self) -> Floats:
        """All the values so far, with NaN at gaps."""
        return self._series

    @property
    def outliers(self) -> Ints:
        """The indices of the wild values that are set aside.

        If the last value was one, further choices take it for a new level.
        """
        return self._recipes[0].outliers.copy()

    @property
    def log(self) -> bool:
        """Whether the logs of the values are modelled."""
        return self._recipes[0].baseline.log

    @property
    def baseline(self) -> str:
        """What is taken out before the tree: "none", "difference" or "trend", with any seasons."""
        return self._recipes[0].baseline.kind

    @property
    def periods(self) -> tuple[float, ...]:
        """The length of each season, in steps."""
        return self._recipes[0].baseline.periods

    @property
    def thresholds(self) -> Floats:
        """The edges of the bins. A value on an edge falls in the lower bin."""
        return self._recipes[0].settings.thresholds.copy()

    @property
    def order(self) -> int:
        return self._recipes[0].settings.order

    @property
    def prior(self) -> LeafPrior:
        return self._recipes[0].settings.prior

    @property
    @locked
    def choices(self) -> list[Choice]:
        """The models that forecasts average over, the most probable first."""
        weighed = zip(self._recipes, self._log_weights, strict=True)
        listed = [
            Choice(
                tuple(settings.thresholds.tolist()),
                settings.order,
                math.exp(weight),
                *(baseline.log, baseline.kind, baseline.periods),
            )
            for (baseline, settings, *_), weight in weighed
        ]
        return sorted(listed, key=lambda choice: -choice.probability)

    @locked
    def predict(
        self,
        steps: int = 1,
        *,
        level: float = 0.9,
        draws: int = 4000,
        rng: Seed = 0,
        progress: Progress = False,
    ) -> Forecast:
        """Forecast the next `steps` values, averaged over `choices`, trees and parameters.

        The first is exact, unless a gap has taken one of its lags. The rest come from `draws`
        paths as from `simulate`, and in their means a rare explosive path is clipped.
        """
        tails, steps = tails_of(level), whole_number("steps", steps, least=1, most=MAX_STEPS)
        draws = whole_number("draws", draws, least=_FEWEST_DRAWS)
        all_laws = [forecaster.next_law() for forecaster in self._forecasters()]
        has_law = [laws.sizes[0] > 0 for laws in all_laws]
        is_exact = np.exp(self._log_weights) @ has_law > 0.5
        summary = first = summarise_laws(averaged(all_laws, self._log_weights), tails)
        if steps > 1 or not is_exact:
            paths, owners = self._paths(steps, draws, generator(rng), progress)
            lifts = np.array([recipe.lift for recipe in self._recipes])[np.sort(owners)]
            summary = summarise_paths(paths, lifts, tails)
            summary[:, :1] = first if is_exact else summary[:, :1]
        return self._forecast(summary, level, np.full(steps, np.nan))

    @locked
    def simulate(
        self, steps: int, draws: int = 1, *, rng: Seed = None, progress: Progress = False
    ) -> Floats:
        """Joint draws of the next `steps` values, of shape (draws, steps)."""
        steps, source = whole_number("steps", steps, least=1, most=MAX_STEPS), generator(rng)
        paths, owners = self._paths(steps, whole_number("draws", draws, least=1), source, progress)
        # The draws of a trend come filter by filter, and must not stay in that order.
        places = np.argsort(owners, kind="stable")
        if any(recipe.is_plain_trend for recipe in self._recipes):
            places = source.permutation(draws)
        return paths.T[np.argsort(places)]

    def _paths(
        self, steps: int, draws: int, rng: np.random.Generator, progress: Progress
    ) -> tuple[Floats, Ints]:
        with track(progress, "Simulating") as report:
            return mixed_paths(self._forecasters(), self._log_weights, steps, draws, rng, report)

    @locked
    def forecast(
        self, continuation: Any, *, level: float = 0.9, progress: Progress = False
    ) -> Forecast:
        """The exact forecast of each value of `continuation`, given all before it.

        It learns as it goes, but on a copy: this posterior stays as it is. If wild values are set
        aside, a code such as -999 counts as not observed.
        """
        tails, new = tails_of(level), self._checked(continuation)
        parts = [summarise_laws(laws, tails) for laws in self._run_ahead(new, progress)]
        series = np.concatenate([self._series, new])
        series = without(series, codes_in(series)) if self._usual_step else series
        observed = series[len(self._series) :]
        return self._forecast(np.hstack([np.zeros((3, 0)), *parts]), level, observed)

    @locked
    def surprise(self, continuation: Any, *, progress: Progress = False) -> Floats:
        """-log of each value's forecast density; NaN at gaps and where a lag is missing."""
        parts = self._run_ahead(self._checked(continuation), progress)
        return np.concatenate([np.zeros(0), *(laws.surprise for laws in parts)])

    def log_loss(self, continuation: Any, *, progress: Progress = False) -> float:
        """The mean surprise, in nats a value."""
        surprise = self.surprise(continuation, progress=progress)
        if np.isnan(surprise).all():
            raise InputError("the continuation has no value to score")
        return float(np.nanmean(surprise))

    @locked
    def update(self, continuation: Any, *, progress: Progress = False) -> None:
        """Learn a value or a block that continues the series.

        Each of the `choices` then equals a fresh fit with its settings, and is weighed anew. Wild
        values are set aside if the fit looked for them. If this fails or is interrupted, the
        posterior stays as it was.
        """
        new, readings = self._checked(continuation), self._readings()
        series, is_long = np.concatenate([self._series, new]), len(new) > len(self._series) // 8
        if is_long and len(new) > 256 and not self._usual_step and self._scored_alike(new):
            readings = [  # Sorting afresh is quicker.
                each.refitted(series)
                for each in readings
                if not (each.recipe.baseline.log and (new <= 0).any())
            ]
        else:
            self._fitted = []  # They are rebuilt from the series if this is cut short.
            with track(progress, "Updating") as report:
                for _ in take_in(readings, new, len(self._series), self._usual_step, report):
                    pass
        recipes, fitted, log_weights = zip(*readings, strict=True)
        self._become(series, list(recipes), np.array(log_weights), list(fitted))

    def _scored_alike(self, new: Floats) -> bool:
        """Whether every choice scores the same `new` values, so that their evidences compare."""
        orders = [recipe.settings.order for recipe in self._recipes]
        lags = self._series[len(self._series) - max(orders) :]
        return min(orders) == max(orders) or not np.isnan(lags.sum() + new.sum())

    def _checked(self, continuation: Any) -> Floats:
        new = continuing(continuation, len(self._series), self.calendar)
        if all(recipe.baseline.log for recipe in self._recipes):
            check_positive(new, "the continuation")
        return new

    def _run_ahead(self, new: Floats, progress: Progress) -> Iterator[Laws]:
        copies = [each._replace(forecaster=each.forecaster.copied()) for each in self._readings()]
        with track(progress, "Forecasting") as report:
            for block in take_in(copies, new, len(self._series), self._usual_step, report):
                yield averaged(*block)

    def _forecast(self, summary: Floats, level: float, observed: Floats) -> Forecast:
        mean, lower, upper = summary
        return Forecast(mean, lower, upper, float(level), observed, self._series, self.calendar)

    def __repr__(self) -> str:
        shown = ["log=True"] * self.log + [f"baseline={self.baseline!r}"] * (
            self.baseline != "none"
        )
        shown += [f"periods={self.periods}"] * bool(self.periods)
        thresholds = ", ".join(f"{threshold:.6g}" for threshold in self.thresholds)
        return (
            f"Autoregression({', '.join([*shown, f'order={self.order}'])}, "
            f"thresholds=[{thresholds}], depth={self.depth}, "
            f"n_observations={self.n_observations:,}, log_evidence={self.log_evidence:.4f})"
        )

    @locked
    def _state(self) -> dict[str, Any]:
        return {
            "series": self._series,
            "choices": [recipe.state() for recipe in self._recipes],
            "log_weights": self._log_weights,
            "calendar": self.calendar,
            "usual_step": self._usual_step,
        }

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        bare = Recipe._field_defaults | {"baseline": Baseline()._asdict()}
        choices = [each | bare for each in state["choices"]]
        return state | {"choices": choices, "calendar": None, "usual_step": 0.0}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        require_array(state["series"], "the series", "f", None)
        series, calendar = checked(state["series"], "the series").copy(), state["calendar"]
        recipes = [Recipe.restored(each, series) for each in state["choices"]]
        log_weights = state["log_weights"]
        require_array(log_weights, "log_weights", "f", len(recipes), low=-1e300, high=1e-9)
        require(calendar is None or isinstance(calendar, Calendar), "dates are a calendar")
        require(0 <= state["usual_step"] < math.inf, "the usual step is a length")
        return cls(series, recipes, log_weights, calendar, float(state["usual_step"]))
