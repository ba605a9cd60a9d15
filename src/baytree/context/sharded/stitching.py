"""The prefixes' subtrees, joined under the contexts above them and weighed as one model."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from baytree._core.arrays import Bools, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_kernel
from baytree._core.stored import require, require_array
from baytree.context import ctw, mapt
from baytree.context.index.nodes import ROOT, Index
from baytree.context.index.symbol_rows import Rows, append, empty_rows, reserve
from baytree.context.model import Model, Settings
from baytree.context.prior import tree_prior
from baytree.context.sharded.condensing import Condensed, stump
from baytree.context.sharded.folding import MOST_SYMBOLS, Stored
from baytree.data.symbols import GAP

_RELUCTANCE = 1e-7  # So that ties go to the contexts that were opened.

Prefix = tuple[int, ...]
"""Symbols, the most recent first. The last may be the marker, m."""


def joined(parts: Mapping[Prefix, Condensed], n_symbols: int) -> Condensed:
    """No prefix may start with another."""
    above: dict[Prefix, Ints] = {}
    for prefix, part in parts.items():
        counts, is_top = np.zeros(n_symbols, np.int64), part.which[:n_symbols] == 0
        counts[part.followers[:n_symbols][is_top]] = part.counts[:n_symbols][is_top]
        for length in range(len(prefix)):
            above[prefix[:length]] = above.get(prefix[:length], 0) + counts
    places: dict[Prefix, int] = {}
    moved, size = [], 0
    for prefix in sorted(above.keys() | parts.keys()):
        part = parts[prefix] if prefix in parts else stump(above[prefix])
        parent, symbol = part.parent + size, part.symbol.copy()
        parent[0], symbol[0] = (places[prefix[:-1]], prefix[-1]) if prefix else (-1, 0)
        which, tops = part.which + size, part.tops + size
        moved.append(part._replace(parent=parent, symbol=symbol, which=which, tops=tops))
        places[prefix], size = size, size + len(parent)
    *arrays, folded = zip(*moved, strict=True)
    return Condensed._make([*map(np.concatenate, arrays), list(chain(*folded))])


def trie_model(
    parent: Ints, symbol: Ints, which: Ints, followers: Ints, counts: Ints, settings: Settings
) -> Model:
    """An index without runs or text, in which context i is node i + 1."""
    m, size = settings.n_symbols, len(parent) + ROOT
    depth = np.empty(size, np.int16)
    is_sound = _find_depths(parent, symbol, m, settings.depth, depth)
    require(is_sound, "no context is too long")
    nodes = np.arange(ROOT + 1, size, dtype=np.int32)
    children = _rows(size, m + 1, m, parent[1:], symbol[1:], nodes)
    text, filled = np.full(1, GAP, np.int8), np.array([size, 0, 1])
    index = Index(m, settings.depth, text, depth, np.zeros(size, np.int32), children, filled, m)
    is_narrow = counts[which == 0].sum() < 2**31
    counts = counts.astype(np.int32 if is_narrow else np.int64, copy=False)
    return Model(index, _rows(size, m, m, which, followers, counts), settings)


@bare_kernel
def _find_depths(parent: Ints, symbol: Ints, marker: int, most: int, depth: Ints) -> bool:
    depth[0], depth[ROOT] = most, 0
    for context in range(1, len(parent)):
        above = depth[parent[context] + ROOT]
        if above == most:
            return False
        depth[context + ROOT] = most if symbol[context] == marker else above + 1
    return True


def _rows(size: int, width: int, m: int, context: Ints, symbol: Ints, values: Ints) -> Rows:
    rows = empty_rows(size, width, m, 2 * len(values), values.dtype)
    if rows.width:
        _fill(rows, np.zeros(0, np.int64), context, symbol, values)
    else:
        order = np.argsort(symbol, kind="stable")
        _fill(rows, np.bincount(context), context[order], symbol[order], values[order])
    return rows


@bare_kernel
def _fill(rows: Rows, sizes: Ints, context: Ints, symbol: Ints, values: Ints) -> None:
    for each in range(len(sizes)):
        reserve(rows, each + ROOT, sizes[each])
    for at in range(len(values)):
        append(rows, int64(context[at]) + ROOT, int64(symbol[at]), int64(values[at]))


def is_opened(kept: Condensed) -> Bools:
    """By node."""
    flags = np.zeros(len(kept.parent) + ROOT, np.bool_)
    flags[ROOT:][kept.parent[1:]] = True
    return flags


def stitch(kept: Condensed, settings: Settings) -> Model:
    """The model of all the data, in which a context that was not opened is a leaf.

    To split it costs the regret of its second best subtree. So the best trees come in their true
    order, up to the first that splits such a context, which stands for one that was not kept.
    """
    model = trie_model(kept.parent, kept.symbol, kept.which, kept.followers, kept.counts, settings)
    tree_law, opened = model.tree_law, is_opened(kept)
    tree_law.order = np.flatnonzero(opened)[::-1].astype(np.int32)
    log_ratio = np.where(opened, tree_law.gains, np.append(0.0, kept.log_ratio))
    best = np.where(opened, tree_law.gains, np.append(0.0, kept.log_best))
    ctw.weigh(model.index, tree_law.prior, tree_law.order, log_ratio)
    mapt.maximise(model.index, tree_law.prior, tree_law.order, best)
    regret, prior = np.append(0.0, kept.regret)[~opened] + _RELUCTANCE, tree_law.prior
    log_ratio[~opened], best[~opened] = -np.inf, prior.log_stop - prior.log_split - regret
    tree_law.log_ratio, tree_law.best = log_ratio, best
    del tree_law.gains
    return model


def checked(state: dict[str, Any], settings: Settings) -> Condensed:
    """From a saved file."""
    kept, m = Condensed(*(state[field] for field in Condensed._fields)), settings.n_symbols
    size, n_counts, n_tops = len(kept.parent), len(kept.counts), len(kept.tops)
    require(m <= MOST_SYMBOLS, "the alphabet is small")
    require_array(kept.parent, "parent", "i", size, low=-1)
    parents = kept.parent[1:]
    require(size and ((parents >= 0) & (parents < np.arange(1, size))).all(), "parents come first")
    require_array(kept.symbol, "symbol", "i", size, low=0, high=m)
    require_array(kept.log_ratio, "log_ratio", "f", size, low=-np.inf)
    require_array(kept.log_best, "log_best", "f", size, low=-np.inf)
    require_array(kept.regret, "regret", "f", size, low=0)
    require_array(kept.which, "which", "i", n_counts, low=0, high=size - 1)
    require_array(kept.followers, "followers", "i", n_counts, low=0, high=m - 1)
    require_array(kept.counts, "counts", "i", n_counts, low=1)
    require(np.bincount(kept.which, minlength=size).all(), "every context has counts")
    require_array(kept.tops, "tops", "i", n_tops, low=0, high=size - 1)
    require(not is_opened(kept)[kept.tops + ROOT].any(), "no context is both opened and folded")
    require_array(folded := state["folded"], "folded", "u", None, high=255)
    require_array(kept.lengths, "lengths", "i", n_tops, low=1, high=len(folded))
    require_array(kept.sizes, "sizes", "f", n_tops, 3, low=0, high=1e300)
    require(kept.lengths.sum() == len(folded), "lengths add up")
    starts = np.cumsum(kept.lengths) - kept.lengths
    Stored(folded, starts, np.full(n_tops, settings.depth), m).measure()
    return kept._replace(folded=[folded])


def from_windows(state: dict[str, Any], settings: Settings) -> Condensed:
    """From format 1: a row for each stump and follower, with a context, oldest symbol first."""
    m, depth, size = settings.n_symbols, settings.depth, len(state["counts"])
    require_array(state["windows"], "windows", "i", size, depth + 1, low=GAP, high=m - 1)
    stumps: dict[Prefix, tuple[Ints, float, float]] = {}
    columns = ("windows", "counts", "stump_depth", "log_ratio", "log_best")
    for window, count, length, ratio, best in zip(
        *(state[key].tolist() for key in columns), strict=True
    ):
        context = window[-2::-1][:length]
        prefix = (*context[: context.index(GAP)], m) if GAP in context else tuple(context)
        stumps.setdefault(prefix, (np.zeros(m, np.int64), ratio, best))[0][window[-1]] += count
    kept = joined({prefix: stump(*each) for prefix, each in stumps.items()}, m)
    prior = tree_prior(m, depth, settings.log_split)
    return kept._replace(regret=np.maximum(prior.log_stop - prior.log_split - kept.log_best, 0.0))
