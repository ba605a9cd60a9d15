"""Directed information, as the surprise that a source's past takes off a target's prediction:

    I(X -> Y | Z) = H(Y_t | the pasts of Y and Z) - H(Y_t | the pasts of Y, Z and X)

`prediction` estimates both terms, and `surrogates` tests whether they differ.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import permutations
from typing import Any, NamedTuple, TypeVar

import numpy as np

from baytree._core.arrays import Bools, Floats
from baytree._core.blas import one_blas_thread
from baytree._core.errors import InputError, whole_number
from baytree._core.limits import check_limit
from baytree._core.progress import Progress, track
from baytree._core.randomness import Seed, generator
from baytree._core.slicing import slices
from baytree._core.threads import n_threads, parallel_map
from baytree.context.correlations import z_scores
from baytree.context.influence.combinations import strongest_combination
from baytree.context.influence.prediction import (
    Prediction,
    Tree,
    Window,
    best_tree,
    predict,
    spread_windows,
)
from baytree.context.influence.recording import (
    Recording,
    Track,
    is_trials,
    name_of,
    named_streams,
    recording_of,
)
from baytree.context.influence.result import SIGNIFICANT, DirectedInformation, InfluenceMatrix
from baytree.context.influence.surrogates import Test, shift_test
from baytree.context.tuning import DECISIVE_GAIN

MAX_LAGS = 1000
MAX_STREAMS, MAX_CONDITIONED = 64, 32
MAX_SURROGATES = 250_000

_USUAL_LAGS, _USUAL_SECONDS = 32, 0.05
_STEPS_A_LAG = 10
_ALWAYS_LEARNT_CELLS, _STEPS_A_CELL = 400, 25  # A cell is a pair of symbols.
_KNOWN_DEPTH = 64  # Of the tree without the source.
_FEWEST_KNOWN_LAGS = 16  # At which the tree with the source also asks about the others.
_CLEAR_PEAK = 6.0  # Standard errors.
_FARTHEST_SHARP_LAG, _MOST_SHARP_LAGS = 1024, 8
_N_BATCHES, _N_DRAWS = 30, 2000
# The standard errors of a prediction's corrections, as shares of them.
# verification/influence.py checks the coverage that they give.
_FAINT_ERROR, _BENT_ERROR, _UNSEEN_ERROR = 0.15, 1.0, 0.6
_UNLEARNT = 0.15  # Nats for each free probability.

Value = TypeVar("Value")


def directed_information(
    source: Any,
    target: Any,
    *,
    given: Any = None,
    lags: int | None = None,
    surrogates: int = 999,
    rng: Seed = None,
    progress: Progress = False,
) -> DirectedInformation:
    """How much the past of `source` says of the next symbol of `target`, beyond the target's own.

    This is the transfer entropy, with the lengths of history chosen from the data.

    Parameters
    ----------
    source, target
        Streams of symbols of equal length, in any form that `fit` takes. Repeated trials are lists
        of streams, or the rows of an array. None and NaN are gaps.
    given
        Another stream, or a dict of several, whose pasts are known as well. What they explain, as
        a common driver does, is not counted.
    lags
        How many steps back the source may act. By default 32, or 50 ms of binned spikes if that
        is more, and further if there is a clear peak there; but at most a tenth of the data.
    surrogates
        How many shifted copies of the source to test against.
    rng
        A seed or a generator.
    progress
        True for a progress bar.

    Examples
    --------
    >>> x = np.random.default_rng(0).integers(2, size=5000)
    >>> found = directed_information(x, np.roll(x, 7), rng=0)
    >>> round(found.in_bits().mean, 2), found.delay, found.p_value
    (1.0, (7, 7), 0.001)
    >>> directed_information(np.roll(x, 7), x, rng=0).mean
    0.0
    """
    streams = [(name_of(source, "source"), source), (name_of(target, "target"), target)]
    if given is not None:
        is_one = is_trials(target) and not isinstance(given, dict)
        streams += [("given", given)] if is_one else named_streams(given, "given")
    check_limit(len(streams), MAX_CONDITIONED, "streams, with those given", "choose some")
    recording = recording_of(streams)
    pair = _Pair(0, 1, tuple(range(2, len(streams))))
    surrogates = _checked_surrogates(surrogates, 1)
    [estimate] = _estimates(recording, [pair], lags, surrogates, rng, progress)
    return estimate.result(estimate.test.p_value)


def influence_matrix(
    streams: Any,
    *,
    conditioned: bool = False,
    lags: int | None = None,
    surrogates: int | None = None,
    rng: Seed = None,
    progress: Progress = False,
) -> InfluenceMatrix:
    """The directed information from each of several streams to each other.

    Parameters
    ----------
    streams
        A dict of streams by name, a list, a data frame with a column for each, or what
        `baytree.io.read_spikes` returns.
    conditioned
        Take all the other streams as `given`. Then neither a common driver nor a relay among them
        makes a link. To save time, a direction that shows nothing given just the target's clear
        drivers is left at that.
    surrogates
        By default 999, or 200 for each pair if that is more.
    lags, rng, progress
        As for `directed_information`.

    Examples
    --------
    >>> a = np.random.default_rng(0).integers(2, size=5000)
    >>> influence_matrix({"a": a, "b": np.roll(a, 2)}, rng=0)
    InfluenceMatrix(2 streams: a -> b)
    """
    named = named_streams(streams, "stream")
    if len(named) < 2:
        raise InputError(f"influence needs at least two streams, not {len(named)}")
    check_limit(len(named), MAX_STREAMS, "streams", "choose some")
    if conditioned:
        check_limit(len(named), MAX_CONDITIONED, "streams to condition on", "choose some")
    recording, rng = recording_of(named), generator(rng)
    pairs = [_Pair(*ends, ()) for ends in permutations(range(len(named)), 2)]
    if surrogates is None:
        surrogates = min(max(999, 200 * len(pairs) - 1), MAX_SURROGATES)
    surrogates = _checked_surrogates(surrogates, len(pairs))
    measure = _conditioned_estimates if conditioned else _estimates
    estimates = measure(recording, pairs, lags, surrogates, rng, progress)
    p_values = _holm(np.array([each.test.p_value for each in estimates])).tolist()
    results = tuple(each.result(p) for each, p in zip(estimates, p_values, strict=True))
    return InfluenceMatrix(tuple(recording.names), results, bool(conditioned))


def _holm(p_values: Floats) -> Floats:
    """Holm's adjustment, which bounds the chance of even one false link."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1.0)


