"""A scikit-learn classifier of whole sequences."""

from collections.abc import Hashable, Iterable
from itertools import compress
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import issparse
from scipy.special import gammaln, log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from baytree._core.arrays import Array, Floats
from baytree._core.errors import InputError
from baytree.context.fitting import fit
from baytree.context.index.counts import counts_of
from baytree.context.index.nodes import ROOT, child_of
from baytree.context.posterior import ContextPosterior
from baytree.context.prediction.predictor import Predictor
from baytree.context.prediction.pruning import heaviest_contexts
from baytree.context.prediction.scores import as_bases, check_overlap, lay_out
from baytree.context.prediction.window_table import WindowTable, deepest_table
from baytree.context.tuning import DECISIVE_GAIN
from baytree.data.symbols import GAP, Sequences, encode_many

_MOST_CONTEXTS = 1 << 18
_SHORTEST_CUT = 8
_SHARE_CUT = 0.05  # Of what memory adds to the evidence.


class ContextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Label sequences by their probability under each class's context trees.

    `X` is a list of sequences of any lengths, or a 2-D array or frame with one in each row.

    Parameters
    ----------
    depth, beta, concentration
        As for `fit`. Whatever is learned is learned for each class separately.
    alphabet
        The symbols. By default those seen in training; any other is then read as a gap, since it
        favours no class, and bases match in either case. With a declared alphabet, any other symbol
        is an error.

    Attributes
    ----------
    classes_, class_log_prior_
        The sorted labels, and the log of each one's share of the training sequences.
    posteriors_
        A `ContextPosterior` for each class.
    predictors_
        The `Predictor` of each, which does the scoring.

    Examples
    --------
    >>> model = ContextClassifier().fit(["abababab", "aabbaabb"], ["single", "double"])
    >>> model.predict(["bbaabba", "bababa"]).tolist()
    ['double', 'single']
    """

    def __init__(
        self,
        depth: int | Literal["auto"] = "auto",
        *,
        beta: float | Literal["auto"] | None = None,
        concentration: float | Literal["auto"] | None = None,
        alphabet: Iterable[Hashable] | None = None,
    ) -> None:
        self.depth = depth
        self.beta = beta
        self.concentration = concentration
        self.alphabet = alphabet

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise InputError("ContextClassifier requires y to be passed, but the target y is None")
        data, labels = _encode(X, self.alphabet), column_or_1d(y, warn=True)
        if self.alphabet is None:
            data = as_bases(data)
        if len(labels) != len(data):
            raise InputError(f"there are {len(data):,} sequences but {len(labels):,} labels")
        check_classification_targets(labels)
        classes, members, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        lengths = np.diff(data.bounds)
        owner, posteriors = np.repeat(members.astype(np.int32), lengths), []
        deepest = deepest_table(len(data.alphabet), len(classes))
        for which, label in enumerate(classes.tolist()):
            bounds = np.append(0, np.cumsum(lengths[members == which]))
            own = Sequences(data.codes[owner == which], bounds, data.alphabet)
            if (own.codes == GAP).all():
                raise InputError(f"the sequences of class {label!r} hold no symbol")
            posteriors.append(self._fit_class(own, deepest))
        self.classes_, self.posteriors_ = classes, posteriors
        self.predictors_ = list(map(_predictor_of, posteriors))
        self._is_shallow = np.array([each.depth <= deepest for each in self.predictors_])
        shallow = list(compress(self.predictors_, self._is_shallow))
        self._table = WindowTable(shallow) if shallow else None
        self.class_log_prior_ = np.log(sizes / sizes.sum())
        return self

    def _fit_class(self, data: Sequences, deepest: int) -> ContextPosterior:
        """An automatic depth gives way to the table's, if that keeps nearly all the evidence."""
        priors: dict[str, Any] = {"beta": self.beta, "concentration": self.concentration}
        posterior = fit(data, self.depth, **priors)
        if self.depth != "auto" or not _SHORTEST_CUT <= deepest < posterior.depth:
            return posterior
        shallow = fit(data, deepest, **priors)
        affordable = max(_SHARE_CUT * posterior._model.tree_law.log_bayes_factor, 1.0)
        return shallow if posterior.log_evidence - shallow.log_evidence < affordable else posterior

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log P(class) + log P(sequence | that class's training data), as (sequences, classes)."""
        check_is_fitted(self)
        book = self.predictors_[0]._book
        data = _encode(X, None if self.alphabet is None else book)
        laid = lay_out(data, book, ends=False, unseen=GAP)
        check_overlap(laid, data, book)
        surprise = np.empty((len(data), len(self.classes_)))
        if self._table is not None:
            surprise[:, self._is_shallow] = self._table.totals(laid)
        for which in np.flatnonzero(~self._is_shallow):
            each = self.predictors_[which]._surprise(laid.text, lambda share: None)
            surprise[:, which] = laid.totals(each)
        return np.asarray(self.class_log_prior_ - surprise)

    def predict_log_proba(self, X: Any) -> Floats:
        return np.asarray(log_softmax(self.predict_joint_log_proba(X), axis=1))

    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        best = self.predict_joint_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.categorical = tags.input_tags.allow_nan = True
        return tags


def _predictor_of(posterior: ContextPosterior) -> Predictor:
    """Starts get laws of their own only if they differ, as in words but not in reads of DNA."""
    model, m = posterior._model, len(posterior.alphabet)
    marker = child_of(model.index, ROOT, 0, m)
    which, symbols, counts = counts_of(model.index, model.counts, np.array([ROOT, marker]))
    a, table = posterior.concentration, np.zeros((2, m))
    table[which, symbols] = counts
    everywhere, first = table[0] + a, table[1]
    apart = (gammaln(first + a) - gammaln(a)).sum() + gammaln(m * a) - gammaln(m * a + first.sum())
    has_markers = apart - first @ np.log(everywhere / everywhere.sum()) > DECISIVE_GAIN
    contexts = heaviest_contexts(posterior._learner, _MOST_CONTEXTS)
    return Predictor(contexts, posterior.alphabet, a, has_markers, False, {})


def _encode(X: Any, alphabet: Iterable[Hashable] | None) -> Sequences:
    if issparse(X):
        raise InputError("X is a sparse matrix, but must hold sequences of symbols")
    if hasattr(X, "__array__") and not isinstance(X, Iterable):
        X = np.asarray(X)
    if getattr(X, "shape", ())[1:] == (1,):  # One column of strings or lists: each is a sequence.
        column = np.asarray(X)[:, 0].tolist()
        X = column if all(isinstance(cell, Iterable) for cell in column) else X
    data = encode_many(X, alphabet)
    if not len(data):
        raise InputError("X holds no sequence")
    return data
