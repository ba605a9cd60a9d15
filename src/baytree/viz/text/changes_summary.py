"""Change points, in words and tables."""

import math
from typing import TYPE_CHECKING

from baytree.viz.text.phrases import likeliest, listed, symbol_name
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.context import ChangePoints


def changes(found: "ChangePoints", level: float) -> Summary:
    alphabet, law = listed(map(symbol_name, found.alphabet), 24, " "), found.count_probabilities
    counts = likeliest(law)
    if found.is_exact:
        method = "The posterior is exact."
    else:
        verdict = "converged" if found.converged else "did NOT converge, so treat this with care"
        method = f"The chains {verdict}: ESS {found.ess:,.0f}, R-hat {found.rhat:.3f}."
    summary = Summary(
        {"Symbols": f"{found.length:,}, over the alphabet {alphabet}"},
        {"Model": f"depth {found.depth:,}"},
        [f"The likeliest number of changes is {counts}.", method],
    )
    if found.n_changes:
        places = zip(found.positions.tolist(), found.intervals(level).tolist(), strict=True)
        rows = ([f"{position:,}", f"{low:,} to {high:,}"] for position, (low, high) in places)
        title = "Changes: the index, from 0, at which each new segment starts"
        header = ["position", f"{100 * level:g}% interval"]
        summary.listings.append(Listing.of_first(title, header, "><", rows, found.n_changes))
    segments = zip(found.bounds.tolist(), found.bounds[1:].tolist(), found.segments, strict=False)
    rows = (
        [
            f"{start:,} to {stop - 1:,}",
            f"{segment.map_tree.n_leaves:,}",
            f"{segment.map_tree.depth:,}",
            f"{abs(segment.log_evidence) / max(segment.n_observations, 1) / math.log(2):.3f}",
        ]
        for start, stop, segment in segments
    )
    header = ["segment", "leaves", "depth", "bits a symbol"]
    title = "Each segment's most probable tree"
    summary.listings.append(Listing.of_first(title, header, "<>>>", rows, found.n_changes + 1))
    return summary
