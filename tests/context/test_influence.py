import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from baytree import InputError, context
from baytree.context.correlations import correlations
from baytree.context.influence import logistic
from baytree.context.influence.prediction import best_tree
from baytree.context.influence.recording import recording_of
from tests.oracles import influence as oracle
from tests.oracles.influence import CoupledChain, Neuron, channel_capacity, noisy
from tests.oracles.sources import noisy_switch

compiled = pytest.mark.compiled


def measure(source, target, **options):
    return context.directed_information(source, target, **{"rng": 0} | options)


def assert_near(found, truth):
    low, high = found.interval(0.999)
    assert found.p_value <= 0.002
    assert low < truth < high < low + 0.45 * truth


def spikes(log_odds, rng):
    return (rng.random(np.shape(log_odds)) < expit(log_odds)).astype(int)


@pytest.mark.parametrize(("n", "n_lags", "n_stretches"), [(50, 7, 1), (101, 30, 32), (64, 1, 4)])
def test_correlations_by_fft(rng, n, n_lags, n_stretches):
    errors, signals = rng.normal(size=(2, n)), rng.normal(size=(3, n))
    found = correlations(errors, signals, n_lags, n_stretches).sum(axis=0)
    assert_allclose(found, oracle.correlations(errors, signals, n_lags), atol=1e-9)


def test_the_regression_reaches_the_maximum(rng, monkeypatch):
    monkeypatch.setattr(logistic, "_TOLERANCE", 1e-9)
    streams, age = rng.normal(size=(2, 300)), np.arange(300) % 70
    windows, leaf = [(0, 1, 1), (1, 2, 5), (0, 9, 100)], rng.integers(3, size=300)
    sums = oracle.window_sums(streams, age, windows)
    answers = np.where(rng.random(300) < 0.2, -1, spikes(leaf - 1 + 2 * sums[:, 1], rng))

    def loss(point):
        weights, intercepts = point[:3], point[3:]
        fit = log_expit((sums @ weights + intercepts[leaf]) * (2 * answers - 1))[answers >= 0]
        prior = (log_expit(intercepts) + log_expit(-intercepts)).sum() - weights @ weights
        return -fit.sum() - prior / 4

    best = minimize(loss, np.zeros(6)).x
    found = logistic.regress(answers, leaf, logistic.Windows.of(streams, age, windows))
    wanted = expit(sums @ best[:3] + best[3:][leaf])
    assert_allclose(found.chance[answers >= 0], wanted[answers >= 0], atol=1e-4)


def test_each_step_falls_in_the_leaf_of_its_past(rng):
    x = rng.integers(3, size=600)
    recording = recording_of([("x", x), ("y", np.roll(x, 5))])
    tree = best_tree(recording.tracks, recording.bounds, [8, 2])
    assert tree.asked == ((0, 5),)
    assert_array_equal(tree.leaf, np.append([3] * 5, x[:-5]))


@compiled
@pytest.mark.parametrize("lag", [1, 4, 10, 30, 200])
def test_a_noisy_copy_carries_its_channel_s_capacity_one_way(rng, lag):
    x = rng.integers(2, size=10_000)
    y = noisy(np.roll(x, lag), 0.1, rng)
    assert_near(found := measure(x, y), channel_capacity(0.1))
    assert found.delay == (lag, lag)
    back = measure(y, x)
    assert back.mean == back.interval()[0] == 0
    assert back.interval()[1] < 0.002


@compiled
@pytest.mark.parametrize(("m", "k", "lag"), [(2, 2, 2), (3, 2, 1), (4, 5, 9), (12, 3, 3)])
def test_coupled_chains_match_their_closed_form(rng, m, k, lag):
    chain = CoupledChain(rng.dirichlet([0.5] * m, (m, k)), lag)
    assert_near(measure(*chain.simulate(30_000, rng)), chain.rate)


