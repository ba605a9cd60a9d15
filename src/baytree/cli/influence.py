"""`baytree influence`."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import baytree
from baytree import InputError
from baytree.cli import sources
from baytree.cli.options import File, SequenceReading
from baytree.cli.output import Destinations, Inputs, Output, shows_progress

if TYPE_CHECKING:
    from baytree.context import DirectedInformation
    from baytree.io import Sequences


def influence(
    file: File,
    /,
    *more_files: File,
    source: str | None = None,
    target: str | None = None,
    given: Annotated[list[str] | None, Parameter(negative="")] = None,
    conditioned: Annotated[bool | None, Parameter(negative="")] = None,
    lags: int | None = None,
    surrogates: int | None = None,
    level: float = 0.95,
    seed: int | None = None,
    output: Output = Output(),
    reading: SequenceReading = SequenceReading(),
) -> None:
    """Find who drives whom, among streams that were recorded together.

    Parameters
    ----------
    file
        A table with a column for each stream (--columns chooses), spike times, or a saved result.
    more_files
        If each stream has a file of its own, the others.
    source
        With --target, measure just this stream's influence. By default, that of each on each.
    target
        The stream on which --source may act.
    given
        With --source, a stream whose part is taken out, such as a common driver. May be repeated.
    conditioned
        Take out the parts of all the other streams.
    lags
        How many steps back a source may act: 32 or, for spikes, at least 50 ms, unless given.
    surrogates
        How many shifted copies of a source to test it against: at least 999, unless given.
    level
        The probability of each interval.
    seed
        Of the shifts: 0, unless given.
    """
    from baytree._core.floats import check_level
    from baytree.context import DirectedInformation, InfluenceMatrix
    from baytree.viz.text import influence_summary

    check_level(level)
    to = Destinations(output, files := [file, *more_files])
    options: dict[str, Any] = {"lags": lags, "surrogates": surrogates}
    found: DirectedInformation | InfluenceMatrix
    if not more_files and baytree.io.is_saved(file):
        options |= {"source": source, "target": target, "given": given, "seed": seed}
        kinds: Any = (DirectedInformation, InfluenceMatrix)
        found, read = sources.loaded(file, kinds, reading, conditioned=conditioned, **options)
    else:
        if (source is None) != (target is None) or (given and source is None):
            raise InputError("--source and --target go together, and --given needs both")
        options = {name: value for name, value in options.items() if value is not None}
        options |= {"rng": seed or 0, "progress": shows_progress()}
        named = [] if source is None or target is None else [source, target, *(given or [])]
        streams, read = _streams(files, reading, None if conditioned else named or None)
        if named:
            found = _one_pair(streams, named, bool(conditioned), options)
        else:
            found = baytree.context.influence_matrix(
                streams, conditioned=bool(conditioned), **options
            )
    to.save(found)
    if isinstance(found, InfluenceMatrix):
        to.plot(found.in_bits(per_second=found.pairs[0].seconds is not None))
        to.print(
            read,
            lambda: {"names": found.names, "pairs": [_document(e, level) for e in found.pairs]},
            lambda: influence_summary.matrix(found, level),
        )
    else:
        to.plot(influence_summary.readable(found), level=level)
        to.print(
            read, lambda: _document(found, level), lambda: influence_summary.pair(found, level)
        )


def _streams(
    files: list[str], reading: SequenceReading, wanted: list[str] | None
) -> tuple[dict[str, "Sequences"], Inputs]:
    from baytree._core.text import distinct_names
    from baytree.io.sequences.spikes import spike_counts, stem_of

    options = reading.given()
    if "spikes" not in options and len(files) > 1:
        parts = [baytree.io.read_sequences(file, **options) for file in files]
        if options.keys() & {"column", "time", "bins"}:
            from baytree.io.sequences.same_times import check_same_times

            check_same_times(files, options)
        streams = dict(zip(distinct_names(list(map(stem_of, files))), parts, strict=True))
    elif {"spikes", "format", "lines"} & options.keys():
        is_spikes = "spikes" in options
        data = spike_counts(files, options) if is_spikes else sources.read_alike(files, reading)[0]
        names = distinct_names(list(data.names)) or [str(at + 1) for at in range(len(data))]
        streams = {name: data[at] for at, name in enumerate(names)}
    else:
        from baytree.io.sequences.aligned_columns import read_aligned

        if "column" in options:
            raise InputError("influence takes several columns: give --columns, as in a,b")
        columns = [options.pop("columns")] if "columns" in options else None
        option = "--columns" if columns else "--source, --target or --given"
        streams = read_aligned(files[0], columns or wanted, option, **options)
    if len(streams) < 2 and wanted is None:
        raise InputError(
            f"{files[0]} holds one stream, and influence needs several: give a file or a column "
            "for each, or --lines separate if there is one on each line"
        )
    notes = (note for stream in streams.values() for note in stream.notes)
    return streams, sources.described(files, dict.fromkeys(notes))


def _one_pair(
    streams: dict[str, "Sequences"], named: list[str], conditioned: bool, options: dict[str, Any]
) -> "DirectedInformation":
    from dataclasses import replace

    from baytree.data.columns import listed

    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(f"--source, --target and --given name {twice[0]!r} more than once")
    if absent := [name for name in named if name not in streams]:
        raise InputError(f"there is no stream {absent[0]!r}; they are {listed(streams)}")
    given = {name: streams[name] for name in (streams if conditioned else named)}
    ends = [given.pop(name) for name in named[:2]]
    found = baytree.context.directed_information(*ends, given=given, **options)
    return replace(found, source=named[0], target=named[1])


def _document(found: "DirectedInformation", level: float) -> dict[str, Any]:
    from baytree.viz.text.entropy_summary import in_each_unit

    keys = ("source", "target", "given", "p_value", "n_observations", "n_surrogates", "seconds")
    return {
        **{key: getattr(found, key) for key in keys},
        "delay": found.delay if found.is_found else None,
        "lags": len(found.profile),
        "level": level,
        **{
            each.unit.replace(" a ", "_per_"): {"mean": each.mean, "interval": each.interval(level)}
            for each in in_each_unit(found)
        },
    }
