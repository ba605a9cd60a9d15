"""Change points by listing every segmentation."""

import itertools
import math
from collections import Counter, defaultdict
from functools import cache

import numpy as np
from scipy.special import logsumexp

from tests.oracles.context import MARKER, Oracle


def contexts_of(symbols, at, depth):
    """The context of index `at`, at each length."""
    past = itertools.takewhile(lambda symbol: symbol is not None, reversed(symbols[:at]))
    context = (*past, MARKER)[:depth]
    return [context[:length] for length in range(len(context) + 1)]


def segment_evidence(symbols, indices, m, depth, beta):
    oracle = Oracle([], m, depth, beta)
    oracle.counts = defaultdict(Counter)
    for at in indices:
        for context in contexts_of(symbols, at, depth):
            oracle.counts[context][symbols[at]] += 1
    return oracle.log_evidence()


def all_segmentations(symbols, m, depth, beta, counts, start="marker"):
    """The log posterior of each tuple of positions, with a uniform prior on the `counts`."""
    scored = [
        at
        for at, symbol in enumerate(symbols)
        if symbol is not None
        and (start == "marker" or MARKER not in contexts_of(symbols, at, depth)[-1])
    ]
    evidence = cache(lambda a, b: segment_evidence(symbols, scored[a:b], m, depth, beta))

    def first_of(cut):
        """Unscored symbols after a gap belong to the segment that follows them."""
        at = scored[cut]
        while at - 1 > scored[cut - 1] and symbols[at - 1] is not None:
            at -= 1
        return at

    joint = {}
    for count in counts:
        choices = {
            cuts: list(itertools.pairwise((0, *cuts, len(scored))))
            for cuts in itertools.combinations(range(1, len(scored)), count)
        }
        total = sum(math.prod(b - a for a, b in segments) for segments in choices.values())
        for cuts, segments in choices.items():
            value = sum(math.log(b - a) + evidence(a, b) for a, b in segments)
            joint[tuple(map(first_of, cuts))] = value - math.log(total)
    log_total = logsumexp(list(joint.values()))
    return {positions: value - log_total for positions, value in joint.items()}


def sum_over_segmentations(scores, log_priors):
    """P(k changes), and P(a change at each bound), by the forward and backward recursions.

    ``scores[a, b]`` is the log weight of a segment from bound a to bound b, and -inf unless a < b.
    """
    forward, backward = [scores[0]], [scores[:, -1]]
    for _ in log_priors[1:]:
        forward.append(logsumexp(forward[-1][:, None] + scores, axis=0))
        backward.append(logsumexp(scores + backward[-1], axis=1))
    joint = np.array([row[-1] for row in forward]) + log_priors
    changes = sum(
        np.exp(forward[before] + backward[k - 1 - before] + log_priors[k] - logsumexp(joint))
        for k in range(len(log_priors))
        for before in range(k)
    )
    return np.exp(joint - logsumexp(joint)), changes


def piecewise_chain(rng, lengths, m=4):
    """Symbols from a new first-order chain for each segment."""
    symbols = [0]
    for length in lengths:
        laws = rng.dirichlet([4.0] * m, size=m).cumsum(axis=1)
        following = (rng.random((length, 1, 1)) > laws[:, :-1]).sum(axis=2)
        for choices in following.tolist():
            symbols.append(choices[symbols[-1]])
    return np.array(symbols[1:])
