"""The part of a posterior that a fit in memory and a fit in shards have in common."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any

from baytree._core.errors import whole_number
from baytree._core.result import Result
from baytree.context.index.nodes import MAX_DEPTH
from baytree.context.k_mapt import MAX_TOP
from baytree.context.model import Model, Settings
from baytree.context.trees.context_tree import ContextTree, Filled
from baytree.context.trees.shapes import Shape
from baytree.data.symbols import abridged


class TreePosterior(Result):
    """What follows from the posterior over trees alone: the evidence and the best trees."""

    _model: Model
    _most_trees = MAX_TOP

    def __init__(self, alphabet: tuple[Hashable, ...], settings: Settings) -> None:
        self.alphabet, self._settings = alphabet, settings
        self._is_lent = False  # To trees that read the model only when they are asked something.

    @property
    def depth(self) -> int:
        """The longest context allowed."""
        return self._settings.depth

    @property
    def beta(self) -> float:
        """The prior chance that a context is a leaf. It rounds to 1 for large alphabets."""
        return -math.expm1(self._settings.log_split)

    @property
    def concentration(self) -> float:
        return self._settings.concentration

    @property
    def start(self) -> str:
        return self._settings.start

    @cached_property
    def n_observations(self) -> int:
        """The number of symbols scored."""
        return self._model.n_observations

    @cached_property
    def log_evidence(self) -> float:
        """The log probability of the data, summed over all trees and their parameters."""
        return self._model.mixture.log_evidence

    @cached_property
    def map_tree(self) -> ContextTree:
        """The most probable tree."""
        [(log_posterior, unfold)] = self._model.mixture.top(1)
        return self._tree_now(unfold(), log_posterior)

    def top(self, k: int) -> list[ContextTree]:
        """The `k` most probable trees, best first, or all of them if there are fewer."""
        model = self._lend()
        ranked = model.mixture.top(whole_number("k", k, least=1, most=self._most_trees))
        return [self._tree_later(partial(_fill, model, *entry)) for entry in ranked]

    def _lend(self) -> Model:
        self._is_lent = True
        return self._model

    def _tree_now(self, shape: Shape, log_posterior: float | None = None) -> ContextTree:
        filled = self._model.fill(shape, log_posterior)
        return self._tree_later(lambda: filled)

    def _tree_later(self, whole: Callable[[], Filled], **draw: Any) -> ContextTree:
        return ContextTree(self.alphabet, self.concentration, whole, **draw)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(alphabet={abridged(self.alphabet)}, depth={self.depth}, "
            f"n_observations={self.n_observations:,}, log_evidence={self.log_evidence:.4f})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_state, (self._state(),)

    def _state(self) -> dict[str, Any]:
        return {
            "alphabet": self.alphabet,
            "depth": self.depth,
            "log_one_minus_beta": self._settings.log_split,
            "concentration": self.concentration,
            "start": self.start,
            "n_leading": self._settings.n_leading,
        }

    @staticmethod
    def _settings_in(state: dict[str, Any]) -> Settings:
        whole_number("the saved depth", state["depth"], most=MAX_DEPTH)
        keys = ("depth", "log_one_minus_beta", "concentration", "start", "n_leading")
        return Settings(len(state["alphabet"]), *(state[key] for key in keys))


def _fill(model: Model, log_posterior: float, unfold: Callable[[], Shape]) -> Filled:
    return model.fill(unfold(), log_posterior)
