import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats
from scipy.spatial import distance
from sklearn.datasets import load_wine
from sklearn.impute import KNNImputer

from baytree import InputError, coalescent
from baytree.coalescent.columns.curves import Bends
from baytree.coalescent.imputation import clades, coordinates, guesses, neighbours
from baytree.coalescent.imputation.gaussian_fill import Gaussian, condition
from baytree.coalescent.imputation.wild_cells import WildCells
from baytree.viz.text.imputation_summary import imputed
from tests.coalescent.test_columns import every_kind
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


def test_gaps_get_the_gaussian_conditional(rng):
    covariance, total = np.cov(rng.normal(size=(5, 9))), np.zeros((5, 5))
    rows = np.where(rng.random((30, 5)) < 0.4, np.nan, rng.normal(size=(30, 5)))
    means, variances, _, scatter = condition(np.linalg.inv(covariance), rows)
    for row, gap in enumerate(np.isnan(rows)):
        slopes = np.linalg.solve(covariance[~gap][:, ~gap], covariance[~gap][:, gap])
        np.testing.assert_allclose(means[row, gap], rows[row, ~gap] @ slopes, atol=1e-9)
        left = covariance[gap][:, gap] - covariance[gap][:, ~gap] @ slopes
        np.testing.assert_allclose(variances[row, gap], np.diag(left))
        total[np.ix_(gap, gap)] += left
    np.testing.assert_allclose(scatter, total)


@pytest.mark.parametrize("n_points", [5, 300])
def test_neighbours_are_the_nearest_and_have_brownian_weights(n_points, rng):
    points, scales, selves = rng.normal(size=(n_points, 3)), rng.random((4, 3)), np.arange(1, 5)
    found = neighbours.Neighbours(points).of(points[selves], scales, selves)
    for own, scale, near, (weights, broad) in zip(selves, scales, *found, strict=True):
        apart = distance.cdist(points, points, "cityblock", w=scale)
        assert near.tolist() == apart[own].argsort()[1:25].tolist()
        close = near[:12]
        paths = (apart[own, close] + apart[close, own, None] - apart[close][:, close]) / 2
        paths += neighbours._NOISE * apart[own, near[-1]] * np.eye(len(close))
        expected = np.linalg.solve(paths, np.ones(len(close)))
        np.testing.assert_allclose(weights[:12], expected / expected.sum(), atol=1e-5)
        assert (np.diff(broad) < 0).all()


@pytest.mark.compiled
def test_the_tree_finds_the_near_rows_of_a_long_table(rng):
    points = rng.random((20_000, 3))
    points = points[coalescent.fit(points).leaf_order]
    asked = rng.random((200, 3))
    near, _ = neighbours.Neighbours(points).of(asked, np.ones(asked.shape), None)
    assert np.mean(near[:, 0] == distance.cdist(asked, points, "cityblock").argmin(axis=1)) > 0.9


def with_gaps(data, rng):
    hidden = rng.random(data.shape) < 0.15
    return np.where(hidden, np.nan, data), hidden


@pytest.mark.compiled
def test_default_beats_nearest_neighbours_on_wine(rng):
    truth = load_wine().data
    truth = (truth - truth.mean(axis=0)) / truth.std(axis=0)
    data, hidden = with_gaps(truth, rng)
    filled = coalescent.fit(data).impute()
    np.testing.assert_array_equal(filled[~hidden], truth[~hidden])
    assert np.linalg.norm(filled - truth) < np.linalg.norm(KNNImputer().fit_transform(data) - truth)


@pytest.mark.parametrize("most_donors", [50_000, 600])
@pytest.mark.compiled
def test_curves_and_correlations_are_both_used_and_intervals_cover(most_donors, rng, monkeypatch):
    monkeypatch.setattr(guesses, "_MOST_DONORS", most_donors)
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


@pytest.mark.compiled
def test_each_column_finds_its_neighbours_by_the_columns_that_predict_it(rng):
    others = rng.uniform(-1, 1, (500, 12))
    truth = np.column_stack([others, others[:, 0] ** 2, np.sin(4 * others[:, 1])])
    data = truth.copy()
    data[:50, -1] = data[50:100, -2] = np.nan
    errors = (coalescent.fit(data).impute() - truth) / truth.std(axis=0)
    assert np.sqrt(np.square(errors).sum() / 100) < 0.4


