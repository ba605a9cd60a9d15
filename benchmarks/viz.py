"""Showing a large tree, against fitting it."""

import copy
import tempfile
from pathlib import Path

import numpy as np

from baytree import coalescent, context, viz
from benchmarks.harness import best_times, case, within


@case
def large_tree():
    rng = np.random.default_rng(0)
    rows = (
        rng.normal(size=(20_000, 20)) + 3 * rng.normal(size=(12, 20))[rng.integers(12, size=20_000)]
    )
    trees = []
    [fit] = best_times(lambda: trees.append(coalescent.fit(rows)))
    with tempfile.TemporaryDirectory() as folder:
        for work, write, name in [
            ("PNG figure", viz.save_figure, "tree.png"),
            ("PDF figure", viz.save_figure, "tree.pdf"),
            ("HTML report", viz.report, "tree.html"),
        ]:
            # A copy, so that nothing that a tree caches is left over from the last time.
            [ours] = best_times(lambda w=write, n=name: w(copy.copy(trees[0]), Path(folder, n)))
            yield within(f"{work} of 20,000 rows by 20 columns", ours, "the default fit", fit, 1)


@case
def large_context_report():
    symbols = np.tile(np.random.default_rng(0).integers(4, size=60_000), 30)
    [fit] = best_times(lambda: context.fit(symbols, depth=12, backoff=False).map_tree.n_leaves)
    posterior = context.fit(symbols, depth=12, backoff=False)
    with tempfile.TemporaryDirectory() as folder:
        [ours] = best_times(lambda: viz.report(posterior, Path(folder, "tree.html")))
    yield within(f"HTML report of {posterior.map_tree.n_leaves:,} leaves", ours, "the fit", fit, 1)
