"""The tree that `fit` builds when no method is named.

1. `points`: rows become points, with categories weighed against numbers.
2. `view`: points become directions, in a learned metric.
3. Identical rows are joined. In a large table, so are those of each of the `cells`, by `ward`.
4. `graph`: what is left is joined to its nearest neighbours.
5. `linking` along the graph drafts a tree, whose cuts help to start `gaussian_borders`.
6. `linking` again, now heeding the mixtures too, gives the tree.
7. Its merges across `wide_gaps` are put last.

The coalescent then supplies the heights. `design` holds the constants.
"""

from concurrent.futures import Executor

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.blas import one_blas_thread
from baytree._core.progress import Report
from baytree._core.slicing import slices
from baytree._core.threads import n_threads, parallel_map
from baytree.coalescent.default.design import Design
from baytree.coalescent.default.gaussian_borders import memberships
from baytree.coalescent.default.graph import Groups, neighbour_graph
from baytree.coalescent.default.linking import Rule, link
from baytree.coalescent.default.points import Points, weighed_columns
from baytree.coalescent.default.view import View
from baytree.coalescent.default.wide_gaps import widest_last
from baytree.coalescent.greedy.duplicates import join_duplicates
from baytree.coalescent.limits import FEW_COLUMNS
from baytree.coalescent.model.modelled_table import ModelledTable

_ROWS_TO_LEARN_FROM = 1000  # Or all, up to twice as many, so that the seed has no say


@one_blas_thread()
def default_merges(
    modelled: ModelledTable,
    *,
    learn_metric: bool = True,
    rng: np.random.Generator,
    executor: Executor | None = None,
    report: Report = lambda share: None,
    design: Design = Design(),  # noqa: B008
) -> Ints:
    """The children (n - 1, 2) of the merges, in order."""
    n_rows = modelled.n_rows
    if not modelled.weights.any():  # No column tells any two rows apart.
        return join_duplicates(*modelled.cells())
    modelled = weighed_columns(modelled)
    # Whitening would undo the user's weights.
    if not learn_metric or np.ptp(modelled.weights):
        design = design._replace(learned_share=0.0)
    size = n_rows if n_rows <= 2 * _ROWS_TO_LEARN_FROM else _ROWS_TO_LEARN_FROM
    sample = np.sort(rng.choice(n_rows, size, replace=False))
    points = Points(modelled, sample, design)
    view = View(points.sample, points.rounding, design)
    if n_rows <= design.most_points:
        spent = 0.1
        lower, nodes, groups = _join_twins(modelled, points, view)
    else:
        spent = 0.9
        lower, nodes, groups = _join_cells(
            n_rows, points, view, rng, design, lambda share: report(spent * share)
        )
    report(spent)
    if len(nodes) == 1:
        return lower

    # Shuffled, so that ties are never settled by how the table happens to be sorted.
    mixed = rng.permutation(len(nodes))
    groups = Groups(*(each[mixed] for each in groups))
    upper = _link_groups(groups, view, points.numeric_share, executor, design)
    nodes = np.append(nodes[mixed], n_rows + len(lower) + np.arange(len(upper)))
    report(1.0)
    return np.vstack([lower, nodes[upper]])


def _link_groups(
    groups: Groups, view: View, numeric_share: float, executor: Executor | None, design: Design
) -> Ints:
    graph, groups = neighbour_graph(
        groups, design, design.grain * np.linalg.eigvalsh(view.rounding)[-1]
    )
    draft = link(groups, graph, Rule())

    # Among categories, a row's distance from the mean says only how rare its values are.
    components = view.components(groups.means, numeric_share * design.sees_spread)
    within = np.average(groups.spreads, weights=groups.sizes) / len(view.axes)
    rounding = view.rounding + within * np.eye(len(view.rounding))
    shares = memberships(components, groups.sizes, rounding, draft, executor, design)

    # Few rows in many dimensions make poor neighbours and mixtures, so plain distance takes over.
    doubt = 1 + (design.rows_per_axis * components.shape[1] / len(components)) ** 2
    power = design.distance_power * graph.thickness * doubt
    rule = Rule(power, design.size_power, design.mixture_weight / doubt)
    return widest_last(link(groups, graph, rule, shares), groups, design)


def _join_twins(modelled: ModelledTable, points: Points, view: View) -> tuple[Ints, Ints, Groups]:
    """The merges of identical rows, the nodes that they leave, and those as groups."""
    twins, n_rows = join_duplicates(*modelled.cells()), modelled.n_rows
    rows, sizes = list(range(n_rows)), [1.0] * n_rows
    for left, right in twins.tolist():
        rows.append(rows[left])
        sizes.append(sizes[left] + sizes[right])
    nodes = np.setdiff1d(np.arange(len(rows)), twins, assume_unique=True)
    means = view.of(points.of(np.array(rows)[nodes]))
    return twins, nodes, Groups(means, np.array(sizes)[nodes], np.zeros(len(nodes)))


def _join_cells(
    n_rows: int,
    points: Points,
    view: View,
    rng: np.random.Generator,
    design: Design,
    report: Report,
) -> tuple[Ints, Ints, Groups]:
    """As `_join_twins`, for the rows of each cell."""
    from baytree.coalescent.default.cells import find_cells
    from baytree.coalescent.default.ward import join_cells

    # From a median, so that an outlier costs the other rows no precision. In few dimensions cells
    # are too narrow for float32 products.
    origin = np.median(view.of(points.sample), axis=0)
    kind = np.float64 if len(origin) <= 1 + FEW_COLUMNS else np.float32
    directions: Floats = np.empty((n_rows, len(origin)), kind)

    def fill(part: slice) -> None:
        np.subtract(view.of(points.of(part)), origin, out=directions[part])

    parts = list(slices(n_rows, max(len(origin), 16), budget=2**17))
    for batch in slices(len(parts), budget=16 * n_threads()):
        parallel_map(fill, parts[batch])
        report(0.2 * batch.stop / len(parts))
    cells = find_cells(directions, rng, design, lambda share: report(0.2 + 0.5 * share))
    merges, nodes, groups = join_cells(directions, cells, lambda share: report(0.7 + 0.3 * share))
    return merges, nodes, groups._replace(means=groups.means + origin)
