import numpy as np
import pytest
from numpy.testing import assert_allclose

from baytree import InputError, bp
from tests.oracles.bp import awkward_logs, of_tree


def random_forest(rng, n):
    earlier = np.array([rng.integers(-1, node) if node else -1 for node in range(n)])
    names = rng.permutation(n)
    parent = np.empty(n, dtype=int)
    parent[names] = np.where(earlier < 0, -1, names[earlier])
    return parent


@pytest.mark.parametrize("seed", range(80))
def test_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    n, k = rng.integers(1, 7), rng.integers(1, 4)
    parent, nodes = random_forest(rng, n), awkward_logs(rng, (n, k))
    edges = awkward_logs(rng, (n, k, k) if seed % 2 else (k, k))
    exact = of_tree(parent, nodes, edges)
    if not exact.possible:
        with pytest.raises(InputError, match=r"impossible: no state of node \d"):
            bp.tree_marginals(parent, nodes, edges, log=True)
        return
    posterior = bp.tree_marginals(parent, nodes, edges, log=True)
    assert posterior.log_partition == pytest.approx(exact.log_partition, rel=1e-12)
    for node, above in enumerate(parent):
        assert_allclose(posterior.marginals[node], exact.marginal(node), atol=1e-10)
        pair = exact.marginal(above, node) if above >= 0 else 0
        assert_allclose(posterior.pair_marginals[node], pair, atol=1e-10)
    best = posterior.most_probable()
    assert best.log_joint == pytest.approx(exact.log_joint.max())
    assert exact.log_joint[tuple(best.states)] == pytest.approx(best.log_joint)
    exact.check_draws(posterior.sample(4000, rng=seed))


def test_plain_potentials_in_any_layout_and_a_blank_table_at_the_root(rng):
    nodes, edges = rng.random((3, 4)).T, rng.random((3, 3, 4)).T
    edges[1] = np.nan
    expected = of_tree([1, -1, 1, 2], np.log(nodes), np.log(edges))
    posterior = bp.tree_marginals([1.0, -1.0, 1.0, 2.0], nodes, edges)
    assert posterior.log_partition == pytest.approx(expected.log_partition)
    assert np.isnan(edges[1]).all()


@pytest.mark.parametrize("shape", ["chain", "star"])
@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.compiled
def test_a_million_nodes_neither_overflow_nor_underflow(shape, scale):
    n, keep = 10**6, np.array([[0.9, 0.1], [0.3, 0.7]])
    parent = np.arange(n) - 1 if shape == "chain" else np.minimum(np.arange(n) - 1, 0)
    nodes = np.ones((n, 2))
    nodes[0] = 0.75, 0.25  # The stationary law.
    posterior = bp.tree_marginals(parent, scale * nodes, scale * keep)
    assert posterior.log_partition == pytest.approx((2 * n - 1) * np.log(scale))
    assert np.abs(posterior.marginals - nodes[0]).max() < 1e-7


def test_a_state_that_many_children_vote_down_can_come_back():
    nodes = np.array([[1, 1]] + [[1, 1e-3]] * 2000 + [[1e-3, 1]] * 2001)
    posterior = bp.tree_marginals([-1] + [0] * 4001, nodes, np.eye(2))
    assert_allclose(posterior.marginals[0], [1 / 1001, 1000 / 1001], rtol=1e-7)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parent": [-1, 2, 1]}, "loop, through nodes 1 - 2 - 1"),
        ({"parent": [1, 1, -1]}, "loop, through nodes 1 - 1"),
        ({"parent": [-1, 0, 3]}, r"parent\[2\] is 3"),
        ({"parent": [-2, 0, 0]}, r"parent\[0\] is -2"),
        ({"parent": [-1, 0, 0.5]}, "whole numbers"),
        ({"parent": [None, 0, 0]}, "whole numbers"),
        ({"parent": []}, "at least one node"),
        ({"node_potentials": np.ones((2, 3))}, r"shape \(2, 3\)"),
        ({"node_potentials": [[1, 1], [1, -1], [1, 1]]}, r"node_potentials\[1, 1\] is -1"),
        ({"node_potentials": [[1, 1], [1], [1, 1]]}, "array of real numbers"),
        ({"edge_potentials": np.ones((2, 2, 2))}, r"not \(2, 2\) or \(3, 2, 2\)"),
        ({"edge_potentials": [[1, np.nan], [1, 1]]}, r"edge_potentials\[0, 1\] is nan"),
        ({"edge_potentials": np.ones((2, 2)) * 1j}, "complex"),
    ],
)
def test_bad_input(change, message):
    good = {"parent": [-1, 0, 0], "node_potentials": np.ones((3, 2)), "edge_potentials": np.eye(2)}
    with pytest.raises(InputError, match=message):
        bp.tree_marginals(**good | change)


def test_a_long_loop_is_named_briefly():
    n = 10_000
    with pytest.raises(InputError, match=r"0 - 1 - 2 .* 11 - \.\.\. - 0$"):
        bp.tree_marginals((np.arange(n) + 1) % n, np.ones((n, 2)), np.eye(2))


def test_too_many_draws_are_refused():
    with pytest.raises(InputError, match="past the limit"):
        bp.tree_marginals([-1], [[1, 1]], np.eye(2)).sample(10**12)
