"""Chains, their entropy rates, and the posterior of the entropy rate."""

import math

import numpy as np
import pytest
from scipy.stats import binomtest, chisquare, ks_2samp

from baytree import InputError, context
from baytree.context.entropy import chain_rate, stationary
from baytree.context.entropy import rate as entropy
from tests.oracles.context import entropy_rate, prior_chain, spike_train


@pytest.mark.parametrize(
    "settings",
    [{}, {"_LARGEST_DENSE": 1}, {"_LARGEST_DENSE": 1, "_MOST_SWEEPS": 1}],
    ids=["elimination", "sweeps", "sparse solve"],
)
def test_entropy_rate_matches_the_chain_on_all_pasts(rng, monkeypatch, settings):
    for name, value in settings.items():
        monkeypatch.setattr(stationary, name, value)
    for m, depth in [(2, 7), (3, 4), (5, 3)] * 8:
        laws = prior_chain(rng, m, depth, 0.35)
        found = context.Chain(laws, range(m)).entropy_rate()
        assert found == pytest.approx(entropy_rate(laws, m), abs=1e-9)


def dead_time_chain(steps, rate):
    laws = {"0" * zeros + "1": [1, 0] for zeros in range(steps)}
    return context.Chain(laws | {"0" * steps: [1 - rate, rate]})


def dead_time_entropy(steps, rate):
    return -(rate * math.log(rate) + (1 - rate) * math.log(1 - rate)) / (1 + steps * rate)


def test_entropy_rate_of_a_deep_renewal_process():
    assert dead_time_chain(300, 0.1).entropy_rate() == pytest.approx(dead_time_entropy(300, 0.1))


def test_dropping_rare_splits_leaves_the_entropy_rate_alone(rng, monkeypatch):
    posterior = context.fit(spike_train(rng, 20_000, dead_time=12), 40)
    pruned = posterior.entropy_rate(12, rng=0)
    monkeypatch.setattr(chain_rate, "_RARITY", 0.0)
    assert pruned == pytest.approx(posterior.entropy_rate(12, rng=0), abs=1e-7)


def test_periodic_and_absorbing_chains_have_a_rate_but_reducible_ones_do_not():
    assert context.Chain({"0": [0, 1], "1": [1, 0]}).entropy_rate() == 0
    assert context.Chain({"0": [1, 0], "1": [0.5, 0.5]}).entropy_rate() == 0
    with pytest.raises(InputError, match="reducible"):
        context.Chain({"0": [1, 0], "1": [0, 1]}).entropy_rate()


def test_simulation_follows_each_leaf():
    laws = {"a": [0.2, 0.3, 0.5], "b": [0.6, 0.3, 0.1], "ca": [0.1, 0.1, 0.8]}
    laws |= {"cb": [0.5, 0.4, 0.1], "cc": [0.3, 0.5, 0.2]}
    text = context.Chain(laws).simulate(300_000, rng=0)
    counts = context.fit(text, 2, start="context").tree(laws).counts
    for row, law in zip(counts, laws.values(), strict=True):
        assert chisquare(row, row.sum() * np.array(law)).pvalue > 0.001


def test_simulation_continues_a_history_in_the_type_of_its_symbols():
    flip = [[0, 1], [1, 0]]
    assert context.Chain(dict(zip("ab", flip, strict=True))).simulate(3, history="ba") == "bab"
    numbers = context.Chain(dict(zip("01", flip, strict=True)), alphabet=[0, 1])
    assert numbers.simulate(3, history=[1]).tolist() == [0, 1, 0]
    words = context.Chain(dict(zip(["off", "on"], flip, strict=True)), alphabet=["off", "on"])
    assert words.simulate(2, history=["on"]) == ["off", "on"]


@pytest.mark.parametrize(
    ("laws", "message"),
    [
        ({"0": [1, 0], "10": [1, 0]}, r"no leaf covers the context \('1', '1'\)"),
        ({"0": [1, 0], "1": [1, 0], "10": [1, 0], "11": [1, 0]}, "longer leaves start with it"),
        ({"0": [1, 0], "1": [0.5, 0.6]}, "leaf '1' must .* sum to 1"),
        ({"0": [1, 0], "1": [np.nan, 1]}, "leaf '1' must .* sum to 1"),
        ({"0": [1], "1": [1, 0]}, "leaf '0' needs 2"),
        ({"0": [1, 0], "2": [1, 0]}, "not in the alphabet"),
        ({}, "takes a dict"),
    ],
)
def test_bad_chains_are_refused(laws, message):
    with pytest.raises(InputError, match=message):
        context.Chain(laws, "01")