def test_clades_guess_as_their_mixture_does(rng):
    labels = np.repeat([4, 7, 9], [10, 20, 30])
    points, asked = rng.normal(size=(60, 3)) + labels[:, None] / 2, rng.normal(3, 1, (5, 3))
    mixture = clades.Clades(points, labels)
    covariance = np.linalg.inv(mixture._precision)
    means = np.array([points[labels == label].mean(axis=0) for label in (4, 7, 9)])
    apart = asked[:, None, 1:] - means[:, 1:]
    shares = [1, 2, 3] * stats.multivariate_normal(cov=covariance[1:, 1:]).pdf(
        apart
    ) ** clades._TEMPER
    regressed = means[:, 0] + apart @ np.linalg.solve(covariance[1:, 1:], covariance[1:, 0])
    expected = [np.average(each, 1, shares) for each in (means[:, 0] + 0 * shares, regressed)]
    np.testing.assert_allclose(mixture.guess(asked, np.array([0]), None)[..., 0], expected)


@pytest.mark.compiled
def test_a_slope_within_clusters_is_not_the_one_between_them(rng):
    groups, along = (
        8 * rng.normal(size=(5, 6))[rng.integers(5, size=300)],
        rng.normal(size=(300, 2)),
    )
    truth = groups + along @ rng.normal(size=(2, 6)) + rng.normal(0, 0.1, groups.shape)
    data = truth.copy()
    data[np.arange(60), np.arange(60) % 6] = np.nan
    assert np.sqrt(np.square(coalescent.fit(data).impute() - truth).sum() / 60) < 0.5


@pytest.mark.compiled
def test_a_wide_table_shows_its_factors_and_its_noise_misleads_nothing(rng):
    truth = rng.normal(size=(80, 200))
    truth[:, :150] += rng.normal(size=(80, 2)) @ rng.normal(size=(2, 150))
    data, hidden = with_gaps(truth, rng)
    found = coalescent.fit(data).missing_cells().predictions
    for part in slice(150), slice(150, None):  # The best possible error is 1.
        assert (found.means - truth)[:, part][hidden[:, part]].std() < 1.15
    low, high = found.interval(0.9)
    assert np.mean(((low < truth) & (truth < high))[hidden]) == pytest.approx(0.9, abs=0.04)


def test_a_row_with_no_cell_gets_the_law_of_the_whole_column(rng):
    data = rng.normal(0, 0.1, (100, 3)) + np.repeat([[-5], [5]], 50, axis=0)
    cell, *_ = coalescent.fit(data).missing_cells([[np.nan] * 3])
    assert cell.value == pytest.approx(0, abs=1)
    assert cell.low < -5 < 5 < cell.high


@pytest.mark.compiled
def test_a_column_of_many_categories_gets_even_its_rare_ones(rng):
    kinds = np.repeat(np.arange(40), np.arange(4, 44))
    data = np.column_stack([kinds + rng.normal(0, 0.02, len(kinds)), kinds])
    data[np.unique(kinds, return_index=True)[1], 1] = np.nan
    assert np.mean(coalescent.fit(data, categorical=[1]).impute()[:, 1] != kinds) < 0.003


def test_a_given_model_fills_new_rows_by_their_predictive_density(rng):
    data = pd.DataFrame({"x": rng.normal(size=9), "y": rng.normal(size=9), "kind": [*"abb"] * 3})
    model = coalescent.Brownian([1.0, 2.0], 0.1), coalescent.Mutation(0.7)
    tree = coalescent.fit(data, model=model)
    grid = pd.DataFrame({"x": 0.4, "y": np.linspace(-40, 40, 801).repeat(2), "kind": [*"ab"] * 801})
    shares = special.softmax(tree.place(grid).log_density)
    found = tree.missing_cells(grid[:1].assign(y=np.nan, kind=None)).predictions
    assert found.means[0, 1] == pytest.approx(mean := shares @ grid["y"])
    assert found.deviations[0, 1] ** 2 == pytest.approx(shares @ (grid["y"] - mean) ** 2)
    assert found.probabilities["kind"][0, 0] == pytest.approx(shares[::2].sum())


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


def test_the_summary_leads_with_the_finding_and_fits_a_screen(rng):
    data, hidden = with_gaps(rng.normal(size=(12, 20)), rng)
    tree = coalescent.fit(data, method="rate1")
    lines = str(imputed(tree.missing_cells(), tree.modelled)).splitlines()
    assert lines[0].startswith(f"Filled {hidden.sum()} cells, in {hidden.any(axis=1).sum()} of 12")
    assert lines[4].split()[1] == str(hidden.sum(axis=0).max())
    assert len(lines) <= 30


def test_bad_options_are_named():
    tree = coalescent.fit(frame(), method="rate1")
    with pytest.raises(InputError, match="level must lie between 0 and 1"):
        tree.missing_cells(level=90)
    with pytest.raises(InputError, match="either draws or exact"):
        tree.impute(draws=2, exact=True)
    with pytest.raises(InputError, match="draws must be a whole number of at least 1"):
        tree.impute(draws=0)


def with_every_kind_of_gap(rng):
    truth = every_kind(rng)
    return truth.mask(rng.random(truth.shape) < 0.15), truth


