"""Speed of the default clustering method, and of the samplers."""

import time
from functools import partial
from itertools import product

import numpy as np

from baytree import coalescent
from benchmarks.harness import best_times, case, duration, peak_memory, row, within


def blobs(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(10, n_columns))
    return centres[rng.integers(10, size=n_rows)] + rng.normal(size=(n_rows, n_columns))


@case
def default_small():
    from verification import clustering_data

    samples = {"MNIST": clustering_data.mnist(0), "Spambase": clustering_data.spambase(0)}
    for name, sample in samples.items():
        (taken,) = best_times(sample.fit, seconds=0.5)
        yield row(f"Default, 200 rows of {name}", duration(taken), "", "", "≤ 1 s", taken <= 1)


@case
def default_large():
    import fastcluster

    data = blobs(20_000, 20)
    ours, ward = best_times(
        lambda: coalescent.fit(data), lambda: fastcluster.linkage_vector(data, "ward"), most=2
    )
    yield within("Default, n = 20,000, d = 20", ours, "fastcluster's Ward", ward, 1)


@case
def default_memory():
    setup = "from benchmarks.posterior import blobs, coalescent\ncoalescent.fit(blobs(50, 20))\n"
    small, large = (
        peak_memory(f"{setup}data = blobs({n_rows}, 20)", "coalescent.fit(data)") / 2**20
        for n_rows in (20_000, 40_000)
    )
    work, against = "Default's memory, n = 40,000, d = 20", f"n = 20,000, {small:.0f} MiB"
    yield row(
        work, f"{large:.0f} MiB", against, f"{large / small:.1f}x", "≤ 2x", large <= 2 * small
    )


def evidence_and_time(data, method, model, n_particles, seed):
    started = time.perf_counter()
    post = coalescent.sample(data, method=method, model=model, n_particles=n_particles, rng=seed)
    return post.log_evidence, time.perf_counter() - started


@case
def proposals():
    """The variance of the log evidence over 20 runs, each given about the same time."""
    model = coalescent.Brownian(noise=0.01)
    for (n_rows, seconds), n_columns in product([(20, 0.03), (100, 0.2)], [5, 20]):
        truth = coalescent.draw_tree(n_rows, rng=0)
        data = coalescent.simulate(truth, model, n_columns=n_columns, rng=0)
        for method in "priorprior", "priorpost", "postpost":
            run = partial(evidence_and_time, data, method, model)
            n_particles = 20
            for _ in range(5):
                n_particles = max(2, round(n_particles * min(seconds / run(n_particles, 0)[1], 20)))
            logs, times = np.transpose([run(n_particles, seed) for seed in range(1, 21)])
            yield {
                "Rows": n_rows,
                "Columns": n_columns,
                "Proposal": method,
                "Particles": f"{n_particles:,}",
                "Time a run": duration(np.median(times)),
                "Mean log evidence": f"{logs.mean():.2f}",
                "Its variance": f"{logs.var(ddof=1):.3g}",
            }
