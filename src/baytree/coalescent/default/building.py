"""The tree that `fit` builds when no method is named.

One greedy tree never mends an early mistake, and trusts the model's metric. So several judges say
how far apart each two rows are, average link follows their sum, and the coalescent then supplies
the heights. The judges fail on different tables, which is what makes their sum dependable.
"""

from concurrent.futures import Executor

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.progress import Report
from baytree.coalescent.default.averaging import add_log_sizes, average_link
from baytree.coalescent.default.groups import Groups
from baytree.coalescent.default.members import greedy_tree, grow_members
from baytree.coalescent.default.metric import Metric, learn_metric
from baytree.coalescent.default.mixtures import mixture_distances
from baytree.coalescent.default.neighbours import neighbour_ranks, walk_distances
from baytree.coalescent.default.outliers import tame
from baytree.coalescent.default.points import Space, as_points
from baytree.coalescent.greedy.duplicates import join_duplicates
from baytree.coalescent.model.learning import Learn
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.tree import Tree, complete

# With more distinct rows than the first number, one greedy pass leaves the second for the judges.
_MOST_JUDGED, _GROUPS_OF_A_LARGE_TABLE = 3000, 1000
_ROWS_FOR_UNIT_WALKS = 300
_CELLS_TO_REFIT = 10_000_000


def default_tree(
    modelled: ModelledTable,
    *,
    learn: Learn,
    rng: np.random.Generator,
    executor: Executor | None,
    report: Report,
) -> Tree:
    """The judges' tree, with its heights and parameters refitted."""
    learns_metric = bool(learn) and not (modelled.brownian_given or modelled.mutation_given)
    children = _merges(modelled, learns_metric, rng, executor, lambda share: report(0.7 * share))
    n_cells = modelled.n_rows * (1 + len(modelled.diffusing) + len(modelled.equilibrium))
    return complete(
        modelled,
        children,
        "auto",
        learn=learn,
        most_passes=min(max(_CELLS_TO_REFIT // n_cells, 20), 60),
        report=lambda share: report(0.7 + 0.3 * share),
    )


def _merges(
    modelled: ModelledTable,
    learn: bool,
    rng: np.random.Generator,
    executor: Executor | None,
    report: Report,
) -> Ints:
    twins = join_duplicates(*modelled.cells())
    if len(twins) == modelled.n_rows - 1:
        return twins
    space, points = as_points(tame(modelled), rng)
    metric, groups = learn_metric(space, points, rng, learn=learn), Groups(points, rng)
    groups.merge(twins)
    spent = 0.0
    if len(groups) > _MOST_JUDGED:
        spent = 0.8
        lower = greedy_tree(
            space, groups.points @ metric.to_view, lambda part: report(spent * part)
        )
        groups.merge(lower[: len(groups) - _GROUPS_OF_A_LARGE_TABLE])
    distances = _judge(
        space, groups.points, metric, rng, executor, lambda part: report(spent + (1 - spent) * part)
    )
    groups.merge(average_link(distances, groups.sizes))
    return groups.children


def _judge(
    space: Space,
    points: Floats,
    metric: Metric,
    rng: np.random.Generator,
    executor: Executor | None,
    report: Report,
) -> Floats:
    """The sum of the judges' distances.

    The square root lets plain angles settle the first merges, which they judge best. The judges of
    large clusters are squared, which all but silences them on close pairs.
    """
    plain = space.cosine_distances(points)
    learned = space.cosine_distances(metric.whole_view(points))
    ranks = neighbour_ranks(plain + learned)
    total = 3 * np.sqrt(plain) + 2 * learned
    report(0.2)

    # The more rows there are, the more truly their graph follows the clusters.
    trust = max(1.0, len(points) / _ROWS_FOR_UNIT_WALKS) ** 1.5
    total += trust * walk_distances(ranks, reach=3, n_doublings=4) ** 2
    report(0.4)
    total += trust * walk_distances(ranks, reach=10, n_doublings=3) ** 2
    report(0.6)

    trees, mixtures = zip(*grow_members(space, points, metric, rng, executor), strict=True)
    log_sizes = np.zeros_like(total)
    for children in trees:
        add_log_sizes(log_sizes, children, 1 / len(trees))
    total += log_sizes**2 + mixture_distances(mixtures) ** 2
    report(0.9)
    # Rounding can leave the two halves unequal, and a chain of nearest neighbours needs them equal.
    return np.minimum(total, total.T)  # type: ignore[no-any-return]
