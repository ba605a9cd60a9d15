"""Figures of context trees."""

import math
import textwrap
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from baytree._core.arrays import Floats
from baytree._core.errors import InputError, one_of, whole_number
from baytree.context import ContextPosterior, ContextTree, Question, TreeSample
from baytree.context.chain import Chain
from baytree.context.trees.symbol_posterior import SymbolPosterior
from baytree.viz.figures import canvas
from baytree.viz.figures.context import predictions
from baytree.viz.figures.drawing import draw
from baytree.viz.names import symbol_names
from baytree.viz.palette import BLUE, COLOURS, FAINT, GREYS, INK, RANK_COLOURS, RED
from baytree.viz.splits import split_axis
from baytree.viz.text.context_outline import FEW_SYMBOLS, Row, differences, outline
from baytree.viz.text.context_summary import UNLIKELY
from baytree.viz.text.phrases import percent

KINDS = ("tree", "top", "depth", "surprise")
MOST_TREES = 12

_WHOLE_TREE, _FOLDED_TREE = 130, 49
_ROW_INCHES, _LONGEST_NAME = 0.19, 52


@draw.register
def posterior(
    result: SymbolPosterior,
    ax: Axes | None,
    *,
    kind: str = "tree",
    k: int = 5,
    continuation: Any = None,
    surprise: Floats | None = None,
) -> Axes:
    if one_of("kind", kind, KINDS) == "tree":
        return tree(result.map_tree, ax)
    if kind == "top":
        return _top(result.top(whole_number("a figure's k", k, least=1, most=MOST_TREES)), ax)
    if not isinstance(result, ContextPosterior):
        raise InputError(f"a fit in shards keeps no data, so it has no {kind!r} figure")
    if kind == "depth":
        return _evidence_by_depth(result, ax)
    return predictions.surprise_of(result, continuation, surprise, ax)


@draw.register
def tree(result: ContextTree | Chain, ax: Axes | None) -> Axes:
    rows = outline(result, _WHOLE_TREE, _FOLDED_TREE)
    ends = [row for row in rows if row.kind != "split"]
    width = 7.5 + _inches_for_names(ends)
    ax, laws = canvas.side_by_side(canvas.axes(ax, width, 1.7 + _ROW_INCHES * len(ends)), [2, 3])
    _skeleton(ax, rows, result.questions)
    _laws(laws, ends, result.alphabet)
    if not isinstance(result, Chain):
        folded = " (+ splits further)" if any(row.kind == "folded" for row in ends) else ""
        leaves = f"{result.n_leaves:,} leaves" if result.depth else "No memory"
        odds = f", posterior {percent(result.posterior)}" * (result.posterior >= UNLIKELY)
        canvas.title(ax, f"{leaves}{odds}{folded}")
    return ax


def _inches_for_names(rows: list[Row]) -> float:
    return 0.065 * min(max(len(row.name) for row in rows), _LONGEST_NAME)


def _places(parents: Sequence[int]) -> Floats:
    """Each node's row, in preorder: leaves in turn, and a fork midway between its children."""
    is_fork = np.isin(np.arange(len(parents)), parents)
    lowest = np.where(is_fork, np.inf, np.cumsum(~is_fork) - 1.0)
    highest = np.where(is_fork, -np.inf, lowest)
    for node in range(len(parents) - 1, 0, -1):
        place, parent = (lowest[node] + highest[node]) / 2, parents[node]
        lowest[parent], highest[parent] = min(lowest[parent], place), max(highest[parent], place)
    return np.asarray((lowest + highest) / 2)


def _skeleton(
    ax: Axes, rows: list[Row], questions: Sequence[Question], changed: Sequence[bool] = ()
) -> None:
    """The branches, with the leaves' names on the right."""
    parents = np.array([row.parent for row in rows])
    x, y = np.array([row.depth for row in rows]), _places(parents.tolist())
    colours = np.where(changed or [False] * len(rows), RED, INK)
    for colour in (RED, INK):  # In this order, a trunk that siblings share is not marked.
        own = np.flatnonzero((colours == colour) & (parents >= 0))
        canvas.elbows(ax, x[own], y[own], x[parents[own]], y[parents[own]], colors=colour, lw=1)
    ends, right = [at for at, row in enumerate(rows) if row.kind != "split"], max(1, x.max()) * 1.03
    ax.hlines(y[ends], x[ends], right, FAINT, ":", linewidth=0.6)
    fills = [colours[at] if rows[at].kind == "leaf" else "white" for at in ends]
    ax.scatter(
        x[ends], y[ends], 12, fills, edgecolors=list(colours[ends]), linewidths=0.8, zorder=3
    )
    canvas.bare(ax)
    ax.set_yticks([])
    axis = split_axis(questions[: x.max()])
    # Flush right, so that the latest symbols line up.
    names = canvas.literals(
        ("+ " * (rows[at].kind == "folded") + rows[at].name for at in ends), _LONGEST_NAME
    )
    canvas.names_at_right(ax, [-1.2, *y[ends]], [axis.heading, *names], [GREYS[1], *colours[ends]])
    ax.set(xlim=(-0.04 * right, right), ylim=(len(ends) - 0.4, -1.7), xlabel=axis.title)
    ax.set_xticks(list(axis.ticks), canvas.literals(axis.ticks.values()))
    if axis.are_words:
        ax.tick_params("x", labelrotation=90, labelsize=8)


