import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from baytree.coalescent import CoalescentClustering, CoalescentImputer


@parametrize_with_checks([CoalescentClustering(), CoalescentImputer()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def mixed(rng):
    groups = np.arange(40) // 20
    data = pd.DataFrame(rng.normal(size=(40, 2)) + 12 * groups[:, None], columns=["x", "y"])
    data["kind"] = np.array(["a", "b"])[groups]
    data.loc[3, "x"] = data.loc[30, "kind"] = None
    return data, groups


@pytest.mark.parametrize(
    "convert", [lambda data: data, pl.from_pandas, lambda data: data.values.tolist()]
)
def test_pipelines_take_mixed_tables(convert, rng):
    data, groups = mixed(rng)
    pipeline = make_pipeline(CoalescentImputer(), CoalescentClustering())
    np.testing.assert_array_equal(pipeline.fit_predict(convert(data)), groups)
    np.testing.assert_array_equal(pipeline.predict(convert(data[::-7])), groups[::-7])


@pytest.mark.parametrize(
    ("output", "convert"), [("pandas", pd.DataFrame), ("polars", pl.from_pandas)]
)
def test_set_output(output, convert, rng):
    data = convert(mixed(rng)[0][["x", "y"]])
    pipeline = make_pipeline(CoalescentImputer(), StandardScaler()).set_output(transform=output)
    result = pipeline.fit_transform(data)
    assert type(result) is type(data)
    assert list(result.columns) == ["x", "y"]
    assert result["x"][3] == pytest.approx(-1, abs=0.3)


@pytest.mark.parametrize("convert", [lambda data: data, pl.from_pandas, pd.DataFrame.to_numpy])
def test_the_imputer_leaves_no_gap(convert, rng):
    data = mixed(rng)[0].assign(empty=np.nan, name=[f"bird {row}" for row in range(40)])
    data["seen"] = pd.date_range("2020-01-01", periods=40).where(np.arange(40) != 7)
    data.loc[9, "name"] = None
    data.index = data.index[::-1] + 100
    imputer = CoalescentImputer().fit(convert(data))
    for rows in data, data[5:10].assign(empty=[1.5, *[np.nan] * 4]):
        filled = imputer.transform(convert(rows))
        filled = filled.to_pandas() if isinstance(filled, pl.DataFrame) else pd.DataFrame(filled)
        assert not filled.isna().any(axis=None)
        assert filled.iloc[:, 3].tolist() == rows["empty"].fillna(0).tolist()


@pytest.mark.compiled
@pytest.mark.parametrize("n_groups", [1, 3, 5])
def test_a_grid_search_finds_the_number_of_clusters(n_groups, rng):
    groups = rng.integers(n_groups, size=300)
    data = 12 * np.eye(5)[groups] + rng.normal(size=(300, 5)) + rng.normal(size=(300, 1))
    data[rng.random(data.shape) < 0.02] = np.nan
    search = GridSearchCV(CoalescentClustering(), {"n_clusters": range(1, 8)}, cv=3).fit(data)
    assert search.best_params_ == {"n_clusters": n_groups}


def test_one_clusters_score_is_a_density_of_the_data_as_given(rng):
    model = CoalescentClustering(1).fit(rng.lognormal(size=(60, 1)))
    assert model.tree_.treatments == {0: "log"}
    grid = 0.05 * np.sinh(np.linspace(-6, 12, 300))
    densities = np.exp([model.score([[value]]) for value in grid])
    assert np.trapezoid(densities, grid) == pytest.approx(1, abs=5e-3)
