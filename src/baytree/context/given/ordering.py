"""A greedy search for the order in which a tree asks its questions.

A tree can reach a question only by splitting on all those before it. With the nearest past first,
a stream that acts 10 steps later would need 2^20 leaves, and one that does not act would double
them at each step. So each depth in turn takes the question that adds most evidence,

    sum over the contexts s so far of  log(1 - w_s + w_s G_s),

where G_s is the gain from splitting s on it, as in `ctw`, and w_s the chance of a split there.
Where none helps alone, a few of the nearest are tried as a group, and those not needed are dropped.
This only proposes an order: `fitting` judges it by the exact evidence.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64, uint64
from baytree._core.jit import bare_inline, bare_kernel
from baytree.context.given.aligning import steps_into
from baytree.context.given.layout import Ask, Asked, Layout
from baytree.context.index.nodes import text_type
from baytree.data.symbols import GAP

_MOST_OBSERVATIONS = 1 << 17
_MOST_CELLS = 1 << 24
_SHORTLIST = 8
_OWN_GUESSES = 3
_HOPEFUL = 1.0  # Nats that a group must add before its cost.
_FEWEST_TO_SPLIT, _FEWEST_AFTER_GUESS = 4, 16
_GOLDEN = (math.sqrt(5) - 1) / 2


class _Contexts(NamedTuple):
    """Those still worth splitting. Context i holds observations ``starts[i]:starts[i + 1]``."""

    step: Ints
    age: Ints  # The index within its sequence.
    symbol: Ints
    starts: Ints
    parent: Ints
    log_chance: Floats  # Of a split.
    log_pe: Floats


def log_cost(layout: Layout, asked: Sequence[Ask]) -> float:
    """-log of the prior chance that the search picks these. Nearer ones are likelier."""
    lags = [lag for column, lag in asked if column < layout.width - 1]
    return sum(math.log((layout.width - 1) * max(lag * (lag + 1), 2)) for lag in lags)


def best_questions(layout: Layout, columns: Sequence[Ints], bounds: Ints) -> Asked:
    """Those of the layout's questions that help, best first. The own past stays in order."""
    if (layout.marker + 1) * (len(layout.streams[-1].alphabet) + 1) > _MOST_CELLS:
        return ()
    search = _Search(layout, columns, bounds)
    chosen: list[Ask] = []
    contexts = search.root
    while len(contexts.step) and any(each not in chosen for each in search.others):
        worth, best = search.best_next(contexts, chosen)
        if not (group := [best] if worth > 0 else search.best_group(contexts, chosen)):
            break
        for question in group:
            contexts = search.split(contexts, question)
        chosen += group
    return tuple(chosen)


