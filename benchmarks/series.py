"""Speed of forecasting real-valued series."""

from functools import partial

import numpy as np

from baytree import context
from benchmarks.harness import best_times, case, duration, row, within
from tests.oracles.series import switching_series


@case
def autoregression():
    series = switching_series(np.random.default_rng(0), 10**6)
    bits, tenth = (series > 0).astype(int), series[: 10**5]
    for depth in (10, 30):
        fit = partial(context.autoregress, order=2, thresholds=0, depth=depth)
        ours, short, discrete = best_times(
            partial(fit, series),
            partial(fit, tenth),
            partial(context.fit, bits, depth),
            seconds=0.5,
        )
        work = f"Autoregression of 10^6 values, order 2, D={depth}"
        yield within(work, ours, "a fit of its bins", discrete, 10)
        ratio = ours / short
        against = f"10^5 values, {duration(short)}"
        yield row(work, duration(ours), against, f"{ratio:.1f}x the time", "O(n)", ratio <= 15)
