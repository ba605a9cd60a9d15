"""A scikit-learn classifier of whole sequences."""

from collections.abc import Hashable, Iterable
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from baytree._core.arrays import Array, Floats
from baytree._core.errors import InputError
from baytree.context.prediction.calibration import normalised
from baytree.context.prediction.class_models import fit_classes
from baytree.data.symbols import Sequences, encode_many


class ContextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Label sequences by their probability under each class's context trees.

    Probabilities are tempered as far as cross-validation on the training sequences calls for.
    `X` is a list of sequences of any lengths, or a 2-D array or frame with one in each row.

    Parameters
    ----------
    depth, beta, concentration
        As for `fit`. Whatever is learned is learned for each class separately. "auto" takes a
        depth that fits in a look-up table, if that keeps 95% of what memory adds to the evidence.
    alphabet
        The symbols. By default those seen in training; any other is then read as a gap, since it
        favours no class, and bases match in either case. With a declared alphabet, any other symbol
        is an error.
    strands
        As for `fit`. "auto" takes both for nucleotides, so that a read and its reverse complement
        get the same class, unless one strand halves the errors on short training sequences.
    backoff
        As for `fit`, in all classes or none. "auto" tries it past 8 symbols, on the largest class.

    Attributes
    ----------
    classes_, class_log_prior_
        The sorted labels, and the log of each one's share of the training sequences. If those
        average over 5,000 symbols, as genomes and books do, the shares are equal.
    posteriors_
        A `ContextPosterior` for each class, or a `BackoffPosterior`.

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
        strands: Literal["auto", "one", "both"] = "auto",
        backoff: bool | Literal["auto"] = False,
    ) -> None:
        self.depth = depth
        self.beta = beta
        self.concentration = concentration
        self.alphabet = alphabet
        self.strands = strands
        self.backoff = backoff

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise InputError("ContextClassifier requires y to be passed, but the target y is None")
        data, labels = _encode(X, self.alphabet), column_or_1d(y, warn=True)
        if len(labels) != len(data):
            raise InputError(f"there are {len(data):,} sequences but {len(labels):,} labels")
        check_classification_targets(labels)
        classes, members = np.unique(labels, return_inverse=True)
        keys = ("depth", "beta", "concentration", "alphabet", "strands", "backoff")
        options = {key: getattr(self, key) for key in keys}
        self._models = fit_classes(data, members, classes.tolist(), **options)
        self.classes_, self.class_log_prior_ = classes, self._models.log_prior
        self.posteriors_ = self._models.posteriors
        return self

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log P(class) + the tempered log P(sequence | class), as (sequences, classes)."""
        check_is_fitted(self)
        declared = None if self.alphabet is None else self.posteriors_[0].alphabet
        return np.asarray(self._models.log_likelihood(_encode(X, declared)) + self.class_log_prior_)

    def predict_log_proba(self, X: Any) -> Floats:
        return normalised(self.predict_joint_log_proba(X))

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
