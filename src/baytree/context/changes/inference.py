"""From a prior to the posterior over labellings: exact for one change, and otherwise sampled."""

from concurrent.futures import Executor
from itertools import cycle
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.progress import Report
from baytree.context.changes import chains
from baytree.context.changes.change_count import pruned
from baytree.context.changes.dispersion import FEWEST_OBSERVATIONS, dispersion_of, wary
from baytree.context.changes.evidence import Skeleton
from baytree.context.changes.labelling import Cuts, Labelling
from baytree.context.changes.result import CLEAR_COUNT, nearest_to
from baytree.context.changes.search import Search, words_of
from baytree.context.changes.segments import SegmentPrior, log_count_prior
from baytree.context.changes.skeleton import skeleton_of
from baytree.context.changes.sweeps import Observations, climbed, one_change

_SEARCH_SHARE = 0.3  # Of the progress bar.


class Inference(NamedTuple):
    """As the fields of `ChangePoints`, but over observations, which leave out gaps."""

    count_probabilities: Floats
    best: Cuts
    probability: Floats
    dispersion: float
    draws: list[Ints]
    ess: float = np.inf
    rhat: float = 1.0


def solve(data: Observations, prior: SegmentPrior, report: Report) -> Inference:
    """No change or one, in one record."""
    size, dispersion = prior.size, 1.0
    whole = Cuts(np.array([0, size]), np.zeros(1, np.int64))
    if prior.most == 0:
        return Inference(np.ones(1), whole, np.zeros(size), dispersion, [])
    weights = one_change(data, 0, size, lambda _: report(0.0))
    cut = Cuts(np.array([0, weights[1:].argmax() + 1, size]), np.arange(2))
    if prior.recur and size >= FEWEST_OBSERVATIONS:
        dispersion = dispersion_of(Labelling(skeleton_of(*data), prior, cut, lambda _: None))
        prior = wary(prior, dispersion)
    none = -np.inf if prior.fewest else weights[0] + log_count_prior(prior, 0)
    one = np.logaddexp.reduce(weights[1:]) + log_count_prior(prior, 1)
    counts = _normalised(np.array([none, one]))
    probability = np.append(0.0, counts[1] * _normalised(weights[1:] / dispersion))
    return Inference(counts, cut if counts.argmax() else whole, probability, dispersion, [])


def sample(
    data: Observations,
    prior: SegmentPrior,
    roomy: SegmentPrior,
    n_draws: int | None,
    generators: list[np.random.Generator],
    executor: Executor | None,
    report: Report,
) -> Inference:
    """The search has the first generator, and goes by the prior `roomy`. Each chain has another."""

    def pulse(_: float) -> None:
        report(_SEARCH_SHARE)

    skeleton = skeleton_of(*data)
    rivals, hints, dispersion = _search(
        data, skeleton, roomy, prior.recur, generators[0], lambda x: report(_SEARCH_SHARE * x)
    )
    prior = wary(prior, dispersion)
    starts = [pruned(skeleton, prior, cuts, pulse) for cuts in rivals[: len(generators) - 1]]
    state = Labelling(skeleton, prior, starts[0].largest_first(), pulse)
    draws, log_weights, ess, rhat = chains.sample(
        chains.LabellingLaw(skeleton, prior, dispersion, hints, state.n_moves, state.log_slope),
        list(zip(generators[1:], cycle(starts), strict=False)),
        n_draws,
        executor,
        lambda share: report(_SEARCH_SHARE + (1 - _SEARCH_SHARE) * share),
    )
    changes = [draw.bounds[~prior.opens_record[draw.bounds]] for draw in draws]
    counts = np.array([len(each) for each in changes])
    shares = np.bincount(counts) / len(counts)
    best = draws[np.where(counts == shares.argmax(), log_weights, -np.inf).argmax()]
    if shares.max() < CLEAR_COUNT:  # Then any one draw holds changes that few others do.
        best = pruned(skeleton, prior, best, lambda _: report(1.0))
    if prior.recur:
        bounds = _medians(best.bounds, changes, prior)
    else:
        bounds = climbed(data, best.bounds, prior.opens_record[best.bounds], lambda _: report(1.0))
    probability = np.bincount(np.concatenate(changes), minlength=prior.size) / len(draws)
    best = Cuts(bounds, best.labels).largest_first()
    return Inference(shares, best, probability, dispersion, changes, ess, rhat)


def _search(
    data: Observations,
    skeleton: Skeleton,
    prior: SegmentPrior,
    allows_drift: bool,
    rng: np.random.Generator,
    report: Report,
) -> tuple[list[Cuts], Ints, float]:
    """The labellings to start from, hints for the chains, and the dispersion."""

    def measured(cuts: Cuts) -> float:
        return dispersion_of(Labelling(skeleton, prior, cuts, lambda _: None))

    words = words_of(data.text[data.positions], skeleton.n_symbols)
    search = Search(skeleton, prior, words, rng, report)
    if data.settings.depth:
        # A tree can pass off phases that share no symbols as one slow chain, and then nothing shows
        # where they end. Without memory they are plain.
        flat = skeleton_of(data.text, data.settings._replace(depth=0), data.positions)
        search.consider(Search(flat, prior, words, rng, lambda _: report(0.0)).improve(1))
    best = search.improve()
    dispersion = measured(best) if allows_drift else 1.0
    if dispersion > 1:  # Some of the drift was taken for changes, and shows once they are gone.
        search.prior = wary(prior, dispersion)
        dispersion = max(dispersion, measured(search.improve()))
        search.prior = wary(prior, dispersion)
    return *search.finish(), dispersion


def _medians(bounds: Ints, draws: list[Ints], prior: SegmentPrior) -> Ints:
    """Move each change to the median of the draws' changes that it is the nearest bound to."""
    which = np.flatnonzero(~prior.opens_record[bounds])
    places = bounds[which]
    nearest = np.array([places, *(nearest_to(places, draw) for draw in draws if len(draw))])
    is_own = (2 * nearest > places + bounds[which - 1]) & (2 * nearest < places + bounds[which + 1])
    ranked = np.sort(np.where(is_own, nearest, prior.size), axis=0)
    bounds = bounds.copy()
    bounds[which] = ranked[is_own.sum(axis=0) // 2, np.arange(len(which))]
    return bounds


def _normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())