def assert_can_hold(table):
    assert set(table["flag"]) <= {0, 1}
    assert (table["count"] >= 0).all()
    assert (table["count"] % 1 == 0).all()
    assert (table["dose"] > 0).all()
    assert table["share"].between(0, 1).all()
    assert (table["mark"] <= 100).all()


@pytest.mark.compiled
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("transform", ["auto", None])
def test_values_and_intervals_are_ones_that_the_column_can_hold(transform, exact, rng):
    data, _ = with_every_kind_of_gap(rng)
    gaps = coalescent.fit(data, transform=transform).missing_cells(level=0.999, exact=exact)
    assert not gaps.filled.isna().any(axis=None)
    pd.testing.assert_frame_equal(gaps.filled.mask(data.isna()), data)
    assert_can_hold(gaps.filled)
    for end in gaps.predictions.interval(0.999):
        assert_can_hold(pd.DataFrame(end, columns=gaps.table.numeric_names))
    assert all(cell.low <= cell.value <= cell.high for cell in gaps if not cell.probabilities)


@pytest.mark.compiled
def test_transformed_columns_are_filled_well(rng):
    data, truth = with_every_kind_of_gap(rng)
    gaps, hidden = coalescent.fit(data).missing_cells(), data.isna()
    numbers = list(gaps.table.numeric_names)
    low, high = gaps.predictions.interval(0.9)
    covered = (low <= truth[numbers]) & (truth[numbers] <= high)
    assert 0.85 < covered.values[hidden[numbers]].mean() < 0.97
    steps = gaps.filled["grade"].cat.codes - truth["grade"].cat.codes
    assert steps[hidden["grade"]].abs().mean() < 0.5
    assert np.log(gaps.filled["dose"] / truth["dose"])[hidden["dose"]].std() < 0.7


@pytest.mark.compiled
def test_a_sum_of_skewed_columns_is_still_a_sum(rng):
    parts = rng.lognormal(size=(300, 2))
    truth = np.column_stack([parts, parts.sum(axis=1) + rng.normal(0, 0.05, 300)])
    data = truth.copy()
    data[np.arange(60), np.arange(60) % 3] = np.nan
    assert np.sqrt(np.square(coalescent.fit(data).impute() - truth).sum() / 60) < 0.3


@pytest.mark.compiled
@pytest.mark.parametrize("wild", [9999, -999, 1e12])
def test_a_wild_cell_spoils_nothing(wild, rng):
    truth = 40 + rng.normal(size=(200, 1)) * [5, 3, 4] + rng.normal(size=(200, 3))
    data = truth.copy()
    data[10:40, 0] = data[0, 1] = np.nan
    clean = coalescent.fit(data)
    data[0, 0] = wild
    filled = coalescent.fit(data).impute()
    assert filled[0, 0] == wild
    errors = [np.linalg.norm((each - truth)[1:]) for each in (filled, clean.impute())]
    assert errors[0] < 1.1 * errors[1]
    for guess in filled[0, 1], clean.impute(data[:1])[0, 1]:
        assert guess == pytest.approx(truth[0, 1], abs=4)


@pytest.mark.compiled
def test_an_extreme_that_its_row_bears_out_is_not_wild(rng):
    parts = rng.normal(size=(200, 3))
    parts[:2, 0] = 14, 16
    truth = np.column_stack(
        [parts, parts.sum(axis=1) + rng.normal(0, 0.05, 200), parts[:, 1:] ** 2]
    )
    truth[:, 1] *= 8
    truth[:, 3] += 7 * parts[:, 1]
    data = truth.copy()
    data[0, 5] = data[1, 2] = np.nan
    tree = coalescent.fit(data)
    assert "wild" in tree.notes[0]
    np.testing.assert_array_equal(WildCells(tree.modelled).removed(tree.table), data)
    assert tree.impute()[1, 2] == pytest.approx(truth[1, 2], abs=0.3)


@pytest.mark.parametrize("transform", ["auto", None])
def test_a_censored_cell_is_filled_within_its_bounds(transform, rng):
    level = rng.normal(size=60)
    lead = np.exp(level + 0.3 * rng.normal(size=60))
    spelled = np.where(lead < 0.5, "<0.5", np.where(lead > 4, ">4", lead.round(2).astype(str)))
    data = pd.DataFrame({"zinc": level, "lead": spelled})
    tree = coalescent.fit(data, transform=transform)
    cells = list(tree.missing_cells(level=0.99))
    assert len(cells) == ((lead < 0.5) | (lead > 4)).sum()
    drawn = tree.impute(draws=1, rng=0)[0]["lead"].astype(float)
    for cell in cells:
        low, high = (0, 0.5) if lead[cell.row] < 0.5 else (4, np.inf)
        assert low <= cell.low < cell.value < cell.high <= high
        assert low <= drawn[cell.row] <= high


