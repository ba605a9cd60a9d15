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
    """About what a category can rise to, in mean variances of numeric columns that bear it out."""
    clear_gap: float = 3.0
    """A column's unit leaves out gaps wider than this many deviations of what they part."""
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
    bulk_radius: float = 3.0
    """In interquartile ranges past the median radius. Further out, rows keep their distance."""

    # graph.py
    n_neighbours: int = 30
    reach: int = 6
    """An edge's weight falls off over about this many neighbours."""
    smallest_group: float = 3.0
    """So many rows close together are a group, however far from the rest. Fewer are strays."""
    grain: float = 10.0
    """No step is a gap unless its square is well over this many times the largest rounding."""
    stranger: float = 3.0
    """To a row, one is a stranger past this many times its usual squared distance to neighbours."""

    # linking.py
    distance_power: float = 3.0
    """For each dimension that the rows fill, beyond those of a line or a sheet."""
    size_power: float = 1.0
    rows_per_axis: float = 6.0
    """With only so many, the graph and the mixtures count half as much against plain distance."""

    # wide_gaps.py
    wide_gap: float = 3.5
    """A cluster is split only after any with an empty gap of this many of its deviations."""

    # gaussian_borders.py
    cluster_counts: tuple[int, ...] = (2, 3, 5, 8, 13, 21)
    starts: tuple[str, ...] = ("draft", "halves")
    n_rounds: tuple[int, int, int] = (3, 6, 2)
    """Of EM: with round clusters (from halvings only), with one shape, and each with its own."""
    mixture_weight: float = 2.0
    """Rows that no mixture puts together are further apart by this many mean squared distances."""
    sees_spread: bool = True
    """Whether mixtures see how far rows are from the mean, and not only in which direction."""

    # cells.py
    most_points: int = 5000
    """A table with more rows is first gathered into cells."""
    n_cells: int = 2000
    n_far_cells: int = 32
    """Further cells in each of three rounds, for the rows that lie farthest from the others."""
