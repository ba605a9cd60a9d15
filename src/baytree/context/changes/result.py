"""The posterior over segments and their sources."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import whole_number
from baytree._core.result import Result
from baytree._core.stored import require, require_array
from baytree.context.changes.sweeps import surprises
from baytree.context.model import Model
from baytree.context.posterior import ContextPosterior
from baytree.context.trees.context_tree import tails_of
from baytree.data.symbols import GAP

ENOUGH_DRAWS = 50
LARGEST_RHAT = 1.05
CLEAR_COUNT = 0.2


@dataclass(eq=False, repr=False)
class ChangePoints(Result):
    """Where a sequence's source changes, as `changepoints` returns it.

    A change's position is the index, from 0, of the first symbol of the new segment. Several
    records count as laid end to end, and `locate` gives their own coordinates.

    Attributes
    ----------
    records, record_bounds
        The records' names, if they have any. Record i runs from ``record_bounds[i]`` to the next.
    count_probabilities
        The posterior probability of 0, 1, 2, ... changes, up to the greatest number that was met.
    bounds
        Segment i is ``sequence[bounds[i]:bounds[i + 1]]``. Each record starts a segment, and that
        is not counted as a change.
    sources
        The source of each segment, numbered from 0 for the one that has the most symbols.
    probability
        For each index of the sequence, the posterior probability of a change there.
    dispersion
        How many times more the evidence wanders within a source than the model allows. Above 1,
        intervals were widened to match, and each change had to be clearer.
    draws
        The sampled changes, chain after chain. There are none if the posterior is exact.
    ess, rhat
        The effective number of draws and the split R-hat: the worse of those for the number of
        changes and for the log posterior. For an exact posterior they are infinity and 1.
    """

    _whole: ContextPosterior  # The fit with no change, which holds the data and the settings.
    records: tuple[str, ...]
    record_bounds: Ints
    max_changes: int
    count_probabilities: Floats
    bounds: Ints
    sources: Ints
    probability: Floats
    dispersion: float
    draws: list[Ints]
    ess: float
    rhat: float

    @property
    def positions(self) -> Ints:
        """Of the changes."""
        return np.setdiff1d(self.bounds, self.record_bounds)

    @property
    def n_changes(self) -> int:
        """The most probable number if `is_count_clear`, and else the number that stand out."""
        return len(self.positions)

    @property
    def is_count_clear(self) -> bool:
        """Whether some number of changes has a probability of at least a fifth."""
        return bool(self.count_probabilities.max() >= CLEAR_COUNT)

    @property
    def depth(self) -> int:
        return self._whole.depth

    @property
    def start(self) -> str:
        return self._whole.start

    @property
    def alphabet(self) -> tuple[Hashable, ...]:
        return self._whole.alphabet

    @property
    def read_options(self) -> dict[str, Any]:
        return self._whole.read_options

    @property
    def length(self) -> int:
        """Of all the records, with their gaps."""
        return len(self.probability)

    @property
    def is_exact(self) -> bool:
        return not self.draws

    @property
    def converged(self) -> bool:
        return self.ess >= ENOUGH_DRAWS and self.rhat <= LARGEST_RHAT

    def locate(self, indices: ArrayLike) -> tuple[Ints, Ints]:
        """The number of the record that holds each index, and the index within that record."""
        places = np.asarray(indices)
        record = self.record_bounds[:-1].searchsorted(places, "right") - 1
        return record, places - self.record_bounds[record]

    @property
    def spans(self) -> Ints:
        """A row for each segment: the number of its record, and its start and stop within that."""
        record, start = self.locate(self.bounds[:-1])
        stop = np.minimum(self.bounds[1:], self.record_bounds[record + 1])
        return np.column_stack([record, start, stop - self.record_bounds[record]])

    def count_interval(self, level: float = 0.95) -> tuple[int, int]:
        """An equal-tailed credible interval for the number of changes."""
        cumulative = self.count_probabilities.cumsum()
        low, high = cumulative.searchsorted(tails_of(level) * cumulative[-1]).tolist()
        return low, high

    def intervals(self, level: float = 0.95) -> Ints:
        """The first and last index of an equal-tailed credible interval for each change.

        It is for the change nearest to each of `positions`, given that there are at least
        `n_changes`: so a doubtful change elsewhere does not widen the interval of a sharp one.
        It is stretched, if need be, to hold the position itself, and ends with its record.
        """
        tails, places = tails_of(level), self.positions
        if not len(places):
            return np.zeros((0, 2), np.int64)
        if self.is_exact:
            cumulative = self.probability.cumsum()
            low, high = cumulative.searchsorted(tails * cumulative[-1])
        else:
            nearest = [nearest_to(places, draw) for draw in self.draws if len(draw) >= len(places)]
            low, high = np.quantile(nearest, tails, axis=0, method="inverted_cdf")
        record = self.locate(places)[0]
        first, last = self.record_bounds[record], self.record_bounds[record + 1] - 1
        return np.column_stack([np.clip(low, first, places), np.clip(high, places, last)])

    @cached_property
    def segments(self) -> list[ContextPosterior]:
        """The exact posterior of each segment on its own.

        The last one forecasts, and is updated with, what follows the sequence.
        """
        return [self._segment(*span) for span in self.spans.tolist()]

    def _segment(self, record: int, start: int, stop: int) -> ContextPosterior:
        gap, n_leading = self.record_bounds[record] + record, min(start, self.depth)
        text = self._whole._text[gap + start - n_leading : gap + stop + 1].copy()
        text[0] = GAP
        model = Model.of_text(text, self._whole._settings._replace(n_leading=n_leading))
        return ContextPosterior(model, self.alphabet, self.read_options)

    def composition(self, source: int) -> Floats:
        """Each symbol's share of a source's segments, in the order of `alphabet`."""
        source = whole_number("source", source, most=int(self.sources.max()))
        record, start, stop = self.spans[self.sources == source].T
        first = self.record_bounds[record] + record + 1
        parts = zip(first + start, first + stop, strict=True)
        codes = np.concatenate([self._whole._text[low:high] for low, high in parts])
        counts = np.bincount(codes[codes != GAP], minlength=len(self.alphabet))
        return np.asarray(counts / counts.sum())

    def surprise(self) -> Floats:
        """-log of each symbol's forecast from its source so far; NaN where none is scored."""
        sizes = np.diff(self.record_bounds)
        in_text = np.arange(1, self.length + 1) + np.arange(len(sizes)).repeat(sizes)
        labels = self.sources.repeat(np.diff(self.bounds))
        order = self.bounds[0] + np.argsort(labels, kind="stable")
        text, settings, values = (
            self._whole._text,
            self._whole._settings,
            np.full(self.length, np.nan),
        )
        for own in filter(len, np.split(order, np.bincount(labels).cumsum())):
            values[own] = surprises(text, settings, in_text[own].astype(np.int32))
        return values

    def __repr__(self) -> str:
        shown = ", ".join(map(str, self.positions[:8])) + ", ..." * (self.n_changes > 8)
        doubt = f"with probability {self.count_probabilities[self.n_changes]:.2f}"
        if not self.is_count_clear:
            doubt = "of {} to {} in all".format(*self.count_interval())
        return (
            f"ChangePoints(n_changes={self.n_changes} {doubt}, positions=[{shown}], "
            f"n_sources={self.sources.max() + 1}{'' if self.converged else ', not converged'})"
        )

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        state["without_changes"] = state.pop("_whole")
        return state | {
            "draws": np.concatenate([np.zeros(0, np.int64), *self.draws]),
            "draw_sizes": np.array([len(draw) for draw in self.draws], np.int64),
            "segments": vars(self).get("segments"),  # They may have been updated.
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        state = dict(state)
        whole, sizes, segments = map(state.pop, ("without_changes", "draw_sizes", "segments"))
        _check(whole, sizes, state)
        state["draws"] = np.split(state["draws"], sizes.cumsum())[:-1]
        found = cls(whole, **state)
        require(found.n_changes < len(found.count_probabilities), "the count has a probability")
        require(found.is_exact or sizes.max() >= found.n_changes, "a draw has as many changes")
        if segments is not None:
            require(len(segments) == len(found.sources), "each segment has a posterior")
            require(all(isinstance(s, ContextPosterior) for s in segments), "segments are fits")
            found.segments = segments
        return found

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        """It had one record, and a source for each segment."""
        state, length = dict(state), len(state["probability"])
        bounds = np.concatenate([[0], state.pop("positions"), [length]])
        return state | {
            "records": (),
            "record_bounds": np.array([0, length]),
            "bounds": bounds,
            "sources": np.argsort(np.argsort(-np.diff(bounds), kind="stable")),
            "dispersion": 1.0,
        }


def nearest_to(places: Ints, changes: Ints) -> Ints:
    """The nearest of some sorted `changes` to each place."""
    return np.asarray(changes[np.searchsorted((changes[:-1] + changes[1:]) / 2, places)])


def _check(whole: Any, draw_sizes: Ints, state: dict[str, Any]) -> None:
    require(isinstance(whole, ContextPosterior), "the data are there")
    ends, bounds = state["record_bounds"], state["bounds"]
    require_array(ends, "record_bounds", "i", None)
    length = len(whole._text) - (len(ends) - 1)
    require(len(ends) > 1 and ends[0] == 0 and ends[-1] == length, "records cover the data")
    require((np.diff(ends) >= 0).all(), "records are in order")
    require(len(state["records"]) in (0, len(ends) - 1), "each record has a name")
    require_array(bounds, "bounds", "i", None, low=0, high=length)
    require(
        len(bounds) > 1 and bounds[0] in ends and bounds[-1] == length, "segments cover records"
    )
    require((np.diff(bounds) > 0).all(), "bounds rise")
    require_array(state["sources"], "sources", "i", len(bounds) - 1, low=0, high=len(bounds) - 2)
    require_array(state["probability"], "probability", "f", length, low=0, high=2)
    require_array(state["count_probabilities"], "count_probabilities", "f", None, low=0, high=2)
    require_array(draw_sizes, "draw_sizes", "i", None, low=0, high=length)
    require_array(state["draws"], "draws", "i", draw_sizes.sum(), low=0, high=length)
