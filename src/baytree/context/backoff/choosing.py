"""When `fit` takes back-off in place of trees."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import InputError
from baytree.context.index import nodes
from baytree.context.model import Model, Settings
from baytree.context.tuning import DECISIVE_GAIN, Learn, with_learned_priors
from baytree.data.symbols import GAP

if TYPE_CHECKING:
    from baytree.context.backoff.posterior import BackoffPosterior

MAX_SYMBOLS = 1 << 24
MAX_DEPTH = 64
FEW_SYMBOLS = 8

_TRIAL_SYMBOLS, _SYMBOLS_FOR_MEMORY = 1 << 17, 1 << 15
_LEAST_SAVING = 0.01
_AMPLE_FOR_A_PAIR = 30


def saves_enough(log_evidence: float, of_simpler: float) -> bool:
    """A near tie goes to the simpler model: a slightly better smoothing is no finding."""
    return log_evidence - of_simpler > max(DECISIVE_GAIN, -_LEAST_SAVING * of_simpler)


def may_hide_memory(trees: Model) -> bool:
    """With many symbols, a tree can afford no split even where the past matters."""
    m = trees.settings.n_symbols
    is_sparse = m > FEW_SYMBOLS and trees.index.length < _AMPLE_FOR_A_PAIR * m * m
    return is_sparse and trees.tree_law.log_bayes_factor < DECISIVE_GAIN


def if_better(
    backed_off: Callable[[Ints], "BackoffPosterior"],
    text: Ints,
    settings: Settings,
    learn: Learn,
    *,
    must_remember: bool = False,
) -> "BackoffPosterior | None":
    """The fit of `text` with back-off, if that codes its first part better than trees do."""
    if len(text) > MAX_SYMBOLS or settings.depth > MAX_DEPTH:
        return None
    some = text[np.argmax(text != GAP) - 1 :][:_TRIAL_SYMBOLS]
    if must_remember and not backed_off(some[:_SYMBOLS_FOR_MEMORY])._has_memory:
        return None
    trial = backed_off(some)
    if trial.depth != settings.depth:  # None was given, so trees may look much further back.
        settings = settings._replace(depth=nodes.MAX_DEPTH)
    model = with_learned_priors(Model.of_text(some, settings), learn)
    if not saves_enough(trial.log_evidence, model.tree_law.log_evidence):
        return None
    try:
        return trial if len(some) == len(text) else backed_off(text)
    except InputError:  # Too many n-grams.
        return None
