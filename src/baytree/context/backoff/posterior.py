"""A back-off model fitted to sequences, and all that can be asked of it."""

import threading
from collections.abc import Hashable, Iterator
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.limits import check_limit
from baytree._core.progress import Progress, Report, track
from baytree._core.result import Result
from baytree._core.stored import require, require_array
from baytree.context.backoff import ngrams, weighting
from baytree.context.backoff.choosing import MAX_DEPTH, MAX_SYMBOLS, saves_enough
from baytree.context.backoff.predictor import BackoffPredictor
from baytree.context.backoff.weighting import Cursor, Mixture
from baytree.context.index.nodes import text_of
from baytree.context.posterior import ContextPosterior
from baytree.context.prediction.forecaster import NOTHING, Forecaster
from baytree.context.prediction.predictor import MAX_CONTEXTS
from baytree.context.prediction.sequential import Outputs, new_outputs
from baytree.context.trees.base_posterior import locked
from baytree.data.symbols import GAP, abridged, code_type, encode

_DEFAULT_DEPTH = 16
_DEPTHS_TRIED = (0, 1, 2, 3, 4, 6, 8, 12, 16, 32)
_SAVED = ("alphabet", "depth", "ends", "read_options")


class _NeedsTreesError(InputError, AttributeError):
    pass


