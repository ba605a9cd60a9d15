"""A posterior over context trees, in words and tables."""

import math
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

from baytree._core.text import counted
from baytree.context import ContextPosterior
from baytree.context.trees.symbol_posterior import SymbolPosterior
from baytree.viz.text.context_outline import FEW_SYMBOLS, differences, outline
from baytree.viz.text.phrases import chance, likeliest, listed, percent, symbol_name
from baytree.viz.text.summary import Listing, Summary, branch_lines

if TYPE_CHECKING:
    from baytree.context import BackoffPosterior, ContextTree
    from baytree.context.posterior import DepthFit


def describe_fit(posterior: "SymbolPosterior | BackoffPosterior") -> Summary:
    """The data and the settings, which every summary of a fit begins with."""
    alphabet = listed(map(symbol_name, posterior.alphabet), 24, " ")
    if isinstance(posterior, SymbolPosterior):
        beta = "almost 1" if posterior.beta > 1 - 1e-6 else f"{posterior.beta:.6g}"
        model = f"beta {beta}, concentration {posterior.concentration:.4g}, start {posterior.start}"
        model += ", both strands" * (posterior.strands == "both")
    else:
        model = "backing off to shorter contexts"
    return Summary(
        reading={"Symbols": f"{posterior.n_observations:,} scored, over the alphabet {alphabet}"},
        settings={"Model": f"depth {posterior.depth:,}, {model}" + ", with ends" * posterior.ends},
    )


def summarise(posterior: SymbolPosterior, trees: list["ContextTree"]) -> Summary:
    """What a fit found, given its best trees."""
    summary, best = describe_fit(posterior), trees[0]
    bits = -posterior.log_evidence / posterior.n_observations / math.log(2)
    summary.findings = [
        f"The most probable tree remembers up to {counted(best.depth, 'symbol')} and has "
        f"{best.n_leaves:,} leaves."
        if best.depth
        else "The most probable tree remembers nothing: the symbols look independent.",
        f"Its posterior probability is {chance(best.log_posterior)}"
        + ("." if best.posterior > 0.5 else "; the rest is spread over other trees."),
        *_memory(posterior),
        f"The log evidence is {posterior.log_evidence:,.2f} nats, "
        f"which is {abs(bits):.4g} bits a symbol.",
    ]
    if len(trees) > 1:
        summary.listings.append(_ranking(trees))
    return summary


def _memory(posterior: SymbolPosterior) -> list[str]:
    if not isinstance(posterior, ContextPosterior):
        return []
    return [
        f"Over all trees, the likeliest memory length is {likeliest(posterior.memory_length())}."
    ]


def _ranking(trees: list["ContextTree"]) -> Listing:
    rows = [
        [str(rank), chance(tree.log_posterior), f"{tree.n_leaves:,}", f"{tree.depth:,}", change]
        for rank, (tree, change) in enumerate(zip(trees, ["", *differences(trees)], strict=True), 1)
    ]
    header = ["rank", "posterior", "leaves", "depth", "against the first"]
    return Listing("The most probable trees", header, ">>>><", rows)


def law_phrase(law: Iterable[tuple[Hashable, float]]) -> str:
    return ", ".join(f"{symbol_name(symbol)} {percent(share)}" for symbol, share in law)


def tree_listing(tree: "ContextTree") -> Listing:
    """The tree drawn in text, with the law of the next symbol at each leaf."""
    rows = outline(tree, 120, 41)
    is_small = len(tree.alphabet) <= FEW_SYMBOLS
    cells = []
    for line, row in zip(branch_lines([row.parent for row in rows]), rows, strict=True):
        law = [f"{share:.3f}" for _, share in row.law] if is_small else [law_phrase(row.law)]
        seen = "" if row.seen is None else f"{row.seen:,}"
        cells.append([line + row.name, seen, *(law if row.kind != "split" else [])])
    title = "The most probable tree: what comes next after each history"
    if any(row.kind == "folded" for row in rows):
        title += " (+ splits further)"
    if is_small:
        names = list(map(symbol_name, tree.alphabet))
        return Listing(title, ["after", "seen", *names], "<>" + ">" * len(names), cells)
    return Listing(title, ["after", "seen", "likeliest next"], "<><", cells)


def depth_listing(fits: list["DepthFit"]) -> Listing:
    best = max(fit.log_evidence for fit in fits)
    rows = [
        [
            f"{fit.depth:,}",
            f"{fit.log_evidence:,.2f}",
            f"{best - fit.log_evidence:,.2f}",
            f"{fit.map_tree.n_leaves:,}",
        ]
        for fit in fits
    ]
    header = ["depth", "log evidence", "below the best", "leaves"]
    return Listing("Evidence and the most probable tree at each depth", header, ">>>>", rows)
