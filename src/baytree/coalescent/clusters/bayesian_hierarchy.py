"""Bayesian hierarchical clustering (Heller and Ghahramani, 2005).

The model is a flat Dirichlet-process mixture, and the tree only organises a sum over its
partitions. A subtree of m rows has the weight W = alpha Gamma(m) p(its rows, as one cluster)
+ W_left W_right. The pair for which the first term has the largest share is merged.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.jit import bare_kernel
from baytree._core.progress import Progress, Report, track
from baytree._core.slicing import slices
from baytree._core.stored import require_array
from baytree._core.threads import n_threads, parallel_map
from baytree.coalescent import limits, linkages
from baytree.coalescent.clusters import cluster_marginal
from baytree.coalescent.clusters.cluster_marginal import Clusters, log_marginal
from baytree.coalescent.columns.weights import Weights
from baytree.coalescent.dendrogram import Dendrogram
from baytree.coalescent.greedy import partner_queue as queues
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.model.preparation import check_observed, prepare


@dataclass(frozen=True, eq=False, repr=False)
class BayesianHierarchy(Dendrogram):
    """The tree that `bhc` builds.

    With no `k`, `cut` undoes merges from the root down while their probability is below a half.

    Attributes
    ----------
    linkage
        SciPy's (n - 1, 4) matrix. The model has no time, so heights rise evenly to 1.
    merge_probabilities
        For each merge, the posterior probability that its rows are one cluster.
    log_evidence
        A lower bound on the mixture's log marginal likelihood, in the data's units: the sum over
        the partitions that the tree allows.
    """

    modelled: ModelledTable
    linkage: Floats
    merge_probabilities: Floats
    log_evidence: float
    concentration: float

    @cached_property
    def _suggested_roots(self) -> Ints:
        n_rows, roots, waiting = len(self.labels), [], [2 * len(self.linkage)]
        while waiting:
            node = waiting.pop()
            if node < n_rows or self.merge_probabilities[node - n_rows] >= 0.5:
                roots.append(node)
            else:
                waiting += self.children[node - n_rows].tolist()
        return np.array(roots)

    def _merges_of(self, modelled: ModelledTable, rng: np.random.Generator) -> Ints:
        return _merge_all(modelled, self.concentration, lambda share: None).children

    def __repr__(self) -> str:
        return (
            f"<BayesianHierarchy of {len(self.labels):,} rows: {len(self._suggested_roots):,} "
            f"clusters, log evidence {self.log_evidence:,.2f}>"
        )

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        loaded = super()._from_state(state)
        probabilities, n_merges = loaded.merge_probabilities, len(loaded.linkage)
        require_array(probabilities, "merge_probabilities", "f", n_merges, low=0, high=1)
        return loaded

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        state["modelled"] = prepare(state.pop("data")).state()
        return state


def bhc(
    data: Any,
    *,
    concentration: float = 1.0,
    transform: str | None = "auto",
    weights: Weights = None,
    scale: str = "columns",
    categorical: Any = None,
    label: Any = None,
    ignore: Any = None,
    progress: Progress = False,
) -> BayesianHierarchy:
    """Bayesian hierarchical clustering, for numeric and categorical columns with gaps.

    Within a cluster, columns are independent Gaussians or categoricals, under conjugate priors
    centred on the whole table.

    Parameters
    ----------
    concentration
        The Dirichlet process's alpha. A larger one expects more clusters.
    data, transform, weights, scale, categorical, label, ignore, progress
        As in `fit`.

    Examples
    --------
    >>> bhc([[0.0, 0.1], [5.0, 5.2], [0.2, 0.0], [5.1, 4.9]]).cut(2).tolist()
    [0, 1, 0, 1]
    """
    if not (isinstance(concentration, Real) and 0 < concentration < math.inf):
        raise InputError(f"concentration must be a number above 0, not {concentration!r}")
    modelled = prepare(
        data,
        transform=transform,
        weights=weights,
        scale=scale,
        categorical=categorical,
        label=label,
        ignore=ignore,
    )
    n_rows = modelled.n_rows
    check_observed(modelled.table)
    limits.check_rows(n_rows, limits.MOST_ROWS_BHC, "bhc")
    with track(progress, "Clustering") as report:
        run = _merge_all(modelled, concentration, report)
    log_total = math.lgamma(n_rows + concentration) - math.lgamma(concentration)
    n_seen = (~np.isnan(modelled.table.numeric)).sum(axis=0)[modelled.diffusing]
    log_units = (modelled.split_weights()[0] * n_seen) @ modelled.log_units
    log_units -= modelled.log_jacobian(modelled.log_slopes)
    return BayesianHierarchy(
        modelled,
        linkages.to_linkage(run.children, np.arange(1, n_rows) / (n_rows - 1)),
        np.exp(-np.logaddexp(0, -run.log_odds)),
        float(run.log_weights[-1] - log_total - log_units),
        float(concentration),
    )


class _Run(NamedTuple):
    clusters: Clusters
    queue: queues.Queue
    log_priors: Floats  # log(alpha Gamma(m)) for each size m
    log_weights: Floats
    sizes: Ints
    children: Ints
    log_odds: Floats


def _merge_all(modelled: ModelledTable, concentration: float, report: Report) -> _Run:
    n_rows, threads = modelled.n_rows, n_threads()
    numeric = modelled.without_units().table.numeric[:, : len(modelled.diffusing)]
    run = _Run(
        cluster_marginal.single_rows(modelled, numeric, 2 * n_rows),
        queues.empty_queue(2 * n_rows - 1),
        math.log(concentration) + np.cumsum(np.log(np.r_[1, 1, 1:n_rows])),
        np.empty(2 * n_rows - 1),
        np.ones(2 * n_rows - 1, np.int64),
        np.empty((n_rows - 1, 2), np.int64),
        np.empty(n_rows - 1),
    )
    work = n_rows * (8 + run.clusters.sums.shape[1] + run.clusters.counts.shape[1])
    run.queue.alive[:n_rows] = True
    _weigh_rows(run)
    for rows in slices(n_rows, work // (8 * threads), report=lambda share: report(share**2 / 3)):
        parts = [np.arange(rows.start + shift, rows.stop, threads) for shift in range(threads)]
        parallel_map(lambda nodes: _search_some(run, nodes), parts)
    queues.play_all(run.queue)
    done = 0
    while done < n_rows - 1:
        report(1 - 2 / 3 * (1 - done / n_rows) ** 2)
        done = _advance(run, done, 1 + 10**8 // work)
    return run


@bare_kernel
def _weigh_rows(run: _Run) -> None:
    empty = len(run.clusters.counts) - 1
    for row in range(len(run.children) + 1):
        run.log_weights[row] = run.log_priors[1] + log_marginal(run.clusters, row, empty)


@bare_kernel
def _search(run: _Run, node: int) -> tuple[float, int]:
    """The best log odds of a merge with an older node, negated, and that node."""
    best, partner = -np.inf, queues.NOBODY
    for other in range(node):
        if run.queue.alive[other]:
            log_odds = run.log_priors[run.sizes[node] + run.sizes[other]] - run.log_weights[other]
            log_odds += log_marginal(run.clusters, node, other)
            if log_odds > best:
                best, partner = log_odds, other
    return run.log_weights[node] - best, partner


@bare_kernel
def _search_some(run: _Run, nodes: Ints) -> None:
    for node in nodes:
        run.queue.keys[node], run.queue.partners[node] = _search(run, node)


@bare_kernel
def _advance(run: _Run, done: int, n_searches: int) -> int:
    queue, n_rows = run.queue, len(run.children) + 1
    for _ in range(n_searches):
        node = queues.front(queue)
        partner = queue.partners[node]
        if queue.alive[partner]:
            parent, log_odds = n_rows + done, -queue.keys[node]
            cluster_marginal.unite(run.clusters, node, partner, parent)
            run.sizes[parent] = run.sizes[node] + run.sizes[partner]
            apart = run.log_weights[node] + run.log_weights[partner]
            run.log_weights[parent] = (
                apart + max(log_odds, 0.0) + math.log1p(math.exp(-abs(log_odds)))
            )
            run.children[done, 0], run.children[done, 1] = partner, node
            run.log_odds[done] = log_odds
            queues.replace(queue, node, partner, parent)
            node, done = parent, done + 1
            if done == n_rows - 1:
                break
        key, partner = _search(run, node)
        queues.enter(queue, node, key, partner)
    return done