class _Pair(NamedTuple):
    source: int
    target: int
    given: tuple[int, ...]

    def knowing(self, streams: Iterable[int]) -> "_Pair":
        return self._replace(given=tuple(sorted({*streams} - {self.source, self.target})))


class _Estimate(NamedTuple):
    centre: float
    error: float
    scatter: Floats  # Draws of the error.
    most: float
    test: Test
    facts: dict[str, Any]

    def result(self, p_value: float) -> DirectedInformation:
        """The draws agree with the test: an interval reaches 0 if the test at its level fails."""
        is_found = p_value <= SIGNIFICANT
        draws = np.abs(max(self.centre, 0.0) + self.scatter).clip(max=self.most)
        draws[np.argsort(draws)[: math.floor(p_value / 2 * len(draws)) + 1 - is_found]] = 0.0
        mean = min(max(self.centre, self.error / 2), self.most) if is_found else 0.0
        return DirectedInformation(draws, mean, p_value, *self.test[1:], **self.facts)


def _check_learnable(recording: Recording, pair: _Pair) -> None:
    """With too few steps to split on the source, the estimate would be far too low."""
    n_cells = recording.tracks[pair.source].variety * recording.tracks[pair.target].variety
    if n_cells > max(_ALWAYS_LEARNT_CELLS, len(recording.clock) / _STEPS_A_CELL):
        raise InputError(
            f"{recording.names[pair.source]} and {recording.names[pair.target]} have too many "
            f"symbols for {len(recording.clock):,} steps; cut numbers into a few ranges, as "
            "--bins 4 does, or merge symbols"
        )


def _estimates(
    recording: Recording,
    pairs: list[_Pair],
    lags: int | None,
    surrogates: int,
    rng: Seed,
    progress: Progress,
) -> list[_Estimate]:
    usual = _checked_lags(lags, recording)
    for pair in pairs:
        _check_learnable(recording, pair)
    rngs = list(map(generator, generator(rng).integers(2**63, size=len(pairs)).tolist()))
    by_baseline: dict[tuple[int, ...], list[int]] = {}
    for at, pair in enumerate(pairs):
        by_baseline.setdefault((*pair.given, pair.target), []).append(at)

    def to_one_target(known: tuple[int, ...]) -> dict[int, _Estimate]:
        without = _baseline([recording.tracks[at] for at in known], recording, usual)
        found = {}
        for at in by_baseline[known]:
            source = recording.tracks[pairs[at].source]
            reach = usual if lags else _lags_to_reach(source, without, recording, usual)
            found[at] = _estimate(recording, pairs[at], without, reach, surrogates, rngs[at])
        return found

    parts = _each(to_one_target, list(by_baseline), progress, "Measuring influence")
    found = {at: estimate for part in parts for at, estimate in part.items()}
    return [found[at] for at in range(len(pairs))]


