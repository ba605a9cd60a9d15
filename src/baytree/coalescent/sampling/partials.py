"""The messages of `model.messages`, laid out for MCMC, which joins them by the million.

Every loop runs across columns and has no branch, so it vectorises. To that end a missing number is
a 0 with a vast variance, and categories are held state by state: the first state of every column,
then the second of every column that has two, and so on. Leaves never change, since a column's
variance or rate is a speed that multiplies time, and noise is added to a branch as it is crossed.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.jit import bare_kernel, inline_kernel, vector_kernel
from baytree.coalescent.model.messages import LOG_2PI
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.sampling.ties import tie_variances
from baytree.data.table import MISSING

FOREVER = 1e150
"""A time after which a message says nothing, even beside that of a missing cell."""

_UNKNOWN = 1e100
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))


class Leaves(NamedTuple):
    """A table's messages. Its columns are the numeric ones, and then the distinct patterns."""

    cells: Floats  # (rows, width): the means, their variances, and then each state's message
    is_noisy: Bools  # Whether a row's numbers have the model's noise. A copy's have only their own.
    equilibrium: Floats  # (states,)
    starts: Ints  # The columns' kth states are starts[k]:starts[k + 1].
    sources: Ints  # The column of the model that each stands for
    powers: Floats  # On each column's factor: its weight, times -1/2 for a variance
    log_constant: float  # What turns a sum of scores into a log likelihood


class Partials(NamedTuple):
    """Room for messages, one in each row, of which the leaves come first."""

    n_leaves: int
    n_numeric: int
    one_rate: bool  # Whether all categorical columns have the same speed
    rows: Floats
    is_noisy: Bools  # For each row
    equilibrium: Floats
    starts: Ints
    speeds: Floats  # Of each column, and then the numeric and the categorical noise
    last: Floats  # (4, columns): the last join's factors and misfits, and its branches' changes


def leaves_of(modelled: ModelledTable, *, own_rates: bool) -> Leaves:
    """Equal categorical columns become one, unless each is to learn its own rate."""
    means, variances = modelled.whiten(modelled.table.numeric)
    variances = np.broadcast_to(variances - modelled.numeric_noise, means.shape)
    has_copy: Bools = np.zeros(modelled.n_rows, np.bool_)
    if len(modelled.diffusing) and not modelled.brownian_given:
        ties, has_copy = tie_variances(modelled.standardise(modelled.table.numeric))
        variances = variances + ties
    numeric_weights, n_gaps = modelled.split_weights()[0], np.isinf(variances).sum(axis=0)
    constants = n_gaps * math.log(_UNKNOWN) - (modelled.n_rows - 1 - n_gaps) * LOG_2PI

    patterns = sorted(_patterns(modelled, own_rates), key=lambda pattern: -len(pattern.shares))
    sizes = np.array([len(pattern.shares) for pattern in patterns], np.int64)
    starts = np.cumsum([0, *((sizes > state).sum() for state in range(sizes.max(initial=0)))])
    chances, equilibrium = np.empty((modelled.n_rows, starts[-1])), np.empty(starts[-1])
    for column, (codes, shares, _, _) in enumerate(patterns):
        states = starts[: len(shares)] + column
        is_state = codes[:, None] == np.arange(len(shares))
        chances[:, states] = np.where(codes[:, None] == MISSING, 1.0, is_state / shares)
        equilibrium[states] = shares
    n_numeric = means.shape[1]
    return Leaves(
        np.hstack([means, np.minimum(variances, _UNKNOWN), chances]),
        ~has_copy,
        equilibrium,
        starts,
        np.array([*range(n_numeric), *(n_numeric + each.column for each in patterns)], np.int64),
        np.append(-numeric_weights / 2, [pattern.weight for pattern in patterns]),
        modelled.log_constant + float(numeric_weights @ constants) / 2,
    )


class _Pattern(NamedTuple):
    codes: Ints
    shares: Floats
    column: int
    weight: float


def _patterns(modelled: ModelledTable, own_rates: bool) -> list[_Pattern]:
    """States are numbered as they first occur, and all that never occur are lumped into one."""
    found: dict[object, _Pattern] = {}
    for column, weight in enumerate(modelled.split_weights()[1].tolist()):
        codes = modelled.table.codes[:, column]
        law = modelled.equilibrium[modelled.starts[column] : modelled.starts[column + 1]]
        seen = [code for code in dict.fromkeys(codes.tolist()) if code != MISSING]
        numbers = np.full(len(law) + 1, MISSING, np.int32)
        numbers[seen] = range(len(seen))
        rest = law[numbers[:-1] == MISSING].sum() if seen else 1.0
        codes, shares = numbers[codes], np.append(law[seen], [rest] if rest else [])
        key = column if own_rates else (codes.tobytes(), shares.tobytes(), modelled.rates[column])
        earlier = found[key].weight if key in found else 0.0
        found[key] = _Pattern(codes, shares, column, earlier + weight)
    return list(found.values())


