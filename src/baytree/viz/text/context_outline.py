"""A context tree folded to the rows that fit on a page."""

import heapq
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise, starmap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.text import counted
from baytree.context import ContextTree
from baytree.context.trees.context_tree import TreeNode
from baytree.viz.text.phrases import Spelling, listed, shortened, symbol_name

if TYPE_CHECKING:
    from baytree.context import Chain, Question

FEW_SYMBOLS = 8
LIKELIEST = 4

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
    law: Mapping[Hashable, float] = {}
    answer: str = ""  # Where `name` lists several answers, just the last.


class _Names:
    """For the contexts of one tree. Answers about other streams read as "x[-3]=1" or "sex=f"."""

    def __init__(self, alphabet: tuple[Hashable, ...], questions: Sequence["Question"]) -> None:
        self._spelling, self.questions = Spelling(alphabet), questions
        self.is_plain = all(question.stream is None for question in questions)

    def whole(self, context: Context) -> str:
        if self.is_plain:
            return self._spelling.context(context)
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
        return self._spelling.context(context)


def outline(tree: "ContextTree | Chain", most: int, fold_to: int | None = None) -> list[Row]:
    """The tree in preorder. If it has over `most` contexts, about `fold_to` common ones show."""
    alphabet, names = tree.alphabet, _Names(tree.alphabet, tree.questions)
    concentration = tree.concentration if isinstance(tree, ContextTree) else 0.0
    walk = _nodes(tree, most + 2)
    if len(nodes := list(islice(walk, most + 1))) > most:
        nodes = _commonest(chain(nodes, walk), names.questions, most, fold_to)
    depths = [len(node.context) for node in nodes]
    rows: list[Row] = []
    path: list[tuple[int, TreeNode, set[Hashable]]] = []  # Open splits, with the answers shown.
    for node, depth, next_depth in zip(nodes, depths, [*depths[1:], 0], strict=True):
        context, is_leaf, seen, counts, _ = node
        parent, kind = -1, "leaf" if is_leaf else "split" if next_depth > depth else "folded"
        if path:
            parent, _, shown = path[-1]
            shown.add(context[-1])
        if kind == "split":
            path.append((len(rows), node, set()))
        name, answer = names.whole(context), "" if names.is_plain else names.last(context)
        law = _law(counts, alphabet, concentration)
        rows.append(Row(parent, depth, name, kind, context, seen or None, law, answer))
        while len(path) > next_depth:
            at, split, shown = path.pop()
            if note := _rest(split, shown, names):
                rows.append(Row(at, len(path) + 1, note, "rest"))
    return rows


def _rest(split: TreeNode, shown: set[Hashable], names: _Names) -> str:
    """A note on the children that are not shown, if there are any."""
    answers = names.questions[len(split.context)].alphabet
    if not (hidden := len(answers) - len(shown)):
        return ""
    if hidden > split.n_unseen:
        return f"({counted(hidden, 'other')})"
    if hidden > 2:
        return f"({hidden:,} unseen)"
    unseen = [names.last((*split.context, answer)) for answer in answers if answer not in shown]
    return f"{', '.join(unseen)} (unseen)"


def _commonest(
    nodes: Iterable[TreeNode], questions: Sequence["Question"], most: int, fold_to: int | None
) -> list[TreeNode]:
    best = heapq.nlargest(most + 1, _ranked(nodes, questions))
    if fold_to:  # Siblings that rank together are shown together.
        cuts = [at for at in range(1, len(best)) if best[at][:2] != best[at - 1][:2]]
        most = min(cuts, key=lambda at: abs(at - fold_to), default=most)
    return [node for *_, node in sorted(best[:most], key=lambda entry: -entry[2])]


def _ranked(
    nodes: Iterable[TreeNode], questions: Sequence["Question"]
) -> Iterator[tuple[int, int, int, TreeNode]]:
    """Each node after a rank below its parent's. With few symbols, siblings rank together."""
    path = [(1 << 62, 0)]
    are_few = [True] + [len(question.alphabet) <= FEW_SYMBOLS for question in questions]
    for order, node in enumerate(nodes):
        del path[len(node.context) + 1 :]
        path.append((node.n_observations or -len(node.context), -order))
        yield *path[-2 if are_few[len(node.context)] else -1], -order, node


def _nodes(tree: "ContextTree | Chain", n_splits: int) -> Iterator[TreeNode]:
    """At least those just below the `n_splits` commonest splits. A tree may have millions more.

    A chain has seen nothing, and gives its probabilities for counts.
    """
    if isinstance(tree, ContextTree):
        shape, which, _, counts, _, _ = tree._upper
        seen = np.bincount(which, counts, len(shape.parent)) * shape.is_split
        yield from tree._walk(seen >= np.sort(seen)[-n_splits:][0])
        return
    code = {symbol: at for at, symbol in enumerate(tree.alphabet)}
    laws = dict(zip(tree.leaves, tree.probabilities.tolist(), strict=True))
    contexts = {leaf[:length] for leaf in laws for length in range(len(leaf) + 1)}
    for context in sorted(contexts, key=lambda context: [code[symbol] for symbol in context]):
        law = dict(zip(tree.alphabet, laws.get(context, ()), strict=False))
        yield TreeNode(context, context in laws, 0, law, 0)


def _law(
    counts: dict[Hashable, int], alphabet: tuple[Hashable, ...], concentration: float
) -> dict[Hashable, float]:
    if not counts:
        return {}
    total = sum(counts.values()) + concentration * len(alphabet)
    is_small = len(alphabet) <= FEW_SYMBOLS
    shown = alphabet if is_small else heapq.nlargest(LIKELIEST, counts, counts.__getitem__)
    return {symbol: (counts.get(symbol, 0) + concentration) / total for symbol in shown}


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
    changed = np.setxor1d(keys[0][shapes[0].is_split], keys[1][shapes[1].is_split])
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
