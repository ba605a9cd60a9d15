"""Smooth, rising maps of numeric columns. Each is one to one on the whole line.

So any new value has a place, and a density carries over exactly by the map's slope.
"""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints

_NO_COLUMNS, _NO_VALUES = np.empty(0, np.int64), np.empty(0)


class Bends(NamedTuple):
    """Logarithms that stretch the crowded end of each of some columns, or both ends.

    With t = (x - origin) / width, a bend is log(1 + low t) - log(1 + high (1 - t)), scaled to keep
    t = 0 and t = 1 in place. Past an end that it stretches, it goes on straight.
    """

    columns: Ints = _NO_COLUMNS
    origins: Floats = _NO_VALUES
    widths: Floats = _NO_VALUES
    low: Floats = _NO_VALUES
    high: Floats = _NO_VALUES

    def forward(self, cells: Floats) -> tuple[Floats, Floats]:
        """The (rows, `columns`) cells on the new scale, and the slope at each."""
        places = (cells - self.origins) / self.widths
        curved = self._on_curve(places)
        slopes = self._slopes(curved)
        logs = np.log((1 + self.low * curved) * (1 + self.high) / (1 + self.high * (1 - curved)))
        return self.origins + self.widths * (logs / self._rise + slopes * (places - curved)), slopes

    def backward(self, cells: Floats) -> Floats:
        """The inverse of `forward`."""
        places = (cells - self.origins) / self.widths
        curved = self._on_curve(places)
        odds = np.exp(np.clip(curved * self._rise, -300, 300))
        found = (odds - 1) / (self.low + odds * self.high / (1 + self.high))
        straight = (places - curved) / self._slopes(np.clip(curved, 0, 1))
        return np.asarray(self.origins + self.widths * (found + straight))

    def forward_each(self, values: Floats, columns: Ints) -> Floats:
        """`forward` for single values, each of any column of the table."""
        is_bent = np.isin(columns, self.columns) & np.isfinite(values)
        found = values.copy()
        found[is_bent] = self.of(columns[is_bent]).forward(values[is_bent])[0]
        return found

    def backward_each(self, values: Floats, columns: Ints) -> Floats:
        """The inverse of `forward_each`."""
        is_bent, found = np.isin(columns, self.columns), values.copy()
        found[is_bent] = self.of(columns[is_bent]).backward(values[is_bent])
        return found

    def of(self, columns: Ints) -> "Bends":
        """The bends of these columns of the table, which all have one."""
        return Bends._make(part[self.columns.searchsorted(columns)] for part in self)

    @property
    def _rise(self) -> Floats:
        return np.asarray(np.log1p(self.low) + np.log1p(self.high))

    def _on_curve(self, places: Floats) -> Floats:
        return np.clip(places, np.where(self.low, 0.0, -np.inf), np.where(self.high, 1.0, np.inf))

    def _slopes(self, places: Floats) -> Floats:
        slopes = self.low / (1 + self.low * places) + self.high / (1 + self.high * (1 - places))
        return np.asarray(slopes / self._rise)


class Fences(NamedTuple):
    """Limits beyond which a cell is wild, and is drawn in to the logarithm of its excess."""

    columns: Ints = _NO_COLUMNS
    lows: Floats = _NO_VALUES
    highs: Floats = _NO_VALUES
    units: Floats = _NO_VALUES  # Of the excess

    def forward(self, cells: Floats) -> tuple[Floats, Floats]:
        """As `Bends.forward`."""
        fenced = np.clip(cells, self.lows, self.highs)
        excess = np.abs(cells - fenced) / self.units
        return fenced + np.copysign(self.units * np.log1p(excess), cells - fenced), 1 / (1 + excess)

    def outside(self, numeric: Floats) -> Bools:
        """Which cells of some whole rows are wild, before they are drawn in or after."""
        wild, cells = np.zeros(numeric.shape, np.bool_), numeric[:, self.columns]
        wild[:, self.columns] = (cells < self.lows) | (cells > self.highs)
        return wild
