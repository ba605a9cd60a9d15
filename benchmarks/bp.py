"""Belief propagation against hmmlearn and pyAgrum."""

import gzip
import tempfile
from pathlib import Path

import numpy as np

from baytree import bp
from baytree.io import read_network
from benchmarks.harness import best_times, case, faster, shared_path, within


def random_chain(n_steps, n_states, seed=0):
    rng = np.random.default_rng(seed)
    laws = rng.dirichlet(np.ones(n_states), n_states + 1)
    return laws[0], laws[1:], rng.normal(size=(n_steps, n_states))


def hmmlearn_model(initial, transition, implementation="scaling"):
    """A model whose observations are their own log likelihoods, so that both sides do one job."""
    from hmmlearn.base import BaseHMM

    class GivenLikelihoods(BaseHMM):
        def _compute_log_likelihood(self, log_likelihoods):
            return log_likelihoods

    model = GivenLikelihoods(len(initial), implementation=implementation)
    model.startprob_, model.transmat_ = initial, transition
    return model


def random_tree(n, n_states, seed=0):
    """A Bayesian network in which each node hangs from a random earlier one."""
    rng = np.random.default_rng(seed)
    parent = (rng.random(n) * np.arange(n)).astype(int)
    parent[0] = -1
    edges = rng.dirichlet(np.ones(n_states), (n, n_states))
    nodes = np.ones((n, n_states))
    nodes[0] = edges[0, 0]
    return parent, nodes, edges


def pyagrum_marginals(parent, edges, evidence):
    """A function that gives all marginals, from a network that is built beforehand."""
    import pyagrum

    network = pyagrum.BayesNet()
    for node, above in enumerate(parent.tolist()):
        network.add(f"x{node}", edges.shape[1])
        if above >= 0:
            network.addArc(above, node)
        network.cpt(node).fillWith((edges[node] if above >= 0 else edges[0, 0]).ravel().tolist())

    def marginals():
        inference = pyagrum.LazyPropagation(network)
        for node, state in evidence.items():
            inference.addEvidence(node, state)
        inference.makeInference()
        return [inference.posterior(node) for node in range(len(parent))]

    return marginals


def factor_tree(parent, edges):
    tree = bp.FactorTree()
    for node, above in enumerate(parent.tolist()):
        tree.add_variable(node, edges.shape[1])
        if above < 0:
            tree.add_factor(node, edges[node, 0])
        else:
            tree.add_factor([above, node], edges[node])
    return tree


def _forward_backward(n_steps, n_states, target):
    chain = random_chain(n_steps, n_states)
    peer = hmmlearn_model(*chain[:2])
    assert np.allclose(bp.forward_backward(*chain).smoothed, peer.score_samples(chain[2])[1])
    ours, theirs = best_times(
        lambda: bp.forward_backward(*chain), lambda: peer.score_samples(chain[2])
    )
    work = f"Forward-backward, T={n_steps:,}, K={n_states}"
    return faster(work, ours, "hmmlearn, scaling", theirs, target)


@case
def forward_backward():
    yield _forward_backward(10**6, 4, 2)
    yield _forward_backward(10**5, 32, 4)


@case
def trees():
    parent, nodes, edges = random_tree(1000, 4)
    evidence = dict.fromkeys(range(900, 1000), 1)
    nodes[900:] = np.eye(4)[1]
    peer, named = pyagrum_marginals(parent, edges, evidence), factor_tree(parent, edges)
    expected = [law.toarray() for law in peer()]
    assert np.allclose(bp.tree_marginals(parent, nodes, edges).marginals, expected)
    arrays, by_name, theirs = best_times(
        lambda: bp.tree_marginals(parent, nodes, edges),
        lambda: named.infer(evidence).marginals,
        peer,
    )
    work = "All marginals, 1,000 nodes, K=4, 100 observed"
    yield faster(work, arrays, "pyAgrum", theirs, 100)
    yield faster("The same, from a `FactorTree`", by_name, "pyAgrum", theirs, 100)
    large = random_tree(10**6, 4)
    (seconds,) = best_times(lambda: bp.tree_marginals(*large))
    yield within(
        "All marginals, 10^6 nodes", seconds, "1,000 x the time of 1,000", 1000 * arrays, 2
    )


def _network(path):
    import pyagrum

    with tempfile.TemporaryDirectory() as folder:
        (plain := Path(folder, "network.bif")).write_bytes(gzip.decompress(path.read_bytes()))
        network = read_network(plain)
    # Built from our tables, since pyAgrum's own reader refuses some of these states' names.
    peer = pyagrum.BayesNet()
    for name, states in network.variables.items():
        peer.add(name, len(states))
    for (*parents, child), log_table in network._factors:
        for parent in reversed(parents):
            peer.addArc(parent, child)
        peer.cpt(child).fillWith(np.exp(log_table).ravel().tolist())
    names, rng = list(network.variables), np.random.default_rng(0)
    cases = network.infer().sample(4, rng=rng)
    seen = [rng.choice(names, max(1, len(names) // 10), replace=False).tolist() for _ in range(4)]
    findings = [{name: cases[name][at] for name in some} for at, some in enumerate(seen)]
    numbered = [{v: network.variables[v].index(s) for v, s in each.items()} for each in findings]
    engine = pyagrum.LazyPropagation(peer)

    def ours(fresh):
        for evidence in findings:
            if fresh:
                network._tree = None
            yield list(network.infer(evidence).marginals.values())

    def theirs(fresh):
        for evidence in numbered:
            inference = pyagrum.LazyPropagation(peer) if fresh else engine
            inference.setEvidence(evidence)
            inference.makeInference()
            yield [inference.posterior(name) for name in names]

    for laws, expected in zip(ours(False), theirs(False), strict=True):
        expected = np.concatenate([law.toarray() for law in expected])
        assert np.allclose(np.concatenate(laws), expected, rtol=0, atol=1e-12)
    for fresh, query in (False, "a further query"), (True, "the first query"):
        jobs = (lambda side=side, fresh=fresh: list(side(fresh)) for side in (ours, theirs))
        mine, other = (seconds / len(findings) for seconds in best_times(*jobs))
        work = f"All marginals of {path.name.split('.')[0]}, a tenth observed: {query}"
        yield faster(work, mine, "pyAgrum", other, 2)


@case
def networks():
    for path in sorted(shared_path("data", "networks").glob("*.bif.gz")):
        yield from _network(path)
