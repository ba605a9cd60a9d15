"""The fast parts of the default tree, against slow and obvious ones."""

import itertools

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import multivariate_normal
from threadpoolctl import threadpool_info, threadpool_limits

from baytree._core.blas import one_blas_thread
from baytree.coalescent.default import gaussian_borders, linking, ward, wide_gaps
from baytree.coalescent.default.cells import find_cells
from baytree.coalescent.default.design import Design
from baytree.coalescent.default.gaussian_borders import fit_mixture, halvings, quadratic_terms
from baytree.coalescent.default.graph import Groups, nearest, neighbour_graph
from baytree.coalescent.default.points import Points
from baytree.coalescent.linkages import children_of
from baytree.coalescent.model.preparation import prepare
from tests.oracles.coalescent import leaf_sets


def ignore(share):
    pass


@pytest.mark.parametrize("n_points", [2, 5, 200])
def test_nearest_neighbours_are_exact(n_points, rng):
    points = rng.normal(size=(n_points, 3)) + 1e6
    squares = cdist(points, points, "sqeuclidean")
    neighbours, found = nearest(points, 7)
    np.testing.assert_array_equal(neighbours, np.argsort(squares, axis=1)[:, 1:8])
    np.testing.assert_allclose(found, np.sort(squares, axis=1)[:, 1:8])


@pytest.mark.parametrize("dimension", [1, 2, 4])
def test_thickness_follows_the_dimension_filled(dimension, rng):
    points = 0.1 * rng.random((300, dimension)) @ np.eye(dimension, 6)
    graph, _ = neighbour_graph(Groups(points, np.ones(300), np.zeros(300)), Design())
    assert graph.thickness == pytest.approx(max(dimension - 1.7, 0), abs=0.5)


@pytest.mark.parametrize(("size", "sent"), [(1, 0.4), (2, 0.8), (3, 0.0)])
def test_a_far_point_is_tied_to_the_rest_unless_it_is_a_group(size, sent, rng):
    means = np.vstack([[5, 0], 0.1 * rng.normal(size=(50, 2))])
    graph, drawn = neighbour_graph(Groups(means, np.r_[size, np.ones(50)], np.zeros(51)), Design())
    assert graph.weights[0].sum() > sent if sent else graph.weights[0].sum() < 1e-30
    np.testing.assert_array_equal(drawn.means[0], means[graph.neighbours[0, 0] if sent else 0])


@pytest.mark.parametrize("rule", [linking.Rule(0.0), linking.Rule(3.0, 1.0, 2.0)])
def test_each_link_is_the_cheapest(rule, monkeypatch, rng):
    monkeypatch.setattr(linking, "_LAST_CLUSTERS", 5)
    size = 36
    points = rng.normal(size=(size, 2)) + 9 * rng.integers(2, size=(size, 2))
    groups = Groups(points, rng.integers(1, 5, size) * 1.0, rng.random(size))
    graph, _ = neighbour_graph(groups, Design(n_neighbours=6))
    shares = np.sqrt(rng.dirichlet(np.ones(3), size)).astype(np.float32)
    children = linking.link(groups, graph, rule, shares)

    weights = np.zeros((size, size))
    np.put_along_axis(weights, graph.neighbours, graph.weights + 1e-300, axis=1)
    weights += weights.T
    squares = cdist(points, points, "sqeuclidean") + groups.spreads + groups.spreads[:, None]
    rows, alive = [list(each) for each in leaf_sets(children)], set(range(size))

    def cost(one, other):
        block, (a, b) = (
            np.ix_(rows[one], rows[other]),
            (groups.sizes[rows[n]] for n in (one, other)),
        )
        if len(alive) > size // 6 and not weights[block].any():
            return np.inf
        distance, overlap = (
            np.average(each[block], weights=np.outer(a, b)) for each in (squares, shares @ shares.T)
        )
        distance += rule.mixture_weight * squares.mean() * (1 - overlap) ** 2
        pairs = a.sum() * b.sum()
        return (
            min(np.log(pairs / (weights[block].sum() + 1e-200)), 100 + 3 * np.log(distance))
            + rule.distance_power * np.log(distance)
            + rule.size_power * np.log(pairs / (a.sum() + b.sum()))
        )

    for node, pair in enumerate(children, size):
        assert cost(*pair) <= min(itertools.starmap(cost, itertools.combinations(alive, 2))) + 1e-5
        alive = alive - set(pair) | {node}


