"""Models as people write them: names, one point at a time, and shares that sum to one."""

import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import baytree
from baytree import InputError, smc
from baytree.smc.priors import Prior

NAMED = {"mu": stats.norm(), "beta": stats.norm([0, 0])}
FEW = {"n_particles": 100, "rng": 0}


def by_name(p):
    return -((p["mu"] - 1) ** 2) - ((p["beta"] + [1, 2]) ** 2).sum(axis=-1)


def slopes_by_name(p):
    return {"beta": -2 * (p["beta"] + [1, 2]), "mu": -2 * (p["mu"] - 1)}


def by_column(x):
    return by_name({"mu": x[..., 0], "beta": x[..., 1:]})


@pytest.mark.parametrize("vectorized", [True, False])
@pytest.mark.parametrize("with_gradient", [False, True])
def test_names_and_single_points_change_nothing(vectorized, with_gradient):
    slopes = (lambda x: -2 * (x + np.array([-1, 1, 2]))) if with_gradient else None
    plain = smc.temper(list(NAMED.values()), by_column, slopes, **FEW)
    named_slopes = slopes_by_name if with_gradient else None
    for result in (
        smc.temper(NAMED, by_name, named_slopes, vectorized=vectorized, **FEW),
        smc.temper(list(NAMED.values()), by_column, slopes, vectorized=vectorized, **FEW),
    ):
        assert_allclose(result.particles, plain.particles)
        assert result.n_calls == plain.n_calls


def test_one_point_is_plain_numbers_and_every_call_is_counted():
    calls = []

    def one(p, *batch):
        calls.append(isinstance(p["x"], float))
        return -math.pow(p["x"] - 0.9, 2)

    prior, options = {"x": stats.uniform()}, {"vectorized": False, "n_runs": 2, **FEW}
    for driver in (
        lambda: smc.temper(prior, one, **options),
        lambda: smc.sequential(prior, one, [0, 1], **options),
        lambda: smc.rare_event(prior, one, -0.01, **options),
        lambda: smc.minimize(lambda p: -one(p), prior, **options),
    ):
        calls.clear()
        result = driver()
        assert result.n_calls == len(calls) == sum(calls)
        assert np.mean(result.to_dict()["x"]) > 0.5


@pytest.mark.parametrize("vectorized", [True, False])
def test_an_executor_shares_out_one_runs_calls(vectorized):
    class Counting(ThreadPoolExecutor):
        most = 0

        def map(self, job, tasks):
            self.most = max(self.most, len(tasks))
            return super().map(job, tasks)

    alone = smc.temper(NAMED, by_name, vectorized=vectorized, **FEW)
    with Counting(2) as pool:
        shared = smc.temper(NAMED, by_name, vectorized=vectorized, executor=pool, **FEW)
    assert pool.most > 30
    assert_array_equal(shared.particles, alone.particles)


def on_batch(p, batch):
    return batch * by_name(p)


@pytest.mark.compiled
def test_calls_in_another_process():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        there = smc.sequential(NAMED, on_batch, [1, 2], executor=pool, **FEW)
    assert there.log_evidence == smc.sequential(NAMED, on_batch, [1, 2], **FEW).log_evidence


@pytest.mark.parametrize("alpha", [[1.0, 2, 3], [0.05, 0.05, 0.05]])
@pytest.mark.parametrize("with_gradient", [False, True])
@pytest.mark.compiled
def test_a_dirichlet_prior_gives_the_conjugate_answer(alpha, with_gradient):
    counts = np.array([12, 0, 5])
    prior = {"shares": stats.dirichlet(alpha), "other": stats.norm()}

    def gradient(p):
        return {"shares": counts / p["shares"], "other": 0 * p["other"]}

    result = smc.temper(
        prior, lambda p: np.log(p["shares"]) @ counts, gradient if with_gradient else None, rng=0
    )
    log_beta = [
        special.gammaln(a).sum() - special.gammaln(np.sum(a)) for a in (alpha, alpha + counts)
    ]
    assert abs(result.log_evidence - np.diff(log_beta)[0]) < 4 * result.log_evidence_error < 0.1
    shares = result.to_dict()["shares"]
    assert_allclose(shares.sum(axis=1), 1)
    assert_allclose(shares.mean(axis=0), stats.dirichlet.mean(alpha + counts), atol=0.01)


def test_the_simplexs_coordinates_and_gradients(rng):
    prior = Prior([stats.norm(), stats.dirichlet([2, 3, 4])])
    x, weights = prior.draw(5, rng), rng.normal(size=4)
    assert_allclose(prior.coordinates(prior.values(x)), x)
    for function, gradient in [
        (lambda x: prior.log_density(x, 0), prior.gradient(x, 0)),
        (lambda x: prior.values(x) @ weights, prior.pull_back(x, np.tile(weights, (5, 1)))),
    ]:
        differences = [(function(x + h) - function(x - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
        assert_allclose(gradient.T, differences, atol=1e-5)


@pytest.mark.compiled
def test_draws_and_the_summary(tmp_path):
    result = smc.temper(NAMED, by_name, n_particles=1000, n_runs=2, rng=0)
    result.save(tmp_path / "result")
    result = baytree.load(tmp_path / "result")
    assert {k: v.shape for k, v in result.to_dict().items()} == {"mu": (2000,), "beta": (2000, 2)}
    assert result.to_dict(chains=True)["beta"].shape == (1, 2000, 2)
    frame, table = pd.DataFrame(result.to_dict(flat=True)), pd.DataFrame(result.summary())
    assert list(frame) == list(table["parameter"]) == ["mu", "beta[0]", "beta[1]"]
    exact = stats.norm(np.array([1, -1, -2]) * 2 / 3, 3**-0.5)
    assert_allclose([frame.mean(), table["mean"]], [exact.mean()] * 2, atol=0.05)
    assert_allclose(table["5%"], exact.ppf(0.05), atol=0.1)
    assert repr(result.summary(0.5)).split()[:7] == [
        "parameter",
        "mean",
        "std",
        "25%",
        "50%",
        "75%",
        "mu",
    ]


def test_draws_follow_unequal_weights():
    weights = np.array([0.5, 0, 0.25, 0.25])
    result = smc.Population(np.arange(4.0), weights, 0.0, 0.0, ())
    assert sorted(result.to_dict()["x[0]"]) == [0, 0, 2, 3]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: smc.temper({}, by_name), "continuous distribution"),
        (lambda: smc.temper({1: stats.norm()}, by_name), "names must be text"),
        (lambda: smc.temper({"mu": 3.0}, by_name), "continuous distribution"),
        (lambda: smc.temper(NAMED, lambda p: 0.0), r"shape \(\).*vectorized=False"),
        (lambda: smc.temper(NAMED, lambda p: p["beta"], vectorized=False), r"shape \(2,\)"),
        (lambda: smc.temper(NAMED, lambda p: None, vectorized=False), "returned None"),
        (lambda: smc.temper(NAMED, by_name, lambda p: p["beta"]), "gradient must be a dict"),
        (lambda: smc.temper(NAMED, by_name, lambda p: p | {"mu": 1}), r"shape \(\) for 'mu'"),
        (lambda: smc.pmmh(print, stats.dirichlet([1, 1]), [0], start=[1, 1]), "sum to one"),
        (lambda: smc.pmmh(print, NAMED, [0], start={"mu": 0}), "start must be a dict"),
    ],
)
def test_bad_input(request_, message):
    with pytest.raises(InputError, match=message):
        request_()
