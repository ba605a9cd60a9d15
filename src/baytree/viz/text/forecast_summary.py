"""Forecasts, in words and tables."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from baytree.context.autoregression.outliers import at_the_end, is_code
from baytree.viz.text.phrases import chance, estimate, listed, number
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.context import Autoregression, Forecast, RegressionTree

_MOST_STEPS, _MOST_LEAVES = 14, 6


def forecast(posterior: "Autoregression", ahead: "Forecast") -> Summary:
    interval, dates = f"{100 * ahead.level:g}% interval", ahead.dates
    is_backtest = not math.isnan(ahead.coverage)
    if is_backtest:
        finding = (
            f"One step ahead, the mean squared error is {number(ahead.mean_squared_error)}, "
            f"and the {interval}s held {ahead.coverage:.1%} of the values."
        )
    else:
        mean, span = estimate(ahead.mean[0], ahead.lower[0], ahead.upper[0])
        when = f", for {dates[0]}," if dates else ""
        finding = f"The next value{when} is about {mean}, with a {interval} of {span}."
    places = dates or (f"{ahead.start + at:,}" for at in range(len(ahead)))
    rows = (
        [place, *estimate(mean, low, high), *([] if math.isnan(seen) else [f"{seen:,.10g}"])]
        for place, mean, low, high, seen in zip(
            places, ahead.mean, ahead.lower, ahead.upper, ahead.observed, strict=True
        )
    )
    columns = ["date" if dates else "index", "mean", interval, *["observed"] * is_backtest]
    listings = [Listing.of_first("Forecasts", columns, ">><>", rows, len(ahead), _MOST_STEPS)]
    if _has_tree(posterior):
        listings.append(_leaves(posterior.map_tree))
    return Summary(
        {"Values": f"{len(posterior.series):,}, of which {posterior.n_observations:,} are scored"},
        {"Model": _model(posterior), "Evidence": f"{posterior.log_evidence:,.2f} nats"},
        [finding, *_outliers(posterior, is_backtest)],
        listings,
    )


def _outliers(posterior: "Autoregression", is_backtest: bool) -> Iterator[str]:
    def named(at: int) -> str:
        when = posterior.calendar.labels(at, at + 1)[0] if posterior.calendar else f"index {at:,}"
        return f"{posterior.series[at]:,.10g} at {when}"

    if outliers := posterior.outliers.tolist():
        yield f"Set aside as wild: {listed(map(named, outliers), 3)}. --keep-outliers keeps all."
        last = posterior.series[at_the_end(posterior.series, posterior.outliers)]
        if not (is_backtest or is_code(last).all()):
            yield "The last value may instead be a new level, and the forecasts allow for that."


def _has_tree(posterior: "Autoregression") -> bool:
    return posterior.baseline != "trend" or bool(posterior.order or len(posterior.thresholds))


def _model(posterior: "Autoregression") -> str:
    parts = ["logs"] * posterior.log + ["differences"] * (posterior.baseline == "difference")
    parts += ["a trend"] * (posterior.baseline == "trend")
    parts += [f"a season of {period:g} steps" for period in posterior.periods]
    if _has_tree(posterior):
        thresholds = " and ".join(map(number, posterior.thresholds)) or "none"
        parts += [
            f"order {posterior.order}",
            f"thresholds {thresholds}",
            f"depth {posterior.depth}",
        ]
    model = ", ".join(parts)
    if (n_choices := len(posterior.choices)) > 1:
        model += f"; the likeliest of {n_choices} choices that the forecasts average over"
    return model


def _leaves(tree: "RegressionTree") -> Listing:
    rows = (
        [
            tree.describe(leaf),
            f"{tree.n_observations[at]:,}",
            *map(number, [tree.intercepts[at], *tree.coefficients[at], tree.noise[at]]),
        ]
        for at, leaf in enumerate(tree.leaves)
    )
    lags = [f"{tree.variable}[t-{lag + 1}]" for lag in range(tree.coefficients.shape[1])]
    header = ["when", "seen", "intercept", *lags, "noise"]
    title = f"The most probable tree (posterior {chance(tree.log_posterior)})"
    return Listing.of_first(
        title, header, "<" + ">" * len(header), rows, tree.n_leaves, _MOST_LEAVES
    )