def test_a_gap_is_measured_along_the_line_between_the_means(rng):
    means, sizes = rng.normal(size=(12, 5)), rng.integers(1, 4, 12)
    members = rng.permutation(12)[:10]
    means[members[4:]] += 4
    left, right = (np.repeat(means[each], sizes[each], axis=0) for each in np.split(members, [4]))
    line = right.mean(axis=0) - left.mean(axis=0)
    chance = sum(side.var(axis=0, ddof=1).sum() / len(side) for side in (left, right))
    gap = (right @ line).min() - (left @ line).max() - chance
    expected = np.array([gap, (np.vstack([left, right]) @ line).std()]) / np.linalg.norm(line)
    groups = Groups(means, sizes * 1.0, np.zeros(12))
    np.testing.assert_allclose(wide_gaps._gap_and_deviation(groups, members, 4, 2.5), expected)
    assert wide_gaps._gap_and_deviation(groups, members, 4, len(left) + 0.5)[0] == 0


@pytest.mark.parametrize(("size", "gap", "moves"), [(3, 20, True), (2, 20, False), (3, 4, False)])
def test_only_a_wide_gap_between_groups_is_put_last(size, gap, moves):
    means = np.array([[100.0], [100 + gap], [0], [1], [3], [4]])
    groups = Groups(means, np.array([size, 9, 9, 9, 9, 9.0]), np.zeros(6))
    children = np.array([[0, 1], [2, 3], [4, 5], [7, 8], [6, 9]])
    moved = [[2, 3], [4, 5], [6, 7], [0, 1], [8, 9]]
    found = wide_gaps.widest_last(children, groups, Design(wide_gap=10))
    np.testing.assert_array_equal(found, moved if moves else children)


def mixture(points, sizes, rounding, start, **changes):
    terms = quadratic_terms(points)
    return fit_mixture(points, terms, sizes * 1.0, rounding, Design(**changes), (start, 0))


def test_a_round_with_own_shapes_is_a_step_of_em(rng):
    points, start = rng.normal(size=(90, 3)) @ rng.normal(size=(3, 3)), np.arange(90) % 3
    points[start == 1] += 2
    rounding, doubt, prior_rows = (
        0.1 * np.eye(3),
        0.05 + 0.95 * 3 / 25.5,
        gaussian_borders._PRIOR_ROWS,
    )
    own = [np.cov(points[start == each].T, bias=True) + rounding for each in range(3)]
    common = np.mean(own, axis=0)
    common = (1 - doubt) * common + doubt * common.trace() / 3 * np.eye(3)
    logs = []
    for cluster, shape in enumerate(own):
        width = (10 * np.linalg.solve(common, shape).trace() + prior_rows) / (30 + prior_rows)
        covariance = (30 * shape + 6 * width * common) / 36
        law = multivariate_normal(points[start == cluster].mean(axis=0), covariance)
        logs.append(law.logpdf(points) - np.linalg.solve(covariance, rounding).trace() / 2)
    found = mixture(points, np.ones(90), rounding, start, n_rounds=(0, 0, 1))
    np.testing.assert_allclose(found, softmax(logs, axis=0), atol=1e-3)


def test_the_widest_cluster_is_halved_across_its_length():
    points = np.array([[0, 0], [0, 1], [10, 0], [10, 3], [10, 4.0]])
    one, two, three = halvings(points, np.ones(5), 3)
    for clusters, expected in (one, "aaaaa"), (two, "aabbb"), (three, "aabcc"):
        assert len(set(zip(clusters, expected, strict=True))) == len(set(clusters))
        assert len(set(clusters)) == len(set(expected))


