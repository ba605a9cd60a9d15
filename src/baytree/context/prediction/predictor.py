"""A small frozen model: a trie of contexts with their counts, and no data."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.progress import Progress, Report, track
from baytree._core.result import Result
from baytree._core.stored import require, require_array
from baytree.context.index.sorting import OWN_PAST, offset_at
from baytree.context.prediction.forecaster import refuse_given
from baytree.context.prediction.pruning import Contexts
from baytree.context.prediction.scores import (
    UNKNOWN,
    HeldOut,
    Scores,
    held_out,
    in_threads,
    lay_out,
    novelty,
)
from baytree.context.prediction.sequential import EVERYWHERE
from baytree.context.strands import Strands, saved_strands, surprise_on
from baytree.data.symbols import GAP, Codebook, abridged, encode_many

if TYPE_CHECKING:
    from baytree.context.given.layout import Layout

MAX_CONTEXTS = 1 << 24


class _Rows(NamedTuple):
    """Row r holds ``symbols[starts[r]:starts[r + 1]]``, in order, each with a value."""

    starts: Ints
    symbols: Ints
    values: Ints


class Trie(NamedTuple):
    n_symbols: int
    concentration: float
    has_markers: bool
    novelty: float
    children: _Rows
    counts: _Rows
    go_on: Floats
    mass: Floats  # The counts' sum, and the prior's.
    marker: int  # These two are as in an index.
    offsets: Ints


class FrozenModel(Result, ABC):
    """What `predictor` returns, with back-off or without."""

    depth: int
    """How many symbols back a prediction can look."""

    strands: Strands = "one"
    _layout: "Layout | None" = None
    _depths: Ints  # Of each context.

    def __init__(
        self, alphabet: tuple[Hashable, ...], ends: bool, read_options: dict[str, Any]
    ) -> None:
        self.alphabet, self.ends, self.read_options = alphabet, ends, read_options
        self._book = Codebook.of(alphabet)

    @abstractmethod
    def _next_law(self, text: Ints) -> Floats: ...

    @abstractmethod
    def _surprise(self, text: Ints, report: Report) -> Floats: ...

    @property
    def n_contexts(self) -> int:
        return len(self._depths)

    def predict(self, history: Any = None, *, given: Any = None) -> Floats:
        """The law of the symbol after `history`, oldest first; by default, of a first symbol."""
        history = () if history is None else history
        is_one = np.isscalar(history) and history in self._book
        data = encode_many([[history] if is_one else history])
        text = lay_out(data, self._book, ends=False).text
        if self._layout is not None:
            from baytree.context.given.aligning import after_history

            return self._next_law(after_history(self._layout, data, text[1:], given)[:-1])
        refuse_given(given)
        return self._next_law(text)

    def score(self, sequences: Any, *, given: Any = None, progress: Progress = False) -> Scores:
        """Score each sequence from its own start, as `ContextPosterior.score` does."""
        laid = held_out(sequences, self._book, ends=self.ends)
        with track(progress, "Scoring") as report:
            return laid.scores(self._surprise_of(laid, given, report))

    def _surprise_of(self, laid: HeldOut, given: Any, report: Report) -> Floats:
        refuse_given(given)
        return surprise_on(self.strands, lambda text: self._surprise(text, report), laid.text)

    def __repr__(self) -> str:
        size = f"n_contexts={self.n_contexts:,}, depth={self.depth}"
        return f"{type(self).__name__}(alphabet={abridged(self.alphabet)}, {size})"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_state, (self._state(),)


class Predictor(FrozenModel):
    """A frozen model, from `ContextPosterior.predictor`, that is small and quick.

    It keeps the contexts that predictions mostly rest on, with their counts, and not the sequences.
    Any number of threads may use it at once.

    Attributes
    ----------
    alphabet, ends, strands, read_options
        As for the posterior.

    Examples
    --------
    >>> from baytree import context
    >>> predictor = context.fit(sequences=["abc", "abbc"] * 50, ends=True).predictor()
    >>> predictor.predict("ab").round(1).tolist()
    [0.0, 0.5, 0.5, 0.0]
    >>> predictor.score(["abc", "ab"]).max_surprise.round().tolist()
    [1.0, 8.0]
    """

    def __init__(
        self,
        contexts: Contexts,
        alphabet: tuple[Hashable, ...],
        concentration: float,
        has_markers: bool,
        ends: bool,
        read_options: dict[str, Any],
        strands: Strands = "one",
        layout: "Layout | None" = None,
    ) -> None:
        super().__init__(alphabet, ends, read_options)
        self._contexts, self.strands, self._layout = contexts, strands, layout
        size, (which, symbols, counts) = len(contexts.parent), contexts.counts.T
        edges = np.lexsort((contexts.symbol[1:], contexts.parent[1:])) + 1
        self._trie = Trie(
            len(alphabet),
            float(concentration),
            bool(has_markers),
            novelty(counts[which == 0]),
            _rows(size, contexts.parent[edges], contexts.symbol[edges], edges),
            _rows(size, which, symbols, counts),
            contexts.go_on.astype(float),
            np.bincount(which, counts, size) + concentration * len(alphabet),
            layout.marker if layout else len(alphabet),
            layout.offsets if layout else OWN_PAST,
        )
        self._depths = np.zeros(size, np.int64)
        _find_depths(contexts.parent.astype(np.int64), self._depths)
        self._longest = int((self._depths + (self._trie.go_on > 0)).max())
        self.depth = int(layout.reach[self._longest]) if layout else self._longest

    def _next_law(self, text: Ints) -> Floats:
        trie, (nodes, shares) = self._trie, self._new_path()
        length, floor = descend(trie, text, len(text), nodes, shares)
        law = np.full(trie.n_symbols, floor)
        for node, share in zip(nodes[:length], shares[:length], strict=True):
            own = slice(*trie.counts.starts[node : node + 2])
            law[trie.counts.symbols[own]] += share * trie.counts.values[own]
        return law

    def _surprise(self, text: Ints, report: Report, places: Ints = EVERYWHERE) -> Floats:
        surprise = np.empty(len(places) or len(text))

        def job(part: slice) -> None:
            _score(self._trie, text, places, part.start, part.stop, *self._new_path(), surprise)

        in_threads(job, len(surprise), 4 * (self._longest + 8), report)
        return surprise

    def _surprise_of(self, laid: HeldOut, given: Any, report: Report) -> Floats:
        if self._layout is None:
            return super()._surprise_of(laid, given, report)
        from baytree.context.given.aligning import beside_laid

        text, places = beside_laid(self._layout, laid, given, ends=self.ends)
        return self._surprise(text, report, places)

    def _new_path(self) -> tuple[Ints, Floats]:
        return np.empty(self._longest + 1, np.int64), np.empty(self._longest + 1)

    def _state(self) -> dict[str, Any]:
        parent, symbol, go_on, counts = self._contexts
        is_split = go_on > 0
        return {  # In forms that compress well.
            "parent_steps": np.diff(parent, prepend=np.int32(0)),
            "symbol": _narrowed(symbol),
            "is_split": is_split,
            "go_on": go_on[is_split],
            "n_followers": _narrowed(np.bincount(counts[:, 0], minlength=len(parent))),
            "followers": _narrowed(counts[:, 1]),
            "counts": _narrowed(counts[:, 2]),
            "alphabet": self.alphabet,
            "concentration": self._trie.concentration,
            "has_markers": self._trie.has_markers,
            "ends": self.ends,
            "strands": self.strands,
            "read_options": self.read_options,
            "layout": self._layout and self._layout.state(),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        from baytree.context.given.layout import Layout

        layout = state["layout"] and Layout.restored(state["layout"], state["alphabet"])
        m, size, n_counts = len(state["alphabet"]), len(state["symbol"]), len(state["counts"])
        require_array(state["parent_steps"], "parent_steps", "i", size)
        require_array(state["symbol"], "symbol", "u", size, high=layout.marker if layout else m)
        require_array(is_split := state["is_split"], "is_split", "b", size)
        require_array(state["go_on"], "go_on", "f", int(is_split.sum()), low=0, high=1)
        require_array(state["n_followers"], "n_followers", "u", size, high=m)
        require_array(state["followers"], "followers", "u", n_counts, high=m - 1)
        require_array(
            state["counts"], "counts", "u", int(state["n_followers"].sum()), high=2**31 - 1
        )
        parent, go_on = np.cumsum(state["parent_steps"]), np.zeros(size, np.float32)
        is_ordered = (parent >= 0) & (parent < np.maximum(np.arange(size), 1))
        require(size and is_ordered.all(), "parents come first")
        go_on[is_split] = state["go_on"]
        which = np.repeat(np.arange(size), state["n_followers"])
        counts = np.column_stack([which, state["followers"], state["counts"]]).astype(np.int32)
        contexts = Contexts(
            parent.astype(np.int32), state["symbol"].astype(np.int32), go_on, counts
        )
        require(0 < state["concentration"] < math.inf, "the concentration is positive")
        keys = ("alphabet", "concentration", "has_markers", "ends", "read_options")
        rest: list[Any] = [*(state[key] for key in keys), saved_strands(state), layout]
        return cls(contexts, *rest)


def _narrowed(values: Ints) -> Ints:
    return values.astype(np.min_scalar_type(int(values.max())))


def _rows(n_rows: int, row: Ints, symbols: Ints, values: Ints) -> _Rows:
    starts = np.searchsorted(row, np.arange(n_rows + 1))
    return _Rows(*(array.astype(np.int32) for array in (starts, symbols, values)))


@bare_kernel
def _find_depths(parent: Ints, depths: Ints) -> None:
    for context in range(1, len(parent)):
        depths[context] = depths[parent[context]] + 1


@bare_inline
def _look_up(rows: _Rows, row: int, symbol: int) -> int:
    """A row's value for `symbol`, or 0."""
    low, stop = int64(rows.starts[row]), int64(rows.starts[row + 1])
    if symbol >= 0 and low + symbol < stop and rows.symbols[low + symbol] == symbol:
        return int64(rows.values[low + symbol])  # No search where the row is full.
    high = stop
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rows.symbols[middle] < symbol else (low, middle)
    return int64(rows.values[low]) if low < stop and rows.symbols[low] == symbol else 0


