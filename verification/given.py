"""`period=` on genes, and `given=` on data from outside the model."""

import math
import re

import numpy as np
import pandas

from baytree import context, io
from baytree.context.tuning import DECISIVE_GAIN
from benchmarks.harness import case, shared_path
from verification.changes import TUNING_STRAINS, genome

SHORTEST_GENE = 300


def open_reading_frames(codes):
    """From the first ATG after a stop to the next stop, on both strands, in a random order."""
    forward = "".join(np.array(list("ACGTN"))[codes])
    found = []
    for strand in forward, forward[::-1].translate(str.maketrans("ACGT", "TGCA")):
        for frame in range(3):
            codons = " ".join(re.findall("...", strand[frame:]))
            found += re.findall(r"ATG(?: (?!TAA|TAG|TGA)[ACGT]{3})* (?:TAA|TAG|TGA)", codons)
    genes = [gene for each in found if len(gene := each.replace(" ", "")) >= SHORTEST_GENE]
    return [genes[at] for at in np.random.default_rng(0).permutation(len(genes))]


def periodic_chain_bits(train, test, order):
    """A table for each phase, with 1/2 added to each count. A gene's start is a fifth symbol."""

    def cells(genes):
        codes = np.array(["ACGT-".index(base) for gene in genes for base in "-" * order + gene])
        phases = np.concatenate([np.arange(-order, len(gene)) % 3 for gene in genes])
        pasts = sum(np.roll(codes, lag) * 5 ** (lag - 1) for lag in range(1, order + 1))
        return ((pasts * 3 + phases) * 4 + codes)[codes < 4]

    counts = np.bincount(cells(train), minlength=12 * 5**order).reshape(-1, 4) + 0.5
    return -np.log2(counts / counts.sum(axis=1, keepdims=True)).ravel()[cells(test)].mean()


def bits(scores):
    return -scores.log_probability.sum() / scores.n_scored.sum() / math.log(2)


@case
def genes():
    """Bits a base on a fifth of the open reading frames, after fitting the rest."""
    for species, strain in TUNING_STRAINS.items():
        found = open_reading_frames(genome(species, strain))
        train, test = found[len(found) // 5 :], found[: len(found) // 5]
        row = {
            "period=3": bits(context.fit(sequences=train, period=3).score(test)),
            "No period": bits(context.fit(sequences=train).score(test)),
            **{f"3-periodic, order {k}": periodic_chain_bits(train, test, k) for k in (4, 5, 6)},
        }
        yield {"Genome": species} | {name: f"{value:.4f}" for name, value in row.items()}


def logistic_response(rng, x, weights):
    """Each of x's steps back adds its weight to the log odds, and so does the last response."""
    drive = sum(weight * (2 * np.roll(x, lag) - 1) for lag, weight in weights.items())
    y, noise = np.zeros(len(x), int), rng.logistic(size=len(x))
    for step in range(1, len(x)):
        y[step] = drive[step] + y[step - 1] - 0.5 > noise[step]
    odds = (drive + np.roll(y, 1) - 0.5) * (2 * y - 1)
    return y, np.logaddexp(0, -odds) / math.log(2)


@case
def order_of_questions():
    """Bits a symbol on 5,000 more steps after 5,000, with an idle stream given as well."""
    for weights in {1: 1.5}, {12: 1.5}, {3: 1, 40: -1}, dict.fromkeys(range(5, 11), 0.4):
        losses = []
        for seed in range(5):
            rng = np.random.default_rng(seed)
            x, idle = rng.integers(2, size=(2, 10_000))
            y, truth = logistic_response(rng, x, weights)
            early, late = ({"idle": idle[part], "x": x[part]} for part in np.s_[:5000, 5000:])
            ways = {}, {"depth": 64, "beta": 0.5}
            fits = (context.fit(y[:5000], given=early, **way) for way in ways)
            nats = [fit.log_loss(y[5000:], given=late) for fit in fits]
            nats.append(context.fit(y[:5000]).log_loss(y[5000:]))
            losses.append([truth[5000:].mean(), *np.divide(nats, math.log(2))])
        names = "The true law", "Default", "Nearest first", "Not given"
        means = (f"{mean:.3f}" for mean in np.mean(losses, axis=0))
        yield {"Lags": ", ".join(map(str, weights))} | dict(zip(names, means, strict=True))


@case
def unrelated_streams():
    """How often the best tree asks about an unrelated stream, and the summary says it helps."""
    rng, trials = np.random.default_rng(0), 40

    def read(name, **options):
        return io.read_sequences(shared_path("data", "sequences", name), **options)

    song, gene, virus = read("pewee.txt"), read("gene_s.txt"), read("lambda_virus.fa.gz").codes
    careers = read("mvad.csv", columns="Jul.93:Jun.99")
    sexes = pandas.read_csv(shared_path("data", "sequences", "mvad.csv"))["male"].to_numpy()

    def stretch(size):
        return virus[(start := rng.integers(len(virus) - size)) : start + size]

    def slow(size):
        return np.cumsum(rng.random(size) < 0.01) % 2

    for name, data, unrelated in [
        ("A bird's song, given DNA", song, lambda: stretch(len(song.codes))),
        ("A bird's song, given a slow switch", song, lambda: slow(len(song.codes))),
        ("A gene, given other DNA", gene, lambda: stretch(len(gene.codes))),
        ("Careers, given shuffled sexes", careers, lambda: rng.permutation(sexes)),
        ("Careers, given coin tosses", careers, lambda: rng.integers(2, size=(len(careers), 72))),
    ]:
        fits = (context.fit(data, given=unrelated()) for _ in range(trials))
        asking = [fit for fit in fits if any(each.stream for each in fit.map_tree.questions)]
        n_claims = sum(fit._gain_from("given") >= DECISIVE_GAIN for fit in asking)
        yield {"Data": name, "Trials": trials, "The tree asks": len(asking), "Claimed": n_claims}
