"""Every constant that shapes the default tree.

`python -m verification default.ablations` shows what each part is worth.
"""

from typing import NamedTuple


class Design(NamedTuple):
    """The defaults are the design. Other values serve tests and ablations."""

    # points.py
    category_weight: float = 1.5
    """At 2, an even two-way category would have the variance of a numeric column."""
    most_category_weight: float = 24.0
    """About what a category can rise to, among many numeric columns that bear it out."""
    narrowest_bulk: float = 0.6
    """A column is stretched until the bulk of its values has this deviation, if it has less."""
    n_donors: int = 11
    """The rows whose categories fill a row's gaps."""
    rounding: float = 0.25
    """The variance left among rows that agree on a column, in squares of its usual step."""

    # view.py
    n_axes: int = 40
    """The principal components in which the metric and the mixtures are learned."""
    learned_share: float = 0.8
    """Of a squared distance, the part that is in the learned metric. At 0, mixtures are round."""
    lift: tuple[float, float] = (0.2, 13.5)
    """Rows that spread in d dimensions are seen from a + b / d^2 typical radii above."""
    bulk_radius: float = 2.0
    """In typical radii. Further out, rows keep their distance."""

    # graph.py
    n_neighbours: int = 30
    reach: int = 6
    """An edge's weight falls off over about this many neighbours."""
    rank_share: float = 0.3
    """Of that fall, the part that goes by rank, and not by distance."""
    smallest_group: int = 8
    """So many rows together are a group, however far from the rest. Half as many are strays."""
    grain: float = 10.0
    """No step is a gap unless its square is well over this many times the largest rounding."""
    stranger: float = 3.0
    """To a row, one is a stranger past this many times its usual squared distance to neighbours."""

    # linking.py
    draft_distance_power: float = 0.5
    distance_power: float = 2.0
    """For each dimension that the rows fill, beyond those of a line or a sheet."""
    size_power: tuple[float, float] = (1.0, 0.1)
    """In any dimension, and for each further one."""

    # mixtures.py
    cluster_counts: tuple[int, ...] = (2, 3, 5, 8, 13, 21)
    starts: tuple[str, ...] = ("draft", "random")
    n_rounds: int = 12
    mixture_weight: float = 2.0
    """Rows that no mixture puts together are further apart by this many mean squared distances."""

    # cells.py
    most_points: int = 5000
    """A table with more rows is first gathered into cells."""
    n_cells: int = 2000
    n_far_cells: int = 64
    """Further cells, for the rows that lie farthest from the others."""
