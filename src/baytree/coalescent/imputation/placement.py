"""Where new rows would join a tree.

Under the coalescent a new lineage merges with each lineage of the tree at rate 1. Its posterior
is a density along the branches, which is summed here on a geometric grid of heights.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.result import Result
from baytree._core.slicing import CELLS_PER_BLOCK, slices
from baytree.coalescent.model.beliefs import propagate
from baytree.coalescent.model.messages import LOG_2PI, Messages, width
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.data.table import Table

if TYPE_CHECKING:
    from baytree.coalescent.tree import Tree

# A large tree gets a coarser grid, so that its sites hold about this many numbers.
_ROOM = 10_000_000


@dataclass(frozen=True, eq=False)
class Sites:
    """Points on the branches, and the law of a row that descends from each. It is whitened."""

    modelled: ModelledTable
    means: Floats
    variances: Floats
    probabilities: Floats

    @classmethod
    def below(cls, modelled: ModelledTable, messages: Messages, *, leaves: bool = True) -> "Sites":
        """Carry messages down to a leaf, noise included, unless `leaves` is false."""
        numeric_time = leaves * (messages.heights[:, None] + modelled.numeric_noise)
        categorical_time = leaves * (messages.heights[:, None] + modelled.categorical_noise)
        kept = np.exp(-modelled.rates * categorical_time).repeat(np.diff(modelled.starts), axis=1)
        return cls(
            modelled,
            messages.means,
            np.broadcast_to(messages.variances + numeric_time, messages.means.shape),
            modelled.equilibrium * np.maximum(1 + kept * messages.excess, 0.0),
        )

    @cached_property
    def _coefficients(self) -> Floats:
        precisions, known = 1 / self.variances, np.isfinite(self.variances)
        constants = self.means**2 * precisions + np.where(
            known, np.log(self.variances) + LOG_2PI, 0
        )
        logs = np.log(np.maximum(self.probabilities, 1e-300))
        numeric, categorical = self.modelled.split_weights()
        weights = np.append(np.tile(numeric, 3), categorical.repeat(np.diff(self.modelled.starts)))
        terms = [-precisions / 2, self.means * precisions, -constants / 2, logs]
        return np.asarray(weights * np.hstack(terms))

    def log_likelihoods(self, whitened: Floats, codes: Ints) -> Floats:
        """(rows, sites): the log density of each row's observed cells. NaN marks a gap."""
        values = np.nan_to_num(whitened)
        features = [values**2, values, ~np.isnan(whitened), self.modelled.indicators(codes)]
        return np.asarray(np.hstack(features) @ self._coefficients.T)


