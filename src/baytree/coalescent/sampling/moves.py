"""Metropolis-Hastings moves of one subtree: a slide, an NNI or an SPR.

Each prunes a subtree together with its parent, and grafts that parent on some branch at some
height. Only the messages on the two paths to the root change. They are written to spare rows, so a
rejected move costs nothing to undo.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel, vector_kernel
from baytree.coalescent.model.messages import Messages, Process, join, pass_up
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.sampling.pair_averages import reorder

N_UNIFORMS = 7

_SLIDES, _INTERCHANGES = 0.35, 0.2  # Shares of the moves; the rest are SPRs.
_CLIMB = 0.7  # The chance that an SPR goes up one more branch before it turns down
_MOST_BRANCHES = 40  # A descent spends one bit of a uniform number at each fork.
_LOG_2 = math.log(2)


class State(NamedTuple):
    """A tree whose inner nodes are in no order. One more node, at infinity, is above the root."""

    process: Process
    messages: Messages
    parents: Ints
    children: Ints  # (nodes, 2)
    heights: Floats
    rows: Ints  # Each node's row of the messages: its own number, or that plus n - 1
    log_z: Floats  # For each row
    path: Ints


def make_state(modelled: ModelledTable, children: Ints, heights: Floats) -> State:
    """The state of a tree that is given by its merges in order."""
    n_leaves = modelled.n_rows
    top = 2 * n_leaves - 1
    process, messages = modelled.leaves(n_nodes=top + n_leaves - 1)
    log_z, parents = np.zeros(len(messages.heights)), np.full(top + 1, top)
    log_z[n_leaves:top] = pass_up(process, messages, children, heights, n_leaves)
    parents[children] = np.arange(n_leaves, top)[:, None]
    return State(
        process,
        messages,
        parents,
        np.concatenate([np.zeros((n_leaves, 2), np.int64), children, [[top - 1, top]]]),
        np.concatenate([np.zeros(n_leaves), heights, [np.inf]]),
        np.arange(top),
        log_z,
        np.empty(n_leaves, np.int64),
    )


def in_order(state: State) -> tuple[Ints, Floats]:
    """The children and heights of the merges, numbered as in a linkage."""
    n_leaves = len(state.path)
    heights = state.heights[n_leaves:-1]
    steps = np.argsort(heights)
    return reorder(state.children[n_leaves:-1], steps), heights[steps]


@bare_kernel
def move_subtrees(state: State, uniforms: Floats) -> None:
    """Try one move for each row of `uniforms`."""
    heights, top = state.heights, len(state.rows)
    for move in range(len(uniforms)):
        which, kind, size, shift, climb, forks, luck = uniforms[move]
        node = int(which * top)
        parent = state.parents[node]
        if parent == top:
            continue
        sibling, above, old = _sibling(state, node), state.parents[parent], heights[parent]
        floor = heights[node]
        _relink(state, parent, sibling)

        # Steps of every size from 3% to a factor of 20, since no one size suits all nodes
        log_ratio = (2 * shift - 1) * 3.0 * math.exp(-4.6 * size)
        height = floor + (old - floor) * math.exp(log_ratio)
        if kind < _SLIDES:
            target, log_paths = _slide(state, sibling, height, forks)
        elif kind < _SLIDES + _INTERCHANGES:
            target, height, log_ratio = _interchange(state, sibling, floor, shift)
            log_paths = 0.0
        else:
            target, log_paths = _leap(state, sibling, height, climb, forks)
        log_ratio += log_paths

        fits = max(floor, heights[target]) < height < heights[state.parents[target]]
        if fits and log_ratio > -np.inf:
            log_ratio += _log_prior_change(heights[len(state.path) : top], old, height)
            _graft(state, node, target, height)
            length, change = _update(state, parent, above)
            if math.log(luck) < log_ratio + change:
                continue
            for changed in state.path[:length]:
                _flip(state, changed)
            _relink(state, parent, target)
        _graft(state, node, sibling, old)


@bare_inline
def _slide(state: State, start: int, height: float, forks: float) -> tuple[int, float]:
    """Follow the tree up or down to a height. Returns the branch and the log Hastings ratio."""
    ups = 0
    while state.heights[state.parents[start]] < height:
        start, ups = state.parents[start], ups + 1
    target, downs = _descend(state, start, height, forks)
    return target, (downs - ups) * _LOG_2 if ups + downs < _MOST_BRANCHES else -np.inf


@bare_inline
def _interchange(state: State, start: int, floor: float, share: float) -> tuple[int, float, float]:
    """NNI: go to the other branch of the fork above, at any height that fits."""
    ceiling = state.heights[state.parents[start]]
    if ceiling == np.inf:
        return start, floor, -np.inf
    target = _sibling(state, start)
    room = ceiling - max(floor, state.heights[target])
    room_back = ceiling - max(floor, state.heights[start])
    return target, ceiling - share * room, math.log(room / room_back)


@bare_inline
def _leap(state: State, start: int, height: float, climb: float, forks: float) -> tuple[int, float]:
    """SPR: climb a geometric number of branches, and come down the other side to a height."""
    ups, top = int(math.log1p(-climb) / math.log(_CLIMB)), len(state.rows)
    for _ in range(ups):
        start = state.parents[start]
    if state.parents[start] == top:
        return state.children[top, 0], -np.inf
    target, downs = _descend(state, _sibling(state, start), height, forks)
    too_far = max(ups, downs) >= _MOST_BRANCHES
    return target, -np.inf if too_far else (downs - ups) * math.log(2 * _CLIMB)


@bare_inline
def _descend(state: State, node: int, height: float, forks: float) -> tuple[int, int]:
    """Go down by tosses of a coin to a branch that crosses a height, and count the tosses."""
    tosses, count = int(forks * 2.0**_MOST_BRANCHES), 0
    while state.heights[node] > height:
        node, tosses, count = state.children[node, tosses & 1], tosses >> 1, count + 1
    return node, count


@vector_kernel
def _log_prior_change(heights: Floats, old: float, new: float) -> float:
    """Kingman's log density is minus the sum of the heights and of the lower of each two."""
    change = old - new - (old - min(old, new))  # The loop will meet the moved node too.
    for node in range(len(heights)):
        change += min(old, heights[node]) - min(new, heights[node])
    return change


