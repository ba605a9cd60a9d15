"""A variable-length Markov chain with known leaves and probabilities."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.jit import bare_kernel
from baytree._core.randomness import Seed, generator
from baytree._core.result import Result
from baytree._core.slicing import slices
from baytree.context.index.nodes import MAX_LENGTH
from baytree.context.trees.leaves import (
    Codes,
    Context,
    Question,
    context_codes,
    own_past,
    splits_above,
)
from baytree.data.symbols import GAP, Codebook, abridged, decode, encode

_BURN_IN = 1000


class Chain(Result):
    """A Markov chain whose next symbol depends on the leaf that its past falls in.

    Parameters
    ----------
    probabilities
        For each leaf of a complete tree, the law of the next symbol. A leaf is a tuple of symbols
        or a str, with the most recent symbol first.
    alphabet
        The symbols, in the order of each law. By default those in the leaves, sorted.

    Attributes
    ----------
    alphabet, leaves, depth
        The symbols, the leaves as tuples in the order given, and the length of the longest.
    probabilities
        An array with a row for each leaf.

    Examples
    --------
    >>> chain = Chain({"1": [1, 0], "00": [0.5, 0.5], "01": [1, 0]}, alphabet="01")
    >>> "11" in chain.simulate(1000, rng=0)
    False
    >>> round(chain.entropy_rate(), 4)
    0.3466
    """

    def __init__(
        self, probabilities: Mapping[Any, Any], alphabet: Iterable[Hashable] | None = None
    ) -> None:
        if not isinstance(probabilities, Mapping) or not probabilities:
            raise InputError("a Chain takes a dict from each leaf to the law of the next symbol")
        book = Codebook.of(_alphabet_in(probabilities) if alphabet is None else alphabet)
        leaves = [context_codes(leaf, book) for leaf in probabilities]
        self.alphabet = book.symbols
        self.leaves: tuple[Context, ...] = tuple(
            tuple(book.symbols[code] for code in leaf) for leaf in leaves
        )
        self.depth = max(map(len, leaves))
        self._branches = _branches(leaves, book.symbols)
        self.probabilities = _laws(probabilities, len(book))

    @property
    def questions(self) -> tuple[Question, ...]:
        """What a split at each depth asks: the symbol 1, 2, ... steps back."""
        return own_past(self.alphabet, self.depth)

    def simulate(self, n: int, *, history: Any = None, rng: Seed = None) -> Any:
        """Draw `n` symbols: a str if they are characters, an array if numbers, and else a list.

        They follow `history` (oldest first) if it is given, and otherwise a burn-in.
        """
        n, rng = whole_number("n", n, most=MAX_LENGTH), generator(rng)
        if history is None:
            past: Ints = rng.integers(len(self.alphabet), size=self.depth)
            skipped = _BURN_IN + 20 * self.depth
        else:
            past, skipped = encode(history, self.alphabet).codes[::-1][: self.depth][::-1], 0
            if len(past) < self.depth or GAP in past:
                raise InputError(f"history must end in at least {self.depth} symbols with no gap")
        codes = np.empty(self.depth + skipped + n, np.int32)
        codes[: self.depth] = past
        cumulative = np.cumsum(self.probabilities, axis=1)
        cumulative /= cumulative[:, -1:]
        for part in slices(len(codes), self.depth + 64, start=self.depth):
            uniforms = rng.random(part.stop - part.start)
            _simulate(self._branches, cumulative, uniforms, codes, part.start)
        return decode(codes[len(codes) - n :], self.alphabet)

    def entropy_rate(self) -> float:
        """The entropy of the next symbol under the stationary law, in nats."""
        from baytree.context.entropy.chain_rate import entropy_rate

        return entropy_rate(self._branches, self.probabilities)

    def __repr__(self) -> str:
        size = f"n_leaves={len(self.leaves):,}, depth={self.depth}"
        return f"Chain(alphabet={abridged(self.alphabet)}, {size})"

    def _state(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("alphabet", "leaves", "probabilities")}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "Chain":
        laws = zip(state["leaves"], state["probabilities"], strict=True)
        return cls(dict(laws), state["alphabet"])


def _alphabet_in(probabilities: Mapping[Any, Any]) -> Iterable[Hashable]:
    leaves = (leaf if isinstance(leaf, Iterable) else (leaf,) for leaf in probabilities)
    symbols = {symbol for leaf in leaves for symbol in leaf}
    return symbols or range(np.size(next(iter(probabilities.values()))))


def _branches(leaves: list[Codes], alphabet: tuple[Hashable, ...]) -> Ints:
    """A row for each split, shallowest first, of its children: splits, or ~leaves."""
    number = {split: row for row, split in enumerate(splits_above(leaves, alphabet))}
    branches = np.empty((len(number), len(alphabet)), np.int32)
    number |= {leaf: ~row for row, leaf in enumerate(leaves)}
    for context, child in number.items():
        if context:
            branches[number[context[:-1]], context[-1]] = child
    return branches


def _laws(probabilities: Mapping[Any, Any], n_symbols: int) -> Floats:
    laws = np.empty((len(probabilities), n_symbols))
    for row, (leaf, law) in enumerate(probabilities.items()):
        try:
            laws[row] = np.asarray(law, float).reshape(n_symbols)
        except (TypeError, ValueError):
            raise InputError(f"leaf {leaf!r} needs {n_symbols} probabilities") from None
    is_law = (laws >= 0).all(axis=1) & (np.abs(np.abs(laws).sum(axis=1) - 1) <= 1e-6)
    if not is_law.all():
        leaf = list(probabilities)[int(np.argmin(is_law))]
        raise InputError(f"the probabilities of leaf {leaf!r} must be at least 0 and sum to 1")
    return np.asarray(laws / laws.sum(axis=1, keepdims=True))


@bare_kernel
def _simulate(
    branches: Ints, cumulative: Floats, uniforms: Floats, codes: Ints, start: int
) -> None:
    for step in range(len(uniforms)):
        at, back = 0 if len(branches) else ~0, start + step
        while at >= 0:
            back -= 1
            at = branches[at, codes[back]]
        low, high = 0, cumulative.shape[1] - 1
        while low < high:
            middle = (low + high) >> 1
            is_above = cumulative[~at, middle] <= uniforms[step]
            low, high = (middle + 1, high) if is_above else (low, middle)
        codes[start + step] = low
