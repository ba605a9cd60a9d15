"""An order in which to sum out the variables of a graph, chosen to keep the tables small.

Summing out a variable leaves a table over its neighbours, which from then on are all neighbours of
each other. The best order is NP-hard to find, so this is greedy.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

Graph: TypeAlias = list[set[int]]
Cost: TypeAlias = Callable[[Graph, Sequence[int], int], tuple[float, float]]

_MOST_NEIGHBOURS = 40  # No table over more could be held, and a hub must not cost its square.
_WORTH_A_SECOND_TRY = 10**6


class Elimination(NamedTuple):
    order: list[int]
    neighbours: Graph
    """Each variable's, at its turn."""
    n_cells: int
    """Of all the tables."""


def eliminate(sizes: Sequence[int], scopes: Iterable[Sequence[int]], most: int) -> Elimination:
    """For variables of these numbers of states, linked by the scopes of factors.

    The order stops short at the variable whose table takes the cells past `most`.
    """
    graph: Graph = [set() for _ in sizes]
    for scope in scopes:
        for variable in scope:
            graph[variable].update(scope)
    for variable, near in enumerate(graph):
        near.discard(variable)
    best = _greedy(graph, sizes, _fewest_new_links, most)
    if best.n_cells > _WORTH_A_SECOND_TRY and max(map(len, best.neighbours)) > 1:
        other = _greedy(graph, sizes, _smallest_table, most)
        return min(best, other, key=lambda found: found.n_cells)
    return best


def _greedy(graph: Graph, sizes: Sequence[int], cost: Cost, most: int) -> Elimination:
    graph = list(map(set.copy, graph))

    def entry(variable: int) -> tuple[tuple[float, float], int]:
        if len(graph[variable]) > _MOST_NEIGHBOURS:
            return (math.inf, len(graph[variable])), variable
        return cost(graph, sizes, variable), variable

    waiting = {variable: entry(variable) for variable in range(len(sizes))}
    queue, order, n_cells = sorted(waiting.values()), [], 0
    while waiting and n_cells <= most:
        variable = (first := heapq.heappop(queue))[1]
        if waiting.get(variable) is not first:
            continue
        del waiting[variable]
        order.append(variable)
        n_cells += _table_size(graph, sizes, variable)
        changed = set(near := graph[variable])
        for one in near:
            graph[one].remove(variable)
            for other in near - graph[one] - {one}:
                changed |= graph[one] & graph[other]
            graph[one] |= near - {one}
        for one in changed - {variable}:
            waiting[one] = entry(one)
            heapq.heappush(queue, waiting[one])
    return Elimination(order, graph, n_cells)


def _table_size(graph: Graph, sizes: Sequence[int], variable: int) -> int:
    return math.prod(map(sizes.__getitem__, graph[variable]), start=sizes[variable])


def _fewest_new_links(graph: Graph, sizes: Sequence[int], variable: int) -> tuple[float, float]:
    """Each link counts for the joint states of its ends. A tree needs none."""
    near, links = graph[variable], 0
    for one in near:
        links += sizes[one] * (sum(map(sizes.__getitem__, near - graph[one])) - sizes[one])
    return links, _table_size(graph, sizes, variable)


def _smallest_table(graph: Graph, sizes: Sequence[int], variable: int) -> tuple[float, float]:
    return _fewest_new_links(graph, sizes, variable)[::-1]
