"""`fit`: a table in, one coalescent tree out."""

from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import one_of, whole_number
from baytree._core.progress import Progress, Report, track
from baytree._core.randomness import Seed, generator
from baytree.coalescent import limits
from baytree.coalescent.columns.weights import Weights
from baytree.coalescent.greedy.rate1 import rate1
from baytree.coalescent.linkages import to_linkage
from baytree.coalescent.model import learning
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.model.preparation import check_observed, duplicate_error, prepare
from baytree.coalescent.model.processes import Model
from baytree.coalescent.tree import Tree, deferred

METHODS = ("auto", "rate1", "maxprob", "minduration")


def fit(
    data: Any,
    *,
    method: str = "auto",
    model: Model = None,
    transform: str | None = "auto",
    weights: Weights = None,
    scale: str = "columns",
    categorical: Any = None,
    label: Any = None,
    ignore: Any = None,
    learn: learning.Learn | None = None,
    rounds: int = 10,
    rng: Seed = 0,
    executor: Executor | None = None,
    progress: Progress = False,
) -> Tree:
    """Cluster the rows of a table under Kingman's coalescent.

    Numeric columns diffuse down the tree, the others mutate, and missing cells are summed out.

    Parameters
    ----------
    data
        An array, a data frame or a `baytree.io.Table`.
    method
        "auto" for the best tree that baytree can build, with heights that are times under the
        model. "rate1", "maxprob" and "minduration" are the greedy methods of Teh, Daumé and Roy,
        with their own heights.
    model
        A `Brownian`, a `Mutation` or one of each. It is never rescaled or learned. A `Mutation`
        alone makes the columns of an all-numeric table categorical.
    transform
        "auto" treats each column as what it is: a skewed one on a log scale, a two-valued one as
        categories, an ordered one by its ranks, and wild cells drawn in. `Tree.treatments` says
        how. None keeps the columns as given, and so does a `model`.
    weights
        How much columns count: a mapping from names, where the others have 1, or one number for
        each. Weight 2 is as if the column stood twice. With 0 it is only filled and described.
    scale
        "columns" makes the result independent of each numeric column's unit. "shared" keeps their
        relative sizes, as suits pixels, PCA scores and embeddings.
    categorical
        Columns to take as categories although they hold numbers, or True for all.
    label, ignore
        The column that names the rows, and columns to leave out. Columns of ids or free text are
        set aside without being asked.
    learn
        Parameters to learn: any of "scalar", "diagonal" or "full" (the covariance), "rate" or
        "rates" (one for each column), "equilibrium" and "noise". True is a variance and a rate for
        each column, and noise; it is the default for "auto". A named method learns nothing unless
        asked, and then builds and refits its tree `rounds` times.
    rng, executor
        The seed of "auto", and where it fits its mixtures.
    progress
        True for a bar, or a function of the task's name and the share done.

    Examples
    --------
    >>> tree = fit([[0.0, 0.1], [5.0, 5.2], [0.2, 0.0], [5.1, 4.9]], method="rate1")
    >>> tree.cut(2).tolist()
    [0, 1, 0, 1]
    """
    one_of("method", method, METHODS)
    rounds, random = whole_number("rounds", rounds, least=1, most=1000), generator(rng)
    modelled = prepare(
        data,
        model=model,
        transform=transform,
        weights=weights,
        scale=scale,
        categorical=categorical,
        label=label,
        ignore=ignore,
    )
    check_observed(modelled.table)
    limits.check_rows(modelled.n_rows, _most_rows(modelled, method), repr(method))
    learn = method == "auto" if learn is None else learn
    parts = learning.parts_to_learn(modelled, learn)
    with track(progress, "Clustering") as report:
        if method == "auto":
            from baytree.coalescent.default.building import default_merges

            learns = bool(learn) and not (modelled.brownian_given or modelled.mutation_given)
            children = default_merges(
                modelled, learn_metric=learns, rng=random, executor=executor, report=report
            )
            tree = deferred(modelled, children, method, learn=learn, progress=progress)
        elif parts and not modelled.is_given:
            tree = _learn_in_rounds(modelled, method, parts, rounds, report)
        else:
            tree = Tree(modelled, to_linkage(*greedy_merges(modelled, method, report)), method)
    if not modelled.numeric_noise and np.isnan(modelled.table.numeric).any():
        _check_bounded(tree)
    return tree


def _most_rows(modelled: ModelledTable, method: str) -> int:
    if method == "auto":
        return limits.MOST_ROWS
    if method == "maxprob":
        return limits.MOST_ROWS_MAXPROB
    few_numbers = not len(modelled.rates) and len(modelled.diffusing) <= limits.FEW_COLUMNS
    if few_numbers and not np.isnan(modelled.cells()[0]).any():
        return limits.MOST_ROWS
    return limits.MOST_ROWS_QUADRATIC


def greedy_merges(modelled: ModelledTable, method: str, report: Report) -> tuple[Ints, Floats]:
    """The children and heights of a named method's merges."""
    modelled = modelled.without_units()
    if method == "maxprob":
        from baytree.coalescent.greedy.maxprob import maxprob

        return maxprob(modelled, report)
    return rate1(modelled, true_rate=method == "minduration", report=report)


def _learn_in_rounds(
    modelled: ModelledTable, method: str, parts: frozenset[str], rounds: int, report: Report
) -> Tree:
    def report_round(done: int, _share: float) -> None:
        report(done / rounds)

    for done in range(rounds):
        children, _ = greedy_merges(modelled, method, partial(report_round, done))
        modelled, heights = learning.refit(modelled, children, parts)
    return Tree(modelled, to_linkage(children, heights), method, refitted=True)


def _check_bounded(tree: Tree) -> None:
    """Rows can differ in their gaps, and yet be duplicates in every cell that they share."""
    numeric = tree.modelled.table.numeric
    # A refitted height only approaches zero.
    vanishing = (tree.heights > 0) & (tree.heights < 1e-20)
    for step in np.flatnonzero(~(tree.log_factors < np.inf) | vanishing)[:1]:
        left, right = (tree.rows_under(node) for node in tree.children[step])
        for row in left:
            for other in right[(numeric[right] == numeric[row]).any(axis=1)]:
                raise duplicate_error(tree.table, row, other)
