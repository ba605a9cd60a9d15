"""Quotes in delimited text, which must never swallow rows."""

import re

from baytree._core.errors import InputError
from baytree.data.file_cells import LINE_BREAK


def row_on_each_line(
    text: str, start: int, delimiter: str, width: int, quotes: bool | None, name: str
) -> str:
    """The text with, from `start` on, no line break in a cell and no padding around its quotes."""
    above, text, mark = text[:start], text[start:], re.escape(delimiter)
    if delimiter == " ":  # Columns that are lined up.
        parts = text.split('"')
        parts[::2] = [re.sub("  +", " ", part) for part in parts[::2]]
        text = '"'.join(parts).replace(" \n", "\n").replace("\n ", "\n").strip(" ")
    if '"' not in text:
        return above + text
    if quotes is False:
        return above + re.sub(rf'(?<![^{mark}\n])"[^{mark}\n]*', lambda c: _quoted(c[0]), text)
    plain = re.compile(rf'(?:[^"]++|(?<![^{mark}\n])"(?:[^"\n]++|"")*+"(?![^{mark}\n]))*+')
    padding = "" if delimiter == " " else " *"
    cell = re.compile(rf'("(?:[^"]++|"")*+"){padding}(?![^{mark}\n])|"(?:[^"\n]++|"")*+"')
    parts, at, swallowed = [above], 0, {}

    def refusal(offset: int, doubt: str, remedy: str = "") -> InputError:
        line = above.count("\n") + text.count("\n", 0, offset) + 1
        return InputError(
            f"{name}: line {line} has a quote that {doubt}; correct it, or give --no-quotes if "
            f"quotes are ordinary characters{remedy}"
        )

    while (opening := plain.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        before = text[at:opening].rstrip(" " * len(padding))
        if not before.endswith((delimiter, "\n")) and (before or at):  # As in 5" or 6'2".
            parts.append(text[at : (at := opening + 1)])
        elif (found := cell.match(text, opening)) is None:
            raise refusal(opening, "is not closed")
        else:
            if "\n" in found[0]:
                swallowed[opening] = _whole_rows(text, *found.span(), delimiter, width)
            parts += [before, (found[1] or found[0]).replace("\n", LINE_BREAK)]
            at = found.end()
    # Where many cells span lines, a few short ones look like rows by chance.
    suspects = [offset for offset, rows in swallowed.items() if rows]
    if (
        quotes is None
        and suspects
        and (2 * len(suspects) >= len(swallowed) or max(swallowed.values()) > 3)
    ):
        raise refusal(
            max(suspects, key=swallowed.__getitem__),
            "takes in later rows",
            ", or --quotes if the cell does span lines",
        )
    return "".join([*parts, text[at:]])


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _whole_rows(text: str, start: int, stop: int, delimiter: str, width: int) -> int:
    """How many lines that a quoted cell touches have the table's width, if most of them do."""
    lines = text[text.rfind("\n", 0, start) + 1 : text.find("\n", stop) + 1 or None].split("\n")
    are_whole = [line.count(delimiter) == width - 1 for line in lines if line]
    return sum(are_whole) if 3 * sum(are_whole) > 2 * len(are_whole) else 0
