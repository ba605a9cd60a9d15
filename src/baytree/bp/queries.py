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
from baytree.bp.layout import Factor, Layout, unknown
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

    def __init__(self, layout: Layout, evidence: Mapping[Any, Any]) -> None:
        if not isinstance(evidence, Mapping):
            raise InputError(f"evidence must be a dict from variables to states, not {evidence!r}")
        self._layout = layout
        self.evidence = {k: dict(v) if isinstance(v, Mapping) else v for k, v in evidence.items()}
        self._potentials = _observe(layout, self.evidence)
        self._inward, self.log_partition = self._collect(self._potentials)
        self._marginals = sum_product.distribute(layout.forest, self._inward)

    @property
    def states(self) -> dict[Hashable, tuple[Hashable, ...]]:
        """Each variable's states."""
        return dict(self._layout.states)

    @cached_property
    def marginals(self) -> dict[Hashable, Floats]:
        """Each variable's law, in the order of its states."""
        laws = map(self._marginals.copy().__getitem__, self._layout.spans)
        return dict(zip(self, laws, strict=True))

    @cached_property
    def log_evidence(self) -> float:
        """The log probability of the evidence, under the model normalised to sum to one."""
        return self.log_partition - self._collect(self._layout.log_potentials)[1]

    def joint(self, *names: Hashable) -> Floats:
        """The joint law of any variables, with an axis for each.

        Variables of one factor cost next to nothing. Others cost a pass over the tree for each
        joint state of all but the last.
        """
        nodes = [self._layout.node(name) for name in names]
        if not nodes or len(set(nodes)) < len(nodes):
            raise InputError(f"joint needs one or more different variables, not {list(names)}")
        if len(nodes) == 1:
            return self._marginals[self._layout.cells(names[0])].copy()
        factor = self._layout.factor_over(nodes)
        return (
            self._joint_by_clamping(names) if factor is None else self._joint_within(factor, nodes)
        )

    def most_probable(self) -> dict[Hashable, Hashable]:
        """The states that are most probable together, not each variable's own best."""
        best = maximise(self._layout.forest, self._potentials).states.tolist()
        return {name: self._layout.states[name][best[node]] for node, name in enumerate(self)}

    def sample(self, n: int, *, rng: Seed = None) -> dict[Hashable, Array]:
        """`n` independent exact draws, as a column of states for each variable."""
        draws = sum_product.draw(self._layout.forest, self._inward, n, rng)
        return {
            name: _as_array(self._layout.states[name])[draws[:, node]]
            for node, name in enumerate(self)
        }

    def _collect(self, potentials: Floats) -> tuple[sum_product.Inward, float]:
        inward, log_terms = sum_product.collect(self._layout.forest, potentials, self._impossible)
        return inward, float(log_terms.sum())

    def _impossible(self, node: int) -> str:
        cause = (
            "the evidence is impossible" if self.evidence else "the factors contradict each other"
        )
        return f"{cause}: no state of {self._layout.variable_at(node)!r} is left"

    @cached_property
    def _pairs(self) -> Floats:
        forest = self._layout.forest
        return sum_product.pair_marginals(
            forest, self._inward, self._marginals, forest.table_starts, len(forest.tables)
        )

    def _joint_within(self, factor: int, nodes: list[int]) -> Floats:
        members, shape = self._layout.axes_of(factor)
        start = self._layout.forest.table_starts[factor]
        table = self._pairs[start : start + int(np.prod(shape))].reshape(shape)
        wanted = np.moveaxis(table, [members.index(node) for node in nodes], range(len(nodes)))
        return np.array(wanted.sum(axis=tuple(range(len(nodes), len(members)))))

    def _joint_by_clamping(self, names: tuple[Hashable, ...]) -> Floats:
        cells = [self._layout.cells(name) for name in names]
        shape = [len(self._layout.states[name]) for name in names]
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
            last = sum_product.distribute(self._layout.forest, inward)[cells[-1]]
            joint[states] = math.exp(log_partition - self.log_partition) * last
        return joint

    def __getitem__(self, name: Hashable) -> dict[Hashable, float]:
        law = self._marginals[self._layout.cells(name)].tolist()
        return dict(zip(self._layout.states[name], law, strict=True))

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._layout.names)

    def __repr__(self) -> str:
        return (
            f"FactorPosterior({len(self._layout.names):,} variables, {len(self.evidence):,} "
            f"observed, log_partition={self.log_partition:.3f})"
        )

    def _state(self) -> dict[str, Any]:
        factors = [factor._asdict() for factor in self._layout.factors]
        return {"states": self.states, "factors": factors, "evidence": self.evidence}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        factors = [Factor(**factor) for factor in state["factors"]]
        for variables, table in factors:
            require_array(table, "a factor", "f", *(len(state["states"][v]) for v in variables))
            checks.log_potentials(table, "a factor", log=True)
        return cls(Layout(state["states"], factors), state["evidence"])


def _observe(layout: Layout, evidence: dict[Any, Any]) -> Floats:
    """The log potentials of all states, times the likelihood that the evidence gives each."""
    likelihoods = np.ones(len(layout.log_potentials))
    for name, seen in evidence.items():
        law, states = likelihoods[layout.cells(name)], layout.states[name]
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
    return layout.log_potentials + checks.log_potentials(likelihoods, "evidence", log=False)


def _as_array(states: tuple[Hashable, ...]) -> Array:
    """Left to itself, NumPy would turn a mix of numbers and text into text."""
    if set(map(type, states)) in ({int}, {float}, {bool}, {str}):
        return np.array(states)
    return np.fromiter(states, dtype=object)
