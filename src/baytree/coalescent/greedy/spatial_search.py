"""Find a lineage's best partner when all columns are numeric and complete.

A pair's best height then depends only on its squared distance and on each lineage's slack, its
variance less its height. Lineages lie in the buckets of a k-d tree. Boxes rule out whole subtrees,
float32 distances rule out most of each bucket, and what is left is computed exactly.
"""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel, vector_kernel
from baytree.coalescent.greedy.partner_queue import NOBODY
from baytree.coalescent.limits import FEW_COLUMNS
from baytree.coalescent.model.messages import Messages, Process
from baytree.coalescent.model.pairs import best_spread


class Buckets(NamedTuple):
    """A complete binary tree: box b holds boxes 2b and 2b + 1, and the last half are buckets."""

    points: Floats  # (buckets, columns, lanes) float32; infinite in an empty lane
    slacks: Floats  # (buckets, lanes) float32, rounded up
    members: Ints  # (buckets, lanes)
    slots: Ints  # For each node, bucket * lanes + lane
    boxes: Floats  # (2 * buckets, 2 * columns + 1) float32: lows, highs and the largest slack
    origin: Floats  # A median, so that an outlier costs the other points no precision
    stretch: Floats  # The root of each column's weight
    dimension: float


def build(process: Process, messages: Messages, nodes: Ints) -> Buckets:
    """Index these lineages."""
    n_columns = messages.means.shape[1]
    # Boxes rule out less as columns are added, so longer runs of arithmetic pay better.
    most = 32 if n_columns <= FEW_COLUMNS else 128 if n_columns <= 8 else 1024
    n_buckets = 1 << ((len(nodes) - 1) // most).bit_length()
    lanes = 16 * -(-len(nodes) // (16 * n_buckets))
    sample = np.sort(messages.means[nodes[:: 1 + len(nodes) // 32]], axis=0)
    origin, stretch = sample[len(sample) // 2], np.sqrt(process.numeric_weights)
    boxes = np.full((2 * n_buckets, 2 * n_columns + 1), -np.inf, np.float32)
    boxes[:, :n_columns] = np.inf
    buckets = Buckets(
        aligned((n_buckets, n_columns, lanes), np.inf),
        aligned((n_buckets, lanes), 0.0),
        np.full((n_buckets, lanes), NOBODY),
        np.empty(len(messages.heights), np.int64),
        boxes,
        origin,
        stretch,
        float(process.numeric_weights.sum()),
    )
    nodes = nodes.copy()
    points = ((messages.means[nodes] - origin) * stretch).astype(np.float32)
    for level in range(n_buckets.bit_length() - 1):
        _halve(points, nodes, 1 << level)
    _fill(buckets, messages, nodes)
    return buckets


def aligned(shape: tuple[int, ...], value: float) -> Floats:
    """A float32 array that starts on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    room = np.full(size + 16, value, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + size].reshape(shape)


@bare_kernel
def _halve(points: Floats, nodes: Ints, n_parts: int) -> None:
    """Split each of `n_parts` equal runs of points at the median of its widest column."""
    size, n_columns = points.shape
    for part in range(n_parts):
        low, high = part * size // n_parts, (part + 1) * size // n_parts - 1
        middle = (2 * part + 1) * size // (2 * n_parts)
        axis, widest = 0, -1.0
        for column in range(n_columns):
            spread = 0.0
            for row in range(low + 1, high + 1, 1 + (high - low) // 64):
                spread += (points[row, column] - points[low + high - row, column]) ** 2
            if spread > widest:
                axis, widest = column, spread
        while low < high:  # Hoare's selection
            pivot, up, down = points[middle, axis], low, high
            while up <= down:
                while points[up, axis] < pivot:
                    up += 1
                while points[down, axis] > pivot:
                    down -= 1
                if up <= down:
                    nodes[up], nodes[down] = nodes[down], nodes[up]
                    for column in range(n_columns):
                        held = points[up, column]
                        points[up, column], points[down, column] = points[down, column], held
                    up, down = up + 1, down - 1
            if down < middle:
                low = up
            if middle < up:
                high = down


@bare_kernel
def _fill(buckets: Buckets, messages: Messages, nodes: Ints) -> None:
    n_buckets, lanes = buckets.members.shape
    for bucket in range(n_buckets):
        start, stop = bucket * len(nodes) // n_buckets, (bucket + 1) * len(nodes) // n_buckets
        for row in range(start, stop):
            _put(buckets, messages, nodes[row], bucket * lanes + row - start)


@bare_inline
def _slack(messages: Messages, node: int) -> float:
    return float(messages.variances[node, 0] - messages.heights[node])


@bare_inline
def _coordinate(buckets: Buckets, messages: Messages, node: int, column: int) -> float:
    return float((messages.means[node, column] - buckets.origin[column]) * buckets.stretch[column])


@bare_inline
def _rounded_up(value: float) -> np.float32:
    return np.float32(value + 1e-6 * abs(value))


@bare_kernel
def _put(buckets: Buckets, messages: Messages, node: int, slot: int) -> None:
    n_buckets, n_columns, lanes = buckets.points.shape
    bucket, lane = slot // lanes, slot % lanes
    buckets.slots[node], buckets.members[bucket, lane] = slot, node
    slack = buckets.slacks[bucket, lane] = _rounded_up(_slack(messages, node))
    for column in range(n_columns):
        buckets.points[bucket, column, lane] = _coordinate(buckets, messages, node, column)
    boxes, box, grew = buckets.boxes, n_buckets + bucket, True
    while box and grew:
        grew = slack > boxes[box, -1]
        boxes[box, -1] = max(boxes[box, -1], slack)
        for column in range(n_columns):
            value = buckets.points[bucket, column, lane]
            if value < boxes[box, column]:
                boxes[box, column], grew = value, True
            if value > boxes[box, n_columns + column]:
                boxes[box, n_columns + column], grew = value, True
        box >>= 1


@bare_inline
def replace(buckets: Buckets, messages: Messages, left: int, right: int, parent: int) -> None:
    """Put a parent in the place of the child that it lies nearer to, and drop the other."""
    if _slack(messages, right) < _slack(messages, left):
        left, right = right, left
    _put(buckets, messages, parent, buckets.slots[left])
    bucket, lane = divmod(buckets.slots[right], buckets.members.shape[1])
    buckets.points[bucket, 0, lane] = np.inf


class Scratch(NamedTuple):
    """One thread's room for a search."""

    query: Floats
    distances: Floats
    marks: Bools
    mark_words: Ints  # The same memory, to skip eight lanes at a time
    stack: Ints
    stack_distances: Floats


def scratch(buckets: Buckets) -> Scratch:
    """Room for searches of these buckets."""
    _, n_columns, lanes = buckets.points.shape
    query, distances, stack_distances = (aligned((size,), 0) for size in (n_columns, lanes, 64))
    marks, stack = np.empty(lanes, np.bool_), np.empty(64, np.int64)
    return Scratch(query, distances, marks, marks.view(np.int64), stack, stack_distances)


class _Reach(NamedTuple):
    """The squared distance within which a partner could beat a key, padded for rounding."""

    spread: np.float32
    quadratic: np.float32
    linear: np.float32
    rounding: np.float32


@bare_inline
def _within(reach: _Reach, distance: np.float32, slack: np.float32) -> bool:
    spread = max(reach.spread + slack, np.float32(0.0))
    return bool(distance < spread * (reach.quadratic * spread + reach.linear) + reach.rounding)


@vector_kernel
def _measure(buckets: Buckets, bucket: int, room: Scratch, reach: _Reach) -> bool:
    """Write the squared distance to each lane of a bucket, and mark those in reach, if any."""
    points, query, distances = buckets.points, room.query, room.distances
    _, n_columns, lanes = points.shape
    for lane in range(lanes):
        distances[lane] = 0.0
    for first in range(0, n_columns - 3, 4):
        at = query[first], query[first + 1], query[first + 2], query[first + 3]
        for lane in range(lanes):
            a, b = points[bucket, first, lane] - at[0], points[bucket, first + 1, lane] - at[1]
            c, d = points[bucket, first + 2, lane] - at[2], points[bucket, first + 3, lane] - at[3]
            distances[lane] = distances[lane] + a * a + b * b + c * c + d * d
    for column in range(n_columns - n_columns % 4, n_columns):
        centre = query[column]
        for lane in range(lanes):
            gap = points[bucket, column, lane] - centre
            distances[lane] += gap * gap
    found = False
    for lane in range(lanes):
        room.marks[lane] = mark = _within(reach, distances[lane], buckets.slacks[bucket, lane])
        found |= mark
    return found


@bare_inline
def _box_distance(boxes: Floats, box: int, query: Floats) -> np.float32:
    total = np.float32(0.0)
    for column in range(len(query)):
        below = boxes[box, column] - query[column]
        above = query[column] - boxes[box, len(query) + column]
        total += max(below, above, np.float32(0.0)) ** 2
    return total


@bare_inline
def _closest(buckets: Buckets, bucket: int, node: int, distances: Floats) -> int:
    """The bucket's closest member but for the node itself, or else that."""
    least, closest = np.float32(np.inf), node
    for lane in range(len(distances)):
        if distances[lane] < least and buckets.members[bucket, lane] != node:
            least, closest = distances[lane], buckets.members[bucket, lane]
    return closest


@bare_kernel
def nearest(
    buckets: Buckets,
    messages: Messages,
    node: int,
    merge_rate: float,
    half: np.bool_,
    keys: Floats,
    partners: Ints,
    room: Scratch,
) -> None:
    """Complete this node's list of its lowest best heights, not clipped, and their partners.

    With `half`, later buckets may be skipped: their members will look at this node in turn.
    """
    n_buckets, n_columns, lanes = buckets.points.shape
    query, stack = room.query, room.stack
    home, slack, norm = buckets.slots[node] // lanes, _slack(messages, node), 0.0
    for column in range(n_columns):
        query[column] = _coordinate(buckets, messages, node, column)
        norm += query[column] ** 2
    quadratic, linear = np.float32(1.002 * merge_rate), np.float32(1.002 * buckets.dimension)
    rounding = np.float32(2e-11 * norm + 1e-36)
    reach = _Reach(_rounded_up(2 * keys[-1] + slack), quadratic, linear, rounding)

    stack[0], room.stack_distances[0], depth = 1, 0.0, 1
    while depth:
        depth -= 1
        box = stack[depth]
        if not _within(reach, room.stack_distances[depth], buckets.boxes[box, -1]):
            continue
        if box < n_buckets:
            near, far = 2 * box, 2 * box + 1
            to_near = _box_distance(buckets.boxes, near, query)
            to_far = _box_distance(buckets.boxes, far, query)
            if to_far < to_near:
                near, far, to_near, to_far = far, near, to_far, to_near
            stack[depth], room.stack_distances[depth] = far, to_far
            stack[depth + 1], room.stack_distances[depth + 1] = near, to_near
            depth += 2
            continue
        bucket = box - n_buckets
        if (half and bucket > home) or not _measure(buckets, bucket, room, reach):
            continue
        if keys[0] == np.inf:  # The closest first, since each exact distance misses the cache
            other = _closest(buckets, bucket, node, room.distances)
            offer(buckets, messages, node, other, merge_rate, keys, partners)
            reach = _Reach(_rounded_up(2 * keys[-1] + slack), quadratic, linear, rounding)
        for word in range(lanes // 8):
            for lane in range(8 * word, 8 * word + 8 if room.mark_words[word] else 0):
                if _within(reach, room.distances[lane], buckets.slacks[bucket, lane]):
                    other = buckets.members[bucket, lane]
                    offer(buckets, messages, node, other, merge_rate, keys, partners)
                    reach = _Reach(_rounded_up(2 * keys[-1] + slack), quadratic, linear, rounding)


@vector_kernel
def offer(
    buckets: Buckets,
    messages: Messages,
    node: int,
    other: int,
    merge_rate: float,
    keys: Floats,
    partners: Ints,
) -> None:
    """Put another lineage in its place on a node's list, if it earns one."""
    for place in range(len(keys)):
        if other == node or (partners[place] == other and keys[place] < np.inf):
            return
    means, squared = messages.means, 0.0
    for column in range(means.shape[1]):
        squared += ((means[node, column] - means[other, column]) * buckets.stretch[column]) ** 2
    spread = best_spread(squared, buckets.dimension, merge_rate)
    key, place = (spread - _slack(messages, node) - _slack(messages, other)) / 2, len(keys) - 1
    if key < keys[place]:
        while place and key < keys[place - 1]:
            keys[place], partners[place] = keys[place - 1], partners[place - 1]
            place -= 1
        keys[place], partners[place] = key, other
