"""`sample`: a table in, a posterior over coalescent trees out."""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from baytree._core.errors import InputError, one_of, whole_number
from baytree._core.limits import check_limit
from baytree._core.progress import Progress
from baytree._core.randomness import Seed, generator
from baytree.coalescent.columns.weights import Weights
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.model.preparation import prepare
from baytree.coalescent.model.processes import Model
from baytree.coalescent.sampling.posterior import (
    MOST_COLUMNS_FOR_SMC,
    Posterior,
    columns_for_smc,
    too_wide_for_smc,
)
from baytree.smc.checks import ZeroWeightsError, room_for, run_count

METHODS = ("auto", "priorprior", "priorpost", "postpost", "mcmc")

MOST_ROWS_SMC = 2_000
"""For PriorPost and PostPost, where one particle costs n^3."""

MOST_ROWS_SAMPLED = 10_000
"""For MCMC and PriorPrior. A consensus holds a number for every pair of rows."""

MOST_DRAWS = 100_000
"""The default budget of MCMC, over all chains. Each draw tries every subtree in several places."""

_FEWEST_DRAWS, _WORK_BUDGET = 1000, 8e9
_MOST_ROWS_FOR_AUTO_SMC = 32
_PARTICLES, _CHAINS = 2000, 4


def sample(
    data: Any,
    *,
    method: str = "auto",
    model: Model = None,
    transform: str | None = "auto",
    weights: Weights = None,
    scale: str = "columns",
    categorical: Any = None,
    label: Any = None,
    ignore: Any = None,
    n_particles: int | None = None,
    max_draws: int | None = None,
    n_runs: int | None = None,
    rng: Seed = 0,
    executor: Executor | None = None,
    progress: Progress = False,
) -> Posterior:
    """Sample the posterior over trees of a table's rows, under Kingman's coalescent.

    Parameters
    ----------
    data, model, transform, weights, scale, categorical, label, ignore
        As in `fit`. MCMC samples the variances, rates and noise of a model that is not given, and
        counts correlated columns for less. SMC holds the model at its defaults, so that its
        evidence is that of one fixed model.
    method
        "priorprior", "priorpost" and "postpost" are the SMC proposals of Teh, Daumé and Roy, which
        also estimate the evidence. They collapse past a few dozen rows and refuse more than about
        20 columns, where "mcmc" still works.
        "auto" runs PostPost on up to 32 rows and about 20 columns, and reports its evidence. It
        keeps those trees if the model is given and they have not collapsed, or else takes MCMC's.
    n_particles
        Trees in all; SMC rounds it up to a multiple of `n_runs`. By default SMC has 2,000, or
        fewer on a large table, and MCMC runs until it has converged.
    max_draws
        Where MCMC gives up, over all chains: 100,000 by default, and fewer past about 500 rows.
        A sample that has not mixed gives no support; see `Posterior.converged`.
    n_runs
        Independent SMC runs (1 by default) or MCMC chains (4).
    rng, executor
        The seed, and where the runs take place. The result depends on the seed alone.
    progress
        True for a bar, or a function of the task's name and the share done.

    Examples
    --------
    >>> from baytree import coalescent
    >>> rows = [[0.0, 0.1], [0.2, 0.0], [5.0, 5.2], [5.1, 4.9], [4.9, 5.0]]
    >>> post = coalescent.sample(rows)
    >>> post.support([0, 1]) > 0.9, post.support([1, 2]) < 0.01
    (True, True)
    >>> post.consensus().cut(2).tolist()
    [0, 0, 1, 1, 1]
    """
    one_of("method", method, METHODS)
    n_trees = None if n_particles is None else whole_number("n_particles", n_particles, least=1)
    n_runs, random = None if n_runs is None else run_count(n_runs), generator(rng)
    budget = None if max_draws is None else whole_number("max_draws", max_draws, least=1)
    if budget and (n_trees or method not in ("auto", "mcmc")):
        raise InputError("max_draws is for MCMC that runs until it converges, with no n_particles")
    modelled = prepare(
        data,
        model=model,
        transform=transform,
        weights=weights,
        scale=scale,
        categorical=categorical,
        label=label,
        ignore=ignore,
    )
    check_limit(
        modelled.n_rows, MOST_ROWS_SAMPLED, "rows to sample", "use fit, or some of the rows"
    )
    options = {"rng": random, "executor": executor, "progress": progress}
    by_smc = partial(_by_smc, modelled, n_trees, n_runs, options)
    by_mcmc = partial(_by_mcmc, modelled, n_trees, n_runs, options, budget=budget)
    if method == "auto":
        return _by_either(modelled, by_smc, by_mcmc)
    return by_mcmc() if method == "mcmc" else by_smc(method)


