"""Trees that ask about several streams, by listing every context and every tree."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np

from tests.oracles.context import MARKER, Oracle, splits


def context_of(questions, streams, step, period=None):
    """`streams` maps each name to a list or a fixed value, and None to the predicted list."""
    answers = []
    for name, lag, _ in questions:
        if lag == 0:
            answers.append(step % period if name == "phase" else streams[name])
        elif lag > step or streams[name][step - lag] is None:
            return (*answers, MARKER)
        else:
            answers.append(streams[name][step - lag])
    return tuple(answers)


class GivenOracle(Oracle):
    """Takes the `streams` of each sequence. The predicted symbols are 0..m-1."""

    def __init__(self, cases, m, questions, beta, concentration=0.5, start="marker", period=None):
        self.m, self.depth, self.beta, self.concentration = m, len(questions), beta, concentration
        self.questions, counts = questions, defaultdict(Counter)
        for streams in cases:
            for step, symbol in enumerate(streams[None]):
                context = context_of(questions, streams, step, period)
                if symbol is not None and (start == "marker" or MARKER not in context):
                    for length in range(len(context) + 1):
                        counts[context[:length]][symbol] += 1
        self.counts = dict(counts)

    def all_trees(self):
        trees = [((),)]
        for question in reversed(self.questions):
            choices = itertools.product(trees, repeat=len(question.alphabet))
            trees = [((),)] + [
                tuple(
                    (s, *leaf)
                    for s, child in zip(question.alphabet, children, strict=True)
                    for leaf in child
                )
                for children in choices
            ]
        return trees

    def enumerate(self):
        joint = {leaves: self.log_joint(leaves) for leaves in self.all_trees()}
        evidence = np.logaddexp.reduce(list(joint.values()))
        return evidence, {leaves: value - evidence for leaves, value in joint.items()}

    def steps_back(self, leaves):
        def parts(split):
            answers = (*self.questions[len(split)].alphabet, MARKER)
            return sum((*split, answer) in self.counts for answer in answers) > 1

        n_asked = max((len(split) + 1 for split in splits(leaves) if parts(split)), default=0)
        return max((question.lag for question in self.questions[:n_asked]), default=0)

    def law(self, context):
        """Of the symbol after a context: the evidence with it there, over that without."""
        before, found = self.log_evidence(), []
        kept = self.counts
        for symbol in range(self.m):
            self.counts = defaultdict(Counter, {key: row.copy() for key, row in kept.items()})
            for length in range(len(context) + 1):
                self.counts[context[:length]][symbol] += 1
            found.append(math.exp(self.log_evidence() - before))
        self.counts = kept
        return found
