"""The posterior over segmentations."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.result import Result
from baytree.context.changes.scores import surprises
from baytree.context.model import Model
from baytree.context.posterior import ContextPosterior
from baytree.context.trees.context_tree import tails_of
from baytree.data.symbols import GAP

ENOUGH_DRAWS = 50
LARGEST_RHAT = 1.05


@dataclass(eq=False, repr=False)
class ChangePoints(Result):
    """Where a sequence's source changes, as `changepoints` returns it.

    A change's position is the index, from 0, of the first symbol of the new segment.

    Attributes
    ----------
    count_probabilities
        The posterior probability of 0, 1, 2, ... changes, up to the greatest number that was met.
    positions
        The most probable positions, given the most probable number of changes.
    probability
        For each index of the sequence, the posterior probability that a new segment starts there.
    draws
        The sampled segmentations, chain after chain. There are none if the posterior is exact.
    ess, rhat
        The effective number of draws and the split R-hat: the worse of those for the number of
        changes and for the log posterior. For an exact posterior they are infinity and 1.
    """

    _whole: ContextPosterior  # The fit with no change, which holds the data and the settings.
    max_changes: int
    count_probabilities: Floats
    positions: Ints
    probability: Floats
    draws: list[Ints]
    ess: float
    rhat: float

    @property
    def n_changes(self) -> int:
        """The most probable number of changes."""
        return len(self.positions)

    @property
    def depth(self) -> int:
        return self._whole.depth

    @property
    def start(self) -> str:
        return self._whole.start

    @property
    def alphabet(self) -> tuple[Hashable, ...]:
        return self._whole.alphabet

    @property
    def read_options(self) -> dict[str, Any]:
        return self._whole.read_options

    @property
    def length(self) -> int:
        """Of the sequence, with its gaps."""
        return len(self.probability)

    @property
    def bounds(self) -> Ints:
        """Segment i is ``sequence[bounds[i]:bounds[i + 1]]``."""
        return np.array([0, *self.positions, self.length])

    @property
    def is_exact(self) -> bool:
        return not self.draws

    @property
    def converged(self) -> bool:
        return self.ess >= ENOUGH_DRAWS and self.rhat <= LARGEST_RHAT

    def intervals(self, level: float = 0.95) -> Ints:
        """The first and last index of an equal-tailed credible interval for each change.

        It is for the change nearest to each of `positions`, given that there are at least
        `n_changes`: so a doubtful change elsewhere does not widen the interval of a sharp one.
        It is stretched, if need be, to hold the position itself.
        """
        tails, modes = tails_of(level), self.positions
        if not len(modes):
            return np.zeros((0, 2), np.int64)
        if self.is_exact:
            cumulative = self.probability.cumsum()
            low, high = cumulative.searchsorted(tails * cumulative[-1])
        else:
            nearest = [
                draw[np.searchsorted((draw[:-1] + draw[1:]) / 2, modes)]
                for draw in self.draws
                if len(draw) >= len(modes)
            ]
            low, high = np.quantile(nearest, tails, axis=0, method="inverted_cdf")
        return np.column_stack([np.minimum(low, modes), np.maximum(high, modes)])

    @cached_property
    def segments(self) -> list[ContextPosterior]:
        """The exact posterior of each segment's source, given `positions`.

        The last one forecasts, and is updated with, what follows the sequence.
        """
        posteriors = []
        for start, stop in pairwise(self.bounds.tolist()):
            n_leading = min(start, self.depth)
            text = self._whole._text[start - n_leading : stop + 1].copy()
            text[0] = GAP
            model = Model.of_text(text, self._whole._settings._replace(n_leading=n_leading))
            posteriors.append(ContextPosterior(model, self.alphabet, self.read_options))
        return posteriors

    def surprise(self) -> Floats:
        """-log of each symbol's forecast from its segment so far; NaN where none is scored."""
        runs = np.split(np.arange(1, self.length + 1, dtype=np.int32), self.positions)
        text, settings = self._whole._text, self._whole._settings
        return np.concatenate([surprises(text, settings, run) for run in runs])

    def __repr__(self) -> str:
        shown = ", ".join(map(str, self.positions[:8])) + ", ..." * (self.n_changes > 8)
        return (
            f"ChangePoints(n_changes={self.n_changes} with probability "
            f"{self.count_probabilities[self.n_changes]:.2f}, positions=[{shown}]"
            f"{'' if self.converged else ', not converged'})"
        )

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        return state | {
            "without_changes": state.pop("_whole"),
            "draws": np.concatenate([np.zeros(0, np.int64), *self.draws]),
            "draw_sizes": np.array([len(draw) for draw in self.draws], np.int64),
            "segments": vars(self).get("segments"),  # They may have been updated.
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        state = dict(state)
        state["draws"] = np.split(state["draws"], state.pop("draw_sizes").cumsum())[:-1]
        segments = state.pop("segments")
        found = cls(state.pop("without_changes"), **state)
        if segments is not None:
            found.segments = segments
        return found
