"""Cells that are mistakes, such as a typed 9999, and so must take no part in filling gaps.

A cell is suspect if it lies far from the rest of its column. A real extreme shows in the other
cells of its row as well, so a suspect is wild unless a regression on those expects much of it.
"""

from functools import cached_property

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.columns.choosing import FEWEST_CELLS
from baytree.coalescent.columns.domains import Domains
from baytree.coalescent.columns.transform import with_stand_ins
from baytree.coalescent.imputation.gaussian_fill import Gaussian
from baytree.coalescent.imputation.numeric_laws import holds_whole_numbers
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.model.preparation import column_moments
from baytree.data.table import Table

_FARTHEST = 2.0  # Ranges past a column's own, where a new row's cell becomes suspect
_BORNE_OUT = 0.2  # The share of its distance from the mean that must be expected of a real extreme


class WildCells:
    """Learned from the fitted table, for its rows and for new ones."""

    def __init__(self, modelled: ModelledTable) -> None:
        self._given, self._transform = modelled.given, modelled.transform
        bent, fences = self._bent(with_stand_ins(self._given)), modelled.transform.fences
        self._lows, self._highs = np.outer([-np.inf, np.inf], np.ones(bent.shape[1]))
        self._lows[fences.columns], self._highs[fences.columns] = fences.lows, fences.highs
        tame = np.where((bent < self._lows) | (bent > self._highs), np.nan, bent)
        low, high = np.fmin.reduce(tame), np.fmax.reduce(tame)
        is_known = (high > low) & ((~np.isnan(tame)).sum(axis=0) >= FEWEST_CELLS)
        with np.errstate(over="ignore"):
            reach = np.where(is_known, _FARTHEST * (high - low), np.inf)
            self._lows = np.fmax(self._lows, low - reach)
            self._highs = np.fmin(self._highs, high + reach)

    def removed(self, rows: Table) -> Floats:
        """The numeric cells, with NaN for each wild one and a stand-in for each censored one."""
        numeric, tame = with_stand_ins(rows), self._without_suspects(rows)
        suspect = np.flatnonzero((np.isnan(tame) > np.isnan(numeric)).any(axis=1))
        if len(suspect):
            columns, centres, units, gaussian = self._regression
            cells = np.ix_(suspect, columns)
            expected = gaussian.fill((tame[cells] - centres) / units)[0]
            with np.errstate(all="ignore"):
                is_real = units * expected / (numeric[cells] - centres) > _BORNE_OUT
            tame[cells] = np.where(is_real, numeric[cells], tame[cells])
        return tame

    def domains(self) -> Domains:
        """What each numeric column can hold. Wild cells are no guide to that, but bounds are."""
        given = self._given
        integers = np.array([name in given.integers for name in given.numeric_names], np.bool_)
        numeric, columns = self.removed(given), given.censored % len(integers)
        numeric.flat[given.censored] = np.nan
        domains = Domains.of(numeric, integers)
        lows, highs = given.bounds.T
        np.logical_and.at(domains.whole, columns, holds_whole_numbers(given.bounds))
        above_zero = np.where(domains.whole[columns], 1.0, highs / 100)
        np.minimum.at(domains.lows, columns, np.where(lows == 0, above_zero, lows))
        np.maximum.at(domains.highs, columns, highs)
        domains.levels[columns] = np.nan
        domains.levels[self._transform.two_valued, :2] = self._transform.pairs
        return domains

    @cached_property
    def _regression(self) -> tuple[Ints, Floats, Floats, Gaussian]:
        tame = self._without_suspects(self._given)
        columns, centres, units = column_moments(tame, keep_constant=False)
        return columns, centres, units, Gaussian((tame[:, columns] - centres) / units)

    def _without_suspects(self, rows: Table) -> Floats:
        bent = self._bent(numeric := with_stand_ins(rows))
        return np.where((bent < self._lows) | (bent > self._highs), np.nan, numeric)

    def _bent(self, numeric: Floats) -> Floats:
        bent, bends = numeric.copy(), self._transform.bends
        with np.errstate(all="ignore"):
            bent[:, bends.columns] = bends.forward(numeric[:, bends.columns])[0]
        return bent
