"""Metropolis moves that tune themselves, on many chains at once."""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats
from baytree.smc.static.geometry import Geometry
from baytree.smc.static.support import Support
from baytree.smc.static.targets import ScoredPoints, Target, finite_rows

_TRAJECTORY = 1.9  # A Gaussian forgets its start in a time of pi / 2; other shapes need more.
_MOST_LEAPFROGS = 32
_DIVERGED = 1000.0


def _squared_norms(x: Floats) -> Floats:
    return np.einsum("ij,ij->i", x, x)  # type: ignore[no-any-return]


class Proposal(NamedTuple):
    """New positions, the log of q(old | new) / q(new | old), and the force there if known."""

    x: Floats
    log_correction: Floats | float = 0.0
    force: Floats | None = None


class Chains:
    """The present state of all chains."""

    def __init__(self, points: ScoredPoints, target: Target, geometry: Geometry) -> None:
        self.points, self.target, self.geometry = points, target, geometry
        self.force: Floats | None = None

    def offer(self, proposal: Proposal, rng: np.random.Generator) -> Bools:
        """Accept or reject by the Metropolis-Hastings rule."""
        old = self.points
        # A diverged trajectory is not worth evaluating. The rule is the same in both directions.
        sound = finite_rows(proposal.x) & (np.abs(proposal.log_correction) < _DIVERGED)
        new = self.target.evaluate(np.where(sound[:, None], proposal.x, old.x))
        gain = self.target.log_density(new) - self.target.log_density(old)
        gain += np.where(sound, proposal.log_correction, -np.inf)
        accept: Bools = gain + rng.standard_exponential(len(gain)) > 0
        self.points = ScoredPoints(
            np.where(accept[:, None], new.x, old.x),
            np.where(accept, new.base, old.base),
            np.where(accept, new.score, old.score),
        )
        if proposal.force is None or self.force is None:
            self.force = None
        else:
            self.force = np.where(accept[:, None], proposal.force, self.force)
        return accept


class Move:
    """A kind of proposal, whose step size is steered towards a rate of acceptance."""

    aim = 0.25
    largest_step = 1.0

    def __init__(self, step: float = 1.0) -> None:
        self.step = step

    @property
    def cost(self) -> int:
        return 1

    def propose(self, chains: Chains, rng: np.random.Generator) -> Proposal:
        raise NotImplementedError

    def apply(self, chains: Chains, rng: np.random.Generator) -> float:
        """Move the chains once, and adjust the step. Gives the share accepted."""
        with np.errstate(all="ignore"):  # A trajectory may diverge, and is then rejected.
            proposal = self.propose(chains, rng)
        acceptance = float(chains.offer(proposal, rng).mean())
        self.step = min(max(self.step * math.exp(acceptance - self.aim), 1e-12), self.largest_step)
        return acceptance


class CrankNicolson(Move):
    """A step that keeps the fitted Gaussian invariant: from a random walk up to a fresh draw."""

    aim = 0.3

    def propose(self, chains: Chains, rng: np.random.Generator) -> Proposal:
        x, geometry = chains.points.x, chains.geometry
        old = geometry.whiten(geometry.from_mean(x))
        steps = np.minimum(self.step * rng.uniform(0.2, 1.5, (len(x), 1)), 1)
        new = np.sqrt(1 - steps**2) * old + steps * rng.standard_normal(x.shape)
        correction = (_squared_norms(new) - _squared_norms(old)) / 2
        return Proposal(x + geometry.colour(new - old), correction)


class DifferenceMove(Move):
    """A random walk along differences of other particles, which fit any shape of target."""

    def propose(self, chains: Chains, rng: np.random.Generator) -> Proposal:
        x = chains.points.x
        lengths = self.step * np.exp(rng.standard_normal((len(x), 1)) / 2)
        return Proposal(x + lengths * chains.geometry.differences(rng))


class Climb(Move):
    """A random walk up and down the score, which reaches into tails that a Gaussian fit misses."""

    aim = 0.44
    largest_step = 10.0

    def propose(self, chains: Chains, rng: np.random.Generator) -> Proposal:
        x = chains.points.x
        return Proposal(x + chains.geometry.uphill(self.step * rng.standard_normal((len(x), 1))))


class Stretch(Move):
    """A random walk in the log of the distance from the middle, which crosses even heavy tails."""

    aim = 0.44
    largest_step = 2.0

    def propose(self, chains: Chains, rng: np.random.Generator) -> Proposal:
        x = chains.points.x
        log_factors = self.step * rng.standard_normal(len(x))
        offsets = np.expm1(log_factors)[:, None] * chains.geometry.from_median(x)
        return Proposal(x + offsets, x.shape[1] * log_factors)


class Jump(Move):
    """A whole difference of other particles, which carries a point from one mode to another."""

    def propose(self, chains: Chains, rng: np.random.Generator) -> Proposal:
        return Proposal(chains.points.x + chains.geometry.differences(rng))


class CoordinateJump(Move):
    """A jump in one coordinate, for targets whose coordinates have their modes independently."""

    def propose(self, chains: Chains, rng: np.random.Generator) -> Proposal:
        x = chains.points.x.copy()
        cells = np.arange(len(x)), rng.integers(x.shape[1], size=len(x))
        x[cells] += chains.geometry.differences(rng)[cells]
        return Proposal(x)


class Rescale(Move):
    """A jump in the log of one coordinate's distance from its bound, across orders of magnitude."""

    def propose(self, chains: Chains, rng: np.random.Generator) -> Proposal:
        x, support = chains.points.x.copy(), chains.target.prior.support
        columns = rng.choice(np.flatnonzero(support.bounded()), len(x))
        cells = np.arange(len(x)), columns
        walls = Support(support.lower[columns], support.upper[columns])
        first, second = (walls.unbind(other[cells])[0] for other in chains.geometry.pairs(rng))
        position, log_slope = walls.unbind(x[cells])
        x[cells] = walls.bind(position + self.step * (first - second))
        return Proposal(x, walls.unbind(x[cells])[1] - log_slope)


class Hamiltonian(Move):
    """Leapfrog dynamics, with the fitted covariance as the inverse mass."""

    aim = 0.85
    largest_step = 1.5

    @property
    def cost(self) -> int:
        return min(max(round(_TRAJECTORY / self.step), 1), _MOST_LEAPFROGS)

    def propose(self, chains: Chains, rng: np.random.Generator) -> Proposal:
        x, geometry = chains.points.x, chains.geometry
        if chains.force is None:
            chains.force = chains.target.force(x, strict=True)
        force = chains.force
        noise = rng.standard_normal(x.shape)
        # Varied steps break periodic orbits, and let chains out of sharply curved corners.
        steps = self.step * rng.uniform(0.6, 1.3, (len(x), 1))
        squares = steps**2
        shift = steps * geometry.colour(noise) + squares / 2 * geometry.acceleration(force)
        for remaining in reversed(range(self.cost)):
            x = x + shift
            force = chains.target.force(x)
            shift += (squares if remaining else squares / 2) * geometry.acceleration(force)
        correction = (_squared_norms(noise) - _squared_norms(geometry.whiten(shift / steps))) / 2
        return Proposal(x, correction, force)
