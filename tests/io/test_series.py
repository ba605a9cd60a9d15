"""Series come in order of time, with a gap for each absent date."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baytree import InputError, io

VALUES = np.random.default_rng(0).integers(10, 99, 40).astype(float)
ABSENT = [3, 17, 18]
EXPECTED = np.where(np.isin(np.arange(40), ABSENT), np.nan, VALUES)


def strftime(form):
    return lambda time: time.strftime(form)


TIMES = {
    "days": ("date", "D", strftime("%Y-%m-%d"), "day", "2020-02-10"),
    "trading days": ("Date", "B", strftime("%m/%d/%Y"), "weekday", "2020-02-26"),
    "worded days": ("when", "D", strftime("%a, %d %b %Y"), "day", "2020-02-10"),
    "slashed words": ("when", "D", strftime("%d/%b/%Y"), "day", "2020-02-10"),
    "ordinals": ("when", "D", strftime("%B %dth, %Y"), "day", "2020-02-10"),
    "short years first": ("when", "D", strftime("%y-%m-%d"), "day", "2020-02-10"),
    "Japanese days": (
        "when",
        "D",
        lambda t: f"{t.year}年{t.month}月{t.day}日",
        "day",
        "2020-02-10",
    ),
    "named zones": ("when", "D", strftime("%Y-%m-%d 09:30 EST"), "day", "2020-02-10"),
    "months before years": ("m", "MS", strftime("%m-%Y"), "month", "2023-05"),
    "fiscal years": ("k", "YS", lambda t: f"{t.year}/{t.year % 100 + 1}", "year", "2060"),
    "day numbers": ("d", "D", strftime("%Y%m%d"), "day", "2020-02-10"),
    "serial days": ("Date", "D", lambda t: t.toordinal() - 693_594, "day", "2020-02-10"),
    "weeks": ("w", "W-MON", strftime("%G-W%V"), "week", "2020-10-12"),
    "months": ("m", "MS", strftime("%Y-%m"), "month", "2023-05"),
    "month ends": ("m", "BME", strftime("%d.%m.%Y"), "month", "2023-05"),
    "first of the month": ("m", "MS", strftime("%d/%m/%Y"), "month", "2023-05"),
    "worded months": ("m", "MS", strftime("%b-%y"), "month", "2023-05"),
    "Eurostat's months": ("m", "MS", strftime("%YM%m"), "month", "2023-05"),
    "month numbers": ("m", "MS", strftime("%Y%m"), "month", "2023-05"),
    "R's months": (
        "time",
        "MS",
        lambda t: f"{t.year + (t.month - 1) / 12:.3f}",
        "month",
        "2023-05",
    ),
    "quarters": ("q", "QS", lambda t: f"{t.year}Q{t.quarter}", "quarter", "2030-Q1"),
    "quarters first": ("q", "QS", lambda t: f"Q{t.quarter} {t.year}", "quarter", "2030-Q1"),
    "short quarters": ("q", "QS", lambda t: f"{t.quarter}Q{t:%y}", "quarter", "2030-Q1"),
    "years": ("year", "YS", strftime("%Y"), "year", "2060"),
    "hours": ("at", "h", strftime("%m/%d/%Y %I:%M %p"), "hour", "2020-01-02 16:00"),
    "hour numbers": ("date", "h", strftime("%Y%m%d%H"), "hour", "2020-01-02 16:00"),
    "epoch": ("ts", "15min", lambda t: t.value // 10**9, "15 minutes", "2020-01-01 10:00"),
    "unnamed epoch": ("k", "h", lambda t: t.value // 10**6, "hour", "2020-01-02 16:00"),
    "nanoseconds": (
        "ts",
        "20ns",
        lambda t: t.value,
        "20 nanoseconds",
        "2020-01-01 00:00:00.000000800",
    ),
}


@pytest.mark.parametrize("order", ["rising", "falling", "shuffled"])
@pytest.mark.parametrize("form", TIMES)
def test_times_order_a_series_wherever_they_stand(form, order, file):
    name, freq, spell, step, next_label = TIMES[form]
    times = list(map(spell, pd.date_range("2020-01-01", periods=40, freq=freq)))
    frame = pd.DataFrame({"ticker": "ACME", "close": VALUES, name: times}).drop(ABSENT)
    frame = frame.sample(frac=1, random_state=0) if order == "shuffled" else frame
    path = file((frame[::-1] if order == "falling" else frame).to_csv(index=False))
    series = io.read_series(
        path,
    )
    np.testing.assert_array_equal(series, EXPECTED)
    assert (series.calendar.step, series.calendar.labels(40, 41)) == (step, [next_label])
    assert series.calendar.positions(series.times).tolist() == list(range(40))


@pytest.mark.parametrize(
    ("freq", "parts", "seasons"),
    [
        ("MS", {"Year": "%Y", "Month": "%B"}, (12,)),
        ("MS", {"Year": "%Y", "Period": "M%m"}, (12,)),
        ("D", {"day": "%d", "month": "%m", "year": "%Y"}, (7, 365)),
        ("h", {"date": "%Y-%m-%d", "time": "%H:%M"}, (24, 168)),
        ("h", {"date": "%Y-%m-%d", "hour": "%H"}, (24, 168)),
        ("W-MON", {"year": "%G", "week": "%V"}, (52,)),
    ],
)
def test_a_date_in_several_columns(freq, parts, seasons, file):
    times = pd.date_range("2020-12-01", periods=40, freq=freq)
    frame = pd.DataFrame(
        {name: times.strftime(form) for name, form in parts.items()} | {"v": VALUES}
    )
    series = io.read_series(file(frame.drop(ABSENT)[::-1].to_csv(index=False)))
    np.testing.assert_array_equal(series, EXPECTED)
    assert series.calendar.seasons == seasons


@pytest.mark.parametrize(("freq", "step"), [("D", "day"), ("h", "hour")])
def test_summer_time_neither_repeats_nor_skips(freq, step, file):
    times = pd.date_range("2023-10-28", periods=40, freq=freq, tz="Europe/London")
    given = pd.Series(VALUES, times, name="v").drop(times[ABSENT])[::-1]
    for series in io.as_series(given), io.read_series(file(given.to_csv())):
        np.testing.assert_array_equal(series, EXPECTED)
        assert (series.calendar.step, series.calendar.labels(0, 1)[0][:10]) == (step, "2023-10-28")


@pytest.mark.parametrize("form", ["%b %d", "%d-%b"])
@pytest.mark.parametrize("start", ["2022-12-10", "2024-02-10", "2023-01-01"])
def test_days_with_no_year_are_not_months_of_many_years(form, start, file):
    frame = pd.DataFrame({"date": pd.date_range(start, periods=40).strftime(form), "v": VALUES})
    for step in 1, -1:
        series = io.read_series(file(frame.drop(ABSENT)[::step].to_csv(index=False)))
        np.testing.assert_array_equal(series, EXPECTED)
        assert series.calendar is None


def test_months_that_are_sorted_by_name(file):
    months = pd.date_range("2020-01", periods=36, freq="MS")
    frame = pd.DataFrame({"month": months.strftime("%b-%y"), "v": VALUES[:36]})
    path = file(frame.iloc[np.argsort(months.month, kind="stable")].to_csv(index=False))
    np.testing.assert_array_equal(io.read_series(path), VALUES[:36])


def test_a_declared_format_keeps_zones_and_nanoseconds(file):
    times = ["5_1_24 10.00.00,000000003 +0100", "5_1_24 09.00.00,000000002 +0000"]
    path = file(f"at;v\n{times[0]};2\n{times[1]};1\n")
    series = io.read_series(path, time="at", time_format="%d_%m_%y %H.%M.%S,%f %z")
    assert series.values.tolist() == [1, 2]
    assert str(series.times[0]) == "2024-01-05T10:00:00.000000002"


def test_one_date_on_every_row_tells_no_time(file):
    rows = "".join(f"2024-01-05,{40 - at},{value}\n" for at, value in enumerate(VALUES))
    assert io.read_series(file("exported,t,v\n" + rows)).values.tolist() == VALUES[::-1].tolist()


def test_summer_time_by_name(file):
    rows = "2023-11-05 01:00 EST,3\n2023-11-05 01:00 EDT,2\n2023-11-05 00:00 EDT,1\n"
    assert io.read_series(file("at,v\n" + rows)).values.tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="line 3"):
        io.read_series(file("at,v\n" + rows.replace("EST", "PST")))


def test_two_digit_years_run_through_1969(file):
    rows = "".join(f"Jan-{50 + at},{value}\n" for at, value in enumerate(VALUES))
    series = io.read_series(file("month,v\n" + rows))
    assert (series.values.tolist(), series.calendar.labels(0, 1)) == (VALUES.tolist(), ["1950"])


def test_a_jittering_clock_is_regular_and_random_times_are_not(rng):
    start = np.datetime64("2024-01-01T00:00:00.000")
    ticks = np.arange(40) * 60_000 + rng.integers(300, size=40)
    series = io.as_series(pd.Series(VALUES, start + ticks).drop(start + ticks[ABSENT]))
    np.testing.assert_array_equal(series, EXPECTED)
    assert series.calendar.labels(40, 41) == ["2024-01-01 00:40"]
    ticks = rng.choice(10**8, 40, replace=False)
    series = io.as_series(pd.Series(VALUES, start + ticks))
    assert (series.calendar, series.values.tolist()) == (None, VALUES[ticks.argsort()].tolist())


@given(
    st.sets(st.integers(1, 58), max_size=10), st.sampled_from(["D", "B", "MS", "QE", "5min", "W"])
)
def test_absent_dates_are_the_gaps_that_pandas_finds(absent, freq):
    whole = pd.Series(np.arange(60.0), pd.date_range("1969-06-02", periods=60, freq=freq))
    kept = whole.drop(whole.index[list(absent)])
    np.testing.assert_array_equal(io.as_series(kept[::-1]), kept.reindex(whole.index))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2024-01-03,1\n2024-01-02,5\n2024-01-02,2\n", "line 4.*earlier row.*--time none"),
        ("2024-01-03,1\n2024-01-02,5\n,2\n2024-01-01,2\n", "line 4.*time is missing"),
        ("2024-01-03,1\n2024-02-30,5\n2024-01-01,2\n", "line 3.*'2024-02-30'"),
        ("3 mai 2024,1\n2 mai 2024,5\n1 mai 2024,2\n", "--time-format"),
        ("01/02/2024,1\n02/01/2024,5\n03/04/2024,2\n", "--time-format %d/%m/%Y"),
    ],
)
def test_doubtful_times_are_refused(rows, message, file):
    with pytest.raises(InputError, match=message):
        io.read_series(path := file("date,v\n" + rows))
    assert io.read_series(path, time=False).values[:3].tolist() == [1, 5, 2]


def test_two_columns_of_dates_must_agree(file):
    path = file(
        "due,paid,v\n2024-01-01,2024-03-01,1\n2024-01-02,2024-02-01,5\n2024-01-03,2024-02-09,2\n"
    )
    with pytest.raises(InputError, match="--time due"):
        io.read_series(path)
    assert io.read_series(path, time="paid").values.tolist() == [5, 2, 1]


@pytest.mark.parametrize("closing", [",{}", "Total,{}", "Whole period,{}"])
def test_a_closing_sum_is_no_value(closing, file):
    rows = [f"2024-01-{at + 1:02},{value:g}" for at, value in enumerate(VALUES[:20])]
    lines = ["date,v", *rows, closing.format(VALUES[:20].sum())]
    assert io.read_series(file("\n".join(lines))).values.tolist() == VALUES[:20].tolist()
    column = [line.split(",")[1] for line in lines]
    assert io.read_series(file("\n".join(column))).values.tolist() == VALUES[:20].tolist()
    assert len(io.read_series(file("\n".join([*column[:-1], "", column[-1]])))) == 20
    assert len(io.read_series(file("\n".join([*column[:-1], "5000"])))) == 21


def test_a_last_row_with_no_name_is_in_doubt(file):
    rows = [f"week {at},{value:g}" for at, value in enumerate(VALUES)]
    with pytest.raises(InputError, match=r"line 42.*may be a total"):
        io.read_series(path := file("\n".join(["name,v", *rows, ",50"])))
    assert len(io.read_series(path, time=False)) == 41


@pytest.mark.parametrize("between", [", ", " ", "; ", "\n"])
def test_grouped_digits_in_a_list(between, file):
    path = file(between.join(["6,337", "5,051", "9,488", "1,200"]))
    with pytest.raises(InputError, match="--decimal"):
        io.read_series(path)
    assert io.read_series(path, decimal=".").values.tolist() == [6337, 5051, 9488, 1200]


def test_a_calendar_is_saved_and_checked(file):
    calendar = io.Calendar(np.datetime64("2024-02-08"), 1, "1111100")
    io.save(calendar, path := file("", ".baytree"))
    assert io.load(path) == calendar
    io.save(io.Calendar(np.datetime64("2024-02"), 1, "1111100"), path)
    with pytest.raises(InputError, match="damaged"):
        io.load(path)
