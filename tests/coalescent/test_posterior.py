"""What users get from a posterior."""

import dataclasses
import io
import itertools
import pickle
import re
import threading

import numpy as np
import pandas as pd
import pytest
from Bio import Phylo
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage

import baytree
from baytree import InputError, coalescent
from tests.oracles import posterior as oracle
from tests.oracles.coalescent import leaf_sets
from tests.oracles.coalescent_tables import example

CASE = example(2, 9, n_numeric=2, n_categorical=3, gaps=0.2, noise=0.1)


@pytest.fixture(
    scope="module", params=["postpost", pytest.param("mcmc", marks=pytest.mark.compiled)]
)
def post(request):
    post = coalescent.sample(CASE.table, method=request.param, model=CASE.model, n_particles=160)
    return dataclasses.replace(post, ess=60.0, rhat=post.rhat and 1.0)  # As if it had converged


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(
        {
            "size": [1.0, 1.2, np.nan, 0.9, 5.0, 5.1, 5.3, 4.8],
            "kind": ["a", "a", "a", "a", "b", None, "b", "b"],
            "mass": [2.0, 2.1, 1.9, 2.2, 9.0, 9.2, 8.9, 9.1],
        }
    )


def shares_of_clades(post):
    shares = {}
    for tree, weight in zip(post.trees, post.weights, strict=True):
        for clade in leaf_sets(tree.linkage)[len(post.labels) :]:
            shares[clade] = shares.get(clade, 0) + weight
    return shares


@pytest.mark.compiled
def test_trees_are_a_sequence_of_whole_trees(post):
    assert len(post.trees) == len(post.weights) == 160
    assert post.weights.sum() == pytest.approx(1)
    for tree in [*post.trees[:3], post.trees[-1]]:
        assert is_valid_linkage(tree.linkage)
        assert is_monotonic(tree.linkage)
        assert tree.log_likelihood == pytest.approx(CASE.log_likelihood(tree.linkage))


@pytest.mark.compiled
def test_support_is_the_weight_of_a_clade_less_one_unseen_tree(post):
    shares, trust = shares_of_clades(post), post.ess / (post.ess + 1)
    for rows in itertools.chain(*(itertools.combinations(range(9), size) for size in (2, 3, 8))):
        assert post.support(rows) == pytest.approx(trust * shares.get(frozenset(rows), 0))
    assert post.support([4]) == post.support(range(9)) == 1
    assert post.support(np.array([3, 1, 3])) == post.support({1, 3})


@pytest.mark.parametrize("rows", [[], [0, 9], [-1, 2], [0.5, 1], "ab", 3, [True, False]])
@pytest.mark.compiled
def test_support_refuses_what_is_not_a_set_of_rows(post, rows):
    with pytest.raises(InputError, match="row"):
        post.support(rows)


@pytest.mark.compiled
def test_co_clustering_counts_the_cuts(post):
    cuts = np.array([tree.cut(3) for tree in post.trees])
    together = np.tensordot(post.weights, cuts[:, None] == cuts[:, :, None], 1)
    np.testing.assert_allclose(
        dataclasses.replace(post, ess=1e12).co_clustering(3), together, atol=1e-9
    )
    np.testing.assert_allclose(post.co_clustering(1), 1)
    np.testing.assert_allclose(post.co_clustering(9), np.eye(9), atol=1e-12)


@pytest.mark.compiled
def test_the_unseen_tree_has_the_co_clustering_of_the_prior():
    post = coalescent.sample([["a"]] * 6, method="priorprior", n_particles=20_000)
    found = dataclasses.replace(post, ess=1e12).co_clustering(3)
    unseen = 61 * dataclasses.replace(post, ess=60.0).co_clustering(3) - 60 * found
    np.testing.assert_allclose(unseen, found, atol=0.04)


@pytest.mark.compiled
def test_consensus_has_every_majority_clade_with_its_support_and_heights(post):
    tree, shares = post.consensus(level=0.8), shares_of_clades(post)
    clades = leaf_sets(tree.linkage)[9:]
    assert {clade for clade, share in shares.items() if share > 0.501} <= set(clades)
    assert is_monotonic(tree.linkage)
    for clade, support, height, (low, high) in zip(
        clades, tree.support, tree.heights, tree.intervals, strict=True
    ):
        heights = oracle.ancestor_heights(post.children, post.heights, clade)
        assert support == pytest.approx(post.support(clade))
        assert height == pytest.approx(post.weights @ heights)
        assert post.weights @ (heights < low) <= 0.1001 > post.weights @ (heights > high)
        assert post.weights @ ((low < heights) & (heights < high)) <= 0.8001


