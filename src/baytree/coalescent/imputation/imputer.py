"""The default imputation: each column's gaps are a `Blend` of its `Guesser`'s guesses.

A multiple imputation draws the columns in turn, each given those before it. It learns from a
bootstrap sample of the rows, so that imputations also differ by what the table leaves unknown.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.progress import Report
from baytree._core.slicing import CELLS_PER_BLOCK, slices
from baytree.coalescent.columns.choosing import choose
from baytree.coalescent.columns.domains import Domains
from baytree.coalescent.columns.transform import Transform
from baytree.coalescent.imputation.blend import Blend
from baytree.coalescent.imputation.censoring import Censoring
from baytree.coalescent.imputation.coordinates import Coordinates
from baytree.coalescent.imputation.guesses import Guesser, Guesses, Sample
from baytree.coalescent.imputation.numeric_laws import NumericLaws
from baytree.coalescent.imputation.predictions import Predictions
from baytree.coalescent.imputation.wild_cells import WildCells
from baytree.data.table import MISSING, Table

if TYPE_CHECKING:
    from baytree.coalescent.tree import Tree

_ROWS_PER_CLADE, _MOST_CLADES = 40, 12
_FEWEST_ERRORS = 20  # With fewer to show their law, errors are taken to be Gaussian.
_LEAST_SHARE = 0.01  # Of its frequency. No row rules a category out.


class Imputer:
    """Fills the gaps of a tree's own rows, or of new ones. Here the numeric columns count first."""

    def __init__(self, tree: "Tree") -> None:
        modelled, order = tree._prepared, tree.leaf_order
        clades = tree.cut(min(1 + len(order) // _ROWS_PER_CLADE, _MOST_CLADES))
        given, n_numeric = modelled.given, modelled.given.numeric.shape[1]
        self._wild = WildCells(modelled)
        self._censoring: Censoring | None = None
        self._domains, cells = self._wild.domains(), self._cells_of(given)
        self._learn_columns(given, cells[order], modelled.transform)
        if len(given.censored):  # Stand-ins hide the shape of a column, so it is learned again.
            self._censoring = Censoring(given, cells, self._coordinates)
            drawn = replace(given, censored=given.censored[:0], bounds=given.bounds[:0])
            drawn = replace(drawn, numeric=cells[:, :n_numeric])
            is_auto = modelled.transform.uses_bounds
            transform = choose(drawn, modelled.scale) if is_auto else Transform()
            self._learn_columns(given, cells[order], transform)
        self._sample = Sample(self._coordinates, cells[order], clades[order])
        self._blends: dict[int, Blend] = {}

    def _learn_columns(self, given: Table, cells: Floats, transform: Transform) -> None:
        self._transform = transform
        self._choices = dict(zip(transform.two_valued.tolist(), transform.pairs, strict=True))
        for column, names in enumerate(given.categories, given.numeric.shape[1]):
            self._choices[column] = np.arange(len(names))
        self._frequencies, commonest_first = {}, {}
        for column, choices in self._choices.items():
            counts = 1e-3 + (cells[:, column, None] == choices).sum(axis=0)
            self._frequencies[column] = counts / counts.sum()
            commonest_first[column] = choices[np.argsort(-counts, kind="stable")]
        self._coordinates = Coordinates(cells, commonest_first, transform.bends)

    def predict(self, rows: Table, report: Report = lambda share: None) -> Predictions:
        """The law of each gap."""
        points, gaps = self._coordinates.of(self._cells_of(rows)), _gaps(rows)
        # What has no coordinate is constant, or else empty.
        constants = np.fmax.reduce(self._sample.cells[:, : rows.numeric.shape[1]])
        centres, spreads = np.tile(constants, (len(rows), 1)), np.zeros(rows.numeric.shape)
        shares = {at: np.tile(own, (len(rows), 1)) for at, own in self._frequencies.items()}
        for done, column in enumerate(columns := self._to_guess(gaps)):
            report(done / len(columns))
            for asked, guesses in self._guesses(self._sample, column, points, gaps):
                if column in shares:
                    shares[column][asked] = self._shares(column, guesses)
                else:
                    law = self._blends[column].laws(guesses)
                    centres[asked, column], spreads[asked, column] = law
        errors = np.concatenate([[], *(self._blends[column].errors for column in columns)])
        sizes = np.sort(np.abs(errors)) if len(errors) >= _FEWEST_ERRORS else None
        laws = NumericLaws(centres, spreads, self._transform, self._domains, sizes)
        return Predictions.of(rows, laws, shares).given(rows)

    def draws(self, rows: Table, count: int, rng: np.random.Generator, report: Report) -> list[Any]:
        """Copies of the rows, in the kind of table that was given, with their gaps drawn."""
        return [
            self._draw(rows, rng, lambda share: report((done + share) / count))  # noqa: B023
            for done in range(count)
        ]

    def _draw(self, rows: Table, rng: np.random.Generator, report: Report) -> Any:
        n_rows, n_numeric = len(self._sample.cells), rows.numeric.shape[1]
        picks = np.sort(rng.integers(n_rows, size=n_rows))
        sample = Sample(self._coordinates, self._sample.cells[picks], self._sample.clades[picks])
        counts = np.bincount(picks, minlength=n_rows)
        cells, gaps = self._cells_of(rows), _gaps(rows)
        points, is_open = self._coordinates.of(cells), gaps & np.isnan(cells)
        for done, column in enumerate(columns := rng.permutation(self._to_guess(is_open)).tolist()):
            report(done / len(columns))
            source = self._sample if np.isnan(sample.cells[:, column]).all() else sample
            for asked, guesses in self._guesses(source, column, points, is_open):
                if column in self._choices:
                    shares = self._shares(column, guesses)
                    picks = (shares / rng.exponential(size=shares.shape)).argmax(axis=1)
                    cells[asked, column] = self._choices[column][picks]
                else:
                    cells[asked, column] = self._blends[column].draw(guesses, counts, rng)
                self._coordinates.fill_in(points, cells, asked, column)
        # Censored cells come last, and so do the gaps of constant columns.
        numeric = np.where(is_open[:, :n_numeric], cells[:, :n_numeric], rows.numeric)
        codes = np.nan_to_num(cells[:, n_numeric:], nan=MISSING).astype(np.int32)
        rest = self.predict(replace(rows, numeric=numeric, codes=codes))
        return rows.restore(rest.laws.quantiles(rng.uniform(1e-9, 1, numeric.shape)), rest.codes)

    def _cells_of(self, rows: Table) -> Floats:
        codes = np.where(rows.codes == MISSING, np.nan, rows.codes)
        cells = np.hstack([self._wild.removed(rows), codes])
        if self._censoring:
            self._censoring.put_medians(rows, cells)
        return cells

    def _to_guess(self, gaps: Bools) -> list[int]:
        return list(np.intersect1d(self._coordinates.owners, np.flatnonzero(gaps.any(axis=0))))

    def _guesses(
        self, sample: Sample, column: int, points: Floats, gaps: Bools
    ) -> Iterator[tuple[Ints, Guesses]]:
        """For each block of the rows that lack this column. Its blend is made first."""
        guesser, asked = Guesser(sample, column), np.flatnonzero(gaps[:, column])
        if column not in self._blends:
            is_number = column not in self._choices
            domain = Domains._make(part[[column]] for part in self._domains) if is_number else None
            whole = guesser if sample is self._sample else Guesser(self._sample, column)
            self._blends[column] = Blend(whole, self._sample.points, domain)
        for part in slices(len(asked), 64 * guesser.values.shape[1], budget=CELLS_PER_BLOCK):
            yield asked[part], guesser.guess(points, asked[part])

    def _shares(self, column: int, guesses: Guesses) -> Floats:
        in_order = self._coordinates.categories[column].argsort()
        shares = self._blends[column].means(guesses)[:, in_order]
        shares += _LEAST_SHARE * self._frequencies[column]
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _gaps(rows: Table) -> Bools:
    return np.hstack([np.isnan(rows.numeric), rows.codes == MISSING])
