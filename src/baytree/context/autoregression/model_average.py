"""Forecasts averaged over several exact models, each weighed by how it has forecast so far."""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.progress import Report
from baytree.context.autoregression.forecasters import Forecaster
from baytree.context.autoregression.future_paths import check_paths
from baytree.context.autoregression.one_step import Laws


def log_gains(all_laws: list[Laws]) -> Floats:
    """What each value, a column, adds to each log weight.

    That is nothing unless every model scores it, but a model to which it is impossible loses all.
    """
    surprises = np.array([laws.surprise for laws in all_laws])
    return np.where(np.isnan(surprises).any(axis=0) & ~np.isinf(surprises), 0.0, -surprises)


def averaged(all_laws: list[Laws], log_weights: Floats) -> Laws:
    """The mixture of the forecasts that exist for each value, given the weights at first."""
    if len(all_laws) == 1:
        return all_laws[0]
    surprises, sizes, components = (list(part) for part in zip(*all_laws, strict=True))
    running = np.column_stack([log_weights, log_gains(all_laws)]).cumsum(axis=1)
    has_law = (np.array(sizes) > 0) & (running[:, :-1] > -np.inf)
    with np.errstate(invalid="ignore"):  # Where there is no forecast at all, NaN is right.
        log_shares = log_normalised(np.where(has_law, running[:, :-1], -np.inf))
        surprise = -np.logaddexp.reduce(log_shares - np.where(has_law, surprises, 0.0))
    rows = np.concatenate([np.repeat(np.arange(len(each)), each) for each in sizes])
    joined = np.concatenate(components)
    joined[:, 0] *= np.repeat(np.exp(log_shares), np.ravel(sizes))
    order = np.argsort(rows, kind="stable")
    order = order[np.repeat(has_law, np.ravel(sizes))[order]]
    return Laws(surprise, np.sum(sizes, axis=0, where=has_law), joined[order])


def log_normalised(log_weights: Floats) -> Floats:
    return np.asarray(log_weights - np.logaddexp.reduce(log_weights))


def mixed_paths(
    forecasters: list[Forecaster],
    log_weights: Floats,
    steps: int,
    draws: int,
    rng: np.random.Generator,
    report: Report,
) -> tuple[Floats, Ints]:
    """Paths of shape (steps, draws), those of each model together, and the model of each draw."""
    check_paths(draws, steps)
    weights = np.exp(log_weights)
    owners = rng.choice(len(weights), draws, p=weights / weights.sum())
    counts = np.bincount(owners, minlength=len(weights))
    paths, done = np.empty((steps, draws)), 0
    for forecaster, count in zip(forecasters, counts.tolist(), strict=True):

        def report_part(share: float, done: int = done, count: int = count) -> None:
            report((done + share * count) / draws)

        if count:
            paths[:, done : done + count] = forecaster.paths(steps, count, rng, report_part)
            report_part(1.0)
        done += count
    return paths, owners
