"""A frozen model for each class of sequences, and the probability of new ones under each."""

import math
from collections.abc import Hashable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.progress import Progress, track
from baytree.context.fitting import fit
from baytree.context.index.counts import counts_of
from baytree.context.index.nodes import ROOT, child_of
from baytree.context.posterior import ContextPosterior
from baytree.context.prediction.predictor import Predictor
from baytree.context.prediction.pruning import heaviest_contexts
from baytree.context.prediction.scores import check_overlap, lay_out
from baytree.context.prediction.window_table import WindowTable, deepest_table
from baytree.context.tuning import DECISIVE_GAIN
from baytree.data.symbols import GAP, Sequences

_MOST_CONTEXTS = 1 << 18
_SHORTEST_CUT = 5
_SHARE_CUT = 0.05  # Of what memory adds to the evidence.
_LONGEST_EXAMPLES = 5000


class ClassModels:
    """Sequence i is of class ``labels[members[i]]``. The options are those of `fit`."""

    def __init__(
        self,
        data: Sequences,
        members: Ints,
        labels: Sequence[Hashable],
        progress: Progress = False,
        **options: Any,
    ) -> None:
        lengths, deepest = np.diff(data.bounds), deepest_table(len(data.alphabet), len(labels))
        owner = np.repeat(members.astype(np.int32), lengths)
        self.posteriors: list[ContextPosterior] = []
        with track(progress, "Fitting the classes") as report:
            for which, label in enumerate(labels):
                bounds = np.append(0, np.cumsum(lengths[members == which]))
                own = Sequences(data.codes[owner == which], bounds, data.alphabet)
                if (own.codes == GAP).all():
                    raise InputError(f"the sequences of class {label!r} hold no symbol")
                self.posteriors.append(_fit_class(own, deepest, **options))
                report((which + 1) / len(labels))
        self.predictors = list(map(_predictor_of, self.posteriors))
        self._is_shallow = np.array([each.depth <= deepest for each in self.predictors])
        shallow = list(compress(self.predictors, self._is_shallow))
        self._table = WindowTable(shallow) if shallow else None
        # How many pieces a genome or a book comes in says nothing of how common its class is.
        is_sample = lengths.mean() <= _LONGEST_EXAMPLES
        sizes = np.bincount(members) if is_sample else np.ones(len(labels))
        self.log_prior = np.log(sizes / sizes.sum())

    def log_likelihood(self, data: Sequences) -> Floats:
        """As (sequences, classes). A symbol that no class has seen is a gap."""
        book = self.predictors[0]._book
        laid = lay_out(data, book, ends=False, unseen=GAP)
        check_overlap(laid, data, book)
        surprise = np.empty((len(data), len(self.predictors)))
        if self._table is not None:
            surprise[:, self._is_shallow] = self._table.totals(laid)
        for which in np.flatnonzero(~self._is_shallow):
            each = self.predictors[which]._surprise(laid.text, lambda share: None)
            surprise[:, which] = laid.totals(each)
        return -surprise


def _fit_class(
    data: Sequences, deepest: int, depth: Any = "auto", **options: Any
) -> ContextPosterior:
    """An automatic depth gives way to the table's, if that keeps nearly all the evidence."""
    posterior = fit(data, depth, **options)
    if depth != "auto" or posterior.start != "marker":
        return posterior
    if not _SHORTEST_CUT <= deepest < posterior.depth:
        return posterior
    shallow = fit(data, deepest, **options)
    affordable = max(_SHARE_CUT * posterior._model.tree_law.log_bayes_factor, 1.0)
    return shallow if posterior.log_evidence - shallow.log_evidence < affordable else posterior


def _predictor_of(posterior: ContextPosterior) -> Predictor:
    """Starts get laws of their own only if first symbols differ, as in words but not in reads."""
    model, m, a = posterior._model, len(posterior.alphabet), posterior.concentration
    marker = child_of(model.index, ROOT, 0, m)
    which, symbols, counts = counts_of(model.index, model.counts, np.array([ROOT, marker]))
    table = np.zeros((2, m))
    table[which, symbols] = counts
    everywhere, first = table[0] + a, table[1]
    apart = sum(math.lgamma(count + a) - math.lgamma(a) for count in counts[which == 1].tolist())
    apart -= math.lgamma(first.sum() + m * a) - math.lgamma(m * a)
    has_markers = apart - first @ np.log(everywhere / everywhere.sum()) > DECISIVE_GAIN
    contexts = heaviest_contexts(posterior._learner, _MOST_CONTEXTS)
    return Predictor(contexts, posterior.alphabet, a, has_markers, False, {})
