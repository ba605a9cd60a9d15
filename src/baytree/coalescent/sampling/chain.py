"""One Markov chain over the topology, the heights and any parameters that were not given."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.progress import Report
from baytree._core.slicing import CELLS_PER_BLOCK, slices
from baytree.coalescent.greedy.rate1 import rate1
from baytree.coalescent.linkages import layout
from baytree.coalescent.model.lbfgs import maximise
from baytree.coalescent.model.learning import LogPosterior, parts_to_learn
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.sampling import live_tree, moves
from baytree.coalescent.sampling.partials import Leaves, leaves_of, make_partials
from baytree.coalescent.sampling.rescaling import Rescaler
from baytree.smc.checks import room_for

_FRIENDS = 12
_JOINS_PER_TRY = 4


class Draw(NamedTuple):
    children: Ints
    point: Floats  # The logarithms of the waits and parameters, as in `LogPosterior`
    log_likelihood: float


@dataclass(frozen=True)
class ChainState:
    """All that a chain needs to go on, here or in another process."""

    draw: Draw
    order: Ints  # Of the rows, in a sweep
    steps: Floats  # Of the `Rescaler`
    age: int  # Draws so far
    rng: np.random.Generator


class TreeSampler:
    """What the chains over one table share."""

    def __init__(self, modelled: ModelledTable) -> None:
        self.modelled, self.parts = modelled, parts_to_learn(modelled, True)
        self.target = LogPosterior(modelled, np.empty((modelled.n_rows - 1, 2), int), self.parts)
        own_rates = "rates" in self.parts and not modelled.mutation_given
        self.leaves = leaves_of(modelled, own_rates=own_rates)
        room_for(
            live_tree.n_messages(modelled.n_rows) * self.leaves.cells.shape[1],
            "the messages of a chain",
            "use fewer rows or columns",
        )
        self.rescaler = Rescaler(self.target, self.leaves)
        self.mix = moves.FOR_ALIGNMENTS if modelled.is_alignment else moves.FOR_TABLES
        self.friends = _nearest_rows(self.leaves)

    def start(self, rng: np.random.Generator, report: Report) -> ChainState:
        """A greedy tree on reweighted columns: chains begin apart, but not far from the data."""
        modelled = self.modelled
        weights = rng.exponential(size=modelled.n_columns)
        children, _ = rate1(modelled, weights=weights, report=lambda _: report(0.0))
        target = LogPosterior(modelled, children, self.parts)
        point = maximise(
            target, target.start, most_calls=10, tolerance=1.0, report=lambda _: report(0.0)
        )
        steps = self.rescaler.first_steps(modelled.n_rows)
        return ChainState(Draw(children, point, np.nan), _leaf_order(children), steps, 0, rng)

    def advance(
        self, chain: ChainState, *, n_kept: int, stride: int, report: Report
    ) -> tuple[ChainState, list[Draw]]:
        """Make `n_kept` times `stride` more draws, and keep the last of each `stride`."""
        leaves, n_rows, rng = self.leaves, self.modelled.n_rows, chain.rng
        n_messages, one_rate = live_tree.n_messages(n_rows), self.rescaler.one_rate
        partials = make_partials(leaves, n_messages, one_rate=one_rate)
        powers = np.stack([leaves.powers, np.zeros_like(leaves.powers)])
        work_each = moves.N_TRIES * (_JOINS_PER_TRY * (50 + leaves.cells.shape[1]) + n_rows // 8)
        batch = next(slices(n_rows, work_each)).stop, moves.N_TRIES, moves.N_UNIFORMS
        children, point = chain.draw.children, chain.draw.point
        order, steps, kept, n_draws = chain.order, chain.steps.copy(), [], n_kept * stride
        for done in range(1, n_draws + 1):
            # Tuning dies away, so that the chain still tends to the posterior.
            age = chain.age + done
            order = _leaf_order(children) if age.bit_count() == 1 else order
            point, fit = self.rescaler.move(partials, children, point, steps, age**-0.6, rng)
            if done % stride == 0:
                kept.append(Draw(children.astype(np.int32), point, fit + leaves.log_constant))
            tree = live_tree.plant(children, np.exp(point[: n_rows - 1]).cumsum(), order, powers)
            place, node = 0, int(order[0])
            while place < n_rows:
                place, node = moves.move_subtrees(
                    tree, partials, self.mix, self.friends, place, node, rng.random(batch)
                )
                report((done - 1 + place / n_rows) / n_draws)
            children, heights = live_tree.in_order(tree)
            waits = np.maximum(np.diff(heights, prepend=0.0), 1e-300)
            point = np.append(np.log(waits), point[n_rows - 1 :])
        draw = Draw(children, point, np.nan)
        return replace(chain, draw=draw, order=order, steps=steps, age=chain.age + n_draws), kept


def _leaf_order(children: Ints) -> Ints:
    return np.argsort(layout(children)[1][: len(children) + 1])


def _nearest_rows(leaves: Leaves) -> Ints:
    """Some rows like each row. They only guide proposals, so a rough distance will do."""
    n_rows, width = leaves.cells.shape
    n_numeric = (width - len(leaves.equilibrium)) // 2
    columns = [n_numeric + np.arange(count) for count in np.diff(leaves.starts)]
    powers = leaves.powers[np.concatenate([np.arange(n_numeric), *columns])]
    states = (leaves.cells[:, 2 * n_numeric :] - 1) * leaves.equilibrium
    points = np.hstack([leaves.cells[:, :n_numeric], states]) * np.sqrt(np.abs(powers))
    norms, count = np.square(points).sum(axis=1), min(_FRIENDS, n_rows - 1)
    friends, rng = np.empty((n_rows, count), np.int64), np.random.default_rng(0)
    for rows in slices(n_rows, n_rows, budget=CELLS_PER_BLOCK):
        distances = norms - 2 * points[rows] @ points.T
        distances += 1e-6 * rng.random(distances.shape)  # Chance settles ties, and not rounding.
        np.fill_diagonal(distances[:, rows], np.inf)
        friends[rows] = np.sort(np.argpartition(distances, count - 1)[:, :count])
    return friends