class _Search:
    def __init__(self, layout: Layout, columns: Sequence[Ints], bounds: Ints) -> None:
        self.layout, m = layout, len(layout.streams[-1].alphabet)
        self.own = [each for each in layout.asked if each[0] == layout.width - 1]
        self.others = [each for each in layout.asked if each[0] < layout.width - 1]
        self.columns = [np.ascontiguousarray(each, text_type(layout.marker)) for each in columns]
        self.blank = np.zeros_like(self.columns[-1])
        step, concentration = _sample(self.columns[-1]), min(0.5, 2 / m)
        logs = np.log(np.arange(len(step)) + concentration * np.array([[1], [m]]))
        self.rising = np.pad(logs.cumsum(axis=1), ((0, 0), (1, 0)))  # As in `dirichlet`.
        self.counts = np.zeros((layout.marker + 1, m + 1), np.int32)
        seen = step, steps_into(bounds)[step], self.columns[-1][step]
        self.root = self._contexts(
            *seen, np.array([0, len(step)]), np.zeros(1, np.int64), np.log([0.5])
        )

    def best_next(self, contexts: _Contexts, chosen: list[Ask]) -> tuple[float, Ask]:
        """Tries the few that did best last time, and all only if those fail."""
        own = [each for each in self.own if each not in chosen][:1]
        others = [each for each in self.others if each not in chosen]
        worth = {each: self.worth(contexts, each) for each in own + others[:_SHORTLIST]}
        if not chosen or max(worth.values(), default=0) <= 0:
            worth |= {each: self.worth(contexts, each) for each in others[_SHORTLIST:]}
            self.others.sort(key=lambda each: -worth.get(each, 0))
        return max(((value, each) for each, value in worth.items()), default=(0.0, (0, 0)))

    def best_group(self, contexts: _Contexts, chosen: list[Ask]) -> list[Ask]:
        """Questions that help only together, as with a parity: some near ones, and one more."""
        left = [each for each in self.layout.asked if each not in chosen]
        nearest = {column: (column, lag) for column, lag in reversed(left)}.values()
        own = [each for each in left if each in self.own][:_OWN_GUESSES]
        guessed: list[Ask] = []
        below = contexts
        for guesses in own[:1], [*sorted(nearest, key=left.index), *own]:
            n_before = len(guessed)
            for guess in (each for each in guesses if each not in guessed):
                sizes = np.diff((finer := self.split(below, guess)).starts)
                if 2 * sizes[sizes >= _FEWEST_AFTER_GUESS].sum() <= len(contexts.step):
                    break
                below = finer._replace(log_chance=np.full(len(sizes), -math.log(2)))
                guessed.append(guess)
            if len(guessed) > n_before:
                worth, last = self.best_next(below, chosen + guessed)
                if group := self._pruned(contexts, guessed + [last] * (worth > 0)):
                    return group
        return []

    def _pruned(self, contexts: _Contexts, group: list[Ask]) -> list[Ask]:
        """Without those that it does better without; none if it is not worth its cost."""
        if (total := self.worth(contexts, *group)) < -log_cost(self.layout, group) + _HOPEFUL:
            return []
        for question in reversed(group):
            rest = [each for each in group if each != question]
            is_needed = question in self.own and (question[0], question[1] + 1) in rest
            if rest and not is_needed and (without := self.worth(contexts, *rest)) >= total:
                group, total = rest, without
        return group if total > 0 else []

    def worth(self, contexts: _Contexts, *questions: Ask) -> float:
        """The log evidence that these questions add in turn, by CTW, less their cost."""
        levels = list(accumulate(questions[:-1], self.split, initial=contexts))
        hope = self._added(levels, questions, is_strict=False)  # At half the cost.
        return hope if hope <= 0 else self._added(levels, questions, is_strict=True)

    def _added(self, levels: list[_Contexts], questions: Asked, *, is_strict: bool) -> float:
        parent: Ints = np.zeros(0, np.int64)
        log_weight = np.zeros(0)
        for level, question in reversed(list(zip(levels, questions, strict=True))):
            log_chance = level.log_chance if level is levels[0] else -math.log(2)
            ratio = self._gain(level, question, is_strict=is_strict)
            ratio = ratio + np.bincount(parent, log_weight, len(level.parent))
            log_weight = np.logaddexp(np.log1p(-np.exp(log_chance)), log_chance + ratio)
            parent = level.parent
        return float(log_weight.sum()) - log_cost(self.layout, questions)

    def split(self, contexts: _Contexts, question: Ask) -> _Contexts:
        (column, lag), (step, age, symbol, starts, _, log_chance, _) = question, contexts
        log_chance = np.minimum(log_chance + self._gain(contexts, question), 0.0) - math.log(2)
        answer = np.where(age < lag, GAP, self.columns[column][np.maximum(step - lag, 0)])
        parent = np.repeat(np.arange(len(log_chance)), np.diff(starts))
        order = np.argsort(answer, kind="stable")[np.count_nonzero(answer == GAP) :]
        firsts = np.flatnonzero(np.diff((parent * self.layout.marker + answer)[order], prepend=-1))
        sizes = np.diff(firsts, append=len(order))
        is_kept = sizes >= _FEWEST_TO_SPLIT
        parent, starts = parent[order[firsts[is_kept]]], np.append(0, sizes[is_kept].cumsum())
        order = order[np.repeat(is_kept, sizes)]
        return self._contexts(
            step[order], age[order], symbol[order], starts, parent, log_chance[parent]
        )

    def _contexts(self, *fields: Any) -> _Contexts:
        contexts = _Contexts._make([*fields, np.zeros(0)])
        return contexts._replace(log_pe=self._log_pe(contexts, self.blank, 0))

    def _gain(self, contexts: _Contexts, question: Ask, *, is_strict: bool = True) -> Floats:
        """Strictly, less any gain from telling a sequence's first steps, which have no answer, from
        the rest. Any stream would bring that, whatever it held.
        """
        (column, lag), whole = question, contexts.log_pe
        if is_strict and lag and column < self.layout.width - 1:
            whole = np.maximum(whole, self._log_pe(contexts, self.blank, lag))
        return self._log_pe(contexts, self.columns[column], lag) - whole

    def _log_pe(self, contexts: _Contexts, column: Ints, lag: int) -> Floats:
        found = np.empty(len(contexts.log_chance))
        _score(contexts, column, lag, self.rising, self.counts, found)
        return found


def _sample(symbols: Ints) -> Ints:
    """Some steps, with all the rare symbols. That changes the laws, not what they depend on."""
    steps = np.flatnonzero(symbols != GAP)
    counts = np.bincount(symbols[steps])
    most = counts.max()
    while np.minimum(counts, most).sum() > _MOST_OBSERVATIONS and most > 1:
        most = most * 9 // 10
    is_kept = (steps * _GOLDEN % 1) * counts[symbols[steps]] < most
    return np.asarray(steps[is_kept], np.int32)


@bare_kernel
def _score(
    contexts: _Contexts, column: Ints, lag: int, rising: Floats, counts: Ints, found: Floats
) -> None:
    """`counts` is zero before and after. It has a row for each answer, which ends in its total."""
    symbol, starts, m = contexts.symbol, contexts.starts, counts.shape[1] - 1
    for which in range(len(found)):
        first, stop, log_pe = uint64(starts[which]), uint64(starts[which + 1]), 0.0
        if counts.size < starts[which + 1] - starts[which]:  # Count, and then read the table.
            for at in range(first, stop):
                counts[_row(contexts, column, lag, at), uint64(symbol[at])] += 1
            for row in range(uint64(len(counts))):
                seen = 0
                for cell in range(uint64(m)):
                    log_pe, seen = log_pe + rising[0, counts[row, cell]], seen + counts[row, cell]
                    counts[row, cell] = 0
                log_pe -= rising[1, seen]
        else:  # Read only the cells that were touched.
            for at in range(first, stop):
                row = _row(contexts, column, lag, at)
                counts[row, uint64(symbol[at])] += 1
                counts[row, m] += 1
            for at in range(first, stop):
                row, cell = _row(contexts, column, lag, at), uint64(symbol[at])
                log_pe += rising[0, uint64(counts[row, cell])] - rising[1, uint64(counts[row, m])]
                counts[row, cell] = counts[row, m] = 0
        found[which] = log_pe


@bare_inline
def _row(contexts: _Contexts, column: Ints, lag: int, at: int) -> int:
    """Row 0 is for a gap."""
    answer = GAP if contexts.age[at] < lag else int64(column[uint64(contexts.step[at] - lag)])
    return uint64(answer + 1)
