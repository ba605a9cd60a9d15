"""Every public call of change points, at one size and at ten times that."""

from functools import partial

import numpy as np

from baytree import context
from benchmarks.harness import case
from benchmarks.sweep_series import compared, containers, round_trip
from tests.oracles.changes import piecewise_chain


def symbols(n):
    return piecewise_chain(np.random.default_rng(n), [n // 4] * 4)


@case
def change_points():
    def job(source, n, depth=6, **options):
        given = source(n)
        ours = partial(context.changepoints, given, depth, rng=0, **options)
        return ours, partial(context.fit, given, depth)

    def asked(question, n):
        found = context.changepoints(symbols(n), 6, draws=4, chains=1, rng=0)
        return partial(question, found), partial(context.fit, symbols(n), 6)

    sources = {name: lambda n, to=to: to(symbols(n)) for name, to in containers().items()}
    sources["str"] = lambda n: "".join(np.array(list("ACGT"))[symbols(n)])
    sources["256 symbols"] = lambda n: np.random.default_rng(n).zipf(1.3, n) % 256
    sources["50,000 symbols"] = lambda n: np.random.default_rng(n).zipf(1.1, n) % 50_000
    sources["a repeat"] = lambda n: np.resize(symbols(200), n)
    questions = {
        "intervals": context.ChangePoints.intervals,
        "segments": context.ChangePoints.segments.func,
        "surprise": context.ChangePoints.surprise,
        "save and load": round_trip,
    }
    for work, size, make in [
        *((f"one change, {k}", 10_000, partial(job, v, n_changes=1)) for k, v in sources.items()),
        ("one change, array", 100, partial(job, symbols, n_changes=1)),
        ("defaults", 200, partial(job, symbols, depth="auto")),
        ("20 draws", 4000, partial(job, symbols, draws=10)),
        ("20 draws of 3 changes", 4000, partial(job, symbols, draws=10, n_changes=3)),
        *((name, 4000, partial(asked, question)) for name, question in questions.items()),
    ]:
        yield compared("changepoints", work, size, make, "context.fit")
