"""Numbers and missing cells as people spell them."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.data.columns import Column, Source

NO_TOKEN = frozenset(["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "#N/A"])
"""A gap in a sequence, where "-", "." and "?" are ordinary symbols."""

NO_VALUE = NO_TOKEN.union(
    ["na", "N/a", "N.A.", "n.a.", "NAN", "-nan", "Null", "#NA", "#NULL!", "\\N"],
    ["#NV", "#N/B", "#N/D"],  # Excel's #N/A in other languages.
    ["missing", "Missing", "MISSING", "?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"],
)
"""A missing cell in any column of a file."""

NO_NUMBER = NO_VALUE.union(
    ["None", "Nan", "n.d.", "nd", "ND", "n/d", "..", "...", "---"],
    ["#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#WERT!", "#ZAHL!", "#BEZUG!", "#VALEUR!"],
    ["#NOMBRE!", "#¡DIV/0!", "#¡VALOR!", "#VALOR!", "#VALORE!", "#DEEL/0!", "#WAARDE!"],
)
"""A missing cell among numbers. "none" and "nil" are left out, since they may mean 0."""

# Beside these alone, NA is North America.
_REGIONS = frozenset("AF AN APAC APJ AS ASIA EMEA EU EUW JP KR LATAM MEA OC OCE ROW SA".split())  # noqa: SIM905

_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\u2019"
_UNITS = "%$€£¥"


def _pattern(point: str, comma: str) -> str:
    whole = rf"[1-9]\d{{0,2}}(?:[{comma}{_GROUPING}]\d{{3}})+|\d+"
    return rf"[-+]?(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?|[-+]?[iI]nf(?:inity)?"  # noqa: E501


_NUMBER = {".": re.compile(_pattern(".", ",")), ",": re.compile(_pattern(",", "."))}
_TO_PYTHON = {
    ".": str.maketrans("", "", "," + _GROUPING),
    ",": str.maketrans(",", ".", "." + _GROUPING),
}
_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_SHOWS_MARK = {
    mark: re.compile(rf"^(?!{_EITHER_WAY}$)(?=.*[.,])(?:{number.pattern})$", re.MULTILINE)
    for mark, number in _NUMBER.items()
}
_LIMIT = re.compile(r"(?:[<>]=?|[≤≥])\s*(?=[-+$€£]?[\d.,])")
_DURATION = re.compile(r"\d+(?::[0-5]\d){1,2}(?:[.,]\d+)?")
_PLAIN_CHARACTERS = str.maketrans("", "", "0123456789+-.eE\n")


def is_number(cell: str) -> bool:
    """Whether a cell is a number in either notation, or a limit such as "<0.5"."""
    if _NUMBER["."].fullmatch(cell):
        return True
    cell = _bare(cell.strip().lstrip("<>≤≥=").lstrip())
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def decimal_marks(lines: str) -> set[str]:
    """The decimal marks that some cell, one to a line, proves. "1,234" proves neither."""
    if "," not in lines and "." not in lines:
        return set()
    return {mark for mark, shown in _SHOWS_MARK.items() if shown.search(lines)}


def _bare(lines: str) -> str:
    """Cells without a percent or currency sign, and with an ordinary minus."""
    lines = lines.replace("\N{MINUS SIGN}", "-")
    if any(unit in lines for unit in _UNITS):
        lines = re.sub(rf"[^\S\n]?[{_UNITS}][^\S\n]?", "", lines)
    if "(" in lines or "-\n" in lines or lines.endswith("-"):  # As accountants write a minus.
        lines = re.sub(r"(?m)^(?:\(([\d.,]+)\)|([\d.,]*\d)-)$", r"-\1\2", lines)
    return lines


def _without_unit(lines: str) -> str:
    """Cells such as "9.5 kg" less the unit that most of them carry. Any other unit stays a word."""
    sample = lines[:4000]
    units = re.findall(r"(?m)^[-+]?(?:[\d.,]+ |\d+[.,]\d+)((?:°|[^\W\d_])[^\s\d]{0,7})$", sample)
    if 2 * len(units) <= sample.count("\n") + 1:
        return lines
    return re.sub(rf"(?m)(?<=\d) ?{re.escape(max(units, key=units.count))}$", "", lines)


def parse_numbers(column: Column, source: Source) -> Floats:
    """The number that each of a text column's values spells, as "<0.5" does 0.5, or else NaN."""
    lines = "\n".join(column.values)
    if not re.search(r"\n[^\w\n]*(?:\d|[iI]nf)", "\n" + lines):
        return np.full(len(column.values), np.nan)
    is_plain = source.decimal == "." and "." not in source.doubtful_marks
    if (is_plain or "." not in lines) and not lines.translate(_PLAIN_CHARACTERS):
        with suppress(ValueError):
            return np.array(column.values, float)
    if lines.count("\n") >= len(column.values):
        lines = "\n".join(value.replace("\n", "\\n") for value in column.values)
    lines = re.sub(f"(?m)^{_LIMIT.pattern}", "", lines)
    lines = _without_unit(_bare(lines))
    mark = _decimal_mark(column, lines, source)
    cells = np.array(lines.translate(_TO_PYTHON[mark]).split("\n"), object)
    cells[~np.fromiter(map(_NUMBER[mark].fullmatch, lines.split("\n")), bool, len(cells))] = np.nan
    numbers = cells.astype(float)
    _check_one_unit(column, numbers, source)
    return numbers


