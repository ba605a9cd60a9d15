"""From a result to its figure, on axes or in a file."""

import io
import os
from collections.abc import Iterable
from functools import singledispatch
from typing import TYPE_CHECKING, Any, BinaryIO

from baytree._core.errors import InputError
from baytree.io.output import Path, check_output, whole_file
from baytree.viz.dispatch import load_handlers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = ("png", "svg", "pdf")

# Under these, the escaping in `canvas.literal` keeps users' text as text.
_SETTINGS: Any = {
    "text.usetex": False,
    "text.parse_math": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def plot(result: object, ax: "Axes | None" = None, **options: Any) -> "Axes":
    """Draw a result, as ``result.plot(ax, **options)`` does, and return the main axes.

    A figure of several panels shares out the place of `ax`.

    Parameters
    ----------
    kind
        For a context posterior: "tree" (the most probable), "top", "depth" or "surprise". For a
        coalescent posterior: "tree" (the consensus) or "trace".
    k
        How many trees "top" shows, or how many clusters a dendrogram is cut into.
    stability
        What ``tree.stability(k)`` gave, for a dendrogram. Up to 5,000 rows, it is otherwise
        worked out.
    continuation
        The symbols whose "surprise" is shown.
    heat_map
        False leaves out the table beside a dendrogram.
    level
        The probability of the interval around an entropy, change points or a filter's states.
    steps
        How far ahead an autoregression's forecast runs.
    coordinate
        Which entry of a filter's vector state to show.

    Examples
    --------
    >>> from baytree import context
    >>> context.fit("aab" * 50).plot().get_xlabel()
    'steps back'
    """
    import matplotlib

    load_handlers(__package__, result)
    with matplotlib.rc_context(_SETTINGS):
        return draw(result, ax, **options)


@singledispatch
def draw(result: object, ax: "Axes | None", **options: Any) -> "Axes":
    """Each part's module in this package registers the figures of that part's results."""
    raise InputError(f"there is no figure for a {type(result).__name__}")


def save_figure(result: object, path: Path, *, inputs: Iterable[Path] = (), **options: Any) -> None:
    """Draw a result into a PNG, SVG or PDF file, which must not be one of `inputs`.

    Examples
    --------
    >>> from baytree import context
    >>> save_figure(context.fit("aab" * 50), "best.svg", kind="top", k=3)
    """
    check_output(path, inputs := list(inputs))
    with whole_file(path, inputs=inputs) as file:
        _render(result, file, format_of(path), options)


def format_of(path: Path) -> str:
    suffix = os.path.splitext(path)[1].lower().removeprefix(".")
    if suffix not in FORMATS:
        raise InputError(f"cannot draw into {path}: the name must end in .png, .svg or .pdf")
    return suffix


def png(result: object) -> bytes:
    _render(result, image := io.BytesIO(), "png", {}, dpi=100)
    return image.getvalue()


def _render(
    result: object, file: BinaryIO, format: str, options: dict[str, Any], dpi: int = 150
) -> None:
    import matplotlib

    from baytree.viz.figures.canvas import off_screen

    with matplotlib.rc_context(_SETTINGS | {"svg.fonttype": "none", "pdf.fonttype": 42}):
        figure, ax = off_screen()
        plot(result, ax, **options)
        figure.savefig(file, format=format, dpi=dpi)
