import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from baytree import InputError, bp
from tests.oracles.bp import awkward_logs, of_chain

STICKY = [[0.9, 0.1], [0.2, 0.8]]


def random_model(rng, k, zeros=0.0):
    laws = rng.random((k + 1, k)) * (rng.random((k + 1, k)) >= zeros)
    laws[np.arange(k + 1), rng.integers(k, size=k + 1)] += 0.1
    laws /= laws.sum(axis=1, keepdims=True)
    return laws[0], laws[1:]


@pytest.mark.parametrize("seed", range(100))
def test_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    n, k = rng.integers(1, 7), rng.integers(1, 4)
    model, logs = random_model(rng, k, zeros=seed % 2 / 2), awkward_logs(rng, (n, k))
    logs[rng.random(n) < 0.2] = np.nan
    exact = of_chain(*model, logs)
    if not exact.possible:
        step = next(t for t in range(n) if not of_chain(*model, logs[: t + 1]).possible)
        for algorithm in (bp.forward_backward, bp.viterbi):
            with pytest.raises(InputError, match=f"impossible.* step {step}$"):
                algorithm(*model, logs)
        return
    posterior, best = bp.forward_backward(*model, logs), bp.viterbi(*model, logs)
    assert posterior.log_likelihood == pytest.approx(exact.log_partition, rel=1e-12, abs=1e-12)
    for t in range(n):
        assert_allclose(posterior.smoothed[t], exact.marginal(t), atol=1e-10)
        assert_allclose(
            posterior.filtered[t], of_chain(*model, logs[: t + 1]).marginal(t), atol=1e-10
        )
    pairs = np.reshape([exact.marginal(t, t + 1) for t in range(n - 1)], (-1, k, k))
    assert_allclose(posterior.pair_marginals, pairs, atol=1e-10)
    assert_allclose(posterior.transition_counts, pairs.sum(axis=0), atol=1e-10)
    assert best.log_joint == pytest.approx(exact.log_joint.max())
    assert exact.log_joint[tuple(np.asarray(best))] == pytest.approx(best.log_joint)
    exact.check_draws(posterior.sample(4000, rng=seed))


@pytest.mark.parametrize(("n", "k", "zeros"), [(10**6, 2, 0), (3000, 40, 0), (30_000, 5, 0.5)])
@pytest.mark.compiled
def test_long_chains_match_the_tree_algorithm(rng, n, k, zeros):
    initial, transition = random_model(rng, k, zeros)
    logs = rng.normal(size=(n, k)) - 1000
    posterior, best = (f(initial, transition, logs) for f in (bp.forward_backward, bp.viterbi))
    assert posterior.log_filtered is None
    with np.errstate(divide="ignore"):
        logs[0] += np.log(initial)
        tree = bp.tree_marginals(np.arange(n) - 1, logs, np.log(transition), log=True)
    assert posterior.log_likelihood == pytest.approx(tree.log_partition, rel=1e-12)
    assert np.abs(posterior.smoothed - tree.marginals).max() < 1e-9
    assert best.log_joint == pytest.approx(tree.most_probable().log_joint, rel=1e-12)


def test_rounded_probabilities_do_not_build_up():
    thirds = np.full((3, 3), 0.333333)
    posterior = bp.forward_backward(thirds[0], thirds, np.zeros((100_000, 3)))
    assert posterior.log_likelihood == pytest.approx(0, abs=1e-9)


def test_an_outlier_that_only_an_unreachable_state_explains():
    logs = -0.5 * (np.array([0.0, 50.0, 0.0])[:, None] - [0, 50]) ** 2
    posterior = bp.forward_backward([1, 0], np.eye(2), logs)
    assert posterior.log_likelihood == pytest.approx(-1250)
    assert_array_equal(posterior.smoothed, [[1, 0]] * 3)


