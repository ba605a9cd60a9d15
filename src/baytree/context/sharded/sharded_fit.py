"""A fit in shards, for data whose index would not fit in one process.

Where a table of all windows is small enough, one pass over each source fills it, and the shards
are slices of it. Otherwise one pass weighs the prefixes, and each shard reads the sources itself.
"""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import InputError
from baytree._core.interrupts import interruptible
from baytree._core.progress import Report
from baytree._core.stored import require, require_array
from baytree.context.index.nodes import MAX_LENGTH
from baytree.context.index.windows import n_windows
from baytree.context.model import Settings
from baytree.context.sharded import tasks
from baytree.context.sharded.stitching import MAX_SHARDED_TOP, Stumps, joined, stitch
from baytree.context.sharded.tasks import BlockSource, Plan
from baytree.context.trees.symbol_posterior import SymbolPosterior
from baytree.context.tuning import Learn
from baytree.data.symbols import GAP, Codebook

Item = TypeVar("Item")
Value = TypeVar("Value")

_LARGEST_TABLE = 100_000_000
_CELLS_PER_SHARD = 1 << 21
_SYMBOLS_PER_SHARD = 1 << 24
_FEWEST_SHARDS = 8
_MOST_PREFIXES = 1 << 16
_MOST_COUNTERS = 128
_FEWEST_TREES = 10
_WINDOWS_PER_KEPT_TREE = 32


class ShardedPosterior(SymbolPosterior):
    """The exact evidence and best trees of a fit from files, which keeps no index of the data.

    It has `alphabet`, `depth`, `n_observations`, `log_evidence`, `map_tree` and `top`. To predict
    with it, use a tree's `chain`.
    """

    def __init__(
        self, kept: Stumps, alphabet: tuple[Hashable, ...], settings: Settings, most_trees: int
    ) -> None:
        super().__init__(alphabet, settings)
        self._most_trees = most_trees
        self._kept, self._model = kept, stitch(kept, settings)
        self.log_evidence = self._model.tree_law.log_evidence

    def _state(self) -> dict[str, Any]:
        return super()._state() | self._kept._asdict() | {"most_trees": self._most_trees}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        kept = Stumps(*(state[field] for field in Stumps._fields))
        settings, size = cls._settings_in(state), len(kept.counts)
        m, depth = settings.n_symbols, settings.depth
        require_array(kept.windows, "windows", "i", size, depth + 1, low=GAP, high=m - 1)
        require_array(kept.counts, "counts", "iu", size, low=1)
        require_array(kept.stump_depth, "stump_depth", "i", size, low=0, high=depth)
        require_array(kept.log_ratio, "log_ratio", "f", size, low=-np.inf)
        require_array(kept.log_best, "log_best", "f", size, low=-np.inf)
        require(size and (kept.windows[:, -1] != GAP).all(), "each window ends in a symbol")
        return cls(kept, state["alphabet"], settings, state["most_trees"])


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
    sources = list(_run(partial(tasks.open_file, declared), files, executor))
    found = {source.alphabet for source in sources}
    if declared is None and len(found) > 1:
        declared = Codebook.of({symbol for each in found for symbol in each}).symbols
    return sources, declared or found.pop()


