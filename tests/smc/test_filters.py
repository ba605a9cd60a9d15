import math
import signal
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from baytree import InputError, bp, smc
from baytree._core.interrupts import uninterrupted
from baytree.smc.normals import QuickNormals
from tests.oracles import smc as models

METHODS = ["bootstrap", "guided", "auxiliary"]
SERIES = np.array([0.3, 1.9, np.nan, 2.4, 0.5, -0.7, np.nan, np.nan, 1.1, 3.0])
WALK = models.local_level()
PLAIN = replace(WALK, proposal=None, initial_proposal=None, lookahead=None)

few_particles = pytest.mark.filterwarnings("ignore::baytree.smc.MixingWarning")


@pytest.fixture(params=["complete", "missing"])
def nile(request, data_dir, reference):
    flow = pd.read_csv(data_dir / "series/nile.csv")["volume"].to_numpy(float, copy=True)
    if request.param == "missing":
        flow[20:40] = flow[60:80] = np.nan
    return flow, reference("smc")["nile_local_level"][request.param]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.compiled
def test_nile_filter(nile, method):
    flow, exact = nile
    model, stds = models.local_level(**models.NILE), np.sqrt(exact["filtered_var"])
    result = smc.particle_filter(model, flow, n_particles=20_000, method=method, rng=0)
    assert abs(result.log_likelihood - exact["loglik"]) < 4 * result.log_likelihood_error < 0.4
    assert np.abs((result.means - exact["filtered_mean"]) / stds).max() < 0.12
    assert_allclose(result.stds, stds, rtol=0.08)


@pytest.mark.parametrize("method", ["bootstrap", "auxiliary"])
@pytest.mark.compiled
def test_nile_smoother(nile, method):
    flow, exact = nile
    model, stds = models.local_level(**models.NILE), np.sqrt(exact["smoothed_var"])
    result = smc.smooth(model, flow, n_particles=10_000, method=method, rng=0)
    assert np.abs((result.means - exact["smoothed_mean"]) / stds).max() < 0.25
    assert_allclose(result.stds, stds, rtol=0.2)
    assert len(np.unique(result.paths[:, 0])) > 2000
    assert np.mean(np.subtract(*result.band(0.6827)[::-1]) / stds) == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("build", [models.volatility, models.compiled_volatility])
@pytest.mark.compiled
def test_stochastic_volatility(data_dir, reference, build):
    exact, returns = reference("smc")["stochastic_volatility"], models.read_returns(data_dir)
    result = smc.particle_filter(build(*models.VOLATILITY), returns, n_particles=20_000, rng=0)
    assert abs(result.log_likelihood - exact["loglik"]) < 4 * result.log_likelihood_error < 0.5
    assert np.abs(result.means - exact["filtered_mean"]).mean() < 0.01


@pytest.mark.compiled
def test_smoothed_volatility(data_dir, reference):
    model, returns = models.volatility(*models.VOLATILITY), models.read_returns(data_dir)
    result = smc.smooth(model, returns, n_particles=3000, rng=0)
    exact = reference("smc")["stochastic_volatility"]["smoothed_mean"]
    assert np.abs(result.means - exact).mean() < 0.025


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.compiled
@few_particles
def test_the_likelihood_is_unbiased_and_runs_pool(method):
    log_likelihood, means, variances = models.kalman(SERIES)
    pooled = smc.particle_filter(WALK, SERIES, n_particles=8, n_runs=800, method=method, rng=0)
    assert abs(pooled.log_likelihood - log_likelihood) < 4 * pooled.log_likelihood_error < 0.35
    assert pooled.log_predictive.sum() == pytest.approx(pooled.log_likelihood)
    assert_allclose(pooled.means, means, atol=0.15)
    assert_allclose(pooled.stds, np.sqrt(variances), rtol=0.12)
    assert_allclose(pooled.band(0.8)[1], means + 1.2816 * np.sqrt(variances), atol=0.3)


@few_particles
def test_guidance_cuts_the_error():
    sharp = models.local_level(noise=0.01)
    plain, guided, auxiliary = (
        smc.particle_filter(
            sharp, SERIES, n_particles=1000, method=method, rng=0
        ).log_likelihood_error
        for method in METHODS
    )
    assert max(guided, auxiliary) < plain / 5


