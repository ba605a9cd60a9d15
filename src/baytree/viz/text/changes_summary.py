"""Change points, in words and tables."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from baytree._core.text import counted
from baytree.viz.names import short_names
from baytree.viz.text.phrases import likeliest, listed, percent, symbol_name
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.context import ChangePoints

_COMMONEST = 4
_MOST_SEGMENTS, _MOST_SOURCES = 12, 5


def changes(found: "ChangePoints", level: float) -> Summary:
    alphabet = listed((symbol_name(each, found.alphabet) for each in found.alphabet), 24, " ")
    n_records = len(found.record_bounds) - 1
    records = f" in {n_records:,} records" * (n_records > 1)
    summary = Summary(
        {"Symbols": f"{found.length:,}{records}, over the alphabet {alphabet}"},
        {"Model": f"depth {found.depth:,}"},
        list(_findings(found, level)),
    )
    cells = _record_cells(found)
    summary.listings.append(_segments(found, cells, level))
    if found.sources.max() + 1 < len(found.sources):
        summary.listings.append(_sources(found, cells))
    return summary


def _findings(found: "ChangePoints", level: float) -> Iterator[str]:
    if np.flatnonzero(found.count_probabilities).tolist() == [found.max_changes]:
        yield f"The fit has {counted(found.n_changes, 'change')}, which is all that you allowed."
    elif found.is_count_clear:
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


def _record_cells(found: "ChangePoints") -> list[list[str]]:
    """For each record, its cell in a column that only several records need."""
    count = len(found.record_bounds) - 1
    names = short_names(found.records) or [f"{number + 1:,}" for number in range(count)]
    return [[name] * (count > 1) for name in names]


def _sources(found: "ChangePoints", cells: list[list[str]]) -> Listing:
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
            " ".join([*cells[record], f"{start:,} to {stop - 1:,}"]),
            "  ".join(
                f"{symbol_name(found.alphabet[at], found.alphabet)} {percent(shares[at])}"
                for at in commonest
                if shares[at]
            ),
        ]

    header = ["source", "symbols", "segments", "longest segment", "commonest symbols"]
    rows = map(row, range(len(uses)))
    return Listing.of_first("Sources", header, ">>><<", rows, len(uses), _MOST_SOURCES)


def _segments(found: "ChangePoints", cells: list[list[str]], level: float) -> Listing:
    intervals = iter(found.locate(found.intervals(level))[1].tolist())
    seconds = found.read_options.get("spikes")

    def row(source: int, record: int, start: int, stop: int) -> list[str]:
        segment = found._segment(record, start, stop)
        bits = abs(segment.log_evidence) / max(segment.n_observations, 1) / math.log(2)
        return [
            *cells[record],
            f"{start:,} to {stop - 1:,}",
            "{:,} to {:,}".format(*next(intervals)) if start else "",
            f"{source:,}",
            f"{segment.map_tree.depth:,}",
            f"{bits / seconds:.1f}" if seconds else f"{bits:.3f}",
        ]

    spans = zip(found.sources.tolist(), found.spans.tolist(), strict=True)
    start = f"start's {100 * level:g}% interval"
    rate = f"bits a {'second' if seconds else 'symbol'}"
    header = [*["record"] * len(cells[0]), "segment", start, "source", "memory", rate]
    return Listing.of_first(
        f"Segments, by {f'bin of {1000 * seconds:g} ms' if seconds else 'index'} from 0",
        header,
        "<<<>>>"[-len(header) :],
        (row(source, *span) for source, span in spans),
        len(found.sources),
        _MOST_SEGMENTS,
    )
