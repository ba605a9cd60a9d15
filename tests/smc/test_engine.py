import math
from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

from baytree import InputError, smc
from baytree.smc.pooling import pool_evidence
from baytree.smc.resampling import SCHEMES
from baytree.smc.weights import Weights

STAYS_POSITIVE = math.comb(20, 10) / 4**10  # For any symmetric walk of 10 continuous steps.


def extend(t, x, rng):
    x = x + rng.normal(size=len(x))
    return x, np.where(x > 0, 0, -np.inf)


def initial(n, rng):
    return extend(0, np.zeros(n), rng)


@pytest.mark.parametrize("scale", [1, 300, 1e6])
def test_weights_match_plain_formulas(rng, scale):
    first, second = scale * rng.normal(size=(2, 1001))
    first[::7] = -np.inf
    weights, log_mean = Weights.equal(1001).times(first)
    weights, more = weights.times(second)
    assert log_mean + more == pytest.approx(logsumexp(first + second) - math.log(1001), rel=1e-13)
    assert_allclose(weights.values, softmax(first + second), rtol=1e-14 * scale, atol=1e-300)
    assert weights.ess == pytest.approx(1 / np.square(weights.values).sum())


@pytest.mark.parametrize("scheme", SCHEMES)
def test_resampling_is_unbiased_and_skips_zero_weights(rng, scheme):
    weights = np.array([0, 0.31, 0.02, 0, 0, 0.5, 0.17, 0])
    draws = np.array([smc.resample(weights, 7, scheme=scheme, rng=rng) for _ in range(3000)])
    counts = (draws[..., None] == np.arange(8)).sum(axis=1)
    assert (np.diff(draws) >= 0).all()
    assert not counts[:, weights == 0].any()
    assert_allclose(counts.mean(axis=0), 7 * weights, atol=0.1)
    if scheme in ("systematic", "residual"):
        assert (counts >= np.floor(7 * weights)).all()
    assert len(smc.resample(weights, 0, scheme=scheme)) == 0


@pytest.mark.parametrize("scheme", ["systematic", "stratified"])
@pytest.mark.parametrize("uniform", [0.0, 0.4, 1 - 2**-53])
def test_resampling_at_the_edges_of_rounding(scheme, uniform):
    class Fixed:
        def random(self, n):
            return np.full(n, uniform)

    drawn = SCHEMES[scheme](np.array([0] + [0.1] * 10 + [0]), 1000, Fixed())
    assert np.abs(np.bincount(drawn, minlength=12)[1:-1] - 100).max() <= 1
    assert (drawn.min(), drawn.max()) == (1, 10)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_evidence_is_unbiased_even_when_runs_die_out(scheme):
    pooled = smc.run(initial, extend, 10, n_particles=3, n_runs=1500, resampling=scheme, rng=0)
    assert len(pooled.traces) < 1400
    error = pooled.log_evidence - math.log(STAYS_POSITIVE)
    assert abs(error) < 0.12  # Four standard errors; averaging logs or survivors is far worse.
    assert pooled.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("threshold", [0, 0.5, 1])
@pytest.mark.compiled
def test_the_reported_error_is_the_real_one(rng, threshold):
    options = {"n_particles": 400, "ess_threshold": threshold, "rng": rng}
    runs = [smc.run(initial, extend, 10, **options) for _ in range(200)]
    errors = [run.log_evidence - math.log(STAYS_POSITIVE) for run in runs]
    reported = np.mean([run.log_evidence_error for run in runs])
    assert reported == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=0.2)
    assert runs[0].trace.resampled.sum() in {0: [0], 0.5: [1, 2, 3], 1: [9]}[threshold]


def test_runs_count_by_their_evidence():
    pooled = pool_evidence(np.log([1, 3]) - 5000, [0.01, 0.01])
    assert pooled.log_evidence == pytest.approx(math.log(2) - 5000)
    assert_allclose(pooled.shares, [0.25, 0.75])
    assert pooled.error == pytest.approx(0.5)
    assert pool_evidence([0, 0, 0, 0], [0.2] * 4).error == pytest.approx(0.1)


