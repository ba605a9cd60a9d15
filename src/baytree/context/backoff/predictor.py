"""A frozen back-off model that does not hold the sequences."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any, Self

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import whole_number
from baytree._core.progress import Report
from baytree._core.stored import require, require_array
from baytree.context.backoff import ngrams, weighting
from baytree.context.backoff.choosing import MAX_DEPTH
from baytree.context.backoff.weighting import FIRST_SETTINGS, Mixture
from baytree.context.prediction.predictor import FrozenModel
from baytree.data.symbols import GAP


class BackoffPredictor(FrozenModel):
    """What `BackoffPosterior.predictor` returns. It is used as a `Predictor` is."""

    def __init__(
        self, kept: Mixture, alphabet: tuple[Hashable, ...], ends: bool, options: dict[str, Any]
    ) -> None:
        super().__init__(alphabet, ends, options)
        self._mixture, self.depth = kept, kept.depth

    @cached_property
    def _depths(self) -> Ints:  # type: ignore[override]
        records = self._mixture.records
        return ngrams.ancestry(records)[1][records["total"] > 0]

    def _next_law(self, text: Ints) -> Floats:
        return weighting.next_law(self._mixture, text)

    def _surprise(self, text: Ints, report: Report) -> Floats:
        return weighting.predict_each(self._mixture, text, report).surprise

    def _state(self) -> dict[str, Any]:
        records = self._mixture.records
        return {name: records[name].copy() for name in records.dtype.names or ()} | {
            "settings": self._mixture.settings,
            "depth": self.depth,
            "alphabet": self.alphabet,
            "ends": self.ends,
            "read_options": self.read_options,
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        m, size = len(state["alphabet"]), len(state["odds"])
        require(size > ngrams.START, "there is a root")
        records = np.zeros(size, ngrams.RECORD)
        for name in records.dtype.names or ():
            high = m - 1 if name in ("symbol", "latest") else 2**31 - 1
            require_array(state[name], name, records[name].dtype.kind, size, low=0, high=high)
            records[name] = state[name]
        for link in (state["first"], state["even"], state["odd"]):
            is_forward = (np.arange(size) < link) & (link < size)
            require((is_forward | (link == ngrams.NONE)).all(), "links point forward")
        contexts, lengths = ngrams.ancestry(records)
        require((lengths >= 0).all(), "each n-gram is linked")
        is_follower, count, novel = contexts != ngrams.NONE, state["count"], state["novel"]
        require(
            ((novel > 0) == is_follower).all() and (novel <= count).all(), "counts are in range"
        )
        for name, parts in (("kinds", is_follower), ("total", count), ("novel_total", novel)):
            require((np.bincount(contexts, parts, size) == state[name]).all(), f"{name} adds up")
        require_array(settings := state["settings"], "settings", "f", *FIRST_SETTINGS.shape, low=0)
        require((settings[:, : weighting.LEAF_D + 1] < 1).all(), "discounts are below 1")
        require(
            settings[:, : weighting.RECENT].all() and settings.max() < 1e6, "settings are in range"
        )
        depth = whole_number("the saved depth", state["depth"], most=MAX_DEPTH)
        kept = Mixture(m, depth, np.array([GAP], np.int32), records, settings.astype(float))
        return cls(kept, state["alphabet"], state["ends"], state["read_options"])
