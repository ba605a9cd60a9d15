"""Any product of factors as a `Forest`, on which sum-product is exact.

The variables are summed out one at a time, and each is a node. Its *separator* is the variables
still linked to it at its turn, and its table, over (separator, itself), is the product of the
factors that it is the first to leave. Its parent is the next of its separator to go.

A node's states are those of its variable if that is all its children ask about, so a model with no
loop keeps its own shape. Otherwise they are the cells of its table: a clique.
"""

import bisect
import math
from collections.abc import Collection, Hashable, Sequence
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.errors import InputError
from baytree._core.jit import bare_kernel
from baytree._core.limits import check_limit
from baytree.bp.elimination import eliminate
from baytree.bp.forest import Forest
from baytree.data.columns import listed

MOST_TABLE_CELLS = 2**27


class Factor(NamedTuple):
    variables: tuple[Hashable, ...]
    log_table: Floats


def unknown(kind: str, name: object, known: Collection[Hashable]) -> InputError:
    return InputError(f"{name!r} is not a {kind}; there are {listed(known) or 'none yet'}")


class JunctionTree:
    """A model that no longer changes, with its forest.

    Attributes
    ----------
    axes : list of tuple
        The variables of each node's table, from the last to go to its own.
    spans : list of slice
        Where each variable lies in an array over all variables' states.
    log_potentials : ndarray
        Such an array, of the factors over one variable.
    own_state : ndarray of int
        For each state of each node, the place of its variable's state in such an array.
    """

    def __init__(self, states: dict[Hashable, tuple[Hashable, ...]], factors: list[Factor]) -> None:
        self.states, self.factors, self.names = states, factors, list(states)
        self.node_of = {name: node for node, name in enumerate(states)}
        self.sizes = list(map(len, states.values()))
        self.spans = list(starmap(slice, pairwise(accumulate(self.sizes, initial=0))))
        scopes = [tuple(map(self.node_of.__getitem__, factor.variables)) for factor in factors]
        self._order_variables(scopes)
        shapes = [self.shape(axes) for axes in self.axes]
        bounds = [0, *accumulate(map(math.prod, shapes))]
        self.log_potentials, log_tables = np.zeros(self.spans[-1].stop), np.zeros(bounds[-1])
        for scope, factor in zip(scopes, factors, strict=True):
            if len(scope) == 1:
                self.log_potentials[self.spans[scope[0]]] += factor.log_table
            else:
                node = self.first_to_go(scope)
                table = log_tables[bounds[node] : bounds[node + 1]].reshape(shapes[node])
                table += self._aligned(factor.log_table, scope, self.axes[node])
        self.forest = self._forest(log_tables, np.array(bounds))
        self.own_state = np.empty(self.forest.starts[-1], np.int32)
        _fill_own_states(self.forest.starts, np.array(self.sizes), self.own_state)

    def node(self, name: Hashable) -> int:
        try:
            return self.node_of[name]
        except (KeyError, TypeError):
            raise unknown("variable", name, self.names) from None

    def cells(self, name: Hashable) -> slice:
        return self.spans[self.node(name)]

    def by_variable(self, marginals: Floats) -> Floats:
        """The marginals of all variables' states, from those of all nodes'."""
        return np.asarray(np.bincount(self.own_state, marginals), float)

    def first_to_go(self, nodes: Sequence[int]) -> int:
        return min(nodes, key=self._turn.__getitem__)

    def shape(self, axes: Sequence[int]) -> list[int]:
        """Variables of one state get no axis, of which NumPy allows only 64."""
        return [size for size in map(self.sizes.__getitem__, axes) if size > 1]

    def _order_variables(self, scopes: list[tuple[int, ...]]) -> None:
        order, separators, n_cells = eliminate(self.sizes, scopes, MOST_TABLE_CELLS)
        if n_cells > MOST_TABLE_CELLS:
            names = [self.names[node] for node in (order[-1], *sorted(separators[order[-1]]))]
            where = f"its loops tie {len(names):,} variables into one table ({listed(names)})"
            check_limit(n_cells, MOST_TABLE_CELLS, "or more cells of tables for this model", where)
        self._turn = dict(zip(order, range(len(order)), strict=True))
        self.axes = [
            (*sorted(separator, key=self._turn.__getitem__, reverse=True), node)
            for node, separator in enumerate(separators)
        ]

    def _aligned(self, table: Array, scope: Sequence[int], axes: Sequence[int]) -> Array:
        """A table over `scope`, ready to broadcast against one over `axes`."""
        ordered = table.transpose([scope.index(axis) for axis in axes if axis in scope])
        return ordered.reshape(self._spread(scope, axes))

    def _spread(self, scope: Sequence[int], axes: Sequence[int]) -> list[int]:
        return [self.sizes[axis] if axis in scope else 1 for axis in axes if self.sizes[axis] > 1]

    def _parents(self, n_cells: list[int]) -> tuple[list[int], set[int]]:
        """Each node's parent, and the nodes whose states are cliques."""
        parent = [axes[-2] if len(axes) > 1 else -1 for axes in self.axes]
        cliques = {axes[-2] for axes in self.axes if len(axes) > 2}
        children: dict[int, list[int]] = {clique: [] for clique in cliques}
        for node, above in enumerate(parent):
            children.get(above, []).append(node)
        # A child costs a pass over its parent, so it moves under a smaller sibling if one will do.
        for above, nodes in children.items():
            hosts: list[tuple[int, int, set[int]]] = []
            for node in sorted(nodes, key=lambda node: (-len(self.axes[node]), n_cells[node])):
                separator = set(self.axes[node][:-1])
                parent[node] = next((host for _, host, own in hosts if separator <= own), above)
                cliques.add(parent[node])
                if n_cells[node] < n_cells[parent[node]]:
                    bisect.insort(hosts, (n_cells[node], node, separator))
        return parent, cliques

    def _forest(self, log_tables: Floats, bounds: Ints) -> Forest:
        n_cells, widths = bounds[1:] - bounds[:-1], np.array(self.sizes)
        (parent, cliques), n_rows = self._parents(n_cells.tolist()), n_cells // widths
        n_states = widths * [n_rows[node] if node in cliques else 1 for node in range(len(widths))]
        below = [node for node, above in enumerate(parent) if above in cliques]
        lengths = n_states[[parent[node] for node in below]].tolist()
        check_limit(sum(lengths), 8 * MOST_TABLE_CELLS, "links between this model's tables")
        # Below a variable, each of its states has the row of the same number.
        row_starts, end = np.zeros_like(widths), int(widths.max())
        row_of = np.empty(end + sum(lengths), np.int32)
        row_of[:end] = np.arange(end)
        for node, length in zip(below, lengths, strict=True):
            separator, above = self.axes[node][:-1], self.axes[parent[node]]
            rows = row_of[end : end + length].reshape(self.shape(above))
            rows[...] = np.arange(n_rows[node]).reshape(self._spread(separator, above))
            row_starts[node], end = end, end + length
        edges = np.column_stack([n_rows, widths, row_starts])
        starts, nodes = np.append(0, n_states.cumsum()), np.arange(len(parent))
        return Forest.build(np.array(parent), starts, log_tables, bounds, nodes, edges, row_of)


@bare_kernel
def _fill_own_states(starts: Ints, sizes: Ints, own_state: Ints) -> None:
    first = 0
    for node, size in enumerate(sizes):
        for row_start in range(starts[node], starts[node + 1], size):
            for state in range(size):
                own_state[row_start + state] = first + state
        first += size