@pytest.mark.compiled
@pytest.mark.parametrize("shape", [np.exp, lambda score: 50 + 10 * score])
@pytest.mark.parametrize("sign", "<>")
def test_intervals_cover_in_a_column_that_is_mostly_censored(sign, shape, rng):
    level, is_gap = rng.normal(size=1000), rng.random(1000) < 0.25
    lead = shape(level + 0.5 * rng.normal(size=1000))
    limit = np.quantile(lead, 0.7 if sign == "<" else 0.3).round(2)
    is_cut = lead < limit if sign == "<" else lead > limit
    spelled = pd.Series(np.where(is_cut, f"{sign}{limit}", lead.astype(str))).mask(is_gap)
    gaps = coalescent.fit(pd.DataFrame({"lead": spelled, "zinc": level})).missing_cells()
    low, high = (end[:, 0] for end in gaps.predictions.interval(0.9))
    for rows in is_gap, is_cut & ~is_gap:
        assert np.mean(((low < lead) & (lead < high))[rows]) == pytest.approx(0.9, abs=0.07)


@pytest.mark.parametrize("exact", [False, True])
def test_censored_counts_are_whole_and_strictly_inside_their_bounds(exact, rng):
    counts = rng.poisson(6, 60)
    spelled = np.where(counts < 5, "<5", np.where(counts > 8, ">8", counts.astype(str)))
    data = pd.DataFrame({"cases": spelled, "size": counts + rng.normal(size=60)})
    for cell in coalescent.fit(data).missing_cells(level=0.999, exact=exact):
        assert {*cell[3:6]} <= {*(range(1, 5) if counts[cell.row] < 5 else range(9, 99))}


@pytest.mark.compiled
@pytest.mark.parametrize("shape", [(20, 140), (40, 70)])
def test_intervals_cover_with_fewer_rows_than_columns(shape, rng):
    covered = []
    for _ in range(3):
        truth = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
        data, hidden = with_gaps(truth, rng)
        low, high = coalescent.fit(data).missing_cells().predictions.interval(0.9)
        covered += [*((low < truth) & (truth < high))[hidden]]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("n_columns", [4, 140])
def test_filling_in_one_column_gives_the_points_of_the_whole_rows(n_columns, rng):
    cells, rows = rng.lognormal(size=(30, n_columns)), np.arange(3, 9)
    cells[:, 2] = np.arange(30) % 3
    bends = Bends(np.array([1]), *np.ones((3, 1)), np.zeros(1))
    space, gappy = coordinates.Coordinates(cells, {2: np.arange(3.0)}, bends), cells.copy()
    gappy[rows, :3] = np.nan
    points = space.of(gappy)
    for column in range(3):
        space.fill_in(points, cells, rows, column)
    np.testing.assert_allclose(points, space.of(cells), atol=1e-9)


@pytest.mark.compiled
def test_draws_differ_only_in_the_gaps_and_follow_the_seed(rng):
    data, _ = with_every_kind_of_gap(rng)
    tree = coalescent.fit(data)
    first, second = tree.impute(draws=2, rng=1)
    pd.testing.assert_frame_equal(tree.impute(draws=2, rng=1)[1], second)
    assert (first["plain"] != second["plain"]).equals(data["plain"].isna())
    posterior = coalescent.sample(data[:25], n_particles=8, method="priorprior")
    for drawn, rows in [
        (first, data),
        (tree.impute(data[:9].assign(plain=0.1), draws=1)[0], data[:9].assign(plain=0.1)),
        (posterior.impute(draws=2, rng=0)[1], data[:25]),
    ]:
        assert not drawn.isna().any(axis=None)
        pd.testing.assert_frame_equal(drawn.mask(rows.isna()), rows)
    assert_can_hold(first)


@pytest.mark.compiled
def test_the_gaps_of_one_row_are_drawn_together(rng):
    data = rng.normal(size=(600, 1)) * [1, 1, 0] + rng.normal(size=(600, 3)) * [0.3, 0.3, 1]
    data[:300, :2] = np.nan
    drawn = np.vstack([each[:300] for each in coalescent.fit(data).impute(draws=20, rng=0)])
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(data[300:].T), atol=0.2)


def test_a_gaussians_density_is_that_of_the_observed_cells(rng):
    gaussian = Gaussian(rng.normal(size=(50, 4)) @ rng.normal(size=(4, 4)))
    rows = np.where(np.tril(np.ones((4, 4)), -1), np.nan, rng.normal(size=(4, 4)))
    (covariance,) = gaussian.covariances
    expected = [
        stats.multivariate_normal(gaussian.mean[at:], covariance[at:, at:]).logpdf(row[at:])
        for at, row in enumerate(rows)
    ]
    np.testing.assert_allclose(gaussian.log_densities(rows), expected)
