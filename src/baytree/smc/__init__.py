"""Sequential Monte Carlo: weighted particles that follow a sequence of targets.

- `particle_filter`, `ParticleFilter`, `smooth`, `pmmh`: state-space models
- `temper`, `sequential`, `minimize`, `rare_event`: static problems
- `run`: any growing sequence of targets
"""

from typing import TYPE_CHECKING

from baytree._core.lazy import lazy_names

if TYPE_CHECKING:
    from baytree.smc.checks import MixingWarning
    from baytree.smc.filters.backward_sampling import SmoothedPaths, smooth
    from baytree.smc.filters.compiled import CompiledModel
    from baytree.smc.filters.filtering import FilteredStates, ParticleFilter, particle_filter
    from baytree.smc.filters.particle_mcmc import ParameterChains, pmmh
    from baytree.smc.filters.paths import FuturePaths
    from baytree.smc.filters.state_space import StateSpaceModel
    from baytree.smc.growing import run
    from baytree.smc.population import Population, Trace
    from baytree.smc.resampling import resample
    from baytree.smc.static.annealing import Minimum, minimize
    from baytree.smc.static.batches import SequentialPosterior, sequential
    from baytree.smc.static.splitting import RareEvent, rare_event
    from baytree.smc.static.tempering import temper

__all__ = [
    "CompiledModel",
    "FilteredStates",
    "FuturePaths",
    "Minimum",
    "MixingWarning",
    "ParameterChains",
    "ParticleFilter",
    "Population",
    "RareEvent",
    "SequentialPosterior",
    "SmoothedPaths",
    "StateSpaceModel",
    "Trace",
    "minimize",
    "particle_filter",
    "pmmh",
    "rare_event",
    "resample",
    "run",
    "sequential",
    "smooth",
    "temper",
]
__getattr__, __dir__ = lazy_names(
    __name__,
    __all__,
    CompiledModel="filters.compiled",
    FilteredStates="filters.filtering",
    FuturePaths="filters.paths",
    Minimum="static.annealing",
    MixingWarning="checks",
    ParameterChains="filters.particle_mcmc",
    ParticleFilter="filters.filtering",
    Population="population",
    RareEvent="static.splitting",
    SequentialPosterior="static.batches",
    SmoothedPaths="filters.backward_sampling",
    StateSpaceModel="filters.state_space",
    Trace="population",
    minimize="static.annealing",
    particle_filter="filters.filtering",
    pmmh="filters.particle_mcmc",
    rare_event="static.splitting",
    resample="resampling",
    run="growing",
    sequential="static.batches",
    smooth="filters.backward_sampling",
    temper="static.tempering",
)
