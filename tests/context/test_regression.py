"""Context trees of autoregressions against the multivariate t density and the authors' programs."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.integrate import quad

import baytree
from baytree import InputError, context
from baytree.context.autoregression import leaf, moments, screening
from tests.oracles.series import RegressionOracle, switching_series

PRIOR = context.LeafPrior(centre=0.1, scale=0.5, noise=0.2)
close = {"rel": 1e-9, "abs": 1e-9, "nan_ok": True}


def with_gaps(rng, n):
    series = switching_series(rng, n)
    series[[n // 3, n // 2, n // 2 + 1, n // 2 + 3]] = np.nan
    return series


def refit(posterior, series):
    names = ("order", "thresholds", "depth", "beta", "prior")
    return context.autoregress(series, **{name: getattr(posterior, name) for name in names})


@pytest.mark.parametrize("has_parent", [False, True])
@pytest.mark.parametrize("n", [14, 90])  # Sorted, and grouped in a table.
@pytest.mark.parametrize(
    ("thresholds", "order", "depth"),
    [([0], 2, 3), ([0], 0, 2), ([-0.1, 0.2], 1, 2), ([0], 3, 0), ([], 2, 0), (range(-4, 5), 1, 1)],
)
def test_every_tree_has_the_evidence_of_the_multivariate_t(
    rng, n, thresholds, order, depth, has_parent
):
    series, options = with_gaps(rng, n + 8), {"order": order, "depth": depth, "beta": 0.4}
    prior = context.autoregress(switching_series(rng, 50), order=3).prior if has_parent else PRIOR
    posterior = context.autoregress(series, thresholds=thresholds, prior=prior, **options)
    oracle = RegressionOracle(series, thresholds, prior=prior, **options)
    log_evidence, trees = oracle.enumerate()
    assert posterior.log_evidence == pytest.approx(log_evidence, **close)
    assert posterior.n_observations == len(oracle.counts[()])
    for tree, wanted in zip(posterior.top(4), sorted(trees.values())[::-1], strict=False):
        assert (tree.log_posterior, trees[tree.leaves]) == pytest.approx((wanted, wanted), **close)
        assert tree.log_prior == pytest.approx(oracle.log_prior(tree.leaves))
        assert tree.n_observations.tolist() == [len(oracle.counts.get(x, ())) for x in tree.leaves]
        for row in np.flatnonzero(tree.n_observations):
            intercept, coefficients, noise = oracle.estimates(tree.leaves[row])
            assert (tree.intercepts[row], tree.noise[row]) == pytest.approx((intercept, noise))
            assert tree.coefficients[row] == pytest.approx(coefficients)


@pytest.mark.parametrize(
    ("thresholds", "order", "depth"),
    [([0], 2, 40), ([0], 0, 3), ([0], 1, 0), (np.linspace(-0.5, 0.5, 10), 1, 4)],
)
def test_forecasts_and_updates_equal_fresh_fits(rng, thresholds, order, depth):
    series, options = with_gaps(rng, 200), {"order": order, "depth": depth, "beta": 0.6}
    posterior = context.autoregress(series[:10], thresholds=thresholds, prior=PRIOR, **options)
    whole = RegressionOracle(series, thresholds, prior=PRIOR, **options).log_evidence()
    surprise, ahead = posterior.surprise(series[10:]), posterior.forecast(series[10:])
    assert posterior.log_evidence - np.nansum(surprise) == pytest.approx(whole, **close)
    for start, stop in [(10, 11), (11, 66), (66, 67), (67, 150), (150, 150), (150, 200)]:
        if not np.isnan(ahead.mean[start - 10]):
            assert posterior.predict().upper[0] == pytest.approx(ahead.upper[start - 10], **close)
        posterior.update(series[start] if stop == start + 1 else series[start:stop])
        fresh = refit(posterior, series[:stop])
        assert posterior.log_evidence == pytest.approx(fresh.log_evidence, **close)
        assert posterior.map_tree.leaves == fresh.map_tree.leaves
        assert posterior.map_tree.noise == pytest.approx(fresh.map_tree.noise)
    posterior.update(np.tile(series, 3))
    assert posterior.log_evidence == refit(posterior, np.tile(series, 4)).log_evidence


@pytest.mark.parametrize(("level", "order"), [(0.2, 1), (0.9, "auto"), (0.999, 1)])
def test_means_and_intervals_are_those_of_the_forecast_density(rng, level, order):
    series = switching_series(rng, 25) + np.tile([0, 0, 0, 0, 3.0], 5)
    posterior = context.autoregress(series[:-1], order=order, thresholds=0, depth=4, beta=0.2)
    ahead = posterior.predict(level=level)

    def density(x):
        return np.exp(-posterior.surprise(x)[0])

    tails = quad(density, -np.inf, ahead.lower[0])[0], quad(density, ahead.upper[0], np.inf)[0]
    assert tails == pytest.approx([(1 - level) / 2] * 2, rel=1e-5)
    mean = quad(lambda x: x * (density(x) - density(-x)), 0, np.inf)[0]
    assert ahead.mean[0] == pytest.approx(mean, abs=1e-5)


@pytest.mark.parametrize("gap", [[], [np.nan, 0.3]])
def test_simulated_paths_follow_the_exact_forecasts(rng, gap):
    """Each value of a joint draw leaves the exact forecast's interval as often as it should."""
    series = np.append(switching_series(rng, 12), gap)
    posterior = context.autoregress(series, order=1, thresholds=0, depth=3, beta=0.3)
    paths = posterior.simulate(6, 800, rng=rng)
    ahead = [posterior.forecast(path, level=0.6) for path in paths]
    for outside in (paths < [each.lower for each in ahead], paths > [each.upper for each in ahead]):
        assert outside.mean() == pytest.approx(0.2, abs=4 * 0.4 / paths.size**0.5)
        assert outside.mean(axis=0) == pytest.approx(0.2, abs=4 * 0.4 / len(paths) ** 0.5)


