"""Default imputation against scikit-learn's imputers, on real tables."""

import warnings
from importlib.resources import files
from pathlib import Path

import numpy as np

from baytree import coalescent
from benchmarks.harness import case, shared_path
from verification import clustering_data as sets
from verification.clustering_tables import cells, summary


def tables():
    """Name, cells, and how many of the last columns are categorical."""
    import pandas as pd
    from sklearn import datasets

    yield "Iris", datasets.load_iris().data, 0
    yield "Wine", datasets.load_wine().data, 0
    yield "Breast cancer", datasets.load_breast_cancer().data, 0
    yield "Diabetes", datasets.load_diabetes().data, 0
    yield "Sonar", sets.read("sonar.csv", header=None).iloc[:, :60].to_numpy(float), 0
    penguins = pd.read_csv(Path(__file__).parents[1] / "examples" / "penguins.csv")
    kinds = penguins[["species", "island", "sex"]].apply(lambda column: column.rank(method="dense"))
    yield "Penguins", np.hstack([penguins.iloc[:, 2:6], kinds]), 3
    cars = pd.read_csv(files("mlxtend") / "data" / "data" / "autompg.csv.gz", header=None)
    yield "Auto MPG", cars[[1, 2, 3, 4, 5, 8, 0, 6]].to_numpy(float), 2
    yield "Spambase, binarised", sets.spambase().data[::4], 57
    languages = sets.world(230).data
    languages = languages[:, ~np.isnan(languages).all(axis=0)]
    yield "WALS, 230 languages", languages, languages.shape[1]


def held_out_tables():
    """As `tables`, but none of these took part in developing the method. Up to 600 rows of each."""
    import pandas as pd

    for name in "dermatology", "ionosphere", "leaf", "statlog", "yeast":
        frame = pd.read_csv(shared_path("data", "labelled", f"{name}.csv.gz")).drop(columns="class")
        numbers = frame.select_dtypes("number")[:600].dropna()
        kinds = frame.select_dtypes(exclude="number").loc[numbers.index].rank(method="dense")
        yield name, np.hstack([numbers.loc[:, numbers.std() > 0], kinds]), kinds.shape[1]
    yield "Spambase", sets.read("spambase.csv.gz").iloc[::8, :-1].to_numpy(float), 0


def peers():
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer, KNNImputer

    return {"KNN": KNNImputer(), "Iterative": IterativeImputer(max_iter=5, tol=0.01)}


def by_peer(imputer, data, n_numeric):
    """On standardised numbers and indicators of categories."""
    numeric, categorical = np.hsplit(data, [n_numeric])
    centres, units = np.nanmean(numeric, axis=0), np.nanstd(numeric, axis=0)
    units[units == 0] = 1
    with warnings.catch_warnings(action="ignore"):  # That it has not converged
        filled = imputer.fit_transform(
            np.hstack([(numeric - centres) / units, sets.one_hot(categorical)])
        )
    numeric, indicators = np.hsplit(filled, [n_numeric])
    return np.hstack([centres + units * numeric, sets.from_one_hot(indicators, categorical)])


def scores(truth, n_numeric, seed):
    data, hidden = sets.hide(truth, 0.1, seed)
    numbers, categories = hidden.copy(), hidden.copy()
    numbers[:, n_numeric:] = categories[:, :n_numeric] = False
    tree = coalescent.fit(data, categorical=list(range(n_numeric, data.shape[1])) or None)
    found, result = tree.missing_cells(), {}
    guesses = {"baytree": found.filled} | {
        name: by_peer(imputer, data, n_numeric)
        for name, imputer in peers().items()
        if name == "KNN" or n_numeric
    }
    if n_numeric:
        means = np.hstack([found.predictions.means, data[:, n_numeric:]])
        for name, guess in (guesses | {"unrounded": means}).items():
            errors = ((guess - truth) / np.nanstd(truth, axis=0))[numbers]
            result[f"Error, {name}"] = np.sqrt(np.mean(errors**2))
        low, high = found.predictions.interval(0.9)
        covered = (low <= truth[:, :n_numeric]) & (truth[:, :n_numeric] <= high)
        result["90% interval covers"] = covered[numbers[:, :n_numeric]].mean()
    if categories.any():
        # IterativeImputer predicts each indicator from its siblings' fills, so it is no fair peer.
        for name in "baytree", "KNN":
            result[f"Accuracy, {name}"] = (guesses[name] == truth)[categories].mean()
    return result


def report(tables):
    header = [
        *(f"Error, {name}" for name in ("baytree", "unrounded", *peers())),
        "90% interval covers",
        *(f"Accuracy, {name}" for name in ("baytree", "KNN")),
    ]
    for name, truth, n_categorical in tables:
        results = [scores(truth, truth.shape[1] - n_categorical, seed) for seed in range(100, 105)]
        figures = cells(*summary([list(result.values()) for result in results]))
        yield (
            {"Table": name}
            | dict.fromkeys(header, "")
            | dict(zip(results[0], figures, strict=True))
        )


@case
def development():
    """10% of cells hidden, 5 masks. Error is the root mean square, in standard deviations."""
    yield from report(tables())


@case
def held_out():
    """The same, on tables that were kept aside."""
    yield from report(held_out_tables())
