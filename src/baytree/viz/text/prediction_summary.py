"""Predictions of symbols, in words and tables."""

import math
from collections.abc import Hashable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.text import counted
from baytree.context import END, BackoffPosterior, ContextPosterior, Scores
from baytree.context.given.posterior import ConditionalPosterior
from baytree.context.prediction.predictor import FrozenModel
from baytree.context.strands import ALPHABETS
from baytree.data.symbols import GAP
from baytree.viz.names import short_names
from baytree.viz.text.context_summary import describe_fit
from baytree.viz.text.phrases import chance, context_name, listed, percent, symbol_name
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.context.prediction.class_models import ClassModels
    from baytree.io import Sequences

Posterior = ContextPosterior | BackoffPosterior

_ROWS = 10
_SURE = 0.95
_LONGEST_ID = 46  # Enough for a sequencer's name for a read.
_LETTERS_SHOWN, _TOKENS_SHOWN = 10, 2


def next_symbol(posterior: Posterior, law: Floats) -> Summary:
    summary, order = describe_fit(posterior), np.argsort(-law, kind="stable")
    alphabet = posterior.alphabet
    rows = [[symbol_name(alphabet[code], alphabet), percent(law[code])] for code in order[:_ROWS]]
    lead = "A new sequence most likely starts with"
    if not posterior.ends:
        is_plain = not isinstance(posterior, ConditionalPosterior)  # Its text holds other streams.
        past = _ending(posterior._text, alphabet) if is_plain else ""
        lead = (f"After {past} the" if past else "The") + " next symbol is most likely"
    summary.findings = [f"{lead} {rows[0][0]} ({rows[0][1]})."]
    header = ["symbol", "probability"]
    summary.listings = [Listing.of_first("The next symbol", header, "<>", rows, len(law), _ROWS)]
    return summary


def scored(posterior: Posterior, later: "Sequences", surprise: Floats, errors: float) -> Summary:
    summary, places = describe_fit(posterior), np.flatnonzero(~np.isnan(surprise))
    nats = float(surprise[places].mean())
    summary.findings = [
        f"The likeliest symbol was right {1 - errors:.1%} of the time.",
        f"Over {counted(len(places), 'symbol')} the log loss is {nats:.4f} nats "
        f"({nats / math.log(2):.4f} bits) a symbol.",
    ]
    if seconds := later.options.get("spikes"):
        summary.findings.append(f"That is {nats / math.log(2) / seconds:.4g} bits a second.")

    def row(at: int) -> list[str]:
        start = later.bounds[np.searchsorted(later.bounds, at, side="right") - 1]
        past, symbol = later.codes[start:at], later.alphabet[later.codes[at]]
        cells = [symbol_name(symbol, later.alphabet), _ending(past, later.alphabet) or "(start)"]
        return [later.place(at), *cells, chance(-surprise[at])]

    count = min(_ROWS, len(places))
    worst = places[np.argpartition(-surprise[places], count - 1)[:count]].tolist()
    rows = list(map(row, sorted(worst, key=lambda at: (-surprise[at], at))))
    header = ["place", "symbol", "after", "forecast"]
    summary.listings = [Listing("The most surprising symbols", header, "<<<>", rows)]
    return summary


