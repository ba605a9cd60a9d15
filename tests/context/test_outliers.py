"""Wild values in a series."""

import numpy as np
import pytest

import baytree
from baytree import context

pytestmark = pytest.mark.compiled


def monthly(length, seed=0):
    months = np.arange(length)
    noise = np.random.default_rng(seed).normal(0, 2, length)
    return 100 + 0.2 * months + 10 * np.sin(months * np.pi / 6) + noise


@pytest.mark.parametrize(
    "wild",
    [
        {0: 8000},
        {50: 0},
        {50: -700, 51: -700, 52: -700},
        {20: 1e9, 116: 40},
        {119: 8000},
        dict.fromkeys([0, 1, 2, 33, 60, 71, 90, 119], -99.9),
        dict.fromkeys(range(100, 112), 9999),
    ],
)
def test_a_wild_value_counts_as_a_gap(wild):
    spoilt, gapped = monthly(120), monthly(120)
    spoilt[list(wild)], gapped[list(wild)] = list(wild.values()), np.nan
    found = context.autoregress(spoilt)
    assert found.outliers.tolist() == list(wild)
    assert np.array_equal(found.series, spoilt)
    ours, wanted = found.predict(12), context.autoregress(gapped).predict(12)
    assert np.abs(ours.mean - wanted.mean).max() < 1
    assert np.abs(ours.upper - wanted.upper).max() < 1
    assert not len(context.autoregress(spoilt, keep_outliers=True).outliers)


def test_what_a_series_does_by_habit_stays():
    rng, weeks = np.random.default_rng(0), np.arange(208)
    for series in [
        rng.normal(0, 0.3, 208) + 10 * (weeks % 52 == 51),
        rng.normal(0, 1, 208) + 50 * (weeks > 150),
        rng.normal(0, 1, 208) + 50 * (rng.random(208) < 0.1),
        np.where(np.isin(weeks, [30, 111]), 5.0, 0.0),
        rng.choice([49.0, 59.0, 99.0], 208),
        np.append(rng.normal(100, 1, 205), [400, 402, 399]),
    ]:
        assert not len(context.autoregress(series).outliers)


@pytest.mark.parametrize("length", [4, 12])
def test_the_values_beside_an_outage_stay(length):
    series = monthly(400)
    series[300 : 300 + length] = -700
    assert set(context.autoregress(series).outliers) <= set(range(300, 300 + length))


def test_a_slip_does_not_take_the_seasons_peaks_with_it():
    series = np.random.default_rng(0).normal(0, 0.3, 259) + 10 * (np.arange(259) % 52 == 51)
    series[100] = 9999
    found = context.autoregress(series)
    assert found.outliers.tolist() == [100]
    assert found.predict().mean[0] == pytest.approx(10, abs=1)


def test_later_values_settle_whether_the_last_was_a_new_level():
    walk = 100 + np.random.default_rng(0).normal(size=104).cumsum()
    seen = np.append(walk[:99], walk[99] + 25)
    ahead = context.autoregress(seen).predict()
    assert ahead.lower[0] < walk[100] < walk[100] + 25 < ahead.upper[0]
    for shift in (0, 25):
        found = context.autoregress(seen)
        found.update(walk[100:103] + shift)
        assert found.predict().mean[0] == pytest.approx(walk[103] + shift, abs=4)


def test_a_long_series_loses_an_early_wild_value():
    rng, series = np.random.default_rng(0), [0.0]
    for noise in rng.normal(size=5000):
        series.append((0.8 if series[-1] > 0 else -0.5) * series[-1] + noise)
    series[700:702] = -8000, -8000
    found = context.autoregress(series)
    assert found.outliers.tolist() == [700, 701]
    assert found.map_tree.noise.max() < 1.2


def cycle(length):
    series = [0.0, 0.0]
    for noise in np.random.default_rng(0).normal(size=length - 2):
        series.append(1.5 * series[-1] - 0.8 * series[-2] + noise)
    return 50 + np.array(series)


SOURCES = [monthly, cycle, lambda length: np.exp(monthly(length) / 50)]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    "wild", [{119: 80_000}, {120: 80_000}, {125: 80_000}, dict.fromkeys(range(121, 126), -999)]
)
def test_a_backtest_passes_over_wild_values(source, wild):
    clean, spoilt = source(150), source(150)
    spoilt[list(wild)] = list(wild.values())
    ours, wanted = (context.autoregress(x[:120]).forecast(x[120:]) for x in (spoilt, clean))
    width = (wanted.upper - wanted.lower).max()
    assert np.abs(ours.mean - wanted.mean).max() < 2 * width
    assert np.abs(ours.mean - wanted.mean)[12:].max() < width / 4
    assert (ours.upper - ours.lower).max() < 1.5 * width
    assert np.isnan(ours.observed).sum() == list(wild.values()).count(-999)


@pytest.mark.parametrize("source", SOURCES)
def test_updates_set_aside_what_a_backtest_does_however_they_are_cut(source, tmp_path):
    series = source(150)
    series[[125, 140]] = 0, 80_000
    at_once, one_by_one = context.autoregress(series[:120]), context.autoregress(series[:120])
    log, ahead, means = at_once.log, at_once.forecast(series[120:]), []
    assert at_once.surprise(series[120:])[[5, 20]].min() > 20
    at_once.update(series[120:])
    for value in series[120:]:
        means.append(one_by_one.predict().mean[0])
        one_by_one.update(value)
        one_by_one.save(tmp_path / "fit.baytree")
        one_by_one = baytree.load(tmp_path / "fit.baytree")
    assert means == pytest.approx(ahead.mean)
    assert at_once.outliers.tolist() == one_by_one.outliers.tolist() == [125, 140]
    assert at_once.log == log
    assert np.array_equal(at_once.series, series)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("jump", [lambda x: x + 60, lambda x: 0 * x])
def test_updates_follow_a_jump_that_lasts(source, jump):
    series = source(160)
    series[125:] = jump(series[125:])
    wary, trusting = (context.autoregress(series[:120], keep_outliers=k) for k in (False, True))
    errors = [
        np.abs(each.forecast(series[120:]).mean - series[120:])[10:].mean()
        for each in (wary, trusting)
    ]
    assert errors[0] < errors[1] + 0.05 * abs(series[125] - series[124])
    wary.update(series[120:])
    assert not len(wary.outliers)


def test_outliers_are_saved(tmp_path):
    series = np.exp(monthly(120) / 20)
    series[50] = -9999
    found = context.autoregress(series)
    found.save(tmp_path / "fit.baytree")
    loaded = baytree.load(tmp_path / "fit.baytree")
    assert loaded.log
    assert loaded.outliers.tolist() == [50]
    assert np.array_equal(loaded.predict(3).upper, found.predict(3).upper)
