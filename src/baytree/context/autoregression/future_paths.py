"""Future paths, each under its own exact posterior draw of a tree and its leaves' parameters.

A path draws only the part of its tree that it visits, when it first gets there. Beyond the
range of the series a regime has no data, and its slopes could carry a path away. So a reined path
whose lags are d standard deviations outside takes only 1 / (1 + d)^2 of its mean from the regime,
and the rest from the root's linear fit.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64
from baytree._core.interrupts import uninterrupted
from baytree._core.jit import bare_inline, kernel
from baytree._core.limits import check_limit
from baytree._core.progress import Report
from baytree._core.slicing import slices
from baytree.context.autoregression.leaf import (
    MAX_MAGNITUDE,
    PRIOR_FREEDOM,
    Work,
    factorise,
    load,
    new_work,
    observe,
    solve_coefficients,
)
from baytree.context.autoregression.one_step import RegimeLearner
from baytree.context.autoregression.regimes import RegimeSettings
from baytree.context.autoregression.regression_tree import estimates
from baytree.context.index.nodes import ROOT, child_of
from baytree.context.trees.shapes import DRAW, split_log_odds
from baytree.data.symbols import GAP

MAX_STEPS = 100_000
MAX_SIMULATED = 200_000_000

_FARTHEST = 1e20 * MAX_MAGNITUDE  # An explosive path stops here, short of overflow.
_SPLIT, _UNDECIDED = -1, -2
_CANDIDATES = 4000


class _Path(NamedTuple):
    text: Ints
    values: Floats
    children: Ints  # Of each context visited; 0 for none.
    leaf_of: Ints  # Its row of `parameters`, unless it is split or undecided.
    parameters: Floats  # The intercept, the coefficients and the noise's standard deviation.
    filled: Ints  # Contexts and leaves so far.
    bounds: Floats  # Of the lags within which a regime alone sets the mean, standardised.
    linear: Floats  # The root's intercept and coefficients.


def check_paths(n_paths: int, steps: int) -> None:
    check_limit(steps, MAX_STEPS, "steps, with those in a final gap,")
    check_limit(n_paths * steps, MAX_SIMULATED, "simulated values", "lower steps or draws")


def simulate(
    learner: RegimeLearner,
    settings: RegimeSettings,
    steps: int,
    draws: int,
    rng: np.random.Generator,
    report: Report,
) -> Floats:
    """Paths of shape (draws, steps) that follow the learner's values.

    If a gap has taken a lag of the next value, paths set out from before the gap, and are weighted
    by any values that were observed since.
    """
    index, leaf = learner.index, learner.leaf
    start = _last_with_lags(learner.values[: index.length], leaf.order)
    known = np.append(learner.values[start : index.length], np.full(steps, np.nan))
    is_weighted = not np.isnan(known).all()
    n_paths = max(draws, _CANDIDATES) if is_weighted else draws
    check_paths(n_paths, len(known))
    past = slice(max(start - max(index.max_depth, leaf.order) - 1, 0), start)
    n_contexts = min(
        len(known) * (index.max_depth + 1), (index.n_symbols + 1) ** index.max_depth * 2
    )
    bounds, seen = np.array([-np.inf, np.inf]), learner.values[: index.length]
    if settings.prior.reined and len(settings.thresholds):
        bounds = np.array([np.fmin.reduce(seen), np.fmax.reduce(seen)])
    path = _Path(
        np.append(index.text[past], np.zeros(len(known), np.int8)),
        np.append(learner.values[past], known),
        np.empty((n_contexts, index.n_symbols + 1), np.int32),
        np.empty(n_contexts, np.int32),
        np.empty((len(known), leaf.order + 2)),
        np.zeros(2, np.int64),
        (bounds - leaf.centre) / leaf.scale,
        estimates(leaf, learner.values, learner.moments, np.array([ROOT]))[0],
    )
    paths, log_weights, work = np.empty((n_paths, steps)), np.zeros(n_paths), new_work(leaf.order)
    cost = len(known) * (index.max_depth + (leaf.order + 3) ** 2)
    for part in slices(n_paths, cost, report=report):
        outputs = paths[part], log_weights[part]
        uninterrupted(_simulate, learner, settings.thresholds, known, rng, path, work, *outputs)
    if is_weighted:
        weights = np.exp(log_weights - log_weights.max())
        return paths[rng.choice(n_paths, draws, p=weights / weights.sum())]
    return paths


def _last_with_lags(values: Floats, order: int) -> int:
    if not np.isnan(values[len(values) - order :]).any():
        return len(values)
    gaps = np.flatnonzero(np.isnan(values))
    return int(gaps[1:][np.diff(gaps) > order][-1])


@kernel
def _simulate(
    learner: RegimeLearner,
    thresholds: Floats,
    known: Floats,
    rng: np.random.Generator,
    path: _Path,
    work: Work,
    paths: Floats,
    log_weights: Floats,
) -> None:
    first = len(path.text) - len(known)
    for draw in range(len(paths)):
        path.filled[0] = path.filled[1] = 0
        _new_context(path)
        for position in range(first, len(path.text)):
            row = _find_leaf(learner, position, rng, path, work)
            mean, spread = _leaf_law(learner, path, row, position, work)
            value = known[position - first]
            if math.isnan(value):
                value = min(max(mean + spread * rng.standard_normal(), -_FARTHEST), _FARTHEST)
            else:
                log_weights[draw] -= ((value - mean) / spread) ** 2 / 2 + math.log(spread)
            _record(path, position, value, thresholds)
        for step in range(paths.shape[1]):
            paths[draw, step] = path.values[len(path.values) - paths.shape[1] + step]


@bare_inline
def _find_leaf(
    learner: RegimeLearner, position: int, rng: np.random.Generator, path: _Path, work: Work
) -> int:
    """The row of parameters for the context of `position`."""
    context, node, depth, code = int64(0), int64(ROOT), int64(0), int64(0)
    while True:
        if path.leaf_of[context] == _UNDECIDED:
            path.leaf_of[context] = _decide(learner, node, depth, code == GAP, rng, path, work)
        if path.leaf_of[context] != _SPLIT:
            return int64(path.leaf_of[context])
        code = int64(path.text[position - depth - 1])
        branch = learner.index.n_symbols if code == GAP else code
        if not path.children[context, branch]:
            path.children[context, branch] = _new_context(path)
        context = int64(path.children[context, branch])
        node, depth = child_of(learner.index, node, depth, branch), depth + 1


@bare_inline
def _new_context(path: _Path) -> int:
    context = path.filled[0]
    path.filled[0] += 1
    path.leaf_of[context] = _UNDECIDED
    for code in range(path.children.shape[1]):
        path.children[context, code] = 0
    return int64(context)


@kernel
def _decide(
    learner: RegimeLearner,
    node: int,
    depth: int,
    is_marker: bool,
    rng: np.random.Generator,
    path: _Path,
    work: Work,
) -> int:
    """Split a context, or else draw its parameters and return their row."""
    log_odds = split_log_odds(learner.index, learner.prior, learner.log_ratio, DRAW, node, depth)
    if not is_marker and rng.random() * (1.0 + np.exp(-log_odds)) < 1.0:
        return _SPLIT
    leaf, last, row = learner.leaf, learner.leaf.order + 1, path.filled[1]
    path.filled[1] += 1
    load(leaf, learner.values, learner.moments, node, work)
    factorise(leaf, work)
    chi_square = 2 * rng.standard_gamma((PRIOR_FREEDOM + work.moments[0]) / 2)
    parameters = path.parameters[row]
    parameters[last] = math.sqrt(work.factors[last, last] / chi_square)
    for which in range(last):
        spread = parameters[last] / math.sqrt(work.factors[which, which])
        parameters[which] = spread * rng.standard_normal()
    solve_coefficients(leaf, work, parameters)
    return int64(row)


@bare_inline
def _leaf_law(
    learner: RegimeLearner, path: _Path, row: int, position: int, work: Work
) -> tuple[float, float]:
    leaf, mean, linear, excess = learner.leaf, path.parameters[row, 0], path.linear[0], 0.0
    observe(leaf, path.values, position, work.vector)
    for lag in range(1, leaf.order + 1):
        value = work.vector[lag]
        mean, linear = mean + path.parameters[row, lag] * value, linear + path.linear[lag] * value
        excess = max(excess, path.bounds[0] - value, value - path.bounds[1])
    if excess > 0:
        mean = linear + (mean - linear) / (1 + excess) ** 2
    return leaf.centre + leaf.scale * mean, leaf.scale * path.parameters[row, leaf.order + 1]


@bare_inline
def _record(path: _Path, position: int, value: float, thresholds: Floats) -> None:
    path.values[position], path.text[position] = value, 0
    for which in range(len(thresholds)):
        path.text[position] += value > thresholds[which]
