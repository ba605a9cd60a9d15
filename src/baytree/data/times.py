"""Dates and times as people spell them, to their full precision."""

import datetime
import re
from bisect import bisect
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import pairwise

import numpy as np

from baytree._core.arrays import Array
from baytree._core.errors import InputError
from baytree.data.columns import Column, Source, factorize
from baytree.data.numerals import NO_NUMBER, as_numbers, is_number

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
MONTH = rf"(?:{'|'.join(MONTHS)})(?:r?uary|ch|il|e|y|ust|t|(?:t?em|o)ber)?\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[,. ]+)"
CLOCK = (
    r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt|([a-z]{2,3}t))? ?(?:([-+])(\d\d):?(\d\d)?)?"
)
_ORDINAL = r"\d{1,4}(?:st|nd|rd|th)?"
_DAY = (
    r"\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{4}"
    rf"|\d\d\.\d\d\.\d\d|(?:{_ORDINAL}[-./: ]*)?{MONTH}(?:[-/, ']*{_ORDINAL}){{0,2}}"
    r"|[12]\d{3}(?:[-/][01]\d|[-/: ]?(?:q[1-4]|[mw]\d\d?))|[01]?\d[-/](?:19|20)\d\d"
    r"|(?:q[1-4]|[1-4]q)[-/ ']?(?:fy)?(?:\d\d){1,2}|(?:fy)?(?:\d\d){1,2}[- ]?q[1-4]|\d{8}t\d{4,6}z?"
)
_DATE = rf"(?i){_WEEKDAY}?(?:{_DAY})(?:[ t,:]+{CLOCK}(?: \d{{4}})?)?|{CLOCK}"
_ISO_LINES = r"(?:\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?Z?)?\n)++"
_ORDERS = ["Ymd", "dmY", "mdY", "dmy", "mdy", "ymd", "Ym", "mY"]
_ORDERS += ["Ybd", "dbY", "bdY", "dby", "bdy", "Yb", "bY", "by", "yb", "db", "bd"]
_SPELLINGS = {"Y": r"\d{4}", "y": r"\d\d", "m": r"\d\d?", "d": r"\d\d?", "b": "[a-z]+"}
_DATE_NAME = (
    r"(?i)(.*([\W_]|(?-i:[a-z](?=[A-Z]))))?(?P<word>date|time|datetime|timestamp|datum|fecha|dob|epoch)"
    r"([\W_]+(utc|gmt|local|[mun]?s|of[\W_].*|[a-z]+ed)\W*)?|day|ts|unix\w*|\w+ed_(at|on)"
)
_AMOUNT_NAME = (
    r"(?i)(^|[\W_])(to|at|by|per|on|since|until|thru|through)[\W_].|(?-i:[a-z](To|At|By|Per)[A-Z])"
    r"|(cpu|gpu|wall|user|sys|run|exec\w*|elapsed|response|reaction|wait\w*|total)[\W_]?time"
)
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def is_date(cell: str) -> bool:
    """Whether a cell has the look of a date, a month, a quarter or a time of day."""
    return re.search(r"\d\d", cell) is not None and re.fullmatch(_DATE, cell) is not None


def named_for(column: Column) -> str:
    """What a name speaks of: SampleDate "date", log_time "time"; cpu_time or sales_to_date ""."""
    name = str(column.name)
    if not (found := re.fullmatch(_DATE_NAME, name)) or re.search(_AMOUNT_NAME, name):
        return ""
    return "time" if (found["word"] or "").lower() in ("time", "epoch") else "date"