def test_paths_are_drawn_from_every_choice(rng):
    posterior = context.autoregress([*switching_series(rng, 40), 1.5])
    firsts, ahead = posterior.simulate(1, 40_000, rng=rng)[:, 0], posterior.predict(level=0.6)
    for half in np.split(firsts, 2):
        for outside in (half < ahead.lower, half > ahead.upper):
            assert outside.mean() == pytest.approx(0.2, abs=4 * 0.4 / len(half) ** 0.5)


def test_forecasts_reach_across_a_gap_at_the_end(rng):
    walk = rng.normal(size=3000).cumsum()
    options = {"order": 2, "thresholds": []}
    after_gap = context.autoregress([*walk, np.nan, np.nan], **options).predict()
    later = context.autoregress(walk, **options).predict(3)
    assert after_gap.upper[0] == pytest.approx(later.upper[2], abs=0.3)
    resumed = context.autoregress([*walk, np.nan, walk[-1] + 3], **options).predict()
    assert resumed.mean[0] == pytest.approx(walk[-1] + 3, abs=0.2)
    assert resumed.upper[0] - resumed.lower[0] == pytest.approx(2 * 1.645, abs=0.3)


@pytest.mark.parametrize("options", [{"thresholds": []}, {"bins": 1}])
def test_one_bin_is_one_linear_autoregression_even_after_a_gap(rng, options):
    series = [*rng.normal(size=50).cumsum(), np.nan, 2.0]
    posterior = context.autoregress(series, order=1, prior=PRIOR, **options)
    oracle = RegressionOracle(series, [], 1, 0, 0.5, PRIOR)
    intercept, [slope], _ = oracle.estimates(())
    assert posterior.log_evidence == pytest.approx(oracle.log_pe(()))
    assert posterior.predict().mean[0] == pytest.approx(intercept + slope * 2.0)


def tent_map(rng, n):
    values = [0.3]
    for noise in rng.normal(0, 0.002, n).tolist():
        values.append(1.8 * min(values[-1], 1 - values[-1]) + noise)
    return np.array(values)


@pytest.mark.parametrize(
    "source",
    [
        switching_series,
        tent_map,
        lambda rng, n: 1e6 + rng.normal(size=n).cumsum(),
        lambda rng, n: rng.normal(size=n),
    ],
)
@pytest.mark.compiled
def test_intervals_cover_about_as_often_as_they_say(rng, source):
    series = source(rng, 2500)
    ahead = context.autoregress(series[:500]).forecast(series[500:])
    assert ahead.coverage == pytest.approx(0.9, abs=4 * 0.3 / 2000**0.5)


