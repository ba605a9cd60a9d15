"""Calls of the user's function for equal error, against nautilus and OpenTURNS."""

import time

import numpy as np

from benchmarks.harness import SkipCase, case, shared_path
from tests.oracles import evidences

NAUTILUS_RUNS = 2  # Each takes a minute or more.
RUNS = 30


def nautilus(problem, seed):
    """Its defaults, with the exploration discarded as its manual advises for an unbiased result."""
    from nautilus import Sampler

    widths = [np.size(law.median()) for law in problem.prior]

    def from_cube(cube):
        parts = np.split(cube, np.cumsum(widths)[:-1], axis=-1)
        return np.hstack([law.ppf(part) for law, part in zip(problem.prior, parts, strict=True)])

    sampler = Sampler(from_cube, problem.function, sum(widths), vectorized=True, seed=seed)
    sampler.run(discard_exploration=True)
    return sampler.log_z, sampler.n_eff**-0.5, sampler.n_like


def subset_sampling(problem, seed):
    """OpenTURNS' defaults, with 10,000 points at each level."""
    import openturns as ot

    ot.RandomGenerator.SetSeed(seed)
    score = ot.PythonFunction(2, 1, func_sample=lambda x: problem.function(np.array(x))[:, None])
    output = ot.CompositeRandomVector(score, ot.RandomVector(ot.Normal(2)))
    sampler = ot.SubsetSampling(ot.ThresholdEvent(output, ot.Greater(), problem.threshold))
    sampler.setBlockSize(1000)
    sampler.setMaximumOuterSampling(10)
    sampler.run()
    result = sampler.getResult()
    estimate = np.log(result.getProbabilityEstimate())
    return estimate, result.getCoefficientOfVariation(), score.getEvaluationCallsNumber()


def ours(problem, seed, **options):
    result = problem.solve(rng=seed, **options)
    return result.log_evidence, result.log_evidence_error, result.n_calls


def measure(name, problem, sampler, solve, n_runs, **options):
    started = time.process_time()
    logs, errors, calls = np.transpose([solve(problem, s, **options) for s in range(n_runs)])
    error = np.sqrt(np.mean((logs - problem.truth) ** 2))
    return {
        "Problem": name,
        "Sampler": sampler,
        "Runs": n_runs,
        "Calls": f"{calls.mean():,.0f}",
        "RMS error": f"{error:.4f}",
        "Reported error": f"{errors.mean():.4f}",
        "CPU time": f"{(time.process_time() - started) / n_runs:.2f} s",
    }


def _compare(name, problem, peer, solve, n_runs):
    yield measure(name, problem, peer, solve, n_runs)
    ours(problem, 0, n_particles=100)  # Compiles.
    yield measure(name, problem, "baytree", ours, RUNS)
    yield measure(name, problem, "baytree, 500 particles", ours, RUNS, n_particles=500)


@case
def radiata_pine():
    path = shared_path("data", "tables", "radiata_pine.csv")
    if not path.exists():
        raise SkipCase(f"{path} is needed: the strength and density of Williams' 42 specimens")
    problem = evidences.pine(*np.loadtxt(path, delimiter=",", skiprows=1, unpack=True))
    yield from _compare("Radiata pine", problem, "nautilus", nautilus, NAUTILUS_RUNS)


@case
def eight_schools():
    problem = evidences.eight_schools()
    yield from _compare("Eight schools", problem, "nautilus", nautilus, NAUTILUS_RUNS)


@case
def rare_events():
    for name in ("Four branches", "Parabola"):
        yield from _compare(name, evidences.TUNED_ON[name](), "OpenTURNS", subset_sampling, RUNS)
