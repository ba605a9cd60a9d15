"""One coalescent tree, with its data and its model."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.floats import check_level
from baytree._core.progress import Progress, Report, track
from baytree._core.randomness import Seed, generator
from baytree.coalescent import linkages
from baytree.coalescent.dendrogram import Dendrogram
from baytree.coalescent.imputation.predictions import MissingCells, Predictions
from baytree.coalescent.model import kingman, learning
from baytree.coalescent.model.messages import pass_up
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.model.preparation import encode_rows, prepare_again
from baytree.coalescent.model.processes import Brownian, Mutation

if TYPE_CHECKING:
    from baytree.coalescent.imputation.imputer import Imputer
    from baytree.coalescent.imputation.placement import Branches, Placement

GREEDY = "rate1", "maxprob", "minduration"

_MOST_DRAWS = 1000
_CELLS_TO_REFIT = 10_000_000  # Over all passes, though there are at least 20


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Dendrogram):
    """A coalescent tree over the rows of a table, as `fit` returns it.

    With no `k`, `cut` takes the clusters that the rows thin out between, or else one. See
    `likely_counts`.

    Attributes
    ----------
    linkage
        SciPy's (n - 1, 4) matrix. Heights run back in time from the leaves, at 0.
    method
        What built the tree.
    refitted
        Whether the heights are times under the model. A greedy method's own heights are not.
    support, intervals
        For a summary of a posterior, each merge's probability and the (n - 1, 2) interval of its
        height. Otherwise None.
    """

    modelled: ModelledTable
    linkage: Floats
    method: str
    refitted: bool = False
    support: Floats | None = None
    intervals: Floats | None = None

    _axes: ClassVar = {"linkage": "m*", "support": "m?", "intervals": "mb?"}

    @property
    def brownian(self) -> Brownian | None:
        """The model of the numeric columns, in the data's units. See `model`."""
        return self.modelled.brownian()

    @property
    def mutation(self) -> Mutation | None:
        """The model of the categorical columns."""
        return self.modelled.mutation()

    @property
    def model(self) -> Brownian | Mutation | tuple[Brownian | Mutation, ...]:
        """The whole model, in the form that `fit` takes.

        That form knows only columns as given, so it is approximate for any that was transformed.
        """
        halves = tuple(half for half in (self.brownian, self.mutation) if half is not None)
        return halves[0] if len(halves) == 1 else halves

    @cached_property
    def log_factors(self) -> Floats:
        """Each merge's log Z, in units that make every numeric column diffuse at rate 1."""
        return pass_up(*self.modelled.leaves(), self.children, self.heights, self.modelled.n_rows)

    @property
    def log_likelihood(self) -> float:
        """log p(observed cells | tree, model), in the data's units."""
        return float(self.log_factors.sum()) + self.modelled.log_constant

    @property
    def log_prior(self) -> float:
        """The log density of these merges and heights under Kingman's coalescent."""
        return kingman.log_prior(self.heights)

    def refit(self, *, learn: learning.Learn = True, progress: Progress = False) -> "Tree":
        """The same merges in the same order, at heights that are times under the model.

        `learn` is as in `fit`, and a model that was given stays as it is.
        """
        with track(progress, "Refitting") as report:
            return complete(self.modelled, self.children, self.method, learn=learn, report=report)

    def impute(
        self,
        rows: Any = None,
        *,
        draws: int | None = None,
        rng: Seed = None,
        exact: bool | None = None,
        progress: Progress = False,
    ) -> Any:
        """The table, of the kind that was given, with its gaps filled. See `missing_cells`.

        With `draws`, it is a list of that many tables whose gaps are drawn at random, for multiple
        imputation: analyse each, and pool the results by Rubin's rules. `rng` is their seed.

        Examples
        --------
        >>> from baytree import coalescent
        >>> rows = [[1.0, "a"], [1.2, "a"], [0.9, None], [5.0, "b"], [5.1, "b"], [5.3, "b"]]
        >>> coalescent.fit(rows).impute()[2]
        [0.9, 'a']
        """
        if draws is None:
            return self.missing_cells(rows, exact=exact, progress=progress).filled
        count, random = checked_draws(draws, exact), generator(rng)
        table = self.table if rows is None else encode_rows(self._prepared, rows)
        with track(progress, "Imputing") as report:
            return self._imputer.draws(table, count, random, report)

    def missing_cells(
        self,
        rows: Any = None,
        *,
        level: float = 0.9,
        exact: bool | None = None,
        progress: Progress = False,
    ) -> MissingCells:
        """The posterior of every gap: a value, and an interval or each category's probability.

        Parameters
        ----------
        rows
            New rows to fill, in place of the table that was fitted.
        level
            The probability of each interval.
        exact
            True is belief propagation on this very tree and model, and is the default when the
            model was given. False is more accurate on real tables. It blends guesses from a
            regression, the nearest rows and the main clades, as suits each column's observed cells.
        """
        from baytree.coalescent.imputation.exact import predict_missing

        check_level(level)
        new = None if rows is None else encode_rows(self._prepared, rows)
        table = self.table if new is None else new
        if self._prepared.is_given if exact is None else exact:
            return MissingCells(table, predict_missing(self, new), level)
        with track(progress, "Imputing") as report:
            return MissingCells(table, self._imputer.predict(table, report), level)

    def ancestors(self) -> Predictions:
        """The posterior of the cells of each merge's node, in the order of `linkage`."""
        from baytree.coalescent.imputation.exact import predict_ancestors

        return predict_ancestors(self._as_modelled)

    def place(self, rows: Any) -> "Placement":
        """Where new rows would join this tree, and their predictive density.

        Annotations may be left out, and a category that the table never had counts as missing.
        Unless the model was given, a greedy method's heights are first refitted.

        Examples
        --------
        >>> from baytree import coalescent
        >>> tree = coalescent.fit([[0.0, 0.1], [0.2, 0.0], [5.0, 5.2], [5.1, 4.9]])
        >>> tree.place([[4.8, 5.0], [0.1, 0.3]]).clusters(2).tolist()
        [1, 0]
        """
        from baytree.coalescent.imputation.placement import Placement
        from baytree.coalescent.model.annotations import encode_unannotated

        return Placement(self, encode_unannotated(self, rows))

    @cached_property
    def likely_counts(self) -> tuple[int, ...]:
        """The number of clusters that `cut()` takes, then up to two runners-up.

        It is `(1,)` if there are no clear groups.
        """
        from baytree.coalescent.clusters.count import likely_counts

        return likely_counts(self)

    @cached_property
    def _suggested_roots(self) -> Ints:
        return linkages.roots(self.children, self.likely_counts[0])

    @property
    def _unlearned(self) -> ModelledTable:
        return self._prepared if self.method in GREEDY else prepare_again(self._prepared)

    def _merges_of(self, modelled: ModelledTable, rng: np.random.Generator) -> Ints:
        from baytree.coalescent.default.building import default_merges
        from baytree.coalescent.fitting import greedy_merges

        if self.method in GREEDY:
            return greedy_merges(modelled, self.method, lambda share: None)[0]
        is_given = modelled.brownian_given or modelled.mutation_given
        return default_merges(modelled, learn_metric=not is_given, rng=rng)

    @cached_property
    def _refit(self) -> "Tree":
        return self.refit()

    @property
    def _timed(self) -> "Tree":
        return self if self.refitted else self._refit

    @property
    def _as_modelled(self) -> "Tree":
        return self if self.modelled.is_given else self._timed

    @cached_property
    def _imputer(self) -> "Imputer":
        from baytree.coalescent.imputation.imputer import Imputer

        return Imputer(self)

    @cached_property
    def _branches(self) -> "Branches":
        from baytree.coalescent.imputation.placement import Branches

        return Branches(self._as_modelled.modelled, self.children, self._as_modelled.heights)

    def to_newick(self, *, min_support: float | None = None, intervals: bool = False) -> str:
        """The tree in Newick format, with any support.

        Merges with less than `min_support` are dissolved into their parents. `intervals` adds those
        of the heights, as comments that FigTree reads and ete refuses.
        """
        from baytree.data.newick import to_newick

        return to_newick(
            self.linkage,
            self.labels,
            support=self.support,
            intervals=self.intervals if intervals else None,
            min_support=min_support,
        )

    def __repr__(self) -> str:
        table = self.table
        return (
            f"<Tree of {len(table):,} rows by {self.method}: {table.numeric.shape[1]} numeric and "
            f"{len(table.categories)} categorical columns>"
        )

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        state["modelled"] = ModelledTable.from_version_1(state.pop("problem"))
        return state

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """A `deferred` tree is refitted when these are first asked for."""
            if name not in ("modelled", "linkage") or "_finish" not in vars(self):
                raise AttributeError(f"'Tree' object has no attribute {name!r}")
            finished = self._finish()
            vars(self).update(modelled=finished.modelled, linkage=finished.linkage)
            return getattr(finished, name)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, which can be many times the size of the data."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def checked_draws(draws: int, exact: bool | None) -> int:
    """The option `draws` of `impute`."""
    if exact:
        raise InputError("draws are always calibrated; leave out either draws or exact=True")
    return whole_number("draws", draws, least=1, most=_MOST_DRAWS)


