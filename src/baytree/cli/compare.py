"""`baytree compare`."""

from os.path import basename
from typing import TYPE_CHECKING, Any

import baytree
from baytree import InputError
from baytree.cli import sources
from baytree.cli.options import ContextModel, File, SequenceReading
from baytree.cli.output import Destinations, Inputs, Output, shows_progress

if TYPE_CHECKING:
    from baytree.context import Comparison
    from baytree.io import Sequences

_Groups = tuple[list[str], list["Sequences"], Inputs]


def compare(
    first: File,
    second: File | None = None,
    /,
    *,
    by: str | None = None,
    group: list[str] | None = None,
    shuffles: int | None = None,
    seed: int | None = None,
    model: ContextModel = ContextModel(),
    output: Output = Output(),
    reading: SequenceReading = SequenceReading(),
) -> None:
    """Test whether two groups of sequences differ, and after which contexts.

    Parameters
    ----------
    first
        A file of sequences, or a saved comparison.
    second
        Another, which is read in the same way. Not needed with --by.
    by
        The column of one table that says which group each sequence is in.
    group
        A value of that column. Give it twice to choose two groups out of more.
    shuffles
        How many to try: 999, unless given. The least possible p is 1 / (SHUFFLES + 1).
    seed
        Of the shuffles: 0, unless given.
    """
    from baytree.viz.text import comparison_summary

    to = Destinations(output, [first, second])
    if second is None and baytree.io.is_saved(first):
        unused = {"by": by, "group": group, "shuffles": shuffles, "seed": seed}
        found, source = sources.loaded(
            first, (baytree.context.Comparison,), model, reading, **unused
        )
    else:
        if second is not None and by is None and group is None:
            names, groups, source = _two_files(first, second, reading)
        elif second is None and by is not None:
            names, groups, source = _one_table(first, by, group, reading)
        else:
            raise InputError("compare takes two files, or else one table with --by COLUMN")
        options = model.given()
        if shuffles is not None:
            options["shuffles"] = shuffles
        found = baytree.context.compare(
            *groups, names=(names[0], names[1]), rng=seed or 0, progress=shows_progress(), **options
        )
    to.save(found)
    to.plot(found)
    to.print(source, lambda: _document(found), lambda: comparison_summary.summarise(found))


def _two_files(first: str, second: str, reading: SequenceReading) -> _Groups:
    files = [first, second]
    one, other = sources.read_alike(files, reading)
    source = sources.described(first, one.notes).also("And", sources.described(second, other.notes))
    names = ["standard input" if file == "-" else basename(file) for file in files]
    return ["first", "second"] if names[0] == names[1] else names, [one, other], source


def _one_table(file: str, by: str, chosen: list[str] | None, reading: SequenceReading) -> _Groups:
    from baytree.viz.text.phrases import listed

    groups = baytree.io.read_groups(file, by, **reading.given())
    values = chosen or list(groups)
    present = f"column {by} has {listed(map(repr, groups))}"
    if absent := [value for value in values if value not in groups]:
        raise InputError(f"group {absent[0]!r} has no data: {present}")
    if len(groups) < 2:
        raise InputError(f"there is no second group: {present} alone")
    if len(values) != 2 or values[0] == values[1]:
        raise InputError(f"{present}; choose two, as --group ONE --group OTHER")
    parts = [groups[value] for value in values]
    return [f"{by}={value}" for value in values], parts, sources.described(file, parts[0].notes)


def _document(found: "Comparison") -> dict[str, Any]:
    keys = ("p_value", "names", "n_sequences", "n_observations", "stretch")
    return {key: getattr(found, key) for key in keys} | {
        "shuffles": len(found.shuffled),
        "differences": [each._asdict() for each in found.differences],
    }
