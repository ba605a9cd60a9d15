"""Context trees for real-valued series (BCT-AR), after Papageorgiou and Kontoyiannis.

Contexts come from the quantised past, and each leaf holds an autoregression (`leaf`). Its
sufficient statistics (`moments`) take the place of counts; the index and its passes are the same.
"""

from baytree.context.autoregression.fitting import autoregress
from baytree.context.autoregression.forecasts import Forecast
from baytree.context.autoregression.leaf import LeafPrior
from baytree.context.autoregression.posterior import Autoregression
from baytree.context.autoregression.trees import RegressionTree

__all__ = ["Autoregression", "Forecast", "LeafPrior", "RegressionTree", "autoregress"]
