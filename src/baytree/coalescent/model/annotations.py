"""New rows need not have a tree's annotations: what those are is often the very question."""

from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from baytree._core.errors import InputError
from baytree.coalescent.model.preparation import encode_rows
from baytree.data.building import Cells, match_table
from baytree.data.columns import Column, Source
from baytree.data.frames import table_columns
from baytree.data.origin import Origin
from baytree.data.table import Table

if TYPE_CHECKING:
    from baytree.coalescent.dendrogram import Dendrogram


def needed_columns(tree: "Dendrogram") -> Table:
    """A table of no rows, by which new ones are read with the annotations ignored."""
    table, ignored = tree.table, dict.fromkeys(tree.annotations, "ignored")
    numeric = [name not in ignored for name in table.numeric_names]
    categorical = [name not in ignored for name in table.categorical_names]
    return Table(
        table.numeric[:0, numeric],
        table.codes[:0, categorical],
        tuple(compress(table.categories, categorical)),
        table.columns | ignored,
        labels=(),
    )


def encode_unannotated(tree: "Dendrogram", rows: Any) -> Table:
    """As `encode_rows`, with the annotations left blank if they cannot be read."""
    try:
        return encode_rows(tree._prepared, rows)
    except InputError:
        if not tree.annotations:
            raise
    new = needed_columns(tree).encode(rows)
    blanks = [Column(name, "real", np.full(len(new), np.nan)) for name in tree.annotations]
    cells = Cells(table_columns(new) + blanks, Source(), Origin(), new.labels)
    return encode_rows(tree._prepared, match_table(tree.table, cells))
