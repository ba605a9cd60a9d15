"""Fit a model with `given=` or `period=`: choose its questions, their order and its priors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.progress import Report
from baytree.context.depth import sufficient_depth
from baytree.context.given.aligning import closed, first_columns, with_ends
from baytree.context.given.layout import Asked, Layout, Stream
from baytree.context.given.ordering import best_questions, log_cost
from baytree.context.index.nodes import MAX_DEPTH
from baytree.context.model import Model, Settings
from baytree.context.tuning import Learn, with_learned_priors
from baytree.data.symbols import MAX_ALPHABET, Sequences

_USUAL_LAGS, _MOST_LAGS = 64, 1024  # That an automatic depth looks at, and may go on to.


def laid_out(
    data: Sequences, given: Any, period: Any, *, ends: bool
) -> tuple[Layout, list[Ints], Ints]:
    """The streams, their codes, and the sequences' bounds. With `ends`, each gains an `END`."""
    if period is not None:
        period = whole_number("period", period, least=1, most=MAX_ALPHABET)
        if period > (longest := int(np.diff(data.bounds).max())):
            raise InputError(f"period={period:,} is more than the longest sequence, of {longest:,}")
    streams, columns = first_columns(data, given, period, ends=ends)
    own = with_ends(data) if ends else data.codes
    layout = Layout((*streams, Stream(None, data.alphabet)), (), period)
    return layout, [*columns, own], closed(data.bounds, ends)


def fit_given(
    columns: Sequence[Ints],
    bounds: Ints,
    settings: Settings,
    depth: int | None,
    learn: Learn,
    report: Report,
) -> Model:
    """`depth` is in steps back, or None to choose it. The order is learned if anything is."""
    layout, longest = settings.layout, int(np.diff(bounds).max())
    assert layout is not None

    def fitted(asked: Asked, start: str = "marker") -> Model:
        ordered = layout.asking(asked)
        text, own = ordered.woven(columns, bounds), settings.laid_out(ordered)._replace(start=start)
        if own.history and not len(ordered.scored(text, own.history)):
            raise InputError(
                f"no symbol is left to score: with start='context' each needs the "
                f"{ordered.reach[-1]:,} steps before it; lower depth, or use start='marker'"
            )
        return with_learned_priors(Model.of_text(text, own), learn)

    def led_by(first: Asked | None, lags: int) -> Asked:
        """These, the rest of the own past, and then all else; or for None, the nearest first."""
        nearest = layout.nearest_first(lags)
        if first is None:
            return nearest
        rest = sorted(nearest, key=lambda each: each[0] < layout.width - 1)
        return tuple(dict.fromkeys([*first, *rest]))

    most_lags = min(_MOST_LAGS, longest, MAX_DEPTH // layout.width - 1)
    lags, first = min(_USUAL_LAGS, most_lags) if depth is None else depth, None
    start = "marker" if depth is None else settings.start
    model = fitted(nearest := led_by(None, lags), start)
    report(0.3)
    if depth is None or any(learn):
        found = best_questions(layout.asking(nearest), columns, bounds)
        rivals = {led_by(each, lags): each for each in (found, ())}
        best = model.tree_law.log_evidence
        for asked in (each for each in rivals if each != nearest):
            other = fitted(asked, start)
            if (score := other.tree_law.log_evidence - log_cost(layout, rivals[asked])) > best:
                model, first, best = other, rivals[asked], score
    report(0.6)
    if depth is not None:
        return model
    asked = led_by(first, lags)[: sufficient_depth(model.tree_law)]
    if lags < most_lags and (layout.width - 1, lags * 3 // 4) in asked:
        lags = most_lags
        model = fitted(led_by(first, lags))
        asked = led_by(first, lags)[: sufficient_depth(model.tree_law)]
    report(0.8)
    if settings.start == "context":
        return fitted(asked, "context")
    return Model.of_text(model.text, model.settings.laid_out(layout.asking(asked)))
