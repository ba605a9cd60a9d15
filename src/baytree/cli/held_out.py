"""A second file of sequences, read for a model that was fitted to a first."""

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
    options = dict(first)
    if options.get("lines") == "join" and options.get("format") not in ("characters", "words"):
        del options["lines"]  # That the first was one wrapped sequence must not join the second's.
    options |= reading.given()
    tries = [options] if file != "-" or is_molecules(first) else []  # A pipe can be read only once.
    if not is_molecules(first):
        tries.append(options := options | {"alphabet": reading.alphabet})
    if "column" in first and file != "-":  # If just one column can hold symbols, any name will do.
        tries.append(options | {"column": None, "format": "table"})
    for each in tries:
        try:
            return baytree.io.read_sequences(file, **each)
        except InputError as error:
            if each is options or each is tries[0]:
                reason = error
    raise reason
