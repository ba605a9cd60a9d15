"""Sort the positions of a text by their contexts, most recent symbol first.

A context that runs out, at a gap or at the start of a sequence, sorts before its extensions.

The symbol at depth d of the context of position p is ``text[p - offsets[d]]``. With `OWN_PAST` for
the offsets it is ``text[p - d - 1]``, and one context overlaps the next, which saves work.
"""

from itertools import pairwise

import numpy as np

from baytree._core.arrays import Bools, Ints
from baytree._core.casts import int64, uint64
from baytree._core.jit import bare_inline, bare_kernel, leading_zeros
from baytree._core.threads import n_threads, parallel_map, spans
from baytree.data.symbols import GAP

OWN_PAST = np.zeros(0, np.int32)

_LENGTH_BITS = 6
_SMALLEST_PIECE, _USUAL_PIECE, _MOST_PIECES = 1 << 16, 1 << 18, 256
_SUFFIX_ARRAY_COST = 30  # Symbol comparisons that take as long as one entry of a suffix array.


@bare_inline
def offset_at(offsets: Ints, depth: int) -> int:
    """How far before an observation the symbol at `depth` of its context lies."""
    return int64(offsets[uint64(depth)]) if len(offsets) else depth + 1


def sort_contexts(
    text: Ints, n_symbols: int, depth: int, positions: Ints, offsets: Ints = OWN_PAST
) -> tuple[Ints, Ints]:
    """Return the sorted positions, and how long a context each shares with the one before.

    Contexts that agree to `depth`, or to their common end, share `depth`. The second array has
    two more entries: -1, and one to spare.

    Packed keys settle as many symbols as fit in 64 bits, and a merge sort breaks the ties. Where
    repeats make that slow, a suffix array takes over, whose cost does not depend on the depth.
    """
    bits = max(1, (n_symbols - 1).bit_length())
    reach = min(depth, (63 - _LENGTH_BITS - len(text).bit_length()) // bits)
    common = np.empty(len(positions) + 2, np.int32)
    common[-2] = -1
    if reach == depth or len(offsets) or not _is_repetitive(text, positions, reach):
        order, keys = _by_keys(text, positions, offsets, bits, reach, depth, common)
        if reach == depth or _break_all_ties(text, offsets, reach, depth, order, common, keys):
            return order, common
        del keys, order
    return _by_suffix_array(text, n_symbols, depth, positions, common), common


def _by_keys(
    text: Ints, positions: Ints, offsets: Ints, bits: int, reach: int, depth: int, common: Ints
) -> tuple[Ints, Ints]:
    """The positions in order of their first `reach` symbols, and the keys, which are then spare."""
    position_bits = len(text).bit_length()
    keys, order = np.empty(len(positions), np.int64), np.empty(len(positions), np.int32)
    parts = [slice(*span) for span in spans(len(keys), smallest=_SMALLEST_PIECE)]

    def pack(part: slice) -> None:
        if len(offsets):
            _pack_apart(text, positions[part], bits, offsets[:reach], position_bits, keys[part])
        else:
            _pack(text, positions[part], bits, reach, position_bits, keys[part])

    def unpack(part: slice) -> None:
        with_next = keys[part.start : part.stop + 1]
        _unpack(with_next, bits, reach, position_bits, depth, order[part], common[part.start :])

    parallel_map(pack, parts)
    _sort(keys)
    parallel_map(unpack, parts)
    return order, keys


def piece_bounds(common: Ints, tied: int) -> Ints:
    """Cut sorted contexts into like pieces, but never between two that share `tied` symbols.

    The cuts do not depend on the number of threads, and so neither does any result.
    """
    size = len(common) - 2
    count = min(2 << (size // (2 * _USUAL_PIECE)).bit_length(), _MOST_PIECES)
    cuts = [0]
    for piece in range(1, count if size >= 2 * _SMALLEST_PIECE else 1):
        cut = _next_untied(common, tied, max(size * piece // count, min(cuts[-1] + 1, size)))
        cuts += [cut] * (cut < size)
    return np.array([*cuts, size])


@bare_kernel
def _next_untied(common: Ints, tied: int, rank: int) -> int:
    while common[rank] >= tied:
        rank += 1
    return rank


def _sort(keys: Ints) -> None:
    """Halve the keys about their median until each thread has a part."""
    parts = [keys]
    while len(parts) < n_threads() and len(parts[0]) >= 2 * _SMALLEST_PIECE:
        parallel_map(lambda part: part.partition(len(part) // 2), parts)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    parallel_map(np.ndarray.sort, parts)


def _break_all_ties(
    text: Ints, offsets: Ints, reach: int, depth: int, order: Ints, common: Ints, spare: Ints
) -> bool:
    """False if that takes more comparisons than a suffix array would cost."""
    budget, spent = 1 << 62 if len(offsets) else _SUFFIX_ARRAY_COST * len(text), [0]

    def in_piece(span: tuple[int, int]) -> None:
        arrays, left = (
            (order[slice(*span)], common[span[0] :], spare[slice(*span)]),
            budget - sum(spent),
        )
        spent.append(left - _break_ties(text, offsets, reach, depth, *arrays, left))

    parallel_map(in_piece, pairwise(piece_bounds(common, reach).tolist()))
    return sum(spent) <= budget


def _is_repetitive(text: Ints, positions: Ints, reach: int) -> bool:
    """Whether a small sample of contexts already shows many ties."""
    if 4 * len(positions) < len(text):  # A suffix array would mostly sort unwanted positions.
        return False
    sample = positions[:: len(positions) // 512 + 1]
    contexts = text[np.maximum(sample[:, None] - np.arange(1, reach + 1), 0)]
    return len(positions) > 4096 and len(set(map(bytes, contexts))) < 0.9 * len(sample)


@bare_kernel
def _pack(
    text: Ints, positions: Ints, bits: int, reach: int, position_bits: int, keys: Ints
) -> None:
    """Each key holds `reach` symbols of a context, how many of them exist, and the position."""
    symbols = length = read = int64(0)
    for which in range(len(positions)):
        position = int64(positions[which])
        if read + 1 != position:
            if not position - reach <= read < position:
                symbols, length, read = int64(0), int64(0), max(position - reach - 1, 0)
            for skipped in range(read, position - 1):
                symbols, length = _shift_in(symbols, length, text[skipped], bits, reach)
        symbols, length = _shift_in(symbols, length, text[uint64(position - 1)], bits, reach)
        keys[which] = (symbols << _LENGTH_BITS | length) << position_bits | position
        read = position


@bare_kernel
def _pack_apart(
    text: Ints, positions: Ints, bits: int, offsets: Ints, position_bits: int, keys: Ints
) -> None:
    """The same keys, for contexts that do not overlap."""
    for which in range(len(positions)):
        position, symbols, length = int64(positions[which]), int64(0), int64(0)
        for offset in offsets:
            symbol = int64(text[uint64(position - offset)])
            if symbol == GAP:
                break
            symbols, length = symbols << bits | symbol, length + 1
        symbols <<= bits * (len(offsets) - length)
        keys[which] = (symbols << _LENGTH_BITS | length) << position_bits | position


@bare_inline
def _shift_in(symbols: int, length: int, symbol: int, bits: int, reach: int) -> tuple[int, int]:
    if symbol == GAP or reach == 0:
        return 0, 0
    return symbols >> bits | int64(symbol) << bits * (reach - 1), min(length + 1, reach)


@bare_kernel
def _unpack(
    keys: Ints, bits: int, reach: int, position_bits: int, depth: int, order: Ints, common: Ints
) -> None:
    unused_bits, length_mask = 64 - bits * reach, (1 << _LENGTH_BITS) - 1
    per_symbol = 1024 // bits + 1  # Multiplying by this and shifting divides by `bits`.
    for which in range(len(order)):
        order[which] = keys[which] & ((1 << position_bits) - 1)
    for which in range(len(keys) - 1):
        before, key = keys[which] >> position_bits, keys[which + 1] >> position_bits
        same_bits = leading_zeros((before ^ key) >> _LENGTH_BITS) - unused_bits
        length = min(before & length_mask, key & length_mask)
        ended_together = (before == key) & (length < reach)
        common[which + 1] = depth if ended_together else min(same_bits * per_symbol >> 10, length)


@bare_inline
def first_difference(
    text: Ints, one: int, other_text: Ints, other: int, offsets: Ints, known: int, depth: int
) -> int:
    """How far two contexts agree, given that their first `known` symbols do and are no gaps."""
    while known < depth:
        back = offset_at(offsets, known)
        symbol = text[uint64(one - back)]
        if symbol != other_text[uint64(other - back)]:
            break
        if symbol == GAP:
            return depth
        known += 1
    return known


@bare_kernel
def _break_ties(
    text: Ints,
    offsets: Ints,
    reach: int,
    depth: int,
    order: Ints,
    common: Ints,
    spare: Ints,
    budget: int,
) -> int:
    """Merge-sort each group of equal keys, until a `budget` of comparisons is overdrawn.

    Each merge carries the shared lengths along, so no stretch of a context is compared twice.
    Returns what is left of the budget.
    """
    start = 0
    while start < len(order):
        stop = start + 1
        while common[stop] == reach:
            stop += 1
        width = 1
        while width < stop - start:
            for low in range(start, stop - width, 2 * width):
                runs = low, low + width, min(low + 2 * width, stop)
                budget -= _merge(text, offsets, reach, depth, order, common, spare, runs)
                if budget < 0:
                    return budget
            width *= 2
        start = stop
    return budget


@bare_inline
def _merge(
    text: Ints,
    offsets: Ints,
    reach: int,
    depth: int,
    order: Ints,
    common: Ints,
    spare: Ints,
    runs: tuple[int, int, int],
) -> int:
    low, middle, high = runs
    left, right, work = low, middle, 4 * (high - low)
    left_shares = right_shares = reach  # With the context last put out.
    for out in range(low, high):
        take_left = right == high or (left < middle and left_shares >= right_shares)
        shared = left_shares if take_left else right_shares
        if left < middle and right < high and left_shares == right_shares:
            one, other = int64(order[left]), int64(order[right])
            agree = first_difference(text, one, text, other, offsets, shared, depth)
            work += agree - shared
            back = offset_at(offsets, min(agree, depth - 1))
            take_left = agree == depth or text[one - back] < text[other - back]
            left_shares = right_shares = agree
        spare[out] = shared << 32 | int64(order[left if take_left else right])
        if take_left:
            left += 1
            left_shares = int64(common[left])
        else:
            right += 1
            right_shares = int64(common[right])
    for out in range(low, high):
        order[out] = spare[out] & 0xFFFFFFFF
        if out > low:
            common[out] = spare[out] >> 32
    return work


def _by_suffix_array(text: Ints, n_symbols: int, depth: int, positions: Ints, common: Ints) -> Ints:
    from pydivsufsort import divsufsort

    order: Ints = divsufsort((text[::-1] + 1).astype(np.min_scalar_type(n_symbols)))
    order = np.subtract(len(text), order, out=order).astype(np.int32, copy=False)
    shared, wanted = np.empty(len(text) + 1, np.int32), np.zeros(len(text) + 1, np.bool_)
    wanted[positions] = True
    parts = spans(len(text), smallest=_SMALLEST_PIECE)
    shared[order[0]] = 1  # Position 1 has the least context of all, a lone gap.
    parallel_map(lambda span: _note_neighbours(order[span[0] : span[1] + 1], shared), parts)
    parallel_map(lambda span: _shared_lengths(text, depth, *span, shared), parts)
    _keep_wanted(depth, order, wanted, shared, common)
    return order[: len(positions)]


@bare_kernel
def _note_neighbours(order: Ints, before: Ints) -> None:
    for rank in range(1, len(order)):
        before[uint64(order[rank])] = order[rank - 1]


@bare_kernel
def _shared_lengths(text: Ints, depth: int, low: int, high: int, shared: Ints) -> None:
    """Kasai's method: each position's neighbour is replaced by the length that the two share."""
    known = 0
    for position in range(high, low, -1):
        other, known = shared[position], max(known - 1, 0)
        while known < depth and text[position - known - 1] == text[other - known - 1] != GAP:
            known += 1
        ended_together = known < depth and text[position - known - 1] == text[other - known - 1]
        shared[position] = depth if ended_together else known


@bare_kernel
def _keep_wanted(depth: int, order: Ints, wanted: Bools, shared: Ints, common: Ints) -> None:
    kept, least = 0, depth
    for rank in range(len(order)):
        position = order[rank]
        least = min(least, shared[position])
        if wanted[position]:
            order[kept], common[kept] = position, least
            kept, least = kept + 1, depth
