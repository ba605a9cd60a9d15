"""The tasks of a sharded fit. Each reads its own sources, and may run in any process.

A prefix is the most recent few symbols of a context, read oldest first as a number in base m.
A shard is a range of prefixes.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.casts import int64, uint32, uint64
from baytree._core.jit import bare_kernel
from baytree._core.slicing import slices
from baytree.context.index.counts import count_symbols
from baytree.context.index.nodes import build_index, check_length, scored_positions, text_type
from baytree.context.index.windows import count_windows, n_windows, new_tally
from baytree.context.model import Model, Settings
from baytree.context.sharded.stitching import Stumps, model_of_windows, stumps_of
from baytree.context.tuning import Learn, with_learned_priors
from baytree.data.symbols import GAP, Sequences

_BLOCK = 1 << 22
_SYMBOLS_FOR_PRIORS = 8_000_000


class BlockSource(NamedTuple):
    """Blocks of codes that run on from one another, and can be read again and again."""

    blocks: Iterable[Ints]
    alphabet: tuple[Hashable, ...]


class Plan(NamedTuple):
    sources: Sequence[BlockSource]
    alphabet: tuple[Hashable, ...]
    settings: Settings
    prefix_length: int = 0
    n_best: int = 0


def open_file(alphabet: tuple[Hashable, ...] | None, file: Any) -> BlockSource:
    from baytree.io.sequences.streams import SequenceStream, stream_sequences

    stream = file if isinstance(file, SequenceStream) else stream_sequences(file, alphabet=alphabet)
    return BlockSource(replace(stream, block_size=min(stream.block_size, _BLOCK)), stream.alphabet)


def _stretches(plan: Plan) -> Iterator[tuple[Ints, int]]:
    """Texts that start with a gap and the past that they need, and where the new part begins."""
    depth, dtype = plan.settings.depth, text_type(len(plan.alphabet))
    for source in plan.sources:
        past = np.zeros(0, dtype)
        for block in source.blocks:
            as_read = Sequences(block, np.array([0, len(block)]), source.alphabet)
            codes = as_read.recode(plan.alphabet).codes
            for part in slices(len(codes), budget=_BLOCK):
                text = np.concatenate([np.full(1, GAP, dtype), past, codes[part]])
                yield text, 1 + len(past)
                past = text[max(len(text) - depth, 1) :]


def learn_priors(learn: Learn, plan: Plan) -> Settings:
    """The settings that a fit in memory would learn from the start of the data."""
    parts, room = [np.full(1, GAP, text_type(len(plan.alphabet)))], _SYMBOLS_FOR_PRIORS
    for text, first in _stretches(plan):
        part = text[first if first > 1 else 0 :]  # A source's first stretch keeps its gap.
        parts.append(part[:room])
        if (room := room - len(part)) <= 0:
            break
    text = np.concatenate(parts)
    if not len(scored_positions(text, plan.settings.history)):
        return plan.settings
    return with_learned_priors(Model.of_text(text, plan.settings), learn).settings


def count_table(depth: int, history: int, plan: Plan) -> Ints:
    """How often each window occurs, in the narrowest type. Tables of different sources add."""
    tally = new_tally(n_windows(len(plan.alphabet), depth), with_positions=False)
    for text, first in _stretches(plan):
        count_windows(text, first, len(plan.alphabet), depth, history, tally)
    return tally.counts()


def stumps_from_table(plan: Plan, shard: tuple[int, list[Ints]]) -> list[Stumps]:
    """Takes a shard's first prefix, and its (older symbols, prefix, symbol) cells by length."""
    m, depth, (first_prefix, levels) = len(plan.alphabet), plan.settings.depth, shard
    counts = np.concatenate([level[level > 0] for level in levels])
    if not len(counts):
        return []
    windows, done = np.full((len(counts), depth + 1), GAP, text_type(m)), 0
    for length, level in enumerate(levels):
        older, prefix, symbol = np.nonzero(level)
        numbers = (older * m**plan.prefix_length + prefix + first_prefix) * m + symbol
        _spell(numbers, m, length + 1, windows[done : done + len(numbers)])
        done += len(numbers)
    model = model_of_windows(windows, counts, plan.settings)[0]
    return [stumps_of(model, plan.prefix_length, plan.n_best)]


@bare_kernel
def _spell(numbers: Ints, n_symbols: int, length: int, windows: Ints) -> None:
    for back in range(length):
        for row in range(len(numbers)):
            number, base = uint32(numbers[row]), uint32(n_symbols)
            numbers[row], windows[row, windows.shape[1] - 1 - back] = number // base, number % base


def stumps_from_text(plan: Plan, shard: tuple[int, int]) -> list[Stumps]:
    """Read all the sources, and index the observations whose prefix lies in the shard."""
    settings, texts, positions, length = plan.settings, [], [], 0
    for text, first in _stretches(plan):
        found, kept = np.empty(len(text), np.int32), np.empty(2 * len(text), text.dtype)
        n_found = _find(
            text, first, len(plan.alphabet), settings.history, plan.prefix_length, shard, found
        )
        n_kept = _copy_contexts(text, settings.depth, found[:n_found], kept)
        check_length(length + n_kept)
        texts.append(kept[:n_kept].copy())
        positions.append(found[:n_found] + length)
        length += n_kept
    if not length:
        return []
    text, found = np.concatenate(texts), np.concatenate(positions)
    del texts, positions
    index, placed = build_index(text, settings.n_symbols, settings.depth, found)
    model = Model(index, count_symbols(index, placed), settings)
    del found, placed
    return [stumps_of(model, plan.prefix_length, plan.n_best)]


@bare_kernel
def _find(
    text: Ints,
    first: int,
    n_symbols: int,
    history: int,
    prefix_length: int,
    shard: tuple[int, int],
    found: Ints,
) -> int:
    n_prefixes = 1
    for _ in range(prefix_length):
        n_prefixes *= n_symbols
    prefix = run = n_found = 0
    for position in range(len(text)):
        symbol = int64(text[position])
        if symbol == GAP:
            prefix = run = 0
            continue
        found[uint64(n_found)] = position
        is_scored = (run >= history) & (position >= first)
        n_found += is_scored & (shard[0] <= prefix) & (prefix < shard[1])
        oldest = int64(text[uint64(position - prefix_length)]) if run >= prefix_length else 0
        prefix, run = prefix * n_symbols + (symbol - oldest * n_prefixes), run + 1
    return n_found


@bare_kernel
def _copy_contexts(text: Ints, depth: int, positions: Ints, kept: Ints) -> int:
    """Copy the windows that end at `positions`, overlaps only once, and point `positions` there."""
    copied, length = -1, 0
    for which in range(len(positions)):
        start = max(positions[which] - depth, 0)
        if start > copied:
            kept[length], length, copied = GAP, length + 1, start
        for offset in range(positions[which] + 1 - copied):
            kept[uint64(length + offset)] = text[uint64(copied + offset)]
        length += positions[which] + 1 - copied
        copied, positions[which] = positions[which] + 1, length - 1
    return length
