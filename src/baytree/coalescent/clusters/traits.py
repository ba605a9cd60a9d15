"""What sets each cluster apart from the other rows."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.columns.transform import Transform
from baytree.data.table import MISSING, Table


class Trait(NamedTuple):
    """One way in which a cluster differs from the other rows.

    For a numeric column, `value` and `overall` are the cluster's mean and the table's, taken on
    the column's scale in the model and given in the data's units. For a categorical or two-valued
    one, `value` is a category, and `share` and `overall` are its frequency in each.
    `score` is the squared correlation of the column, or the category, with being in the cluster,
    times the share of the cluster's cells that are known, since a few do not speak for the rest.
    """

    column: Hashable
    value: Hashable
    overall: float
    share: float | None
    score: float

    def __str__(self) -> str:
        name = self.column if any(map(str.isalpha, str(self.column))) else f"column {self.column}"
        if self.share is not None:
            shares = f"{self.share:.0%}, against {self.overall:.0%} overall"
            return f"{name} is {self.value} ({shares})"
        assert isinstance(self.value, float)
        side = "high" if self.value > self.overall else "low"
        return f"{name} is {side} ({self.value:.4g}, against {self.overall:.4g} overall)"


class Cluster(NamedTuple):
    """A cluster's number in `cut`, its rows, and its traits from the strongest down."""

    number: int
    rows: Ints
    traits: tuple[Trait, ...]

    def __repr__(self) -> str:
        traits = "; ".join(map(str, self.traits)) or "nothing stands out"
        return f"<Cluster {self.number} of {len(self.rows):,} rows: {traits}>"


def describe_clusters(
    table: Table, transform: Transform, clusters: Ints, top: int
) -> list[Cluster]:
    """The `top` traits of each cluster, judged on the scales of the transform."""
    n_clusters, numeric = int(clusters.max()) + 1, transform.curved(table)[0]
    names = table.numeric_names + table.categorical_names
    pairs = dict(zip(transform.two_valued.tolist(), transform.pairs.tolist(), strict=True))
    columns = []
    for at, cells in enumerate(numeric.T):
        if at in pairs:
            codes = np.where(np.isnan(cells), MISSING, cells == pairs[at][1])
            values = tuple(
                int(value) if abs(value) < 1e15 and not value % 1 else value for value in pairs[at]
            )
            columns.append(_categorical_traits(codes, values, clusters, n_clusters))
            continue
        found = _numeric_traits(cells, clusters, n_clusters)
        if at in transform.bends.columns:
            back = transform.bends.of(np.array([at])).backward
            found = found._replace(means=back(found.means), overall=back(found.overall))
        columns.append(found)
    for codes, categories in zip(table.codes.T, table.categories, strict=True):
        columns.append(_categorical_traits(codes, categories, clusters, n_clusters))
    members = np.split(np.argsort(clusters, kind="stable"), np.cumsum(np.bincount(clusters))[:-1])
    is_known = np.hstack([~np.isnan(numeric), table.codes != MISSING])
    scores = np.array([column.scores for column in columns]).T
    scores *= [is_known[rows].mean(axis=0) for rows in members]

    def trait(number: int, index: int) -> Trait:
        means, overall, _, values = columns[index]
        mean, usual, score = (
            float(part) for part in (means[number], overall[number], scores[number, index])
        )
        if values is None:
            return Trait(names[index], mean, usual, None, score)
        return Trait(names[index], values[number], usual, mean, score)

    strongest = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    return [
        Cluster(
            number,
            rows,
            tuple(trait(number, j) for j in strongest[number] if scores[number, j] > 1e-12),
        )
        for number, rows in enumerate(members)
    ]


class _Column(NamedTuple):
    """One entry for each cluster."""

    means: Floats
    overall: Floats
    scores: Floats
    categories: list[Hashable] | None = None


def _squared_correlation(gaps: Floats, counts: Floats, variance: Floats) -> Floats:
    """Of a variable with membership, from how far the members' mean is from the overall one."""
    others = (counts.sum() - counts) * variance
    return np.asarray(counts * gaps**2 / np.where(others > 0, others, np.inf))


def _numeric_traits(cells: Floats, clusters: Ints, n_clusters: int) -> _Column:
    seen = ~np.isnan(cells)
    if not seen.any() or cells[seen].min() == cells[seen].max():
        return _Column(*np.zeros((3, n_clusters)))
    unit = np.abs(cells[seen]).max()
    values, counts = cells[seen] / unit, np.bincount(clusters[seen], minlength=n_clusters)
    means = np.bincount(clusters[seen], values, n_clusters) / np.maximum(counts, 1)
    scores = _squared_correlation(means - values.mean(), counts * 1.0, values.var())
    return _Column(unit * means, np.full(n_clusters, unit * values.mean()), scores)


def _categorical_traits(
    cells: Ints, categories: tuple[Hashable, ...], clusters: Ints, n_clusters: int
) -> _Column:
    seen, size = cells != MISSING, max(1, int(cells.max()) + 1)
    counts = np.bincount(clusters[seen] * size + cells[seen], minlength=n_clusters * size)
    counts = counts.reshape(n_clusters, size)
    members = counts.sum(axis=1, keepdims=True) * 1.0
    shares, overall = counts / np.maximum(members, 1), counts.sum(axis=0) / max(seen.sum(), 1)
    scores = _squared_correlation(np.maximum(shares - overall, 0), members, overall * (1 - overall))
    best = np.arange(n_clusters), scores.argmax(axis=1)
    chosen = [categories[code] if categories else None for code in best[1]]
    return _Column(shares[best], overall[best[1]], scores[best], chosen)
