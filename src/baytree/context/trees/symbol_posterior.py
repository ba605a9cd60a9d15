"""The posterior over trees of symbols, fitted in memory or in shards."""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from baytree._core.errors import whole_number
from baytree._core.stored import require
from baytree.context.index.nodes import MAX_DEPTH
from baytree.context.model import Model, Settings
from baytree.context.strands import Strands, saved_strands
from baytree.context.trees.base_posterior import BasePosterior, locked
from baytree.context.trees.context_tree import ContextTree, CountedTree
from baytree.context.trees.leaves import Question, own_past
from baytree.context.trees.shapes import Shape
from baytree.data.symbols import abridged


class SymbolPosterior(BasePosterior[ContextTree]):
    _settings: Settings
    _model: Model

    def __init__(self, alphabet: tuple[Hashable, ...], settings: Settings) -> None:
        super().__init__(settings)
        self.alphabet = alphabet
        self._is_lent = False  # To trees that read the model only when they are asked something.

    @property
    def concentration(self) -> float:
        return self._settings.concentration

    @property
    def start(self) -> str:
        return self._settings.start

    @property
    def ends(self) -> bool:
        """Whether the fit models where sequences end. The last symbol is then `context.END`."""
        return self._settings.ends

    @property
    def strands(self) -> Strands:
        return self._settings.strands

    @property
    def questions(self) -> tuple[Question, ...]:
        """What a split at each depth asks: without `given=`, the symbol 1, 2, ... steps back."""
        return self._questions or own_past(self.alphabet, self.depth)

    @property
    def _questions(self) -> tuple[Question, ...]:
        return self._settings.layout.questions if self._settings.layout else ()

    @locked
    def top(self, k: int) -> list[ContextTree]:
        """The `k` most probable trees, best first, or all of them if there are fewer."""
        model = self._lend()
        return [self._tree_later(partial(_fill, model, *entry)) for entry in self._ranked(k)]

    @locked
    def _lend(self) -> Model:
        """The model, which no update will now change."""
        self._is_lent = True
        return self._model

    def _tree(self, shape: Shape, log_posterior: float | None = None) -> ContextTree:
        filled = self._model.fill(shape, log_posterior)
        return self._tree_later(lambda: filled)

    def _tree_later(self, whole: Callable[[], CountedTree], **draw: Any) -> ContextTree:
        return ContextTree(
            self.alphabet, self.concentration, whole, questions=self._questions, **draw
        )

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(alphabet={abridged(self.alphabet)}, depth={self.depth}, "
            f"n_observations={self.n_observations:,}, log_evidence={self.log_evidence:.4f})"
        )

    def _state(self) -> dict[str, Any]:
        return {
            "alphabet": self.alphabet,
            "depth": self.depth,
            "log_one_minus_beta": self._settings.log_split,
            "concentration": self.concentration,
            "start": self.start,
            "n_leading": self._settings.n_leading,
            "ends": self.ends,
            "strands": self.strands,
        }

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        return state | {"ends": False, "strands": "one"}

    @staticmethod
    def _settings_in(state: dict[str, Any]) -> Settings:
        whole_number("the saved depth", state["depth"], most=MAX_DEPTH)
        whole_number("the saved n_leading", state["n_leading"])
        require(-math.inf < state["log_one_minus_beta"] < 0, "beta lies between 0 and 1")
        require(0 < state["concentration"] < math.inf, "the concentration is positive")
        keys = ("depth", "log_one_minus_beta", "concentration", "start", "n_leading", "ends")
        settings = Settings(len(state["alphabet"]), *(state[key] for key in keys))
        return settings._replace(strands=saved_strands(state))


def _fill(model: Model, log_posterior: float, unfold: Callable[[], Shape]) -> CountedTree:
    return model.fill(unfold(), log_posterior)
