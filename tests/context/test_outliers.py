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
    "wild", [{0: 9999}, {50: 0}, {50: -999, 51: -999}, {20: 1e9, 116: 40}, {119: 9999}]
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
    ]:
        assert not len(context.autoregress(series).outliers)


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
    series[700] = -9999
    found = context.autoregress(series)
    assert found.outliers.tolist() == [700]
    assert found.map_tree.noise.max() < 1.2


def test_outliers_are_saved(tmp_path):
    series = np.exp(monthly(120) / 20)
    series[50] = -9999
    found = context.autoregress(series)
    found.save(tmp_path / "fit.baytree")
    loaded = baytree.load(tmp_path / "fit.baytree")
    assert loaded.log
    assert loaded.outliers.tolist() == [50]
    assert np.array_equal(loaded.predict(3).upper, found.predict(3).upper)
