"""Filtering and smoothing in hidden Markov models.

A chain is a tree whose root is its last step. The upward pass is then the forward filter, and a
step's inward belief is its filtered law.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Floats, Ints
from baytree._core.progress import Progress, track
from baytree._core.randomness import Seed
from baytree._core.result import Result
from baytree._core.stored import require, require_array
from baytree.bp import scaled, sum_product
from baytree.bp.checks import log_potentials
from baytree.bp.forest import Forest
from baytree.bp.hidden_markov import ObservedChains, read_chains


@dataclass(frozen=True, eq=False, repr=False)
class ChainPosterior(Result):
    """The law of a hidden Markov model's states.

    Several sequences lie end to end in each array, and `posterior[i]` is sequence i alone.

    Attributes
    ----------
    filtered : ndarray of shape (T, K)
        Each state given the observations up to its own step.
    smoothed : ndarray of shape (T, K)
        Each state given all observations.
    log_likelihoods, lengths : ndarray
        Of each sequence.
    transition : ndarray of shape (K, K)
    log_filtered : ndarray of shape (T, K) or None
        Only where `filtered` cannot hold probabilities that are tiny and still matter.
    """

    filtered: Floats
    smoothed: Floats
    log_likelihoods: Floats
    lengths: Ints
    transition: Floats
    log_filtered: Floats | None = None

    _axes: ClassVar = {
        "filtered": "Tk",
        "smoothed": "Tk",
        "log_likelihoods": "s",
        "lengths": "s",
        "transition": "kk",
        "log_filtered": "Tk?",
    }

    @property
    def log_likelihood(self) -> float:
        """Of all the observations."""
        return float(self.log_likelihoods.sum())

    @cached_property
    def pair_marginals(self) -> Floats:
        """(T - 1, K, K): the joint law of steps [t, t + 1]; zeros where a sequence ends."""
        n_steps, n_states = self.smoothed.shape
        return self._pairs(np.arange(n_steps) * n_states**2, n_steps)[:-1]

    @cached_property
    def transition_counts(self) -> Floats:
        """(K, K): the expected number of each transition, which is the sum of `pair_marginals`."""
        return np.asarray(self._pairs(np.zeros(len(self.smoothed), dtype=np.intp), 1)[0])

    def sample(self, n: int, *, rng: Seed = None) -> Ints:
        """Independent exact draws of the path, with a row for each of the `n`."""
        return sum_product.draw(*self._messages(), n, rng)

    def _pairs(self, places: Ints, n_tables: int) -> Floats:
        size = n_tables * self.transition.size
        pairs = sum_product.pair_marginals(*self._messages(), self.smoothed.ravel(), places, size)
        return pairs.reshape(n_tables, *self.transition.shape).mT

    def _messages(self) -> tuple[Forest, sum_product.Inward]:
        logs = self.log_filtered
        if logs is None:
            logs = log_potentials(self.filtered, "filtered", log=False)
        inward = sum_product.Inward(logs.ravel(), self.filtered.ravel())
        return _as_forest(self.transition, self.lengths), inward

    @cached_property
    def _ends(self) -> Ints:
        return self.lengths.cumsum()

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> "ChainPosterior":
        steps = slice(self._ends[index] - self.lengths[index], self._ends[index])
        return ChainPosterior(
            self.filtered[steps],
            self.smoothed[steps],
            self.log_likelihoods[[index]],
            self.lengths[[index]],
            self.transition,
            None if self.log_filtered is None else self.log_filtered[steps],
        )

    def __iter__(self) -> Iterator["ChainPosterior"]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        n_steps, n_states = self.smoothed.shape
        sequences = f"{len(self):,} sequences, " if len(self) > 1 else ""
        return (
            f"ChainPosterior({sequences}{n_steps:,} steps, {n_states:,} states, "
            f"log_likelihood={self.log_likelihood:.3f})"
        )

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        loaded = super()._from_state(state)
        n_steps = len(loaded.filtered)
        require_array(loaded.lengths, "lengths", "i", None, low=0, high=n_steps)
        require(loaded.lengths.sum() == n_steps, "the lengths add up to the steps")
        for name in ("filtered", "smoothed", "transition"):
            require_array(state[name], name, "f", None, None, low=0, high=1 + 1e-9)
        return loaded


def forward_backward(
    initial: ArrayLike,
    transition: ArrayLike,
    log_likelihoods: Any,
    *,
    lengths: ArrayLike | None = None,
    progress: Progress = False,
) -> ChainPosterior:
    """Filter and smooth the states of a hidden Markov model, in O(T K^2).

    Parameters
    ----------
    initial : array_like of shape (K,)
        The law of the state that the first observation sees.
    transition : array_like of shape (K, K)
        As [from, to]. Each row sums to one.
    log_likelihoods : array_like of shape (T, K), or several
        log p(y_t | x_t = k), which may be -inf. A row of NaN is a missing observation. Independent
        sequences are a list of such arrays, or one of shape (S, T, K).
    lengths : array_like of int, optional
        Cuts one (T, K) array into independent sequences.
    progress : bool or callable

    Returns
    -------
    ChainPosterior
        Also gives pair marginals, expected transition counts and draws.

    Examples
    --------
    >>> import numpy as np
    >>> from baytree import bp
    >>> likelihoods = [[np.nan, np.nan], [1.0, 1e-9]]
    >>> posterior = bp.forward_backward([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], np.log(likelihoods))
    >>> posterior.filtered[0], posterior.smoothed[0].round(3)
    (array([0.5, 0.5]), array([0.9, 0.1]))
    """
    chains = read_chains(initial, transition, log_likelihoods, lengths)
    with track(progress, "smoothing") as report:
        laws, log_filtered = scaled.forward_backward(chains, report), None
        if laws is None:
            laws, log_filtered = _in_logs(chains)
            report(1.0)
    totals = np.zeros(len(chains.lengths))
    totals[chains.lengths > 0] = laws.log_likelihoods
    return ChainPosterior(
        laws.filtered, laws.smoothed, totals, chains.lengths, chains.transition, log_filtered
    )


def _as_forest(transition: Floats, lengths: Ints) -> Forest:
    parent = np.arange(1, lengths.sum() + 1)
    parent[lengths.cumsum()[lengths > 0] - 1] = -1
    return Forest.uniform(parent, log_potentials(transition.T, "transition", log=False))


def _in_logs(chains: ObservedChains) -> tuple[scaled.StateLaws, Floats]:
    shape = chains.log_likelihoods.shape
    potentials = chains.observed(0, shape[0]).copy()
    potentials[chains.first] += log_potentials(chains.initial, "initial", log=False)
    forest = _as_forest(chains.transition, chains.lengths)
    inward, log_terms = sum_product.collect(forest, potentials, chains.impossible)
    totals = np.add.reduceat(log_terms, np.flatnonzero(chains.first))
    smoothed = sum_product.distribute(forest, inward).reshape(shape)
    filtered = inward.values.reshape(shape)
    sums = np.einsum("tk->t", filtered)[:, None]
    log_filtered = inward.logs.reshape(shape) - np.log(sums)
    return scaled.StateLaws(filtered / sums, smoothed, totals), log_filtered
