"""When `fit` takes back-off in place of trees."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import InputError
from baytree.context.model import Model, Settings
from baytree.context.tuning import DECISIVE_GAIN, Learn, with_learned_priors
from baytree.data.symbols import GAP

if TYPE_CHECKING:
    from baytree.context.backoff.posterior import BackoffPosterior

MAX_SYMBOLS = 1 << 24
MAX_DEPTH = 64
FEW_SYMBOLS = 8

_TRIAL_SYMBOLS = 1 << 17
_LEAST_SAVING = 0.01
_AMPLE_FOR_A_PAIR = 30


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
    """The fit of `text` with back-off, if that codes its first part better than trees do.

    Trees can be read and are quicker, so they keep a near tie.
    """
    if len(text) > MAX_SYMBOLS or settings.depth > MAX_DEPTH:
        return None
    trial = backed_off(some := text[np.argmax(text != GAP) - 1 :][:_TRIAL_SYMBOLS])
    if must_remember and not trial._has_memory:
        return None
    model = with_learned_priors(Model.of_text(some, settings._replace(depth=trial.depth)), learn)
    trees = model.tree_law.log_evidence
    if trial.log_evidence - trees <= max(DECISIVE_GAIN, -_LEAST_SAVING * trees):
        return None
    try:
        return trial if len(some) == len(text) else backed_off(text)
    except InputError:  # Too many n-grams.
        return None
