"""Refit the heights and the parameters of a tree whose merges, and their order, are fixed.

The estimate is the posterior mode of the logarithms of the waits between merges and of the
parameters. Unlike the mode of the waits themselves, it has no branch of length zero, and with no
data it is the prior's mean. Kingman's prior thereby pins the scale that times and rates share.
"""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, one_of
from baytree._core.jit import bare_kernel
from baytree._core.progress import Report
from baytree._core.slicing import slices
from baytree.coalescent.model.beliefs import Beliefs, propagate
from baytree.coalescent.model.closed_forms import learn_correlation, learn_equilibrium
from baytree.coalescent.model.kingman import merge_rates
from baytree.coalescent.model.lbfgs import maximise
from baytree.coalescent.model.messages import Messages, Process, overlap, width
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.model.preparation import check_unweighted, default_noise, prepare_again

NUMERIC_PARTS = ("scalar", "diagonal", "full")
CATEGORICAL_PARTS = ("rate", "rates", "equilibrium")
Learn = bool | str | Collection[str]

# A parameter x has the log prior -(x / high + low / x) in log x: flat between the two, and
# falling so fast outside that no likelihood can take it to zero or infinity.
_SHARED_RANGE = 0.1, 10.0
_COLUMN_RANGE = 0.5, 0.5  # Within a factor of about 1.6 of the shared value
_MOST_NOISE = 1.0


def parts_to_learn(modelled: ModelledTable, learn: Learn) -> frozenset[str]:
    """Check the option `learn`. True stands for the usual parts."""
    if isinstance(learn, bool | np.bool_):
        usual = ["diagonal" if modelled.scale == "columns" else "scalar", "noise"]
        usual.append("rate" if modelled.is_alignment else "rates")
        return frozenset(usual if learn else [])
    names = learn if isinstance(learn, Collection) and not isinstance(learn, str) else [learn]
    known = [*NUMERIC_PARTS, *CATEGORICAL_PARTS, "noise"]
    parts = frozenset(one_of("learn", name, known) for name in names)
    if parts and modelled.is_given and (modelled.brownian_given or modelled.mutation_given):
        raise InputError("a given model is never learned; leave out either model or learn")
    if "full" in parts:
        check_unweighted(modelled)
    return parts


