"""State-space models."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any

import numpy as np

from baytree._core.errors import InputError, one_of
from baytree.smc import checks

_UNUSED = {
    "auto": (),
    "bootstrap": ("proposal", "initial_proposal", "lookahead"),
    "guided": ("lookahead",),
    "auxiliary": (),
}
_NEEDS = {"proposal": "log_transition", "initial_proposal": "log_initial"}


@dataclass(frozen=True)
class StateSpaceModel:
    """A hidden Markov process x_0, x_1, ... of which y_t observes x_t.

    Each function works on all particles at once. States are an array of shape (N,) or (N, ...),
    and log densities have shape (N,).

    Parameters
    ----------
    initial : callable
        `initial(n, rng)` draws x_0.
    transition : callable
        `transition(t, x, rng)` draws x_t given x = x_(t-1), for t >= 1.
    log_likelihood : callable
        `log_likelihood(t, x, y)` is log p(y_t = y | x_t = x).
    log_transition : callable, optional
        `log_transition(t, previous, x)` is log p(x_t = x | x_(t-1) = previous). A guided filter
        needs it, and the smoother does far better with it.
    proposal : callable, optional
        `proposal(t, previous, y, rng)` draws x_t with y_t in view, and returns the draws with their
        log density. It makes the filter guided.
    initial_proposal, log_initial : callable, optional
        The same for x_0: `initial_proposal(n, y, rng)`, and `log_initial(x)` for log p(x_0 = x).
    lookahead : callable, optional
        `lookahead(t, previous, y)` approximates log p(y_t = y | x_(t-1) = previous). It makes the
        filter auxiliary. It may be -inf only where that density is zero.
    observe : callable, optional
        `observe(t, x, rng)` draws y_t given x_t = x, so that a forecast covers observations too.

    Examples
    --------
    >>> from baytree import smc
    >>> walk = smc.StateSpaceModel(
    ...     initial=lambda n, rng: rng.normal(size=n),
    ...     transition=lambda t, x, rng: x + rng.normal(size=len(x)),
    ...     log_likelihood=lambda t, x, y: -0.5 * (y - x) ** 2 - 0.9189,
    ... )
    >>> smc.particle_filter(walk, [0.5, 1.5, 1.0], rng=0).means.shape
    (3,)
    """

    initial: Callable[[int, np.random.Generator], Any]
    transition: Callable[[int, Any, np.random.Generator], Any]
    log_likelihood: Callable[[int, Any, Any], Any]
    _: KW_ONLY
    log_transition: Callable[[int, Any, Any], Any] | None = None
    proposal: Callable[[int, Any, Any, np.random.Generator], tuple[Any, Any]] | None = None
    initial_proposal: Callable[[int, Any, np.random.Generator], tuple[Any, Any]] | None = None
    log_initial: Callable[[Any], Any] | None = None
    lookahead: Callable[[int, Any, Any], Any] | None = None
    observe: Callable[[int, Any, np.random.Generator], Any] | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            if getattr(self, field.name) is not None or not field.kw_only:
                checks.functions(**{field.name: getattr(self, field.name)})
        for name, needed in _NEEDS.items():
            if getattr(self, name) is not None and getattr(self, needed) is None:
                raise InputError(f"a model with {name} needs {needed} too, to weigh its draws")


def restricted(model: StateSpaceModel, method: str) -> StateSpaceModel:
    """The model with only the parts that the filter `method` uses."""
    if not isinstance(model, StateSpaceModel):
        raise InputError(f"the model must be a StateSpaceModel, not {type(model).__name__}")
    one_of("method", method, _UNUSED)
    needed = {"guided": "proposal", "auxiliary": "lookahead"}.get(method)
    if needed and getattr(model, needed) is None:
        raise InputError(f"method={method!r} needs a model with {needed}")
    unused: dict[str, Any] = dict.fromkeys(_UNUSED[method])
    return replace(model, **unused) if any(map(vars(model).get, unused)) else model
