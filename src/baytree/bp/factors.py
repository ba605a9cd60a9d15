"""Models of named variables and factors."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from numpy.typing import ArrayLike

from baytree._core.errors import InputError, whole_number
from baytree._core.floats import as_floats
from baytree.bp import checks
from baytree.bp.junction_tree import Factor, JunctionTree, unknown
from baytree.bp.queries import FactorPosterior

MOST_STATES = 10**7


class FactorTree:
    """A product of factors over named discrete variables.

    A conditional probability table is a factor, so this includes Bayesian networks. Loops are
    gathered into a junction tree, and `infer` refuses a model whose tables would be too large.

    Examples
    --------
    >>> from baytree import bp
    >>> garden = bp.FactorTree()
    >>> garden.add_variable("rain", ["no", "yes"])
    >>> garden.add_variable("grass", ["dry", "wet"])
    >>> garden.add_factor("rain", [0.8, 0.2])
    >>> garden.add_factor(["rain", "grass"], [[0.75, 0.25], [0.0, 1.0]])
    >>> round(garden.infer({"grass": "wet"})["rain"]["yes"], 3)
    0.5
    """

    def __init__(self) -> None:
        self._states: dict[Hashable, tuple[Hashable, ...]] = {}
        self._factors: list[Factor] = []
        self._tree: JunctionTree | None = None

    @property
    def variables(self) -> dict[Hashable, tuple[Hashable, ...]]:
        """Each variable's states."""
        return dict(self._states)

    def add_variable(self, name: Hashable, states: int | Iterable[Hashable]) -> None:
        """Add a variable with the given states, or with the states 0, 1, ... up to a number."""
        if not isinstance(name, Hashable):
            raise InputError(f"a variable's name must be text, a number or a tuple, not {name!r}")
        if name in self._states:
            raise InputError(f"there is already a variable {name!r}")
        if isinstance(states, Integral):
            states = range(
                whole_number(f"the states of {name!r}", states, least=1, most=MOST_STATES)
            )
        # Tables follow the states' order, which a set does not have.
        if isinstance(states, str | set | frozenset) or not isinstance(states, Iterable):
            raise InputError(f"the states of {name!r} must be a list or a number, not {states!r}")
        names = tuple(states.tolist() if hasattr(states, "tolist") else states)
        if (
            not names
            or not all(isinstance(s, Hashable) for s in names)
            or len(set(names)) < len(names)
        ):
            raise InputError(f"the states of {name!r} must be one or more different names")
        self._states[name] = names
        self._tree = None

    def add_factor(
        self, variables: Hashable | Sequence[Hashable], table: ArrayLike, *, log: bool = False
    ) -> None:
        """Multiply the model by `table`, which has an axis for each of `variables`, in order.

        Its values are non-negative, or with `log` their logs.
        """
        scope = self._scope(variables)
        name = f"the table over {list(scope)}"
        values, shape = as_floats(table, name), tuple(len(self._states[v]) for v in scope)
        if values.shape != shape:
            raise InputError(f"{name} has shape {values.shape}, but their states need {shape}")
        self._factors.append(Factor(scope, checks.log_potentials(values, name, log=log)))
        self._tree = None

    def infer(self, evidence: Mapping[Any, Any] | None = None) -> FactorPosterior:
        """The law of all variables, given the evidence.

        Parameters
        ----------
        evidence : mapping, optional
            From a variable to its observed state, or to a mapping from states to likelihoods, in
            which those left out have none.

        Returns
        -------
        FactorPosterior
        """
        if not self._states:
            raise InputError("the model has no variables: call add_variable first")
        if self._tree is None:
            self._tree = JunctionTree(dict(self._states), list(self._factors))
        return FactorPosterior(self._tree, {} if evidence is None else evidence)

    def _scope(self, variables: Any) -> tuple[Hashable, ...]:
        single = isinstance(variables, Hashable) and variables in self._states
        if isinstance(variables, set | frozenset):
            raise InputError(
                "a factor's variables must be a list, in the order of its table's axes"
            )
        several = isinstance(variables, Iterable) and not isinstance(variables, str) and not single
        scope = tuple(variables) if several else (variables,)
        for variable in scope:
            if not isinstance(variable, Hashable) or variable not in self._states:
                raise unknown("variable", variable, self._states)
        if not scope or len(set(scope)) < len(scope):
            raise InputError(f"a factor needs one or more different variables, not {list(scope)}")
        return scope

    def __repr__(self) -> str:
        return f"FactorTree({len(self._states):,} variables, {len(self._factors):,} factors)"