@pytest.mark.compiled
def test_several_steps_ahead_match_a_known_autoregression(rng):
    series = [0.0]
    for noise in rng.normal(size=20_000).tolist():
        series.append(0.8 * series[-1] + noise)
    ahead = context.autoregress([*series, 4.0], order=1, thresholds=0).predict(8, draws=20_000)
    steps = np.arange(1, 9)
    assert ahead.mean == pytest.approx(4 * 0.8**steps, abs=0.15)
    widths = 2 * 1.645 * np.sqrt((1 - 0.64**steps) / 0.36)
    assert ahead.upper - ahead.lower == pytest.approx(widths, rel=0.05)


@pytest.mark.compiled
def test_explosive_draws_leave_long_forecasts_finite(rng):
    series = switching_series(rng, 30)
    ahead = context.autoregress(series).predict(1000, draws=500)
    assert np.abs(ahead.mean).max() < 10 * np.abs(series).max()


@pytest.mark.compiled
def test_the_true_thresholds_order_and_tree_are_chosen(rng):
    posterior = context.autoregress(switching_series(rng, 5000))
    assert posterior.order == 2
    assert posterior.thresholds == pytest.approx([0], abs=0.01)
    tree = posterior.map_tree
    assert tree.leaves == ((0, 0), (0, 1), (1,))
    truth = np.array([[0.5, 0], [-0.3, -0.2], [0.7, -0.3]])
    assert tree.coefficients == pytest.approx(truth, abs=0.12)
    assert tree.noise == pytest.approx([0.2, 0.3, 0.4], rel=0.1)


@pytest.mark.compiled
def test_three_bins_are_chosen_when_they_are_needed(rng):
    series = [0.0]
    for noise in rng.normal(size=3000).tolist():
        series.append((0.9 if abs(series[-1]) < 0.7 else -0.5) * series[-1] + 0.6 * noise)
    posterior = context.autoregress(series)
    assert posterior.thresholds == pytest.approx([-0.7, 0.7], abs=0.02)
    tree = context.autoregress(series, thresholds=[-0.7, 0.7]).map_tree
    wanted = ["x[t-1] <= -0.7", "-0.7 < x[t-1] <= 0.7", "x[t-1] > 0.7"]
    assert [tree.describe(leaf) for leaf in tree.leaves] == wanted


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1.8, 32), (1e7, -3e11), (1e-80, 0)])
@pytest.mark.parametrize("decimals", [1, 8])
@pytest.mark.compiled
def test_the_unit_and_the_offset_do_not_matter(rng, unit, offset, decimals):
    series = with_gaps(rng, 400).round(decimals)
    plain, moved = context.autoregress(series), context.autoregress(series * unit + offset)
    assert (moved.order, moved.map_tree.leaves) == (plain.order, plain.map_tree.leaves)
    shares = [[choice.probability for choice in each.choices] for each in (moved, plain)]
    assert shares[0] == pytest.approx(shares[1], abs=1e-6)
    assert (moved.thresholds - offset) / unit == pytest.approx(plain.thresholds, abs=1e-6)
    jacobian = plain.n_observations * np.log(unit)
    assert moved.log_evidence + jacobian == pytest.approx(plain.log_evidence)
    for name in ("mean", "lower", "upper"):
        ahead = getattr(moved.predict(3), name)
        assert (ahead - offset) / unit == pytest.approx(getattr(plain.predict(3), name), abs=1e-6)


@pytest.mark.parametrize(
    "shape", [lambda t: t / 100, lambda t: np.sin(t / 5), lambda t: t % 3 * 2.0]
)
@pytest.mark.parametrize(
    ("n", "options"), [(300, {}), (300, {"order": 12}), (20_000, {"order": 25, "thresholds": 0.5})]
)
@pytest.mark.compiled
def test_series_without_noise_are_continued(shape, n, options):
    series = shape(np.arange(n))
    ahead = context.autoregress(series[:-4], **options).predict(4)
    for values in (ahead.mean, ahead.lower, ahead.upper):
        assert values == pytest.approx(series[-4:], abs=1e-3)


