"""How well a stream is predicted from its own past and those of others, step by step.

The most probable tree of a fit with `given=` finds what acts sharply, alone or in combination.
`logistic` then adds what acts faintly. Each part's surprise is freed of what it gains by luck.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.jit import bare_kernel
from baytree.context.entropy.visits import harmonic_numbers, unseen_entropy
from baytree.context.given.layout import Asked, Layout, Stream
from baytree.context.given.ordering import best_questions, log_cost
from baytree.context.influence.combinations import telling_pair
from baytree.context.influence.logistic import Windows, misfit, regress
from baytree.context.influence.recording import Recording, Track
from baytree.context.model import Model, Settings
from baytree.context.tuning import DECISIVE_GAIN
from baytree.data.symbols import GAP

Window = tuple[int, int, int]
"""A row of the tracks' contrasts, and its first and last lag."""

_NEAREST = 4  # Steps back to which the tree also tries every stream in turn, unsearched.
_EDGES = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024, 4096)
_LEAST_VARIANCE = 0.25  # As a share of the mean: a spike that seemed impossible must not weigh all.


class Tree(NamedTuple):
    leaf: Ints  # Of each step.
    asked: Asked  # The questions that it uses, of the tracks by position.
    log_evidence: float


def best_tree(tracks: list[Track], bounds: Ints, lags: list[int]) -> Tree:
    """The most probable tree for the last track, asking of each track up to its `lags` back."""
    columns, own, m = [track.codes for track in tracks], len(tracks) - 1, tracks[-1].n_symbols
    layout = Layout(tuple(Stream("", tuple(range(track.n_symbols))) for track in tracks), ())
    own_past = tuple((own, lag) for lag in range(1, lags[own] + 1))
    every = tuple((at, lag) for at, lag in layout.nearest_first(max(lags)) if lag <= lags[at])
    found = best_questions(layout.asking(every), columns, bounds) if own else ()
    orders = {found: log_cost(layout, found)}
    if own:
        orders[tuple((at, lag) for at, lag in every if lag <= _NEAREST)] = 0.0
    if pair := telling_pair(tracks, every):
        orders[pair + found] = log_cost(layout, pair + found)
    fits = []
    for first, cost in orders.items():
        ordered = layout.asking(list(dict.fromkeys(first + own_past)))
        settings = Settings(m, 0, -math.log(2), 1 / max(m, 2), "marker").laid_out(ordered)
        model = Model.of_text(ordered.woven(columns, bounds), settings)
        # With many symbols, a leaf's law may favour a few of them or be spread over all.
        for each in [model, model.with_priors(1.0, settings.log_split)][: 1 + (m > 2)]:
            fits.append((each.tree_law.log_evidence - cost, ordered, each))
    log_evidence, ordered, model = max(fits, key=lambda fit: fit[0])
    shape = model.tree_law.top(1)[0][1]()
    children = np.zeros(
        (np.flatnonzero(shape.is_split).max(initial=0) + 1, ordered.marker + 1), int
    )
    children[shape.parent[1:], shape.symbol[1:]] = np.arange(1, len(shape.parent))
    leaf, numbers = ordered.places(bounds), np.cumsum(~shape.is_split) - 1
    _descend(model.index.text, ordered.offsets, shape.is_split, children, leaf)
    return Tree(numbers[leaf], ordered.asked[: shape.depth.max()], log_evidence)


@bare_kernel
def _descend(text: Ints, offsets: Ints, is_split: Bools, children: Ints, places: Ints) -> None:
    """Replace each place in the text by the context at which its answers end."""
    for step in range(len(places)):
        context = depth = 0
        while is_split[context]:
            answer = text[places[step] - offsets[depth]]
            context, depth = children[context, -1 if answer == GAP else answer], depth + 1
        places[step] = context


def spread_windows(rows: range, longest: int) -> list[Window]:
    """Windows that widen with their distance, and together cover the lags up to `longest`."""
    edges = [*(edge for edge in _EDGES if edge < longest), min(longest, _EDGES[-1])]
    return [(row, near + 1, far) for row in rows for near, far in pairwise(edges) if near < far]


@dataclass(frozen=True, eq=False)
class Prediction:
    """Of the last of `tracks`."""

    tracks: list[Track]
    tree: Tree
    windows: list[Window]
    chances: Floats  # Of yes, for each of its halvings.
    is_settled: Bools
    surprise: Floats  # At each step. The mean estimates the entropy rate.
    faint: float  # In nats for all steps together: what the windows gain,
    bent: float  # what their sum misses by being linear,
    unseen: float  # and what is allowed for symbols that a leaf has yet to show.

    @cached_property
    def errors(self) -> Floats:
        """For each halving, what came less what was expected, scaled to one variance."""
        answers = self.tracks[-1].halvings
        variance = self.chances * (1 - self.chances) * (answers >= 0)
        mean = variance.mean(axis=1, keepdims=True)
        errors = (answers - self.chances) * (answers >= 0)
        # If every answer was foreseen, the errors are just the prior's caution.
        errors *= np.square(errors).mean(axis=1, keepdims=True) > _LEAST_VARIANCE * mean
        errors *= self.is_settled
        return np.asarray(errors / np.sqrt(variance + _LEAST_VARIANCE * mean), np.float32)


def predict(
    tracks: list[Track], recording: Recording, tree: Tree, windows: list[Window]
) -> Prediction:
    """`windows` are of the contrasts of all the `tracks`, in order."""
    target, n = tracks[-1], len(tree.leaf)
    cell = tree.leaf * target.n_symbols + target.codes
    counts, sizes = np.bincount(cell), np.bincount(tree.leaf)
    harmonic = harmonic_numbers(int(sizes.max()))
    unseen = max(unseen_entropy(counts) - unseen_entropy(sizes), 0.0)
    surprise = harmonic[sizes - 1][tree.leaf] - harmonic[counts - 1][cell] + unseen / n

    contrasts = np.concatenate([track.contrasts for track in tracks])
    sums = Windows.of(contrasts, recording.age, windows)
    fits = [regress(answers, tree.leaf, sums) for answers in target.halvings]
    gain = np.sum([fit.gain - fit.by_luck / n for fit in fits], axis=0)
    chances = np.array([fit.chance for fit in fits])
    faint = float(gain.sum())
    bent = sum(map(misfit, target.halvings, chances)) if faint > DECISIVE_GAIN else 0.0
    surprise -= gain + bent / n
    return Prediction(
        tracks, tree, windows, chances, recording.is_settled, surprise, faint, bent, unseen
    )