def test_intervals_cover_chains_drawn_from_the_prior(rng):
    covered = 0
    for _ in range(60):
        chain = context.Chain(prior_chain(rng, 2, 3, 0.5), range(2))
        past = rng.integers(2, size=3)
        sequence = np.append(past, chain.simulate(200, history=past, rng=rng))
        posterior = context.fit(sequence, 3, alphabet=range(2), start="context")
        low, high = posterior.entropy(100, rng=rng).interval(0.8)
        covered += low <= chain.entropy_rate() <= high
    assert binomtest(covered, 60, 0.8).pvalue > 0.001


def test_entropy_of_a_spike_train_at_depth_100(rng):
    summary = context.fit(spike_train(rng, 100_000), 100).entropy(20, rng=0)
    assert summary.mean == pytest.approx(dead_time_entropy(45, 0.05), rel=0.05)
    assert summary.plug_in < summary.ctw
    assert summary.in_bits().in_bits().mean == pytest.approx(summary.mean / math.log(2))


def simulate_every_draw(monkeypatch, n_steps):
    monkeypatch.setattr(entropy, "_solvable_tree", lambda *_: None)
    monkeypatch.setattr(entropy, "_RUN_LENGTHS", (n_steps, n_steps))


@pytest.mark.parametrize(("m", "depth", "concentration"), [(3, 4, 0.5), (10, 2, 0.3)])
def test_simulated_draws_follow_the_law_of_exact_ones(monkeypatch, m, depth, concentration):
    options = {"alphabet": range(m), "beta": 0.3, "concentration": concentration}
    posterior = context.fit([0, 1, 1, 0, 2] * 6 + [2, 2, 1], depth, **options)
    exact = posterior.entropy(400, rng=0)
    simulate_every_draw(monkeypatch, 20_000)
    simulated = posterior.entropy(400, rng=1)
    assert exact.simulation_error == 0 < simulated.simulation_error < exact.draws.std() / 3
    assert ks_2samp(exact.draws, simulated.draws).pvalue > 0.001


def test_the_simulation_error_is_the_scatter_about_the_exact_rate(monkeypatch):
    chain = context.Chain({"1": [0.9, 0.1], "00": [0.3, 0.7], "01": [0.6, 0.4]})
    posterior = context.fit(chain.simulate(500_000, rng=0), 4)
    exact = posterior.entropy(50, rng=0).mean
    simulate_every_draw(monkeypatch, 4000)
    simulated = posterior.entropy(300, rng=0)
    scatter = np.sqrt(np.mean((simulated.draws - exact) ** 2))
    assert simulated.simulation_error == pytest.approx(scatter, rel=0.15)
    assert simulated.in_bits().simulation_error == simulated.simulation_error / math.log(2)


def test_a_tree_too_large_to_list_has_the_entropy_of_its_prior():
    # With one observation, nearly every step meets a new leaf, whose law is Dirichlet(1, ..., 1).
    posterior = context.fit([0], 12, alphabet=range(50), beta=1e-9, concentration=1.0)
    wanted = sum(1 / k for k in range(2, 51))
    assert posterior.entropy_rate(2, rng=0) == pytest.approx(wanted, abs=0.015)


def test_a_run_starts_among_the_data_and_not_in_a_trap_of_unseen_contexts(rng, monkeypatch):
    posterior = context.fit(spike_train(rng, 100_000), 100, beta=0.1, concentration=0.002)
    monkeypatch.setattr(entropy, "_RUN_LENGTHS", (20_000, 20_000))
    rates = posterior.entropy_rate(5, rng=0)
    assert np.median(rates) == pytest.approx(dead_time_entropy(45, 0.05), rel=0.1)


def test_a_constant_sequence_has_no_entropy():
    assert context.fit("aaaaaa", 3).entropy_rate(5, rng=0).tolist() == [0] * 5
