"""Greedy-Rate1: find the most likely time for each pair to merge, and take the soonest.

Kingman's coalescent is a race in which every pair of lineages merges at rate 1. If Z(h) is the
local likelihood of joining lineages l and r at height h, their most likely time is

    h(l, r) = argmax over h of  log Z(h) - R h,    with R = 1.

Greedy-MinDuration is the same with the rate of the whole race, R = k(k-1)/2 for k lineages.

The code keeps no table of all pairs. Each lineage holds only its best partner, in a queue ordered
by h. A pair's h never falls, since R never rises, so an entry stays a lower bound when its partner
merges elsewhere or R changes. It is renewed only if it reaches the front, and the result is exact.
"""

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_kernel
from baytree._core.progress import Report
from baytree.coalescent.greedy import partner_queue as queues
from baytree.coalescent.greedy import partner_search as search
from baytree.coalescent.greedy.partner_search import Race, Screened, Spatial
from baytree.coalescent.model.messages import merge
from baytree.coalescent.model.modelled_table import ModelledTable


def rate1(
    modelled: ModelledTable,
    *,
    weights: Floats | None = None,
    true_rate: bool = False,
    report: Report = lambda share: None,
) -> tuple[Ints, Floats]:
    """The children (n - 1, 2) and heights of the merges, in order.

    `weights` are those of `ModelledTable.leaves`. `true_rate` makes this MinDuration. Identical
    rows join first.
    """
    race = search.start(modelled, weights, true_rate)
    for leg in search.legs(race, report):
        _merge_soonest(race, *leg)
    return race.children, race.messages.heights[modelled.n_rows :].copy()


@bare_kernel
def _merge_soonest(
    race: Race, spatial: Spatial, screened: Screened, stop: int, n_searches: int
) -> None:
    """Merge until `stop` merges are done, or the searches are spent."""
    queue, messages, n_leaves = race.queue, race.messages, len(race.children) + 1
    for _ in range(n_searches):
        node = queues.front(queue)
        if search.is_current(race, node):
            step, partner = race.n_merged[0], queue.partners[node]
            parent = n_leaves + step
            height = max(queue.keys[node], messages.heights[parent - 1])
            merge(race.process, messages, node, partner, parent, height)
            race.children[step, 0], race.children[step, 1] = min(node, partner), max(node, partner)
            race.n_merged[0] += 1
            search.replace(race, spatial, screened, node, partner, parent)
            node = parent
        search.renew(race, spatial, screened, node)
        if race.n_merged[0] == stop:
            break
