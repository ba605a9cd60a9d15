"""Learned priors, frozen scores and the classifier's probabilities, on real data."""

import gzip
import math
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from baytree import context
from benchmarks.context_scoring import STRAINS, MarkovTable, genome, genomes_and_reads, other_strand
from benchmarks.harness import case, shared_path


def sessions(name):
    path = shared_path("data", "sequences", f"hdfs_{name}.txt.gz")
    with gzip.open(path, "rt", encoding="ascii") as lines:
        return [line.split() for line in lines]


def text(name):
    return shared_path("data", "sequences", name).read_text(encoding="latin-1")


class KneserNey:
    """An interpolated Kneser-Ney n-gram model, with marks for the start and the end."""

    def __init__(self, sequences, order=4, discount=0.75):
        self.order, self.discount, self.counts = order, discount, defaultdict(Counter)
        for past, symbol in (gram for sequence in sequences for gram in self.grams(sequence)):
            for start in range(order):
                self.counts[past[start:]][symbol] += 1
                if self.counts[past[start:]][symbol] > 1:
                    break

    def grams(self, sequence):
        padded = ("<s>",) * (self.order - 1) + (*sequence, "</s>")
        for at in range(self.order - 1, len(padded)):
            yield padded[at - self.order + 1 : at], padded[at]

    def surprise(self, past, symbol):
        chance = 1 / (len(self.counts[()]) + 1)
        for start in reversed(range(self.order)):
            if seen := self.counts.get(past[start:]):
                kept = max(seen[symbol] - self.discount, 0)
                chance = (kept + self.discount * len(seen) * chance) / seen.total()
        return -math.log(chance)

    def mean_surprise(self, sequence):
        return np.mean([self.surprise(*gram) for gram in self.grams(sequence)])


@case
def faulty_sessions():
    """Trained on 3,000 normal HDFS sessions. The second part played no part in any design."""
    normal, faulty = sessions("train"), sessions("test_abnormal")
    train = normal[:3000]
    posterior, peer = context.fit(sequences=train, ends=True), KneserNey(train)
    scorers = {
        "`ends=True`": posterior.score,
        "Its predictor": posterior.predictor().score,
        "Back-off": context.fit(sequences=train, ends=True, backoff=True).score,
        "Without ends": context.fit(sequences=train).score,
    }
    for name, good, bad in [
        ("All the rest", normal[3000:], faulty),
        ("Set aside", normal[3900:], faulty[8000:]),
    ]:
        means = {key: score(good + bad).mean_surprise for key, score in scorers.items()}
        means["Kneser-Ney 4-gram"] = list(map(peer.mean_surprise, good + bad))
        truth = [0] * len(good) + [1] * len(bad)
        yield {"AUC of mean surprise": name} | {
            key: f"{roc_auc_score(truth, values):.4f}" for key, values in means.items()
        }


@case
def many_states():
    """Each state has two successors. Training has 50 symbols a state, in sequences of 20."""
    for m in (50, 500, 5000):
        rng = np.random.default_rng(0)
        successors = np.array([rng.choice(m, 2, replace=False) for _ in range(m)])
        walks = np.empty((m * 5 // 2 + 200, 20), int)
        walks[:, 0] = rng.integers(m, size=len(walks))
        for step in range(1, 20):
            walks[:, step] = successors[walks[:, step - 1], rng.integers(2, size=len(walks))]
        row = {"States": m}
        for name, options in [("Default", {}), ("The papers' priors", {"concentration": 0.5})]:
            posterior = context.fit(sequences=walks[200:], alphabet=range(m), **options)
            mass = [posterior.predict(each)[successors[each[-1]]].sum() for each in walks[:200]]
            row[name] = f"{np.mean(mass):.3f}"
        yield row


@case
def held_out_loss():
    """Nats a symbol on the last tenth, in pieces of 200, and the size of the saved models."""
    for name, data in [
        ("alice29.txt", text("alice29.txt")),
        ("paper1.txt", text("paper1.txt")),
        ("H. pylori", genome(*STRAINS[1])),
        ("V. cholerae", genome(*STRAINS[3])),
    ]:
        cut = len(data) * 9 // 10
        test = [data[at : at + 200] for at in range(cut, len(data) - 200, 200)]
        posterior = context.fit(data[:cut])
        models = {
            "The papers' priors": context.fit(data[:cut], concentration=0.5),
            "Default": posterior,
            "Its predictor": posterior.predictor(),
        }
        row = {
            key: f"{model.score(test).mean_surprise.mean():.4f}" for key, model in models.items()
        }
        with tempfile.TemporaryDirectory() as folder:
            models["Its predictor"].save(path := Path(folder, "small.baytree"))
            yield {"Data": name} | row | {"Predictor's file": f"{path.stat().st_size / 1e3:.0f} kB"}


@case
def reads():
    """The third and fifth genomes are of one species. The other strains were set aside."""
    others = zip(STRAINS, ("DH1", "G27", "COL", "O395", "JKD6008"), strict=True)
    for name, strains in [
        ("First", STRAINS),
        ("Set aside", [(s, other) for (s, _), other in others]),
    ]:
        train, reads, labels = genomes_and_reads(strains)
        for kind, model in [
            ("Default", context.ContextClassifier().fit(train, range(5))),
            ('`strands="one"`', context.ContextClassifier(strands="one").fit(train, range(5))),
            ("Markov table", MarkovTable(train)),
        ]:
            found, species = model.predict(reads), np.array([0, 1, 2, 3, 2])
            turned = model.predict(list(map(other_strand, reads)))
            yield {
                "Strains": name,
                "Classifier": kind,
                "Right genome": f"{np.mean(found == labels):.4f}",
                "Right species": f"{np.mean(species[found] == species[labels]):.4f}",
                "Changed by the strand": f"{np.mean(found != turned):.4f}",
            }


@case
def class_probabilities():
    train, reads, labels = genomes_and_reads()
    shares = context.ContextClassifier().fit(train, range(5)).predict_proba(reads)
    stated, is_right = shares.max(axis=1), shares.argmax(axis=1) == labels
    for low, high in [(0, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 0.99), (0.99, 1)]:
        within = (low < stated) & (stated <= high)
        yield {
            "Stated probability": f"{low} to {high}",
            "Reads": f"{within.sum():,}",
            "Mean": f"{stated[within].mean():.3f}",
            "Right": f"{is_right[within].mean():.3f}",
        }