def fit_in_shards(
    plan: Plan, learn: Learn, executor: Executor | None, report: Report
) -> ShardedPosterior:
    if any(learn):
        [settings] = _run(partial(tasks.learn_priors, learn), [plan], executor)
        plan = plan._replace(settings=settings)
    by_table = n_windows(len(plan.alphabet), plan.settings.depth) <= _largest_table(plan)
    length, n_shards, shard_list = (_by_table if by_table else _by_text)(plan, executor)
    # With very many prefixes, each keeps fewer trees, so that they still fit in one index.
    room = MAX_LENGTH // (_WINDOWS_PER_KEPT_TREE * (plan.settings.depth + 2))
    n_best = min(max(room // len(plan.alphabet) ** length, _FEWEST_TREES), MAX_SHARDED_TOP)
    plan = plan._replace(prefix_length=length, n_best=n_best)
    task: Callable[[Any], list[Stumps]] = (
        partial(tasks.stumps_from_table, plan._replace(sources=()))
        if by_table
        else partial(tasks.stumps_from_text, plan)
    )
    parts: list[Stumps] = []
    for done, result in enumerate(_run(task, shard_list, executor), 1):
        parts += result
        report(done / n_shards)
    if not parts:
        raise InputError(
            f"no symbol is left to score at depth {plan.settings.depth} with "
            f"start={plan.settings.start!r}"
        )
    return ShardedPosterior(joined(parts), plan.alphabet, plan.settings, n_best)


def _largest_table(plan: Plan) -> int:
    """A table is worth filling only if the data are not much shorter than it."""
    size = 0
    for source in plan.sources:
        if isinstance(source.blocks, list):
            size += sum(map(len, source.blocks))
        elif os.path.isfile(path := getattr(source.blocks, "path", "")):
            size += 4 * os.path.getsize(path)  # It may be compressed.
        else:
            return _LARGEST_TABLE
    return min(max(size, _MOST_PREFIXES), _LARGEST_TABLE)


def _by_table(plan: Plan, executor: Executor | None) -> tuple[int, int, Iterable[Any]]:
    """Like `_by_text`, returns the length of the prefixes, the number of shards, and the shards."""
    m, depth = len(plan.alphabet), plan.settings.depth
    table = _count(plan, depth, plan.settings.history, executor)
    n_shards, length = max(len(table) // _CELLS_PER_SHARD, _FEWEST_SHARDS), 0
    while length < depth and m**length < n_shards and m > 1:
        length += 1
    length = max(length, min(depth, 1))
    levels = np.split(table, [n_windows(m, shorter) for shorter in range(depth)])
    levels = [level.reshape(-1, min(m**length, len(level) // m), m) for level in levels]
    ranges = _ranges(np.ones(m**length, np.int64), max(m**length // n_shards, 1))
    pieces = ((low, [level[:, low:high] for level in levels]) for low, high in ranges)
    return length, len(ranges), pieces


def _by_text(plan: Plan, executor: Executor | None) -> tuple[int, int, Iterable[Any]]:
    m, depth, longest = len(plan.alphabet), plan.settings.depth, 1
    while longest < min(depth, 16) and m ** (longest + 1) <= _MOST_PREFIXES:
        longest += 1
    # A window is the prefix of the symbol after it. Those cut short by a gap weigh on prefix 0.
    table = _count(plan, longest - 1, 0, executor).astype(np.int64)
    total, weights = int(table.sum()), table[-(m**longest) :]
    weights[0] += table[: -(m**longest)].sum()
    size = _SYMBOLS_PER_SHARD
    if total > MAX_LENGTH // 2:  # A shard's own text must stay within the limit of one index.
        size = min(size, MAX_LENGTH * 3 // 4 // (depth + 2))
    for length in range(1, longest + 1):
        loads = weights.reshape(-1, m**length).sum(axis=0)
        if loads.max() <= size and len(loads) >= _FEWEST_SHARDS:
            break
    ranges = _ranges(loads, min(size, total * 9 // (8 * _FEWEST_SHARDS)))
    return length, len(ranges), ranges


def _count(plan: Plan, depth: int, history: int, executor: Executor | None) -> Ints:
    n_tasks = min(len(plan.sources), _MOST_COUNTERS if executor else 1)
    parts = [plan._replace(sources=plan.sources[task::n_tasks]) for task in range(n_tasks)]
    tables = _run(partial(tasks.count_table, depth, history), parts, executor)
    if n_tasks == 1:
        return next(tables)
    total = next(tables).astype(np.int64)
    for table in tables:
        total += table
    return total.astype(np.uint32) if total.max() < 2**32 else total


def _ranges(loads: Ints, size: int) -> Sequence[tuple[int, int]]:
    """Cut the prefixes into consecutive ranges, each within `size` unless one prefix is not."""
    cuts, held = [0], 0
    for prefix, load in enumerate(loads.tolist()):
        if held and load and held + load > size:
            cuts.append(prefix)
            held = 0
        held += load
    return list(pairwise([*cuts, len(loads)]))


def _run(
    task: Callable[[Item], Value], items: Iterable[Item], executor: Executor | None
) -> Iterator[Value]:
    """Without an executor, run one task at a time, since that is what bounds the memory."""
    if executor is None:
        return (interruptible(partial(task, item)) for item in items)
    return executor.map(partial(_on_worker, task), list(items))


def _on_worker(task: Callable[[Item], Value], item: Item) -> Value:
    try:
        return task(item)
    except (InputError, OSError) as error:
        raise InputError(
            f"on a worker, which must find each file at the same path: {error}"
        ) from None
