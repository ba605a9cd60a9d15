"""Predict values one at a time, averaged over all trees, and learn from each."""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.slicing import slices
from baytree.context.autoregression.leaf import (
    Leaf,
    Work,
    add_products,
    factorise,
    load,
    new_work,
    observe,
    predictive,
)
from baytree.context.autoregression.moments import check_size, quantise
from baytree.context.autoregression.regimes import Regimes
from baytree.context.index.nodes import UNSEEN, Index, enlarged, with_text
from baytree.context.index.symbol_rows import padded
from baytree.context.prediction.path import (
    Path,
    find_path,
    insert,
    new_path,
    reweigh_logs,
    room_for,
)
from baytree.context.prior import TreePrior


class RegimeLearner(NamedTuple):
    index: Index  # type: ignore[assignment]
    prior: TreePrior
    log_ratio: Floats
    moments: Floats
    values: Floats
    leaf: Leaf


class Laws(NamedTuple):
    """The forecasts of some values, each a mixture of Student's t, and their surprises."""

    surprise: Floats
    sizes: Ints  # How many components each has; none if a lag is missing.
    components: Floats  # Rows of weight, location, scale, freedom, and a lift if it is of a log.


def learner_of(model: Regimes) -> RegimeLearner:
    """A learner that goes on from the model, and changes its arrays."""
    law, leaf = model.tree_law, model.settings.leaf
    return RegimeLearner(model.index, law.prior, law.log_ratio, model.moments, model.values, leaf)


def copied(learner: RegimeLearner, new_nodes: int = 64) -> RegimeLearner:
    """An independent copy, with room for more nodes."""
    n_nodes = learner.index.n_nodes + new_nodes
    check_size(n_nodes, learner.leaf.order)
    return learner._replace(
        index=enlarged(learner.index, n_nodes),
        log_ratio=padded(learner.log_ratio, n_nodes),
        moments=padded(learner.moments, n_nodes),
        values=learner.values.copy(),
    )


def take_in(learner: RegimeLearner, new: Floats, thresholds: Floats) -> tuple[RegimeLearner, Laws]:
    """Forecast and learn one or more `new` values. The learner given is spent."""
    start, values = learner.index.length, learner.values
    index = with_text(learner.index, quantise(new, thresholds))
    if len(values) <= index.length:
        values = padded(values, len(index.text) + 1)
    values[start : index.length], values[index.length] = new, np.nan
    learner = learner._replace(index=index, values=values)
    cost, parts = (index.max_depth + 2) * (learner.leaf.order + 4) ** 3, []
    for part in slices(index.length, cost, start=start):
        while start < part.stop:
            parts.append(_laws_between(learner, start, part.stop))
            start += len(parts[-1].sizes)
            if start < part.stop:
                learner = copied(learner, learner.index.n_nodes // 4 + 64)
    return learner, Laws(*map(np.concatenate, zip(*parts, strict=True)))


def next_law(learner: RegimeLearner) -> Laws:
    """The forecast of the value that follows the series."""
    return _laws_between(learner, learner.index.length, learner.index.length + 1)


def _laws_between(learner: RegimeLearner, start: int, stop: int) -> Laws:
    size, depth = stop - start, learner.prior.depth
    laws = Laws(np.full(size, np.nan), np.zeros(size, np.int64), np.zeros((size * (depth + 2), 5)))
    done, used = _learn(learner, start, new_path(depth), new_work(learner.leaf.order), laws)
    return Laws(laws.surprise[:done], laws.sizes[:done], laws.components[:used])


@bare_kernel
def _learn(
    learner: RegimeLearner, start: int, path: Path, work: Work, laws: Laws
) -> tuple[int, int]:
    """Returns how many values it took, which is fewer if room ran out, and how many components."""
    index, leaf, values, used = learner.index, learner.leaf, learner.values, 0
    for row in range(len(laws.sizes)):
        position, value = start + row, values[start + row]
        if not _has_lags(leaf, values, position):
            continue
        length = find_path(index, learner.prior, learner.log_ratio, index.text, position, path)
        if not (math.isnan(value) or room_for(index, path, length)):
            return row, used
        observe(leaf, values, position, work.vector)
        reach = 1.0
        for step in range(length + 1):  # The last step is an unseen context.
            load(leaf, values, learner.moments, path.node[step] if step < length else UNSEEN, work)
            factorise(leaf, work)
            location, scale, freedom = predictive(leaf, work)
            path.chance[step] = _log_student(value, location, scale, freedom)
            component = laws.components[used + step]
            component[0] = reach * path.stop[step] if step < length else reach
            component[1], component[2], component[3] = location, scale, freedom
            reach *= path.go_on[step]
        laws.sizes[row], used = length + 1, used + length + 1
        if math.isnan(value):
            continue
        laws.surprise[row] = -reweigh_logs(learner.prior, path, length, path.chance[length])
        source = insert(index, learner.log_ratio, position, path, length)
        if source != UNSEEN:
            load(leaf, values, learner.moments, source, work)
            for slot in range(len(work.moments)):
                learner.moments[path.node[length - 1], slot] = work.moments[slot]
        for step in range(length):
            add_products(work.vector, learner.moments[path.node[step]])
    return len(laws.sizes), used


@bare_inline
def _has_lags(leaf: Leaf, values: Floats, position: int) -> bool:
    lag = 1
    while lag <= leaf.order and not math.isnan(values[position - lag]):
        lag += 1
    return lag > leaf.order


@bare_inline
def _log_student(value: float, location: float, scale: float, freedom: float) -> float:
    half, width = (freedom + 1) / 2, scale * math.sqrt(freedom)
    height = math.lgamma(half) - math.lgamma(half - 0.5) - math.log(width * math.sqrt(math.pi))
    return height - half * math.log1p(((value - location) / width) ** 2)
