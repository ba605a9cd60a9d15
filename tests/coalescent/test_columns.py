"""Transforms and weights of columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import baytree
from baytree import InputError, coalescent
from baytree.coalescent.columns import choosing
from baytree.coalescent.columns.curves import Bends, Fences
from baytree.coalescent.model.preparation import prepare
from baytree.coalescent.tree import complete
from tests.oracles.coalescent_tables import KINDS, example

GRADES = ["poor", "fair", "good", "fine"]


def treatments(data):
    modelled = prepare(data, transform="auto")
    return modelled.transform.treatments(modelled.given)


def every_kind(rng, n=200):
    level = rng.normal(size=n)
    grades = np.digitize(level + 0.3 * rng.normal(size=n), [-0.7, 0, 0.7])
    return pd.DataFrame(
        {
            "plain": level + 0.3 * rng.normal(size=n),
            "flag": (level + rng.normal(size=n) > 0) * 1.0,
            "dose": np.exp(1.5 * level + 0.3 * rng.normal(size=n)),
            "grade": pd.Categorical.from_codes(grades, GRADES, ordered=True),
            "mark": 100 - np.exp(level + 0.3 * rng.normal(size=n)),
            "share": rng.beta(0.3, 0.3, n),
            "colour": rng.choice(["red", "blue"], n),
            "count": rng.poisson(np.exp(1.5 + 1.2 * level)),
        }
    )


@pytest.mark.parametrize(("low", "high"), [(30.0, 0.0), (0.0, 200.0), (50.0, 80.0)])
def test_a_bend_is_one_to_one_with_the_slope_that_it_claims(low, high):
    bend = Bends(*map(np.array, ([0], [2.0], [5.0], [low], [high])))
    cells = np.linspace(-3.01, 12, 200)[:, None]
    bent, slopes = bend.forward(cells)
    np.testing.assert_allclose(bend.backward(bent), cells, atol=1e-9)
    np.testing.assert_allclose((bend.forward(cells + 1e-7)[0] - bent) / 1e-7, slopes, rtol=1e-4)


def test_a_fence_has_the_slope_that_it_claims():
    fence = Fences(*map(np.array, ([0], [-1.0], [2.0], [0.5])))
    cells = np.linspace(-30.01, 30, 200)[:, None]
    drawn, slopes = fence.forward(cells)
    np.testing.assert_allclose((fence.forward(cells + 1e-7)[0] - drawn) / 1e-7, slopes, rtol=1e-4)


def test_the_score_of_plain_groups_is_their_likelihood(rng):
    groups = [rng.normal(centre, 1, size) for centre, size in [(0, 30), (40, 20), (90, 14)]]
    variance = sum(len(group) * group.var() for group in groups) / 64
    shares = np.array([30, 20, 14]) / 64
    expected = -np.log(variance) / 2 + shares @ np.log(shares) - 2 * 0.3
    assert choosing._grouped_score(np.sort(np.hstack(groups)), 0.3) == pytest.approx(expected)


def test_each_column_is_treated_as_what_it_is(rng):
    data = every_kind(rng)
    assert list(treatments(data).values()) == [
        *("numeric", "two-valued", "log", "ordered", "mirrored log", "logit", "categorical", "log")
    ]
    for options in {"transform": None}, {"model": coalescent.Brownian(noise=0.1)}:
        tree = coalescent.fit(data[:40], method="rate1", **options)
        assert tree.treatments == tree.table.columns
        assert tree.modelled.table is tree.table


def test_groups_and_shapes_are_left_alone(rng):
    tables = [
        rng.normal(size=(520, 9)) + np.repeat([0, 20, 40], [500, 10, 10])[:, None],
        rng.normal(size=(520, 9)) + np.repeat([0, 2000], [510, 10])[:, None],
        rng.normal(size=(400, 9)) + np.repeat([0, 8], [340, 60])[:, None],
        rng.normal(size=(520, 30)) + np.outer(np.arange(520) < 10, np.linspace(0, 20, 30)),
        rng.random((500, 9)),
        make_blobs(3000, 20, centers=30, random_state=0)[0],
        make_moons(500, noise=0.05, random_state=0)[0],
        make_circles(500, noise=0.05, factor=0.5, random_state=0)[0],
    ]
    for table in tables:
        modelled = prepare(table, transform="auto")
        assert modelled.table is modelled.given


@pytest.mark.compiled
def test_counts_cluster_by_their_ratios(rng):
    groups = np.arange(150) % 3
    means = rng.lognormal(5, 1.5, (150, 1)) * 4.0 ** (np.arange(9) // 3 == groups[:, None])
    logs = np.log1p(counts := rng.poisson(means))
    on_logs = coalescent.fit(logs, transform=None).cut(3)
    found = coalescent.fit(counts).cut(3)
    assert adjusted_rand_score(groups, found) > adjusted_rand_score(groups, on_logs) - 0.05


@pytest.mark.compiled
def test_one_skewed_population_is_one_cluster(rng):
    assert not coalescent.fit(rng.lognormal(size=(300, 3))).cut().any()


def test_units_and_origins_do_not_matter(rng):
    data = rng.lognormal(size=(80, 2))
    plain, moved = (prepare(x, transform="auto") for x in (data, [-1e-90, 1e90] * (data + 7)))
    one, other = (each.standardise(each.table.numeric) for each in (plain, moved))
    np.testing.assert_allclose(one * [-1, 1], other, atol=1e-6)


@pytest.mark.parametrize("fit", [coalescent.fit, coalescent.bhc, coalescent.sample])
def test_likelihoods_include_the_change_of_variables(fit, rng):
    data = rng.lognormal(0, 2, size=(24, 2))
    data[3, 1] = np.nan
    options = {"method": "priorprior", "n_particles": 20} if fit is coalescent.sample else {}
    result = fit(data, **options)
    transform = result.modelled.transform
    assert len(transform.bends.columns) == 2
    bent, near = (transform.curved(baytree.io.as_table(x))[0] for x in (data, data * (1 + 1e-7)))
    jacobian = np.nansum(np.log((near - bent) / (1e-7 * data)))
    name = "log_likelihood" if fit is coalescent.fit else "log_evidence"
    plain = getattr(fit(bent, transform=None, **options), name)
    assert getattr(result, name) == pytest.approx(plain + jacobian, abs=1e-3)


@pytest.mark.compiled
def test_the_predictive_law_of_transformed_columns_sums_to_one(rng):
    tree = coalescent.fit(np.column_stack([rng.lognormal(size=60), rng.random(60) < 0.3]))
    assert list(tree.treatments.values()) == ["log", "two-valued"]
    grid = 0.05 * np.sinh(np.linspace(-8, 14, 8000))
    densities = [np.exp(tree.place(np.c_[grid, 0 * grid + flag]).log_density) for flag in (0, 1)]
    assert np.trapezoid(sum(densities), grid) == pytest.approx(1, abs=2e-3)


def test_a_transformed_tree_is_saved_whole_and_its_model_can_be_given(rng, tmp_path):
    data = every_kind(rng, 60)
    data.loc[0, "plain"], data.loc[1, ["dose", "flag", "grade"]] = 9999, np.nan
    tree = coalescent.fit(data, weights={"dose": 2})
    tree.save(tmp_path / "tree")
    tree.missing_cells().save(tmp_path / "gaps")
    loaded = baytree.load(tmp_path / "tree")
    assert (loaded.log_likelihood, loaded.notes) == (tree.log_likelihood, tree.notes)
    assert list(baytree.load(tmp_path / "gaps")) == list(loaded.missing_cells())
    assert np.isfinite(coalescent.fit(data, model=tree.model, method="rate1").log_likelihood)


def test_traits_are_judged_on_the_models_scale_and_given_in_the_datas(rng):
    groups = np.arange(100) // 50
    data = pd.DataFrame({"dose": np.exp(2 * groups + rng.normal(size=100)), "flag": groups})
    flag, dose = coalescent.fit(data, weights={"flag": 50}).describe(2)[1].traits
    assert str(flag) == "flag is 1 (100%, against 50% overall)"
    assert dose.value == pytest.approx(np.exp(np.log(data["dose"][50:]).mean()), rel=0.15)


def test_codes_and_wild_cells_get_a_note(rng):
    data = pd.DataFrame({"order": rng.integers(1, 7, 60), "age": rng.normal(40, 9, 60).round()})
    data.loc[5, "age"] = 999
    wild, codes = coalescent.fit(data).notes
    assert wild.startswith("1 wild cell, in 'age',")
    assert codes.startswith("the small whole numbers in 'order' are")
    assert coalescent.fit(data.drop(5), categorical=["order"]).notes == ()


@pytest.mark.parametrize("kind", ["numeric", "mixed with gaps"])
def test_weight_two_is_a_repeated_column_and_zero_an_absent_one(kind):
    table = example(3, 12, **KINDS[kind]).table
    codes = np.where(table.codes < 0, None, table.codes.astype(str))
    data = pd.concat([pd.DataFrame(table.numeric), pd.DataFrame(codes)], axis=1, ignore_index=True)
    weights = np.resize([2, 0, 1], data.shape[1])
    repeated = data.iloc[:, np.repeat(data.columns, weights)].set_axis(range(weights.sum()), axis=1)
    one, other = coalescent.bhc(data, weights=weights), coalescent.bhc(repeated)
    assert one.log_evidence == pytest.approx(other.log_evidence)
    one = coalescent.fit(data, weights=weights, method="rate1")
    other = coalescent.fit(repeated, method="rate1")
    np.testing.assert_allclose(one.linkage, other.linkage, atol=1e-6)
    assert one.log_likelihood == pytest.approx(other.log_likelihood, abs=1e-3)
    learn = ["scalar", "rate", "noise"]
    one, other = (complete(each.modelled, one.linkage, "", learn=learn) for each in (one, other))
    np.testing.assert_allclose(one.heights, other.heights, rtol=1e-3)
    densities = one.place(data).log_density, other.place(repeated).log_density
    np.testing.assert_allclose(*densities, atol=0.05)


@pytest.mark.parametrize("method", ["auto", "rate1"])
def test_weights_decide_which_columns_split_the_rows(method, rng):
    sides = np.column_stack([np.arange(80) % 2, np.arange(80) // 40])
    data = pd.DataFrame(8 * sides + rng.normal(size=(80, 2)), columns=["x", "y"])
    for weights, column in ({"x": 20}, 0), ({"x": 0}, 1), ([0.05, 1], 1):
        found = coalescent.fit(data, weights=weights, method=method).cut(2)
        np.testing.assert_array_equal(found, sides[:, column])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transform": "log"}, "transform must be 'auto' or None"),
        ({"weights": {"z": 2}}, "weights: .*'z'"),
        ({"weights": {"x": -1}}, "weight of column 'x' must be from 0"),
        ({"weights": [1, np.nan]}, "weight of column 'y' must be from 0"),
        ({"weights": [1, 2, 3]}, "one for each of the 2"),
        ({"weights": [0, 0]}, "has weight 0"),
        ({"weights": {"x": 2}, "ignore": ["x"]}, "'x' has a weight, but is read as ignored"),
        ({"weights": [1, 2], "learn": "full"}, "with a full covariance"),
    ],
)
def test_bad_options_are_named(options, message, rng):
    with pytest.raises(InputError, match=message):
        coalescent.fit(pd.DataFrame(rng.normal(size=(9, 2)), columns=["x", "y"]), **options)