@pytest.mark.compiled
def test_vector_states_with_partly_missing_rows():
    model = smc.StateSpaceModel(
        lambda n, rng: rng.normal(size=(n, 2)),
        lambda t, x, rng: x + rng.normal(size=x.shape),
        lambda t, x, y: np.nansum(models.log_normal(y, x, 1.0), axis=1),
    )
    frame = pd.DataFrame({"a": SERIES, "b": SERIES[::-1]})
    exact = [models.kalman(frame[column]) for column in frame]
    result = smc.particle_filter(model, frame, n_particles=50_000, quantiles=[0.05, 0.95], rng=0)
    assert result.log_likelihood == pytest.approx(exact[0][0] + exact[1][0], abs=0.15)
    assert_allclose(result.means.T, [exact[0][1], exact[1][1]], atol=0.07)
    assert_allclose(result.quantiles.swapaxes(0, 1), result.band(0.9), atol=0.2)
    assert_array_equal(result.observations, frame)
    nullable = smc.particle_filter(model, frame.convert_dtypes(), n_particles=50_000, rng=0)
    assert nullable.log_likelihood == result.log_likelihood


def test_integer_states_and_symbols_match_forward_backward():
    emission, symbols = np.log([[0.8, 0.2], [0.3, 0.7]]), [0, 1, 1, 0, 1]
    model = smc.StateSpaceModel(
        lambda n, rng: rng.integers(2, size=n),
        lambda t, x, rng: x ^ (rng.random(len(x)) < 0.1),
        lambda t, x, y: emission[x, y],
    )
    exact = bp.forward_backward([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], emission.T[symbols])
    result = smc.particle_filter(model, symbols, n_particles=50_000, rng=0)
    assert_allclose(result.means, exact.filtered[:, 1], atol=0.015)


def test_every_way_to_write_a_gap():
    expected = smc.particle_filter(WALK, SERIES, rng=0)
    assert expected.log_predictive[2] == pytest.approx(0, abs=1e-12)
    listed = [None if np.isnan(y) else y for y in SERIES]
    masked = np.ma.masked_equal(np.nan_to_num(SERIES, nan=99), 99)
    nullable = pd.Series(listed, dtype="Float64")
    for form in (listed, iter(listed), masked, nullable, list(nullable)):
        assert_array_equal(smc.particle_filter(WALK, form, rng=0).means, expected.means)


def test_every_way_to_write_a_missing_row():
    def log_likelihood(t, x, y):
        return sum(models.log_normal(cell, x, 1.0) for cell in y)

    model, frame = replace(PLAIN, log_likelihood=log_likelihood), pd.DataFrame([SERIES] * 2).T
    expected = smc.particle_filter(model, frame.to_numpy(), rng=0).means
    for table in (frame, frame.convert_dtypes()):
        series = [row for _, row in table.iterrows()]
        for rows in (table, series, table.itertuples(index=False), table.to_numpy().tolist()):
            assert_array_equal(smc.particle_filter(model, rows, rng=0).means, expected)


@few_particles
def test_streaming_equals_the_batch():
    series, tracker = np.tile(SERIES, 30), smc.ParticleFilter(WALK, n_particles=50, rng=3)
    with pytest.raises(InputError, match="call update first"):
        tracker.result()
    means = [tracker.update(y).mean for y in series]
    batch = smc.particle_filter(WALK, series, n_particles=50, rng=3)
    assert_array_equal(means, batch.means)
    assert (tracker.std, tracker.ess) == (batch.stds[-1], batch.ess[-1])
    assert repr(tracker.result()) == repr(batch)


def test_a_refused_update_changes_nothing():
    def in_place(t, x, rng):
        x += rng.normal(size=len(x))
        return x

    model = replace(PLAIN, transition=in_place, lookahead=lambda t, x, y: -x)
    tracker = smc.ParticleFilter(model, n_particles=1000, rng=0).update(1.0)
    before = tracker.particles.copy(), repr(tracker.result())
    with pytest.raises(InputError, match="zero weight at step 1"):
        tracker.update(np.inf)
    np.testing.assert_equal((tracker.particles, repr(tracker.result())), before)
    assert len(tracker.update(1.0).result().means) == 2


