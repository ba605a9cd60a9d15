"""One context tree, with its scores and the posterior of its parameters."""

import math
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from baytree._core.arrays import Array, Bools, Floats, Ints
from baytree._core.errors import InputError
from baytree._core.floats import check_level
from baytree._core.limits import check_limit
from baytree._core.result import Result
from baytree._core.stored import require, require_array
from baytree.context.trees.leaves import Context, Question, own_past
from baytree.context.trees.shapes import Shape

if TYPE_CHECKING:
    from baytree.context.chain import Chain
    from baytree.context.sharded.folded_tree import FoldedTree

MAX_CELLS = 1 << 27


class CountedTree(NamedTuple):
    """A shape with what was observed in it: ``counts[i]`` of ``symbols[i]`` after ``which[i]``."""

    shape: Shape
    which: Ints
    symbols: Ints
    counts: Ints
    log_prior: float
    log_posterior: float


class TreeNode(NamedTuple):
    """A context met on `ContextTree.walk`.

    Attributes
    ----------
    context
        Its symbols, the most recent first.
    is_leaf
        False if the tree splits it.
    n_observations
        How many scored symbols followed it.
    counts
        The same by symbol, for those that did follow it.
    n_unseen
        How many of its children were never seen, and are therefore skipped.
    """

    context: Context
    is_leaf: bool
    n_observations: int
    counts: dict[Hashable, int]
    n_unseen: int


