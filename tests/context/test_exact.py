"""The fast passes against enumeration of all trees, and against the plain recursion."""

import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from baytree import context
from baytree.context.index import sorting
from baytree.context.index.nodes import scored_positions
from tests.oracles.context import Oracle, noisy_copy, spike_train, splits

close = {"abs": 1e-9, "rel": 0}


@st.composite
def problems(draw, sizes, longest=30):
    m, depth = draw(st.sampled_from(sizes))
    symbols = st.sampled_from([0, 0, 0, m - 1, m - 1, *range(min(m, 12)), None])
    sequences = draw(st.lists(st.lists(symbols, max_size=longest), min_size=1, max_size=4))
    options = {
        "depth": depth,
        "beta": draw(st.sampled_from([0.01, 0.1, 0.3, 0.5, 0.75, 0.999])),
        "concentration": draw(st.sampled_from([0.5, 0.05, 3.0])),
        "start": draw(st.sampled_from(["marker", "context"])),
    }
    oracle = Oracle(sequences, m, **options)
    assume(oracle.counts)
    return context.fit(sequences=sequences, alphabet=range(m), **options), oracle


ENUMERABLE = [(1, 3), (2, 0), (2, 1), (2, 3), (2, 4), (3, 2), (4, 2), (9, 1), (9, 2)]


@settings(max_examples=120)
@given(problems(ENUMERABLE))
def test_every_tree_is_ranked_and_scored_as_enumeration_does(problem):
    posterior, oracle = problem
    evidence, wanted = oracle.enumerate()
    assert posterior.log_evidence == pytest.approx(evidence, **close)
    assert posterior.n_observations == sum(oracle.row(()))
    ranked = sorted(wanted.values(), reverse=True)
    for k in (1, 4, 40):
        top = posterior.top(k)
        assert [tree.log_posterior for tree in top] == pytest.approx(ranked[:k], **close)
        assert len({tree.leaves for tree in top}) == len(top)
    for tree in [
        posterior.map_tree,
        *top,
        posterior.tree(top[-1].leaves),
        *posterior.sample(3, rng=0),
    ]:
        assert tree.log_posterior == pytest.approx(wanted[tree.leaves], **close)
        assert tree.log_prior == pytest.approx(oracle.log_prior(tree.leaves), **close)
        assert tree.counts.tolist() == [oracle.row(leaf) for leaf in tree.leaves]
        assert (tree.n_leaves, tree.depth) == (len(tree.leaves), max(map(len, tree.leaves)))
        contexts = sorted({*tree.leaves, *splits(tree.leaves)} & oracle.counts.keys())
        assert [(node.context, node.counts, node.is_leaf) for node in tree.walk()] == [
            (each, oracle.counts[each], each in tree.leaves) for each in contexts
        ]


@given(problems(ENUMERABLE))
def test_marginal_probabilities_are_sums_over_trees(problem):
    posterior, oracle = problem
    chances = {leaves: math.exp(value) for leaves, value in oracle.enumerate()[1].items()}
    lengths = np.bincount(
        [oracle.memory_length(leaves) for leaves in chances],
        list(chances.values()),
        oracle.depth + 1,
    )
    assert posterior.memory_length() == pytest.approx(lengths, **close)
    for each in [(), (0,), (oracle.m - 1, 0), (0, 0, 0), (0,) * 5]:
        as_leaf = sum(p for leaves, p in chances.items() if each in leaves)
        as_split = sum(p for leaves, p in chances.items() if each in splits(leaves))
        assert posterior.leaf_probability(each) == pytest.approx(as_leaf, **close)
        assert posterior.split_probability(each) == pytest.approx(as_split, **close)


@given(problems([(2, 4), (3, 2)]))
def test_by_depth_scores_the_same_symbols_under_each_depth(problem):
    posterior, oracle = problem
    fits = posterior.by_depth()
    assert [fit.depth for fit in fits] == list(range(posterior.depth + 1))
    for fit in fits:
        oracle.depth = fit.depth
        evidence, wanted = oracle.enumerate()
        assert fit.log_evidence == pytest.approx(evidence, **close)
        assert fit.map_tree.log_posterior == pytest.approx(max(wanted.values()), **close)
        assert fit.map_tree.log_posterior == pytest.approx(wanted[fit.map_tree.leaves], **close)


@given(problems([(2, 70), (3, 30), (12, 20), (300, 9)], longest=150))
def test_deep_evidence_matches_the_plain_recursion(problem):
    posterior, oracle = problem
    assert posterior.log_evidence == pytest.approx(oracle.log_evidence(), **close)


