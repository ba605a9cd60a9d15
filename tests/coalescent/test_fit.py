import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage

from baytree import InputError, coalescent
from baytree.coalescent import Brownian, Mutation, limits
from baytree.coalescent.fitting import METHODS
from baytree.coalescent.greedy.duplicates import join_duplicates

_rng, nan = np.random.default_rng(0), np.nan
PARTIAL_TWINS = [[1, 2, 3, 4, 5], [3, 4, 0, 1, 1], [1, 2, 3, 4, nan]]
AWKWARD = {
    "two rows": [[0.0], [1.0]],
    "two equal rows": [[1.0, 2.0], [1.0, 2.0]],
    "duplicates": _rng.normal(size=(4, 3))[_rng.integers(4, size=40)],
    "constant and empty": np.column_stack([_rng.normal(size=9), np.ones(9), np.full(9, nan)]),
    "wide": _rng.normal(size=(5, 300)),
    "empty rows": [[nan, nan], [1, 2], [nan, nan], [3, 1], [2, 2]],
    "nothing shared": [[1, nan], [2, nan], [nan, 5], [nan, 7]],
    "one cell a column": [[1, nan], [nan, 5]],
    "one hot": np.eye(12),
    "outlier": np.append(_rng.normal(size=(20, 2)), [[1e30, nan]], axis=0),
    "tiny and huge": _rng.normal(size=(10, 2)) * [1e-300, 1e300],
    "one category": [["a", None], ["a", None], [None, None]],
    "booleans": _rng.random((30, 3)) < 0.3,
    "unused category": pd.DataFrame({"c": pd.Categorical(["a", "b", None, "a"], list("abz"))}),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_just_work(name, method):
    data = AWKWARD[name]
    tree = coalescent.fit(data, method=method)
    assert is_valid_linkage(tree.linkage)
    assert is_monotonic(tree.linkage)
    assert np.isfinite([tree.log_likelihood, tree.log_prior, *tree.place(data).log_density]).all()
    assert sum(len(cluster.rows) for cluster in tree.describe()) == len(data)
    for cell in itertools.chain(tree.missing_cells(), tree.missing_cells(exact=True)):
        numbers = list(cell.probabilities.values()) if cell.low is None else [cell.low, cell.high]
        assert np.isfinite(numbers).all()


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_work_in_bhc(name):
    assert np.isfinite(coalescent.bhc(AWKWARD[name]).log_evidence)


@pytest.mark.parametrize("method", METHODS)
def test_units_constants_and_ids_do_not_matter(method, rng):
    data = pd.DataFrame(rng.normal(size=(30, 3)), columns=list("xyz"))
    data["kind"] = rng.choice(list("ab"), 30)
    other = data.assign(x=data["x"] * 1e6 - 5e7, same=0.1, gap=nan, id=[f"n{i}" for i in range(30)])
    plain, scaled = coalescent.fit(data, method=method), coalescent.fit(other, method=method)
    np.testing.assert_allclose(scaled.linkage, plain.linkage, rtol=1e-4)
    assert scaled.log_likelihood == pytest.approx(plain.log_likelihood - 29 * np.log(1e6))
    assert scaled.labels == tuple(other["id"])


@pytest.mark.parametrize("method", [*METHODS, "bhc"])
def test_units_do_not_settle_the_ties_of_rounded_data(method, rng):
    data = rng.integers(1, 8, (120, 3))
    plain, scaled = (
        coalescent.bhc(x) if method == "bhc" else coalescent.fit(x, method=method)
        for x in (data, data * [1 / 2.54, 1e-9, 1.8] + [0, 0, 273.15])
    )
    np.testing.assert_allclose(scaled.linkage, plain.linkage, rtol=1e-4)


@pytest.mark.parametrize("kind", [np.array, pd.DataFrame])
def test_an_empty_column_keeps_its_place_in_a_given_model(kind, rng):
    data = rng.integers(3, size=(12, 4)).astype(float)
    data[:, [1, 3]] = nan
    whole = coalescent.fit(kind(data), method="rate1", model=Mutation([0.5, 9, 2, 9]))
    rest = coalescent.fit(data[:, [0, 2]], method="rate1", model=Mutation([0.5, 2]))
    assert whole.log_likelihood == pytest.approx(rest.log_likelihood)
    np.testing.assert_array_equal(np.isnan(whole.impute()), np.isnan(data))


@pytest.mark.parametrize("data", [np.full((4, 2), nan), [[None]] * 4])
@pytest.mark.parametrize("model", [Mutation(), Mutation(equilibrium=[0.5, 0.5]), Brownian()])
def test_no_data_have_an_evidence_of_one(data, model):
    posterior = coalescent.sample(data, method="priorprior", model=model, n_particles=20, rng=0)
    assert posterior.log_evidence == pytest.approx(0, abs=1e-12)


def test_a_row_of_a_pandas_frame_is_one_new_row(rng):
    data = pd.DataFrame({"x": rng.normal(size=9), "kind": list("abc") * 3, "n": np.arange(9) % 4})
    tree = coalescent.fit(data, method="rate1")
    assert tree.place(data.iloc[4]).log_density == tree.place(data.iloc[4:5]).log_density


def test_a_shared_scale_keeps_relative_sizes(rng):
    data = rng.normal(size=(30, 3)) * [1, 5, 0.2]
    rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    plain, turned = (
        coalescent.fit(x, method="rate1", scale="shared") for x in (data, 7 * data @ rotation)
    )
    np.testing.assert_allclose(turned.linkage, plain.linkage)


def test_twins_are_found_despite_signs_of_zero_and_kinds_of_nan():
    numeric = np.array([[0.0, nan], [1.0, 2.0], [-0.0, -nan], [2.0, 1.0], [1.0, 2.0], [1.0, 2.0]])
    codes = np.array([[0], [1], [0], [1], [1], [-1]], np.int32)
    assert join_duplicates(numeric, codes).tolist() == [[0, 2], [1, 4]]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[1.0, 2.0]], {}, "row"),
        ([[1.0, 2.0], [np.inf, 0.0]], {}, "infinite"),
        (pd.DataFrame({"x": [1.0, 2.5]}), {"categorical": ["y"]}, "'y'"),
        (np.eye(3), {"method": "ward"}, "method must be one of"),
        (np.eye(3), {"scale": "rows"}, "scale must be one of"),
        (np.eye(3), {"learn": "all"}, "learn must be one of"),
        (np.eye(3), {"model": "brownian"}, "model must be a Brownian"),
        (np.eye(3), {"model": Brownian([1, 2])}, "for 2 columns, but 3 are numeric"),
        (np.eye(3), {"model": Brownian(1e-40)}, "far too small"),
        (np.eye(3), {"model": Mutation([1, 2])}, "for 2 columns, but 3 are categorical"),
        (np.eye(3), {"model": Mutation(equilibrium=[1, 0])}, "equilibrium rules out"),
        ([["a"], ["b"], ["a"]], {"model": Mutation(equilibrium=[0.5, 0.3, 0.2])}, "give a mapping"),
        ([["a"], ["b"], ["a"]], {"model": Brownian()}, "no column is numeric"),
        ([[1, 2], [3, 4], [1, 2]], {"model": Brownian()}, "rows 0 and 2 are duplicates"),
        (np.full((3, 2), nan), {}, "every cell is missing"),
        ([[None], [None]], {}, "every cell is missing"),
        ([{"x": 1}, {"x": 2}], {}, "not dicts"),
        ([["a", 1.5], ["a", 2.5]], {"model": Mutation([1, 2])}, "categorical; these are not: 1"),
        *[
            (PARTIAL_TWINS, {"model": Brownian(), "method": method}, "rows 0 and 2 are duplicates")
            for method in METHODS
        ],
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(InputError, match=message):
        coalescent.fit(data, **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Brownian([[1, 2], [2, 1]]), "not positive definite"),
        (lambda: Brownian([[1, 1], [1, 1]]), "not positive definite"),
        (lambda: Brownian([[1, 0.5], [0, 1]]), "not symmetric"),
        (lambda: Brownian([1, 0]), "not positive definite"),
        (lambda: Brownian(nan), "finite"),
        (lambda: Brownian(noise=-1), "noise must be 0 or more"),
        (lambda: Mutation(0), "rate must be above 0"),
        (lambda: Mutation(equilibrium=[0.5, 0.6]), "sum to 1"),
        (lambda: Mutation(equilibrium="flat"), "uniform"),
    ],
)
def test_bad_models_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_tables_past_a_limit_are_refused_at_once(rng):
    with pytest.raises(InputError, match=r"for 'maxprob'.* past the limit of 20,000"):
        coalescent.fit(rng.normal(size=(limits.MOST_ROWS_MAXPROB + 1, 1)), method="maxprob")
    with pytest.raises(InputError, match=r"for bhc.* past the limit of 100,000"):
        coalescent.bhc(rng.normal(size=(limits.MOST_ROWS_BHC + 1, 1)))
    with pytest.raises(InputError, match=r"for 'rate1'.* past the limit of 1,000,000"):
        coalescent.fit(rng.random((limits.MOST_ROWS_QUADRATIC + 1, 1)) < 0.5, method="rate1")
    with pytest.raises(InputError, match="merge rare categories"):
        coalescent.fit(np.arange(40_000)[:, None] // 2, categorical=True)


@pytest.mark.parametrize("method", ["rate1", "maxprob", "bhc"])
@pytest.mark.compiled
def test_long_work_reports_progress_and_can_be_stopped(method, rng):
    shares = []

    def stop_early(task, share):
        shares.append(share)
        if len(shares) == 3:
            raise KeyboardInterrupt

    options = {} if method == "bhc" else {"method": method}
    with pytest.raises(KeyboardInterrupt):
        (coalescent.fit if options else coalescent.bhc)(
            rng.normal(size=(15_000, 30)), **options, progress=stop_early
        )
    assert shares == sorted(shares)
    assert shares[-1] < 0.1