@compiled
@pytest.mark.parametrize(("m", "spread", "n"), [(10, 1, 500), (10, 1, 3000), (20, 0.2, 6000)])
def test_many_symbols_with_few_steps_for_each_pair_of_them(rng, m, spread, n):
    chain = CoupledChain(rng.dirichlet([spread] * m, (m, m)), 2)
    low, high = measure(*chain.simulate(n, rng)).interval(0.99)
    assert low < chain.rate < high
    assert low > 0 or n == 500


@compiled
def test_many_weights_on_few_steps_do_not_add_to_the_estimate(rng):
    chain = CoupledChain(rng.dirichlet([0.3] * 5, (5, 5)), 2)
    found = [measure(*chain.simulate(500, rng), surrogates=39).mean for _ in range(30)]
    assert np.mean(found) == pytest.approx(chain.rate, rel=0.1)


@compiled
def test_a_neuron_that_is_no_chain_matches_its_exact_filter(rng):
    neuron = Neuron([0.05, 0.3], -3, [-5, -2, 1, 1, 0.5], [1, 2, 1], 12)
    assert_near(measure(*neuron.simulate(50_000, rng)), neuron.rate)


@compiled
def test_a_slow_source_that_the_target_s_own_past_nearly_reveals(rng):
    neuron = Neuron([0.004, 0.996], -1, [0], [2], 1)
    low, high = measure(*neuron.simulate(150_000, rng)).interval(0.99)
    assert 0 < low < neuron.rate < high


@compiled
@pytest.mark.parametrize("lags", [(1, 2), (2, 3, 4), (3, 20)])
def test_a_parity_that_no_single_lag_shows(rng, lags):
    x = rng.integers(2, size=5000)
    y = noisy(np.sum([np.roll(x, lag) for lag in lags], axis=0) % 2, 0.1, rng)
    assert_near(measure(x, y), channel_capacity(0.1))


@compiled
def test_a_source_that_acts_only_with_the_target_s_past(rng):
    chain = CoupledChain([[[0.9, 0.1], [0.1, 0.9]], [[0.1, 0.9], [0.9, 0.1]]], 10)
    assert_near(found := measure(*chain.simulate(5000, rng)), channel_capacity(0.1))
    assert found.delay == (10, 10)


@compiled
def test_an_echo_does_not_drive_a_stream_that_follows_two_of_its_own_far_lags(rng):
    y = noisy(np.zeros(5000, int), 0.1, rng)
    for t in range(15, len(y)):
        y[t] ^= y[t - 9] ^ y[t - 15]
    assert measure(np.roll(y, 2), y).mean == 0


@compiled
@pytest.mark.parametrize("n_trials", [2, 3])
def test_few_trials_do_not_blunt_the_test(rng, n_trials):
    x = rng.integers(2, size=(n_trials, 3000))
    assert measure(x, np.roll(x, 2, axis=1)).p_value == 0.001


@compiled
def test_a_weak_link_is_found_beside_strong_feedback(rng):
    x, y = rng.integers(2, size=(2, 20_000))
    for t, (weak, strong) in enumerate(rng.random((20_000, 2)) < [0.46, 0.2]):
        y[t], x[t] = x[t - 3] ^ weak, y[t - 1] ^ strong
    assert measure(x, y).p_value <= 0.002


@compiled
def test_a_common_driver_and_a_relay_make_links_only_until_conditioned_on(rng):
    a = rng.integers(2, size=6000)
    b, c = noisy(np.roll(a, 1), 0.1, rng), noisy(np.roll(a, 4), 0.1, rng)
    streams = {"a": a, "b": b, "c": c, "d": noisy(np.roll(c, 2), 0.1, rng)}
    assert_near(measure(b, c), channel_capacity(0.18))
    assert measure(b, c, given=a).mean == 0
    plain, direct = (context.influence_matrix(streams, conditioned=c, rng=0) for c in (False, True))
    assert {each.source + each.target for each in direct.links} == {"ab", "ac", "cd"}
    assert {each.source + each.target for each in plain.links} >= {"ad", "bc", "bd"}
    assert direct["c", "d"] is direct[2, 3]
    assert direct.mean[2, 3] == direct["c", "d"].mean > direct.mean[3, 2] == 0
    assert direct["a", "b"].given == ("c", "d")


