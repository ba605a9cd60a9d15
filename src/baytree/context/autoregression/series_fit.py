"""`autoregress`: from values and options to a posterior."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError, whole_number
from baytree._core.limits import check_limit
from baytree._core.progress import Progress, track
from baytree.context.autoregression.baselines import MAX_PERIOD, MAX_SEASONS
from baytree.context.autoregression.leaf import LeafPrior
from baytree.context.autoregression.regime_search import RegimeOptions
from baytree.context.autoregression.regimes import MAX_BINS, MAX_DEPTH, MAX_ORDER
from baytree.context.autoregression.selection import Space, select
from baytree.context.autoregression.series_posterior import Autoregression
from baytree.context.autoregression.values import check_positive, check_variation, checked
from baytree.context.prior import log_split_of
from baytree.data.series import as_series

MAX_CHOSEN_BINS = 10

_AUTO_BINS = range(1, 4)


def autoregress(
    series: Any,
    *,
    period: float | Sequence[float] | Literal["auto"] | None = "auto",
    log: bool | Literal["auto"] = "auto",
    trend: bool | Literal["auto"] = "auto",
    keep_outliers: bool = False,
    order: int | Literal["auto"] = "auto",
    thresholds: Any = "auto",
    depth: int = 10,
    bins: int | Literal["auto"] = "auto",
    max_order: int | Literal["auto"] = "auto",
    beta: float | None = None,
    prior: LeafPrior | None = None,
    progress: Progress = False,
) -> Autoregression:
    """Fit a real-valued series: a trend, seasons, and context trees of autoregressions.

    What is "auto" is weighed by evidence, and forecasts average over the likeliest choices. Giving
    `order`, `thresholds`, `bins` or `prior` asks for a tree on the values as they are, so it turns
    off whichever of `period`, `log` and `trend` are not given too.

    Parameters
    ----------
    series
        Evenly spaced real values: a list, an array, a Series or what `baytree.io.read_series`
        returns. None and NaN are gaps, and so are dates that a regular index lacks.
    period
        The length in steps of a season to try, or up to three. None or 1 tries none. "auto" takes
        them from the dates, if there are any, and looks for others in the values.
    log
        Whether to model the logs of the values.
    trend
        True models the errors from a trend and its seasons, and False the values themselves.
        "auto" weighs both, and differences too.
    keep_outliers
        True takes every value at its word. By default wild ones are set aside, now and in later
        calls, unless `trend=False` or a tree's settings ask for the values as they are.
    order
        How many lags each leaf regresses on, beside an intercept.
    thresholds
        A number or rising numbers that cut past values into bins, which form the contexts. "auto"
        starts from the quantiles between 10% and 90%.
    depth
        The longest context.
    bins
        How many bins automatic thresholds make. "auto" weighs 1, 2 and 3.
    max_order
        The highest order that is tried. "auto" is 5, or up to 25 if a linear fit clearly needs it.
    beta
        The prior chance that a context is a leaf: by default 1 - 2^(1-m) for m bins.
    prior
        A `LeafPrior`. The default is centred on one linear fit to the series, so that its unit and
        offset do not matter and a small regime cannot stray far.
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
    if prior is not None and not isinstance(prior, LeafPrior):
        raise InputError(f"prior must be a context.LeafPrior, not {prior!r:.60}")
    log_split_of(beta, 2)  # A bad one is refused even if no tree is tried.
    regimes = RegimeOptions(
        *_bins(thresholds, bins),
        None if _is_auto(order) else whole_number("order", order, most=MAX_ORDER),
        None if _is_auto(max_order) else whole_number("max_order", max_order, most=MAX_ORDER),
        whole_number("depth", depth, most=MAX_DEPTH),
        beta,
        prior,
    )
    given = as_series(series, "the series")
    values = checked(given, "the series").copy()
    check_variation(values)
    is_free = prior is None and all(map(_is_auto, (order, thresholds, bins)))
    has_trend, periods = _switch("trend", trend), _periods(period)
    if has_trend is False and periods:
        raise InputError("a season is part of the trend; give either period or trend=False")
    if has_trend is None and not is_free:
        has_trend = bool(periods)
    if detect := _is_auto(period) and has_trend is not False:
        natural = given.calendar.seasons if given.calendar else ()
        periods = [each for each in natural if each <= min(MAX_PERIOD, len(values))]
    if takes_logs := _switch("log", log):
        check_positive(values, "the series")
    takes_logs = takes_logs if is_free else bool(takes_logs)
    screen = is_free and has_trend is not False and not keep_outliers
    space = Space(takes_logs, has_trend, periods, detect, screen, regimes)
    with track(progress, "Fitting") as report:
        report(0.0)
        weighed, step = select(values, space, report)
        recipes, log_weights = zip(*weighed, strict=True)
        posterior = Autoregression(
            values, list(recipes), np.array(log_weights), given.calendar, step
        )
        report(1.0)
    return posterior


def _is_auto(option: Any) -> bool:
    return isinstance(option, str) and option == "auto"


def _switch(name: str, option: Any) -> bool | None:
    if not (_is_auto(option) or isinstance(option, bool | np.bool_)):
        raise InputError(f"{name} must be True, False or 'auto', not {option!r:.60}")
    return None if _is_auto(option) else bool(option)


def _periods(period: Any) -> list[float]:
    if period is None or _is_auto(period):
        return []
    periods = [] if isinstance(period, str | bool) else checked(period, "period").tolist()
    if not periods or not all(each == 1 or each >= 2 for each in periods):
        raise InputError(f"period must be at least 2 steps, None or 'auto', not {period!r:.60}")
    check_limit(len(periods), MAX_SEASONS, "periods")
    check_limit(max(periods), MAX_PERIOD, "steps in a period")
    return sorted(set(periods) - {1})


def _bins(thresholds: Any, bins: Any) -> tuple[Floats | None, range]:
    """The thresholds, if they are given, and the numbers of bins to try."""
    if isinstance(thresholds, str):
        if thresholds != "auto":
            raise InputError(f"thresholds must be numbers or 'auto', not {thresholds!r}")
        if _is_auto(bins):
            return None, _AUTO_BINS
        count = whole_number("bins", bins, least=1, most=MAX_CHOSEN_BINS)
        return None, range(count, count + 1)
    edges = checked(thresholds, "thresholds").copy()
    if np.isnan(edges).any() or (np.diff(edges) <= 0).any():
        raise InputError(f"thresholds must be rising numbers or 'auto', not {thresholds!r:.60}")
    check_limit(count := len(edges) + 1, MAX_BINS, "bins")
    if not _is_auto(bins) and whole_number("bins", bins) != count:
        raise InputError(f"the thresholds make {count} bins, but bins={bins!r}")
    return edges, range(count, count + 1)
