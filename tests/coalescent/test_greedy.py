import itertools

import numpy as np
import pytest

from baytree import coalescent
from baytree.coalescent.greedy.duplicates import join_duplicates
from baytree.coalescent.greedy.rate1 import rate1
from baytree.coalescent.model import pairs
from baytree.coalescent.model.messages import merge
from baytree.coalescent.model.preparation import prepare
from tests.oracles.coalescent import brownian_rate1
from tests.oracles.coalescent_tables import KINDS, example


@pytest.mark.parametrize("noise", [0.0, 0.05])
@pytest.mark.parametrize("method", ["rate1", "minduration", "maxprob"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_merge_is_the_best_of_all_pairs(kind, method, noise):
    case = example(1, 10 if method == "rate1" else 7, noise=noise, **KINDS[kind])
    tree = case.fit(method)
    case.greedy().check(tree.children, tree.heights, method)


@pytest.mark.parametrize("kind", KINDS)
def test_weights(kind, rng):
    case = example(2, 9, noise=0.01, **KINDS[kind])
    modelled = prepare(case.table, model=case.model)
    weights = rng.exponential(size=modelled.n_columns)
    weights[1::3] = 0
    children, heights = rate1(modelled, weights=weights)
    n_twins = len(join_duplicates(*modelled.cells(weights)))
    case.greedy(weights).check(children, heights, "rate1", n_twins)


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("n_columns", "noise", "offset"),
    [(1, 0, 0), (2, 0.01, 0), (3, 0, 1e6), (6, 0.1, 0), (21, 0, 0)],
)
def test_spatial_search_is_exact(n_columns, noise, offset, rng):
    points = rng.normal(size=(400, n_columns)) * rng.choice([0.01, 1, 5], (400, 1))
    points[::2] += offset  # So far apart that float32 cannot tell near neighbours
    tree = coalescent.fit(points, method="rate1", model=coalescent.Brownian(noise=noise))
    expected = brownian_rate1(points, noise)
    np.testing.assert_array_equal(tree.children, expected[:, :2])
    np.testing.assert_allclose(tree.heights, expected[:, 2], rtol=1e-5, atol=1e-12)


def assert_no_pair_was_missed(modelled, children, heights, true_rate):
    """Replay a tree, and solve for every pair that the screen may have skipped."""
    process, messages = modelled.leaves()
    n, terms = modelled.n_rows, pairs.workspace(process)
    born, died = np.append(np.zeros(n, int), np.arange(1, n)), np.zeros(2 * n - 1, int)
    for step, (left, right) in enumerate(children):
        merge(process, messages, left, right, n + step, heights[step])
        died[[left, right]] = step
    for node in range(2 * n - 2):
        for other in np.flatnonzero(died[:node] >= born[node]):
            last = min(died[node], died[other])
            rate = (n - last) * (n - last - 1) / 2 if true_rate else 1.0
            pair = pairs.compare(process, messages, node, other, terms)
            best = pairs.best_height(pair, terms, rate, 0.0)
            assert best >= heights[last] * (1 - 1e-6)


@pytest.mark.compiled
@pytest.mark.parametrize("seed", [*range(32), 126, 176, 260, 286])
def test_the_screen_misses_no_pair(seed):
    rng = np.random.default_rng(seed)
    true_rate = seed // 8 % 4 == 3
    noise = rng.choice([0.0, 1e-6, 0.02, 3.0])
    case = example(seed, 90, noise=noise, **list(KINDS.values())[seed % 8])
    case.variances *= rng.choice([1e-20, 1e-4, 1, 1, 1e4, 1e20])
    case.rates *= rng.choice([1e-9, 1e-2, 1, 1, 100, 1e6])
    if noise and rng.random() < 0.5:
        case.table.numeric.round(out=case.table.numeric)
    modelled = prepare(case.table, model=case.model)
    children, heights = rate1(modelled, true_rate=true_rate)
    assert np.isfinite(heights).all()
    assert_no_pair_was_missed(modelled, children, heights, true_rate)


@pytest.mark.parametrize("kind", ["numeric", "categorical", "mixed with gaps"])
@pytest.mark.parametrize("spread", [0.01, 100])
def test_maxprobs_bounds_miss_no_pair(kind, spread):
    case = example(6, 36, noise=1e-4, **KINDS[kind])
    case.variances *= spread
    case.rates *= spread**0.5
    tree = case.fit("maxprob")
    process, messages = tree.modelled.leaves()
    terms, alive, now = pairs.workspace(process), set(range(36)), 0.0
    for node, ((left, right), height) in enumerate(
        zip(tree.children, tree.heights, strict=True), 36
    ):
        rate, scores = len(alive) * (len(alive) - 1) / 2, []
        for one, other in itertools.combinations(alive, 2):
            pair = pairs.compare(process, messages, one, other, terms)
            best = pairs.best_height(pair, terms, rate, now)
            scores.append(pairs.log_z(pair, terms, best) - rate * best)
        chosen = merge(process, messages, left, right, node, height) - rate * height
        assert chosen == pytest.approx(max(scores))
        alive, now = alive - {left, right} | {node}, height


@pytest.mark.compiled
def test_threads_do_not_change_the_tree(monkeypatch):
    case = example(4, 700, **KINDS["mixed with gaps"])
    trees = []
    for threads in "13":
        monkeypatch.setenv("BAYTREE_NUM_THREADS", threads)
        trees += [
            case.fit().linkage,
            coalescent.fit(case.table.numeric[:150], method="maxprob").linkage,
        ]
    np.testing.assert_array_equal(trees[0], trees[2])
    np.testing.assert_array_equal(trees[1], trees[3])


@pytest.mark.parametrize("kind", KINDS)
def test_slopes_are_the_derivatives_of_log_z(kind):
    case = example(5, 4, noise=0.1, **KINDS[kind])
    process, messages = prepare(case.table, model=case.model).leaves()
    terms = pairs.workspace(process)
    merge(process, messages, 0, 2, 4, 0.3)
    pair = pairs.compare(process, messages, 4, 1, terms)
    below, at, above = (pairs.log_z(pair, terms, 0.5 + step) for step in (-1e-4, 0, 1e-4))
    assert at == pytest.approx(merge(process, messages, 4, 1, 5, 0.5))
    expected = (above - below) / 2e-4, (above - 2 * at + below) / 1e-8
    assert pairs.slopes(pair, terms, 0.2) == pytest.approx(expected, rel=1e-4, abs=1e-5)
