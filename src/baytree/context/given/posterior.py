"""The posterior over trees that also ask about other streams, covariates or the phase."""

from typing import Any, NoReturn, Self

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.progress import Progress, Report, track
from baytree._core.stored import require, require_array
from baytree.context.given.aligning import (
    after_history,
    beside_laid,
    closed,
    later_columns,
    with_ends,
)
from baytree.context.given.layout import Ask, Layout
from baytree.context.index.nodes import text_type
from baytree.context.model import Model
from baytree.context.posterior import ContextPosterior, DepthFit
from baytree.context.prediction import sequential
from baytree.context.prediction.forecaster import NOTHING
from baytree.context.prediction.frozen import predict_each
from baytree.context.prediction.scores import HeldOut
from baytree.context.prediction.sequential import Outputs
from baytree.context.trees.base_posterior import locked
from baytree.data.symbols import GAP, Sequences, encode

_OWN_LAGS = 16


class ConditionalPosterior(ContextPosterior):
    """What `fit` returns with `given=` or `period=`.

    A tree's split at depth d asks ``questions[d]``, so a leaf is a tuple of answers in that order.
    Methods that take new symbols take the streams and covariates that go with them as `given=`. A
    continuation keeps the last sequence's covariates, and goes on from its phase.

    Examples
    --------
    >>> import numpy as np
    >>> from baytree import context
    >>> x = np.random.default_rng(0).integers(2, size=500)
    >>> posterior = context.fit(np.roll(x, 7), given={"x": x})
    >>> str(posterior.questions[0]), posterior.map_tree.leaves
    ('x, 7 back', ((0,), (1,)))
    >>> int(posterior.predict([0] * 7, given=[1, 0, 0, 0, 0, 0, 0]).argmax())
    1
    """

    @property
    def _layout(self) -> Layout:
        assert self._settings.layout is not None
        return self._settings.layout

    @property
    def depth(self) -> int:
        """How many steps back a context may look, in any stream."""
        return int(self._layout.reach[-1])

    @property
    def period(self) -> int | None:
        return self._layout.period

    @property
    def given(self) -> tuple[str, ...]:
        """The names of the streams and covariates that it was given."""
        return tuple(self._layout.given)

    def by_depth(self, *, progress: Progress = False) -> list[DepthFit]:
        """The evidence and MAP tree with just the questions that look up to 0, 1, ... back."""
        lags, fits = [lag for _, lag in self._layout.asked], []
        with track(progress, "Comparing depths") as report:
            for depth in range(self.depth + 1):
                asked = [each for each in self._layout.asked if each[1] <= depth]
                if depth in lags or not depth:
                    fit = self._asking(asked)
                fits.append(DepthFit(depth, fit.log_evidence, fit.map_tree))
                report(depth / max(self.depth, 1))
        return fits

    @locked
    def _asking(self, asked: list[Ask]) -> "ConditionalPosterior":
        """With some of the questions alone, scoring the same symbols under the same priors."""
        positions = self._layout.scored(self._text, self._settings.history)
        settings = self._settings.laid_out(self._layout.asking(asked))
        return type(self)(Model.at(positions, self._text, settings), self.alphabet, {})

    def _gain_from(self, name: str | None) -> float:
        """The log evidence lost without one stream, where the own past may make up for it."""
        layout = self._layout
        own = [(layout.width - 1, lag) for lag in range(1, max(self.depth, _OWN_LAGS) + 1)]
        asked = dict.fromkeys([*layout.asked, *own])
        kept = [each for each in asked if layout.streams[each[0]].name != name]
        return self.log_evidence - self._asking(kept).log_evidence

    def memory_length(self) -> Floats:
        """The posterior probability that the tree looks 0, 1, ... steps back, in any stream."""
        return np.asarray(np.bincount(self._layout.reach, super().memory_length()), float)

    def entropy(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InputError(
            "a fit with given= or period= has no entropy rate here; -log_evidence / n_observations "
            "bounds the conditional one, and directed_information says what a stream adds"
        )

    @locked
    def predict(self, history: Any = None, *, given: Any = None) -> Floats:
        """The law of the symbol after `history`, or after the last sequence fitted.

        `given` goes with the history, step by step, and the phase counts from its start.
        """
        learner, layout = self._learner, self._layout
        if history is not None or self.ends:
            past = encode(() if history is None else history, self._book)
            text = after_history(layout, past, past.codes, given)
        elif given is not None:
            raise InputError("given= goes with a history; without one, the data fitted are used")
        else:
            last = self._text[-layout.width :]
            following = (
                np.append((int(last[0]) + 1) % self.period, last[1:]) if self.period else last
            )
            text = self._text[-(self.depth + layout.margin) * layout.width :]
            text = np.concatenate([text, following.astype(text.dtype)])
        return sequential.next_law(learner, text, len(text) - 1)

    @locked
    def update(
        self,
        continuation: Any = NOTHING,
        *,
        sequences: Any = None,
        given: Any = None,
        progress: Progress = False,
    ) -> None:
        """Learn a continuation of the last sequence, or new `sequences`, with what is `given`.

        The result equals a fresh fit with the same questions, alphabets and priors.
        """
        data = self._data_to_learn(continuation, sequences)
        self._learn(
            *self._woven(data, given, is_new=sequences is not None, ends=self.ends), progress
        )

    def _woven(self, data: Sequences, given: Any, *, is_new: bool, ends: bool) -> tuple[Ints, Ints]:
        """What to append to the text, and where in that the symbols of `data` lie."""
        layout, is_new = self._layout, is_new or len(data) > 1
        last_row = None if is_new else self._text[-layout.width :]
        columns = later_columns(layout, data, given, ends=ends, learns=True, last_row=last_row)
        columns.append(with_ends(data) if ends else data.codes)
        if is_new:
            bounds = closed(data.bounds, ends)
            return layout.woven(columns, bounds), layout.places(bounds)
        rows = layout.rows(columns)
        return rows, np.arange(layout.width - 1, len(rows), layout.width, dtype=np.int32)

    def _predict_laid(
        self, laid: HeldOut, given: Any, ends: bool, report: Report, **wanted: bool
    ) -> Outputs:
        text, places = beside_laid(self._layout, laid, given, ends=ends)
        return predict_each(self._learner, text, report, places, **wanted)

    def _continue(self, data: Sequences, given: Any, outputs: Outputs, report: Report) -> Ints:
        rows, places = self._woven(data, given, is_new=self.ends, ends=False)
        copy = sequential.copied(self._learner, 64)
        index = sequential.take_in(copy, rows, outputs, report, places).index
        return index.text[index.length - len(rows) + places]

    @locked
    def _state(self) -> dict[str, Any]:
        return super()._state() | {"codes": self._text, "layout": self._layout.state()}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        layout, codes = Layout.restored(state["layout"], state["alphabet"]), state["codes"]
        settings = cls._settings_in(state).laid_out(layout)
        require_array(codes, "codes", "i", None, low=GAP)
        rows, sizes = codes.reshape(-1, layout.width), [len(s.alphabet) for s in layout.streams]
        require((rows.max(axis=0) < sizes).all(), "codes are of symbols")
        require((rows[: layout.margin] == GAP).all(), "gaps come first")
        require(settings.strands == "one", "there is one strand")
        text = codes.astype(text_type(layout.marker))
        require(len(layout.scored(text, settings.history)), "some symbol is scored")
        return cls(Model.of_text(text, settings), state["alphabet"], state["read_options"])
