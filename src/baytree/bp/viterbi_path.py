"""The Viterbi algorithm: max-product on chains, laid out for speed."""

from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.errors import InputError
from baytree._core.jit import kernel
from baytree._core.progress import Progress, track
from baytree.bp.checks import log_potentials
from baytree.bp.hidden_markov import read_chains
from baytree.bp.max_product import BestStates


def viterbi(
    initial: ArrayLike,
    transition: ArrayLike,
    log_likelihoods: Any,
    *,
    lengths: ArrayLike | None = None,
    progress: Progress = False,
) -> BestStates:
    """The most probable path of a hidden Markov model.

    The arguments are those of `forward_backward`.

    Returns
    -------
    BestStates
        With several sequences, their paths end to end and the sum of their `log_joint`.

    Examples
    --------
    >>> import numpy as np
    >>> from baytree import bp
    >>> likelihoods = [[0.9, 0.1], [0.4, 0.6], [0.9, 0.1]]
    >>> bp.viterbi([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], np.log(likelihoods)).states
    array([0, 0, 0])
    """
    chains = read_chains(initial, transition, log_likelihoods, lengths)
    log_initial = log_potentials(chains.initial, "initial", log=False)
    log_transition = log_potentials(chains.transition, "transition", log=False)
    scores = np.empty(chains.log_likelihoods.shape)
    path, states = np.empty(len(scores), dtype=np.intp), chains.states()
    with track(progress, "decoding") as report:
        for start, stop in chains.blocks():
            observed = chains.observed(start, stop)
            _best_scores(states, log_initial, log_transition, chains.first, start, observed, scores)
            report(stop / len(scores))
    log_joint = _trace_back(states, log_transition.T.copy(), chains.first, scores, path)
    if log_joint == -np.inf:
        raise InputError(chains.impossible(int(scores.max(axis=1).argmin())))
    return BestStates(path, log_joint)


@kernel
def _best_scores(
    states: Sized,
    log_initial: Floats,
    log_transition: Floats,
    first: Bools,
    start: int,
    observed: Floats,
    scores: Floats,
) -> None:
    """The score of the best path into each state. Storing no pointers lets this vectorise."""
    size = len(states)
    best = np.empty(size)
    for row in range(len(observed)):
        t = start + row
        for j in range(size):
            best[j] = log_initial[j] if first[t] else -np.inf
        if not first[t]:
            for k in range(size):
                before = scores[t - 1, k]
                for j in range(size):
                    through = before + log_transition[k, j]
                    best[j] = through if through > best[j] else best[j]
        for j in range(size):
            scores[t, j] = best[j] + observed[row, j]


@kernel
def _trace_back(states: Sized, log_into: Floats, first: Bools, scores: Floats, path: Ints) -> float:
    log_joint, state = 0.0, 0
    for t in range(len(path) - 1, -1, -1):
        is_last = t + 1 == len(path) or first[t + 1]
        best, best_score = 0, -np.inf
        for k in range(len(states)):
            score = scores[t, k] + (0.0 if is_last else log_into[state, k])
            if score > best_score:
                best, best_score = k, score
        path[t] = state = best
        log_joint += best_score if is_last else 0.0
    return log_joint