def test_majority_clades_survive_a_minority_that_scatters_them():
    post = coalescent.sample(np.eye(30, 20), method="priorprior", n_particles=2)
    chain = np.array([[0, 1], *zip(range(30, 58), range(2, 30), strict=True)], np.int32)
    rows = np.append(np.arange(30) * 7 % 30, np.arange(30, 59)).astype(np.int32)
    two = {"children": np.array([chain, rows[chain]]), "weights": np.array([0.51, 0.49])}
    assert set(leaf_sets(dataclasses.replace(post, **two).consensus().linkage)) == set(
        leaf_sets(chain)
    )


@pytest.mark.compiled
def test_newick_carries_support_and_intervals(post):
    tree = post.consensus()
    inner = Phylo.read(io.StringIO(tree.to_newick(intervals=True)), "newick").get_nonterminals()
    assert sorted(node.confidence for node in inner) == pytest.approx(
        sorted(tree.support), abs=1e-4
    )
    assert all("height_interval" in node.comment for node in inner)


@pytest.mark.compiled
def test_annotate_keeps_the_tree(post):
    tree = CASE.fit()
    annotated = post.annotate(tree)
    assert (annotated.linkage == tree.linkage).all()
    assert annotated.support == pytest.approx(
        [post.support(c) for c in leaf_sets(tree.linkage)[9:]]
    )
    with pytest.raises(InputError, match="same rows"):
        post.annotate(coalescent.fit(np.eye(4), method="rate1"))


@pytest.mark.compiled
def test_collapsed_particles_give_no_percentages(rng):
    post = coalescent.sample(rng.normal(size=(40, 20)), method="priorprior", n_particles=200)
    assert max(shares_of_clades(post).values()) == pytest.approx(1)
    assert not post.converged
    assert "collapsed" in repr(post)
    assert post.consensus().support is None
    for ask in lambda: post.co_clustering(4), lambda: post.support([0, 1]):
        with pytest.raises(InputError, match="collapsed, so no support"):
            ask()


@pytest.mark.compiled
def test_short_chains_are_not_called_converged(rng):
    post = coalescent.sample(rng.normal(size=(20, 3)), model=coalescent.Brownian(), n_particles=8)
    assert not post.converged
    assert post.consensus().support is None
    assert re.fullmatch(r"The sample has 8 trees .*not mixed.*more trees.*", post.diagnosis)


@pytest.mark.compiled
def test_gaps_and_densities_are_averaged_over_the_trees(post):
    each = [tree.missing_cells().predictions for tree in post.trees]
    found = post.missing_cells().predictions
    for name in ("means", "shares"):
        expected = np.tensordot(post.weights, [getattr(one, name) for one in each], 1)
        np.testing.assert_allclose(getattr(found, name), expected)
    densities = [np.exp(tree.place(CASE.table).log_density) for tree in post.trees]
    np.testing.assert_allclose(np.exp(post.log_density(CASE.table)), post.weights @ densities)


@pytest.mark.parametrize("method", ["postpost", "mcmc"])
@pytest.mark.compiled
def test_saved_and_pickled_posteriors_impute_as_the_original(method, frame, tmp_path):
    post = coalescent.sample(frame, method=method, n_particles=40)
    filled = post.impute()
    assert filled["kind"][5] == "b"
    assert filled["size"][2] < 3
    post.save(tmp_path / "post")
    for twin in baytree.load(tmp_path / "post"), pickle.loads(pickle.dumps(post)):
        pd.testing.assert_frame_equal(twin.impute(), filled)
        assert twin.consensus().to_newick() == post.consensus().to_newick()
        assert twin.trees[3].log_likelihood == post.trees[3].log_likelihood
        assert repr(twin) == repr(post)


@pytest.mark.compiled
def test_a_draw_has_its_own_parameters(frame):
    post = coalescent.sample(frame, method="mcmc", n_particles=12)
    assert post.independent_columns == 3
    found = [tree.log_likelihood for tree in post.trees]
    np.testing.assert_allclose(found, post.traces["log_likelihood"].ravel())


@pytest.mark.parametrize("method", ["priorpost", "mcmc"])
@pytest.mark.compiled
def test_an_interrupt_stops_the_run_and_leaves_no_chain_running(method, rng):
    shares = []

    def interrupt(task, share):
        shares.append(share)
        if len(shares) == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        coalescent.sample(rng.normal(size=(30, 2)), method=method, progress=interrupt)
    assert max(shares) < 0.8
    assert not [each for each in threading.enumerate() if each.name.startswith("baytree-chain")]
