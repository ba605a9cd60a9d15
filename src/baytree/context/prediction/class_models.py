"""A frozen model for each class of sequences, and the probability of new ones under each."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import compress
from typing import Any, Literal

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, one_of
from baytree._core.progress import Progress, track
from baytree.context.backoff.choosing import FEW_SYMBOLS
from baytree.context.backoff.posterior import BackoffPosterior
from baytree.context.fitting import fit
from baytree.context.index.counts import counts_of
from baytree.context.index.nodes import ROOT, child_of, text_of
from baytree.context.model import Model
from baytree.context.posterior import ContextPosterior
from baytree.context.prediction.calibration import Trust, best_trust, cut_into_pieces
from baytree.context.prediction.predictor import Predictor
from baytree.context.prediction.pruning import heaviest_contexts
from baytree.context.prediction.scores import HeldOut, check_overlap, lay_out
from baytree.context.prediction.window_table import WindowTable, deepest_table
from baytree.context.strands import ALPHABETS, as_bases, is_nucleotides, surprise_on
from baytree.context.tuning import DECISIVE_GAIN
from baytree.data.symbols import GAP, Sequences

_MOST_CONTEXTS = 1 << 18
_SHORTEST_CUT = 5
_SHARE_CUT = 0.05  # Of what memory adds to the evidence.
_LONGEST_EXAMPLES = 5000
_FOLDS = 5
_FEWEST_HELD_OUT = 2 * _FOLDS
_ENOUGH_HELD_OUT = 1000
_DECISIVE_ERRORS = 12


def fit_classes(
    data: Sequences,
    members: Ints,
    labels: Sequence[Hashable],
    *,
    strands: str = "auto",
    alphabet: Iterable[Hashable] | None = None,
    **options: Any,
) -> "ClassModels":
    """Sequence i is of class ``labels[members[i]]``. The options are those of `fit`.

    Reads come from either strand. Short examples may instead all face one way, as splice sites do,
    which shows if one strand halves the errors on those held out.
    """
    one_of("strands", strands, ("auto", "one", "both"))
    if strands == "both" or (alphabet is None and is_nucleotides(data.alphabet)):
        data = as_bases(data, alphabet)
    on = partial(ClassModels, data, members, labels, **options)
    if strands != "auto":
        return on(strands=strands)
    if data.alphabet not in ALPHABETS or options.get("backoff") not in (None, False, "auto"):
        return on(strands="one")
    both = on(strands="both")
    if _are_sources(data) or both.n_errors < _DECISIVE_ERRORS:
        return both
    one = on(strands="one")
    return one if both.n_errors - one.n_errors >= max(one.n_errors, _DECISIVE_ERRORS) else both


def _are_sources(data: Sequences) -> bool:
    """As genomes are. What will be labelled is then pieces of such."""
    return len(data.codes) > _LONGEST_EXAMPLES * len(data)


class ClassModels:
    """What `fit_classes` returns. `n_errors` is of the training sequences that were held out."""

    def __init__(
        self,
        data: Sequences,
        members: Ints,
        labels: Sequence[Hashable],
        progress: Progress = False,
        backoff: bool | Literal["auto"] = False,
        **options: Any,
    ) -> None:
        self.posteriors: list[Any] = []
        if backoff == "auto":  # All classes or none, lest the better model pass for a better match.
            largest = data.chosen(members == np.bincount(members, np.diff(data.bounds)).argmax())
            is_large = len(data.alphabet) > FEW_SYMBOLS and (largest.codes != GAP).any()
            trial = fit(largest, backoff="auto", **options) if is_large else None
            backoff = isinstance(trial, BackoffPosterior)
        deepest = deepest_table(len(data.alphabet), len(labels))
        with track(progress, "Fitting the classes") as report:
            for which, label in enumerate(labels):
                own = data.chosen(members == which)
                if (own.codes == GAP).all():
                    raise InputError(f"the sequences of class {label!r} hold no symbol")
                self.posteriors.append(
                    fit(own, backoff=backoff, **options)
                    if backoff
                    else _fit_class(own, deepest, **options)
                )
                report((which + 1) / len(labels))
        self._new_scorer = _BackoffScorer if backoff else _Scorer
        self._scorer, sizes = self._new_scorer(self.posteriors), np.bincount(members)
        if _are_sources(data):
            bounds = cut_into_pieces(data.bounds)
            members = members[np.searchsorted(data.bounds, bounds[:-1], side="right") - 1]
            data, sizes = Sequences(data.codes, bounds, data.alphabet), np.ones_like(sizes)
        self.log_prior = np.log(sizes / sizes.sum())
        self.trust, self.n_errors = self._cross_validate(data, members)

    def log_likelihood(self, data: Sequences) -> Floats:
        """Calibrated, as (sequences, classes). A symbol that no class has seen is a gap."""
        book = self.posteriors[0]._book
        laid = lay_out(data, book, ends=False, unseen=GAP)
        check_overlap(laid, data, book)
        return self.trust.applied(-self._scorer.surprise(laid), laid.n_scored)

    def _cross_validate(self, data: Sequences, members: Ints) -> tuple[Trust, int]:
        fold = np.full(len(data), -1)
        for member in np.flatnonzero(np.bincount(members) >= _FOLDS):
            own = np.flatnonzero(members == member)
            fold[own] = np.arange(len(own)) % _FOLDS
        tried: list[tuple[Floats, Ints, Ints]] = []
        for which in range(_FOLDS * (np.count_nonzero(fold >= 0) >= _FEWEST_HELD_OUT)):
            kept = (
                data.chosen((members == c) & (fold != which)) for c in range(len(self.posteriors))
            )
            refits = list(map(_refitted, self.posteriors, kept))
            held = fold == which
            laid = lay_out(data.chosen(held), refits[0]._book, ends=False)
            tried.append((-self._new_scorer(refits).surprise(laid), laid.n_scored, members[held]))
            if (which + 1) * np.count_nonzero(held) >= _ENOUGH_HELD_OUT:
                break
        if not tried:
            return Trust(), 0
        log_likelihood, lengths, truth = map(np.concatenate, zip(*tried, strict=True))
        some = slice(None, None, len(truth) // (5 * _ENOUGH_HELD_OUT) + 1)
        trust = best_trust(log_likelihood[some], lengths[some], truth[some], self.log_prior)
        guesses = (trust.applied(log_likelihood, lengths) + self.log_prior).argmax(axis=1)
        return trust, int(np.count_nonzero(guesses != truth))


class _Scorer:
    """The shallow classes share one table, and the others walk their tries."""

    def __init__(self, posteriors: list[ContextPosterior]) -> None:
        self._predictors = list(map(_predictor_of, posteriors))
        deepest = deepest_table(len(posteriors[0].alphabet), len(posteriors))
        self._is_shallow = np.array([each.depth <= deepest for each in self._predictors])
        shallow = list(compress(self._predictors, self._is_shallow))
        self._table = WindowTable(shallow) if shallow else None

    def surprise(self, laid: HeldOut) -> Floats:
        totals = np.empty((len(laid.n_scored), len(self._predictors)))
        if self._table is not None:
            totals[:, self._is_shallow] = self._table.totals(laid)
        for which in np.flatnonzero(~self._is_shallow):
            each = self._predictors[which]
            surprise_of = partial(each._surprise, report=lambda share: None)
            totals[:, which] = laid.totals(surprise_on(each.strands, surprise_of, laid.text))
        return totals


class _BackoffScorer:
    def __init__(self, posteriors: list[BackoffPosterior]) -> None:
        self._posteriors = posteriors

    def surprise(self, laid: HeldOut) -> Floats:
        outputs = (each._predict_each(laid.text, lambda share: None) for each in self._posteriors)
        return np.column_stack([laid.totals(each.surprise) for each in outputs])


def _refitted(posterior: ContextPosterior | BackoffPosterior, data: Sequences) -> Any:
    """The same settings on part of the data, unless that part has no symbol."""
    if (data.codes == GAP).all():
        return posterior
    if isinstance(posterior, BackoffPosterior):
        return fit(data, posterior.depth, alphabet=posterior.alphabet, backoff=True)
    settings = posterior._settings._replace(start="marker")
    return ContextPosterior(Model.of_text(text_of(data), settings), posterior.alphabet, {})


def _fit_class(
    data: Sequences, deepest: int, depth: Any = "auto", **options: Any
) -> ContextPosterior:
    """An automatic depth gives way to the table's, if that keeps nearly all the evidence.

    The first part of a large class is asked first, since a deep fit of it all is slow.
    """
    fitted: Callable[..., ContextPosterior] = partial(fit, backoff=False, **options)
    if depth != "auto" or options.get("start") == "context" or deepest < _SHORTEST_CUT:
        return fitted(data, depth)
    stop = int(np.argmax(data.codes != GAP)) + _MOST_CONTEXTS
    bounds = np.append(data.bounds[data.bounds < stop], stop)
    some = Sequences(data.codes[:stop], bounds, data.alphabet)
    for part in [some, data] if len(data.codes) > 2 * stop else [data]:
        deep = fitted(part, "auto")
        shallow = deep if deep.depth <= deepest else fitted(part, deepest)
        affordable = max(_SHARE_CUT * deep._model.tree_law.log_bayes_factor, 1.0)
        if deep.log_evidence - shallow.log_evidence < affordable:
            return shallow if part is data else fitted(data, deepest)
    return deep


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
    return Predictor(contexts, posterior.alphabet, a, has_markers, False, {}, posterior.strands)
