"""CSV and its relatives as columns."""

import csv
import io
import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from itertools import islice, zip_longest

from baytree._core.errors import InputError
from baytree._core.text import counted, distinct_names
from baytree.data.columns import ROW_NAMES, Column, Source, factorize, text_column
from baytree.data.numerals import NO_NUMBER, decimal_marks, is_number, looks_like_codes
from baytree.data.origin import Origin
from baytree.io.tables.footers import is_summary
from baytree.io.tables.headers import Row, filled
from baytree.io.tables.layout import Layout, rows_of

BULK_CHARACTERS = 2**18
"""A longer text repays the loading of one more kernel, in a process that goes on to fit."""


class Delimited:
    """The table in a delimited text.

    Attributes
    ----------
    names
        Of the columns, all different.
    has_header, source, notes, origin
        How it is read.
    """

    def __init__(
        self,
        layout: Layout,
        name: str,
        *,
        decimal: str | None,
        missing: frozenset[str],
        ragged: bool,
    ) -> None:
        self._body = layout.body
        self._layout, self._ragged = layout, ragged
        self._header = _full_header(layout)
        self._width = max(layout.width, len(self._header))
        if ragged and not self._header:
            self._width = max(map(len, rows_of(self._body, layout.delimiter)), default=1)
        Source(name).check_size(1, self._width)
        self.has_header = layout.header is not None
        self.names: list[Hashable] = list(_names(self._header, self._width, layout.sample))
        self.notes = list(layout.notes)
        mark = decimal or _usual_decimal(layout)
        if mark == ",":
            self.notes.append("decimal commas")
        self.source = Source(name, mark, decimal is not None, missing, self._line_of)
        if layout.closing:
            self._settle_closing(layout.closing)

    def _settle_closing(self, closing: str) -> None:
        """Leave out the closing rows if one sums up the table, and else add them to its body."""
        rows = list(filter(filled, rows_of([closing], self._layout.delimiter)))
        columns = self.columns(list(range(self._width)))
        if any(is_summary(row, columns, self.source) for row in rows):
            self.notes.append(f"skipped {counted(len(rows), 'closing row')} of totals or means")
        else:
            self._body = [*self._body[:-1], self._body[-1] + closing]

    @property
    def origin(self) -> Origin:
        content = {
            "header": self._header,
            "text": self._body,
            "delimiter": self._layout.delimiter,
            "decimal": self.source.decimal or ".",
        }
        return Origin("file", content, tuple(self.names))

    def is_unnamed(self, position: int) -> bool:
        return position >= len(self._header) or not self._header[position].strip()

    def columns(self, wanted: list[int], as_text: Collection[int] = ()) -> list[Column]:
        """The columns at the `wanted` positions. Those `as_text` keep their spelling."""
        if (found := self._in_bulk(wanted, as_text)) is not None:
            return found
        self.source.check_size(sum(piece.count("\n") for piece in self._body), self._width)
        cells: list[list[str]] = [[] for _ in wanted]
        for rows in self._batches():
            by_column = list(zip(*rows, strict=True))
            for column, at in zip(cells, wanted, strict=True):
                column += by_column[at]
        return [
            text_column(self.names[at], *factorize(column))
            for column, at in zip(cells, wanted, strict=True)
        ]

    def _in_bulk(self, wanted: list[int], as_text: Collection[int]) -> list[Column] | None:
        """The columns, if the text is long and regular."""
        size, delimiter = sum(map(len, self._body)), self._layout.delimiter
        if size < BULK_CHARACTERS or not delimiter.isascii() or delimiter.isalnum():
            return None
        from baytree.io.tables.bulk import read_regular

        numeric = {at for at in wanted if at not in as_text and self._starts_with_numbers(at)}
        found = read_regular(
            self._body, delimiter, self.names, wanted, numeric, self.source, self._tidied
        )
        named = [
            column
            for at, column in zip(wanted, found or [], strict=False)
            if not self.is_unnamed(at)
        ]
        may_repeat_header = named and all(column.name in column.values for column in named)
        return None if may_repeat_header else found

    def _starts_with_numbers(self, position: int) -> bool:
        cells = [row[position] for row in self._layout.sample[:20] if position < len(row)]
        cells = [cell for cell in cells if cell and cell not in NO_NUMBER]
        if cells and all(map(str.isdecimal, cells)):
            return not looks_like_codes(cells)
        return all(map(is_number, cells[:3]))

    def _batches(self) -> Iterator[list[Row]]:
        """The rows of data, each of the table's width."""
        reader = rows_of(self._body, self._layout.delimiter)
        records, done, quotes_are_sound = 0, 0, False
        while True:
            try:
                batch = list(islice(reader, 256))
            except csv.Error:
                batch = []
            records += len(batch)
            if reader.line_num != records and not quotes_are_sound:
                self._check_quotes()
                quotes_are_sound = True
            if not batch:
                return
            rows = list(data_rows(batch, self._header, self._width))
            if set(map(len, rows)) - {self._width}:
                rows = [self._fitted(row, done + at) for at, row in enumerate(rows)]
            if rows:
                done += len(rows)
                yield rows

    def _tidied(self, piece: str) -> str:
        """A piece of the body with only its rows of data."""
        delimiter, text = self._layout.delimiter, io.StringIO()
        with suppress(csv.Error):
            rows = data_rows(rows_of([piece], delimiter), self._header, self._width)
            if self._ragged:
                rows = (row + [""] * (self._width - len(row)) for row in rows)
            csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
            return text.getvalue()
        return piece

    def _fitted(self, row: Row, at: int) -> Row:
        is_short = len(row) < self._width and not self._ragged
        if is_short and all(map(self.is_unnamed, range(len(row), self._width))):
            is_short = any(filled(sample[len(row) :]) for sample in self._layout.sample)
        if is_short or filled(row[self._width :]):
            raise self.source.error(
                f"line {self._line_of(at)} has {counted(len(row), 'cell')}, but the table has "
                f"{self._width} columns; correct it, or check --delimiter and --skip-rows"
            )
        return row[: self._width] + [""] * (self._width - len(row))

    def _check_quotes(self) -> None:
        """A cell may span lines, but a stray quote or a ditto mark must not swallow rows."""
        delimiter = self._layout.delimiter
        padding = re.compile(f'" +(?=[{re.escape(delimiter.strip(" "))}\n])')
        reader = rows_of((padding.sub('"', piece) for piece in self._body), delimiter, strict=True)
        mark = re.escape(delimiter)
        between_dittos = re.compile(f"(?=.*\n)(?=.*{mark})[{mark}\n](.*[{mark}\n])?", re.DOTALL)
        done = 0
        try:
            for row in reader:
                if reader.line_num > done + 1 and any(map(between_dittos.fullmatch, row)):
                    raise csv.Error
                done = reader.line_num
        except csv.Error:
            raise self.source.error(
                f"line {self._layout.first_line + done} has a quote that is not closed, "
                f"or a cell of over {csv.field_size_limit():,} characters"
            ) from None

    def _line_of(self, row: int) -> int:
        reader = rows_of(self._body, self._layout.delimiter)
        next(islice(data_rows(reader, self._header, self._width), row, None), None)
        return int(self._layout.first_line + reader.line_num - 1)


