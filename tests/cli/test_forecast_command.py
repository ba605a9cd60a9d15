import csv
from pathlib import Path

import numpy as np
import pytest

from baytree import context

WEEK = [20, 22, 25, 24, 30, 9, 5]


@pytest.fixture
def visits(rng):
    """Four weeks from a Monday, the latest first, with two days absent and a second date column."""
    days = np.datetime64("2024-01-01") + np.arange(28)
    values = np.resize(WEEK, 28) + rng.normal(0, 0.3, 28)
    rows = [f"{x:.2f},{day},{day + 400}" for x, day in zip(values, days, strict=True)][::-1]
    del rows[17], rows[9]
    Path("visits.csv").write_text("\n".join(["visits,day,billed", *rows]), encoding="utf-8")
    return "forecast visits.csv --time day"


def test_dates_are_in_every_output(baytree, visits):
    found = baytree(f"{visits} --steps 7 --json --csv ahead.csv --plot ahead.svg").json()
    assert (found["periods"], found["dates"][::6]) == ([7], ["2024-01-29", "2024-02-04"])
    assert found["mean"] == pytest.approx(WEEK, abs=1.5)
    with open("ahead.csv", encoding="utf-8", newline="") as file:
        assert [row["date"] for row in csv.DictReader(file)] == found["dates"]
    assert "2024-01-" in Path("ahead.svg").read_text(encoding="utf-8")
    out = baytree(f"{visits} --save visits.baytree").out
    assert "a season of 7 steps" in out
    assert "The next value, for 2024-01-29," in out
    assert baytree("forecast visits.baytree --json").json()["dates"][0] == "2024-01-29"
    assert baytree(f"{visits} --backtest 2 --json").json()["dates"] == ["2024-01-27", "2024-01-28"]


@pytest.mark.compiled
def test_the_season_logs_and_trend_can_be_given(baytree, refusal, visits):
    assert baytree(f"{visits} --period 1 --log --json").json()["periods"] == []
    found = baytree(f"{visits} --no-trend --no-log --json").json()
    assert (found["baseline"], found["log"]) == ("none", False)
    assert "period must be at least 2" in refusal(f"{visits} --period 0")


@pytest.mark.compiled
def test_a_backtest_scores_no_code_and_no_gap(baytree, refusal, rng):
    values = rng.normal(100, 1, 60).round(1).astype(str)
    values[[20, 55, 59]] = "1700", "-999", ""
    rows = [f"{1960 + at},{value}" for at, value in enumerate(values)]
    Path("flow.csv").write_text("\n".join(["year,flow", *rows]), encoding="utf-8")
    assert baytree("forecast flow.csv --backtest 10 --json").json()["mean_squared_error"] < 3
    assert "only gaps" in refusal("forecast flow.csv --backtest 1")


def test_forecast_and_backtest_without_dates(baytree, rng):
    values = np.sin(np.arange(200) / 3) + rng.normal(0, 0.05, 200)
    Path("wave.txt").write_text("\n".join(map(str, values)), encoding="utf-8")
    model, options = "wave.txt --order 2 --thresholds -0.5 0.5", {"thresholds": [-0.5, 0.5]}
    found = baytree(f"forecast {model} --steps 3 --json --csv ahead.csv").json()
    assert found["mean"] == context.autoregress(values, order=2, **options).predict(3).mean.tolist()
    assert found["dates"] is None
    assert np.loadtxt("ahead.csv", delimiter=",", skiprows=1)[:, 1].tolist() == found["mean"]
    tested = context.autoregress(values[:150], order=2, **options).forecast(values[150:])
    out = baytree(f"forecast {model} --backtest 50").out
    assert f"held {tested.coverage:.1%}" in out
    assert "x[t-2]" in out
