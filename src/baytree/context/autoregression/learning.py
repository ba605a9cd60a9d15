"""Forecast and learn the values that continue a series, with every model at once.

No later value yet shows whether a wild one stands alone. So a model that finds it wild goes on in
two *readings*, of which one sets it aside and the other takes it at its word. They are weighed by
their forecasts like any other models, and one that falls far behind is dropped.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats
from baytree._core.progress import Report
from baytree.context.autoregression.forecasters import Forecaster, Recipe
from baytree.context.autoregression.intervals import means_of
from baytree.context.autoregression.model_average import log_gains
from baytree.context.autoregression.one_step import Laws
from baytree.context.autoregression.outliers import COST, is_code, log_odds_of_new_level

_SMALL_BLOCK, _LARGE_BLOCK = 64, 16_384
_HOPELESS = 40.0  # Nats behind. A jump is that far ahead once it has lasted four or five steps.


class Reading(NamedTuple):
    recipe: Recipe
    forecaster: Forecaster
    log_weight: float

    def refitted(self, series: Floats) -> "Reading":
        fitted = self.recipe.fitted(series)
        gain = fitted.log_evidence - self.forecaster.log_evidence
        return Reading(self.recipe, fitted, self.log_weight + gain)


def take_in(
    readings: list[Reading], new: Floats, time: int, usual_step: float, report: Report
) -> Iterator[tuple[list[Laws], Floats]]:
    """Each reading's forecasts of a block of `new`, and the log weights before that block.

    `readings` is brought up to date in place. `time` is the index of the first new value. With no
    `usual_step`, none is wild.
    """
    done, size = 0, _SMALL_BLOCK
    while done < len(new):
        block = new[done : done + size]
        tried = [each.forecaster.copied() if usual_step else each.forecaster for each in readings]
        all_laws = [forecaster.take_in(block) for forecaster in tried]
        for each, laws in zip(readings, all_laws, strict=True):
            laws.surprise[(block <= 0) & each.recipe.baseline.log] = np.inf
        log_weights = np.array([each.log_weight for each in readings])
        wild = np.flatnonzero(_is_wild(all_laws, block, usual_step).any(axis=0))
        if len(wild) and len(block) > 1:  # Go up to it, and then take it alone.
            size = max(int(wild[0]), 1)
            continue
        yield all_laws, log_weights
        if len(wild):
            readings[:] = _branched(readings, tried, all_laws, block, time + done, usual_step)
        else:
            log_weights = log_weights + log_gains(all_laws).sum(axis=1)
            readings[:] = map(Reading, [each.recipe for each in readings], tried, log_weights)
        done, size = done + len(block), min(max(2 * size, _SMALL_BLOCK), _LARGE_BLOCK)
        report(done / len(new))
    readings[:] = _hopeful(readings)


def _distances(all_laws: list[Laws], values: Floats, usual_step: float) -> Floats:
    return np.fmax(np.abs(values - [means_of(laws) for laws in all_laws]), usual_step)


def _is_wild(all_laws: list[Laws], values: Floats, usual_step: float) -> Bools:
    """For each reading and value: whether an outlier explains it better than the forecast does."""
    surprises = np.array([laws.surprise for laws in all_laws])
    if not usual_step:
        return np.zeros(surprises.shape, np.bool_)
    return surprises > COST + np.log(_distances(all_laws, values, usual_step))


def _branched(
    readings: list[Reading],
    tried: list[Forecaster],
    all_laws: list[Laws],
    value: Floats,
    time: int,
    usual_step: float,
) -> list[Reading]:
    """After one `value`, which `tried` have taken at its word and some have found wild."""
    surprises = np.array([laws.surprise[0] for laws in all_laws])
    distances = _distances(all_laws, value, usual_step)[:, 0]
    is_wild, lacks_lags = _is_wild(all_laws, value, usual_step)[:, 0], np.isnan(surprises)
    before = np.array([each.log_weight for each in readings])
    costs = np.where(is_wild, COST + np.log(distances), surprises)
    judge = np.where(lacks_lags, -np.inf, before).argmax()  # For those that have no forecast.
    for array in (is_wild, distances, costs):
        array[lacks_lags] = array[judge]

    # A reading that took the last value for a new level is not surprised that this one follows.
    doubted = np.array([time - 1 in each.recipe.outliers[-1:] for each in readings])
    odds = np.where(doubted.any() & ~doubted, COST, log_odds_of_new_level(distances / usual_step))
    trusting = before - costs + np.where(is_wild, -np.inf if is_code(value) else odds, 0.0)
    if (is_impossible := np.isinf(surprises)).any():  # On logs. The best without them takes over.
        heir = np.where(is_impossible, -np.inf, trusting).argmax()
        trusting[heir] = np.logaddexp.reduce([trusting[heir], *trusting[is_impossible]])
        trusting[is_impossible] = -np.inf

    # Each model keeps its best reading of either kind.
    kept: dict[tuple[object, bool], Reading] = {}
    for at in sorted(range(len(readings)), key=lambda at: costs[at] - before[at]):
        recipe, forecaster, _ = readings[at]
        if is_wild[at] and (recipe.model, False) not in kept:
            stand_in = recipe.stand_in(all_laws[at])
            forecaster.take_in(np.array([stand_in]))
            recipe = recipe.setting_aside(time, stand_in)
            kept[recipe.model, False] = Reading(recipe, forecaster, before[at] - costs[at])
    for at in np.argsort(-trusting, kind="stable").tolist():
        recipe = readings[at].recipe
        kept.setdefault((recipe.model, True), Reading(recipe, tried[at], trusting[at]))
    models = [each.recipe.model for each in readings]
    ranked = sorted(kept.values(), key=lambda r: (models.index(r.recipe.model), -r.log_weight))
    top = max(each.log_weight for each in ranked)
    if value[0] <= 0:  # Else models on logs would set such values aside for ever.
        ranked = [r for r in ranked if not r.recipe.baseline.log or r.log_weight > top - _HOPELESS]
    return _hopeful(ranked)


def _hopeful(readings: list[Reading]) -> list[Reading]:
    """Drop those that are impossible, or far behind another reading of the same model."""
    best: dict[object, float] = {}
    for recipe, _, log_weight in readings:
        best[recipe.model] = max(best.get(recipe.model, -np.inf), log_weight)
    return [each for each in readings if each.log_weight > best[each.recipe.model] - _HOPELESS]
