"""How clusters line up with a column that had no part in the fit."""

from collections.abc import Hashable

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.data.table import MISSING, Table
from baytree.viz.names import short_names
from baytree.viz.text.phrases import number, shortened
from baytree.viz.text.summary import Listing

_MOST_CATEGORIES = 6


def against_clusters(
    table: Table, name: Hashable, clusters: Ints, shown: list[int]
) -> tuple[str, Listing]:
    """A finding, and the column's values in each of the clusters that are `shown`."""
    if name in table.categorical_names:
        column = table.categorical_names.index(name)
        values = short_names(table.categories[column], 24)
        finding, rows = _by_category(table.codes[:, column], values, clusters, shown)
    else:
        cells = table.numeric[:, table.numeric_names.index(name)]
        seen = ~np.isnan(cells)
        numbers, codes = np.unique(cells[seen], return_inverse=True)
        if len(numbers) <= _MOST_CATEGORIES:
            values = [f"{value:.15g}" for value in numbers.tolist()]
            finding, rows = _by_category(codes, values, clusters[seen], shown)
        else:
            finding, rows = _by_amount(cells[seen], clusters[seen], shown)
    name = shortened(name)
    listing = Listing(f"{name}, by cluster", ["", *map(str, shown)], "<" + ">" * len(shown), rows)
    return f"{name} had no part in the fit. {finding}", listing


def _by_category(
    codes: Ints, values: list[str], clusters: Ints, shown: list[int]
) -> tuple[str, list[list[str]]]:
    seen = codes != MISSING
    counts = np.zeros((len(values), clusters.max(initial=max(shown)) + 1), np.int64)
    np.add.at(counts, (codes[seen], clusters[seen]), 1)
    agreeing = counts.max(axis=0, initial=0).sum()
    commonest = np.argsort(-counts.sum(axis=1), kind="stable")
    listed, others = np.split(commonest, [_MOST_CATEGORIES])
    tallies = [(values[code], counts[code]) for code in np.sort(listed)]
    tallies += [(f"({len(others):,} more)", counts[others].sum(axis=0))] * bool(len(others))
    rows = [[value, *(f"{n:,}" if n else "·" for n in row[shown])] for value, row in tallies]
    return f"It is the commonest in its cluster for {agreeing:,} of {seen.sum():,} rows.", rows


def _by_amount(cells: Floats, clusters: Ints, shown: list[int]) -> tuple[str, list[list[str]]]:
    scores = cells / np.abs(cells).max()
    means = np.bincount(clusters, scores) / np.maximum(np.bincount(clusters), 1)
    members = (cells[clusters == cluster] for cluster in shown)
    medians = [number(float(np.median(own))) if len(own) else "" for own in members]
    share = means[clusters].var() / scores.var()
    return f"The clusters account for {share:.0%} of its variance.", [["median", *medians]]
