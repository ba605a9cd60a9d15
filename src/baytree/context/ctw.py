"""Context-tree weighting (CTW): the marginal likelihood, summed over all trees.

With a_s(j) the number of times that symbol j follows context s, and M_s their total,

    P_e(s) = prod_j [(1/2) (3/2) ... (a_s(j) - 1/2)] / [(m/2) (m/2 + 1) ... (m/2 + M_s - 1)]

    P_w(s) = P_e(s)                                      at depth D
    P_w(s) = beta P_e(s) + (1 - beta) prod_j P_w(sj)     above it

and P_w(root) is the marginal likelihood. P_e comes from the leaf model (`dirichlet` for symbols),
and nothing here depends on its form. The code rearranges the recursion in two ways.

It divides by P_e(s). With W(s) = P_w(s) / P_e(s) and the gain G(s) = prod_j P_e(sj) / P_e(s),

    W(s) = beta + (1 - beta) R(s),    R(s) = G(s) prod_j W(sj)

Below a context that is unseen, or whose observations never part, every G is 1, and so is W. Such
subtrees cost nothing.

It takes a run of r contexts that hold the same observations in one step. G is 1 along the run, so

    W(top) = 1 - (1 - beta)^r + (1 - beta)^r R(foot)

So only the nodes at which observations part cost any work. Each stores log R, its `log_ratio`.
"""

import math

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64, uint32
from baytree._core.jit import bare_inline, bare_kernel
from baytree.context.index.nodes import UNSEEN, Index, depth_of, n_steps, node_at
from baytree.context.index.symbol_rows import slots
from baytree.context.prior import TreePrior


@bare_inline
def log_weight(prior: TreePrior, log_ratio: float, run: int) -> float:
    """log W at the top of a run of contexts, from log R at its foot."""
    larger, factor = weight_parts(prior, log_ratio, run)
    return larger + math.log(factor)


@bare_inline
def weight_parts(prior: TreePrior, log_ratio: float, run: int) -> tuple[float, float]:
    """W as a log and a factor between 1 and 2, so that siblings can share one logarithm."""
    stop, split = prior.log_halt[uint32(run)], run * prior.log_split + log_ratio
    return max(stop, split), 1.0 + math.exp(-min(abs(stop - split), 40.0))


@bare_kernel
def weigh(index: Index, prior: TreePrior, order: Ints, values: Floats) -> None:
    """Turn each node's log G into log R, children first."""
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


@bare_kernel
def to_gains(index: Index, order: Ints, values: Floats, log_lone: Floats) -> None:
    """Turn each branching node's log P_e into log G, parents first.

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