class ContextTree(Result):
    """A context tree, as scored by a posterior. Get one from `map_tree`, `top`, `tree` or `sample`.

    Arrays have a row for each of `leaves` and a column for each symbol of `alphabet`. Nothing is
    listed until it is asked for, so a tree may have far more leaves than would fit in memory.

    Examples
    --------
    >>> from baytree import context
    >>> tree = context.fit("aab" * 50, depth=4).map_tree
    >>> tree.leaves
    (('a', 'a'), ('a', 'b'), ('b',))
    >>> tree.counts.tolist()
    [[0, 50], [49, 0], [49, 0]]
    """

    def __init__(
        self,
        alphabet: tuple[Hashable, ...],
        concentration: float,
        whole: Callable[[], CountedTree],
        *,
        seen: Callable[[], CountedTree] | None = None,
        folded: "FoldedTree | None" = None,
        seed: int | None = None,
        questions: tuple[Question, ...] = (),
    ) -> None:
        self.alphabet, self.concentration, self._questions = alphabet, concentration, questions
        self._make_whole, self._make_seen, self._seed = whole, seen, seed
        self._folded = folded

    @cached_property
    def _whole(self) -> CountedTree:
        return self._make_whole()

    @cached_property
    def _seen(self) -> CountedTree:
        return self._whole if self._make_seen is None else self._make_seen()

    @property
    def log_prior(self) -> float:
        return (self._folded or self._whole).log_prior

    @property
    def log_posterior(self) -> float:
        return (self._folded or self._whole).log_posterior

    @property
    def posterior(self) -> float:
        """The probability of this very tree, given the data."""
        return math.exp(self.log_posterior)

    @property
    def questions(self) -> tuple[Question, ...]:
        """What a split at each depth asks: without `given=`, the symbol 1, 2, ... steps back."""
        return self._questions[: self.depth] or own_past(self.alphabet, self.depth)

    def _answers(self, shape: Shape) -> list[tuple[Hashable, ...]]:
        """By depth, with one to spare."""
        depth = int(shape.depth.max())
        return [each.alphabet for each in self._questions] + [self.alphabet] * (depth + 1)

    def _is_marker(self, shape: Shape) -> Bools:
        sizes = np.array([1, *map(len, self._answers(shape))])
        return np.asarray(shape.symbol >= sizes[shape.depth])

    @property
    def n_leaves(self) -> int:
        if self._folded:
            return self._folded.n_leaves
        shape = self._whole.shape
        return shape.n_leaves(np.array(list(map(len, self._answers(shape)))))

    @property
    def depth(self) -> int:
        """The length of the longest leaf."""
        if self._folded:
            return self._folded.depth
        shape = self._whole.shape
        return int(shape.depth[shape.is_split].max(initial=-1)) + 1

    @cached_property
    def _listing(self) -> tuple[tuple[Context, ...], Ints]:
        self._check_size(self.depth + 16, "list")
        shape = self._whole.shape
        contexts, places = zip(*shape.leaves(self._answers(shape)), strict=True)
        return contexts, np.array(places)

    @property
    def leaves(self) -> tuple[Context, ...]:
        """Every leaf, as symbols with the most recent first, or as answers to `questions`."""
        return self._listing[0]

    @cached_property
    def counts(self) -> Ints:
        """How often each symbol followed each leaf."""
        self._check_size(len(self.alphabet), "tabulate")
        whole, places = self._whole, self._listing[1]
        row_of = np.full(len(whole.shape.parent), -1)
        row_of[places[places >= 0]] = np.flatnonzero(places >= 0)
        table = np.zeros((len(places) + 1, len(self.alphabet)), np.int64)
        table[row_of[whole.which], whole.symbols] = whole.counts  # Splits land in the spare row.
        return table[:-1]

    @cached_property
    def probabilities(self) -> Floats:
        """The law of the next symbol at each leaf: its posterior mean or, in a draw, a draw."""
        shapes = self.counts + self.concentration
        if self._seed is not None:
            return draw_laws(shapes, np.random.default_rng(self._seed))
        return np.asarray(shapes / shapes.sum(axis=1, keepdims=True))

    def intervals(self, level: float = 0.95) -> Floats:
        """Equal-tailed credible intervals for the probabilities, of shape (leaves, symbols, 2)."""
        from scipy.special import betaincinv

        tails = tails_of(level)
        shapes = (self.counts + self.concentration)[..., None]
        if len(self.alphabet) == 1:
            return np.ones((len(shapes), 1, 2))
        return np.asarray(betaincinv(shapes, shapes.sum(axis=1, keepdims=True) - shapes, tails))

    @cached_property
    def chain(self) -> "Chain":
        """The Markov chain with these leaves and `probabilities`."""
        from baytree.context.chain import Chain

        if any(question.stream is not None for question in self.questions):
            raise InputError(
                "this tree asks about more than its own past, so it is no Markov chain; the "
                "posterior's simulate takes given="
            )
        return Chain(dict(zip(self.leaves, self.probabilities, strict=True)), self.alphabet)

    @property
    def max_log_likelihood(self) -> float:
        """The log likelihood with each leaf's law set to its observed frequencies."""
        shape, which, _, counts, _, _ = self._whole
        shares = counts / np.bincount(which, counts)[which]
        return float((counts * np.log(shares))[~shape.is_split[which]].sum())

    @property
    def n_parameters(self) -> int:
        """m - 1 for each leaf, and for each start marker that holds observations."""
        n_markers = np.count_nonzero(self._is_marker(self._whole.shape))
        return (self.n_leaves + int(n_markers)) * (len(self.alphabet) - 1)

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.max_log_likelihood

    @property
    def bic(self) -> float:
        n_observations = int(self._whole.counts[self._whole.which == 0].sum())
        return self.n_parameters * math.log(n_observations) - 2 * self.max_log_likelihood

    def _log_likelihood_by_depth(self) -> Floats:
        """The log of the product of the leaves' P_e, if the tree were cut at depth 0, 1, ..."""
        shape, which, _, counts, _, _ = self._folded.upper if self._folded else self._whole
        a, size = self.concentration, len(shape.parent)
        above = np.bincount(which, _log_rising(a, counts), size)
        log_pe = above - _log_rising(a * len(self.alphabet), np.bincount(which, counts, size))
        new = np.bincount(shape.depth, log_pe, self.depth + 1)
        split = np.bincount(shape.depth, log_pe * shape.is_split, self.depth + 1)
        folded = self._folded.gains_by_depth() if self._folded else 0.0
        return np.cumsum(new - np.append(0.0, split[:-1]) + folded)

    def walk(self) -> Iterator[TreeNode]:
        """Visit the contexts that occur in the data, each before its children.

        This costs nothing for unseen contexts, however many of them the tree has.
        """
        return self._walk()

    @property
    def _upper(self) -> CountedTree:
        """All that was seen, but for any subtrees that are folded."""
        return self._folded.upper if self._folded else self._seen

    def _walk(self, is_entered: Bools | None = None) -> Iterator[TreeNode]:
        """Go below only the contexts of `_upper` that are marked, or else below all."""
        shape, which, symbols, counts, _, _ = self._upper
        everyone = np.arange(len(shape.parent) + 1)
        entries, answers = np.searchsorted(which, everyone), self._answers(shape)
        shown = np.flatnonzero((np.diff(entries) > 0) & ~self._is_marker(shape))
        # As lists, since an array is slow to index one item at a time.
        children = np.searchsorted(shape.parent[shown], everyone).tolist()
        nodes, codes, starts = shown.tolist(), shape.symbol.tolist(), entries.tolist()
        followers = list(map(self.alphabet.__getitem__, symbols.tolist()))
        numbers, is_split = counts.tolist(), shape.is_split.tolist()
        stack: list[tuple[int, Context]] = [(0, ())]
        while stack:
            at, context = stack.pop()
            own = slice(starts[at], starts[at + 1])
            seen = dict(zip(followers[own], numbers[own], strict=True))
            below, alphabet = nodes[children[at] : children[at + 1]], answers[len(context)]
            n_unseen = (len(alphabet) - len(below)) * is_split[at]
            node = TreeNode(context, not is_split[at], sum(seen.values()), seen, n_unseen)
            if not is_split[at] or (is_entered is not None and not is_entered[at]):
                yield node
            elif self._folded and self._folded.folds[at] >= 0:
                yield from self._folded.walk_fold(self._folded.folds[at], node)
            else:
                yield node
                stack += [(child, (*context, alphabet[codes[child]])) for child in below[::-1]]

    def __repr__(self) -> str:
        try:
            size = f"n_leaves={self.n_leaves:,}, depth={self.depth}"
        except InputError:
            return "ContextTree(too many unseen contexts to count)"
        return f"ContextTree({size}, log_posterior={self.log_posterior:.4f})"

    def _check_size(self, cells_per_leaf: int, verb: str) -> None:
        remedy = "walk() visits those that were seen"
        check_limit(self.n_leaves, MAX_CELLS // cells_per_leaf, f"leaves to {verb}", remedy)

    def _state(self) -> dict[str, Any]:
        shape, which, symbols, counts, log_prior, log_posterior = self._whole
        return {
            "alphabet": self.alphabet,
            "concentration": self.concentration,
            "questions": list(map(tuple, self._questions)),
            "parameter_seed": self._seed,
            "parent": shape.parent,
            "symbol": shape.symbol,
            "depth": shape.depth,
            "is_split": shape.is_split,
            "counts": np.column_stack([which, symbols, counts]),
            "log_prior": log_prior,
            "log_posterior": log_posterior,
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        size, m = len(state["parent"]), len(state["alphabet"])
        require_array(state["parent"], "parent", "i", size, low=-1)
        require_array(state["symbol"], "symbol", "i", size, low=0)
        require_array(state["depth"], "depth", "i", size, low=0, high=size)
        require_array(state["is_split"], "is_split", "b", size)
        require_array(state["counts"], "counts", "i", None, 3, low=0)
        parents = state["parent"][1:]
        require(size and ((parents >= 0) & (parents < np.arange(1, size))).all(), "parents lead")
        require(state["parent"][0] == -1 and state["depth"][0] == 0, "the root is first")
        require((state["counts"][:, :2] < [size, m]).all(), "counts are of contexts and symbols")
        require((state["counts"][:, 0] == 0).any(), "the root has counts")
        no_nodes = np.zeros(size, np.int32)
        shape = Shape(state["parent"], state["symbol"], state["depth"], state["is_split"], no_nodes)
        which, symbols, counts = state["counts"].T
        whole = CountedTree(
            shape, which, symbols, counts, state["log_prior"], state["log_posterior"]
        )
        seed = state["parameter_seed"]
        questions = tuple(Question(*each) for each in state["questions"])
        is_within = not questions or shape.depth[shape.is_split].max(initial=0) < len(questions)
        require(is_within, "each split has a question")
        require(questions or shape.symbol.max() <= m, f"symbol is at most {m}")
        alphabet, concentration = state["alphabet"], state["concentration"]
        return cls(alphabet, concentration, lambda: whole, seed=seed, questions=questions)

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        return state | {"questions": []}

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_state, (self._state(),)


def _log_rising(base: float, counts: Array) -> Floats:
    distinct, places = np.unique(counts, return_inverse=True)
    logs = np.array([math.lgamma(base + count) for count in distinct.tolist()])
    return np.asarray(logs[places] - math.lgamma(base))


def draw_laws(shapes: Floats, rng: "np.random.Generator") -> Floats:
    """A Dirichlet draw for each row of `shapes`."""
    if shapes.min() >= 0.1:
        draws = rng.standard_gamma(shapes)
    else:  # Gamma(a) = Gamma(a + 1) U^(1/a), in logs, or whole rows would underflow.
        logs = np.log(rng.standard_gamma(shapes + 1)) - rng.exponential(size=shapes.shape) / shapes
        draws = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200.0))
    return np.asarray(draws / draws.sum(axis=1, keepdims=True))


def tails_of(level: float) -> Floats:
    check_level(level)
    return np.array([(1 - level) / 2, (1 + level) / 2])
