"""Metropolis moves of the waits and parameters, for merges in a fixed order.

They act on the logarithms, as `LogPosterior` lays them out. The data fix only products, such as of
a variance and a time, so most moves change several at once, along a ridge. Each costs one pass.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_kernel
from baytree.coalescent.model.learning import LogPosterior
from baytree.coalescent.sampling.partials import Leaves, Partials, join, score

_ACCEPTANCE = 0.44  # The best for a random walk along one line
_HALVES = ("variance", "numeric_noise"), ("rate", "categorical_noise")


class _Links(NamedTuple):
    """From a point to the speeds of `Partials`, and to its prior."""

    bases: Floats
    shared: Ints  # The two logarithms that multiply each base, or -1 for none
    own: Ints
    low: Floats
    high: Floats
    powers: Floats


class Rescaler:
    """The moves that suit one table. Their step sizes belong to each chain."""

    def __init__(self, target: LogPosterior, leaves: Leaves) -> None:
        base, n_numeric = target.base, len(target.base.diffusing)
        places = {name: np.arange(at.start, at.stop) for name, at in target.blocks.items()}

        def each(name: str, count: int) -> Ints:
            return np.broadcast_to(places[name] if len(places[name]) else -1, count)

        shared = np.append(each("variance", n_numeric), each("rate", len(base.rates)))
        own = np.append(each("variances", n_numeric), each("rates", len(base.rates)))
        noises = np.append(each("numeric_noise", 1), each("categorical_noise", 1))
        self.links = _Links(
            np.append(
                np.append(np.ones(n_numeric), base.rates)[leaves.sources],
                np.where(noises < 0, [base.numeric_noise, base.categorical_noise], 1.0),
            ),
            np.append(shared[leaves.sources], noises),
            np.append(own[leaves.sources], [-1, -1]),
            target.low.copy(),
            target.high.copy(),
            leaves.powers,
        )
        self.one_rate = not len(places["rates"]) and len(set(base.rates)) == 1
        self.free = np.flatnonzero(self.links.own >= 0)  # Columns with a speed of their own
        self.directions = _directions(target)

    def first_steps(self, n_rows: int) -> Floats:
        """A step size for each direction, and then for each free column."""
        return np.full(len(self.directions) + len(self.free), 2 / math.sqrt(n_rows))

    def move(
        self,
        partials: Partials,
        children: Ints,
        point: Floats,
        steps: Floats,
        tuning: float,
        rng: np.random.Generator,
    ) -> tuple[Floats, float]:
        """A new point and its summed scores. `steps` are tuned, and `partials` get its speeds."""
        links, n_directions = self.links, len(self.directions)
        shifts, bars = steps * rng.normal(size=len(steps)), -rng.exponential(size=len(steps))
        accepted = np.zeros(len(steps), np.bool_)
        totals, new_totals = np.zeros((2, len(links.powers)))
        heights = np.zeros(2 * partials.n_leaves)
        fit = _log_likelihood(partials, links, children, point, heights, totals)

        if len(self.free):  # Given the tree, columns are independent, so one pass tries them all.
            trial, own = point.copy(), links.own[self.free]
            trial[own] += shifts[n_directions:]
            _log_likelihood(partials, links, children, trial, heights, new_totals)
            gains = (new_totals - totals)[self.free]
            values, new_values = np.exp(point[own]), np.exp(trial[own])
            costs = links.low[own] * (1 / new_values - 1 / values)
            costs += (new_values - values) / links.high[own]
            accepted[n_directions:] = taken = gains - costs > bars[n_directions:]
            point = point.copy()
            point[own[taken]] = trial[own[taken]]
            fit += float(gains[taken].sum())

        prior = _log_prior(links, point, len(children))
        for index, direction in enumerate(self.directions):
            trial = point + shifts[index] * direction
            new_fit = _log_likelihood(partials, links, children, trial, heights, new_totals)
            new_prior = _log_prior(links, trial, len(children))
            if new_fit + new_prior - fit - prior > bars[index]:
                point, fit, prior, accepted[index] = trial, new_fit, new_prior, True
        steps *= np.exp(tuning * (accepted - _ACCEPTANCE))
        _set_speeds(partials, links, point)
        return point, fit


def _directions(target: LogPosterior) -> Floats:
    blocks, n_rows = target.blocks, target.base.n_rows

    def along(**changes: float | Floats) -> Floats:
        direction = np.zeros(len(target.start))
        for name, change in changes.items():
            direction[blocks[name]] = change
        return direction

    def is_learned(name: str) -> bool:
        return bool(blocks[name].stop > blocks[name].start)

    found, lineages = [along(waits=1)], np.arange(n_rows, 1, -1)
    if not target.base.is_given:
        # The data may feel all the waits, or only those near the root, among few lineages.
        slower = along(variance=-1, rate=-1, numeric_noise=1, categorical_noise=1)
        found += [slower + along(waits=1 / (1 + (lineages / few) ** 2)) for few in (8, 40, np.inf)]
    for shared, noise in _HALVES:
        if is_learned(shared):
            # More noise leaves less to be explained by the speed, or by the lowest branches.
            found += [along(**{noise: 1, shared: change}) for change in (0, -0.3, -1)]
            found.append(along(**{noise: 1}, waits=-np.sqrt(lineages / n_rows)))
        if is_learned(f"{shared}s"):
            found.append(along(**{shared: 1, f"{shared}s": -1}))
    return np.array(found)


@bare_kernel
def _set_speeds(partials: Partials, links: _Links, point: Floats) -> None:
    """Give the partials the parameters of this point."""
    for column in range(len(links.bases)):
        shared, own = links.shared[column], links.own[column]
        logarithm = (point[shared] if shared >= 0 else 0.0) + (point[own] if own >= 0 else 0.0)
        partials.speeds[column] = links.bases[column] * math.exp(logarithm)


@bare_kernel
def _log_prior(links: _Links, point: Floats, n_waits: int) -> float:
    total = 0.0
    for index in range(len(point)):
        value = math.exp(point[index])
        total += point[index] if index < n_waits else -links.low[index] / value
        total -= value / links.high[index]
    return total


@bare_kernel
def _log_likelihood(
    partials: Partials,
    links: _Links,
    children: Ints,
    point: Floats,
    heights: Floats,
    totals: Floats,
) -> float:
    _set_speeds(partials, links, point)
    n_leaves, height, total = partials.n_leaves, 0.0, 0.0
    totals[:] = 0.0
    for step in range(len(children)):
        left, right = children[step, 0], children[step, 1]
        heights[n_leaves + step] = height = height + math.exp(point[step])
        times = height - heights[left], height - heights[right]
        join(partials, left, times[0], right, times[1], n_leaves + step)
        total += score(partials.last, links.powers, totals)
    return total
