"""Run Markov chains side by side until they agree."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.convergence import effective_size, split_rhat
from baytree._core.progress import Progress, Report, track
from baytree._core.runs import independent_runs
from baytree._core.threads import n_threads
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.sampling.chain import ChainState, Draw, TreeSampler
from baytree.coalescent.sampling.clades import clade_hashes
from baytree.coalescent.sampling.posterior import Posterior
from baytree.coalescent.sampling.redundancy import column_worth

Value = TypeVar("Value")

# Stopping at the first pass of a test favours luck, so this one is stricter than `converged`.
_AIMED_ESS, _AIMED_RHAT = 100, 1.05
_TREES = 1000  # The fewest that a run keeps, if its budget allows; the most is twice that.
_FEWEST_WARM_UP = 50
_FIXED_STRIDE = 2

MOST_TREES_HELD = 3 * _TREES


def run_mcmc(
    modelled: ModelledTable,
    n_chains: int,
    *,
    n_trees: int | None,
    budget: int,
    rng: np.random.Generator,
    executor: Executor | None,
    progress: Progress,
) -> Posterior:
    """Exactly `n_trees` trees, or else as many as mixing takes, from at most `budget` draws."""
    with track(progress, "Sampling") as report:
        # A chain magnifies the last bits of its input, so it is given the same bits in any units.
        plain = modelled.without_units()
        worth = column_worth(plain, lambda _: report(0.0))
        run = _Run(modelled, plain, worth, executor)
        run.start(independent_runs(lambda stream, _: stream, n_chains, rng=rng), report)
        if n_trees is None:
            return _until_mixed(run, max(budget // n_chains, 1), report)
        n_kept = -(-n_trees // n_chains)
        n_warm_up = max(n_kept // 2, _FEWEST_WARM_UP)
        run.extend(n_warm_up + n_kept, _FIXED_STRIDE, report)
        return run.posterior(n_warm_up, n_trees)


def _until_mixed(run: "_Run", budget: int, report: Report) -> Posterior:
    """Lengthen the chains in rounds. The first third of each is always its warm-up."""
    third = max(_TREES // (2 * len(run.chains)), 4)
    n_more, stride, done = min(3 * third, budget), 1, 0
    while True:
        first, span = done / budget, n_more * stride / budget
        run.extend(n_more, stride, lambda share: report(first + span * share))  # noqa: B023
        done += n_more * stride
        post = run.posterior(len(run.draws[0]) // 3)
        if len(run.draws[0]) == 6 * third:
            run.draws, stride = [draws[1::2] for draws in run.draws], 2 * stride
        n_more = min(third, (budget - done) // stride)
        if not n_more or (post.ess >= _AIMED_ESS and (post.rhat or 0) <= _AIMED_RHAT):
            report(1.0)
            return replace(post, spent_draws=done * len(run.chains))


class _Run:
    """Some chains, and the draws that are kept of each."""

    def __init__(
        self,
        modelled: ModelledTable,
        plain: ModelledTable,
        worth: Floats,
        executor: Executor | None,
    ) -> None:
        self.modelled, self.worth, self.executor = modelled, worth, executor
        self.sampler = TreeSampler(replace(plain, weights=plain.weights * worth))
        as_given = replace(modelled, weights=modelled.weights * worth)
        self.log_units = as_given.log_constant - self.sampler.modelled.log_constant
        self.chains: list[ChainState] = []
        self.draws: list[list[Draw]] = []

    def start(self, streams: list[np.random.Generator], report: Report) -> None:
        self.chains = _side_by_side(self.sampler.start, streams, self.executor, lambda _: report(0))
        self.draws = [[] for _ in streams]

    def extend(self, n_kept: int, stride: int, report: Report) -> None:
        job = partial(self.sampler.advance, n_kept=n_kept, stride=stride)
        for index, (chain, draws) in enumerate(
            _side_by_side(job, self.chains, self.executor, report)
        ):
            self.chains[index] = chain
            self.draws[index] += draws

    def posterior(self, n_warm_up: int, n_trees: int | None = None) -> Posterior:
        """Of the draws after the warm-up, all weighted alike."""
        kept = [draw for draws in self.draws for draw in draws[n_warm_up:]]
        children, points, log_likelihoods = map(np.array, zip(*kept, strict=True))
        heights = np.exp(points[:, : children.shape[1]]).cumsum(axis=1)
        parameters = self._parameters(points)
        known = clade_hashes(self.draws[0][n_warm_up // 2].children[None])
        followed = {
            "log_likelihood": log_likelihoods + self.log_units,
            "height": heights[:, -1],
            "length": heights.sum(axis=1) + heights[:, -1],
            # Chains can agree on all of the above, and yet be stuck in different topologies.
            "shared_clades": np.isin(clade_hashes(children), known).mean(axis=1),
        } | {name: values for name, values in parameters.items() if values.ndim == 1}
        traces = {name: values.reshape(len(self.draws), -1) for name, values in followed.items()}
        # What cannot vary, such as the likelihood of no data, says nothing of mixing.
        moving = [
            trace for trace in traces.values() if np.ptp(trace) > 1e-9 * np.abs(trace).max() + 1e-9
        ]
        figures, n_trees = np.stack(moving or [traces["height"]], axis=-1), n_trees or len(kept)
        return Posterior(
            self.modelled,
            "mcmc",
            children=children[:n_trees],
            heights=heights[:n_trees],
            weights=np.full(n_trees, 1 / n_trees),
            ess=min(float(effective_size(figures).min()), n_trees),
            traces=traces,
            rhat=float(split_rhat(figures).max()),
            parameters={name: values[:n_trees] for name, values in parameters.items()},
            column_worth=self.worth,
        )

    def _parameters(self, points: Floats) -> dict[str, Floats]:
        modelled, names = self.modelled, []
        if len(modelled.diffusing) and not modelled.brownian_given:
            names += ["scales", "numeric_noise"]
        if len(modelled.rates) and not modelled.mutation_given:
            names += ["rates", "categorical_noise"]
        drawn = [self.sampler.target.unpack(point)[0] for point in points] if names else []
        found = {name: np.array([getattr(each, name) for each in drawn]) for name in names}
        if "scales" in found:
            found["scales"] *= modelled.scales
        return found


def _side_by_side(
    job: Callable[..., Value], items: Sequence[Any], executor: Executor | None, report: Report
) -> list[Value]:
    """`job(item, report=)` of each. An error or Ctrl-C here stops each at its next report."""
    if executor is not None:
        found = list(executor.map(partial(job, report=_unheard), items))
        report(1.0)
        return found
    stopped, lock, shares = threading.Event(), threading.Lock(), [0.0] * len(items)

    def watched(index: int) -> Value:
        def heed(share: float) -> None:
            if stopped.is_set():
                raise CancelledError
            with lock:
                shares[index] = share
                report(sum(shares) / len(items))

        return job(items[index], report=heed)

    with ThreadPoolExecutor(min(len(items), n_threads()), "baytree-chain") as threads:
        try:
            return list(threads.map(watched, range(len(items))))
        finally:
            stopped.set()


def _unheard(share: float) -> None:
    pass
