"""Which neuron fired when, and in which trial, from the layouts in which labs save that."""

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.text import counted
from baytree.data.column_names import select, select_one
from baytree.data.columns import ROW_NAMES, Column, Source, factorize, listed
from baytree.data.numerals import as_numbers, is_number, without_missing
from baytree.io.opening import Input
from baytree.io.sequences.plain import without_brackets
from baytree.io.tables.delimited import Delimited
from baytree.io.tables.sheet import Sheet, SheetOptions
from baytree.io.tables.sheet_files import open_sheet

FEWEST_TO_JUDGE = 20
"""Spikes, from whose pattern anything is inferred about the file."""

_TIME = re.compile(r"(?i)time|stamp|^(t|ts|ms|sec(ond)?s?|samples?)(\b|_)")
_NEURON = re.compile(r"(?i)neuron|unit|cell|cluster|chan|electrode|tetrode|sender|^g?id$")
_TRIAL = re.compile(r"(?i)trial|sweep|epoch|session|^rep(eat|etition)?(\b|_)")
_TICKS_A_SECOND = {"ms|msec|milliseconds?": 1e3, "[uµμ]s|usec|microseconds?": 1e6, "ns": 1e9}
_FEWEST_IN_A_ROW = 5
_FASTEST_FIRING = 1000  # Spikes a second.


class Labels(NamedTuple):
    """A name for each spike: ``names[codes[i]]``."""

    names: list[str]
    codes: Ints


class SpikeTimes(NamedTuple):
    seconds: Floats
    neurons: Labels
    trials: Labels
    notes: list[str]


def spike_times(opened: Input, options: dict[str, Any]) -> SpikeTimes:
    """The spikes of one file. A neuron or a trial that it does not name is called ""."""
    sheet = _sheet(opened, options)
    source, names = sheet.source, sheet.names
    columns = {
        at: column
        for at, column in sheet.used_columns().items()
        if len(names) == 1 or not _is_row_numbers(column)
    }
    if not any(map(len, columns.values())):
        raise source.error("there are no spike times")
    if wide := _trains_in_columns(columns, sheet, options):
        return _from_columns(wide, sheet, options["sampling_rate"])

    time = _time_column(columns, sheet, options["time"])
    others = {at: column for at, column in columns.items() if column is not time}
    trial = _named(others, sheet, options["trial"], "--trial", _TRIAL, options["id"])
    others = {at: column for at, column in others.items() if column not in trial}
    neuron = _named(others, sheet, options["id"], "--id", _NEURON, None)
    seconds, unit = _in_seconds(time, source, options["sampling_rate"])
    if not neuron and options["id"] is None:
        neuron = _unnamed_neurons(list(others.values()), seconds, source)
    neurons, trials = (_labels(each, seconds, source) for each in (neuron, trial))
    notes = [*sheet.notes, *[f"times from {time.name!r}"] * sheet.has_header, *unit]
    for kind, used in ("neurons", neuron), ("trials", trial):
        notes += [f"{kind} from {listed([column.name for column in used])}"] * bool(used)
    if absent := int(np.isnan(seconds).sum()):
        notes.append(f"skipped {counted(absent, 'row')} with no time")
    trains = neurons.codes * np.int64(len(trials.names)) + trials.codes
    return SpikeTimes(seconds, neurons, trials, notes + _order(time, seconds, trains, source))


def _sheet(opened: Input, options: dict[str, Any]) -> Sheet:
    settings: Any = {name: options[name] for name in SheetOptions.__annotations__}
    if opened.is_binary_sheet or options["sheet"] is not None:
        return open_sheet(opened, settings)
    opened.refuse_markup()
    text = opened.text()
    if (table := _rows_as_table(text)) is None:
        return Delimited(text, opened.name, settings)
    sheet = Delimited(table, opened.name, settings | {"delimiter": "\t", "header": True})
    sheet.notes = ["a line of times for each neuron"]
    return sheet


