"""What the default tree gets right. Each part of its design has a table that needs it."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage, linkage
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from baytree import coalescent
from baytree.coalescent import linkages
from baytree.coalescent.default.building import default_merges
from baytree.coalescent.default.design import Design
from baytree.coalescent.default.points import Points
from baytree.coalescent.default.view import View
from baytree.coalescent.metrics import purity
from baytree.coalescent.model.preparation import prepare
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


def stacked(*groups):
    return np.vstack(groups), np.repeat(np.arange(len(groups)), [len(group) for group in groups])


def agreement(data, classes, **changes):
    """ARI at the true count, under a design with these changes."""
    modelled, rng = prepare(data, transform="auto"), np.random.default_rng(0)
    children = default_merges(modelled, rng=rng, design=Design(**changes))
    roots = linkages.roots(children, classes.max() + 1)
    return adjusted_rand_score(classes, linkages.clusters_under(children, roots))


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("size", "n_columns"),
    [(500, 1), (100, 2), (500, 10), (500, 50), (500, 200), (3000, 20), (20_000, 2)],
)
@pytest.mark.parametrize("in_line", [False, True])
def test_small_far_groups_are_the_top_of_the_tree(size, n_columns, in_line, rng):
    data, classes = stacked(*(rng.normal(size=(each, n_columns)) for each in (size, 10, 10)))
    data[classes == 1, 0] += 20
    data[classes == 2, 0 if in_line else -1] += 40 if in_line else -20
    np.testing.assert_array_equal(coalescent.fit(data).cut(3), classes)


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("size", "n_columns"),
    [(300, 50), (200, 100), (500, 100), (500, 200), (3000, 30), (8000, 50), (8000, 200)],
)
def test_far_groups_in_one_slanting_direction_stay_apart(size, n_columns, rng):
    data, classes = stacked(*(rng.normal(size=(each, n_columns)) for each in (size, 10, 10)))
    data += np.outer(classes, np.full(n_columns, 20 / np.sqrt(n_columns)))
    np.testing.assert_array_equal(coalescent.fit(data).cut(3), classes)


@pytest.mark.compiled
@pytest.mark.parametrize(("size", "n_columns"), [(300, 2), (300, 30), (9000, 5)])
def test_strays_do_not_use_up_the_clusters(size, n_columns, rng):
    data, classes = around(9 * np.eye(3, n_columns), size, rng)
    data[:6] = rng.uniform(-40, 40, (6, n_columns))
    assert adjusted_rand_score(classes[6:], coalescent.fit(data).cut(3)[6:]) > 0.98


@pytest.mark.compiled
@pytest.mark.parametrize("n_columns", [3, 5])
def test_strays_that_are_near_by_chance_are_not_a_group(n_columns, rng):
    for _ in range(6):
        data, classes = around(9 * np.eye(3, n_columns), 600, rng)
        data[:30] = rng.uniform(-30, 30, (30, n_columns))
        assert adjusted_rand_score(classes[30:], coalescent.fit(data).cut(3)[30:]) > 0.98


@pytest.mark.compiled
def test_many_strays_do_not_use_up_the_clusters_of_a_large_table(rng):
    data, classes = around(6 * np.eye(3, 5), 30_000, rng)
    data[:100] = rng.uniform(-30, 30, (100, 5))
    assert agreement(data, classes) > 0.98


@pytest.mark.compiled
@pytest.mark.parametrize("size", [300, 12_000])
def test_follows_curved_clusters(size, rng):
    turns, classes = np.linspace(2, 9, size), np.arange(size) % 2
    arms = turns * np.exp(1j * (turns + np.pi * classes))
    data = np.c_[arms.real, arms.imag] + 0.08 * rng.normal(size=(size, 2))
    np.testing.assert_array_equal(coalescent.fit(data).cut(2), classes)


def few_categories_among_many_numbers(rng):
    classes = np.arange(600) % 12
    numbers = 0.45 * rng.normal(size=(12, 60))[classes] + rng.normal(size=(600, 60))
    categories = {"a": pd.Categorical(classes % 3), "b": pd.Categorical(classes // 3)}
    return pd.DataFrame(numbers).assign(**categories), classes


def useful_columns_among_noise(rng):
    data, classes = around(5 * np.eye(6), 900, rng)
    return np.c_[data, rng.normal(size=(900, 30))], classes


def overlapping_blobs(rng):
    return around(0.4 * rng.normal(size=(4, 40)) + 3 * np.eye(4, 40), 600, rng)


def profiles_under_a_size_factor(rng):
    data, classes = around(np.eye(3).repeat(3, axis=1), 240, rng, spread=0.15)
    return data + 2 * rng.normal(size=(240, 1)), classes


def blobs_among_strays(rng):
    data, classes = around(9 * np.eye(3, 20), 300, rng)
    data[:6] = rng.uniform(-30, 30, (6, 20))
    return data, classes


def grades_beside_a_measurement(rng):
    grades, classes = around([[0, 0], [3, 3]], 1500, rng, spread=0.8)
    return np.c_[grades.round(), rng.normal(size=1500)], classes


def faint_blobs_in_many_columns(rng):
    return around(0.33 * rng.normal(size=(3, 80)), 300, rng)


def blobs_in_a_row(rng):
    return around(np.outer(np.arange(4), np.full(30, 1.5)), 300, rng)


def far_groups_in_a_row(rng):
    data, classes = stacked(*(rng.normal(size=(each, 10)) for each in (1000, 10, 10)))
    return data + np.outer(classes, np.full(10, 7.0)), classes


def far_groups_in_one_column(rng):
    data, classes = stacked(*(rng.normal(size=(each, 10)) for each in (500, 10, 10)))
    return data + np.outer(classes, 20 * np.eye(10)[0]), classes


def far_groups_in_much_noise(rng):
    data, classes = stacked(*(rng.normal(size=(each, 200)) for each in (2100, 10, 10)))
    return data + np.outer(classes, 20 * np.eye(200)[0]), classes


def three_rows_together(rng):
    sizes, centres = (100, 100, 3), [(0, 0), (5, 0), (3, 14)]
    return stacked(*(rng.normal(at, size=(n, 2)) for n, at in zip(sizes, centres, strict=True)))


def a_tight_group_inside_a_loose_one(rng):
    return stacked(rng.normal(size=(200, 15)), 2.5 * rng.normal(size=(200, 15)))


def groups_that_vary_in_other_columns(rng):
    spreads = np.repeat([0.25, 1], 4)
    return stacked(*(rng.normal(size=(300, 8)) * each for each in (spreads, spreads[::-1])))


def long_groups_side_by_side(rng):
    data, classes = around(np.outer(np.arange(3), [0, 0, 6]), 450, rng)
    return (data * [15, 15, 1]) @ np.linalg.qr(rng.normal(size=(3, 3)))[0], classes


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("table", "without"),
    [
        (few_categories_among_many_numbers, {"most_category_weight": 0}),
        (overlapping_blobs, {"mixture_weight": 0}),
        (overlapping_blobs, {"distance_power": 0}),
        (profiles_under_a_size_factor, {"learned_share": 0}),
        (blobs_in_a_row, {"lift": (0.2, 0)}),
        (far_groups_in_a_row, {"bulk_radius": 1e9}),
        (far_groups_in_one_column, {"clear_gap": np.inf}),
        (far_groups_in_much_noise, {"wide_gap": 1e30}),
        (blobs_among_strays, {"stranger": 1e30}),
        (grades_beside_a_measurement, {"grain": 0}),
        (grades_beside_a_measurement, {"rounding": 0}),
        (faint_blobs_in_many_columns, {"starts": ("draft",)}),
        (three_rows_together, {"smallest_group": 8}),
        (a_tight_group_inside_a_loose_one, {"sees_spread": False}),
        (groups_that_vary_in_other_columns, {"n_rounds": (3, 6, 0)}),
        (long_groups_side_by_side, {"starts": ("halves",)}),
    ],
)
def test_each_part_earns_its_place(table, without, rng):
    tables = [table(rng) for _ in range(3)]
    assert np.mean([agreement(*each) - agreement(*each, **without) for each in tables]) > 0.05


@pytest.mark.compiled
@pytest.mark.parametrize("without", [{"size_power": 0}, {"n_rounds": (0, 6, 2)}])
def test_a_few_odd_emails_are_kept_from_the_root(without, data_dir):
    frame = pd.read_csv(data_dir / "tables" / "spambase.csv.gz").iloc[::4]
    classes = frame.pop("spam").to_numpy()
    assert agreement(frame, classes) > agreement(frame, classes, **without) + 0.05


@pytest.mark.compiled
def test_few_languages_with_many_features_go_by_plain_distance(data_dir):
    frame = pd.read_csv(data_dir / "tables" / "wals_2008.csv.gz")
    frame = frame[(frame["family"] == "Indo-European") & (frame.iloc[:, 4:].count(axis=1) >= 40)]
    modelled = prepare(frame.iloc[:, 4:].to_numpy(float), categorical=True)
    doubting, trusting = (
        purity(default_merges(modelled, rng=np.random.default_rng(0), design=each), frame["genus"])
        for each in (Design(), Design(rows_per_axis=0))
    )
    assert doubting > trusting + 0.01


@pytest.mark.compiled
def test_a_category_that_cuts_across_the_groups_does_not_split_them(rng):
    data, classes = around(4.5 * np.eye(3, 4), 450, rng)
    frame = pd.DataFrame(data).assign(sex=rng.choice(list("fm"), 450))
    assert agreement(frame, classes) > 0.9 > agreement(frame, classes, grain=0, rounding=0.02)


@pytest.mark.compiled
@pytest.mark.parametrize(("weights", "column"), [([20, 1], 0), ([0.002, 1], 1), ([1, 0], 0)])
def test_weights_outlast_the_learned_metric(weights, column, rng):
    sides = rng.integers(2, size=(200, 2))
    tree = coalescent.fit(10 * sides + rng.normal(size=(200, 2)), weights=weights)
    assert adjusted_rand_score(sides[:, column], tree.cut(2)) == 1


@pytest.mark.compiled
def test_a_column_of_two_blurred_values_does_not_blot_out_the_others(rng):
    data, classes = around(10 * np.eye(3), 300, rng)
    sides = rng.integers(2, size=300)
    assert agreement(np.c_[data, sides + 1e-12 * rng.normal(size=300)], classes + 3 * sides) == 1


@pytest.mark.parametrize("note", ["number", "category"])
def test_a_column_of_weight_zero_changes_nothing(note, rng):
    data, classes = around(2 * np.eye(3), 60, rng)
    frame = pd.DataFrame(np.where(rng.random(data.shape) < 0.2, np.nan, data))
    frame["kind"] = rng.choice(["a", "b", None], 60)
    noted = frame.copy()
    noted.insert(0, "note", classes + rng.random(60) if note == "number" else classes.astype(str))
    found = coalescent.fit(noted, weights={"note": 0})
    np.testing.assert_array_equal(found.children, coalescent.fit(frame).children)


@pytest.mark.compiled
def test_the_seed_only_settles_ties_in_a_small_table(rng):
    data, _ = around(2 * np.eye(5, 50), 1200, rng)
    one, other = (coalescent.fit(data, rng=seed) for seed in (1, 2))
    np.testing.assert_array_equal(one.cut(15), other.cut(15))


def test_a_missing_category_is_guessed_from_rows_like_its_own():
    codes = (np.arange(60) % 3)[:, None].repeat(8, axis=1).astype(float)
    codes[0, 0] = np.nan
    points = Points(prepare(codes, categorical=True), np.arange(60), Design()).sample
    np.testing.assert_allclose(points[0], points[3], atol=0.1)


@pytest.mark.compiled
def test_categories_keep_their_share_beside_a_column_with_a_wide_gap(rng):
    frame, _ = few_categories_among_many_numbers(rng)
    gapped = frame.copy()
    gapped.loc[:39, 0] += 80
    plain, wide = (Points(prepare(each), np.arange(600), Design()) for each in (frame, gapped))
    assert 1 - wide.numeric_share > (1 - plain.numeric_share) / 2


def test_the_metric_favours_the_columns_in_which_neighbours_agree(rng):
    data, _ = useful_columns_among_noise(rng)
    data = (data - data.mean(axis=0)) / data.std(axis=0)
    spreads = View(data, np.zeros(36), Design()).of(data).var(axis=0)
    assert spreads[:6].min() > 1.1 * spreads[6:36].max()


@pytest.mark.compiled
def test_an_idle_category_does_not_outweigh_many_numbers(rng):
    data, classes = around(rng.normal(size=(3, 40)), 300, rng)
    frame = pd.DataFrame(data).assign(idle=rng.choice(list("ab"), 300))
    assert adjusted_rand_score(classes, coalescent.fit(frame).cut(3)) == 1


@pytest.mark.compiled
@pytest.mark.parametrize("kind", ["numbers", "gaps", "categories", "repeats", "all the same"])
def test_large_tables_of_every_kind(kind, rng):
    data, classes = around(4 * rng.normal(size=(5, 12)), 6000, rng)
    data = {
        "gaps": np.where(rng.random(data.shape) < 0.1, np.nan, data),
        "categories": rng.random((6000, 40)) < rng.choice([0.05, 0.95], (5, 40))[classes],
        "repeats": np.eye(5)[classes],
        "all the same": np.ones((6000, 2)),
    }.get(kind, data)
    tree = coalescent.fit(data)
    assert_whole(tree, 6000)
    assert kind == "all the same" or adjusted_rand_score(classes, tree.cut(5)) > 0.995


@pytest.mark.compiled
@pytest.mark.parametrize("size", [1500, 7000])
def test_threads_do_not_change_the_tree(size, monkeypatch, rng):
    data, trees = rng.normal(size=(size, 8)), []
    for threads in "13":
        monkeypatch.setenv("BAYTREE_NUM_THREADS", threads)
        trees.append(coalescent.fit(data).children)
    np.testing.assert_array_equal(*trees)


SEPARATE = {
    "plain blobs": [[0, 0], [12, 0], [0, 12], [12, 12], [6, 24]],
    "one column": [[0], [12], [25]],
    "on a line through the centre": np.outer(np.arange(4), np.full(60, 1.5)),
    "one at the centre": np.vstack([np.zeros(10), 12 * np.eye(10)]),
    "a millionth of the spread": [[0, 0], [12, 0], [1e7, 1e7]],
}


@pytest.mark.compiled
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
    assert adjusted_rand_score(classes[3:], coalescent.fit(data).cut(3)[3:]) == 1


def test_correlated_columns_make_up_for_gaps(rng):
    data, classes = around(np.outer(np.arange(4), np.full(10, 5.0)), 200, rng)
    data[rng.random(data.shape) < 0.3] = np.nan
    assert purity(coalescent.fit(data), classes) > 0.98


def test_units_do_not_matter_and_a_seed_gives_one_tree(rng):
    data, _ = around(3 * np.eye(5), 80, rng)
    tree = coalescent.fit(data)
    np.testing.assert_array_equal(coalescent.fit(data).linkage, tree.linkage)
    other = coalescent.fit(data * [1e-9, 1, 7, 1e12, 3] + [0, 100, 0, 0, -5])
    np.testing.assert_allclose(other.linkage, tree.linkage, rtol=1e-4)


@pytest.mark.compiled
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


@pytest.mark.parametrize("seed", range(3))
def test_a_row_with_no_numbers_joins_the_rows_of_its_category(seed):
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(3), 60)
    numbers = rng.normal(size=(180, 5)) + np.array([-8, 0, 8])[groups, None]
    numbers[[0, 179]] = np.nan
    rows = [[*row, "abc"[group]] for row, group in zip(numbers.tolist(), groups, strict=True)]
    clusters = coalescent.fit(rows).cut(3)
    assert len(set(zip(clusters, groups, strict=True))) == 3