@pytest.mark.compiled
def test_collinear_lags_stay_harmless_as_a_series_grows():
    series = np.resize([1.0, 5.0, 2.0], 10_000)
    ahead = context.autoregress(series[:100], order=12, thresholds=3).forecast(series[100:])
    assert ahead.upper == pytest.approx(series[100:], abs=1e-3)


@pytest.mark.compiled
def test_a_long_memory_raises_the_order(rng):
    series = rng.normal(size=600)
    for at in range(12, len(series)):
        series[at] += 0.9 * series[at - 12]
    posterior = context.autoregress(series[:300], trend=False)
    assert posterior.order >= 12
    assert posterior.forecast(series[300:]).mean_squared_error == pytest.approx(1, abs=0.35)
    assert context.autoregress(series[:300], trend=False, max_order=5).order <= 5


@pytest.mark.compiled
def test_values_that_repeat_exactly_do_not_shrink_the_intervals_to_nothing(rng):
    dampness = np.convolve(rng.normal(size=1200), 0.7 ** np.arange(20), "valid")
    rain = np.maximum(dampness - 0.5, 0)
    posterior = context.autoregress(rain[:200])
    assert posterior.prior.noise > 0.5 * rain.std()
    assert posterior.forecast(rain[200:]).coverage == pytest.approx(0.9, abs=0.04)


def each_choice(posterior, depth=10):
    """The probability of each choice, and a fit with just that choice."""
    for thresholds, order, probability, *_ in posterior.choices:
        options = {"thresholds": thresholds, "order": order, "prior": posterior.prior}
        yield probability, context.autoregress(posterior.series, depth=depth, **options)


def test_choices_are_weighed_by_their_evidence_on_the_same_values(rng):
    series, options = switching_series(rng, 40), {"thresholds": [0], "depth": 2, "beta": 0.5}
    posterior = context.autoregress(series, max_order=2, prior=PRIOR, **options)
    evidences = []
    for order in range(3):
        oracle = RegressionOracle(series, order=order, prior=PRIOR, n_lags=2, **options)
        evidences.append(np.exp(oracle.log_evidence()))
    shares = {choice.order: choice.probability for choice in posterior.choices}
    assert shares == pytest.approx(dict(enumerate(evidences / np.sum(evidences))))
    assert posterior.order == np.argmax(evidences)


@pytest.mark.parametrize("edges", [[], [0.0], [-0.1, 0.2]])
def test_screening_gives_the_evidence_of_each_order_at_its_depth(rng, edges):
    series = with_gaps(rng, 70)
    prior, depth = context.autoregress(series, order=3).prior, 3 if edges else 0
    framed, rows = np.r_[np.nan, series, np.nan], np.array([edges, edges])
    found = screening.screen(framed, leaf.leaf_of(3, prior), 1, rows, depth, np.log(0.7))
    for order in (1, 2, 3):
        oracle = RegressionOracle(series, edges, order, depth, 0.3, prior, n_lags=3)
        assert found[:, order - 1] == pytest.approx(oracle.log_evidence(), **close)


@pytest.mark.compiled
def test_a_regime_of_two_values_does_not_run_away(rng):
    series = [0.0]
    for noise in rng.normal(size=200).tolist():
        series.append(0.5 * series[-1] + noise)
    series += [5.0, 9.0, 16.0]
    for options in ({}, {"bins": 2}, {"thresholds": 4}, {"thresholds": 4, "order": 1}):
        assert context.autoregress(series, **options).predict(12).mean.max() < 50
    free = context.autoregress(series, thresholds=4, order=1, prior=context.LeafPrior(0, 1, 1))
    assert free.predict(12).mean.max() > 1000


def test_placements_of_each_number_of_thresholds_share_one_prior(rng):
    posterior, priors = context.autoregress(rng.normal(size=60), order=1, depth=3), {}
    for probability, fit in each_choice(posterior, depth=3):
        size = len(fit.thresholds)  # The best may be off the grid, and so have less.
        priors[size] = max(priors.get(size, 0), probability / np.exp(fit.log_evidence))
    assert priors[0] / priors[1] == pytest.approx(17)


