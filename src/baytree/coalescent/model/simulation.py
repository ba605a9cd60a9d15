"""Draw trees from Kingman's prior, and data from a tree."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.randomness import Seed, generator
from baytree.coalescent import limits, linkages
from baytree.coalescent.model import processes
from baytree.coalescent.model.kingman import merge_rates
from baytree.coalescent.model.processes import Brownian, Mutation

_PLAIN = {str}, {int}, {float}, {bool}


def draw_tree(n_leaves: int, *, rng: Seed = None) -> Floats:
    """The linkage matrix of a tree from Kingman's coalescent.

    While there are k lineages, the wait is exponential with rate k(k-1)/2, and then a pair chosen
    uniformly merges.

    Examples
    --------
    >>> draw_tree(5, rng=0).shape
    (4, 4)
    """
    n_leaves = whole_number("n_leaves", n_leaves, least=2, most=limits.MOST_ROWS)
    random = generator(rng)
    heights = np.cumsum(random.exponential(1 / merge_rates(n_leaves)))
    counts = np.arange(n_leaves, 1, -1)
    picks = zip(random.integers(counts).tolist(), random.integers(counts - 1).tolist(), strict=True)
    lineages, children = list(range(n_leaves)), []
    for parent, (first, second) in enumerate(picks, n_leaves):
        lineages[first], lineages[-1] = lineages[-1], lineages[first]
        children.append((lineages.pop(), lineages[second]))
        lineages[second] = parent
    return linkages.to_linkage(np.array(children), heights)


def simulate(
    linkage: Any, model: Brownian | Mutation, *, n_columns: int | None = None, rng: Seed = None
) -> Array:
    """Run a model down a tree, and return one row for each leaf.

    Parameters
    ----------
    linkage
        A linkage matrix, or a result that has one.
    model
        A `Brownian` starts from zero at the root. A `Mutation` needs an explicit equilibrium. For
        a mixed table, call this once with each.
    n_columns
        By default, as many as the model has parameters for.

    Examples
    --------
    >>> tree = draw_tree(6, rng=0)
    >>> simulate(tree, Brownian([1.0, 4.0]), rng=1).shape
    (6, 2)
    >>> simulate(tree, Mutation(equilibrium={"A": 0.5, "T": 0.5}), n_columns=9, rng=1).shape
    (6, 9)
    """
    if not isinstance(model, Brownian | Mutation):
        raise InputError(f"model must be a Brownian or a Mutation, not {model!r}")
    children, random = linkages.children_of(linkage), generator(rng)
    n_leaves, matrix = len(children) + 1, np.asarray(getattr(linkage, "linkage", linkage), float)
    parents = np.full(2 * n_leaves - 1, 2 * n_leaves - 2)
    parents[children] = n_leaves + np.arange(n_leaves - 1)[:, None]
    heights = np.append(
        np.zeros(n_leaves), matrix[:, 2] if matrix.shape[1] > 2 else np.nan * matrix[:, 0]
    )
    lengths = heights[parents] - heights
    if not (lengths >= 0).all():
        raise InputError("the linkage needs heights that never fall on the way to the root")
    lengths[:n_leaves] += model.noise

    if isinstance(model, Brownian):
        covariance = np.asarray(model.covariance)
        shape = len(parents), _n_columns(n_columns, n_leaves, *covariance.shape[:1])
        steps = _path_sums(random.normal(size=shape) * np.sqrt(lengths)[:, None], parents)
        if covariance.ndim == 2:
            return np.asarray(steps[:n_leaves] @ np.linalg.cholesky(covariance).T)
        return np.asarray(steps[:n_leaves] * np.sqrt(covariance))

    if model.equilibrium is None or isinstance(model.equilibrium, str):
        raise InputError("with no data to take categories from, give the equilibrium itself")
    listed, shared = processes.listed_frequencies(model.equilibrium)
    size = _n_columns(
        n_columns, n_leaves, *np.shape(model.rate), *([] if shared else [len(listed)])
    )
    rates = np.broadcast_to(np.asarray(model.rate), size)
    columns = [
        _mutate(parents, lengths * rate, listed[0 if shared else column], random)[:n_leaves]
        for column, rate in enumerate(rates)
    ]
    mixed = len({column.dtype.kind for column in columns}) > 1
    return np.stack(columns, axis=1, dtype=object if mixed else None)


def _n_columns(asked: int | None, n_rows: int, *in_model: int) -> int:
    sizes = {*in_model, *([] if asked is None else [whole_number("n_columns", asked, least=1)])}
    if len(sizes) > 1:
        raise InputError(f"the model and n_columns disagree on the columns: {sorted(sizes)}")
    size = sizes.pop() if sizes else 1
    limits.check_cells(n_rows, size, 0)
    return size


def _path_sums(steps: Floats, parents: Ints) -> Floats:
    """Each node's sum of the steps from the root, whose own is zero, by doubling."""
    while (parents != parents[-1]).any():
        steps, parents = steps + steps[parents], parents[parents]
    return steps


def _mutate(
    parents: Ints,
    exposures: Floats,
    frequencies: processes.Frequencies,
    random: np.random.Generator,
) -> Array:
    """Each node shows the last draw on its path from the root."""
    shares = processes.probabilities(frequencies)
    if not len(shares):
        raise InputError("an equilibrium has no category to draw")
    redrawn = random.exponential(size=len(parents)) < exposures
    sources = np.where(redrawn, np.arange(len(parents)), parents)
    while (sources != sources[sources]).any():
        sources = sources[sources]
    codes = random.choice(len(shares), len(parents), p=shares)[sources]
    if not isinstance(frequencies, Mapping):
        return codes
    # NumPy would turn 1 into "1" beside text, and a tuple into an axis.
    names = np.fromiter(frequencies, object)
    return (np.array(names.tolist()) if set(map(type, names)) in _PLAIN else names)[codes]
