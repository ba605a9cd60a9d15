"""Forecasts averaged over several choices of thresholds and order, each an exact model."""

from collections.abc import Iterator

import numpy as np

from baytree._core.arrays import Floats
from baytree.context.autoregression.sequential import Laws, RegimeLearner, take_in

_BLOCK = 2048


def take_in_all(
    learners: list[RegimeLearner], thresholds: list[Floats], new: Floats
) -> Iterator[list[Laws]]:
    """Each learner's forecasts of `new`, a block at a time. The list keeps the latest learners."""
    for start in range(0, len(new), _BLOCK):
        block, all_laws = new[start : start + _BLOCK], []
        for which, edges in enumerate(thresholds):
            learners[which], laws = take_in(learners[which], block, edges)
            all_laws.append(laws)
        yield all_laws


def log_gains(all_laws: list[Laws]) -> Floats:
    """What each value, a column, adds to each log weight: nothing unless every order scores it."""
    surprises = np.array([laws.surprise for laws in all_laws])
    return np.where(np.isnan(surprises).any(axis=0), 0.0, -surprises)


def averaged(all_laws: list[Laws], log_weights: Floats) -> tuple[Laws, Floats]:
    """The mixture of the forecasts that exist for each value, and the log weights after them."""
    if len(all_laws) == 1:
        return all_laws[0], log_weights
    surprises, sizes, components = (list(part) for part in zip(*all_laws, strict=True))
    running = np.column_stack([log_weights, log_gains(all_laws)]).cumsum(axis=1)
    has_law = np.array(sizes) > 0
    with np.errstate(invalid="ignore"):  # Where there is no forecast at all, NaN is right.
        log_shares = log_normalised(np.where(has_law, running[:, :-1], -np.inf))
        surprise = -np.logaddexp.reduce(log_shares - np.where(has_law, surprises, 0.0))
    rows = np.concatenate([np.repeat(np.arange(len(each)), each) for each in sizes])
    joined = np.concatenate(components)
    joined[:, 0] *= np.repeat(np.exp(log_shares), np.ravel(sizes))
    laws = Laws(surprise, np.sum(sizes, axis=0), joined[np.argsort(rows, kind="stable")])
    return laws, log_normalised(running[:, -1])


def log_normalised(log_weights: Floats) -> Floats:
    return np.asarray(log_weights - np.logaddexp.reduce(log_weights))
