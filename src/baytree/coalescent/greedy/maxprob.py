"""Greedy-MaxProb: make the merge, of any pair at any height, that is most probable.

With k lineages at height t, a pair's score is the maximum over h >= t of log Z(h) - R (h - t), for
R = k(k-1)/2. Every score changes at every step, which makes the plain method cubic. But for any
rate r <= R and earlier height s, the score is at most r t + max over h >= s of log Z(h) - r h.
That maximum is kept for each pair, and only pairs whose bound could win are scored.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.progress import Report
from baytree._core.slicing import WORK_PER_SLICE, slices
from baytree._core.threads import n_threads, parallel_map
from baytree.coalescent.model.messages import Messages, Process, merge, width
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.model.pairs import Pair, best_height, compare, log_z, workspace

# All bounds are made anew, with a lower r, whenever this share of the lineages is left.
_SHRINK = 0.6


class _Run(NamedTuple):
    process: Process
    messages: Messages
    children: Ints
    nodes: Ints  # The lineage in each seat, or -1
    bounds: Floats  # Of seats i > j, at i (i - 1) / 2 + j
    row_bounds: Floats  # At least the largest of each i
    low_rate: float


def maxprob(modelled: ModelledTable, report: Report) -> tuple[Ints, Floats]:
    """The children (n - 1, 2) and heights of the merges, in order."""
    n_leaves = modelled.n_rows
    process, messages = modelled.leaves()
    children = np.empty((n_leaves - 1, 2), np.int64)
    bounds = np.empty(n_leaves * (n_leaves - 1) // 2)
    nodes, done, terms = np.arange(n_leaves), 0, workspace(process)
    budget = WORK_PER_SLICE // (2 * width(messages))
    while done < n_leaves - 1:
        nodes = nodes[nodes >= 0]
        fewest = max(2, int(_SHRINK * len(nodes)))
        low_rate = fewest * (fewest - 1) / 2
        run = _Run(process, messages, children, nodes, bounds, np.empty(len(nodes)), low_rate)
        # Making the bounds is about half of a round's work.
        before, after = (1 - (size / n_leaves) ** 2 for size in (len(nodes), fewest))
        for share in _bound_all(run, messages.heights[n_leaves + done - 1]):
            report(before + (after - before) * share / 2)
        while done <= n_leaves - fewest:
            report((after + 1 - (1 - done / n_leaves) ** 2) / 2)
            done = _advance(run, done, n_leaves - fewest + 1, budget, terms)
    return children, messages.heights[n_leaves:].copy()


def _bound_all(run: _Run, now: float) -> Iterator[float]:
    """Bound every pair, yielding the share done."""

    def bound(seats: Ints) -> None:
        _bound_rows(run, seats, now, workspace(run.process))

    threads = n_threads() if len(run.nodes) > 100 else 1
    seats = np.arange(len(run.nodes))
    for part in slices(len(seats), 4 * len(seats) * width(run.messages) // threads):
        parallel_map(bound, [seats[part][shift::threads].copy() for shift in range(threads)])
        yield (part.stop / len(seats)) ** 2


@bare_kernel
def _best(pair: Pair, terms: Floats, merge_rate: float, now: float) -> tuple[float, float]:
    """The largest log Z(h) - merge_rate * h from `now` on, and its h."""
    height = best_height(pair, terms, merge_rate, now)
    return log_z(pair, terms, height) - merge_rate * height, height


@bare_inline
def _set_bound(run: _Run, seat: int, other: int, now: float, terms: Floats) -> None:
    pair = compare(run.process, run.messages, run.nodes[seat], run.nodes[other], terms)
    bound = _best(pair, terms, run.low_rate, now)[0]
    row, column = max(seat, other), min(seat, other)
    run.bounds[row * (row - 1) // 2 + column] = bound
    run.row_bounds[row] = max(run.row_bounds[row], bound)


@bare_kernel
def _bound_rows(run: _Run, seats: Ints, now: float, terms: Floats) -> None:
    for seat in seats:
        run.row_bounds[seat] = -np.inf
        for other in range(seat):
            _set_bound(run, seat, other, now, terms)


@bare_kernel
def _advance(run: _Run, done: int, stop: int, budget: int, terms: Floats) -> int:
    """Merge until `stop` merges are done or about `budget` pairs are scored; return the count."""
    nodes, bounds, n_leaves = run.nodes, run.bounds, len(run.children) + 1
    while done < stop and budget >= 0:
        now = run.messages.heights[n_leaves + done - 1]
        merge_rate = (n_leaves - done) * (n_leaves - done - 1) / 2
        likeliest = 0
        for seat in range(len(nodes)):
            if run.row_bounds[seat] > run.row_bounds[likeliest]:
                likeliest = seat
        # Scores are held less r t, so that they compare with the bounds as they stand.
        best, height, left, right = -np.inf, now, -1, -1
        for turn in range(len(nodes)):
            seat = (likeliest + turn) % len(nodes)
            if nodes[seat] < 0 or run.row_bounds[seat] <= best:
                continue
            start, row_bound = seat * (seat - 1) // 2, -np.inf
            for other in range(seat):
                if nodes[other] < 0:
                    continue
                if bounds[start + other] > best:
                    pair = compare(run.process, run.messages, nodes[seat], nodes[other], terms)
                    bound, at = _best(pair, terms, run.low_rate, now)
                    bounds[start + other], score, budget = bound, bound, budget - 1
                    if at > now and bound > best:
                        score, at = _best(pair, terms, merge_rate, now)
                        score += (merge_rate - run.low_rate) * now
                    if score > best:
                        best, height, left, right = score, at, other, seat
                row_bound = max(row_bound, bounds[start + other])
            run.row_bounds[seat] = row_bound

        run.children[done, 0], run.children[done, 1] = nodes[left], nodes[right]
        merge(run.process, run.messages, nodes[left], nodes[right], n_leaves + done, height)
        nodes[left], nodes[right] = -1, n_leaves + done
        run.row_bounds[left] = run.row_bounds[right] = -np.inf
        done, budget = done + 1, budget - len(nodes)
        for other in range(len(nodes) if done < stop else 0):
            if nodes[other] >= 0 and other != right:
                _set_bound(run, right, other, height, terms)
    return done
