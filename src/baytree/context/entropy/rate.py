"""The posterior of the entropy rate: draw a tree and its parameters, and compute theirs."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.progress import Progress, track
from baytree._core.result import Result
from baytree._core.threads import n_threads, parallel_map
from baytree.context.entropy.chain_rate import MAX_TRANSITIONS, entropy_rate
from baytree.context.entropy.simulated_rate import simulated_entropy_rate
from baytree.context.index.counts import counts_of
from baytree.context.model import Model
from baytree.context.prediction.sequential import Learner
from baytree.context.trees.context_tree import draw_laws, tails_of
from baytree.context.trees.shapes import Shape

_TOLERANCE = 1e-7
_RUN_LENGTHS = (1 << 17, 1 << 21)  # Between these, a simulated run is twice as long as the data.
_CELLS_PER_STEP = 8  # A tree with more probabilities than this is far quicker to simulate.
_MOST_CONTEXTS = 1 << 21
_CELLS_PER_BATCH = 1 << 18
_CELLS_WORTH_THREADS = 1 << 9


@dataclass(frozen=True, eq=False, repr=False)
class EntropySummary(Result):
    """Posterior draws of the entropy rate, beside two point estimates.

    Attributes
    ----------
    draws
        Independent draws.
    ctw
        The code length per symbol, -log evidence / n. It includes the cost of learning the model,
        so it runs high.
    plug_in
        The entropy of the observed frequencies at the MAP tree's leaves, which runs low.
    unit
        "nats", or "bits" after `in_bits`.
    simulation_error
        0 if every draw was solved exactly. Trees too large for that are simulated, and this is the
        root mean square of the draws' standard errors. It widens the interval.
    """

    draws: Floats
    ctw: float
    plug_in: float
    unit: str = "nats"
    simulation_error: float = 0.0

    @property
    def mean(self) -> float:
        return float(self.draws.mean())

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The equal-tailed credible interval."""
        low, high = np.quantile(self.draws, tails_of(level))
        return float(low), float(high)

    def in_bits(self) -> "EntropySummary":
        bit = math.log(2) if self.unit == "nats" else 1.0
        return replace(
            self,
            draws=self.draws / bit,
            ctw=self.ctw / bit,
            plug_in=self.plug_in / bit,
            unit="bits",
            simulation_error=self.simulation_error / bit,
        )

    def __repr__(self) -> str:
        low, high = self.interval()
        error = f", simulation_error={self.simulation_error:.2g}" if self.simulation_error else ""
        return (
            f"EntropySummary(mean={self.mean:.4f} {self.unit}, 95% interval {low:.4f} to "
            f"{high:.4f}, ctw={self.ctw:.4f}, plug_in={self.plug_in:.4f}{error})"
        )


def draw_entropy_rates(
    model: Model, learner: Learner, draws: int, rng: "np.random.Generator", progress: Progress
) -> tuple[Floats, Floats]:
    """The rates, and the standard error of each.

    Works in batches, sized by the trees met so far, to report progress and hear Ctrl-C.
    """
    seeds, (rates, errors) = rng.integers(2**63, size=draws).tolist(), np.empty((2, draws))
    n_steps = int(np.clip(2 * model.n_observations, *_RUN_LENGTHS))
    one, done, batch, cells = partial(_draw_rate, model, learner, n_steps), 0, 1, 0
    with track(progress, "Drawing entropy rates") as report:
        while done < draws:
            some = slice(done, done + batch)
            run = parallel_map if cells > _CELLS_WORTH_THREADS else map
            rates[some], errors[some], sizes = zip(*run(one, seeds[some]), strict=True)
            done, cells = done + len(sizes), max(sizes)
            batch = n_threads() * min(_CELLS_PER_BATCH // cells + 1, 16)
            report(done / draws)
    return rates, errors


def _draw_rate(model: Model, learner: Learner, n_steps: int, seed: int) -> tuple[float, float, int]:
    """A rate, its standard error, and about how many cells of work it took."""
    most_cells = min(_CELLS_PER_STEP * n_steps, MAX_TRANSITIONS)
    if shape := _solvable_tree(model, seed, most_cells):
        branches, laws = _draw_chain(model, shape, seed)
        return entropy_rate(branches, laws, _TOLERANCE), 0.0, laws.size
    return *simulated_entropy_rate(learner, seed, n_steps), most_cells


def _solvable_tree(model: Model, seed: int, most_cells: int) -> Shape | None:
    """The tree alone decides, before any law is drawn, so that the choice biases nothing."""
    m = model.settings.n_symbols
    with suppress(InputError):  # Over `most` contexts: give up early on an exploding tree.
        shape = model.mixture.draw(seed, most=min(3 * most_cells // m + 2, _MOST_CONTEXTS))
        n_closed = int(
            shape.depth[shape.is_split].clip(1).sum()
        )  # At most: every split's suffixes.
        if shape.n_leaves(m) * m <= most_cells and (1 + n_closed * (m - 1)) * m <= MAX_TRANSITIONS:
            return shape
    return None


def _draw_chain(model: Model, shape: Shape, seed: int) -> tuple[Ints, Floats]:
    n_symbols = model.settings.n_symbols
    n_leaves = shape.n_leaves(n_symbols)
    row = np.cumsum(shape.is_split) - 1
    splits = np.flatnonzero(shape.is_split)[1:]
    branches = np.full((row[-1] + 1, n_symbols), -1, np.int32)
    branches[row[shape.parent[splits]], shape.symbol[splits]] = row[splits]
    branches[branches < 0] = ~np.arange(np.count_nonzero(branches < 0))

    seen = np.flatnonzero(~shape.is_split & (shape.symbol < n_symbols))
    leaves = ~branches[row[shape.parent[seen]], shape.symbol[seen]] if len(branches) else seen
    which, symbols, counts = counts_of(model.index, model.counts, shape.node[seen])
    shapes = np.full((n_leaves, n_symbols), model.settings.concentration)
    shapes[leaves[which], symbols] += counts
    return branches, draw_laws(shapes, np.random.default_rng(seed))
