"""Spike times as sequences of counts in bins."""

import math
import os
import re
from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.limits import check_limit
from baytree._core.text import counted, distinct_names
from baytree.data.column_names import ColumnNames
from baytree.data.columns import listed
from baytree.data.symbols import GAP, Sequences, code_type
from baytree.io.opening import open_input
from baytree.io.output import Path
from baytree.io.sequences.spike_times import FEWEST_TO_JUDGE, Labels, SpikeTimes, spike_times

MAX_BINS = 1 << 28

_SECONDS = {"": 1.0, "s": 1.0, "ms": 1e-3, "us": 1e-6}
_LONG_SILENCE = 1000  # Bins.
_MISSED_SPIKES = 10


def read_spikes(
    source: Path | Sequence[Path],
    bin: float | str,
    *,
    neurons: str | Iterable[Hashable] | None = None,
    time: Hashable = None,
    id: ColumnNames = None,
    trial: ColumnNames = None,
    columns: ColumnNames = None,
    sampling_rate: float | None = None,
    missing: str | Iterable[str] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    quotes: bool | None = None,
    skip_rows: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Sequences:
    r"""Read spike times, and count the spikes of each neuron in bins that all of them share.

    The result has a sequence for each neuron, with a gap between trials. Bins start at time 0, or
    at the first spike if that is negative or comes after a long silence, and end with the last.

    Parameters
    ----------
    source
        A path, or "-" for standard input; or several paths with neurons recorded together. A file
        has a row for each spike, or else a column or a line of times for each neuron.
    bin
        The width of a bin in seconds, or a text such as "5ms".
    neurons
        The names of those to keep, in order. By default all.
    time, id, trial
        The columns that hold each spike's time, neuron and trial, if they are not found.
    columns
        The columns of times, if there is one for each neuron and they are not found.
    sampling_rate
        How many of the file's units of time make a second. By default 1, or what a column's name
        such as "time (ms)" says.
    missing, header, delimiter, decimal, quotes, skip_rows, sheet, encoding
        As for `read_table`.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("spikes.csv")
    >>> _ = path.write_text("neuron,time\na,0.012\nb,0.031\na,0.018\n", encoding="utf-8")
    >>> spikes = read_spikes(path, bin=0.01)
    >>> spikes.names, spikes[0].codes.tolist(), spikes[1].codes.tolist()
    (('a', 'b'), [0, 2, 0, 0], [0, 0, 0, 1])
    """
    options = {
        "spikes": bin,
        "neurons": neurons,
        "time": time,
        "id": id,
        "trial": trial,
        "columns": columns,
        "sampling_rate": sampling_rate,
        "missing": missing,
        "header": header,
        "delimiter": delimiter,
        "decimal": decimal,
        "quotes": quotes,
        "skip_rows": skip_rows,
        "sheet": sheet,
        "encoding": encoding,
    }
    return spike_counts(
        source if isinstance(source, list | tuple) and source else [source], options
    )


def spike_counts(paths: Iterable[Any], given: dict[str, Any], by_trial: bool = False) -> Sequences:
    """With the options of `read_sequences`. If `by_trial`, each trial is a sequence of its own."""
    given = {name: value for name, value in given.items() if value not in (None, "auto")}
    width, column, _ = (given.pop(name, None) for name in ("spikes", "column", "alphabet"))
    usable = dict(read_spikes.__kwdefaults__ or {})
    if unusable := given.keys() - usable.keys():
        raise InputError(f"--{min(unusable).replace('_', '-')} does not go with --spikes")
    options = usable | {"time": column} | given
    options |= {"spikes": _bin_width(width), "neurons": _names(options["neurons"])}
    rate = options["sampling_rate"]
    if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) < math.inf):
        raise InputError(f"--sampling-rate must be a positive number, not {rate!r}")
    files: list[tuple[str, SpikeTimes]] = []
    for path in paths:
        with open_input(path, options["encoding"]) as opened:
            files.append((opened.name, found := spike_times(opened, options)))
        if np.isnan(found.seconds).all():
            raise InputError(f"{opened.name}: there are no spike times")
    return _binned(_together(files), options, by_trial)


def _bin_width(bin: object) -> float:
    typed = re.fullmatch(r"(\d*\.?\d+(?:e-?\d+)?) ?([mu]?s|)", str(bin).strip().lower())
    if typed is None or not 0 < (width := float(typed[1]) * _SECONDS[typed[2]]) < math.inf:
        raise InputError(
            f"the bin for spikes must be a positive number of seconds, as 0.005 or 5ms, not {bin!r}"
        )
    return width


def _names(neurons: Any) -> list[str] | None:
    if neurons is None:
        return None
    names = neurons if isinstance(neurons, Iterable) else [neurons]
    names = neurons.split(",") if isinstance(neurons, str) else names
    return list(dict.fromkeys(str(name).strip() for name in names))


def stem_of(path: str) -> str:
    """A file's name without its folder and endings, to name the one stream in it."""
    return re.sub(r"(?<=.)(\.\w+)?(\.gz|\.bz2|\.xz)?$", "", os.path.basename(path), count=1)


