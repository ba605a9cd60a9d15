"""One observation's path from the root: what sequential prediction and learning walk along.

These steps are the same for every leaf model. To take in the observation at a position:

1. `find_path`, and stop if there is no `room_for` it;
2. get its probability under each node on the path, and under an unseen context;
3. `reweigh` (or `reweigh_logs`), which returns its probability averaged over all trees;
4. `insert`, and copy the statistics of the node that it returns, if any, to the path's last node;
5. add the observation to the statistics of every node on the path.

Steps 1 to 3 change nothing but the path.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_inline
from baytree.context.ctw import log_weight
from baytree.context.index.nodes import NODES, ROOT, UNSEEN, Index, depth_of, position_of, symbol_at
from baytree.context.index.sorting import first_difference, offset_at
from baytree.context.index.symbol_rows import get, has_room, put, reserve
from baytree.context.prior import TreePrior
from baytree.data.symbols import GAP


class Path(NamedTuple):
    node: Ints  # The last may be a lone observation, ~position.
    depth: Ints  # How far down the node's run the context follows it.
    log_ratio: Floats
    stop: Floats  # The posterior chance of a leaf in this run, given that the tree gets here.
    go_on: Floats  # 1 - stop, without the rounding. Past the last node lies an unseen context.
    chance: Floats  # For the leaf model to fill in at step 2.


def new_path(depth: int) -> Path:
    size = depth + 2
    return Path(np.empty(size, np.int64), np.empty(size, np.int64), *np.empty((4, size)))


@bare_inline
def find_path(
    index: Index, prior: TreePrior, log_ratio: Floats, text: Ints, position: int, path: Path
) -> int:
    """Follow the context of `position` in `text`, and return the length of the path.

    To learn, `text` is the index's own. To predict, it may be any history that starts with a gap.
    """
    node, top, length = int64(ROOT), 0, 0
    while True:
        foot = depth = depth_of(index, node)
        if top < foot:
            other = position_of(index, node)
            depth = first_difference(text, position, index.text, other, index.offsets, top, foot)
        ratio = 0.0
        if foot < index.max_depth:
            ratio = log_ratio[node]
            if depth < foot:
                ratio = log_weight(prior, ratio, foot - depth)
        path.node[length], path.depth[length], path.log_ratio[length] = node, depth, ratio
        if depth == index.max_depth:
            path.stop[length], path.go_on[length] = 1.0, 0.0
            return length + 1
        run = depth - top + 1
        odds = math.exp(
            min(max(run * prior.log_split + ratio - prior.log_halt[run], -700.0), 700.0)
        )
        path.stop[length] = 1.0 / (1.0 + odds)
        path.go_on[length] = odds * path.stop[length]
        length += 1
        if depth < foot:
            return length
        symbol = text[position - offset_at(index.offsets, depth)]
        if symbol < GAP:  # Outside the alphabet.
            return length
        node = get(index.children, node, index.marker if symbol == GAP else symbol)
        if node == UNSEEN:
            return length
        top = index.max_depth if symbol == GAP else depth + 1


@bare_inline
def room_for(index: Index, path: Path, length: int) -> bool:
    return index.filled[NODES] < len(index.depth) and has_room(index.children, path.node, length)


@bare_inline
def reweigh(path: Path, length: int, unseen_chance: float) -> float:
    """Mix the probabilities in `path.chance`, and move the path's weights by Bayes' rule."""
    mixed = unseen_chance
    for step in range(length - 1, -1, -1):
        if path.go_on[step] > 0.0:
            path.log_ratio[step] += math.log(mixed / path.chance[step])
        mixed = path.stop[step] * path.chance[step] + path.go_on[step] * mixed
    return mixed


@bare_inline
def reweigh_logs(prior: TreePrior, path: Path, length: int, unseen_chance: float) -> float:
    """`reweigh` for densities that may underflow: takes logs, and returns the log."""
    mixed = unseen_chance
    for step in range(length - 1, -1, -1):
        before, own = path.log_ratio[step], path.chance[step]
        if path.depth[step] < prior.depth:
            run = path.depth[step] - (path.depth[step - 1] if step else -1)
            path.log_ratio[step] += mixed - own
            own += log_weight(prior, path.log_ratio[step], run) - log_weight(prior, before, run)
        mixed = own
    return mixed


@bare_inline
def insert(index: Index, log_ratio: Floats, position: int, path: Path, length: int) -> int:
    """Add the observation to the index, and store the path's weights.

    Where the observation leaves a run, or joins a lone observation, a new node replaces the last
    of the path. It holds what the old one did, and the old one is returned; otherwise UNSEEN is.
    """
    last = length - 1
    node, depth, source = path.node[last], path.depth[last], int64(UNSEEN)
    if node < 0 or depth < index.depth[node]:
        source, node = node, index.filled[NODES]
        index.filled[NODES] += 1
        index.depth[node], index.position[node], path.node[last] = depth, position, node
        reserve(index.children, node, 0)
        branch = symbol_at(index, position, path.depth[last - 1])
        put(index.children, path.node[last - 1], branch, node)
        if depth < index.max_depth:
            put(index.children, node, symbol_at(index, position_of(index, source), depth), source)
    if depth < index.max_depth:
        put(index.children, node, symbol_at(index, position, depth), ~position)
    for step in range(length):
        log_ratio[path.node[step]] = path.log_ratio[step]
    return source
