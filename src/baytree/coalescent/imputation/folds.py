"""Guess the gaps of rows from a tree and a regression, both made without those rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.progress import Report
from baytree._core.slicing import CELLS_PER_BLOCK
from baytree.coalescent import linkages
from baytree.coalescent.imputation.gaussian_fill import Gaussian
from baytree.coalescent.imputation.sites import Sites, row_blocks
from baytree.coalescent.imputation.targets import Targets
from baytree.coalescent.model.beliefs import propagate
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.data.table import MISSING

N_FOLDS = 10
"""Rows leave the tree a tenth at a time. This is also the fold of a row that was never in it."""

# A larger tree is cut into this many clades, which keeps the cost linear in its rows.
_MOST_SITES = 3000
# A site's own gap was filled from one relative, and counts for this much of an observed cell.
_GAP_TRUST = 0.02


class FoldRows(NamedTuple):
    """Cells of the model's table. A row of fold -1 is passed over."""

    numeric: Floats
    codes: Ints
    folds: Ints


class Guesses(NamedTuple):
    """For a block of rows."""

    rows: Ints
    means: Floats  # (tempers, rows, targets, 3), as from `Targets.guesses`
    site_variances: Floats  # (tempers, rows, numbers)
    regression_variances: Floats  # (rows, numbers)


class Sample(NamedTuple):
    """The rows to learn from, which may repeat, and each fold's regressions once made."""

    rows: Ints
    regressions: dict[int, list[Gaussian]]


class _Fold(NamedTuple):
    kept: Bools  # Of the clades
    sites: Sites
    values: Floats  # What is averaged over the sites: trust, its products, and probabilities


class Folds:
    """A tree whose rows each belong to a fold."""

    def __init__(
        self, modelled: ModelledTable, children: Ints, heights: Floats, of_rows: Ints
    ) -> None:
        self.modelled, self.children, self.heights = modelled, children, heights
        self.of_rows, self.targets = of_rows, Targets(modelled)
        self.whole_sample = Sample(np.arange(modelled.n_rows), {})
        starts = linkages.layout(children)[1]
        nodes = linkages.roots(children, min(modelled.n_rows, _MOST_SITES))
        self._nodes = nodes[starts[nodes].argsort()]
        self._clades = starts[self._nodes].searchsorted(starts[: modelled.n_rows], "right") - 1
        self._made: dict[int, _Fold] = {}

    def guesses(
        self, asked: FoldRows, tempers: list[float], sample: Sample, report: Report
    ) -> Iterator[Guesses]:
        """With the likelihood of each site raised to each of the `tempers`."""
        targets, done, n_asked = self.targets, 0, (asked.folds >= 0).sum()
        for number in np.unique(asked.folds[asked.folds >= 0]).tolist():
            fold, members = self._fold(number), np.flatnonzero(asked.folds == number)
            if number not in sample.regressions:
                others = sample.rows[self.of_rows[sample.rows] != number]
                sample.regressions[number] = targets.regressions(others)
            sizes = np.bincount(self._clades[sample.rows], minlength=len(self._nodes))
            log_priors = np.log(np.maximum(sizes[fold.kept], 1e-6))
            width = (1 + 3 * targets.size) * len(tempers)
            for block in row_blocks(len(members), len(self._nodes), width):
                report(done / n_asked)
                rows = members[block]
                numeric, codes = asked.numeric[rows], asked.codes[rows]
                logs = fold.sites.log_likelihoods(self.modelled.standardise(numeric), codes)
                averages = [_average(temper * logs, log_priors, fold.values) for temper in tempers]
                edges = targets.n_numbers * np.arange(1, 4)
                totals, sums, squares, shares = np.dsplit(np.array(averages), edges)
                local = np.dstack([sums / totals, shares])
                means, variances = targets.guesses(
                    sample.regressions[number], targets.of(numeric, codes), local
                )
                yield Guesses(rows, means, squares / totals - (sums / totals) ** 2, variances)
                done += len(rows)

    def _fold(self, number: int) -> _Fold:
        fold = self._made.get(number) or self._without(self.of_rows == number)
        if fold.values.size <= CELLS_PER_BLOCK:
            self._made[number] = fold
        return fold

    def _without(self, hidden: Bools) -> _Fold:
        modelled, table, nodes, targets = (
            self.modelled,
            self.modelled.table,
            self._nodes,
            self.targets,
        )
        rest = replace(
            table,
            numeric=np.where(hidden[:, None], np.nan, table.numeric),
            codes=np.where(hidden[:, None], np.int32(MISSING), table.codes),
        )
        beliefs = propagate(modelled, self.children, self.heights, rows=rest)
        # Each branch's own length would betray where the hidden rows lay, so all get the mean.
        reach = np.mean(beliefs.messages.heights[nodes] + beliefs.lengths[nodes])
        kept = ~np.isin(nodes, np.flatnonzero(hidden)) | hidden.all()
        clades = beliefs.at(nodes[kept], np.zeros(kept.sum()))
        sites = Sites.below(modelled, clades._replace(heights=np.full(kept.sum(), reach)))
        # A column may have had all its cells in the hidden rows.
        usual = targets.units[: targets.n_diffusing] ** 2
        sites = replace(
            sites, variances=np.where(np.isinf(sites.variances), usual, sites.variances)
        )

        is_gap = np.broadcast_to(
            np.isinf(beliefs.messages.variances[nodes[kept]]), sites.means.shape
        )
        trust = np.where(np.tile(is_gap, targets.n_views), _GAP_TRUST, 1.0)
        centres, deviations = targets.numbers(sites.means), np.sqrt(sites.variances)
        low, high = (targets.numbers(sites.means + sign * deviations) for sign in (-1, 1))
        if targets.n_views > 1:
            # The mean on a bent scale is not that of the straight copy.
            copies = targets.numbers(modelled.standardise(rest.numeric)).T[targets.n_diffusing :]
            for cells, means in zip(copies, centres.T[targets.n_diffusing :], strict=True):
                seen = ~np.isnan(cells)
                counts = np.bincount(self._clades[seen], minlength=len(nodes))[kept]
                sums = np.bincount(self._clades[seen], cells[seen], len(nodes))[kept]
                np.divide(sums, counts, out=means, where=counts > 0)
        squares = centres**2 + ((high - low) / 2) ** 2
        values = np.hstack([trust, trust * centres, trust * squares, sites.probabilities])
        return _Fold(kept, sites, values)


def _average(logs: Floats, log_priors: Floats, values: Floats) -> Floats:
    """(rows, values): the posterior mean over the sites. Overwrites `logs`."""
    logs += log_priors
    logs -= logs.max(axis=1, keepdims=True)
    weights = np.exp(np.maximum(logs, -100.0, out=logs), out=logs)
    return np.asarray(weights @ values / weights.sum(axis=1, keepdims=True))