def _conditioned_estimates(
    recording: Recording,
    pairs: list[_Pair],
    lags: int | None,
    surrogates: int,
    rng: Seed,
    progress: Progress,
) -> list[_Estimate]:
    """First given each target's few clear drivers; what may then be a link, given everything."""
    every, usual = range(len(recording.tracks)), _checked_lags(lags, recording)

    def drivers_of(target: int) -> list[int]:
        order = [*(at for at in every if at != target), target]
        tree = _known_tree([recording.tracks[at] for at in order], recording, usual)
        return [order[at] for at, _ in tree.asked]

    drivers = _each(drivers_of, list(every), progress, "Finding drivers")
    measure = partial(_estimates, lags=lags, surrogates=surrogates, rng=rng, progress=progress)
    found = measure(recording, [pair.knowing(drivers[pair.target]) for pair in pairs])
    likely = [at for at, each in enumerate(found) if each.test.p_value <= SIGNIFICANT]
    again = measure(recording, [pairs[at].knowing(every) for at in likely])
    for at, estimate in zip(likely, again, strict=True):
        found[at] = estimate
    return found


def _each(
    function: Callable[[Any], Value], items: list[Any], progress: Progress, label: str
) -> list[Value]:
    found: list[Value] = []
    with track(progress, label) as report, one_blas_thread():
        report(0.0)
        for part in slices(len(items), budget=n_threads(), report=report):
            found += parallel_map(function, items[part])
    return found


def _checked_surrogates(surrogates: int, n_pairs: int) -> int:
    least = math.ceil(n_pairs / SIGNIFICANT) - 1  # With fewer, no link could ever be found.
    return whole_number("surrogates", surrogates, least=least, most=MAX_SURROGATES)


def _checked_lags(lags: int | None, recording: Recording) -> int:
    n = len(recording.age)
    if lags is None:
        usual = math.ceil(_USUAL_SECONDS / recording.seconds) if recording.seconds else 0
        return min(max(usual, _USUAL_LAGS), MAX_LAGS, _longest_lag(recording))
    lags = whole_number("lags", lags, least=1, most=MAX_LAGS)
    if lags * _STEPS_A_LAG > n:
        raise InputError(f"lags={lags} needs {lags * _STEPS_A_LAG:,} steps, and there are {n:,}")
    return min(lags, _longest_lag(recording))


