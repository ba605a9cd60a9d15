"""Independent random runs, each on a stream of its own."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import TypeVar

import numpy as np

from baytree._core.progress import Progress, Report, track
from baytree._core.randomness import Seed, generator

Value = TypeVar("Value")


def independent_runs(
    job: Callable[[np.random.Generator, Report], Value],
    count: int,
    *,
    rng: Seed,
    executor: Executor | None = None,
    progress: Progress = False,
    task: str = "sampling",
) -> list[Value]:
    """Call `job(rng, report)` `count` times, each with a random stream of its own.

    The results depend on `rng` alone, wherever the jobs run. Without an executor they run in turn,
    since they may call users' functions that are not safe under threads.
    """
    seeds = _seeds(rng, count)
    results: list[Value] = []
    with track(progress, task) as report:
        if executor is None:
            for seed in seeds:
                results.append(
                    _seeded(job, seed, lambda part: report((len(results) + part) / count))
                )
        else:
            for result in executor.map(partial(_seeded, job), seeds):
                results.append(result)
                report(len(results) / count)
    return results


def _seeded(
    job: Callable[[np.random.Generator, Report], Value],
    seed: np.random.SeedSequence,
    report: Report | None = None,
) -> Value:
    return job(_stream(seed), report or (lambda share: None))


def first_stream(rng: Seed) -> np.random.Generator:
    """The random stream of the first of `independent_runs`."""
    return _stream(_seeds(rng, 1)[0])


def _seeds(rng: Seed, count: int) -> list[np.random.SeedSequence]:
    return np.random.SeedSequence(generator(rng).integers(2**63, size=2).tolist()).spawn(count)


def _stream(seed: np.random.SeedSequence) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(seed))  # The quickest of NumPy's generators.
