"""`baytree forecast`."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any

from cyclopts import Parameter

import baytree
from baytree import InputError
from baytree._core.errors import whole_number
from baytree.cli import sources
from baytree.cli.options import (
    MODEL,
    OUTPUT,
    File,
    Options,
    SeriesReading,
)
from baytree.cli.output import Destinations, Output, shows_progress


@Parameter(name="*", group=MODEL)
@dataclass(frozen=True, kw_only=True)
class SeriesModel(Options):
    period: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None
    """The steps in a season, or 1 for none. By default it comes from the dates or the values."""
    log: Annotated[bool | None, Parameter(negative="--no-log")] = None
    """Whether to model logs. By default the evidence decides."""
    trend: Annotated[bool | None, Parameter(negative="--no-trend")] = None
    """Whether to take out a trend and seasons. By default the evidence decides."""
    keep_outliers: bool | None = None
    """Take every value at its word, however wild."""
    order: int | None = None
    """How many lags each leaf regresses on. By default it is chosen by evidence."""
    max_order: int | None = None
    """The highest order to try: by default 5, or up to 25 if that is clearly better."""
    thresholds: Annotated[
        list[float] | None, Parameter(consume_multiple=True, allow_leading_hyphen=False)
    ] = None
    """Where past values are cut into bins. By default they are chosen by evidence."""
    bins: int | None = None
    """How many bins chosen thresholds make: up to 3, unless given."""
    depth: int | None = None
    """The longest context: 10, unless given."""
    beta: float | None = None
    """The prior chance that a context is a leaf."""


def forecast(
    file: File,
    /,
    *,
    steps: int | None = None,
    backtest: int | None = None,
    level: float = 0.9,
    seed: int = 0,
    csv: Annotated[File | None, Parameter(group=OUTPUT)] = None,
    model: SeriesModel = SeriesModel(),
    output: Output = Output(),
    reading: SeriesReading = SeriesReading(),
) -> None:
    """Forecast a real-valued series, with intervals.

    Parameters
    ----------
    file
        A column of numbers, with dates or without, or a saved autoregression.
    steps
        How many values to forecast: 10, unless given.
    backtest
        Instead, hold back this many last values and forecast each one step ahead.
    level
        The probability of each interval.
    seed
        Of the paths behind forecasts past the first step.
    csv
        Write the forecasts to this file.
    """
    from baytree.viz.text import forecast_summary

    to = Destinations(output, [file], csv)
    if steps is not None and backtest is not None:
        raise InputError("give either --steps or --backtest")
    if baytree.io.is_saved(file):
        kinds = (baytree.context.Autoregression,)
        posterior, source = sources.loaded(file, kinds, model, reading, backtest=backtest)
    else:
        series = baytree.io.read_series(file, **reading.given())
        source, known = sources.described(file, series.notes), len(series)
        if backtest is not None:
            known -= whole_number("--backtest", backtest, least=1, most=known - 1)
            if all(map(math.isnan, series.values[known:])):
                raise InputError(f"--backtest {backtest} holds back only gaps; hold back more")
        options: dict[str, Any] = model.given() | {"progress": shows_progress()}
        seen = replace(series, values=series.values[:known], times=None)
        posterior = baytree.context.autoregress(seen, **options)
    if backtest is None:
        ahead = posterior.predict(10 if steps is None else steps, level=level, rng=seed)
    else:
        ahead = posterior.forecast(series.values[known:], level=level)
    names = ["mean", "lower", "upper", *(["observed"] if backtest else [])]
    columns, dates = {name: getattr(ahead, name) for name in names}, ahead.dates
    to.save(posterior)
    to.plot(ahead)
    if csv is not None:
        cells = ([None if x != x else x for x in column.tolist()] for column in columns.values())
        dated = {"date": dates} if dates else {}
        places = range(ahead.start, ahead.start + len(ahead))
        rows = zip(places, *cells, *dated.values(), strict=True)
        baytree.io.write_csv(csv, ["index", *names, *dated], rows)
    keys = ("log", "baseline", "periods", "order", "thresholds", "outliers", "log_evidence")
    settings = {key: getattr(posterior, key) for key in keys}
    scores = {key: getattr(ahead, key) for key in ("mean_squared_error", "coverage") if backtest}
    to.print(
        source,
        lambda: (
            settings | {"start": ahead.start, "dates": dates, "level": level} | columns | scores
        ),
        lambda: forecast_summary.forecast(posterior, ahead),
    )
