"""`changepoints`: from symbols and options to the posterior over segmentations."""

import logging
import math
import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Executor
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.convergence import effective_size, split_rhat
from baytree._core.errors import InputError, one_of, whole_number
from baytree._core.progress import Progress, Report, track
from baytree._core.randomness import Seed, generator
from baytree._core.runs import first_stream
from baytree._core.threads import parallel_map
from baytree.context.changes import gibbs
from baytree.context.changes.result import ENOUGH_DRAWS, LARGEST_RHAT, ChangePoints
from baytree.context.changes.scores import Problem, Scores
from baytree.context.changes.splicing import rescued
from baytree.context.fitting import fit
from baytree.context.index.nodes import scored_positions
from baytree.context.posterior import ContextPosterior
from baytree.data.symbols import encode

Value = TypeVar("Value")

MAX_SYMBOLS = 50_000_000
MAX_CHANGES = 100_000
MAX_DRAWS = 1_000_000
MAX_CHAINS = 1_000

_LEAST_AUTO_DEPTH = 10
_SYMBOLS_PER_CHANGE = 10
_SETTLING_SCANS = 3
_FIRST_DRAWS = (100, 400)
_FIRST_WORK = 1_000_000
_MOST_ROUNDS = 6
_WORTH_THREADS = 2_000


class _Inference(NamedTuple):
    """As the fields of `ChangePoints`, but over observations, which leave out gaps."""

    count_probabilities: Floats
    modes: list[int]
    probability: Floats
    draws: list[Ints]
    ess: float
    rhat: float