def test_forecasts_average_over_the_choices_as_they_are_weighed_anew(rng):
    series = switching_series(rng, 90)
    series[[65, 75]] = np.nan
    posterior = context.autoregress(series[:60], trend=False)
    weights, fits = map(np.array, zip(*each_choice(posterior), strict=True))
    assert len({fit.order for fit in fits}) > 1
    means = np.array([fit.forecast(series[60:]).mean for fit in fits]).T
    densities = np.exp([-fit.surprise(series[60:]) for fit in fits]).T
    ahead, surprise = posterior.forecast(series[60:]), posterior.surprise(series[60:])
    for at, (mean, density) in enumerate(zip(means, densities, strict=True)):
        if (has := ~np.isnan(mean)).any():
            wanted = [np.average(each[has], weights=weights[has]) for each in (mean, density)]
            assert [ahead.mean[at], np.exp(-surprise[at])] == pytest.approx(wanted, **close)
        if not np.isnan(density).any():
            weights = weights * density / (weights @ density)
    posterior.update(series[60:])
    assert [choice.probability for choice in posterior.choices] == pytest.approx(
        sorted(weights, reverse=True)
    )


@pytest.mark.parametrize("gaps", [[], [59], [200]])
@pytest.mark.compiled
def test_one_large_update_weighs_the_choices_as_small_ones_do(rng, gaps):
    series = switching_series(rng, 400)
    series[gaps] = np.nan
    at_once, in_parts = context.autoregress(series[:60]), context.autoregress(series[:60])
    at_once.update(series[60:])
    for part in np.array_split(series[60:], 5):
        in_parts.update(part)
    assert at_once.log_evidence == pytest.approx(in_parts.log_evidence)
    shares = [
        {choice._replace(probability=0): choice.probability for choice in each.choices}
        for each in (at_once, in_parts)
    ]
    assert shares[0] == pytest.approx(shares[1], rel=1e-6, abs=0)


@pytest.mark.parametrize(("which", "threshold"), [(0, 0.0), (1, 0.15), (2, 0.2)])
def test_forecast_errors_match_the_authors_at_their_settings(reference, data_dir, which, threshold):
    case = reference("context")["autoregressive"]["cases"][which]
    series = np.loadtxt(data_dir / case["file"])
    n_train = len(series) // 2 if case["train"] == "first half" else int(case["train"].split()[1])
    for prior in (None, context.LeafPrior(0, 1, 1)):
        posterior = context.autoregress(
            series[:n_train], order=2, thresholds=threshold, prior=prior
        )
        assert posterior.forecast(series[n_train:]).mean_squared_error <= 1.03 * case["mse"]


@pytest.mark.compiled
def test_every_container_gives_one_result(rng):
    series = with_gaps(rng, 60)
    listed = [None if np.isnan(x) else x for x in series.tolist()]
    expected = context.autoregress(series).log_evidence
    for given in [
        listed,
        iter(listed),
        series[:, None],
        np.ma.masked_invalid(series),
        pd.Series(listed, dtype="Float64"),
        pd.Series([pd.NA if x is None else x for x in listed]),
        pd.DataFrame({"x": series}),
        pl.Series(listed),
    ]:
        assert context.autoregress(given).log_evidence == expected


@pytest.mark.compiled
def test_saved_and_pickled_results_go_on_as_the_original(rng, tmp_path):
    series = with_gaps(rng, 300)
    posterior = context.autoregress(series[:200])
    posterior.update(series[200:220])

    def copies(result):
        result.save(tmp_path / "result.baytree")
        return baytree.load(tmp_path / "result.baytree"), pickle.loads(pickle.dumps(result))

    for part in (posterior.map_tree, posterior.predict(3)):
        for copy in copies(part):
            np.testing.assert_equal(vars(copy), vars(part))
    loaded = copies(posterior)
    for each in (posterior, *loaded):
        each.update(series[220:250])
    for copy in loaded:
        assert repr(copy) == repr(posterior)
        assert copy.predict(4).upper == pytest.approx(posterior.predict(4).upper)
        ahead = posterior.forecast(series[250:])
        assert copy.forecast(series[250:]).lower == pytest.approx(ahead.lower, **close)


