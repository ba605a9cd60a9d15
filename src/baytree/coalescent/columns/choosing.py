"""Choose each column's treatment from its own values: `transform="auto"`.

The model takes clusters to be Gaussian. So a column is bent if, by its likelihood, that makes it
look more like a few Gaussian groups. A skewed column gains by that.
One that only seems skewed, since a small group lies far from a large one, loses.
"""

import math

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.jit import kernel
from baytree.coalescent.columns.curves import Bends, Fences
from baytree.coalescent.columns.transform import Transform, with_stand_ins
from baytree.data.table import Table

FEWEST_CELLS = 20
"""A column with fewer shows no shape."""

MOST_LEVELS = 10
"""A column with no more distinct values is a scale of grades or codes."""

_ROWS_SAMPLED, _QUANTILES, _MOST_GROUPS = 2048, 64, 6
_LEAST_SKEW = 0.3
# A bend or a group must gain this many nats a cell, and this many more in all. Enough groups would
# fit any shape.
_COST, _TOTAL_COST = 0.08, 2.0
# A logit gains up to 0.18 on uniform values, and would bend every shape drawn in a unit square.
_LOGIT_HANDICAP = 0.15
_OFFSETS = 2.0 ** np.arange(-8, 2)  # In log(x + offset), as shares of a typical x

_TAIL = 0.03  # The bulk of a column leaves out this share at each end.
_FENCE = 1.75  # Widths of the bulk from it to a wild cell: 8.5 deviations from a Gaussian's mean
_FEWEST_IN_GROUP, _FARTHEST_GROUP = 4, 30.0  # Distinct values, and widths of the bulk


def choose(table: Table, scale: str) -> Transform:
    """The treatment of every column. Numbers that share a scale all stay on it."""
    ordered = [
        column
        for column, name in enumerate(table.categorical_names)
        if name in table.ordered and len(table.categories[column]) > 2
    ]
    if scale == "shared":
        return Transform(uses_bounds=True)
    numeric = with_stand_ins(table)
    ranked = ranked_sample(numeric)
    two_valued, pairs = _two_valued(numeric, ranked)
    ranked[two_valued] = np.nan
    with np.errstate(all="ignore"):  # Ranges past 1e308 are left as they are.
        bulks = _bulks(ranked)
        bends = _bends(ranked, bulks)
        bulks[bends.columns] = bends.forward(bulks[bends.columns].T)[0].T
        fences = _fences(numeric, bends, bulks)
    return Transform(bends, fences, two_valued, pairs, np.array(ordered, np.int64), True)


def ranked_sample(numeric: Floats) -> Floats:
    """(columns, rows): the sorted cells of some rows, with the gaps last."""
    if len(numeric) > _ROWS_SAMPLED:
        numeric = numeric[np.random.default_rng(0).choice(len(numeric), _ROWS_SAMPLED, False)]
    return np.sort(np.ascontiguousarray(numeric.T), axis=1)


def count_distinct(ranked: Floats) -> Ints:
    """Of each sorted column."""
    return np.asarray((ranked[:, 1:] > ranked[:, :-1]).sum(axis=1) + ~np.isnan(ranked[:, 0]))


def _two_valued(numeric: Floats, ranked: Floats) -> tuple[Ints, Floats]:
    columns = np.flatnonzero(count_distinct(ranked) <= 2)
    cells = numeric[:, columns]
    lows, highs, gaps = np.fmin.reduce(cells), np.fmax.reduce(cells), np.isnan(cells)
    # Differences in the last two bits are a sum's rounding, and not data.
    differ = highs / 2 - lows / 2 > 4e-16 * np.maximum(-lows, highs)
    # A few cells may have two values by chance.
    meant = ((~gaps).sum(axis=0) >= FEWEST_CELLS) | ((lows == 0) & (highs == 1))
    found = differ & meant & ((cells == lows) | (cells == highs) | gaps).all(axis=0)
    return columns[found], np.column_stack([lows, highs])[found]


