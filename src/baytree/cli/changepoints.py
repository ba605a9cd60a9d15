"""`baytree changepoints`."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import baytree
from baytree.cli import sources
from baytree.cli.options import OUTPUT, ContextModel, File, SequenceReading, Written
from baytree.cli.output import Destinations, Output, shows_progress

if TYPE_CHECKING:
    from baytree.context import ChangePoints


def changepoints(
    file: File,
    /,
    *,
    changes: int | None = None,
    max_changes: int | None = None,
    recur: Annotated[bool | None, Parameter(negative="--no-recur")] = None,
    level: float = 0.95,
    draws: int | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    bed: Written = None,
    bedgraph: Written = None,
    window: Annotated[int, Parameter(group=OUTPUT)] = 100,
    model: ContextModel = ContextModel(),
    output: Output = Output(),
    reading: SequenceReading = SequenceReading(),
) -> None:
    """Find where the source of a sequence changes.

    Parameters
    ----------
    file
        A sequence, several records that share their sources, or saved change points.
    changes
        The number of changes, if it is known.
    max_changes
        The most changes. By default each further one is half as likely.
    recur
        Whether a source may return, as by default. --no-recur gives the published model.
    level
        The probability of each interval.
    draws
        How many to take in each of two chains. By default, until they converge or take too long.
    seed
        Of the sampler.
    scheduler
        Run the chains on the Dask cluster at this address.
    bed
        Write the segments and their sources to this BED file.
    bedgraph
        Write the surprise, in nats, to this bedGraph file.
    window
        The number of symbols averaged in a line of the bedGraph file.
    """
    from baytree._core.errors import whole_number
    from baytree._core.floats import check_level
    from baytree.io.bed import track_names, write_bed, write_bedgraph
    from baytree.viz.text import changes_summary

    check_level(level)
    whole_number("--window", window, least=1)
    to = Destinations(output, [file], bed, bedgraph)
    if baytree.io.is_saved(file):
        unused = {"changes": changes, "max_changes": max_changes, "recur": recur, "draws": draws}
        found, source = sources.loaded(
            file, (baytree.context.ChangePoints,), model, reading, **unused
        )
    else:
        data, source = sources.read_sequences([file], reading)
        if bed or bedgraph:
            track_names(data.names, len(data))  # Any refusal comes before the work.
        with sources.executor_at(scheduler) as executor:
            found = baytree.context.changepoints(
                data,
                recur=recur is not False,
                n_changes=changes,
                max_changes=max_changes,
                draws=draws,
                rng=seed,
                executor=executor,
                progress=shows_progress(),
                **model.given(),
            )
    to.save(found)
    to.plot(found, level=level)
    if bed:
        write_bed(bed, found)
    if bedgraph:
        write_bedgraph(bedgraph, found, window=window)
    to.print(source, lambda: _document(found, level), lambda: changes_summary.changes(found, level))


def _document(found: "ChangePoints", level: float) -> dict[str, Any]:
    keys = "depth n_changes count_probabilities positions sources dispersion converged records"
    segments = [
        {"record": record, "start": start, "stop": stop, "source": source}
        for (record, start, stop), source in zip(found.spans.tolist(), found.sources, strict=True)
    ]
    return {key: getattr(found, key) for key in keys.split()} | {
        "record_bounds": found.record_bounds,
        "segments": segments,
        "intervals": found.intervals(level),
        "level": level,
    }
