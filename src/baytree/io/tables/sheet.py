"""What every file of rows and columns offers its readers."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, TypedDict

from baytree.data.columns import Column, Source
from baytree.data.file_cells import of_columns


class SheetOptions(TypedDict):
    """The options that every reader of rows and columns takes; `read_table` describes them."""

    missing: str | Iterable[str] | None
    header: bool | None
    delimiter: str | None
    decimal: str | None
    quotes: bool | None
    skip_rows: int | None
    sheet: str | int | None


def spellings(missing: str | Iterable[str] | None) -> frozenset[str]:
    words = missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    return frozenset(str(word).strip() for word in words if word is not None)


class Sheet:
    """Columns with `names`, all different, which `load` gives by position.

    `notes` say what was settled about the file, and `details` go into its `content`.
    """

    has_header = True
    delimiter = ","

    def __init__(
        self,
        names: Sequence[Hashable],
        load: Callable[[int], Column],
        source: Source,
        notes: list[str],
        **details: Any,
    ) -> None:
        self.names, self.source, self.notes = names, source, notes
        self._load, self._details = load, details

    def columns(self, wanted: list[int], as_text: Collection[int] = ()) -> list[Column]:
        """The columns at the `wanted` positions. Those `as_text` keep their spelling."""
        return [self._load(at).spelled() if at in as_text else self._load(at) for at in wanted]

    def used_columns(self, as_text: Iterable[int] = ()) -> dict[int, Column]:
        """Every column by position, except those with neither a name nor a cell."""
        columns = self.columns(list(range(len(self.names))), set(as_text))
        return {
            at: column
            for at, column in enumerate(columns)
            if column.is_numbers or column.values or not self._is_unnamed(at)
        }

    def content(self) -> dict[str, Any]:
        """The cells as `baytree.data.file_cells` keeps them."""
        return of_columns(self.columns(list(range(len(self.names)))), **self._details)

    def _is_unnamed(self, position: int) -> bool:
        return False
