"""The n-grams of a text, in a trie that grows as the text is read.

The record of the n-gram wx holds how often x followed the context w. It is also the context wx of
the next symbol, so one look-up at each length gives both a count and the next step's context.

A context's followers form a digital search tree, which branches on the bits of their symbols. A
context seen just once has none: it points to the place in the text that followed it.
"""

import numpy as np

from baytree._core.arrays import Array, Ints
from baytree._core.casts import int64, uint32
from baytree._core.jit import bare_inline, bare_kernel
from baytree.data.symbols import GAP

NONE, ROOT, START = range(3)
"""No record, the empty context, and the context of a sequence's first symbol."""

RECORD = np.dtype(
    [
        ("symbol", np.int32),
        ("even", np.int32),  # The next followers of the same context, by a bit of their symbols.
        ("odd", np.int32),
        ("count", np.int32),
        ("novel", np.int32),  # The part of the count that was new to the next longer context.
        ("first", np.int32),  # The top of its own followers, or ~place. Links only point forward.
        ("kinds", np.int32),  # The number of those followers, and the sums of their two counts.
        ("total", np.int32),
        ("novel_total", np.int32),
        ("latest", np.int32),  # The symbol that last followed it.
        ("odds", np.float32),  # The likelihood ratio of stopping here to going deeper.
    ]
)


def new_records() -> Array:
    records = np.zeros(START + 1, RECORD)
    records["odds"] = 1.0
    return records


@bare_inline
def follower(records: Array, context: int, symbol: int) -> int:
    """The record of `symbol` after `context`, or NONE."""
    at, bits = int64(records[uint32(context)]["first"]), symbol
    while at > NONE and records[uint32(at)]["symbol"] != symbol:
        record = records[uint32(at)]
        at, bits = int64(record["odd"] if bits & 1 else record["even"]), bits >> 1
    return at


@bare_inline
def add_follower(records: Array, new: int, context: int, symbol: int, place: int) -> None:
    """Make the blank record `new` the first `symbol` after `context`, seen at `place`."""
    own, added = records[uint32(context)], records[uint32(new)]
    added["symbol"], added["first"], added["odds"] = symbol, ~(place + 1), 1.0
    added["count"] = added["novel"] = 1
    own["latest"] = symbol
    own["kinds"] += 1
    own["total"] += 1
    own["novel_total"] += 1
    at, bits = int64(own["first"]), symbol
    if at <= NONE:
        own["first"] = new
    while at > NONE:
        record = records[uint32(at)]
        at = int64(record["odd"] if bits & 1 else record["even"])
        if at == NONE and bits & 1:
            record["odd"] = new
        elif at == NONE:
            record["even"] = new
        bits >>= 1


@bare_inline
def symbol_at(text: Ints, place: int) -> int:
    return int64(text[place]) if place < len(text) else GAP


@bare_inline
def list_followers(records: Array, context: int, found: Ints) -> int:
    found[0] = records[context]["first"]
    done, size = 0, int64(found[0] > NONE)
    while done < size:
        for other in (records[found[done]]["even"], records[found[done]]["odd"]):
            if other != NONE and size < len(found):
                found[size] = other
                size += 1
        done += 1
    return size


def pruned(records: Array, most: int) -> Array:
    """At most `most` of the commonest contexts with their followers, and no place in the text."""
    totals = np.sort(records["total"])
    is_dropped = records["total"] <= max(totals[max(len(totals) - most - 1, 0)], 1)
    is_dropped[ROOT], records = False, records.copy()
    for field in ("first", "kinds", "total", "novel_total", "latest"):
        records[field][is_dropped] = 0
    is_kept = ancestry(records)[1] >= 0
    renamed, records = np.cumsum(is_kept) - 1, records[is_kept]
    for link in ("first", "even", "odd"):
        records[link] = renamed[records[link]]
    return records


def commonest(records: Array, most: int, longest: int) -> dict[tuple[int, ...], int]:
    """Contexts that recur, latest symbol first, with their counts. Each comes after its parent."""
    contexts, lengths = ancestry(records)
    fitting = np.flatnonzero((lengths <= longest) & (records["total"] > 1))
    found: dict[tuple[int, ...], int] = {(): int(records["total"][ROOT])}
    for record in fitting[np.lexsort((lengths[fitting], -records["total"][fitting]))].tolist():
        if len(found) > most:
            break
        at, codes = record, []
        while at > START:
            codes.append(int(records["symbol"][at]))
            at = contexts[at]
        if at == ROOT:
            found[tuple(codes)] = int(records["total"][record])
    return found


def ancestry(records: Array) -> tuple[Ints, Ints]:
    """The context that each n-gram follows, and its length, which is -1 if no link leads to it."""
    contexts, lengths = np.zeros(len(records), np.int32), np.full(len(records), -1, np.int32)
    lengths[: START + 1] = 0, 0, 1
    _follow_links(records, contexts, lengths)
    return contexts, lengths


@bare_kernel
def _follow_links(records: Array, contexts: Ints, lengths: Ints) -> None:
    for at in range(ROOT, len(records)):
        if lengths[at] >= 0:
            for other in (records[at]["even"], records[at]["odd"]):
                if other != NONE:
                    contexts[other], lengths[other] = contexts[at], lengths[at]
            if records[at]["first"] > NONE:
                contexts[records[at]["first"]], lengths[records[at]["first"]] = at, lengths[at] + 1
