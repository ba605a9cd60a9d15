"""Held-out sequences, laid out for a frozen model, and their scores."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import uint64
from baytree._core.errors import InputError
from baytree._core.jit import bare_kernel
from baytree._core.progress import Report
from baytree._core.result import Result
from baytree._core.slicing import slices
from baytree._core.threads import n_threads, parallel_map
from baytree.context.index.nodes import check_length, text_type
from baytree.context.strands import base_code, is_nucleotides
from baytree.data.indexes import Indexes
from baytree.data.symbols import GAP, Codebook, Sequences, abridged, encode, encode_many

END = "<end>"
"""The last symbol of the alphabet of a fit with `ends=True`. It closes each sequence."""

UNKNOWN = GAP - 1
"""The code of a symbol outside the model's alphabet. As context it matches nothing."""

_LEAST_KNOWN_SHARE = 0.1
_FEWEST_TO_JUDGE = 10


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Result):
    """How probable each sequence is under a frozen model. Arrays have one value a sequence.

    Attributes
    ----------
    log_probability
        The sum of the log probabilities of its symbols, each given those before it.
    max_surprise, most_surprising
        The largest -log probability of one symbol, and that symbol's index. The end of a sequence
        has the index of its length. They are NaN and -1 if nothing was scored.
    n_scored, n_unseen
        How many symbols were scored, its end included, and how many the model had never seen.
    names
        The sequences' names, if they came with any.
    """

    log_probability: Floats
    max_surprise: Floats
    most_surprising: Ints
    n_scored: Ints
    n_unseen: Ints
    names: tuple[str, ...] = ()

    _axes: ClassVar = dict.fromkeys(
        ("log_probability", "max_surprise", "most_surprising", "n_scored", "n_unseen"), "n"
    )

    @property
    def mean_surprise(self) -> Floats:
        """In nats a symbol, so that sequences of different lengths compare."""
        return -self.log_probability / np.where(self.n_scored > 0, self.n_scored, np.nan)

    def __len__(self) -> int:
        return len(self.log_probability)

    def __repr__(self) -> str:
        total = self.log_probability.sum()
        return f"Scores({len(self):,} sequences, total log_probability={total:.4f})"


class HeldOut(NamedTuple):
    """Sequence i is ``text[starts[i]:starts[i + 1]]``: a gap, its codes, and perhaps an end."""

    text: Ints
    starts: Ints
    n_scored: Ints
    n_unseen: Ints
    names: tuple[str, ...]
    indexes: Indexes

    def scores(self, surprise: Floats) -> Scores:
        """From the surprise at each position of the text."""
        largest, place = np.empty(len(self.n_scored)), np.empty(len(self.n_scored), np.int64)
        _find_largest(self.text, surprise, self.starts, largest, place)
        total = self.totals(surprise)
        return Scores(0.0 - total, largest, place, self.n_scored, self.n_unseen, self.names)

    def totals(self, surprise: Floats) -> Floats:
        sums = np.empty(len(self.n_scored))
        _sum_each(surprise, self.starts, sums)
        return sums


def held_out(sequences: Any, book: Codebook, *, ends: bool) -> HeldOut:
    data = encode(sequences) if isinstance(sequences, str | bytes) else encode_many(sequences)
    if not len(data):
        raise InputError("there is no sequence to score")
    laid = lay_out(data, book, ends=ends)
    if laid.n_unseen.sum() >= _FEWEST_TO_JUDGE:  # Fewer may be one short, very odd sequence.
        check_overlap(laid, data, book, ends=ends)
    return laid


def check_overlap(laid: HeldOut, data: Sequences, book: Codebook, *, ends: bool = False) -> None:
    n_unseen, n_read = int(laid.n_unseen.sum()), int(laid.n_scored.sum()) - ends * len(data)
    if n_read - n_unseen < _LEAST_KNOWN_SHARE * n_read:
        raise InputError(
            f"these sequences share almost no symbol with the model: {n_unseen:,} of {n_read:,} "
            f"are new to it. They have {abridged(data.alphabet, 6)}, and it knows "
            f"{abridged(book.symbols, 6)}; check that both were read in the same way"
        )


def lay_out(data: Sequences, book: Codebook, *, ends: bool, unseen: int = UNKNOWN) -> HeldOut:
    """The text of `data` in a model's codes, with `unseen` for any symbol that it lacks."""
    starts = data.bounds + np.arange(len(data) + 1) * (1 + ends)
    check_length(int(starts[-1]))
    text = np.full(starts[-1], len(book) - 1, text_type(len(book)))
    table = np.array([GAP, *_codes_in(book, data.alphabet)], np.int32)
    n_scored, n_unseen = np.empty((2, len(data)), np.int64)
    _translate(data.codes, data.bounds, table, unseen, starts, text, n_scored, n_unseen)
    return HeldOut(text, starts, n_scored + ends, n_unseen, data.names, data.indexes)


def _codes_in(book: Codebook, symbols: tuple[Hashable, ...]) -> list[int]:
    """Symbols also match by spelling, as a file's "1" does 1, and bases as a file's are read."""
    if all(symbol in book for symbol in symbols):
        return [book[symbol] for symbol in symbols]
    key: Callable[[Hashable], Hashable] = str
    if is_nucleotides(symbol for symbol in book if symbol != END):
        key = base_code
    alike = {key(symbol): code for symbol, code in book.items()} | {GAP: GAP, None: UNKNOWN}
    return [book.get(symbol, alike.get(key(symbol), UNKNOWN)) for symbol in symbols]


def novelty(counts: Ints) -> float:
    """Good and Turing's chance that the next symbol is new, from the counts of those seen."""
    return (int(np.count_nonzero(counts == 1)) + 1) / (int(counts.sum()) + 2)


def in_threads(job: Callable[[slice], None], size: int, work_each: int, report: Report) -> None:
    """Run `job` on slices of `range(size)`, as many at once as there are threads."""
    parts = list(slices(size, work_each))
    for batch in slices(len(parts), budget=n_threads(), report=report):
        parallel_map(job, parts[batch])


@bare_kernel
def _translate(
    codes: Ints,
    bounds: Ints,
    table: Ints,
    unseen: int,
    starts: Ints,
    text: Ints,
    n_scored: Ints,
    n_unseen: Ints,
) -> None:
    for which in range(len(bounds) - 1):
        text[starts[which]], shift = GAP, starts[which] + 1 - bounds[which]
        scored = unknown = 0
        for at in range(bounds[which], bounds[which + 1]):
            code = table[uint64(codes[uint64(at)] + 1)]
            text[uint64(at + shift)] = unseen if code == UNKNOWN else code
            scored, unknown = scored + (code != GAP), unknown + (code == UNKNOWN)
        n_scored[which], n_unseen[which] = scored, unknown


@bare_kernel
def _sum_each(values: Floats, starts: Ints, sums: Floats) -> None:
    for which in range(len(sums)):
        total = np.float64(0.0)
        for at in range(starts[which], starts[which + 1]):
            total += values[uint64(at)]
        sums[which] = total


@bare_kernel
def _find_largest(text: Ints, values: Floats, starts: Ints, largest: Floats, place: Ints) -> None:
    for which in range(len(largest)):
        best, where = -np.inf, starts[which]
        for at in range(starts[which], starts[which + 1]):
            if values[at] > best and text[at] != GAP:
                best, where = values[at], at
        largest[which] = best if where > starts[which] else np.nan
        place[which] = where - starts[which] - 1
