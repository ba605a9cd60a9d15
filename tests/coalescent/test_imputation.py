import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_wine
from sklearn.impute import KNNImputer

from baytree import InputError, coalescent
from baytree.coalescent.imputation import folds
from baytree.coalescent.imputation.gaussian_fill import regress
from tests.oracles import coalescent as oracle
from tests.oracles.coalescent_tables import KINDS, example


def clamped_posterior(case, linkage, column, node):
    arguments = case.table.codes[:, column], case.rates[column], case.equilibria[column], case.noise
    states = range(len(case.equilibria[column]))
    joint = np.array([oracle.pruning_likelihood(linkage, *arguments, (node, s)) for s in states])
    return joint / joint.sum()


@pytest.mark.parametrize("noise", [0.0, 0.2])
@pytest.mark.parametrize("kind", ["numeric", "numeric with gaps", "mixed with gaps"])
def test_exact_posteriors_of_gaps_and_ancestors(kind, noise):
    case = example(0, 7, noise=noise, **KINDS[kind])
    tree = case.fit().refit()
    parts = tree.missing_cells().predictions, tree.ancestors()
    covariance = np.diag(case.variances)
    means, variances = oracle.gaussian_posterior(
        tree.linkage, case.table.numeric, covariance, noise
    )
    np.testing.assert_allclose(np.vstack([part.means for part in parts]), means, atol=1e-8)
    np.testing.assert_allclose(
        np.vstack([part.deviations for part in parts]) ** 2, variances, atol=1e-8
    )
    for column, name in enumerate(case.table.categorical_names):
        expected = [clamped_posterior(case, tree.linkage, column, node) for node in range(13)]
        found = np.vstack([part.probabilities[name] for part in parts])
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_given_full_covariance_is_exact_for_one_row_with_gaps(rng):
    covariance = np.array([[2.0, 0.9, -0.3], [0.9, 1.0, 0.2], [-0.3, 0.2, 0.5]])
    data = rng.normal(size=(8, 3))
    data[3, :2] = np.nan
    tree = coalescent.fit(data, model=coalescent.Brownian(covariance, 0.1))
    means, variances = oracle.gaussian_posterior(tree.linkage, data, covariance, 0.1)
    found = tree.missing_cells().predictions
    np.testing.assert_allclose(found.means, means[:8], atol=1e-8)
    np.testing.assert_allclose(found.deviations**2, variances[:8], atol=1e-8)


def test_regression_is_the_gaussian_conditional(rng):
    covariance = np.cov(rng.normal(size=(5, 9)))
    values, missing = rng.normal(size=(2, 30, 5)), rng.random((30, 5)) < 0.4
    means, variances = regress(covariance, missing, values)
    for row, gap in enumerate(missing):
        slopes = np.linalg.solve(covariance[~gap][:, ~gap], covariance[~gap][:, gap])
        np.testing.assert_allclose(means[:, row, gap], values[:, row, ~gap] @ slopes, atol=1e-9)
        left = covariance[gap][:, gap] - covariance[gap][:, ~gap] @ slopes
        np.testing.assert_allclose(variances[row, gap], np.diag(left))


def with_gaps(data, rng):
    hidden = rng.random(data.shape) < 0.15
    return np.where(hidden, np.nan, data), hidden


def test_default_beats_nearest_neighbours_on_wine(rng):
    truth = load_wine().data
    truth = (truth - truth.mean(axis=0)) / truth.std(axis=0)
    data, hidden = with_gaps(truth, rng)
    filled = coalescent.fit(data).impute()
    np.testing.assert_array_equal(filled[~hidden], truth[~hidden])
    assert np.linalg.norm(filled - truth) < np.linalg.norm(KNNImputer().fit_transform(data) - truth)


