"""A context tree folded to the rows that fit on a page."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from baytree._core.text import counted
from baytree.context import ContextTree
from baytree.viz.text.phrases import context_name, listed

if TYPE_CHECKING:
    from baytree.context import Chain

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


class _Node(NamedTuple):
    context: Context
    is_leaf: bool
    seen: int | None
    weights: dict[Hashable, float]
    n_unseen: int = 0


def outline(tree: "ContextTree | Chain", most: int, fold_to: int | None = None) -> list[Row]:
    """The tree in preorder. If it has over `most` contexts, only the `fold_to` commonest show."""
    alphabet = tree.alphabet
    best = heapq.nlargest(most + 1, _ranked(tree), key=lambda entry: entry[0])
    kept = best if len(best) <= most else best[: fold_to or most]
    nodes = [node for rank, node in sorted(kept, key=lambda entry: -entry[0][-1])]
    n_shown = Counter(node.context[:-1] for node in nodes[1:])
    shown = {node.context for node in nodes}
    rows: list[Row] = []
    path: list[tuple[int, _Node]] = []

    def close_to(depth: int) -> None:
        while len(path) > depth:
            at, split = path.pop()
            if 0 < n_shown[split.context] < len(alphabet):
                hidden = len(alphabet) - n_shown[split.context]
                note = _rest(split, hidden, shown, alphabet)
                rows.append(Row(at, len(split.context) + 1, note, "rest"))

    for node in nodes:
        depth = len(node.context)
        close_to(depth)
        kind = "leaf" if node.is_leaf else "split" if n_shown[node.context] else "folded"
        name = context_name(node.context, alphabet) + (" +" if kind == "folded" else "")
        law = _law(
            node.weights, alphabet, tree.concentration if isinstance(tree, ContextTree) else 0.0
        )
        path.append((len(rows), node))
        rows.append(
            Row(path[-2][0] if depth else -1, depth, name, kind, node.context, node.seen, law)
        )
    close_to(0)
    return rows


def _rest(split: _Node, hidden: int, shown: set[Context], alphabet: tuple[Hashable, ...]) -> str:
    if hidden > split.n_unseen:
        return f"({counted(hidden, 'other')})"
    if hidden > 2:
        return f"({hidden:,} unseen)"
    children = ((*split.context, symbol) for symbol in alphabet)
    return ", ".join(context_name(c, alphabet) for c in children if c not in shown) + " (unseen)"


def _ranked(tree: "ContextTree | Chain") -> Iterator[tuple[tuple[int, int, int], _Node]]:
    """Each node with a rank below its parent's. With few symbols, siblings rank together."""
    path = [(1 << 62, 0)]
    for order, node in enumerate(_nodes(tree)):
        del path[len(node.context) + 1 :]
        path.append((-len(node.context) if node.seen is None else node.seen, -order))
        yield (*path[-2 if len(tree.alphabet) <= FEW_SYMBOLS else -1], -order), node


def _nodes(tree: "ContextTree | Chain") -> Iterator[_Node]:
    if isinstance(tree, ContextTree):
        yield from map(_Node._make, tree.walk())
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


def seen_splits(tree: "ContextTree") -> dict[Context, None]:
    """The contexts in the data that the tree splits, as an ordered set."""
    return dict.fromkeys(node.context for node in tree.walk() if not node.is_leaf)


def differences(trees: list["ContextTree"]) -> list[str]:
    """How each tree after the first differs from it."""
    first, *others = map(seen_splits, trees)
    phrases = []
    for splits in others:
        changes = [
            f"{verb} {listed((context_name(c, trees[0].alphabet) for c in changed), 3)}"
            for verb, ours, theirs in [("splits", splits, first), ("prunes", first, splits)]
            if (changed := [context for context in ours if context not in theirs])
        ]
        phrases.append("; ".join(changes) or "differs in unseen contexts")
    return phrases
