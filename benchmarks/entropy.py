"""Entropy rates and comparisons of groups, and the stationary law against SciPy's solvers."""

from functools import partial
from unittest import mock

import numpy as np

from baytree import context, io
from baytree.context.entropy import chain_rate, stationary
from benchmarks.harness import best_times, case, duration, shared_path
from tests.oracles.context import spike_train


def shared_sequences(name, **options):
    return io.read_sequences(shared_path("data", "sequences", name), **options)


def drawn_flows(sequence, depth):
    """The first-order chain behind one posterior draw."""
    posterior = context.fit(sequence, depth, start="context")
    with mock.patch.object(chain_rate, "stationary_law", wraps=stationary.stationary_law) as spy:
        posterior.entropy_rate(1, rng=0)
    return spy.call_args.args[0]


@case
def stationary_law():
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import eigs

    for name, sequence, depth in [
        ("Spike train, n=10^6, D=100", spike_train(np.random.default_rng(0), 10**6), 100),
        ("E. coli, D=10", shared_sequences("NC_008253.fna.gz"), 10),
        ("alice29.txt, D=4", shared_sequences("alice29.txt", format="characters"), 4),
    ]:
        flows = drawn_flows(sequence, depth)
        size, solve = len(flows.start) - 1, partial(stationary.stationary_law, flows, 1e-7)
        moves = csr_array((flows.chance, flows.target, flows.start), shape=(size, size))
        ours, arpack, direct = best_times(
            solve,
            partial(eigs, moves.T, 1, which="LR", v0=np.ones(size), tol=1e-8),
            partial(stationary._solve_sparse, flows, int(solve().argmax())),
            seconds=0.2,
        )
        yield {
            "Chain drawn from the fit of": name,
            "Transitions": f"{len(flows.chance):,}",
            "baytree": duration(ours),
            "SciPy's `eigs`": duration(arpack),
            "SciPy's `spsolve`": duration(direct),
        }


@case
def estimates():
    spikes = spike_train(np.random.default_rng(0), 10**6)
    for name, data, options in [
        ("pewee.txt", shared_sequences("pewee.txt"), {}),
        ("alice29.txt", shared_sequences("alice29.txt", format="characters"), {}),
        ("E. coli", shared_sequences("NC_008253.fna.gz"), {}),
        ("Spike train, n=10^6", spikes, {}),
        ("The same, the papers' 1,000 draws at D=100", spikes, {"depth": 100, "start": "context"}),
    ]:
        fit = partial(context.fit, data, **options)
        fitting, ours = best_times(fit, partial(fit().entropy, rng=0), seconds=0.3)
        yield {"Data": name, "`entropy`": duration(ours), "The fit before it": duration(fitting)}


@case
def comparisons():
    genome = shared_sequences("NC_008253.fna.gz").codes
    for name, rows in [
        (
            "mvad, 712 sequences of 72",
            shared_sequences("mvad.csv", columns="15-86").codes.reshape(-1, 72),
        ),
        ("50,000 reads of 20 bases", genome[: 10**6].reshape(-1, 20)),
        ("The halves of E. coli", genome.reshape(2, -1)),
    ]:
        ours, fitting = best_times(
            partial(context.compare, rows[::2], rows[1::2], rng=0),
            partial(context.fit, sequences=rows),
            seconds=0.3,
        )
        yield {"Groups": name, "`compare`": duration(ours), "One fit of both": duration(fitting)}
