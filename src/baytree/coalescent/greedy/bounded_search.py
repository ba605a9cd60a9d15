"""Find a lineage's best partner for any columns, searching for a root only where it can win.

A pair can beat the best height found so far only if its objective falls somewhere below that
height. A lower bound on the slope, in float32 over a block of lineages at once, rules out nearly
all of them. Each lineage looks only at older ones, so it is always the taller of the two.

Where the objective has one peak, the bound is the slope at the height to beat. Otherwise the slope
is multiplied by a typical variance of the pair, which keeps its sign and makes each column's term
vary little. Each term is then bounded by its values at the two ends of the range.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel, vector_kernel
from baytree.coalescent.greedy.partner_queue import NOBODY
from baytree.coalescent.greedy.spatial_search import aligned
from baytree.coalescent.model.messages import Messages, Process
from baytree.coalescent.model.pairs import best_height, compare, slopes, workspace

_MOST_LANES = 256
_ZERO, _ONE = float32(0.0), float32(1.0)
# Allowances for float32 rounding, each on the side that keeps a pair in the running
_ALMOST_ONE, _OVER_ONE, _TINY = float32(1 - 1e-4), float32(1 + 4e-6), float32(1e-18)


class Screen(NamedTuple):
    """Lineages in order of age, in blocks whose lanes are compared together."""

    means: Floats  # (blocks, columns, lanes) float32, as are the next two
    variances: Floats
    excess: Floats
    heights: Floats  # (blocks, lanes)
    typical: Floats  # (blocks, lanes): the mean of a lineage's finite variances
    members: Ints  # (blocks * lanes,)
    slots: Ints  # For each node, block * lanes + lane


class Scratch(NamedTuple):
    """One thread's room for a search."""

    terms: Floats
    # The query's overlap with another lineage, as sparse sums over that lineage's excess
    columns: Ints
    starts: Ints
    states: Ints
    coefficients: Floats
    # For each lane, float32; "near" is at the floor and "far" at the height to beat
    bound: Floats
    near_time: Floats
    near_scale: Floats
    decay: Floats
    overlap: Floats
    open_lanes: Bools


class _Search(NamedTuple):
    node: int
    n_columns: int  # The categorical columns that it has seen
    merge_rate: float
    one_peak: bool


def build(messages: Messages, nodes: Ints, n_to_come: int) -> Screen:
    """Index these lineages, with room for some more."""
    size = len(nodes) + n_to_come
    lanes = min(_MOST_LANES, 64 * -(-len(nodes) // 256), 16 * -(-size // 16))
    n_blocks = -(-size // lanes)
    screen = Screen(
        aligned((n_blocks, messages.means.shape[1], lanes), 0.0),
        aligned((n_blocks, messages.variances.shape[1], lanes), np.inf),
        aligned((n_blocks, messages.excess.shape[1], lanes), 0.0),
        np.zeros((n_blocks, lanes)),
        aligned((n_blocks, lanes), 0.0),
        np.full(n_blocks * lanes, NOBODY),
        np.empty(len(messages.heights), np.int64),
    )
    _fill(screen, messages, nodes)
    return screen


def scratch(process: Process, screen: Screen) -> Scratch:
    """Room for searches of this screen."""
    n_columns, n_states, lanes = len(process.rates), len(process.equilibrium), screen.means.shape[2]
    indices = (np.empty(size, np.int64) for size in (n_columns, n_columns + 1, n_states))
    floats = (aligned((size,), 0.0) for size in (n_states, *[lanes] * 5))
    return Scratch._make((workspace(process), *indices, *floats, np.empty(lanes, np.bool_)))


@bare_kernel
def _fill(screen: Screen, messages: Messages, nodes: Ints) -> None:
    for slot in range(len(nodes)):
        _put(screen, messages, nodes[slot], slot)


@bare_kernel
def _put(screen: Screen, messages: Messages, node: int, slot: int) -> None:
    block, lane = divmod(slot, screen.heights.shape[1])
    screen.members[slot], screen.slots[node] = node, slot
    screen.heights[block, lane] = messages.heights[node]
    for column in range(messages.means.shape[1]):
        screen.means[block, column, lane] = messages.means[node, column]
    total = count = 0.0
    for column in range(messages.variances.shape[1]):
        variance = screen.variances[block, column, lane] = messages.variances[node, column]
        if variance < np.inf:
            total, count = total + variance, count + 1.0
    screen.typical[block, lane] = total / max(count, 1.0)
    for state in range(messages.excess.shape[1]):
        screen.excess[block, state, lane] = messages.excess[node, state]


@bare_inline
def replace(screen: Screen, messages: Messages, left: int, right: int, parent: int) -> None:
    """Drop two lineages and append their parent. The node before it is the youngest so far."""
    _put(screen, messages, parent, screen.slots[parent - 1] + 1)
    screen.members[screen.slots[left]] = screen.members[screen.slots[right]] = NOBODY


@bare_inline
def _sparse_query(process: Process, messages: Messages, node: int, room: Scratch) -> int:
    """Write the query's overlaps as sparse sums, and count the columns that it has seen.

    Any lineage's excess has mean zero under the equilibrium, so a constant can be taken from the
    query's. That leaves one term for each category seen below it.
    """
    n_columns = n_terms = room.starts[0] = 0
    for column in range(len(process.rates)):
        start, stop, least = process.starts[column], process.starts[column + 1], np.inf
        for state in range(start, stop):
            least = min(least, messages.excess[node, state])
        for state in range(start, stop):
            coefficient = process.equilibrium[state] * (messages.excess[node, state] - least)
            room.states[n_terms], room.coefficients[n_terms] = state, coefficient
            n_terms += coefficient > 0.0
        if n_terms > room.starts[n_columns]:
            room.columns[n_columns], room.starts[n_columns + 1] = column, n_terms
            n_columns += 1
    return n_columns


@bare_inline
def _decay(exponent: float) -> float:
    """exp(-exponent) to float32 precision, in arithmetic that vectorises."""
    x = min(exponent, 40.0) / 64.0
    value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720)))))
    for _ in range(6):
        value *= value
    return 1.0 / value


