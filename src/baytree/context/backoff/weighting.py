"""Back-off laws, mixed along a context's path by CTW's weights, with settings learned on the way.

Let x follow context s n(x) times out of n, and let t different symbols do so. With s' the next
shorter context, and the uniform law above the root,

    leaf_s(x)  = (n(x) - d [n(x) > 0] + (c + d t) inner_s'(x)) / (n + c)
    inner_s(x) = (v(x) - d [v(x) > 0] + (c + d t) inner_s'(x) + r [x came last]) / (v + c + r)
    q_s(x)     = w_s leaf_s(x) + (1 - w_s) q_(next longer context)(x)

and q at the root is the prediction. Past the longest context seen, q is that context's inner law.
As in Kneser and Ney's smoothing, v counts only what was new to the next longer context, so a copy
teaches short contexts nothing. The chance w_s that the tree stops at s moves by Bayes' rule, damped
where s is common, and can always switch back. The settings (d and c of each law, r, and the prior
odds of w) are shared by contexts alike in length and in t, and climb the gradient of the log
probability, by AdaGrad. Nothing is used before it is predicted, so the sum of the surprises is a
true code length.

Past 4 symbols, a context with as many followers as the next shorter one says little that is new.
It is counted, but left out of these formulas unless it is the longest.
"""

import math
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.casts import int64, uint32
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.limits import check_limit
from baytree._core.progress import Report
from baytree._core.slicing import slices
from baytree.context.backoff import ngrams
from baytree.context.backoff.ngrams import NONE, ROOT, START, add_follower, follower, symbol_at
from baytree.context.index.symbol_rows import padded
from baytree.context.prediction.scores import UNKNOWN, in_threads, novelty
from baytree.context.prediction.sequential import Outputs, most_probable, new_outputs
from baytree.data.symbols import GAP

MAX_RECORDS = 1 << 26

INNER_D, LEAF_D, INNER_C, LEAF_C, RECENT, STOP_ODDS = range(6)
# By kind: one follower, as has the shorter context; one follower; two or three; more.
FIRST_SETTINGS = np.array(
    [
        [0.65, 0.55, 0.18, 0.35, 0.0, 0.03],
        [0.80, 0.80, 0.50, 0.40, 0.0, 0.20],
        [0.85, 0.75, 1.00, 1.10, 0.2, 0.08],
        [0.88, 0.80, 5.00, 5.00, 0.9, 0.07],
    ]
    * 22  # For 11 tiers of length, on short paths and on long ones.
)
# A longer path is likely inside a copy. What that teaches would not suit new text, so it has
# settings of its own, and leaves the weights of short contexts alone.
_LONG_PATH = 8
_ALWAYS_WEIGHED = 4
_SWITCH = 0.03
_STEADY = 64.0  # Past this count weights move ever less, lest the last few symbols decide them.
_BATCH, _RATE, _FIRST_SQUARES = 16, 0.8, 0.5
_EXPECTED, _ONE_IN = 0.7, 8  # A symbol this probable teaches little, so one stands for several.
_FARTHEST = 12.0  # For the logs of settings, and the log odds of discounts.

_LINK = np.dtype([("context", np.int64), ("follower", np.int64)])
_STEP = np.dtype(
    [(name, np.int64) for name in ("length", "context", "row", "kinds", "is_seen", "is_latest")]
    + [(name, float) for name in ("shorter", "inner", "leaf", "longer", "stop")]
    + [(name, float) for name in ("per_inner", "per_leaf", "inner_share", "leaf_share")]
)


class Mixture(NamedTuple):
    """All that predicts. In a path, a context is a record, or ~place if it was seen just there."""

    n_symbols: int
    depth: int
    text: Ints
    records: Array
    settings: Floats


class Cursor(NamedTuple):
    """The path of the next symbol and, for learning, the rest of what changes with each."""

    path: Array
    steps: Array  # The contexts on it that are weighed.
    sizes: Ints  # Of the path, of the records in use, and of the steps.
    slopes: Floats
    squares: Floats
    visits: Ints
    followers: Ints


def blank(n_symbols: int, depth: int) -> Mixture:
    text = np.zeros(0, np.int32)
    return Mixture(n_symbols, depth, text, ngrams.new_records(), FIRST_SETTINGS.copy())


def new_cursor(mixture: Mixture) -> Cursor:
    path, shape = np.zeros(mixture.depth + 2, _LINK), mixture.settings.shape
    path["context"][0] = ROOT
    return Cursor(
        path,
        np.zeros(len(path), _STEP),
        np.array([1, len(mixture.records), 0]),
        np.zeros(shape),
        np.full(shape, _FIRST_SQUARES),
        np.zeros(shape[0], np.int64),
        np.empty(mixture.n_symbols, np.int32),
    )


