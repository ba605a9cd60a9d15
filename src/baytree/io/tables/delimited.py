"""CSV and its relatives as columns. Arrow reads the rows, whatever their number."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import islice, zip_longest
from typing import Any

import pyarrow

from baytree._core.errors import one_of
from baytree._core.text import counted, distinct_names
from baytree.data.arrow import TEXT, delimited_texts, numbers_of, read_delimited
from baytree.data.columns import ROW_NAMES, Column, Source, text_column
from baytree.data.file_cells import LINE_BREAK, UNIT_SEPARATOR, Row, cells_of
from baytree.data.numerals import NO_NUMBER, decimal_marks, is_number
from baytree.io.tables.footers import is_named_total, is_summary
from baytree.io.tables.headers import filled, is_remark
from baytree.io.tables.layout import Layout, find_layout
from baytree.io.tables.sheet import Sheet, SheetOptions, spellings


class Delimited(Sheet):
    """The table in a delimited text. If `ragged`, rows may end early."""

    def __init__(self, text: str, name: str, options: SheetOptions, ragged: bool = False) -> None:
        layout = find_layout(text, name, options, ragged)
        self.delimiter, self._sample, self._above = layout.delimiter, layout.sample, layout.above
        self._header, self._ragged = _full_header(layout), ragged
        self._width = max(layout.width, len(self._header))
        if ragged and not self._header:
            self._width = max(len(cells_of(r, layout.delimiter)) for r in layout.body.split("\n"))
        Source(name).check_size(layout.body.count("\n"), self._width)
        self.has_header = layout.header is not None
        self.names = _names(self._header, self._width, layout.sample)
        self.notes = list(layout.notes)
        declared = options["decimal"] and one_of("--decimal", options["decimal"], (".", ","))
        decimal, doubtful = (declared, "") if declared else _decimal_mark(layout)
        self.notes += ["decimal commas"] * (decimal == ",")
        missing = spellings(options["missing"])
        self.source = Source(name, decimal, doubtful, bool(declared), missing, self._line_of)
        self._repeated = layout.header if self._header_is_no_row() else None
        self._body = self._data_rows(layout.body)
        if layout.closing:
            self._settle_closing(layout.closing)
        if layout.sample and is_named_total(layout.sample[0]):
            self._settle_opening()

    def columns(self, wanted: list[int], as_text: Collection[int] = ()) -> list[Column]:
        """Numbers come as such if Arrow finds no other cell, and all the rest as text."""
        tried = {at for at in wanted if at not in as_text and self._may_be_numbers(at)}
        if tried and any(x in self._body and f"0{x}" in self._body for x in "xX"):
            tried = set()  # Arrow would take 0x1F for an integer.
        cells = self._read(wanted, tried)
        found = {at: numbers_of(self.names[at], cells[at]) for at in tried}
        cells |= self._read([at for at in tried if found[at] is None], ())
        return [
            found.get(at)
            or text_column(self.names[at], *delimited_texts(cells[at], self.delimiter))
            for at in wanted
        ]

    def content(self) -> dict[str, Any]:
        marks = {"delimiter": self.delimiter, "decimal": self.source.decimal}
        return {"header": self._header, "text": self._body} | marks

    def _is_unnamed(self, position: int) -> bool:
        return position >= len(self._header) or not self._header[position].strip()

    def _may_be_numbers(self, position: int) -> bool:
        """Whether the first cells are plain numbers, and prove that the column is not of codes.

        This only saves time: text that spells numbers is read as numbers later.
        """
        cells = [row[position].strip() for row in self._sample[:10] if position < len(row)]
        cells = [cell for cell in cells if cell and cell not in NO_NUMBER]
        if all(map(str.isdecimal, cells)):
            widths = sorted(set(map(len, cells)))
            is_padded = any(len(cell) > 1 and cell[0] == "0" for cell in cells)
            return bool(cells) and not is_padded and widths[0] <= (9 if len(widths) > 1 else 2)
        return not "".join(cells).strip(f"0123456789+-eE{self.source.decimal}")

    def _read(self, wanted: list[int], inferred: Collection[int]) -> dict[int, Any]:
        """Arrow's columns: text, but for those whose type it is to infer from all their cells."""
        if not wanted:
            return {}
        source, first = self.source, dict(enumerate(self._sample[0] if self._sample else []))
        texts = {str(at): TEXT for at in wanted if at not in inferred}
        reals = {str(at): "float64" for at in inferred if source.decimal in first.get(at, "")}
        for types in texts | reals, texts:  # Inference costs time for each column.
            try:
                found = read_delimited(
                    self._body,
                    self.delimiter,
                    self._width,
                    column_types=types,
                    null_values=["", *NO_NUMBER, *source.missing],
                    decimal_point=UNIT_SEPARATOR
                    if "." in source.doubtful_marks
                    else source.decimal,
                    include_columns=list(map(str, wanted)),
                )
                return dict(zip(wanted, found, strict=True))
            except pyarrow.ArrowInvalid as error:
                reason = str(error)
            if "conversion" not in reason and (even := self._of_one_width()) != self._body:
                self._body = even
                return self._read(wanted, inferred)
        raise source.error(reason)

    def _data_rows(self, body: str) -> str:
        """The body with its blank rows, remarks and repeats of the header made empty lines."""
        passed = Counter[str]()

        def replacement(found: re.Match[str]) -> str:
            if not filled(row := cells_of(found[1].removeprefix("\ufeff"), self.delimiter)):
                if self._width == 1:
                    return '\n""'  # In a single column, a blank line is a missing cell.
                passed["blank row"] += len(row) > 1
            elif row == self._repeated:
                passed["repeated header"] += 1
            elif is_remark(row) and len(row) != self._width:
                passed["remark"] += 1
            else:
                return found[0]
            return "\n"

        mark, name = re.escape(self.delimiter), next(filter(None, self._repeated or []), "")
        repeat = f'|\ufeff?[{mark}"]*+{re.escape(name[:40])}.*' if self._repeated else ""
        suspect = rf'\n([ \t"{mark}]*+|#.*{repeat})(?=\n)'
        ending = "\n" * bool(body and not body.endswith("\n"))
        body = re.sub(suspect, replacement, f"\n{body}{ending}")[1:]
        self.notes += [f"skipped {counted(n, kind)}" for kind, n in passed.items() if n]
        return body

    def _header_is_no_row(self) -> bool:
        """Whether no row of data could be spelled as the header is."""
        names = set(filter(str.strip, self._header))
        cells = {cell for row in self._sample if not names <= set(row) for cell in row}
        has_room = self._width > 1 or all(is_number(cell) or cell in NO_NUMBER for cell in cells)
        return has_room and not all(map(is_number, names)) and names.isdisjoint(cells)

    def _of_one_width(self) -> str:
        """The body with empty cells added to rows that may end early, and taken off long ones."""
        is_used = [
            not self._is_unnamed(at) or any(filled(row[at : at + 1]) for row in self._sample)
            for at in range(self._width)
        ]
        lines = self._body.split("\n")
        for at, line in enumerate(lines):
            if not line or len(row := cells_of(line, self.delimiter)) == self._width:
                continue
            if filled(row[self._width :]) or (any(is_used[len(row) :]) and not self._ragged):
                raise self.source.error(
                    f"line {self._line_number(at)} has {counted(len(row), 'cell')}, but the table "
                    f"has {self._width} columns; correct it, or check --delimiter and --skip-rows"
                )
            spare = len(row) - self._width
            lines[at] = line.rsplit(self.delimiter, max(spare, 0))[0] + self.delimiter * -spare
        return "\n".join(lines)

    def _settle_closing(self, closing: str) -> None:
        """Leave out the closing rows if one sums up the table, and else add them to its body."""
        rows = [cells_of(line, self.delimiter) for line in closing.split("\n")]
        if self._is_summed_up_by(rows := list(filter(filled, rows))):
            self.notes.append(f"skipped {counted(len(rows), 'closing row')} of totals or means")
        else:
            self._body += self._data_rows(closing)

    def _settle_opening(self) -> None:
        """Leave out the first row if it holds the sums of the others, as in official statistics."""
        whole, self._body = self._body, re.sub("[^\n]+", "", self._body, count=1)
        if self._body.strip() and self._is_summed_up_by(self._sample[:1]):
            self.notes.append("skipped a first row of totals")
        else:
            self._body = whole

    def _is_summed_up_by(self, rows: list[Row]) -> bool:
        wanted = [
            at for at in range(self._width) if any(is_number("".join(r[at : at + 1])) for r in rows)
        ]
        columns = dict(zip(wanted, self.columns(wanted), strict=True))
        return any(is_summary(row, columns, self.source) for row in rows)

    def _line_of(self, row: int) -> int:
        lines = (at for at, line in enumerate(self._body.split("\n")) if line)
        return self._line_number(next(islice(lines, row, None), 0))

    def _line_number(self, at: int) -> int:
        """Of a line of the body, in the file."""
        before = "".join([self._above, *self._body.split("\n", at)[:at]])
        return before.count("\n") + before.count(LINE_BREAK) + at + 1


def _full_header(layout: Layout) -> Row:
    """The header, with the cell that R leaves out above row names, less NumPy's "# "."""
    header = list(layout.header or [])
    if header[:1] == ["#"] and len(header) > layout.width:
        del header[0]
    elif header and re.match("# (?!of )", header[0]):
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


def _decimal_mark(layout: Layout) -> tuple[str, str]:
    """The mark for columns that do not show their own, and the marks that are then in doubt."""
    lines = "\n".join(cell.strip() for row in layout.sample for cell in row[:200])
    if len(marks := decimal_marks(lines)) == 1:
        return marks.pop(), ""
    if layout.delimiter == ";":
        return ".", ".,"
    return ".", "" if layout.delimiter == "," and "." in lines else ","
