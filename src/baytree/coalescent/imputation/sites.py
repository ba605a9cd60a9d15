"""Points on a tree's branches at which one more row could join, and what each predicts of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.model.messages import LOG_2PI, Messages
from baytree.coalescent.model.modelled_table import ModelledTable


@dataclass(frozen=True, eq=False)
class Sites:
    """For each site, the law of a row that descends from it. Numeric cells are whitened."""

    modelled: ModelledTable
    means: Floats
    variances: Floats
    probabilities: Floats

    @classmethod
    def below(cls, modelled: ModelledTable, messages: Messages, *, leaves: bool = True) -> "Sites":
        """Carry messages down to a leaf, noise included, unless `leaves` is false."""
        numeric_time = leaves * (messages.heights[:, None] + modelled.numeric_noise)
        categorical_time = leaves * (messages.heights[:, None] + modelled.categorical_noise)
        kept = np.repeat(
            np.exp(-modelled.rates * categorical_time), np.diff(modelled.starts), axis=1
        )
        return cls(
            modelled,
            messages.means,
            np.broadcast_to(messages.variances + numeric_time, messages.means.shape),
            modelled.equilibrium * np.maximum(1 + kept * messages.excess, 0.0),
        )

    @cached_property
    def _coefficients(self) -> Floats:
        known = np.isfinite(self.variances)
        precisions = 1 / self.variances
        constants = np.where(
            known, self.means**2 * precisions + np.log(self.variances) + LOG_2PI, 0
        )
        logs = np.log(np.maximum(self.probabilities, 1e-300))
        numeric, categorical = self.modelled.split_weights()
        weights = np.append(np.tile(numeric, 3), categorical.repeat(np.diff(self.modelled.starts)))
        terms = [-precisions / 2, self.means * precisions, -constants / 2, logs]
        return np.asarray(weights * np.hstack(terms))

    def log_likelihoods(self, whitened: Floats, codes: Ints) -> Floats:
        """(rows, sites): the log density of each row's observed cells. NaN marks a gap."""
        values = np.nan_to_num(whitened)
        features = [values**2, values, ~np.isnan(whitened), self.modelled.indicators(codes)]
        return np.asarray(np.hstack(features) @ self._coefficients.T)
