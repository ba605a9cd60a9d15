"""The messages that belief propagation passes along a coalescent tree.

A message sums up what the leaves below a node say about that node's cells. Joining two messages
leaves a local factor Z, and the likelihood of a tree is the product of its merges' factors.

Numeric columns are whitened, so each diffuses at unit rate. Their message is a Gaussian (mean,
variance). A categorical column's message M is scaled so that q.M = 1 for its equilibrium q, and is
held as its excess M - 1, which simply decays by exp(-rate * time) along a branch. A missing cell
has infinite variance, or no excess.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.slicing import slices

LOG_2PI = math.log(2 * math.pi)


class Process(NamedTuple):
    """How the columns evolve. A column's factor Z is raised to the power of its weight."""

    numeric_weights: Floats  # (numeric columns,)
    categorical_weights: Floats  # (categorical columns,)
    rates: Floats  # (categorical columns,)
    starts: Ints  # Column j owns the states starts[j]:starts[j + 1].
    equilibrium: Floats  # (states,)


class Messages(NamedTuple):
    """One message in each row. Leaves come first, and merge i makes node n + i, as in SciPy."""

    heights: Floats  # (nodes,)
    means: Floats  # (nodes, numeric columns); 0 where the variance is infinite
    variances: Floats  # The same, or (nodes, 1) when all columns share one
    excess: Floats  # (nodes, states)


def blank_messages(n_nodes: int, n_numeric: int, n_variances: int, n_states: int) -> Messages:
    """Messages that say nothing."""
    return Messages(
        np.zeros(n_nodes),
        np.zeros((n_nodes, n_numeric)),
        np.full((n_nodes, n_variances), np.inf),
        np.zeros((n_nodes, n_states)),
    )


@bare_kernel
def write_leaves(process: Process, codes: Ints, noise: float, excess: Floats) -> None:
    """Write the categorical messages of rows. A category that the model rules out says nothing."""
    decay = rate = 0.0
    for row in range(len(codes)):
        for column in range(len(process.rates)):
            start, code = process.starts[column], codes[row, column]
            if code < 0 or not process.equilibrium[start + code]:
                continue
            if process.rates[column] != rate:
                rate = process.rates[column]
                decay = math.exp(-rate * noise)
            for state in range(start, process.starts[column + 1]):
                excess[row, state] = -decay
            excess[row, start + code] += decay / process.equilibrium[start + code]


@bare_inline
def add_log(total: float, product: float, factor: float, weight: float) -> tuple[float, float]:
    """Add weight * log(factor) to total + log(product), taking as few logarithms as possible."""
    if weight != 1.0:
        return (total + weight * math.log(factor) if weight else total), product
    product *= factor
    if 1e-100 < product < 1e100:
        return total, product
    return total + math.log(product), 1.0


@bare_inline
def overlap(process: Process, messages: Messages, column: int, left: int, right: int) -> float:
    """sum_k q_k M_lk M_rk - 1: positive if two messages agree, and -1 if they cannot."""
    total = 0.0
    for state in range(process.starts[column], process.starts[column + 1]):
        shared = messages.excess[left, state] * messages.excess[right, state]
        total += process.equilibrium[state] * shared
    return total if total > -1.0 + 1e-13 else -1.0


@bare_inline
def _blend(left: float, right: float) -> tuple[float, float]:
    """The variance of a product of two Gaussians, and the right one's share of its mean."""
    if right == np.inf:
        return left, 0.0
    if left == np.inf:
        return right, 1.0
    share = left / (left + right) if left + right > 0.0 else 0.5
    return right * share, share


@bare_kernel
def join(
    process: Process,
    messages: Messages,
    left: int,
    left_time: float,
    right: int,
    right_time: float,
    out: int,
) -> float:
    """Carry two messages along branches of these lengths, write their product and return log Z."""
    means, variances, excess = messages.means, messages.variances, messages.excess
    total, product = 0.0, 1.0

    share = spread = 0.0
    for column in range(means.shape[1]):
        if column < variances.shape[1]:
            from_left = variances[left, column] + left_time
            from_right = variances[right, column] + right_time
            spread = from_left + from_right
            variances[out, column], share = _blend(from_left, from_right)
        gap = means[right, column] - means[left, column]
        means[out, column] = means[left, column] + share * gap
        weight = process.numeric_weights[column]
        if spread == 0.0:
            total += -np.inf if gap else np.inf
        elif spread < np.inf:
            total -= 0.5 * weight * (gap * gap / spread + LOG_2PI)
            total, product = add_log(total, product, 1.0 / math.sqrt(spread), weight)

    rate = left_change = right_change = 0.0
    for column in range(len(process.rates)):
        if process.rates[column] != rate:
            rate = process.rates[column]
            left_change, right_change = (
                -math.expm1(-rate * left_time),
                -math.expm1(-rate * right_time),
            )
        # Z is summed from positive terms. Any cancellation here would compound up the tree.
        start, stop, factor = process.starts[column], process.starts[column + 1], 0.0
        for state in range(start, stop):
            from_left = (1.0 + excess[left, state]) - excess[left, state] * left_change
            from_right = (1.0 + excess[right, state]) - excess[right, state] * right_change
            excess[out, state] = from_left * from_right
            factor += process.equilibrium[state] * excess[out, state]
        if start == stop or abs(factor - 1.0) < 1e-14:
            factor = 1.0  # So that two gaps make a gap, with no excess at all
        for state in range(start, stop):
            excess[out, state] = excess[out, state] / factor - 1.0 if factor else 0.0
        total, product = add_log(total, product, factor, process.categorical_weights[column])
    return total + math.log(product)


@bare_inline
def merge(
    process: Process, messages: Messages, left: int, right: int, parent: int, height: float
) -> float:
    """Make `parent` the ancestor at `height` of two lineages, and return log Z."""
    heights = messages.heights
    heights[parent] = height
    return join(
        process, messages, left, height - heights[left], right, height - heights[right], parent
    )


@bare_kernel
def _merge_range(
    process: Process,
    messages: Messages,
    children: Ints,
    heights: Floats,
    n_leaves: int,
    log_z: Floats,
    start: int,
    stop: int,
) -> None:
    for step in range(start, stop):
        left, right = children[step, 0], children[step, 1]
        log_z[step] = merge(process, messages, left, right, n_leaves + step, heights[step])


def pass_up(
    process: Process, messages: Messages, children: Ints, heights: Floats, n_leaves: int
) -> Floats:
    """Fill in the messages of a tree, or of its first merges, and return each merge's log Z."""
    log_z = np.empty(len(children))
    for part in slices(len(children), width(messages)):
        _merge_range(process, messages, children, heights, n_leaves, log_z, part.start, part.stop)
    return log_z


def width(messages: Messages) -> int:
    """Numbers in one message, as a measure of work."""
    return 1 + int(messages.means.shape[1] + messages.excess.shape[1])