def _decimal_mark(column: Column, lines: str, source: Source) -> str:
    if not source.decimal_is_declared and len(marks := decimal_marks(lines)) == 1:
        return marks.pop()
    unproven = rf"(?m)^(?=.*[{source.doubtful_marks}]){_EITHER_WAY}$"
    if source.doubtful_marks and (doubtful := re.search(unproven, lines)):
        value = lines.count("\n", 0, doubtful.start())
        raise source.cell_error(
            int(np.argmax(column.codes == value)),
            column.name,
            f"{column.values[value]!r} may have a decimal mark or a thousands separator; "
            "give --decimal . or --decimal ,",
        )
    return source.decimal


def _check_one_unit(column: Column, numbers: Floats, source: Source) -> None:
    """Refuse 5% beside 0.05, and $5 beside €5."""
    text = "".join(column.values)
    units = [unit for unit in _UNITS if unit in text]
    if not units or np.isnan(numbers).any() or (len(units) == 1 and units != ["%"]):
        return
    lacking = np.array([units[0] not in value for value in column.values]) & (numbers != 0)
    if lacking.any():
        row = column.first_row(lacking)
        message = f"{column.values[column.codes[row]]!r} lacks the {units[0]} of other cells"
        raise source.cell_error(row, column.name, message)


def limit_sides(column: Column) -> Ints:
    """For each value: -1 if it is as "<0.5", 1 if as ">100", and otherwise 0."""
    if not re.search("[<>≤≥]", "".join(column.values)):
        return np.zeros(len(column.values), int)
    side = {"<": -1, "≤": -1, ">": 1, "≥": 1}
    return np.array([side.get(value[:1], 0) for value in column.values], int)


def are_durations(values: Sequence[str]) -> bool:
    """Whether all are as "3:25", and one such as "61:05" or "3:25.4" is no time of day."""
    if not all(map(_DURATION.fullmatch, values)):
        return False
    return (
        re.search(r"(?m)^(?:2[5-9]|[3-9]\d|\d{3,}):|^\d+:\d\d[.,]", "\n".join(values)) is not None
    )


def _seconds(duration: str) -> float:
    parts = reversed(duration.replace(",", ".").split(":"))
    return sum(float(part) * 60.0**place for place, part in enumerate(parts))


def number_column(column: Column, source: Source) -> Column:
    """A column's cells as finite numbers or NaN. Any word is an error."""
    if not column.is_numbers:
        column = _parsed_column(column, source)
    if declared := [float(word) for word in source.missing if re.fullmatch(r"-?\d+\.?\d*", word)]:
        # -999 is also -999.0, and the same number in Parquet.
        numbers = np.where(np.isin(column.numbers, declared), np.nan, column.numbers)
        column = replace(column, numbers=numbers)
    finite(column.name, column.numbers, source)
    return column


def _parsed_column(column: Column, source: Source) -> Column:
    if column.kind != "text":
        column = column.renamed([str(+v if isinstance(v, bool) else v) for v in column.values])
    column = column.without(NO_NUMBER | source.missing)
    if column.values and all(map(_DURATION.fullmatch, column.values)):
        return spread_numbers(column, np.array(list(map(_seconds, column.values))), source)
    return spread_numbers(column, parse_numbers(column, source), source)


