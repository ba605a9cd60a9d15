"""What every posterior over context trees has, whatever its leaves hold."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from typing import Any, Generic, TypeVar, cast

from baytree._core.errors import whole_number
from baytree._core.result import Result
from baytree.context.k_mapt import MAX_TOP
from baytree.context.trees.shapes import Shape

Tree = TypeVar("Tree")
Method = TypeVar("Method", bound=Callable[..., Any])


def locked(method: Method) -> Method:
    """One thread at a time, for a method that changes a posterior's model or reads it."""

    @wraps(method)
    def holding_lock(self: "BasePosterior[Any]", *arguments: Any, **options: Any) -> Any:
        with self._lock:
            return method(self, *arguments, **options)

    return cast(Method, holding_lock)


class BasePosterior(Result, ABC, Generic[Tree]):
    """The evidence and the best trees.

    A subclass has `_settings`, with a depth and a log_split, and a `_model`, with a `tree_law` and
    `n_observations`. It sets `log_evidence`, and changes only through `_replace`.
    """

    log_evidence: float
    """The log probability of the data, summed over all trees and their parameters."""

    _settings: Any
    _model: Any
    _map_tree: Tree | None = None
    _most_trees = MAX_TOP

    def __init__(self, settings: Any) -> None:
        self._settings, self._lock = settings, threading.RLock()

    @property
    def depth(self) -> int:
        """The longest context allowed."""
        return int(self._settings.depth)

    @property
    def beta(self) -> float:
        """The prior chance that a context is a leaf. It rounds to 1 for large alphabets."""
        return -math.expm1(self._settings.log_split)

    @property
    @locked
    def n_observations(self) -> int:
        """The number of symbols or values scored."""
        return int(self._model.n_observations)

    @property
    @locked
    def map_tree(self) -> Tree:
        """The most probable tree."""
        if self._map_tree is None:
            [(log_posterior, unfold)] = self._ranked(1)
            self._map_tree = self._tree(unfold(), log_posterior)
        return self._map_tree

    @locked
    def top(self, k: int) -> list[Tree]:
        """The `k` most probable trees, best first, or all of them if there are fewer."""
        return [self._tree(unfold(), log_posterior) for log_posterior, unfold in self._ranked(k)]

    def _ranked(self, k: int) -> list[tuple[float, Callable[[], Shape]]]:
        k = whole_number("k", k, least=1, most=self._most_trees)
        return list(self._model.tree_law.top(k))

    @abstractmethod
    def _tree(self, shape: Shape, log_posterior: float) -> Tree:
        """The tree of this shape, with its own copy of all that it needs."""

    def _replace(self, **attributes: Any) -> None:
        """Take on new data in one step, which Ctrl-C cannot split."""
        vars(self).update(attributes, _map_tree=None)

    @locked
    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_state, (self._state(),)