Walk = namedtuple("Walk", ["now", "past"])


def test_nested_particles_grown_in_place_share_nothing():
    def start(n, rng):
        return grow(0, {"walk": Walk(np.zeros(n), [[] for _ in range(n)])}, rng)

    def grow(t, particles, rng):
        now, past = particles["walk"]
        now[:], increments = extend(t, now, rng)
        for path, x in zip(past, now, strict=True):
            path.append(x)
        return particles, increments

    result = smc.run(start, grow, 10, n_particles=50, n_runs=2, rng=0)
    plain = smc.run(initial, extend, 10, n_particles=50, n_runs=2, rng=0)
    paths = np.array(result.particles["walk"].past)
    assert_array_equal(paths[:, -1], plain.particles)
    assert paths.shape == (100, 10)
    assert np.min(result.sample(30)["walk"].past) > 0


def test_select_allows_any_object():
    def wrap(x, increments):
        return (lambda: x), increments

    result = smc.run(
        lambda n, rng: wrap(*initial(n, rng)),
        lambda t, get, rng: wrap(*extend(t, get(), rng)),
        10,
        select=lambda get, ancestors: lambda: get()[ancestors],
        rng=0,
    )
    assert_array_equal(result.particles(), smc.run(initial, extend, 10, rng=0).particles)


def test_summaries_ignore_dead_particles():
    def half_normal(n, rng):
        x, increments = initial(n, rng)
        return np.where(x > 0, x, np.nan), increments

    result = smc.run(half_normal, extend, 1, n_particles=100_000, rng=0)
    found = [result.mean, result.std, result.quantile(0.5), result.sample(50_000, rng=0).mean()]
    assert_allclose(found, [0.798, 0.603, 0.674, 0.798], atol=0.02)


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (lambda x: x, "extend returned a ndarray at step 3, where a pair"),
        (lambda x: (x, x[:, None]), r"extend returned shape \(50, 1\) at step 3"),
        (lambda x: (x, None), "extend returned None at step 3"),
        (lambda x: (x[1:], x), r"extend returned particles of shape \(49,\) at step 3"),
        (lambda x: (object(), x), "pass select="),
        (lambda x: (x, np.where(np.arange(50) == 4, np.nan, 0)), "NaN at step 3, for particle 4"),
        (lambda x: (x, np.where(np.arange(50) == 4, -np.nan, -np.inf)), "NaN at step 3"),
        (lambda x: (x, np.full(50, np.inf)), "extend returned an infinite value at step 3"),
        (lambda x: (x, np.full(50, -np.inf)), "extend gave every particle zero weight at step 3"),
    ],
)
def test_a_bad_function_is_named_with_its_step(outcome, message):
    with pytest.raises(InputError, match=message):
        smc.run(
            initial,
            lambda t, x, rng: outcome(x) if t == 3 else extend(t, x, rng),
            5,
            n_particles=50,
            rng=0,
        )


@pytest.mark.parametrize(
    "option",
    [
        {"n_particles": 0},
        {"n_particles": 10**12},
        {"n_particles": 10.5},
        {"n_steps": 0},
        {"n_runs": 0},
        {"resampling": "sytematic"},
        {"ess_threshold": 50},
        {"select": 1},
        {"rng": "a"},
    ],
)
def test_bad_options(option):
    with pytest.raises(InputError, match=next(iter(option))):
        smc.run(initial, extend, **{"n_steps": 2} | option)


@pytest.mark.parametrize("weights", [[], [0, 0], [1, -1], [1, np.nan], [[1]], ["a"]])
def test_bad_weights(weights):
    with pytest.raises(InputError, match="weights must be"):
        smc.resample(weights)
