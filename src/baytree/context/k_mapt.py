"""The k most probable trees (k-MAPT): MAPT, keeping the k largest values in place of one.

    P_m(s) = {P_e(s)}                                                          at depth D
    P_m(s) = the k largest of {beta P_e(s)} and {(1 - beta) prod_j p_j : p_j in P_m(sj)}

The values at the root, over P_w(root), are the posteriors of the k best trees.

That keeps k values at every node, nearly all in vain, so the code works from MAPT's one value. Any
tree is the MAP tree with the choice to stop or split reversed at a few contexts, and the best
choices made below those. Reversing at s costs the regret

    |log(beta P_e(s)) - log((1 - beta) prod_j max P_m(sj))|

and regrets add. So the k best trees are the k cheapest compatible sets of reversals, which a heap
yields one at a time.
"""

import heapq
import math
from collections.abc import Iterable, Iterator
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats
from baytree.context.index.nodes import ROOT, Index
from baytree.context.prior import TreePrior
from baytree.context.trees.shapes import BEST, guide_to, unfold

MAX_TOP = 10_000


class _Reversal(NamedTuple):
    regret: float
    context: str  # One character a symbol, for fast tests of ancestry.
    node: int
    was_split: bool


def best_trees(
    index: Index, prior: TreePrior, best: Floats, k: int
) -> Iterator[tuple[float, list[list[int]]]]:
    """The regret and the reversed contexts of each of the `k` best trees, best first."""

    def within(context: str, node: int, slack: float, *, reverse_top: bool) -> list[_Reversal]:
        """The cheapest reversals in the best subtree, if they cost less than `slack`."""
        guide = guide_to([()] * reverse_top, index.marker)
        start = (node, len(context))
        shape, log_odds = unfold(
            index, prior, best, BEST, guide=guide, start=start, unseen_leaves=k
        )
        regrets = np.abs(log_odds)
        regrets[: int(reverse_top)] = np.inf
        chosen = np.argpartition(regrets, min(k, len(regrets)) - 1)[:k]
        return sorted(
            _Reversal(
                float(regrets[which]),
                context + "".join(map(chr, shape.context(which))),
                int(shape.node[which]),
                bool(shape.is_split[which]),
            )
            for which in chosen[regrets[chosen] < slack].tolist()
        )

    def contenders(regret: float, reversals: Iterable[_Reversal]) -> list[_Reversal]:
        """Each reversal gives a new tree. Keep those that beat the k-th best known so far."""
        kept = []
        for reversal in takewhile(lambda each: regret + each.regret < -known[0], reversals):
            heapq.heapreplace(known, -(regret + reversal.regret))
            kept.append(reversal)
        return kept

    def offer(regret: float, made: tuple[str, ...], pool: list[_Reversal], which: int) -> None:
        if which < len(pool):
            entry = (regret + pool[which].regret, next(arrival), regret, made, pool, which)
            heapq.heappush(heap, entry)

    yield 0.0, []
    if k == 1:
        return
    heap: list[tuple[float, int, float, tuple[str, ...], list[_Reversal], int]] = []
    known, arrival = [-math.inf] * (k - 1), count()  # Negated regrets, so the worst is first.
    opened: dict[str, list[_Reversal]] = {}  # The slack only shrinks, so these stay complete.
    offer(0.0, (), contenders(0.0, within("", ROOT, math.inf, reverse_top=False)), 0)
    for left in reversed(range(k - 1)):
        if not heap:
            return
        regret, _, regret_before, made, pool, which = heapq.heappop(heap)
        _, context, node, was_split = pool[which]
        yield regret, [list(map(ord, text)) for text in (*made, context)]
        offer(regret_before, made, pool, which + 1)
        if context not in opened:
            is_needed = left and not was_split
            slack = -known[0] - regret
            opened[context] = within(context, node, slack, reverse_top=True) if is_needed else []
        # Leaving out the cheaper reversals makes each set come up once.
        rest = _apart_from(context, map(pool.__getitem__, range(which + 1, len(pool))))
        offer(regret, (*made, context), contenders(regret, heapq.merge(rest, opened[context])), 0)


def _apart_from(context: str, reversals: Iterable[_Reversal]) -> Iterator[_Reversal]:
    for other in reversals:
        if not (other.context.startswith(context) or context.startswith(other.context)):
            yield other
