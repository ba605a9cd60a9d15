"""Filled cells and placed rows, in words and tables."""

from collections import Counter
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.text import counted
from baytree.viz.names import short_names
from baytree.viz.text.cluster_summary import describe_columns, describe_table
from baytree.viz.text.phrases import estimate, number, percent, shortened
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.coalescent import MissingCells
    from baytree.coalescent.model.modelled_table import ModelledTable
    from baytree.io import Table

_COLUMNS_SHOWN, _CELLS_SHOWN, _ROWS_SHOWN, _CLUSTERS_NAMED = 8, 6, 20, 4


def imputed(gaps: "MissingCells", modelled: "ModelledTable") -> Summary:
    table, (rows, columns) = gaps.table, gaps._gaps
    if not len(rows):
        return Summary(describe_columns(modelled), findings=["There is no gap to fill."])
    names, counts = table.numeric_names + table.categorical_names, np.bincount(columns)
    gappiest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    found = (
        f"Filled {counted(len(rows), 'cell')}, in {len(np.unique(rows)):,} of "
        f"{counted(len(table), 'row')} and {len(gappiest):,} of {counted(len(names), 'column')}."
    )
    short = dict(zip(names, short_names(names), strict=True))
    by_column = (
        [short[names[at]], f"{counts[at]:,}", _sureness(gaps, at, rows[columns == at])]
        for at in gappiest
    )
    first = list(islice(gaps, _CELLS_SHOWN))
    cells = (
        [label, short[cell.column]]
        + (
            [shortened(cell.value), percent(cell.probabilities[cell.value])]
            if cell.probabilities
            else estimate(cell.value, cell.low, cell.high)  # type: ignore[arg-type]
        )
        for cell, label in zip(first, short_names([cell.label for cell in first]), strict=True)
    )
    header = ["row", "column", "value", f"probability or {100 * gaps.level:g}% interval"]
    listings = [
        Listing.of_first(
            "Columns",
            ["column", "filled", "expect"],
            "<><",
            by_column,
            len(gappiest),
            most=_COLUMNS_SHOWN,
        ),
        Listing.of_first("Cells", header, "<<><", cells, len(rows)),
    ]
    return Summary(describe_columns(modelled), {}, [found], listings)


def _sureness(gaps: "MissingCells", column: int, rows: Ints) -> str:
    """How good the fills of a column should be. The numeric columns count first."""
    table, predictions = gaps.table, gaps.predictions
    if column >= (n_numeric := table.numeric.shape[1]):
        shares = predictions.probabilities[table.categorical_names[column - n_numeric]]
        return f"{percent(shares[rows].max(axis=1).mean())} right"
    usual = float(f"{np.median(predictions.deviations[rows, column]):.2g}")
    return f"errors of about {number(usual)}"


def placed(new: "Table", columns: dict[str, list[Any]], n_clusters: int) -> Summary:
    labels, clusters, shares, nearest, densities = (each[:_ROWS_SHOWN] for each in columns.values())
    each_row = zip(
        short_names(labels), clusters, shares, short_names(nearest), densities, strict=True
    )
    rows = (
        [label, str(cluster), percent(share), near, f"{density:,.2f}"]
        for label, cluster, share, near, density in each_row
    )
    header = [name.replace("_", " ") for name in columns]
    listing = Listing.of_first("Where the new rows join", header, "<>><>", rows, len(new))
    counts = Counter(columns["cluster"]).most_common()
    parts = [f"{count:,} in cluster {cluster}" for cluster, count in counts[:_CLUSTERS_NAMED]]
    if n_others := sum(count for _, count in counts[_CLUSTERS_NAMED:]):
        parts.append(f"{n_others:,} in others")
    found = f"Placed {counted(len(new), 'row')}: {', '.join(parts)}."
    cut = f"The tree is cut into {counted(n_clusters, 'cluster')}; --clusters sets another number."
    return Summary(describe_table(new), findings=[found, cut], listings=[listing])