def _rows_as_table(text: str) -> str | None:
    """A table of spikes, if times rise along each line, perhaps after a name."""
    lines = without_brackets(text.strip()).split("\n")
    trains: list[list[str]] = []
    for line in (line for line in lines if not line.startswith("#")):
        cells = re.split(r"\s*;\s*|,?\s+" if re.search(r"\d[\s;]", line) else r"\s*,\s*", line)
        cells = [cell for cell in cells if cell and cell.lower() != "nan"]
        name = cells.pop(0).strip(':"') if cells and not is_number(cells[0]) else ""
        try:
            times = [float(cell.replace(",", ".")) for cell in cells]
        except ValueError:
            return None
        is_narrow = len(trains) == FEWEST_TO_JUDGE and max(map(len, trains)) <= _FEWEST_IN_A_ROW
        if len(lines) > 1 and (is_narrow or times != sorted(times)):
            return None
        trains.append([name, *map(repr, times)])
    lengths = [len(train) - 1 for train in trains]
    if max(lengths, default=0) < (_FEWEST_IN_A_ROW if len(trains) > 1 else 2):
        return None
    every = [float(time) for train in trains for time in train[1:]]
    is_one = every == sorted(every) and not any(train[0] for train in trains)
    rows = (
        f"{'1' if is_one else name or number}\t{time}"
        for number, (name, *times) in enumerate(trains, 1)
        for time in times or [""]
    )
    return "\n".join(["neuron\ttime", *rows])


def _is_row_numbers(column: Column) -> bool:
    steps = np.diff(column.numbers)
    counts_up = len(steps) > 1 and column.numbers[0] in (0, 1) and bool(np.all(steps == 1))
    is_index = column.is_index or (column.name == ROW_NAMES and not _repeats(column))
    return is_index or (counts_up and not _NEURON.search(str(column.name)))


def _repeats(column: Column) -> bool:
    """Whether it may hold labels: words or whole numbers, some of which come again."""
    coded = column.coded()
    is_label = (str(value).isdecimal() or not is_number(str(value)) for value in coded.values)
    return all(is_label) and len(coded.values) <= 0.8 * coded.observed()


def _numbers(column: Column, source: Source) -> Floats | None:
    """Its numbers, unless it is mostly words."""
    some = [] if column.is_numbers else without_missing(column, source).values[:FEWEST_TO_JUDGE]
    is_words = 2 * sum(is_number(str(value)) for value in some) < len(some)
    return None if is_words else as_numbers(column, source)


def _unpadded(times: Floats) -> Floats:
    """MATLAB fills up short columns with zeros."""
    return np.where((times == 0) & (np.fmax.accumulate(times) > 0), np.nan, times)


def _trains_in_columns(
    columns: dict[int, Column], sheet: Sheet, options: dict[str, Any]
) -> list[Column]:
    """All the columns, if each has one train's times in order."""
    if options["columns"] is not None:
        return sheet.columns(select(options["columns"], sheet.names, sheet.source, "--columns"))
    if len(columns) < 2 or any(options[name] for name in ("time", "id", "trial")):
        return []
    if sum(bool(_TIME.search(str(column.name))) for column in columns.values()) == 1:
        return []
    for column in columns.values():
        if (times := _numbers(column, sheet.source)) is None:
            return []
        steps = np.diff(times[~np.isnan(_unpadded(times))])
        if np.any(steps < 0) or 5 * np.count_nonzero(steps == 0) > len(steps):
            return []
    return list(columns.values())


def _from_columns(columns: list[Column], sheet: Sheet, sampling_rate: float | None) -> SpikeTimes:
    read = [_in_seconds(column, sheet.source, sampling_rate) for column in columns]
    seconds = np.concatenate([_unpadded(times) for times, _ in read])
    names = [str(column.name) for column in columns]
    each = Labels(names, np.repeat(np.arange(len(names)), len(columns[0])))
    one = _labels([], seconds, sheet.source)
    are_trials = all(map(_TRIAL.search, names))
    notes = [*sheet.notes, f"a column for each {'trial' if are_trials else 'neuron'}", *read[0][1]]
    return SpikeTimes(seconds, *((one, each) if are_trials else (each, one)), notes)


def _time_column(columns: dict[int, Column], sheet: Sheet, declared: Hashable) -> Column:
    if declared is not None:
        at = select_one(declared, sheet.names, sheet.source, "--time")
        return columns.get(at) or sheet.columns([at])[0]
    every = list(columns.values())
    named = [column for column in every if _TIME.search(str(column.name))]
    for found in every, named, [each for each in named if "spike" in str(each.name).lower()]:
        if len(found) == 1:
            return found[0]
    found = [c for c in every if not _repeats(c) and _numbers(c, sheet.source) is not None]
    found = [column for column in found if column.kind != "integer"] or found
    if len(found) != 1:
        raise sheet.source.error(
            f"which of {listed([column.name for column in found or every])} holds the spike times? "
            "Give --time with it, or --columns if there is a column for each neuron"
        )
    return found[0]