@bare_inline
def descend(
    trie: Trie, text: Ints, position: int, nodes: Ints, shares: Floats
) -> tuple[int, float]:
    """List the contexts of `position`, each with what one of its counts adds to a probability.

    Returns how many there are, and what every symbol gets besides.
    """
    node, length, reach, floor = int64(0), 0, 1.0, 0.0
    while True:
        back = offset_at(trie.offsets, length)
        symbol = int64(text[position - back]) if back <= position else UNKNOWN
        # Without markers, a history that runs out is served by the longest context that it has.
        go_on = 0.0 if symbol == GAP and not trie.has_markers else trie.go_on[node]
        share = reach * (1.0 - go_on) / trie.mass[node]
        nodes[length], shares[length] = node, share
        length, reach, floor = length + 1, reach * go_on, floor + share * trie.concentration
        node = _look_up(trie.children, node, trie.marker if symbol == GAP else symbol)
        if go_on == 0.0 or node == 0:
            return length, floor + reach / trie.n_symbols


@bare_inline
def chance_of(
    trie: Trie, nodes: Ints, shares: Floats, length: int, floor: float, symbol: int
) -> float:
    if symbol == UNKNOWN:
        return floor * trie.novelty
    for step in range(length):
        floor += shares[step] * _look_up(trie.counts, nodes[step], symbol)
    return floor


@bare_kernel
def _score(
    trie: Trie,
    text: Ints,
    places: Ints,
    start: int,
    stop: int,
    nodes: Ints,
    shares: Floats,
    surprise: Floats,
) -> None:
    for row in range(start, stop):
        position = int64(places[row]) if len(places) else row
        symbol, surprise[row] = int64(text[position]), 0.0
        if symbol != GAP:
            length, floor = descend(trie, text, position, nodes, shares)
            surprise[row] = -math.log(chance_of(trie, nodes, shares, length, floor, symbol))
