"""Chains, their entropy rates, and the posterior of the entropy rate."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import entr
from scipy.stats import binomtest, chisquare, ks_2samp

from baytree import InputError, context
from baytree.context.entropy import chain_rate, stationary
from baytree.context.entropy.drift import drift_gain
from baytree.context.entropy.far_lags import split_by_far_lags
from baytree.context.entropy.halving import halve_leaves
from baytree.context.trees.strata import Strata, stratify
from tests.oracles.context import entropy_rate, prior_chain, spike_train
from tests.oracles.sources import Renewal, SparseChain, noisy_switch

PAPERS = {"start": "context"}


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


@pytest.mark.compiled
def test_dropping_rare_splits_leaves_the_entropy_rate_alone(rng, monkeypatch):
    posterior = context.fit(spike_train(rng, 20_000, dead_time=12), 40, **PAPERS)
    pruned = posterior.entropy_rate(12, rng=0)
    monkeypatch.setattr(chain_rate, "_RARITY", 0.0)
    assert pruned == pytest.approx(posterior.entropy_rate(12, rng=0), abs=1e-7)


def test_periodic_and_absorbing_chains_have_a_rate_but_reducible_ones_do_not():
    assert context.Chain({"0": [0, 1], "1": [1, 0]}).entropy_rate() == 0
    assert context.Chain({"0": [1, 0], "1": [0.5, 0.5]}).entropy_rate() == 0
    with pytest.raises(InputError, match="reducible"):
        context.Chain({"0": [1, 0], "1": [0, 1]}).entropy_rate()


@pytest.mark.compiled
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


@pytest.mark.compiled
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


@pytest.mark.compiled
def test_entropy_of_a_spike_train_at_depth_100(rng):
    summary = context.fit(spike_train(rng, 100_000), 100, **PAPERS).entropy(20, rng=0)
    assert summary.weighting == "stationary"
    assert summary.mean == pytest.approx(dead_time_entropy(45, 0.05), rel=0.05)
    assert summary.in_bits().in_bits().mean == pytest.approx(summary.mean / math.log(2))


def test_the_papers_draws_are_the_rates_of_drawn_chains(rng):
    posterior = context.fit(noisy_switch(0.1, 0.2).simulate(300, rng), 3, **PAPERS)
    wanted = [entropy_rate(laws_of(tree), 2) for tree in posterior.sample(400, rng=0)]
    summary = posterior.entropy(400, rng=1)
    assert (summary.weighting, summary.mean) == ("stationary", summary.draws.mean())
    assert ks_2samp(summary.draws, wanted).pvalue > 0.001
    assert posterior.entropy_rate(1, rng=1) == summary.draws[:1]


def laws_of(tree):
    return dict(zip(tree.leaves, tree.probabilities, strict=True))


@pytest.mark.parametrize("options", [{}, {"concentration": 0.5}, PAPERS | {"depth": 2}])
@pytest.mark.compiled
def test_a_sparse_chain_gets_its_true_rate_under_any_prior(rng, options):
    sequence = SparseChain(rng, 40, lambda: [1, 1, 1]).simulate(3000, rng)
    summary = context.fit(sequence, **options).entropy(rng=0)
    low, high = summary.interval(0.99)
    assert math.log(3) - 0.03 < low < math.log(3) < high < math.log(3) + 0.03
    assert summary.weighting == "visits"


@pytest.mark.compiled
def test_a_tree_too_large_to_solve_is_weighed_by_visits(rng):
    posterior = context.fit(rng.integers(20, size=2000), 12, beta=0.01, **PAPERS)
    assert posterior.entropy(5, rng=0).weighting == "visits"


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("make", "n"),
    [
        (lambda rng: SparseChain(rng, 300, lambda: rng.dirichlet([1] * 4)), 1500),
        (lambda rng: noisy_switch(0.02, 0.3), 10_000),
        (lambda rng: noisy_switch(0.004, 0.35), 10_000),
        (lambda rng: SparseChain(rng, 500, lambda: [1] * 10), 300),
        (lambda rng: Renewal(np.arange(1, 200) ** 3 * 0.8 ** np.arange(1, 200)), 1000),
    ],
    ids=["symbols yet to be seen", "faint long memory", "slow drift", "few repeats", "renewal"],
)
def test_intervals_cover_sources_outside_the_prior(rng, make, n):
    source = make(rng)
    summaries = [context.fit(source.simulate(n, rng)).entropy(rng=rng) for _ in range(40)]
    lows, highs = np.array([each.interval() for each in summaries]).T
    assert np.mean((lows <= source.entropy_rate) & (source.entropy_rate <= highs)) >= 0.85
    errors = np.array([each.mean for each in summaries]) - source.entropy_rate
    assert np.mean(highs - lows) < 12 * np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("options", [{}, PAPERS | {"depth": 0}, PAPERS | {"depth": 1}])
def test_the_estimate_lies_between_its_bounds(rng, options):
    sequences = ["ab", "a" * 50 + "b", "abc" * 30, "ab" * 9 + "c" * 40]
    sequences += [rng.integers(m, size=n) for m in (2, 30) for n in (40, 400)]
    for sequence in sequences:
        summary = context.fit(sequence, **options).entropy(50, rng=0)
        scatter = 2 * summary.draws.std() * (summary.weighting == "stationary")
        assert 0 <= summary.plug_in <= summary.mean + scatter
        assert summary.mean <= summary.ctw


def test_short_sequences_are_weighed_as_they_visit_contexts(rng):
    # Each soon ends in a state that it never leaves, so the stationary rate is 0.
    chain = context.Chain({"a": [0.8, 0.2], "b": [0, 1]})
    lives = [chain.simulate(8, history="a", rng=rng) for _ in range(400)]
    wanted = entr([0.8, 0.2]).sum() * np.mean(0.8 ** np.arange(8))
    summary = context.fit(sequences=lives).entropy(rng=0)
    low, high = summary.interval(0.99)
    assert wanted - 0.05 < low < wanted < high < wanted + 0.05
    assert context.fit(sequences=sorted(lives)).entropy(rng=0).plug_in == pytest.approx(
        summary.plug_in
    )


def test_a_halving_is_set_against_every_way_to_deal_out_its_symbols():
    def gain(symbols):
        def cost(part):
            return len(part) * entr(np.bincount(part) / len(part)).sum()

        return cost(symbols) - cost(symbols[:3]) - cost(symbols[3:])

    symbols = np.array([0, 0, 0, 1, 2, 1, 0, 1], np.int8)
    shared = np.array([-1, 2, 2, 0, 1, 1, 2, 2], np.int32)
    strata = Strata(np.arange(8, dtype=np.int32), symbols, shared, np.array([0, 8]), shared[3:4])
    found = halve_leaves(strata, 3)
    deals = set(itertools.permutations(symbols.tolist()))
    assert found.gain.sum() == pytest.approx(gain(symbols))
    assert found.by_chance.sum() == pytest.approx(np.mean([gain(deal) for deal in deals]))


@pytest.mark.parametrize("options", [{"beta": 0.3}, {"beta": 0.7, "depth": 3} | PAPERS])
def test_strata_are_the_leaves_of_the_best_tree(rng, options):
    chain = context.Chain(prior_chain(rng, 3, 3, 0.2), range(3))
    posterior = context.fit(sequences=[chain.simulate(20, rng=rng) for _ in range(40)], **options)
    strata = stratify(posterior._model, 5)
    rows = [np.bincount(part) for part in np.split(strata.symbol, strata.bounds[1:-1])]
    assert len(rows) > 3
    found = sum(row.sum() * entr(row / row.sum()).sum() for row in rows)
    assert found == pytest.approx(-posterior.map_tree.max_log_likelihood)


@pytest.mark.compiled
def test_a_drift_gains_about_what_knowing_it_would(rng):
    chance = 0.5 + 0.05 * np.sign(np.sin(np.arange(60_000) / 1500))
    gains = []
    for bits in (rng.random(60_000) < chance, rng.random(60_000) < 0.5):
        model = context.fit(bits, 0)._model
        gains.append(drift_gain(model.index.text, stratify(model, 0)) / 60_000)
    knowing = math.log(2) - entr([0.45, 0.55]).sum()
    assert 0.5 * knowing < gains[0] < knowing
    assert gains[1] < 0.02 * knowing


def test_a_constant_sequence_has_no_entropy():
    assert context.fit("aaaaaa", 3).entropy_rate(5, rng=0).tolist() == [0] * 5
    assert context.fit("a").entropy(5, rng=0).mean == 0


def test_a_symbol_that_never_came_is_not_ruled_out():
    assert (
        context.fit("a" * 100, alphabet="ab").entropy(rng=0).interval()[1]
        > entr([0.01, 0.99]).sum()
    )


def test_a_summary_in_the_first_saved_format_keeps_its_results():
    state = {"draws": np.array([1.0, 3.0]), "ctw": 1.5, "plug_in": 1.0, "unit": "bits"}
    kind = context.EntropySummary
    summary = kind._from_state(kind._from_version_1(state | {"simulation_error": 0.1}))
    assert (summary.mean, summary.simulation_error, summary.weighting) == (2, 0.1, "stationary")


def copying(rng, n, m, lag, noise):
    """Each symbol is a fixed function of the one `lag` back, but for a share drawn afresh."""
    symbols, function = rng.integers(m, size=n), rng.permutation(m)
    for t in lag + np.flatnonzero(rng.random(n - lag) > noise):
        symbols[t] = function[symbols[t - lag]]
    return symbols


@pytest.mark.compiled
@pytest.mark.parametrize(("m", "lag"), [(2, 50), (4, 300), (30, 17)])
def test_a_rule_that_skips_the_recent_past(rng, m, lag):
    truth = entr([0.7 + 0.3 / m] + [0.3 / m] * (m - 1)).sum()
    fit = context.fit(copying(rng, 20_000, m, lag, 0.3), backoff=False)
    low, high = fit.entropy(rng=0).interval(0.999)
    assert 0.85 * truth < low < truth < high < 1.15 * truth


@pytest.mark.compiled
def test_a_far_lag_does_not_reach_into_the_sequence_before(rng):
    long, short = rng.integers(2, size=100), copying(rng, 20_000, 2, 20, 0.2).reshape(-1, 20)
    fit = context.fit(sequences=[long, *short], depth=2)
    assert fit.entropy(rng=0).mean > 0.5


def test_leaves_split_by_a_far_lag_keep_their_contexts_in_order(rng):
    model = context.fit(copying(rng, 500, 3, 20, 0.2), 0)._model
    text = model.index.text[: model.index.length]
    found = split_by_far_lags(text, stratify(model, 1000), model.settings, 30)
    assert len(found.length) == 4
    for start, stop in itertools.pairwise(found.bounds):
        assert len({text[max(at - 20, 0)] for at in found.position[start:stop]}) == 1
        for rank in range(start + 1, stop):
            one, other = (text[at - 1 :: -1] for at in found.position[rank - 1 : rank + 1])
            assert found.shared[rank] == np.argmax(one[: len(other)] != other[: len(one)])
