"""`changepoints`: from symbols and options to the posterior over segments and their sources."""

import math
from collections.abc import Hashable, Iterable
from concurrent.futures import Executor
from typing import Any, Literal

import numpy as np

from baytree._core.arrays import Bools, Ints
from baytree._core.errors import InputError, one_of, whole_number
from baytree._core.limits import check_limit
from baytree._core.progress import Progress, track
from baytree._core.randomness import Seed, generator
from baytree._core.runs import first_stream
from baytree.context.changes import inference
from baytree.context.changes.result import ChangePoints
from baytree.context.changes.segments import SegmentPrior
from baytree.context.changes.sweeps import Observations
from baytree.context.fitting import fit
from baytree.context.index.nodes import scored_positions
from baytree.context.model import Model, Settings
from baytree.context.posterior import ContextPosterior
from baytree.context.prediction.forecaster import symbols_given
from baytree.context.prior import log_split_of
from baytree.context.tuning import Learn, with_learned_priors
from baytree.data.symbols import Sequences

MAX_SYMBOLS = 50_000_000
MAX_CHANGES = 100_000
MAX_DRAWS = 1_000_000
MAX_CHAINS = 1_000

_LEAST_AUTO_DEPTH = 10
_SYMBOLS_PER_CHANGE = 10
_LOG_FIRST_CHANGE = -math.log(3)
_MOST_CONCENTRATION, _MOST_PRIOR_COUNTS = 4.0, 16.0


def changepoints(
    sequence: Any = None,
    depth: int | Literal["auto"] = "auto",
    *,
    sequences: Any = None,
    recur: bool = True,
    n_changes: int | None = None,
    max_changes: int | None = None,
    beta: float | Literal["auto"] | None = None,
    concentration: float | Literal["auto"] | None = None,
    alphabet: Iterable[Hashable] | None = None,
    start: Literal["auto", "marker", "context"] = "auto",
    draws: int | None = None,
    chains: int = 2,
    rng: Seed = None,
    executor: Executor | None = None,
    progress: Progress = False,
) -> ChangePoints:
    """Find where the source of a sequence changes, and which source each segment has.

    Each source is a context tree, and may return. A segment has the symbols before it as its first
    context. With at most one change the posterior is exact, and otherwise it is sampled.

    Parameters
    ----------
    sequence, beta, concentration, alphabet
        As for `fit`. Priors that are learned are learned on the whole sequence.
    depth
        The longest context. "auto" takes what `fit` does, and at least 10 from 100 symbols on.
    sequences
        Several records that share their sources, in place of `sequence`.
    recur
        False gives the published model: every segment has a source of its own, the priors are the
        papers', and the data are taken to fit the model.
    start
        As for `fit`. "auto" is "marker", unless a long memory would make the start look like a
        change.
    n_changes
        The number of changes, if it is known.
    max_changes
        The most changes. The prior then has no preference for fewer, as in the paper. By default
        each further change halves it, up to one for every max(10, 2m) symbols of an alphabet of m.
    draws
        How many to take in each chain, after its warm-up. By default, until the chains converge.
    chains
        How many chains to run, on local threads or else on `executor`.
    rng
        A seed or a Generator. One seed gives one result, wherever the chains run.
    progress
        True for a progress bar.

    Examples
    --------
    >>> found = changepoints("a" * 100 + "b" * 50 + "a" * 80, depth=0, draws=10, rng=0)
    >>> found.positions.tolist(), found.sources.tolist()
    ([100, 150], [0, 1, 0])
    """
    chains = whole_number("chains", chains, least=1, most=MAX_CHAINS)
    if draws is not None:
        draws = whole_number("draws", draws, least=1, most=MAX_DRAWS)
    one_of("start", start, ("auto", "marker", "context"))
    parent = generator(rng)
    records = symbols_given(sequence, sequences, alphabet)
    check_limit(len(records.codes), MAX_SYMBOLS, "symbols")
    if not recur and concentration is None:
        concentration = 0.5
    whole = _fit_whole(records, depth, beta, concentration, start)
    text, settings = whole._text, whole._settings
    data = Observations(text, settings, scored_positions(text, settings.history))
    indices, opens_record = _places(data, records.bounds)
    roomy = _default_prior(opens_record, settings.n_symbols)
    prior = _given_prior(roomy, n_changes, max_changes, bool(recur))
    with track(progress, "Finding changes") as report:
        if prior.most <= 1 and prior.n_records == 1:
            found = inference.solve(data, prior, report)
        else:
            generators = [first_stream(parent) for _ in range(chains + 1)]
            roomy = roomy._replace(most=max(roomy.most, prior.most))
            found = inference.sample(data, prior, roomy, draws, generators, executor, report)
        report(1.0)
    probability = np.zeros(len(records.codes))
    probability[indices[:-1]] = found.probability
    return ChangePoints(
        whole,
        records=records.names,
        record_bounds=records.bounds.astype(np.int64),
        max_changes=prior.most,
        count_probabilities=found.count_probabilities,
        bounds=indices[found.best.bounds],
        sources=found.best.labels,
        probability=probability,
        dispersion=found.dispersion,
        draws=[indices[draw] for draw in found.draws],
        ess=found.ess,
        rhat=found.rhat,
    )