def test_a_fifty_sigma_outlier_stays_finite():
    with pytest.warns(smc.MixingWarning):
        result = smc.particle_filter(PLAIN, [0.0, 100.0, 0.0], n_particles=1000, rng=0)
    assert np.isfinite([result.log_likelihood, *result.means]).all()
    assert result.log_likelihood_error > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"initial": lambda n, rng: 0.0}, r"initial returned shape \(\) at step 0"),
        (
            {"transition": lambda t, x, rng: x[:, None]},
            r"transition returned shape \(9, 1\) at step 1",
        ),
        ({"transition": lambda t, x, rng: None}, "transition returned None at step 1"),
        (
            {"transition": lambda t, x, rng: x * (np.nan if t == 2 else 1)},
            "transition returned NaN at step 2",
        ),
        ({"log_likelihood": lambda t, x, y: 0.0}, r"log_likelihood returned shape \(\) at step 0"),
        ({"log_likelihood": lambda t, x, y: x * np.nan}, "log_likelihood returned NaN at step 0"),
        ({"log_likelihood": lambda t, x, y: x - np.inf}, "log_likelihood gave every particle zero"),
        ({"lookahead": lambda t, x, y: x * np.nan}, "lookahead returned NaN at step 1"),
        ({"proposal": lambda t, x, y, rng: x}, "proposal returned a ndarray at step 1"),
        ({"proposal": lambda t, x, y, rng: (x, x - np.inf)}, "own draws zero density at step 1"),
        ({"proposal": WALK.proposal, "log_transition": None}, "needs log_transition"),
        ({"transition": 3}, "transition must be a function"),
    ],
)
def test_a_bad_model_is_named_with_its_step(change, message):
    with pytest.raises(InputError, match=message):
        smc.particle_filter(replace(PLAIN, **change), SERIES, n_particles=9)


@pytest.mark.compiled
def test_bad_requests():
    for request, message in [
        (lambda: smc.particle_filter(PLAIN, []), "no observations"),
        (lambda: smc.particle_filter(PLAIN, 3.0), "must be a sequence"),
        (lambda: smc.particle_filter(SERIES, PLAIN), "must be a"),
        (
            lambda: smc.particle_filter(PLAIN, SERIES, method="guided"),
            "needs a model with proposal",
        ),
        (lambda: smc.particle_filter(PLAIN, SERIES, quantiles=[5, 95]), "from 0 to 1"),
        (lambda: smc.smooth(PLAIN, np.zeros(10**4), n_particles=10**6), "past the limit"),
        (lambda: smc.pmmh(PLAIN, stats.norm(), SERIES), "function from parameters"),
        (lambda: smc.pmmh(lambda _: PLAIN, stats.uniform(), SERIES, start=[2]), "another start"),
        (lambda: smc.pmmh(lambda _: PLAIN, stats.uniform(), SERIES, start=[0, 1]), "start must"),
        (lambda: smc.pmmh(lambda _: None, stats.uniform(), SERIES), "with the parameters"),
    ]:
        with pytest.raises(InputError, match=message):
            request()


@pytest.mark.compiled
def test_compiled_vector_model_and_its_smoother():
    def transition(t, x, rng, step):
        return x[0] + step * rng.standard_normal(), x[0]

    model = smc.CompiledModel(
        lambda rng, step: (rng.standard_normal(), 0.0),
        transition,
        lambda t, x, y, step: -0.5 * (y - x[0]) ** 2 - models.LOG_ROOT_TWO_PI,
        log_transition=lambda t, old, x, step: 0.0 if x[1] == old[0] else -np.inf,
        args=(1.0,),
    )
    log_likelihood, means, _ = models.kalman(SERIES, step=4.0)
    result = smc.particle_filter(model.with_args(2.0), SERIES, n_particles=50_000, rng=0)
    assert result.log_likelihood == pytest.approx(log_likelihood, abs=0.08)
    assert_allclose(result.means[:, 0], means, atol=0.08)
    paths = smc.smooth(model, SERIES, rng=0).paths
    assert_array_equal(paths[:, 1:, 1], paths[:, :-1, 0])


@pytest.mark.compiled
def test_compiled_blocks_give_one_result_on_any_threads(monkeypatch):
    model, results = models.compiled_volatility(*models.VOLATILITY), []
    for threads in "13":
        monkeypatch.setenv("BAYTREE_NUM_THREADS", threads)
        results.append(
            smc.particle_filter(model, [0.1, 0.2], n_particles=2**18 + 1, rng=0).particles
        )
    assert_array_equal(*results)
    noise = model.transition(2, np.zeros(2**18), np.random.default_rng(0))
    assert len(np.unique(noise)) == 2**18