@kernel
def _bulks(ranked: Floats) -> Floats:
    """(columns, 2) ends that hold most cells and most distinct values, or NaN if there are few."""
    bulks, distinct = np.full((len(ranked), 2), np.nan), np.empty(ranked.shape[1])
    for column in range(len(ranked)):
        cells, count, n_distinct = ranked[column], 0, 0
        while count < len(cells) and not math.isnan(cells[count]):
            if not count or cells[count] > cells[count - 1]:
                distinct[n_distinct] = cells[count]
                n_distinct += 1
            count += 1
        if count >= FEWEST_CELLS and n_distinct > 2:
            tail, rare = math.ceil(_TAIL * count), math.ceil(_TAIL * n_distinct)
            bulks[column, 0] = min(cells[tail], distinct[rare])
            bulks[column, 1] = max(cells[count - 1 - tail], distinct[n_distinct - 1 - rare])
    return bulks


def _bends(ranked: Floats, bulks: Floats) -> Bends:
    columns = np.flatnonzero((count_distinct(ranked) > MOST_LEVELS) & ~np.isnan(bulks[:, 0]))
    ranked, (lows, highs) = ranked[columns], bulks[columns].T[:, :, None]
    reach = _FENCE * (highs - lows)
    origins = np.min(ranked, axis=1, where=ranked >= lows - reach, initial=np.inf)
    ends = np.max(ranked, axis=1, where=ranked <= highs + reach, initial=-np.inf)
    places = (ranked - origins[:, None]) / (ends - origins)[:, None]

    # Cells that pile up at an end, as zeros do, would gain without limit from any stretching.
    firsts = ((places <= 0) | (ranked < lows)).sum(axis=1)
    counts = ((places < 1) & (ranked <= highs)).sum(axis=1) - firsts
    picks = firsts[:, None] + counts[:, None] * (2 * np.arange(_QUANTILES) + 1) // (2 * _QUANTILES)
    quantiles = np.take_along_axis(places, picks.clip(0, places.shape[1] - 1), axis=1)
    centred = quantiles - quantiles.mean(axis=1, keepdims=True)
    squares = centred * centred
    skews = (squares * centred).mean(axis=1) / squares.mean(axis=1) ** 1.5
    is_share = (origins >= 0) & (
        ((origins < 0.05) & (ends > 0.95) & (ends <= 1))
        | ((origins < 5) & (ends > 95) & (ends <= 100))
    )

    strengths = np.zeros((len(columns), 2))
    for at in np.flatnonzero(
        ((np.abs(skews) > _LEAST_SKEW) | is_share) & (counts >= FEWEST_CELLS // 2)
    ):
        cost = _COST + _TOTAL_COST / counts[at]
        inner = places[at, firsts[at] :][: counts[at]] if counts[at] < _QUANTILES else quantiles[at]
        strengths[at] = _best_bend(places[at], inner, skews[at], is_share[at], cost)
    bent = strengths.any(axis=1)
    return Bends(columns[bent], origins[bent], (ends - origins)[bent], *strengths[bent].T.copy())


@kernel
def _best_bend(
    places: Floats, quantiles: Floats, skew: float, is_share: bool, cost: float
) -> tuple[float, float]:
    """The `low` and `high` of `Bends`, for sorted places that run from about 0 to 1."""
    # No offset is finer than the step from an end to the next value, so counts get log(1 + x).
    low_step = high_step = 1.0
    for place in places:
        if 0.0 < place < 1.0:
            low_step, high_step = min(low_step, place), 1.0 - place
    middle, best = (
        (quantiles[len(quantiles) // 2] + quantiles[-1 - len(quantiles) // 2]) / 2,
        (0.0, 0.0),
    )
    best_score = _grouped_score(quantiles, cost) + cost
    bent = np.empty(len(quantiles))
    for offset in _OFFSETS:
        for both in range(1 + is_share):
            low = (both or skew > 0) / max(offset * (0.5 if both else middle), low_step)
            high = (both or skew <= 0) / max(offset * (0.5 if both else 1.0 - middle), high_step)
            score = -_LOGIT_HANDICAP * both
            for at in range(len(quantiles)):
                below, above = 1.0 + low * quantiles[at], 1.0 + high * (1.0 - quantiles[at])
                bent[at] = math.log(below / above)
                score += math.log(low / below + high / above) / len(quantiles)
            score += _grouped_score(bent, cost)
            if score > best_score:
                best, best_score = (low, high), score
    return best


@kernel
def _grouped_score(values: Floats, cost: float) -> float:
    """The mean log likelihood of sorted values and of their Gaussian groups, less the costs.

    It is the best of one group, two, ..., each made by the split that most lessens the scatter.
    Groups share one width, or else pay half as much again for their own.
    """
    sums, squares = np.zeros(len(values) + 1), np.zeros(len(values) + 1)
    step, is_edge = np.inf, np.zeros(len(values) + 1, np.bool_)
    for at, value in enumerate(values):
        sums[at + 1], squares[at + 1] = sums[at] + value, squares[at] + value**2
        if at and value > values[at - 1]:
            step = min(step, value - values[at - 1])
    rounding = step**2 / 12  # The spread that is left even among equal values
    best, is_edge[-1] = -np.inf, True
    for splits in range(_MOST_GROUPS):
        pooled = own = entropy = gain = 0.0
        split = start = 0
        for edge in np.flatnonzero(is_edge[1:]):
            stop = int(edge) + 1
            size, total = stop - start, sums[stop] - sums[start]
            share, variance = size / len(values), (squares[stop] - squares[start]) / size
            variance = max(variance - (total / size) ** 2, rounding)
            pooled += share * variance
            own += share * math.log(variance) if size >= _FEWEST_IN_GROUP else np.inf
            entropy -= share * math.log(share)
            for cut in range(start + 1, stop):
                excess = sums[cut] - sums[start] - total * (cut - start) / size
                found = excess**2 * size / ((cut - start) * (stop - cut))
                if found > gain:
                    gain, split = found, cut
            start = stop
        log_variance = min(math.log(pooled), own + cost * splits)
        best, is_edge[split] = max(best, -log_variance / 2 - entropy - cost * splits), True
    return best


def _fences(numeric: Floats, bends: Bends, bulks: Floats) -> Fences:
    """For the columns that have wild cells. `bulks` are on the scale of the bends."""
    widths = bulks[:, 1] - bulks[:, 0]
    limits = bulks + np.outer(np.where(widths > 0, widths, np.nan), [-_FENCE, _FENCE])
    as_given = limits.copy()
    as_given[bends.columns] = bends.backward(limits[bends.columns].T).T
    beyond = numeric < as_given[:, 0], numeric > as_given[:, 1]
    rows = np.unique(np.flatnonzero(beyond[0] | beyond[1]) // max(1, numeric.shape[1]))
    cells = numeric[rows]
    cells[:, bends.columns] = bends.forward(cells[:, bends.columns])[0]
    far = np.stack([side[rows] for side in beyond], axis=-1)
    distances = np.where(far, np.abs(cells[..., None] - bulks) / widths[:, None], 0.0)
    is_far_twice, in_group = far.sum(axis=(1, 2)) > 1, np.zeros(len(rows), np.bool_)
    for column, side in np.argwhere(far.any(axis=0)):
        if _is_group(distances[:, column, side], is_far_twice):
            in_group |= far[:, column, side]
            far[:, column, side] = False
    # A group may only just cross the fence of another column, with too few cells to show itself.
    far[in_group] &= distances[in_group] > _FARTHEST_GROUP
    is_wild = np.asarray(far.any(axis=0))
    columns = np.flatnonzero(is_wild.any(axis=1))
    lows, highs = np.where(is_wild, limits, [-np.inf, np.inf])[columns].T.copy()
    return Fences(columns, lows, highs, widths[columns] / 4)


def _is_group(distances: Floats, is_far_twice: Bools) -> bool:
    """Whether the farthest cells keep company, and are either near or borne out elsewhere."""
    outermost = distances > 0.8 * distances.max()
    return len(np.unique(distances[outermost])) >= _FEWEST_IN_GROUP and bool(
        distances.max() < _FARTHEST_GROUP or is_far_twice[outermost].mean() > 0.5
    )