@compiled
def test_conditioning_finds_streams_that_act_only_together_and_drops_a_faint_driver_s_echo(rng):
    a, b, c = rng.integers(2, size=(3, 20_000))
    faint = spikes(np.convolve(c - 0.5, [0, 0] + [0.1] * 12)[: len(c)], rng)
    streams = {"a": a, "b": b, "c": c, "faint": faint, "echo": noisy(np.roll(c, 1), 0.2, rng)}
    streams["parity"] = noisy(np.roll(a, 1) ^ np.roll(b, 3), 0.1, rng)
    links = context.influence_matrix(streams, conditioned=True, rng=0).links
    wanted = {("a", "parity"), ("b", "parity"), ("c", "echo"), ("c", "faint")}
    assert {(each.source, each.target) for each in links} == wanted
    assert all(len(each.given) == 4 for each in links)


def test_too_many_streams_to_condition_on():
    with pytest.raises(InputError, match="33 streams to condition on are past the limit"):
        context.influence_matrix(["ab" * 20] * 33, conditioned=True)


@compiled
def test_what_a_given_stream_tells_from_far_back_stays_known(rng):
    x, z = rng.integers(2, size=8000), rng.integers(5, size=8000)
    y = 2 * (np.roll(z, 50) % 4) + noisy(np.roll(x, 2), 0.1, rng)
    assert_near(measure(x, y, given=z), channel_capacity(0.1))


@compiled
def test_the_interval_allows_for_a_link_too_weak_to_find(rng):
    chain = CoupledChain([[[0.535, 0.465], [0.465, 0.535]]] * 2, 28)
    found = [measure(*chain.simulate(2000, rng), surrogates=39) for _ in range(20)]
    assert min(each.interval()[1] for each in found if not each.is_found) > chain.rate


def shared(rate):
    return lambda rng: (spikes(rate, rng), spikes(rate, rng))


def echo(rng):
    states = noisy_switch(0.02, 0.2).simulate(5003, rng)
    return noisy(states[:-3], 0.02, rng), states[3:]


@compiled
@pytest.mark.parametrize(
    "streams",
    [
        shared(np.zeros(5000)),
        shared(1.5 * np.sin(np.arange(5000) / 2) - 1),
        shared(1.5 * np.sin(np.arange(5000) / 300) - 1),
        shared(np.tile(np.where(np.arange(250) % 90 < 6, 1.0, -3.0), (20, 1))),
        echo,
    ],
    ids=["nothing", "rhythm", "drift", "stimulus", "echo"],
)
def test_what_streams_merely_share_seldom_raises_an_alarm(rng, streams):
    # At a true rate of 5%, more than 5 of 30 has the chance 0.003.
    assert sum(measure(*streams(rng), surrogates=39, rng=rng).is_found for _ in range(30)) <= 5


@compiled
def test_a_rhythm_that_many_streams_share_makes_no_links(rng):
    log_odds = np.tile(np.sin(np.arange(3000) / 3.7) - 2, (8, 1))
    found = [context.influence_matrix(spikes(log_odds, rng), rng=rng) for _ in range(5)]
    assert sum(len(each.links) for each in found) <= 1


@compiled
def test_a_stimulus_adds_nothing_to_a_link_in_trials(rng):
    response = np.tile(np.where(np.arange(200) % 70 < 10, 0.0, -3.0), (100, 1))
    x = spikes(response, rng)
    drive = np.pad(x, [(0, 0), (5, 0)])[:, :-5]
    y = spikes(response + 1.5 * drive, rng)
    rate = np.pad(expit(response), [(0, 0), (5, 0)])[:, :-5]
    true = expit(response + 1.5 * drive)
    blind = rate * expit(response + 1.5) + (1 - rate) * expit(response)
    truth = np.mean(true * np.log(true / blind) + (1 - true) * np.log((1 - true) / (1 - blind)))
    found = measure(x, y)
    low, high = found.interval(0.999)
    assert (found.delay, found.n_trials) == ((5, 5), 100)
    assert 0 < low < truth < high


