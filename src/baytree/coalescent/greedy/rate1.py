"""Greedy-Rate1 and Greedy-MinDuration: merge the pair whose best height is lowest.

Rate1 lets each pair coalesce at rate 1, so a pair's best height never changes. MinDuration uses the
coalescent's own rate, k(k-1)/2 for k lineages. That falls as they merge, so best heights only rise.
Either way, each lineage's last known best partner gives a lower bound, and a lazy queue is exact.
"""

import time
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.progress import Report
from baytree._core.threads import n_threads, parallel_map
from baytree.coalescent.greedy import bounded_search as screens
from baytree.coalescent.greedy import partner_queue as queues
from baytree.coalescent.greedy import spatial_search
from baytree.coalescent.greedy.duplicates import join_duplicates
from baytree.coalescent.greedy.partner_queue import Queue
from baytree.coalescent.limits import FEW_COLUMNS
from baytree.coalescent.model.messages import Messages, Process, merge, pass_up, width
from baytree.coalescent.model.modelled_table import Problem

_SLICE_SECONDS = 0.05
_SHORTLIST = 4


class _Shortlist(NamedTuple):
    """Each node's best few partners in the last spatial search, which saves most later ones."""

    keys: Floats
    partners: Ints


class _Run(NamedTuple):
    process: Process
    messages: Messages
    queue: Queue
    shortlist: _Shortlist
    children: Ints
    searched_at: Floats  # The merge rate under which each node's partner was found
    patience: float
    true_rate: bool


# One of the two is None, so that only the other's search is compiled.
_Spatial = tuple[spatial_search.Buckets, spatial_search.Scratch] | None
_Screened = tuple[screens.Screen, screens.Scratch] | None