class Branches:
    """Every branch of a tree, cut into pieces that each have a site and a prior probability."""

    def __init__(self, modelled: ModelledTable, children: Ints, heights: Floats) -> None:
        beliefs = propagate(modelled, children, heights)
        lows = beliefs.messages.heights[: beliefs.n_nodes]
        highs = lows + beliefs.lengths
        knots = _knots(modelled, heights, _ROOM // width(beliefs.messages))
        highs[-1] = knots[-1]
        first, last = np.searchsorted(knots, lows, "right"), np.searchsorted(knots, highs)
        counts = np.where(highs > lows, last - first + 1, 0)
        self.nodes = np.repeat(np.arange(len(lows)), counts)
        self.n_nodes = len(lows)
        cells = np.arange(len(self.nodes)) + (first - np.cumsum(counts) + counts)[self.nodes]
        bottoms = np.maximum(knots[cells - 1], lows[self.nodes])
        tops = np.minimum(knots[cells], highs[self.nodes])
        self.heights = (bottoms + tops) / 2

        times = np.concatenate([[0.0], heights, knots[-1:]])
        exposures = np.cumsum(np.diff(times, prepend=0.0) * np.arange(len(times), 0, -1))
        log_priors = np.log(tops - bottoms) - np.interp(self.heights, times, exposures)
        self.log_priors = log_priors - np.logaddexp.reduce(log_priors)
        self.sites = Sites.below(modelled, beliefs.at(self.nodes, self.heights - lows[self.nodes]))

    def posteriors(self, rows: Table) -> Iterator[tuple[Floats, Floats]]:
        """For each block of rows, their log densities and their (rows, sites) probabilities."""
        modelled = self.sites.modelled
        rows, log_slopes = modelled.transform.apply(rows, by_row=True)
        means, variances = modelled.whiten(rows.numeric)
        whitened = np.where(np.isinf(variances), np.nan, means)
        log_units = ~np.isnan(whitened) @ (modelled.split_weights()[0] * modelled.log_units)
        log_units -= modelled.log_jacobian(log_slopes)
        # A product of matrices does about a thousand operations in the time of filling one cell.
        n_sites, n_terms = len(self.nodes), 1 + len(modelled.equilibrium) + 3 * means.shape[1]
        work = max(n_sites, n_terms, n_sites * n_terms // 2**10)
        for block in slices(len(rows), work, budget=2 * CELLS_PER_BLOCK):
            shares = self.sites.log_likelihoods(whitened[block], rows.codes[block])
            shares += self.log_priors
            peaks = shares.max(axis=1)
            shares -= peaks[:, None]
            np.exp(np.maximum(shares, -200.0, out=shares), out=shares)
            totals = shares.sum(axis=1)
            shares /= totals[:, None]
            yield peaks + np.log(totals) - log_units[block], shares

    def by_node(self, shares: Floats) -> Floats:
        """Sum the probabilities of each branch's sites."""
        firsts = np.flatnonzero(np.diff(self.nodes, prepend=-1))
        totals = np.zeros((len(shares), self.n_nodes))
        totals[:, self.nodes[firsts]] = np.add.reduceat(shares, firsts, axis=1)
        return totals


def _knots(modelled: ModelledTable, heights: Floats, most_sites: int) -> Floats:
    """Heights that cut the branches: closer for more columns, whose likelihood is sharper."""
    noises = [modelled.numeric_noise] * len(modelled.diffusing)
    noises += [modelled.categorical_noise] * len(modelled.rates)
    # Far below the noise, the height makes no difference to the likelihood.
    offset = min(max(min(noises, default=0.0), 0.01 / modelled.n_rows), 1 / modelled.n_rows)
    step = 1 / np.sqrt(16 + modelled.n_columns)
    while True:
        knots = offset * np.expm1(np.arange(0, np.log1p(heights[-1] / offset), step))
        n_sites = (modelled.n_rows - np.searchsorted(heights, knots[1:])).sum()
        if n_sites <= max(most_sites, modelled.n_rows):
            break
        step *= 1.5
    above = offset * np.expm1(np.arange(0, np.log(1e4 / offset), min(step, 0.25)))
    return np.concatenate([knots, heights[-1] + above])


@dataclass(frozen=True, eq=False, repr=False)
class Placement(Result):
    """The posterior of where each new row joins a tree, each row on its own.

    A row joins the branch above a node. Nodes are numbered as in the tree's `linkage`.
    """

    tree: "Tree"
    rows: Table

    @cached_property
    def _summary(self) -> tuple[Floats, ...]:
        branches, blocks = self.tree._branches, []
        for log_densities, shares in branches.posteriors(self.rows):
            totals = branches.by_node(shares)
            best = totals.argmax(axis=1), totals.max(axis=1)
            blocks.append((log_densities, *best, shares @ branches.heights))
        return tuple(map(np.concatenate, zip(*blocks, strict=True)))

    @property
    def log_density(self) -> Floats:
        """Each row's log predictive density, of its observed cells and in the data's units."""
        return self._summary[0]

    @property
    def node(self) -> Ints:
        """The node under each row's most probable branch."""
        return self._summary[1].astype(np.int64)

    @property
    def probability(self) -> Floats:
        """The probability of that branch."""
        return self._summary[2]

    @property
    def height(self) -> Floats:
        """The posterior mean of the height at which each row joins."""
        return self._summary[3]

    @cached_property
    def probabilities(self) -> Floats:
        """(rows, nodes): the probability of every branch."""
        return np.concatenate(list(self._by_node()))

    @cached_property
    def neighbour(self) -> Ints:
        """A fitted row close to each new one: the first under its most probable branch."""
        return self.tree.leaf_order[self.tree._layout[1][self.node]]

    def cluster_probabilities(self, k: int | None = None) -> Floats:
        """(rows, clusters): how probably each row joins each cluster of `tree.cut(k)`.

        A branch above several clusters is shared among them by their sizes.
        """
        return np.concatenate(list(self._by_cluster(k)))

    def clusters(self, k: int | None = None) -> Ints:
        """Each row's most probable cluster of `tree.cut(k)`."""
        return np.concatenate([shares.argmax(axis=1) for shares in self._by_cluster(k)])

    def _by_node(self) -> Iterator[Floats]:
        branches = self.tree._branches
        return (branches.by_node(shares) for _, shares in branches.posteriors(self.rows))

    def _by_cluster(self, k: int | None) -> Iterator[Floats]:
        clusters, (sizes, starts) = self.tree.cut(k), self.tree._layout
        n_rows, n_clusters = len(clusters), clusters.max() + 1
        inside = clusters[self.tree.leaf_order[starts]]
        cluster_sizes = np.bincount(clusters)
        above = np.flatnonzero(sizes > cluster_sizes[inside])
        order = np.argsort(inside, kind="stable")
        for totals in self._by_node():
            for node in above[::-1]:
                for child in self.tree.children[node - n_rows]:
                    totals[:, child] += totals[:, node] * (sizes[child] / sizes[node])
            totals[:, above] = 0.0
            firsts = np.searchsorted(inside[order], np.arange(n_clusters))
            yield np.add.reduceat(totals[:, order], firsts, axis=1)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Placement of {len(self):,} rows: mean log density {self.log_density.mean():,.2f}>"
