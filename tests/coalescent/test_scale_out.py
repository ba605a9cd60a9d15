"""One seed gives one result, on any number of threads or worker processes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from baytree import coalescent

DATA = np.random.default_rng(0).normal(size=(30, 3))


def results(**options):
    found = [coalescent.fit(DATA, rng=1, **options).linkage]
    for method, n_particles in ("postpost", 120), ("mcmc", 12):
        post = coalescent.sample(
            DATA, method=method, n_particles=n_particles, n_runs=3, rng=1, **options
        )
        found += [post.children, post.heights, post.weights, post.ess, post.log_evidence]
    return found


@pytest.fixture(scope="module")
def expected():
    return results()


@pytest.mark.parametrize("n_threads", ["1", "3"])
@pytest.mark.compiled
def test_threads(expected, n_threads, monkeypatch):
    monkeypatch.setenv("BAYTREE_NUM_THREADS", n_threads)
    np.testing.assert_equal(results(), expected)


@pytest.mark.compiled
def test_executor(expected):
    with ThreadPoolExecutor(2) as executor:
        np.testing.assert_equal(results(executor=executor), expected)


@pytest.mark.compiled
def test_dask_cluster(expected):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "scheduler_kwargs": {"dashboard": False}}
    address = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(processes=True, **address, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        np.testing.assert_equal(results(executor=client.get_executor()), expected)


def test_runs_count_in_proportion_to_their_evidence():
    post = coalescent.sample(DATA, method="priorpost", n_particles=40, n_runs=4)
    evidences = np.exp(post.traces["log_evidence"][:, -1])
    np.testing.assert_allclose(post.weights.reshape(4, 10).sum(axis=1), evidences / evidences.sum())
    assert post.log_evidence == pytest.approx(np.log(evidences.mean()) + post.modelled.log_constant)
