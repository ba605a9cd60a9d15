"""Kingman's coalescent, the prior over trees: each pair of lineages merges at rate 1."""

import numpy as np

from baytree._core.arrays import Floats


def merge_rates(n_leaves: int) -> Floats:
    """The rate of each merge in turn: k(k-1)/2 while there are k lineages."""
    lineages = np.arange(n_leaves, 1, -1, dtype=np.float64)
    return lineages * (lineages - 1) / 2


def log_prior(heights: Floats) -> float:
    """The log density of one sequence of merges at these heights."""
    return -float(merge_rates(len(heights) + 1) @ np.diff(heights, prepend=0.0))
