"""A private copy of just the nodes that a continuation visits, to learn it on.

Each node stores the weight of all that lies below it, so the children off the continuation's
paths can be left out. The cost then follows the continuation, and not the data fitted.
"""

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.jit import bare_kernel
from baytree.context.index import symbol_rows
from baytree.context.index.nodes import ROOT, UNSEEN, position_of
from baytree.context.prediction.path import Path, find_path, new_path
from baytree.context.prediction.sequential import Learner, copied
from baytree.data.symbols import GAP

# Both in nodes, of a whole copy that takes as long.
_COST_OF_A_CALL = 50_000
_COST_OF_A_STEP = 8


def scratch_for(learner: Learner, codes: Ints) -> Learner:
    """A learner that takes in `codes` as this one would, and leaves this one as it is."""
    index = learner.index
    cost = _COST_OF_A_CALL + _COST_OF_A_STEP * len(codes) * (index.max_depth + 2)
    if cost < index.n_nodes + index.length // 32 and not len(index.offsets):
        learner = _excerpt(learner, codes)
    return copied(learner, min(len(codes), index.length))


def _excerpt(learner: Learner, codes: Ints) -> Learner:
    index, width = learner.index, learner.index.max_depth + 1
    past = np.insert(index.text[max(index.length - width, 0) : index.length], 0, GAP)
    visits = np.empty((len(codes) * (width + 1) + 2, 2), np.int32)
    visits[:2] = [[UNSEEN, index.position[ROOT]], [ROOT, index.position[ROOT]]]
    ahead = np.concatenate([past, codes])
    visits = visits[: _list_visits(learner, ahead, len(past), new_path(index.max_depth), visits)]
    visited, first = np.unique(visits[:, 0], return_index=True)  # Lone observations come first.

    # The new text is a gap and a window for each observation that spells a context, and the past.
    spellers, window = np.unique(visits[first, 1], return_inverse=True)
    windows = index.text[np.maximum(spellers[:, None] + np.arange(-width, 1), 0)]
    windows[:, 0] = GAP
    text, position = np.append(windows, past), (window * (width + 1) + width).astype(np.int32)

    is_node = visited >= UNSEEN
    nodes, renamed = visited[is_node], np.where(is_node, np.cumsum(is_node) - 1, ~position)
    children = symbol_rows.taken(index.children, nodes)
    place = np.searchsorted(visited, children.values).clip(max=len(visited) - 1)
    children.values[:] = np.where(visited[place] == children.values, renamed[place], UNSEEN)
    filled = np.array([len(nodes), 0, len(text)])
    return learner._replace(
        index=index._replace(
            text=text,
            depth=index.depth[nodes],
            position=position[is_node],
            children=children,
            filled=filled,
        ),
        log_ratio=learner.log_ratio[nodes],
        counts=symbol_rows.taken(learner.counts, nodes),
    )


@bare_kernel
def _list_visits(learner: Learner, text: Ints, first: int, path: Path, visits: Ints) -> int:
    """From row 2 on, list each node on each path, with an observation at that path's end."""
    index, size = learner.index, 2
    for position in range(first, len(text)):
        length = find_path(index, learner.prior, learner.log_ratio, text, position, path)
        for step in range(length):
            visits[size, 0] = path.node[step]
            visits[size, 1] = position_of(index, path.node[length - 1])
            size += 1
    return size
