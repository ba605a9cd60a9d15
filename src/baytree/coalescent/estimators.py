"""scikit-learn estimators over `fit`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import whole_number
from baytree.coalescent.clusters.flat_mixture import log_joint
from baytree.coalescent.columns.weights import Weights
from baytree.coalescent.fitting import fit
from baytree.coalescent.imputation.leftovers import commonest_values, fill_columns
from baytree.coalescent.model.preparation import encode_rows
from baytree.coalescent.model.processes import Model
from baytree.coalescent.tree import Tree


class _CoalescentEstimator(BaseEstimator):  # type: ignore[misc]
    def _fit_tree(self, X: Any) -> Tree:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        options = {
            name: getattr(self, name)
            for name in ("method", "model", "weights", "scale", "categorical")
        }
        return fit(
            self._checked(X, reset=True), **options, transform=self.column_transform, rng=seed
        )

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """A frame stays one, since its column types matter. Anything else becomes an array."""
        if not reset:
            check_is_fitted(self)
        if hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        # As objects, the numbers in a list that also holds text stay numbers.
        has_text = isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U"
        return validate_data(
            self,
            X,
            reset=reset,
            dtype=object if has_text else None,
            ensure_all_finite="allow-nan",
            ensure_min_samples=2 if reset else 1,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class CoalescentClustering(ClusterMixin, _CoalescentEstimator):  # type: ignore[misc]
    """Flat clusters from a coalescent tree, which can also assign new rows.

    Parameters
    ----------
    n_clusters
        None takes the number that `Tree.cut` suggests.
    method, model, weights, scale, categorical
        As in `baytree.coalescent.fit`.
    column_transform, random_state
        Its `transform` and `rng`.

    Attributes
    ----------
    tree_ : Tree
    labels_ : array
    n_clusters_ : int

    Examples
    --------
    >>> rows = [[0.0, 0.1], [0.2, 0.0], [5.0, 5.2], [5.1, 4.9]]
    >>> CoalescentClustering(2).fit(rows).predict([[4.8, 5.0], [0.1, 0.3]]).tolist()
    [1, 0]
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        method: str = "auto",
        model: Model = None,
        column_transform: str | None = "auto",
        weights: Weights = None,
        scale: str = "columns",
        categorical: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.model = model
        self.column_transform = column_transform
        self.weights = weights
        self.scale = scale
        self.categorical = categorical
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree and cut it."""
        if self.n_clusters is not None:
            whole_number("n_clusters", self.n_clusters, least=1)
        self.tree_ = self._fit_tree(X)
        self.labels_ = self.tree_.cut(self.n_clusters)
        self.n_clusters_ = int(self.labels_.max()) + 1
        return self

    def predict(self, X: Any) -> Ints:
        """The cluster that each row would most probably join."""
        rows = self._checked(X, reset=False)
        return self.tree_.place(rows).clusters(self.n_clusters_)

    def predict_proba(self, X: Any) -> Floats:
        """The probability that each row would join each cluster."""
        rows = self._checked(X, reset=False)
        return self.tree_.place(rows).cluster_probabilities(self.n_clusters_)

    def score_samples(self, X: Any) -> Floats:
        """Each row's log predictive density under the whole tree, whatever its cut."""
        rows = self._checked(X, reset=False)
        return self.tree_.place(rows).log_density

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of each row and its cluster, taking clusters as Gaussian.

        On held-out rows it peaks at a good `n_clusters`, so a grid search can choose that.
        """
        rows, modelled = self._checked(X, reset=False), self.tree_.modelled
        return float(log_joint(modelled, self.labels_, encode_rows(modelled, rows)).mean())


class CoalescentImputer(OneToOneFeatureMixin, TransformerMixin, _CoalescentEstimator):  # type: ignore[misc]
    """Fill the gaps of numeric, categorical and mixed tables, as `Tree.impute` does.

    A frame comes back as a frame with the same column types, and anything else as an array. No
    gap is left: a column that the tree does not use, such as one of dates, gets its commonest value
    at `fit`, and a column that was empty there gets 0.

    Parameters
    ----------
    method, model, weights, scale, categorical
        As in `baytree.coalescent.fit`.
    column_transform, random_state
        Its `transform` and `rng`.

    Attributes
    ----------
    tree_ : Tree

    Examples
    --------
    >>> rows = np.array([[step, 2.0 * step] for step in range(20)])
    >>> CoalescentImputer().fit(rows).transform([[10.5, np.nan]]).round().tolist()
    [[10.0, 21.0]]
    """

    def __init__(
        self,
        *,
        method: str = "auto",
        model: Model = None,
        column_transform: str | None = "auto",
        weights: Weights = None,
        scale: str = "columns",
        categorical: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.model = model
        self.column_transform = column_transform
        self.weights = weights
        self.scale = scale
        self.categorical = categorical
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree."""
        self.tree_ = self._fit_tree(X)
        self._leftovers = commonest_values(self.tree_.table, self._checked(X, reset=False))
        return self

    def transform(self, X: Any) -> Any:
        """These rows, with their gaps filled."""
        rows = self._checked(X, reset=False)
        return fill_columns(self.tree_.impute(rows), self._leftovers)
