"""An entropy rate, in words and tables."""

from typing import TYPE_CHECKING

from baytree.viz.text.context_summary import describe_fit
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.context import ContextPosterior, EntropySummary

_WEIGHTINGS = {
    "visits": "Contexts are weighed as often as the data visit them, the start of each sequence "
    "included. For short sequences this is their entropy a symbol, not that of an endless run.",
    "stationary": "This is the exact posterior of the papers, in which each drawn chain weighs "
    "contexts by its stationary law.",
}


def entropy(posterior: "ContextPosterior", nats: "EntropySummary", level: float) -> Summary:
    summary, bits = describe_fit(posterior), nats.in_bits()
    low, high = bits.interval(level)
    interval = f"{100 * level:g}% interval"
    summary.findings = [
        f"The entropy rate is {bits.mean:.4f} bits a symbol, "
        f"with a {interval} of {low:.4f} to {high:.4f}.",
        _WEIGHTINGS[nats.weighting],
    ]
    units = (nats, bits)
    rows = [
        ["estimate", *(f"{each.mean:.4f}" for each in units)],
        [interval, *("{:.4f} to {:.4f}".format(*each.interval(level)) for each in units)],
        ["CTW (runs high)", *(f"{each.ctw:.4f}" for each in units)],
        ["plug-in (runs low)", *(f"{each.plug_in:.4f}" for each in units)],
    ]
    summary.listings = [Listing("Entropy a symbol", ["", "nats", "bits"], "<<<", rows)]
    return summary