def test_forms_of_input_agree(rng):
    x = rng.integers(2, size=200)
    y = np.roll(x, 2)
    wanted = measure(x, y)
    named = measure(pd.Series(x, name="in"), "".join("ab"[bit] for bit in y))
    assert (named.source, named.target, named.mean) == ("in", "target", wanted.mean)
    assert measure(x[:, None], y, given=[]).mean == wanted.mean
    for streams in [x, y], np.array([x, y]).T, pd.DataFrame({"x": x, "y": y}):
        found = context.influence_matrix(streams, lags=3, surrogates=99, rng=0)
        assert found[0, 1].mean == pytest.approx(np.log(2), abs=0.05)


def test_gaps_end_a_run_in_every_stream(rng):
    x = rng.integers(2, size=400).astype(float)
    y = np.roll(x, 1)
    x[100:110] = y[300] = np.nan
    found = measure(x, y)
    assert (found.n_observations, found.n_trials) == (389, 3)
    assert found.mean == pytest.approx(np.log(2), abs=0.05)


@compiled
def test_scattered_gaps_change_neither_the_delay_nor_the_estimate(rng):
    x = rng.integers(2, size=8000)
    streams = np.array([x, noisy(np.roll(x, 8), 0.1, rng)], float)
    streams[rng.random(streams.shape) < 0.05] = np.nan
    assert_near(found := measure(*streams), channel_capacity(0.1))
    assert found.delay == (8, 8)


@pytest.mark.parametrize("other", ["a" * 120, "abc" * 40])
def test_a_stream_with_no_surprise_neither_drives_nor_is_driven(rng, other):
    found = context.influence_matrix([rng.integers(2, size=120), other, "xy" * 60], rng=0)
    assert not found.links
    assert np.isfinite([each.interval() for each in found.pairs]).all()


@compiled
def test_one_seed_gives_one_result_on_any_number_of_threads(rng, monkeypatch):
    streams, results = rng.integers(2, size=(3, 500)), []
    for threads in "1", "3":
        monkeypatch.setenv("BAYTREE_NUM_THREADS", threads)
        results.append(context.influence_matrix(streams, rng=5).interval()[1])
    assert_array_equal(*results)


@pytest.mark.parametrize(
    ("source", "target", "options", "message"),
    [
        ("ab" * 20, "ab" * 21, {}, "equal length, but source has 40 steps and target has 42"),
        ("ab" * 20, "ab" * 20, {"given": {"z": "a" * 30}}, "source has 40 steps and z has 30"),
        ([[0, 1] * 20] * 2, [[0, 1] * 20] * 3, {}, "source has 2 sequences and target has 3"),
        (pd.Series([0, 1] * 20)[::-1], pd.Series([0, 1] * 20), {}, "different pandas indexes"),
        (pd.DataFrame([0, 1] * 20)[1:], pd.DataFrame([0, 1] * 20)[:-1], {}, "pandas indexes"),
        (dict.fromkeys("pq", "ab" * 20), dict.fromkeys("qp", "ab" * 20), {}, "different orders"),
        ("ab" * 5, "ab" * 5, {}, "only 10 steps"),
        ([0, None] * 30, "ab" * 30, {}, "no two steps in a row"),
        (np.linspace(0, 1, 40), "ab" * 20, {}, "source: every value is different"),
        (np.arange(600) % 300, "ab" * 300, {}, "300 symbols in source are past the limit"),
        (np.arange(3000) % 70, np.arange(3000) % 30, {}, "too many symbols for 3,000 steps"),
        ("ab" * 20, "ab" * 20, {"lags": 0}, "lags must be"),
        ("ab" * 20, "ab" * 20, {"lags": 5}, "lags=5 needs 50 steps"),
        ("ab" * 20, "ab" * 20, {"surrogates": 5}, "at least 19"),
    ],
)
def test_refusals(source, target, options, message):
    with pytest.raises(InputError, match=message):
        measure(source, target, **options)
