"""Streams that were recorded together, lined up step by step."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.errors import InputError
from baytree._core.limits import check_limit
from baytree._core.text import counted, distinct_names
from baytree.context.given.aligning import steps_into
from baytree.data.indexes import check_indexes, indexes_of
from baytree.data.symbols import GAP, Sequences, encode, encode_many

MAX_SYMBOLS = 256
FEWEST_STEPS = 20

_FEWEST_ON_A_SIDE = 20
_SETTLING = 256  # Steps.


@dataclass(frozen=True, eq=False)
class Track:
    """One stream's codes, and how often each occurs in it."""

    codes: Ints
    counts: Ints

    @property
    def n_symbols(self) -> int:
        return len(self.counts)

    @property
    def variety(self) -> float:
        """How many equally common symbols would be as uncertain."""
        shares = self.counts[self.counts > 0] / len(self.codes)
        return float(np.exp(-shares @ np.log(shares)))

    @cached_property
    def halvings(self) -> Ints:
        """Up to three yes-or-no questions on the symbol: 1, 0, or -1 where one does not arise.

        The first halves the alphabet by weight, in order, and the others halve its halves.
        """
        counts = self.counts
        first, cut = _halving(counts, 0, self.n_symbols)
        halves = (_halving(counts, *span)[0] for span in [(0, cut), (cut, self.n_symbols)])
        useful = [
            answers
            for answers in halves
            if min(counts[answers == 0].sum(), counts[answers == 1].sum()) >= _FEWEST_ON_A_SIDE
        ]
        return np.array([first, *useful]).take(self.codes, axis=1)

    @cached_property
    def contrasts(self) -> Floats:
        """The same answers less their means, and 0 where a question does not arise."""
        arises = self.halvings >= 0
        means = (self.halvings > 0).sum(axis=1) / arises.sum(axis=1).clip(1)
        return np.asarray((self.halvings - means[:, None].astype(np.float32)) * arises)


def _halving(counts: Ints, low: int, high: int) -> tuple[Ints, int]:
    answers, below = np.full(len(counts), -1, np.int8), counts[low:high].cumsum()
    cut = low + 1 + int(np.abs(2 * below - below[-1]).argmin()) if high > low else low
    answers[low:cut], answers[cut:high] = 0, 1
    return answers, cut