def complete(
    modelled: ModelledTable,
    topology: Any,
    method: str,
    *,
    learn: learning.Learn = True,
    most_passes: int = 60,
    report: Report = lambda share: None,
) -> Tree:
    """Make a full result of any linkage, or of its first two columns, keeping the merges' order."""
    children = linkages.children_of(topology)
    parts = learning.parts_to_learn(modelled, learn)
    modelled, heights = learning.refit(
        modelled, children, parts, most_passes=most_passes, report=report
    )
    return Tree(modelled, linkages.to_linkage(children, heights), method, refitted=True)


def deferred(
    modelled: ModelledTable,
    children: Ints,
    method: str,
    *,
    learn: learning.Learn,
    progress: Progress,
) -> Tree:
    """As `complete`, but only once heights or parameters are needed. Cutting needs neither."""
    n_cells = modelled.n_rows * (1 + len(modelled.diffusing) + len(modelled.equilibrium))
    passes = min(max(_CELLS_TO_REFIT // n_cells, 20), 60)

    def finish() -> Tree:
        with track(progress, "Refitting") as report:
            return complete(
                modelled, children, method, learn=learn, most_passes=passes, report=report
            )

    tree, children = object.__new__(Tree), np.sort(children, axis=1)
    vars(tree).update(
        method=method, refitted=True, children=children, _prepared=modelled, _finish=finish
    )
    return tree
