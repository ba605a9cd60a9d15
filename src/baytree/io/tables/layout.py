"""Where the table lies in delimited text: its delimiter, title rows, header and footer."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, islice, takewhile
from operator import sub
from typing import Any, NamedTuple

from baytree._core.errors import InputError
from baytree._core.text import counted
from baytree.data.numerals import NO_NUMBER, is_number
from baytree.io.tables.footers import is_bare_numbers, is_named_statistic, is_remark
from baytree.io.tables.headers import Row, count_titles, filled, is_header, is_lone_text, is_units

DELIMITERS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
ONE_COLUMN = "\x1f"
"""Stands for the delimiter of a file that has none."""

_SAMPLE_ROWS = 60
_SAMPLE_COLUMNS = 24


class Layout(NamedTuple):
    """The data are `body`, in pieces of whole lines from `first_line` on. `sample` starts them.

    The lines of `closing` follow, and are either totals or more data.
    """

    delimiter: str
    header: Row | None
    width: int
    body: list[str]
    closing: str
    first_line: int
    sample: list[Row]
    notes: list[str]


def rows_of(pieces: Iterable[str], delimiter: str, *, strict: bool = False) -> Any:
    """A CSV reader of text in pieces of whole lines."""
    lines = chain.from_iterable(map(io.StringIO, pieces))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def line_start(text: str, lines: int, start: int = 0) -> int:
    """The offset that lies `lines` lines after `start`."""
    for _ in range(lines):
        if not (start := text.find("\n", start) + 1):
            return len(text)
    return start


def find_layout(
    pieces: list[str],
    name: str,
    *,
    delimiter: str | None,
    header: bool | None,
    skip_rows: int | None,
    decimal: str | None,
    ragged: bool = False,
) -> Layout:
    """Settle whatever the options leave open, from the first and last lines."""
    lines = accumulate(piece.count("\n") for piece in pieces)
    enough = (skip_rows or 0) + 2 * _SAMPLE_ROWS
    taken = 1 + sum(1 for _ in takewhile(enough.__gt__, lines))
    text, rest = "".join(pieces[:taken]), pieces[taken:]
    start = line_start(text, skip_rows or 0)
    if declared := re.compile(r'"?sep=(.)"?[,;\t]*\n').match(text, start):
        delimiter, start = delimiter or declared[1], declared.end()
    head = text[start : line_start(text, 2 * _SAMPLE_ROWS, start)]
    head = head[: max(line_start(head, 12), head.rfind("\n", 0, 2**18) + 1)]
    delimiter = delimiter or _find_delimiter(head, decimal)
    rows, ends = _sample(head, delimiter)
    if not rows:
        raise InputError(f"{name} has no rows")
    width = max(map(len, rows)) if ragged else _usual_width(rows)
    first = 0 if skip_rows is not None else count_titles(rows, width, ragged)
    if header is None:
        header = is_header(rows[first], rows[first + 1 :], width, name, ragged=ragged)
    notes = []
    if delimiter != ONE_COLUMN:
        notes.append(f"{DELIMITERS.get(delimiter, repr(delimiter))}-separated")
    if first:
        notes.append(f"skipped {counted(first, 'title row')}")
    if not header and width > 1:
        notes.append("no header, so columns are numbered from 1")
    names, first = rows[first] if header else None, first + header
    if header and not ragged and len(rows) > first + 1 and is_units(rows[first:], width):
        notes.append("skipped the row of units")
        first += 1
    start = line_start(text, ends[first], start)
    body = [text[start:], *rest]
    if width == 1 and len(rows) > 2 and set(map(sub, ends[2:], ends[1:])) == {2}:
        # Double spacing, in which a blank line is no missing cell.
        body = ["".join(body).replace("\n\n", "\n").removeprefix("\n")]
    tail = "".join(body[-2:])
    stop, remarks = _before_remarks(tail, delimiter, 1 if ragged else width)
    closing = stop if ragged or width == 1 else _before_summaries(tail, stop, delimiter)
    body[-2:] = [tail[:closing]]
    notes += [f"skipped the closing remark {remark[:30]!r}" for remark in remarks]
    first_line = text.count("\n", 0, start) + 1
    return Layout(
        delimiter, names, width, body, tail[closing:stop], first_line, rows[first:], notes
    )


def _sample(head: str, delimiter: str) -> tuple[list[Row], list[int]]:
    """The first rows that are not blank, and the number of lines that any count of them take."""
    reader = rows_of([head], delimiter)
    rows, ends = [], [0]
    try:
        for row in islice(filter(filled, reader), _SAMPLE_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:  # An overlong cell, which reading the body reports with its line.
        rows.append(["?"])
        ends.append(reader.line_num)
    return rows, ends


def _usual_width(rows: list[Row]) -> int:
    """The commonest number of cells. A row of one, which may be a title, counts for less."""
    widths = Counter(len(row) for row in rows if not row[0].startswith("#")) or Counter([1])
    return max(widths, key=lambda width: (widths[width] * min(width, 2) ** 2, width))


def _is_column_of_numbers(head: str, decimal: str | None) -> bool:
    """A line "1,5" is one number, not two, if the header or another row has no comma."""
    lines = list(filter(None, map(str.strip, head.split("\n"))))
    is_cell = [
        line in NO_NUMBER or bool(re.fullmatch(r"[-+]?[\d.]+(,\d+)?", line)) for line in lines
    ]
    if not any(is_cell[:4]) or not all(is_cell[(first := is_cell.index(True)) :]):
        return False
    if decimal == "," and "," not in "".join(lines[:first]):
        return True
    return not all("," in line for line in lines[max(first - 1, 0) :])


def _find_delimiter(head: str, decimal: str | None) -> str:
    """The mark that gives rows of one width, with many numbers and few other marks in cells."""
    if _is_column_of_numbers(head, decimal):
        return ONE_COLUMN
    scores = {ONE_COLUMN: 0.5}
    for delimiter in DELIMITERS:
        rows = _sample(head, delimiter)[0] if delimiter in head else []
        rows = [row[:-1] if delimiter == " " and not row[-1] else row for row in rows]
        if rows and (width := _usual_width(rows)) > 1:
            regular = [row for row in rows if len(row) == width]
            cells = [cell for row in regular[-4:] for cell in row[:_SAMPLE_COLUMNS]]
            numbers = sum(map(is_number, cells))
            mixed = sum(bool(re.search("[,;\t|]", cell)) and not is_number(cell) for cell in cells)
            # Words of a single column are also split by spaces, but seldom evenly.
            share = (len(regular) / len(rows)) ** (3 if delimiter == " " and not numbers else 0.5)
            scores[delimiter] = share + (0.1 * numbers - 0.6 * mixed) / max(len(cells), 1)
    return max(scores, key=scores.__getitem__)


def _last_rows(text: str, stop: int, delimiter: str) -> Iterator[tuple[int, Row]]:
    """Rows and their offsets, backwards from `stop`, while each is a short line of its own."""
    while stop:
        begin = text.rfind("\n", 0, stop - 1) + 1
        if stop - begin > 2**16 or text.count('"', begin, stop) % 2:
            return
        yield begin, next(rows_of([text[begin:stop]], delimiter), [])
        stop = begin


def _before_remarks(text: str, delimiter: str, width: int) -> tuple[int, list[str]]:
    """Where the rows end, and the remarks that follow them."""
    stop = len(text)
    remarks: list[Row] = []
    lone: list[Row] = []  # Data, unless a blank row or a lack of delimiters sets them apart.
    for begin, row in _last_rows(text, stop, delimiter):
        if filled(row):
            if width == 1 or not is_lone_text(row) or len(remarks) + len(lone) == _SAMPLE_ROWS:
                break
            lone.append(row)
        if not filled(row) or len(row) == 1:
            if lone and not any(map(is_remark, lone)):
                break
            stop, remarks, lone = begin, remarks + lone, []
    return stop, ["".join(row).strip() for row in reversed(remarks)]


def _before_summaries(text: str, stop: int, delimiter: str) -> int:
    """Where the closing rows that may be totals begin."""
    start = stop
    for begin, row in islice(_last_rows(text, stop, delimiter), 10):
        if not begin or (filled(row) and not is_named_statistic(row)):
            return begin if begin and start == stop and is_bare_numbers(row) else start
        start = begin
    return start