@pytest.mark.parametrize("most_sites", [3000, 100])
def test_curves_and_correlations_are_both_used_and_intervals_cover(most_sites, rng, monkeypatch):
    monkeypatch.setattr(folds, "_MOST_SITES", most_sites)
    angles = rng.uniform(0, 2 * np.pi, (1200, 1))
    curve = np.hstack([np.sin(angles * [1, 2, 3]), np.cos(angles * [1, 2, 3])])
    for truth in curve, rng.normal(size=(1200, 4)) @ rng.normal(size=(4, 12)) / 3:
        truth = truth + rng.normal(0, 0.1, truth.shape)
        data, hidden = with_gaps(truth, rng)
        found = coalescent.fit(data, method="rate1").missing_cells().predictions
        rival = KNNImputer().fit_transform(data)
        assert np.linalg.norm(found.means - truth) < np.linalg.norm(rival - truth)
        low, high = found.interval(0.9)
        assert np.mean(((low < truth) & (truth < high))[hidden]) == pytest.approx(0.9, abs=0.04)


def frame():
    return pd.DataFrame(
        {
            "kind": ["a", "a", None, "a", "b", "b", "b", "b"],
            "size": [1.0, 1.1, 0.9, 1.2, 9.0, np.nan, 9.2, 8.9],
            "depth": [2.0, 2.1, 2.2, 1.9, 5.0, 5.1, 4.9, 5.2],
            "same": [7.0, 7.0, 7.0, np.nan, 7.0, 7.0, 7.0, 7.0],
            "empty": np.nan,
        }
    )


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("convert", [lambda table: table, pl.from_pandas])
def test_a_frame_comes_back_as_a_frame(convert, exact):
    data = convert(frame())
    tree = coalescent.fit(data)
    filled = tree.impute(exact=exact)
    assert type(filled) is type(data)
    assert (filled["kind"][2], filled["same"][3]) == ("a", 7.0)
    assert filled["size"][5] == pytest.approx(9, abs=0.5)
    kind, same, size = tree.missing_cells(exact=exact)
    assert (kind.row, kind.column, kind.value, kind.low) == (2, "kind", "a", None)
    assert sum(kind.probabilities.values()) == pytest.approx(1)
    assert same.low == same.high == 7.0
    assert size.low < size.value < size.high


def test_new_rows_are_filled_and_fitted_rows_get_the_same_answer():
    tree = coalescent.fit(frame())
    pd.testing.assert_frame_equal(tree.impute(frame()[::-1])[::-1], tree.impute())
    new = frame()[:2].assign(kind=["new", None], size=[np.nan, 9.1], depth=[2.0, 5.0])
    filled = tree.impute(new)
    assert filled["kind"].tolist() == ["new", "b"]
    assert filled["size"][0] == pytest.approx(1, abs=0.5)


def test_the_unit_of_a_column_does_not_matter(rng):
    data, _ = with_gaps(rng.normal(size=(40, 3)), rng)
    units = np.array([1e-120, 1.0, 1e120])
    plain, scaled = (
        coalescent.fit(table, method="rate1").impute() for table in (data, data * units)
    )
    np.testing.assert_allclose(scaled / units, plain, atol=1e-5)


def test_averaged_predictions_are_the_mixture():
    case = example(0, 8, noise=0.1, **KINDS["mixed with gaps"])
    one, two = (tree.missing_cells().predictions for tree in (case.fit(), case.fit().refit()))
    mixed = coalescent.Predictions.average([one, two], np.array([3.0, 1.0]))
    np.testing.assert_allclose(mixed.shares, 0.75 * one.shares + 0.25 * two.shares)
    squares = [part.means**2 + part.deviations**2 for part in (mixed, one, two)]
    np.testing.assert_allclose(squares[0], 0.75 * squares[1] + 0.25 * squares[2])


def test_bad_options_are_named():
    tree = coalescent.fit(frame(), method="rate1")
    with pytest.raises(InputError, match="level must lie between 0 and 1"):
        tree.missing_cells(level=90)
    with pytest.raises(InputError, match="for the fitted rows"):
        tree.impute(frame(), exact=True)
