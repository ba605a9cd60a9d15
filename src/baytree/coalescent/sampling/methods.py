"""`sample`: a table in, a posterior over coalescent trees out."""

from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from typing import Any

from baytree._core.errors import one_of, whole_number
from baytree._core.limits import check_limit
from baytree._core.progress import Progress
from baytree._core.randomness import Seed, generator
from baytree.coalescent.columns.weights import Weights
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.model.preparation import prepare
from baytree.coalescent.model.processes import Model
from baytree.coalescent.sampling.posterior import Posterior, too_wide_for_smc
from baytree.smc.checks import ZeroWeightsError, room_for, run_count

METHODS = ("auto", "priorprior", "priorpost", "postpost", "mcmc")

MOST_ROWS_SMC = 2_000
"""For PriorPost and PostPost, where one particle costs n^3."""

MOST_ROWS_SAMPLED = 10_000
"""For MCMC and PriorPrior. A consensus holds a number for every pair of rows."""

_MOST_ROWS_FOR_AUTO_SMC = 32
_PARTICLES, _DRAWS, _CHAINS = 2000, 1000, 4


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
    n_runs: int | None = None,
    rng: Seed = 0,
    executor: Executor | None = None,
    progress: Progress = False,
) -> Posterior:
    """Sample the posterior over trees of a table's rows, under Kingman's coalescent.

    Parameters
    ----------
    data, model, transform, weights, scale, categorical, label, ignore
        As in `fit`. MCMC samples the variances, rates and noise of a model that is not given. SMC
        holds them at their defaults, so that its evidence is that of one fixed model.
    method
        "priorprior", "priorpost" and "postpost" are the SMC proposals of Teh, Daumé and Roy, which
        also estimate the evidence. They collapse past a few dozen rows, where "mcmc" still works.
        "auto" runs PostPost on up to 32 rows and about 20 columns, and reports its evidence. It
        keeps those trees if the model is given and they have not collapsed, or else takes MCMC's.
    n_particles
        Trees in all; SMC rounds it up to a multiple of `n_runs`. By default 2,000 particles or
        1,000 draws, and fewer of either on a large table.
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
    if method == "auto":
        return _by_either(modelled, n_trees, n_runs, options)
    if method == "mcmc":
        return _by_mcmc(modelled, n_trees, n_runs, options)
    return _by_smc(modelled, method, n_trees, n_runs, options)


def _by_either(
    modelled: ModelledTable, n_trees: int | None, n_runs: int | None, options: dict[str, Any]
) -> Posterior:
    smc = None
    if modelled.n_rows <= _MOST_ROWS_FOR_AUTO_SMC and not too_wide_for_smc(modelled):
        with suppress(ZeroWeightsError):
            smc = _by_smc(modelled, "postpost", n_trees, n_runs, options)
    # SMC cannot learn the noise, and would take chance likenesses between rows for clades.
    if smc is not None and smc.converged and modelled.is_given:
        return smc
    mcmc = _by_mcmc(modelled, n_trees, n_runs, options)
    if smc is None:
        return mcmc
    return replace(mcmc, log_evidence=smc.log_evidence, log_evidence_error=smc.log_evidence_error)


def _by_smc(
    modelled: ModelledTable,
    method: str,
    n_trees: int | None,
    n_runs: int | None,
    options: dict[str, Any],
) -> Posterior:
    from baytree.coalescent.sampling.particles import numbers_needed, run_smc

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
    modelled: ModelledTable, n_trees: int | None, n_chains: int | None, options: dict[str, Any]
) -> Posterior:
    from baytree.coalescent.sampling.chains import run_mcmc

    n_rows = modelled.n_rows
    n_trees = n_trees or min(max(_DRAWS * 200 // n_rows, 200), _DRAWS)
    room_for(_stored(modelled, n_trees), f"{n_trees:,} draws of {n_rows:,} rows", "use fewer draws")
    return run_mcmc(modelled, n_trees, min(n_chains or _CHAINS, n_trees), **options)


def _stored(modelled: ModelledTable, n_trees: int) -> int:
    """Numbers for the trees themselves, and for working out their summaries."""
    return n_trees * (8 * modelled.n_rows + modelled.n_columns)