def test_a_columns_unit_leaves_out_clear_gaps_but_not_a_long_tail(rng):
    noise, far = rng.normal(size=300), np.repeat([0, 20, 50], [200, 90, 10])
    table = np.c_[noise + far, noise, rng.exponential(size=300)]
    points = Points(prepare(table), np.arange(300), Design()).sample
    np.testing.assert_allclose(points[:200].std(axis=0)[0], 1, atol=0.1)
    np.testing.assert_allclose(points.std(axis=0)[1:], 1, atol=0.1)


def test_a_mixture_mends_its_start(rng):
    classes = np.arange(300) % 3
    points = (np.array([[-6, 0], [0, 6], [6, -6]])[classes] + rng.normal(size=(300, 2))) * [1, 3]
    start = np.where(rng.random(300) < 0.25, rng.integers(3, size=300), classes)
    shares = mixture(points, np.ones(300), np.zeros((2, 2)), start)
    np.testing.assert_array_equal(shares.argmax(axis=0), classes)


def test_a_points_size_counts_as_copies_in_a_mixture(rng):
    points, sizes, start = rng.normal(size=(20, 3)), rng.integers(1, 4, 20), np.arange(20) % 2
    copies, rounding = np.repeat(np.arange(20), sizes), 0.1 * np.eye(3)
    expected = mixture(points[copies], np.ones(len(copies)), rounding, start[copies])
    found = mixture(points, sizes, rounding, start)
    np.testing.assert_allclose(
        found[:, copies], expected, atol=1e-4
    )  # The last rounds are float32.


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_small_cell_gets_wards_tree(kind, rng):
    points, cells = (
        (5 * rng.normal(size=(71, 3))).astype(kind),
        rng.permutation(np.arange(71) // 35),
    )
    children, nodes, groups = ward.join_cells(points, cells, ignore)
    clades = [{row} for row in range(71)]
    for left, right in children:
        clades.append(clades[left] | clades[right])
    for cell, node in enumerate(nodes):
        rows = np.flatnonzero(cells == cell)
        assert clades[node] == set(rows)
        np.testing.assert_allclose(groups.means[cell], points[rows].mean(axis=0), atol=1e-5)
        assert groups.spreads[cell] == pytest.approx(points[rows].var(axis=0).sum(), rel=1e-5)
        for clade in leaf_sets(linkage(points[rows], "ward")) if len(rows) > 1 else []:
            assert set(rows[list(clade)]) in clades


@pytest.mark.compiled
def test_a_large_cell_is_halved_without_parting_equal_rows(rng):
    kinds = rng.permutation(np.append(np.arange(900) % 300, np.zeros(400, int)))
    children, _, _ = ward.join_cells(rng.normal(size=(300, 4))[kinds], 0 * kinds, ignore)
    clades = leaf_sets(children_of(children))
    assert all(set(np.flatnonzero(kinds == kind)) in clades for kind in range(300))


def test_cells_part_many_clusters_and_those_that_a_sample_misses(rng):
    classes = np.append(np.arange(3000) % 20, [20, 21])
    points = 100 * rng.normal(size=(22, 5))[classes] + rng.normal(size=(3002, 5))
    cells = find_cells(points, rng, Design(n_cells=48, n_far_cells=2), ignore)
    assert len(set(zip(cells, classes, strict=True))) == cells.max() + 1 <= 48 + 3 * 2


@pytest.mark.compiled
def test_no_cell_holds_two_far_groups_in_many_dimensions(rng):
    classes = np.repeat(np.arange(3), [1200, 6, 6])
    for _ in range(12):
        points = rng.normal(size=(len(classes), 200))
        points[:, 0] += 20 * classes
        cells = find_cells(points, rng, Design(n_cells=96, n_far_cells=8), ignore)
        assert not set(cells[classes == 1]) & set(cells[classes == 2])


def test_blas_gets_its_threads_back_from_the_last_to_leave():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before, first, second = counts(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert not before or 1 in counts()
        second.__exit__(None, None, None)
        assert counts() == before
