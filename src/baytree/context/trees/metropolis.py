"""Metropolis-Hastings over trees: the grow-and-prune walk, and the one that also jumps."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self, overload

import numpy as np

from baytree._core.arrays import Array, Floats
from baytree._core.convergence import effective_size, split_rhat
from baytree._core.errors import InputError, whole_number
from baytree._core.progress import Progress, Report
from baytree._core.randomness import Seed
from baytree._core.result import Result
from baytree._core.runs import independent_runs
from baytree._core.slicing import slices
from baytree._core.stored import require, require_array
from baytree.context.index.nodes import ROOT, UNSEEN, child_of
from baytree.context.k_mapt import MAX_TOP
from baytree.context.trees.context_tree import ContextTree, CountedTree
from baytree.context.trees.shapes import Shape, scramble
from baytree.context.trees.tree_law import TreeLaw

if TYPE_CHECKING:
    from baytree.context.posterior import ContextPosterior

MAX_STEPS = 100_000_000
_WORK_PER_STEP = 4096
_UNIFORMS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False, repr=False)
class TreeSample(Result, Sequence[ContextTree]):
    """The trees that Markov chains visited, one chain after another.

    Attributes
    ----------
    posterior
        What was sampled.
    log_posteriors
        The exact log posterior of each tree, as (chains, steps).
    acceptance_rate
        The share of steps that moved to another tree.
    """

    posterior: "ContextPosterior"
    log_posteriors: Floats
    acceptance_rate: float
    fingerprints: Array  # Equal for equal trees.
    # For each chain: its contexts' parents and symbols; the contexts that were grown or pruned, in
    # turn; and how many of those changes had been made at each step.
    histories: tuple[dict[str, Array], ...]

    _axes: ClassVar = {"log_posteriors": "cs", "fingerprints": "cs"}

    @cached_property
    def ess(self) -> float:
        """The effective sample size of `log_posteriors`."""
        return float(effective_size(self.log_posteriors))

    @cached_property
    def rhat(self) -> float:
        """Split R-hat of `log_posteriors`: near 1 once the chains agree."""
        return float(split_rhat(self.log_posteriors))

    def most_visited(self, k: int) -> list[tuple[ContextTree, float]]:
        """The `k` trees visited most, each with its share of the steps."""
        _, firsts, visits = np.unique(self.fingerprints, return_index=True, return_counts=True)
        order = np.argsort(-visits, kind="stable")[: whole_number("k", k, least=1)]
        return [(self[firsts[which]], float(visits[which] / len(self))) for which in order]

    def __len__(self) -> int:
        return self.fingerprints.size

    @overload
    def __getitem__(self, which: int) -> ContextTree: ...
    @overload
    def __getitem__(self, which: slice) -> list[ContextTree]: ...
    def __getitem__(self, which: int | slice) -> ContextTree | list[ContextTree]:
        if isinstance(which, slice):
            return [self[one] for one in range(len(self))[which]]
        chain, step = divmod(range(len(self))[which], self.fingerprints.shape[1])
        fingerprint = int(self.fingerprints[chain, step])
        if fingerprint not in self._trees:
            self._trees[fingerprint] = self.posterior._tree_later(
                partial(self._replay, chain, step)
            )
        return self._trees[fingerprint]

    @cached_property
    def _trees(self) -> dict[int, ContextTree]:
        return {}

    def _replay(self, chain: int, step: int) -> CountedTree:
        history, model = self.histories[chain], self.posterior._model
        changes = history["changes"][: history["n_changes"][step]]
        splits: dict[int, tuple[int, ...]] = {}
        for at in np.flatnonzero(np.bincount(changes) % 2).tolist():  # Parents come first.
            if at and history["parent"][at] not in splits:
                raise InputError("the saved chain is damaged: it splits a context below a leaf")
            splits[at] = (*splits[history["parent"][at]], int(history["symbol"][at])) if at else ()
        return model.fill(model.tree_law.given(splits.values()))

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        self = super()._from_state(state)
        chains, steps = self.fingerprints.shape
        require(len(self.histories) == chains, "each chain has a history")
        for history in self.histories:
            parent, changes = history["parent"], history["changes"]
            size, most = len(parent), self.posterior._model.index.marker - 1
            require_array(parent, "parent", "i", size, low=-1)
            require((parent < np.arange(size)).all(), "parents come first")
            require_array(history["symbol"], "symbol", "i", size, low=0, high=most)
            require_array(changes, "changes", "i", None, low=0, high=size - 1)
            require_array(history["n_changes"], "n_changes", "i", steps, low=0, high=len(changes))
        return self

    def __repr__(self) -> str:
        chains, steps = self.fingerprints.shape
        return (
            f"TreeSample(chains={chains}, steps={steps:,}, "
            f"acceptance_rate={self.acceptance_rate:.3f}, ess={self.ess:.0f})"
        )


def run_chains(
    posterior: "ContextPosterior",
    n: int,
    *,
    jump: float,
    k: int,
    burn_in: int,
    chains: int,
    rng: Seed,
    executor: Executor | None,
    progress: Progress,
) -> TreeSample:
    if not isinstance(jump, Real) or not 0 <= jump < 1:
        raise InputError(f"jump must be a probability below 1, not {jump!r}")
    n, chains = whole_number("n", n, least=1), whole_number("chains", chains, least=1, most=10_000)
    burn_in = whole_number("burn_in", burn_in)
    whole_number("chains * (n + burn_in)", chains * (n + burn_in), most=MAX_STEPS)
    k = whole_number("k", k, least=1, most=MAX_TOP) if jump else 1
    job = partial(_run_chain, posterior, n, burn_in, float(jump), k)
    runs = independent_runs(job, chains, rng=rng, executor=executor, progress=progress, task="MCMC")
    log_posteriors, fingerprints, n_moves, histories = zip(*runs, strict=True)
    rate = sum(n_moves) / (chains * n)
    return TreeSample(posterior, np.array(log_posteriors), rate, np.array(fingerprints), histories)


def _run_chain(
    posterior: "ContextPosterior",
    n: int,
    burn_in: int,
    jump: float,
    k: int,
    rng: np.random.Generator,
    report: Report,
) -> tuple[Floats, Array, int, dict[str, Array]]:
    walker = _TreeWalker(posterior._model.tree_law, k, _uniforms(rng))
    log_posteriors, (fingerprints, n_changes) = np.empty(n), np.empty((2, n), np.int64)
    n_moves = 0
    for part in slices(n, _WORK_PER_STEP, start=-burn_in, report=report):
        for step in range(part.start, part.stop):
            before = walker.fingerprint
            walker.step(jump)
            if step >= 0:
                log_posteriors[step], fingerprints[step] = walker.log_posterior, walker.fingerprint
                n_changes[step] = len(walker.changes)
                n_moves += walker.fingerprint != before
    history: dict[str, Array] = {
        "parent": np.array([context.parent for context in walker.contexts], np.int32),
        "symbol": np.array([context.symbol for context in walker.contexts], np.int32),
        "changes": np.array(walker.changes, np.int32),
        "n_changes": n_changes,
    }
    return log_posteriors, fingerprints, n_moves, history


def _uniforms(rng: np.random.Generator) -> Iterator[float]:
    while True:
        yield from rng.random(_UNIFORMS_AT_ONCE).tolist()


@dataclass(slots=True)
class _Context:
    parent: int
    symbol: int
    depth: int
    node: int
    log_odds: float  # Of splitting it into leaves, against leaving it a leaf.
    fingerprint: int
    n_split_children: int = 0


class _Bag:
    """A set with constant-time insertion, removal and random choice."""

    def __init__(self) -> None:
        self.items: list[int] = []
        self.places: dict[int, int] = {}

    def toggle(self, item: int) -> None:
        if item not in self.places:
            self.places[item] = len(self.items)
            self.items.append(item)
            return
        place, last = self.places.pop(item), self.items.pop()
        if last != item:
            self.items[place], self.places[last] = last, place


class _TreeWalker:
    """The current tree, as a set of split contexts. A step costs the same in a tree of any size."""

    def __init__(self, tree_law: TreeLaw, k: int, uniforms: Iterator[float]) -> None:
        self.tree_law, self.uniform = tree_law, uniforms.__next__
        self.n_children, self.max_depth = tree_law.prior.n_children.tolist(), tree_law.prior.depth
        self.most_children = max(self.n_children)
        self.contexts = [self._describe(-1, 0, 0, ROOT, 1)]
        self.numbers: dict[tuple[int, int], int] = {}
        self.splits: set[int] = set()
        self.prunable = _Bag()  # Splits whose children are all leaves.
        self.roomy = _Bag()  # Splits whose children are above the greatest depth.
        self.n_roomy_children = 0
        self.changes: list[int] = []
        self.fingerprint, self.log_posterior = 0, 0.0
        self.best = [(score, self._splits_in(unfold())) for score, unfold in tree_law.top(k)]
        self.best_scores: dict[int, float] = {}
        for score, splits in reversed(self.best):
            self._move_to(score, splits)
            self.best_scores[self.fingerprint] = score

    def step(self, jump: float) -> None:
        if self.uniform() < jump:
            # A jump from outside the best trees could not be reversed, so it is always rejected.
            if self.fingerprint in self.best_scores:
                score, splits = self._pick(self.best)
                if self._accepts(score - self.best_scores[self.fingerprint]):
                    self._move_to(score, splits)
        elif self.uniform() < 0.5:
            if n_choices := self._n_growable():
                self._try(self._pick_leaf(), n_choices, grow=True)
        elif self.splits:
            self._try(self._pick(self.prunable.items), len(self.prunable.items), grow=False)

    def _try(self, number: int, n_choices: int, *, grow: bool) -> None:
        context = self.contexts[number]
        if grow:
            change = context.log_odds
            n_back = len(self.prunable.items) + (context.parent not in self.prunable.places)
        else:
            change = -context.log_odds
            n_lost = self.n_children[context.depth] * (number in self.roomy.places)
            n_back = self._n_growable() + 1 - n_lost
        if self._accepts(change + math.log(n_choices / n_back)):
            self._toggle(number)
            self.log_posterior += change

    def _accepts(self, log_ratio: float) -> bool:
        return log_ratio >= 0 or self.uniform() < math.exp(log_ratio)

    def _n_growable(self) -> int:
        return (self.max_depth > 0) + self.n_roomy_children - len(self.splits)

    def _pick(self, items: Sequence[Any]) -> Any:
        return items[int(self.uniform() * len(items))]

    def _pick_leaf(self) -> int:
        number = 0
        while number in self.splits:
            parent, symbol = self._pick(self.roomy.items), int(self.uniform() * self.most_children)
            if symbol < self.n_children[self.contexts[parent].depth]:
                number = self._child(parent, symbol)
        return number

    def _toggle(self, number: int) -> None:
        context, sign = self.contexts[number], -1 if number in self.splits else 1
        self.splits ^= {number}
        self.prunable.toggle(number)
        if context.depth + 1 < self.max_depth:
            self.roomy.toggle(number)
            self.n_roomy_children += sign * self.n_children[context.depth]
        if number:
            parent = self.contexts[context.parent]
            parent.n_split_children += sign
            if parent.n_split_children == (sign > 0):
                self.prunable.toggle(context.parent)
        self.fingerprint ^= context.fingerprint
        self.changes.append(number)

    def _move_to(self, log_posterior: float, splits: frozenset[int]) -> None:
        for number in sorted(self.splits - splits, reverse=True) + sorted(splits - self.splits):
            self._toggle(number)
        self.log_posterior = log_posterior

    def _splits_in(self, shape: Shape) -> frozenset[int]:
        numbers: dict[int, int] = {}
        for at in np.flatnonzero(shape.is_split).tolist():
            parent, symbol = int(shape.parent[at]), int(shape.symbol[at])
            numbers[at] = self._child(numbers[parent], symbol) if at else 0
        return frozenset(numbers.values())

    def _child(self, number: int, symbol: int) -> int:
        if (number, symbol) not in self.numbers:
            above = self.contexts[number]
            node = child_of(self.tree_law.index, above.node, above.depth, symbol)
            fingerprint = scramble(above.fingerprint ^ symbol)
            self.numbers[number, symbol] = len(self.contexts)
            self.contexts.append(self._describe(number, symbol, above.depth + 1, node, fingerprint))
        return self.numbers[number, symbol]

    def _describe(self, parent: int, symbol: int, depth: int, node: int, mark: int) -> _Context:
        prior = self.tree_law.prior
        new_stops = self.n_children[depth] * (depth + 1 < prior.depth)
        log_odds = prior.log_split + (new_stops - 1) * prior.log_stop
        if node > UNSEEN and self.tree_law.index.depth[node] == depth:
            log_odds += float(self.tree_law.gains[node])
        return _Context(parent, symbol, depth, node, log_odds, mark)
