"""A forest of discrete variables in flat arrays, which is what every kernel takes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.exp import fast_exp, fast_max
from baytree._core.jit import bare_inline, kernel
from baytree._core.slicing import slices

_NAMED_IN_LOOP = 12


class Forest(NamedTuple):
    """Nodes with any numbers of states, each joined to its parent by a table.

    Node i's states are the cells `starts[i]:starts[i + 1]` of any array over states. Its table
    begins at `table_starts[i]`; nodes may share one. `tables` is exp(log_tables - log_scales[i]),
    with a largest entry of 1. `order` puts children first.

    `edges[i]` is the table's rows, its width, and the place from which `row_of` gives the row for
    each of the parent's states; one entry may stand for all nodes. Either each row spans all the
    node's states or, in a clique, each row has states of its own.
    """

    parent: Ints
    order: Ints
    starts: Ints
    table_starts: Ints
    tables: Floats
    log_tables: Floats
    log_scales: Floats
    edges: Ints
    row_of: Ints

    @classmethod
    def build(
        cls,
        parent: Ints,
        starts: Ints,
        log_tables: Floats,
        bounds: Ints,
        table_of: Ints,
        edges: Ints,
        row_of: Ints,
    ) -> "Forest":
        """Table k is `log_tables[bounds[k]:bounds[k + 1]]`, and node i has table `table_of[i]`."""
        peaks, tables = np.empty(len(bounds) - 1), np.empty(len(log_tables))
        _scale(log_tables, bounds, peaks, tables)
        log_scales = np.where(parent < 0, 0.0, peaks[table_of])
        order = _children_first(parent)
        return cls(
            parent, order, starts, bounds[table_of], tables, log_tables, log_scales, edges, row_of
        )

    @classmethod
    def uniform(cls, parent: Ints, log_tables: Floats) -> "Forest":
        """Nodes of K states, with one (K, K) table for all or an (n, K, K) stack."""
        n, n_states = len(parent), log_tables.shape[-1]
        table_of = np.arange(n) if log_tables.ndim == 3 else np.zeros(n, dtype=np.intp)
        bounds = np.arange(0, log_tables.size + 1, n_states**2)
        starts, row_of = np.arange(n + 1) * n_states, np.arange(n_states, dtype=np.int32)
        edges = np.array([[n_states, n_states, 0]])
        return cls.build(parent, starts, log_tables.ravel(), bounds, table_of, edges, row_of)

    def scratch(self) -> Floats:
        """Room for one row of any table, and for a number for each of its rows."""
        return np.empty((2, self.edges[:, :2].max()))

    def slices(self, *, downward: bool = False, work: int = 0) -> Iterator[Ints]:
        """`order` in pieces short enough for Ctrl-C, given any extra `work` for each node."""
        order = self.order[::-1].copy() if downward else self.order
        work += int((self.edges[:, 0] * self.edges[:, 1]).max())
        return (order[part] for part in slices(len(order), work))


@bare_inline
def edge_of(forest: Forest, node: int) -> tuple[int, int, int]:
    """The rows and width of a node's table, and how far its states move on with each row."""
    entry = min(node, len(forest.edges) - 1)
    n_rows, width = forest.edges[entry, 0], forest.edges[entry, 1]
    is_clique = forest.starts[node + 1] - forest.starts[node] > width
    return n_rows if forest.parent[node] >= 0 else 1, width, width if is_clique else 0


@bare_inline
def rows_start(forest: Forest, node: int) -> int:
    """From here on, `row_of` has the row of the node's table for each state of its parent."""
    return int(forest.edges[min(node, len(forest.edges) - 1), 2])


def _children_first(parent: Ints) -> Ints:
    order, waiting = np.empty_like(parent), np.zeros_like(parent)
    if _fill_order(parent, waiting, order) < len(parent):
        loop = [int(waiting.argmax())]  # Only the nodes of loops still wait for a child.
        while (node := int(parent[loop[-1]])) != loop[0] and len(loop) <= _NAMED_IN_LOOP:
            loop.append(node)
        shown = [*loop[:_NAMED_IN_LOOP], *["..."] * (len(loop) > _NAMED_IN_LOOP), loop[0]]
        raise InputError(f"parent has a loop, through nodes {' - '.join(map(str, shown))}")
    return order


@kernel
def _scale(log_tables: Floats, bounds: Ints, peaks: Floats, tables: Floats) -> None:
    for k in range(len(peaks)):
        logs, values = log_tables[bounds[k] : bounds[k + 1]], tables[bounds[k] : bounds[k + 1]]
        peak = fast_max(logs)
        peaks[k] = peak = peak if peak > -np.inf else 0.0
        for cell in range(len(logs)):
            values[cell] = fast_exp(logs[cell] - peak)


@kernel
def _fill_order(parent: Ints, waiting: Ints, order: Ints) -> int:
    for node in range(len(parent)):
        if parent[node] >= 0:
            waiting[parent[node]] += 1
    done = 0
    for start in range(len(parent) - 1, -1, -1):
        node = start
        while node >= start and waiting[node] == 0:
            order[done] = node
            done += 1
            node = parent[node]
            if node >= 0:
                waiting[node] -= 1
    return done
