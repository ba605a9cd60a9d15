"""Models of named variables and factors, checked to have no loop as they are built."""

from collections import deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from numpy.typing import ArrayLike

from baytree._core.errors import InputError, whole_number
from baytree._core.floats import as_floats
from baytree.bp import checks
from baytree.bp.forest import describe_loop
from baytree.bp.layout import Factor, Layout, aligned, unknown
from baytree.bp.queries import FactorPosterior

MOST_STATES = 10**7


class FactorTree:
    """A product of factors over named discrete variables, whose factor graph has no loop.

    A conditional probability table is a factor, so this includes Bayesian networks that are
    polytrees. A factor whose variables all belong to another is multiplied into it.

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
        self._factors_of: dict[Hashable, set[int]] = {}
        self._factors: dict[int, Factor] = {}
        self._n_added = 0
        self._leader: dict[Hashable, Hashable] = {}  # Union-find over connected variables.
        self._layout: Layout | None = None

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
        self._states[name], self._factors_of[name], self._leader[name] = names, set(), name
        self._layout = None

    def add_factor(
        self, variables: Hashable | Sequence[Hashable], table: ArrayLike, *, log: bool = False
    ) -> None:
        """Multiply the model by `table`, which has an axis for each of `variables`, in order.

        Its values are non-negative, or with `log` their logs. A factor that would close a loop is
        refused, and the model stays as it was.
        """
        scope = self._scope(variables)
        name = f"the table over {list(scope)}"
        values, shape = as_floats(table, name), tuple(len(self._states[v]) for v in scope)
        if values.shape != shape:
            raise InputError(f"{name} has shape {values.shape}, but their states need {shape}")
        factor = Factor(scope, checks.log_potentials(values, name, log=log))
        leaders = {self._find(variable) for variable in scope}
        if len(leaders) < len(scope):
            factor = self._merged(factor, len(scope) - len(leaders))
        for leader in leaders:
            self._leader[leader] = self._find(scope[0])
        self._factors[self._n_added] = factor
        for variable in factor.variables:
            self._factors_of[variable].add(self._n_added)
        self._n_added += 1
        self._layout = None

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
        if self._layout is None:
            self._layout = Layout(dict(self._states), list(self._factors.values()))
        return FactorPosterior(self._layout, {} if evidence is None else evidence)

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

    def _find(self, variable: Hashable) -> Hashable:
        while (above := self._leader[variable]) != variable:
            self._leader[variable] = self._leader[above]
            variable = self._leader[above]
        return variable

    def _merged(self, new: Factor, n_joined: int) -> Factor:
        """`new` times the factors that already join its variables, which are then taken out."""
        # A factor that shares two variables is found from either, so the busiest can be skipped.
        quiet = sorted(new.variables, key=lambda variable: len(self._factors_of[variable]))[:-1]
        scope = set(new.variables)
        near = {key: self._factors[key] for variable in quiet for key in self._factors_of[variable]}
        absorbed = {key: old for key, old in near.items() if scope <= set(old.variables)}
        if absorbed:
            variables = next(iter(absorbed.values())).variables
        else:
            variables = new.variables
            absorbed = {key: old for key, old in near.items() if scope > set(old.variables)}
            if sum(len(old.variables) - 1 for old in absorbed.values()) < n_joined:
                raise InputError(
                    f"the factor over {list(variables)} would close the loop "
                    f"{describe_loop(self._loop(variables, set(absorbed)))}. Exact inference needs "
                    "a tree: give one factor over all the variables of the loop"
                )
        table = aligned(new, variables)
        for key, old in sorted(absorbed.items()):
            table = table + aligned(old, variables)
            del self._factors[key]
            for variable in old.variables:
                self._factors_of[variable].remove(key)
        return Factor(variables, table)

    def _loop(self, scope: tuple[Hashable, ...], ignored: set[int]) -> list[str]:
        """A path between two variables of `scope`, through other factors than the ignored."""
        for start in scope:
            came_from, queue = {start: start}, deque([start])
            while queue:
                variable = queue.popleft()
                if variable != start and variable in scope:
                    path = [variable]
                    while path[-1] != start:
                        path.append(came_from[path[-1]])
                    return [repr(step) for step in reversed(path)]
                for key in self._factors_of[variable] - ignored:
                    fresh = [
                        other for other in self._factors[key].variables if other not in came_from
                    ]
                    came_from |= dict.fromkeys(fresh, variable)
                    queue.extend(fresh)
        raise AssertionError("connected variables have a path between them")

    def __repr__(self) -> str:
        return f"FactorTree({len(self._states):,} variables, {len(self._factors):,} factors)"
