"""Predict symbols one at a time, averaged over all trees, and learn from each."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.progress import Report
from baytree._core.slicing import WORK_PER_SLICE, slices
from baytree.context.index import symbol_rows
from baytree.context.index.counts import copy_counts, draw_from_urn, urn_mass
from baytree.context.index.nodes import UNSEEN, Index, enlarged, with_text
from baytree.context.index.symbol_rows import Rows, add, get, has_room, span, symbol_in
from baytree.context.prediction.path import (
    Path,
    find_path,
    insert,
    new_path,
    retract,
    reweigh,
    room_for,
)
from baytree.context.prior import TreePrior, tree_prior
from baytree.data.symbols import GAP

if TYPE_CHECKING:
    from baytree.context.model import Settings


class Learner(NamedTuple):
    index: Index  # type: ignore[assignment]
    prior: TreePrior
    log_ratio: Floats
    counts: Rows
    concentration: float
    history: int  # A symbol is scored if at least this many precede it.


class Outputs(NamedTuple):
    """One row for each symbol taken in. All but `surprise` may have no rows, if not wanted."""

    surprise: Floats
    laws: Floats
    guesses: Ints  # The most probable symbol.
    uniforms: Floats  # Two to a row: symbols are then drawn instead of read.
    sources: Ints  # What `insert` returned, for undoing it.


def new_outputs(
    size: int, n_symbols: int, *, laws: bool = False, guesses: bool = False, undo: bool = False
) -> Outputs:
    return Outputs(
        np.empty(size),
        np.empty((size if laws else int(guesses), n_symbols)),  # Guesses reuse one row.
        np.empty(size * guesses, np.int32),
        np.empty((0, 2)),
        np.empty(size * undo, np.int32),
    )


def copied(learner: Learner, new_nodes: int) -> Learner:
    """An independent copy, with room for more nodes."""
    n_nodes = learner.index.n_nodes + new_nodes
    return learner._replace(
        index=enlarged(learner.index, n_nodes),
        log_ratio=symbol_rows.padded(learner.log_ratio, n_nodes),
        counts=symbol_rows.enlarged(learner.counts, n_nodes),
    )


def _grown(learner: Learner) -> Learner:
    return copied(learner, learner.index.n_nodes // 4 + 64)


def empty_learner(text: Ints, settings: "Settings") -> Learner:
    """A learner over `text` that has seen none of it."""
    m, depth = settings.n_symbols, settings.depth
    children, filled = symbol_rows.empty_rows(2, m + 1, m, 0, np.int32), np.array([2, 2, len(text)])
    depths, positions = np.array([depth, 0], np.int16), np.zeros(2, np.int32)
    return Learner(
        Index(m, depth, text, depths, positions, children, filled),
        tree_prior(m, depth, settings.log_split),
        np.zeros(2),
        symbol_rows.empty_rows(2, m, m, 0, np.int32),
        settings.concentration,
        settings.history,
    )


def take_in(learner: Learner, codes: Ints, outputs: Outputs, report: Report) -> Learner:
    """Append `codes` to the text and learn them. The learner given is spent; use the new one."""
    return learn_positions(*_extended(learner, codes), outputs, report)


def _extended(learner: Learner, codes: Ints) -> tuple[Learner, Ints]:
    positions = np.arange(learner.index.length, learner.index.length + len(codes), dtype=np.int32)
    return learner._replace(index=with_text(learner.index, codes)), positions


def learn_positions(learner: Learner, positions: Ints, outputs: Outputs, report: Report) -> Learner:
    """Learn the symbols at new `positions` (int32) of the text, in the order given."""
    path = new_path(learner.prior.depth)
    for part in slices(len(positions), _work_each(learner, outputs), report=report):
        done = part.start
        while (done := _learn(learner, positions, done, part.stop, path, outputs)) < part.stop:
            learner = _grown(learner)
    return learner


def score_each(learner: Learner, codes: Ints, starts: Ints) -> Floats:
    """The surprise of each symbol, learning within each sequence but not from one to the next.

    Sequence i is ``codes[starts[i]:starts[i + 1]]``, and begins with a gap. The learner is spent.
    """
    original = learner.log_ratio[: learner.index.n_nodes].copy()
    learner, positions = _extended(learner, codes)
    outputs = new_outputs(len(codes), learner.index.n_symbols, undo=True)
    path, step = new_path(learner.prior.depth), WORK_PER_SLICE // _work_each(learner, outputs) + 1
    cursor = np.zeros(3, np.int64)
    while cursor[0] < len(codes):
        if not _learn_and_forget(learner, original, positions, starts, cursor, step, path, outputs):
            learner = _grown(learner)
    return outputs.surprise


def _work_each(learner: Learner, outputs: Outputs) -> int:
    whole_rows = len(outputs.laws) or len(outputs.uniforms)
    return 4 * (learner.prior.depth + 8 + learner.index.n_symbols * bool(whole_rows))


def next_law(learner: Learner, text: Ints, position: int) -> Floats:
    """The law of the symbol at `position` of a text that starts with a gap."""
    law = np.empty(learner.index.n_symbols)
    _predict(learner, text, position, new_path(learner.prior.depth), law)
    return law


@bare_kernel
def _predict(learner: Learner, text: Ints, position: int, path: Path, law: Floats) -> None:
    length = find_path(learner.index, learner.prior, learner.log_ratio, text, position, path)
    _fall_back(learner, _history(learner, text, position), path, length)
    _mix_laws(learner, path, length, law)


@bare_kernel
def _learn(
    learner: Learner, positions: Ints, start: int, stop: int, path: Path, outputs: Outputs
) -> int:
    """Take in rows `start` to `stop`. Returns where it got to, which is less if room ran out."""
    index, counts = learner.index, learner.counts
    for row in range(start, stop):
        position = int64(positions[row])
        run = _history(learner, index.text, position)
        length = find_path(index, learner.prior, learner.log_ratio, index.text, position, path)
        if not (room_for(index, path, length) and has_room(counts, path.node, length)):
            return row
        _fall_back(learner, run, path, length)
        if len(outputs.laws):
            law = outputs.laws[min(row, len(outputs.laws) - 1)]
            _mix_laws(learner, path, length, law)
            if len(outputs.guesses):
                outputs.guesses[row] = _most_probable(law)
        if len(outputs.uniforms):
            index.text[position] = _draw(learner, path, length, outputs.uniforms[row])
        symbol = int64(index.text[position])
        if symbol == GAP or run < learner.history:
            outputs.surprise[row] = np.nan
            continue
        for step in range(length):
            node = path.node[step]
            seen = get(counts, node, symbol) if node > 0 else index.text[~node] == symbol
            mass = urn_mass(index, counts, node, learner.concentration)
            path.chance[step] = (seen + learner.concentration) / mass
        outputs.surprise[row] = -math.log(reweigh(path, length, 1.0 / index.n_symbols))
        source = insert(index, learner.log_ratio, position, path, length)
        if source != UNSEEN:
            copy_counts(index, counts, source, counts, path.node[length - 1])
        for step in range(length):
            add(counts, path.node[step], symbol, 1)
        if len(outputs.sources):
            outputs.sources[row] = source
    return stop


@bare_kernel
def _learn_and_forget(
    learner: Learner,
    original: Floats,
    positions: Ints,
    starts: Ints,
    cursor: Ints,
    budget: int,
    path: Path,
    outputs: Outputs,
) -> bool:
    """`cursor` holds the next row to learn, its sequence, and how many rows are left to forget."""
    while budget > 0 and cursor[0] < len(positions):
        row, start, stop = cursor[0], starts[cursor[1]], starts[cursor[1] + 1]
        if cursor[2]:
            cursor[2] -= 1
            row, budget = start + cursor[2], budget - 1
            if not np.isnan(outputs.surprise[row]):
                _forget(learner, original, int64(positions[row]), path, outputs.sources[row])
            cursor[1] += cursor[2] == 0
        else:
            goal = min(stop, row + budget)
            cursor[0] = _learn(learner, positions, row, goal, path, outputs)
            if cursor[0] < goal:
                return False
            cursor[2], budget = (stop - start) * (goal == stop), budget - (goal - row)
    return True


@bare_inline
def _forget(learner: Learner, original: Floats, position: int, path: Path, source: int) -> None:
    index = learner.index
    length = find_path(index, learner.prior, learner.log_ratio, index.text, position, path)
    for step in range(retract(index, position, path, length, source)):
        node = path.node[step]
        add(learner.counts, node, int64(index.text[position]), -1)
        if node < len(original):
            learner.log_ratio[node] = original[node]


@bare_inline
def _history(learner: Learner, text: Ints, position: int) -> int:
    """How many symbols precede `position`, up to the number that scoring needs."""
    run = 0
    while run < learner.history and text[position - run - 1] != GAP:
        run += 1
    return run


@bare_inline
def _fall_back(learner: Learner, run: int, path: Path, length: int) -> None:
    """Without markers, a history that runs out is served by the longest context that it has."""
    if run < learner.history and path.depth[length - 1] == run:
        path.stop[length - 1], path.go_on[length - 1] = 1.0, 0.0


@bare_inline
def _mix_laws(learner: Learner, path: Path, length: int, law: Floats) -> None:
    for symbol in range(len(law)):
        law[symbol] = 0.0
    reach, floor = 1.0, 0.0
    for step in range(length):
        node = path.node[step]
        mass = urn_mass(learner.index, learner.counts, node, learner.concentration)
        share = reach * path.stop[step] / mass
        reach, floor = reach * path.go_on[step], floor + share * learner.concentration
        if node < 0:
            law[learner.index.text[~node]] += share
            continue
        start, stop = span(learner.counts, node)
        for slot in range(start, stop):
            law[symbol_in(learner.counts, node, slot)] += share * learner.counts.values[slot]
    floor += reach / len(law)
    for symbol in range(len(law)):
        law[symbol] += floor


@bare_inline
def _most_probable(law: Floats) -> int:
    best = 0
    for symbol in range(len(law)):
        best = symbol if law[symbol] > law[best] else best
    return best


@bare_inline
def _draw(learner: Learner, path: Path, length: int, uniforms: Floats) -> int:
    """Pick a leaf on the path, and then a ball from its Polya urn."""
    n_symbols, step, reach = learner.index.n_symbols, 0, path.go_on[0]
    while step < length and uniforms[0] < reach:
        step += 1
        reach *= path.go_on[min(step, length - 1)]
    if step == length:
        return int(uniforms[1] * n_symbols)
    node = path.node[step]
    return draw_from_urn(learner.index, learner.counts, node, learner.concentration, uniforms[1])