def rate1(
    problem: Problem,
    *,
    weights: Floats | None = None,
    patience: float = 0.0,
    true_rate: bool = False,
    report: Report = lambda share: None,
) -> tuple[Ints, Floats]:
    """The children (n - 1, 2) and heights of the merges, in order.

    `weights` are those of `Problem.leaves` and `patience` that of `best_height`. `true_rate` makes
    this MinDuration. Identical rows join first.
    """
    n_leaves = problem.n_rows
    process, messages = problem.leaves(weights)
    children = np.empty((n_leaves - 1, 2), np.int64)
    twins = join_duplicates(*problem.cells(weights))
    done = len(twins)
    children[:done] = twins
    pass_up(process, messages, twins, np.zeros(done), n_leaves)

    queue = queues.empty_queue(2 * n_leaves - 1)
    queue.alive[: n_leaves + done] = True
    queue.alive[twins] = False
    queue.partners[twins] = n_leaves + np.arange(done)[:, None]
    # Searches are cheap in few dimensions, and a change of rate outdates a shortlist.
    cheap = width(messages) <= 1 + FEW_COLUMNS
    shape = 2 * n_leaves - 1, 1 if true_rate or cheap else _SHORTLIST
    shortlist = _Shortlist(np.empty(shape), np.zeros(shape, np.int64))
    searched_at = np.zeros(2 * n_leaves - 1)
    run = _Run(
        process, messages, queue, shortlist, children, searched_at, float(patience), true_rate
    )
    while done < n_leaves - 1:
        # The index is rebuilt as it empties.
        stop = min(done + max(64, (n_leaves - done) // (2 if cheap else 4)), n_leaves - 1)
        nodes = np.flatnonzero(queue.alive[: n_leaves + done])
        index = _index(run, nodes, stop - done)
        if done == len(twins):
            _search_all(run, index, nodes, lambda share: report(share**2 / 3))
        pace = _Pace(len(nodes) * width(messages))
        while done < stop:
            done = _advance(run, *_with_room(run, index), done, stop, pace.next())
            report(1 - 2 / 3 * (1 - done / (n_leaves - 1)) ** 2)
    return children, messages.heights[n_leaves:].copy()


def _index(run: _Run, nodes: Ints, n_to_come: int) -> spatial_search.Buckets | screens.Screen:
    variances = run.messages.variances[: len(run.children) + 1]
    complete = variances.shape[1] == 1 and np.isfinite(variances).all()
    if complete and not len(run.process.rates) and not run.patience:
        return spatial_search.build(run.process, run.messages, nodes)
    return screens.build(run.messages, nodes, n_to_come)


def _with_room(
    run: _Run, index: spatial_search.Buckets | screens.Screen
) -> tuple[_Spatial, _Screened]:
    if isinstance(index, spatial_search.Buckets):
        return (index, spatial_search.scratch(index)), None
    return None, (index, screens.scratch(run.process, index))


class _Pace:
    """How many searches to run before returning to Python, where Ctrl-C is heard."""

    def __init__(self, work_each: int) -> None:
        self._count = 1 + 10**7 // work_each
        self._started = 0.0

    def next(self) -> int:
        if time.perf_counter() - self._started < _SLICE_SECONDS:
            self._count *= 2
        self._started = time.perf_counter()
        return self._count


def _search_all(
    run: _Run, index: spatial_search.Buckets | screens.Screen, nodes: Ints, report: Report
) -> None:
    """Find every lineage's first partner, on all threads."""
    pace, start = _Pace(len(nodes) * width(run.messages)), 0
    nodes = index.members[index.members != queues.NOBODY]  # Neighbours in turn, for the cache

    def search(part: Ints) -> None:
        _search_some(run, *_with_room(run, index), part, len(nodes))

    while start < len(nodes):
        batch = nodes[start : start + pace.next()]
        parts = np.array_split(batch, n_threads() if len(nodes) > 500 else 1)
        parallel_map(search, parts)
        start += len(batch)
        report(start / len(nodes))
    queues.play_all(run.queue)


@bare_inline
def _merge_rate(run: _Run, n_lineages: int) -> float:
    return n_lineages * (n_lineages - 1) / 2 if run.true_rate else 1.0


@bare_kernel
def _search(
    run: _Run, buckets: _Spatial, screen: _Screened, node: int, merge_rate: float, first: np.bool_
) -> tuple[float, int]:
    """A node's new key and partner."""
    process, messages, queue = run.process, run.messages, run.queue
    same_rate, run.searched_at[node] = run.searched_at[node] == merge_rate, merge_rate
    key, partner = np.inf, queues.NOBODY
    if buckets is not None:
        keys, partners = run.shortlist.keys[node], run.shortlist.partners[node]
        if same_rate:
            for place in range(len(keys)):
                if keys[place] == np.inf or queue.alive[partners[place]]:
                    return keys[place], partners[place]
            if keys[-1] > queue.keys[node]:
                return keys[-1], partners[-1]
        for place in range(len(keys)):
            keys[place] = np.inf
        if node > len(run.children) and not first and len(keys) > 1:
            # Its children's partners are near, so the search starts out narrow.
            for child in run.children[node - len(run.children) - 1]:
                for other in run.shortlist.partners[child]:
                    other = queues.heir(queue, other)
                    spatial_search.offer(
                        buckets[0], messages, node, other, merge_rate, keys, partners
                    )
        spatial_search.nearest(
            buckets[0], messages, node, merge_rate, first, keys, partners, buckets[1]
        )
        key, partner = keys[0], partners[0]
    if screen is not None:
        lineages, room = screen
        if queue.keys[node] < 0.0:
            # Negative keys are all tied in height, so any other will serve, without a search.
            partner = queues.heir(queue, queue.partners[node])
            key = screens.key_of(
                process, messages, node, partner, merge_rate, run.patience, room.terms
            )
        if key >= 0.0:
            return screens.nearest(
                process, lineages, messages, node, merge_rate, run.patience, room
            )
    return key, partner


@bare_kernel
def _search_some(
    run: _Run, buckets: _Spatial, screen: _Screened, nodes: Ints, n_lineages: int
) -> None:
    merge_rate = _merge_rate(run, n_lineages)
    for node in nodes:
        found = _search(run, buckets, screen, node, merge_rate, np.bool_(True))
        run.queue.keys[node], run.queue.partners[node] = found


@bare_kernel
def _advance(
    run: _Run, buckets: _Spatial, screen: _Screened, done: int, stop: int, n_searches: int
) -> int:
    """Merge until `stop` merges are done or the searches are spent, and return the count."""
    queue, messages, n_leaves = run.queue, run.messages, len(run.children) + 1
    for _ in range(n_searches):
        node = queues.front(queue)
        partner = queue.partners[node]
        if queue.alive[partner] and run.searched_at[node] == _merge_rate(run, n_leaves - done):
            parent = n_leaves + done
            height = max(queue.keys[node], messages.heights[parent - 1])
            merge(run.process, messages, node, partner, parent, height)
            run.children[done, 0], run.children[done, 1] = min(node, partner), max(node, partner)
            queues.replace(queue, node, partner, parent)
            if buckets is not None:
                spatial_search.replace(buckets[0], messages, node, partner, parent)
            if screen is not None:
                screens.replace(screen[0], messages, node, partner, parent)
            node, done = parent, done + 1
        merge_rate = _merge_rate(run, n_leaves - done)
        key, partner = _search(run, buckets, screen, node, merge_rate, np.bool_(False))
        queues.enter(queue, node, key, partner)
        if done == stop:
            break
    return done
