"""`autoregress`: from values and options to a posterior."""

from typing import Any, Literal

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError, whole_number
from baytree._core.progress import Progress, track
from baytree.context.autoregression.leaf import LeafPrior
from baytree.context.autoregression.model import RegimeSettings
from baytree.context.autoregression.posterior import Autoregression
from baytree.context.autoregression.selection import (
    Freedom,
    ThresholdSearch,
    highest_useful_order,
    weighed_choices,
    with_best_order,
)
from baytree.context.autoregression.series import (
    checked,
    framed,
    highest_affordable,
    n_scored,
    standardising,
)
from baytree.context.prior import log_split_of

MAX_ORDER = 100
MAX_DEPTH = 200
MAX_BINS = 64
MAX_CHOSEN_BINS = 10

_AUTO_BINS = range(1, 4)
_USUAL_ORDER = 5


def autoregress(
    series: Any,
    *,
    order: int | Literal["auto"] = "auto",
    thresholds: Any = "auto",
    depth: int = 10,
    bins: int | Literal["auto"] = "auto",
    max_order: int | Literal["auto"] = "auto",
    beta: float | None = None,
    prior: LeafPrior | None = None,
    progress: Progress = False,
) -> Autoregression:
    """Find the exact posterior over context trees with an autoregression at each leaf.

    What is "auto" is chosen by evidence, and forecasts average over the likeliest such choices.

    Parameters
    ----------
    series
        Evenly spaced real values: a list, an array, a Series or what `baytree.io.read_series`
        returns. None and NaN are gaps. A value is scored if no gap is among its lags.
    order
        How many lags each leaf regresses on, beside an intercept. "auto" maximises the evidence.
    thresholds
        A number or rising numbers that cut past values into bins, which form the contexts. "auto"
        maximises the evidence, starting from the quantiles between 10% and 90%.
    depth
        The longest context.
    bins
        How many bins automatic thresholds make. "auto" takes 2 or 3, by evidence.
    max_order
        The highest order that is tried. "auto" is 5, or up to 25 if a linear fit clearly needs it.
        Raise it to the length of a longer season.
    beta
        The prior chance that a context is a leaf: by default 1 - 2^(1-m) for m bins.
    prior
        A `LeafPrior`. The default is set from the series, so that its unit and offset do not
        matter: the mean, the standard deviation, and a noise chosen by evidence.
    progress
        True for a progress bar.

    Examples
    --------
    >>> rng, x = np.random.default_rng(0), [0.0]
    >>> for noise in rng.normal(size=2000):
    ...     x.append((0.8 if x[-1] > 0 else -0.5) * x[-1] + noise)
    >>> tree = autoregress(x, thresholds=0).map_tree
    >>> [tree.describe(leaf) for leaf in tree.leaves]
    ['x[t-1] <= 0', 'x[t-1] > 0']
    >>> tree.coefficients.round(1).tolist()
    [[-0.5], [0.8]]
    """
    depth = whole_number("depth", depth, most=MAX_DEPTH)
    if prior is not None and not isinstance(prior, LeafPrior):
        raise InputError(f"prior must be a context.LeafPrior, not {prior!r:.60}")
    edges, bin_counts = _bins(thresholds, bins)
    values = framed(checked(series, "the series"))
    standard = standardising(values)
    lowest, highest = _orders(values, order, max_order)
    if not len(edges) and max(bin_counts, default=1) == 1:
        depth = 0  # With one bin, contexts could only set apart the values after a gap.
    log_split = log_split_of(beta, len(edges) + 1)
    settings = RegimeSettings(edges, highest, depth, log_split, prior or standard)
    if order == max_order == "auto":
        settings = settings._replace(order=highest_useful_order(values, settings))
    freedom, placements = Freedom(lowest, prior is None, beta), [(settings, 0.0)]
    with track(progress, "Fitting") as report:
        report(0.0)
        if bin_counts:
            placements = ThresholdSearch(values, settings, freedom).placements(bin_counts, report)
        model = with_best_order(values, placements[0][0], freedom)
        others, log_weights = weighed_choices(values, model.settings, placements, lowest)
        report(1.0)
    return Autoregression(model, others, log_weights)


def _bins(thresholds: Any, bins: Any) -> tuple[Floats, range]:
    """The thresholds given, or else the numbers of bins to try."""
    if isinstance(thresholds, str):
        if thresholds != "auto":
            raise InputError(f"thresholds must be numbers or 'auto', not {thresholds!r}")
        if bins == "auto":
            return np.zeros(0), _AUTO_BINS
        count = whole_number("bins", bins, least=1, most=MAX_CHOSEN_BINS)
        return np.zeros(0), range(count, count + 1)
    edges = checked(thresholds, "thresholds").copy()
    if np.isnan(edges).any() or (np.diff(edges) <= 0).any():
        raise InputError(f"thresholds must be rising numbers or 'auto', not {thresholds!r:.60}")
    if len(edges) >= MAX_BINS:
        raise InputError(f"{len(edges) + 1:,} bins is past the limit of {MAX_BINS}")
    if bins not in ("auto", len(edges) + 1):
        raise InputError(f"the thresholds make {len(edges) + 1} bins, but bins={bins!r}")
    return edges, range(0)


def _orders(values: Floats, order: Any, max_order: Any) -> tuple[int, int]:
    """The lowest and highest order to try."""
    max_order = _USUAL_ORDER if max_order == "auto" else max_order
    highest = whole_number("max_order", max_order, most=MAX_ORDER)
    if order == "auto":
        return 0, highest_affordable(values, highest)
    order = whole_number("order", order, most=MAX_ORDER)
    if (count := n_scored(values, order)) < order + 2:
        raise InputError(
            f"the series is too short for order {order}: {order + 2} values must each follow "
            f"{order} others with no gap, and {count} do"
        )
    return order, order
