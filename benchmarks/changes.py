"""The speed of change points. Times of whole runs are processor time, over all threads."""

import time
from functools import partial
from pathlib import Path

import numpy as np

from baytree import context, io
from benchmarks.harness import best_times, case, duration, shared_path, within
from tests.oracles.changes import piecewise_chain
from verification.changes import TUNING_STRAINS, genome

LAMBDA = Path(__file__).parents[1] / "examples" / "lambda.fasta"


def timed(job):
    started = time.process_time()
    result = job()
    return time.process_time() - started, result


def warm_up():
    context.changepoints(io.read_sequences(LAMBDA), draws=1, rng=0)


@case
def one_change():
    for name, path, depth in [
        ("SV40, D=5", shared_path("data", "sequences", "simian_40.txt"), 5),
        ("Phage lambda, D=10", LAMBDA, 10),
    ]:
        codes = io.read_sequences(path).codes
        blank = context.fit(codes[:1], depth, alphabet=range(4))
        ours, forecast = best_times(
            partial(context.changepoints, codes, depth, n_changes=1, recur=False),
            partial(blank.forecast, codes),
            seconds=0.3,
        )
        yield within(f"One change, exact: {name}", ours, "one forecast of it", forecast, 3)


@case
def genomes():
    warm_up()
    for species in ("H.Pylori", "S.Aureus"):
        codes = genome(species, TUNING_STRAINS[species])
        fit = min(timed(partial(context.fit, codes))[0] for _ in range(2))
        seconds, found = timed(partial(context.changepoints, codes, rng=0))
        note = f"{found.n_changes:,} changes, {found.sources.max() + 1} sources"
        work = f"{species}, {len(codes):,} bases ({note}, ESS {found.ess:.0f})"
        yield within(work, seconds, "one plain fit", fit, 100)


@case
def growth():
    warm_up()
    rng = np.random.default_rng(0)
    for name, size, sources in [
        ("no change", 100_000, lambda count: [0] * count),
        ("three sources in turn, 1,000 symbols each", 100_000, lambda count: [0, 1, 2] * count),
        ("a new source every 1,000 symbols", 50_000, range),
    ]:
        cells = {"Sequence": name, "Symbols": f"{size:,}"}
        for heading, count in [("Time", size // 1000), ("At 10x", size // 100)]:
            codes = piecewise_chain(rng, [1000] * count, sources=sources(count)[:count])
            seconds, found = timed(partial(context.changepoints, codes, draws=50, rng=0))
            cells[heading] = f"{duration(seconds)}, {found.n_changes:,} changes"
        yield cells
