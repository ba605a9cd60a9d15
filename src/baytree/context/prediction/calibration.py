"""How far to trust the classes' likelihoods, judged on training sequences that were held out.

Real sequences vary more than one chain a class allows, so plain likelihoods are too sure. Those of
n symbols are raised to the power  scale / (1 + correlation n),  as if the symbols were correlated.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints

_SCALES = np.geomspace(1, 0.02, 16)
_CORRELATIONS = np.append(0, np.geomspace(1e-4, 0.3, 8))
_LEAST_GAIN = 2.0
_PIECES = np.array([32, 128, 512, 2048])


class Trust(NamedTuple):
    scale: float = 1.0
    correlation: float = 0.0

    def applied(self, log_likelihood: Floats, lengths: Ints) -> Floats:
        return log_likelihood * (self.scale / (1 + self.correlation * lengths))[:, None]


def best_trust(log_likelihood: Floats, lengths: Ints, members: Ints, log_prior: Floats) -> Trust:
    """The trust under which held-out sequences give their true classes the most probability."""
    shares = np.bincount(members, minlength=len(log_prior)) / len(members)
    weights, rows = np.exp(log_prior[members]) / shares[members], np.arange(len(members))

    def gain(trust: Trust) -> float:
        log_shares = normalised(trust.applied(log_likelihood, lengths) + log_prior)
        return float(weights @ log_shares[rows, members])

    best = max(map(Trust._make, product(_SCALES.tolist(), _CORRELATIONS.tolist())), key=gain)
    return best if gain(best) > gain(Trust()) + _LEAST_GAIN else Trust()


def normalised(log_joint: Floats) -> Floats:
    shifted = log_joint - log_joint.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def cut_into_pieces(bounds: Ints) -> Ints:
    """More bounds, which give pieces of several lengths in turn."""
    cuts = np.cumsum(np.tile(_PIECES, bounds[-1] // _PIECES.sum() + 1))
    return np.union1d(bounds, cuts[cuts < bounds[-1]])
