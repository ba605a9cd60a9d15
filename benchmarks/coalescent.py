"""Speed targets of coalescent clustering. Each time is that of a whole call, from an array."""

import time
from dataclasses import replace

import numpy as np

from baytree import coalescent
from benchmarks.harness import best_times, case, faster, peak_memory, row, within


def gaussian(n_rows, n_columns):
    """No clusters, which is the hardest case for spatial bounds."""
    return np.random.default_rng(0).normal(size=(n_rows, n_columns))


def with_gaps(data, share):
    return np.where(np.random.default_rng(1).random(data.shape) < share, np.nan, data)


def rate1(data, **options):
    return coalescent.fit(data, method="rate1", **options)


def once(job):
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def _memory(n_rows, most):
    setup = f"""
from benchmarks.coalescent import gaussian, rate1
data = gaussian({n_rows}, 20)
rate1(data[:2000])"""
    used = peak_memory(setup, "rate1(data)") / 1e6
    work = f"Memory of Rate1, n={n_rows:,}, d=20"
    against = f"the table, {n_rows * 160 / 1e6:.0f} MB"
    return row(
        work,
        f"{used:.0f} MB",
        against,
        f"{used * 1e6 / n_rows / 160:.0f}x",
        f"< {most} MB",
        used < most,
    )


@case
def brownian():
    import fastcluster

    data = gaussian(20_000, 20)
    (ours,) = best_times(lambda: rate1(data), seconds=3)
    ward = min(
        once(lambda: fastcluster.linkage(data, "ward")),
        once(lambda: fastcluster.linkage_vector(data, "ward")),
    )
    yield faster("Rate1, n=20,000, d=20", ours, "fastcluster's faster Ward", ward, 4)
    yield _memory(20_000, 100)


@case
def awkward_tables():
    data = gaussian(5000, 20)
    gappy, repeated = with_gaps(data, 0.1), data[np.arange(5000) % 50]
    usual, missing, duplicates = best_times(
        lambda: rate1(data), lambda: rate1(gappy), lambda: rate1(repeated), seconds=0.5
    )
    yield within("Rate1, n=5,000, d=20, 10% missing", missing, "complete data", usual, 10)
    yield within("Rate1, 100 copies each of 50 rows", duplicates, "distinct rows", usual, 1)


@case
def categorical():
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import pdist

    from verification.clustering_data import spambase, world

    for name, data in [("2,561 WALS languages", world().data), ("4,601 e-mails", spambase().data)]:
        ours, theirs = best_times(
            lambda data=data: rate1(data, categorical=True),
            lambda codes=np.nan_to_num(data): linkage(pdist(codes, "hamming"), "average"),  # noqa: B008
        )
        yield within(f"Rate1, {name}", ours, "SciPy's Hamming average link", theirs, 3)


@case
def other_methods():
    from scipy.cluster.hierarchy import linkage

    jobs = [
        ("BHC", 5000, coalescent.bhc, 5),
        ("MaxProb", 2000, lambda data: coalescent.fit(data, method="maxprob"), 50),
    ]
    for name, n_rows, method, target in jobs:
        numeric = gaussian(n_rows, 20)
        for kind, data in [("numeric", numeric), ("binary", numeric > 0)]:
            ours, theirs = best_times(
                lambda data=data, method=method: method(data),
                lambda data=data: linkage(data, "ward"),
                seconds=0.3,
            )
            work = f"{name}, n={n_rows:,}, 20 {kind} columns"
            yield within(work, ours, "SciPy's Ward", theirs, target)


@case
def imputation():
    trees = [rate1(with_gaps(gaussian(n_rows, 10), 0.05)) for n_rows in (3000, 30_000)]
    small, large = best_times(*(lambda tree=tree: replace(tree).impute() for tree in trees), most=2)
    yield within("Impute, n=30,000, d=10", large, "n=3,000", small, 12)


@case
def low_dimensions():
    from scipy.spatial import KDTree

    for n_columns in (2, 3):
        data = gaussian(10**6, n_columns)
        (small,) = best_times(lambda data=data: rate1(data[: 10**5]))
        large = once(lambda data=data: rate1(data))
        # n log n would take 12 times as long, were memory as quick as the cache.
        yield within(f"Rate1, n=1,000,000, d={n_columns}", large, "n=100,000", small, 15)
        theirs = once(lambda data=data: KDTree(data).query(data, k=2))
        yield within("The same", large, "SciPy's k-d tree, each point's neighbour", theirs, 5)


@case
def large_table():
    import fastcluster

    data = gaussian(100_000, 20)
    rate1(data[:2000])
    ours = once(lambda: rate1(data))
    yield _memory(100_000, 1000)
    theirs = once(lambda: fastcluster.linkage_vector(data, "ward"))
    yield faster("Rate1, n=100,000, d=20", ours, "fastcluster's linkage_vector", theirs, 4)
