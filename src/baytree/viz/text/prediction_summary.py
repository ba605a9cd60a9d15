"""Predictions of symbols, in words and tables."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.text import counted
from baytree.context import END, BackoffPosterior, ContextPosterior, Scores
from baytree.context.prediction.predictor import FrozenModel
from baytree.viz.text.context_summary import describe_fit
from baytree.viz.text.phrases import chance, listed, percent, shortened, symbol_name
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.io import Sequences

Posterior = ContextPosterior | BackoffPosterior

_SURPRISES = 5
_ODDEST = 10
_SURE = 0.95


def next_symbol(posterior: Posterior, law: Floats) -> Summary:
    order = np.argsort(-law, kind="stable")
    rows = ([symbol_name(posterior.alphabet[code]), f"{law[code]:.4f}"] for code in order)
    summary = describe_fit(posterior)
    best = symbol_name(posterior.alphabet[order[0]])
    summary.findings = [f"The next symbol is most likely {best} ({percent(law[order[0]])})."]
    title = "The next symbol, averaged over all trees"
    summary.listings = [Listing.of_first(title, ["symbol", "probability"], "<>", rows, len(law))]
    return summary


def scored(posterior: Posterior, later: "Sequences", surprise: Floats, errors: float) -> Summary:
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


def each_scored(model: Posterior | FrozenModel, data: "Sequences", scores: Scores) -> Summary:
    if isinstance(model, FrozenModel):
        about = f"a predictor of {counted(model.n_contexts, 'context')}"
        summary = Summary(settings={"Model": about + ", with ends" * model.ends})
    else:
        summary = describe_fit(model)
    means, scored = scores.mean_surprise, np.flatnonzero(scores.n_scored)
    nats = -scores.log_probability.sum() / scores.n_scored.sum()
    summary.findings = [
        f"Over {counted(len(scores), 'sequence')} the surprise is {nats:.4f} nats "
        f"({nats / math.log(2):.4f} bits) a symbol. The median sequence has "
        f"{np.median(means[scored]):.4f}."
    ]
    if n_new := int(np.count_nonzero(scores.n_unseen)):
        summary.findings.append(f"Symbols that training never had occur in {n_new:,} of them.")

    def row(which: int) -> list[str]:
        one, at = data[which], int(scores.most_surprising[which])
        symbol = one.alphabet[one.codes[at]] if at < len(one.codes) else END
        return [
            shortened(data.names[which] if data.names else which),
            f"{len(one.codes):,}",
            f"{means[which]:.3f}",
            f"{scores.max_surprise[which]:.2f}",
            f"{symbol_name(symbol)} at index {at:,}",
        ]

    oddest = scored[np.argsort(-means[scored], kind="stable")[:_ODDEST]]
    header = ["sequence", "length", "mean surprise", "max", "most surprising symbol"]
    rows = list(map(row, oddest.tolist()))
    summary.listings = [Listing("The most surprising sequences", header, "<>>><", rows)]
    return summary


def classified(labels: list[str], prior: Floats, names: list[Any], shares: Floats) -> Summary:
    best, top = shares.argmax(axis=1), shares.max(axis=1)
    given = np.bincount(best, minlength=len(labels))
    sure = np.bincount(best[top >= _SURE], minlength=len(labels))
    priors = listed(f"{label} {percent(p)}" for label, p in zip(labels, prior, strict=True))
    counts = (
        [shortened(labels[c]), f"{given[c]:,}", f"{given[c] / len(best):.1%}", f"{sure[c]:,}"]
        for c in np.argsort(-given, kind="stable")
    )
    each = (
        [shortened(name), shortened(labels[which]), percent(share)]
        for name, which, share in zip(names, best, top, strict=True)
    )
    header = ["class", "sequences", "share", f"at {_SURE:.0%} or more"]
    return Summary(
        settings={"Prior": priors},
        findings=[
            f"The commonest class is {labels[given.argmax()]}, with {given.max():,} of "
            f"{counted(len(best), 'sequence')}. Each is given to one of these classes, even if it "
            "fits none."
        ],
        listings=[
            Listing.of_first("By class", header, "<>>>", counts, len(labels)),
            Listing.of_first(
                "By sequence", ["sequence", "class", "probability"], "<<>", each, len(best)
            ),
        ],
    )
