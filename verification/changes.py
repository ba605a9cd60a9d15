"""Long checks of change points, most of them on data from outside the model."""

from functools import cache
from itertools import accumulate, permutations
from pathlib import Path

import numpy as np

from baytree import context, io
from baytree.context.changes.sweeps import surprises
from baytree.context.index.nodes import scored_positions
from benchmarks.harness import SkipCase, case, shared_path
from tests.oracles.changes import log_length_sum, piecewise_chain, sum_over_segmentations

RAGOUT = Path("/usr/share/doc/ragout/examples")
TUNING_STRAINS = {
    "E.Coli": "MG1655-K12",
    "H.Pylori": "G27",
    "S.Aureus": "COL",
    "V.Cholerae": "O395",
}
OTHER_STRAINS = {"E.Coli": "DH1", "H.Pylori": "SJM180", "S.Aureus": "N315", "V.Cholerae": "H1"}
TUNING_PAIRS = [  # Host, then donor. The reverse of each was kept aside.
    ("H.Pylori", "E.Coli"),
    ("E.Coli", "S.Aureus"),
    ("S.Aureus", "H.Pylori"),
    ("V.Cholerae", "H.Pylori"),
    ("S.Aureus", "V.Cholerae"),
    ("E.Coli", "V.Cholerae"),
]
KEPT_ASIDE = [pair for pair in permutations(TUNING_STRAINS, 2) if pair not in TUNING_PAIRS]
NEAR = 200


@cache
def genome(species, strain):
    """The first chromosome."""
    if not RAGOUT.is_dir():
        raise SkipCase("Debian's ragout-examples is not installed")
    return io.read_sequences(RAGOUT / species / "references" / f"{strain}.fasta.gz")[0].codes


def hexamers(codes):
    return sum(np.roll(codes.clip(0).astype(int), lag) * 4**lag for lag in range(6))


@cache
def hexamer_logs(species, strain):
    counts = np.bincount(hexamers(genome(species, strain)), minlength=4**6).reshape(-1, 4) + 1
    return np.log(counts / counts.sum(axis=1, keepdims=True)).ravel()


def piece(rng, codes, length):
    start = rng.integers(len(codes) - length)
    return codes[start : start + length]


def has_both_ends(found, start, stop):
    """A change near each end, and between them mostly a source that neither flank mostly has."""
    labels = found.sources.repeat(np.diff(found.bounds))
    parts = labels[start - NEAR * 5 : start], labels[start:stop], labels[stop : stop + NEAR * 5]
    before, inside, after = (np.bincount(part).argmax() for part in parts)
    is_near = (abs(found.bounds[:, None] - [start, stop]).min(axis=0) <= NEAR).all()
    return bool(is_near and inside not in (before, after))


def planted(pairs, strains, lengths, seed):
    """Each insert goes at a random place in a random 100 kb of its host.

    "By chance" asks the same of a stretch as long, 40 kb away, where nothing was planted. "Told
    all" is for a search that is given the insert's middle, and both genomes' hexamer frequencies.
    Coverage is by the interval of the nearest change, for ends that have one within 1,000 bases.
    """
    rng, everything = np.random.default_rng(seed), []

    def cells(name, runs):
        hits, chance, told, covered, counts = zip(*runs, strict=True)
        covered = np.concatenate(covered)
        return {
            "Host, donor": name,
            "Both ends found": f"{sum(hits)} of {len(runs)}",
            "By chance": sum(chance),
            "Told all": sum(told),
            "Coverage of 90%, 95% intervals": ", ".join(f"{x:.2f}" for x in covered.mean(axis=0)),
            "Median changes": int(np.median(counts)),
        }

    for host, donor in pairs:
        both, runs = [(name, strains[name]) for name in (host, donor)], []
        for length in lengths:
            start = rng.integers(10_000, 45_000)
            ends, middle = np.array([start, start + length]), start + length // 2
            flanks, insert = (
                piece(rng, genome(*both[0]), 100_000),
                piece(rng, genome(*both[1]), length),
            )
            codes = np.insert(flanks, start, insert)
            found = context.changepoints(np.where(codes < 0, np.nan, codes), draws=50, rng=rng)
            lead = (hexamer_logs(*both[1]) - hexamer_logs(*both[0]))[hexamers(codes)].cumsum()
            told = [lead[:middle].argmin(), middle + lead[middle:].argmax()]
            covered = np.zeros((0, 2), bool)
            for end in ends if found.n_changes else ():
                which = abs(found.positions - end).argmin()
                if abs(found.positions[which] - end) <= 1000:
                    low, high = np.array([found.intervals(x)[which] for x in (0.9, 0.95)]).T
                    covered = np.vstack([covered, (low <= end) & (end <= high)])
            hit, chance = has_both_ends(found, *ends), has_both_ends(found, *ends + 40_000)
            runs.append((hit, chance, (abs(told - ends) <= NEAR).all(), covered, found.n_changes))
        everything += runs
        yield cells(f"{host}, {donor}", runs)
    yield cells("All", everything)
    for length in sorted(set(lengths)):
        runs = [run for at, run in enumerate(everything) if lengths[at % len(lengths)] == length]
        yield cells(f"All of {length:,} bases", runs)


@case
def inserts_used_in_tuning():
    yield from planted(TUNING_PAIRS, TUNING_STRAINS, [2000, 2000, 5000, 10_000] * 2, seed=0)


@case
def inserts_kept_aside():
    yield from planted(KEPT_ASIDE, OTHER_STRAINS, [2000, 2000, 5000, 10_000] * 4, seed=1)


