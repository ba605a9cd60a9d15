"""What a sampler returns."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.floats import as_floats
from baytree._core.randomness import Seed, generator
from baytree._core.result import Result, Saveable
from baytree._core.stored import require
from baytree.smc.checks import MOST_PARTICLES
from baytree.smc.containers import check_particles, take
from baytree.smc.parameters import ParameterTable, Shapes, by_name, require_shapes, summarise
from baytree.smc.resampling import multinomial, systematic
from baytree.smc.summaries import moments, quantiles


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Saveable):
    """The course of one run, with an entry for each step.

    Attributes
    ----------
    ess : ndarray
        The effective sample size after the step's reweighting.
    log_evidence : ndarray
        The estimate so far.
    resampled : ndarray of bool
        Whether the step began by resampling.
    levels : ndarray or None
        Static samplers only: the temperature, batches absorbed or threshold that the step reached.
    acceptance, moves : ndarray or None
        Static samplers only: the share of moves accepted after the step, and each chain's length.
    mixed : ndarray of bool or None
        False where a static sampler's moves were cut off before the chains had mixed, or where a
        filter's step rests on only a few particles.
    """

    ess: Floats
    log_evidence: Floats
    resampled: Bools
    levels: Floats | None = None
    acceptance: Floats | None = None
    moves: Ints | None = None
    mixed: Bools | None = None

    _axes: ClassVar = {
        "ess": "t",
        "log_evidence": "t",
        "resampled": "t",
        "levels": "t?",
        "acceptance": "t?",
        "moves": "t?",
        "mixed": "t?",
    }

    def __repr__(self) -> str:
        return f"Trace({len(self.ess):,} steps, {self.resampled.sum():,} resampled)"


@dataclass(frozen=True, eq=False, repr=False)
class Population(Result):
    """Weighted particles from a target, and its normalising constant.

    Attributes
    ----------
    particles : ndarray of shape (N, ...), or whatever `run` was given
    weights : ndarray of shape (N,)
        They sum to one.
    log_evidence : float
        The log of an estimate of the normalising constant.
    log_evidence_error : float
        Its standard error. Near 1 or above, it says only that more particles are needed.
    traces : tuple of Trace
        One for each independent run.
    n_calls : int or None
        Static samplers only: the points at which your functions were evaluated, over all runs.
    shapes : dict or None
        If the prior has names: the shape of each, in the order of the particles' columns.
    """

    particles: Any
    weights: Floats
    log_evidence: float
    log_evidence_error: float
    traces: tuple[Trace, ...]
    n_calls: int | None = field(default=None, kw_only=True)
    shapes: Shapes | None = field(default=None, kw_only=True)

    _axes: ClassVar = {"weights": "n"}

    @property
    def trace(self) -> Trace:
        """The first run's trace."""
        return self.traces[0]

    @property
    def ess(self) -> Floats:
        """The first run's effective sample size at each step."""
        return self.trace.ess

    @property
    def mixed(self) -> bool:
        """False if any step was not, as in `Trace`. The error is then likely an underestimate."""
        return all(trace.mixed is None or trace.mixed.all() for trace in self.traces)

    @property
    def mean(self) -> Floats:
        """The weighted mean of the particles."""
        return moments(self._array(), self.weights)[0]

    @property
    def std(self) -> Floats:
        """Their weighted standard deviation."""
        return np.sqrt(moments(self._array(), self.weights)[1])

    def quantile(self, q: ArrayLike) -> Floats:
        """Their weighted quantiles, for each coordinate."""
        return quantiles(self._array(), self.weights, q)

    def sample(self, n: int, *, rng: Seed = None) -> Any:
        """Draw `n` equally weighted particles."""
        check_particles(self.particles, len(self.weights), "the model", len(self.ess) - 1)
        random = generator(rng)
        chosen = multinomial(self.weights, whole_number("n", n, most=MOST_PARTICLES), random)
        return take(self.particles, random.permutation(chosen))

    def summary(self, level: float = 0.9) -> ParameterTable:
        """A table of each parameter's mean, deviation, median and central interval."""
        return summarise(self._columns(), self.weights, self.shapes, level)

    def to_dict(self, *, flat: bool = False, chains: bool = False) -> dict[str, Floats]:
        """Equally weighted draws of each parameter by name, as many as there are particles.

        Parameters
        ----------
        flat : bool
            Give a vector as "theta[0]", "theta[1]" and so on, as a data frame needs. Parameters
            with no name always come so, as "x[0]".
        chains : bool
            Add a first axis of one chain, as ArviZ needs.
        """
        random = generator(0)  # The draws are a view of the result, so they never change.
        chosen = random.permutation(systematic(self.weights, len(self.weights), random))
        return by_name(self._columns()[chosen[None] if chains else chosen], self.shapes, flat)

    def _columns(self) -> Floats:
        return self._array().reshape(len(self.weights), -1)

    def _array(self) -> Floats:
        if not isinstance(self.particles, np.ndarray | list) or len(self.particles) != len(
            self.weights
        ):
            raise InputError("summaries need one array of particles; use .particles and .weights")
        return as_floats(self.particles, "particles")

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({len(self.weights):,} particles, {len(self.ess):,} steps, "
            f"log_evidence={self.log_evidence:.3f} ± {self.log_evidence_error:.2g}"
            f"{'' if self.mixed else ', not mixed'})"
        )

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        loaded = super()._from_state(state)
        weights, particles = loaded.weights, loaded.particles
        require(weights.min() >= 0 and np.isclose(weights.sum(), 1), "the weights sum to one")
        if isinstance(particles, np.ndarray):  # With `select`, they may lie along any axis.
            require(len(weights) in particles.shape, "each particle has a weight")
        require_shapes(loaded.shapes, particles)
        return loaded
