"""A back-off model, in words and tables."""

import math

import numpy as np

from baytree._core.text import counted
from baytree.context import BackoffPosterior
from baytree.context.tuning import DECISIVE_GAIN
from baytree.viz.text.context_outline import FEW_SYMBOLS, Row
from baytree.viz.text.context_summary import describe_fit, law_phrase
from baytree.viz.text.phrases import context_name
from baytree.viz.text.summary import Listing, Summary

_MOST_OF_THE_GAIN = 0.95


def summarise(posterior: BackoffPosterior, evidence: dict[int, float]) -> Summary:
    """Given the log evidence at each depth."""
    summary, unit = describe_fit(posterior), posterior.n_observations * math.log(2)
    bits = {depth: abs(each) / unit for depth, each in evidence.items()}
    gain = posterior.log_evidence - evidence[0]
    finding = "The past does not help to predict: the symbols look independent."
    if gain > DECISIVE_GAIN:
        enough = next(d for d in evidence if evidence[d] - evidence[0] >= _MOST_OF_THE_GAIN * gain)
        finding = (
            f"Each symbol depends on those before it. They save {gain / unit:.3g} bits a symbol, "
            f"and the last {counted(enough, 'symbol')} give nearly all of that."
        )
    summary.findings = [
        finding,
        f"The log evidence is {posterior.log_evidence:,.2f} nats, "
        f"which is {bits[posterior.depth]:.4g} bits a symbol.",
    ]
    contexts = [
        [row.name, f"{row.seen:,}", law_phrase(row.law)] for row in commonest(posterior, 10)
    ]
    depths = [[str(depth), f"{evidence[depth]:,.2f}", f"{bits[depth]:.4f}"] for depth in evidence]
    summary.listings = [
        Listing(
            "After the commonest symbols", ["context", "seen", "likeliest next"], "<><", contexts
        ),
        Listing(
            "Evidence at each depth", ["depth", "log evidence", "bits a symbol"], ">>>", depths
        ),
    ]
    return summary


def commonest(posterior: BackoffPosterior, most: int) -> list[Row]:
    """The root, and the commonest contexts of one symbol."""
    rows, alphabet = [], posterior.alphabet
    for context, seen, law in posterior._commonest(most):
        is_small = len(alphabet) <= FEW_SYMBOLS
        shown = range(len(law)) if is_small else np.argsort(-law, kind="stable")[:4].tolist()
        shares = tuple((alphabet[code], float(law[code])) for code in shown)
        name, kind = context_name(context, alphabet), "folded" if context else "split"
        rows.append(Row(len(context) - 1, len(context), name, kind, context, seen, shares))
    return rows
