"""The parts of MCMC against plain message passing, when it stops, and what columns count for."""

from dataclasses import replace

import numpy as np
import pytest

import baytree
from baytree import InputError, coalescent
from baytree.coalescent.linkages import to_linkage
from baytree.coalescent.model.preparation import prepare
from baytree.coalescent.sampling import live_tree, moves, partials
from baytree.coalescent.sampling.chain import TreeSampler
from baytree.coalescent.sampling.redundancy import _overlaps, column_worth
from baytree.coalescent.sampling.ties import tie_variances
from tests.oracles import posterior as oracle
from tests.oracles.coalescent_tables import example

JUKES_CANTOR = coalescent.Mutation(0.3, dict.fromkeys("ACGT", 0.25))


def unheard(share):
    pass


def draws_of(modelled, count, rng):
    sampler = TreeSampler(modelled)
    chain = sampler.start(rng, unheard)
    return sampler, sampler.advance(chain, n_kept=count, stride=1, report=unheard)[1]


def tree_of(sampler, draw):
    modelled, heights = sampler.target.unpack(draw.point)
    return coalescent.Tree(modelled, to_linkage(draw.children.astype(int), heights), "mcmc")


def test_vectorised_logarithm_and_exponential():
    for x in np.geomspace(1e-300, 1e300, 997):
        assert partials._log(x) == pytest.approx(np.log(x), abs=1e-12)
    for x in np.geomspace(1e-14, 1e150, 1997):
        assert partials._changed(x) == pytest.approx(-np.expm1(-x), rel=1e-12, abs=0)


@pytest.mark.parametrize("is_given", [True, False])
@pytest.mark.parametrize(("n_numeric", "n_categorical"), [(3, 0), (0, 5), (2, 3)])
def test_draws_have_the_likelihood_of_their_trees(n_numeric, n_categorical, is_given, rng):
    case = example(1, 12, n_numeric=n_numeric, n_categorical=n_categorical, gaps=0.2, noise=0.05)
    weights = rng.uniform(0.2, 2, n_numeric + n_categorical)
    modelled = prepare(case.table, model=case.model if is_given else None, weights=weights)
    sampler, draws = draws_of(modelled, 4, rng)
    for draw in draws:
        assert draw.log_likelihood == pytest.approx(tree_of(sampler, draw).log_likelihood)


@pytest.mark.parametrize("model", [JUKES_CANTOR, None])
def test_equal_site_patterns_are_computed_once(model, rng):
    letters = coalescent.simulate(coalescent.draw_tree(6, rng=1), JUKES_CANTOR, n_columns=40, rng=1)
    once, _ = draws_of(prepare(letters, model=model), 1, rng)
    thrice, (draw,) = draws_of(prepare(np.tile(letters, 3), model=model), 1, rng)
    assert thrice.leaves.cells.shape == once.leaves.cells.shape
    assert len(once.leaves.powers) <= np.unique(letters, axis=1).shape[1]
    assert draw.log_likelihood == pytest.approx(tree_of(thrice, draw).log_likelihood)


def test_a_pruned_subtree_fits_each_branch_as_a_whole_pass_says(rng):
    """Sweeps in between leave stale messages about, which must never be used."""
    case = example(1, 14, n_numeric=2, n_categorical=3, gaps=0.2, noise=0.05)
    sampler, (draw,) = draws_of(prepare(case.table, model=case.model), 1, rng)
    room = partials.make_partials(sampler.leaves, live_tree.n_messages(14), one_rate=False)
    children, steps = draw.children.astype(np.int64), sampler.rescaler.first_steps(14)
    point, _ = sampler.rescaler.move(room, children, draw.point, steps, 0.0, rng)
    powers = np.stack([sampler.leaves.powers] * 2)
    tree = live_tree.plant(children, np.exp(point).cumsum(), np.arange(14), powers)
    for node in rng.integers(26, size=40).tolist():
        uniforms = rng.random((3, moves.N_TRIES, moves.N_UNIFORMS))
        leaf = node % 14
        moves.move_subtrees(tree, room, sampler.mix, sampler.friends, leaf, leaf, uniforms)
        if (parent := tree.parents[node]) == 27:
            continue
        differences = []
        for _ in range(3):
            branch = live_tree.prune(tree, node)
            height = tree.heights[parent] = tree.heights[node] + rng.exponential(0.5)
            while tree.parents[branch] != 27:
                branch = tree.parents[branch]
            while tree.heights[branch] > height:
                branch = tree.children[branch, rng.integers(2)]
            fit = live_tree.fit_at(tree, room, node, branch, height)
            live_tree.graft(tree, node, branch)
            differences.append(fit - case.log_likelihood(np.column_stack(live_tree.in_order(tree))))
        assert np.ptp(differences) < 1e-8


def test_ties_are_as_unsure_as_they_are_common():
    cells = np.array([[0.0, 0.0], [0.0, 0.1], [0.0, 0.2], [2.0, 0.3], [2.0, np.nan]])
    expected = np.array([2, 2, 2, 1, 1]) ** 2 / 16 * cells[:, 0].var()
    np.testing.assert_allclose(tie_variances(cells)[0], np.column_stack([expected, np.zeros(5)]))


@pytest.mark.compiled
def test_repeated_rows_do_not_drive_the_noise_to_zero(rng):
    cells = rng.normal(size=(4, 40)).repeat(8, axis=0) + 0.4 * rng.normal(size=(32, 40))
    plain, repeated = (
        coalescent.sample(rows, n_particles=100, n_runs=1).traces["numeric_noise"].mean()
        for rows in (cells, np.vstack([cells, cells[::4]]))
    )
    assert repeated > plain / 3


