"""The error of numbers that are equal, as rounded cells and repeated rows are.

Taken as exact, ties would reward a tree without limit. They would drive the noise to zero, and trap
a chain in whichever tree first fitted them.
"""

import numpy as np

from baytree._core.arrays import Bools, Floats

_ROWS_SAMPLED = 100
_MOST_FOR_COPIES = 0.25  # Of a column's variance. With few distinct rows, the nearest is far.


def tie_variances(numeric: Floats) -> tuple[Floats, Bools]:
    """For each cell of some standardised columns, and whether each row has a copy.

    A value that a share p of the other rows hold has an error of p deviations, and so tells at most
    log(1 / p), just as a category does. Copies of a whole row are as unsure as rows are apart.
    """
    variances = np.zeros_like(numeric)
    for cells, found in zip(numeric.T, variances.T, strict=True):
        seen = ~np.isnan(cells)
        _, values, counts = np.unique(cells[seen], return_inverse=True, return_counts=True)
        found[seen] = ((counts[values] - 1) / max(len(values) - 1, 1)) ** 2 * cells[seen].var()
    distinct, rows, counts = np.unique(
        np.nan_to_num(numeric), axis=0, return_inverse=True, return_counts=True
    )
    has_copy = (counts[rows.ravel()] > 1) & (len(distinct) > 1)
    if has_copy.any():
        least = min(_nearest_gap(distinct) / 2, _MOST_FOR_COPIES)
        variances = np.maximum(variances, least * has_copy[:, None])
    return variances, has_copy


def _nearest_gap(distinct: Floats) -> float:
    """The mean square by which a typical row differs from its nearest."""
    some = distinct[:: 1 + len(distinct) // _ROWS_SAMPLED]
    gaps = [np.partition(np.square(distinct - row).mean(axis=1), 1)[1] for row in some]
    return float(np.median(gaps))
