"""The stationary law of a sparse, irreducible Markov chain.

Most states of a deep context tree can be entered from only one other, so their probability is a
fixed multiple of that one's. Folding them away, again and again, is exact and leaves few states.
SciPy's solvers are slower on such chains, large or small (see docs/benchmarks.md), so they serve
only where the iteration stalls.
"""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_kernel
from baytree._core.limits import check_limit

_LARGEST_DENSE = 128
_LARGEST_DIRECT = 30_000
_MOST_SWEEPS = 2000
_DAMPING = 0.1
_TINY = 1e-200


class Flows(NamedTuple):
    """State i moves to ``target[j]`` with ``chance[j]``, for j from ``start[i]`` to the next."""

    start: Ints
    target: Ints
    chance: Floats


def stationary_law(flows: Flows, tolerance: float) -> Floats:
    folds = []
    while (size := len(flows.start) - 1) > _LARGEST_DENSE:
        folded = Flows._make(map(np.empty_like, flows))
        owner, share, spare = (
            np.empty(size, np.int32),
            np.empty(size),
            np.zeros((3, size), np.int32),
        )
        n_left = _fold(flows, folded, owner, share, spare[0], spare[1], spare[2])
        folds.append((owner, share))
        n_moves = folded.start[n_left]
        flows = Flows(folded.start[: n_left + 1], folded.target[:n_moves], folded.chance[:n_moves])
        if n_left > 0.9 * size:
            break
    law = _solve(flows, tolerance)
    for owner, share in reversed(folds):
        law = law[owner] * share
        law /= law.sum()
    return law


@bare_kernel
def _fold(
    flows: Flows, folded: Flows, owner: Ints, share: Floats, n_in: Ints, stack: Ints, slot: Ints
) -> int:
    """Keep state 0 and those with several ways in. Each other has `share` of its `owner`'s mass."""
    size, n_kept, n_moves = len(owner), 0, 0
    for state in range(size):
        share[state] = _TINY  # For now, the chance of leaving.
        for move in range(flows.start[state], flows.start[state + 1]):
            if flows.target[move] != state:
                n_in[flows.target[move]] += 1
                share[state] += flows.chance[move]
    n_in[0] = 0
    for state in range(size):
        if n_in[state] != 1:
            owner[state], share[state], slot[n_kept] = n_kept, 1.0, -1
            n_kept += 1
    for kept in range(size):
        if n_in[kept] == 1:
            continue
        first = folded.start[owner[kept]] = n_moves
        stack[0], height = kept, 1
        while height:
            height -= 1
            state = stack[height]
            for move in range(flows.start[state], flows.start[state + 1]):
                target, flow = flows.target[move], share[state] * flows.chance[move]
                if (target == state) | (target == kept):
                    continue
                if n_in[target] == 1:
                    owner[target], share[target] = owner[kept], flow / share[target]
                    stack[height] = target
                    height += 1
                elif slot[owner[target]] >= first:
                    folded.chance[slot[owner[target]]] += flow
                else:
                    folded.target[n_moves], folded.chance[n_moves] = owner[target], flow
                    slot[owner[target]] = n_moves
                    n_moves += 1
    folded.start[n_kept] = n_moves
    return n_kept


def _solve(flows: Flows, tolerance: float) -> Floats:
    size = len(flows.start) - 1
    law = np.zeros(size)
    if size <= _LARGEST_DENSE:
        _eliminate(flows, np.zeros((size, size)), law)
        return law
    inflow, spare = np.full(size, 1 / size), np.empty((2, size))
    sweeps = min((1 << 28) // len(flows.chance), _MOST_SWEEPS)
    for _ in range(_MOST_SWEEPS // sweeps):
        if _sweep(flows, tolerance, sweeps, inflow, spare[0], spare[1], law):
            return law
    check_limit(size, _LARGEST_DIRECT, "states that mix too slowly to iterate")
    return _solve_sparse(flows, int(law.argmax()))


@bare_kernel
def _eliminate(flows: Flows, matrix: Floats, law: Floats) -> None:
    """Grassmann, Taksar and Heyman's elimination, which never subtracts."""
    size = len(law)
    for state in range(size):
        for move in range(flows.start[state], flows.start[state + 1]):
            matrix[state, flows.target[move]] += flows.chance[move]
    for last in range(size - 1, 0, -1):
        leaving = _TINY
        for other in range(last):
            leaving += matrix[last, other]
        matrix[last, last] = leaving
        for state in range(last):
            if matrix[state, last] > 0.0:
                share = matrix[state, last] / leaving
                for other in range(last):
                    matrix[state, other] += share * matrix[last, other]
    law[0] = 1.0
    for last in range(1, size):
        entering = 0.0
        for state in range(last):
            entering += law[state] * matrix[state, last]
        law[last] = entering / (entering + matrix[last, last])
        for state in range(last):
            law[state] *= matrix[last, last] / (entering + matrix[last, last])


@bare_kernel
def _sweep(
    flows: Flows,
    tolerance: float,
    sweeps: int,
    inflow: Floats,
    before: Floats,
    mass: Floats,
    law: Floats,
) -> bool:
    """Damped Gauss-Seidel on a folded chain, in which no state moves to itself."""
    change = 0.0
    for _ in range(sweeps):
        total = 0.0
        for state in range(len(law)):
            before[state] = inflow[state]
        for state in range(len(law)):
            leaving = _TINY
            for move in range(flows.start[state], flows.start[state + 1]):
                leaving += flows.chance[move]
            held = mass[state] = inflow[state] / leaving
            for move in range(flows.start[state], flows.start[state + 1]):
                inflow[flows.target[move]] += held * flows.chance[move]
            inflow[state], total = 0.0, total + held
        last_change, change = change, 0.0
        for state in range(len(law)):
            inflow[state] += _DAMPING * (before[state] - inflow[state])
            change += abs(mass[state] / total - law[state])
            law[state] = mass[state] / total
        # If changes shrink by a factor r, the error left is about change / (1 - r).
        if change < 1e-15 or change * last_change < tolerance * (last_change - change):
            return True
    return False


def _solve_sparse(flows: Flows, likely: int) -> Floats:
    """Solve the balance equations directly, with one likely state's equation replaced."""
    from scipy.sparse import csr_array, diags_array
    from scipy.sparse.linalg import spsolve

    size = len(flows.start) - 1
    moves = csr_array((flows.chance, flows.target, flows.start), shape=(size, size))
    is_fixed = np.arange(size) == likely
    entering = diags_array(1.0 - is_fixed) @ moves.T
    law = spsolve((diags_array(moves.sum(axis=1)) - entering).tocsc(), is_fixed.astype(float))
    return np.asarray(law / law.sum())
