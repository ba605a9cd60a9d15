"""What is said about a result, for the terminal and the report alike."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest

from rich.cells import cell_len

from baytree._core.text import printable

_WIDTH = 100
_SCREENFUL = 24
_DEEPEST_INDENT = 14


@dataclass
class Listing:
    """A small table. `align` has "<" or ">" for each column, and a row may stop short."""

    title: str
    header: list[str]
    align: str
    rows: list[list[str]]

    @classmethod
    def of_first(
        cls,
        title: str,
        header: list[str],
        align: str,
        rows: Iterable[list[str]],
        total: int,
        most: int = _SCREENFUL,
    ) -> "Listing":
        """The first `most` of `total` rows; by default, what suits a screen with no other table."""
        shown = list(islice(rows, most))
        part = f" (the first {len(shown)} of {total:,})" if len(shown) < total else ""
        return cls(title + part, header, align, shown)

    def lines(self) -> list[str]:
        rows = [list(map(printable, row)) for row in [self.header, *self.rows]]
        widths = [max(map(cell_len, column)) for column in zip_longest(*rows, fillvalue="")]
        lines = ["  ".join(map(_padded, row, widths, self.align)).rstrip() for row in rows]
        return [printable(self.title), *(f"  {line}" for line in lines)]


def _padded(cell: str, width: int, align: str) -> str:
    padding = " " * (width - cell_len(cell))
    return cell + padding if align == "<" else padding + cell


@dataclass
class Summary:
    """The finding in plain words, tables of detail, how the input was read and the settings."""

    reading: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    findings: list[str] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)

    def __str__(self) -> str:
        facts = self.reading | self.settings
        width = max(map(len, facts), default=0) + 2
        blocks = [
            [_wrapped(finding) for finding in self.findings],
            *(listing.lines() for listing in self.listings),
            [_wrapped(fact, f"{name:{width}}") for name, fact in facts.items()],
        ]
        return "\n\n".join("\n".join(block) for block in blocks if block)


def _wrapped(text: str, lead: str = "") -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def branch_lines(parents: Sequence[int]) -> list[str]:
    """The lines to the left of each node of a tree in preorder, whose root has the parent -1."""
    last_child = {parent: node for node, parent in enumerate(parents)}
    trunks, lines = [""], [""]
    for node, parent in enumerate(parents[1:], 1):
        is_last = last_child[parent] == node
        trunks.append(trunks[parent] + ("  " if is_last else "│ "))
        line = trunks[parent] + ("└ " if is_last else "├ ")
        is_deep = len(line) > 2 * _DEEPEST_INDENT
        lines.append(f"{line[: 2 * _DEEPEST_INDENT - 4]}… {line[-2:]}" if is_deep else line)
    return lines
