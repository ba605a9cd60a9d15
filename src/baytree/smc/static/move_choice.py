"""The choice among moves, by what each gains for its cost."""

import numpy as np

from baytree._core.arrays import Floats
from baytree.smc.static import moves
from baytree.smc.static.targets import ScoredPoints, Target

_LONGEST_JUMP = 3.0


class MoveChoice:
    """All moves that suit a target.

    A move's gain in a coordinate, or in the score, is its mean squared change there for each
    evaluation. The time to mix is about one over the mixture's gain. The odds of the moves are
    steered to make the sum of those times least, the score counting as much as all coordinates.
    """

    def __init__(self, target: Target) -> None:
        dimension = target.prior.dimension
        step = dimension**-0.5
        bounded = target.prior.support.bounded().any()
        least_odds: dict[moves.Move, float]
        if target.has_gradient:
            # Trajectories that hit a bound are lost, so there the other moves may well do better.
            least_odds = {
                moves.Hamiltonian(step**0.5): 0.05 if bounded else 0.3,
                moves.Stretch(step): 0.02,
            }
        else:
            # Draws from a Gaussian fit seem to gain most, but alone they starve the tails, which
            # narrows the next fit. So random walks keep a large share, whatever their gains.
            least_odds = {
                moves.CrankNicolson(0.5): 0.05,
                moves.Climb(2.0): 0.25,
                moves.Stretch(step): 0.15,
                moves.DifferenceMove(step): 0.1,
            }
        if bounded:
            least_odds[moves.Rescale()] = 0.05
        least_odds |= {moves.Jump(): 0.02, moves.CoordinateJump(): 0.02}
        self._moves, self._least_odds = list(least_odds), np.array(list(least_odds.values()))
        self._importance = np.append(np.ones(dimension), dimension)
        self._scales = np.ones(dimension + 1)
        self._gains = np.zeros((len(self._moves), dimension + 1))
        self._odds = np.full(len(self._moves), 1 / len(self._moves))
        self._n_applied = 0

    def rescale(self, points: ScoredPoints) -> None:
        """Measure changes against the distances between these points."""
        values = columns(points)
        distances = np.median(np.abs(values - np.roll(values, len(values) // 2, axis=0)), axis=0)
        self._scales = np.where(distances > 0, distances, self._scales)

    def apply(self, chains: moves.Chains, rng: np.random.Generator) -> float:
        """Move the chains once, giving the share accepted."""
        index = self._n_applied
        if tried_all := index >= len(self._moves):
            reach = self._odds.cumsum()
            index = int(reach.searchsorted(rng.random() * reach[-1]))
        self._n_applied += 1
        move, before = self._moves[index], columns(chains.points)
        cost = move.cost
        acceptance = move.apply(chains, rng)
        jumps = np.minimum(np.abs(columns(chains.points) - before) / self._scales, _LONGEST_JUMP)
        gains = np.einsum("ij,ij->j", jumps, jumps) / (len(jumps) * cost)
        self._gains[index] += (gains - self._gains[index]) * (0.3 if tried_all else 1)
        if tried_all:
            self._steer()
        return acceptance

    def _steer(self) -> None:
        speeds = self._odds @ self._gains + 1e-12
        odds = self._odds * (self._gains @ (self._importance / speeds**2) + 1e-12)
        self._odds = np.maximum(odds / odds.sum(), self._least_odds)


def columns(points: ScoredPoints) -> Floats:
    """What has to mix: the coordinates, then the score."""
    score = np.where(points.score > -np.inf, points.score, 0.0)  # At level 0 it may be -inf.
    return np.concatenate([points.x, score[..., None]], axis=-1)
