"""The largest tables that each method takes. Past these, a fit is refused before it starts."""

from baytree._core.errors import InputError

MOST_ROWS = 10_000_000
"""For complete numeric tables of up to `FEW_COLUMNS` columns, where time is near n log n."""

FEW_COLUMNS = 4

MOST_ROWS_QUADRATIC = 1_000_000
"""For Rate1, MinDuration and the default method on any other table."""

MOST_ROWS_MAXPROB = 20_000
"""MaxProb holds a bound for every pair."""

MOST_ROWS_BHC = 100_000

MOST_CELLS = 250_000_000
"""Rows times columns, where a categorical column counts once for each category."""


def check_rows(n_rows: int, most: int, method: str) -> None:
    """Refuse a table with more rows than a method's limit."""
    if n_rows > most:
        other = "use method='rate1', or " if most < MOST_ROWS_QUADRATIC else ""
        raise InputError(
            f"{n_rows:,} rows is past the limit of {most:,} for {method} on a table like this; "
            f"{other}fit a sample of the rows and place the rest"
        )


def check_cells(n_rows: int, n_numeric: int, n_states: int) -> None:
    """Refuse a table whose messages would not fit in memory."""
    if n_rows * (n_numeric + n_states) > MOST_CELLS:
        raise InputError(
            f"{n_rows:,} rows of {n_numeric:,} numeric columns and {n_states:,} categories in all "
            f"is past the limit of {MOST_CELLS:,} cells; use fewer rows or columns, or merge rare "
            "categories"
        )
