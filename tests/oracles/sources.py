"""Sources from outside the context-tree prior, with their true entropy rates in nats."""

from functools import cached_property

import numba
import numpy as np
from scipy.special import entr


class HiddenMarkov:
    def __init__(self, moves, emissions):
        self.moves, self.emissions = np.array(moves, float), np.array(emissions, float)

    def simulate(self, n, rng):
        states = _walk(self.moves.cumsum(axis=1), rng.random(n + 2000))[2000:]
        return (rng.random((n, 1)) > self.emissions.cumsum(axis=1)[states, :-1]).sum(axis=1)

    @cached_property
    def entropy_rate(self):
        """The mean entropy of the exact filter's predictions, over a long run."""
        symbols = self.simulate(4_000_000, np.random.default_rng(0))
        return _filtered_entropy(self.moves, self.emissions, symbols)


class SparseChain:
    """Each past of `order` symbols has a few successors, with the law that `weights()` draws."""

    def __init__(self, rng, m, weights, order=1):
        self.m, size = m, m**order
        self.moves = np.zeros((size, size))
        for past in range(size):
            law = np.array(weights(), float)[:m]
            onward = (past + past // m + 1) % m  # Keeps the chain from closing on a few symbols.
            others = rng.permutation(np.delete(np.arange(m), onward))[: len(law) - 1]
            successors = rng.permutation(np.append(others, onward))
            self.moves[past, (past * m + successors) % size] = law / law.sum()

    def simulate(self, n, rng):
        return _walk(self.moves.cumsum(axis=1), rng.random(n + 2000))[2000:] % self.m

    @cached_property
    def entropy_rate(self):
        balance = self.moves.T - np.eye(len(self.moves))
        balance[0] = 1
        return np.linalg.solve(balance, np.eye(len(balance))[0]) @ entr(self.moves).sum(axis=1)


class Renewal:
    """Ones at independent intervals, of which ``weights[i]`` is the weight of length i + 1."""

    def __init__(self, weights):
        self.law = np.array(weights, float) / np.sum(weights)
        self.entropy_rate = entr(self.law).sum() / (self.law @ np.arange(1, len(self.law) + 1))

    def simulate(self, n, rng):
        times = np.cumsum(rng.choice(len(self.law), n + 2000, p=self.law) + 1) - 2000
        return np.bincount(times[(times >= 0) & (times < n)], minlength=n)


def noisy_switch(flip, noise):
    """A hidden bit that seldom flips, seen through noise."""
    moves, emissions = ([[1 - p, p], [p, 1 - p]] for p in (flip, noise))
    return HiddenMarkov(moves, emissions)


@numba.njit(cache=True)
def _walk(cumulative, uniforms):
    states, state = np.empty(len(uniforms), np.int64), 0
    for step, uniform in enumerate(uniforms):
        state = states[step] = np.searchsorted(cumulative[state], uniform * cumulative[state, -1])
    return states


@numba.njit(cache=True)
def _filtered_entropy(moves, emissions, symbols):
    n_states, n_symbols = emissions.shape
    belief, updated, total = np.full(n_states, 1 / n_states), np.empty(n_states), 0.0
    for symbol in symbols:
        for other in range(n_symbols):
            chance = 0.0
            for state in range(n_states):
                chance += belief[state] * emissions[state, other]
            total -= chance * np.log(chance + 1e-300)
            if other == symbol:
                for state in range(n_states):
                    updated[state] = belief[state] * emissions[state, other] / chance
        for state in range(n_states):
            belief[state] = 0.0
            for before in range(n_states):
                belief[state] += updated[before] * moves[before, state]
    return total / len(symbols)