def refit(
    modelled: ModelledTable,
    children: Ints,
    parts: frozenset[str],
    *,
    most_passes: int = 60,
    report: Report = lambda share: None,
) -> tuple[ModelledTable, Floats]:
    """The table with these parts learned, and the heights. Each pass is linear in the table."""
    # The priors are centred on the defaults, however often the table was learned before.
    modelled = prepare_again(modelled) if parts else modelled
    full = "full" in parts and not modelled.brownian_given and len(modelled.diffusing) > 1
    equilibrium = "equilibrium" in parts and not modelled.mutation_given
    fit = LogPosterior(
        modelled, children, parts - {"full"} | ({"diagonal"} if "full" in parts else set())
    )
    point = maximise(fit, fit.start, most_calls=most_passes, tolerance=1e-2, report=report)
    for _ in range(3 if full or equilibrium else 0):
        learned, heights = fit.unpack(point)
        beliefs = propagate(learned, children, heights)
        if equilibrium:
            fit.base = replace(fit.base, equilibrium=learn_equilibrium(learned, beliefs))
        if full:
            scales, correlation = learn_correlation(learned, children, beliefs)
            fit.base = replace(fit.base, scales=scales, correlation=correlation)
            point = fit.restart_variances(point)
        point = maximise(fit, point, most_calls=most_passes // 2, tolerance=1e-2, report=report)
    return fit.unpack(point)


class LogPosterior:
    """The log posterior, of one vector of logarithms: the waits and then each learned parameter."""

    def __init__(self, base: ModelledTable, children: Ints, parts: frozenset[str]) -> None:
        self.base, self.children = base, children
        n_numeric = 0 if base.brownian_given else len(base.diffusing)
        n_categorical = 0 if base.mutation_given else len(base.rates)
        noise = default_noise(base.n_rows), _MOST_NOISE
        blocks = {
            "waits": (len(children), (0.0, 1.0)),
            "variance": (bool(n_numeric and parts & {"scalar", "diagonal"}), _SHARED_RANGE),
            "variances": (n_numeric * ("diagonal" in parts), _COLUMN_RANGE),
            "rate": (bool(n_categorical and parts & {"rate", "rates"}), _SHARED_RANGE),
            "rates": (n_categorical * ("rates" in parts), _COLUMN_RANGE),
            "numeric_noise": (bool(n_numeric and "noise" in parts), noise),
            "categorical_noise": (bool(n_categorical and "noise" in parts), noise),
        }
        sizes = [int(size) for size, _ in blocks.values()]
        edges = np.cumsum([0, *sizes])
        self.blocks = {name: slice(edges[i], edges[i + 1]) for i, name in enumerate(blocks)}
        self.low, self.high = np.repeat([limits for _, limits in blocks.values()], sizes, axis=0).T
        waits = self.blocks["waits"]
        self.high[waits] = 1 / merge_rates(base.n_rows)
        self.start = np.zeros(edges[-1])
        self.start[waits] = np.log(self.high[waits])
        self.start[self.blocks["numeric_noise"].start :] = math.log(0.05)
        self.columns_fixed = False

    def restart_variances(self, point: Floats) -> Floats:
        """Go on from a full covariance in `base`, of which only the overall size may change."""
        self.columns_fixed = True
        point = point.copy()
        point[self.blocks["variance"]] = point[self.blocks["variances"]] = 0.0
        return point

    def ridges(self, curvature: Floats) -> Floats:
        """Directions that the data hardly feel, each about as long as the posterior is wide.

        The data fix only products: of a variance or rate with a time, and of a shared variance or
        rate with a column's own. Steps along the axes would be far too short to follow these.
        """
        blocks, ridges = self.blocks, np.zeros((3, len(curvature)))
        felt = 1 - 1 / curvature[blocks["waits"]]  # The data's share in each wait's curvature
        ridges[0, blocks["waits"]] = -felt
        ridges[0, blocks["numeric_noise"].start :] = -1.0
        for ridge, name in zip(ridges[1:], ("variance", "rate"), strict=True):
            shared, own = blocks[name], blocks[f"{name}s"]
            ridges[0, shared] = 1.0
            if own.stop > own.start and not (self.columns_fixed and name == "variance"):
                ridge[shared], ridge[own] = 1.0, -1.0
                ridge /= math.sqrt(2 + 2 * (own.stop - own.start))
        time_is_free = not (self.base.brownian_given or self.base.mutation_given)
        ridges[0] *= time_is_free / math.sqrt(4 + felt.sum())
        return ridges

    def unpack(self, point: Floats) -> tuple[ModelledTable, Floats]:
        values = {name: np.exp(point[block]) for name, block in self.blocks.items()}
        changes: dict[str, Any] = {"scales": self.base.scales, "rates": self.base.rates}
        for name, value in values.items():
            if len(value) and name.startswith("variance"):
                changes["scales"] = changes["scales"] * np.sqrt(value)
            elif len(value) and name.startswith("rate"):
                changes["rates"] = changes["rates"] * value
            elif len(value) and name.endswith("noise"):
                changes[name] = float(value[0])
        return replace(self.base, **changes), np.cumsum(values["waits"])

    def __call__(self, point: Floats) -> tuple[float, Floats, Floats]:
        modelled, heights = self.unpack(point)
        beliefs = propagate(modelled, self.children, heights)
        forces, values = _forces(modelled, beliefs), np.exp(point)
        n_rows, n_numeric = modelled.n_rows, len(modelled.diffusing)

        # A wait lengthens the branches that have begun before it, and have not yet ended.
        branches = forces.numeric + forces.categorical
        change = branches[n_rows:] - branches[self.children].sum(axis=1)
        crossing = -np.cumsum(change[::-1], axis=0)[::-1]
        each = {
            "waits": crossing * values[self.blocks["waits"], None],
            "variance": forces.columns[:n_numeric].sum(axis=0),
            "variances": forces.columns[:n_numeric] * (not self.columns_fixed),
            "rate": forces.columns[n_numeric:].sum(axis=0),
            "rates": forces.columns[n_numeric:],
            "numeric_noise": modelled.numeric_noise * forces.numeric[:n_rows].sum(axis=0),
            "categorical_noise": modelled.categorical_noise
            * forces.categorical[:n_rows].sum(axis=0),
        }
        total = np.empty((len(point), 2))
        for name, block in self.blocks.items():
            if block.stop > block.start:
                total[block] = each[name]
        up, down = self.low / values, values / self.high
        value = beliefs.log_likelihood - (up + down).sum() + point[self.blocks["waits"]].sum()
        up[self.blocks["waits"]] = 1.0
        push, pull = up + total[:, 0], down + total[:, 1]
        return float(value), push - pull, np.maximum(np.maximum(push, pull), 1.0)


class _Forces(NamedTuple):
    """Derivatives of the log likelihood, as (push, pull): the positive and the negative terms."""

    numeric: Floats  # (nodes, 2), with respect to the length of the branch above
    categorical: Floats
    columns: Floats  # (columns, 2), with respect to the log of the variance or rate


def _forces(modelled: ModelledTable, beliefs: Beliefs) -> _Forces:
    n_nodes, noises = beliefs.n_nodes, (modelled.numeric_noise, modelled.categorical_noise)
    forces = _Forces(*(np.zeros((size, 2)) for size in (n_nodes, n_nodes, modelled.n_columns)))
    for part in slices(n_nodes - 1, width(beliefs.messages)):
        _add_forces(beliefs.process, beliefs.messages, noises, forces, part.start, part.stop)
    return forces


@bare_kernel
def _add_forces(
    process: Process,
    messages: Messages,
    noises: tuple[float, float],
    forces: _Forces,
    start: int,
    stop: int,
) -> None:
    means, variances, n_nodes = messages.means, messages.variances, len(forces.numeric)
    n_numeric = means.shape[1]
    for node in range(start, stop):
        outside, is_leaf = n_nodes + node, 2 * node < n_nodes
        length = messages.heights[outside] - messages.heights[node]
        exposure, inverse, pushes, pulls = length + is_leaf * noises[0], 0.0, 0.0, 0.0
        for column in range(n_numeric):
            if column < variances.shape[1]:
                inverse = 1.0 / (variances[node, column] + variances[outside, column] + length)
            half = 0.5 * process.numeric_weights[column]
            push = half * ((means[node, column] - means[outside, column]) * inverse) ** 2
            pushes, pulls = pushes + push, pulls + half * inverse
            forces.columns[column, 0] += exposure * push
            forces.columns[column, 1] += exposure * half * inverse
        forces.numeric[node, 0], forces.numeric[node, 1] = pushes, pulls

        exposure, rate, changed = length + is_leaf * noises[1], 0.0, 0.0
        for column in range(len(process.rates)):
            agreement = overlap(process, messages, column, node, outside)
            if not agreement:
                continue
            if process.rates[column] != rate:
                rate = process.rates[column]
                changed = -math.expm1(-rate * length)
            force = process.categorical_weights[column] * rate * abs(agreement) * (1.0 - changed)
            force /= 1.0 + agreement - agreement * changed
            forces.categorical[node, int(agreement > 0.0)] += force
            forces.columns[n_numeric + column, int(agreement > 0.0)] += exposure * force
