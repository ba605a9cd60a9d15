"""The default tree against the peer that people pick at each size, on 30 Gaussian blobs.

Each time runs from an array to the rows' clusters. Heights are left until they are asked for.
"""

import time

import numpy as np

from baytree import coalescent
from benchmarks.harness import best_times, case, duration, peak_memory


def blobs(n_rows, n_columns, seed=0):
    """Of unit deviation. In the plane they get more room, but some still overlap."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(-1, 1, (30, n_columns)) * (50 if n_columns == 2 else 10)
    classes, data = rng.integers(30, size=n_rows), rng.normal(size=(n_rows, n_columns))
    data += centres[classes]
    return data, classes


def default(data):
    return coalescent.fit(data).cut(30)


def side_by_side(n_rows, n_columns, name, peer):
    from sklearn.metrics import adjusted_rand_score

    data, classes = blobs(n_rows, n_columns)
    times, scores = [], []
    for method in default, peer:
        method(data[:6000])
        started = time.perf_counter()
        clusters = method(data)
        times.append(time.perf_counter() - started)
        scores.append(adjusted_rand_score(classes, clusters))
    if max(times) < 2:
        times = best_times(lambda: default(data), lambda: peer(data))
    return {
        "Rows x columns": f"{n_rows:,} x {n_columns}",
        "baytree": duration(times[0]),
        "Against": f"{name}, {duration(times[1])}",
        "Time ratio": f"{times[0] / times[1]:.2f}x",
        "ARI": f"{scores[0]:.3f}",
        "Peer's ARI": f"{scores[1]:.3f}",
    }


def hdbscan(data):
    """Any metric but "euclidean" takes its neighbours from pynndescent, which is faster here."""
    from fast_hdbscan import HDBSCAN

    return HDBSCAN(min_cluster_size=50, min_samples=5, metric="l2").fit_predict(data)


@case
def small():
    import fastcluster
    from scipy.cluster.hierarchy import fcluster

    def ward(data):
        return fcluster(fastcluster.linkage(data, "ward"), 30, "maxclust")

    yield side_by_side(3000, 20, "fastcluster's Ward", ward)


@case
def plane():
    from genieclust import Genie

    yield side_by_side(10**6, 2, "genieclust", Genie(30).fit_predict)


@case
def wide():
    yield side_by_side(10**5, 50, "fast_hdbscan", hdbscan)


@case
def largest():
    yield side_by_side(10**6, 50, "fast_hdbscan", hdbscan)


@case
def memory():
    setup = "from benchmarks.default_tree import blobs, default\ndata, _ = blobs(10**6, 50)"
    used = peak_memory(setup, "default(data)")
    yield {"Rows x columns": "1,000,000 x 50", "Memory beyond the table": f"{used / 1e9:.2f} GB"}


@case
def heights():
    for shape in (3000, 20), (10**5, 50):
        tree = coalescent.fit(blobs(*shape)[0])
        started = time.perf_counter()
        assert len(tree.linkage) == shape[0] - 1
        taken = duration(time.perf_counter() - started)
        yield {"Rows x columns": f"{shape[0]:,} x {shape[1]}", "Heights, on first use": taken}
