"""The second estimate of a static sampler, on problems that mislead the first."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from baytree import smc
from baytree.smc.priors import Prior
from baytree.smc.static import scouts
from baytree.smc.static.calls import Caller
from baytree.smc.static.importance import Estimate, combined
from baytree.smc.static.student_mixture import Component, StudentMixture
from baytree.smc.static.targets import Target
from tests.oracles import evidences

pytestmark = pytest.mark.filterwarnings("error::baytree.smc.MixingWarning")


@pytest.mark.parametrize(
    "build",
    [
        lambda: evidences.funnel(8),
        evidences.eggbox,
        lambda: evidences.rosenbrock(3),
        evidences.four_branch,
        lambda: evidences.decoy(3),
    ],
)
@pytest.mark.compiled
def test_the_truth_is_within_a_small_error(build):
    problem = build()
    result = problem.solve(rng=0)
    assert abs(result.log_evidence - problem.truth) < 3 * result.log_evidence_error < 0.05
    assert result.trace.log_evidence[-1] == result.log_evidence


@pytest.mark.compiled
def test_a_narrow_mode_gets_its_share():
    problem = evidences.modes([[2, -2, 2, 2], [-2, 2, -2, -2]], [0.08, 1])
    result = problem.solve(rng=0)
    narrow = math.exp(evidences.modes([[2, -2, 2, 2]], [0.08]).truth - problem.truth) / 2
    assert np.mean(result.particles[:, 0] > 1.5) == pytest.approx(narrow, abs=0.02)
    assert result.log_evidence == pytest.approx(problem.truth, abs=0.02)


@pytest.mark.compiled
def test_a_late_mode_also_mends_the_earlier_batches():
    problem = evidences.modes([[2, -2, 2, 2], [-2, 2, -2, -2]], [0.08, 1])

    def log_likelihood(x, batch):
        return problem.function(x) * batch

    result = smc.sequential(problem.prior, log_likelihood, [1, 0, 0], n_particles=4000, rng=0)
    assert_allclose(result.log_evidences, problem.truth, atol=0.02)
    assert_allclose(result.means - result.mean, 0, atol=0.1)


@pytest.mark.parametrize("prior", [stats.t(5), stats.multivariate_normal([0, 0])])
def test_a_survey_that_meets_no_hill(prior):
    """No function is then asked about an empty array."""
    assert (
        scouts.find_modes(
            Target(Prior(prior), Caller(), "score", lambda x: 0 * x[:, 0]),
            np.zeros((1, np.size(prior.rvs()))),
            scouts.Survey(8),
            np.random.default_rng(0),
        )
        == []
    )


def test_a_mixtures_density_is_that_of_its_draws(rng):
    root = np.array([[1.0, 0.5], [0.2, 0.8]])
    flared, plain = Component(np.zeros(2), root, np.array([0, 0.7])), Component(np.ones(2), root.T)
    mixture = StudentMixture([flared.drawn_out(1.5), plain], np.array([0.8, 0.2]))
    z = mixture.draw(100_000, rng)
    weights = np.exp(stats.norm.logpdf(z, 0.5, 0.7).sum(axis=1) - mixture.log_density(z))
    assert abs(weights.mean() - 1) < 4 * stats.sem(weights) < 0.03


def test_a_flare_reaches_past_the_points_seen(rng):
    def funnel(v):
        rest = np.exp(v / 2)[:, None] * rng.normal(size=(len(v), 4))
        return np.c_[rest[:, :2], v, rest[:, 2:] + 3 * v[:, None]]

    seen = funnel(rng.normal(size=4000))
    (component,) = StudentMixture.single(seen, np.full(4000, 1 / 4000)).components
    squares = component.measure(funnel(np.full(500, -4.0)).T)[0]
    assert np.median(squares) < 16 / 0.8 + 10  # Four deviations along, and four coordinates across.
    assert np.abs(component.flares).max() == pytest.approx(0.5, abs=0.1)


def test_the_nearest_earlier_point(rng):
    points = rng.normal(size=(150, 3))
    nearest, gaps = scouts._nearest_earlier(points)
    for i in range(1, 150):
        squares = np.square(points[:i] - points[i]).sum(axis=1)
        assert (nearest[i], gaps[i]) == (squares.argmin(), pytest.approx(squares.min()))


def test_how_two_estimates_are_combined():
    def outcome(log_evidence, error, sound):
        result = combined(Estimate("a", 0.0, 0.1), Estimate("b", log_evidence, error, sound, 5))
        return result.x, round(result.log_evidence, 2), round(result.error, 2), result.sound

    assert outcome(0.2, 0.1, True) == ("b", 0.1, 0.1, True)
    assert outcome(2.0, 0.01, True) == ("b", 2.0, 0.01, True)
    assert outcome(-2.0, 0.01, True) == ("a", 0.0, 2.0, False)
    assert outcome(2.0, 0.3, False) == ("b", 2.0, 2.0, False)
    assert outcome(-2.0, 0.3, False) == ("a", 0.0, 0.1, True)
