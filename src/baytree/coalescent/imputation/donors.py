"""Errors for drawn cells, borrowed from held-out cells of the column whose guess was much the same.

These are local residual draws (Schenker and Taylor, 1996). They keep the skew and the changing
spread of a column's errors, and mend a guess that runs high or low in some part of its range.
"""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints

_FEWEST = 30  # A column with fewer has no donors.
_NEAR = 0.15  # The share of a column's donors that one draw chooses among


class Donors(NamedTuple):
    """Held-out cells, in order of target and then of guess."""

    targets: Ints
    rows: Ints
    guesses: Floats
    errors: Floats  # The truth less the guess, in deviations

    @classmethod
    def of(cls, targets: Ints, rows: Ints, guesses: Floats, errors: Floats) -> "Donors":
        order = np.lexsort([guesses, targets])
        return cls(targets[order], rows[order], guesses[order], errors[order])

    def among(self, counts: Ints) -> "Donors":
        """Each as many times as its row is counted."""
        return Donors._make(np.repeat(part, counts[self.rows]) for part in self)

    def draw(self, guesses: Floats, rng: np.random.Generator) -> Floats:
        """An error for each of (rows, numeric targets) guesses, or NaN where donors are too few."""
        errors = np.full(guesses.shape, np.nan)
        edges = self.targets.searchsorted(np.arange(guesses.shape[1] + 1))
        for target in np.flatnonzero(np.diff(edges) >= _FEWEST):
            start, stop = edges[target : target + 2]
            width = max(int(_NEAR * (stop - start)), _FEWEST // 2)
            nearest = start + self.guesses[start:stop].searchsorted(guesses[:, target])
            firsts = np.clip(nearest - width // 2, start, stop - width)
            errors[:, target] = self.errors[firsts + rng.integers(width, size=len(firsts))]
        return errors
