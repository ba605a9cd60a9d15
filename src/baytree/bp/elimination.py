"""An order in which to sum out the variables of a graph, chosen to keep the tables small.

Summing out a variable leaves a table over its neighbours, which from then on are all neighbours of
each other. The best order is NP-hard to find, so this is greedy.
"""

import heapq
import math
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

_MOST_NEIGHBOURS = 40  # No table over more could be held, and a hub must not cost its square.
_WORTH_A_SECOND_TRY = 10**6


class Elimination(NamedTuple):
    order: list[int]
    neighbours: list[set[int]]
    """Each variable's, at its turn."""
    n_cells: int
    """Of all the tables."""


class _Graph:
    """It keeps count of the links that summing out each variable would add.

    A link counts for the joint states of its ends. A tree needs none.
    """

    def __init__(self, sizes: Sequence[int], scopes: Iterable[Sequence[int]]) -> None:
        self.sizes, self.neighbours = sizes, [set[int]() for _ in sizes]
        self.new_links = [0] * len(sizes)
        self._states_near = [0] * len(sizes)  # The sum of its neighbours' sizes.
        self._n_links = 0  # Between variables of two or more states.
        for scope in scopes:
            self._join(scope)
            if self._n_links > _MOST_NEIGHBOURS * len(sizes):
                break  # Any order now meets a table that cannot be held, so the refusal is quick.

    def table_size(self, variable: int) -> int:
        sizes = self.sizes
        return math.prod(map(sizes.__getitem__, self.neighbours[variable]), start=sizes[variable])

    def sum_out(self, variable: int) -> set[int]:
        """Returns the variables whose costs this changes."""
        near, size, states = self.neighbours[variable], self.sizes[variable], self._states_near
        changed = self._join(near) if self.new_links[variable] else set()
        for one in near:
            self.neighbours[one].remove(variable)
            states[one] -= size
            self.new_links[one] -= size * (states[one] - states[variable] + self.sizes[one])
        return (changed | near) - {variable}

    def _join(self, variables: Iterable[int]) -> set[int]:
        """Link each pair of them. Returns the variables next to both ends of a new link."""
        sizes, neighbours, states, changed = self.sizes, self.neighbours, self._states_near, set()
        for one, other in combinations(variables, 2):
            if other not in neighbours[one]:
                shared = 0
                self._n_links += sizes[one] > 1 and sizes[other] > 1
                for third in neighbours[one] & neighbours[other]:
                    self.new_links[third] -= sizes[one] * sizes[other]
                    shared += sizes[third]
                    changed.add(third)
                for end, far in (one, other), (other, one):
                    self.new_links[end] += sizes[far] * (states[end] - shared)
                    states[end] += sizes[far]
                    neighbours[end].add(far)
        return changed


def eliminate(sizes: Sequence[int], scopes: Sequence[Sequence[int]], most: int) -> Elimination:
    """For variables of these numbers of states, linked by the scopes of factors.

    The order stops short at the variable whose table takes the cells past `most`.
    """
    best = _greedy(_Graph(sizes, scopes), most, by_links=True)
    if best.n_cells > _WORTH_A_SECOND_TRY and max(map(len, best.neighbours)) > 1:
        other = _greedy(_Graph(sizes, scopes), most, by_links=False)
        return min(best, other, key=lambda found: found.n_cells)
    return best


def _greedy(graph: _Graph, most: int, *, by_links: bool) -> Elimination:
    """The fewest new links first, or else the smallest table. The other breaks ties."""

    def entry(variable: int) -> tuple[float, int, int]:
        if (count := len(graph.neighbours[variable])) > _MOST_NEIGHBOURS:
            return math.inf, count, variable
        links, size = graph.new_links[variable], graph.table_size(variable)
        return (links, size, variable) if by_links else (size, links, variable)

    waiting = {variable: entry(variable) for variable in range(len(graph.sizes))}
    queue, order, n_cells = sorted(waiting.values()), [], 0
    while waiting:
        variable = (first := heapq.heappop(queue))[2]
        if waiting.get(variable) is not first:
            continue
        del waiting[variable]
        order.append(variable)
        if (n_cells := n_cells + graph.table_size(variable)) > most:
            break
        for one in graph.sum_out(variable):
            waiting[one] = entry(one)
            heapq.heappush(queue, waiting[one])
    return Elimination(order, graph.neighbours, n_cells)
