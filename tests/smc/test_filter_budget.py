"""Filters that choose their own particles; their bands, forecasts and ancestral paths."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from baytree import InputError, smc
from baytree.smc.filters import backward_sampling, bands, budget
from tests.oracles import smc as models

pytestmark = pytest.mark.filterwarnings("error::baytree.smc.MixingWarning")

WALK = models.local_level(step=0.25)
PLAIN = replace(WALK, proposal=None, initial_proposal=None, lookahead=None)
BLIND = replace(PLAIN, log_transition=None)


def spike(height):
    return np.array([0, 0, 0, height, 0, 0.0])


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(budget, "MOST_AT_ONCE", 4000)


@pytest.mark.compiled
def test_an_outlier_gets_the_particles_it_needs():
    log_likelihood, means, variances = models.kalman(spike(7), step=0.25)
    result = smc.particle_filter(PLAIN, spike(7), rng=0)
    assert result.mixed
    assert len(result.weights) > 1000
    assert abs(result.log_likelihood - log_likelihood) < 3 * result.log_likelihood_error
    assert np.abs((result.means - means) / np.sqrt(variances)).max() < 0.3
    assert len(smc.particle_filter(PLAIN, spike(1), rng=0).weights) == 1000


@pytest.mark.parametrize("method", ["bootstrap", "guided", "auxiliary"])
@pytest.mark.parametrize("driver", [smc.particle_filter, smc.smooth])
def test_past_the_budget_it_refuses_and_a_given_number_warns(driver, method, small_budget):
    with pytest.raises(InputError, match=r"step 3 rests on .* of 4,000 particles.*n_particles"):
        driver(WALK, spike(18), method=method, rng=0)
    with pytest.warns(smc.MixingWarning, match="rests on only a few of the 500"):
        result = driver(WALK, spike(18), n_particles=500, method=method, rng=0)
    assert not result.mixed
    assert "not mixed" in repr(result)


@pytest.mark.compiled
def test_an_observation_that_no_particle_fits_at_first():
    window = replace(PLAIN, log_likelihood=lambda t, x, y: np.where(x > y, 0.0, -np.inf))
    result = smc.particle_filter(window, [3.6], rng=0)
    assert result.log_likelihood == pytest.approx(stats.norm.logsf(3.6), abs=0.3)


@pytest.mark.compiled
def test_bearings_only_tracking_agrees_with_itself():
    seen = models.bearings_seen(np.random.default_rng(5))
    first, second = (smc.particle_filter(models.bearings(), seen, rng=seed) for seed in (0, 1))
    error = np.hypot(first.log_likelihood_error, second.log_likelihood_error)
    assert abs(first.log_likelihood - second.log_likelihood) < 3 * error < 1.5


@pytest.mark.compiled
def test_a_stream_starts_again_as_the_batch_does():
    tracker = smc.ParticleFilter(PLAIN, rng=1)
    for y in spike(6):
        tracker.update(y)
    assert len(tracker.weights) > 1000
    assert_array_equal(tracker.result().means, smc.particle_filter(PLAIN, spike(6), rng=1).means)


def test_a_stream_goes_on_after_a_refusal_as_if_it_had_not_come(small_budget):
    tracker, twin = (smc.ParticleFilter(PLAIN, rng=1).update(0.0) for _ in range(2))
    with pytest.raises(InputError, match="step 1 rests on"):
        tracker.update(30.0)
    assert_array_equal(tracker.update(4.5).particles, twin.update(4.5).particles)
    assert len(tracker.weights) == 4000


def test_a_stream_does_not_replay_a_model_whose_inputs_have_changed():
    control = [0.0]
    steered = replace(PLAIN, transition=lambda t, x, rng: x + control[0] + rng.normal(size=len(x)))
    tracker = smc.ParticleFilter(steered, rng=0).update(0.0).update(0.0)
    control[0] = 50.0
    with pytest.raises(InputError, match="does not repeat its earlier steps"):
        tracker.update(65.0)
    assert tracker.update(50.0).mean == pytest.approx(50, abs=0.2)


def test_pmmh_goes_through_parameters_at_which_the_filter_collapses():
    def shifted(theta):
        return models.local_level(mean=theta["level"], first=0.01, step=0.01)

    prior, series = {"level": stats.norm(0, 50)}, [3.2, 2.8, 3.0]
    chains = smc.pmmh(
        shifted, prior, series, n_particles=20, n_chains=1, start={"level": 90}, rng=0
    )
    assert chains.to_dict()["level"].mean() == pytest.approx(3, abs=0.25)
    assert chains.to_dict(chains=True)["level"].shape == (1, 1000)
    assert list(chains.summary())[-2:] == ["ess", "rhat"]


@pytest.mark.parametrize(
    "draw",
    [
        lambda n, rng: rng.normal(1e9, 1e-3, n),
        lambda n, rng: rng.lognormal(0, 2, (n, 2)),
        lambda n, rng: rng.standard_cauchy(n),
        lambda n, rng: rng.choice([-10, 10], n) + rng.normal(0, 0.01, n),
        lambda n, rng: rng.poisson(2, (n, 2, 2)),
        lambda n, rng: np.ones(n),
    ],
)
@pytest.mark.parametrize("level", [0.5, 0.6827, 0.9, 0.99])
def test_a_band_holds_its_share_of_any_law(draw, level, rng):
    logs = rng.normal(size=2000) / 2
    model = smc.StateSpaceModel(draw, draw, lambda t, x, y: logs)
    result = smc.particle_filter(model, [0], n_particles=2000, rng=0)
    for end, share in zip(result.band(level), [(1 - level) / 2, (1 + level) / 2], strict=True):
        slack = 0.004 if level != 0.6827 else 0.03  # That level is read between two others.
        least, most = result.quantile([share - slack, share + slack])
        assert ((least <= end[0]) & (end[0] <= most)).all()


@pytest.mark.compiled
def test_bands_on_the_growth_model_hold_the_particles_at_every_step():
    model = models.growth()
    tracker, shares = smc.ParticleFilter(model, n_particles=50_000, rng=0), []
    for y in models.simulate(model, 40, np.random.default_rng(0)):
        lower, upper = tracker.update(y).result().band(0.9)
        x = tracker.particles
        shares.append(tracker.weights @ ((x >= lower[-1]) & (x <= upper[-1])))
    assert_allclose(shares, 0.9, atol=0.012)


def test_a_file_from_before_quantiles_keeps_its_normal_band():
    result = smc.particle_filter(PLAIN, spike(1), rng=0)
    state = result._state()
    for key in ("band_quantiles", "n_calls", "shapes"):
        del state[key]
    old = smc.FilteredStates._from_state(smc.FilteredStates._from_version_1(state))
    assert old.band_quantiles.shape == (6, len(bands.LEVELS))
    for level in (0.37, 0.9, 0.9999):
        assert_allclose(old.band(level), stats.norm.interval(level, old.means, old.stds))


def test_forecasts_of_states_and_observations():
    series = spike(2)
    _, means, variances = models.kalman(series, step=0.25)
    result = smc.particle_filter(PLAIN, series, n_particles=5000, rng=0)
    future = result.forecast(PLAIN, 4, rng=0)
    spread = variances[-1] + 0.25 * np.arange(1, 5)
    assert_allclose(future.means, means[-1], atol=0.08)
    assert_allclose(future.stds**2, spread, rtol=0.1)
    assert_allclose(future.observed.stds**2, spread + 1, rtol=0.1)
    assert repr(future) == "FuturePaths(4,000 paths, steps 6 to 9)"

    clock = replace(PLAIN, transition=lambda t, x, rng: 0 * x + t, observe=None)
    future = smc.ParticleFilter(clock, rng=0).update(0.0).update(1.0).forecast(2, n_paths=3)
    assert future.paths.tolist() == [[2, 3]] * 3
    assert future.observed is None
    with pytest.raises(InputError, match="steps"):
        result.forecast(PLAIN, 0)


@pytest.mark.compiled
def test_smoothing_by_ancestry_is_exact_too(rng):
    series = models.simulate(PLAIN, 120, rng)
    times = np.arange(len(series))
    covariance = np.linalg.inv(np.linalg.inv(1 + np.minimum.outer(times, times) / 4) + np.eye(120))
    stds = np.sqrt(np.diag(covariance))
    result = smc.smooth(BLIND, series, rng=0)
    assert result.paths.shape == (1000, 120)
    assert np.abs((result.means - covariance @ series) / stds).max() < 0.35
    assert_allclose(result.stds, stds, rtol=0.25)
    with pytest.warns(smc.MixingWarning, match="log_transition"):
        assert not smc.smooth(BLIND, series, n_particles=200, rng=0).mixed


def test_pruning_dead_ancestors_changes_no_path(rng, monkeypatch):
    series = models.simulate(PLAIN, 100, rng)
    monkeypatch.setattr(backward_sampling, "warn_of", lambda *about: None)
    pruned = smc.smooth(BLIND, series, n_particles=60, rng=0).paths
    monkeypatch.setattr(backward_sampling, "_prune", lambda history: 0)
    assert_array_equal(pruned, smc.smooth(BLIND, series, n_particles=60, rng=0).paths)