@dataclass(frozen=True, eq=False)
class Recording:
    """The steps at which every stream is known. Trial i is ``bounds[i]:bounds[i + 1]``."""

    names: list[str]
    tracks: list[Track]
    bounds: Ints
    clock: Ints  # Each step's place among all the steps, known or not.
    seconds: float | None  # Of a step, if these are binned spikes.

    @cached_property
    def age(self) -> Ints:
        """How many steps of its own trial precede each."""
        return steps_into(self.bounds)

    @cached_property
    def is_settled(self) -> Bools:
        """A prediction with little past errs widely, in ways that an echo of that past explains."""
        return np.asarray(self.age >= min(_SETTLING, self.age.max() // 10, np.median(self.age)))

    def with_gaps(self, values: Floats, longest: int) -> Floats:
        """With zeros for the steps left out, up to `longest` in a row, so that lags are true."""
        if self.clock[-1] - self.clock[0] < len(self.clock):
            return values
        places = np.append(0, np.diff(self.clock).clip(max=longest + 1).cumsum())
        spaced = np.zeros((len(values), places[-1] + 1), values.dtype)
        spaced[:, places] = values
        return spaced

    def from_later_trial(self, values: Any, later: int) -> Any:
        """For each step, the value at that time of the trial so many later, or 0 if it is over."""
        lengths = np.diff(self.bounds)
        other = np.repeat(np.roll(np.arange(len(lengths)), -later), lengths)
        steps = self.bounds[other] + np.minimum(self.age, lengths[other] - 1)
        return values.take(steps, axis=-1) * (self.age < lengths[other])


def named_streams(streams: Any, unnamed: str) -> list[tuple[str, Any]]:
    """Several streams, as a dict, a data frame, a list, a 2-D array or `Sequences`."""
    if isinstance(streams, Mapping):
        return [(str(name), values) for name, values in streams.items()]
    if hasattr(streams, "columns"):
        if len(set(streams.columns)) < len(streams.columns):
            raise InputError("two of the frame's columns have one name")
        return [(str(name), streams[name]) for name in streams.columns]
    if not isinstance(streams, Sequences) and not _is_nested(streams):
        return [(name_of(streams, unnamed), streams)]
    if isinstance(streams, np.ndarray) and streams.ndim == 2 and len(streams) > streams.shape[1]:
        streams = streams.T
    parts = [streams[at] for at in range(len(streams))]
    return [(name_of(part, f"{unnamed} {at + 1}"), part) for at, part in enumerate(parts)]


def name_of(stream: Any, unnamed: str) -> str:
    if isinstance(stream, Sequences):
        return stream.names[0] if len(stream.names) == 1 else unnamed
    name = getattr(stream, "name", None)
    return name if isinstance(name, str) and name else unnamed


def _is_nested(values: Any) -> bool:
    if not isinstance(values, list | tuple):
        return len(getattr(values, "shape", ())) > 1
    if not values:
        return True
    if isinstance(values[0], str):
        return len(values[0]) >= max(FEWEST_STEPS, len(values))
    return isinstance(values[0], Sized)


def is_trials(stream: Any) -> bool:
    if isinstance(stream, Sequences):
        return len(stream) > 1
    return isinstance(stream, Mapping) or _is_nested(stream)


def recording_of(streams: list[tuple[str, Any]]) -> Recording:
    """A step that any stream lacks is left out of all, and ends the trial."""
    names = distinct_names([name for name, _ in streams])
    found = [_encoded(name, values) for name, (_, values) in zip(names, streams, strict=True)]
    for name, stream in zip(names[1:], found[1:], strict=True):
        _check_alike(names[0], found[0], name, stream)
    check_indexes((name, indexes_of(values)) for name, values in streams)
    is_known = np.logical_and.reduce([stream.codes != GAP for stream in found])
    if (n := int(is_known.sum())) < FEWEST_STEPS:
        raise InputError(
            f"the streams are all known at only {counted(n, 'step')}; at least {FEWEST_STEPS} "
            "are needed"
        )
    cuts = np.concatenate([found[0].bounds, gaps := np.flatnonzero(~is_known)])
    bounds = np.unique(cuts - np.searchsorted(gaps, cuts))
    if len(bounds) > n:
        raise InputError("no two steps in a row are known in all the streams")
    widths = {stream.options.get("spikes") for stream in found} - {None}
    if len(widths) > 1:
        raise InputError("the streams have bins of different widths")
    tracks = [Track(codes, np.bincount(codes)) for codes in (s.codes[is_known] for s in found)]
    return Recording(names, tracks, bounds, np.flatnonzero(is_known), next(iter(widths), None))


def _encoded(name: str, values: Any) -> Sequences:
    if getattr(values, "shape", ())[1:] == (1,):  # A column, not trials of one step.
        values = np.asarray(values)[:, 0]
    try:
        stream = encode_many(values) if is_trials(values) else encode(values)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    check_limit(
        len(stream.alphabet), MAX_SYMBOLS, f"symbols in {name}", "cut numbers into a few ranges"
    )
    return stream


def _check_alike(name: str, stream: Sequences, other_name: str, other: Sequences) -> None:
    if stream.names != other.names and sorted(stream.names) == sorted(other.names):
        raise InputError(f"{name} and {other_name} list their trials in different orders")
    lengths, others = np.diff(stream.bounds), np.diff(other.bounds)
    if len(lengths) != len(others):
        sizes = counted(len(lengths), "sequence"), f"{len(others):,}"
    elif (differs := lengths != others).any():
        at = int(differs.argmax())
        where = f" in sequence {at:,}" * (len(lengths) > 1)
        sizes = counted(int(lengths[at]), "step") + where, f"{others[at]:,}"
    else:
        return
    raise InputError(
        f"the streams must be of equal length, but {name} has {sizes[0]} and {other_name} has "
        f"{sizes[1]}"
    )
