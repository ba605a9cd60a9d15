"""A weighted sample of trees, and what it says about clades, gaps and new rows."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, overload

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.floats import check_level
from baytree._core.progress import Progress, track
from baytree._core.randomness import Seed
from baytree._core.result import Result
from baytree._core.stored import require, require_array
from baytree.coalescent import linkages
from baytree.coalescent.imputation.predictions import MissingCells, Predictions
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.model.preparation import encode_rows
from baytree.coalescent.sampling.clades import common_ancestors, consensus_children
from baytree.coalescent.sampling.pair_averages import add_at_ancestors, reorder
from baytree.coalescent.storing import check_merges
from baytree.coalescent.tree import Tree
from baytree.data.table import Table

_ENOUGH_ESS, _MOST_RHAT = 50, 1.1
# Trees that stand for the whole sample where each one is dear: it costs n^2, or a pass.
_PAIRS_IN_ALL, _FEWEST_FOR_PAIRS = 5 * 10**8, 50
_TREES_FOR_PASSES = 200

MOST_COLUMNS_FOR_SMC = 20


def columns_for_smc(modelled: ModelledTable) -> float:
    """Past `MOST_COLUMNS_FOR_SMC`, all particles may miss a likely tree, which no weight shows.

    SMC judges a merge by its own factor, and with many columns that all but rules out orders of
    merges that later factors make up for. A categorical column counts as one for every two bits.
    """
    bits = np.log2(np.maximum(np.diff(modelled.starts), 1)).sum()
    return math.ceil(len(modelled.diffusing) + bits / 2) if modelled.n_rows > 2 else 0


def too_wide_for_smc(modelled: ModelledTable) -> bool:
    return columns_for_smc(modelled) > MOST_COLUMNS_FOR_SMC


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Result):
    """The posterior over coalescent trees, as `sample` returns it.

    Attributes
    ----------
    method
        The sampler that ran.
    children, heights, weights
        Each tree's (n - 1, 2) merges, their heights, and its weight. The weights sum to one.
        `trees` has the same as `Tree` objects.
    ess
        How many independent trees the sample is worth. For SMC it counts lines of descent from the
        first merge, and for MCMC it is the least effective size of the `traces`.
    traces
        (runs, steps) arrays by name: for SMC at each merge, and for MCMC at each draw.
    log_evidence, log_evidence_error
        The log of SMC's unbiased estimate of p(observed cells | model), and its standard error,
        or None if no SMC ran. Parameters that were not given are held at their defaults. An error
        above about 0.5 says only that more particles are needed.
    rhat
        MCMC only: the largest split R-hat of the `traces`, which is near 1 once chains agree.
    parameters
        MCMC only: each tree's draw of the parameters that were not given.
    column_worth
        MCMC only: the power on each modelled column's likelihood, which is below 1 where columns
        repeat each other's evidence. See `independent_columns`.
    spent_draws
        MCMC only: the draws that were made, kept or not, unless `n_particles` fixed the length.
    fitted
        If `baytree cluster --support` saved this, the tree that it showed, with its support.
    """

    modelled: ModelledTable
    method: str
    children: Ints
    heights: Floats
    weights: Floats
    ess: float
    traces: dict[str, Floats]
    log_evidence: float | None = None
    log_evidence_error: float | None = None
    rhat: float | None = None
    parameters: dict[str, Floats] = field(default_factory=dict)
    column_worth: Floats | None = None
    spent_draws: int | None = None
    fitted: Tree | None = None

    _axes: ClassVar = {"children": "tm*", "heights": "tm", "weights": "t", "column_worth": "C?"}

    @property
    def table(self) -> Table:
        """The data, as they were read."""
        return self.modelled.given

    @property
    def treatments(self) -> dict[Hashable, str]:
        """As `Tree.treatments`."""
        return self.modelled.transform.treatments(self.table)

    @property
    def notes(self) -> tuple[str, ...]:
        """As `Tree.notes`."""
        return self.modelled.notes()

    @property
    def labels(self) -> tuple[Any, ...]:
        """One for each row."""
        return self.table.labels

    @property
    def trees(self) -> Sequence[Tree]:
        """The trees, each made when it is asked for."""
        return _Trees(self)

    @property
    def converged(self) -> bool:
        """Whether the sample is worth 50 independent trees, and `diagnosis` has no other doubt."""
        return not self._trouble

    @property
    def diagnosis(self) -> str:
        """How far to trust the sample, in a sentence or two."""
        if self.converged:
            return f"The sample has {self._worth}.{self._discount}"
        if self.spent_draws is not None:
            return (
                f"The chains had not mixed after {self.spent_draws:,} draws (R-hat "
                f"{self.rhat:.2f}, worth {self.ess:,.0f} independent), so no support is given. "
                "Allow more with max_draws, or --draws on the command line."
            )
        remedy = "MCMC" if too_wide_for_smc(self.modelled) else "more particles, or MCMC"
        remedy = remedy if self.rhat is None else "more trees, or let the sampler choose how many"
        return (
            f"The sample has {self._worth}. But {self._trouble}, so no support is given; "
            f"use {remedy}."
        )

    @property
    def tree(self) -> Tree:
        """The one tree that figures and reports show: `fitted`, or else the `consensus`."""
        return self.consensus() if self.fitted is None else self.fitted

    @property
    def independent_columns(self) -> float:
        """How many independent columns the table counted as."""
        is_used = self.modelled.weights > 0
        return float(np.sum(is_used * (1.0 if self.column_worth is None else self.column_worth)))

    @property
    def _discount(self) -> str:
        n_columns, worth = np.count_nonzero(self.modelled.weights), self.independent_columns
        if worth >= 0.9 * n_columns:
            return ""
        return f" The {n_columns:,} columns are correlated, and count as {worth:,.1f}."

    @property
    def _worth(self) -> str:
        rhat = "" if self.rhat is None else f", with R-hat {self.rhat:.2f}"
        trees = f"{len(self.weights):,} trees by {self.method}"
        return f"{trees}, worth {self.ess:,.0f} independent{rhat}"

    @property
    def _trouble(self) -> str:
        if self.rhat is not None:
            mixed = self.ess >= _ENOUGH_ESS and self.rhat <= _MOST_RHAT
            return "" if mixed else "the chains have not mixed"
        if self.ess < _ENOUGH_ESS:
            return "the particles collapsed"
        return (
            "SMC can miss likely trees on so many columns"
            if too_wide_for_smc(self.modelled)
            else ""
        )

    @property
    def _trust(self) -> float:
        """One more independent tree might have lacked a clade that every sampled tree has."""
        if not self.converged:
            raise InputError(self.diagnosis)
        return self.ess / (self.ess + 1)

    def support(self, rows: Iterable[int]) -> float:
        """The probability that these rows, by index, are all the leaves under one node.

        It is the weight of the trees with that clade, times ess / (ess + 1). One row, or all of
        them, is a sure clade. It is refused unless the sample has `converged`.
        """
        n_rows = self.modelled.n_rows
        if isinstance(rows, str) or not isinstance(rows, Iterable):
            raise InputError(f"rows must be a list of row indices, not {rows!r}")
        indices = sorted({whole_number("a row index", row) for row in rows})
        if not indices or indices[-1] >= n_rows:
            raise InputError(f"a clade needs at least one row, with indices from 0 to {n_rows - 1}")
        if len(indices) in (1, n_rows):
            return 1.0
        so_far = [indices[0], *range(n_rows, n_rows + len(indices) - 2)]
        _, sizes = common_ancestors(self.children, np.column_stack([so_far, indices[1:]]))
        return float(self._trust * self.weights @ (sizes[:, -1] == len(indices)))

    def co_clustering(self, k: int = 2) -> Floats:
        """(n, n): the probability that two rows are together when a tree is cut into k clusters.

        As in `support`, one more independent tree is allowed for, as if drawn from the prior.
        """
        n_rows = self.modelled.n_rows
        if whole_number("k", k, least=1) > n_rows:
            raise InputError(f"{n_rows} rows cannot make {k} clusters")
        together, made = np.zeros((n_rows, n_rows)), np.arange(n_rows - 1) < n_rows - k
        for tree, weight in self._few_for_pairs().items():
            add_at_ancestors(together, self.children[tree].astype(np.int64), weight * made)
        under_prior = 1 - (k - 1) * (n_rows + 1) / ((k + 1) * (n_rows - 1))
        together = np.minimum(self._trust * together + (1 - self._trust) * under_prior, 1.0)
        np.fill_diagonal(together, 1.0)
        return together

    def consensus(self, *, level: float = 0.9) -> Tree:
        """One tree with every clade that most trees have, and each merge's support and interval.

        A merge's height is the mean height of its rows' last common ancestor, over all trees. Its
        interval holds that height with probability `level`.
        """
        check_level(level)
        children = consensus_children(self.children, self.weights, self._few_for_pairs())
        heights = np.einsum("t,tm->m", self.weights, self._ancestors(children)[0])
        order = np.argsort(heights, kind="stable")
        means = {name: self.weights @ draws for name, draws in self.parameters.items()}
        linkage = linkages.to_linkage(reorder(children, order), heights[order])
        tree = Tree(self._with(means), linkage, f"consensus of {self.method}", refitted=True)
        return self.annotate(tree, level=level)

    def annotate(self, tree: Tree, *, level: float = 0.9) -> Tree:
        """Any tree of the same rows, with the `support` and `intervals` of its merges filled in.

        Both are None unless the sample has `converged`.
        """
        check_level(level)
        if not isinstance(tree, Tree) or list(map(str, tree.labels)) != list(map(str, self.labels)):
            raise InputError("annotate needs a Tree that was fitted to the same rows, in order")
        if not self.converged:
            return replace(tree, support=None, intervals=None)
        heights, sizes = self._ancestors(tree.children)
        support = self._trust * self.weights @ (sizes == tree.linkage[:, 3])
        support[-1] = 1.0
        ends = (1 - level) / 2, (1 + level) / 2
        intervals = np.quantile(heights, ends, axis=0, weights=self.weights, method="inverted_cdf")
        return replace(tree, support=support, intervals=intervals.T.copy())

    def impute(
        self,
        rows: Any = None,
        *,
        draws: int | None = None,
        rng: Seed = None,
        exact: bool | None = None,
        progress: Progress = False,
    ) -> Any:
        """As `Tree.impute`, by this class's `missing_cells`."""
        if draws is None:
            return self.missing_cells(rows, exact=exact, progress=progress).filled
        return self._heaviest.impute(rows, draws=draws, rng=rng, exact=exact, progress=progress)

    def missing_cells(
        self,
        rows: Any = None,
        *,
        level: float = 0.9,
        exact: bool | None = None,
        progress: Progress = False,
    ) -> MissingCells:
        """`Tree.missing_cells`. If `exact`, it is averaged over up to 200 trees."""
        if not (self.modelled.is_given if exact is None else exact):
            return self._heaviest.missing_cells(rows, level=level, exact=False, progress=progress)
        total = 0.0
        for tree, weight in self._each(_TREES_FOR_PASSES, progress, "Imputing"):
            cells = tree.missing_cells(rows, level=level, exact=True)
            if not total:
                mixture = cells.predictions
            else:
                mixture = Predictions.average(
                    [mixture, cells.predictions], np.array([total, weight])
                )
            total += weight
        return replace(cells, predictions=mixture)

    def log_density(self, rows: Any, *, progress: Progress = False) -> Floats:
        """Each new row's log predictive density in the data's units, over up to 200 trees."""
        from baytree.coalescent.imputation.placement import Placement

        table = encode_rows(self.modelled, rows)
        total = np.full(len(table), -np.inf)
        for tree, weight in self._each(_TREES_FOR_PASSES, progress, "Placing"):
            total = np.logaddexp(total, np.log(weight) + Placement(tree, table).log_density)
        return total

    @property
    def _heaviest(self) -> Tree:
        return self.trees[int(self.weights.argmax())]

    def _ancestors(self, children: Ints) -> tuple[Floats, Ints]:
        steps, sizes = common_ancestors(self.children, children)
        return np.take_along_axis(self.heights, steps, axis=1), sizes

    def _few(self, count: int) -> dict[int, float]:
        """At most `count` trees and their weights, evenly spaced by weight, so with no chance."""
        trees = np.flatnonzero(self.weights)
        if len(trees) <= count:
            return dict(zip(trees.tolist(), self.weights[trees].tolist(), strict=True))
        spaced = np.searchsorted(np.cumsum(self.weights), (np.arange(count) + 0.5) / count)
        trees, repeats = np.unique(spaced, return_counts=True)
        return dict(zip(trees.tolist(), (repeats / count).tolist(), strict=True))

    def _few_for_pairs(self) -> dict[int, float]:
        return self._few(max(_PAIRS_IN_ALL // (300 + self.modelled.n_rows) ** 2, _FEWEST_FOR_PAIRS))

    def _each(self, count: int, progress: Progress, task: str) -> Iterator[tuple[Tree, float]]:
        few = self._few(count)
        with track(progress, task) as report:
            for done, (index, weight) in enumerate(few.items(), 1):
                yield self.trees[index], weight
                report(done / len(few))

    def _with(self, parameters: dict[str, Any]) -> ModelledTable:
        plain: dict[str, Any] = {n: v if v.ndim else float(v) for n, v in parameters.items()}
        return replace(self.modelled, **plain) if plain else self.modelled

    def __repr__(self) -> str:
        parts = [self._worth] if self.converged else [self._worth, self._trouble]
        if self.log_evidence is not None:
            parts.append(f"log evidence {self.log_evidence:,.2f} ± {self.log_evidence_error:.2g}")
        return f"<Posterior of {self.modelled.n_rows:,} rows: {'; '.join(parts)}>"

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"modelled": self.modelled.state()}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        modelled = ModelledTable.from_state(state["modelled"])
        post = super()._from_state(state | {"modelled": modelled})
        require_array(post.children, "children", "i", None, modelled.n_rows - 1, 2)
        check_merges(post.children, post.heights)
        require(post.weights.min() >= 0 and abs(post.weights.sum() - 1) < 1e-6, "weights sum to 1")
        for name, draws in post.parameters.items():
            shape = np.shape(getattr(modelled, name))
            require_array(draws, name, "f", len(post.weights), *shape, low=5e-324)
        if post.column_worth is not None:
            require_array(post.column_worth, "column_worth", "f", modelled.n_columns, low=0, high=1)
        require(post.spent_draws is None or post.rhat is not None, "draws are spent by chains")
        fitted = post.fitted
        require(
            fitted is None or (isinstance(fitted, Tree) and len(fitted.labels) == modelled.n_rows),
            "the fitted tree has the same rows",
        )
        for name, trace in post.traces.items():
            require_array(trace, name, "f", None, None)
        return post

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        state["modelled"] = ModelledTable.from_version_1(state.pop("problem"))
        return state | {"column_worth": None, "spent_draws": None, "fitted": None}


@dataclass(frozen=True, repr=False)
class _Trees(Sequence[Tree]):
    posterior: Posterior

    def __len__(self) -> int:
        return len(self.posterior.weights)

    @overload
    def __getitem__(self, index: int) -> Tree: ...

    @overload
    def __getitem__(self, index: slice) -> list[Tree]: ...

    def __getitem__(self, index: int | slice) -> Tree | list[Tree]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        post = self.posterior
        linkage = linkages.to_linkage(post.children[index].astype(np.int64), post.heights[index])
        modelled = post._with({name: draws[index] for name, draws in post.parameters.items()})
        return Tree(modelled, linkage, post.method, refitted=True)

    def __repr__(self) -> str:
        return f"<{len(self):,} trees>"
