"""Context trees against `vlmc` (Rust), which finds only the MAP tree."""

import os
import signal
import time
from functools import partial

import numpy as np

from baytree import context, io
from benchmarks.harness import (
    best_times,
    case,
    duration,
    faster,
    peak_memory,
    row,
    shared_path,
    within,
)
from verification.context_deck import TERNARY

MILLION = 10**6
PAPERS = {"concentration": 0.5}


def uniform(m, n=MILLION):
    return np.random.default_rng(0).integers(m, size=n)


def sparse_bits(n=MILLION):
    return (np.random.default_rng(0).random(n) < 0.05).astype(int)


def second_order(m, n=MILLION):
    rng = np.random.default_rng(0)
    laws = {(a, b): rng.dirichlet([0.5] * m) for a in range(m) for b in range(m)}
    return context.Chain(laws).simulate(n, rng=rng)


def fit_and_map(codes, depth, concentration=0.5):
    """With the papers' priors, which are vlmc's too, on one thread. None is our default."""
    fit = partial(context.fit, codes, depth, concentration=concentration)
    return on_threads(1, lambda: fit().map_tree.leaves)


def peer(codes, depth):
    """vlmc is given its input ready-made, as lists."""
    import vlmc

    rows, m = [codes.tolist()], int(codes.max()) + 1
    return lambda: vlmc.VLMC(m, max_depth=depth).fit(rows)


@case
def fit():
    ternary = context.Chain(TERNARY, range(3)).simulate(80_000, rng=0)
    for work, codes, target in [
        ("Evidence and MAP, 4 symbols, n=10^6, D=10", uniform(4), 20),
        ("Evidence and MAP, ternary chain, n=80,000, D=10", ternary, 10),
    ]:
        jobs = fit_and_map(codes, 10), fit_and_map(codes, 10, None), peer(codes, 10)
        ours, default, theirs = best_times(*jobs, most=40)
        yield faster(work, ours, "vlmc", theirs, target)
        yield faster("The same, learning the priors (the default)", default, "vlmc", theirs, 1)


@case
def deep():
    bits = sparse_bits()
    jobs = fit_and_map(bits, 100), fit_and_map(bits, 1500), fit_and_map(bits, 100, None)
    ours, deeper, default = best_times(*jobs, seconds=0.4)
    job, started = peer(bits, 100), time.perf_counter()
    job()
    theirs = time.perf_counter() - started
    yield faster("Evidence and MAP, sparse bits, n=10^6, D=100", ours, "vlmc", theirs, 40)
    yield faster("The same, learning the priors (the default)", default, "vlmc", theirs, 1)
    yield within("Fixed priors at D=1500", deeper, "D=100", ours, 2)


@case
def repeats():
    [usual] = best_times(fit_and_map(sparse_bits(), 1500), seconds=0.3)
    for name, period in [("Constant", [0]), ("Period 2", [0, 1]), ("Period 997", uniform(2, 997))]:
        codes = np.resize(period, MILLION)
        [ours] = best_times(fit_and_map(codes, 1500), seconds=0.3)
        yield within(f"{name}, n=10^6, D=1500", ours, "sparse bits", usual, 1)


def on_threads(count, job):
    def run():
        os.environ["BAYTREE_NUM_THREADS"] = str(count)
        job()
        del os.environ["BAYTREE_NUM_THREADS"]

    return run


@case
def threads():
    """Evidence and MAP tree. The default call chooses its depth and learns its priors."""
    genome = io.read_sequences(shared_path("data", "sequences", "NC_008253.fna.gz"))
    for work, codes, depth, concentration in [
        ("4 symbols, n=10^6, D=5", uniform(4), 5, 0.5),
        ("4 symbols, n=10^6, D=10", uniform(4), 10, 0.5),
        ("4 symbols, n=10^6, D=31", uniform(4), 31, 0.5),
        ("4 symbols, n=10^6, the default call", uniform(4), "auto", None),
        ("4 symbols, n=10^7, D=31", uniform(4, 10**7), 31, 0.5),
        ("20 symbols, n=10^6, D=5", uniform(20), 5, 0.5),
        ("Sparse bits, n=10^6, D=100", sparse_bits(), 100, 0.5),
        ("E. coli, D=10", genome, 10, 0.5),
        ("E. coli, D=16", genome, 16, 0.5),
        ("E. coli, the default call, which chooses 16", genome, "auto", None),
    ]:
        fit = partial(context.fit, codes, depth, concentration=concentration)
        one, two = best_times(*(on_threads(n, lambda f=fit: f().map_tree) for n in (1, 2)), most=40)
        yield {
            "Work": work,
            "One thread": duration(one),
            "Two threads": f"{duration(two)} ({one / two:.2f}x)",
        }


@case
def top_five():
    for m, depth in [(4, 10), (8, 5), (20, 5)]:
        codes = second_order(m)
        ours, base = best_times(
            on_threads(
                1, lambda c=codes, d=depth: [t.leaves for t in context.fit(c, d, **PAPERS).top(5)]
            ),
            fit_and_map(codes, depth),
            seconds=0.3,
        )
        yield within(f"Fit and `top(5)`, {m} symbols, n=10^6, D={depth}", ours, "MAP", base, 3)


