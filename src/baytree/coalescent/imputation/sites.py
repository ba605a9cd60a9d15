"""Points on a tree's branches at which one more row could join, and what each predicts of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.model.messages import LOG_2PI, Messages
from baytree.coalescent.model.modelled_table import Problem


@dataclass(frozen=True, eq=False)
class Sites:
    """For each site, the law of a row that descends from it. Numeric cells are whitened."""

    problem: Problem
    means: Floats
    variances: Floats
    probabilities: Floats

    @classmethod
    def below(cls, problem: Problem, messages: Messages, *, leaves: bool = True) -> "Sites":
        """Carry messages down to a leaf, noise included, unless `leaves` is false."""
        numeric_time = leaves * (messages.heights[:, None] + problem.numeric_noise)
        categorical_time = leaves * (messages.heights[:, None] + problem.categorical_noise)
        kept = np.repeat(np.exp(-problem.rates * categorical_time), np.diff(problem.starts), axis=1)
        return cls(
            problem,
            messages.means,
            np.broadcast_to(messages.variances + numeric_time, messages.means.shape),
            problem.equilibrium * np.maximum(1 + kept * messages.excess, 0.0),
        )

    @cached_property
    def _coefficients(self) -> Floats:
        known = np.isfinite(self.variances)
        precisions = 1 / self.variances
        constants = np.where(
            known, self.means**2 * precisions + np.log(self.variances) + LOG_2PI, 0
        )
        logs = np.log(np.maximum(self.probabilities, 1e-300))
        return np.hstack([-precisions / 2, self.means * precisions, -constants / 2, logs])

    def log_likelihoods(self, whitened: Floats, codes: Ints) -> Floats:
        """(rows, sites): the log density of each row's observed cells. NaN marks a gap."""
        values = np.nan_to_num(whitened)
        features = [values**2, values, ~np.isnan(whitened), self.problem.indicators(codes)]
        return np.asarray(np.hstack(features) @ self._coefficients.T)


def row_blocks(n_rows: int, n_sites: int, width: int) -> list[slice]:
    """Runs of rows whose work against all sites is short, and fits in little memory."""
    length = max(1, min(2**21 // max(n_sites, width), 2**31 // (n_sites * width)))
    return [slice(start, start + length) for start in range(0, n_rows, length)]
