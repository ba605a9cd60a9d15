"""`baytree compare`."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import baytree
from baytree.cli import sources
from baytree.cli.options import OUTPUT, ContextModel, File, SequenceReading
from baytree.cli.output import Destinations, Output

if TYPE_CHECKING:
    pass


def compare(
    first: File,
    second: File,
    /,
    *,
    json: Annotated[bool, Parameter(group=OUTPUT)] = False,
    model: ContextModel = ContextModel(),
    reading: SequenceReading = SequenceReading(),
) -> None:
    """Ask whether two files' sequences come from one source.

    Parameters
    ----------
    first
        A file of sequences.
    second
        Another, which is read in the same way.
    json
        Print the result as JSON, for programs.
    """
    from baytree.viz.text import comparison_summary

    to = Destinations(Output(json=json), [first, second])
    one, other = sources.read_alike([first, second], reading)
    log_factor = baytree.context.same_source(one, other, **model.given())
    source = sources.described(first, one.notes)
    source = source.also("And", sources.described(second, other.notes))
    to.print(
        source,
        lambda: {"log_bayes_factor": log_factor},
        lambda: comparison_summary.same_source(log_factor),
    )
