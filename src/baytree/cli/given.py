"""`--given`, which names columns of the table, other neurons, or else other files."""

from os.path import basename, exists
from typing import TYPE_CHECKING, Any

import baytree
from baytree import InputError
from baytree._core.text import distinct_names
from baytree.cli import sources
from baytree.cli.options import SequenceReading
from baytree.cli.output import Inputs

if TYPE_CHECKING:
    from baytree.io import Sequences


def files_among(given: list[str] | None, reading: SequenceReading) -> list[str]:
    return [] if {"column", "columns", "spikes"} & reading.given().keys() else given or []


def read_with(
    files: list[str], given: list[str], reading: SequenceReading
) -> tuple["Sequences", dict[str, Any], Inputs]:
    """The sequences, and what goes beside them as `context.fit` takes it."""
    if len(files) > 1:
        raise InputError("--given goes with one file of sequences")
    options, read = reading.given(), baytree.io.read_sequences
    if "spikes" in options:
        data, source = sources.read_sequences(files, reading)
        options.pop("alphabet", None)
        options.pop("neurons", None)
        return data, {name: read(files[0], neurons=name, **options) for name in given}, source
    if not files_among(given, reading):
        from baytree.io.sequences.aligned_columns import read_with_given

        data, found = read_with_given(files[0], given, **options)
        return data, found, sources.described(files, data.notes)
    if absent := [path for path in given if path != "-" and not exists(path)]:
        raise InputError(
            f"--given {absent[0]} is no file; if it is a column, also give --column or --columns"
        )
    data, source = sources.read_sequences(files, reading)
    shared = {key: options[key] for key in options.keys() & {"lines", "encoding"}}
    streams = [read(path, **shared) for path in given]
    names = distinct_names([basename(path).split(".")[0] for path in given])
    notes = dict.fromkeys(note for stream in streams for note in stream.notes)
    source = source.also("Given", sources.described(given, notes))
    return data, dict(zip(names, streams, strict=True)), source
