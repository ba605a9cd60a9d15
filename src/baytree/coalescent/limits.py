"""The largest tables that each method takes. Past these, a fit is refused before it starts."""

from baytree._core.limits import check_limit

MOST_ROWS = 10_000_000
"""Where time is near n log n: the default method, and `FEW_COLUMNS` complete numeric columns."""

FEW_COLUMNS = 4

MOST_ROWS_QUADRATIC = 1_000_000
"""For Rate1 and MinDuration on any other table."""

MOST_ROWS_MAXPROB = 20_000
"""MaxProb holds a bound for every pair."""

MOST_ROWS_BHC = 100_000

MOST_CELLS = 250_000_000
"""Rows times columns, where a categorical column counts once for each category."""


def check_rows(n_rows: int, most: int, method: str) -> None:
    """Refuse a table with more rows than a method's limit."""
    other = "use the default method of fit, or " if most < MOST_ROWS else ""
    remedy = f"{other}fit a sample of the rows and place the rest"
    check_limit(n_rows, most, f"rows for {method}, on a table like this,", remedy)


def check_cells(n_rows: int, n_numeric: int, n_states: int) -> None:
    """Refuse a table whose messages would not fit in memory."""
    what = f"cells ({n_rows:,} rows of {n_numeric:,} numeric columns and {n_states:,} categories)"
    remedy = "use fewer rows or columns, or merge rare categories"
    check_limit(n_rows * (n_numeric + n_states), MOST_CELLS, what, remedy)
