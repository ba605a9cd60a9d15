"""Remarks and totals below a table. A row counts as a total only if its numbers prove it."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from baytree._core.errors import InputError
from baytree.data.columns import Column, Source, text_column
from baytree.data.numerals import as_numbers, is_number
from baytree.io.tables.headers import Row, filled, is_lone_text

_SUM = r"(grand )?tota+l[es]?|sum(a|me)?|somm[ae]|gesamt\w*|all"
_MEAN = r"mean|average|avg|mittelwert|moyenne|m[eé]dia|promedio"
_OTHER = r"median|min(imum)?|max(imum)?|s\.?[de]\.?m?|st\w*\.? ?(dev\w*|error)|std|var\w*|n|count"
_STATISTIC = re.compile(rf"(?i)(?:(?P<sum>{_SUM})|(?P<mean>{_MEAN})|{_OTHER}):?")


def is_remark(row: Row) -> bool:
    """Whether a row is a lone phrase. A lone word may name a row whose cells are all missing."""
    return is_lone_text(row) and re.search(r"\S \S|:", "".join(row)) is not None


def is_named_statistic(row: Row) -> bool:
    """Whether a row holds numbers after a word such as Total, Mean or SD."""
    name, *cells = [cell.strip() for cell in row if cell.strip()]
    return _STATISTIC.fullmatch(name) is not None and any(map(is_number, cells))


def is_bare_numbers(row: Row) -> bool:
    """Whether a row holds only numbers after a blank cell, as a spreadsheet's AutoSum leaves it."""
    return not row[0].strip() and filled(row) > 1 and all(map(is_number, filter(str.strip, row)))


def is_summary(row: Row, columns: Sequence[Column], source: Source) -> bool:
    """Whether the row's numbers are the sums or the means of `columns`, as its name says."""
    sums, means = [], []
    for cell, column in zip(row, columns, strict=False):
        with suppress(InputError):
            (value,) = as_numbers(text_column(None, [cell], np.zeros(1, np.int32)), source)
            numbers = as_numbers(column, source)
            if len(numbers := numbers[~np.isnan(numbers)]) > 1 and not np.isnan(value):
                decimals = re.search(r"[.,](\d+)\D*$", cell)
                slack = 0.51 * 10.0 ** -len(decimals[1] if decimals else "") + 1e-3 * abs(value)
                sums.append(abs(numbers.sum() - value) <= slack and value not in numbers)
                means.append(abs(numbers.mean() - value) <= slack and len(numbers) > 2)
    name = _STATISTIC.fullmatch(next(filter(None, map(str.strip, row))))
    if name is None:
        return len(sums) > 1 and all(sums)
    if name["mean"]:
        return 2 * sum(means) > len(means)
    return bool(name["sum"]) and any(sums)