def repetitive(rng, m, n):
    """A noisy period with a few gaps, so that contexts tie far past what a key holds."""
    codes = np.resize(rng.integers(m, size=rng.integers(1, 9)), n)
    codes[rng.integers(n, size=n // 150)] = rng.integers(m, size=n // 150)
    codes[rng.integers(n, size=n // 300)] = -1
    return codes


@pytest.mark.parametrize("cost", [0, 10**9], ids=["suffix array", "merge sort"])
@pytest.mark.parametrize(("m", "depth"), [(2, 5), (2, 60), (3, 400), (300, 12), (70_000, 30)])
def test_sorting_agrees_with_sorted(rng, monkeypatch, m, depth, cost):
    monkeypatch.setattr(sorting, "_SUFFIX_ARRAY_COST", cost)
    for history in (0, 0, 3, depth // 4):
        text = np.append(-1, repetitive(rng, m, 900)).astype(np.int8 if m < 128 else np.int32)
        positions = scored_positions(text, history)
        order, common = sorting.sort_contexts(text, m, depth, positions)
        pasts = {p: text[:p][::-1].tolist() for p in positions.tolist()}
        pasts = {p: (past[: past.index(-1)] + [-1] * depth)[:depth] for p, past in pasts.items()}
        assert sorted(order.tolist()) == list(pasts)
        found = np.array([pasts[p] for p in order.tolist()])
        assert found.tolist() == sorted(pasts.values())
        shared = np.cumprod(found[1:] == found[:-1], axis=1).sum(axis=1)
        assert common[1 : len(order)].tolist() == shared.tolist()


@pytest.mark.parametrize("start", ["marker", "context"])
@pytest.mark.parametrize(("m", "depth"), [(1, 4), (2, 0), (2, 6), (4, 3), (10, 2), (2, 70)])
def test_long_sequences_match_the_plain_recursion(rng, m, depth, start):
    codes = repetitive(rng, m, 5000) if depth > 10 else rng.integers(-1, 20 * m, size=5000) // 20
    sequence = [None if code < 0 else code for code in codes.tolist()]
    posterior = context.fit(sequence, depth, alphabet=range(m), beta=0.4, start=start)
    wanted = Oracle([sequence], m, depth, 0.4, start=start).log_evidence()
    assert posterior.log_evidence == pytest.approx(wanted, abs=1e-8, rel=0)


def test_beta_below_one_is_kept_where_it_rounds_to_one(rng):
    sequence = np.tile(rng.permutation(200), 40)
    posterior = context.fit(sequence, 2, concentration=0.5)
    assert posterior.beta == 1.0
    assert posterior.map_tree.log_prior == pytest.approx(-199 * math.log(2))
    assert posterior.map_tree.n_leaves == 200


def test_unseen_leaves_stay_implicit():
    tree = context.fit([0, 1] * 50_000, 1, alphabet=range(20_000), beta=0.5).map_tree
    assert tree.n_leaves == 20_000
    assert [(node.context, node.n_unseen) for node in tree.walk()] == [
        ((), 19_998),
        ((0,), 0),
        ((1,), 0),
    ]
    with pytest.raises(ValueError, match=r"leaves to tabulate.*walk"):
        _ = tree.counts


@pytest.mark.compiled
def test_automatic_depth_crosses_a_plateau(rng):
    sequence = noisy_copy(rng, 60_000)
    posterior = context.fit(sequence)
    assert posterior.map_tree.depth >= 12
    assert posterior.memory_length()[:12].sum() < 1e-9
    assert posterior.log_evidence == pytest.approx(
        context.fit(sequence, 2000).log_evidence, abs=0.01
    )
    assert posterior.log_evidence > context.fit(sequence, 11).log_evidence + 1000


@pytest.mark.compiled
def test_automatic_depth_finds_a_dead_time(rng):
    posterior = context.fit(spike_train(rng, 200_000))
    laws = dict(zip(posterior.map_tree.leaves, posterior.map_tree.probabilities[:, 1], strict=True))
    assert laws[(0,) * 44 + (1,)] < 0.001
    assert laws[(0,) * 45] == pytest.approx(0.05, abs=0.005)
    assert posterior.memory_length().argmax() == 45


def test_automatic_depth_is_small_and_then_honours_the_start():
    posterior = context.fit("abc" * 200, start="context")
    lower, chosen, limit = (
        context.fit("abc" * 200, depth).log_evidence
        for depth in (posterior.depth - 1, posterior.depth, 600)
    )
    assert abs(chosen - limit) <= 0.01 < abs(lower - limit)
    assert posterior.n_observations == 600 - posterior.depth


def test_memory_length_does_not_follow_the_depth(rng):
    sequence = context.Chain({"0": [0.9, 0.1], "1": [0.4, 0.6]}).simulate(2000, rng=rng)
    shallow, deep = (context.fit(sequence, depth).memory_length() for depth in (60, 600))
    assert deep[:61] == pytest.approx(shallow, abs=1e-9)
    assert deep.argmax() == 1


@pytest.mark.parametrize("depth", [3, "auto"])
def test_automatic_priors_beat_a_grid(rng, depth):
    laws = {(a, b): rng.dirichlet([0.1] * 5) for a in range(5) for b in range(5)}
    sequence = context.Chain(laws).simulate(1500, rng=rng)
    best = context.fit(sequence, depth, beta="auto", concentration="auto")
    again = context.fit(sequence, best.depth, beta=best.beta, concentration=best.concentration)
    assert again.log_evidence == pytest.approx(best.log_evidence, abs=1e-8)
    for beta in (0.1, 0.5, 0.7, 0.9, best.beta):
        for concentration in (0.03, 0.1, 0.5, best.concentration * 1.1):
            other = context.fit(sequence, best.depth, beta=beta, concentration=concentration)
            assert other.log_evidence <= best.log_evidence + 0.011 * (depth == "auto")


def test_intervals_are_beta_quantiles():
    from scipy.stats import beta

    tree = context.fit("aababcabcd" * 9, 1).map_tree
    shapes = tree.counts + 0.5
    low, high = beta.interval(0.9, shapes, shapes.sum(axis=1, keepdims=True) - shapes)
    assert tree.intervals(0.9) == pytest.approx(np.stack([low, high], axis=-1))
    assert tree.chain.probabilities == pytest.approx(shapes / shapes.sum(axis=1, keepdims=True))
