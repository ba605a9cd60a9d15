"""A context posterior, as the report shows it."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from baytree._core.arrays import Floats
from baytree.context import BackoffPosterior, Question
from baytree.context.prediction.scores import END
from baytree.context.trees.leaves import own_past
from baytree.context.trees.symbol_posterior import SymbolPosterior
from baytree.viz.names import symbol_names
from baytree.viz.page.content import Content, content, labelled, packed
from baytree.viz.palette import COLOURS, RANK_COLOURS
from baytree.viz.splits import split_axis
from baytree.viz.text import backoff_summary
from baytree.viz.text.context_outline import FEW_SYMBOLS, Row, outline
from baytree.viz.text.context_summary import summarise, tree_listing
from baytree.viz.text.summary import Listing, Summary

_MOST_CONTEXTS = 200_000
_MOST_BACKING_OFF, _LONGEST_BACKING_OFF = 5000, 8
_MOST_AS_TEXT = 120


@content.register
def _posterior(
    result: SymbolPosterior, k: int | None, stability: Floats | None, summary: Summary | None
) -> Content:
    summary, tree = summary or summarise(result, result.top(k or 5)), result.map_tree
    rows, text = outline(tree, _MOST_CONTEXTS), tree_listing(tree, _MOST_AS_TEXT)
    return _content(summary, rows, tree.alphabet, tree.questions, text)


@content.register
def _backoff(
    result: BackoffPosterior, k: int | None, stability: Floats | None, summary: Summary | None
) -> Content:
    summary = summary or backoff_summary.summarise(result, result.evidence_by_depth())
    rows = backoff_summary.commonest(result, _MOST_BACKING_OFF, _LONGEST_BACKING_OFF)
    as_text = sorted(rows, key=lambda row: -(row.seen or 0))[:_MOST_AS_TEXT]
    text = backoff_summary.listing("The commonest contexts", as_text, result.alphabet)
    questions = own_past(result.alphabet, _LONGEST_BACKING_OFF)
    return _content(summary, rows, result.alphabet, questions, text)


def _content(
    summary: Summary,
    rows: list[Row],
    alphabet: tuple[Hashable, ...],
    questions: Sequence[Question],
    text: Listing,
) -> Content:
    questions = questions[: max(row.depth for row in rows)]
    about, prompt = "how a history ends, in reading order", "Type a history, oldest first"
    if other := next((row for row in rows if row.depth and questions[row.depth - 1].stream), None):
        about = "the answers to the splits that lead to it, where [-2] means 2 steps back"
        prompt = f"Type a history, or answers such as {other.answer}"
    return Content(
        "Context trees",
        summary,
        f"Each line is a context: {about}. Its bar shows what comes next.",
        prompt,
        text,
        ["histories", "contexts"],
        _nodes(rows, alphabet, questions) | _laws(rows, alphabet),
    )


def _nodes(
    rows: list[Row], alphabet: tuple[Hashable, ...], questions: Sequence[Question]
) -> dict[str, Any]:
    own, axis = _codes(alphabet), split_axis(questions)
    codes = [own if each.stream is None else _codes(each.alphabet) for each in questions]
    answers = [codes[row.depth - 1][row.context[-1]] if row.context else -1 for row in rows]
    return labelled([row.name for row in rows], 52) | {
        "parent": packed([row.parent for row in rows]),
        "symbol": packed(answers),
        "seen": packed([row.seen or 0 for row in rows]),
        "isCutShort": packed([row.kind == "folded" for row in rows]),
        "questions": [
            {"name": str(each), "answers": list(map(str, each.alphabet))}
            if each.stream is not None
            else {"name": f"{each.lag:,} back", "lag": each.lag}
            for each in questions
        ],
        "labelHead": axis.heading,
        "axis": axis.title,
        "ticks": [(depth / max(len(questions), 1), name) for depth, name in axis.ticks.items()],
        "areTicksWords": axis.are_words,
    }


def _codes(alphabet: tuple[Hashable, ...]) -> dict[Hashable, int]:
    return {symbol: code for code, symbol in enumerate(alphabet)}


def _laws(rows: list[Row], alphabet: tuple[Hashable, ...]) -> dict[str, Any]:
    is_ranked = len(alphabet) > FEW_SYMBOLS
    codes = _codes(alphabet)
    lengths = np.array([len(row.law) for row in rows])
    is_given = np.arange(lengths.max()) < lengths[:, None]
    followers, shares = np.full(is_given.shape, -1), np.zeros(is_given.shape, np.float32)
    followers[is_given] = [codes[symbol] for row in rows for symbol in row.law]
    shares[is_given] = [share for row in rows for share in row.law.values()]
    return {
        "alphabet": list(map(str, alphabet)),
        "shortSymbols": symbol_names(alphabet),
        "areLetters": all(len(str(symbol)) == 1 or symbol == END for symbol in alphabet),
        "isRanked": is_ranked,
        "colours": RANK_COLOURS if is_ranked else COLOURS,
        "followers": packed(followers),
        "shares": packed(shares),
    }
