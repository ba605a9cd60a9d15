"""Long statistical checks of the context-tree posterior. The tests hold quick versions."""

import math

import numpy as np

from baytree import context
from benchmarks.harness import case, shared_path
from tests.oracles.context import Oracle, chi_square_p_value, prior_chain, spike_train


def verdict(p_value):
    return {"p": f"{p_value:.3f}", "Passed": "yes" if p_value > 0.001 else "**no**"}


@case
def samplers():
    """Chi-square tests against the posterior of every tree. Chains are thinned by 500."""
    rng = np.random.default_rng(0)
    for m, depth, beta in [(2, 4, 0.5), (3, 3, 0.6)]:
        sequence = context.Chain(prior_chain(rng, m, 2, 0.2), range(m)).simulate(25, rng=rng)
        wanted = Oracle([sequence.tolist()], m, depth, beta).enumerate()[1]
        posterior = context.fit(sequence, depth, beta=beta, alphabet=range(m))
        for name, trees in [
            ("exact", posterior.sample(30_000, rng=rng)),
            ("grow and prune", posterior.mcmc(10**6, rng=rng)[::500]),
            ("with jumps", posterior.mcmc(10**6, jump=0.5, rng=rng)[::500]),
        ]:
            p_value = chi_square_p_value([tree.leaves for tree in trees], wanted)
            yield {"Sampler": name, "Trees": len(wanted), "Draws": len(trees)} | verdict(p_value)


@case
def entropy_coverage():
    """How often the 95% interval holds the entropy rate of a chain drawn from the prior."""
    from scipy.stats import binomtest

    rng, n_chains = np.random.default_rng(0), 300
    for m, depth, n in [(2, 5, 300), (3, 3, 1000)]:
        covered = 0
        for _ in range(n_chains):
            chain = context.Chain(prior_chain(rng, m, depth, 1 - 2 ** (1 - m)), range(m))
            past = rng.integers(m, size=depth)
            sequence = np.append(past, chain.simulate(n, history=past, rng=rng))
            posterior = context.fit(sequence, depth, alphabet=range(m), start="context")
            low, high = posterior.entropy(400, rng=rng).interval(0.95)
            covered += low <= chain.entropy_rate() <= high
        found = {"m": m, "D": depth, "n": n, "Covered": f"{covered} of {n_chains}"}
        yield found | verdict(binomtest(covered, n_chains, 0.95).pvalue)


@case
def dead_time():
    """Spike trains with a dead time of 45 steps, fitted with no option given."""
    for seed in range(3):
        posterior = context.fit(spike_train(np.random.default_rng(seed), 10**6))
        memory = posterior.memory_length()
        yield {
            "Seed": seed,
            "Depth chosen": posterior.depth,
            "MAP depth": posterior.map_tree.depth,
            "Likeliest memory": f"{memory.argmax()} (probability {memory.max():.2f})",
        }


@case
def priors_on_text():
    """The code length of alice29.txt, not counting the few bytes that would state the priors."""
    text = shared_path("data", "sequences", "alice29.txt").read_text("utf-8")
    for beta, concentration in [(None, 0.5), ("auto", 0.5), (None, "auto"), ("auto", "auto")]:
        posterior = context.fit(text, beta=beta, concentration=concentration)
        yield {
            "beta": f"auto: {posterior.beta:.3f}" if beta else "default",
            "concentration": f"auto: {posterior.concentration:.4f}"
            if concentration != 0.5
            else 0.5,
            "Depth": posterior.depth,
            "Bits a character": f"{-posterior.log_evidence / len(text) / math.log(2):.3f}",
        }
