"""Entropy intervals on sources from outside the prior, and estimates on real data."""

import numpy as np

from baytree import context
from benchmarks.entropy import shared_sequences
from benchmarks.harness import case
from tests.oracles.sources import HiddenMarkov, Renewal, SparseChain, noisy_switch

STEPS = np.arange(1, 1001.0)
RUNS = {500: 40, 5000: 40, 50_000: 20}


def random_hidden_markov(rng, n_states, m, stay, concentration):
    moves = stay * np.eye(n_states) + (1 - stay) * rng.dirichlet([1] * n_states, n_states)
    return HiddenMarkov(moves, rng.dirichlet([concentration] * m, n_states))


def sources_tuned_on(rng):
    """Of the kinds that the interval's constants were chosen on, the hardest included."""
    ring = 0.15 * np.eye(6) + 0.85 * np.roll(np.eye(6), 1, axis=1)
    return {
        "Sparse chains": [
            SparseChain(rng, 5, lambda: rng.dirichlet([1] * 3)),
            SparseChain(rng, 6, lambda: [3, 1], order=3),
            SparseChain(rng, 50, lambda: [1, 1]),
            SparseChain(rng, 100, lambda: [180] + [1] * 20),
            SparseChain(rng, 500, lambda: rng.dirichlet([1] * 4)),
            SparseChain(rng, 500, lambda: [1] * 10),
        ],
        "Hidden Markov": [
            noisy_switch(0.1, 0.1),
            noisy_switch(0.005, 0.35),
            HiddenMarkov(ring, rng.dirichlet([0.4] * 3, 6)),
            random_hidden_markov(rng, 4, 10, 0.8, 0.3),
            random_hidden_markov(rng, 8, 30, 0.6, 0.1),
        ],
        "Renewal": [
            Renewal((STEPS > 10) * 0.8**STEPS),
            Renewal(STEPS**3 * np.exp(-STEPS / 5)),
            Renewal(0.5**STEPS + 0.03 * 0.97**STEPS),
            Renewal(STEPS**-2.5),
        ],
    }


def sources_held_out(rng):
    """Of kinds that were first run once the constants were fixed."""
    islands = [[0.2, 0.3, 0.3, 0.2], [0.32, 0.18, 0.18, 0.32]]
    ladder = 0.9 * np.eye(4) + 0.05 * (np.eye(4)[[1, 2, 3, 3]] + np.eye(4)[[0, 0, 1, 2]])
    return {
        "Sparse chains": [
            SparseChain(rng, 10, lambda: [6, 3, 1]),
            SparseChain(rng, 15, lambda: rng.random(2), order=2),
            SparseChain(rng, 70, lambda: rng.lognormal(size=7)),
            SparseChain(rng, 250, lambda: [19, 1]),
            SparseChain(rng, 500, lambda: 1 / STEPS[: rng.integers(2, 7)]),
        ],
        "Hidden Markov": [
            HiddenMarkov([[0.98, 0.02], [0.01, 0.99]], islands),
            HiddenMarkov(ladder, 0.05 + 0.8 * np.eye(4)),
            HiddenMarkov([[0.1, 0.9], [0.85, 0.15]], [[0.8, 0.2], [0.25, 0.75]]),
            HiddenMarkov(rng.dirichlet([0.2] * 5, 5) * 0.95 + 0.01, rng.dirichlet([0.3] * 6, 5)),
            random_hidden_markov(rng, 3, 20, 0.95, 0.5),
        ],
        "Renewal": [
            Renewal(STEPS**1.5 * np.exp(-((STEPS / 15) ** 2.5))),  # Weibull.
            Renewal(STEPS**-1.5 * np.exp(-((STEPS - 12) ** 2) / (12 * STEPS))),  # Inverse Gaussian.
            Renewal((STEPS % 5 == 0) * 0.9**STEPS + 0.02 * 0.9**STEPS),  # Locked to a beat.
            Renewal(np.isin(STEPS, [2, 3, 7, 13])),
        ],
    }


def coverage(families, rng):
    for family, sources in families.items():
        for n, runs in RUNS.items():
            truth = np.array([[source.entropy_rate] for source in sources])
            found = [
                [
                    context.fit(source.simulate(n, rng), backoff=False).entropy(rng=rng)
                    for _ in range(runs)
                ]
                for source in sources
            ]
            low, high = np.moveaxis([[each.interval() for each in row] for row in found], 2, 0)
            errors = np.array([[each.mean for each in row] for row in found]) - truth
            is_covered = (low <= truth) & (truth <= high)
            yield {
                "Sources": f"{family} ({len(sources)})",
                "n": f"{n:,}",
                "Covered": f"{is_covered.mean():.0%}",
                "By source": " ".join(f"{share:.0%}" for share in is_covered.mean(axis=1)),
                "Median width": f"{np.median(high - low):.4f}",
                "Median error": f"{np.median(abs(errors)):.4f}",
            }


@case
def tuned_on():
    """How often the 95% interval holds the true rate. Widths and errors are in nats."""
    rng = np.random.default_rng(101)
    yield from coverage(sources_tuned_on(rng), rng)


@case
def held_out():
    rng = np.random.default_rng(103)
    yield from coverage(sources_held_out(rng), rng)


@case
def real_data():
    """In bits a symbol."""
    for name, options in [
        ("pewee.txt", {}),
        ("lambda_virus.fa.gz", {}),
        ("hdfs_train.txt.gz", {"lines": "separate"}),
        ("biofam.csv.gz", {"columns": "a15:a30"}),
        ("alice29.txt", {"format": "characters"}),
    ]:
        bits = (
            context.fit(shared_sequences(name, **options), backoff=False).entropy(rng=0).in_bits()
        )
        yield {
            "Data": name,
            "Plug-in": f"{bits.plug_in:.3f}",
            "Estimate": "{:.3f} ({:.3f} to {:.3f})".format(bits.mean, *bits.interval()),
            "CTW": f"{bits.ctw:.3f}",
        }
