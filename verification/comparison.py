"""`compare` on real groups, under shuffles, and on planted differences."""

import numpy as np
from scipy.stats import chi2

from baytree import context, io
from benchmarks.entropy import shared_sequences
from benchmarks.harness import case, shared_path
from tests.oracles.context import prior_chain
from tests.oracles.sources import Renewal, noisy_switch

TABLES = {"mvad.csv": "15-86", "biofam.csv.gz": "a15:a30"}


def first_order_p_value(first, second):
    """The textbook likelihood-ratio test of two transition matrices (Anderson and Goodman)."""
    m = 1 + max(max(map(max, group)) for group in (first, second))
    counts = np.zeros((2, m, m))
    for table, group in zip(counts, (first, second), strict=True):
        for sequence in group:
            np.add.at(table, (sequence[:-1], sequence[1:]), 1)
    pooled, rows = counts.sum(axis=0), counts.sum(axis=2, keepdims=True)
    expected = rows * pooled / rows.sum(axis=0).clip(1)
    statistic = 2 * counts[counts > 0] @ np.log(counts[counts > 0] / expected[counts > 0])
    return chi2.sf(statistic, (np.count_nonzero(pooled, axis=1) - 1).clip(0).sum())


def alarms(name, make, runs, rng):
    pairs = [make() for _ in range(runs)]
    ours = [context.compare(*pair, shuffles=199, rng=rng).p_value <= 0.05 for pair in pairs]
    theirs = [first_order_p_value(*pair) <= 0.05 for pair in pairs]
    shares = {"`compare`": np.mean(ours), "First-order test": np.mean(theirs)}
    return {"Groups": name, "Runs": runs} | {key: f"{share:.1%}" for key, share in shares.items()}


def code_lists(name, **options):
    data = shared_sequences(name, **options)
    return np.split(data.codes.astype(int), data.bounds[1:-1])


@case
def real_splits():
    splits = [("mvad.csv", by) for by in ("gcse5eq", "male", "Grammar", "funemp", "catholic")]
    for name, by in [*splits, ("biofam.csv.gz", "sex")]:
        groups = io.read_groups(shared_path("data", "sequences", name), by, columns=TABLES[name])
        found = context.compare(*groups.values(), shuffles=9999, rng=0)
        yield {"Data": name, "By": by, "p": f"{found.p_value:.2g}", "Clear contexts": found.n_clear}


@case
def false_alarms():
    """The share of p <= 0.05 where there is one source."""
    rng = np.random.default_rng(201)

    def split(sequences, first, second):
        chosen = [sequences[which] for which in rng.permutation(len(sequences))[: first + second]]
        return chosen[:first], chosen[first:]

    mvad, biofam = (code_lists(name, columns=columns) for name, columns in TABLES.items())
    hdfs = code_lists("hdfs_train.txt.gz", lines="separate")
    hidden, renewal = noisy_switch(0.02, 0.2), Renewal(np.arange(1, 200) ** -2.0)
    chain = context.Chain(prior_chain(rng, 4, 3, 0.4), range(4))
    for name, make in {
        "mvad, shuffled": lambda: split(mvad, 260, 452),
        "biofam, shuffled": lambda: split(biofam, 908, 1092),
        "HDFS sessions, 20 and 500": lambda: split(hdfs, 20, 500),
        "mvad, 5 and 5": lambda: split(mvad, 5, 5),
        "Two hidden Markov runs of 5,000": lambda: [[hidden.simulate(5000, rng)] for _ in "ab"],
        "Renewal runs of 2,000 and 10,000": lambda: [
            [renewal.simulate(n, rng)] for n in (2000, 10_000)
        ],
        "One run of 10,000, and 100 of 50": lambda: (
            [chain.simulate(10_000, rng=rng)],
            list(chain.simulate(100 * 70, rng=rng).reshape(100, 70)[:, :50]),
        ),
    }.items():
        yield alarms(name, make, 200, rng)


@case
def power():
    """The share of p <= 0.05 where the sources differ a little."""
    rng = np.random.default_rng(202)

    def chains(n_changed, amount, count, length):
        laws = {leaf: rng.dirichlet([2] * 3) for leaf in np.ndindex(3, 3)}
        changed = dict(laws)
        for which in rng.permutation(9)[:n_changed]:
            leaf = divmod(int(which), 3)
            changed[leaf] = (1 - amount) * laws[leaf] + amount * np.eye(3)[rng.integers(3)]
        runs = (context.Chain(each).simulate(count * length, rng=rng) for each in (laws, changed))
        return [list(run.reshape(count, length)) for run in runs]

    for name, make in {
        "One of nine second-order laws; 50 of 40 each": lambda: chains(1, 0.3, 50, 40),
        "All nine, slightly; 50 of 40 each": lambda: chains(9, 0.08, 50, 40),
        "One of nine; two runs of 2,000": lambda: chains(1, 0.3, 1, 2000),
        "Hidden Markov, flips of 2% and 5%; two runs of 5,000": lambda: [
            [noisy_switch(flip, 0.2).simulate(5000, rng)] for flip in (0.02, 0.05)
        ],
    }.items():
        yield alarms(name, make, 100, rng)