def test_a_state_that_underflows_and_comes_back():
    logs = np.array([[0, -1.0]] * 2000 + [[-1.0, 0]] * 2001)
    posterior = bp.forward_backward([0.5, 0.5], np.eye(2), logs)
    assert_allclose(posterior.smoothed[:, 1], 1 / (1 + np.exp(-1)))
    draws = posterior.sample(50, rng=0)
    assert (draws == draws[:, :1]).all()
    assert set(draws[:, 0]) == {0, 1}


@pytest.mark.parametrize("spread", [1, 2000])
def test_many_sequences_equal_each_alone(rng, spread):
    model, lengths = ([0.5, 0.5], [[0.9, 0.1], [0, 1]]), [3, 1, 0, 5, 2]
    parts = [spread * rng.normal(size=(length, 2)) for length in lengths]
    listed = bp.forward_backward(*model, parts)
    cut = bp.forward_backward(*model, np.concatenate(parts), lengths=lengths)
    assert_array_equal(listed.smoothed, cut.smoothed)
    alone = [bp.forward_backward(*model, part) for part in parts if len(part)]
    for piece, expected in zip([p for p in listed if len(p.smoothed)], alone, strict=True):
        assert_allclose(piece.smoothed, expected.smoothed, atol=1e-300)
        assert_allclose(piece.filtered, expected.filtered, atol=1e-300)
        assert_allclose(piece.pair_marginals, expected.pair_marginals, atol=1e-300)
        assert piece.log_likelihood == pytest.approx(expected.log_likelihood)
    assert listed[2].log_likelihood == 0
    assert listed[2].sample(3).shape == (3, 0)
    assert_allclose(listed.transition_counts, sum(each.transition_counts for each in alone))
    paths = [bp.viterbi(*model, part).states for part in parts if len(part)]
    assert_array_equal(bp.viterbi(*model, parts).states, np.concatenate(paths))


def test_a_stack_of_sequences_across_blocks(rng):
    stack = rng.normal(size=(4000, 7, 2))
    posterior = bp.forward_backward([0.3, 0.7], STICKY, stack)
    for index in (0, 2340, -1):
        alone = bp.forward_backward([0.3, 0.7], STICKY, stack[index])
        assert_allclose(posterior[index].smoothed, alone.smoothed)
        assert posterior.log_likelihoods[index] == pytest.approx(alone.log_likelihood)


def test_masked_rows_are_missing_and_progress_ends_at_one():
    logs, shares = np.ma.array([[0, -9.0], [5, 1]], mask=[[0, 0], [1, 1]]), []
    masked = bp.forward_backward([0.5, 0.5], STICKY, logs, progress=lambda _, s: shares.append(s))
    assert_array_equal(
        masked.smoothed, bp.forward_backward([0.5, 0.5], STICKY, logs.filled(np.nan)).smoothed
    )
    assert shares[-1] == 1


@pytest.mark.parametrize("algorithm", [bp.forward_backward, bp.viterbi])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"initial": [0.5, 0.6]}, "initial sums to 1.1"),
        ({"initial": [1.5, -0.5]}, r"initial\[1\] is -0.5"),
        ({"initial": [1.0]}, r"initial has shape \(1,\)"),
        ({"transition": np.transpose(STICKY)}, "transpose it"),
        ({"log_likelihoods": np.zeros((2, 3))}, r"not \(T, 2\)"),
        ({"log_likelihoods": np.zeros((0, 2))}, "no steps"),
        ({"log_likelihoods": [[0, 0], [0, np.nan]]}, "nan for state 1 at step 1"),
        ({"log_likelihoods": [[[0, 0]], [[0, 0], [np.inf, 0]]]}, "step 1 of sequence 1"),
        ({"log_likelihoods": [np.zeros((1, 2)), np.zeros((2, 3))]}, r"log_likelihoods\[1\]"),
        ({"lengths": [1, 1]}, "add up to the 3 steps"),
        ({"lengths": [4, -1]}, "non-negative"),
    ],
)
def test_bad_input(algorithm, change, message):
    good = {"initial": [0.5, 0.5], "transition": STICKY, "log_likelihoods": np.zeros((3, 2))}
    with pytest.raises(InputError, match=message):
        algorithm(**good | change)
