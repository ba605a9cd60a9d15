"""A context tree folded to the rows that fit on a page."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise, starmap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.text import counted
from baytree.context import ContextTree
from baytree.viz.text.phrases import context_name, listed, shortened, symbol_name

if TYPE_CHECKING:
    from baytree.context import Chain, Question

FEW_SYMBOLS = 8
_LIKELIEST = 4

Context = tuple[Hashable, ...]


class Row(NamedTuple):
    """A context that is shown, or a note that stands for its hidden siblings.

    `kind` is "split", "leaf", "folded" (a split whose children are hidden) or "rest" (the note).
    `law` holds every symbol of a small alphabet, and otherwise the likeliest few.
    """

    parent: int
    depth: int
    name: str
    kind: str
    context: Context | None = None
    seen: int | None = None
    law: tuple[tuple[Hashable, float], ...] = ()
    answer: str = ""  # Where `name` lists several answers, just the last.


class _Node(NamedTuple):
    context: Context
    is_leaf: bool
    seen: int | None
    weights: dict[Hashable, float]
    n_unseen: int = 0


class _Names:
    """For the contexts of one tree. Answers about other streams read as "x[-3]=1" or "sex=f"."""

    def __init__(self, alphabet: tuple[Hashable, ...], questions: Sequence["Question"]) -> None:
        self.alphabet, self.questions = alphabet, questions
        self.is_plain = all(question.stream is None for question in questions)

    def whole(self, context: Context) -> str:
        if self.is_plain:
            return self._own(context)
        others = [at for at in range(len(context)) if self.questions[at].stream is not None]
        names = [self.last(context[: at + 1]) for at in others]
        return " & ".join(
            names + [self._own(context)] * (len(others) < len(context) or not context)
        )

    def last(self, context: Context) -> str:
        """Just what its parent's split adds: one answer, or the own past so far."""
        if not context or (question := self.questions[len(context) - 1]).stream is None:
            return self._own(context)
        back = f"[-{question.lag}]" if question.lag else ""
        return (
            f"{shortened(question.stream, 20)}{back}={symbol_name(context[-1], question.alphabet)}"
        )

    def _own(self, context: Context) -> str:
        if not self.is_plain:
            answers = zip(context, self.questions, strict=False)
            context = tuple(answer for answer, question in answers if question.stream is None)
        return context_name(context, self.alphabet)


def outline(tree: "ContextTree | Chain", most: int, fold_to: int | None = None) -> list[Row]:
    """The tree in preorder. If it has over `most` contexts, about `fold_to` common ones show."""
    alphabet, names = tree.alphabet, _Names(tree.alphabet, tree.questions)
    best = heapq.nlargest(most + 1, _ranked(tree, most + 2), key=lambda entry: entry[0])
    if len(best) > most and fold_to:  # Siblings that rank together are shown together.
        cuts = [at for at in range(1, len(best)) if best[at][0][:2] != best[at - 1][0][:2]]
        most = min(cuts, key=lambda at: abs(at - fold_to), default=most)
    kept = best[:most]
    nodes = [node for rank, node in sorted(kept, key=lambda entry: -entry[0][-1])]
    n_shown = Counter(node.context[:-1] for node in nodes[1:])
    shown = {node.context for node in nodes}
    rows: list[Row] = []
    path: list[tuple[int, _Node]] = []

    def close_to(depth: int) -> None:
        while len(path) > depth:
            at, split = path.pop()
            answers = () if split.is_leaf else names.questions[len(split.context)].alphabet
            if 0 < n_shown[split.context] < len(answers):
                note = _rest(split, len(answers) - n_shown[split.context], shown, names)
                rows.append(Row(at, len(split.context) + 1, note, "rest"))

    for node in nodes:
        depth = len(node.context)
        close_to(depth)
        kind = "leaf" if node.is_leaf else "split" if n_shown[node.context] else "folded"
        name, answer = names.whole(node.context), "" if names.is_plain else names.last(node.context)
        law = _law(
            node.weights, alphabet, tree.concentration if isinstance(tree, ContextTree) else 0.0
        )
        path.append((len(rows), node))
        parent = path[-2][0] if depth else -1
        rows.append(Row(parent, depth, name, kind, node.context, node.seen, law, answer))
    close_to(0)
    return rows


