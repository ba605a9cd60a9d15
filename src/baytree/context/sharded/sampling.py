"""The samples from which a fit in shards chooses its depth and its priors.

The depth is needed before the data are read, so it comes from their start. The priors can wait,
and the start would mislead them: one genome has few repeats, and a collection is little else. So
their sample is drawn *by context*, as the data go by. An observation is taken if its last few
symbols hash to a small number, and so brings all its copies with it.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.casts import int64, uint64
from baytree._core.jit import bare_kernel
from baytree.context.depth import sufficient_depth
from baytree.context.index.counts import count_symbols
from baytree.context.index.linking import build_index
from baytree.context.index.nodes import MAX_DEPTH, scored_positions
from baytree.context.model import Model, Settings
from baytree.context.sharded.records import Packing
from baytree.context.tuning import Learn, with_learned_priors
from baytree.data.symbols import GAP

FIRST_SYMBOLS = 1 << 21
_MOST_WINDOWS, _MOST_SYMBOLS = 1 << 18, 1 << 26
_HASHED_BITS, _HASH_RANGE = 26, 1 << 32
_SPARE_DEPTH = 4


def settings_from_start(
    blocks: Iterable[Ints], settings: Settings, learn: Learn, finds_depth: bool
) -> tuple[Settings, bool]:
    """What a fit in memory would choose from the first symbols, and whether those were all."""
    parts, room = [], FIRST_SYMBOLS
    for codes in blocks:
        is_known = codes != GAP  # A chromosome may start with millions of Ns.
        parts.append(codes[is_known | np.append(True, is_known[:-1])])
        if (room := room - len(parts[-1])) < 0:
            break
    text = np.concatenate(parts, dtype=np.int8)[:FIRST_SYMBOLS]
    if finds_depth and (text != GAP).any():
        unbounded = Model.of_text(text, settings._replace(depth=MAX_DEPTH, start="marker"))
        unbounded = with_learned_priors(unbounded, learn)
        settings = settings._replace(depth=sufficient_depth(unbounded.tree_law))
        if settings.start == "marker" and room >= 0:
            return unbounded.settings._replace(depth=settings.depth), True
    if room >= 0 and len(scored_positions(text, settings.history)):
        settings = with_learned_priors(Model.of_text(text, settings), learn).settings
    return settings, room >= 0


def deepened(settings: Settings, n_parts: int) -> Settings:
    """More data bear longer contexts than their start, and to fill a record's words is free."""
    packing = Packing.of(settings.n_symbols, settings.depth + _SPARE_DEPTH, n_parts)
    depth = packing.depth + (-packing.record_bits % 64) // packing.bits
    return settings._replace(depth=min(depth, MAX_DEPTH))


def share_to_sample(length: int, depth: int) -> float:
    return min(min(_MOST_WINDOWS, _MOST_SYMBOLS // (depth + 2)) / length, 1.0)


def sampled_windows(text: Ints, first: int, history: int, packing: Packing, share: float) -> Ints:
    """A row for each observation taken from `first` on: a gap, its context, and itself."""
    positions = np.empty(len(text), np.int32)
    expected = share * (len(text) - first)
    # A few are taken in a row, in case the contexts are so few that the hash takes none.
    always, bound = first + int(expected / 16), int(share * _HASH_RANGE)
    positions = positions[: _take(text, first, history, packing.bits, always, bound, positions)]
    positions = positions[:: int(len(positions) / (4 * expected + 64)) + 1]  # Or a crowded one.
    padded = np.append(np.full(packing.depth + 1, GAP, np.int8), text)
    windows = np.lib.stride_tricks.sliding_window_view(padded, packing.depth + 2)[positions]
    windows[:, 0] = GAP
    return windows


@bare_kernel
def _take(
    text: Ints, first: int, history: int, bits: int, always: int, bound: int, positions: Ints
) -> int:
    recent = length = n_taken = 0
    for position in range(len(text)):
        symbol = int64(text[position])
        if symbol == GAP:
            recent = length = 0
            continue
        hashed = (recent + 1) * 0x9E3779B1 % _HASH_RANGE
        if (hashed < bound or position < always) and position >= first and length >= history:
            positions[uint64(n_taken)] = position
            n_taken += 1
        recent, length = (recent << bits | symbol) & (1 << _HASHED_BITS) - 1, length + 1
    return n_taken


def settings_from_windows(samples: Sequence[Ints], settings: Settings, learn: Learn) -> Settings:
    text, width = (
        np.concatenate(sorted(samples, key=np.ndarray.tobytes)).ravel(),
        settings.depth + 2,
    )
    if not len(text):
        return settings
    positions = np.arange(width - 1, len(text), width, dtype=np.int32)
    index, placed = build_index(text, settings.n_symbols, settings.depth, positions)
    return with_learned_priors(Model(index, count_symbols(index, placed), settings), learn).settings
