"""The one way to refuse work that is too large."""

from baytree._core.errors import InputError


def check_limit(amount: float, most: float, what: str, remedy: str = "") -> None:
    """Refuse if `amount` of `what`, a plural such as "rows", is more than `most`.

    >>> check_limit(12_000, 10_000, "bins", "give fewer")
    Traceback (most recent call last):
    baytree.InputError: 12,000 bins are past the limit of 10,000; give fewer
    """
    if amount > most:
        advice = f"; {remedy}" if remedy else ""
        raise InputError(f"{round(amount):,} {what} are past the limit of {round(most):,}{advice}")