def _rest(split: _Node, hidden: int, shown: set[Context], names: _Names) -> str:
    if hidden > split.n_unseen:
        return f"({counted(hidden, 'other')})"
    if hidden > 2:
        return f"({hidden:,} unseen)"
    children = ((*split.context, symbol) for symbol in names.questions[len(split.context)].alphabet)
    return ", ".join(names.last(c) for c in children if c not in shown) + " (unseen)"


def _ranked(
    tree: "ContextTree | Chain", n_splits: int
) -> Iterator[tuple[tuple[int, int, int], _Node]]:
    """Each node with a rank below its parent's. With few symbols, siblings rank together."""
    path = [(1 << 62, 0)]
    are_few = [True] + [len(question.alphabet) <= FEW_SYMBOLS for question in tree.questions]
    for order, node in enumerate(_nodes(tree, n_splits)):
        del path[len(node.context) + 1 :]
        path.append((-len(node.context) if node.seen is None else node.seen, -order))
        yield (*path[-2 if are_few[len(node.context)] else -1], -order), node


def _nodes(tree: "ContextTree | Chain", n_splits: int) -> Iterator[_Node]:
    """At least those just below the `n_splits` commonest splits. A tree may have millions more."""
    if isinstance(tree, ContextTree):
        shape, which, _, counts, _, _ = tree._upper
        seen = np.bincount(which, counts, len(shape.parent)) * shape.is_split
        yield from map(_Node._make, tree._walk(seen >= np.sort(seen)[-n_splits:][0]))
        return
    code = {symbol: at for at, symbol in enumerate(tree.alphabet)}
    laws = dict(zip(tree.leaves, tree.probabilities.tolist(), strict=True))
    contexts = {leaf[:length] for leaf in laws for length in range(len(leaf) + 1)}
    for context in sorted(contexts, key=lambda context: [code[symbol] for symbol in context]):
        law = dict(zip(tree.alphabet, laws.get(context, ()), strict=False))
        yield _Node(context, context in laws, None, law)


def _law(
    weights: dict[Hashable, float], alphabet: tuple[Hashable, ...], concentration: float
) -> tuple[tuple[Hashable, float], ...]:
    if not weights:
        return ()
    total = sum(weights.values()) + concentration * len(alphabet)
    is_small = len(alphabet) <= FEW_SYMBOLS
    shown = alphabet if is_small else heapq.nlargest(_LIKELIEST, weights, weights.__getitem__)
    return tuple((symbol, (weights.get(symbol, 0) + concentration) / total) for symbol in shown)


def _keys(tree: "ContextTree") -> Ints:
    """A hash of each context, which is the same in every tree."""
    shape = tree._upper.shape
    keys = shape.symbol.astype(np.int64) + 1
    levels = np.searchsorted(shape.depth, np.arange(1, shape.depth[-1] + 2)).tolist()
    for level in starmap(slice, pairwise(levels)):
        above = keys[shape.parent[level]]
        keys[level] += (above ^ above >> 29) * 0x5851F42D4C957F2D
    return keys


def _splits_near_changes(*pair: "ContextTree") -> list[dict[Context, None]]:
    """For two trees, seen splits, shortest first, that include all in which the two differ."""
    shapes, keys = [tree._upper.shape for tree in pair], list(map(_keys, pair))
    changed = np.setxor1d(*(own[shape.is_split] for own, shape in zip(keys, shapes, strict=True)))
    near = [changed]
    for own, shape in zip(keys, shapes, strict=True):
        places = np.flatnonzero(np.isin(own, changed))
        while len(places := np.unique(shape.parent[places[places > 0]])):
            near.append(own[places])
    walks = (
        tree._walk(np.isin(own, np.concatenate(near))) for tree, own in zip(pair, keys, strict=True)
    )
    splits = ((node.context for node in walk if not node.is_leaf) for walk in walks)
    return [dict.fromkeys(sorted(each, key=len)) for each in splits]


def differences(trees: list["ContextTree"]) -> list[str]:
    """How each tree after the first differs from it."""
    names = _Names(trees[0].alphabet, max((tree.questions for tree in trees), key=len))
    phrases = []
    for tree in trees[1:]:
        first, splits = _splits_near_changes(trees[0], tree)
        changes = [
            f"{verb} {listed(map(names.whole, changed), 2)}"
            for verb, ours, theirs in [("splits", splits, first), ("prunes", first, splits)]
            if (changed := [context for context in ours if context not in theirs])
        ]
        phrases.append("; ".join(changes) or "differs in unseen contexts")
    return phrases
