"""An entropy rate, in words and tables."""

import math
from typing import TYPE_CHECKING, TypeVar

from baytree.context.entropy.result import Rate
from baytree.viz.text.context_summary import describe_fit
from baytree.viz.text.phrases import percent
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.context import ContextPosterior, EntropySummary

Kind = TypeVar("Kind", bound=Rate)

_WEIGHTINGS = {
    "visits": "contexts count as often as the data visit them, the starts of sequences included",
    "stationary": "the papers' exact posterior: contexts count by each chain's stationary law",
}


def in_each_unit(nats: Kind) -> list[Kind]:
    per_second = [nats.in_bits(per_second=True)] if nats.seconds else []
    return [nats, nats.in_bits(), *per_second]


def entropy(posterior: "ContextPosterior", nats: "EntropySummary", level: float) -> Summary:
    summary, units = describe_fit(posterior), in_each_unit(nats)
    interval, m = f"{100 * level:g}% interval", len(posterior.alphabet)
    columns = [_column(each, level) for each in units]
    summary.findings = [
        f"The entropy rate is {columns[1][0]} bits a {'bin' if nats.seconds else 'symbol'}, "
        f"with a {interval} of {columns[1][1]}."
    ]
    if nats.seconds:
        summary.findings.append(
            f"That is {columns[2][0]} bits a second for a neuron, in bins of "
            f"{1000 * nats.seconds:g} ms. Narrower bins give more."
        )
    elif m > 1:
        summary.findings.append(
            f"That is {percent(nats.mean / math.log(m))} of the {math.log2(m):.4g} bits that "
            f"{m:,} symbols can carry."
        )
    names = ["estimate", interval, "code length (CTW), runs high", "plug-in, runs low"]
    rows = [list(row) for row in zip(names, *columns, strict=True)]
    header = ["", *(each.unit for each in units)]
    summary.listings = [Listing("The entropy rate", header, "<" * len(header), rows)]
    summary.settings["Method"] = _WEIGHTINGS[nats.weighting]
    return summary


def _column(rate: "EntropySummary", level: float) -> list[str]:
    low, high = rate.interval(level)
    digits = 4 if 0.1 <= high < 10 else max(3 - math.floor(math.log10(max(high, 1e-6))), 0)
    mean, ctw, plug_in = (f"{each:.{digits}f}" for each in (rate.mean, rate.ctw, rate.plug_in))
    return [mean, f"{low:.{digits}f} to {high:.{digits}f}", ctw, plug_in]