def test_tied_cells_have_the_likelihood_of_noisy_ones(rng):
    cells = np.array([[1.0], [1.0], [1.0], [2.0], [2.0], [4.5]])
    sampler, (draw,) = draws_of(prepare(cells), 1, rng)
    tree, doubts = tree_of(sampler, draw), tie_variances(cells / cells.std())[0][:, 0] * cells.var()
    meetings = [
        [oracle.ancestor_heights(tree.children[None], tree.heights[None], [i, j])[0] * (i != j)]
        for i, j in np.ndindex(6, 6)
    ]
    shared = np.diag([0, 0, 0, 0, 0, tree.brownian.noise]) - np.reshape(meetings, (6, 6))
    to_first = np.eye(6)[1:] - np.eye(6)[0]
    covariance = to_first @ (shared * tree.brownian.covariance + np.diag(doubts)) @ to_first.T
    gaps = to_first @ cells[:, 0]
    twice = np.linalg.slogdet(2 * np.pi * covariance)[1] + gaps @ np.linalg.solve(covariance, gaps)
    assert draw.log_likelihood == pytest.approx(-twice / 2)


@pytest.mark.compiled
def test_a_column_of_three_values_does_not_trap_the_chains(rng):
    groups = rng.normal(scale=3, size=(3, 4)).repeat(15, axis=0)
    cells = np.column_stack([groups + rng.normal(size=groups.shape), rng.integers(2001, 2004, 45)])
    post = coalescent.sample(cells, max_draws=12_000)
    assert post.converged
    assert post.spent_draws < 12_000
    assert 1000 <= len(post.trees) <= 2000


@pytest.mark.compiled
def test_chains_that_spend_their_budget_give_no_percentages(rng, tmp_path):
    cells, shares = rng.normal(size=(40, 3)), []
    post = coalescent.sample(cells, max_draws=40, progress=lambda _, share: shares.append(share))
    assert shares == sorted(shares)
    assert shares[-1] == 1
    post.save(tmp_path / "post")
    for each in post, baytree.load(tmp_path / "post"):
        assert not each.converged
        assert "not mixed after 40 draws" in each.diagnosis
        for tree in each.consensus(), each.annotate(coalescent.fit(cells, method="rate1")):
            assert tree.support is None
            assert tree.intervals is None
        with pytest.raises(InputError, match="max_draws"):
            each.support([0, 1])
        with pytest.raises(InputError, match="max_draws"):
            each.co_clustering(2)


@pytest.mark.compiled
def test_annotate_serves_trees_of_other_methods_and_columns(rng):
    cells = rng.normal(size=(12, 3)) + 8 * np.arange(2).repeat(6)[:, None]
    post = coalescent.sample(cells, method="mcmc", n_particles=200)
    trees = [coalescent.fit(cells), coalescent.fit(cells[:, :2], method="maxprob")]
    for tree in [*trees, post.trees[0]]:
        annotated = post.annotate(tree)
        assert (annotated.cut(3) == tree.cut(3)).all()
        expected = [post.support(tree.rows_under(12 + merge)) for merge in range(11)]
        assert annotated.support == pytest.approx(expected)


def test_overlaps_are_sums_of_squared_correlations(rng):
    contrasts, sizes = rng.uniform(-1, 1, size=(9, 7)), np.array([1, 3, 1, 2])
    blocks = np.split(contrasts, sizes.cumsum()[:-1], axis=1)
    grams = [b @ b.T * max(b.shape[1] - 1, 1) / np.square(b).sum() for b in blocks]
    sums = np.array([[np.triu(one * other, 1).sum() * 2 for other in grams] for one in grams])
    expected = (sums.sum(axis=1) - np.diag(sums)) / np.maximum(np.diag(sums), [0.5, 1, 0.5, 0.5])
    np.testing.assert_allclose(_overlaps(contrasts, sizes)[0], expected)


@pytest.mark.compiled
def test_copies_of_a_column_count_about_once(rng):
    cells = rng.normal(size=(150, 4))
    kinds = rng.integers(3, size=(150, 2))
    table = np.column_stack([cells, cells[:, [0] * 4], kinds, kinds[:, [0] * 2]])
    worth = column_worth(prepare(table, categorical=[8, 9, 10, 11]), unheard)
    expected = [1 / 5, 1, 1, 1, *[1 / 5] * 4, 1 / 3, 1, 1 / 3, 1 / 3]
    np.testing.assert_allclose(worth, expected, rtol=0.25)


@pytest.mark.compiled
@pytest.mark.parametrize(
    "model", [coalescent.Brownian(noise=0.02), coalescent.Mutation(1.0, [0.5, 0.3, 0.2])]
)
def test_columns_from_the_model_count_in_full(model, rng):
    cells = coalescent.simulate(coalescent.draw_tree(50, rng=rng), model, n_columns=60, rng=rng)
    modelled = prepare(cells, categorical=isinstance(model, coalescent.Mutation) or None)
    assert column_worth(modelled, unheard).mean() > 0.9


@pytest.mark.compiled
def test_one_population_with_correlated_columns_has_few_sure_clades(rng):
    cells = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 80)) + rng.normal(size=(40, 80))
    post = coalescent.sample(cells)
    assert (post.consensus().support[:-1] >= 0.9).sum() <= 2
    assert "80 columns are correlated" in post.diagnosis
    given = replace(prepare(cells), brownian_given=True)
    assert (column_worth(given, unheard) == 1).all()
