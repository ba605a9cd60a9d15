"""Trends, seasons, logs and differences: against dense algebra, and chosen where they are real."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import t as student

import baytree
from baytree import InputError, context
from baytree.context.autoregression.baselines import Baseline
from baytree.context.autoregression.forecasters import Recipe
from baytree.context.autoregression.regimes import RegimeSettings
from baytree.context.autoregression.variance import Variances
from tests.oracles.series import (
    RegressionOracle,
    switching_series,
    trend_covariance,
    trend_log_evidence,
)

PRIOR = context.LeafPrior(centre=0, scale=0.7, noise=0.3)
NO_TREE = RegimeSettings(np.zeros(0), 0, 0, -1.0, PRIOR)


def any_trend(rng, seasons, log=False, n_filters=3):
    filters = rng.uniform(0.1, 0.9, (n_filters, 8 + 3 * len(seasons)))
    return Baseline(
        log, "trend", np.reshape(seasons, (-1, 2)) * 1.0, filters, -rng.random(n_filters)
    )


def only(recipe, series):
    return context.Autoregression(np.array(series), [recipe], np.zeros(1), None)


def sales(rng, n, period=4):
    """Growth with a season and noise that are both in proportion."""
    steps = np.arange(n)
    return 50 * np.exp(0.02 * steps + 0.3 * (steps % period == 1) + rng.normal(0, 0.03, n))


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("seasons", [[], [(4, 4)], [(7.5, 3)], [(2, 2), (9, 4)]])
def test_a_trend_has_the_evidence_of_the_multivariate_t(rng, seasons, log):
    series, baseline = sales(rng, 24), any_trend(rng, seasons, log)
    series[[0, 5, 6, 15]] = np.nan
    posterior = only(Recipe(baseline, NO_TREE), series[:12])
    first, whole = (trend_log_evidence(x, baseline, PRIOR.noise) for x in (series[:12], series))
    assert posterior.log_evidence == pytest.approx(first, rel=1e-9)
    assert np.nansum(posterior.surprise(series[12:])) == pytest.approx(first - whole, rel=1e-9)
    posterior.update(series[12:])
    assert posterior.log_evidence == pytest.approx(whole, rel=1e-9)
    assert posterior.n_observations == 19


def test_a_trends_paths_have_the_conditional_mean_and_covariance(rng):
    n, steps, draws = 30, 4, 4000
    series, baseline = rng.normal(size=n).cumsum(), any_trend(rng, [(3, 3)], n_filters=1)
    joint = trend_covariance(baseline.filters[0], baseline.seasons, n + steps) + 1e8
    slopes = np.linalg.solve(joint[:n, :n], joint[:n, n:]).T
    squares = 2 * PRIOR.noise**2 + series @ np.linalg.solve(joint[:n, :n], series)
    covariance = (joint[n:, n:] - slopes @ joint[:n, n:]) * squares / (n - 1)
    paths = only(Recipe(baseline, NO_TREE), series).simulate(steps, draws, rng=rng)
    white = np.linalg.solve(np.linalg.cholesky(covariance), (paths - slopes @ series).T)
    assert white.mean(axis=1) == pytest.approx(0, abs=4 / draws**0.5)
    assert np.cov(white) == pytest.approx(np.eye(steps), abs=6 / draws**0.5)


def test_a_discounted_variance_forgets(rng):
    errors = np.array([[0.5, -1.0, np.nan, 3.0, 0.2]])
    *_, [surprises] = Variances.around(np.array([1.5]), 0.9).learn(errors)
    freedom, squares = 2.0, 3.0
    for error, surprise in zip(errors[0], surprises, strict=True):
        wanted = -student(freedom, scale=(squares / freedom) ** 0.5).logpdf(error)
        assert surprise == pytest.approx(wanted, nan_ok=True)
        if not np.isnan(error):
            freedom, squares = 0.9 * (freedom + 1), 0.9 * (squares + error**2)


def test_a_tree_on_differences_of_logs_is_the_papers_model_of_those(rng):
    changes = switching_series(rng, 40)
    series = np.exp(np.append(0, changes).cumsum())
    settings = RegimeSettings(np.zeros(1), 2, 3, np.log(0.5), PRIOR)
    posterior = only(Recipe(Baseline.difference(log=True), settings), series[:30])
    posterior.update(series[30:])
    wanted = RegressionOracle(changes, [0], 2, 3, 0.5, PRIOR).log_evidence()
    assert posterior.log_evidence == pytest.approx(wanted - np.log(series[3:]).sum())
    ahead, plain = posterior.predict(), only(Recipe(Baseline(), settings), changes).predict()
    assert ahead.upper == pytest.approx(series[-1] * np.exp(plain.upper))
    assert posterior.map_tree.variable == "diff log x"


@pytest.mark.compiled
@pytest.mark.parametrize("level", [0.3, 0.9, 0.995])
def test_intervals_over_logs_and_levels_are_those_of_the_density_and_the_paths(rng, level):
    posterior = context.autoregress(5 + rng.normal(0, 0.5, 14))
    assert 0.02 < sum(choice.probability for choice in posterior.choices if choice.log) < 0.98
    ahead, tail = posterior.predict(level=level), (1 - level) / 2

    def density(x):
        return np.exp(-posterior.surprise(x)[0])

    tails = quad(density, -np.inf, ahead.lower[0])[0], quad(density, ahead.upper[0], np.inf)[0]
    assert tails == pytest.approx([tail, tail], rel=1e-4)
    firsts = posterior.simulate(1, 100_000, rng=rng)
    assert (firsts > ahead.upper).mean() == pytest.approx(tail, abs=4 * (tail / len(firsts)) ** 0.5)


@pytest.mark.compiled
@pytest.mark.parametrize("period", [4, 7, 12, 31, 52, 100])
def test_a_season_is_found_in_the_values(rng, period):
    truth = 8.0 * (np.arange(7 * period) % period == 3)
    posterior = context.autoregress(truth[period:] + rng.normal(0, 0.3, 6 * period))
    assert posterior.periods == (period,)
    assert posterior.predict(period).mean == pytest.approx(truth[:period], abs=0.8)


@pytest.mark.compiled
def test_a_slow_season_is_found_beside_a_quick_one(rng):
    days = np.arange(1400)
    truth = 10 * np.sin(2 * np.pi * days / 365.25) + 5 * (days % 7 > 4)
    values = (truth + rng.normal(size=len(days)))[:1200]
    for series in (values, pd.Series(values, pd.date_range("2021-03-01", periods=1200))):
        posterior = context.autoregress(series)
        assert posterior.periods == pytest.approx((7, 365.25), rel=0.01)
        assert posterior.predict(200).mean == pytest.approx(truth[1200:], abs=1.5)


@pytest.mark.compiled
def test_noise_and_random_walks_show_no_season(rng):
    sources = [rng.normal(size=100) for _ in range(20)]
    fits = [context.autoregress(x) for noise in sources for x in (noise, noise.cumsum())]
    assert sum(bool(fit.periods) for fit in fits) <= 2


def test_a_given_period_needs_less_than_two_of_them(rng):
    truth = np.resize(rng.normal(0, 5, 12), 26)
    ahead = context.autoregress(truth[:20] + rng.normal(0, 0.1, 20), period=12).predict(6)
    assert ahead.mean == pytest.approx(truth[20:], abs=1)


def test_growth_in_proportion_is_modelled_on_logs(rng):
    series = sales(rng, 88)
    posterior = context.autoregress(series[:80])
    assert (posterior.log, posterior.baseline, posterior.periods) == (True, "trend", (4,))
    assert posterior.predict(8).mean == pytest.approx(series[80:], rel=0.12)
    assert not context.autoregress(series[:80], log=False, period=None).log
    assert context.autoregress(series[:80], period=1).periods == ()


@pytest.mark.compiled
@pytest.mark.parametrize("law", ["lognormal", "exponential"])
def test_the_mean_on_logs_is_that_of_the_values(rng, law):
    series = getattr(rng, law)(size=1500)
    posterior = context.autoregress(series)
    assert posterior.log
    assert posterior.predict(3, draws=20_000).mean == pytest.approx(series.mean(), rel=0.15)


@pytest.mark.compiled
def test_regimes_are_found_in_the_differences(rng):
    posterior = context.autoregress(switching_series(rng, 4000).cumsum())
    assert (posterior.baseline, posterior.n_observations) == ("difference", 3997)
    assert posterior.map_tree.leaves == ((0, 0), (0, 1), (1,))
    assert posterior.map_tree.describe((1,)).startswith("diff x[t-1] > ")


@pytest.mark.compiled
def test_a_given_order_or_thresholds_apply_to_the_errors_of_a_given_season(rng):
    series = switching_series(rng, 400) + np.resize([0, 9, 3, 5], 400)
    for options in ({"order": 1}, {"thresholds": 0}, {"bins": 2}):
        assert context.autoregress(series, **options).baseline == "none"
        posterior = context.autoregress(series, period=4, **options)
        assert (posterior.periods, posterior.map_tree.variable) == ((4,), "error")
        assert posterior.predict(4).mean == pytest.approx([0, 9, 3, 5], abs=1.5)


def test_a_cycle_in_a_short_series_is_followed(rng):
    wave = 5 * np.sin(np.arange(27) * 2 * np.pi / 6.6)
    ahead = context.autoregress(wave[:24] + rng.normal(0, 0.1, 24)).predict(3, draws=200)
    assert ahead.mean == pytest.approx(wave[24:], abs=1)


def test_a_steady_series_that_takes_off_is_not_compounded(rng):
    series = np.append(100 + np.resize([3, -3], 18) + rng.normal(size=18), [115, 145, 205, 320])
    assert context.autoregress(series).predict(6, draws=200).mean.max() < 4 * 320


def test_a_short_series_that_ends_in_a_jump_does_not_explode(rng):
    for _ in range(5):
        series = np.append(100 + 10 * np.arange(12) + rng.normal(0, 8, 12), [260, 380])
        assert context.autoregress(series).predict(6, draws=200).mean.max() < 3 * 380


@pytest.mark.compiled
def test_intervals_follow_a_changing_variance(rng):
    spread = np.repeat([1.0, 6.0, 1.0, 6.0, 1.0, 6.0], 200)
    series = (rng.normal(size=1200) * spread).cumsum()
    ahead = context.autoregress(series[:800]).forecast(series[800:])
    is_inside = (ahead.lower < ahead.observed) & (ahead.observed < ahead.upper)
    assert is_inside.reshape(2, 200).mean(axis=1) == pytest.approx(0.9, abs=0.07)


@pytest.mark.compiled
def test_a_long_trend_learns_from_the_latest_values(rng, tmp_path):
    truth = np.resize([0.0, 5, 1, 2, 9], 6005) + np.arange(6005) / 100
    context.autoregress(truth[:6000] + rng.normal(size=6000)).save(tmp_path / "long.baytree")
    posterior = baytree.load(tmp_path / "long.baytree")
    assert (posterior.n_observations, len(posterior.series)) == (1999, 6000)
    assert posterior.predict(5).mean == pytest.approx(truth[6000:], abs=0.6)


def test_a_value_of_zero_passes_the_forecast_from_logs_to_levels(rng):
    series, more = sales(rng, 28), [80.0, 0.0, 90.0, 95.0]
    posterior = context.autoregress(series, keep_outliers=True)
    ahead = posterior.forecast(more)
    assert np.isfinite([ahead.mean, ahead.lower, posterior.surprise(more)]).all()
    posterior.update(more[:3])
    assert not any(choice.log for choice in posterior.choices)
    assert posterior.predict().upper == pytest.approx(ahead.upper[3])
    with pytest.raises(InputError, match="continuation is 0 at index 1"):
        context.autoregress(series, log=True).update(more)


@pytest.mark.compiled
def test_dates_give_the_season_the_gaps_and_the_dates_ahead(rng, tmp_path):
    series = pd.Series(sales(rng, 32), pd.period_range("2016Q1", periods=32, freq="Q"))
    posterior = context.autoregress(series[:26].drop(series.index[9]))
    assert posterior.periods == (4,)
    assert posterior.predict(2).dates == ["2022-Q3", "2022-Q4"]
    with pytest.raises(InputError, match="one value every quarter from 2022-Q3 on"):
        posterior.update(series[24:])
    posterior.update(series[28:])
    assert np.flatnonzero(np.isnan(posterior.series)).tolist() == [9, 26, 27]
    posterior.save(tmp_path / "sales.baytree")
    ahead = posterior.predict(3)
    for copy in (baytree.load(tmp_path / "sales.baytree"), pickle.loads(pickle.dumps(posterior))):
        assert copy.predict(3).dates == ["2024-Q1", "2024-Q2", "2024-Q3"]
        assert copy.predict(3).mean == pytest.approx(ahead.mean)
    assert context.autoregress(series.to_numpy()).predict().dates is None


@pytest.mark.compiled
@pytest.mark.parametrize("options", [{}, {"order": 2, "thresholds": 60}])
def test_updates_from_several_threads_lose_nothing(rng, options):
    posterior, new = context.autoregress(sales(rng, 40), **options), rng.uniform(50, 150, 200)

    def learn(value):
        posterior.update(value)
        return posterior.predict().mean[0]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert np.isfinite(list(pool.map(learn, new))).all()
    finally:
        sys.setswitchinterval(interval)
    assert sorted(posterior.series[40:]) == sorted(new)
    assert pickle.loads(pickle.dumps(posterior)).log_evidence == pytest.approx(
        posterior.log_evidence
    )


@pytest.mark.parametrize(
    "edit",
    [
        {"start": 28},
        {"order": 99},
        {"log_one_minus_beta": 0.5},
        {"thresholds": np.array([1.0, 0.0])},
        {"baseline": {"kind": "none"}},
        {"baseline": {"seasons": np.array([[4.0, 4.5]])}},
        {"baseline": {"seasons": np.zeros((0, 2))}},
        {"baseline": {"log_priors": np.zeros(99)}},
        {"baseline": {"discount": 0.0}},
    ],
)
def test_a_damaged_choice_is_refused(rng, edit):
    state = context.autoregress(sales(rng, 28), period=4)._state()
    first = state["choices"][0]
    first |= edit | {"baseline": first["baseline"] | edit.get("baseline", {})}
    with pytest.raises(ValueError, match="breaks the rule"):
        context.Autoregression._from_state(state)


@pytest.mark.compiled
def test_a_file_of_version_1_forecasts_as_it_did():
    loaded = baytree.load(Path(__file__).with_name("averaged_autoregression_1.baytree"))
    assert len(loaded.choices) == 16
    assert loaded.log_evidence == pytest.approx(28.88886720272805, rel=1e-10)
    ahead, released = (
        loaded.predict(3),
        [1.115037218, -1.150643498, 0.884038777, 1.201951927, -0.859599628, 1.427682742],
    )
    assert [*ahead.mean, *ahead.upper] == pytest.approx(released, rel=1e-6)