def _named(
    columns: dict[int, Column],
    sheet: Sheet,
    declared: Any,
    option: str,
    usual: re.Pattern[str],
    taken: Any,
) -> list[Column]:
    """The declared columns, or else those of labels that have the usual names and are not taken."""
    if declared is not None:
        return sheet.columns(select(declared, sheet.names, sheet.source, option))
    reserved = select(taken, sheet.names, sheet.source, "--id")
    return [
        column
        for at, column in columns.items()
        if usual.search(str(column.name))
        and at not in reserved
        and not np.any(column.numbers % 1 > 0)
    ]


def _unnamed_neurons(columns: list[Column], seconds: Floats, source: Source) -> list[Column]:
    found = [column for column in columns if _repeats(column)]
    steps = np.diff(seconds)
    if found and len(steps) >= FEWEST_TO_JUDGE and np.allclose(steps, steps[0]):
        raise source.error("the times are evenly spaced, so these are bins already; drop --spikes")
    if len(found := [column for column in found if len(column.coded().values) > 1]) > 1:
        raise source.error(
            f"which of {listed([column.name for column in found])} says which neuron fired? "
            "Give --id with it, and --trial with any column of trials"
        )
    return found


def _labels(columns: list[Column], seconds: Floats, source: Source) -> Labels:
    """Several columns name a neuron together, as a channel and a unit on it do."""
    found = Labels([""], np.zeros(len(seconds), np.int64))
    for column in (without_missing(column, source) for column in columns):
        if (is_absent := (column.codes < 0) & ~np.isnan(seconds)).any():
            raise source.cell_error(int(is_absent.argmax()), column.name, "the cell is empty")
        size = len(column.values)
        pairs, codes = np.unique(found.codes * size + column.codes.clip(0), return_inverse=True)
        joined = (f"{found.names[pair // size]}/{column.values[pair % size]}" for pair in pairs)
        names, merged = factorize([name.removeprefix("/") for name in joined])
        found = Labels(names, merged[codes].astype(np.int64))
    return found


def _in_seconds(column: Column, source: Source, rate: float | None) -> tuple[Floats, list[str]]:
    times, name = as_numbers(column, source), str(column.name)
    for unit, ticks in _TICKS_A_SECOND.items():
        if rate is None and re.search(rf"(?i)(?<![a-z])({unit})(?![a-z])", name):
            rate = ticks
    if rate is not None:
        return times / rate, [f"{rate:,g} ticks a second"] * (rate != 1)
    known = times[~np.isnan(times)]
    if len(known) >= FEWEST_TO_JUDGE and not np.any(known % 1):
        raise source.error(
            f"the times in column {name!r} are whole numbers, so they may not be seconds; give "
            "--sampling-rate with how many make a second: 1000 for milliseconds, 1 for seconds"
        )
    return times, []


def _order(column: Column, seconds: Floats, trains: Ints, source: Source) -> list[str]:
    """Spikes may come in any order, but intervals and unmarked trials must not pass for that."""
    rows = np.flatnonzero(~np.isnan(seconds))
    rows = rows[np.argsort(trains[rows], kind="stable")]
    steps = np.where(np.diff(trains[rows]) == 0, np.diff(seconds[rows]), 0.0)
    if not np.any(steps < 0):
        return []
    span, n_trains = np.ptp(seconds[rows]), len(np.unique(trains))
    if len(rows) >= FEWEST_TO_JUDGE * n_trains:
        restarts = np.flatnonzero(steps < -span / 2)  # One is what merging two units leaves.
        if 5 * np.count_nonzero(steps < 0) < len(steps) and len(restarts) > n_trains:
            raise source.cell_error(
                int(rows[restarts[0] + 1]),
                column.name,
                "the times are not sorted: they keep starting again, as if with another trial or "
                "neuron; give --trial or --id with the column that says which, or sort them",
            )
        if len(rows) > _FASTEST_FIRING * span * n_trains:
            raise source.error(
                f"the numbers in column {column.name!r} are not sorted and lie within {span:.3g} "
                "s, so they may be intervals between spikes; give their running sum"
            )
    return ["sorted the times"]
