"""Directed information: false alarms and coverage outside the model, and real spikes."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from baytree import context, io
from benchmarks.harness import case, shared_path
from tests.oracles.influence import CoupledChain, Neuron, noisy
from tests.oracles.sources import HiddenMarkov, Renewal, noisy_switch

STEPS = np.arange(1, 301.0)
BURSTS = [-6, -3, 1.5, 1.2, 0.8, 0.5, 0.3, 0.1]


def fired(log_odds, rng):
    return (rng.random(log_odds.shape) < expit(log_odds)).astype(int)


def both_fired(log_odds, rng):
    return fired(log_odds, rng), fired(log_odds, rng)


def drift(n, steps, rng):
    """A wandering level of variance 1, which forgets in about so many steps."""
    keep = 1 - 1 / steps
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=n + 5 * steps))[-n:]


def followed(spikes, kernel, bias, rng):
    return fired(bias + np.convolve(spikes, [0, *kernel])[: len(spikes)], rng)


def echo(bits, lag, flip, rng):
    """The idle direction: a late and noisy copy, as the source of its own original."""
    return noisy(bits[:-lag], flip, rng), bits[lag:]


def driven(driver, one, other, bias, rng):
    return followed(driver, one, bias, rng), followed(driver, other, bias, rng), driver


def trials(response, n, rng):
    return both_fired(np.tile(response, (n // len(response), 1)), rng)


def idle_tuned_on(n, rng):
    """A source, a target and perhaps a given stream, where the source has no influence."""
    bursting = Renewal(0.5**STEPS * (STEPS > 1) + 0.01 * 0.97**STEPS * (STEPS > 3))
    long_memory = Neuron([0, 0], -3, 0.1 * 0.98**STEPS, [0], 1)
    sharp = -4 + 4 * np.exp(-(((STEPS - 100) / 4) ** 2)) + 1.5 * (STEPS > 150)
    return {
        "independent bits": lambda: rng.integers(2, size=(2, n)),
        "independent bursts": lambda: (bursting.simulate(n, rng), bursting.simulate(n, rng)),
        "echo of hidden states": lambda: echo(
            noisy_switch(0.02, 0.2).simulate(n, rng), 2, 0.05, rng
        ),
        "echo of bursts": lambda: echo(bursting.simulate(n, rng), 5, 0.005, rng),
        "echo of long memory": lambda: echo(long_memory.simulate(n, rng)[1], 10, 0.01, rng),
        "shared drift": lambda: both_fired(-2.5 + 0.7 * drift(n, 1000, rng), rng),
        "shared rhythm": lambda: both_fired(-2 + np.sin(np.arange(n) / 3.7), rng),
        "trials, one stimulus": lambda: trials(sharp, n, rng),
        "common driver, given": lambda: driven(
            fired(np.full(n, -3.0), rng), [4], [0, 0, 0, *(2 * 0.8 ** STEPS[:15])], -3.5, rng
        ),
    }


def idle_seen(n, rng):
    """Of kinds that were not tuned on, but were run before the method's last changes."""
    refractory = Renewal(STEPS**4 * np.exp(-STEPS / 4))
    states = HiddenMarkov(0.9 * np.eye(3) + 0.1 / 3, rng.dirichlet([0.5] * 4, 3))
    skipping = Neuron([0, 0], -2, [*BURSTS, *[0] * 80, 1.5], [0], 1)

    def integrated(spikes):
        return followed(spikes, [1.0] * 12, -3, rng), spikes

    def garbled(symbols):
        return np.where(rng.random(n) < 0.1, 0, np.roll(symbols, 3)), symbols

    def relayed(first):
        relay = followed(first, [0, 2, 3, 1], -3, rng)
        return first, followed(relay, [0, 0, 1, 2, 2, 1], -3, rng), relay

    return {
        "independent, 5 symbols": lambda: rng.integers(5, size=(2, n)),
        "sum of refractory spikes": lambda: integrated(refractory.simulate(n, rng)),
        "echo of 4-symbol hidden states": lambda: garbled(states.simulate(n, rng)),
        "echo of a memory 89 back": lambda: echo(skipping.simulate(n, rng)[1], 70, 0.02, rng),
        "shared up and down states": lambda: both_fired(
            -3 + 1.2 * (drift(n, 20_000, rng) > 0), rng
        ),
        "shared ramp": lambda: both_fired(np.linspace(-4, -1, n), rng),
        "shared weekly pattern": lambda: both_fired(np.resize(rng.normal(-1, 1, 7), n), rng),
        "4 trials, one stimulus": lambda: trials(-2.5 + drift(n // 4, 10, rng), n, rng),
        "relay, given": lambda: relayed(fired(np.full(n, -2.5), rng)),
    }


def ranked(values, m):
    return np.argsort(np.argsort(values)) * m // len(values)


def with_gaps(streams, share, rng):
    return [np.where(rng.random(len(each)) < share, np.nan, each) for each in streams]


def idle_held_out(n, rng):
    """Of kinds that were first run once the method was fixed."""
    sticky = HiddenMarkov(0.7 * np.eye(12) + 0.3 * rng.dirichlet([1] * 12, 12), np.eye(12))
    bursting = Neuron([0, 0], -2.5, BURSTS, [0], 1)

    def returns():
        return ranked(np.exp(drift(n, 30, rng) / 2) * rng.normal(size=n), 4)

    def two_drivers(one, other):
        both = np.convolve(one, [0, 0, 0, 1, 2, 1])[:n] - np.convolve(other, [0] * 7 + [2])[:n]
        return followed(one + other, [2], -2, rng), fired(both - 2, rng), one, other

    return {
        "independent, volatile": lambda: (returns(), returns()),
        "independent, slow": lambda: [ranked(drift(n, 100, rng), 3) for _ in range(2)],
        "independent, 12 symbols": lambda: (sticky.simulate(n, rng), sticky.simulate(n, rng)),
        "alike within a step": lambda: [
            ranked(each, 3) for each in rng.normal(size=n) + rng.normal(size=(2, n))
        ],
        "echo with gaps": lambda: with_gaps(
            echo(bursting.simulate(n, rng)[1], 3, 0.02, rng), 0.02, rng
        ),
        "shared day and night": lambda: both_fired(np.resize([-3] * 9 + [0] * 15, n), rng),
        "trials of 25 steps": lambda: trials(-1 + 1.5 * np.sin(np.arange(25) / 3), n, rng),
        "two drivers, given": lambda: two_drivers(*fired(np.full((2, n), -2.0), rng)),
    }


def false_alarms(kinds, rng, runs=60):
    for n in 3000, 20_000:
        for name, simulate in kinds(n, rng).items():
            found = [
                context.directed_information(x, y, given=z or None, surrogates=199, rng=rng)
                for x, y, *z in (simulate() for _ in range(runs))
            ]
            yield {
                "Streams": name,
                "n": f"{n:,}",
                "p ≤ 0.05": f"{sum(each.is_found for each in found)} of {runs}",
                "p ≤ 0.01": sum(each.p_value <= 0.01 for each in found),
                "Median upper limit": f"{np.median([each.interval()[1] for each in found]):.4f}",
            }


def coupled_tuned_on(rng):
    return {
        "binary chain, lag 1": CoupledChain(rng.dirichlet([1, 1], (2, 2)), 1),
        "ternary chain, lag 7": CoupledChain(rng.dirichlet([1] * 3, (3, 3)), 7),
        "exclusive or, lag 10": CoupledChain(
            [[[0.8, 0.2], [0.2, 0.8]], [[0.2, 0.8], [0.8, 0.2]]], 10
        ),
        "sticky source": Neuron([0.05, 0.95], -1, [0], [2], 3),
        "slow source": Neuron([0.01, 0.99], -2, [-1], [1.5], 1),
        "slower source": Neuron([0.003, 0.997], -1, [0], [2], 1),
        "bursting target": Neuron([0.05, 0.05], -3.5, BURSTS, [1, 2, 1.5, 1], 15),
        "faint and spread": Neuron([0.5, 0.5], -1, [0.5], [0.3] * 5, 4),
        "long own memory": Neuron([0.03, 0.4], -3.5, 0.1 * 0.97**STEPS, [2, 1], 20),
    }


def coupled_seen(rng):
    return {
        "6 symbols from 4, lag 3": CoupledChain(rng.dirichlet([0.5] * 6, (6, 4)), 3),
        "weak binary chain, lag 25": CoupledChain([[[0.7, 0.3], [0.6, 0.4]], [[0.4, 0.6]] * 2], 25),
        "rare long episodes": Neuron([0.002, 0.98], -3, BURSTS, [1.5, 1], 8),
        "inhibition": Neuron([0.1, 0.3], -1.5, [-4, -2, -1], [-2, -2, -1], 6),
        "refractory target": Neuron([0.04, 0.2], -2.5, -6 * 0.85 ** STEPS[:40], [2.5], 12),
        "rebound": Neuron([0.2, 0.1], -2, BURSTS, [-1.5, -0.5, 0.5, 1, 0.5], 2),
    }


def coupled_held_out(rng):
    return {
        "8 symbols from 8, lag 4": CoupledChain(rng.dirichlet([0.7] * 8, (8, 8)), 4),
        "3 symbols from 12, lag 15": CoupledChain(rng.dirichlet([2] * 3, (3, 12)), 15),
        "15 symbols from 2, lag 1": CoupledChain(rng.dirichlet([0.4] * 15, (15, 2)), 1),
        "4 symbols from 3, lag 22": CoupledChain(rng.dirichlet([4] * 4, (4, 3)), 22),
        "sparse, strong synapse": Neuron([0.01, 0.02], -4.5, [-5, -3], [4, 3], 5),
        "adapting target": Neuron([0.15, 0.4], -1, -0.5 * 0.9 ** STEPS[:50], [1, 0.7, 0.4], 9),
        "gate": Neuron([0.03, 0.9], -0.5, [1, -0.5], [-2.5], 17),
        "alternating source": Neuron([0.8, 0.25], -1.5, [0.8, 0, 0.4], [1, -1], 3),
    }


def coverage(pairs, rng, runs=30):
    for n in 2000, 20_000:
        for name, pair in pairs.items():
            found = [
                context.directed_information(*pair.simulate(n, rng), surrogates=199, rng=rng)
                for _ in range(runs)
            ]
            low, high = np.transpose([each.interval() for each in found])
            yield {
                "Streams": name,
                "n": f"{n:,}",
                "Truth": f"{pair.rate:.4f}",
                "Mean estimate": f"{np.mean([each.mean for each in found]):.4f}",
                "Median width": f"{np.median(high - low):.4f}",
                "Covered": f"{np.sum((low <= pair.rate) & (pair.rate <= high))} of {runs}",
                "Found": sum(each.is_found for each in found),
            }


@case
def alarms_tuned_on():
    yield from false_alarms(idle_tuned_on, np.random.default_rng(201))


@case
def alarms_seen():
    yield from false_alarms(idle_seen, np.random.default_rng(203))


@case
def alarms_held_out():
    yield from false_alarms(idle_held_out, np.random.default_rng(206), runs=40)


@case
def networks_held_out(runs=10):
    """Eight neurons that share a rhythm. Four links form a chain and a fork."""
    rng, wired = np.random.default_rng(208), {(0, 1), (1, 2), (3, 4), (3, 5)}
    n_found = n_false = 0
    for _ in range(runs):
        log_odds = -2.5 + 0.7 * np.sin(np.arange(6000) / rng.uniform(2, 10))
        spikes = fired(np.tile(log_odds, (8, 1)), rng)
        for source, target in sorted(wired):
            spikes[target] = followed(spikes[source], [0] * target + [2, 1], log_odds, rng)
        links = context.influence_matrix(spikes, conditioned=True, rng=rng).mean > 0
        found = set(map(tuple, np.argwhere(links).tolist()))
        n_found, n_false = n_found + len(found & wired), n_false + bool(found - wired)
    yield {"Links found": f"{n_found} of {4 * runs}", "Any false link": f"{n_false} of {runs}"}


@case
def coverage_tuned_on():
    """How often the 95% interval holds the truth, in nats a step."""
    rng = np.random.default_rng(202)
    yield from coverage(coupled_tuned_on(rng), rng)


@case
def coverage_seen():
    rng = np.random.default_rng(204)
    yield from coverage(coupled_seen(rng), rng)


@case
def coverage_held_out():
    rng = np.random.default_rng(207)
    yield from coverage(coupled_held_out(rng), rng, runs=20)


@case
def planted_in_cockroach(runs=12):
    """A share of one neuron's spikes is added to another, 20 ± 1 ms later.

    The target is first turned round in time by 10 s or more, which undoes any real link.
    """
    rng, path = np.random.default_rng(205), shared_path("data/sequences/cockroach_spikes.csv.gz")
    fine = io.read_spikes(path, bin=0.001).codes.reshape(4, -1)[:, :60_000]
    pairs = [(one, other) for one in range(4) for other in range(4) if one != other]
    for width in 1, 5:
        for share in 0.0, 0.05, 0.1, 0.3:
            found, back = [], []
            for one, other in pairs[:runs]:
                x, y = fine[one], np.roll(fine[other], rng.integers(10_000, 50_000))
                times = np.flatnonzero(x * (rng.random(len(x)) < share))
                times += np.rint(rng.normal(20, 1, len(times))).astype(int)
                y = y + np.bincount(times, minlength=len(y))[: len(y)]
                x, y = (each.reshape(-1, width).sum(axis=1) for each in (x, y))
                found.append(context.directed_information(x, y, surrogates=199, rng=rng))
                back.append(context.directed_information(y, x, surrogates=199, rng=rng))
            delays = [width * np.mean(each.delay) for each in found if each.is_found]
            yield {
                "Bin": f"{width} ms",
                "Spikes passed on": f"{share:.0%}",
                "Found": f"{len(delays)} of {len(found)}",
                "At 20 ± 2 ms": sum(abs(delay - 20) <= 2 for delay in delays),
                "Found in reverse": sum(each.is_found for each in back),
            }
