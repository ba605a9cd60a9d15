"""Remarks and totals below a table. A row counts as a total only if its numbers prove it."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice

import numpy as np

from baytree._core.errors import InputError
from baytree.data.columns import Column, Source, text_column
from baytree.data.file_cells import Row
from baytree.data.numerals import as_numbers, is_number
from baytree.io.tables.headers import filled

_SUM = r"(grand )?tota+l[es]?|sum(a|me)?|somm[ae]|gesamt\w*|all"
_MEAN = r"mean|average|avg|mittelwert|moyenne|m[eé]dia|promedio"
_OTHER = r"median|min(imum)?|max(imum)?|s\.?[de]\.?m?|st\w*\.? ?(dev\w*|error)|std|var\w*|n|count"
_STATISTIC = rf"(?i)(?:(?P<sum>{_SUM})|(?P<mean>{_MEAN})|{_OTHER}):?"
_SURE_REMARK = (
    r"(?i)\s*([*(©†#`]|(source|note|export|generat|print|creat|end|page)).*|.*:.*|(\S+ ){3}.+"
)
_CREDIT = r"(?i)\W*(data )?(source|note|quelle|fuente)s?: .+"
_MOST_REMARKS = 60

LastRows = Iterable[tuple[int, Row]]
"""Rows and their offsets, from the last one backwards."""


def rows_end(
    last_rows: LastRows, stop: int, is_lone: Callable[[Row], bool]
) -> tuple[int, list[str]]:
    """Where the rows end, and the remarks that follow them.

    A lone phrase may also name a row whose cells are missing, as "site B" does. So it is a remark
    only below a blank row, if it is a credit, or if it has no delimiter and reads as one.
    """
    remarks: list[str] = []
    lone: list[str] = []
    for begin, row in last_rows:
        if filled(row):
            if not is_lone(row) or len(remarks) + len(lone) == _MOST_REMARKS:
                break
            lone.append("".join(row).strip())
        if not filled(row) and lone and not any(re.search(r"\S \S|:", text) for text in lone):
            break
        if not filled(row) or re.fullmatch(_SURE_REMARK if len(row) == 1 else _CREDIT, row[0]):
            stop, remarks, lone = begin, remarks + lone, []
    return stop, remarks[::-1]


def totals_start(last_rows: LastRows, stop: int, sample: list[Row]) -> int:
    """Where the closing rows that may be totals begin."""
    start = stop
    for begin, row in islice(last_rows, 10):
        is_named = not filled(row) or (_statistic(row) and any(map(is_number, row)))
        if not is_named and not (start == stop and _may_be_sums(row, sample)):
            break
        start = begin
    return start


def is_named_total(row: Row) -> bool:
    return bool(filled(row) and (name := _statistic(row)) and name["sum"])


def _statistic(row: Row) -> re.Match[str] | None:
    return re.fullmatch(_STATISTIC, next(filter(None, map(str.strip, row))))


def _may_be_sums(row: Row, sample: list[Row]) -> bool:
    """Whether a row has numbers after a blank cell, as AutoSum leaves it, or an outsized one."""
    numbers = {at: _size(cell) for at, cell in enumerate(row[:24]) if is_number(cell)}
    above = [other for other in sample[:20] if other != row and len(other) == len(row)]
    if not numbers or not above or not row[0].strip():
        return bool(numbers)
    return any(size > 3 * max(_size(row[at]) for row in above) for at, size in numbers.items())


def _size(cell: str) -> float:
    """Roughly, whatever the notation."""
    with suppress(ValueError):
        return float(np.nan_to_num(abs(float(cell))))
    return float("0" + re.sub(r"\D", "", re.sub(r"[.,](\d\d?|\d{4,})\D*$", "", cell)))


def is_summary(row: Row, columns: dict[int, Column], source: Source) -> bool:
    """Whether the row's numbers are the sums or the means of `columns`, as its name says."""
    sums, means, exact = [], [], []
    for at, column in columns.items():
        cell = "".join(row[at : at + 1])
        with suppress(InputError):
            (value,) = as_numbers(text_column(None, [cell], np.zeros(1, np.int32)), source)
            numbers = as_numbers(column, source)
            if len(numbers := numbers[~np.isnan(numbers)]) > 1 and not np.isnan(value):
                decimals = re.search(r"[.,](\d+)\D*$", cell)
                rounding = 0.51 * 10.0 ** -len(decimals[1] if decimals else "")
                slack, miss = rounding + 1e-3 * abs(value), abs(numbers.sum() - value)
                sums.append(miss <= slack and value not in numbers)
                means.append(abs(numbers.mean() - value) <= slack and len(numbers) > 2)
                is_close = miss <= rounding * len(numbers) ** 0.5 + 1e-9 * abs(value)
                exact.append(sums[-1] and is_close and abs(value) > 3 * np.abs(numbers).max())
    if name := _statistic(row):
        return 2 * sum(means) > len(means) if name["mean"] else bool(name["sum"]) and any(sums)
    # With no word to say so, chance must be ruled out.
    is_bare = not row[0].strip() and len(sums) > 1
    return bool(sums) and all(sums) and (is_bare or any(exact))
