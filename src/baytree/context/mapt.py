"""The maximising twin of CTW."""

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64, uint32
from baytree._core.jit import bare_kernel
from baytree.context.index.nodes import UNSEEN, Index, depth_of, n_steps, node_at
from baytree.context.index.symbol_rows import slots
from baytree.context.prior import Prior, log_best


@bare_kernel
def maximise(index: Index, prior: Prior, order: Ints, values: Floats) -> None:
    """Turn gains into log(product of the children's P_m / P_e), with P_m the best subtree's."""
    for step in range(n_steps(index, order)):
        node = node_at(index, order, step)
        top = index.depth[node] + 1
        if top < prior.depth:
            unseen = prior.best_unseen[top]
            total = values[node] + index.n_symbols * unseen
            for slot in slots(index.children, node):
                child = int64(index.children.values[slot])
                foot = min(depth_of(index, child), prior.depth)
                best = log_best(prior, values[uint32(max(child, UNSEEN))], top, foot)
                total += (best - unseen) * (foot < prior.depth)
            values[node] = total