@vector_kernel
def _add_numeric(
    process: Process, screen: Screen, node: int, block: int, span: float32, room: Scratch
) -> None:
    """Add the least of scale * (gap^2 / u^2 - 1 / u), for a path that grows by up to `span`."""
    _, n_columns, lanes = screen.means.shape
    home, home_lane = divmod(screen.slots[node], lanes)
    for column in range(n_columns):
        row = min(column, screen.variances.shape[1] - 1)
        mean, variance = (
            screen.means[home, column, home_lane],
            screen.variances[home, row, home_lane],
        )
        if variance == np.inf:
            continue
        weight, rounding = float32(process.numeric_weights[column]), float32(3e-7) * abs(mean)
        for lane in range(lanes):
            spread = variance + screen.variances[block, row, lane] + room.near_time[lane]
            near, far = _ONE / spread, _ONE / (spread + span)
            near_ratio = room.near_scale[lane] * near
            far_ratio = (room.near_scale[lane] + span) * far
            gap = max(abs(screen.means[block, column, lane] - mean) - rounding, _ZERO)
            push = _ALMOST_ONE * gap * gap * min(near_ratio * near, far_ratio * far)
            room.bound[lane] += weight * (push - max(near_ratio, far_ratio))


@vector_kernel
def _add_categorical(
    process: Process,
    screen: Screen,
    n_columns: int,
    block: int,
    span: float32,
    scale_span: float32,
    room: Scratch,
) -> None:
    """Add the least of scale * 2 rate * (1 / Z - 1), for a path that grows by up to `span`."""
    excess, overlap, decay, bound = screen.excess, room.overlap, room.decay, room.bound
    lanes, rate, further = len(bound), 0.0, _ONE
    for index in range(n_columns):
        column = room.columns[index]
        if process.rates[column] != rate:
            rate = process.rates[column]
            further = float32(_decay(rate * span))
            for lane in range(lanes):
                decay[lane] = _decay(rate * room.near_time[lane])
        last = room.starts[index + 1] - 1
        for term in range(room.starts[index], last):
            state, coefficient = room.states[term], room.coefficients[term]
            for lane in range(lanes):
                overlap[lane] += coefficient * excess[block, state, lane]
        state, coefficient = room.states[last], room.coefficients[last]
        weight = float32(2.0 * rate * process.categorical_weights[column])
        if not span:
            for lane in range(lanes):
                near = (overlap[lane] + coefficient * excess[block, state, lane]) * decay[lane]
                bound[lane] += weight * room.near_scale[lane] * (_ONE / (_OVER_ONE + near) - _ONE)
                overlap[lane] = _ZERO
            continue
        for lane in range(lanes):
            near = (overlap[lane] + coefficient * excess[block, state, lane]) * decay[lane]
            near_push = _ONE / (_OVER_ONE + near) - _ONE
            far_push = _ONE / (_OVER_ONE + near * further) - _ONE
            far_scale = room.near_scale[lane] + scale_span
            least = min(room.near_scale[lane] * near_push, far_scale * min(near_push, far_push))
            bound[lane] += weight * least
            overlap[lane] = _ZERO


