"""The ensemble: Rate1 trees on randomly reweighted columns, each with a mixture grown from it."""

from concurrent.futures import Executor
from functools import partial

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.progress import Report
from baytree._core.threads import parallel_map
from baytree.coalescent import linkages
from baytree.coalescent.default.metric import Metric
from baytree.coalescent.default.mixtures import Mixture, fit_mixture
from baytree.coalescent.default.points import Space
from baytree.coalescent.greedy.rate1 import rate1
from baytree.coalescent.model.preparation import prepare

_CLUSTER_COUNTS = (2, 3, 4, 5, 6, 8, 11, 15) * 2
_FEWEST_ROWS_FOR_THREADS = 500  # Below this the time goes to Python, which threads only slow.


def grow_members(
    space: Space,
    points: Floats,
    metric: Metric,
    rng: np.random.Generator,
    executor: Executor | None,
) -> list[tuple[Ints, Mixture]]:
    """Each member's tree and mixture. All that is random is drawn here, wherever they then run."""
    weights = rng.exponential(size=(len(_CLUSTER_COUNTS), space.columns[-1] + 1))
    views = [points @ (np.sqrt(each)[space.columns, None] * metric.to_view) for each in weights]
    grow = partial(_grow, space, points @ metric.axes, metric.rounding, metric.learned)
    tasks = zip(views, _CLUSTER_COUNTS, strict=True)
    if executor is None and len(points) < _FEWEST_ROWS_FOR_THREADS:
        return list(map(grow, tasks))
    return parallel_map(grow, tasks, executor)


def _grow(
    space: Space, components: Floats, rounding: Floats, learn: bool, task: tuple[Floats, int]
) -> tuple[Ints, Mixture]:
    view, n_clusters = task
    children = greedy_tree(space, view)
    # A greedy tree's last merges may add single outliers, so its largest are undone instead.
    sizes = linkages.layout(children)[0][len(view) :]
    undone = np.argsort(-sizes, kind="stable")[: n_clusters - 1]
    roots = np.setdiff1d(children[undone], len(view) + undone, assume_unique=True)
    clusters = linkages.clusters_under(children, roots)
    return children, fit_mixture(components, clusters, rounding, learn_shape=learn)


def greedy_tree(space: Space, view: Floats, report: Report = lambda share: None) -> Ints:
    """The Rate1 tree of the directions of some points."""
    return rate1(prepare(space.directions(view), scale="shared"), report=report)[0]
