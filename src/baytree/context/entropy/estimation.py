"""The entropy rate behind a fit: by the papers' method where it is asked for and holds up."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from baytree._core.errors import InputError, whole_number
from baytree._core.interrupts import interruptible
from baytree._core.progress import Progress, Report, track
from baytree._core.randomness import Seed, generator
from baytree._core.slicing import slices
from baytree._core.threads import n_threads, parallel_map
from baytree.context.entropy.drawn_chains import draw_rate
from baytree.context.entropy.result import EntropySummary
from baytree.context.entropy.visits import visited_rate
from baytree.data.symbols import GAP

if TYPE_CHECKING:
    from baytree.context.posterior import ContextPosterior

MAX_DRAWS = 1_000_000

_N_TRIALS = 32
_ROUNDING = 1e-9
_CELLS_PER_SLICE = 1 << 18
_CELLS_WORTH_THREADS = 1 << 9


def estimate_entropy(
    posterior: "ContextPosterior", draws: int, rng: Seed, progress: Progress
) -> EntropySummary:
    draws, rng = whole_number("draws", draws, least=1, most=MAX_DRAWS), generator(rng)
    model, n = posterior._model, posterior.n_observations
    ctw, seconds = abs(posterior.log_evidence) / n, posterior.read_options.get("spikes")
    with track(progress, "Estimating entropy") as report:
        report(0.0)
        if posterior.start == "context" and GAP not in model.index.text[1 : model.index.length]:
            with suppress(InputError):  # A drawn chain is too large to solve.
                if found := _of_drawn_chains(posterior, draws, ctw, rng, report):
                    return replace(found, seconds=seconds)
        rate = interruptible(partial(visited_rate, model), n)
        report(1.0)
    most = math.log(model.settings.n_symbols)
    centre = min(rate.centre, ctw, most)
    rates = rate._replace(centre=centre).draw(draws, rng).clip(0.0, most)
    return EntropySummary(rates, centre, ctw, min(rate.plug_in, centre), "visits", seconds=seconds)


def _of_drawn_chains(
    posterior: "ContextPosterior",
    draws: int,
    ctw: float,
    rng: "np.random.Generator",
    report: Report,
) -> EntropySummary | None:
    """None if the first few contradict the bounds, as when the prior outweighs the data."""
    seeds = rng.integers(2**63, size=max(draws, _N_TRIALS)).tolist()
    one = partial(draw_rate, posterior._model)
    found = list(map(one, seeds[:_N_TRIALS]))
    trials, sizes = np.array(found).T
    plug_in = abs(posterior.map_tree.max_log_likelihood) / posterior.n_observations
    # A sound posterior can centre a little below the plug-in, which is of one tree alone.
    spread = trials.std() + _ROUNDING
    if not plug_in - 2 * spread <= trials.mean() <= ctw + 3 * spread / math.sqrt(_N_TRIALS):
        return None
    run = parallel_map if sizes.mean() > _CELLS_WORTH_THREADS else map
    work = min(int(sizes.mean()) + _CELLS_WORTH_THREADS, _CELLS_PER_SLICE) // n_threads()
    for part in slices(draws, work, start=_N_TRIALS, budget=_CELLS_PER_SLICE, report=report):
        found += run(one, seeds[part])
    rates = np.array([rate for rate, _ in found[:draws]])
    return EntropySummary(rates, float(rates.mean()), ctw, plug_in, "stationary")
