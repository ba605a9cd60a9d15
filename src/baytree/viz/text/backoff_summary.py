"""A back-off model, in words and tables."""

import math
from collections.abc import Hashable

import numpy as np

from baytree._core.arrays import Floats
from baytree.context import BackoffPosterior
from baytree.context.backoff.choosing import saves_enough
from baytree.viz.text.context_outline import FEW_SYMBOLS, LIKELIEST, Context, Row
from baytree.viz.text.context_summary import describe_fit, law_phrase
from baytree.viz.text.phrases import Spelling
from baytree.viz.text.summary import Listing, Summary

_MOST_OF_THE_GAIN = 0.95


def summarise(posterior: BackoffPosterior, evidence: dict[int, float]) -> Summary:
    """Given the log evidence at each depth."""
    summary, unit = describe_fit(posterior), posterior.n_observations * math.log(2)
    bits = {depth: abs(each) / unit for depth, each in evidence.items()}
    gain = posterior.log_evidence - evidence[0]
    finding = "The past hardly helps to predict: the symbols look independent, or nearly so."
    if saves_enough(posterior.log_evidence, evidence[0]):
        enough = next(d for d in evidence if evidence[d] - evidence[0] >= _MOST_OF_THE_GAIN * gain)
        latest = "the last one gives" if enough == 1 else f"the last {enough} give"
        finding = f"Each symbol depends on those before it, and {latest} nearly all of the gain."
    summary.findings = [
        finding,
        f"A symbol costs {bits[posterior.depth]:.3f} bits, against {bits[0]:.3f} with no context.",
    ]
    summary.settings["Evidence"] = f"{posterior.log_evidence:,.2f} nats, as a log probability"
    depths = [[str(depth), f"{evidence[depth]:,.2f}", f"{bits[depth]:.4f}"] for depth in evidence]
    summary.listings = [
        listing("What follows the commonest symbols", commonest(posterior, 7), posterior.alphabet),
        Listing(
            "Evidence at each depth", ["depth", "log evidence", "bits a symbol"], ">>>", depths
        ),
    ]
    return summary


def listing(title: str, rows: list[Row], alphabet: tuple[Hashable, ...]) -> Listing:
    cells = [[row.name, f"{row.seen:,}", law_phrase(row.law, alphabet)] for row in rows]
    return Listing(title, ["after", "seen", "likeliest next"], "<><", cells)


def commonest(posterior: BackoffPosterior, most: int, longest: int = 1) -> list[Row]:
    """The root and the commonest contexts of up to `longest` symbols, in preorder."""
    rows: list[Row] = []
    row_of: dict[Context, int] = {}
    alphabet, spelling = posterior.alphabet, Spelling(posterior.alphabet)
    for context, seen, law in posterior._commonest(most, longest):
        shown = range(len(law)) if len(law) <= FEW_SYMBOLS else _likeliest(law)
        shares = {alphabet[code]: float(law[code]) for code in shown}
        parent, row_of[context] = row_of.get(context[:-1], -1), len(rows)
        if context:
            rows[parent] = rows[parent]._replace(kind="split")
        name = spelling.context(context)
        rows.append(Row(parent, len(context), name, "folded", context, seen, shares))
    return rows


def _likeliest(law: Floats) -> list[int]:
    codes = np.argpartition(-law, LIKELIEST)[:LIKELIEST].tolist()
    return sorted((code for code in codes if law[code]), key=lambda code: (-law[code], code))
