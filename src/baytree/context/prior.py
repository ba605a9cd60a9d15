"""The prior on trees of depth at most D, over m symbols.

    pi_D(T) = alpha^(|T| - 1) beta^(|T| - L_D(T)),    beta = 1 - alpha^(m - 1)

T has |T| leaves, L_D(T) of them at depth D. Put as a process: each context shorter than D is a leaf
with chance beta, and otherwise splits into m children. Where contexts draw on several streams, m
is the size of the alphabet that a split at that depth asks about.
"""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError


class TreePrior(NamedTuple):
    depth: int
    log_stop: float  # log beta
    log_split: float  # log (1 - beta), which stays exact where beta rounds to 1
    log_halt: Floats  # By length: the chance of a leaf somewhere in a run of contexts.
    best_unseen: Floats  # By depth: the log prior of the best subtree below an unseen context.
    run_cost: Floats  # By depth: a running sum of the cost of splitting along a run.
    n_children: Ints  # By depth, of a split.


def log_split_of(beta: object, n_symbols: int) -> float:
    """log(1 - beta), for the option `beta`. The default is 1 - 2^(1-m), or 1/2 for one symbol."""
    if beta is None:
        return -max(n_symbols - 1, 1) * math.log(2)
    if not isinstance(beta, Real) or not 0 < float(beta) < 1:
        raise InputError(f"beta must lie strictly between 0 and 1, not {beta!r}")
    return math.log1p(-float(beta))


def tree_prior(m: int | Ints, depth: int, log_split: float) -> TreePrior:
    """`m` is one number for all depths, or else one for each."""
    n_children = np.ones(depth + 1, np.int64)
    n_children[:depth] = m[:depth] if isinstance(m, np.ndarray) else m
    log_halt = np.full(depth + 2, -np.inf)
    log_halt[1:] = np.log(-np.expm1(log_split * np.arange(1, depth + 2)))
    log_stop = float(log_halt[1])
    # The best unseen subtree is a leaf or, for beta < 1/2, may be full to the greatest depth.
    best_unseen = np.full(depth + 1, log_stop)
    level, full = depth, 0.0
    while level >= 0 and full >= log_stop:
        best_unseen[level] = full
        level, full = level - 1, log_split + int(n_children[level - 1]) * full
    run_cost = np.cumsum(np.append(0.0, log_split + (n_children[:-1] - 1) * best_unseen[1:]))
    return TreePrior(depth, log_stop, log_split, log_halt, best_unseen, run_cost, n_children)
