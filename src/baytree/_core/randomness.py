"""The `rng=` option."""

from typing import TypeAlias

import numpy as np

from baytree._core.errors import InputError

Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"


def generator(rng: Seed) -> "np.random.Generator":
    """The generator that `rng` stands for. None draws a fresh seed from the system."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(
            f"rng must be a non-negative whole number or a NumPy Generator, not {rng!r}"
        ) from None
