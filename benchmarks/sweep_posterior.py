"""The default method, the samplers and their summaries, on many kinds of table and at 10x size."""

from dataclasses import replace
from functools import partial

import numpy as np

from baytree import coalescent
from benchmarks.harness import best_times, case, swept
from benchmarks.posterior import blobs


def with_gaps(cells, share):
    return np.where(np.random.default_rng(1).random(cells.shape) < share, np.nan, cells)


def mixed(n_rows):
    cells = blobs(n_rows, 10)
    cells[:, 5:] = np.digitize(cells[:, 5:], [-1, 0, 1])
    return with_gaps(cells, 0.05), {"categorical": [5, 6, 7, 8, 9]}


TABLES = {
    "2 columns": lambda n: (blobs(n, 2), {}),
    "20 columns": lambda n: (blobs(n, 20), {}),
    "1,000 columns": lambda n: (blobs(n, 1000), {}),
    "100 binary, 80% missing": lambda n: (with_gaps(blobs(n, 100) > 0, 0.8), {"categorical": True}),
    "10 mixed, 5% missing": mixed,
    "20 columns, each row 10 times": lambda n: (blobs(n // 10, 20).repeat(10, axis=0), {}),
}


def timed(job):
    return best_times(job, seconds=0.0, most=2)[0]


def against(work, table, n_rows, job, baseline, theirs):
    """Both jobs take a table and its options."""
    (small, options), (large, _) = TABLES[table](n_rows), TABLES[table](10 * n_rows)
    ours, tenfold = (timed(partial(job, data, **options)) for data in (small, large))
    other = timed(partial(theirs, small, **options))
    return swept(work, f"{n_rows:,} rows, {table}", ours, tenfold, baseline, other)


@case
def default():
    import fastcluster

    def ward(data, **_):
        return fastcluster.linkage_vector(np.nan_to_num(data), "ward")

    for table in TABLES:
        n_rows = 100 if table == "1,000 columns" else 1000
        yield against("`coalescent.fit`", table, n_rows, coalescent.fit, "fastcluster's Ward", ward)


@case
def samplers():
    """Ten times the rows should cost PriorPrior 10x to 100x, other SMC 1,000x, and MCMC 15x."""
    plans = [("priorprior", 500, 20), ("priorpost", 10, 10), ("postpost", 10, 10), ("mcmc", 20, 20)]
    greedy = partial(coalescent.fit, method="rate1")
    for method, n_trees, n_rows in plans:
        job = partial(coalescent.sample, method=method, n_particles=n_trees, n_runs=1)
        work = f"`coalescent.sample`, {n_trees} trees by {method}"
        for table in "20 columns", "10 mixed, 5% missing":
            yield against(work, table, n_rows, job, "one Rate1 tree", greedy)


@case
def summaries():
    (small, options), (large, _), (new_rows, _) = mixed(100), mixed(1000), mixed(50)
    draw = partial(coalescent.sample, n_particles=20, n_runs=1, **options)
    posteriors, drawing = [draw(small), draw(large)], timed(partial(draw, small))
    # So few trees would be refused their percentages.
    posteriors = [replace(post, ess=100.0, rhat=1.0) for post in posteriors]
    jobs = {
        "support": lambda post: post.support(range(10)),
        "co_clustering": lambda post: post.co_clustering(5),
        "consensus": lambda post: post.consensus(),
        "impute": lambda post: post.impute(),
        "log_density": lambda post: post.log_density(new_rows),
    }
    for name, job in jobs.items():
        times = [timed(partial(job, post)) for post in posteriors]
        yield swept(f"`{name}`", "20 trees of 100 mixed rows", *times, "sampling them", drawing)
