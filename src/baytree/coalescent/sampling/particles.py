"""Sequential Monte Carlo over forests, one merge at each step."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.progress import Progress, Report
from baytree._core.slicing import slices
from baytree._core.threads import n_threads, parallel_map, spans
from baytree.coalescent.model.messages import width
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.sampling import proposals
from baytree.coalescent.sampling.comparisons import empty_table, table_size
from baytree.coalescent.sampling.forests import Forests, pool_size
from baytree.coalescent.sampling.posterior import Posterior
from baytree.coalescent.sampling.waits import empty_outline
from baytree.smc.engine import ParticleSystem
from baytree.smc.pooling import pool_evidence, surviving_runs
from baytree.smc.population import Population

_WORK_FOR_A_THREAD = 50_000


class _Run(NamedTuple):
    children: Ints
    heights: Floats
    families: Array  # The final weight of each first particle's descendants
    population: Population


def numbers_needed(modelled: ModelledTable, method: str, n_particles: int) -> int:
    """How many float64 values one run holds at once."""
    process, leaves = modelled.leaves(n_nodes=modelled.n_rows)
    n_variances = leaves.variances.shape[1]
    pool = pool_size(modelled.n_rows, n_particles) * (width(leaves) + n_variances + 1)
    tables = n_threads() * table_size(modelled.n_rows, n_variances + len(process.rates))
    return int(pool + 6 * n_particles * modelled.n_rows + tables * (method != "priorprior"))


def run_smc(
    modelled: ModelledTable,
    method: str,
    n_particles: int,
    n_runs: int,
    *,
    rng: np.random.Generator,
    executor: Executor | None,
    progress: Progress,
) -> Posterior:
    """Independent runs of `n_particles` each, weighted by their evidence."""
    job = partial(_run, modelled, method, n_particles)
    runs = surviving_runs(
        job, n_runs, rng=rng, executor=executor, progress=progress, task="Sampling"
    )
    populations, n_dead = [run.population for run in runs], n_runs - len(runs)
    log_evidence, error, shares = pool_evidence(
        [each.log_evidence for each in populations] + [-math.inf] * n_dead,
        [each.log_evidence_error for each in populations] + [0.0] * n_dead,
    )
    shares = shares[: len(runs), None]
    return Posterior(
        modelled,
        method,
        children=np.concatenate([run.children for run in runs]),
        heights=np.concatenate([run.heights for run in runs]),
        weights=(shares * [each.weights for each in populations]).ravel(),
        ess=1 / float(np.square(shares * [run.families for run in runs]).sum()),
        traces={
            "ess": np.array([each.trace.ess for each in populations]),
            "log_evidence": np.array([each.trace.log_evidence for each in populations]),
        },
        log_evidence=log_evidence + modelled.log_constant,
        log_evidence_error=error,
    )


def _run(
    modelled: ModelledTable, method: str, n_particles: int, rng: np.random.Generator, report: Report
) -> _Run:
    forests = Forests(modelled, n_particles)
    system = ParticleSystem(n_particles, rng, select=Forests.select)
    proposers = [_proposer(forests, method) for _ in range(n_threads())]
    for n_lineages in range(modelled.n_rows, 1, -1):
        system.resample()
        step = proposals.Step(
            forests.process,
            forests.messages,
            n_lineages,
            forests.lineages,
            forests.heights,
            rng.random((n_particles, 3)),
            forests.free_rows(),
            np.empty((n_particles, 2), np.int32),
            np.empty(n_particles),
        )
        n_pairs = {"priorprior": 1, "priorpost": n_lineages**2, "postpost": 4 * n_lineages**2}
        _propose(step, proposers, modelled.n_rows + n_pairs[method] * (4 + modelled.n_columns))
        forests.record(step.slots)
        system.reweight(forests, step.log_weights, f"SMC by {method!r}")
        report(1 - ((n_lineages - 2) / modelled.n_rows) ** (1 if method == "priorprior" else 3))
    children, heights, founders = forests.trees()
    system.particles = None
    families = np.bincount(founders, system.weights.values, n_particles)
    return _Run(children, heights, families, system.population())


_Proposer = Callable[[proposals.Step, int, int], Any]


def _proposer(forests: Forests, method: str) -> _Proposer:
    """The method's kernel, with room of its own for one thread."""
    if method == "priorprior":
        return proposals.prior_prior
    table = empty_table(forests.process, forests.messages, forests.n_leaves)
    if method == "priorpost":
        return lambda *part: proposals.prior_post(*part, table)  # type: ignore[call-arg]
    outline = empty_outline()
    return lambda *part: proposals.post_post(*part, table, outline)  # type: ignore[call-arg]


def _propose(step: proposals.Step, proposers: list[_Proposer], work_each: int) -> None:
    for run in slices(len(step.heights), work_each // len(proposers)):
        parts = spans(run.stop - run.start, smallest=1 + _WORK_FOR_A_THREAD // work_each)
        calls = [
            partial(propose, step, run.start + low, run.start + high)
            for propose, (low, high) in zip(proposers, parts, strict=False)
        ]
        parallel_map(lambda call: call(), calls)
