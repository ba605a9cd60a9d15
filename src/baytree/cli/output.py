"""What a command prints and writes."""

import json
import math
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

import baytree
from baytree import InputError
from baytree.cli.options import OUTPUT, File
from baytree.io.output import check_output

if TYPE_CHECKING:
    from baytree._core.result import Result
    from baytree.viz.text.summary import Summary


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Output:
    json: bool = False
    """Print the result as JSON, for programs."""
    plot: str | None = None
    """Draw the result into this .png, .svg or .pdf file."""
    save: str | None = None
    """Save the result, for later commands and baytree.load."""


@dataclass(frozen=True)
class Inputs:
    """What was read, as lines of a summary, and what was settled in reading it."""

    lines: dict[str, str]
    notes: list[str]

    def also(self, heading: str, other: "Inputs") -> "Inputs":
        lines = {heading if key == "Read" else key: line for key, line in other.lines.items()}
        return Inputs(self.lines | lines, self.notes + other.notes)

    def before(self, summary: "Summary") -> "Summary":
        return replace(summary, reading=self.lines | summary.reading)

    def noted(self, document: dict[str, Any]) -> dict[str, Any]:
        return document | {"notes": [*self.notes, *document.get("notes", ())]}


class Destinations:
    """A command's outputs, which are checked before its work begins."""

    def __init__(self, output: Output, inputs: Sequence[File | None], *others: str | None) -> None:
        self.output, self.inputs = output, [path for path in inputs if path is not None]
        paths = [path for path in (output.plot, output.save, *others) if path is not None]
        for path in paths:
            check_output(path, self.inputs)
        places = [path if path == "-" else os.path.realpath(path) for path in paths]
        places += ["-"] * output.json
        if twice := [place for place in places if places.count(place) > 1]:
            name = "standard output" if twice[0] == "-" else twice[0]
            raise InputError(f"two outputs would go to {name}; give each its own file")
        if self.inputs.count("-") > 1:
            raise InputError("standard input can be read only once")
        if output.save is not None:
            from baytree.io.saved import check_name

            check_name(output.save)
        if output.plot is not None:
            from baytree.viz.figures.drawing import format_of

            format_of(output.plot)
        self._summary_stream = sys.stderr if "-" in paths else sys.stdout

    def save(self, result: "Result") -> None:
        if self.output.save is not None:
            result.save(self.output.save)

    def plot(self, result: "Result", **options: Any) -> None:
        if self.output.plot is not None:
            baytree.viz.save_figure(result, self.output.plot, **options)

    def print(
        self, read: Inputs, document: Callable[[], dict[str, Any]], summary: Callable[[], "Summary"]
    ) -> None:
        """Print for programs, or for people: on standard error, if data took standard output."""
        if self.output.json:
            print(json_text(read.noted(document())))
        else:
            print(read.before(summary()), file=self._summary_stream)


def json_text(document: dict[str, Any]) -> str:
    return json.dumps(_plain(document), allow_nan=False, default=str)


def _plain(value: Any) -> Any:
    """JSON has no arrays of NumPy's, and no NaN or infinity: those become null."""
    if hasattr(value, "tolist"):
        is_finite = value.dtype.kind != "f" or math.isfinite(abs(value).max(initial=0))
        return value.tolist() if is_finite else _plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [entry if isinstance(entry, str | int) else _plain(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def shows_progress() -> bool:
    return sys.stderr.isatty()