def changepoints(
    sequence: Any,
    depth: int | Literal["auto"] = "auto",
    *,
    n_changes: int | None = None,
    max_changes: int | None = None,
    beta: float | Literal["auto"] | None = None,
    concentration: float | Literal["auto"] = 0.5,
    alphabet: Iterable[Hashable] | None = None,
    start: Literal["auto", "marker", "context"] = "auto",
    draws: int | None = None,
    chains: int = 2,
    rng: Seed = None,
    executor: Executor | None = None,
    progress: Progress = False,
) -> ChangePoints:
    """Find where the source of a sequence changes.

    Each segment is its own context-tree source, with the symbols before it as its first context.
    Given their number, positions have a prior proportional to the product of the segments' lengths.
    With at most one change the posterior is exact, and otherwise it is sampled.

    Parameters
    ----------
    sequence, beta, concentration, alphabet
        As for `fit`. Priors that are "auto" are chosen on the whole sequence.
    depth
        The longest context. "auto" takes what `fit` does, and at least 10 from 100 symbols on.
    start
        As for `fit`. "auto" is "marker", unless a long memory would make the start look like a
        change.
    n_changes
        The number of changes, if it is known.
    max_changes
        A uniform prior on 0 to this many changes, as in the paper. By default each further change
        halves the prior, up to one for every max(10, 2m) symbols over an alphabet of m.
    draws
        How many to take in each chain, after its warm-up. By default, until the chains converge.
    chains
        How many independent chains to run, on local threads or else on `executor`.
    rng
        A seed or a Generator. One seed gives one result, wherever the chains run.
    progress
        True for a progress bar.

    Examples
    --------
    >>> found = changepoints("a" * 100 + "b" * 50 + "a" * 80, depth=0, rng=0)
    >>> found.n_changes, found.positions.tolist()
    (2, [100, 150])
    """
    chains = whole_number("chains", chains, least=1, most=MAX_CHAINS)
    if draws is not None:
        draws = whole_number("draws", draws, least=1, most=MAX_DRAWS)
    one_of("start", start, ("auto", "marker", "context"))
    parent = generator(rng)
    data = encode(sequence, alphabet)
    if len(data) > 1:
        raise InputError(f"change points are found in one sequence at a time, not in {len(data):,}")
    if len(data.codes) > MAX_SYMBOLS:
        raise InputError(f"{len(data.codes):,} symbols is past the limit of {MAX_SYMBOLS:,}")
    fit_whole = partial(fit, data, beta=beta, concentration=concentration)
    if depth == "auto":  # Pooling the segments can hide their memory, so there is a floor.
        depth = max(fit_whole().depth, min(_LEAST_AUTO_DEPTH, len(data.codes) // 10))
    whole = fit_whole(depth, start="marker" if start == "auto" else start)
    if start == "auto" and _is_misled_by_markers(whole):
        whole = fit_whole(depth, start="context")
    text, settings = whole._text, whole._settings
    positions = scored_positions(text, settings.history)
    counts = _counts(n_changes, max_changes, len(positions), settings.n_symbols)
    problem = Problem(text, settings, positions, *counts)
    with track(progress, "Finding changes") as report:
        if problem.most <= 1:
            found = _solve(problem)
        else:
            generators = [first_stream(parent) for _ in range(chains)]
            found = _sample(problem, draws, generators, executor, report)
        report(1.0)
    indices = positions.astype(np.int64) - 1  # The text starts with a gap.
    # The symbols after a gap that are only context go with the segment that they lead into.
    indices[1:][np.diff(positions) > 1] -= settings.history
    probability = np.zeros(len(text) - 1)
    probability[indices] = found.probability
    return ChangePoints(
        whole,
        max_changes=problem.most,
        count_probabilities=found.count_probabilities,
        positions=indices[found.modes],
        probability=probability,
        draws=[indices[draw] for draw in found.draws],
        ess=found.ess,
        rhat=found.rhat,
    )


def _is_misled_by_markers(whole: ContextPosterior) -> bool:
    """Whether to use the first symbols only as context, if nine tenths are left.

    Under markers each level of a tree can waste log m nats on them, which a change would win back.
    A change costs at least log n.
    """
    n_symbols = whole.n_observations
    if whole.map_tree.depth * math.log(len(whole.alphabet)) <= math.log(n_symbols):
        return False
    return len(scored_positions(whole._text, whole.depth)) >= 0.9 * n_symbols


def _counts(
    n_changes: int | None, max_changes: int | None, size: int, n_symbols: int
) -> tuple[int, int, float]:
    """The fewest and the most changes allowed, and the log decay of the prior between them."""
    if n_changes is None and max_changes is None:
        # Segments too short to learn from would beat any steady source that is nearly uniform.
        most = max(size // max(_SYMBOLS_PER_CHANGE, 2 * n_symbols), 1) if n_symbols > 1 else 0
        return 0, min(most, MAX_CHANGES, size - 1), -math.log(2)
    if n_changes is None:
        return 0, min(whole_number("max_changes", max_changes, most=MAX_CHANGES), size - 1), 0.0
    if max_changes is not None:
        raise InputError("give n_changes or max_changes, not both")
    n_changes = whole_number("n_changes", n_changes, most=MAX_CHANGES)
    if n_changes >= size:
        raise InputError(f"n_changes={n_changes:,} needs more than the {size:,} symbols scored")
    return n_changes, n_changes, 0.0


def _solve(problem: Problem) -> _Inference:
    """No change or one: a sweep forward and a sweep back score every choice."""
    size = problem.size
    if problem.most == 0:
        return _Inference(np.ones(1), [], np.zeros(size), [], np.inf, 1.0)
    ends = [(0, size), (size, 0)]
    heads, tails = _local_map(
        problem, lambda which, check: Scores(problem, [], check).sweep(*ends[which]), len(ends)
    )
    weights = np.append(
        problem.log_prior(0) + heads[-1], problem.log_prior(1) + heads[:-1] + tails[-2::-1]
    )
    chances = gibbs.normalised(weights)
    counts = gibbs.normalised(np.array([weights[0], np.logaddexp.reduce(weights[1:])]))
    chances[0] = 0.0
    return _Inference(counts, [int(chances.argmax())] * counts.argmax(), chances, [], np.inf, 1.0)


def _sample(
    problem: Problem,
    draws: int | None,
    generators: list[np.random.Generator],
    executor: Executor | None,
    report: Report,
) -> _Inference:
    """Run the chains in rounds until they converge. The earliest rounds then count as warm-up."""
    states = [
        gibbs.first_state(problem, rng, crowded=bool(which % 2))
        for which, rng in enumerate(generators)
    ]
    # Short sequences can afford more draws than convergence needs.
    n_scans = draws or int(np.clip(_FIRST_WORK // problem.size, *_FIRST_DRAWS))
    warm_ups = _run_round(problem, _SETTLING_SCANS, states, executor, lambda _: report(0.0))
    states = rescued(problem, [run.state for run in warm_ups])
    rounds: list[list[gibbs.Run]] = []
    for turn in range(_MOST_ROUNDS):

        def report_round(share: float, turn: int = turn) -> None:
            report(1 - 0.5**turn * (1 - share * (1.0 if draws else 0.5)))

        rounds = [*rounds[-3:], _run_round(problem, n_scans, states, executor, report_round)]
        states = [run.state for run in rounds[-1]]
        runs = [runs[chain] for chain in range(len(states)) for runs in rounds]
        kept = [draw for run in runs for draw in run.draws]
        counts = np.array([len(draw) for draw in kept])
        log_weights = np.concatenate([run.log_weights for run in runs])
        traces = np.column_stack([counts, log_weights.round(4)]).reshape(len(states), -1, 2)
        ess, rhat = _diagnose(traces)
        if draws or (ess >= ENOUGH_DRAWS and rhat <= LARGEST_RHAT):
            break
        n_scans = len(kept) // len(states) // 2
    else:
        logging.getLogger("baytree").warning(
            "baytree: the chains have not converged (effective draws %.0f, R-hat %.2f); "
            "ask for more than %d draws",
            ess,
            rhat,
            len(kept) // len(states),
        )
    shares = np.bincount(counts) / len(counts)
    best = kept[int(np.where(counts == shares.argmax(), log_weights, -np.inf).argmax())]
    modes = gibbs.climb(Scores(problem, best.tolist()))
    visits = np.sum([run.visits for run in runs], axis=0)
    return _Inference(shares, modes, visits / len(kept), kept, ess, rhat)


def _diagnose(traces: Floats) -> tuple[float, float]:
    """The worst ESS and R-hat among the traces that moved: a constant one is no sign of trouble."""
    moved = traces[:, :, np.ptp(traces, axis=(0, 1)) > 0]
    ess = effective_size(moved).min(initial=traces[:, :, 0].size)
    return float(ess), float(split_rhat(moved).max(initial=1.0))


def _run_round(
    problem: Problem,
    n_scans: int,
    states: list[gibbs.State],
    executor: Executor | None,
    report: Report,
) -> list[gibbs.Run]:
    report(0.0)
    if executor is not None:
        return parallel_map(partial(gibbs.run_chain, problem, n_scans), states, executor)
    done, lock = [0] * len(states), threading.Lock()

    def run(chain: int, check: Callable[[], None]) -> gibbs.Run:
        def pulse(n_draws: int) -> None:
            check()
            if n_draws > done[chain]:
                with lock:
                    done[chain] = n_draws
                    report(sum(done) / (n_scans * len(done)))

        return gibbs.run_chain(problem, n_scans, states[chain], pulse)

    return _local_map(problem, run, len(states))


def _local_map(
    problem: Problem, job: Callable[[int, Callable[[], None]], Value], count: int
) -> list[Value]:
    """Run each `job(number, check)`. Calling `check` ends it if another failed, or on Ctrl-C."""
    failures: list[BaseException] = []

    def check() -> None:
        if failures:
            raise failures[0]

    def watched(work: Callable[[], Any]) -> Any:
        try:
            return work()
        except BaseException as error:
            failures.append(error)
            raise

    jobs = [partial(job, number, check) for number in range(count)]
    spread = parallel_map if problem.size >= _WORTH_THREADS else map
    return list(watched(lambda: spread(watched, jobs)))
