"""A posterior over context trees, in words and tables."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from baytree._core.text import counted
from baytree.context.given.posterior import ConditionalPosterior
from baytree.context.posterior import ContextPosterior
from baytree.context.trees.symbol_posterior import SymbolPosterior
from baytree.context.tuning import DECISIVE_GAIN
from baytree.viz.names import symbol_names
from baytree.viz.text.context_outline import FEW_SYMBOLS, LIKELIEST, differences, outline
from baytree.viz.text.phrases import listed, number, percent, shortened, symbol_name
from baytree.viz.text.summary import Listing, Summary, branch_lines

if TYPE_CHECKING:
    from baytree.context import BackoffPosterior, ContextTree
    from baytree.context.posterior import DepthFit

_NO_MEMORY = "No memory was found: the symbols look independent."
_NEARLY_ALL, _CONCEIVABLE = 0.9, 0.01
_WIDEST_LAW = 56
UNLIKELY = 0.001  # A best tree below this is one of very many.
_ON_A_SCREEN, _FOLDED_ON_A_SCREEN = 19, 13


def describe_fit(posterior: "SymbolPosterior | BackoffPosterior") -> Summary:
    """The data and the settings, which every summary of a fit ends with."""
    alphabet = listed(symbol_names(posterior.alphabet), 24, " ")
    if isinstance(posterior, SymbolPosterior):
        beta = "almost 1" if posterior.beta > 1 - 1e-6 else f"{posterior.beta:.6g}"
        model = f"beta {beta}, concentration {posterior.concentration:.4g}, start {posterior.start}"
        model += ", both strands (a tree counts each base on both)" * (posterior.strands == "both")
    else:
        model = "backing off to shorter contexts"
    if isinstance(posterior, ConditionalPosterior):
        model += f", period {posterior.period}" * bool(posterior.period)
        model += f", given {listed(map(shortened, posterior.given))}" * bool(posterior.given)
    model += ", with ends" * posterior.ends
    return Summary(
        reading={"Symbols": f"{posterior.n_observations:,} scored, over the alphabet {alphabet}"},
        settings={"Model": f"depth limit {posterior.depth:,}, {model}"},
    )


def summarise(posterior: SymbolPosterior, trees: list["ContextTree"]) -> Summary:
    """What a fit found, given its best trees. The first finding is the answer."""
    summary, best = describe_fit(posterior), trees[0]
    by_depth = best._log_likelihood_by_depth() * posterior._settings.power
    independent = posterior.beta * math.exp(min(by_depth[0] - posterior.log_evidence, 700))
    if best.depth and independent > _CONCEIVABLE:
        summary.findings = [
            "No clear memory was found: independent symbols have a posterior probability of "
            f"{percent(independent)}."
        ]
    elif isinstance(posterior, ConditionalPosterior):
        summary.findings = [_what_helps(posterior, best)]
    else:
        summary.findings = [_memory(best, (by_depth - by_depth[0]).tolist())]
    blind, bits = _bits(posterior, by_depth[0], posterior.log_evidence)
    against = f", against {blind} with no context" * bool(best.depth)
    if isinstance(posterior, ContextPosterior) and (
        seconds := posterior.read_options.get("spikes")
    ):
        rate = -posterior.log_evidence / posterior.n_observations / math.log(2) / seconds
        against += f": {number(rate)} bits a second"
    summary.findings += [f"A symbol costs {bits} bits{against}.", _certainty(best)]
    summary.settings["Evidence"] = f"{posterior.log_evidence:,.2f} nats, as a log probability"
    if len(trees) > 1:
        summary.listings.append(_ranking(trees))
    return summary


def _bits(posterior: SymbolPosterior, *log_evidences: float) -> list[str]:
    """Bits a symbol, with enough digits to tell them apart."""
    bits = [abs(each) / posterior.n_observations / math.log(2) for each in log_evidences]
    gap = max(bits) - min(bits)
    digits = min(max(3, 1 - math.floor(math.log10(gap))), 6) if gap > 1e-6 else 3
    return [f"{each:.{digits}f}" for each in bits]


def _memory(best: "ContextTree", gains: Sequence[float]) -> str:
    if not best.depth:
        return _NO_MEMORY
    finding = f"The sequence remembers up to {counted(best.depth, 'symbol')}"
    enough = next(
        at
        for at in range(1, len(gains))
        if gains[at] >= gains[-1] * _NEARLY_ALL or at == best.depth
    )
    if enough < best.depth:
        latest = "the last one gives" if enough == 1 else f"the last {enough:,} give"
        finding += f", but {latest} nearly all of the gain"
    return f"{finding}."


def _what_helps(posterior: ConditionalPosterior, best: "ContextTree") -> str:
    lags: dict[str | None, list[int]] = {}
    for question in best.questions:
        lags.setdefault(question.stream, []).append(question.lag)
    helps: list[str] = []
    weak: list[str] = []
    idle: list[str] = []
    for name, _, is_fixed, _ in posterior._layout.streams:
        if name is None:
            called = "its own past"
        elif name in posterior.given:
            called = shortened(name)
        else:
            called = f"the phase in a period of {posterior.period}"
        if name not in lags:  # Its value at the same step may matter, but is never asked about.
            idle += [called if is_fixed else f"the past of {called}"] * (name is not None)
        elif (gain := posterior._gain_from(name)) < DECISIVE_GAIN:
            weak.append(called)
        elif name is None:
            helps.append(f"{called} (up to {counted(max(lags[name]), 'symbol')})")
        else:
            back = listed(map("{:,}".format, sorted(lags[name])), 4)
            when = "" if is_fixed else f"{back} {'step' if lags[name] == [1] else 'steps'} back; "
            saved = gain / posterior.n_observations / math.log(2)
            helps.append(f"{called} ({when}it saves {saved:.2g} bits a symbol)")
    finding = f"The next symbol depends on {' and on '.join(helps) or 'its context'}."
    finding = finding if lags else _NO_MEMORY
    if weak:
        finding += f" The tree asks about {listed(weak)}, but on weak evidence."
    return finding + f" The fit finds no use for {listed(idle)}." * bool(idle)


def _certainty(best: "ContextTree") -> str:
    tree = f"The most probable tree has {best.n_leaves:,} {'leaves' if best.depth else 'leaf'}"
    if best.posterior < UNLIKELY:
        return f"{tree}. Very many others fit about as well, so its finest splits are uncertain."
    return f"{tree}, and a posterior probability of {percent(best.posterior)}."


def _ranking(trees: list["ContextTree"]) -> Listing:
    is_relative = trees[0].posterior < UNLIKELY
    rows = [
        [
            str(rank),
            f"{math.exp(tree.log_posterior - trees[0].log_posterior):.2g}"
            if is_relative
            else percent(tree.posterior),
            f"{tree.n_leaves:,}",
            change,
        ]
        for rank, (tree, change) in enumerate(zip(trees, ["", *differences(trees)], strict=True), 1)
    ]
    header = ["rank", "odds to the first" if is_relative else "posterior", "leaves", "difference"]
    return Listing("The most probable trees", header, ">>><", rows)


def law_phrase(law: Mapping[Hashable, float], alphabet: Sequence[Hashable]) -> str:
    """As many of the likeliest symbols as there is room for."""
    likeliest = sorted(law, key=law.__getitem__, reverse=True)[:LIKELIEST]
    parts = [f"{symbol_name(each, alphabet)} {percent(law[each])}" for each in likeliest]
    while len(phrase := ", ".join(parts)) > _WIDEST_LAW and len(parts) > 1:
        parts.pop()
    return phrase


def tree_listing(tree: "ContextTree", most: int | None = None) -> Listing:
    """The tree drawn in text, in about `most` rows, with the next symbol's law at each leaf."""
    rows = outline(tree, most) if most else outline(tree, _ON_A_SCREEN, _FOLDED_ON_A_SCREEN)
    alphabet, cells = tree.alphabet, []
    names = symbol_names(alphabet) if len(alphabet) <= FEW_SYMBOLS else []
    is_small = 0 < sum(max(len(name), 5) + 2 for name in names) <= _WIDEST_LAW
    for line, row in zip(branch_lines([row.parent for row in rows]), rows, strict=True):
        law = (
            [f"{p:.3f}" for p in row.law.values()] if is_small else [law_phrase(row.law, alphabet)]
        )
        seen = "" if row.seen is None else f"{row.seen:,}"
        name = line + (row.answer or row.name) + " +" * (row.kind == "folded")
        cells.append([name, seen, *(law if row.kind != "split" else [])])
    title = "What comes next, in the most probable tree"
    if any(row.kind == "folded" for row in rows):
        title += " (+ splits further)"
    first = "when" if any(question.stream for question in tree.questions) else "after"
    if is_small:
        return Listing(title, [first, "seen", *names], "<>" + ">" * len(names), cells)
    return Listing(title, [first, "seen", "likeliest next"], "<><", cells)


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
