"""Keep each lineage's best partner for Rate1, through whichever index suits the columns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.progress import Report
from baytree._core.slicing import WORK_PER_SLICE, slices
from baytree._core.threads import parallel_map, spans
from baytree.coalescent.greedy import bounded_search, spatial_search
from baytree.coalescent.greedy import partner_queue as queues
from baytree.coalescent.greedy.duplicates import join_duplicates
from baytree.coalescent.greedy.partner_queue import Queue
from baytree.coalescent.limits import FEW_COLUMNS
from baytree.coalescent.model.messages import Messages, Process, pass_up, width
from baytree.coalescent.model.modelled_table import ModelledTable

_SHORTLIST = 4
_LANES = 16  # Lineages that one vector instruction compares

_Index = spatial_search.Buckets | bounded_search.Screen
# One of the two is None, so that only the other's search is compiled.
Spatial = tuple[spatial_search.Buckets, spatial_search.Scratch] | None
Screened = tuple[bounded_search.Screen, bounded_search.Scratch] | None


class Race(NamedTuple):
    """The merges so far, and what is known of the lineages that are left."""

    process: Process
    messages: Messages
    children: Ints
    n_merged: Ints  # One number, which kernels can change
    true_rate: bool
    queue: Queue
    searched_at: Floats  # The merge rate under which each node's partner was found
    # Each node's best few partners in its last spatial search, which save most later ones
    shortlist_keys: Floats
    shortlist: Ints


def start(modelled: ModelledTable, weights: Floats | None, true_rate: bool) -> Race:
    """The leaves, with identical rows joined."""
    n_leaves, n_nodes = modelled.n_rows, 2 * modelled.n_rows - 1
    process, messages = modelled.leaves(weights)
    twins = join_duplicates(*modelled.cells(weights))
    children = np.empty((n_leaves - 1, 2), np.int64)
    children[: len(twins)] = twins
    pass_up(process, messages, twins, np.zeros(len(twins)), n_leaves)

    queue = queues.empty_queue(n_nodes)
    queue.alive[: n_leaves + len(twins)] = True
    queue.alive[twins] = False
    queue.partners[twins] = n_leaves + np.arange(len(twins))[:, None]
    # A change of rate outdates a shortlist.
    shape = n_nodes, 1 if true_rate or _searches_are_cheap(messages) else _SHORTLIST
    known = np.zeros(n_nodes), np.empty(shape), np.zeros(shape, np.int64)
    return Race(process, messages, children, np.array([len(twins)]), true_rate, queue, *known)


def legs(race: Race, report: Report) -> Iterator[tuple[Spatial, Screened, int, int]]:
    """Until the race is over: an index, the merges that it has room for, and a slice's searches."""
    n_merges, n_twins = len(race.children), race.n_merged[0]
    while (done := int(race.n_merged[0])) < n_merges:
        # The index is rebuilt as it empties.
        nodes = np.flatnonzero(race.queue.alive[: n_merges + 1 + done])
        n_to_come = max(64, len(nodes) // (2 if _searches_are_cheap(race.messages) else 4))
        stop = min(done + n_to_come, n_merges)
        index, work_each = _index(race, nodes, stop - done)
        if done == n_twins:
            _search_all(race, index, work_each, lambda share: report(share**2 / 3))
        leg = *_with_room(race, index), stop, 1 + WORK_PER_SLICE // work_each
        while race.n_merged[0] < stop:
            yield leg
            report(1 - 2 / 3 * (1 - int(race.n_merged[0]) / n_merges) ** 2)


def _searches_are_cheap(messages: Messages) -> bool:
    return width(messages) <= 1 + FEW_COLUMNS


def _index(race: Race, nodes: Ints, n_to_come: int) -> tuple[_Index, int]:
    """An index of these lineages, and about what one search of it costs."""
    variances, size = race.messages.variances[: len(race.children) + 1], width(race.messages)
    if variances.shape[1] == 1 and np.isfinite(variances).all() and not len(race.process.rates):
        # Each column about doubles the lineages that boxes cannot rule out.
        n_seen = min(len(nodes), _LANES << size)
        index = spatial_search.build(race.process, race.messages, nodes)
        return index, 500 + n_seen * size // _LANES
    return bounded_search.build(race.messages, nodes, n_to_come), 500 + len(nodes) * size // _LANES


def _with_room(race: Race, index: _Index) -> tuple[Spatial, Screened]:
    if isinstance(index, spatial_search.Buckets):
        return (index, spatial_search.scratch(index)), None
    return None, (index, bounded_search.scratch(race.process, index))


def _search_all(race: Race, index: _Index, work_each: int, report: Report) -> None:
    """Find every lineage's first partner, on all threads."""
    nodes = index.members[index.members != queues.NOBODY]  # Neighbours in turn, for the cache

    def search(some: Ints) -> None:
        _search_some(race, *_with_room(race, index), some)

    for part in slices(len(nodes), work_each, budget=4 * WORK_PER_SLICE, report=report):
        batch = nodes[part]
        shares = spans(len(batch), smallest=1 + 2**18 // work_each)
        parallel_map(search, [batch[first:last] for first, last in shares])
    queues.play_all(race.queue)


@bare_kernel
def _search_some(race: Race, spatial: Spatial, screened: Screened, nodes: Ints) -> None:
    for node in nodes:
        found = _search(race, spatial, screened, node, np.bool_(True))
        race.queue.keys[node], race.queue.partners[node] = found


@bare_inline
def _merge_rate(race: Race) -> float:
    n_lineages = len(race.children) + 1 - race.n_merged[0]
    return n_lineages * (n_lineages - 1) / 2 if race.true_rate else 1.0


@bare_inline
def is_current(race: Race, node: int) -> bool:
    """Whether a node's entry in the queue is its true best height, and not just a bound."""
    partner = race.queue.partners[node]
    return bool(race.queue.alive[partner] and race.searched_at[node] == _merge_rate(race))


@bare_inline
def replace(
    race: Race, spatial: Spatial, screened: Screened, left: int, right: int, parent: int
) -> None:
    """Retire two lineages for their parent."""
    queues.replace(race.queue, left, right, parent)
    if spatial is not None:
        spatial_search.replace(spatial[0], race.messages, left, right, parent)
    if screened is not None:
        bounded_search.replace(screened[0], race.messages, left, right, parent)


@bare_inline
def renew(race: Race, spatial: Spatial, screened: Screened, node: int) -> None:
    """Enter a node in the queue with its best partner, or with a higher bound than before."""
    key, partner = _search(race, spatial, screened, node, np.bool_(False))
    queues.enter(race.queue, node, key, partner)


@bare_kernel
def _search(
    race: Race, spatial: Spatial, screened: Screened, node: int, first: np.bool_
) -> tuple[float, int]:
    """A node's new key and partner."""
    process, messages, queue, rate = race.process, race.messages, race.queue, _merge_rate(race)
    same_rate, race.searched_at[node] = race.searched_at[node] == rate, rate
    key, partner = np.inf, queues.NOBODY
    if spatial is not None:
        keys, partners = race.shortlist_keys[node], race.shortlist[node]
        if same_rate:
            for place in range(len(keys)):
                if keys[place] == np.inf or queue.alive[partners[place]]:
                    return keys[place], partners[place]
            if keys[-1] > queue.keys[node]:
                return keys[-1], partners[-1]
        for place in range(len(keys)):
            keys[place] = np.inf
        if node > len(race.children) and not first and len(keys) > 1:
            # Its children's partners are near, so the search starts out narrow.
            for child in race.children[node - len(race.children) - 1]:
                for other in race.shortlist[child]:
                    other = queues.heir(queue, other)
                    spatial_search.offer(spatial[0], messages, node, other, rate, keys, partners)
        spatial_search.nearest(spatial[0], messages, node, rate, first, keys, partners, spatial[1])
        key, partner = keys[0], partners[0]
    if screened is not None:
        screen, room = screened
        if queue.keys[node] < 0.0:
            # Negative keys are all tied in height, so any other will serve, without a search.
            partner = queues.heir(queue, queue.partners[node])
            key = bounded_search.key_of(process, messages, node, partner, rate, room.terms)
        if key >= 0.0:
            return bounded_search.nearest(process, screen, messages, node, rate, room)
    return key, partner
