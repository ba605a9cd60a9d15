"""Directed information against pyinform's plug-in transfer entropy, and reading spike times."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from baytree import context, io
from benchmarks.harness import best_times, case, duration
from tests.oracles.influence import CoupledChain

LAWS = [[[0.85, 0.15], [0.35, 0.65]], [[0.6, 0.4], [0.15, 0.85]]]
LONGEST = 1 << 20


def plug_in(x, y, source_lags, own_lags):
    """In nats. pyinform's own function takes one lag of the source, so this joins the pasts."""
    from pyinform import conditional_entropy

    def past(bits, lags):
        return sum(bits[10 - lag : -lag] << place for place, lag in enumerate(lags))

    own = past(y, own_lags)
    both = own << len(source_lags) | past(x, source_lags)
    return np.log(2) * (conditional_entropy(own, y[10:]) - conditional_entropy(both, y[10:]))


def steps_needed(estimate, chain, error):
    """Where the root mean square error falls to `error`, between lengths that double."""
    rng, before = np.random.default_rng(chain.lag), None
    for n in 1 << np.arange(7, LONGEST.bit_length()):
        errors = []
        while len(errors) < 60 and np.sum(np.square(errors)) < 60 * (2 * error) ** 2:
            errors.append(estimate(*chain.simulate(n, rng)) - chain.rate)
            if len(errors) * n > LONGEST:
                break
        found = np.sqrt(np.mean(np.square(errors)))
        if found <= error:
            return f"{round(n / 2 ** (np.log(error / found) / np.log(before / found)), -1):,.0f}"
        before = found
    return f"over {LONGEST:,}"


@case
def data_needed():
    """Steps for an error of 0.02 nats, where the truth is 0.12. baytree is told nothing."""
    for lag in 1, 2, 5, 10:
        to_lag, to_ten = range(1, lag + 1), range(1, 11)
        methods = {
            "baytree": lambda x, y: context.directed_information(x, y, surrogates=99, rng=0).mean,
            "pyinform, history 10": partial(plug_in, source_lags=to_ten, own_lags=to_ten),
            "History as long as the lag": partial(plug_in, source_lags=to_lag, own_lags=to_lag),
            "Told the true model": partial(plug_in, source_lags=[lag], own_lags=[1]),
        }
        chain = CoupledChain(LAWS, lag)
        yield {"Lag": lag} | {k: steps_needed(each, chain, 0.02) for k, each in methods.items()}


@case
def time():
    """pyinform's one estimate is at one lag, with a history of 1. Its test scans 10 lags."""
    from pyinform import transfer_entropy

    def scan(x, y):
        return max(transfer_entropy(x[10 - lag : len(x) - lag], y[10:], 1) for lag in range(10))

    for n in 1000, 10_000, 100_000, 1_000_000:
        x, y = (np.int32(s) for s in CoupledChain(LAWS, 5).simulate(n, np.random.default_rng(0)))
        ours, one, scanned = best_times(
            partial(context.directed_information, x, y, rng=0),
            partial(transfer_entropy, x, y, 1),
            partial(scan, x, y),
            seconds=0.3,
        )
        yield {
            "Steps": f"{n:,}",
            "baytree: estimate, interval and test": duration(ours),
            "pyinform: one estimate": duration(one),
            "Its test, as 1,000 scans": duration(1000 * scanned),
            "Ratio": f"{1000 * scanned / ours:.0f}x",
        }


@case
def spikes():
    """From a file with a row for each spike, in bins of 5 ms, at 10 spikes a second."""
    rng = np.random.default_rng(0)
    for n_neurons, seconds in (4, 60), (12, 300):
        times = np.sort(rng.uniform(0, seconds, 10 * n_neurons * seconds)).round(5)
        rows = zip(rng.integers(n_neurons, size=len(times)).tolist(), times.tolist(), strict=True)
        with tempfile.TemporaryDirectory() as folder:
            io.write_csv(path := Path(folder, "spikes.csv"), ["neuron", "time"], rows)
            [reading] = best_times(read := partial(io.read_spikes, path, 0.005), seconds=0.1)
            matrix = partial(context.influence_matrix, read(), rng=0)
        plain, conditioned = best_times(matrix, partial(matrix, conditioned=True), seconds=0)
        yield {
            "Neurons": n_neurons,
            "Seconds": seconds,
            "Reading": duration(reading),
            "Matrix": duration(plain),
            "Conditioned": duration(conditioned),
        }