def numbered_dates(numbers: Array, named: str) -> Array | None:
    """The dates that numbers stand for, if all are as 20240131.

    Under a name for a time they may also be as 202401, as 202401311300 or Unix's time, and under
    one for a date a spreadsheet's days.
    """
    low, high = numbers.min(), numbers.max()
    if numbers.dtype == object or not 0 < low <= high < min(100 * float(low), 9e18):
        return None
    is_whole, digits = not np.any(numbers % 1), len(str(int(low)))
    if is_whole and digits in ((6, 8, 10, 12, 14) if named else (8,) * (len(numbers) > 2)):
        whole = numbers.astype(np.int64) * 10 ** (14 - digits) + 10**6 * (digits == 6)
        year, (month, day, *clock) = (
            whole // 10**10,
            (whole // 100**at % 100 for at in range(4, -1, -1)),
        )
        is_likely = 1800 < year.min() <= year.max() <= 2100 and np.all(
            np.max(clock, 1) < (25, 60, 60)
        )
        if is_likely and (dates := _dates_of(year, month, day)) is not None:
            return dates + np.dot((3600, 60, 1), clock).astype("m8[s]")  # type: ignore[no-any-return]
    is_money = np.array_equal(numbers, numbers.round(2)) and np.any(numbers % 0.25)
    if named == "date" and 10_000 < low <= high < 60_000 and not is_money:
        return np.datetime64("1899-12-30") + np.rint(numbers * 86_400).astype("m8[s]")  # type: ignore[no-any-return]
    for unit, ticks in _TICKS.items():
        if named and (1e8 if named == "date" else 6e8) * ticks < low <= high < 2.2e9 * ticks:
            if is_whole:
                return numbers.astype(np.int64).astype(f"M8[{unit}]")
            return (numbers * (10**9 // ticks)).astype(np.int64).astype("M8[ns]")
    return None


def _dates_of(years: Array, months: Array, days: Array) -> Array | None:
    """The dates with these parts, or None if one does not exist."""
    firsts = ((years - 1970) * 12 + months - 1).astype("M8[M]")
    dates: Array = firsts.astype("M8[D]") + (days - 1)
    exist = (months >= 1) & (months <= 12) & (dates.astype("M8[M]") == firsts)
    return dates if exist.all() else None


def read_times(column: Column, time_format: str | None, source: Source) -> dict[str, Array]:
    """Each row's time, as a datetime64 or an exact number, under each format that fits them all."""
    if column.is_numbers:
        is_absent = np.isnan(column.numbers)
    else:
        column = column.without(NO_NUMBER | source.missing)
        is_absent = column.codes < 0
    if is_absent.any():
        raise source.cell_error(int(is_absent.argmax()), column.name, "the time is missing")
    if time_format:
        column = column.spelled()
    elif column.is_numbers or not column.values or is_number(column.values[0]):
        return {"": _exact_numbers(column, source)}
    parse = partial(_in_format, time_format) if time_format else _in_known_forms
    if readings := parse(values := column.values):
        return {form: times[column.codes] for form, times in readings.items()}
    misfit = bisect(range(len(values)), False, key=lambda at: not parse(values[: at + 1]))
    row = int(np.argmax(column.codes == misfit))
    raise source.cell_error(
        row,
        column.name,
        f"{values[misfit]!r} is not a time in the form of the others, or in a "
        "known one; correct it, or give the form, as in --time-format '%d/%m/%Y %H:%M'",
    )


def day_or_month_error(column: Column, forms: list[str], source: Source) -> InputError:
    return source.error(
        f"dates such as {column.values[0]!r} in column {column.name!r} may start with the day or "
        f"the month; give {' or '.join(source.option('time-format', form) for form in forms)}"
    )


def _exact_numbers(column: Column, source: Source) -> Array:
    """Floats would round nanoseconds since 1970."""
    if max(map(len, map(str, column.values)), default=0) > 15:
        for exact, dtype in [(int, np.int64), (Decimal, object)]:
            with suppress(ValueError, ArithmeticError):
                return np.array(list(map(exact, column.values)), dtype)[column.codes]
    return as_numbers(column, source)


def _in_format(form: str, values: list[str]) -> dict[str, Array]:
    finer = re.compile(r"(?<=[.,]\d{6})\d+" if "%f" in form else "$^")  # Than strptime takes.
    try:
        moments = [datetime.datetime.strptime(finer.sub("", value), form) for value in values]
    except (ValueError, re.error):
        return {}
    extra = [int("".join(finer.findall(value))[:3].ljust(3, "0")) for value in values]
    zones = [(moment.utcoffset() or datetime.timedelta()).total_seconds() for moment in moments]
    times = np.array([moment.replace(tzinfo=None) for moment in moments], "M8[us]")
    return {form: _shifted(_in_one_century(times, form), np.array(extra), np.array(zones, int))}


def _in_known_forms(values: list[str]) -> dict[str, Array]:
    if re.fullmatch(_ISO_LINES, lines := "\n".join(values) + "\n"):
        with suppress(ValueError):
            return {"%Y-%m-%d": np.array(lines.replace("Z", "").split("\n")[:-1], "M8")}
    split = re.compile(
        rf"(?is){_WEEKDAY}?(.*?)(?:(?:^|[ ,]+|(?<=\d)t|(?<=\d{4}):){CLOCK})?"
    ).fullmatch
    parts = [found.groups("") for found in map(split, values) if found]
    days, day_at = factorize([part[0] for part in parts])
    if len({part[6][:1] for part in parts} - {""}) > 1:  # Zones that have only names.
        return {}
    nanoseconds, zones = np.array([_clock(*part[1:]) for part in parts]).T
    _, hour, _, second, fraction, half, _, sign, *_ = parts[0]
    clock = f" %{'I' if half else 'H'}:%M" * bool(hour) + ":%S" * bool(second)
    clock += ".%f" * bool(fraction) + " %p" * bool(half) + "%z" * bool(sign)
    return {
        form + clock: _shifted(dates[day_at], nanoseconds, zones)
        for form, dates in _day_readings(days).items()
    }


def _clock(*parts: str) -> tuple[int, int]:
    """Nanoseconds since midnight, and the zone's offset in seconds."""
    hour, minute, second, fraction, half, name, sign, zone_hours, zone_minutes = parts
    hours = int(hour or 0) % 12 + 12 * (half in "pP") if half else int(hour or 0)
    seconds = 3600 * hours + 60 * int(minute or 0) + int(second or 0)
    zone = int(f"{sign}1") * (3600 * int(zone_hours or 0) + 60 * int(zone_minutes or 0))
    zone += 3600 * (not sign and name.lower().endswith(("dt", "cest", "eest", "west", "bst")))
    return seconds * 10**9 + int(fraction[:9].ljust(9, "0")), zone


def _shifted(times: Array, nanoseconds: Array, zones: Array) -> Array:
    """All in the zone that is furthest ahead, so that summer time moves no midnight back a day."""
    shifts = (nanoseconds + (zones.max() - zones) * 10**9).astype("m8[ns]")
    return times + (shifts if np.any(nanoseconds % 1000) else shifts.astype("m8[us]"))  # type: ignore[no-any-return]


def _day_readings(days: list[str]) -> dict[str, Array]:
    """The dates under each order of their parts that fits them all, by its strptime format."""
    if days == [""]:
        return {"": np.zeros(1, "M8[D]")}
    plain = list(map(_plain_day, days))
    lines, readings = "\n".join(plain) + "\n", dict[str, Array]()
    if re.fullmatch(r"(?:\d{4} \d\d(?:\d\d)?\n)++", lines):
        starts, ends = np.array(lines.split(), int).reshape(-1, 2).T
        if np.all((ends - starts) % 100 == 1) and len(days) > 1:  # Seasons, as 2019/20.
            return {"%Y": (starts - 1970).astype("M8[Y]")}
    mark = re.sub(r"\w", "", days[0])[:1]
    for order in _ORDERS:
        if re.fullmatch(f"(?:{' '.join(map(_SPELLINGS.__getitem__, order))}\n)++", lines):
            parts = dict(zip(order, np.array(lines.split()).reshape(len(days), -1).T, strict=True))
            form = mark.join(f"%{part}" for part in order)
            dates = _dates_from(parts) if _is_likely(order, parts, mark) else None
            if dates is None:
                continue
            if order in ("db", "bd") and np.all(abs(np.diff(dates).astype(int)) < 15):
                return {form: dates}  # Days so close are not months of many years.
            if not any(np.array_equal(dates, d) for d in readings.values()):
                readings[form] = _in_one_century(dates, form)
    return readings


def _is_likely(order: str, parts: dict[str, Array], mark: str) -> bool:
    """Whether the parts change as they would in this order, if it is a rare one."""
    if order == "ymd":
        return mark == "-" and len(set(parts["y"])) < len(set(parts["d"]))
    if order == "yb":
        return len(set(parts["y"])) > 1
    if order in ("db", "bd"):
        return 2 * sum(a == b for a, b in pairwise(parts["b"])) >= len(parts["b"]) - 1
    return True


def _dates_from(parts: dict[str, Array]) -> Array | None:
    """The dates whose parts are spelled so, if all exist."""
    if "b" in parts:
        parts["m"] = np.array(
            [MONTHS.index(n[:3]) + 1 if n[:3] in MONTHS else 0 for n in parts["b"]]
        )
    months = parts["m"].astype(int)
    days = parts.get("d", np.ones(1)).astype(int)
    if "Y" in parts or "y" in parts:
        years = parts["Y"].astype(int) if "Y" in parts else parts["y"].astype(int) + 2000
        return _dates_of(years, months, days)
    # With no year, dates must run one way, and pass New Year where the month jumps.
    years = np.rint((np.unwrap(months, period=12) - months) / 12).astype(int)
    leap_days = years[(months == 2) & (days == 29)]
    dates = _dates_of(years + (2000 - leap_days[0] if len(leap_days) else 2002), months, days)
    return dates if dates is not None and len(set(np.sign(np.diff(dates)))) < 2 else None


def _plain_day(day: str) -> str:
    """A day's parts between spaces, as "5 sept 24". A quarter or a week is its first day."""
    day = re.sub(r"^(?:q(\d)|(\d)q)\W?(\d\d|\d{4})$", r"\3q\1\2", day.lower().replace("fy", ""))
    if period := re.fullmatch(r"(\d\d|\d{4})\W?([qmw])(\d\d?)", day):
        year, number = int(period[1]), int(period[3])
        year += 0 if year > 99 else 2000 if year + 1990 <= datetime.date.today().year else 1900
        if period[2] != "w":
            return f"{year} {number if period[2] == 'm' else 3 * number - 2} 1"
        with suppress(ValueError):
            day = datetime.date.fromisocalendar(year, number, 1).isoformat()
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", day)
    return " ".join(
        re.findall(r"[0-9]+|[a-z]+|:", re.sub(r"(?<=\d)(st|nd|rd|th)\b|:(?=[a-z])", "", day))
    )


def _in_one_century(times: Array, form: str) -> Array:
    """Two-digit years run on through 68 and 69, or 99 and 00, and are not far ahead."""
    if "%y" not in form:
        return times
    years = np.unique(times.astype("M8[Y]")).astype(int) + 1970
    latest = years[np.diff(years, append=years[0] + 100).argmax()]
    months = times.astype("M8[M]")
    centuries = (months.astype("M8[Y]").astype(int) + 1970 > latest).astype(int)
    centuries += latest > datetime.date.today().year + 10
    return (months - 1200 * centuries).astype(times.dtype) + (times - months)  # type: ignore[no-any-return]
