"""The default method and its parts."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn import datasets

from baytree import coalescent
from baytree.coalescent.default import building
from baytree.coalescent.default.averaging import add_at_ancestors, average_link
from baytree.coalescent.default.groups import Groups
from baytree.coalescent.default.mixtures import fit_mixture
from baytree.coalescent.default.neighbours import neighbour_ranks, walk_distances
from baytree.coalescent.linkages import children_of
from baytree.coalescent.metrics import purity
from tests.oracles.coalescent import leaf_sets
from tests.oracles.coalescent_tables import KINDS, example


def around(centres, size, rng, spread=1.0):
    centres = np.asarray(centres, float)
    classes = rng.permutation(np.arange(size) % len(centres))
    return centres[classes] + spread * rng.normal(size=(size, centres.shape[1])), classes


def best_everyday_purity(data, classes):
    points = (data - data.mean(axis=0)) / data.std(axis=0)
    trees = (
        linkage(points, "average"),
        linkage(points, "ward"),
        linkage(points, "average", "cosine"),
    )
    return max(purity(tree, classes) for tree in trees)


def assert_whole(tree, n_rows):
    assert tree.linkage.shape == (n_rows - 1, 4)
    assert is_valid_linkage(tree.linkage)
    assert is_monotonic(tree.linkage)
    assert np.isfinite([tree.log_likelihood, tree.log_prior]).all()


@pytest.mark.parametrize("n_items", [2, 3, 60])
def test_average_link_of_weighted_items_is_scipys_of_repeated_ones(n_items, rng):
    points, sizes = rng.normal(size=(n_items, 3)), rng.integers(1, 4, n_items)
    owners = np.repeat(np.arange(n_items), sizes)
    expected = leaf_sets(linkage(points[owners], "average"))[1 - n_items :]
    found = leaf_sets(average_link(squareform(pdist(points)), sizes))[n_items:]
    assert found == [set(owners[list(rows)]) for rows in expected]


def test_average_link_makes_a_tree_of_ties(rng):
    distances = squareform(rng.integers(3, size=780) / 3).astype(np.float32)
    sizes = rng.integers(1, 9, 40)
    children = average_link(distances.copy(), sizes)
    sets, apart = [list(rows) for rows in leaf_sets(children)], set(range(40))

    def mean(one, other):
        weights = np.outer(sizes[sets[one]], sizes[sets[other]])
        return np.average(distances[np.ix_(sets[one], sets[other])], weights=weights)

    for node, pair in enumerate(children, 40):
        assert mean(*pair) <= min(itertools.starmap(mean, itertools.combinations(apart, 2))) + 1e-6
        apart = apart - set(pair) | {node}
    assert apart == {78}


def test_each_pair_gets_the_value_of_its_first_common_merge(rng):
    children, values = children_of(coalescent.draw_tree(12, rng=rng)), rng.normal(size=11)
    totals, clades = np.ones((12, 12)), leaf_sets(children)[12:]
    add_at_ancestors(totals, children, values)
    for pair in itertools.permutations(range(12), 2):
        assert totals[pair] == 1 + values[[set(pair) <= clade for clade in clades].index(True)]


def test_groups_are_the_means_of_the_subtrees_made_so_far(rng):
    points = rng.normal(size=(30, 2))
    groups = Groups(points, rng)
    for n_merges in (0, 7, 15):
        groups.merge(children_of(coalescent.draw_tree(len(groups), rng=rng))[:n_merges])
    sets = [{row} for row in range(30)]
    for left, right in groups.children:
        sets.append(sets[left] | sets[right])
    roots = [list(rows) for node, rows in enumerate(sets) if node not in groups.children]
    expected = sorted((*points[rows].mean(axis=0), len(rows)) for rows in roots)
    np.testing.assert_allclose(sorted(map(tuple, np.c_[groups.points, groups.sizes])), expected)


def test_walks_are_powers_of_the_neighbour_graph(rng):
    distances = squareform(pdist(rng.normal(size=(25, 2))))
    weights = np.exp(-(distances[:, None, :] < distances[:, :, None]).sum(axis=2) / 3)
    weights += weights.T
    step = weights / np.sqrt(np.outer(weights.sum(axis=1), weights.sum(axis=1)))
    each = [pdist(np.linalg.matrix_power(step, power), "cosine") for power in (1, 2, 4)]
    found = walk_distances(neighbour_ranks(distances), reach=3, n_doublings=3)
    np.testing.assert_allclose(found, squareform(np.mean(each, axis=0)), atol=1e-12)


def test_a_mixture_mends_its_start_and_scores_the_true_count_best(rng):
    points, classes = around([[-6, 0], [0, 6], [6, -6]], 300, rng)
    start = np.where(rng.random(300) < 0.25, rng.integers(3, size=300), classes)
    starts = start % 2, start, start + 3 * rng.integers(2, size=300)
    fits = [fit_mixture(points, each, np.zeros((2, 2)), learn_shape=True) for each in starts]
    assert (fits[1].memberships.argmax(axis=0) == classes).all()
    assert fits[1].score > max(fits[0].score, fits[2].score)


SEPARATE = {
    "plain blobs": [[0, 0], [12, 0], [0, 12], [12, 12], [6, 24]],
    "one column": [[0], [12], [25]],
    "on a line through the centre": np.outer(np.arange(4), np.full(60, 1.5)),
    "one at the centre": np.vstack([np.zeros(10), 12 * np.eye(10)]),
    "a millionth of the spread": [[0, 0], [12, 0], [1e7, 1e7]],
}


@pytest.mark.parametrize("name", SEPARATE)
def test_separates_blobs(name, rng):
    data, classes = around(SEPARATE[name], 210, rng)
    tree = coalescent.fit(data)
    assert purity(tree, classes) == 1
    if "millionth" not in name:
        assert len(set(zip(tree.cut(classes.max() + 1), classes, strict=True))) == classes.max() + 1


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine])
def test_beats_the_everyday_linkages(load):
    data, classes = load(return_X_y=True)
    assert purity(coalescent.fit(data), classes) > best_everyday_purity(data, classes)


@pytest.mark.parametrize("wild", [[1e5], [-999, 9999, 1e12]])
def test_a_few_wild_cells_do_not_flatten_their_column(wild, rng):
    data, classes = around([[0, 0], [12, 0], [0, 12]], 180, rng)
    data[: len(wild), 0], data[-1, 0], classes[-1] = wild, np.nan, 2
    data[-1, 1] = 12
    clades = leaf_sets(coalescent.fit(data).linkage)
    for kind in range(3):
        assert {row for row in range(len(wild), 180) if classes[row] == kind} in clades


def test_correlated_columns_make_up_for_gaps(rng):
    data, classes = around(np.outer(np.arange(4), np.full(10, 5.0)), 200, rng)
    data[rng.random(data.shape) < 0.3] = np.nan
    assert purity(coalescent.fit(data), classes) > 0.98


def test_a_large_table_keeps_its_rare_cluster(monkeypatch, rng):
    monkeypatch.setattr(building, "_MOST_JUDGED", 300)
    monkeypatch.setattr(building, "_GROUPS_OF_A_LARGE_TABLE", 100)
    data, classes = around(12 * np.eye(6)[:3], 2000, rng)
    data[:3, -1], classes[:3] = data[:3, -1] + 50, 3
    tree = coalescent.fit(np.vstack([data, data[:50]]))
    assert_whole(tree, 2050)
    assert purity(tree, np.append(classes, classes[:50])) > 0.99
    assert {0, 1, 2, 2000, 2001, 2002} in leaf_sets(tree.linkage)


def test_units_do_not_matter_and_a_seed_gives_one_tree(rng):
    data, _ = around(3 * np.eye(5), 80, rng)
    tree = coalescent.fit(data)
    np.testing.assert_array_equal(coalescent.fit(data).linkage, tree.linkage)
    other = coalescent.fit(data * [1e-9, 1, 7, 1e12, 3] + [0, 100, 0, 0, -5])
    np.testing.assert_allclose(other.linkage, tree.linkage, rtol=1e-4)


def test_the_order_of_rows_does_not_settle_ties():
    tree = coalescent.fit(np.eye(120), scale="shared")
    assert purity(tree, np.arange(120) // 30) < 0.4


@pytest.mark.parametrize("kind", KINDS)
def test_a_given_model_is_kept_and_gives_the_likelihood(kind):
    case = example(0, 25, **KINDS[kind], noise=0.05)
    tree = case.fit("auto")
    assert_whole(tree, 25)
    assert tree.log_likelihood == pytest.approx(case.log_likelihood(tree.linkage))


AWKWARD = {
    "two rows": [[0.0], [1.0]],
    "three rows": [[0.0, 1.0], [1.0, 0.0], [5.0, 5.0]],
    "all the same": np.ones((7, 3)),
    "two kinds of row": np.repeat([[0.0, 1.0], [1.0, 5.0]], 20, axis=0),
    "all but one the same": np.eye(50)[:, :1],
    "far wider than long": np.random.default_rng(0).normal(size=(5, 300)),
    "one column many times": np.tile(np.arange(30.0)[:, None] ** 2, 50),
    "empty rows and a column": [[np.nan] * 3] * 2
    + [[1, 2, np.nan], [3, 5, np.nan], [4, 4, np.nan]],
    "differing only in gaps": pd.DataFrame(
        {"a": ["x", None, "x", None], "b": ["y", "y", None, None]}
    ),
    "no cell shared": np.where(np.eye(6).repeat(2, axis=0), np.arange(12.0)[:, None], np.nan),
    "huge and tiny": np.random.default_rng(0).normal(size=(20, 2)) * [1e300, 1e-300],
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables(name):
    assert_whole(coalescent.fit(AWKWARD[name]), len(AWKWARD[name]))


def test_progress_rises(rng):
    shares = []
    coalescent.fit(rng.normal(size=(30, 2)), progress=lambda task, share: shares.append(share))
    assert shares == sorted(shares)
    assert 0 < shares[0] < shares[-1] <= 1
