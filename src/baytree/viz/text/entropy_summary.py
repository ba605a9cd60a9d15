"""An entropy rate, in words and tables."""

from typing import TYPE_CHECKING

from baytree.viz.text.context_summary import describe_fit
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.context import ContextPosterior, EntropySummary


def entropy(posterior: "ContextPosterior", nats: "EntropySummary", level: float) -> Summary:
    summary, bits = describe_fit(posterior), nats.in_bits()
    low, high = bits.interval(level)
    interval = f"{100 * level:g}% credible interval"
    summary.findings = [
        f"The entropy rate is {bits.mean:.4f} bits a symbol, "
        f"with a {interval} of {low:.4f} to {high:.4f}."
    ]
    units = (nats, bits)
    rows = [
        ["posterior mean", *(f"{each.mean:.4f}" for each in units)],
        [interval, *("{:.4f} to {:.4f}".format(*each.interval(level)) for each in units)],
        ["CTW (runs high)", *(f"{each.ctw:.4f}" for each in units)],
        ["plug-in (runs low)", *(f"{each.plug_in:.4f}" for each in units)],
    ]
    if bits.simulation_error:
        summary.findings.append(
            "The trees were too large to solve, so each draw comes from a simulated run, "
            f"with an error of about {bits.simulation_error:.2g} bits."
        )
    title = f"Estimates, from {len(nats.draws):,} posterior draws"
    summary.listings = [Listing(title, ["", "nats", "bits"], "<<<", rows)]
    return summary
