"""Learning priors, scoring and classifying, on real genomes and logs."""

import gzip
from pathlib import Path

import numpy as np

from baytree import context, io
from benchmarks.harness import SkipCase, best_times, case, duration, faster, shared_path, within

GENOMES = Path("/usr/share/doc/ragout/examples")
STRAINS = [
    ("E.Coli", "MG1655-K12"),
    ("H.Pylori", "ELS37"),
    ("S.Aureus", "N315"),
    ("V.Cholerae", "H1"),
    ("S.Aureus", "RF122"),
]
READ = 150
CODES = np.zeros(256, np.int32)
CODES[list(b"ACGT")] = range(4)


def genome(species, strain):
    if not GENOMES.is_dir():
        raise SkipCase("Debian's ragout-examples is not installed")
    path = GENOMES / species / "references" / f"{strain}.fasta.gz"
    with gzip.open(path, "rt", encoding="ascii") as lines:
        return "".join(line.strip() for line in lines if line[0] != ">").upper()


def other_strand(bases):
    return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))


def genomes_and_reads(strains=STRAINS, each=4000):
    """The first four fifths of each genome, and labelled reads from either strand of the last."""
    rng, train, reads = np.random.default_rng(0), [], []
    for whole in (genome(*strain) for strain in strains):
        train.append(whole[: (cut := len(whole) * 4 // 5)])
        reads += [whole[at : at + READ] for at in rng.integers(cut, len(whole) - READ, each)]
    reads[::2] = map(other_strand, reads[::2])
    return train, reads, np.repeat(range(len(train)), each)


class MarkovTable:
    """A chain of order 5 for each class, in NumPy, over all reads at once.

    It counts both strands, and each window's entry is the mean of its two, which costs no time.
    """

    def __init__(self, genomes):
        counts = np.array([np.bincount(self.windows([g])[0], minlength=4**6) for g in genomes])
        reverse = np.arange(4**6).reshape([4] * 6).T.ravel()[::-1]
        counts = np.reshape(counts + counts[:, reverse] + 0.5, (len(genomes), -1, 4))
        logs = np.log(counts / counts.sum(axis=2, keepdims=True)).reshape(len(genomes), -1)
        self.logs = (logs + logs[:, reverse]) / 2

    @staticmethod
    def windows(reads):
        codes = CODES[np.frombuffer("".join(reads).encode(), np.uint8)].reshape(len(reads), -1)
        windows = codes[:, :-5]
        for step in range(1, 6):
            windows = 4 * windows + codes[:, step : codes.shape[1] - 5 + step]
        return windows

    def predict(self, reads):
        windows = self.windows(reads)
        return np.argmax([logs[windows].sum(axis=1) for logs in self.logs], axis=0)


@case
def priors():
    bases = io.read_sequences(shared_path("data", "sequences", "NC_008253.fna.gz"))
    for depth in ("auto", 10):
        learned, best, fixed = best_times(
            lambda d=depth: context.fit(bases, d),
            lambda d=depth: context.fit(bases, d, beta="auto", concentration="auto"),
            lambda d=depth: context.fit(bases, d, concentration=0.5),
            most=3,
        )
        yield within(f"E. coli, depth {depth}, default priors", learned, "fixed priors", fixed, 2)
        yield within(f'E. coli, depth {depth}, both "auto"', best, "fixed priors", fixed, 2)


@case
def reads():
    train, reads, _ = genomes_and_reads()
    model, table = context.ContextClassifier().fit(train, range(5)), MarkovTable(train)
    ours, theirs = best_times(lambda: model.predict(reads), lambda: table.predict(reads))
    yield faster(f"Classify {len(reads):,} reads of {READ}", ours, "NumPy table", theirs, 2)


@case
def scores():
    folder = shared_path("data", "sequences")
    normal, faulty = (
        io.read_sequences(folder / f"hdfs_{name}.txt.gz") for name in ("train", "test_abnormal")
    )
    bases = genome(*STRAINS[1])
    for name, posterior, test, n in [
        ("HDFS sessions", context.fit(normal, ends=True), faulty, len(faulty.codes)),
        ("H. pylori", context.fit(bases[:-300_000]), [bases[-300_000:]], 300_000),
    ]:
        predictor = posterior.predictor()
        exact, small = best_times(
            lambda p=posterior, t=test: p.score(t), lambda p=predictor, t=test: p.score(t), most=4
        )
        yield {
            "A symbol of": name,
            "`score`": duration(exact / n),
            "`predictor().score`": duration(small / n),
        }
