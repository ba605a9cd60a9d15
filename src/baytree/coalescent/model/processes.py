"""The two processes that run down a tree: diffusion for numbers, and mutation for categories."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.result import Saveable

Frequencies: TypeAlias = Mapping[Hashable, float] | Sequence[float] | Floats


@dataclass(frozen=True, eq=False)
class Brownian(Saveable):
    """Numeric columns diffuse: over a time t, a row moves by N(0, t * covariance).

    The root has a flat prior.

    Parameters
    ----------
    covariance
        One variance for all columns, one for each, or a positive definite matrix. With a matrix
        and missing cells, the likelihood is an approximation.
    noise
        Extra time on each leaf's branch. Without any, identical rows have an unbounded density.

    Examples
    --------
    >>> Brownian([1.0, 4.0], noise=0.01)
    Brownian(covariance=array([1., 4.]), noise=0.01)
    """

    covariance: ArrayLike = 1.0
    noise: float = 0.0

    def __post_init__(self) -> None:
        covariance = _numbers("covariance", self.covariance, most_axes=2)
        if covariance.ndim < 2:
            if (covariance <= 0).any():
                raise InputError("covariance is not positive definite: a variance is 0 or less")
        elif covariance.shape[0] != covariance.shape[1]:
            raise InputError(f"covariance must be a square matrix, not {covariance.shape}")
        else:
            _check_positive_definite(covariance)
        _set(self, covariance=_plain(covariance), noise=_noise(self.noise))


@dataclass(frozen=True, eq=False)
class Mutation(Saveable):
    """Categorical columns mutate: at a steady rate, a cell is drawn anew from an equilibrium.

    Parameters
    ----------
    rate
        Draws in a unit of time: one rate for all columns, or one for each.
    equilibrium
        None for each column's observed frequencies, or "uniform"; for aligned DNA or RNA, both are
        over the four bases and shared by all sites. Otherwise the probabilities for all columns, or
        a list with those of each. They are a mapping from category to probability, or a sequence in
        the order of the categories (or indexed by them, if they are 0, 1, ...).
    noise
        Extra time on each leaf's branch.

    Examples
    --------
    >>> Mutation(rate=0.5, equilibrium={"A": 0.3, "C": 0.2, "G": 0.2, "T": 0.3}).rate
    0.5
    """

    rate: ArrayLike = 1.0
    equilibrium: str | Frequencies | Sequence[Frequencies] | None = None
    noise: float = 0.0

    def __post_init__(self) -> None:
        rate = _numbers("rate", self.rate, most_axes=1)
        if (rate <= 0).any():
            raise InputError(f"rate must be above 0, not {rate.min()}")
        if isinstance(self.equilibrium, str):
            if self.equilibrium != "uniform":
                raise InputError(
                    f"the only named equilibrium is 'uniform', not {self.equilibrium!r}"
                )
        elif self.equilibrium is not None:
            for frequencies in listed_frequencies(self.equilibrium)[0]:
                probabilities(frequencies)
        _set(self, rate=_plain(rate), noise=_noise(self.noise))


Model: TypeAlias = Brownian | Mutation | Sequence[Brownian | Mutation] | None


def split_model(model: Model) -> tuple[Brownian | None, Mutation | None]:
    """The two halves of the `model=` option."""
    parts = model if isinstance(model, tuple | list) else [] if model is None else [model]
    brownian = [part for part in parts if isinstance(part, Brownian)]
    mutation = [part for part in parts if isinstance(part, Mutation)]
    if len(brownian[:1] + mutation[:1]) != len(parts):
        raise InputError(f"model must be a Brownian, a Mutation or one of each, not {model!r}")
    return next(iter(brownian), None), next(iter(mutation), None)


def listed_frequencies(equilibrium: Any) -> tuple[list[Frequencies], bool]:
    """An explicit equilibrium as a list, and whether its one entry serves every column."""
    nested = (Mapping, Sequence, np.ndarray)
    if isinstance(equilibrium, Sequence | np.ndarray) and any(
        isinstance(entry, nested) for entry in equilibrium
    ):
        return list(equilibrium), False
    return [equilibrium], True


def probabilities(frequencies: Frequencies) -> Floats:
    """The checked values of one column's equilibrium."""
    values = list(frequencies.values()) if isinstance(frequencies, Mapping) else frequencies
    numbers = np.atleast_1d(_numbers("equilibrium", values, most_axes=1))
    if len(numbers) and ((numbers < 0).any() or abs(numbers.sum() - 1) > 1e-3):
        raise InputError(f"an equilibrium must be probabilities that sum to 1, not {frequencies}")
    return numbers / (numbers.sum() or 1.0)


def _numbers(name: str, value: Any, *, most_axes: int) -> Floats:
    try:
        numbers = np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be made of numbers, not {value!r}") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} must be finite, not {value!r}")
    if numbers.ndim > most_axes:
        raise InputError(f"{name} cannot have the shape {numbers.shape}")
    return numbers


def _noise(value: float) -> float:
    noise = float(_numbers("noise", value, most_axes=0))
    if noise < 0:
        raise InputError(f"noise must be 0 or more, not {noise}")
    return noise


def _check_positive_definite(matrix: Floats) -> None:
    scales = np.sqrt(np.abs(np.diag(matrix)))
    if (np.abs(matrix - matrix.T) > 1e-8 * np.outer(scales, scales)).any():
        raise InputError("covariance is not symmetric, so it is not positive definite")
    try:
        singular = any(np.diag(np.linalg.cholesky(matrix)) < 1e-7 * scales)
    except np.linalg.LinAlgError:
        singular = True
    if singular:
        raise InputError("covariance is not positive definite")


def _plain(numbers: Floats) -> float | Floats:
    return numbers if numbers.ndim else float(numbers)


def _set(model: object, **fields: object) -> None:
    for name, value in fields.items():
        object.__setattr__(model, name, value)
