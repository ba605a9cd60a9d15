"""Predict symbols one at a time, averaged over all trees, and learn from each."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.progress import Report
from baytree._core.slicing import slices
from baytree.context.index import symbol_rows
from baytree.context.index.counts import copy_counts, draw_from_urn, urn_mass
from baytree.context.index.nodes import UNSEEN, Index, enlarged, with_text
from baytree.context.index.sorting import offset_at
from baytree.context.index.symbol_rows import Rows, add, get, has_room, span, symbol_in
from baytree.context.prediction.path import (
    Path,
    find_path,
    insert,
    new_path,
    reweigh,
    room_for,
)
from baytree.context.prior import TreePrior, tree_prior
from baytree.data.symbols import GAP

if TYPE_CHECKING:
    from baytree.context.model import Settings

EVERYWHERE = np.zeros(0, np.int32)
"""In place of a list of the places in a text at which to predict."""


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


def new_outputs(size: int, n_symbols: int, *, laws: bool = False, guesses: bool = False) -> Outputs:
    return Outputs(
        np.empty(size),
        np.empty((size if laws else int(guesses), n_symbols)),  # Guesses reuse one row.
        np.empty(size * guesses, np.int32),
        np.empty((0, 2)),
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
        Index(m, depth, text, depths, positions, children, filled, m),
        tree_prior(m, depth, settings.log_split),
        np.zeros(2),
        symbol_rows.empty_rows(2, m, m, 0, np.int32),
        settings.concentration,
        settings.history,
    )


def take_in(
    learner: Learner, codes: Ints, outputs: Outputs, report: Report, places: Ints | None = None
) -> Learner:
    """Append `codes` to the text and learn them, or just those at `places`.

    The learner given is spent; use the new one.
    """
    places = np.arange(len(codes), dtype=np.int32) if places is None else places
    positions = places + np.int32(learner.index.length)
    learner = learner._replace(index=with_text(learner.index, codes))
    return learn_positions(learner, positions, outputs, report)


def learn_positions(learner: Learner, positions: Ints, outputs: Outputs, report: Report) -> Learner:
    """Learn the symbols at new `positions` (int32) of the text, in the order given."""
    path = new_path(learner.prior.depth)
    for part in slices(len(positions), work_each(learner, outputs), report=report):
        done = part.start
        while (done := _learn(learner, positions, done, part.stop, path, outputs)) < part.stop:
            learner = _grown(learner)
    return learner


def work_each(learner: Learner, outputs: Outputs) -> int:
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
    fall_back(learner, run_before(learner, text, position), path, length)
    mix_laws(learner, path, length, law)


@bare_kernel
def _learn(
    learner: Learner, positions: Ints, start: int, stop: int, path: Path, outputs: Outputs
) -> int:
    """Take in rows `start` to `stop`. Returns where it got to, which is less if room ran out."""
    index, counts = learner.index, learner.counts
    for row in range(start, stop):
        position = int64(positions[row])
        run = run_before(learner, index.text, position)
        length = find_path(index, learner.prior, learner.log_ratio, index.text, position, path)
        if not (room_for(index, path, length) and has_room(counts, path.node, length)):
            return row
        fall_back(learner, run, path, length)
        if len(outputs.laws):
            law = outputs.laws[min(row, len(outputs.laws) - 1)]
            mix_laws(learner, path, length, law)
            if len(outputs.guesses):
                outputs.guesses[row] = most_probable(law)
        if len(outputs.uniforms):
            index.text[position] = _draw(learner, path, length, outputs.uniforms[row])
        symbol = int64(index.text[position])
        if symbol == GAP or run < learner.history:
            outputs.surprise[row] = np.nan
            continue
        for step in range(length):
            node = path.node[step]
            mass = urn_mass(index, counts, node, learner.concentration)
            path.chance[step] = (count_at(learner, node, symbol) + learner.concentration) / mass
        outputs.surprise[row] = -math.log(reweigh(path, length, 1.0 / index.n_symbols))
        source = insert(index, learner.log_ratio, position, path, length)
        if source != UNSEEN:
            copy_counts(index, counts, source, counts, path.node[length - 1])
        for step in range(length):
            add(counts, path.node[step], symbol, 1)
    return stop


@bare_inline
def count_at(learner: Learner, node: int, symbol: int) -> int:
    if node < 0:
        return int64(learner.index.text[~node] == symbol)
    return get(learner.counts, node, symbol)


@bare_inline
def run_before(learner: Learner, text: Ints, position: int) -> int:
    """How long the context of `position` is, up to the number that scoring needs."""
    run, offsets = 0, learner.index.offsets
    while run < learner.history and text[position - offset_at(offsets, run)] != GAP:
        run += 1
    return run


@bare_inline
def fall_back(learner: Learner, run: int, path: Path, length: int) -> None:
    """Without markers, a history that runs out is served by the longest context that it has."""
    if run < learner.history and path.depth[length - 1] == run:
        path.stop[length - 1], path.go_on[length - 1] = 1.0, 0.0


@bare_inline
def mix_laws(learner: Learner, path: Path, length: int, law: Floats) -> None:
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
def most_probable(law: Floats) -> int:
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
