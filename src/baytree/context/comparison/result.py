"""What `compare` returns."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from baytree._core.arrays import Floats
from baytree._core.result import Result
from baytree._core.stored import require, require_array
from baytree._core.text import counted
from baytree.context.trees.leaves import Context

SIGNIFICANT = 0.05


class Difference(NamedTuple):
    """A context after which two groups go on differently.

    Attributes
    ----------
    context
        Its symbols, the most recent first.
    at_start
        Whether it is all the past there is, since the start of a sequence or a gap.
    p_value
        For this context, allowing for the search through all the others.
    symbol
        The next symbol on which the groups disagree most clearly.
    shares
        How often that symbol comes next in each group, from 0 to 1.
    counts
        For each group, how often each symbol came next.
    """

    context: Context
    at_start: bool
    p_value: float
    symbol: Hashable
    shares: tuple[float, float]
    counts: tuple[dict[Hashable, int], dict[Hashable, int]]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """A test of whether two groups of sequences have one source.

    Attributes
    ----------
    p_value
        The chance of so large a difference if they have. A large value does not show that they
        have: the data may be too few.
    differences
        The contexts whose own p-value is at most 0.05, clearest first, of which none extends
        another. If the groups differ but no context does on its own, the three likeliest. Empty
        if `p_value` is over 0.05.
    statistic, shuffled
        The size of the difference, and the same after each shuffle.
    stretch
        None if whole sequences were shuffled. Otherwise the length of the stretches that were.
    names, n_sequences, n_observations
        For each group: its name, and how many sequences and symbols were compared.
    alphabet
        The symbols of both groups.
    """

    p_value: float
    differences: tuple[Difference, ...]
    statistic: float
    shuffled: Floats
    stretch: int | None
    names: tuple[str, str]
    n_sequences: tuple[int, int]
    n_observations: tuple[int, int]
    alphabet: tuple[Hashable, ...]

    @property
    def n_clear(self) -> int:
        """How many of `differences` are significant on their own."""
        return sum(each.p_value <= SIGNIFICANT for each in self.differences)

    def __repr__(self) -> str:
        if self.p_value > SIGNIFICANT:
            verdict = "no difference found, which does not show that there is none"
        elif self.n_clear:
            verdict = f"the groups differ after {counted(self.n_clear, 'context')}"
        else:
            verdict = "the groups differ, though after no one context clearly"
        return f"Comparison(p_value={self.p_value:.3g}: {verdict})"

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        state["differences"] = tuple(map(Difference._make, state["differences"]))
        self = cls(**state)
        require_array(self.shuffled, "shuffled", "f", None, low=-1e300, high=1e300)
        require(len(self.shuffled) and abs(self.statistic) < 1e300, "there are statistics")
        pairs: list[Any] = [self.names, self.n_sequences, self.n_observations]
        chances = [self.p_value]
        for each in self.differences:
            pairs += [each.shares, each.counts]
            chances += [each.p_value, *each.shares]
            require(isinstance(each.context, tuple), "a context is a tuple")
            require(all(sum(dict.values(seen)) > 0 for seen in each.counts), "contexts were seen")
        require(all(len(pair) == 2 for pair in pairs), "there are two groups")
        require(all(0 <= chance <= 1 for chance in chances), "probabilities lie from 0 to 1")
        return self
