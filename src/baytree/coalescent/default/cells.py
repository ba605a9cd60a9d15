"""Gather the rows of a large table into k-means cells, which then stand for them."""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import vector_kernel
from baytree._core.progress import Report
from baytree._core.slicing import WORK_PER_SLICE, slices
from baytree._core.threads import n_threads, parallel_map
from baytree.coalescent.default.design import Design

_ROWS_PER_SEED = 12
_SEEDING_ROUNDS = 16
_CELLS_IN_CACHE = 2**17


def find_cells(points: Floats, rng: np.random.Generator, design: Design, report: Report) -> Ints:
    """Each point's cell, counting from 0.

    Centres are seeded on a sample, in proportion to squared distance from those before them, and
    moved to their cells' means. Since the draws or the sample can miss a rare cluster, the farthest
    points of the sample, and then of all, seed a few more.
    """
    size = min(len(points), _ROWS_PER_SEED * design.n_cells)
    sample = _Nearest(points[rng.choice(len(points), size, replace=False)])
    for _ in range(_SEEDING_ROUNDS):
        # The winners of a race of exponential clocks are a weighted draw without replacement.
        sample.seed(sample.squares / rng.exponential(size=size), design.n_cells // _SEEDING_ROUNDS)
    # In many dimensions a mean is nearer than any row, so no later seed could part two groups.
    sample.seed(sample.squares, design.n_far_cells)
    sums = np.zeros((sample.n_centres, points.shape[1]))
    _add_up(sample.points, sample.cells, sums)
    counts = np.bincount(sample.cells, minlength=len(sums))

    whole = _Nearest(points)
    whole.offer(sums[counts > 0] / counts[counts > 0, None], report)
    for _ in range(2):
        whole.seed(whole.squares, design.n_far_cells)
    return np.cumsum(np.bincount(whole.cells) > 0)[whole.cells] - 1


class _Nearest:
    """For each point, the nearest of the centres so far."""

    def __init__(self, points: Floats) -> None:
        self.points, self.n_centres = points, 0
        self.cells, self.squares = np.zeros(len(points), np.int64), np.full(len(points), 1e30)

    def seed(self, scores: Floats, count: int) -> None:
        """Add centres at the points of highest score."""
        if count := min(count, int(np.count_nonzero(scores))):
            self.offer(self.points[np.sort(np.argpartition(scores, -count)[-count:])])

    def offer(self, centres: Floats, report: Report | None = None) -> None:
        """Add these centres."""
        centres = centres.astype(self.points.dtype)
        slopes = np.vstack([-2 * centres.T, np.einsum("ij,ij->i", centres, centres)])
        length = max(64, _CELLS_IN_CACHE // max(slopes.shape))

        def search(rows: range) -> None:
            block = np.ones((length, len(slopes)), slopes.dtype)
            scores = np.empty((length, len(centres)), slopes.dtype)
            for part in slices(rows.stop, start=rows.start, budget=length):
                some = self.points[part]
                block[: len(some), :-1] = some
                best = np.matmul(block, slopes, out=scores).argmin(axis=1)
                state = self.cells[part], self.squares[part]
                _keep_nearer(some, centres, best, self.n_centres, *state)

        tasks = [range(s.start, s.stop) for s in slices(len(self.points), budget=8 * length)]
        budget = 16 * WORK_PER_SLICE * n_threads()
        for batch in slices(
            len(tasks), 8 * length * slopes.size // 4, budget=budget, report=report
        ):
            parallel_map(search, tasks[batch])
        self.n_centres += len(centres)


@vector_kernel
def _keep_nearer(
    points: Floats, centres: Floats, best: Ints, first: int, cells: Ints, squares: Floats
) -> None:
    for point in range(len(points)):
        square = 0.0
        for column in range(points.shape[1]):
            square += (points[point, column] - centres[best[point], column]) ** 2
        if square < squares[point]:
            cells[point], squares[point] = first + best[point], square


@vector_kernel
def _add_up(points: Floats, cells: Ints, sums: Floats) -> None:
    for point in range(len(points)):
        for column in range(points.shape[1]):
            sums[cells[point], column] += points[point, column]
