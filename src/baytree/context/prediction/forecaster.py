"""Scores, forecasts and draws, for any model that predicts one symbol after another."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.limits import check_limit
from baytree._core.progress import Progress, Report, track
from baytree._core.randomness import Seed, generator
from baytree.context.index.nodes import MAX_LENGTH, text_of
from baytree.context.prediction.scores import END, HeldOut, Scores, held_out, lay_out
from baytree.context.prediction.sequential import Outputs, new_outputs
from baytree.context.strands import Bases, Strands, surprise_on
from baytree.context.trees.base_posterior import locked
from baytree.context.trees.context_tree import MAX_CELLS
from baytree.data.symbols import GAP, Codebook, Sequences, decode, encode, encode_many

NOTHING = object()  # None will not do as a default, since it is a gap.


class Forecaster(ABC):
    """A subclass has a `_lock`."""

    alphabet: tuple[Hashable, ...]

    @property
    @abstractmethod
    def ends(self) -> bool: ...

    @property
    def strands(self) -> Strands:
        return "one"

    @abstractmethod
    def _predict_each(self, text: Ints, report: Report, **wanted: bool) -> Outputs:
        """Frozen, at each position of a text that starts with a gap. A gap's surprise is 0."""

    @abstractmethod
    def _learn_on_copy(self, codes: Ints, outputs: Outputs, report: Report) -> Ints:
        """Fill in the outputs for a continuation, and return its codes, as read or as drawn."""

    def _predict_laid(
        self, laid: HeldOut, given: Any, ends: bool, report: Report, **wanted: bool
    ) -> Outputs:
        """`_predict_each`, with whatever else a model reads beside the symbols."""
        refuse_given(given)
        return self._predict_each(laid.text, report, **wanted)

    def _continue(self, data: Sequences, given: Any, outputs: Outputs, report: Report) -> Ints:
        """The same for `_learn_on_copy`."""
        refuse_given(given)
        return self._learn_on_copy(text_of(data, lead=False), outputs, report)

    @cached_property
    def _book(self) -> Codebook:
        return (Bases if self.strands == "both" else Codebook).of(self.alphabet)

    @locked
    def score(self, sequences: Any, *, given: Any = None, progress: Progress = False) -> Scores:
        """How probable each of `sequences` is, from its own start. Nothing is learned from them.

        A symbol outside the alphabet gets the chance of one that never followed its context, times
        the chance that any new symbol turns up. Bases match in either case.

        Examples
        --------
        >>> from baytree import context
        >>> posterior = context.fit(sequences=[["login", "view", "logout"]] * 50, ends=True)
        >>> scores = posterior.score([["login", "view", "logout"], ["login", "drop"]])
        >>> (scores.mean_surprise > 1).tolist(), scores.n_unseen.tolist()
        ([False, True], [0, 1])
        """
        laid = held_out(sequences, self._book, ends=self.ends)
        with track(progress, "Scoring") as report:

            def surprise_of(text: Ints) -> Floats:
                return self._predict_laid(
                    laid._replace(text=text), given, self.ends, report
                ).surprise

            return laid.scores(surprise_on(self.strands, surprise_of, laid.text))

    def forecast(
        self, continuation: Any, *, given: Any = None, progress: Progress = False
    ) -> Floats:
        """The law of each symbol of `continuation` given all before it, as an (n, m) array.

        It learns as it goes, but on a copy: this posterior stays as it is. Several sequences
        continue nothing, so they are forecast as `score` scores them.
        """
        return self._run_ahead(continuation, given, progress, laws=True)[1].laws

    def surprise(
        self, continuation: Any, *, given: Any = None, progress: Progress = False
    ) -> Floats:
        """-log of each symbol's forecast probability; NaN at gaps and symbols not scored."""
        return self._run_ahead(continuation, given, progress)[1].surprise

    def log_loss(
        self, continuation: Any, *, given: Any = None, progress: Progress = False
    ) -> float:
        """The mean surprise, in nats a symbol."""
        surprise = self.surprise(continuation, given=given, progress=progress)
        return float(surprise[_scored(surprise)].mean())

    def zero_one_loss(
        self, continuation: Any, *, given: Any = None, progress: Progress = False
    ) -> float:
        """The share of symbols that were not the forecast's most probable one."""
        return self._surprise_and_errors(continuation, progress, given=given)[1]

    def _surprise_and_errors(
        self, sequences: Any, progress: Progress, *, continues: bool = True, given: Any = None
    ) -> tuple[Floats, float]:
        codes, outputs = self._run_ahead(sequences, given, progress, continues, guesses=True)
        return outputs.surprise, float((outputs.guesses != codes)[_scored(outputs.surprise)].mean())

    @locked
    def simulate(
        self, n: int, *, given: Any = None, rng: Seed = None, progress: Progress = False
    ) -> Any:
        """Draw the next `n` symbols jointly, averaged over all trees and parameters.

        Returns a str if the symbols are characters, an array if numbers, and else a list. With
        `ends` it draws one new sequence, which stops at its end or after `n` symbols.
        """
        n = whole_number("n", n, most=MAX_LENGTH)
        outputs = new_outputs(n, len(self.alphabet))
        outputs = outputs._replace(uniforms=generator(rng).random((n, 2)))
        with track(progress, "Simulating") as report:
            blank = Sequences(np.zeros(n, np.int8), np.array([0, n]), self.alphabet)
            codes = self._continue(blank, given, outputs, report)
        if self.ends:
            length = np.argmax(np.append(codes == len(self.alphabet) - 1, True))
            return decode(codes[:length], self.alphabet[:-1])
        return decode(codes, self.alphabet)

    @locked
    def _run_ahead(
        self, data: Any, given: Any, progress: Progress, continues: bool = True, **wanted: bool
    ) -> tuple[Ints, Outputs]:
        is_apart = isinstance(data, Sequences) and (len(data) > 1 or not continues)
        data = data if is_apart else encode(data, self._book)
        if wanted.get("laws"):
            cells, remedy = len(data.codes) * len(self.alphabet), "surprise needs no such table"
            check_limit(cells, 8 * MAX_CELLS, "cells of forecast", remedy)
        with track(progress, "Forecasting") as report:
            if is_apart:
                return self._predict_apart(data, given, report, **wanted)
            outputs = new_outputs(len(data.codes), len(self.alphabet), **wanted)
            self._continue(data, given, outputs, report)
        return data.codes, outputs

    def _predict_apart(
        self, data: Sequences, given: Any, report: Report, **wanted: bool
    ) -> tuple[Ints, Outputs]:
        """The model's codes for `data` and a row for each, every sequence from its own start."""
        laid = held_out(data, self._book, ends=False)
        outputs = self._predict_laid(laid, given, False, report, **wanted)
        outputs.surprise[laid.text == GAP] = np.nan
        codes, *columns = (
            np.delete(rows, laid.starts[:-1], 0) if len(rows) == len(laid.text) else rows
            for rows in (laid.text, *outputs)
        )
        return codes.astype(laid.text.dtype, copy=False), Outputs._make(columns)

    def _codes_to_learn(self, continuation: Any, sequences: Any) -> Ints:
        data = self._data_to_learn(continuation, sequences)
        return closed_text(data)[1:] if self.ends else text_of(data, lead=sequences is not None)

    def _data_to_learn(self, continuation: Any, sequences: Any) -> Sequences:
        given = [None] if continuation is None else continuation
        data = symbols_given(None if given is NOTHING else given, sequences, self._book)
        if self.ends and sequences is None:
            raise InputError("with ends=True every sequence is whole; give new ones as sequences=")
        return without_ends(data) if self.ends else data


def refuse_given(given: Any) -> None:
    if given is not None:
        raise InputError("this model was fitted without given=, so it has no use for it")


def symbols_given(sequence: Any, sequences: Any, alphabet: Iterable[Hashable] | None) -> Sequences:
    if sequences is None and sequence is not None:
        return encode(sequence, alphabet)
    if sequences is None or sequence is not None:
        raise InputError("give either one sequence, or several as sequences=")
    return encode_many(sequences, alphabet)


def without_ends(data: Sequences) -> Sequences:
    """Check sequences whose alphabet ends in `END`."""
    if (data.codes == len(data.alphabet) - 1).any():
        raise InputError(f"with ends=True, {END!r} marks each end, so the data cannot hold it")
    return data


def closed_text(data: Sequences) -> Ints:
    """The text of such sequences, with `END` and a gap after each."""
    return np.append(lay_out(data, Codebook.of(data.alphabet), ends=True).text, np.int8(GAP))


def _scored(surprise: Floats) -> Any:
    if (is_missing := np.isnan(surprise)).all():
        raise InputError("the continuation has no symbol to score")
    return ~is_missing
