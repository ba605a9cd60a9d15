"""Predicting from one end of a stretch gives its evidence for every choice of the other."""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.progress import Report
from baytree._core.threads import parallel_map
from baytree.context.model import Settings
from baytree.context.prediction import sequential

WORTH_THREADS = 2_000


class Observations(NamedTuple):
    text: Ints
    settings: Settings
    positions: Ints  # Of each in the text.


def surprises(
    text: Ints, settings: Settings, positions: Ints, pulse: Report = lambda _: None
) -> Floats:
    """-log of the forecast of each of `positions`, rising or falling, from those listed before.

    The evidence of a set of observations does not depend on the order in which they are learned.
    """
    first, last = sorted((int(positions[0]), int(positions[-1])))
    offset = max(first - settings.depth - 1, 0)  # A learner copies its text whenever it grows.
    learner = sequential.empty_learner(text[offset : last + 1], settings)
    learner = sequential.copied(learner, len(positions) + 1)
    outputs = sequential.new_outputs(len(positions), settings.n_symbols)
    sequential.learn_positions(learner, positions - offset, outputs, pulse)
    return outputs.surprise


def one_change(data: Observations, start: int, stop: int, pulse: Report) -> Floats:
    """The log of evidence times lengths: for no change, and for one at each later observation."""
    run = data.positions[start:stop]
    spread = parallel_map if len(run) >= WORTH_THREADS else map
    heads, tails = spread(
        lambda way: (
            np.log(np.arange(1.0, len(way) + 1))
            - surprises(data.text, data.settings, way, pulse).cumsum()
        ),
        [run, run[::-1]],
    )
    return np.append(heads[-1], heads[:-1] + tails[-2::-1])


def climbed(data: Observations, bounds: Ints, is_fixed: Bools, pulse: Report) -> Ints:
    """Move each change to its best place between its neighbours, until none gains by moving."""
    bounds, movable = bounds.copy(), set(np.flatnonzero(~is_fixed).tolist())
    unsettled = set(movable)
    while unsettled:
        unsettled.remove(which := min(unsettled))
        start, change, stop = bounds[which - 1 : which + 2].tolist()
        weights = one_change(data, start, stop, pulse)[1:]
        if weights.max() > weights[change - start - 1] + 1e-6:
            bounds[which] = start + 1 + weights.argmax()
            unsettled |= {which - 1, which + 1} & movable
    return bounds
