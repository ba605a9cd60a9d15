"""A comparison of two groups of sequences, in words and tables."""

from collections.abc import Hashable, Sequence

from baytree._core.text import counted
from baytree.context.comparison.result import SIGNIFICANT, Comparison, Difference
from baytree.viz.names import short_names
from baytree.viz.text.phrases import context_name, percent, symbol_name
from baytree.viz.text.summary import Listing, Summary


def summarise(found: Comparison) -> Summary:
    sizes = zip(found.names, found.n_sequences, found.n_observations, strict=True)
    groups = [f"{name}: {counted(k, 'sequence')}, {counted(n, 'symbol')}" for name, k, n in sizes]
    units = "whole sequences"
    if found.stretch is not None:
        units = f"stretches of about {counted(found.stretch, 'symbol')}"
    summary = Summary(
        reading={"Groups": "; ".join(groups)},
        settings={"Test": f"{len(found.shuffled):,} shuffles of {units} between the groups"},
        findings=[f"{verdict(found)}."],
    )
    if found.p_value > SIGNIFICANT:
        summary.findings.append("That does not show that there is none: more data might find one.")
    elif found.differences:
        summary.listings.append(_listing(found))
    if found.stretch is not None:
        summary.findings.append(
            "The sequences are too few, or too unlike in length, to shuffle whole. So this is a "
            "test of these very sequences, each group taken as one unchanging source."
        )
    return summary


def verdict(found: Comparison) -> str:
    is_least = found.p_value < 1.5 / (len(found.shuffled) + 1)
    p = f"p {'≤' if is_least else '='} {found.p_value:.3g}"
    return (
        f"{'No difference was found' if found.p_value > SIGNIFICANT else 'The groups differ'} ({p})"
    )


def heading(found: Comparison) -> str:
    if found.n_clear:
        return "Contexts that differ"
    return "No one context differs clearly; the likeliest to"


def past_name(difference: Difference, alphabet: Sequence[Hashable]) -> str:
    name = context_name(difference.context, alphabet)
    if not difference.at_start:
        return name
    return f"(start) {name.removeprefix('...').lstrip()}" if difference.context else "(start)"


def share_of(difference: Difference, group: int) -> str:
    share, seen = difference.shares[group], sum(difference.counts[group].values())
    return f"{f'{share:.0%}' if share in (0, 1) else percent(share)} of {seen:,}"


def _listing(found: Comparison) -> Listing:
    rows = (
        [
            past_name(each, found.alphabet),
            symbol_name(each.symbol, found.alphabet),
            share_of(each, 0),
            share_of(each, 1),
            f"{each.p_value:.3g}",
        ]
        for each in found.differences
    )
    header = ["after", "next", *short_names(found.names), "p"]
    return Listing.of_first(heading(found), header, "<<>>>", rows, len(found.differences), most=16)
