"""`baytree changepoints`."""

import baytree
from baytree.cli import sources
from baytree.cli.options import (
    ContextModel,
    File,
    SequenceReading,
)
from baytree.cli.output import Destinations, Output, shows_progress


def changepoints(
    file: File,
    /,
    *,
    changes: int | None = None,
    max_changes: int | None = None,
    level: float = 0.95,
    seed: int = 0,
    scheduler: str | None = None,
    model: ContextModel = ContextModel(),
    output: Output = Output(),
    reading: SequenceReading = SequenceReading(),
) -> None:
    """Find where the source of a sequence changes.

    Parameters
    ----------
    file
        One sequence, or saved change points.
    changes
        The number of changes, if it is known.
    max_changes
        The most changes, with any number as likely. By default each further one is half as likely.
    level
        The probability of each interval.
    seed
        Of the sampler.
    scheduler
        Run the chains on the Dask cluster at this address.
    """
    from baytree.viz.text import changes_summary

    to = Destinations(output, [file])
    if baytree.io.is_saved(file):
        counts = {"changes": changes, "max_changes": max_changes}
        found, source = sources.loaded(
            file, (baytree.context.ChangePoints,), model, reading, **counts
        )
    else:
        data, source = sources.read_sequences([file], reading)
        with sources.executor_at(scheduler) as executor:
            found = baytree.context.changepoints(
                data,
                n_changes=changes,
                max_changes=max_changes,
                rng=seed,
                executor=executor,
                progress=shows_progress(),
                **model.given(),
            )
    intervals = found.intervals(level)
    keys = ("depth", "n_changes", "count_probabilities", "positions", "converged")
    to.save(found)
    to.plot(found, level=level)
    to.print(
        source,
        lambda: (
            {key: getattr(found, key) for key in keys} | {"intervals": intervals, "level": level}
        ),
        lambda: changes_summary.changes(found, level),
    )
