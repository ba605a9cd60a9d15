"""Predictions of symbols, in words and tables."""

import math
from typing import TYPE_CHECKING

import numpy as np

from baytree._core.arrays import Floats
from baytree.viz.text.context_summary import describe_fit
from baytree.viz.text.phrases import chance, percent, symbol_name
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.context import ContextPosterior
    from baytree.io import Sequences

_SURPRISES = 5


def next_symbol(posterior: "ContextPosterior", law: Floats) -> Summary:
    order = np.argsort(-law, kind="stable")
    rows = ([symbol_name(posterior.alphabet[code]), f"{law[code]:.4f}"] for code in order)
    summary = describe_fit(posterior)
    best = symbol_name(posterior.alphabet[order[0]])
    summary.findings = [f"The next symbol is most likely {best} ({percent(law[order[0]])})."]
    title = "The next symbol, averaged over all trees"
    summary.listings = [Listing.of_first(title, ["symbol", "probability"], "<>", rows, len(law))]
    return summary


def scored(
    posterior: "ContextPosterior", later: "Sequences", surprise: Floats, errors: float
) -> Summary:
    summary, places = describe_fit(posterior), np.flatnonzero(~np.isnan(surprise))
    nats = float(surprise[places].mean())
    summary.findings = [
        f"Over {len(places):,} symbols the log loss is {nats:.4f} nats "
        f"({nats / math.log(2):.4f} bits) a symbol.",
        f"The likeliest symbol was wrong {errors:.1%} of the time.",
    ]
    count = min(_SURPRISES, len(places))
    worst = places[np.argpartition(-surprise[places], count - 1)[:count]]
    rows = [
        [later.place(at), symbol_name(later.alphabet[later.codes[at]]), chance(-surprise[at])]
        for at in sorted(worst.tolist(), key=lambda at: -surprise[at])
    ]
    header = ["place", "symbol", "forecast"]
    summary.listings = [Listing("The most surprising symbols", header, "<<>", rows)]
    return summary
