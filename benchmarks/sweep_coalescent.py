"""Every public function of coalescent clustering, on tables that it was not tuned to.

Each is timed at two sizes. Building a tree is quadratic, and may cost 100 times as much for 10
times the rows; the rest should cost about 10 times.
"""

import pickle
from dataclasses import replace

import numpy as np

from baytree import coalescent
from benchmarks.harness import best_times, case, swept


def blobs(n_rows, n_columns):
    rng = np.random.default_rng(7)
    centres = 3 * rng.normal(size=(12, n_columns))
    return centres[rng.integers(12, size=n_rows)] + rng.standard_t(5, size=(n_rows, n_columns))


def gaps(cells, share):
    return np.where(np.random.default_rng(8).random(cells.shape) < share, np.nan, cells)


def categories(n_rows, n_columns):
    return np.digitize(blobs(n_rows, n_columns), [-3, 0, 3]).astype(float)


def mixed(n_rows):
    import pandas as pd

    frame = pd.DataFrame(gaps(blobs(n_rows, 12), 0.05)).add_prefix("x")
    for name in frame.columns[6:]:
        frame[name] = pd.cut(frame[name], [-np.inf, -3, 0, 3, np.inf], labels=list("abcd")).astype(
            object
        )
    return frame


def tables():
    """A name, the smaller number of rows, a maker and the options of `fit`."""
    import pandas as pd
    import polars as pl

    coded = {"categorical": True}
    yield "array, 12 columns", 1000, lambda n: blobs(n, 12), {}
    yield "list, 12 columns", 1000, lambda n: blobs(n, 12).tolist(), {}
    yield "pandas, 12 columns", 1000, lambda n: pd.DataFrame(blobs(n, 12)), {}
    yield "polars, 12 columns", 1000, lambda n: pl.DataFrame(blobs(n, 12)), {}
    yield "2 columns", 1000, lambda n: blobs(n, 2), {}
    yield "wide, 2,000 columns", 100, lambda n: blobs(n, 2000), {}
    yield "wide, 2,000 categorical", 100, lambda n: categories(n, 2000), coded
    yield "half of 30 columns missing", 500, lambda n: gaps(blobs(n, 30), 0.5), {}
    yield "90% of 100 categorical missing", 500, lambda n: gaps(categories(n, 100), 0.9), coded
    yield "300 bits, 2% set", 500, lambda n: blobs(n, 300) > 6.7, {}
    yield "mixed pandas with gaps", 500, mixed, {}
    yield "mixed polars with gaps", 500, lambda n: pl.from_pandas(mixed(n)), {}
    yield "20 distinct rows", 1000, lambda n: blobs(20, 12)[np.arange(n) % 20], {}
    yield "3 columns of small integers", 1000, lambda n: blobs(n, 3).round(), {}


def ward(data):
    """The baseline: SciPy's Ward on as many rows and columns, with zero in the gaps."""
    from scipy.cluster.hierarchy import linkage

    from baytree.io import as_table

    table = as_table(data)
    points = np.hstack([np.nan_to_num(table.numeric), table.codes])
    return best_times(lambda: linkage(points, "ward"), most=3)[0]


def timed_row(work, n_rows, *figures):
    return swept(work, f"{n_rows:,} rows", *figures)


def at_two_sizes(job, small, large):
    return best_times(lambda: job(small), most=3)[0], best_times(lambda: job(large), most=1)[0]


@case
def table_kinds():
    for name, size, make, options in tables():
        small, large = make(size), make(10 * size)
        times = at_two_sizes(
            lambda data, options=options: coalescent.fit(data, method="rate1", **options),
            small,
            large,
        )
        yield timed_row(f"Rate1: {name}", size, *times, "SciPy's Ward", ward(small))


@case
def methods():
    jobs = {
        "Default": coalescent.fit,
        "Rate1, learning": lambda data: coalescent.fit(data, method="rate1", learn=True),
        "MinDuration": lambda data: coalescent.fit(data, method="minduration"),
        "MaxProb": lambda data: coalescent.fit(data, method="maxprob"),
        "BHC": coalescent.bhc,
        "CoalescentClustering": lambda data: coalescent.CoalescentClustering().fit(data),
    }
    for name, size, make in [
        ("numeric", 200, lambda n: blobs(n, 12)),
        ("mixed with gaps", 100, mixed),
    ]:
        small, large = make(size), make(10 * size)
        baseline = ward(small)
        for method, job in jobs.items():
            times = at_two_sizes(job, small, large)
            yield timed_row(f"{method}: {name}", size, *times, "SciPy's Ward", baseline)


@case
def results():
    frames = mixed(1000), mixed(10_000)
    trees = [coalescent.fit(frame, method="rate1").refit() for frame in frames]
    (fitting,) = best_times(lambda: coalescent.fit(frames[0], method="rate1"), most=3)
    model = coalescent.Brownian()
    jobs = {
        "log_likelihood": lambda tree: tree.log_likelihood,
        "refit": lambda tree: tree.refit(),
        "cut(5)": lambda tree: tree.cut(5),
        "cut()": lambda tree: tree.cut(),
        "stability(5)": lambda tree: tree.stability(5, rng=0),
        "describe(5)": lambda tree: tree.describe(5),
        "to_newick": lambda tree: tree.to_newick(),
        "ancestors": lambda tree: tree.ancestors(),
        "impute": lambda tree: tree.impute(),
        "impute(draws=5)": lambda tree: tree.impute(draws=5, rng=0),
        "impute(exact=True)": lambda tree: tree.impute(exact=True),
        "place 200 rows": lambda tree: tree.place(frames[0][:200]).clusters(5),
        "metrics.purity": lambda tree: coalescent.metrics.purity(
            tree, np.arange(len(tree.labels)) % 12
        ),
        "pickle": lambda tree: pickle.loads(pickle.dumps(tree)),
        "draw_tree": lambda tree: coalescent.draw_tree(len(tree.labels)),
        "simulate": lambda tree: coalescent.simulate(tree, model, n_columns=12),
    }
    for name, job in jobs.items():
        # A copy of the tree has nothing cached.
        times = at_two_sizes(lambda tree, job=job: job(replace(tree)), *trees)
        yield timed_row(f"{name}: mixed with gaps", 1000, *times, "its Rate1 fit", fitting)


@case
def imputer():
    from sklearn.impute import KNNImputer

    for size, n_columns in [(1000, 12), (10_000, 20), (100, 300)]:
        small, large = (gaps(blobs(n_rows, n_columns), 0.05) for n_rows in (size, 10 * size))
        times = at_two_sizes(coalescent.CoalescentImputer().fit_transform, small, large)
        (theirs,) = best_times(lambda small=small: KNNImputer().fit_transform(small), most=3)
        work = f"CoalescentImputer: {n_columns} columns"
        yield timed_row(work, size, *times, "KNNImputer", theirs)
