"""A fitted model of symbols: the index, its counts and the law of its trees, kept together."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.interrupts import interruptible
from baytree.context.dirichlet import leaf_scores
from baytree.context.index.counts import count_symbols, counts_of, index_and_count
from baytree.context.index.linking import build_index
from baytree.context.index.nodes import ROOT, Index
from baytree.context.index.symbol_rows import Rows, entries
from baytree.context.prediction.sequential import Learner
from baytree.context.prior import tree_prior
from baytree.context.strands import Strands, with_reverse
from baytree.context.trees.context_tree import CountedTree
from baytree.context.trees.shapes import Shape
from baytree.context.trees.tree_law import TreeLaw

if TYPE_CHECKING:
    from baytree.context.given.layout import Layout

_ROOMY_BYTES_PER_SYMBOL = 38  # Up to this, two passes' arrays may be held at once.


class Settings(NamedTuple):
    n_symbols: int
    depth: int
    log_split: float
    concentration: float
    start: str
    n_leading: int = 0  # Symbols at the very start that serve only as context.
    ends: bool = False  # Whether the last symbol is the one that closes each sequence.
    strands: Strands = "one"
    layout: "Layout | None" = None  # Of a text of several streams. The depth counts its questions.

    def laid_out(self, layout: "Layout") -> "Settings":
        return self._replace(layout=layout, depth=len(layout.asked))

    @property
    def power(self) -> float:
        """Of each P_e. On both strands a base is counted twice, but is evidence only once."""
        return 0.5 if self.strands == "both" else 1.0

    @property
    def history(self) -> int:
        """How many symbols must precede one that is scored."""
        return self.depth if self.start == "context" else 0


class Model:
    def __init__(self, index: Index, counts: Rows, settings: Settings) -> None:
        self.index, self.counts, self.settings = index, counts, settings

    @classmethod
    def of_text(cls, text: Ints, settings: Settings) -> "Model":
        if settings.layout is not None:
            return cls.at(settings.layout.scored(text, settings.history), text, settings)
        m, depth, first = settings.n_symbols, settings.depth, settings.n_leading + 1
        text = with_reverse(text) if settings.strands == "both" else text
        job = partial(index_and_count, text, m, depth, settings.history, first)
        return cls(*interruptible(job, len(text)), settings)

    @classmethod
    def at(cls, positions: Ints, text: Ints, settings: Settings) -> "Model":
        """Of the symbols at these positions of a text of several streams."""
        m, depth, layout = settings.n_symbols, settings.depth, settings.layout
        assert layout is not None

        def job() -> tuple[Index, Rows]:
            index, placed = build_index(
                text, m, depth, positions, offsets=layout.offsets, marker=layout.marker
            )
            return index, count_symbols(index, placed)

        return cls(*interruptible(job, len(text)), settings)

    @property
    def text(self) -> Ints:
        """As it was given, without the other strand."""
        length = self.index.length
        return self.index.text[length - int(length * self.settings.power) : length]

    def with_priors(self, concentration: float, log_split: float) -> "Model":
        settings = self.settings._replace(concentration=concentration, log_split=log_split)
        return Model(self.index, self.counts, settings)

    @cached_property
    def tree_law(self) -> TreeLaw:
        index, settings = self.index, self.settings
        m = settings.layout.n_children if settings.layout else settings.n_symbols
        prior = tree_prior(m, settings.depth, settings.log_split)
        scores = partial(_leaf_scores, index, self.counts, settings)
        held = index.children.values.nbytes + self.counts.values.nbytes + 22 * index.n_nodes
        lean = self.counts.width > 0 and held > _ROOMY_BYTES_PER_SYMBOL * max(index.length, 1 << 18)
        return TreeLaw(index, prior, scores, lean=lean)

    def learner(self) -> Learner:
        law, a, history = self.tree_law, self.settings.concentration, self.settings.history
        return Learner(self.index, law.prior, law.log_ratio, self.counts, a, history)

    @property
    def n_observations(self) -> int:
        return int(entries(self.counts, np.array([ROOT]))[2].sum() * self.settings.power)

    def fill(
        self, shape: Shape, log_posterior: float | None = None, tree_law: TreeLaw | None = None
    ) -> CountedTree:
        """Copy out all that a tree needs, so that it outlives changes to this model."""
        tree_law = tree_law or self.tree_law
        return CountedTree(
            shape,
            *counts_of(self.index, self.counts, shape.node),
            shape.log_prior(tree_law.prior),
            tree_law.log_posterior(shape) if log_posterior is None else log_posterior,
        )


def _leaf_scores(index: Index, counts: Rows, settings: Settings) -> tuple[Floats, Floats]:
    log_pe, log_lone = leaf_scores(index, counts, settings.concentration)
    if settings.power != 1.0:
        log_pe *= settings.power
    return log_pe, log_lone * settings.power
