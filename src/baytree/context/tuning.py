"""Choose the depth and the priors by evidence, with passes over one index."""

import math
from collections.abc import Callable

import numpy as np

from baytree.context.prior import log_split_of
from baytree.context.trees.tree_law import TreeLaw

DEPTH_TOLERANCE = 0.01
_CONCENTRATIONS = (1e-6, 1e3)
_SMALLEST_BETA = 1e-3
_SETTLED = 1e-4


def sufficient_depth(unbounded: TreeLaw) -> int:
    """A small depth whose evidence is within `DEPTH_TOLERANCE` of the unbounded tree's.

    Each depth is compared with the limit, never with its neighbours, so a plateau cannot deceive.
    """
    limit = unbounded.log_bayes_factor

    def suffices(depth: int) -> bool:
        return abs(unbounded.under(depth=depth).log_bayes_factor - limit) <= DEPTH_TOLERANCE

    low, high = -1, 0
    while high < unbounded.prior.depth and not suffices(high):
        low, high = high, min(max(2 * high, 1), unbounded.prior.depth)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if suffices(middle) else (middle, high)
    return high


def best_priors(
    law_for: Callable[[float], TreeLaw], log_split: float | None, concentration: float | None
) -> tuple[float, float]:
    """Fill in whichever of log(1 - beta) and the concentration is None, to maximise evidence."""
    tree_law = law_for(0.5 if concentration is None else concentration)
    steepest = max(-log_split_of(None, tree_law.index.n_symbols), 30.0)
    chosen_split = -math.log(2) if log_split is None else log_split
    chosen, evidence = concentration or 0.5, -math.inf
    for turn in range(20):
        before = evidence
        if concentration is None:

            def by_concentration(value: float, log_split: float = chosen_split) -> float:
                return law_for(value).under(log_split=log_split).log_evidence

            chosen, evidence = _maximise(by_concentration, *_CONCENTRATIONS, chosen, scan=not turn)
            tree_law = law_for(chosen)
        if log_split is None:

            def by_cost(cost: float, tree_law: TreeLaw = tree_law) -> float:
                return tree_law.under(log_split=-cost).log_evidence

            cost, evidence = _maximise(
                by_cost, _SMALLEST_BETA, steepest, -chosen_split, scan=not turn
            )
            chosen_split = -cost
        if log_split is not None or concentration is not None or evidence - before < _SETTLED:
            break
    return chosen_split, chosen


def _maximise(
    function: Callable[[float], float], low: float, high: float, guess: float, *, scan: bool
) -> tuple[float, float]:
    """Brent's method on a log scale, near `guess` or the best point of a coarse scan."""
    from scipy.optimize import minimize_scalar

    grid = [guess, *(np.geomspace(low, high, 8).tolist() if scan else [])]
    value, guess = max((function(point), point) for point in grid)
    reach = (high / low) ** (1 / 7)
    bounds = math.log(max(guess / reach, low)), math.log(min(guess * reach, high))
    found = minimize_scalar(
        lambda x: -function(math.exp(x)), bounds=bounds, method="bounded", options={"xatol": 1e-4}
    )
    return (math.exp(found.x), -found.fun) if -found.fun > value else (guess, value)