def make_partials(leaves: Leaves, n_rows: int, *, one_rate: bool) -> Partials:
    """Room for this many messages. The speeds are still to be set."""
    n_leaves, width = leaves.cells.shape
    rows, n_columns = np.zeros((n_rows, width)), len(leaves.sources)
    rows[:n_leaves] = leaves.cells
    return Partials(
        n_leaves,
        (width - len(leaves.equilibrium)) // 2,
        one_rate,
        rows,
        np.pad(leaves.is_noisy, (0, n_rows - n_leaves)),
        leaves.equilibrium,
        leaves.starts,
        np.zeros(n_columns + 2),
        np.zeros((4, n_columns)),
    )


@bare_kernel
def join(
    partials: Partials, left: int, left_time: float, right: int, right_time: float, out: int
) -> None:
    """Carry two messages along branches of these lengths, and write their product.

    The last row is for a product that is only to be scored, and is left unscaled.
    """
    n_numeric, speeds, starts = partials.n_numeric, partials.speeds, partials.starts
    one, other, both = partials.rows[left], partials.rows[right], partials.rows[out]
    factors, misfits = partials.last[0], partials.last[1]
    is_noisy, n_leaves = partials.is_noisy, partials.n_leaves

    times = left_time + is_noisy[left] * speeds[-2], right_time + is_noisy[right] * speeds[-2]
    ones, others, variances = one[n_numeric:], other[n_numeric:], both[n_numeric:]
    shares = partials.last[2]
    for column in range(n_numeric):
        from_left = ones[column] + speeds[column] * times[0]
        from_right = others[column] + speeds[column] * times[1]
        factors[column] = from_left + from_right
        shares[column] = share = from_left / (from_left + from_right)
        variances[column] = from_right * share
    for column in range(n_numeric):
        gap = other[column] - one[column]
        both[column] = one[column] + shares[column] * gap
        misfits[column] = gap * gap
    if len(starts) == 1:
        return

    rates, factors = speeds[n_numeric:-2], factors[n_numeric:]
    left_changes, right_changes = partials.last[2, n_numeric:], partials.last[3, n_numeric:]
    times = left_time + (left < n_leaves) * speeds[-1], right_time + (right < n_leaves) * speeds[-1]
    if partials.one_rate:
        left_changes[:] = -math.expm1(-rates[0] * times[0])
        right_changes[:] = -math.expm1(-rates[0] * times[1])
    else:
        for column in range(len(rates)):
            left_changes[column] = _changed(rates[column] * times[0])
            right_changes[column] = _changed(rates[column] * times[1])
    factors[:] = 1e-300
    for state in range(len(starts) - 1):
        first, law = 2 * n_numeric + starts[state], partials.equilibrium[starts[state] :]
        ones, others, products = one[first:], other[first:], both[first:]
        for column in range(starts[state + 1] - starts[state]):
            from_left = ones[column] + left_changes[column] * (1.0 - ones[column])
            from_right = others[column] + right_changes[column] * (1.0 - others[column])
            products[column] = product = from_left * from_right
            factors[column] += law[column] * product
    if out == len(partials.rows) - 1:
        return
    inverses = left_changes
    for column in range(len(rates)):
        inverses[column] = 1.0 / factors[column]
    for state in range(len(starts) - 1):
        products = both[2 * n_numeric + starts[state] :]
        for column in range(starts[state + 1] - starts[state]):
            products[column] *= inverses[column]


@vector_kernel
def score(last: Floats, powers: Floats, totals: Floats) -> float:
    """The last join's log Z, but for a constant. Each column's part is added to `totals`."""
    total = 0.0
    for column in range(len(powers)):
        factor = last[0, column]
        part = powers[column] * (_log(factor) + last[1, column] / factor)
        totals[column] += part
        total += part
    return total


# The maths library's functions would keep a loop from vectorising. These are good to 1e-12.


@inline_kernel
def _log(x: float) -> float:
    """Split off the power of 2, and sum the series of 2 artanh((m - 1) / (m + 1)) for the rest."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    z = ratio * ratio
    series = 2 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9 + z * (2 / 11 + z * (2 / 13))))))
    return float(exponent * math.log(2.0) + ratio * series)


@inline_kernel
def _changed(exposure: float) -> float:
    """1 - exp(-exposure): the series for a 64th of it, doubled six times."""
    x = min(exposure, 32.0) * (1 / 64)
    z = x * x
    odd = x * (1 + z * (1 / 6 + z * (1 / 120 + z * (1 / 5040))))
    changed = odd - z * (1 / 2 + z * (1 / 24 + z * (1 / 720 + z * (1 / 40320))))
    for _ in range(6):
        changed *= 2.0 - changed
    return changed
