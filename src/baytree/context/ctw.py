"""The two passes up the tree: context-tree weighting (CTW) and its maximising twin (MAPT).

They know nothing of the leaf model, beyond each node's log P_e. All values are relative to the
node's own P_e, so that a subtree whose observations never part contributes nothing, like an
unseen one, and only branching nodes cost any work.
"""

import math

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64, uint32
from baytree._core.jit import bare_kernel
from baytree.context.index.nodes import UNSEEN, Index, depth_of, n_steps, node_at
from baytree.context.index.symbol_rows import slots
from baytree.context.prior import Prior, weight_parts


@bare_kernel
def to_gains(index: Index, order: Ints, values: Floats, log_lone: Floats) -> None:
    """Turn a branching node's log P_e into the gain of a split: its children's sum, less its own.

    `log_lone` is the log P_e of a lone observation, by position or as one value for all.
    """
    for step in range(n_steps(index, order) - 1, -1, -1):
        node = node_at(index, order, step)
        gain, n_lone = -values[node], 0
        for slot in slots(index.children, node):
            child = index.children.values[slot]
            gain += values[uint32(max(child, UNSEEN))]
            n_lone += child < 0
        if len(log_lone) == 1:
            gain += n_lone * log_lone[0]
        else:
            for slot in slots(index.children, node):
                if index.children.values[slot] < 0:
                    gain += log_lone[~index.children.values[slot]]
        if index.depth[node] < index.max_depth:
            values[node] = gain


@bare_kernel
def weigh(index: Index, prior: Prior, order: Ints, values: Floats) -> None:
    """Turn gains into log(product of the children's P_w / P_e)."""
    for step in range(n_steps(index, order)):
        node = node_at(index, order, step)
        depth = index.depth[node]
        if depth + 1 < prior.depth:
            total, product = values[node], 1.0
            for slot in slots(index.children, node):
                child = int64(index.children.values[slot])
                foot = depth_of(index, child)
                if foot < prior.depth:
                    larger, factor = weight_parts(prior, values[uint32(child)], foot - depth)
                    total, product = total + larger, product * factor
                    if product > 1e300:
                        total, product = total + math.log(product), 1.0
            values[node] = total + math.log(product)
