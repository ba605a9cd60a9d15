"""A small result of every kind, for the tests that all results must pass."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import stats

from baytree import bp, coalescent, context, smc

SONG = "aab" * 60 + "abb" * 60
WAVE = np.sin(np.arange(150) / 3) + np.random.default_rng(0).normal(0, 0.1, 150)
COIN = np.random.default_rng(0).integers(2, size=400)
ROWS = [[1.0, "a"], [1.2, "a"], [None, "a"], [5.0, "b"], [5.1, None], [5.3, "b"]]
WALK = smc.StateSpaceModel(
    initial=lambda n, rng: rng.normal(size=n),
    transition=lambda t, x, rng: x + rng.normal(size=len(x)),
    log_likelihood=lambda t, x, y: -((x - y) ** 2),
    log_transition=lambda t, before, x: stats.norm.logpdf(x - before),
)
HMM = [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], np.column_stack([WAVE, -WAVE])


def factor_posterior():
    tree = bp.FactorTree()
    tree.add_variable("rain", ["no", "yes"])
    tree.add_factor(["rain"], [0.8, 0.2])
    return tree.infer()


def square(x):
    return (x**2).sum(axis=1)


RESULTS = {
    "tree": lambda: context.fit(SONG),
    "given": lambda: context.fit(SONG, given={"x": SONG[1:] + "a"}, period=3),
    "given's tree": lambda: RESULTS["given"]().map_tree,
    "given's predictor": lambda: RESULTS["given"]().predictor(),
    "no memory": lambda: context.fit("a"),
    "scores": lambda: context.fit(SONG).score(["aab", "abc", ""]),
    "predictor": lambda: context.fit(sequences=[SONG, "ab"], ends=True).predictor(),
    "backoff": lambda: context.fit(SONG, backoff=True),
    "backoff predictor": lambda: context.fit(SONG, backoff=True).predictor(),
    "sharded": lambda: context.fit(SONG, 4, executor=ThreadPoolExecutor(1))._shards,
    "chain": lambda: context.Chain({"0": [0.9, 0.1], "1": [0.5, 0.5]}),
    "mcmc": lambda: context.fit(SONG).mcmc(50, rng=0),
    "entropy": lambda: context.fit(SONG).entropy(20, rng=0),
    "changes": lambda: context.changepoints(SONG, n_changes=1),
    "autoregression": lambda: context.autoregress(WAVE, thresholds=0),
    "regression tree": lambda: context.autoregress(WAVE, thresholds=0).map_tree,
    "dendrogram": lambda: coalescent.fit(ROWS),
    "two rows": lambda: coalescent.fit([[0.0], [1.0]]),
    "bhc": lambda: coalescent.bhc(ROWS),
    "gaps": lambda: coalescent.fit(ROWS).missing_cells(),
    "placement": lambda: coalescent.fit(ROWS).place([[1.1, "a"]]),
    "support": lambda: coalescent.sample(ROWS),
    "filter": lambda: smc.particle_filter(WALK, WAVE, n_particles=50, rng=0),
    "temper": lambda: smc.temper(stats.norm(), lambda x: -square(x), rng=0),
    "rare event": lambda: smc.rare_event(stats.norm(), square, 9, rng=0),
    "minimum": lambda: smc.minimize(square, stats.norm(), rng=0),
    "pmmh": lambda: smc.ParameterChains(
        WAVE.reshape(3, 25, 2), WAVE[:75].reshape(3, 25), np.ones(3)
    ),
    "hmm": lambda: bp.forward_backward(*HMM),
    "viterbi": lambda: bp.viterbi(*HMM),
    "marginals": lambda: bp.tree_marginals([-1, 0], np.ones((2, 2)), np.eye(2)),
    "factors": factor_posterior,
    "comparison": lambda: context.compare("aab" * 60, "abb" * 60, shuffles=99, rng=0),
    "no difference": lambda: context.compare(SONG, SONG, shuffles=99, rng=0),
    "influence": lambda: context.directed_information(COIN[2:], COIN[:-2], rng=0),
    "no influence": lambda: context.influence_matrix([COIN[:200], COIN[200:]], rng=0),
    "influences": lambda: context.influence_matrix({"$a$": COIN[2:], "b": COIN[:-2]}, rng=0),
    "records": lambda: context.changepoints(
        sequences={"x": "ab" * 40 + "ccd" * 30, "y": "ab" * 30}, draws=5, rng=0
    ),
    "best tree": lambda: context.fit(SONG).map_tree,
    "forecast": lambda: context.autoregress(WAVE, thresholds=0).predict(3, rng=0),
    "filter's forecast": lambda: RESULTS["filter"]().forecast(WALK, 3, rng=0),
    "smoother": lambda: smc.smooth(WALK, WAVE[:9], n_particles=50, rng=0),
    "batches": lambda: smc.sequential(stats.norm(), lambda x, y: -square(x - y), [0, 1], rng=0),
}
