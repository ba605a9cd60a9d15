import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import baytree
from baytree import InputError, bp
from baytree.bp.elimination import eliminate
from tests.oracles.bp import Enumeration, awkward_logs


@pytest.mark.parametrize("seed", range(80))
def test_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    sizes, tree, factors = rng.integers(1, 4, size=6), bp.FactorTree(), []
    for variable, size in enumerate(sizes):
        tree.add_variable(variable, size)
    for _ in range(rng.integers(2, 10)):
        scope = rng.permutation(6)[: rng.integers(1, 3 + seed % 3)].tolist()
        table = awkward_logs(rng, sizes[scope]) if seed % 2 else rng.normal(size=sizes[scope])
        tree.add_factor(scope, table, log=True)
        factors.append((scope, table))
    soft = rng.random(sizes[1])
    evidence = {0: 0, 1: dict(enumerate(soft))}
    seen = [([0], np.where(np.arange(sizes[0]) == 0, 0, -np.inf)), ([1], np.log(soft))]
    exact = Enumeration(sizes, factors + seen)
    if not exact.possible:
        with pytest.raises(InputError, match="evidence is impossible"):
            tree.infer(evidence)
        return
    posterior = tree.infer(evidence)
    assert posterior.log_partition == pytest.approx(exact.log_partition)
    prior = Enumeration(sizes, factors)
    assert posterior.log_evidence == pytest.approx(exact.log_partition - prior.log_partition)
    for variable in range(6):
        assert_allclose(posterior.marginals[variable], exact.marginal(variable), atol=1e-10)
    for scope in [*itertools.permutations(range(2, 6), 2), (5, 1, 3), *(s for s, _ in factors)]:
        assert_allclose(posterior.joint(*scope), exact.marginal(*scope), atol=1e-10)
    best = tuple(posterior.most_probable().values())
    assert exact.log_joint[best] == pytest.approx(exact.log_joint.max())
    exact.check_draws(np.transpose(list(posterior.sample(4000, rng=seed).values())))


@pytest.fixture
def alarm():
    tree = bp.FactorTree()
    for name in ("burglary", "quake", "alarm", "john", "mary"):
        tree.add_variable(name, ["no", "yes"])
    rings = np.array([[0.001, 0.29], [0.94, 0.95]])
    tree.add_factor("burglary", [0.999, 0.001])
    tree.add_factor("quake", [0.998, 0.002])
    tree.add_factor(["burglary", "quake", "alarm"], np.stack([1 - rings, rings], axis=-1))
    tree.add_factor(["alarm", "john"], [[0.95, 0.05], [0.1, 0.9]])
    tree.add_factor(["alarm", "mary"], [[0.99, 0.01], [0.3, 0.7]])
    return tree


def test_the_burglar_alarm(alarm):
    posterior = alarm.infer({"john": "yes", "mary": "yes"})
    assert posterior["burglary"]["yes"] == pytest.approx(0.284, abs=5e-4)
    assert posterior.most_probable()["alarm"] == "yes"
    assert set(posterior.sample(20, rng=0)["john"]) == {"yes"}


def test_a_posterior_outlives_changes_to_its_model(alarm):
    before = alarm.infer({"john": "yes"})
    alarm.add_factor(["john", "alarm"], [[1, 0], [0, 1]])
    assert alarm.infer({"john": "yes"})["alarm"]["yes"] == 1
    assert before.most_probable()["alarm"] == "no"


def grid(side, n_states=2):
    model = bp.FactorTree()
    for place in itertools.product(range(side), repeat=2):
        model.add_variable(place, n_states)
        for other in (place[0] - 1, place[1]), (place[0], place[1] - 1):
            if min(other) >= 0:
                model.add_factor([place, other], 1 - np.eye(n_states))
    return model


def test_the_three_colourings_of_a_grid_are_counted():
    assert np.exp(grid(5, 3).infer().log_partition) == pytest.approx(580_986)


def test_tables_that_are_too_large_are_refused_by_name():
    with pytest.raises(InputError, match=r"limit of 134,217,728; .* variables into one table \(\("):
        grid(40).infer()


