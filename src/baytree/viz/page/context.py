"""A context posterior, as the report shows it."""

from collections.abc import Hashable
from typing import Any

from baytree.context import BackoffPosterior
from baytree.context.trees.symbol_posterior import SymbolPosterior
from baytree.viz.page.content import Content, content, details
from baytree.viz.palette import COLOURS, GREYS
from baytree.viz.text import backoff_summary
from baytree.viz.text.context_outline import FEW_SYMBOLS, Row, outline
from baytree.viz.text.context_summary import law_phrase, summarise
from baytree.viz.text.phrases import symbol_name
from baytree.viz.text.summary import Summary

_MOST_CONTEXTS = 50_000


@content.register
def _posterior(result: SymbolPosterior, k: int | None, summary: Summary | None) -> Content:
    summary = summary or summarise(result, result.top(k or 5))
    rows = outline(result.map_tree, _MOST_CONTEXTS)
    return Content("Context trees", summary, _context_nodes(rows, result.alphabet))


@content.register
def _backoff(result: BackoffPosterior, k: int | None, summary: Summary | None) -> Content:
    summary = summary or backoff_summary.summarise(result, result.evidence_by_depth())
    rows = backoff_summary.commonest(result, 100)
    return Content("Context trees", summary, _context_nodes(rows, result.alphabet))


def _context_nodes(rows: list[Row], alphabet: tuple[Hashable, ...]) -> dict[str, Any]:
    is_small = len(alphabet) <= FEW_SYMBOLS
    deepest = max(1, *(row.depth for row in rows))
    names = map(symbol_name, alphabet) if is_small else []
    return {
        "about": "Each row is a context, with its latest symbol first. "
        "Its bar shows what comes next.",
        "parent": [row.parent for row in rows],
        "x": [row.depth / deepest for row in rows],
        "label": [row.name for row in rows],
        "weight": [row.seen or 0 for row in rows],
        "bars": [[[symbol_name(s), round(share, 4)] for s, share in row.law] for row in rows],
        "colours": COLOURS if is_small else GREYS,
        "legend": list(names),
        "details": [
            details("seen", 0, [row.seen and f"{row.seen:,} times" for row in rows]),
            details("next", 0, [law_phrase(row.law) for row in rows]),
        ],
    }
