"""Metropolis-Hastings moves of one subtree: slides, NNI and SPR.

A subtree is pruned, tries several places in turn, and is grafted where it ends up. The rest of the
tree stays the same meanwhile, so a place costs a few joins, and not a pass to the root.

A sweep takes the rows in a fixed order, and moves each with every subtree of which it is the first
row. Moving a subtree does not change which that is, so each move keeps the posterior. If the order
is that of a likely tree, most messages that a subtree needs are left from the one before.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel, vector_kernel
from baytree.coalescent.sampling.live_tree import LiveTree, fit_at, graft, prune, sibling
from baytree.coalescent.sampling.partials import FOREVER, Partials

N_TRIES, N_UNIFORMS = 6, 6

_CLIMB = 0.7  # The chance that a leap goes up one more branch before it turns down
_MOST_BRANCHES = 40  # A descent spends one bit of a uniform number at each fork.
_LOG_2 = math.log(2)


class Mix(NamedTuple):
    """Running shares of the kinds of try. The rest are visits."""

    slides: float
    interchanges: float
    leaps: float


FOR_TABLES = Mix(0.3, 0.45, 0.7)
FOR_ALIGNMENTS = Mix(0.6, 0.8, 0.9)  # Sequences do come from a tree, and seldom fit far away.


@bare_kernel
def move_subtrees(
    state: LiveTree,
    partials: Partials,
    mix: Mix,
    friends: Ints,
    place: int,
    node: int,
    uniforms: Floats,
) -> tuple[int, int]:
    """Go on with a sweep, from a place in the order and a node above that row.

    Each subtree spends (tries, N_UNIFORMS) `uniforms`. Returns where the sweep has got to.
    """
    top = len(state.parents) - 1
    for move in range(len(uniforms)):
        _relocate(state, partials, mix, node, friends[state.order[place]], uniforms[move])
        node = state.parents[node]
        if state.firsts[node] != place or state.parents[node] == top:
            place += 1
            if place == len(state.order):
                break
            node = state.order[place]
    return place, node


@bare_inline
def _relocate(
    state: LiveTree, partials: Partials, mix: Mix, node: int, friends: Ints, uniforms: Floats
) -> None:
    heights, parent, floor = state.heights, state.parents[node], state.heights[node]
    branch = prune(state, node)
    fit = fit_at(state, partials, node, branch, heights[parent])
    for attempt in range(len(uniforms)):
        kind, size, shift, climb, forks, luck = uniforms[attempt]
        old = heights[parent]
        # Steps of every size from 5% to a factor of 20, since no one size suits all nodes
        log_ratio = (2 * shift - 1) * 3.0 * math.exp(-4.0 * size * size)
        height = floor + (old - floor) * math.exp(log_ratio)
        if kind < mix.slides:
            target, log_paths = _slide(state, branch, height, forks)
        elif kind < mix.interchanges:
            target, height, log_ratio = _interchange(state, branch, floor, shift)
            log_paths = 0.0
        elif kind < mix.leaps:
            target, log_paths = _leap(state, branch, height, climb, forks)
        else:
            target, log_paths = _visit(state, node, friends, branch, height, forks)
        log_ratio += log_paths

        has_room = max(floor, heights[target]) < height < heights[state.parents[target]]
        if has_room and log_ratio > -np.inf:
            log_ratio += _log_prior_change(heights[len(state.order) : -1], old, height)
            new_fit = fit_at(state, partials, node, target, height)
            if luck < math.exp(min(log_ratio + new_fit - fit, 0.0)):
                branch, heights[parent], fit = target, height, new_fit
    graft(state, node, branch)


@bare_inline
def _slide(state: LiveTree, start: int, height: float, forks: float) -> tuple[int, float]:
    """Follow the tree up or down to a height. Returns the branch and the log Hastings ratio."""
    ups = 0
    while state.heights[state.parents[start]] < height:
        start, ups = state.parents[start], ups + 1
    target, downs = _descend(state, start, height, forks)
    return target, (downs - ups) * _LOG_2 if ups + downs < _MOST_BRANCHES else -np.inf


@bare_inline
def _interchange(
    state: LiveTree, start: int, floor: float, share: float
) -> tuple[int, float, float]:
    """NNI: go to the other branch of the fork above, at any height that fits."""
    ceiling = state.heights[state.parents[start]]
    if ceiling == FOREVER:
        return start, floor, -np.inf
    target = sibling(state, start)
    room = ceiling - max(floor, state.heights[target])
    room_back = ceiling - max(floor, state.heights[start])
    return target, ceiling - share * room, math.log(room / room_back)


@bare_inline
def _leap(
    state: LiveTree, start: int, height: float, climb: float, forks: float
) -> tuple[int, float]:
    """SPR: climb a geometric number of branches, and come down the other side to a height."""
    ups, top = int(math.log1p(-climb) / math.log(_CLIMB)), len(state.parents) - 1
    for _ in range(ups):
        start = state.parents[start]
    if state.parents[start] == top:
        return state.children[top, 0], -np.inf
    target, downs = _descend(state, sibling(state, start), height, forks)
    too_far = max(ups, downs) >= _MOST_BRANCHES
    return target, -np.inf if too_far else (downs - ups) * math.log(2 * _CLIMB)


@bare_inline
def _visit(
    state: LiveTree, node: int, friends: Ints, start: int, height: float, which: float
) -> tuple[int, float]:
    """SPR: go to the lineage of one of the rows that are most like a row of the subtree."""
    target = _lineage(state, friends[int(which * len(friends))], height, node)
    if target in (node, start):
        return start, -np.inf if target == node else 0.0
    old, ways, ways_back = state.heights[state.parents[node]], 0, 0
    for friend in friends:
        ways += _lineage(state, friend, height, node) == target
        ways_back += _lineage(state, friend, old, node) == start
    return target, math.log(ways_back / ways) if ways_back else -np.inf


@bare_inline
def _lineage(state: LiveTree, node: int, height: float, pruned: int) -> int:
    """The branch above a node that crosses a height, or else the top of the pruned subtree."""
    while node != pruned and state.heights[state.parents[node]] < height:
        node = state.parents[node]
    return node


@bare_inline
def _descend(state: LiveTree, node: int, height: float, forks: float) -> tuple[int, int]:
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