@vector_kernel
def _bound(
    process: Process, screen: Screen, search: _Search, block: int, key: float, room: Scratch
) -> None:
    """Write a bound for each lane of a block, which is positive only if it cannot beat `key`."""
    node, n_columns, merge_rate, one_peak = search
    lanes = len(room.bound)
    home, home_lane = divmod(screen.slots[node], lanes)
    floor, typical = screen.heights[home, home_lane], screen.typical[home, home_lane]
    wait = max(key - floor, 0.0)
    scaled = screen.means.shape[1] > 0
    # Starting just above the floor keeps each scaled term finite.
    least_wait = wait if one_peak else 1e-4 * wait
    span = float32(2.0 * (wait - least_wait))
    scale_span = span if scaled else _ZERO
    rate = min(merge_rate, _slope_of(key))
    # A wait too short for float32 rules nothing out.
    pull = float32(np.inf if 0.0 < wait < 1e-12 else rate + 1e-5 * abs(rate))
    for lane in range(lanes):
        time = float32(abs(floor - screen.heights[block, lane]) + 2.0 * least_wait) + _TINY
        scale = time + typical + screen.typical[block, lane] if scaled else _ONE
        room.near_time[lane], room.near_scale[lane] = time, scale
        room.bound[lane] = -(scale + scale_span) * pull
    _add_numeric(process, screen, node, block, span, room)
    _add_categorical(process, screen, n_columns, block, span, scale_span, room)


@bare_kernel
def key_of(
    process: Process,
    messages: Messages,
    node: int,
    other: int,
    merge_rate: float,
    terms: Floats,
) -> float:
    """A pair's best height, or a negative key if that is its floor.

    Pairs at their floor all tie. Those whose log Z falls fastest there tend to go first.
    """
    pair = compare(process, messages, node, other, terms)
    height = best_height(pair, terms, merge_rate, pair.floor)
    if height > pair.floor:
        return height
    slope = slopes(pair, terms, 0.0)[0]
    return slope - 1.0 if slope < 0.0 else -1.0 / (1.0 + slope)


@bare_inline
def _slope_of(key: float) -> float:
    """The slope at the floor that a key stands for."""
    return np.inf if key >= 0.0 else key + 1.0 if key < -1.0 else -1.0 / key - 1.0


@bare_kernel
def nearest(
    process: Process,
    screen: Screen,
    messages: Messages,
    node: int,
    merge_rate: float,
    room: Scratch,
) -> tuple[float, int]:
    """The lowest key of this node with an older one, and that one."""
    lanes, slot = len(room.bound), screen.slots[node]
    n_columns = _sparse_query(process, messages, node, room)
    one_peak = not messages.means.shape[1]
    for rate in process.rates:
        one_peak &= rate == process.rates[0]

    # Until there is a key to beat, the bounds at any height serve to rank the lanes.
    floor = messages.heights[node]
    first_guess = floor + 0.1
    search = _Search(node, n_columns, merge_rate, one_peak)

    key, partner, tied = np.inf, NOBODY, float32(np.nan)
    for block in range((slot - 1) // lanes, -1, -1):
        first = block * lanes
        members = screen.members[first : min(first + lanes, slot)]
        for lane in range(len(members)):
            room.open_lanes[lane] = members[lane] != NOBODY
        bounded_for = np.nan
        while True:
            if bounded_for != key:
                _bound(process, screen, search, block, key if key < np.inf else first_guess, room)
                bounded_for = key
            lane = _likeliest(room, len(members), key < np.inf, tied)
            if lane < 0:
                break
            candidate = key_of(process, messages, node, members[lane], merge_rate, room.terms)
            if abs(candidate - key) <= 1e-12 * abs(candidate):
                # Sparse tables have many exact ties, and the rest of them share this bound. That
                # marks them, if it is the slope itself and is well within float32's precision.
                if key < 0.0 or (one_peak and process.rates[0] * (key - floor) > 1e-4):
                    tied = room.bound[lane]
            elif candidate < key:
                key, partner, tied = candidate, members[lane], float32(np.nan)
    return key, partner


@bare_inline
def _likeliest(room: Scratch, n_lanes: int, close: bool, tied: float32) -> int:
    """Close the lanes that cannot win. Close and return the lowest of the rest, or -1."""
    n_open = 0
    for lane in range(n_lanes):
        # An infinite bound says nothing, and less `tied` it is never zero.
        beaten = close & (room.bound[lane] > 0) | (room.bound[lane] - tied == 0)
        room.open_lanes[lane] &= not beaten
        n_open += room.open_lanes[lane]
    best = -1
    for lane in range(n_lanes if n_open else 0):
        if room.open_lanes[lane] and (best < 0 or room.bound[lane] < room.bound[best]):
            best = lane
    if n_open:
        room.open_lanes[best] = False
    return best