def _together(files: list[tuple[str, SpikeTimes]]) -> SpikeTimes:
    """The spikes of all the files. A file's only neuron takes the file's name."""
    if len(files) == 1:
        return files[0][1]
    parts, names = [part for _, part in files], list[str]()
    trials = list(dict.fromkeys(name for part in parts for name in part.trials.names))
    if "" in trials and len(trials) > 1:
        raise InputError("some of the files have trials and some have none")
    neuron_codes, trial_codes = [], []
    for path, part in files:
        neuron_codes.append(part.neurons.codes + len(names))
        names += [stem_of(path)] if len(part.neurons.names) == 1 else part.neurons.names
        trial_codes.append(np.array(list(map(trials.index, part.trials.names)))[part.trials.codes])
    return SpikeTimes(
        np.concatenate([part.seconds for part in parts]),
        Labels(distinct_names(names), np.concatenate(neuron_codes)),
        Labels(trials, np.concatenate(trial_codes)),
        list(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _in_order(labels: Labels, wanted: list[str] | None = None) -> Labels:
    """With the names `wanted`, and -1 for the rest; or with all, and "unit2" before "unit10"."""
    wanted = wanted or sorted(
        labels.names, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name)
    )
    if absent := [name for name in wanted if name not in labels.names]:
        present = f"they are {listed(labels.names)}" if any(labels.names) else "none is named"
        raise InputError(f"there is no neuron {absent[0]!r}: {present}")
    rank = {name: at for at, name in enumerate(wanted)}
    return Labels(wanted, np.array([rank.get(name, -1) for name in labels.names])[labels.codes])


def _binned(spikes: SpikeTimes, options: dict[str, Any], by_trial: bool) -> Sequences:
    width, is_spike = options["spikes"], ~np.isnan(spikes.seconds)
    neurons, trials = _in_order(spikes.neurons, options["neurons"]), _in_order(spikes.trials)
    neuron, trial = neurons.codes[is_spike], trials.codes[is_spike]
    # Rounding keeps a spike on an edge, as 0.3 / 0.1 = 2.9999999999999996, in the later bin.
    bins = np.floor(np.round(spikes.seconds[is_spike] / width, 7))
    firsts, lengths = _windows(bins, trial, len(trials.names))
    remedy = "give wider bins, or --sampling-rate if the times are not in seconds"
    check_limit(float(lengths.sum()) * len(neurons.names), MAX_BINS, "bins", remedy)
    if (size := int(lengths.sum())) == len(lengths) and np.ptp(spikes.seconds[is_spike]):
        raise InputError(f"all the spikes fall in one bin of {width:g} s; for 5 ms, give 0.005")

    starts = np.append(0, np.cumsum(lengths.astype(np.int64) + (not by_trial)))
    stride = int(starts[-1]) - (not by_trial)
    places = neuron * stride + starts[trial] + (bins - firsts[trial]).astype(np.int64)
    places, counts = np.unique(places[neuron >= 0], return_counts=True)
    alphabet = tuple(range(int(counts.max(initial=1)) + 1))
    codes = np.zeros((len(neurons.names), stride), code_type(len(alphabet)))
    codes.ravel()[places] = counts
    bounds, names = np.arange(len(codes) + 1) * stride, neurons.names
    if by_trial:
        bounds = np.append(0, bounds[:-1, None] + starts[1:])
        names = [f"{one}/{other}".strip("/") for one in names for other in trials.names]
    else:
        codes[:, starts[1:-1] - 1] = GAP

    extent = f"{firsts[0] * width:.10g} to {(firsts[0] + size) * width:.10g} s"
    note = (
        f"{counted(int(counts.sum()), 'spike')} of {counted(len(codes), 'neuron')}, counted in "
        f"bins of {1000 * width:g} ms over "
        + (extent if len(lengths) == 1 else f"{len(lengths):,} trials, {size * width:.6g} s in all")
    )
    pooled = ["the neurons are taken as alike; --neurons chooses"] * (by_trial and len(codes) > 1)
    notes = (*spikes.notes, note, *pooled)
    given = {name: value for name, value in options.items() if value is not None}
    return Sequences(codes.ravel(), bounds, alphabet, tuple(filter(None, names)), notes, given)


def _windows(bins: Floats, trial: Ints, n_trials: int) -> tuple[Floats, Floats]:
    """Each trial's first bin, and how many it has."""
    low, high = np.full(n_trials, np.inf), np.full(n_trials, -np.inf)
    np.minimum.at(low, trial, bins)
    np.maximum.at(high, trial, bins)
    order = np.argsort(low)
    are_apart = np.all(high > low) and np.all(low[order][1:] >= high[order][:-1])
    if n_trials > 1 and are_apart and len(bins) >= FEWEST_TO_JUDGE:
        return low, high - low + 1  # One clock runs on through the trials.
    first, last = low.min(), high.max()
    if 0 < first <= max(_LONG_SILENCE, (last - first) / 10):
        first = 0.0
    # A trial is over if it stays silent while each of the longer ones goes on firing.
    later_spikes, longer_trials = (
        len(each) - np.searchsorted(np.sort(each), high, "right") for each in (bins, high)
    )
    is_over = (later_spikes > _MISSED_SPIKES * longer_trials) & np.isfinite(high)
    last = np.where(is_over, high, last)
    return np.full(n_trials, first), last - first + 1
