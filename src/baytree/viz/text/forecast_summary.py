"""Forecasts, in words and tables."""

import math
from typing import TYPE_CHECKING

from baytree.viz.text.phrases import chance, estimate, number
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.context import Autoregression, Forecast


def forecast(posterior: "Autoregression", ahead: "Forecast") -> Summary:
    tree, interval = posterior.map_tree, f"{100 * ahead.level:g}% interval"
    thresholds = " and ".join(map(number, posterior.thresholds)) or "none"
    if math.isnan(ahead.coverage):
        mean, span = estimate(ahead.mean[0], ahead.lower[0], ahead.upper[0])
        finding = f"The next value is about {mean}, with a {interval} of {span}."
    else:
        finding = (
            f"One step ahead, the mean squared error is {number(ahead.mean_squared_error)}, "
            f"and the {interval}s held {ahead.coverage:.1%} of the values."
        )
    leaves = (
        [
            tree.describe(leaf),
            f"{tree.n_observations[at]:,}",
            *map(number, [tree.intercepts[at], *tree.coefficients[at], tree.noise[at]]),
        ]
        for at, leaf in enumerate(tree.leaves)
    )
    lags = [f"x[t-{lag}]" for lag in range(1, posterior.order + 1)]
    header = ["when", "seen", "intercept", *lags, "noise"]
    title = f"The most probable tree (posterior {chance(tree.log_posterior)})"
    rows = (
        [f"{ahead.start + at:,}", *estimate(mean, low, high)]
        + ([] if math.isnan(seen) else [f"{seen:,.10g}"])
        for at, (mean, low, high, seen) in enumerate(
            zip(ahead.mean, ahead.lower, ahead.upper, ahead.observed, strict=True)
        )
    )
    columns = ["index", "mean", interval, *([] if math.isnan(ahead.coverage) else ["observed"])]
    model = f"order {posterior.order}, thresholds {thresholds}, depth {posterior.depth}"
    if (n_choices := len(posterior.choices)) > 1:
        model += f"; the likeliest of {n_choices} choices that the forecasts average over"
    return Summary(
        {"Values": f"{len(posterior.series):,}, of which {posterior.n_observations:,} are scored"},
        {"Model": model},
        [finding, f"The log evidence is {posterior.log_evidence:,.2f} nats."],
        [
            Listing.of_first(title, header, "<" + ">" * len(header), leaves, tree.n_leaves),
            Listing.of_first(
                "Forecasts, averaged over all trees", columns, ">><>", rows, len(ahead)
            ),
        ],
    )
