"""A context posterior, as the report shows it."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from baytree._core.arrays import Floats
from baytree.context import BackoffPosterior
from baytree.context.trees.symbol_posterior import SymbolPosterior
from baytree.viz.names import symbol_names
from baytree.viz.page.content import Content, content, longest, packed
from baytree.viz.palette import COLOURS, RANK_COLOURS
from baytree.viz.text import backoff_summary
from baytree.viz.text.context_outline import FEW_SYMBOLS, Row, outline
from baytree.viz.text.context_summary import law_phrase, summarise, tree_listing
from baytree.viz.text.summary import Listing, Summary

_MOST_CONTEXTS = 200_000
_MOST_BACKING_OFF = 5000
_MOST_TICKS = 12


@content.register
def _posterior(
    result: SymbolPosterior, k: int | None, stability: Floats | None, summary: Summary | None
) -> Content:
    summary = summary or summarise(result, result.top(k or 5))
    rows = outline(result.map_tree, _MOST_CONTEXTS)
    return _content(summary, rows, result.alphabet, tree_listing(result.map_tree))


@content.register
def _backoff(
    result: BackoffPosterior, k: int | None, stability: Floats | None, summary: Summary | None
) -> Content:
    summary = summary or backoff_summary.summarise(result, result.evidence_by_depth())
    rows = backoff_summary.commonest(result, _MOST_BACKING_OFF, longest=8)
    cells = [[row.name, f"{row.seen:,}", law_phrase(row.law)] for row in rows if row.depth == 1]
    text = Listing(
        "The commonest contexts", ["after", "seen", "likeliest next"], "<><", cells[:100]
    )
    return _content(summary, rows, result.alphabet, text)


def _content(
    summary: Summary, rows: list[Row], alphabet: tuple[Hashable, ...], text: Listing
) -> Content:
    return Content(
        "Context trees",
        summary,
        "Each line is a context: how a history ends, in reading order. "
        "Its bar shows what comes next.",
        "Type a history, oldest first",
        text,
        ["contexts"],
        _nodes(rows, alphabet) | _laws(rows, alphabet),
    )


def _nodes(rows: list[Row], alphabet: tuple[Hashable, ...]) -> dict[str, Any]:
    deepest = max(row.depth for row in rows)
    codes = {symbol: code for code, symbol in enumerate(alphabet)}
    names = [row.name.removesuffix(" +") if row.kind == "folded" else row.name for row in rows]
    ticks = range(0, deepest + 1, 1 + deepest // _MOST_TICKS)
    return {
        "parent": packed([row.parent for row in rows]),
        "symbol": packed([codes[row.context[-1]] if row.context else -1 for row in rows]),
        "seen": packed([row.seen or 0 for row in rows]),
        "isCutShort": packed([row.kind == "folded" for row in rows]),
        "names": names,
        "longestLabels": longest(names),
        "labelHead": "after",
        "questions": [{"lag": lag, "name": f"{lag} back"} for lag in range(1, deepest + 1)],
        "axis": "steps back",
        "ticks": [(depth / max(deepest, 1), str(depth)) for depth in ticks],
    }


def _laws(rows: list[Row], alphabet: tuple[Hashable, ...]) -> dict[str, Any]:
    is_ranked = len(alphabet) > FEW_SYMBOLS
    codes = {symbol: code for code, symbol in enumerate(alphabet)}
    lengths = np.array([len(row.law) for row in rows])
    is_given = np.arange(lengths.max()) < lengths[:, None]
    followers, shares = np.full(is_given.shape, -1), np.zeros(is_given.shape, np.float32)
    followers[is_given] = [codes[symbol] for row in rows for symbol, _ in row.law]
    shares[is_given] = [share for row in rows for _, share in row.law]
    return {
        "alphabet": list(map(str, alphabet)),
        "shortSymbols": symbol_names(alphabet),
        "isRanked": is_ranked,
        "colours": RANK_COLOURS if is_ranked else COLOURS,
        "followers": packed(followers),
        "shares": packed(shares),
    }
