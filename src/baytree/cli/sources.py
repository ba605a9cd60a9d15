"""A command's FILE is data to fit, or else a saved result."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from os.path import basename
from typing import TYPE_CHECKING, Any, TypeVar

import baytree
from baytree import InputError
from baytree.cli.options import ContextModel, Options, SequenceReading, TableReading
from baytree.cli.output import Inputs, shows_progress

if TYPE_CHECKING:
    from baytree.context import ContextPosterior
    from baytree.io import Sequences, Table

Kind = TypeVar("Kind")

_SCHEDULER_SECONDS = 5


def described(files: str | list[str], notes: Iterable[str]) -> Inputs:
    """What was read. Folders are left out, since summaries and reports get passed on."""
    paths = [files] if isinstance(files, str) else files
    name = ", ".join("standard input" if path == "-" else basename(path) for path in paths)
    notes = list(notes)
    return Inputs({"Read": f"{name}: {'; '.join(notes)}" if notes else name}, notes)


def loaded(
    file: str, kinds: tuple[type[Kind], ...], *groups: Options, **options: object
) -> tuple[Kind, Inputs]:
    """A saved result of one of these kinds. Options for fitting would be lost on it."""
    unused = [name for group in groups for name in group.given()]
    unused += [name for name, value in options.items() if value is not None]
    if unused:
        option = f"--{unused[0].replace('_', '-')}"
        raise InputError(
            f"{option} does not apply to {file}, a saved result; give the data instead"
        )
    result = baytree.load(file)
    if not isinstance(result, kinds):
        raise InputError(
            f"{file} holds a saved {type(result).__name__}, which this command cannot use"
        )
    return result, described(file, ["a saved result"])


def read_alike(files: list[str], reading: SequenceReading) -> list["Sequences"]:
    """Read every file as the first was read, each with the symbols that it has."""
    first = baytree.io.read_sequences(files[0], **reading.given())
    options: dict[str, Any] = first.options | {"alphabet": reading.alphabet}
    return [first, *(baytree.io.read_sequences(file, **options) for file in files[1:])]


def read_sequences(files: list[str], reading: SequenceReading) -> tuple["Sequences", Inputs]:
    from baytree.data.symbols import concatenate

    parts = read_alike(files, reading)
    data = concatenate(parts) if len(parts) > 1 else parts[0]
    return data, described(files, data.notes)


def context_posterior(
    file: str, model: ContextModel, reading: SequenceReading
) -> tuple["ContextPosterior", Inputs]:
    if baytree.io.is_saved(file):
        return loaded(file, (baytree.context.ContextPosterior,), model, reading)
    data, source = read_sequences([file], reading)
    fit = baytree.context.fit(data, backoff=False, progress=shows_progress(), **model.given())
    return fit, source


@contextmanager
def executor_at(scheduler: str | None) -> Iterator[Executor | None]:
    """The executor of the Dask cluster at this address, if there is one."""
    if scheduler is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise InputError(
            '--scheduler needs the dask extra: pip install ".[dask]" in baytree\'s folder'
        ) from None
    try:
        client: Any = distributed.Client(
            scheduler, timeout=_SCHEDULER_SECONDS, set_as_default=False
        )
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_SCHEDULER_SECONDS)
        except TimeoutError:
            raise InputError(f"the Dask scheduler at {scheduler} has no workers") from None
        yield client.get_executor()


def read_table(file: str, reading: TableReading) -> tuple["Table", Inputs]:
    table = baytree.io.read_table(file, **reading.given())
    return table, described(file, table.notes)