def _longest_lag(recording: Recording) -> int:
    return min(int(recording.age.max()), len(recording.age) // _STEPS_A_LAG)


def _lags_to_reach(source: Track, without: Prediction, recording: Recording, usual: int) -> int:
    """More than usual, if there is one peak further back that neither luck nor a rhythm makes."""
    longest = min(MAX_LAGS, _longest_lag(recording))
    errors, signals = (recording.with_gaps(e, longest) for e in (without.errors, source.contrasts))
    z = z_scores(errors, signals, longest, cautious=True).max(axis=0)
    peak = int(z.argmax())
    elsewhere = z[np.abs(np.arange(longest) - peak) > usual].max(initial=0)
    is_clear = z[peak] > max(_CLEAR_PEAK, 1.5 * elsewhere)
    return min(max(usual, peak + usual // 4 + 1), longest) if is_clear else usual


def _known_tree(tracks: list[Track], recording: Recording, lags: int) -> Tree:
    depths = [max(2 * lags, _KNOWN_DEPTH)] * (len(tracks) - 1) + [_KNOWN_DEPTH]
    longest = _longest_lag(recording)
    return best_tree(tracks, recording.bounds, [min(depth, longest) for depth in depths])


def _baseline(tracks: list[Track], recording: Recording, lags: int) -> Prediction:
    """Without the source. What this misses, the source could claim, so it looks far back."""
    tree, longest = _known_tree(tracks, recording, lags), _longest_lag(recording)
    contrasts = np.concatenate([track.contrasts for track in tracks])
    found = predict(tracks, recording, tree, spread_windows(range(len(contrasts)), longest))
    sharp = _sharp_lags(z_scores(found.errors, contrasts, min(_FARTHEST_SHARP_LAG, longest)))
    return predict(tracks, recording, tree, found.windows + sharp) if sharp else found


def _sharp_lags(z: Floats) -> list[Window]:
    """Single lags that stand out, which a wide window would blur."""
    best = np.argsort(-z, axis=None)[:_MOST_SHARP_LAGS]
    rows, lags = np.unravel_index(best[z.flat[best] > math.sqrt(2 * math.log(z.size)) + 1], z.shape)
    return [(row, lag + 1, lag + 1) for row, lag in zip(rows.tolist(), lags.tolist(), strict=True)]


def _estimate(
    recording: Recording,
    pair: _Pair,
    without: Prediction,
    lags: int,
    surrogates: int,
    rng: "np.random.Generator",
) -> _Estimate:
    source, errors = recording.tracks[pair.source], without.errors
    test = shift_test(errors, source.contrasts, recording, lags, surrogates, rng)
    tree = _tree_with(source, without, recording, lags)
    z, rows = z_scores(errors, source.contrasts, lags), range(len(source.contrasts))
    windows = spread_windows(rows, lags) + _sharp_lags(z)
    windows += [(row, *test.delay) for row in rows if test.p_value <= SIGNIFICANT]
    windows += [(row + len(rows), first, last) for row, first, last in without.windows]
    windows = list(dict.fromkeys(windows))
    informed = predict([source, *without.tracks], recording, tree, windows)

    beyond_lone_lags = (without.surprise - informed.surprise).sum() - (z[z > 2] ** 2).sum()
    if tree.asked and beyond_lone_lags > DECISIVE_GAIN and test.p_value * surrogates > 1:
        joint = strongest_combination(errors, informed.tracks, tree.asked)
        test = min(test, shift_test(*joint, recording, lags, surrogates, rng), key=lambda t: t[0])
    rival = without
    if len(recording.bounds) > 2 and test.p_value <= SIGNIFICANT:
        # What the source tells in another trial as well, it tells of the stimulus.
        other = Track(recording.from_later_trial(source.codes, 1), source.counts)
        other_tree = _tree_with(other, without, recording, lags)
        rival = predict([other, *without.tracks], recording, other_tree, windows)

    if test.p_value <= SIGNIFICANT:
        # Just after a gap, what acted in the source is not known.
        is_seen = recording.age >= min(test.delay[1], np.quantile(recording.age, 0.9))
        centre, error = _difference(rival, informed, is_seen, 1.0)
    else:
        # Influence too weak to find may lie at any one lag, where wide windows hardly see it, or
        # in a table of the source's and the target's last symbols that is too large to learn.
        n_free = (source.variety - 1) * (without.tracks[-1].variety - 1) ** 2
        unnoticed = 1 + math.log(lags) + _UNLEARNT * n_free
        centre, error = _difference(rival, informed, slice(None), unnoticed)
    facts = {
        "source": recording.names[pair.source],
        "target": recording.names[pair.target],
        "given": tuple(recording.names[at] for at in pair.given),
        "entropy": max(float(without.surprise.mean()), centre, 0.0),
        "n_observations": len(recording.age),
        "n_trials": len(recording.bounds) - 1,
        "n_surrogates": surrogates,
        "seconds": recording.seconds,
    }
    scatter = error * rng.standard_t(_N_BATCHES - 1, _N_DRAWS)
    most = math.log(without.tracks[-1].n_symbols)
    return _Estimate(centre, error, scatter, most, test, facts)


def _difference(
    rival: Prediction, informed: Prediction, steps: Bools | slice, unnoticed: float
) -> tuple[float, float]:
    """The mean surprise saved at these steps, and its error, with `unnoticed` nats in that."""
    n = len(gains := (rival.surprise - informed.surprise)[steps])
    batches = np.bincount(np.arange(n) * _N_BATCHES // n, gains - gains.mean())
    scatter = math.sqrt(batches @ batches * _N_BATCHES / (_N_BATCHES - 1))
    allowances = (
        _FAINT_ERROR * (informed.faint - rival.faint),
        _BENT_ERROR * (informed.bent - rival.bent),
        _UNSEEN_ERROR * (informed.unseen - rival.unseen),
    )
    error = math.hypot(scatter, *allowances, unnoticed)
    return float(gains.mean()), error / n


def _tree_with(source: Track, without: Prediction, recording: Recording, lags: int) -> Tree:
    """The source is its first track. If it is of no use the leaves stay, and their luck cancels."""
    old = without.tree
    depths = [_FEWEST_KNOWN_LAGS] * len(without.tracks)
    for at, lag in old.asked:
        depths[at] = max(depths[at], lag)
    tree = best_tree([source, *without.tracks], recording.bounds, [lags, *depths])
    is_better = tree.log_evidence > old.log_evidence and any(at == 0 for at, _ in tree.asked)
    return tree if is_better else old._replace(asked=())