@pytest.mark.compiled
def test_a_failed_or_interrupted_update_changes_nothing(rng):
    def interrupt(task, share):
        raise KeyboardInterrupt

    series = switching_series(rng, 100)
    posterior, untouched = context.autoregress(series), context.autoregress(series)
    series[:] = 0  # The posterior holds its own copy.
    for each in (posterior, untouched):
        each.update([0.1, 0.2])
    with pytest.raises(InputError, match="continuation is infinite at index 1"):
        posterior.update([0.1, np.inf])
    with pytest.raises(KeyboardInterrupt):
        posterior.update([5.0, 6.0], progress=interrupt)
    assert posterior.series.tolist() == untouched.series.tolist()
    assert posterior.log_evidence == untouched.log_evidence
    assert posterior.surprise([0.3, 0.1]) == pytest.approx(untouched.surprise([0.3, 0.1]))


@pytest.mark.parametrize("series", [[1, 2], [1, 2, 4], [1, None, 2, None, 4], [0] * 50 + [1]])
def test_tiny_and_nearly_constant_series(series):
    ahead = context.autoregress(series).predict(2)
    assert ((ahead.lower < ahead.mean) & (ahead.mean < ahead.upper)).all()


SOME = [0.1, 0.5, -0.2, 0.7, 0.3, 0.9]


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        (SOME, {"order": 3}, "too short for order 3"),
        ([1, 2, None] * 9, {"order": 2}, "too short for order 2"),
        ([1.5], {}, "too short"),
        ([], {}, "empty, or all gaps"),
        ([np.nan] * 4, {}, "empty, or all gaps"),
        ([2.5] * 30, {}, "constant: every value is 2.5"),
        ([0.1 + 0.2, 0.3, None] * 9, {}, "constant"),
        ([1, 2, -np.inf, 3], {}, "infinite at index 2"),
        ([1, 2e200], {}, "past the limit"),
        ([1e-200, 2e-200], {}, "under the limit"),
        (["a", "b"], {}, "real numbers"),
        ("sales.csv", {}, "not text"),
        (np.arange(9).astype("M8[D]"), {}, "not dates"),
        (np.ones((5, 2)), {}, "one column"),
        (SOME, {"order": -1}, "order must be"),
        (SOME, {"order": 1000}, "past the limit"),
        (SOME, {"depth": 10**6}, "past the limit"),
        (SOME, {"bins": 1000}, "past the limit"),
        (SOME, {"thresholds": range(100)}, "past the limit"),
        (SOME, {"thresholds": [1, 0]}, "rising"),
        (SOME, {"thresholds": None}, "rising"),
        (SOME, {"thresholds": "median"}, "numbers or 'auto'"),
        (SOME, {"thresholds": 0, "bins": 3}, "make 2 bins"),
        (SOME, {"log": True}, "logs need positive values, but the series is -0.2 at index 2"),
        (SOME, {"log": "yes"}, "log must be True, False or 'auto'"),
        (SOME, {"trend": None}, "trend must be"),
        (SOME, {"period": 1.5}, "period must be"),
        (SOME, {"period": "week"}, "period must be"),
        (SOME, {"period": [2, 3, 4, 5]}, "4 periods are past the limit"),
        (SOME, {"period": 1e9}, "past the limit"),
        (SOME, {"period": 2, "trend": False}, "either period or trend=False"),
        (SOME, {"beta": 1}, "beta must"),
        (SOME, {"prior": (0, 1, 1)}, "LeafPrior"),
    ],
)
def test_bad_input(series, options, message):
    with pytest.raises(InputError, match=message):
        context.autoregress(series, **options)


def test_bad_requests(monkeypatch):
    posterior = context.autoregress(SOME)
    for request, message in [
        (lambda: posterior.predict(0), "steps must be"),
        (lambda: posterior.predict(level=90), "level must"),
        (lambda: posterior.predict(10**5, draws=10**5), "simulated values are past the limit"),
        (lambda: posterior.log_loss([np.nan]), "no value to score"),
        (lambda: context.LeafPrior(0, 1, 0), "must be positive"),
        (lambda: context.LeafPrior(np.nan, 1, 1), "finite number"),
    ]:
        with pytest.raises(InputError, match=message):
            request()
    monkeypatch.setattr(moments, "MAX_MOMENTS", 10)
    with pytest.raises(InputError, match="lower depth"):
        context.autoregress(SOME, order=1, thresholds=0.4)
