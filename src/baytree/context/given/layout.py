"""Several aligned streams woven into one text, and the questions that a tree asks of them.

The text has a row for each step and a column for each stream, with the predicted one last:

    sex  x  y        The tree asks one question at each depth, such as "what was x, 3 steps back?".
     -   -  -        Its answer lies a fixed distance before the symbol predicted, and those
     f   0  A        distances are all that the index needs to know. Rows of gaps come before
     f   1  C        each sequence, enough that no question reaches over them.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.limits import check_limit
from baytree._core.stored import require
from baytree.context.index.nodes import MAX_DEPTH, MAX_LENGTH, text_type
from baytree.context.trees.leaves import Question
from baytree.data.symbols import GAP

PHASE = "phase"

Ask = tuple[int, int]
"""A question, as a column and a number of steps back."""

Asked = tuple[Ask, ...]


class Stream(NamedTuple):
    name: str | None  # None for the one predicted.
    alphabet: tuple[Hashable, ...]
    is_fixed: bool = False  # Known beforehand, as a covariate or the phase is, and asked at lag 0.
    read_options: dict[str, Any] | None = None  # Of a given stream that came from a file.


@dataclass(frozen=True)
class Layout:
    """With a `period`, the first stream is the phase. The own past is asked in order of lag."""

    streams: tuple[Stream, ...]
    asked: Asked
    period: int | None = None

    @property
    def width(self) -> int:
        return len(self.streams)

    @property
    def given(self) -> dict[str, Stream]:
        """All but the phase and the stream that is predicted."""
        return {str(each.name): each for each in self.streams[self.period is not None : -1]}

    @property
    def marker(self) -> int:
        return max(len(stream.alphabet) for stream in self.streams)

    @cached_property
    def questions(self) -> tuple[Question, ...]:
        asked = ((self.streams[column], lag) for column, lag in self.asked)
        return tuple(Question(stream.name, lag, stream.alphabet) for stream, lag in asked)

    @cached_property
    def n_children(self) -> Ints:
        return np.array([len(question.alphabet) for question in self.questions], np.int64)

    @cached_property
    def offsets(self) -> Ints:
        """With one to spare, since none at all would stand for a plain text."""
        offsets = [(lag + 1) * self.width - 1 - column for column, lag in self.asked]
        return np.array([*offsets, self.width], np.int32)

    @cached_property
    def reach(self) -> Ints:
        """How many steps back the first 0, 1, 2, ... questions look."""
        return np.maximum.accumulate([0, *(lag for _, lag in self.asked)])

    @cached_property
    def margin(self) -> int:
        """The rows of gaps before a sequence. A context is also read from the last of them."""
        return int(np.diff(self.reach).max(initial=0)) + 1

    def asking(self, asked: Sequence[Ask]) -> Self:
        return replace(self, asked=tuple(asked))

    def nearest_first(self, depth: int) -> Asked:
        """What is fixed, and then each step back in every stream, starting with the own past."""
        others = [at for at, each in enumerate(self.streams[:-1]) if len(each.alphabet) > 1]
        pasts = [self.width - 1, *(at for at in others if not self.streams[at].is_fixed)]
        fixed = [(at, 0) for at in others if self.streams[at].is_fixed]
        check_limit(len(fixed) + depth * len(pasts), MAX_DEPTH, "questions", "lower depth")
        return (*fixed, *((at, lag) for lag in range(1, depth + 1) for at in pasts))

    def rows(self, columns: Sequence[Ints]) -> Ints:
        """The codes of every stream, step by step, to go on from the end of a text."""
        return np.stack(columns, axis=1, dtype=text_type(self.marker), casting="unsafe").ravel()

    def woven(self, columns: Sequence[Ints], bounds: Ints) -> Ints:
        """The text of sequences that lie end to end in each of `columns`."""
        n_rows = int(bounds[-1]) + self.margin * (len(bounds) - 1)
        check_limit(n_rows * self.width, MAX_LENGTH, "symbols in all the streams together")
        text = np.full((n_rows, self.width), GAP, text_type(self.marker))
        rows = slice(self.margin, None) if len(bounds) == 2 else self._rows_of(bounds, lead=0)
        for column, codes in enumerate(columns):
            text[rows, column] = codes
        return text.ravel()

    def places(self, bounds: Ints, *, lead: int = 0) -> Ints:
        """Where `woven` puts the predicted stream, with `lead` gaps before each sequence."""
        return ((self._rows_of(bounds, lead) + 1) * self.width - 1).astype(np.int32)

    def _rows_of(self, bounds: Ints, lead: int) -> Ints:
        skipped = np.arange(1, len(bounds)) * (self.margin - lead)
        rows = np.repeat(skipped, np.diff(bounds) + lead)
        return rows + np.arange(len(rows))

    def scored(self, text: Ints, history: int) -> Ints:
        """The positions of the symbols for which the first `history` questions have answers."""
        rows = np.flatnonzero(text[self.width - 1 :: self.width] != GAP).astype(np.int32)
        positions = (rows + 1) * np.int32(self.width) - 1
        for offset in self.offsets[:history]:
            positions = positions[text[positions - offset] != GAP]
        return positions

    def state(self) -> dict[str, Any]:
        streams = [tuple(stream) for stream in self.streams]
        return {"streams": streams, "asked": list(map(list, self.asked)), "period": self.period}

    @classmethod
    def restored(cls, state: dict[str, Any], alphabet: tuple[Hashable, ...]) -> Self:
        streams = tuple(Stream(*stream) for stream in state["streams"])
        self = cls(
            streams, tuple((int(at), int(lag)) for at, lag in state["asked"]), state["period"]
        )
        require(streams[-1] == Stream(None, alphabet), "the last stream is the one predicted")
        require(all(stream.alphabet for stream in streams), "each stream has symbols")
        if self.period is not None:
            phases = tuple(range(len(streams[0].alphabet)))
            is_phase = streams[0] == Stream(PHASE, phases, True) and self.period == len(phases)
            require(is_phase, "the first stream is the phase")
        for column, lag in self.asked:
            is_valid = 0 <= column < self.width and 0 <= lag <= MAX_DEPTH
            require(is_valid and streams[column].is_fixed == (lag == 0), "questions have answers")
        return self
