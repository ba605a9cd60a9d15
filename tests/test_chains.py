from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from baytree._core.convergence import effective_size, split_rhat
from baytree._core.runs import independent_runs


def autoregression(rng, correlation, shape):
    draws = rng.normal(size=shape)
    for t in range(1, shape[1]):
        draws[:, t] = correlation * draws[:, t - 1] + np.sqrt(1 - correlation**2) * draws[:, t]
    return draws


def test_effective_size_of_autoregressions(rng):
    correlations = np.array([-0.3, 0.0, 0.5, 0.9])
    draws = autoregression(rng, correlations, (4, 10_001, 4))
    expected = 40_000 * (1 - correlations) / (1 + correlations)
    assert effective_size(draws) == pytest.approx(expected, rel=0.15)
    assert split_rhat(draws) == pytest.approx(1, abs=0.01)


def test_chains_that_disagree_or_drift_are_noticed(rng):
    apart = rng.normal(size=(4, 500)) + np.array([0, 0, 0, 3])[:, None]
    assert split_rhat(apart) > 1.5
    assert effective_size(apart) < 20
    assert split_rhat(np.linspace(0, 5, 500) + rng.normal(size=500)) > 1.5


@pytest.mark.parametrize(
    ("draws", "rhat"),
    [(np.full((2, 50), 0.1), 1), ([1.0, 2.0, 3.0], np.inf), (np.empty((2, 0)), np.inf)],
)
def test_constant_and_short_chains_are_worth_one_draw(draws, rhat):
    assert (effective_size(draws), split_rhat(draws)) == (1, rhat)


def test_stuck_chains_have_not_mixed():
    assert split_rhat([[0.1] * 50, [0.7] * 50]) > 1e6


def test_runs_depend_on_the_seed_alone():
    def job(rng, report):
        report(0.5)
        return rng.random()

    shares = []
    here = independent_runs(job, 4, rng=1, progress=lambda _, share: shares.append(share))
    with ThreadPoolExecutor(3) as pool:
        assert independent_runs(job, 4, rng=1, executor=pool) == here
    assert len(set(here)) == 4
    assert shares == [0.125, 0.375, 0.625, 0.875]
    shared = np.random.default_rng(0)
    assert independent_runs(job, 1, rng=shared) != independent_runs(job, 1, rng=shared)
