"""MCMC over the topology, the heights and any parameters that were not given."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from functools import partial

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.convergence import effective_size, split_rhat
from baytree._core.progress import Progress, Report, track
from baytree._core.runs import independent_runs
from baytree._core.slicing import slices
from baytree._core.threads import n_threads
from baytree.coalescent.greedy.rate1 import rate1
from baytree.coalescent.model.lbfgs import maximise
from baytree.coalescent.model.learning import LogPosterior, parts_to_learn
from baytree.coalescent.model.messages import width
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.sampling import moves
from baytree.coalescent.sampling.clades import clade_hashes
from baytree.coalescent.sampling.hamiltonian import Hamiltonian
from baytree.coalescent.sampling.posterior import Posterior

_MOVES_PER_ROW = 20
_FEWEST_WARM_UP = 50
_TYPICAL_PATH = 30

_Draws = dict[str, Array]


def run_mcmc(
    modelled: ModelledTable,
    n_trees: int,
    n_chains: int,
    *,
    rng: np.random.Generator,
    executor: Executor | None,
    progress: Progress,
) -> Posterior:
    """Chains of one length, from different trees, all weighted alike."""
    n_draws = -(-n_trees // n_chains)
    # A chain magnifies the last bits of its input, so it is given the same bits in any units.
    plain = modelled.without_units()
    job = partial(_chain, plain, n_draws)
    if executor is None:
        with track(progress, "Sampling") as report:
            chains = _on_threads(job, n_chains, rng, report)
    else:
        chains = independent_runs(
            job, n_chains, rng=rng, executor=executor, progress=progress, task="Sampling"
        )
    draws = {name: np.concatenate([chain[name] for chain in chains]) for name in chains[0]}
    draws["log_likelihood"] += modelled.log_constant - plain.log_constant
    if "scales" in draws:
        draws["scales"] *= modelled.scales
    children, heights = draws.pop("children"), draws.pop("heights")
    hashes = clade_hashes(children)
    followed = {
        "log_likelihood": draws.pop("log_likelihood"),
        "height": heights[:, -1],
        "length": heights.sum(axis=1) + heights[:, -1],
        # Chains can agree on all of the above, and yet be stuck in different topologies.
        "shared_clades": np.isin(hashes, hashes[-1]).mean(axis=1),
    } | {name: values for name, values in draws.items() if values.ndim == 1}
    traces = {name: values.reshape(n_chains, n_draws) for name, values in followed.items()}
    # What cannot vary, such as the likelihood of no data, says nothing of mixing.
    moving = [
        trace for trace in traces.values() if np.ptp(trace) > 1e-9 * np.abs(trace).max() + 1e-9
    ]
    figures = np.stack(moving or [traces["height"]], axis=-1)
    return Posterior(
        modelled,
        "mcmc",
        children=children[:n_trees],
        heights=heights[:n_trees],
        weights=np.full(n_trees, 1 / n_trees),
        ess=min(float(effective_size(figures).min()), n_trees),
        traces=traces,
        rhat=float(split_rhat(figures).max()),
        parameters={name: values[:n_trees] for name, values in draws.items()},
    )


def _chain(
    modelled: ModelledTable, n_draws: int, rng: np.random.Generator, report: Report
) -> _Draws:
    n_warm_up = max(n_draws // 2, _FEWEST_WARM_UP)
    done = -n_warm_up

    def heed(_: float = 0.0) -> None:
        report((done + n_warm_up) / (n_draws + n_warm_up))

    target, point = _start(modelled, rng, heed)
    hamiltonian = None if modelled.is_given else Hamiltonian(target, point, heed)
    modelled, heights = target.unpack(point)
    state, draws = moves.make_state(modelled, target.children, heights), []
    work_each = _TYPICAL_PATH * (10 + width(state.messages))
    for done in range(-n_warm_up, n_draws):
        if hamiltonian:
            children, heights = moves.in_order(state)
            modelled, heights = hamiltonian.move(children, heights, rng, tune=done < 0)
            state = moves.make_state(modelled, children, heights)
        for part in slices(_MOVES_PER_ROW * modelled.n_rows, work_each):
            moves.move_subtrees(state, rng.random((part.stop - part.start, moves.N_UNIFORMS)))
            heed()
        if done >= 0:
            draws.append(_draw(modelled, state))
    return {name: np.array([draw[name] for draw in draws]) for name in draws[0]}


def _start(
    modelled: ModelledTable, rng: np.random.Generator, report: Report
) -> tuple[LogPosterior, Floats]:
    """A greedy tree on reweighted columns, so that chains begin apart but not far from the data."""
    weights = rng.exponential(size=modelled.n_columns)
    children, _ = rate1(modelled, weights=weights, report=report)
    target = LogPosterior(modelled, children, parts_to_learn(modelled, True))
    point = maximise(target, target.start, most_calls=20, tolerance=1.0, report=report)
    return target, point


def _draw(modelled: ModelledTable, state: moves.State) -> dict[str, Floats | Ints | float]:
    children, heights = moves.in_order(state)
    draw = {
        "children": children.astype(np.int32),
        "heights": heights,
        "log_likelihood": state.log_z[state.rows].sum() + modelled.log_constant,
    }
    if len(modelled.diffusing) and not modelled.brownian_given:
        draw |= {"scales": modelled.scales, "numeric_noise": modelled.numeric_noise}
    if len(modelled.rates) and not modelled.mutation_given:
        draw |= {"rates": modelled.rates, "categorical_noise": modelled.categorical_noise}
    return draw


def _on_threads(
    job: Callable[[np.random.Generator, Report], _Draws],
    count: int,
    rng: np.random.Generator,
    report: Report,
) -> list[_Draws]:
    """Run the chains side by side. An error or Ctrl-C here stops each at its next report."""
    stopped, lock = threading.Event(), threading.Lock()
    shares: dict[np.random.Generator, float] = {}

    def watched(stream: np.random.Generator, _: Report) -> _Draws:
        def heed(share: float) -> None:
            if stopped.is_set():
                raise CancelledError
            with lock:
                shares[stream] = share
                report(sum(shares.values()) / count)

        return job(stream, heed)

    with ThreadPoolExecutor(min(count, n_threads()), "baytree-chain") as threads:
        try:
            return independent_runs(watched, count, rng=rng, executor=threads)
        finally:
            stopped.set()
