"""Exact draws and Markov chains, against enumerated posteriors."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.stats import beta, kstest

from baytree import InputError, context
from tests.oracles.context import Oracle, chi_square_p_value

CASES = [
    ([0, 1, 1, 0, 1, 1, 0, 1, 0, 0, 1, 1], 2, 3, 0.5),
    ([0, 0, 0, 0, 0, 1], 2, 3, 0.2),
    ([0, 1, 0, 2, 0, 1, 1, 0, 1], 3, 2, 0.4),
]


@pytest.fixture(params=CASES)
def small(request):
    sequence, m, depth, beta = request.param
    wanted = Oracle([sequence], m, depth, beta).enumerate()[1]
    return context.fit(sequence, depth, beta=beta), wanted


def test_exact_draws_follow_the_posterior(small):
    posterior, wanted = small
    assert chi_square_p_value([t.leaves for t in posterior.sample(3000, rng=0)], wanted) > 0.001


@pytest.mark.parametrize("jump", [0.0, 0.5])
def test_chains_follow_the_posterior(small, jump):
    posterior, wanted = small
    trees = posterior.mcmc(200_000, jump=jump, k=4, rng=0)
    assert trees.ess > 1000  # So every 400th step is about independent.
    assert chi_square_p_value([tree.leaves for tree in trees[::400]], wanted) > 0.001
    assert trees.log_posteriors[0, -50:] == pytest.approx([wanted[t.leaves] for t in trees[-50:]])
    moved = np.mean(np.diff(trees.fingerprints) != 0)
    assert trees.acceptance_rate == pytest.approx(moved, abs=2e-5)
    tree, share = trees.most_visited(1)[0]
    assert share == pytest.approx(tree.posterior, abs=0.03)


def test_one_seed_gives_one_result_on_any_executor():
    posterior = context.fit("abbabaabbbab", 3)
    alone = posterior.mcmc(200, chains=3, burn_in=10, rng=1)
    with ThreadPoolExecutor(2) as executor:
        spread = posterior.mcmc(200, chains=3, burn_in=10, rng=1, executor=executor)
    assert len(alone) == 600
    assert [tree.leaves for tree in alone] == [tree.leaves for tree in spread]


def test_a_chain_with_one_tree_to_visit_stays_there():
    trees = context.fit("abab", 0).mcmc(10, jump=0.5, rng=0)
    assert ({tree.leaves for tree in trees}, trees.acceptance_rate) == ({((),)}, 0)


@pytest.mark.parametrize("concentration", [0.5, 0.05])
def test_drawn_parameters_follow_their_posterior(concentration):
    posterior = context.fit("aaaabb", 0, alphabet="abc", concentration=concentration)
    drawn = np.array([tree.probabilities[0] for tree in posterior.sample(500, rng=0)])
    for column, count in enumerate([4, 2, 0]):
        law = beta(count + concentration, 6 - count + 2 * concentration)
        assert kstest(drawn[:, column], law.cdf).pvalue > 0.001


@pytest.mark.compiled
def test_a_draw_keeps_exploding_unseen_subtrees_implicit(monkeypatch):
    monkeypatch.setattr("baytree.context.trees.shapes.MAX_CONTEXTS", 1 << 16)
    posterior = context.fit("the cat sat on the mat; " * 30, 40, beta=0.5)
    [tree] = posterior.sample(1, rng=0)
    assert next(tree.walk()).n_observations == 720
    assert "too many" in repr(tree)
    with pytest.raises(InputError, match=r"past the limit.*raise beta"):
        _ = tree.leaves
