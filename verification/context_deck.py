"""The experiments of Kontoyiannis, Panotopoulou and Skoularidou's slides (ITW 2012).

They use the papers' convention: the first D symbols are context only.
"""

import numpy as np

from baytree import context
from benchmarks.harness import case

# The 13-leaf, 5th-order chain of Kontoyiannis et al. Leaves start with the most recent symbol.
TERNARY = {
    "1": [0.4, 0.4, 0.2],
    "2": [0.2, 0.4, 0.4],
    "00": [0.4, 0.2, 0.4],
    "01": [0.3, 0.6, 0.1],
    "022": [0.5, 0.3, 0.2],
    "0212": [0.1, 0.3, 0.6],
    "0211": [0.05, 0.25, 0.7],
    "0210": [0.35, 0.55, 0.1],
    "0202": [0.1, 0.2, 0.7],
    "0201": [0.8, 0.05, 0.15],
    "02002": [0.7, 0.2, 0.1],
    "02001": [0.1, 0.1, 0.8],
    "02000": [0.3, 0.45, 0.25],
}


def fit(chain, n, depth, seed=0):
    sequence = chain.simulate(n + depth, rng=seed)
    return context.fit(sequence, depth, alphabet=chain.alphabet, start="context")


def describe(tree, chain):
    return {
        "Leaves": tree.n_leaves,
        "Depth": tree.depth,
        "Prior": f"{np.exp(tree.log_prior):.3g}",
        "Posterior": f"{tree.posterior:.4g}",
        "Is the true tree": "yes" if set(tree.leaves) == set(chain.leaves) else "no",
    }


def best_trees(chain, n, depth, k):
    for rank, tree in enumerate(fit(chain, n, depth).top(k), 1):
        yield {"Rank": rank} | describe(tree, chain)


@case
def independent_bits():
    """Bern(1/20), n=50,000, D=15, k=5."""
    yield from best_trees(context.Chain({"": [0.95, 0.05]}), 50_000, 15, 5)


@case
def ternary_by_depth():
    """The MAP tree of the ternary chain at n=80,000, for D = 1, 2, 3, ..."""
    chain = context.Chain(TERNARY)
    for each in fit(chain, 80_000, 10).by_depth()[1:]:
        evidence = {"D": each.depth, "Log evidence": f"{each.log_evidence:.2f}"}
        yield evidence | describe(each.map_tree, chain)


@case
def ternary_top_five():
    """The same chain at n=25,000, D=12, k=5."""
    yield from best_trees(context.Chain(TERNARY), 25_000, 12, 5)


@case
def ternary_recovery():
    """One sample can mislead, so count how often the true tree comes first, or in the top five."""
    chain, n_runs = context.Chain(TERNARY), 200
    for n in (25_000, 80_000):
        runs = [fit(chain, n, 12, seed).top(5) for seed in range(n_runs)]
        found = np.array([[set(tree.leaves) == set(chain.leaves) for tree in top] for top in runs])
        yield {"n": n, "Runs": n_runs, "MAP": found[:, 0].sum(), "In the top five": found.sum()}


@case
def eight_symbols():
    """A 2nd-order chain on 8 symbols, n=40,000, D=5, k=3. Symbols 0, 3 and 6 look further back."""
    leaves = [(a, b) for a in (0, 3, 6) for b in range(8)] + [(a,) for a in (1, 2, 4, 5, 7)]
    laws = np.random.default_rng(0).dirichlet(np.ones(8), len(leaves))
    yield from best_trees(context.Chain(dict(zip(leaves, laws, strict=True))), 40_000, 5, 3)