def data_rows(rows: Iterable[Row], header: Row, width: int) -> Iterator[Row]:
    """Pass over blank rows, remarks and repeats of the header."""
    for row in rows:
        if row and row[0].strip():
            if row != header and (row[0][0] != "#" or len(row) == width):
                yield row
        elif filled(row) and row != header:
            yield row
        elif width == 1:
            yield [""]  # In a single column, a blank line is a missing cell.


def _full_header(layout: Layout) -> Row:
    """The header, with the cell that R leaves out above row names, less NumPy's "# "."""
    header = list(layout.header or [])
    if header[:1] == ["#"] and len(header) > layout.width:
        del header[0]
    elif header and header[0].startswith("# "):
        header[0] = header[0][2:]
    while len(header) > layout.width and not header[-1].strip():
        header.pop()
    if header and len(header) == layout.width - 1:
        has_last_column = any(filled(row[len(header) :]) for row in layout.sample)
        if has_last_column and len({row[0] for row in layout.sample}) == len(layout.sample):
            header.insert(0, "")
    return header


def _names(header: Row, width: int, sample: list[Row]) -> list[str]:
    names = [" ".join(name.split()) for name, _ in zip_longest(header, range(width), fillvalue="")]
    used = (at for at in range(width) if any(filled(row[at : at + 1]) for row in [names, *sample]))
    if header and not names[first := next(used, 0)]:
        names[first] = ROW_NAMES
    return distinct_names([name or str(at + 1) for at, name in enumerate(names)])


def _usual_decimal(layout: Layout) -> str | None:
    lines = "\n".join(cell.strip() for row in layout.sample for cell in row[:200])
    marks = decimal_marks(lines)
    if len(marks) == 1:
        return marks.pop()
    if layout.delimiter == ";" or (not marks and re.search(r"\d,\d", lines) and "." not in lines):
        return None
    return "."


def check_delimiter(delimiter: str | None) -> str | None:
    """The character that the option names."""
    spelled = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
    delimiter = spelled.get(delimiter or "", delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"--delimiter must be one character, tab or space, not {delimiter!r}")
    return delimiter
