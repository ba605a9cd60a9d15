"""What `given=` and `period=` cost, beside a fit of the same symbols without them."""

from functools import partial

import numpy as np

from baytree import context
from benchmarks.harness import best_times, case, duration


@case
def fits():
    """Default fits, so each chooses its depth and priors, and with streams their order."""
    rng = np.random.default_rng(0)
    for n, rate in (2000, 0.5), (100_000, 0.5), (1_000_000, 0.5), (1_000_000, 0.01):
        x, idle, noise = rng.random((3, n)) < [[rate], [rate], [rate / 3]]
        y = np.roll(x, 10) ^ noise
        ways = {"Plain": {}, "period=3": {"period": 3}, "Given two streams": {"given": [x, idle]}}
        times = best_times(*(partial(context.fit, y, **way) for way in ways.values()), seconds=0.5)
        row = {"Symbols": f"{n:,}", "Share of ones in a stream": rate}
        yield row | dict(zip(ways, map(duration, times), strict=True))
