"""Long checks of change points and of context trees for real-valued series."""

import json
import math
from itertools import accumulate, product

import numpy as np

from baytree import context, io
from baytree.context.changes.scores import Problem, Scores
from baytree.context.index.nodes import scored_positions
from benchmarks.harness import case, shared_path
from tests.oracles.series import piecewise_chain, sum_over_segmentations, switching_series

AUTHORS_THRESHOLDS = {"switching_ar": 0.0, "unemployment": 0.15, "gnp": 0.2}


def summed_posterior(sequence, depth, most, bounds):
    """Sum over all segmentations with changes at `bounds`, each standing for those around it."""
    whole = context.fit(sequence, depth)
    problem = Problem(whole._text, whole._settings, scored_positions(whole._text, 0), 0, most)
    sweeps, table = Scores(problem, []), np.full((len(bounds),) * 2, -np.inf)
    log_widths = np.log(np.append(np.gradient(bounds)[1:-1], 1))
    for at, start in enumerate(bounds[:-1].tolist()):
        scores = sweeps.sweep(start, problem.size)
        table[at, at + 1 :] = scores[bounds[at + 1 :] - start - 1] + log_widths[at:]
    return sum_over_segmentations(table, np.array([*map(problem.log_prior, range(most + 1))]))


def listed(probabilities):
    return ", ".join(f"{k}: {p:.3f}" for k, p in enumerate(probabilities) if p >= 0.002)


@case
def sampler_against_summation():
    """Quadratic sums: over every position, and for phage lambda over every 16th."""
    for name, depth, stride, draws in [
        ("el_nino.txt", 5, 1, 2000),
        ("pewee.txt", 10, 1, 1000),
        ("lambda_virus.fa.gz", 10, 16, 400),
    ]:
        sequence = io.read_sequences(shared_path("data", "sequences", name))
        size = len(sequence.codes)
        bounds = np.append(np.arange(0, size, stride), size)
        counts, changes = summed_posterior(sequence, depth, 8, bounds)
        found = context.changepoints(
            sequence, depth, max_changes=8, start="marker", draws=draws, rng=0
        )
        sampled = np.pad(found.count_probabilities, (0, 9 - len(found.count_probabilities)))
        so_far = found.probability.cumsum()[np.minimum(bounds + stride // 2, size - 1)]
        shift = stride * abs(so_far - changes.cumsum()).sum() / changes.sum()
        yield {
            "Sequence": name,
            "Summed P(k)": listed(counts),
            "Sampled P(k)": listed(sampled),
            "ESS": round(found.ess),
            "Mean shift of a change": f"{shift:.1f} of {size:,}",
            "Within 4 standard errors": bool(abs(sampled - counts).max() < 2 / found.ess**0.5),
        }


@case
def false_changes_and_intervals():
    rng, n_runs = np.random.default_rng(0), 30
    for name, source in {
        "fair coin, 100": lambda: rng.integers(2, size=100),
        "fair coin, 2,000": lambda: rng.integers(2, size=2000),
        "first-order chain, 2,000": lambda: piecewise_chain(rng, [2000]),
    }.items():
        found = [context.changepoints(source(), draws=50, rng=rng) for _ in range(n_runs)]
        yield {
            "Steady source": name,
            "Runs with a change": f"{sum(f.n_changes > 0 for f in found)} of {n_runs}",
        }
    truth, covered = np.array([1000, 2000]), []
    for _ in range(n_runs):
        found = context.changepoints(piecewise_chain(rng, [1000] * 3), 3, draws=100, rng=rng)
        if found.n_changes == 2:
            low, high = found.intervals(0.9).T
            covered += [*((low <= truth) & (truth <= high))]
    yield {
        "Two changes found": f"{len(covered) // 2} of {n_runs}",
        "Coverage of 90% intervals": f"{np.mean(covered):.2f}",
    }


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