def each_scored(model: Posterior | FrozenModel, data: "Sequences", scores: Scores) -> Summary:
    if isinstance(model, FrozenModel):
        about = f"a predictor of {counted(model.n_contexts, 'context')}"
        about += ", with ends" * model.ends + ", both strands" * (model.strands == "both")
        summary = Summary(settings={"Model": about})
    else:
        summary = describe_fit(model)

    def row(which: int, name: str) -> list[str]:
        one, at = data[which], int(scores.most_surprising[which])
        symbol = one.alphabet[one.codes[at]] if at < len(one.codes) else END
        return [
            name,
            f"{len(one.codes):,}",
            f"{means[which]:.3f}",
            f"{symbol_name(symbol, one.alphabet)} at index {at:,}",
            _ending(one.codes[:at], one.alphabet) or "(start)",
        ]

    means, scored = scores.mean_surprise, np.flatnonzero(scores.n_scored)
    oddest = scored[np.argsort(-means[scored], kind="stable")[:_ROWS]].tolist()
    names = short_names((data.names[at] if data.names else at for at in oddest), _LONGEST_ID)
    rows = list(map(row, oddest, names))
    nats = -scores.log_probability.sum() / scores.n_scored.sum()
    summary.findings = [
        f"The oddest of {len(scores):,} sequences is {'' if data.names else 'number '}{rows[0][0]}"
        f": its surprise is {rows[0][2]} nats a symbol, against a median of "
        f"{np.median(means[scored]):.3f}."
        if len(scores) > 1
        else f"The surprise is {nats:.3f} nats ({nats / math.log(2):.3f} bits) a symbol."
    ]
    if n_new := int(np.count_nonzero(scores.n_unseen)):
        found = counted(n_new, "sequence")
        summary.findings.append(f"Symbols that training never had occur in {found}.")
    header = ["sequence", "length", "surprise", "most surprising symbol", "after"]
    summary.listings = [Listing("The most surprising sequences", header, "<>><<", rows)]
    return summary


def classified(
    models: "ClassModels", labels: list[str], names: list[Any], best: Ints, shares: Floats
) -> Summary:
    """`best` is each sequence's class, or -1 if it has no symbol to judge by."""
    labels, names = short_names(labels), short_names(names[: _ROWS // 2], _LONGEST_ID)
    top, n_blank = shares.max(axis=1), int(np.count_nonzero(best < 0))
    given = np.bincount(best[best >= 0], minlength=len(labels))
    sure = np.bincount(best[(best >= 0) & (top >= _SURE)], minlength=len(labels))
    counts = (
        [labels[c], f"{given[c]:,}", f"{given[c] / len(best):.1%}", f"{sure[c]:,}"]
        for c in np.argsort(-given, kind="stable")
    )
    each = (
        [name, *([labels[which], percent(share)] if which >= 0 else [])]
        for name, which, share in zip(names, best, top, strict=False)
    )
    first, priors = models.posteriors[0], map(percent, np.exp(models.log_prior))
    model = "backing off" if isinstance(first, BackoffPosterior) else "context trees"
    if first.alphabet in ALPHABETS:
        model += ", both strands" if first.strands == "both" else ", the given strand only"
    findings = [
        f"{labels[given.argmax()]} is the likeliest class for {given.max():,} of "
        f"{counted(len(best), 'sequence')}. In all, {sure.sum():,} got a class with {_SURE:.0%} "
        "or more.",
        "A sequence from some other source is still given one of these classes.",
    ]
    if n_blank:
        findings.append(f"{counted(n_blank, 'sequence')} had no symbol to judge by, so no class.")
    by_class = ["class", "sequences", "share", f"at {_SURE:.0%} or more"]
    by_sequence = ["sequence", "class", "probability"]
    return Summary(
        settings={"Model": model, "Prior": listed(map("{} {}".format, labels, priors))},
        findings=findings,
        listings=[
            Listing.of_first("By class", by_class, "<>>>", counts, len(labels), _ROWS),
            Listing.of_first("By sequence", by_sequence, "<<>", each, len(best), _ROWS // 2),
        ],
    )


def _ending(codes: Ints, alphabet: Sequence[Hashable]) -> str:
    """The last few symbols since a gap, in reading order."""
    latest = takewhile(lambda code: code != GAP, codes[: -_LETTERS_SHOWN - 1 : -1].tolist())
    context = [alphabet[code] for code in latest]
    if any(len(str(symbol)) > 1 for symbol in context):
        context = context[:_TOKENS_SHOWN]
    return context_name(context, alphabet) if context else ""
