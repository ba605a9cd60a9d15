"""Change points, in words and tables."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from baytree.viz.text.phrases import likeliest, listed, percent, shortened, symbol_name
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.context import ChangePoints

_COMMONEST = 4


def changes(found: "ChangePoints", level: float) -> Summary:
    alphabet, n_records = (
        listed(map(symbol_name, found.alphabet), 24, " "),
        len(found.record_bounds) - 1,
    )
    records = f" in {n_records:,} records" * (n_records > 1)
    summary = Summary(
        {"Symbols": f"{found.length:,}{records}, over the alphabet {alphabet}"},
        {"Model": f"depth {found.depth:,}"},
        list(_findings(found, level)),
    )
    if found.n_changes:
        summary.listings.append(_changes(found, level))
    if found.sources.max() + 1 < len(found.sources):
        summary.listings.append(_sources(found))
    summary.listings.append(_segments(found))
    return summary


def _findings(found: "ChangePoints", level: float) -> Iterator[str]:
    if found.is_count_clear:
        yield f"The likeliest number of changes is {likeliest(found.count_probabilities)}."
    else:
        low, high = found.count_interval(level)
        yield (
            f"There are {low:,} to {high:,} changes ({100 * level:g}% interval), "
            f"and {found.n_changes:,} stand out."
        )
    if found.dispersion > 1:
        yield (
            f"The sources drift: the evidence varies {found.dispersion:.1f} times as much as "
            "steady ones allow. Intervals are widened to match, and faint changes are left out."
        )
    if not found.is_exact:
        verdict = "converged" if found.converged else "did NOT converge, so the number is rough"
        yield f"The chains {verdict}: ESS {found.ess:,.0f}, R-hat {found.rhat:.3f}."
    elif found.dispersion == 1:
        yield "The posterior is exact."


def _record(found: "ChangePoints", number: int | None = None) -> list[str]:
    """The cell, or else the heading, of a column that only several records need."""
    if len(found.record_bounds) == 2:
        return []
    if number is None:
        return ["record"]
    return [shortened(found.records[number]) if found.records else f"{number + 1:,}"]


def _changes(found: "ChangePoints", level: float) -> Listing:
    records, places = found.locate(found.positions)
    intervals = found.locate(found.intervals(level))[1].tolist()
    rows = (
        [*_record(found, record), f"{place:,}", f"{low:,} to {high:,}"]
        for record, place, (low, high) in zip(records, places, intervals, strict=True)
    )
    title = "Changes: the index, from 0, at which each new segment starts"
    header = [*_record(found), "position", f"{100 * level:g}% interval"]
    return Listing.of_first(title, header, "<><"[-len(header) :], rows, found.n_changes)


def _sources(found: "ChangePoints") -> Listing:
    spans, uses = found.spans, np.bincount(found.sources)
    lengths = spans[:, 2] - spans[:, 1]

    def row(source: int) -> list[str]:
        own = np.flatnonzero(found.sources == source)
        record, start, stop = spans[own[lengths[own].argmax()]].tolist()
        shares = found.composition(source)
        commonest = np.sort(np.argsort(-shares, kind="stable")[:_COMMONEST]).tolist()
        return [
            f"{source:,}",
            f"{lengths[own].sum():,}",
            f"{uses[source]:,}",
            " ".join([*_record(found, record), f"{start:,} to {stop - 1:,}"]),
            "  ".join(
                f"{symbol_name(found.alphabet[at])} {percent(shares[at])}"
                for at in commonest
                if shares[at]
            ),
        ]

    header = ["source", "symbols", "segments", "longest segment", "commonest symbols"]
    return Listing.of_first("Sources", header, ">>><<", map(row, range(len(uses))), len(uses))


def _segments(found: "ChangePoints") -> Listing:
    def row(which: int, record: int, start: int, stop: int) -> list[str]:
        segment = found._segment(record, start, stop)
        return [
            *_record(found, record),
            f"{start:,} to {stop - 1:,}",
            f"{found.sources[which]:,}",
            f"{segment.map_tree.n_leaves:,}",
            f"{segment.map_tree.depth:,}",
            f"{abs(segment.log_evidence) / max(segment.n_observations, 1) / math.log(2):.3f}",
        ]

    rows = (row(which, *span) for which, span in enumerate(found.spans.tolist()))
    header = [*_record(found), "segment", "source", "leaves", "depth", "bits a symbol"]
    title = "Segments, each with its own most probable tree"
    return Listing.of_first(title, header, "<<>>>>"[-len(header) :], rows, len(found.sources))
