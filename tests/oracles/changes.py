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


def labellings(size, may_repeat):
    """Every way to give segments sources, numbered as they appear. Neighbours must differ."""
    if size == 1:
        return [(0,)]
    return [
        (*labels, label)
        for labels in labellings(size - 1, may_repeat)
        for label in range(max(labels) + 2)
        if label != labels[-1] or size - 1 in may_repeat
    ]


def restaurant(labels):
    """The Chinese restaurant process's probability of these labels, one customer at a time."""
    return math.prod(max(labels[:at].count(x), 1) / (at + 1) for at, x in enumerate(labels))


def all_segmentations(symbols, m, depth, beta, counts, start="marker", recur=False, breaks=()):
    """The log posterior of each tuple of positions, with a uniform prior on the `counts`.

    `breaks` are the indices at which records start, each after a None. The prior on the number of
    changes is then the caller's to set: `counts` maps each number to a log factor.
    """
    scored = [
        at
        for at, symbol in enumerate(symbols)
        if symbol is not None
        and (start == "marker" or MARKER not in contexts_of(symbols, at, depth)[-1])
    ]
    evidence = cache(lambda indices: segment_evidence(symbols, indices, m, depth, beta))
    fixed = {scored.index(at) for at in breaks}

    def first_of(cut):
        """Unscored symbols after a gap belong to the segment that follows them."""
        at = scored[cut]
        while at - 1 > scored[cut - 1] and symbols[at - 1] is not None:
            at -= 1
        return at

    def log_weight(segments, labels):
        sources = defaultdict(tuple)
        for (a, b), label in zip(segments, labels, strict=True):
            sources[label] += tuple(scored[a:b])
        prior = restaurant(labels) * (1 + (len(labels) > len(fixed) + 1)) if recur else 1
        return math.log(prior) + sum(map(evidence, sources.values()))

    joint = {}
    for count in counts:
        choices = {
            cuts: list(itertools.pairwise((0, *sorted({*cuts, *fixed}), len(scored))))
            for cuts in itertools.combinations(sorted({*range(1, len(scored))} - fixed), count)
        }
        lengths = {cuts: math.prod(b - a for a, b in parts) for cuts, parts in choices.items()}
        factor = counts[count] if breaks else -math.log(sum(lengths.values()))
        for cuts, segments in choices.items():
            may_repeat = {which for which, (a, _) in enumerate(segments) if a in fixed}
            ways = labellings(len(segments), may_repeat) if recur else [range(len(segments))]
            value = logsumexp([log_weight(segments, labels) for labels in ways])
            joint[tuple(map(first_of, cuts))] = value + math.log(lengths[cuts]) + factor
    log_total = logsumexp(list(joint.values()))
    return {positions: value - log_total for positions, value in joint.items()}


def log_length_sum(n, count):
    """Of the products of lengths, over all ways to put so many changes among n observations."""
    return math.log(math.comb(n + count, 2 * count + 1))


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


def piecewise_chain(rng, lengths, m=4, sources=None, concentration=4.0):
    """Symbols from a first-order chain for each of `sources`: by default, each segment's own."""
    symbols, chains = [0], {}
    for length, source in zip(lengths, sources or range(len(lengths)), strict=True):
        if source not in chains:
            chains[source] = rng.dirichlet([concentration] * m, size=m).cumsum(axis=1)
        laws = chains[source]
        following = (rng.random((length, 1, 1)) > laws[:, :-1]).sum(axis=2)
        for choices in following.tolist():
            symbols.append(choices[symbols[-1]])
    return np.array(symbols[1:])
