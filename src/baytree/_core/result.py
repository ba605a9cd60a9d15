"""What every result can do: be saved, be drawn and show itself in a notebook."""

import dataclasses
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

from baytree._core.stored import require_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Saveable:
    """An object that a saved file can hold. Its class is public in its subpackage.

    The state is the dataclass's fields, unless a subclass says otherwise. Its keys are part of the
    file format. Its values are None, bools, numbers, text, bytes, arrays, other saveable objects,
    and tuples, lists and dicts of those.
    """

    _axes: ClassVar[dict[str, str]] = {}
    """For arrays of the state whose sizes must agree, as `stored.require_axes` takes them."""

    def _state(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: getattr(self, field.name) for field in fields if field.init}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        """Build it from a file's state, after checking that with `baytree._core.stored`."""
        require_axes(state, cls._axes)
        return cls(**state)

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        """Today's state, from that in a file of format 1."""
        return state


class Result(Saveable):
    """The outcome of an inference."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write this result to a file that `baytree.load` reads."""
        from baytree.io.saved import save

        save(self, path)

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw this result on `ax`, or on a new figure. `baytree.viz` lists the options."""
        from baytree.viz import plot

        return plot(self, ax, **options)

    def _repr_png_(self) -> bytes:
        from baytree.viz.figures.drawing import png

        return png(self)
