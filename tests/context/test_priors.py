"""Priors learned from the data."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from baytree import context
from baytree.context import sampled_evidence
from baytree.context.sampled_evidence import SampledEvidence
from tests.oracles.context import Oracle


def sparse_walk(rng, m, n, choices=2):
    successors = np.array([rng.choice(m, choices, replace=False) for _ in range(m)])
    walk = [0]
    for choice in rng.integers(choices, size=n - 1).tolist():
        walk.append(int(successors[walk[-1], choice]))
    return walk, successors


def test_a_sparse_chain_puts_its_mass_on_the_true_successors(rng):
    walk, successors = sparse_walk(rng, 120, 3000)
    posterior = context.fit(walk, 2, alphabet=range(120))
    mass = [posterior.predict(walk[t - 2 : t])[successors[walk[t - 1]]].sum() for t in range(2, 99)]
    assert np.mean(mass) > 0.97


@pytest.mark.parametrize(
    ("options", "beta", "concentration"),
    [
        ({"start": "context"}, 1 - 2**-19, 0.5),
        ({"beta": 0.7}, 0.7, 0.5),
        ({"concentration": 0.2}, 1 - 2**-19, 0.2),
    ],
)
def test_the_papers_values_stand_beside_any_that_is_given(rng, options, beta, concentration):
    walk, _ = sparse_walk(rng, 20, 600)
    posterior = context.fit(walk, 2, alphabet=range(20), **options)
    assert (posterior.beta, posterior.concentration) == pytest.approx((beta, concentration))
    assert context.fit(walk, 2, alphabet=range(20)).concentration < 0.1


def test_the_papers_values_stay_unless_the_gain_is_decisive(rng):
    sequence = context.Chain({"0": [0.9, 0.1], "1": [0.4, 0.6]}).simulate(500, rng=rng)
    posterior = context.fit(sequence, 4)
    best = context.fit(sequence, 4, beta="auto", concentration="auto")
    assert (posterior.beta, posterior.concentration) == (0.5, 0.5)
    assert 0 < best.log_evidence - posterior.log_evidence < 10


@pytest.mark.compiled
@pytest.mark.parametrize("m", [2, 4, 20, 256])
def test_noise_is_not_taken_for_memory(rng, m):
    tree = context.fit(rng.integers(m, size=20_000)).map_tree
    assert tree.n_leaves == 1
    assert tree.posterior > 0.8


def test_perfect_predictions_are_not_certainty():
    posterior = context.fit("abcdefgh" * 20, 2)
    assert 0.99 < posterior.predict().max() < 1 - 1e-4


@pytest.mark.parametrize(("m", "depth"), [(3, 0), (3, 1), (3, 40), (12, 3)])
def test_a_small_index_is_not_sampled(rng, m, depth):
    sequence = rng.choice(m, 150, p=rng.dirichlet([0.5] * m)).tolist()
    model = context.fit(sequence, depth, alphabet=range(m))._model
    evidence = SampledEvidence(model.index, model.counts)
    for beta, concentration in [(0.2, 0.01), (0.9, 3.0), (0.6, 0.01)]:
        wanted = Oracle([sequence], m, depth, beta, concentration).log_evidence()
        assert evidence(concentration, math.log1p(-beta)) == pytest.approx(wanted, abs=1e-8)


@pytest.mark.compiled
def test_a_sample_finds_nearly_all_the_gain(rng, monkeypatch):
    laws = {(a, b, c): rng.dirichlet([0.15] * 12) for a, b, c in np.ndindex(12, 12, 12)}
    sequence = context.Chain(laws).simulate(250_000, rng=rng)
    sampled, papers = context.fit(sequence, 12), context.fit(sequence, 12, concentration=0.5)
    assert SampledEvidence(sampled._model.index, sampled._model.counts).doubt
    monkeypatch.setattr(sampled_evidence, "_EXACT_NODES", 10**9)
    exact = context.fit(sequence, 12)
    assert exact.concentration == pytest.approx(0.15, rel=0.1)
    gain = exact.log_evidence - papers.log_evidence
    assert sampled.log_evidence - papers.log_evidence > 0.97 * gain


def test_shards_learn_the_same_priors(rng):
    walk, _ = sparse_walk(rng, 6, 500)
    whole = context.fit(walk, 2)
    with ThreadPoolExecutor(2) as pool:
        sharded = context.fit(walk, 2, executor=pool)
    assert sharded.concentration == whole.concentration != 0.5
    assert sharded.log_evidence == pytest.approx(whole.log_evidence)
