"""Gaussian mixtures, which mend the mistakes that a greedy tree makes at its clusters' edges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.default.metric import whitening

_ROUNDS = 7
_ROUNDS_PER_SHAPE = 3
_PRIOR_ROWS = 10  # Each cluster's width is drawn towards the common one, as by this many rows.


class Mixture(NamedTuple):
    memberships: Floats  # (clusters, rows)
    score: float  # The Bayesian information criterion, as a log evidence


def fit_mixture(points: Floats, clusters: Ints, rounding: Floats, *, learn_shape: bool) -> Mixture:
    """A few rounds of EM from these clusters. They share a shape, and each has its own width."""
    n_rows, n_axes = points.shape
    memberships = np.eye(clusters.max() + 1)[:, clusters]
    scatter = points.T @ points
    doubt = 0.05 + 0.95 * n_axes / (n_axes + n_rows / 4) if learn_shape else 1.0
    for done in range(_ROUNDS):
        counts = memberships.sum(axis=1, keepdims=True) + 1e-9
        means = memberships @ points / counts
        if not done % _ROUNDS_PER_SHAPE:
            within = (scatter - means.T @ (counts * means)) / n_rows
            whiten = whitening(within + rounding, doubt, points)
            white = whiten.T @ points.T
            squares = np.square(white).sum(axis=0) + np.vdot(whiten, rounding @ whiten)
        centres = means @ whiten
        gaps = squares - 2 * centres @ white + np.square(centres).sum(axis=1, keepdims=True)
        spreads = (memberships * gaps).sum(axis=1, keepdims=True) / n_axes
        widths = (spreads + _PRIOR_ROWS) / (counts + _PRIOR_ROWS)
        logs = np.log(counts) - n_axes / 2 * np.log(widths) - gaps / (2 * widths)
        peaks = logs.max(axis=0)
        memberships = np.exp(np.maximum(logs - peaks, -30))
        totals = memberships.sum(axis=0)
        memberships /= totals
    log_likelihood = (peaks + np.log(totals)).sum() + n_rows * np.log(whiten.diagonal()).sum()
    return Mixture(memberships, log_likelihood - len(means) * (n_axes + 1) / 2 * np.log(n_rows))


def mixture_distances(mixtures: Sequence[Mixture]) -> Floats:
    """How little two rows' memberships overlap, from 0 to 1, over all the mixtures.

    Half the weight goes to those that score best. None takes it all, since none is the truth.
    """
    ranks = np.argsort(np.argsort([-mixture.score for mixture in mixtures], kind="stable"))
    favour = np.exp(-ranks / (len(mixtures) / 5))
    weights = (favour / favour.sum() + 1 / len(mixtures)) / 2
    weighted = [weight * fit.memberships for weight, fit in zip(weights, mixtures, strict=True)]
    roots = np.sqrt(np.vstack(weighted)).astype(np.float32)
    return 1 - roots.T @ roots  # type: ignore[no-any-return]
