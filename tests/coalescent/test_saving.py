import pickle
from dataclasses import replace
from pathlib import Path

import dendropy
import numpy as np
import pandas as pd
import pytest

import baytree
from baytree import coalescent


@pytest.fixture
def data(rng):
    frame = pd.DataFrame(rng.normal(size=(25, 2)), columns=["x", "y"])
    frame["kind"] = pd.Categorical(rng.choice(list("abc"), 25))
    frame["name"] = [f"row {row}" for row in range(25)]
    frame.loc[2, "x"] = frame.loc[5, "kind"] = np.nan
    return frame


@pytest.fixture(params=["file", "pickle"])
def copy(request, tmp_path):
    def through_file(result):
        result.save(tmp_path / "result")
        return baytree.load(tmp_path / "result")

    return (
        through_file
        if request.param == "file"
        else lambda result: pickle.loads(pickle.dumps(result))
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "rate1"},
        {"method": "rate1", "learn": ["full", "equilibrium"], "rounds": 1},
        {
            "method": "maxprob",
            "model": [coalescent.Brownian([[1, 0.5], [0.5, 1]]), coalescent.Mutation()],
        },
    ],
)
def test_a_copy_imputes_and_places_as_the_original(options, copy, data):
    tree = coalescent.fit(data, **options)
    filled, new = tree.impute(), data[:4].assign(y=0.25)
    other = copy(tree)
    assert (repr(other), other.labels, other.to_newick()) == (
        repr(tree),
        tree.labels,
        tree.to_newick(),
    )
    pd.testing.assert_frame_equal(other.impute(), filled, check_exact=True)
    np.testing.assert_array_equal(other.place(new).probabilities, tree.place(new).probabilities)
    np.testing.assert_array_equal(other.cut(), tree.cut())


def test_other_results_survive(copy, data):
    tree, hierarchy = coalescent.fit(data, method="rate1"), coalescent.bhc(data)
    assert copy(hierarchy).to_newick() == hierarchy.to_newick()
    assert list(copy(tree.missing_cells())) == list(tree.missing_cells())
    np.testing.assert_array_equal(copy(tree.place(data)).log_density, tree.place(data).log_density)


def test_a_pickle_holds_no_cache(data):
    tree = coalescent.fit(data, method="rate1")
    size = len(pickle.dumps(tree))
    tree.impute(), tree.place(data).node
    assert len(pickle.dumps(tree)) < 1.5 * size


def test_newick_has_labels_lengths_and_support(data):
    tree = coalescent.fit(data, method="rate1")
    tree = replace(tree, support=np.full(24, 0.75), intervals=tree.heights[:, None] * [0.5, 2])
    read = dendropy.Tree.get(data=tree.to_newick(), schema="newick")
    assert sorted(leaf.taxon.label for leaf in read.leaf_node_iter()) == sorted(data["name"])
    np.testing.assert_allclose(read.calc_node_root_distances(), tree.heights[-1])
    assert {node.label for node in read.internal_nodes(exclude_seed_node=True)} == {"0.75"}
    assert "[" not in tree.to_newick()
    assert tree.to_newick(intervals=True).count("[") == 24


def test_files_of_version_1_give_what_they_gave():
    folder = Path(__file__).parent / "version_1"
    hierarchy = baytree.load(folder / "bhc.baytree")
    assert hierarchy.log_evidence == pytest.approx(-15.392715)
    assert str(hierarchy.describe()[0].traits[1]) == "column 0 is low (1.1, against 3.58 overall)"
    number, category = baytree.load(folder / "gaps.baytree")
    assert number[3:6] == pytest.approx((2.180161, -0.186641, 4.546962), abs=1e-6)
    assert category.probabilities == pytest.approx({"a": 0.274978, "b": 0.725022}, abs=1e-6)