@case
def forecast():
    codes = uniform(4)
    ours, theirs = best_times(
        lambda: context.fit(codes[:500_000], 10, **PAPERS).forecast(codes[500_000:]),
        peer(codes, 10),
    )
    yield within("Fit 500,000 and forecast 500,000, D=10", ours, "vlmc's fit of 10^6", theirs, 0.5)


@case
def streaming():
    symbols = uniform(4, 1000)

    def stepper(n):
        posterior, rng = context.fit(uniform(4, n), 20), np.random.default_rng(1)

        def step():
            for symbol in rng.permutation(symbols).tolist():
                posterior.update(symbol)
                posterior.predict()

        return step

    large, small = np.array(best_times(stepper(10**7), stepper(10**4), most=4)) / len(symbols)
    yield within("One-symbol `update` and `predict`, n=10^7, D=20", large, "n=10^4", small, 3)


@case
def short_continuation():
    ahead = uniform(4, 100)[::-1]

    def scorer(n):
        posterior = context.fit(uniform(4, n), 20)
        return lambda: posterior.log_loss(ahead)

    large, small = best_times(scorer(10**7), scorer(10**5), seconds=0.3)
    yield within("`log_loss` of 100 symbols, n=10^7, D=20", large, "n=10^5", small, 3)


@case
def text():
    alice = shared_path("data", "sequences", "alice29.txt").read_text(encoding="utf-8")
    posterior = context.fit(alice, concentration=0.5)
    [taken] = best_times(lambda: posterior.top(10_000), most=2)
    yield {"Work": "`top(10000)`, alice29.txt", "baytree": duration(taken)}


@case
def draws():
    chain = context.Chain(TERNARY, range(3))

    def drawer(n):
        posterior = context.fit(chain.simulate(n, rng=0), 20)
        return lambda: [tree.probabilities for tree in posterior.sample(200, rng=0)]

    large, small = np.array(best_times(drawer(4 * MILLION), drawer(40_000), most=4)) / 200
    yield within("An exact draw with its parameters, n=4x10^6", large, "n=40,000", small, 1.5)


MEMORY_CASES = [
    ("4 symbols, D=10", "rng.integers(4, size=n)", 10),
    ("4 symbols, D=1500", "rng.integers(4, size=n)", 1500),
    ("4 symbols, automatic depth", "rng.integers(4, size=n)", "auto"),
    ("4 symbols, one of them 97%, D=1500", "rng.choice(4, n, p=[0.97, 0.01, 0.01, 0.01])", 1500),
    ("bits, D=100", "rng.integers(2, size=n)", 100),
    ("sparse bits, D=1500", "rng.random(n) < 0.05", 1500),
    ("sparse bits, automatic depth", "rng.random(n) < 0.05", "auto"),
    ("50,000 symbols, D=10", "rng.zipf(1.2, n) % 50_000", 10),
]


def memory_setup(data, n):
    return (
        "import numpy as np; from baytree import context\n"
        f"rng, n = np.random.default_rng(0), 20_000; small = {data}\n"
        "context.fit(small).map_tree; context.fit(small, 1).update(small[:9])\n"
        f"n = {n}; codes = {data}"
    )


@case
def memory():
    n = 3 * MILLION
    for work, data, depth in MEMORY_CASES:
        used = peak_memory(memory_setup(data, n), f"context.fit(codes, {depth!r}).map_tree") / n
        target, is_met = ("no n x m table", used < 1000) if "zipf" in data else ("≤ 50", used <= 50)
        yield row(f"Peak memory, {work}", f"{used:.0f} bytes a symbol", "", "", target, is_met)
    job = "context.fit(codes, 100, alphabet=range(4)).map_tree"
    used = peak_memory(memory_setup("rng.integers(2, size=n)", n), job) / n
    work = "Peak memory, 2 of 4 declared symbols, D=100"
    yield row(work, f"{used:.0f} bytes a symbol", "", "", "≤ 50", used <= 50)
    for depth in (30, 1500):
        setup = memory_setup("rng.integers(4, size=n)", MILLION)
        job = f"p = context.fit(codes[:4000], {depth})\nfor b in np.split(codes, 250): p.update(b)"
        used = peak_memory(setup, job) / MILLION
        work = f"Peak memory while streaming, 4 symbols, D={depth}"
        yield row(work, f"{used:.0f} bytes a symbol", "", "", "O(n)", used < 200)


@case
def ctrl_c():
    """How long a signal with the handler of Ctrl-C takes to stop work that is under way."""
    codes = sparse_bits(2 * 10**7)
    posterior = context.fit(codes[:200_000], 100, start="context")
    for work, job in {
        "`forecast`": lambda: posterior.forecast(codes),
        "`entropy_rate`": lambda: posterior.entropy_rate(10**6),
        "`mcmc`": lambda: posterior.mcmc(10**7),
        "`fit`, n=2x10^7, D=1500": lambda: context.fit(codes, 1500),
    }.items():
        handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
        started = time.perf_counter()
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            job()
        except KeyboardInterrupt:
            delay = time.perf_counter() - started - 0.5
            yield row(f"Ctrl-C in {work}", duration(delay), "", "", "≤ 1 s", delay <= 1)
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
