"""A fit in shards: read the data once, part them by prefix, and fit each part on its own.

Where a table of all possible records is small enough, the reading fills it. Otherwise the records
go to scratch files. Only a prefix's condensed subtree comes back from the task that fits it. A task
may run in any process, and may be run again.
"""

import os
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from functools import partial, reduce
from itertools import count
from typing import Any, NamedTuple, TypeVar

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import InputError
from baytree._core.progress import Report
from baytree._core.threads import n_threads, parallel_map
from baytree.context.model import Settings
from baytree.context.prior import tree_prior
from baytree.context.sharded import reading, sampling
from baytree.context.sharded.condensing import Condensed, condense, stump
from baytree.context.sharded.reading import Blocks, BlockSource, Feed, Reading, Stretches, Yield
from baytree.context.sharded.records import Packing
from baytree.context.sharded.sharded_posterior import MAX_SHARDED_TOP, ShardedPosterior
from baytree.context.sharded.spilling import (
    Extents,
    scratch_space,
    size_of,
    sorted_runs,
    split_further,
)
from baytree.context.sharded.stitching import Prefix, joined
from baytree.context.sharded.subtree import (
    bytes_per_record,
    count_symbols,
    row_width,
    weigh_records,
)
from baytree.context.sharded.workspace import Workspace
from baytree.context.tuning import Learn
from baytree.data.symbols import Codebook

Value = TypeVar("Value")

_MOST_TREES, _FEWEST_TREES = MAX_SHARDED_TOP, 10
_CONTEXTS_FOR_TREES, _CONTEXTS_FOR_PREDICTOR, _FEWEST_CONTEXTS = 1 << 17, 1 << 18, 1 << 8
_BYTES_PER_PART = 1 << 30
_SMALLEST_PART, _USUAL_PARTS = 1 << 18, 256
_SMALL_TABLE, _LARGEST_TABLE = 1 << 16, 1 << 27
_MOST_READERS, _THREADS_PER_SOURCE, _MOST_TABLES = 128, 4, 2
_READING_SHARE = 0.3


class Plan(NamedTuple):
    """How to fit each prefix."""

    packing: Packing
    settings: Settings
    most_records: int
    n_trees: int
    contexts_per_observation: float
    room: Workspace


def open_files(
    files: Any, alphabet: Iterable[Hashable] | None, executor: Executor | None
) -> tuple[list[BlockSource], tuple[Hashable, ...]]:
    """Have the workers open each file, and settle one alphabet for all of them."""
    from baytree.io.sequences.streams import SequenceStream

    kinds = (str, os.PathLike, SequenceStream)
    files = [files] if isinstance(files, kinds) or not isinstance(files, Iterable) else list(files)
    if not files or not all(isinstance(file, kinds) for file in files):
        raise InputError("files= takes one or more paths, or streams from io.stream_sequences")
    files = [file if isinstance(file, SequenceStream) else os.path.abspath(file) for file in files]
    declared = None if alphabet is None else Codebook.of(alphabet).symbols
    sources = list(_run([partial(reading.open_file, declared, file) for file in files], executor))
    found = {source.alphabet for source in sources}
    if declared is None and len(found) > 1:
        declared = Codebook.of({symbol for each in found for symbol in each}).symbols
    return sources, declared or found.pop()


def fit_in_shards(
    blocks: Blocks,
    settings: Settings,
    learn: Learn,
    finds_depth: bool,
    scratch: Any,
    executor: Executor | None,
    report: Report,
) -> ShardedPosterior:
    length, is_settled = sum(source.expected_length for source in blocks.sources), not any(learn)
    if finds_depth or (any(learn) and length <= sampling.FIRST_SYMBOLS):
        job = partial(sampling.settings_from_start, blocks, settings, learn, finds_depth)
        [(settings, is_all)] = _run([job], executor)
        settings = (
            sampling.deepened(settings, _usual_parts(length))
            if finds_depth and not is_all
            else settings
        )
        is_settled |= is_all
    packing = _packing(settings, length)
    share = 0.0 if is_settled else sampling.share_to_sample(length, settings.depth)
    with ExitStack() as stack:
        how = Reading(packing, settings.history, share)
        found = _read(
            blocks,
            length,
            how,
            scratch,
            executor,
            stack,
            lambda done: report(_READING_SHARE * done),
        )
        if not is_settled:
            settings = sampling.settings_from_windows(found.samples, settings, learn)
        return _fit_parts(
            found,
            packing,
            blocks.alphabet,
            settings,
            executor,
            lambda done: report(_READING_SHARE + (1 - _READING_SHARE) * done),
        )


def _most_records(packing: Packing) -> int:
    return _BYTES_PER_PART // bytes_per_record(packing)


