"""What is taken out of a series before a tree models the rest."""

from copy import copy
from typing import Any, Literal, NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.stored import require, require_array
from baytree.context.autoregression.kalman import (
    DAMPING,
    LEVEL,
    MAX_KNOTS,
    MEMORY,
    PER_SEASON,
    SEASONS,
    UNIT,
    Filters,
)

Kind = Literal["none", "difference", "trend"]

MAX_SEASONS = 3
MAX_PERIOD = 12_000
NO_SEASONS = np.zeros((0, 2))

_FARTHEST_LOG = 280.0  # An explosive path stops here, short of overflow.
_LARGEST_PARAMETER = 1e30


class Baseline(NamedTuple):
    """Logs or not, and then nothing, the last value, or a trend and seasons.

    A trend has one or more filters, the likeliest first, with their log prior weights. If no tree
    models its errors, their `variance` has this discount. On logs, an error of scale s raises the
    mean by exp(lift s^2 / 2): the lift is 1 if errors are normal, and less if they lean downwards.
    """

    log: bool = False
    kind: Kind = "none"
    seasons: Floats = NO_SEASONS
    filters: Floats = np.zeros((0, SEASONS))
    log_priors: Floats = np.zeros(0)
    discount: float = 1.0
    lift: float = 1.0

    @classmethod
    def difference(cls, log: bool) -> "Baseline":
        walk = np.zeros((1, SEASONS))
        walk[0, [LEVEL, UNIT]] = 1.0
        return cls(log, "difference", NO_SEASONS, walk, np.zeros(1))

    def with_one_filter(self) -> "Baseline":
        return self._replace(
            filters=self.filters[:1], log_priors=np.zeros_like(self.log_priors[:1])
        )

    @property
    def periods(self) -> tuple[float, ...]:
        return tuple(int(p) if p.is_integer() else p for p in self.seasons[:, 0].tolist())

    @property
    def variable(self) -> str:
        """The name of what is left for the tree."""
        name = "log x" if self.log else "x"
        return {"none": name, "difference": f"diff {name}", "trend": "error"}[self.kind]

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Baseline":
        log, kind, seasons, filters, log_priors, discount, lift = (
            state[name] for name in cls._fields
        )
        require_array(seasons, "seasons", "f", None, 2, low=2, high=MAX_PERIOD)
        is_small = len(seasons) <= MAX_SEASONS and (seasons[:, 1] <= MAX_KNOTS).all()
        require(is_small and not (seasons[:, 1] % 1).any(), "seasons have a few whole knots")
        width, most = SEASONS + PER_SEASON * len(seasons), _LARGEST_PARAMETER
        require_array(filters, "filters", "f", None, width, low=0, high=most)
        require_array(log_priors, "the filters' priors", "f", len(filters), low=-most, high=most)
        is_proper = (filters[:, DAMPING:UNIT] <= 1).all() and (filters[:, MEMORY] < 1).all()
        require(
            is_proper and filters[:, LEVEL].all() and filters[:, UNIT:].all(),
            "filters are stable, and have shocks",
        )
        require(0.5 < discount <= 1 and 0 < lift <= 1, "a discount and a lift are near 1")
        require(kind in ("none", "difference", "trend"), "a baseline is of a known kind")
        require((kind == "none") == (not len(filters)), "a baseline has its filters")
        return cls(
            bool(log),
            kind,
            seasons.astype(float),
            filters.astype(float),
            log_priors,
            discount,
            lift,
        )


class Errors(NamedTuple):
    """Values, or their logs, as ``means + spreads * errors``. Each has a row for each filter."""

    errors: Floats
    means: Floats
    spreads: Floats
    logs: Floats | None  # Of the values, if those are what is modelled.

    def log_stretches(self) -> Floats:
        """log |d value / d error|, by which a value's surprise exceeds its error's."""
        stretches = np.log(self.spreads)
        return stretches if self.logs is None else stretches + self.logs


class Tracker:
    """A baseline as it follows a series."""

    def __init__(self, baseline: Baseline) -> None:
        self.log, self._time = baseline.log, 0
        has_filters = baseline.kind != "none"
        self._filters = Filters.unused(baseline.seasons, baseline.filters) if has_filters else None

    def copied(self) -> "Tracker":
        other = copy(self)
        other._filters = self._filters and self._filters.copied()
        return other

    def follow(self, values: Floats) -> Errors:
        """Take in the next values. Under logs, one that is not positive counts as a gap."""
        values = np.log(np.where(values > 0, values, np.nan)) if self.log else values
        logs, time = values if self.log else None, self._time
        self._time += len(values)
        if self._filters is None:
            zeros, ones = (np.broadcast_to(each, (1, len(values))) for each in (0.0, 1.0))
            return Errors(values[None], zeros, ones, logs)
        means, spreads = self._filters.follow(np.array(values), time)
        return Errors((values - means) / spreads, means, spreads, logs)

    def values_of(self, errors: Floats, counts: Ints) -> Floats:
        """Overwrite future errors, of shape (steps, paths). Filter k has `counts[k]` paths."""
        if self._filters is not None:
            self._filters.turn_into_values(errors, counts, self._time)
        return np.exp(np.minimum(errors, _FARTHEST_LOG, out=errors)) if self.log else errors
