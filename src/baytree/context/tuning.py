"""Choose the priors by evidence, with passes over one index."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats
from baytree.context.model import Model
from baytree.context.prediction.frozen import predict_each
from baytree.context.sampled_evidence import Priors, SampledEvidence
from baytree.data.symbols import GAP

DECISIVE_GAIN = 10.0

# The search runs over the logs of the concentration and of a split's cost, -log(1 - beta).
_FIRST_TRIES = np.log([1e-4, 1e-3, 0.01, 0.1, 0.5, 5.0]), np.log([0.1, math.log(2), 4.0])
_LOWEST = np.log([1e-6, 1e-3])
# Below beta = 1/2 a few long repeats can drag every context deep, where new data find nothing.
_LOWEST_BY_DEFAULT = np.log([1e-6, math.log(2)])
_MOST_CONCENTRATION = 1e5
_MOST_STEPS = 30

# Where symbols are few or sequences short, long stretches recur by chance.
_FEWEST_SYMBOLS_FOR_COPIES, _SHORTEST_FOR_COPIES, _COPIED_LENGTH = 9, 50, 24
_FEWEST_TO_JUDGE = 8


class Learn(NamedTuple):
    """Which priors to take from the data, and whether the user asked for that."""

    concentration: bool
    beta: bool
    is_default: bool = False


def with_learned_priors(model: Model, learn: Learn) -> Model:
    """The same counts under priors learned from them. The model's own stand for the rest."""
    if not any(learn):
        return model
    given = model.settings.concentration, model.settings.log_split
    evidence = SampledEvidence(model.index, model.counts, model.settings.power)
    chosen = _best_priors(evidence, given, learn)
    if learn.is_default:
        chosen = _if_decisive(evidence, given, chosen)
        if chosen[0] < given[0] and _suit_only_copies(model, chosen, given):
            return model
    learned = model.with_priors(*chosen)
    if chosen == given or evidence(*chosen) - evidence(*given) >= evidence.doubt:
        return learned
    del evidence  # A sample can mislead, so the whole index has the last word.
    to_beat = model.with_priors(*given).tree_law.log_evidence + DECISIVE_GAIN * learn.is_default
    return learned if learned.tree_law.log_evidence > to_beat else model


def _if_decisive(evidence: SampledEvidence, papers: Priors, learned: Priors) -> Priors:
    """Leave the papers' values only for a decisive gain: first the concentration, and then beta.

    Beta comes last because ever deeper trees can mimic a uniform law, and would pass for memory.
    """
    needed = evidence(*learned) - DECISIVE_GAIN
    if evidence(*papers) > needed:
        return papers
    halfway = _best_priors(evidence, papers, Learn(concentration=True, beta=False, is_default=True))
    if evidence(*halfway) <= needed:
        return learned
    gain = evidence(*halfway) - evidence(*papers)
    gain += _log_hyperprior(*halfway) - _log_hyperprior(*papers)
    return halfway if gain > DECISIVE_GAIN else papers


def _suit_only_copies(model: Model, learned: Priors, papers: Priors) -> bool:
    """Whether long sequences share stretches, and most that are held out prefer the papers' priors.

    A few copies can outweigh all else in the evidence, and teach it to expect nothing new.
    """
    index, text = model.index, model.index.text[: model.index.length]
    if index.n_symbols < _FEWEST_SYMBOLS_FOR_COPIES or index.max_depth < 4 or len(index.offsets):
        return False
    starts = np.flatnonzero((text[:-1] == GAP) & (text[1:] != GAP))
    if not _FEWEST_TO_JUDGE <= len(starts) <= len(text) / _SHORTEST_FOR_COPIES:
        return False
    depths = index.depth[: index.n_nodes]
    if np.count_nonzero(depths >= min(_COPIED_LENGTH, index.max_depth)) < len(text) / 200:
        return False
    runs = np.split(text, starts)[1:]
    distinct = list({run.tobytes(): run for run in runs}.values())
    if len(distinct) < _FEWEST_TO_JUDGE:
        return False
    held = distinct[:: max(len(distinct) // 40, 3)]
    is_held = {run.tobytes() for run in held}
    rest = np.concatenate([run for run in runs if run.tobytes() not in is_held])
    refit, held = Model.of_text(rest, model.settings), [run[:500] for run in held]
    first, second = (
        predict_each(refit.with_priors(*each).learner(), np.concatenate(held), lambda share: None)
        for each in (learned, papers)
    )
    losses = np.add.reduceat(first.surprise - second.surprise, np.cumsum([0, *map(len, held[:-1])]))
    return bool(np.median(losses) > 0)


def _best_priors(evidence: SampledEvidence, given: Priors, learn: Learn) -> Priors:
    is_free = np.array([learn.concentration, learn.beta])

    def priors_at(point: Floats) -> Priors:
        values = np.array([given[0], -given[1]])
        values[is_free] = np.exp(point)
        return float(values[0]), -float(values[1])

    def objective(points: Floats) -> Floats:
        evidence.prepare(priors := list(map(priors_at, points)))
        return np.array(
            [
                evidence(*each) + (_log_hyperprior(*each) if learn.is_default else 0.0)
                for each in priors
            ]
        )

    highest = np.log([_MOST_CONCENTRATION, max(-given[1], 30.0)])
    tries = product(*(each for each, free in zip(_FIRST_TRIES, is_free, strict=True) if free))
    tolerance = evidence.doubt / 200 or (0.25 if learn.is_default else 1e-5)
    low, high = (_LOWEST_BY_DEFAULT if learn.is_default else _LOWEST)[is_free], highest[is_free]
    starts = np.unique(np.clip(list(tries), low, high), axis=0)
    return priors_at(_climb(objective, starts[objective(starts).argmax()], low, high, tolerance))


def _log_hyperprior(concentration: float, log_split: float) -> float:
    """Logistic laws for log(2 concentration) and for the log odds of beta.

    They keep a few perfect predictions from passing for certainty.
    """
    log_stop = math.log(-math.expm1(log_split))
    return math.log(concentration) - 2 * math.log1p(2 * concentration) + log_stop + log_split


def _climb(
    function: Callable[[Floats], Floats], point: Floats, low: Floats, high: Floats, tolerance: float
) -> Floats:
    """Maximise within a box, by Newton steps from differences over a shrinking width.

    `function` takes rows of points.
    SciPy's optimisers take longer to import than a small fit takes to run.
    """
    axes, width = np.eye(len(point)), 0.7
    for _ in range(_MOST_STEPS):
        around = function(point + width * np.vstack([0 * point, axes, -axes]))
        here, (up, down) = around[0], around[1:].reshape(2, -1)
        slope, bend = (up - down) / 2, np.diag(2 * here - up - down)
        moves = np.where(slope > 0, point < high, point > low)
        if len(point) == 2 and moves.all():
            bend[0, 1] = bend[1, 0] = up.sum() - here - function(point[None] + width)[0]
        curvatures, directions = np.linalg.eigh(bend)
        along = directions.T @ (slope * moves)
        # Where the surface is flat or bends upward, go uphill by a few widths.
        newton = directions @ (along / np.maximum(curvatures, np.abs(along) / 3 + 1e-300))
        steps = width * np.vstack([0 * newton, newton, axes, -axes])
        values = function(tried := np.clip(point + steps, low, high))
        best = tried[values.argmax()]
        if values.max() - here < tolerance and (
            width**2 < tolerance or np.ptp([*up, *down]) < tolerance
        ):
            return np.asarray(best)
        point, width = best, float(np.clip(np.abs(best - point).max() / 2, width / 8, 1.0))
    return point
