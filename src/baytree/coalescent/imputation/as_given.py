"""From what the model says of its own columns to `Predictions` for the columns as given."""

from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats
from baytree.coalescent.columns.domains import Domains
from baytree.coalescent.columns.transform import with_stand_ins
from baytree.coalescent.imputation.numeric_laws import NumericLaws
from baytree.coalescent.imputation.predictions import Predictions
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.data.table import MISSING, Table

_gaussian_below = np.vectorize(NormalDist().cdf, otypes=[float])


class Estimates(NamedTuple):
    """For some rows: the standardised diffusing columns, and the model's categories."""

    means: Floats
    variances: Floats
    shares: Floats

    @classmethod
    def blank(cls, modelled: ModelledTable, n_rows: int) -> "Estimates":
        means, variances = np.zeros((2, n_rows, len(modelled.diffusing)))
        return cls(means, variances, np.zeros((n_rows, len(modelled.equilibrium))))


def domains_of(modelled: ModelledTable) -> Domains:
    """What each given numeric column can hold. A wild cell is no guide to that."""
    given, transform = modelled.given, modelled.transform
    wild = transform.fences.outside(transform.curved(given)[0])
    integers = np.array([name in given.integers for name in given.numeric_names], np.bool_)
    domains = Domains.of(np.where(wild, np.nan, with_stand_ins(given)), integers)
    domains.levels[transform.two_valued, :2] = transform.pairs
    return domains


def of_all_cells(modelled: ModelledTable, estimates: Estimates) -> Predictions:
    """Predictions in which no cell is observed, and columns can hold any number."""
    given, table, transform = modelled.given, modelled.table, modelled.transform
    n_rows, kept = len(estimates.means), transform.numeric_kept(given)
    # A column that is not in the model is constant, or else empty.
    means = np.tile(np.fmax.reduce(table.numeric, axis=0), (n_rows, 1))
    deviations = 0 * np.abs(means)
    means[:, modelled.diffusing] = modelled.centres + modelled.scales * estimates.means
    deviations[:, modelled.diffusing] = modelled.scales * np.sqrt(estimates.variances)

    centres, spreads = np.empty((2, n_rows, given.numeric.shape[1]))
    centres[:, kept], spreads[:, kept] = means[:, : len(kept)], deviations[:, : len(kept)]
    n_states = len(modelled.equilibrium) - 2 * len(transform.two_valued)
    high, (lows, highs) = estimates.shares[:, n_states + 1 :: 2].clip(0, 1), transform.pairs.T
    centres[:, transform.two_valued] = lows * (1 - high) + highs * high
    spreads[:, transform.two_valued] = (highs - lows) * np.sqrt(high * (1 - high))

    each = np.split(estimates.shares, modelled.starts[1:], axis=1)
    shares = dict(zip(transform.categorical_kept(given).tolist(), each, strict=False))
    for at, column in enumerate(transform.ordered.tolist(), len(kept)):
        shares[column] = _rank_shares(
            means[:, at], deviations[:, at], len(given.categories[column])
        )
    on_numbers = replace(transform, ordered=transform.ordered[:0])
    return Predictions(
        NumericLaws(centres, spreads, on_numbers, Domains.unlimited(centres.shape[1])),
        dict(zip(given.categorical_names, given.categories, strict=True)),
        np.hstack([np.empty((n_rows, 0)), *(shares[column] for column in sorted(shares))]),
    )


def _rank_shares(means: Floats, deviations: Floats, n_ranks: int) -> Floats:
    """The probability that a Gaussian is nearest to each of 0, 1, ... An empty column has none."""
    edges = (np.arange(n_ranks - 1) + 0.5 - means[:, None]) / np.fmax(deviations[:, None], 1e-9)
    below = np.where(np.isnan(edges), np.arange(1, n_ranks) / n_ranks, _gaussian_below(edges))
    return np.diff(below, axis=1, prepend=0.0, append=1.0)


def of_gaps(
    modelled: ModelledTable,
    rows: Table,
    estimates: Estimates,
    domains: Domains,
    errors: Floats | None = None,
) -> Predictions:
    """Predictions for the gaps of these rows. Their other cells are certain."""
    found, observed = of_all_cells(modelled, estimates), ~np.isnan(rows.numeric)
    found.laws.centres[observed], found.laws.spreads[observed] = rows.numeric[observed], 0.0
    for shares, codes in zip(found.probabilities.values(), rows.codes.T, strict=True):
        seen = codes != MISSING
        shares[seen] = codes[seen, None] == np.arange(shares.shape[1])
    limits = {"domains": domains, "censored": rows.censored, "bounds": rows.bounds}
    return replace(found, laws=replace(found.laws, errors=errors, **limits))  # type: ignore[arg-type]
