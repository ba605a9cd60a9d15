"""The prior on context trees: each context above the greatest depth is a leaf with chance beta."""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.casts import uint32
from baytree._core.errors import InputError
from baytree._core.jit import bare_inline


class Prior(NamedTuple):
    depth: int
    log_stop: float  # log beta
    log_split: float  # log (1 - beta), which stays exact where beta rounds to 1
    log_halt: Floats  # By length: the chance of a leaf somewhere in a run of contexts.
    best_unseen: Floats  # By depth: the log prior of the best subtree below an unseen context.
    run_cost: Floats  # By depth: a running sum of the cost of splitting along a run.


def log_split_of(beta: object, n_symbols: int) -> float:
    """log(1 - beta), for the option `beta`. The default is 1 - 2^(1-m), or 1/2 for one symbol."""
    if beta is None:
        return -max(n_symbols - 1, 1) * math.log(2)
    if not isinstance(beta, Real) or not 0 < float(beta) < 1:
        raise InputError(f"beta must lie strictly between 0 and 1, not {beta!r}")
    return math.log1p(-float(beta))


def tree_prior(n_symbols: int, depth: int, log_split: float) -> Prior:
    log_halt = np.full(depth + 2, -np.inf)
    log_halt[1:] = np.log(-np.expm1(log_split * np.arange(1, depth + 2)))
    log_stop = float(log_halt[1])
    # The best unseen subtree is a leaf or, for beta < 1/2, may be full to the greatest depth.
    best_unseen = np.full(depth + 1, log_stop)
    level, full = depth, 0.0
    while level >= 0 and full >= log_stop:
        best_unseen[level] = full
        level, full = level - 1, log_split + n_symbols * full
    run_cost = np.cumsum(np.append(0.0, log_split + (n_symbols - 1) * best_unseen[1:]))
    return Prior(depth, log_stop, log_split, log_halt, best_unseen, run_cost)


@bare_inline
def log_weight(prior: Prior, log_ratio: float, length: int) -> float:
    """log(P_w / P_e) at the top of a run of `length` contexts that hold the same observations.

    `log_ratio` is log(product of the children's P_w / P_e) at its foot.
    """
    larger, factor = weight_parts(prior, log_ratio, length)
    return larger + math.log(factor)


@bare_inline
def weight_parts(prior: Prior, log_ratio: float, length: int) -> tuple[float, float]:
    """`log_weight` as a log and a factor between 1 and 2, so that many can share one logarithm."""
    halt, through = prior.log_halt[uint32(length)], length * prior.log_split + log_ratio
    return max(halt, through), 1.0 + math.exp(-min(abs(halt - through), 40.0))


@bare_inline
def log_best(prior: Prior, best_below: float, top: int, foot: int) -> float:
    """log(P_m / P_e) at depth `top` in a run: stop at once, or split all the way past `foot`."""
    through = (
        prior.run_cost[uint32(foot)] - prior.run_cost[uint32(top)] + prior.log_split + best_below
    )
    return max(prior.log_stop, through)