@bare_kernel
def _update(state: State, one: int, other: int) -> tuple[int, float]:
    """Pass messages from two nodes to the root. Returns the path's length and the gain in log Z."""
    heights, rows, length, change = state.heights, state.rows, 0, 0.0
    while min(heights[one], heights[other]) < np.inf:
        node = one if heights[one] < heights[other] else other
        one = state.parents[node] if one == node else one
        other = state.parents[node] if other == node else other
        left, right = state.children[node, 0], state.children[node, 1]
        change -= state.log_z[rows[node]]
        _flip(state, node)
        state.log_z[rows[node]] = join(
            state.process,
            state.messages,
            rows[left],
            heights[node] - heights[left],
            rows[right],
            heights[node] - heights[right],
            rows[node],
        )
        change += state.log_z[rows[node]]
        state.path[length], length = node, length + 1
    return length, change


@bare_inline
def _flip(state: State, node: int) -> None:
    state.rows[node] = 2 * node + len(state.path) - 1 - state.rows[node]


@bare_inline
def _sibling(state: State, node: int) -> int:
    parent = state.parents[node]
    return state.children[parent, 0] + state.children[parent, 1] - node  # type: ignore[no-any-return]


@bare_inline
def _relink(state: State, old: int, new: int) -> None:
    """Hang `new` where `old` hangs."""
    above = state.parents[new] = state.parents[old]
    state.children[above, int(state.children[above, 1] == old)] = new


@bare_inline
def _graft(state: State, node: int, target: int, height: float) -> None:
    """Put the pruned parent of `node` on the branch above `target`."""
    parent = state.parents[node]
    _relink(state, target, parent)
    state.children[parent, 0], state.children[parent, 1] = node, target
    state.parents[target], state.heights[parent] = parent, height
