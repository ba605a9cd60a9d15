"""The table that a user gave, kept so that it can be given back with its gaps filled."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from baytree._core.result import Saveable


@dataclass(frozen=True, eq=False, repr=False)
class Origin(Saveable):
    """A private copy of the source of a `Table`.

    Attributes
    ----------
    kind, content
        "numbers" and a dtype's name, for an array that the table holds in full; "array" or "list"
        and an array; "pandas", "polars" or "pyarrow" and a frame; "file" and a dict, which
        `baytree.data.file_cells` describes; or "table" and None.
    names
        The source's columns in its own order, where the table may hold them in another.
    """

    kind: str = "table"
    content: Any = None
    names: tuple[Hashable, ...] = ()

    def frame(self) -> Any:
        """The frame. A saved one is unpacked only here, so loading needs no frame library."""
        from baytree.data.storing import unpacked

        return unpacked(self.kind, self.content)

    def _state(self) -> dict[str, Any]:
        from baytree.data.storing import packed

        return super()._state() | {"content": packed(self.kind, self.content)}
