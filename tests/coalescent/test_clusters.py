import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import cut_tree, leaves_list

from baytree import InputError, coalescent


def test_cuts_and_leaf_order_are_scipys(rng):
    tree = coalescent.fit(rng.normal(size=(30, 2)), method="rate1").refit()
    np.testing.assert_array_equal(tree.leaf_order, leaves_list(tree.linkage))
    for k in (1, 2, 7, 29):
        np.testing.assert_array_equal(tree.cut(k), cut_tree(tree.linkage, k).ravel())
    np.testing.assert_array_equal(tree.cut(30), np.arange(30))
    with pytest.raises(InputError, match="30 rows cannot make 31 clusters"):
        tree.cut(31)


@pytest.mark.parametrize(
    ("k", "n_columns", "size"), [(1, 3, 300), (2, 1, 15), (5, 2, 100), (4, 60, 10)]
)
def test_the_suggested_cut_finds_blobs(k, n_columns, size, rng):
    centres = 15 * np.arange(k)[:, None] * rng.choice([-1, 1], (k, n_columns))
    data = centres.repeat(size, axis=0) + rng.normal(size=(k * size, n_columns))
    np.testing.assert_array_equal(
        coalescent.fit(data, method="rate1").cut(), np.arange(k).repeat(size)
    )


@pytest.mark.compiled
def test_the_suggested_cut_leaves_rings_whole(rng):
    rings = np.arange(600) % 2
    points = (1 + rings) * np.exp(1j * np.linspace(0, 2 * np.pi, 600))
    data = np.c_[points.real, points.imag] + 0.05 * rng.normal(size=(600, 2))
    np.testing.assert_array_equal(coalescent.fit(data).cut(), rings)


def test_correlation_and_rounding_make_no_clusters(rng):
    data = rng.normal(size=(400, 3)) @ rng.normal(size=(3, 3))
    assert not coalescent.fit(data, method="rate1").cut().any()
    assert not coalescent.fit(rng.normal(size=(400, 2)).round(), method="rate1").cut().any()


@pytest.mark.compiled
@pytest.mark.parametrize("kind", ["numbers", "letters"])
@pytest.mark.parametrize(("shape", "gaps"), [((5, 60), 0), ((30, 300), 0), ((200, 10), 0.5)])
def test_wide_or_gappy_noise_is_one_cluster(kind, shape, gaps, rng):
    data = rng.normal(size=shape) if kind == "numbers" else rng.choice(list("acgt"), shape)
    data = np.where(rng.random(shape) < gaps, None, data)
    assert not coalescent.fit(data, method="rate1").cut().any()


@pytest.mark.compiled
@pytest.mark.parametrize("categorical", [False, True])
def test_groups_are_found_among_many_idle_columns(categorical, rng):
    groups, data = np.arange(30) % 3, rng.normal(size=(30, 400))
    data[:, :100] += 4 * rng.normal(size=(3, 100))[groups]
    tree = coalescent.fit(data > 0 if categorical else data, method="rate1")
    np.testing.assert_array_equal(tree.cut(), groups)


@pytest.mark.compiled
def test_correlation_with_gaps_makes_no_clusters(rng):
    data = rng.normal(size=(300, 1)) + 0.3 * rng.normal(size=(300, 5))
    data[rng.random(data.shape) < 0.2] = np.nan
    assert not coalescent.fit(data, method="rate1").cut().any()


def test_the_suggested_cut_finds_categorical_groups(rng):
    codes = rng.integers(4, size=(3, 30)).repeat(20, axis=0)
    codes = np.where(rng.random(codes.shape) < 0.1, rng.integers(4, size=codes.shape), codes)
    tree = coalescent.fit(codes, method="rate1", categorical=True)
    np.testing.assert_array_equal(tree.cut(), np.arange(3).repeat(20))


def test_traits_are_the_columns_that_correlate_with_membership(rng):
    member = np.arange(60) < 20
    data = pd.DataFrame(
        rng.normal(size=(60, 3)) + np.outer(member, [0, -30, 8]), columns=list("xyz")
    )
    data["kind"] = np.where(np.arange(60) < 26, "near", "far")
    data["same"] = 1.0
    first, _ = coalescent.fit(data, method="rate1").describe(2, top=9)
    np.testing.assert_array_equal(first.rows, np.arange(20))
    assert [trait.column for trait in first.traits] == ["y", "z", "kind", "x"]
    for trait in first.traits:
        cells = data[trait.column] if trait.share is None else data[trait.column] == trait.value
        assert trait.score == pytest.approx(np.corrcoef(cells, member)[0, 1] ** 2)
    assert str(first.traits[0]).startswith("y is low")
    assert str(first.traits[2]) == "kind is near (100%, against 43% overall)"


def test_a_column_of_two_cells_sets_no_cluster_apart():
    rng, group = np.random.default_rng(0), np.arange(100) % 2
    cells = rng.normal(size=(100, 3)) + np.outer(group, [1, 6, 6])
    cells[2:, 0] = np.nan
    for cluster in coalescent.fit(cells, method="rate1").describe(2):
        assert {trait.column for trait in cluster.traits[:2]} == {1, 2}
