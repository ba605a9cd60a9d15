"""Filled cells and placed rows, in words and tables."""

from typing import TYPE_CHECKING, Any

from baytree._core.text import counted
from baytree.viz.text.cluster_summary import describe_columns, describe_table
from baytree.viz.text.phrases import estimate, percent, shortened
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.coalescent import MissingCells
    from baytree.coalescent.model.modelled_table import ModelledTable
    from baytree.io import Table


def imputed(gaps: "MissingCells", modelled: "ModelledTable") -> Summary:
    rows = (
        [shortened(cell.label), shortened(cell.column)]
        + (
            [shortened(cell.value), percent(cell.probabilities[cell.value])]
            if cell.probabilities
            else estimate(cell.value, cell.low, cell.high)  # type: ignore[arg-type]
        )
        for cell in gaps
    )
    header = ["row", "column", "value", f"probability or {100 * gaps.level:g}% interval"]
    listings = [Listing.of_first("Filled cells", header, "<<><", rows, len(gaps))] if gaps else []
    return Summary(
        describe_columns(modelled), {}, [f"Filled {counted(len(gaps), 'cell')}."], listings
    )


def placed(new: "Table", columns: dict[str, list[Any]]) -> Summary:
    rows = (
        [shortened(label), str(cluster), percent(share), shortened(nearest), f"{density:,.2f}"]
        for label, cluster, share, nearest, density in zip(*columns.values(), strict=True)
    )
    header = [name.replace("_", " ") for name in columns]
    listing = Listing.of_first("Where the new rows join", header, "<>><>", rows, len(new))
    return Summary(describe_table(new), listings=[listing])
