"""A second file of sequences, read for a model that was fitted to a first."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import baytree
from baytree import InputError
from baytree.cli.options import MODEL, SequenceReading

if TYPE_CHECKING:
    from baytree.io import Sequences

Ends = Annotated[bool | None, Parameter(group=MODEL, negative="--no-ends")]
Strands = Annotated[Literal["one", "both"] | None, Parameter(group=MODEL)]
Backoff = Annotated[bool | None, Parameter(group=MODEL, negative="--no-backoff")]


def choices(strands: str | None, backoff: bool | None) -> dict[str, Any]:
    """For a fit whose purpose is to predict."""
    options: dict[str, Any] = {"backoff": "auto" if backoff is None else backoff}
    return options if strands is None else options | {"strands": strands}


def chosen(model: Any) -> dict[str, Any]:
    kinds = baytree.context.BackoffPosterior | baytree.context.BackoffPredictor
    return {"strands": model.strands, "backoff": isinstance(model, kinds)}


def is_molecules(options: dict[str, Any]) -> bool:
    return options.get("format") in ("dna", "protein")


def options_like(first: dict[str, Any], reading: SequenceReading) -> dict[str, Any]:
    """Those that the `first` file was read with, but for any given now."""
    options, now = dict(first), reading.given()
    if options.get("lines") == "join" and options.get("format") not in ("characters", "words"):
        del options["lines"]  # That the first was one wrapped sequence must not join the second's.
    if "bins" in first and now.get("bins", "").isdecimal():
        del now["bins"]  # Edges of its own would give the same symbols another meaning.
    return options | now


def read(file: str, first: dict[str, Any], reading: SequenceReading) -> "Sequences":
    """As the `first` file was read. It may hold other symbols."""
    options = options_like(first, reading)
    open_ended = options if is_molecules(first) else options | {"alphabet": reading.alphabet}
    read_as: Callable[..., Sequences] = partial(baytree.io.read_sequences, file)
    if file == "-":  # A pipe can be read only once.
        return read_as(**open_ended)
    with suppress(InputError):  # The known symbols help to tell a header from data.
        return read_as(**options)
    try:
        return read_as(**open_ended)
    except InputError as error:
        if "column" in first and reading.column in (None, first["column"]):
            with suppress(InputError):  # If just one column can hold symbols, any name will do.
                return read_as(**open_ended | {"column": None, "format": "table"})
        if is_molecules(first):
            raise InputError(
                f"{error} (it was read as {options['format']}, like the first file)"
            ) from None
        raise