class BackoffPosterior(Result, Forecaster):
    """What `fit` returns with back-off. It predicts, scores and learns like a `ContextPosterior`.

    Each context's law leans on that of the next shorter one, so no single tree stands for the
    model, and whatever needs one is refused.

    Attributes
    ----------
    log_evidence
        The log probability of the data, each symbol predicted from only those before it. The
        settings are learned on the way, so this is a true code length, and depends on the order.
    alphabet, depth, ends, n_observations, read_options
        As for a `ContextPosterior`.

    Examples
    --------
    >>> from baytree import context
    >>> posterior = context.fit("the cat sat on the mat".split(), backoff=True)
    >>> posterior.alphabet[posterior.predict(["mat", "sat"]).argmax()]
    'on'
    """

    def __init__(
        self,
        text: Ints,
        alphabet: tuple[Hashable, ...],
        depth: int | None,
        ends: bool,
        read_options: dict[str, Any],
        report: Report = lambda share: None,
    ) -> None:
        self.depth = _DEFAULT_DEPTH if depth is None else depth
        check_limit(self.depth, MAX_DEPTH, "symbols of context with backoff", "lower depth")
        self.alphabet, self._ends, self.read_options = alphabet, ends, read_options
        self._text, self.log_evidence, self._lock = text[:0], 0.0, threading.RLock()
        self._learn(text, report)

    @property
    def ends(self) -> bool:
        return self._ends

    @property
    def n_observations(self) -> int:
        return int(np.count_nonzero(self._text != GAP))

    @cached_property
    def _learned(self) -> tuple[Mixture, Cursor]:
        """Built here only at first, and after an interrupted update."""
        cursor = weighting.new_cursor(blank := weighting.blank(len(self.alphabet), self.depth))
        outputs = new_outputs(len(self._text), len(self.alphabet))
        return weighting.learn(blank, cursor, self._text, outputs, lambda share: None), cursor

    def _learn(self, codes: Ints, report: Report) -> None:
        check_limit(len(self._text) + len(codes), MAX_SYMBOLS, "symbols in a fit with backoff")
        (model, cursor), outputs = self._learned, new_outputs(len(codes), len(self.alphabet))
        del self._learned
        model = weighting.learn(model, cursor, codes, outputs, report)
        log_evidence = self.log_evidence - float(np.nansum(outputs.surprise))
        vars(self).update(_learned=(model, cursor), _text=model.text, log_evidence=log_evidence)

    @locked
    def update(
        self, continuation: Any = NOTHING, *, sequences: Any = None, progress: Progress = False
    ) -> None:
        """Learn a continuation, or new `sequences`. The result equals a fresh fit."""
        with track(progress, "Updating") as report:
            self._learn(self._codes_to_learn(continuation, sequences), report)

    @locked
    def predict(self, history: Any = None) -> Floats:
        """The law of the symbol after `history`, oldest first; by default, after the data."""
        if history is None:
            return weighting.law_at(*self._learned)
        return weighting.next_law(self._learned[0], text_of(encode(history, self._book)))

    @locked
    def predictor(self, max_contexts: int = 100_000) -> BackoffPredictor:
        """A frozen model of the commonest contexts, which does not hold the sequences."""
        most = whole_number("max_contexts", max_contexts, least=1, most=MAX_CONTEXTS)
        model, cursor = self._learned
        records = ngrams.pruned(model.records[: cursor.sizes[1]], most)
        text, settings = model.text[:1].copy(), model.settings.copy()
        kept = model._replace(text=text, records=records, settings=settings)
        return BackoffPredictor(kept, self.alphabet, self.ends, dict(self.read_options))

    @locked
    def evidence_by_depth(self) -> dict[int, float]:
        """The `log_evidence` of fits at several depths, from 0 up to this one's."""
        return {
            depth: BackoffPosterior(self._text, self.alphabet, depth, self.ends, {}).log_evidence
            for depth in _DEPTHS_TRIED
            if depth < self.depth
        } | {self.depth: self.log_evidence}

    @property
    def _has_memory(self) -> bool:
        without = BackoffPosterior(self._text, self.alphabet, 0, self.ends, {})
        return saves_enough(self.log_evidence, without.log_evidence)

    def _commonest(
        self, most: int, longest: int
    ) -> Iterator[tuple[tuple[Hashable, ...], int, Floats]]:
        """The root and the commonest contexts in preorder, with how often each symbol followed.

        A short context's own law would mislead: it is for symbols that no longer one expects.
        """
        model, cursor = self._learned
        counts = ngrams.commonest(model.records[: cursor.sizes[1]], most, longest)
        ranks = {codes: rank for rank, codes in enumerate(counts)}
        text, parents = self._text, {codes[:-1] for codes in counts}
        places: Ints = np.flatnonzero(text != GAP)
        path: list[tuple[Ints, Ints]] = []  # Each ancestor's places, by the symbol before it.
        for codes in sorted(counts, key=lambda c: [ranks[c[: n + 1]] for n in range(len(c))]):
            if codes:
                (places, before), code = path[len(codes) - 1], text.dtype.type(codes[-1])
                places = places[before.searchsorted(code) : before.searchsorted(code, "right")]
            if codes in parents:
                order = np.argsort(before := text[places - len(codes) - 1], kind="stable")
                path[len(codes) :] = [(places[order], before[order])]
            shares = np.bincount(text[places], minlength=model.n_symbols) / len(places)
            yield tuple(self.alphabet[code] for code in codes), len(places), shares

    def _predict_each(self, text: Ints, report: Report, **wanted: bool) -> Outputs:
        return weighting.predict_each(self._learned[0], text, report, **wanted)

    def _learn_on_copy(self, codes: Ints, outputs: Outputs, report: Report) -> Ints:
        check_limit(len(self._text) + len(codes), MAX_SYMBOLS, "symbols in a fit with backoff")
        if len(outputs.uniforms):
            outputs = outputs._replace(laws=np.empty((1, len(self.alphabet))))
        model, cursor = deepcopy(self._learned)
        return weighting.learn(model, cursor, codes, outputs, report).text[len(self._text) :]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or not hasattr(ContextPosterior, name):
                raise AttributeError(f"'BackoffPosterior' object has no attribute {name!r}")
            raise _NeedsTreesError(
                f"{name} has no meaning with backoff, where each context's law leans on shorter "
                "ones and no tree stands alone; fit with backoff=False"
            )

    def __repr__(self) -> str:
        return (
            f"BackoffPosterior(alphabet={abridged(self.alphabet)}, depth={self.depth}, "
            f"n_observations={self.n_observations:,}, log_evidence={self.log_evidence:.4f})"
        )

    @locked
    def _state(self) -> dict[str, Any]:
        codes = self._text[1:].astype(code_type(len(self.alphabet)))
        return {key: getattr(self, key) for key in _SAVED} | {"codes": codes}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        codes = state["codes"]
        require_array(codes, "codes", "i", None, low=GAP, high=len(state["alphabet"]) - 1)
        require((codes != GAP).any(), "some symbol is scored")
        whole_number("the saved depth", state["depth"])
        return cls(np.insert(codes, 0, GAP), *(state[key] for key in _SAVED))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_state, (self._state(),)