def test_compiled_exp_is_right_over_its_whole_range():
    model = smc.CompiledModel(lambda: 0, lambda: 0, lambda t, x, y: math.exp(x) + np.exp(y)[0])
    x = np.r_[np.linspace(-800, 800, 100_001), np.nan, np.inf, -np.inf, 1e300, -1e300]
    with np.errstate(over="ignore"):
        found = model.log_likelihood(0, x, np.array([-np.inf]))
        assert_allclose(found, np.exp(x), rtol=1e-15, atol=1e-323)


def test_a_function_that_cannot_be_compiled_is_named():
    def vectorised(n, rng):
        return rng.normal(size=n)

    with pytest.raises(InputError, match="initial could not be compiled"):
        smc.particle_filter(smc.CompiledModel(vectorised, vectorised, vectorised), SERIES)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.standard_normal(5),
        lambda rng: rng.standard_normal((3000, 2)),
        lambda rng: rng.standard_normal(),
        lambda rng: rng.standard_normal(0),
        lambda rng: rng.standard_normal(5, dtype=np.float32),
        lambda rng: rng.normal(3, 2, size=(2, 3)),
        lambda rng: rng.normal(np.arange(4.0), 2),
        lambda rng: rng.normal(np.arange(4.0), 2, (3, 4)),
        lambda rng: rng.normal(1, [1, 2]),
        lambda rng: stats.norm.rvs(size=4, random_state=rng),
    ],
)
def test_quick_normals_are_numpys_own(draw):
    quick, plain = draw(QuickNormals(np.random.PCG64(1))), draw(np.random.default_rng(1))
    assert_allclose(quick, plain, rtol=1e-14, strict=True)


def test_quick_normals_never_repeat():
    quick = QuickNormals(np.random.PCG64(1))
    draws = np.concatenate([quick.standard_normal(n) for n in [3000, 5000, 1] * 9])
    assert len(np.unique(draws)) == len(draws)


def drifting(theta):
    return replace(PLAIN, transition=lambda t, x, rng: x + rng.normal(theta[0], 1, len(x)))


@pytest.mark.compiled
def test_pmmh_finds_the_exact_posterior_with_a_noisy_filter():
    series, grid, prior = SERIES[:5], np.linspace(0, 4, 800), stats.expon(scale=0.7)
    logs = [models.kalman(series - drift * np.arange(5))[0] for drift in grid]
    weights = np.exp(logs + prior.logpdf(grid))
    mean = np.average(grid, weights=weights)
    std = np.sqrt(np.average((grid - mean) ** 2, weights=weights))
    chains = smc.pmmh(drifting, prior, series, n_particles=12, n_draws=2500, n_chains=2, rng=0)
    assert chains.draws.shape == (2, 2500, 1)
    assert chains.ess[0] > 150
    assert abs(chains.mean[0] - mean) < 4 * std / np.sqrt(chains.ess[0])
    assert chains.std[0] == pytest.approx(std, rel=0.2)


@pytest.mark.compiled
def test_pmmh_under_a_vague_prior_on_a_variance():
    series, grid = SERIES[:5] * 4, np.geomspace(1e-2, 1e6, 400)
    prior = stats.invgamma(0.001, scale=0.001)
    logs = [models.kalman(series, step=step)[0] for step in grid]
    mean = np.average(np.log(grid), weights=np.exp(logs + prior.logpdf(grid)) * grid)
    chains = smc.pmmh(lambda x: models.local_level(step=x[0]), prior, series, n_chains=2, rng=0)
    assert np.log(chains.draws).mean() == pytest.approx(mean, abs=0.2)


def test_ctrl_c_waits_for_the_call_and_is_then_raised():
    handler, finished = signal.signal(signal.SIGINT, signal.default_int_handler), []
    try:
        with pytest.raises(KeyboardInterrupt):
            uninterrupted(lambda: finished.append(signal.raise_signal(signal.SIGINT)))
        assert finished
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)


def test_pmmh_says_when_chains_disagree():
    with pytest.warns(smc.MixingWarning, match="R-hat"):
        chains = smc.pmmh(drifting, stats.norm(0, 99), SERIES, n_draws=6, warmup=0, rng=0)
    assert not chains.mixed