@pytest.mark.parametrize("seed", range(20))
def test_the_running_counts_of_new_links_give_the_greedy_order(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4, 12).tolist()
    scopes = [rng.choice(12, rng.integers(2, 4), replace=False).tolist() for _ in range(12)]
    links = {pair for scope in scopes for pair in itertools.permutations(scope, 2)}
    left = set(range(12))

    def near(variable):
        return [other for other in left if (variable, other) in links]

    def cost(variable):
        new = set(itertools.permutations(near(variable), 2)) - links
        cells = np.prod([sizes[each] for each in [variable, *near(variable)]])
        return sum(sizes[one] * sizes[other] for one, other in new), cells, variable

    for variable in eliminate(sizes, scopes, 2**27).order:
        assert variable == min(left, key=cost)
        links |= set(itertools.permutations(near(variable), 2))
        left.remove(variable)
    assert not left


def test_many_children_of_one_clique_cost_one_pass_over_it(rng):
    model = bp.FactorTree()
    for name in range(1010):
        model.add_variable(name, 2)
    model.add_factor(range(10), rng.random([2] * 10))
    for child in range(10, 1010):
        model.add_factor([child % 3, child], [[0.9, 0.1], [0.2, 0.8]])
    posterior = model.infer()
    assert posterior[1009][1] == pytest.approx(0.1 + 0.7 * posterior[1][1])
    assert len(posterior._tree.forest.row_of) < 10_000


def test_a_deep_tree_and_states_of_mixed_types():
    tree = bp.FactorTree()
    for step in range(3000):
        tree.add_variable(("x", step), [1, "many"])
        if step:
            tree.add_factor([("x", step), ("x", step - 1)], np.eye(2))
    tree.add_factor(("x", 0), [1, 0])
    assert tree.infer().sample(2)["x", 2999].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda t: t.add_factor("jon", [1, 1]), "'jon' is not a variable; there are 'burglary'"),
        (lambda t: t.add_factor(["john", "john"], np.eye(2)), "different variables"),
        (lambda t: t.add_factor({"john", "alarm"}, np.eye(2)), "order"),
        (lambda t: t.add_factor("john", [1, 1, 1]), r"need \(2,\)"),
        (lambda t: t.add_factor("john", [1, -1]), "not negative"),
        (lambda t: t.add_variable("john", 2), "already"),
        (lambda t: t.add_variable("cat", "ab"), "list or a number"),
        (lambda t: t.add_variable("cat", ["a", "a"]), "different names"),
        (lambda t: t.add_variable("cat", 10**12), "past the limit"),
        (lambda t: t.infer({"john": "maybe"}), "'maybe' is not a state of 'john'; there are 'no'"),
        (lambda t: t.infer({"john": {"no": -1}}), "not negative"),
        (lambda t: t.infer({"john": {"no": 0}}), "impossible: no state of 'john'"),
        (lambda t: t.infer(["john"]), "must be a dict"),
        (lambda t: t.infer()["cat"], "not a variable"),
        (lambda t: bp.FactorTree().infer(), "no variables"),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(alarm, action, message):
    before = alarm.infer().marginals
    with pytest.raises(InputError, match=message):
        action(alarm)
    np.testing.assert_equal(alarm.infer().marginals, before)


def test_results_survive_saving_and_pickling(alarm, rng, tmp_path):
    chain = [0.5, 0.5], np.eye(2), 900 * rng.normal(size=(5, 2))
    for result in [
        alarm.infer({"john": "yes", "mary": {"no": 0.2, "yes": 0.6}}),
        bp.tree_marginals([-1, 0, 0], rng.random((3, 2)), rng.random((2, 2))),
        bp.forward_backward(*chain),
        bp.viterbi(*chain),
    ]:
        result.save(tmp_path / "result")
        for twin in (baytree.load(tmp_path / "result"), pickle.loads(pickle.dumps(result))):
            assert repr(twin) == repr(result)
            if hasattr(result, "sample"):
                np.testing.assert_equal(twin.sample(9, rng=0), result.sample(9, rng=0))