@case
def steady_sources():
    rng = np.random.default_rng(0)

    def autoregression(size, memory):
        return np.array(list(accumulate(rng.normal(size=size), lambda x, e: memory * x + e)))

    def hidden_markov(size):
        states = (rng.random(size) < 0.2).cumsum() % 2
        return rng.random(size) < np.where(states, 0.8, 0.3)

    def renewal(size):
        return np.bincount(rng.gamma(3, 10, size // 25).cumsum().astype(int))[:size] > 0

    phage = context.fit(io.read_sequences(shared_path("data", "sequences", "lambda_virus.fa.gz")))
    for name, n_runs, source in [
        *(
            (f"fair coin, {n}", 200, lambda n=n: rng.integers(2, size=n))
            for n in (30, 50, 100, 300)
        ),
        ("fair coin, 5,000", 20, lambda: rng.integers(2, size=5000)),
        ("fair die of 20 sides, 2,000", 20, lambda: rng.integers(20, size=2000)),
        ("Zipf words, 5,000", 10, lambda: rng.zipf(1.3, 5000) % 1000),
        ("first-order chain, 5,000", 20, lambda: piecewise_chain(rng, [5000])),
        ("phage lambda's tree, 100,000", 10, lambda: phage.map_tree.chain.simulate(10**5, rng=rng)),
        ("hidden Markov, 5,000", 20, lambda: hidden_markov(5000)),
        ("gamma renewal spikes, 20,000", 10, lambda: renewal(20_000)),
        (
            "noisy period of 7, 5,000",
            20,
            lambda: (np.arange(5000) % 7 < 2) ^ (rng.random(5000) < 0.1),
        ),
        (
            "AR(0.9) in 4 bins, 5,000",
            20,
            lambda: np.digitize(autoregression(5000, 0.9), [-1.5, 0, 1.5]),
        ),
    ]:
        shown = sum(context.changepoints(source(), rng=rng).n_changes > 0 for _ in range(n_runs))
        yield {"Steady source": name, "Runs with a change": f"{shown} of {n_runs}"}


@case
def coverage():
    """Of the true number of changes, and of each true change by the nearest one's interval."""
    rng, n_runs, sources = np.random.default_rng(0), 40, [0, 1, 0, 2, 1]

    def binned(lengths):
        values = [0.0]
        for memory in np.array([0.0, 0.6, -0.4])[sources].repeat(lengths).tolist():
            values.append(memory * values[-1] + rng.normal())
        return np.digitize(values[1:], [-0.5, 0.5])

    def drifting(lengths):
        means = np.array([0.3, 0.5, 0.7])[sources].repeat(lengths)
        return rng.random(len(means)) < means + rng.normal(0, 0.05, 200).repeat(100)[: len(means)]

    for name, source in {
        "first-order chains": lambda lengths: piecewise_chain(rng, lengths, sources=sources),
        "autoregressions in 3 bins": binned,
        "coins whose bias drifts": drifting,
    }.items():
        right, stated, counted, covered = [], [], [], []
        for _ in range(n_runs):
            lengths = rng.integers(1000, 3000, len(sources))
            found, truth = context.changepoints(source(lengths), rng=rng), lengths.cumsum()[:-1]
            right.append(found.n_changes == len(truth))
            stated.append(found.count_probabilities[found.n_changes])
            low, high = found.count_interval(0.9)
            counted.append(low <= len(truth) <= high)
            if found.n_changes:
                nearest = abs(found.positions - truth[:, None]).argmin(axis=1)
                low, high = found.intervals(0.9)[nearest].T
                covered += [*((low <= truth) & (truth <= high))]
        yield {
            "Three sources, four changes": name,
            "Number right": f"{np.mean(right):.2f}",
            "Its stated probability": f"{np.mean(stated):.2f}",
            "90% interval holds the number": f"{np.mean(counted):.2f}",
            "90% intervals hold the changes": f"{np.mean(covered):.2f}",
        }


def summed_posterior(sequence, depth, most, bounds):
    """Sum over all segmentations with changes at `bounds`, each standing for those around it."""
    whole = context.fit(sequence, depth, concentration=0.5)
    positions, table = scored_positions(whole._text, 0), np.full((len(bounds),) * 2, -np.inf)
    log_widths = np.log(np.append(np.gradient(bounds)[1:-1], 1))
    for at, start in enumerate(bounds[:-1].tolist()):
        surprise = surprises(whole._text, whole._settings, positions[start:]).cumsum()
        lengths = bounds[at + 1 :] - start
        table[at, at + 1 :] = np.log(lengths) - surprise[lengths - 1] + log_widths[at:]
    log_priors = [-log_length_sum(len(positions), count) for count in range(most + 1)]
    return sum_over_segmentations(table, np.array(log_priors))


def listed(probabilities):
    return ", ".join(f"{k}: {p:.3f}" for k, p in enumerate(probabilities) if p >= 0.002)


@case
def published_model_against_summation():
    """Quadratic sums: over every position, and for phage lambda over every 16th."""
    for name, depth, stride, draws in [
        ("el_nino.txt", 5, 1, 4000),
        ("pewee.txt", 10, 1, 4000),
        ("lambda_virus.fa.gz", 10, 16, 1000),
    ]:
        sequence = io.read_sequences(shared_path("data", "sequences", name))
        size = len(sequence.codes)
        bounds = np.append(np.arange(0, size, stride), size)
        counts, changes = summed_posterior(sequence, depth, 8, bounds)
        found = context.changepoints(
            sequence, depth, recur=False, max_changes=8, start="marker", draws=draws, rng=0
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
