"""A scikit-learn classifier of whole sequences."""

from collections.abc import Hashable, Iterable
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import issparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from baytree._core.arrays import Array, Floats
from baytree._core.errors import InputError
from baytree.context.fitting import fit
from baytree.context.index.nodes import text_of
from baytree.context.prediction.excerpt import scratch_for
from baytree.context.prediction.sequential import score_each
from baytree.data.symbols import GAP, Sequences, encode_many


class ContextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Label sequences by their exact predictive probability under each class's context trees.

    `X` is a list of sequences of any lengths, or a 2-D array or frame with one in each row.

    Parameters
    ----------
    depth, beta, concentration
        As for `fit`. "auto" is settled for each class separately.
    alphabet
        The symbols. By default those seen in training; any other is then read as a gap, since it
        favours no class. With a declared alphabet, any other is an error.

    Attributes
    ----------
    classes_, class_log_prior_
        The sorted labels, and the log of each one's share of the training sequences.
    posteriors_
        A `ContextPosterior` for each class.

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
        concentration: float | Literal["auto"] = 0.5,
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
        if len(labels) != len(data):
            raise InputError(f"there are {len(data):,} sequences but {len(labels):,} labels")
        check_classification_targets(labels)
        classes, members, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        lengths = np.diff(data.bounds)
        owner, posteriors = np.repeat(members.astype(np.int32), lengths), []
        for which, label in enumerate(classes.tolist()):
            bounds = np.append(0, np.cumsum(lengths[members == which]))
            own = Sequences(data.codes[owner == which], bounds, data.alphabet)
            if (own.codes == GAP).all():
                raise InputError(f"the sequences of class {label!r} hold no symbol")
            posteriors.append(
                fit(own, self.depth, beta=self.beta, concentration=self.concentration)
            )
        self.classes_, self.posteriors_ = classes, posteriors
        self.class_log_prior_ = np.log(sizes / sizes.sum())
        return self

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log P(class) + log P(sequence | that class's training data), as (sequences, classes)."""
        check_is_fitted(self)
        alphabet = self.posteriors_[0].alphabet
        data = _encode(X, None if self.alphabet is None else alphabet)
        data = data.recode(alphabet, unknown_as_gap=True)
        codes, starts = text_of(data), data.bounds + np.arange(len(data) + 1)
        learners = (scratch_for(posterior._learner, codes) for posterior in self.posteriors_)
        surprises = [
            np.add.reduceat(np.nan_to_num(score_each(learner, codes, starts)), starts[:-1])
            for learner in learners
        ]
        return np.asarray(self.class_log_prior_ - np.column_stack(surprises))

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
