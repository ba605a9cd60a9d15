"""Every driver gives one result for one seed, wherever it runs, and that result can be saved."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from scipy import stats

import baytree
from baytree import InputError, smc
from tests.oracles import smc as models

pytestmark = pytest.mark.filterwarnings("ignore::baytree.smc.MixingWarning")

SERIES = [0.3, -1.2, None, 0.8]
PRIOR = stats.norm([0, 0])
FEW = {"n_particles": 60, "n_runs": 3, "rng": 5}


def extend(t, x, rng):
    return x + rng.normal(size=len(x)), -np.abs(x)


DRIVERS = {
    "run": partial(
        smc.run, lambda n, rng: (np.zeros(n), np.zeros(n)), lambda *a: extend(*a), 5, **FEW
    ),
    "filter": partial(smc.particle_filter, models.local_level(), SERIES, quantiles=0.5, **FEW),
    "temper": partial(smc.temper, PRIOR, lambda x: -models.rastrigin(x / 9), **FEW),
    "sequential": partial(smc.sequential, PRIOR, lambda x, y: y * x[:, 0], [1, -2], **FEW),
    "rare_event": partial(smc.rare_event, PRIOR, lambda x: x[:, 0], 2, **FEW),
    "minimize": partial(smc.minimize, models.rastrigin, PRIOR, tolerance=0.1, **FEW),
    "pmmh": partial(
        smc.pmmh,
        lambda theta: models.local_level(theta[0]),
        PRIOR,
        SERIES,
        n_draws=9,
        warmup=9,
        rng=5,
    ),
}


def contents(result):
    if isinstance(result, tuple):
        return list(map(contents, result))
    if hasattr(result, "_state"):
        return {key: contents(value) for key, value in result._state().items()}
    return result


def assert_same(first, second):
    np.testing.assert_equal(contents(first), contents(second))


@pytest.mark.parametrize("name", DRIVERS)
def test_threads_and_progress(name):
    shares = []
    here = DRIVERS[name](progress=lambda task, share: shares.append(share))
    assert shares == sorted(shares)
    assert shares[0] >= 0
    assert shares[-1] == 1
    with ThreadPoolExecutor(2) as pool:
        assert_same(DRIVERS[name](executor=pool), here)


@pytest.mark.compiled
def test_processes_with_a_compiled_model():
    driver = partial(smc.particle_filter, models.compiled_volatility(*models.VOLATILITY), SERIES)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(driver(executor=pool, rng=0), driver(rng=0))


def test_a_dask_cluster():
    from distributed import Client, LocalCluster

    address = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options = {"threads_per_worker": 1, "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=2, processes=True, **address, **options) as cluster,
        Client(cluster) as client,
    ):
        for name in ("filter", "temper", "pmmh"):
            assert_same(DRIVERS[name](executor=client.get_executor()), DRIVERS[name]())
        with pytest.raises(InputError, match="log_likelihood returned shape"):
            smc.temper(PRIOR, lambda x: x, executor=client.get_executor())


@pytest.mark.parametrize("name", [*DRIVERS, "smooth", "forecast"])
def test_results_survive_saving_and_pickling(name, tmp_path):
    others = {
        "smooth": partial(smc.smooth, models.local_level(), SERIES),
        "forecast": lambda: DRIVERS["filter"]().forecast(models.local_level(), 2),
    }
    result = (DRIVERS | others)[name]()
    result.save(tmp_path / "result")
    for twin in (baytree.load(tmp_path / "result"), pickle.loads(pickle.dumps(result))):
        assert_same(twin, result)
        assert repr(twin) == repr(result)