def _by_either(
    modelled: ModelledTable, by_smc: Callable[[str], Posterior], by_mcmc: Callable[[], Posterior]
) -> Posterior:
    smc = None
    if modelled.n_rows <= _MOST_ROWS_FOR_AUTO_SMC and not too_wide_for_smc(modelled):
        with suppress(ZeroWeightsError):
            smc = by_smc("postpost")
    # SMC cannot learn the noise, and would take chance likenesses between rows for clades.
    if smc is not None and smc.converged and modelled.is_given:
        return smc
    mcmc = by_mcmc()
    if smc is None:
        return mcmc
    return replace(mcmc, log_evidence=smc.log_evidence, log_evidence_error=smc.log_evidence_error)


def _by_smc(
    modelled: ModelledTable,
    n_trees: int | None,
    n_runs: int | None,
    options: dict[str, Any],
    method: str,
) -> Posterior:
    from baytree.coalescent.sampling.particles import numbers_needed, run_smc

    check_limit(
        columns_for_smc(modelled),
        MOST_COLUMNS_FOR_SMC,
        f"columns for {method!r} (a categorical one counts once for every two bits)",
        "use method='mcmc'",
    )
    n_rows, n_runs = modelled.n_rows, n_runs or 1
    n_trees = n_trees or min(max(_PARTICLES * 50**2 // n_rows**2, 20), _PARTICLES)
    each = -(-n_trees // n_runs)
    room_for(
        numbers_needed(modelled, method, each) + _stored(modelled, each * n_runs),
        f"{n_trees:,} particles of {n_rows:,} rows",
        "use method='mcmc', or fewer particles",
    )
    if method != "priorprior":
        check_limit(n_rows, MOST_ROWS_SMC, f"rows for {method!r}", "use method='mcmc'")
    return run_smc(modelled, method, each, n_runs, **options)


def _by_mcmc(
    modelled: ModelledTable,
    n_trees: int | None,
    n_chains: int | None,
    options: dict[str, Any],
    *,
    budget: int | None,
) -> Posterior:
    from baytree.coalescent.sampling.mcmc import MOST_TREES_HELD, run_mcmc

    budget = budget or default_budget(modelled)
    n_held = n_trees or min(budget, MOST_TREES_HELD)
    what = f"{n_held:,} draws of {modelled.n_rows:,} rows"
    room_for(_stored(modelled, n_held), what, "use fewer draws")
    n_chains = min(n_chains or _CHAINS, n_held)
    return run_mcmc(modelled, n_chains, n_trees=n_trees, budget=budget, **options)


def default_budget(modelled: ModelledTable) -> int:
    """`MOST_DRAWS`, or on a larger table as many as take about the same time."""
    n_rows = modelled.n_rows
    work = n_rows * (100 + len(modelled.diffusing) + len(modelled.equilibrium) / 2 + n_rows / 30)
    return int(min(max(round(_WORK_BUDGET / work, -3), _FEWEST_DRAWS), MOST_DRAWS))


def _stored(modelled: ModelledTable, n_trees: int) -> int:
    """Numbers for the trees themselves, and for working out their summaries."""
    return n_trees * (8 * modelled.n_rows + modelled.n_columns)
