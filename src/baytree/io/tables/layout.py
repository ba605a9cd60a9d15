"""Where the table lies in delimited text: its delimiter, title rows, header and footer."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from operator import sub
from typing import NamedTuple

from baytree._core.errors import InputError, whole_number
from baytree._core.text import counted
from baytree.data.file_cells import UNIT_SEPARATOR, Row, cells_of
from baytree.data.numerals import NO_NUMBER, is_number
from baytree.io.tables.footers import rows_end, totals_start
from baytree.io.tables.headers import (
    count_titles,
    filled,
    is_header,
    is_lone_text,
    is_remark,
    is_units,
)
from baytree.io.tables.quotes import row_on_each_line
from baytree.io.tables.sheet import SheetOptions

DELIMITERS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}

_SAMPLE_ROWS = 60
_SAMPLE_COLUMNS = 24


class Layout(NamedTuple):
    """The data are `body`, which has a row on each line. `sample` starts them.

    `above` is the text before them. The lines of `closing` follow, and are totals or more data.
    """

    delimiter: str
    header: Row | None
    width: int
    above: str
    body: str
    closing: str
    sample: list[Row]
    notes: list[str]


def line_start(text: str, lines: int, start: int = 0) -> int:
    """The offset that lies `lines` lines after `start`."""
    for _ in range(lines):
        if not (start := text.find("\n", start) + 1):
            return len(text)
    return start


def find_layout(text: str, name: str, options: SheetOptions, ragged: bool) -> Layout:
    """Settle whatever the options leave open, from the first and last lines."""
    header, skip_rows = options["header"], options["skip_rows"]
    delimiter = check_delimiter(options["delimiter"])
    start = line_start(text, whole_number("--skip-rows", skip_rows or 0))
    if declared := re.compile(r'"?sep=(.)"?[,;\t]*\n').match(text, start):
        delimiter, start = delimiter or declared[1], declared.end()
    head = _head(text, start)
    delimiter = delimiter or _find_delimiter(head, options["decimal"])
    width = _usual_width(_trial_rows(head, delimiter))
    text = row_on_each_line(text, start, delimiter, width, options["quotes"], name)
    lines = enumerate(_head(text, start).split("\n"), 1)
    numbered = ((end, cells_of(line, delimiter)) for end, line in lines)
    if not (sample := list(islice((one for one in numbered if filled(one[1])), _SAMPLE_ROWS))):
        raise InputError(f"{name} has no rows")
    ends, rows = [0, *(end for end, _ in sample)], [row for _, row in sample]
    width = max(map(len, rows)) if ragged else _usual_width(rows)
    first = 0 if skip_rows is not None else count_titles(rows, width, ragged)
    if header is None:
        header = is_header(rows[first], rows[first + 1 :], width, name, ragged=ragged)
    notes = []
    if delimiter != UNIT_SEPARATOR:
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
    if width == 1 and len(rows) > 2 and set(map(sub, ends[2:], ends[1:])) == {2}:
        # Double spacing, in which a blank line is no missing cell.
        text = text[:start] + text[start:].replace("\n\n", "\n").removeprefix("\n")

    def is_lone(row: Row) -> bool:
        """Among rows that may end early, a word or a phrase that recurs is a short sequence."""
        cell = "".join(row).strip()
        return (
            width > 1
            and is_lone_text(row)
            and not (ragged and (" " not in cell or text.count(cell) > 1))
        )

    stop, remarks = rows_end(_last_rows(text, start, len(text), delimiter), len(text), is_lone)
    notes += [f"skipped the closing remark {remark[:30]!r}" for remark in remarks]
    last_rows = _last_rows(text, line_start(text, 1, start), stop, delimiter)
    closing = stop if ragged else totals_start(last_rows, stop, rows[first:])
    parts = text[:start], text[start:closing], text[closing:stop]
    return Layout(delimiter, names, width, *parts, rows[first:], notes)


def check_delimiter(delimiter: str | None) -> str | None:
    """The character that the option names."""
    spelled = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
    delimiter = spelled.get(delimiter or "", delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"--delimiter must be one character, tab or space, not {delimiter!r}")
    return delimiter


def _head(text: str, start: int) -> str:
    """The first lines: fewer if they are long."""
    head = text[start : line_start(text, 2 * _SAMPLE_ROWS, start)]
    stop = head.rfind("\n", 0, 2**18) + 1 if len(head) > 2**18 else len(head)
    return head[: max(stop, line_start(head, 12))]


def _trial_rows(head: str, delimiter: str) -> list[Row]:
    """The first rows that are not blank, if this were the delimiter."""
    rows: list[Row] = []
    with suppress(csv.Error):  # An overlong cell.
        reader = csv.reader(io.StringIO(head), delimiter=delimiter, skipinitialspace=True)
        rows.extend(islice(filter(filled, reader), _SAMPLE_ROWS))
    return [row[:-1] if delimiter == " " and not row[-1] else row for row in rows]


def _usual_width(rows: list[Row]) -> int:
    """The commonest number of cells. A row of one, which may be a title, counts for less."""
    widths = Counter(map(len, [row for row in rows if not is_remark(row)] or rows or [[""]]))
    return max(widths, key=lambda width: (widths[width] * min(width, 2) ** 2, width))


def _is_column_of_numbers(head: str, decimal: str | None) -> bool:
    """A line "1,5" is one number, not two, if the header or another row has no comma."""
    lines = list(filter(None, map(str.strip, head.split("\n"))))
    is_cell = [
        line in NO_NUMBER
        or bool(re.fullmatch(r"[-+]?([\d.]+(,\d+)?|\d{1,3}(,\d{3})+(\.\d+)?)", line))
        for line in lines
    ]
    if not any(is_cell[:4]) or not all(is_cell[(first := is_cell.index(True)) :]):
        return False
    is_grouped = (
        decimal == "."
        and all(map(is_number, lines[first:]))
        and not re.search(r",(?!\d{3}\b)", head)
    )
    if (decimal == "," or is_grouped) and "," not in "".join(lines[:first]):
        return True
    commas = {line.count(",") for line in lines[max(first - 1, 0) :]}
    return len(commas) > 1 or commas == {0}


def _find_delimiter(head: str, decimal: str | None) -> str:
    """The mark that gives rows of one width, with many numbers and few other marks in cells."""
    if _is_column_of_numbers(head, decimal):
        return UNIT_SEPARATOR
    scores = {UNIT_SEPARATOR: 0.5}
    for delimiter in DELIMITERS:
        rows = _trial_rows(head, delimiter) if delimiter in head else []
        if rows and (width := _usual_width(rows)) > 1:
            regular = [row for row in rows if len(row) == width]
            cells = [cell for row in regular[-4:] for cell in row[:_SAMPLE_COLUMNS]]
            numbers = sum(map(is_number, cells))
            marks = set(',;\t|"' if delimiter == " " else ",;\t|") - {delimiter}
            mixed = sum(not marks.isdisjoint(cell) and not is_number(cell) for cell in cells)
            # Words of a single column are also split by spaces, but seldom evenly.
            share = (len(regular) / len(rows)) ** (3 if delimiter == " " and not numbers else 0.5)
            scores[delimiter] = share + (0.1 * numbers - 0.6 * mixed) / max(len(cells), 1)
    return max(scores, key=scores.__getitem__)


def _last_rows(text: str, start: int, stop: int, delimiter: str) -> Iterator[tuple[int, Row]]:
    """Rows and their offsets, backwards from `stop`."""
    while stop > start:
        begin = max(start, text.rfind("\n", start, stop - 1) + 1)
        yield begin, cells_of(text[begin:stop].removesuffix("\n"), delimiter)
        stop = begin
