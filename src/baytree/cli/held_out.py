"""A second file of sequences, read for a model that was fitted to a first."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import baytree
from baytree import InputError
from baytree.cli.options import MODEL, SequenceReading

if TYPE_CHECKING:
    from baytree.io import Sequences

Ends = Annotated[bool | None, Parameter(group=MODEL, negative="--no-ends")]


def is_molecules(options: dict[str, Any]) -> bool:
    return options.get("format") in ("dna", "protein")


def read(file: str, first: dict[str, Any], reading: SequenceReading) -> "Sequences":
    """As the `first` file was read, but for options given now. It may hold other symbols."""
    options = {key: value for key, value in first.items() if _carries_over(key, first)}
    options |= reading.given()
    try:
        return baytree.io.read_sequences(file, **options)
    except InputError:
        if (
            "column" in first and file != "-"
        ):  # If it has just one column of symbols, any name will do.
            with suppress(InputError):
                return baytree.io.read_sequences(
                    file, **options | {"column": None, "format": "table"}
                )
        raise


def _carries_over(key: str, options: dict[str, Any]) -> bool:
    if key == "lines":  # That the first was one wrapped sequence must not join the second's.
        return options[key] != "join" or options.get("format") in ("characters", "words")
    return key != "alphabet" or options.get("format") == "dna"
