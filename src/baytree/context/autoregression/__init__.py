"""Forecasts of real-valued series: context trees of autoregressions, over a trend and seasons.

BCT-AR, after Papageorgiou and Kontoyiannis, takes contexts from the quantised past and puts an
autoregression at each `leaf`. Its `moments` take the place of counts; the index and its passes are
the same (`regimes`, `one_step`, `future_paths`).

A tree may model the values, their logs, their differences, or their errors from a trend and seasons
(`kalman`). `selection` weighs these by evidence, and forecasts are a `model_average`. The fit
sets `outliers` aside, and so does the `learning` of later values.
"""

from baytree.context.autoregression.intervals import Forecast
from baytree.context.autoregression.leaf import LeafPrior
from baytree.context.autoregression.regression_tree import RegressionTree
from baytree.context.autoregression.series_fit import autoregress
from baytree.context.autoregression.series_posterior import Autoregression

__all__ = ["Autoregression", "Forecast", "LeafPrior", "RegressionTree", "autoregress"]
