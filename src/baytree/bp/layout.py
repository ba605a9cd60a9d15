"""A factor tree as a `Forest`.

Variables are the first nodes, and a factor over two of them is their edge. A wider factor is a node
too: its states are the joint states of its children, each of which just reads off its own part.
"""

import math
from collections.abc import Collection, Hashable
from itertools import islice, pairwise, starmap
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.limits import check_limit
from baytree.bp.forest import Forest

MOST_MESSAGE_CELLS = 2**27

_NAMES_SHOWN = 10


class Factor(NamedTuple):
    variables: tuple[Hashable, ...]
    log_table: Floats


def aligned(factor: Factor, variables: tuple[Hashable, ...]) -> Floats:
    """The factor's table with an axis for each of `variables`, which include its own."""
    if factor.variables == variables:
        return factor.log_table
    axes = [factor.variables.index(name) for name in variables if name in factor.variables]
    absent = [axis for axis, name in enumerate(variables) if name not in factor.variables]
    return np.expand_dims(factor.log_table.transpose(axes), absent)


def unknown(kind: str, name: object, known: Collection[Hashable]) -> InputError:
    shown = [*map(repr, islice(known, _NAMES_SHOWN)), *["..."] * (len(known) > _NAMES_SHOWN)]
    return InputError(f"{name!r} is not a {kind}; there are {', '.join(shown) or 'none yet'}")


class Layout:
    """A model that no longer changes, with its forest."""

    def __init__(self, states: dict[Hashable, tuple[Hashable, ...]], factors: list[Factor]) -> None:
        self.states, self.factors = states, factors
        self.names = list(states)
        self.node_of = {name: node for node, name in enumerate(states)}
        self._sizes = [len(names) for names in states.values()]
        self._parent = [-1] * len(states)
        self._tables: list[Floats] = [np.zeros(1)] * len(states)
        self._children: dict[int, list[int]] = {}
        self._hang_trees()
        starts = np.cumsum([0, *self._sizes])
        self.spans = list(starmap(slice, pairwise(starts[: len(states) + 1].tolist())))
        bounds = np.cumsum([0, *(table.size for table in self._tables)])
        tables, parent = np.concatenate(self._tables, axis=None), np.array(self._parent)
        self.forest = Forest.build(parent, starts, tables, bounds, np.arange(len(parent)))
        self.log_potentials = np.zeros(starts[-1])
        for (name, *others), table in factors:
            if not others:
                self.log_potentials[self.cells(name)] += table

    def node(self, name: Hashable) -> int:
        try:
            return self.node_of[name]
        except (KeyError, TypeError):
            raise unknown("variable", name, self.names) from None

    def cells(self, name: Hashable) -> slice:
        """Where the variable's states lie in an array over all states."""
        return self.spans[self.node(name)]

    def variable_at(self, node: int) -> Hashable:
        return self.names[node if node < len(self.names) else self._parent[node]]

    def factor_over(self, nodes: list[int]) -> int | None:
        """The node whose table belongs to a factor over all these variables, if there is one."""
        for node in nodes:
            above = self._parent[node]
            factor = above if above >= len(self.names) else node
            if above >= 0 and set(nodes) <= set(self.axes_of(factor)[0]):
                return factor
        return None

    def axes_of(self, factor: int) -> tuple[list[int], tuple[int, ...]]:
        """The variables along the axes of that node's table, and its shape."""
        members = [self._parent[factor], *self._children.get(factor, [factor])]
        return members, self._tables[factor].shape

    def _hang_trees(self) -> None:
        touching: dict[Hashable, list[Factor]] = {name: [] for name in self.names}
        for factor in self.factors:
            for name in factor.variables if len(factor.variables) > 1 else ():
                touching[name].append(factor)
        for root in self.names:
            stack: list[tuple[Hashable, Factor | None]] = [(root, None)] if root in touching else []
            while stack:
                name, came_by = stack.pop()
                for factor in touching.pop(name):
                    if factor is not came_by:
                        children = [other for other in factor.variables if other != name]
                        self._hang(name, children, aligned(factor, (name, *children)))
                        stack += [(child, factor) for child in children]

    def _hang(self, name: Hashable, children: list[Hashable], table: Floats) -> None:
        above, nodes = self.node_of[name], [self.node_of[child] for child in children]
        if len(nodes) == 1:
            self._parent[nodes[0]], self._tables[nodes[0]] = above, table
            return
        shape = table.shape[1:]
        check_limit(
            math.prod(shape) * sum(shape),
            MOST_MESSAGE_CELLS,
            f"cells of messages for the factor over {[name, *children]}",
        )
        for node, part in zip(nodes, np.indices(shape), strict=True):
            agrees = part.reshape(-1, 1) == np.arange(self._sizes[node])
            self._parent[node], self._tables[node] = (
                len(self._sizes),
                np.where(agrees, 0.0, -np.inf),
            )
        self._children[len(self._sizes)] = nodes
        self._sizes.append(math.prod(shape))
        self._parent.append(above)
        self._tables.append(table)
