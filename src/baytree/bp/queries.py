"""What can be asked of a factor tree, once evidence is in."""

import math
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from baytree._core.arrays import Array, Floats
from baytree._core.errors import InputError
from baytree._core.limits import check_limit
from baytree._core.randomness import Seed
from baytree._core.result import Result
from baytree._core.stored import require_array
from baytree.bp import checks, sum_product
from baytree.bp.junction_tree import Factor, JunctionTree, unknown
from baytree.bp.max_product import maximise

MOST_JOINT_PASSES = 10_000


class FactorPosterior(Result):
    """The law of a `FactorTree`'s variables given evidence. `FactorTree.infer` makes one.

    `posterior[name]` is a dict from each of that variable's states to its probability.

    Attributes
    ----------
    log_partition : float
        The log of the sum of the product of all factors, over states that fit the evidence.
    evidence : dict
    """

    def __init__(self, tree: JunctionTree, evidence: Mapping[Any, Any]) -> None:
        if not isinstance(evidence, Mapping):
            raise InputError(f"evidence must be a dict from variables to states, not {evidence!r}")
        self._tree = tree
        self.evidence = {k: dict(v) if isinstance(v, Mapping) else v for k, v in evidence.items()}
        self._potentials = _observe(tree, self.evidence)
        self._inward, self.log_partition = self._collect(self._potentials)
        self._beliefs = sum_product.distribute(tree.forest, self._inward)
        self._marginals = tree.by_variable(self._beliefs)

    @property
    def states(self) -> dict[Hashable, tuple[Hashable, ...]]:
        """Each variable's states."""
        return dict(self._tree.states)

    @cached_property
    def marginals(self) -> dict[Hashable, Floats]:
        """Each variable's law, in the order of its states."""
        laws = map(self._marginals.copy().__getitem__, self._tree.spans)
        return dict(zip(self, laws, strict=True))

    @cached_property
    def log_evidence(self) -> float:
        """The log probability of the evidence, under the model normalised to sum to one."""
        return self.log_partition - self._collect(self._tree.log_potentials)[1]

    def joint(self, *names: Hashable) -> Floats:
        """The joint law of any variables, with an axis for each.

        Variables of one factor cost next to nothing. Others cost a pass over the tree for each
        joint state of all but the last.
        """
        nodes = [self._tree.node(name) for name in names]
        if not nodes or len(set(nodes)) < len(nodes):
            raise InputError(f"joint needs one or more different variables, not {list(names)}")
        if len(nodes) == 1:
            return self._marginals[self._tree.cells(names[0])].copy()
        first = self._tree.first_to_go(nodes)
        if set(nodes) <= set(self._tree.axes[first]):
            return self._joint_within(first, nodes)
        return self._joint_by_clamping(names)

    def most_probable(self) -> dict[Hashable, Hashable]:
        """The states that are most probable together, not each variable's own best."""
        potentials = self._potentials[self._tree.own_state]
        best = (maximise(self._tree.forest, potentials).states % self._tree.sizes).tolist()
        return {name: self._tree.states[name][best[node]] for node, name in enumerate(self)}

    def sample(self, n: int, *, rng: Seed = None) -> dict[Hashable, Array]:
        """`n` independent exact draws, as a column of states for each variable."""
        draws = sum_product.draw(self._tree.forest, self._inward, n, rng) % self._tree.sizes
        return {
            name: _as_array(self._tree.states[name])[draws[:, node]]
            for node, name in enumerate(self)
        }

    def _collect(self, potentials: Floats) -> tuple[sum_product.Inward, float]:
        potentials = potentials[self._tree.own_state]
        inward, log_terms = sum_product.collect(self._tree.forest, potentials, self._impossible)
        return inward, float(log_terms.sum())

    def _impossible(self, node: int) -> str:
        cause = (
            "the evidence is impossible" if self.evidence else "the factors contradict each other"
        )
        return f"{cause}: no state of {self._tree.names[node]!r} is left"

    @cached_property
    def _pairs(self) -> Floats:
        forest = self._tree.forest
        return sum_product.pair_marginals(
            forest, self._inward, self._beliefs, forest.table_starts, len(forest.tables)
        )

    def _joint_within(self, node: int, nodes: list[int]) -> Floats:
        tree, start = self._tree, self._tree.forest.table_starts[node]
        axes = [axis for axis in tree.axes[node] if tree.sizes[axis] > 1]
        table = self._pairs[start : start + math.prod(shape := tree.shape(axes))].reshape(shape)
        kept = [axes.index(each) for each in nodes if each in axes]
        wanted = np.moveaxis(table, kept, range(len(kept)))
        joint = wanted.sum(axis=tuple(range(len(kept), len(axes))))
        return np.array(joint).reshape([tree.sizes[each] for each in nodes])

    def _joint_by_clamping(self, names: tuple[Hashable, ...]) -> Floats:
        cells = [self._tree.cells(name) for name in names]
        shape = [len(self._tree.states[name]) for name in names]
        passes = math.prod(shape[:-1])
        check_limit(passes, MOST_JOINT_PASSES, "passes for this joint law", "use sample instead")
        joint = np.zeros(shape)
        for states in np.ndindex(*shape[:-1]):
            potentials = self._potentials.copy()
            for part, size, state in zip(cells, shape, states, strict=False):
                potentials[part][np.arange(size) != state] = -np.inf
            try:
                inward, log_partition = self._collect(potentials)
            except InputError:  # These states cannot occur together.
                continue
            beliefs = sum_product.distribute(self._tree.forest, inward)
            last = self._tree.by_variable(beliefs)[cells[-1]]
            joint[states] = math.exp(log_partition - self.log_partition) * last
        return joint

    def __getitem__(self, name: Hashable) -> dict[Hashable, float]:
        law = self._marginals[self._tree.cells(name)].tolist()
        return dict(zip(self._tree.states[name], law, strict=True))

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._tree.names)

    def __repr__(self) -> str:
        return (
            f"FactorPosterior({len(self._tree.names):,} variables, {len(self.evidence):,} "
            f"observed, log_partition={self.log_partition:.3f})"
        )

    def _state(self) -> dict[str, Any]:
        factors = [factor._asdict() for factor in self._tree.factors]
        return {"states": self.states, "factors": factors, "evidence": self.evidence}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        factors = [Factor(**factor) for factor in state["factors"]]
        for variables, table in factors:
            require_array(table, "a factor", "f", *(len(state["states"][v]) for v in variables))
            checks.log_potentials(table, "a factor", log=True)
        return cls(JunctionTree(state["states"], factors), state["evidence"])


def _observe(tree: JunctionTree, evidence: dict[Any, Any]) -> Floats:
    """The log potentials of all states, times the likelihood that the evidence gives each."""
    likelihoods = np.ones(len(tree.log_potentials))
    for name, seen in evidence.items():
        law, states = likelihoods[tree.cells(name)], tree.states[name]
        law.fill(0.0)
        for state, weight in seen.items() if isinstance(seen, dict) else [(seen, 1.0)]:
            if not isinstance(weight, float | Real) or not 0 <= float(weight) < math.inf:
                raise InputError(
                    f"the evidence on {name!r} must be finite and not negative, not {weight!r}"
                )
            try:
                law[states.index(state)] = weight
            except (ValueError, TypeError):
                raise unknown(f"state of {name!r}", state, states) from None
    return tree.log_potentials + checks.log_potentials(likelihoods, "evidence", log=False)


def _as_array(states: tuple[Hashable, ...]) -> Array:
    """Left to itself, NumPy would turn a mix of numbers and text into text."""
    if set(map(type, states)) in ({int}, {float}, {bool}, {str}):
        return np.array(states)
    return np.fromiter(states, dtype=object)