def learn(
    mixture: Mixture, cursor: Cursor, codes: Ints, outputs: Outputs, report: Report
) -> Mixture:
    """Append `codes` to the text and learn them. The mixture given is spent; use the new one."""
    first = len(mixture.text)
    mixture = mixture._replace(text=np.concatenate([mixture.text, codes], dtype=np.int32))
    for part in slices(len(codes), _work_each(mixture, outputs), report=report):
        done = part.start
        while (done := _learn(mixture, cursor, first, done, part.stop, outputs)) < part.stop:
            used = int(cursor.sizes[1])
            check_limit(used, MAX_RECORDS, "n-grams", "lower depth, or do without backoff")
            room = used + max(used // 2, 3 * (len(codes) - done)) + 4 * len(cursor.path)
            room = min(room, MAX_RECORDS + 4 * len(cursor.path))
            mixture = mixture._replace(records=padded(mixture.records, room))
    return mixture


def predict_each(
    mixture: Mixture, text: Ints, report: Report, first: int = 0, **wanted: bool
) -> Outputs:
    """Frozen outputs for `text[first:]`. A gap's surprise is 0."""
    text = text.astype(np.int32, copy=False)
    outputs = new_outputs(len(text) - first, mixture.n_symbols, **wanted)
    followers = np.empty(mixture.n_symbols, np.int32)
    seen = followers[: ngrams.list_followers(mixture.records, ROOT, followers)]
    new = novelty(mixture.records["count"][seen])

    def job(part: slice) -> None:
        law = np.empty(mixture.n_symbols)
        _predict(
            mixture, new_cursor(mixture), new, text, first, part.start, part.stop, law, outputs
        )

    in_threads(job, len(text) - first, _work_each(mixture, outputs), report)
    return outputs


def next_law(mixture: Mixture, text: Ints) -> Floats:
    past = np.append(text[max(len(text) - mixture.depth, 0) :], GAP)
    return predict_each(mixture, past, lambda share: None, len(past) - 1, laws=True).laws.ravel()


def law_at(mixture: Mixture, cursor: Cursor) -> Floats:
    """The law of the symbol that would be learned next."""
    outputs, gap = new_outputs(1, mixture.n_symbols, laws=True), np.array([GAP], np.int32)
    _predict(mixture, deepcopy(cursor), 0.0, gap, 0, 0, 1, outputs.laws[0], outputs)
    return outputs.laws.ravel()


def _work_each(mixture: Mixture, outputs: Outputs) -> int:
    whole_laws = len(outputs.laws) or len(outputs.uniforms)
    return 16 * (mixture.depth + 2) + 8 * mixture.n_symbols * bool(whole_laws)


@bare_kernel
def _learn(
    mixture: Mixture, cursor: Cursor, first: int, start: int, stop: int, outputs: Outputs
) -> int:
    """Take in rows `start` to `stop`. Returns where it got to, which is less if room ran out."""
    for row in range(start, stop):
        if cursor.sizes[1] + 2 * len(cursor.path) > len(mixture.records):
            return row
        symbol = int64(mixture.text[first + row])
        if symbol != GAP:
            _give_followers(mixture, cursor)
        chance = _weigh(mixture, cursor, symbol)
        if len(outputs.laws):
            law = outputs.laws[min(row, len(outputs.laws) - 1)]
            _fill_law(mixture, cursor, law)
            if len(outputs.guesses):
                outputs.guesses[row] = most_probable(law)
            if len(outputs.uniforms):
                mixture.text[first + row] = symbol = _drawn(law, outputs.uniforms[row, 0])
                chance = _weigh(mixture, cursor, symbol)
        outputs.surprise[row] = np.nan if symbol == GAP else -math.log(chance)
        if symbol != GAP:
            if chance < _EXPECTED or (first + row) % _ONE_IN == 0:
                _share_out(mixture, cursor, (1.0 if chance < _EXPECTED else _ONE_IN) / chance)
                _tune(mixture, cursor)
            _reweigh(mixture, cursor)
            _count(mixture, cursor, symbol, first + row)
        _advance(mixture, cursor, symbol)
    return stop


@bare_kernel
def _predict(
    mixture: Mixture,
    cursor: Cursor,
    new: float,
    text: Ints,
    first: int,
    start: int,
    stop: int,
    spare_law: Floats,
    outputs: Outputs,
) -> None:
    for row in range(max(start - mixture.depth, -first), stop):  # The early rows find the path.
        symbol = int64(text[first + row])
        chance = _weigh(mixture, cursor, symbol) * (new if symbol == UNKNOWN else 1.0)
        if row >= start:
            outputs.surprise[row] = 0.0 if symbol == GAP else -math.log(chance)
            if len(outputs.guesses):
                _fill_law(mixture, cursor, spare_law)
                outputs.guesses[row] = most_probable(spare_law)
            elif len(outputs.laws):
                _fill_law(mixture, cursor, outputs.laws[row])
        _advance(mixture, cursor, symbol)


@bare_inline
def _weigh(mixture: Mixture, cursor: Cursor, symbol: int) -> float:
    """The probability of `symbol`, by the formulas above. Its parts are left in the steps."""
    records, size = mixture.records, cursor.sizes[0]
    for length in range(size):  # In a loop of their own, look-ups wait for memory together.
        link = cursor.path[uint32(length)]
        place = ~int64(min(link["context"], records[uint32(max(link["context"], NONE))]["first"]))
        if place >= 0:  # Seen just once, so the text says what followed.
            is_same = symbol != GAP and symbol_at(mixture.text, place) == symbol
            link["context"], link["follower"] = ~place, ~(place + 1) * is_same
        else:
            link["follower"] = follower(records, link["context"], symbol)
    chance, kinds, n_steps = 1.0 / mixture.n_symbols, int64(2), 0
    for length in range(size):
        link, shorter_kinds = cursor.path[uint32(length)], kinds
        own = records[uint32(max(link["context"], NONE))]
        if link["context"] < 0:
            latest = symbol_at(mixture.text, ~link["context"])
            kinds = total = novel_total = int64(latest != GAP)
            count = novel = int64(link["follower"] != NONE)
        else:
            latest, kinds = int64(own["latest"]), int64(own["kinds"])
            total, novel_total = int64(own["total"]), int64(own["novel_total"])
            found = records[uint32(link["follower"])]
            count, novel = int64(found["count"]), int64(found["novel"])
        if kinds == shorter_kinds and _ALWAYS_WEIGHED < length < size - 1:
            continue
        step, n_steps = cursor.steps[uint32(n_steps)], n_steps + 1
        kind = int64(shorter_kinds > 1) if kinds <= 1 else 2 + int64(kinds > 3)
        tier = min(length, 7) + int64(length > 8) + int64(length > 11)
        tier = (10 if length == mixture.depth else tier) + 11 * int64(size > _LONG_PATH)
        step["length"], step["context"], step["row"] = length, link["context"], 4 * tier + kind
        step["kinds"], step["is_seen"], step["is_latest"] = kinds, count > 0, latest == symbol
        mine, spread = mixture.settings[uint32(step["row"])], kinds * chance - (count > 0)
        step["per_inner"] = 1.0 / (novel_total + mine[INNER_C] + mine[RECENT])
        step["per_leaf"] = 1.0 / (total + mine[LEAF_C])
        step["leaf"] = (count + mine[LEAF_D] * spread + mine[LEAF_C] * chance) * step["per_leaf"]
        inner = novel + mine[INNER_D] * spread + mine[INNER_C] * chance
        step["shorter"] = chance
        step["inner"] = chance = (inner + mine[RECENT] * step["is_latest"]) * step["per_inner"]
        odds = mine[STOP_ODDS] * own["odds"]
        step["stop"] = odds / (1.0 + odds)
    cursor.sizes[2] = n_steps
    for which in range(n_steps - 1, -1, -1):
        step = cursor.steps[uint32(which)]
        step["longer"] = chance
        chance += step["stop"] * (step["leaf"] - chance)
    return chance


@bare_inline
def _share_out(mixture: Mixture, cursor: Cursor, whole: float) -> float:
    """What a count of each law on the path adds to `whole`. Returns the uniform law's share."""
    for which in range(cursor.sizes[2]):
        step = cursor.steps[uint32(which)]
        step["leaf_share"] = whole * step["stop"] * step["per_leaf"]
        whole *= 1.0 - step["stop"]
    for which in range(cursor.sizes[2] - 1, -1, -1):
        step = cursor.steps[uint32(which)]
        mine = mixture.settings[uint32(step["row"])]
        step["inner_share"] = whole * step["per_inner"]
        whole = step["inner_share"] * (mine[INNER_C] + mine[INNER_D] * step["kinds"])
        whole += step["leaf_share"] * (mine[LEAF_C] + mine[LEAF_D] * step["kinds"])
    return whole


@bare_kernel
def _fill_law(mixture: Mixture, cursor: Cursor, law: Floats) -> None:
    records, floor = mixture.records, _share_out(mixture, cursor, 1.0) / len(law)
    for symbol in range(len(law)):
        law[symbol] = floor
    for step in cursor.steps[: cursor.sizes[2]]:
        context, inner, leaf = step["context"], step["inner_share"], step["leaf_share"]
        mine = mixture.settings[step["row"]]
        discount = inner * mine[INNER_D] + leaf * mine[LEAF_D]
        if context > 0:
            law[records[context]["latest"]] += inner * mine[RECENT]
            for which in range(ngrams.list_followers(records, context, cursor.followers)):
                found = records[cursor.followers[which]]
                law[found["symbol"]] += inner * found["novel"] + leaf * found["count"] - discount
        elif step["kinds"]:
            law[mixture.text[~context]] += inner + leaf - discount


@bare_inline
def _drawn(law: Floats, uniform: float) -> int:
    symbol = 0
    while symbol < len(law) - 1 and uniform >= law[symbol]:
        symbol, uniform = symbol + 1, uniform - law[symbol]
    return symbol


@bare_inline
def _give_followers(mixture: Mixture, cursor: Cursor) -> None:
    """To each context on the path that is now seen for the second time."""
    for length in range(cursor.sizes[0]):
        context = cursor.path[uint32(length)]["context"]
        place = ~int64(mixture.records[uint32(context)]["first"])
        if place >= 0:
            mixture.records[uint32(context)]["first"] = NONE
            if mixture.text[place] != GAP:
                symbol = int64(mixture.text[place])
                add_follower(mixture.records, cursor.sizes[1], context, symbol, place)
                cursor.sizes[1] += 1


@bare_inline
def _tune(mixture: Mixture, cursor: Cursor) -> None:
    """Add up the gradient, and move each row of settings after a batch of visits."""
    for which in range(cursor.sizes[2]):
        step = cursor.steps[uint32(which)]
        row, inner, leaf = uint32(step["row"]), step["inner_share"], step["leaf_share"]
        slopes = cursor.slopes[row]
        spread = step["kinds"] * step["shorter"] - step["is_seen"]
        slopes[INNER_D] += inner * spread
        slopes[LEAF_D] += leaf * spread
        slopes[INNER_C] += inner * (step["shorter"] - step["inner"])
        slopes[LEAF_C] += leaf * (step["shorter"] - step["leaf"])
        slopes[RECENT] += inner * (step["is_latest"] - step["inner"])
        lead = (1.0 - step["stop"]) * (step["leaf"] - step["longer"])
        slopes[STOP_ODDS] += lead * leaf / step["per_leaf"]
        cursor.visits[row] += 1
        if cursor.visits[row] >= _BATCH:
            cursor.visits[row] = 0
            _climb(mixture.settings[row], slopes, cursor.squares[row])


@bare_kernel
def _climb(settings: Floats, slopes: Floats, squares: Floats) -> None:
    """One step, in the logs of the settings and the log odds of the discounts."""
    for which in range(len(settings)):
        value, rest = settings[which], 1.0 - settings[which] * (which <= LEAF_D)
        if value > 0.0:
            slope = slopes[which] * (1.0 if which == STOP_ODDS else value * rest)
            squares[which] += slope * slope
            moved = value / rest * math.exp(_RATE * slope / math.sqrt(squares[which]))
            moved = min(max(moved, math.exp(-_FARTHEST)), math.exp(_FARTHEST))
            settings[which] = moved / (1.0 + moved * (which <= LEAF_D))
        slopes[which] = 0.0


@bare_inline
def _reweigh(mixture: Mixture, cursor: Cursor) -> None:
    for which in range(cursor.sizes[2]):
        step = cursor.steps[uint32(which)]
        if cursor.sizes[0] <= _LONG_PATH or 2 * step["length"] >= _LONG_PATH:
            own = mixture.records[uint32(step["context"])]
            pace, goes_on = _STEADY / (_STEADY + own["total"]), step["longer"]
            stops = own["odds"] * (goes_on + pace * (step["leaf"] - goes_on))
            own["odds"] = (stops + pace * _SWITCH * goes_on) / (goes_on + pace * _SWITCH * stops)


@bare_inline
def _count(mixture: Mixture, cursor: Cursor, symbol: int, place: int) -> None:
    records, is_novel = mixture.records, 1
    for length in range(cursor.sizes[0] - 1, -1, -1):
        link = cursor.path[uint32(length)]
        if link["follower"] == NONE:
            add_follower(records, cursor.sizes[1], link["context"], symbol, place)
            cursor.sizes[1] += 1
        else:
            own, found = records[uint32(link["context"])], records[uint32(link["follower"])]
            found["count"] += 1
            found["novel"] += is_novel
            own["total"] += 1
            own["novel_total"] += is_novel
            own["latest"], is_novel = symbol, 0


@bare_inline
def _advance(mixture: Mixture, cursor: Cursor, symbol: int) -> None:
    """Each context that `symbol` had followed becomes, with it, a context one longer."""
    path, size = cursor.path, 1
    if symbol == GAP:
        path[0]["follower"], path[1]["follower"] = START, NONE
    while size <= min(cursor.sizes[0], mixture.depth) and path[size - 1]["follower"] != NONE:
        path[size]["context"] = path[size - 1]["follower"]
        size += 1
    cursor.sizes[0] = size
