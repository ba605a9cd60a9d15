"""Long checks of forecasts of real-valued series."""

import json
import math
from itertools import accumulate, product

import numpy as np

from baytree import context
from benchmarks.harness import case, shared_path
from tests.oracles.series import switching_series

AUTHORS_THRESHOLDS = {"switching_ar": 0.0, "unemployment": 0.15, "gnp": 0.2}


@case
def published_forecasts():
    reference = json.loads(shared_path("reference", "context.json").read_text())
    for wanted in reference["autoregressive"]["cases"]:
        path = shared_path("data", wanted["file"])
        series, train = np.loadtxt(path), wanted["train"].split()[1]
        seen, ahead = np.split(series, [len(series) // 2 if train == "half" else int(train)])
        cells = {"Series": path.stem, "Authors' MSE": wanted["mse"]}
        for name, options in {
            "Their threshold and order": {"order": 2, "thresholds": AUTHORS_THRESHOLDS[path.stem]},
            "Order 2, threshold by evidence": {"order": 2, "bins": 2},
            "Defaults": {},
        }.items():
            error = context.autoregress(seen, **options).forecast(ahead).mean_squared_error
            cells[name] = f"{error:.5f} ({error / wanted['mse'] - 1:+.1%})"
        yield cells


@case
def averaging_over_choices():
    """The default forecasts against those of its best thresholds and order alone."""
    rng, n_runs = np.random.default_rng(0), 100

    def recursion(step):
        def source(n):
            noises = rng.normal(size=n).tolist()
            return np.array(list(accumulate(noises, lambda last, noise: step(last) + noise)))

        return source

    sources = {
        "three regimes": lambda n: switching_series(rng, n),
        "linear": recursion(lambda x: 0.7 * x),
        "random walk": recursion(lambda x: x),
        "smooth regimes": recursion(lambda x: (0.9 - 1.2 * math.exp(-x * x / 2)) * x),
    }
    for (name, source), n in product(sources.items(), (30, 150)):
        log_ratios = []
        for _ in range(n_runs):
            seen, ahead = np.split(source(2 * n), 2)
            averaged = context.autoregress(seen)
            best = {key: getattr(averaged, key) for key in ("thresholds", "order", "prior")}
            fits = averaged, context.autoregress(seen, **best)
            errors = [fit.forecast(ahead).mean_squared_error for fit in fits]
            log_ratios.append(math.log(errors[0] / errors[1]))
        yield {
            "Series": f"{name}, {n}",
            "Change in MSE": f"{math.expm1(np.mean(log_ratios)):+.1%}",
            "Standard error": f"{np.std(log_ratios) / n_runs**0.5:.1%}",
        }


@case
def forecast_coverage():
    rng, n_runs = np.random.default_rng(0), 400
    for name, source in {
        "three regimes": lambda n: switching_series(rng, n),
        "random walk": lambda n: rng.normal(size=n).cumsum(),
    }.items():
        covered = []
        for _ in range(n_runs):
            seen, ahead = np.split(source(310), [300])
            forecast = context.autoregress(seen).predict(10, draws=1000, rng=rng)
            covered.append((forecast.lower <= ahead) & (ahead <= forecast.upper))
        shares = np.mean(covered, axis=0)
        yield {"Series of 300": name} | {
            f"90% at step {h}": f"{shares[h - 1]:.3f}" for h in (1, 2, 5, 10)
        }