def _laws(ax: Axes, ends: list[Row], alphabet: tuple[Hashable, ...]) -> None:
    is_small = len(alphabet) <= FEW_SYMBOLS
    names = dict(zip(alphabet, canvas.literals(symbol_names(alphabet)), strict=True))
    bars = []
    for place, row in enumerate(ends):
        left = written = 0.0
        colours = COLOURS if is_small else RANK_COLOURS
        for (symbol, share), colour in zip(row.law.items(), colours, strict=False):
            bars.append((place, share, left, colour))
            needed = 0.01 + 0.019 * len(names[symbol])
            # Where colours do not name the symbols, the likeliest is named even if it overruns.
            if not is_small and left >= written and (needed < share or not left):
                ax.text(left + 0.005, place, names[symbol], fontsize=8, va="center")
                written = left + needed
            left += share
        if row.seen is not None:
            ax.text(1.02, place, f"{row.seen:,}", color=GREYS[1], fontsize=7, va="center")
    places, shares, lefts, fills = zip(*bars, strict=True)
    ax.barh(places, shares, 0.8, lefts, color=fills, edgecolor="white", linewidth=0.4)
    canvas.bare(ax)
    counts = "" if ends[0].seen is None else ", and times seen"
    ax.set(xlim=(0, 1), xlabel=f"probability of the next symbol{counts}")
    if is_small:
        patches = [Patch(color=colour) for colour in COLOURS[: len(alphabet)]]
        ncols = max(1, 48 // (6 + max(map(len, names.values()))))
        canvas.legend_below(ax, patches, list(names.values()), ncols=ncols)


def _top(trees: list[ContextTree], ax: Axes | None) -> Axes:
    outlines = [outline(each, _WHOLE_TREE, _FOLDED_TREE) for each in trees]
    n_ends = max(sum(row.kind != "split" for row in rows) for rows in outlines)
    width = 1.9 + max(map(_inches_for_names, outlines))
    ax = canvas.axes(ax, 0.4 + width * len(trees), 2.1 + 0.15 * n_ends)
    panels = canvas.side_by_side(ax, [1] * len(trees), share=False)
    leaves, splits = (
        {row.context for row in outlines[0] if (row.kind == "leaf") == is_leaf}
        for is_leaf in (True, False)
    )
    captions = ["most probable", *differences(trees)]
    for rank, (panel, each, rows) in enumerate(zip(panels, trees, outlines, strict=True)):
        changed: list[bool] = []
        for row in rows:
            is_grown = row.parent >= 0 and (
                changed[row.parent] or rows[row.parent].context in leaves
            )
            changed.append(is_grown or (row.kind == "leaf" and row.context in splits))
        changed[0] = changed[0] and len(rows) == 1
        _skeleton(panel, rows, each.questions, changed)
        caption = map(canvas.literal, textwrap.wrap(captions[rank], 24, max_lines=3))
        odds = percent(each.posterior)
        if trees[0].posterior < UNLIKELY:
            ratio = math.exp(each.log_posterior - trees[0].log_posterior)
            odds = f"{ratio:.2g} times as probable" if rank else "one of very many"
        canvas.title(panel, "\n".join([f"{rank + 1}: {odds}", *caption]))
    return ax


def _evidence_by_depth(result: ContextPosterior, ax: Axes | None) -> Axes:
    evidence = np.array([fit.log_evidence for fit in result.by_depth()])
    ax, memory = canvas.stacked(canvas.axes(ax, 6.5, 5), [2, 1])
    ax.plot(evidence - evidence.max(), color=BLUE, marker="o" if len(evidence) < 60 else "", ms=4)
    ax.set_yscale("symlog")
    ax.set_ylim(top=0.3)
    ax.set(ylabel="log evidence, less the best (nats)")
    canvas.title(ax, f"The best log evidence is {evidence.max():,.2f}")
    memory.stairs(result.memory_length(), np.arange(len(evidence) + 1) - 0.5, color=BLUE, fill=True)
    memory.set(xlabel="depth", ylabel="posterior", ylim=(0, 1))
    canvas.title(memory, "A tree's longest context, over all trees, however little it adds")
    longest = max((question.lag for question in result.map_tree.questions), default=0)
    memory.axvline(longest, color=INK, linestyle="--", label="in the most probable tree")
    canvas.legend_below(memory)
    canvas.whole_ticks(memory.xaxis)
    return ax


@draw.register
def tree_sample(result: TreeSample, ax: Axes | None) -> Axes:
    heading = f"ESS {result.ess:,.0f}, {result.acceptance_rate:.0%} of moves accepted"
    return canvas.traces(ax, {"log posterior": result.log_posteriors}, heading)
