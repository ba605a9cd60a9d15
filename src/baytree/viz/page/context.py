"""A context posterior, as the report shows it."""

from typing import Any

from baytree.context import ContextTree
from baytree.context.trees.symbol_posterior import SymbolPosterior
from baytree.viz.page.content import Content, content, details
from baytree.viz.palette import COLOURS, GREYS
from baytree.viz.text.context_outline import FEW_SYMBOLS, outline
from baytree.viz.text.context_summary import law_phrase, summarise
from baytree.viz.text.phrases import symbol_name
from baytree.viz.text.summary import Summary

_MOST_CONTEXTS = 50_000


@content.register
def _posterior(result: SymbolPosterior, k: int | None, summary: Summary | None) -> Content:
    summary = summary or summarise(result, result.top(k or 5))
    return Content("Context trees", summary, _context_nodes(result.map_tree))


def _context_nodes(tree: ContextTree) -> dict[str, Any]:
    rows, is_small = outline(tree, _MOST_CONTEXTS), len(tree.alphabet) <= FEW_SYMBOLS
    deepest = max(1, *(row.depth for row in rows))
    names = map(symbol_name, tree.alphabet) if is_small else []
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
