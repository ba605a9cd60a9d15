"""The waste-free sampler behind all static uses of SMC.

After each reweighting it draws a tenth as many ancestors as there are particles, runs a Markov
chain from each, and keeps ten evenly spaced states of every chain as the new particles. The spacing
doubles until the chains have mixed: until neighbouring states are only loosely correlated, in the
score and in every coordinate.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError, whole_number
from baytree.smc import checks
from baytree.smc.containers import join, take
from baytree.smc.engine import ParticleSystem
from baytree.smc.normals import QuickNormals
from baytree.smc.population import Population
from baytree.smc.static.geometry import Geometry, Sample
from baytree.smc.static.move_choice import MoveChoice, columns
from baytree.smc.static.moves import Chains
from baytree.smc.static.targets import ScoredPoints, Target

MOST_STEPS = 5000

_KEPT = 10
_FEWEST_PARTICLES = 4 * _KEPT
# The correlation allowed between neighbours. The evidence rests on the score, so it gets less.
_MIXED_SCORE = 0.55
_MIXED_COORDINATE = 0.75
_BISECTIONS = 24
_LEAST_RISE = 1e-320
_MOST_ROUNDS = 200
_NEGLIGIBLE = 1e-3

Run = TypeVar("Run", bound=Population)


@dataclass(frozen=True)
class Effort:
    """The options that all static samplers share."""

    n_particles: int
    ess_target: float
    max_moves: int

    def __post_init__(self) -> None:
        checks.particle_count(self.n_particles, least=_FEWEST_PARTICLES)
        whole_number("max_moves", self.max_moves, least=_KEPT)
        if not 0.01 <= checks.fraction("ess_target", self.ess_target) <= 0.99:
            raise InputError(f"ess_target must lie from 0.01 to 0.99, not {self.ess_target!r}")


class Sampler:
    """Particles from the prior, ready to follow `target` as its level rises."""

    def __init__(self, target: Target, effort: Effort, rng: np.random.Generator) -> None:
        n, dimension = effort.n_particles, target.prior.dimension
        checks.room_for(4 * n * dimension + 8 * dimension**2, "the particles", "use fewer of them")
        rng = QuickNormals(rng.bit_generator)
        self.target, self.effort, self.rng = target, effort, rng
        self.system = ParticleSystem(n, rng)
        self.points = self._draw()
        self._dropped_draws = self.points.base.min() == -np.inf
        self._mixture = MoveChoice(target)
        self._spacing = 1
        self.levels: list[float] = []
        self._moves: dict[int, tuple[float, int, bool]] = {}

    def reweight(self, log_increments: Floats, level: float) -> None:
        """Go on to the target at `level`."""
        self.system.reweight(self.points.x, log_increments, self.target.name)
        self.target.level = level
        self.levels.append(level)

    def heat(self, limit: float) -> None:
        """Raise the score's exponent towards `limit`, as far as `ess_target` allows."""
        self.target.step = self.system.step
        scarce = self._n_alive() * _KEPT < self.effort.n_particles
        if scarce:
            self._gather()
        score, level = self.points.score, self.target.level
        survivors, log_share = self.system.weights.times(np.where(score > -np.inf, 0.0, -np.inf))
        # A few survivors cannot judge a rise, so they are first left to multiply.
        rise = _LEAST_RISE if scarce else limit - level
        if not scarce and log_share > -np.inf:
            goal = self.effort.ess_target * self.effort.n_particles
            if survivors.ess <= goal:  # No rise, however small, would spare those of score -inf.
                goal = self.effort.ess_target * survivors.ess
            centred = score - score[survivors.values > 0].max()
            with np.errstate(over="ignore"):
                centred = np.minimum(centred, 0.0)
                rise = _largest(lambda rise: survivors.times(rise * centred)[0].ess >= goal, rise)
        with np.errstate(over="ignore"):
            self.reweight(rise * score, limit if rise == limit - level else level + rise)

    def _n_alive(self) -> int:
        return int(np.count_nonzero(self.points.score > -np.inf))

    def _gather(self) -> None:
        """Try more points of the present target, and put those of finite score in place of others.

        The evidence is divided by the number of rounds, so that it counts all the points tried.
        Those found are packed into few families, which errs towards a larger standard error.
        """
        n, rounds = self.effort.n_particles, 0
        found: list[ScoredPoints] = []
        while sum(len(each.x) for each in found) * _KEPT < n and rounds < _MOST_ROUNDS:
            if self.system.step:
                self.move()
            elif rounds:
                self.points = self._draw()
            found.append(take(self.points, np.flatnonzero(self.points.score > -np.inf)))
            rounds += 1
        dead = take(self.points, np.flatnonzero(self.points.score == -np.inf))
        self.points = take(join([*found, dead]), np.arange(n))
        self.system.log_evidence -= math.log(rounds)

    def _draw(self) -> ScoredPoints:
        return self.target.evaluate(self.target.prior.draw(self.effort.n_particles, self.rng))

    def refuse_extremes(self) -> None:
        """Draws that floating point could not hold were dropped, so they must not have mattered."""
        if self._dropped_draws:
            shares = self.system.weights.values @ self.target.prior.support.extreme(self.points.x)
            if shares.max() > _NEGLIGIBLE:
                raise InputError(
                    f"coordinate {shares.argmax()} of the prior reaches values too large, or too "
                    "near a bound, for floating point, and they matter here: put the prior on "
                    "its log, or choose a narrower one"
                )

    def move(self) -> None:
        """Resample, and spread the particles out again."""
        n = self.effort.n_particles
        n_chains = 2 * math.ceil(n / (2 * _KEPT))
        ancestors = self.system.draw_ancestors(n_chains)
        starts = take(self.points, ancestors)
        # Ancestors are sorted and relatives lie together, so each side of the cut is its own kin.
        last, first = ancestors[n_chains // 2 - 1 : n_chains // 2 + 1]
        x, score, weights = self.points.x, self.points.score, self.system.weights.values
        sides = [(x[s], score[s], weights[s]) for s in (slice(first, None), slice(last + 1))]
        chains = Chains(starts, self.target, self._geometry(sides, starts))
        kept = self._run(chains)
        self.points = ScoredPoints(*(part.reshape(-1, *part.shape[2:])[:n] for part in kept))
        self.system.replace(self.points.x, np.repeat(ancestors, _KEPT)[:n])
        self.target.step = self.system.step

    def _geometry(self, sides: Sequence[Sample], points: ScoredPoints) -> Geometry:
        pools = points.x.reshape(2, -1, points.x.shape[1])[::-1].copy()
        return Geometry(sides, pools, self.target.prior.scales)

    def _run(self, chains: Chains) -> ScoredPoints:
        """Run until mixed, giving arrays of shape (chains, kept, ...)."""
        states, accepted = [chains.points], []
        while True:
            self._mixture.rescale(chains.points)
            while len(states) < _KEPT:
                accepted += [self._mixture.apply(chains, self.rng) for _ in range(self._spacing)]
                states.append(chains.points)
            kept = ScoredPoints(*(np.stack(parts, axis=1) for parts in zip(*states, strict=True)))
            stickiness = _stickiness(kept)
            mixed = stickiness <= 1
            if mixed or 2 * self._spacing * (_KEPT - 1) > self.effort.max_moves:
                break
            self._spacing *= 2
            states = states[1::2]
            x, score = kept.x.reshape(2, -1, kept.x.shape[2]), kept.score.reshape(2, -1)
            sides = [(x[side], score[side], np.ones(x.shape[1])) for side in (1, 0)]
            chains.geometry = self._geometry(sides, chains.points)
        self._moves[self.system.step - 1] = float(np.mean(accepted)), len(accepted), mixed
        if stickiness < 0.7:
            self._spacing = max(1, self._spacing * 3 // 4)
        return kept

    def population(self) -> Population:
        result = self.system.population()
        steps = [self._moves.get(step, (math.nan, 0, True)) for step in range(self.system.step)]
        acceptance, moves, mixed = map(np.array, zip(*steps, strict=True))
        levels = np.array(self.levels)
        trace = replace(
            result.trace, levels=levels, acceptance=acceptance, moves=moves, mixed=mixed
        )
        return replace(result, traces=(trace,))


def _largest(holds: Callable[[float], bool], limit: float) -> float:
    """About the largest positive number up to `limit` for which `holds`, on any scale."""
    if holds(limit):
        return limit
    low, high = math.log(_LEAST_RISE), math.log(limit)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(math.exp(middle)) else (low, middle)
    return math.exp(low)


def _stickiness(kept: ScoredPoints) -> float:
    """The time that the slowest column takes to forget itself, over the time allowed.

    It is judged by crossings of the median, which a heavy tail cannot sway.
    """
    values = columns(kept)
    middle = len(values) // 2
    above = values > np.partition(values[:, -1], middle - 1, axis=0)[middle - 1]
    share = above.mean(axis=(0, 1))
    if_independent = 2 * share * (1 - share)
    crossings = (above[:, 1:] != above[:, :-1]).mean(axis=(0, 1))
    # A constant score has nothing to forget, but a constant coordinate is stuck.
    correlations = np.clip(1 - crossings / np.maximum(if_independent, 1e-300), 1e-9, 1 - 1e-9)
    times = -1 / np.log(correlations)
    of_score = -math.log(_MIXED_SCORE) * times[-1] if if_independent[-1] > 0 else 0.0
    return float(max(of_score, -math.log(_MIXED_COORDINATE) * times[:-1].max()))


def warn_unless_mixed(result: Run) -> Run:
    if not result.mixed:
        warnings.warn(
            "the particles had not mixed within max_moves, or a second estimate is at odds with "
            "theirs, so the result may be off by more than its error: raise max_moves or "
            "n_particles, give a gradient, or compare independent runs with n_runs",
            checks.MixingWarning,
            stacklevel=3,
        )
    return result
