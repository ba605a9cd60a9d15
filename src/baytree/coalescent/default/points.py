"""The rows of a table as points, between which angles and distances can be taken."""

from dataclasses import dataclass, replace

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.default.neighbours import confinement
from baytree.coalescent.imputation.gaussian_fill import Gaussian
from baytree.coalescent.model.modelled_table import ModelledTable, state_counts
from baytree.data.table import MISSING

_ROWS_FOR_STEPS, _ROWS_FOR_LIFT = 1000, 400
_HIGH_LIFT = 1.5
_GAINS = 1.005, 1.045  # The gains in confinement over which the viewpoint rises


@dataclass(frozen=True)
class Space:
    """Centred coordinates: one for a numeric column, and one for each category of the others."""

    columns: Ints  # The column of the model that each coordinate comes from
    rounding: Floats  # Variance that a coordinate keeps, even among rows that agree on it
    lift: float  # The height of the viewpoint, in typical radii of the points

    def directions(self, points: Floats) -> Floats:
        """Unit vectors to the points, from a viewpoint above their centre.

        From a low one, only a row's direction from the centre counts. From a high one, angles are
        nearly distances.
        """
        squares = np.einsum("ij,ij->i", points, points)
        height = self.lift * np.sqrt(squares.mean()) or 1.0
        lifted = np.column_stack([points, np.full(len(points), height)])
        return lifted / np.sqrt(squares + height**2)[:, None]  # type: ignore[no-any-return]

    def cosine_distances(self, points: Floats) -> Floats:
        """One less the cosine between each two `directions`, in float32."""
        directions = self.directions(points)
        # Centring leaves differences as they are, and spares small ones a cancellation.
        directions -= directions.mean(axis=0)
        products = directions @ directions.T
        halves = products.diagonal() / 2
        products -= halves
        distances = np.subtract(halves[:, None], products, out=np.empty(products.shape, np.float32))
        return np.maximum(distances, 0, out=distances)


def as_points(modelled: ModelledTable, rng: np.random.Generator) -> tuple[Space, Floats]:
    """The rows in the model's own units. An inner product is its expectation over the gaps."""
    table, owners = (
        modelled.table,
        np.repeat(np.arange(len(modelled.rates)), np.diff(modelled.starts)),
    )
    seen, sizes = table.codes != MISSING, np.sqrt(modelled.rates)[owners]
    categorical = modelled.indicators(table.codes)
    categorical -= state_counts(table) / np.maximum(seen.sum(axis=0), 1)[owners]
    categorical *= sizes
    categorical *= seen[:, owners]
    points = np.hstack([_numeric_points(modelled), categorical])

    # Without this, a column of few values would seem to split the rows perfectly.
    some = rng.choice(len(points), min(len(points), _ROWS_FOR_STEPS), replace=False)
    steps = np.append(_usual_steps(modelled.standardise(table.numeric[some])), sizes)
    rounding = np.minimum(steps**2 / 4, 2 * points[some].var(axis=0))
    n_numeric = len(modelled.diffusing)
    columns = np.append(np.arange(n_numeric), n_numeric + owners)
    # With many columns, a row's distance from the centre is mostly noise. With few, it is not.
    space = Space(columns, rounding, lift=min(0.05 + 13.5 / modelled.n_columns**2, 3.0))
    return _lift_if_clearer(space, points[some[:_ROWS_FOR_LIFT]]), points


def _numeric_points(modelled: ModelledTable) -> Floats:
    points, variances = modelled.whiten(modelled.table.numeric)
    missing = np.isinf(variances)
    if (missing.any(axis=1) & ~missing.all(axis=1)).any():
        gaussian = Gaussian(np.where(missing, np.nan, points))
        points = np.where(missing, 0.0, points - gaussian.mean)
        points += gaussian.regress(missing, points[None])[0][0]
    return points


def _lift_if_clearer(space: Space, points: Floats) -> Space:
    """Raise the viewpoint if that shows tighter clusters, as when some lie behind others."""
    if space.lift >= _HIGH_LIFT:
        return space
    low, high = (
        confinement(replace(space, lift=lift).cosine_distances(points))
        for lift in (space.lift, _HIGH_LIFT)
    )
    return replace(space, lift=float(np.interp(high / low, _GAINS, [space.lift, _HIGH_LIFT])))


def _usual_steps(cells: Floats) -> Floats:
    """The median gap between each column's distinct values."""
    gaps = np.diff(np.sort(cells, axis=0), axis=0)
    gaps = np.sort(np.where(gaps > 0, gaps, np.inf), axis=0)
    median = gaps[np.isfinite(gaps).sum(axis=0) // 2, np.arange(gaps.shape[1])]
    return np.where(np.isfinite(median), median, 0.0)