def _usual_parts(length: int) -> int:
    """Enough to keep many workers busy, and each part near the cache."""
    return min(length // _SMALLEST_PART, _USUAL_PARTS)


def _packing(settings: Settings, length: int) -> Packing:
    """With more parts than usual, if one of the mean size would not fit with ease."""
    m, depth = settings.n_symbols, settings.depth
    usual = Packing.of(m, depth, _usual_parts(length))
    return max(usual, Packing.of(m, depth, 3 * length // (2 * _most_records(usual))))


def _read(
    blocks: Blocks,
    length: int,
    how: Reading,
    scratch: Any,
    executor: Executor | None,
    stack: ExitStack,
    report: Report,
) -> Yield:
    """Any scratch files last until `stack` is closed."""
    n_cells = how.packing.n_buckets << how.packing.record_bits
    by_table = n_cells <= min(max(2 * length, _SMALL_TABLE), _LARGEST_TABLE)
    n_groups = min(len(blocks.sources), _MOST_READERS if executor else n_threads())
    groups = (Blocks(blocks.sources[at::n_groups], blocks.alphabet) for at in range(n_groups))
    shares: list[Any] = [Stretches(group, how.packing) for group in groups]
    if executor is None:
        feed = stack.enter_context(closing(Feed(shares, length, report)))
        n_readers = min(n_threads(), _MOST_TABLES if by_table else _THREADS_PER_SOURCE * n_groups)
        shares = list(map(feed.stretches, range(n_readers)))
    if by_table:
        jobs = [partial(reading.count_records, share, how) for share in shares]
    else:
        space = stack.enter_context(scratch_space(scratch, 0 if executor else len(shares)))
        jobs = [
            partial(reading.spill_records, each, how, space, at) for at, each in enumerate(shares)
        ]
    return reduce(reading.added, _run(jobs, executor))


def _fit_parts(
    found: Yield,
    packing: Packing,
    alphabet: tuple[Hashable, ...],
    settings: Settings,
    executor: Executor | None,
    report: Report,
) -> ShardedPosterior:
    m, most, is_spilled = len(alphabet), _most_records(packing), isinstance(found.buckets, list)
    sizes = [size_of(each) if is_spilled else int(each.sum()) for each in found.buckets]
    if not (total := int(found.short.sum()) + sum(sizes)):
        raise InputError(
            f"no symbol is left to score at depth {settings.depth} with start={settings.start!r}"
        )
    n_parts = np.count_nonzero(sizes) + is_spilled * total // most
    n_trees = int(np.clip(_CONTEXTS_FOR_TREES // (m * n_parts + 1), _FEWEST_TREES, None))
    plan = Plan(
        packing,
        settings,
        most,
        min(n_trees, _MOST_TREES),
        _CONTEXTS_FOR_PREDICTOR / total,
        Workspace(),
    )
    jobs = [  # The largest first, so that all workers finish together.
        partial(
            fit_spilled if is_spilled else fit_counted,
            plan,
            packing.prefix_of(at),
            found.buckets[at],
        )
        for at in np.argsort(sizes)[::-1][: np.count_nonzero(sizes)].tolist()
    ]
    parts = {
        (*packing.short_context(row), m): stump(found.short[row])
        for row in np.flatnonzero(found.short.any(axis=1)).tolist()
    }
    for fitted in _run(jobs, executor, report):
        parts |= fitted
    kept = joined(parts, m)
    del parts
    return ShardedPosterior(kept, alphabet, settings, plan.n_trees)


def fit_counted(plan: Plan, prefix: Prefix, row: Ints) -> dict[Prefix, Condensed]:
    return {prefix: _fit(plan, prefix, *reading.counted_records(plan.packing, row))}


def fit_spilled(plan: Plan, prefix: Prefix, bucket: Sequence[Extents]) -> dict[Prefix, Condensed]:
    runs = sorted_runs(bucket, plan.packing.n_words, plan.most_records, plan.room)
    if size_of(bucket) <= plan.most_records:
        return {prefix: _fit(plan, prefix, next(runs), np.zeros(0, np.int64))}
    parts = split_further(runs, prefix, plan.packing, plan.most_records, bucket[0].spill.folder)
    return {longer: _fit(plan, longer, records, weights) for longer, records, weights in parts}


def _fit(plan: Plan, prefix: Prefix, records: Ints, weights: Ints) -> Condensed:
    settings, m = plan.settings, plan.packing.n_symbols
    prior, counts = (
        tree_prior(m, settings.depth, settings.log_split),
        np.empty(row_width(m), np.int64),
    )
    tree, top = weigh_records(
        records, weights, plan.packing, prior, settings.concentration, plan.room
    )
    size = count_symbols(tree, top, counts)
    if prefix[-1:] == (m,):
        return stump(counts)
    n_contexts = max(round(size * plan.contexts_per_observation), _FEWEST_CONTEXTS)
    return condense(tree, top, len(prefix), plan.n_trees, n_contexts)


def _run(
    jobs: Sequence[Callable[[], Value]],
    executor: Executor | None,
    report: Report = lambda share: None,
) -> Iterator[Value]:
    done = count(1)

    def counted(result: Value) -> Value:
        report(next(done) / len(jobs))
        return result

    if executor is None:
        return iter(parallel_map(lambda job: counted(job()), jobs))
    # Dask takes equal tasks for one, and would answer with an old result or error for a new file.
    return map(counted, executor.map(partial(_on_worker, uuid.uuid4().hex), jobs))


def _on_worker(token: str, job: Callable[[], Value]) -> Value:
    try:
        return job()
    except InputError as error:
        raise InputError(
            f"on a worker, which must find each file at the same path: {error}"
        ) from None
