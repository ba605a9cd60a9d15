import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from baytree import InputError, smc
from baytree.smc.priors import Prior
from baytree.smc.static import moves
from baytree.smc.static.calls import Caller
from baytree.smc.static.geometry import Geometry
from baytree.smc.static.support import Support
from baytree.smc.static.targets import Target
from tests.oracles import smc as models

pytestmark = pytest.mark.filterwarnings("error::baytree.smc.MixingWarning")

BOX = stats.uniform([-3, -3], 6)


def assert_evidence(result, truth, most_error):
    assert abs(result.log_evidence - truth) < 4 * result.log_evidence_error < 4 * most_error


@pytest.mark.parametrize("kind", moves.Move.__subclasses__(), ids=lambda kind: kind.__name__)
def test_each_move_keeps_its_target(rng, kind):
    """Exact draws stay exact, even though the geometry is fitted to something else."""
    law, n = stats.gamma([2.0, 5.0]), 20_000
    prior = Prior(stats.gamma([2.0, 5.0], scale=2))
    target = Target(prior, Caller(), "score", lambda x: -x.sum(axis=1), lambda x: -np.ones_like(x))
    target.level = 0.5
    others = rng.normal(3, 2, size=(2, n // 2, 2)) @ [[1, 0.3], [0, 1]]
    geometry = Geometry([(x, x[:, 0], np.ones(len(x))) for x in others], others, prior.scales)
    start = law.rvs((n, 2), random_state=rng)
    chains, move = moves.Chains(target.evaluate(start), target, geometry), kind(0.5)
    for _ in range(8):
        move.apply(chains, rng)
    assert (chains.points.x != start).any(axis=1).mean() > 0.5
    for column in law.cdf(chains.points.x).T:
        assert stats.kstest(column, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("with_gradient", [False, True])
@pytest.mark.compiled
def test_tempering_a_regression(rng, with_gradient):
    problem = models.Regression(40, 8, rng)
    gradient = problem.gradient if with_gradient else None
    result = smc.temper(problem.prior, problem.log_likelihood, gradient, n_particles=3001, rng=0)
    assert_evidence(result, problem.log_evidence(), 0.15)
    assert result.particles.shape == (3001, 8)
    assert np.abs((result.mean - problem.mean) / problem.std).max() < 0.2
    assert_allclose(result.std, problem.std, rtol=0.12)
    assert (np.diff(result.trace.levels) > 0).all()
    assert result.trace.levels[-1] == 1
    assert_allclose(result.ess[:-1], 0.7 * 3001, rtol=0.01)


@pytest.mark.compiled
def test_sonar_by_default_with_a_gradient(data_dir, reference):
    exact = reference("smc")["sonar_logistic"]
    result = smc.temper(*models.logistic(*models.read_sonar(data_dir)), rng=0)
    assert result.log_evidence == pytest.approx(exact["log_evidence"], abs=0.5)
    assert np.abs((result.mean - exact["posterior_mean"]) / exact["posterior_sd"]).max() < 0.15
    assert_allclose(result.std, exact["posterior_sd"], rtol=0.1)


@pytest.mark.compiled
def test_too_few_moves_are_owned_up_to(rng):
    problem = models.Regression(60, 30, rng)
    with pytest.warns(smc.MixingWarning, match="max_moves"):
        result = smc.temper(
            problem.prior, problem.log_likelihood, n_particles=300, max_moves=10, rng=0
        )
    assert "not mixed" in repr(result)


@pytest.mark.parametrize(
    ("gradient", "nothing"),
    [
        (None, -np.inf),
        (None, -1e300),
        (lambda x: np.where(x > 1, -x, np.nan), -np.inf),
        (np.negative, -1e300),
    ],
)
@pytest.mark.compiled
def test_a_likelihood_that_is_zero_on_most_of_the_space(gradient, nothing):
    def log_likelihood(x):
        return np.where((x > 1).all(axis=1), -0.5 * (x**2).sum(axis=1), nothing)

    result = smc.temper(stats.norm([0, 0]), log_likelihood, gradient, rng=0)
    assert_evidence(result, 2 * math.log(stats.norm.sf(2**0.5) / 2**0.5), 0.15)
    assert result.particles.min() > 1


@pytest.mark.compiled
def test_a_likelihood_that_hardly_any_draw_of_the_prior_meets():
    def log_likelihood(x):
        return np.where(x[:, 0] > 3.8, models.log_normal(x[:, 1], 0, 0.01), -np.inf)

    result = smc.temper(stats.norm([0, 0]), log_likelihood, rng=0)
    assert_evidence(result, stats.norm.logsf(3.8) + models.log_normal(0, 0, 1.01), 0.2)
    assert result.std[1] == pytest.approx(0.1, rel=0.1)


@pytest.mark.compiled
def test_a_batch_that_rules_out_nearly_every_particle():
    """Uniform draws on (0, x), under a Pareto prior."""

    def log_likelihood(x, y):
        return np.where(x[:, 0] > y, -np.log(x[:, 0]), -np.inf)

    result = smc.sequential(stats.pareto(1), log_likelihood, [2, 3, 25, 4], rng=0)
    assert_evidence(result, math.log(25.0**-5 / 5), 0.25)
    assert result.mean[0] == pytest.approx(25 * 5 / 4, rel=0.05)


@pytest.mark.parametrize("power", [1, -1])
@pytest.mark.compiled
def test_the_customary_vague_priors_on_a_precision_and_a_variance(power):
    """Half of their draws are beyond floating point."""
    prior = stats.gamma(0.001, scale=1000) if power == 1 else stats.invgamma(0.001, scale=0.001)

    def log_likelihood(x):
        with np.errstate(over="ignore"):
            return 5 * power * np.log(x[:, 0]) - 2 * x[:, 0] ** power

    result = smc.temper(prior, log_likelihood, rng=0)
    normalisers = special.gammaln([5.001, 0.001]) - [5.001, 0.001] * np.log([2.001, 0.001])
    assert_evidence(result, normalisers[0] - normalisers[1], 0.1)
    assert np.mean(result.particles**power) == pytest.approx(2.5, rel=0.05)


@pytest.mark.parametrize("gradient", [None, lambda x: -(np.log(x) + 10) / (4 * x)])
@pytest.mark.compiled
def test_a_prior_over_many_orders_of_magnitude(gradient):
    prior = stats.loguniform(1e-10, 1e8)
    result = smc.temper(
        prior, lambda x: models.log_normal(np.log(x[:, 0]), -10, 4), gradient, rng=0
    )
    assert_evidence(result, -math.log(math.log(1e18)), 0.05)


def test_every_kind_of_bound_is_undone_with_its_slope():
    support = Support(np.array([1, -np.inf, 0, -3]), np.array([np.inf, 2, 1, 5]))
    x = np.array([[1.5, -7, 1e-200, 4.9], [1e9, 1.9, 0.7, -2]])
    z, log_slopes = support.unbind(x)
    assert_allclose(support.bind(z), x)
    slopes = (support.bind(z + 1e-5) - support.bind(z - 1e-5)) / 2e-5
    assert_allclose(np.diff(np.log(slopes), axis=0), np.diff(log_slopes, axis=0), atol=1e-6)


@pytest.mark.compiled
def test_an_angle_stays_within_one_turn():
    result = smc.temper(stats.vonmises(1), lambda x: -3 * np.cos(x[:, 0]), rng=0)
    assert_evidence(result, math.log(special.i0(2) / special.i0(1)), 0.05)
    assert np.abs(result.particles).max() <= np.pi


def test_a_data_frame_of_batches_gives_its_rows():
    rows = np.array([[0.1, 0.5], [0.9, 1.2], [0.4, 0.3]])

    def log_likelihood(x, row):
        return models.log_normal(row, x, 1).sum(axis=1)

    as_array, as_frame = (
        smc.sequential(BOX, log_likelihood, batches, n_particles=200, rng=0).log_evidences
        for batches in (rows, pd.DataFrame(rows))
    )
    assert as_frame.tolist() == as_array.tolist()


@pytest.mark.compiled
def test_functions_see_only_the_support_and_may_change_their_argument():
    def log_likelihood(p):
        assert ((p >= 0) & (p <= 1)).all()
        return 50 * np.log(p, out=p)[:, 0]

    def gradient(p):
        assert ((p >= 0) & (p <= 1)).all()
        return 50 / p

    result = smc.temper(stats.uniform(), log_likelihood, gradient, rng=0)
    assert_evidence(result, -math.log(51), 0.1)
    assert result.mean[0] == pytest.approx(51 / 52, abs=0.003)


@pytest.mark.compiled
def test_two_far_modes_get_their_shares():
    def log_likelihood(x):
        left, right = (models.log_normal(x, centre, 0.01).sum(axis=1) for centre in (-2, 2))
        return np.logaddexp(left + math.log(0.2), right + math.log(0.8))

    result = smc.temper(BOX, log_likelihood, rng=0)
    assert_evidence(result, -math.log(36), 0.1)
    assert (result.particles[:, 0] > 0).mean() == pytest.approx(0.8, abs=0.06)


@pytest.mark.compiled
def test_units_and_thin_ridges_do_not_matter():
    scales = np.array([1e-9, 1e9])
    result = smc.temper(
        stats.norm(0, scales),
        lambda x: models.log_normal(x @ (1 / scales), 0, 1e-8),
        n_particles=2000,
        rng=0,
    )
    assert_evidence(result, models.log_normal(0, 0, 2), 0.25)


COVARIANCE = np.array([[2.0, 0.9], [0.9, 1.0]])
HOME_MADE = SimpleNamespace(
    rvs=lambda size, random_state: random_state.logistic(size=(size, 2)),
    logpdf=lambda x: stats.logistic.logpdf(x).sum(axis=1),
)


@pytest.mark.parametrize(
    ("law", "slope"),
    [
        (stats.norm([1, 2], [3, 0.5]), lambda x: ([1, 2] - x) / [9, 0.25]),
        (stats.multivariate_normal(cov=COVARIANCE), lambda x: -x @ np.linalg.inv(COVARIANCE)),
        ([stats.norm(), stats.expon()], lambda x: np.c_[-x[:, 0], -np.ones(len(x))]),
        (HOME_MADE, lambda x: -np.tanh(x / 2)),
        (SimpleNamespace(**vars(HOME_MADE), gradient=np.sin), np.sin),
    ],
)
def test_every_kind_of_prior(rng, law, slope):
    prior = Prior(law)
    for n in (1, 2, 5):
        x = prior.draw(n, rng)
        assert (x.shape, prior.log_density(x, 0).shape) == ((n, 2), (n,))
        assert_allclose(prior.gradient(x, 0), slope(x), atol=1e-5)


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="needs SciPy 1.15")
@pytest.mark.compiled
def test_scipys_newer_distributions():
    prior = [stats.Normal(mu=[0, 1]), stats.Uniform(a=0, b=4)]
    result = smc.temper(prior, lambda x: models.log_normal(x, 2, 0.01).sum(axis=1), rng=0)
    assert_evidence(result, models.log_normal(np.arange(2), 2, 1.01).sum() - math.log(4), 0.1)


@pytest.mark.parametrize("family", [stats.norm, stats.uniform])
@pytest.mark.parametrize("parameters", [(), (-1, [2, 3]), ([[0, 1], [-1, 0]], 2)])
def test_built_in_densities_are_scipys(rng, family, parameters):
    law = family(*parameters)
    prior = Prior(law)
    x = rng.normal(size=(200, prior.dimension))
    expected = law.logpdf(x.reshape(200, *np.shape(law.mean()))).reshape(200, -1).sum(axis=1)
    assert_allclose(prior.log_density(x, 0), expected)


@pytest.mark.parametrize("with_gradient", [False, True])
@pytest.mark.compiled
def test_sequential_bayes_after_every_batch(rng, with_gradient):
    problem, ends = models.Regression(40, 3, rng), [1, 2, 20, 21, 22, 40]
    batches = map(slice, [0, *ends], ends)
    options = {"gradient": problem.gradient if with_gradient else None, "n_runs": 2, "rng": 0}
    result = smc.sequential(
        problem.prior, problem.log_likelihood, batches, n_particles=3000, **options
    )
    assert_allclose(
        result.log_evidences, [problem.log_evidence(slice(end)) for end in ends], atol=0.35
    )
    assert np.abs((result.means[-1] - problem.mean) / problem.std).max() < 0.15
    assert_allclose(result.stds[-1], result.std)
    assert result.trace.levels[-1] == 6
    assert not result.trace.moves.all()


@pytest.mark.parametrize("d", [1, 20])
@pytest.mark.compiled
def test_a_gaussian_tail_of_one_in_a_trillion(d):
    threshold = stats.norm.isf(1e-12)
    result = smc.rare_event(
        stats.norm(np.zeros(d)), lambda x: x.sum(axis=1) / d**0.5, threshold, rng=0
    )
    assert 1 / 1.5 < result.probability / 1e-12 < 1.5
    assert result.particles.sum(axis=1).min() / d**0.5 >= threshold


@pytest.mark.parametrize("threshold", [0, 7, 10])
@pytest.mark.compiled
def test_a_score_with_ties(threshold):
    result = smc.rare_event(
        stats.uniform(np.zeros(10)),
        lambda x: (x < 0.2).sum(axis=1),
        threshold,
        n_particles=2000,
        rng=0,
    )
    error = result.log_probability - stats.binom.logsf(threshold - 1, 10, 0.2)
    assert abs(error) <= 4 * result.log_probability_error + 1e-12 < 1.5


def test_an_event_out_of_reach():
    with pytest.raises(InputError, match="score rose no higher than 1 "):
        smc.rare_event(BOX, lambda x: np.minimum(x[:, 0], 1), 2, n_particles=200, rng=0)


@pytest.mark.compiled
def test_rastrigin_in_ten_dimensions():
    shift = np.linspace(-3, 3, 10)
    best = smc.minimize(
        lambda x: models.rastrigin(x - shift), stats.uniform(np.full(10, -5.12), 10.24), rng=0
    )
    assert best.converged
    assert best.fun < 1e-7
    assert_allclose(best.x, shift, atol=1e-4)
    assert (np.diff(best.best) <= 0).all()


@pytest.mark.parametrize("scale", [1e-20, 1, 1e9])
def test_a_constrained_minimum_in_any_unit(scale):
    def objective(x):
        return np.where(x[:, 0] < 1, np.inf, scale * (x**2).sum(axis=1))

    best = smc.minimize(objective, BOX, gradient=lambda x: 2 * scale * x, n_particles=200, rng=0)
    assert_allclose(best.x, [1, 0], atol=1e-3)


def test_flat_and_bottomless_objectives(monkeypatch):
    assert smc.minimize(lambda x: np.ones(len(x)), BOX, n_particles=50).fun == 1
    monkeypatch.setattr("baytree.smc.static.annealing.MOST_STEPS", 30)
    with pytest.warns(smc.MixingWarning, match="no minimum"):
        assert not smc.minimize(lambda x: x[:, 0], stats.norm(), n_particles=100, rng=0).converged


def bowl(x):
    return -5 * (x**2).sum(axis=1)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (
            lambda: smc.temper(BOX, lambda x: x),
            r"log_likelihood returned shape \(\d+, 2\) at step 0",
        ),
        (lambda: smc.temper(BOX, lambda x: x.sum()), r"log_likelihood returned shape \(\)"),
        (
            lambda: smc.temper(BOX, lambda x: bowl(x) * np.nan),
            "log_likelihood returned NaN at step 0",
        ),
        (
            lambda: smc.temper(BOX, lambda x: bowl(x) - np.inf),
            "every particle zero weight at step 0",
        ),
        (lambda: smc.temper(BOX, bowl, bowl), r"gradient returned shape \(\d+,\) at step 0"),
        (lambda: smc.temper(BOX, bowl, lambda x: x * np.nan), "gradient returned NaN at step 0"),
        (lambda: smc.temper(stats.norm(0, [1, 0]), bowl), "prior"),
        (lambda: smc.temper(stats.norm(0, -1), bowl), "prior"),
        (lambda: smc.temper(stats.poisson(1), bowl), "continuous distribution"),
        (lambda: smc.temper(stats.vonmises_fisher([0, 1], 2), bowl), "unconstrained coordinates"),
        (lambda: smc.temper(stats.gamma, bowl), "prior's rvs or logpdf failed"),
        (lambda: smc.temper(stats.gamma(0.001), bowl), "coordinate 0 .* floating point"),
        (lambda: smc.temper(BOX, bowl, n_particles=5), "at least 40"),
        (lambda: smc.temper(BOX, bowl, ess_target=1), "ess_target"),
        (lambda: smc.temper(stats.norm(np.zeros(50)), bowl, n_particles=10**8), "past the limit"),
        (lambda: smc.sequential(BOX, lambda x, y: 0 * bowl(x) + y, [1, np.nan]), "NaN at step 1"),
        (lambda: smc.sequential(BOX, bowl, []), "there are no batches"),
        (lambda: smc.minimize(BOX, bowl), "objective must be a function"),
        (lambda: smc.minimize(lambda x: bowl(x) * np.nan, BOX), "objective returned NaN at step 0"),
        (
            lambda: smc.rare_event(BOX, lambda x: bowl(x) * np.nan, 1),
            "score returned NaN at step 0",
        ),
        (lambda: smc.rare_event(BOX, bowl, np.nan), "threshold must be"),
    ],
)
def test_bad_input(request_, message):
    with pytest.raises(InputError, match=message):
        request_()
