"""Single trees, read off the index from the root down: the best, an exact draw, or a given one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.casts import int64, uint64
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.limits import check_limit
from baytree.context.ctw import log_weight
from baytree.context.index.nodes import (
    ROOT,
    UNSEEN,
    Index,
    child_of,
    depth_of,
    position_of,
    symbol_at,
)
from baytree.context.index.symbol_rows import first_slot_from, span, symbol_in
from baytree.context.mapt import log_best
from baytree.context.prior import TreePrior

Symbol = TypeVar("Symbol")

MAX_CONTEXTS = 1 << 24

STOP, BEST, DRAW, DRAW_SEEN = range(4)
"""Whether to split a context: never, if that is best, at random, or at random if it was seen."""

_TIE = 1e-12
_UNGUIDED = -1
_TOO_LARGE = (
    "unseen contexts keep splitting when beta is small, so raise beta or lower depth, or walk() "
    "the contexts that were seen"
)


class Shape(NamedTuple):
    """A tree's contexts, level by level and in order of symbol. Unseen leaves are left out.

    Markers that hold observations are listed, with the symbol `Index.marker`.
    """

    parent: Ints
    symbol: Ints
    depth: Ints
    is_split: Bools
    node: Ints  # In the index.

    def context(self, which: int) -> tuple[int, ...]:
        symbols = []
        while which:
            symbols.append(int(self.symbol[which]))
            which = int(self.parent[which])
        return tuple(reversed(symbols))

    def n_leaves(self, n_children: int | Ints) -> int:
        """`n_children` is one number for every split, or else one for each depth."""
        if isinstance(n_children, np.ndarray):
            return 1 + int((n_children[self.depth[self.is_split]] - 1).sum())
        return 1 + (n_children - 1) * int(np.count_nonzero(self.is_split))

    def log_prior(self, prior: TreePrior) -> float:
        depths = self.depth[self.is_split]
        at_limit = prior.n_children[depths[depths == prior.depth - 1]].sum() + (prior.depth == 0)
        stopped = self.n_leaves(prior.n_children) - at_limit
        return float(len(depths) * prior.log_split + stopped * prior.log_stop)

    def leaves(
        self, alphabets: Sequence[Sequence[Symbol]]
    ) -> Iterator[tuple[tuple[Symbol, ...], int]]:
        """Every leaf in dictionary order, with its place in this shape or else -1.

        There is an alphabet for each depth at which the tree splits.
        """
        keys = zip(self.parent.tolist(), self.symbol.tolist(), strict=True)
        places, is_split = {key: which for which, key in enumerate(keys)}, self.is_split.tolist()
        stack: list[tuple[tuple[Symbol, ...], int]] = [((), 0)]
        while stack:
            context, which = stack.pop()
            if which < 0 or not is_split[which]:
                yield context, which
                continue
            alphabet = alphabets[len(context)]
            for symbol in reversed(range(len(alphabet))):
                stack.append(((*context, alphabet[symbol]), places.get((which, symbol), -1)))


class Guide(NamedTuple):
    """A trie of the contexts at which to do the opposite of the rule."""

    edges: Ints  # Sorted: parent * (marker + 1) + symbol.
    targets: Ints
    is_flipped: Bools


class _Work(NamedTuple):
    log_odds: Floats
    guided: Ints
    noise: Ints


def guide_to(contexts: Iterable[Iterable[int]], marker: int) -> Guide:
    edges: dict[int, int] = {}
    flipped = []
    for context in contexts:
        at = 0
        for symbol in context:
            at = edges.setdefault(at * (marker + 1) + symbol, len(edges) + 1)
        flipped.append(at)
    is_flipped = np.zeros(len(edges) + 1, np.bool_)
    is_flipped[flipped] = True
    keys = np.array(list(edges), np.int64)
    order = np.argsort(keys)
    return Guide(keys[order], order + 1, is_flipped)


_NO_GUIDE = guide_to([], 1)


def unfold(
    index: Index,
    prior: TreePrior,
    values: Floats,
    rule: int,
    *,
    guide: Guide = _NO_GUIDE,
    seed: int = 0,
    start: tuple[int, int] = (ROOT, 0),
    unseen_leaves: int = 0,
    most: int | None = None,
) -> tuple[Shape, Floats]:
    """Grow a tree from the (node, depth) `start`, and give each context's log odds of a split.

    `values` come from `maximise` for the rule BEST, and from `weigh` for a draw. A draw depends
    only on `seed`, so it can be unfolded as late as wanted. Up to `unseen_leaves` unseen leaves
    are listed below each split. A tree of over `most` contexts is refused.
    """
    room, most = 0, most or MAX_CONTEXTS
    while True:
        check_limit(room + 1, most, "or more contexts in one tree", _TOO_LARGE)
        room = min(max(16 * room, 256), most)
        table, is_split = np.empty((5, room), np.int32), np.empty(room, np.bool_)
        shape = Shape(table[0], table[1], table[2], is_split, table[3])
        work = _Work(np.empty(room), table[4], np.empty(room, np.int64))
        table[:, 0], work.noise[0] = (-1, 0, start[1], start[0], 0), seed
        if size := _unfold(index, prior, values, rule, guide, unseen_leaves, shape, work):
            return Shape._make(column[:size].copy() for column in shape), work.log_odds[:size]


@bare_kernel
def _unfold(
    index: Index,
    prior: TreePrior,
    values: Floats,
    rule: int,
    guide: Guide,
    unseen_leaves: int,
    shape: Shape,
    work: _Work,
) -> int:
    """Breadth first, with the output as the queue. Returns its size, or 0 if room ran out."""
    marker, size, at = index.marker, 1, 0
    node, depth = int64(shape.node[0]), int64(shape.depth[0])
    work.log_odds[0] = split_log_odds(index, prior, values, rule, node, depth)
    shape.is_split[0] = splits(rule, work.log_odds[0], work.noise[0]) != guide.is_flipped[0]
    while at < size:
        node, depth, guided = int64(shape.node[at]), int64(shape.depth[at]), work.guided[at]
        unseen_odds = split_log_odds(index, prior, values, rule, int64(UNSEEN), depth + 1)
        edge, last_edge = _edges_of(guide, guided, marker)
        quota, symbol = unseen_leaves, int64(0)
        visit_all = unseen_odds > (-50.0 if rule == DRAW else _TIE if rule == BEST else np.inf)
        while shape.is_split[at] and symbol <= marker:
            guided_symbol = guide.edges[edge] % (marker + 1) if edge < last_edge else marker
            if not visit_all and quota <= 0:
                symbol = min(_next_seen(index, node, depth, symbol), guided_symbol)
            if symbol >= prior.n_children[depth]:
                symbol = marker
            if size == len(shape.node):
                return 0
            child = child_of(index, node, depth, symbol)
            noise = child_noise(work.noise[at], symbol)
            log_odds, flipped = -np.inf, False
            work.guided[size] = _UNGUIDED
            if symbol < marker:
                log_odds = split_log_odds(index, prior, values, rule, child, depth + 1)
                if symbol == guided_symbol:
                    work.guided[size] = guide.targets[edge]
                    flipped = guide.is_flipped[guide.targets[edge]]
                    edge += 1
            is_split = splits(rule, log_odds, noise) != flipped
            if is_split or child != UNSEEN or (quota > 0 and symbol < marker):
                shape.parent[size], shape.symbol[size], shape.depth[size] = at, symbol, depth + 1
                shape.node[size], shape.is_split[size] = child, is_split
                work.log_odds[size], work.noise[size] = log_odds, noise
                size += 1
                quota -= child == UNSEEN and not is_split
            symbol += 1
        at += 1
    return size


@bare_inline
def split_log_odds(
    index: Index, prior: TreePrior, values: Floats, rule: int, node: int, depth: int
) -> float:
    """Splitting against stopping, at `depth` in a node's run: over all subtrees, or the best."""
    if rule == STOP or depth >= prior.depth or (rule == DRAW_SEEN and node == UNSEEN):
        return -np.inf
    foot = depth_of(index, node)
    if foot >= prior.depth:
        below = prior.n_children[depth] * prior.best_unseen[depth + 1] if rule == BEST else 0.0
    elif foot == depth:
        below = values[node]
    elif rule == BEST:
        below = (prior.n_children[depth] - 1) * prior.best_unseen[depth + 1]
        below += log_best(prior, values[node], depth + 1, foot)
    else:
        below = log_weight(prior, values[node], foot - depth)
    return prior.log_split + below - prior.log_stop


