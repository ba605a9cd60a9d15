"""The maximum a posteriori tree (MAPT): CTW with a maximum in place of the sum.

    P_m(s) = P_e(s)                                          at depth D
    P_m(s) = max(beta P_e(s), (1 - beta) prod_j P_m(sj))     above it

The tree that splits, from the root down, wherever the second term is larger maximises

    pi(T | X) = pi_D(T) prod_{leaves s} P_e(s) / P_w(root)

and its posterior is P_m(root) / P_w(root). `trees.shapes.unfold` reads it off.

As in `ctw`, the code divides by P_e(s), and takes a run of contexts in one step:

    M(s) = max(beta, (1 - beta) B(s)),    B(s) = G(s) prod_j M(sj)

Each node stores log B. Unlike W, M is not 1 at an unseen context, but it depends only on the depth
(`TreePrior.best_unseen`). The best tree stops at the top of a run or else splits all the way
down it, and pays for m - 1 unseen children at each step (`TreePrior.run_cost`).
"""

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64, uint32
from baytree._core.jit import bare_inline, bare_kernel
from baytree.context.index.nodes import UNSEEN, Index, depth_of, n_steps, node_at
from baytree.context.index.symbol_rows import slots
from baytree.context.prior import TreePrior


@bare_inline
def log_best(prior: TreePrior, best_below: float, top: int, foot: int) -> float:
    """log M at depth `top` in a run, from log B at its `foot`."""
    run_cost = prior.run_cost[uint32(foot)] - prior.run_cost[uint32(top)]
    return max(prior.log_stop, run_cost + prior.log_split + best_below)


@bare_kernel
def maximise(index: Index, prior: TreePrior, order: Ints, values: Floats) -> None:
    """Turn each node's log G into log B, children first."""
    for step in range(n_steps(index, order)):
        node = node_at(index, order, step)
        top = index.depth[node] + 1
        if top < prior.depth:
            unseen = prior.best_unseen[top]
            total = values[node] + prior.n_children[top - 1] * unseen
            for slot in slots(index.children, node):
                child = int64(index.children.values[slot])
                foot = min(depth_of(index, child), prior.depth)
                best = log_best(prior, values[uint32(max(child, UNSEEN))], top, foot)
                total += (best - unseen) * (foot < prior.depth)
            values[node] = total
