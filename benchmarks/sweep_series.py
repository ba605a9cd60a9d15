"""Every public call of autoregressions, at one size and at ten times that."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import baytree
from baytree import context
from benchmarks.harness import best_times, case, swept
from tests.oracles.series import switching_series


def compared(model, work, size, make, baseline):
    """`make(n)` returns a job of size n, and the job to compare it with."""
    (small, against), large = make(size), make(10 * size)[0]
    ours, tenfold, theirs = best_times(small, large, against, seconds=0.05, most=5)
    return swept(f"{model}: {work}", f"{size:,}", ours, tenfold, baseline, theirs)


def containers():
    import pandas as pd
    import polars as pl

    return {"list": np.ndarray.tolist, "array": np.array, "pandas": pd.Series, "polars": pl.Series}


def values(n):
    return np.resize(switching_series(np.random.default_rng(n), min(n, 100_003)), n)


def round_trip(result):
    with tempfile.TemporaryDirectory() as folder:
        result.save(Path(folder, "result.baytree"))
        return baytree.load(Path(folder, "result.baytree"))


def least_squares(series):
    """One linear autoregression of order 2."""
    inputs = np.column_stack([np.ones(len(series) - 2), series[1:-1], series[:-2]])
    return partial(np.linalg.lstsq, inputs, series[2:])


@case
def autoregressions():
    fixed = {"order": 2, "thresholds": 0}

    def job(n, to=np.array, **options):
        series = values(n)
        return partial(context.autoregress, to(series), **options), least_squares(series)

    def with_gaps(series):
        return np.where(np.random.default_rng(0).random(len(series)) < 0.1, np.nan, series)

    def with_season(series, period):
        return 50 + series.cumsum() / 20 + np.resize(values(period) * 9, len(series))

    jobs = [(f"fit, {name}", 100_000, fixed | {"to": to}) for name, to in containers().items()]
    for work, size, options in [
        *jobs,
        ("fit, array", 100, fixed),
        ("fit, a tenth missing", 100_000, fixed | {"to": with_gaps}),
        ("fit, order 24", 10_000, fixed | {"order": 24}),
        ("fit, 8 bins", 10_000, fixed | {"thresholds": np.linspace(-0.6, 0.6, 7)}),
        ("defaults", 100, {}),
        ("defaults", 10_000, {}),
        ("defaults, a season of 12", 100, {"to": partial(with_season, period=12)}),
        ("defaults, a season of 52", 500, {"to": partial(with_season, period=52)}),
    ]:
        yield compared(
            "autoregress", work, size, partial(job, **options), "a linear AR(2) by lstsq"
        )

    def averaged(n):
        series = values(n + 300)
        posterior = context.autoregress(series[:300])
        return partial(posterior.forecast, series[300:]), least_squares(series[300:])

    work = "forecast after defaults on 300 values"
    yield compared("autoregress", work, 400, averaged, "a linear AR(2) by lstsq")

    def asked(question, n):
        series = values(n)
        return partial(question, context.autoregress(series, **fixed), series), least_squares(
            series
        )

    for name, question in {
        "top(10)": lambda posterior, _: posterior.top(10),
        "predict()": lambda posterior, _: posterior.predict(),
        "predict(24)": lambda posterior, _: posterior.predict(24),
        "simulate(n)": lambda posterior, series: posterior.simulate(len(series)),
        "forecast": context.Autoregression.forecast,
        "log_loss": context.Autoregression.log_loss,
        "update, one value": lambda posterior, _: posterior.update(0.1),
        "save and load": lambda posterior, _: round_trip(posterior),
        "pickle and unpickle": lambda posterior, _: pickle.loads(pickle.dumps(posterior)),
    }.items():
        yield compared(
            "autoregress", name, 4000, partial(asked, question), "a linear AR(2) by lstsq"
        )
