"""The posterior over context trees of autoregressions, and its forecasts."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError, whole_number
from baytree._core.progress import Progress, track
from baytree._core.randomness import Seed, generator
from baytree._core.result import Result
from baytree.context.autoregression import sequential
from baytree.context.autoregression.averaging import (
    averaged,
    log_gains,
    log_normalised,
    take_in_all,
)
from baytree.context.autoregression.forecasts import Forecast, summarise_laws, summarise_paths
from baytree.context.autoregression.leaf import LeafPrior
from baytree.context.autoregression.model import Regimes, RegimeSettings
from baytree.context.autoregression.sequential import Laws, RegimeLearner, learner_of
from baytree.context.autoregression.series import check_count, checked, framed
from baytree.context.autoregression.simulation import MAX_STEPS, simulate
from baytree.context.autoregression.trees import RegressionTree, tree_of
from baytree.context.k_mapt import MAX_TOP
from baytree.context.trees.context_tree import tails_of

_FEWEST_DRAWS = 100
_SAVED_SETTINGS = ("thresholds", "order", "depth", "log_one_minus_beta", "prior")


class Choice(NamedTuple):
    """Thresholds and an order, with their share of the forecasts."""

    thresholds: tuple[float, ...]
    order: int
    probability: float


class Autoregression(Result):
    """The exact posterior over trees and their leaves' autoregressions, from `autoregress`.

    The trees and the evidence are those under `thresholds` and `order`. If either was chosen by
    evidence, forecasts also average over the likeliest other `choices`.

    Attributes
    ----------
    log_evidence
        The log density of the scored values, in the series' units, summed over all trees and
        their parameters.

    Examples
    --------
    >>> from baytree import context
    >>> wave = np.sin(np.arange(200) / 3) + np.random.default_rng(0).normal(0, 0.01, 200)
    >>> posterior = context.autoregress(wave[:197])
    >>> posterior.predict(3).mean.round(1).tolist(), wave[197:].round(1).tolist()
    ([0.3, -0.0, -0.3], [0.3, -0.0, -0.3])
    """

    def __init__(self, model: Regimes, others: list[RegimeSettings], log_weights: Floats) -> None:
        self._settings, self._choices = model.settings, [model.settings, *others]
        self._become(model, model.tree_law.log_evidence, log_weights)

    def _become(self, model: Regimes, log_evidence: float, log_weights: Floats) -> None:
        for stale in ("map_tree", "_learners"):
            vars(self).pop(stale, None)
        series = model.values[1 : model.index.length]
        series.flags.writeable = False
        weights = log_normalised(log_weights)
        vars(self).update(
            _model=model, _series=series, _log_weights=weights, log_evidence=log_evidence
        )

    log_evidence: float
    _series: Floats
    _log_weights: Floats

    @cached_property
    def _model(self) -> Regimes:
        return Regimes.of_values(
            framed(self._series), self._settings
        )  # After an interrupted update.

    @cached_property
    def _learners(self) -> list[RegimeLearner]:
        others = (Regimes.of_values(framed(self._series), each) for each in self._choices[1:])
        return [learner_of(model) for model in (self._model, *others)]

    @property
    def _all_thresholds(self) -> list[Floats]:
        return [each.thresholds for each in self._choices]

    @property
    def series(self) -> Floats:
        """All the values so far, with NaN at gaps."""
        return self._series

    @property
    def thresholds(self) -> Floats:
        """The edges of the bins. A value on an edge falls in the lower bin."""
        return self._settings.thresholds.copy()

    @property
    def order(self) -> int:
        return self._settings.order

    @property
    def choices(self) -> list[Choice]:
        """The thresholds and orders that forecasts average over, the most probable first."""
        listed = [
            Choice(tuple(each.thresholds.tolist()), each.order, math.exp(log_weight))
            for each, log_weight in zip(self._choices, self._log_weights, strict=True)
        ]
        return sorted(listed, key=lambda choice: -choice.probability)

    @property
    def depth(self) -> int:
        """The longest context allowed."""
        return self._settings.depth

    @property
    def beta(self) -> float:
        """The prior chance that a context is a leaf."""
        return -math.expm1(self._settings.log_split)

    @property
    def prior(self) -> LeafPrior:
        return self._settings.prior

    @property
    def n_observations(self) -> int:
        """The number of values scored: those with no gap among their lags."""
        return self._model.n_observations

    @cached_property
    def map_tree(self) -> RegressionTree:
        """The most probable tree."""
        return self.top(1)[0]

    def top(self, k: int) -> list[RegressionTree]:
        """The `k` most probable trees, best first, or all of them if there are fewer."""
        ranked = self._model.tree_law.top(whole_number("k", k, least=1, most=MAX_TOP))
        return [tree_of(self._model, unfold(), log_posterior) for log_posterior, unfold in ranked]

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
        paths of `simulate`, and in their means a rare explosive path is clipped.
        """
        tails, steps = tails_of(level), whole_number("steps", steps, least=1, most=MAX_STEPS)
        draws = whole_number("draws", draws, least=_FEWEST_DRAWS)
        law, _ = averaged(list(map(sequential.next_law, self._learners)), self._log_weights)
        summary = first = summarise_laws(law, tails)
        if steps > 1 or np.isnan(first).any():
            paths = self.simulate(steps, draws, rng=rng, progress=progress)
            summary = summarise_paths(paths, tails)
            summary[:, :1] = np.where(np.isnan(first), summary[:, :1], first)
        return self._forecast(summary, level, np.full(steps, np.nan))

    def simulate(
        self, steps: int, draws: int = 1, *, rng: Seed = None, progress: Progress = False
    ) -> Floats:
        """Joint draws of the next `steps` values, of shape (draws, steps)."""
        steps = whole_number("steps", steps, least=1, most=MAX_STEPS)
        draws, weights = whole_number("draws", draws, least=1), np.exp(self._log_weights)
        with track(progress, "Simulating") as report:
            return simulate(
                self._learners, self._all_thresholds, weights, steps, draws, generator(rng), report
            )

    def forecast(
        self, continuation: Any, *, level: float = 0.9, progress: Progress = False
    ) -> Forecast:
        """The exact forecast of each value of `continuation`, given all before it.

        It learns as it goes, but on a copy: this posterior stays as it is.
        """
        tails, new = tails_of(level), self._checked(continuation)
        parts = [summarise_laws(laws, tails) for laws in self._run_ahead(new, progress)]
        return self._forecast(np.hstack([np.zeros((3, 0)), *parts]), level, new.copy())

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

    def update(self, continuation: Any, *, progress: Progress = False) -> None:
        """Learn a value or a block that continues the series.

        Each of the `choices` then equals a fresh fit with its thresholds, order, depth and priors,
        and is weighed anew. If this fails or is interrupted, the posterior stays as it was.
        """
        new, log_weights = self._checked(continuation), self._log_weights
        if len(new) > max(len(self._series) // 8, 256) and self._scored_alike(new):
            self._refit(new)  # Sorting afresh is quicker.
            return
        learners, log_evidence = self._learners, self.log_evidence
        del self._learners, self._model  # They are rebuilt from the series if this is cut short.
        for all_laws in self._take_in(learners, new, progress, "Updating"):
            log_evidence -= float(np.nansum(all_laws[0].surprise))
            log_weights = log_weights + log_gains(all_laws).sum(axis=1)
        first = learners[0]
        model = Regimes(first.values, first.index, first.moments, self._settings)
        self._become(model, log_evidence, log_weights)
        self._learners = learners

    def _scored_alike(self, new: Floats) -> bool:
        """Whether every choice scores the same `new` values, so that their evidences compare."""
        orders = [each.order for each in self._choices]
        lags = self._series[len(self._series) - max(orders) :]
        return min(orders) == max(orders) or not np.isnan(lags.sum() + new.sum())

    def _refit(self, new: Floats) -> None:
        before, after = framed(self._series), framed(self._series, new)
        model = Regimes.of_values(after, self._settings)
        gains = [model.tree_law.log_evidence - self.log_evidence] + [
            Regimes.of_values(after, each).tree_law.log_evidence
            - Regimes.of_values(before, each).tree_law.log_evidence
            for each in self._choices[1:]
        ]
        self._become(model, model.tree_law.log_evidence, self._log_weights + gains)

    def _checked(self, continuation: Any) -> Floats:
        new = checked(continuation, "the continuation")
        check_count(len(self._series) + len(new))
        return new

    def _run_ahead(self, new: Floats, progress: Progress) -> Iterator[Laws]:
        learners, log_weights = list(map(sequential.copied, self._learners)), self._log_weights
        for all_laws in self._take_in(learners, new, progress, "Forecasting"):
            laws, log_weights = averaged(all_laws, log_weights)
            yield laws

    def _take_in(
        self, learners: list[RegimeLearner], new: Floats, progress: Progress, task: str
    ) -> Iterator[list[Laws]]:
        done = 0
        with track(progress, task) as report:
            for all_laws in take_in_all(learners, self._all_thresholds, new):
                yield all_laws
                done += len(all_laws[0].sizes)
                report(done / len(new))

    def _forecast(self, summary: Floats, level: float, observed: Floats) -> Forecast:
        mean, lower, upper = summary
        return Forecast(mean, lower, upper, float(level), observed, self._series)

    def __repr__(self) -> str:
        thresholds = ", ".join(f"{threshold:.6g}" for threshold in self.thresholds)
        return (
            f"Autoregression(order={self.order}, thresholds=[{thresholds}], depth={self.depth}, "
            f"n_observations={self.n_observations:,}, log_evidence={self.log_evidence:.4f})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_state, (self._state(),)

    def _state(self) -> dict[str, Any]:
        choices = [dict(zip(_SAVED_SETTINGS, each, strict=True)) for each in self._choices]
        return {"series": self._series, "choices": choices, "log_weights": self._log_weights}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        first, *others = (
            RegimeSettings(*(each[key] for key in _SAVED_SETTINGS)) for each in state["choices"]
        )
        values = framed(checked(state["series"], "the series"))
        return cls(Regimes.of_values(values, first), others, state["log_weights"])
