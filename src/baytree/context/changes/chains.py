"""Run the chains in rounds until they converge."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.convergence import effective_size, split_rhat
from baytree._core.progress import Report
from baytree._core.threads import parallel_map
from baytree.context.changes.evidence import Skeleton
from baytree.context.changes.labelling import Cuts, Labelling
from baytree.context.changes.places import MOST_HINTS, doubtful_segments, loosened
from baytree.context.changes.result import ENOUGH_DRAWS, LARGEST_RHAT
from baytree.context.changes.segments import SegmentPrior
from baytree.context.changes.sweeps import WORTH_THREADS

_WARM_UP = 10
_FIRST_DRAWS = (50, 250)
_FIRST_WORK, _MOST_WORK = 2_000_000, 60_000_000  # Of each chain.
_MOST_ROUNDS = 6


class LabellingLaw(NamedTuple):
    """The posterior, and what is tuned before sampling it."""

    skeleton: Skeleton
    prior: SegmentPrior
    dispersion: float
    hints: Ints
    n_moves: int
    log_slope: float


class _Run(NamedTuple):
    rng: np.random.Generator
    last: Cuts
    doubtful: Ints  # Of its segments.
    draws: list[Cuts]
    log_weights: list[float]


class ChainRun(NamedTuple):
    draws: list[Cuts]
    log_weights: Floats
    ess: float
    rhat: float


def sample(
    target: LabellingLaw,
    starts: list[tuple[np.random.Generator, Cuts]],
    n_draws: int | None,
    executor: Executor | None,
    report: Report,
) -> ChainRun:
    """Each round is as long as the last two together. Earlier ones then count as warm-up."""
    size = _scan_work(target, starts[0][1])
    runs = [_Run(rng, start, target.hints, [], []) for rng, start in starts]
    # Short sequences can afford more draws than convergence needs.
    n_scans = n_draws or int(np.clip(_FIRST_WORK // size, *_FIRST_DRAWS))
    runs = _run_round(target, max(_WARM_UP, n_scans // 10), runs, executor, lambda _: report(0.0))
    rounds: list[list[_Run]] = []
    work = 0
    for turn in range(_MOST_ROUNDS):

        def report_round(share: float, turn: int = turn) -> None:
            report(1 - 0.5**turn * (1 - share * (1.0 if n_draws else 0.5)))

        hints = np.concatenate([*(run.doubtful for run in runs), target.hints])
        target = target._replace(hints=hints[: 3 * MOST_HINTS])
        runs = _run_round(target, n_scans, runs, executor, report_round)
        rounds, work = [*rounds[-1:], runs], work + n_scans * size
        kept = [each[chain] for chain in range(len(runs)) for each in rounds]
        draws = [draw for run in kept for draw in run.draws]
        log_weights = np.concatenate([run.log_weights for run in kept])
        traces = np.column_stack([[len(draw.labels) for draw in draws], log_weights.round(4)])
        ess, rhat = _diagnose(traces.reshape(len(runs), -1, 2))
        if n_draws or (ess >= ENOUGH_DRAWS and rhat <= LARGEST_RHAT):
            return ChainRun(draws, log_weights, ess, rhat)
        n_scans = len(draws) // len(runs)
        if work > _MOST_WORK:
            break
    logging.getLogger("baytree").warning(
        "baytree: the chains have not converged (effective draws %.0f, R-hat %.2f); "
        "ask for more than %d draws",
        ess,
        rhat,
        len(draws) // len(runs),
    )
    return ChainRun(draws, log_weights, ess, rhat)


def _scan_work(target: LabellingLaw, cuts: Cuts) -> int:
    """Roughly, in units of one observation's part in forward-backward."""
    size, n_entries = target.prior.size, len(target.skeleton.node)
    tables = len(np.unique(cuts.labels)) * n_entries
    return size + 2 * tables + target.n_moves * min(n_entries, size) // 8


def _diagnose(traces: Floats) -> tuple[float, float]:
    """The worst ESS and R-hat among the traces that moved: a constant one is no sign of trouble."""
    moved = traces[:, :, np.ptp(traces, axis=(0, 1)) > 0]
    ess = effective_size(moved).min(initial=traces[:, :, 0].size)
    return float(ess), float(split_rhat(moved).max(initial=1.0))


def _run_round(
    target: LabellingLaw, n_scans: int, runs: list[_Run], executor: Executor | None, report: Report
) -> list[_Run]:
    report(0.0)
    if executor is not None:
        starts = [run._replace(draws=[]) for run in runs]
        return parallel_map(partial(_run_chain, target, n_scans), starts, executor)
    shares, lock, stop = [0.0] * len(runs), threading.Lock(), list[BaseException]()

    @contextmanager
    def stopping_all() -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            stop.append(error)
            raise

    def run(chain: int) -> _Run:
        def pulse(share: float) -> None:
            if stop:
                raise stop[0]
            with lock:
                shares[chain] = share
                report(sum(shares) / len(shares))

        with stopping_all():  # The caller may be waiting on another chain, and would learn late.
            return _run_chain(target, n_scans, runs[chain], pulse)

    spread = parallel_map if target.prior.size >= WORTH_THREADS else map
    with stopping_all():  # Only this thread hears Ctrl-C.
        return list(spread(run, range(len(runs))))


def _run_chain(
    target: LabellingLaw, n_scans: int, run: _Run, report: Report = lambda _: None
) -> _Run:
    rng, draws, log_weights = deepcopy(run.rng), list[Cuts](), []
    cuts = run.last.largest_first()
    state = Labelling(target.skeleton, target.prior, cuts, lambda _: report(len(draws) / n_scans))
    for _ in range(n_scans):
        state.redraw(1, target.log_slope, rng)
        state.repaint(target.hints, target.n_moves, rng)
        draws.append(loosened(state, target.dispersion, rng))
        log_weights.append(state.log_weight)
    return _Run(rng, state.cuts, doubtful_segments(state), draws, log_weights)
