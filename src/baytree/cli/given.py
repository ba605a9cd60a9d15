"""`--given`, which names columns of the table, other neurons, or else other files."""

from functools import partial
from os.path import basename, exists
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import baytree
from baytree import InputError
from baytree._core.text import distinct_names
from baytree.cli import held_out, sources
from baytree.cli.options import MODEL, SequenceReading
from baytree.cli.output import Inputs

if TYPE_CHECKING:
    from baytree.context.given.layout import Stream
    from baytree.io import Sequences

Given = Annotated[list[str] | None, Parameter(group=MODEL)]
Period = Annotated[int | None, Parameter(group=MODEL)]

_Read = tuple["Sequences", dict[str, "Sequences"] | None, Inputs]
"""The sequences, what goes beside them as `given=` takes it, and what was read."""


def are_files(options: dict[str, Any]) -> bool:
    """Whether, beside a file that is read with these options, --given names other files."""
    return not {"column", "columns", "spikes"} & options.keys()


def files_among(given: list[str] | None, reading: SequenceReading) -> list[str]:
    return given if given and are_files(reading.given()) else []


def read_first(files: list[str], given: list[str] | None, reading: SequenceReading) -> _Read:
    if not given:
        data, source = sources.read_sequences(files, reading)
        return data, None, source
    if len(files) > 1:
        raise InputError("--given goes with one file of sequences")
    if not are_files(options := reading.given()):
        return _from_one_file(files[0], given, None, options)
    if absent := [path for path in given if path != "-" and not exists(path)]:
        raise InputError(
            f"--given {absent[0]} is no file; if it is a column, also give --column or --columns"
        )
    data, source = sources.read_sequences(files, reading)
    shared = {key: options[key] for key in options.keys() & {"lines", "encoding"}}
    parts = [baytree.io.read_sequences(path, **shared) for path in given]
    return data, dict(zip(_stems(given), parts, strict=True)), _also(source, given, parts)


def read_training(file: str, given: list[str] | None, reading: SequenceReading) -> _Read:
    """As `read_first`, where the same --given must then serve a second file."""
    if files_among(given, reading):
        raise InputError(
            "here --given names a column of both files, so give --column or --columns; with "
            "streams in files of their own, first save a fit with context --given --save"
        )
    return read_first([file], given, reading)


def read_later(file: str, model: Any, given: list[str] | None, reading: SequenceReading) -> _Read:
    """Held-out sequences and the streams that `model` needs, each read as it was for the fit."""
    streams, options = streams_of(model, given), held_out.options_like(model.read_options, reading)
    if streams and not are_files(options):
        edges = {name: (each.read_options or {}).get("bins") for name, each in streams.items()}
        options |= {"alphabet": reading.alphabet, "bins": model.read_options.get("bins")}
        return _from_one_file(file, given or list(streams), edges, options)
    if len(paths := given or []) != len(streams):
        raise InputError(
            f"the fit also reads {', '.join(map(repr, streams))}: for each, give --given with a "
            f"file that lines up with {file}"
        )
    data = held_out.read(file, model.read_options, reading)
    source, stems = sources.described(file, data.notes), _stems(paths)
    if not streams:
        return data, None, source
    others = (name for name in streams if name not in stems)
    names = [stem if stem in streams else next(others) for stem in stems]
    parts = [_read_like(path, streams[name]) for name, path in zip(names, paths, strict=True)]
    return data, dict(zip(names, parts, strict=True)), _also(source, paths, parts)


def to_simulate(model: Any, given: list[str] | None) -> dict[str, Any]:
    """Each NAME=VALUE of a covariate, and the stream in each NAME=FILE."""
    streams, found = streams_of(model, given), dict[str, Any]()
    for each in given or []:
        name, _, value = each.partition("=")
        if name not in streams or not value:
            raise InputError(f"--given {each} fits none of {_forms(streams)}")
        found[name] = value if streams[name].is_fixed else _read_like(value, streams[name])
    needed = {name: each for name, each in streams.items() if model.ends or not each.is_fixed}
    if absent := {name: each for name, each in needed.items() if name not in found}:
        raise InputError(f"this fit draws only with {_forms(absent)}")
    return found


def _forms(streams: dict[str, "Stream"]) -> str:
    return " ".join(
        f"--given {name}={'VALUE' if each.is_fixed else 'FILE'}" for name, each in streams.items()
    )


def streams_of(model: Any, given: list[str] | None) -> dict[str, "Stream"]:
    may_have = isinstance(model, baytree.context.ConditionalPosterior | baytree.context.Predictor)
    streams: dict[str, Stream] = model._layout.given if may_have and model._layout else {}
    if given and not streams:
        raise InputError("--given is for a fit saved by context --given; this was made without it")
    return streams


def _from_one_file(
    file: str, given: list[str], edges: dict[str, Any] | None, options: dict[str, Any]
) -> _Read:
    if "spikes" in options:
        if "neurons" not in options:
            raise InputError("with --spikes, --given needs --neurons to name the one to predict")
        read = partial(baytree.io.read_sequences, file, **options)
        data, found = read(), {name: read(neurons=name, alphabet=None) for name in given}
    else:
        from baytree.io.sequences.aligned_columns import read_with_given

        data, found = read_with_given(file, given, edges, **options)
    cuts = (
        f"{name!r} in {note}"
        for name, each in found.items()
        for note in each.notes
        if "bins" in each.options and "bins, cut at" in note
    )
    return data, found, sources.described(file, [*data.notes, *cuts])


def _read_like(path: str, stream: "Stream") -> "Sequences":
    return held_out.read(path, stream.read_options or {}, SequenceReading())


def _stems(paths: list[str]) -> list[str]:
    return distinct_names([basename(path).split(".")[0] for path in paths])


def _also(source: Inputs, paths: list[str], parts: list["Sequences"]) -> Inputs:
    notes = dict.fromkeys(note for part in parts for note in part.notes)
    return source.also("Given", sources.described(paths, notes))