def _fit_whole(
    records: Sequences, depth: Any, beta: Any, concentration: Any, start: str
) -> ContextPosterior:
    """The fit with no change, whose settings are those of every source."""

    def fitted(settings: Settings) -> ContextPosterior:
        if settings == whole._settings:
            return whole
        return ContextPosterior(
            Model.of_text(whole._text, settings), whole.alphabet, records.options
        )

    options: dict[str, Any] = {"beta": beta, "concentration": concentration, "backoff": False}
    whole: ContextPosterior = fit(
        records, depth, start="marker" if start == "auto" else start, **options
    )
    if beta is None and concentration is None:
        whole = fitted(_moderated(whole._model))
    if depth == "auto":  # Pooling the segments can hide their memory, so there is a floor.
        floor = min(_LEAST_AUTO_DEPTH, len(records.codes) // 10)
        if start != "context" or len(scored_positions(whole._text, floor)):
            whole = fitted(whole._settings._replace(depth=max(whole.depth, floor)))
    if start == "auto" and _is_misled_by_markers(whole):
        whole = fitted(whole._settings._replace(start="context"))
    return whole


def _moderated(model: Model) -> Settings:
    """Keep priors that were learned on all the sources together from ruling out any one of them.

    Pooling makes laws look uniform, and repeats make trees look deep, more than in a short segment.
    """
    m = model.settings.n_symbols
    log_split = min(max(model.settings.log_split, log_split_of(None, m)), -math.log(2))
    if log_split != model.settings.log_split:
        learn = Learn(concentration=True, beta=False, is_default=True)
        model = with_learned_priors(model.with_priors(0.5, log_split), learn)
    most = min(max(_MOST_PRIOR_COUNTS / m, 0.5), _MOST_CONCENTRATION)
    return model.settings._replace(concentration=min(model.settings.concentration, most))


def _is_misled_by_markers(whole: ContextPosterior) -> bool:
    """Whether to use the first symbols only as context, if nine tenths are left.

    Under markers each level of a tree can waste log m nats on them, which a change would win back.
    A change costs at least log n.
    """
    n_symbols = whole.n_observations
    if whole.map_tree.depth * math.log(len(whole.alphabet)) <= math.log(n_symbols):
        return False
    return len(scored_positions(whole._text, whole.depth)) >= 0.9 * n_symbols


def _places(data: Observations, record_bounds: Ints) -> tuple[Ints, Bools]:
    """By observation, and for the end: its segment's start, and whether it opens a record."""
    positions = data.positions.astype(np.int64)
    starts = record_bounds[:-1] + np.arange(1, len(record_bounds))  # A gap precedes each record.
    record = starts.searchsorted(positions, "right") - 1
    indices, opens_record = positions - record - 1, np.diff(record, prepend=-1, append=-1) != 0
    # The symbols after a gap that are only context go with the segment that they lead into.
    indices[1:][np.diff(positions) > 1] -= data.settings.history
    indices[opens_record[:-1]] = record_bounds[record[opens_record[:-1]]]
    return np.append(indices, record_bounds[-1]), opens_record


def _default_prior(opens_record: Bools, n_symbols: int) -> SegmentPrior:
    lengths = np.diff(np.flatnonzero(opens_record))
    size = int(lengths.sum())
    # Segments too short to learn from would beat any steady source that is nearly uniform.
    most = max(size // max(_SYMBOLS_PER_CHANGE, 2 * n_symbols), 1) if n_symbols > 1 else 0
    return SegmentPrior(
        size,
        opens_record,
        n_records=len(lengths),
        effective_records=float(size**2 / (lengths**2).sum()),
        fewest=0,
        most=min(most, MAX_CHANGES, size - len(lengths)),
        log_first=_LOG_FIRST_CHANGE,
        log_further=-math.log(2),
        recur=True,
    )


def _given_prior(
    default: SegmentPrior, n_changes: int | None, max_changes: int | None, recur: bool
) -> SegmentPrior:
    prior = default._replace(recur=recur, log_first=default.log_first * recur)
    if n_changes is None and max_changes is None:
        return prior
    prior, room = prior._replace(log_first=0.0, log_further=0.0), prior.size - prior.n_records
    if n_changes is None:
        most = whole_number("max_changes", max_changes, most=MAX_CHANGES)
        return prior._replace(most=min(most, room))
    if max_changes is not None:
        raise InputError("give n_changes or max_changes, not both")
    n_changes = whole_number("n_changes", n_changes, most=MAX_CHANGES)
    if n_changes > room:
        raise InputError(
            f"n_changes={n_changes:,} needs more than the {prior.size:,} symbols scored"
        )
    return prior._replace(fewest=n_changes, most=n_changes)