@bare_inline
def splits(rule: int, log_odds: float, noise: int) -> bool:
    if rule < DRAW:
        return log_odds > _TIE
    uniform = ((scramble(noise) & (2**52 - 1)) + 0.5) / 2**52
    return bool(uniform * (1.0 + np.exp(-log_odds)) < 1.0)


@bare_inline
def child_noise(noise: int, symbol: int) -> int:
    return scramble(noise + symbol + 1)


@bare_inline
def scramble(state: int) -> int:
    """The SplitMix64 hash, which gives each context its own random stream."""
    mixed = uint64(state) * uint64(0x9E3779B97F4A7C15) + uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> uint64(27)) * uint64(0x94D049BB133111EB)
    return int64(mixed ^ mixed >> uint64(31))


@bare_inline
def _next_seen(index: Index, node: int, depth: int, symbol: int) -> int:
    """The first child from `symbol` on that may have been seen, or else the marker."""
    if node == UNSEEN:
        return index.marker
    if depth < depth_of(index, node):
        only = symbol_at(index, position_of(index, node), depth)
        return only if only >= symbol else index.marker
    slot = first_slot_from(index.children, node, symbol)
    if slot < span(index.children, node)[1]:
        return symbol_in(index.children, node, slot)
    return index.marker


@bare_inline
def _edges_of(guide: Guide, guided: int, marker: int) -> tuple[int, int]:
    low, high = 0, 0 if guided == _UNGUIDED else len(guide.edges)
    while low < high:
        middle = (low + high) >> 1
        if guide.edges[middle] < guided * (marker + 1):
            low = middle + 1
        else:
            high = middle
    while high < len(guide.edges) and guide.edges[high] // (marker + 1) == guided:
        high += 1
    return low, high
