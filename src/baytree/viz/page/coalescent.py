"""A clustering, as the report shows it."""

from dataclasses import replace
from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.limits import check_limit
from baytree.coalescent import Dendrogram, Posterior, Tree, linkages
from baytree.viz import columns as table_columns
from baytree.viz.clades import LINES, Clades, height_scale
from baytree.viz.columns import Column
from baytree.viz.names import short_names, shortened
from baytree.viz.page.content import ClusterCard, Content, content, labelled, packed
from baytree.viz.palette import NUMBER_COLOURS
from baytree.viz.text.cluster_summary import summarise, tree_listing
from baytree.viz.text.phrases import listed, percent
from baytree.viz.text.summary import Summary

MOST_ROWS = 200_000
_MOST_CELLS = 600_000  # About 6 MB, which can still be mailed.
_MOST_COLUMNS = 500
_MOST_CARDS = 60
_MOST_IN_KEY = 12
_LISTED_ROWS = 2000
_ROWS_AS_TEXT, _CLADES_AS_TEXT = 80, 24


def check_rows(n_rows: int) -> None:
    check_limit(n_rows, MOST_ROWS, "rows in a report", "use a plot")


@content.register
def _posterior(
    result: Posterior, k: int | None, stability: Floats | None, summary: Summary | None
) -> Content:
    return _dendrogram(result.tree, k, stability, summary)


@content.register
def _dendrogram(
    tree: Dendrogram, k: int | None, stability: Floats | None, summary: Summary | None
) -> Content:
    check_rows(n_rows := len(tree.labels))
    clades = Clades(tree, k, stability)
    summary = summary or summarise(tree, k, clades.stability)
    columns = clades.columns(min(_MOST_CELLS // n_rows, _MOST_COLUMNS))
    cards = _cards(tree, clades) if len(clades.sizes) > 1 else []
    # The cards take the place of the summary's list of clusters.
    listings = [each for each in summary.listings if each.header[0] != "cluster"]
    about = (
        "Rows that are alike join near the right. A wedge is a group of rows, folded, and its "
        "cells show their means and shares."
    )
    if clades.support is not None:
        about += " Percentages give the support for each group."
    elif clades.line_names:
        about += " A cluster with a thick branch is stable: it should recur in a fresh sample."
    return Content(
        "Clustering",
        replace(summary, listings=listings),
        about,
        "Find a row or a category",
        tree_listing(tree, k, n_rows if n_rows <= _ROWS_AS_TEXT else _CLADES_AS_TEXT),
        ["cells", "clustering"],
        _nodes(tree, clades) | _rows(tree) | _cells(tree, columns),
        "The largest clusters" if 0 < len(cards) < len(clades.sizes) else "The clusters",
        cards,
    )


def _nodes(tree: Dendrogram, clades: Clades) -> dict[str, Any]:
    n_rows, scale = len(tree.labels), height_scale(tree)
    sizes, starts = linkages.layout(tree.children)
    preorder = np.lexsort((-sizes, starts))
    places, parent = np.argsort(preorder), np.full(len(sizes), -1)
    parent[tree.children] = places[n_rows:, None]

    def of_merges(values: Floats | None) -> tuple[str, str] | None:
        return None if values is None else packed(np.pad(values, (n_rows, 0))[preorder].astype("f"))

    intervals = tree.intervals if isinstance(tree, Tree) else None
    return {
        "parent": packed(parent[preorder]),
        "cluster": packed(clades.cluster[preorder]),
        "line": packed(clades.line[preorder]),
        "heights": of_merges(tree.heights),
        "support": of_merges(clades.support),
        "lows": of_merges(None if intervals is None else intervals[:, 0]),
        "highs": of_merges(None if intervals is None else intervals[:, 1]),
        "axis": scale.title,
        "top": scale.top,
        "power": scale.power,
        "ticks": [(1 - (h / scale.top) ** scale.power, f"{h:g}") for h in reversed(scale.ticks)],
        "lines": LINES,
        "lineNames": clades.line_names,
        "clusterColours": clades.colours,
        "clusterKey": clades.key(_MOST_IN_KEY),
    }


def _rows(tree: Dendrogram) -> dict[str, Any]:
    table, order = tree.table, tree.leaf_order
    name = next((name for name, role in table.columns.items() if role == "label"), "row")
    return labelled([str(table.labels[row]) for row in order.tolist()], 44) | {
        "labelName": str(name),
        "labelHead": shortened(name, 20),
        "rowNumbers": packed(order),
        "gaps": packed(table_columns.missing(table).sum(axis=1)[order]),
    }


def _cells(tree: Dendrogram, columns: list[Column]) -> dict[str, Any]:
    key = table_columns.colour_categories(columns)
    names = short_names((column.name for column in columns), 20)
    held, table = {column.name for column in columns}, tree.table
    absent = [name for name in table.numeric_names + table.categorical_names if name not in held]
    return {
        "absent": listed(short_names(absent), 5),
        "columns": [_column(*each, tree.leaf_order) for each in zip(columns, names, strict=True)],
        "columnCount": len(columns) + len(absent),
        "categoryKey": key,
        "numberColours": NUMBER_COLOURS,
        "fullColour": table_columns.FULL_COLOUR,
    }


def _column(column: Column, short_name: str, order: Ints) -> dict[str, Any]:
    described = {
        "name": str(column.name),
        "shortName": short_name,
        "place": column.place,
        "isAnnotation": column.is_annotation,
        "colours": column.colours,
        "values": packed(column.values[order]),
        "sides": packed(column.sides[order]) if column.sides.any() else None,
    }
    if column.categories is not None:
        return described | {"categories": list(map(str, column.categories))}
    return described | dict(zip(("centre", "spread"), column.centre_and_spread(), strict=True))


def _cards(tree: Dendrogram, clades: Clades) -> list[ClusterCard]:
    cards = []
    for at in clades.largest(_MOST_CARDS):
        _, rows, traits = clades.described[at]
        facts = list(map(str, traits))
        if clades.support is not None and len(rows) > 1:
            merge = np.flatnonzero(clades.cluster == at)[-1] - len(tree.labels)
            facts.append(f"support for exactly these rows is {percent(clades.support[merge])}")
        members = (
            [str(tree.labels[row]) for row in rows] if len(tree.labels) <= _LISTED_ROWS else []
        )
        cards.append(ClusterCard(at, clades.colours[at], clades.caption(at), facts, members))
    return cards
