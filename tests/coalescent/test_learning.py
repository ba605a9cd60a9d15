import numpy as np
import pytest

from baytree import InputError, coalescent
from baytree.coalescent import Brownian, Mutation
from baytree.coalescent.model import kingman, learning
from baytree.coalescent.model.preparation import prepare
from baytree.coalescent.tree import complete
from tests.oracles.coalescent_tables import KINDS, example, make_table


def refit_on(linkage, data, learn, **options):
    return complete(prepare(data, **options), linkage, "test", learn=learn)


@pytest.mark.parametrize("kind", KINDS)
def test_gradient_matches_finite_differences(kind, rng):
    tree = coalescent.fit(example(0, 7, **KINDS[kind]).table, method="rate1")
    parts = learning.parts_to_learn(tree.modelled, True)
    objective = learning.LogPosterior(tree.modelled, tree.children, parts)
    point = objective.start + rng.normal(0, 0.3, len(objective.start))
    steps = 1e-5 * np.eye(len(point))
    expected = [(objective(point + step)[0] - objective(point - step)[0]) / 2e-5 for step in steps]
    np.testing.assert_allclose(objective(point)[1], expected, rtol=1e-5, atol=1e-6)


def test_with_no_data_heights_are_the_priors_means():
    table = make_table(np.empty((30, 0)), np.full((30, 1), -1), [2])
    tree = refit_on(coalescent.draw_tree(30, rng=0), table, False)
    np.testing.assert_allclose(tree.heights, np.cumsum(1 / kingman.merge_rates(30)))


@pytest.mark.parametrize("model", [Brownian(3.0), Mutation(2.0, [0.4, 0.3, 0.2, 0.1])])
@pytest.mark.compiled
def test_refitted_heights_are_the_true_times(model):
    linkage = coalescent.draw_tree(30, rng=1)
    data = coalescent.simulate(linkage, model, n_columns=2000, rng=2)
    tree = refit_on(linkage, data, False, model=model)
    np.testing.assert_array_equal(tree.linkage[:, [0, 1, 3]], linkage[:, [0, 1, 3]])
    np.testing.assert_allclose(tree.heights[10:-2], linkage[10:-2, 2], rtol=0.2)


def test_a_full_covariance_and_noise_are_recovered():
    covariance = np.array([[4.0, 1.6, 0.0], [1.6, 1.0, 0.0], [0.0, 0.0, 0.25]])
    linkage = coalescent.draw_tree(1500, rng=3)
    data = coalescent.simulate(linkage, Brownian(covariance, noise=0.004), rng=4)
    learned = refit_on(linkage, data, ["full", "noise"]).brownian
    scales = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    np.testing.assert_allclose(learned.covariance / scales, covariance / scales, atol=0.25)
    assert learned.noise == pytest.approx(0.004, rel=0.3)


def test_scalar_and_diagonal_variances_are_recovered():
    linkage = coalescent.draw_tree(800, rng=5)
    data = coalescent.simulate(linkage, Brownian([1.0, 9.0]), rng=6)
    diagonal = refit_on(linkage, data, "diagonal", scale="shared").brownian.covariance
    np.testing.assert_allclose(diagonal, [1, 9], rtol=0.2)
    scalar = refit_on(linkage, data, "scalar", scale="shared").brownian.covariance
    np.testing.assert_allclose(scalar, [5, 5], rtol=0.2)


@pytest.mark.compiled
def test_rates_and_equilibria_are_recovered():
    linkage = coalescent.draw_tree(1500, rng=7)
    model = Mutation([15.0] * 6 + [40.0] * 6, [0.7, 0.2, 0.1])
    data = coalescent.simulate(linkage, model, rng=8)
    learned = refit_on(linkage, data, ["rates", "equilibrium"], categorical=True).mutation
    np.testing.assert_allclose(learned.rate.reshape(2, 6).mean(axis=1), [15, 40], rtol=0.25)
    shares = np.array([list(column.values()) for column in learned.equilibrium])
    observed = np.array([np.bincount(column) / len(column) for column in data.T])
    assert np.abs(shares - [0.7, 0.2, 0.1]).mean() < np.abs(observed - [0.7, 0.2, 0.1]).mean()


@pytest.mark.parametrize("learn", [True, ["full", "noise", "equilibrium", "rate"]])
def test_nothing_collapses_or_drifts(learn, rng):
    numeric = np.column_stack([rng.normal(size=(4, 20)), np.ones(4)]).repeat(3, axis=0)
    numeric[0, 0] = np.nan
    table = make_table(numeric, np.arange(4).repeat(3)[:, None] % [2, 1], [2, 1])
    few, many = (coalescent.fit(table, method="rate1", learn=learn, rounds=k) for k in (3, 8))
    assert many.brownian.noise > 1e-7
    assert np.linalg.eigvalsh(many.brownian.covariance * np.eye(21)).min() > 1e-3
    assert many.log_likelihood == pytest.approx(few.log_likelihood, rel=0.02)


def test_a_given_model_is_never_learned(rng):
    data, model = rng.normal(size=(20, 2)), Brownian([2.0, 0.5], noise=0.1)
    for tree in coalescent.fit(data, model=model), coalescent.fit(data, model=model).refit():
        np.testing.assert_allclose(tree.model.covariance, model.covariance)
        assert tree.model.noise == model.noise
    with pytest.raises(InputError, match="never learned"):
        coalescent.fit(data, model=model, learn="noise")


def test_simulated_cells_are_the_categories_that_were_named():
    tree = coalescent.draw_tree(30, rng=0)
    for names in [1, "a"], [(0, 1), (1, 1)], ["a", "bc"]:
        model = coalescent.Mutation(50.0, dict.fromkeys(names, 0.5))
        assert set(coalescent.simulate(tree, model, rng=0).ravel()) == set(names)
    with pytest.raises(InputError, match="no category to draw"):
        coalescent.simulate(tree, coalescent.Mutation(equilibrium={}))