def as_numbers(column: Column, source: Source) -> Floats:
    """The numbers of `number_column`, where a limit such as "<0.5" is of no use."""
    found = number_column(column, source)
    if found.bounds is not None:
        row = int(found.bounds[0, 0])
        message = f"{column.values[column.codes[row]]!r} is a limit; put a number in its place"
        raise source.cell_error(row, column.name, message)
    return found.numbers


def spread_numbers(column: Column, parsed: Floats, source: Source, otherwise: str = "") -> Column:
    """Spread the parsed values over the rows. `otherwise` adds a remedy for a word."""
    if (words := np.isnan(parsed)).any():
        row = column.first_row(words)
        word = column.values[column.codes[row]]
        remedy = f", or give {source.option('missing', word[:60])}" if source.name else ""
        if re.fullmatch(r"(?i)[<>≤≥].*|b[dq]l|b?lo[dq]", word):  # Such a cell is not just missing.
            remedy = ", giving its limit as in <0.5"
        if row == 0 and source.line_of and (above := source.line_of(0) - 1):
            otherwise += f"; if this line is the header, give --skip-rows {above}"
        message = f"{word[:60]!r} is not a number; correct it{remedy}{otherwise}"
        raise source.cell_error(row, column.name, message)
    numbers = finite(column.name, np.append(parsed, np.nan)[column.codes], source)
    spelling = "".join(column.values)
    is_whole = np.all(parsed % 1 == 0) and not re.search(f"[{source.decimal}eE]", spelling)
    found = Column(column.name, "integer" if is_whole and spelling else "real", numbers)
    if not (sides := limit_sides(column)).any():
        return found
    sides = np.append(sides, 0)[column.codes]
    rows = np.flatnonzero(sides)
    limits, is_below = numbers[rows], sides[rows] < 0
    floor = 0.0 if parsed.min() >= 0 and np.all(limits[is_below] > 0) else -np.inf
    numbers[rows] = np.nan
    lows, highs = np.where(is_below, floor, limits), np.where(is_below, limits, np.inf)
    return replace(found, bounds=np.column_stack([rows, lows, highs]))


def finite(name: object, numbers: Floats, source: Source) -> Floats:
    """Return `numbers`, unless one is infinite."""
    if (infinite := np.isinf(numbers)).any():
        message = "the cell is infinite; give a finite number or leave it missing"
        raise source.cell_error(int(infinite.argmax()), name, message)
    return numbers


def missing_words(values: Collection[str], usual: frozenset[str], source: Source) -> frozenset[str]:
    """The spellings of a missing cell among these categories, less those that belong with them."""
    if "" in source.missing:
        return source.missing
    if len(values) < 100:
        others = set(values) - usual
        if others <= _REGIONS and others & {"EU", "EMEA", "APAC"}:
            usual -= {"NA"}
        if "+" in others or others in ({"x"}, {"X"}):
            usual -= {"-", "--"}
        if "present" in map(str.lower, others):
            usual -= {"missing", "Missing", "MISSING"}
    return usual | source.missing


def without_missing(column: Column, source: Source, known: Collection[Any] | None = None) -> Column:
    """A column of categories with its missing cells made null. Frames have nulls of their own.

    `known` are the categories of a fitted table, which decide in place of the column's own.
    """
    if column.kind != "text" or source.name is None:
        return column.coded()
    if len(column.values) < 20 and set(map(str.lower, column.values)) & {"true", "false"}:
        first = {value.lower(): value for value in sorted(column.values, reverse=True)}
        is_truth = {"true", "false"}.__contains__
        column = column.renamed(
            [first[v.lower()] if is_truth(v.lower()) else v for v in column.values]
        )
    column = column.normalized()
    if known is not None:
        return column.without(NO_VALUE.difference(known) | source.missing)
    return column.without(missing_words(column.values, NO_VALUE, source))


def looks_like_codes(digits: Sequence[str]) -> bool:
    """Whether runs of digits are postcodes or serial numbers: padded with zeros, or very long."""
    widths = set(map(len, digits))
    is_padded = len(widths) == 1 and min(widths) > 2 and min(digits).startswith("0")
    return is_padded or (max(widths, default=0) > 15 and min(widths) > 9)
