import shutil
import subprocess
import sys
from io import StringIO

import dendropy
import numpy as np
import pytest
from Bio import Phylo
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy

from baytree import InputError, io

LINKAGE = [[0, 1, 1, 2], [2, 4, 2, 3], [3, 5, 4, 4]]


def by_dendropy(text):
    return dendropy.Tree.get(data=text, schema="newick", preserve_underscores=True)


LABELS = st.text('aA_ "()[]{},:;=#&é1', min_size=2)


@given(
    st.lists(LABELS, min_size=2, max_size=6, unique_by=str.lower),
    st.integers(0, 99),
)
def test_labels_and_distances_survive_both_readers(labels, seed):
    linkage = hierarchy.linkage(
        np.random.default_rng(seed).normal(size=(len(labels), 2)), "average"
    )
    text = io.to_newick(linkage, labels)
    order = [labels[leaf] for leaf in hierarchy.leaves_list(linkage)]
    tree = by_dendropy(text)
    assert [leaf.taxon.label for leaf in tree.leaf_node_iter()] == order
    taxa = {taxon.label: taxon for taxon in tree.taxon_namespace}
    distance = tree.phylogenetic_distance_matrix()(taxa[labels[0]], taxa[labels[1]])
    assert distance == pytest.approx(2 * hierarchy.cophenet(linkage)[0])
    assert [leaf.name for leaf in Phylo.read(StringIO(text), "newick").get_terminals()] == order


def test_repeated_labels_and_control_characters():
    tree = by_dendropy(io.to_newick(LINKAGE, ["a", "a", "a.2", "b\x1b\n"]))
    assert sorted(tree.taxon_namespace.labels()) == ["a", "a.2", "a.3", r"b\x1b\n"]


def test_labels_that_would_derail_a_reader_gain_a_space():
    text = io.to_newick(LINKAGE, ["a\\", "b\\')", ",", "c\\d"])
    expected = ["c\\d", ", ", "a\\ ", "b\\\u2019)"]
    assert by_dendropy(text).taxon_namespace.labels() == expected
    assert [leaf.name for leaf in Phylo.read(StringIO(text), "newick").get_terminals()] == expected


def test_labels_are_bare_wherever_readers_allow():
    text = io.to_newick(LINKAGE, ["s_1", "s_1", "O'Brien", "é#2&%"])
    assert text == "(é#2&%:4.0,(O\u2019Brien:2.0,(s_1:1.0,s_1.2:1.0):1.0):2.0);"


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R, with ape")
def test_ape_reads_the_labels(tmp_path):
    labels = ["s_1", "B.1.1.7|x/y", "a+b#2", "-3"]
    io.write_text(path := tmp_path / "tree.nwk", io.to_newick(LINKAGE, labels, support=[1] * 3))
    program = "cat(ape::read.tree(commandArgs(TRUE))$tip.label)"
    read = subprocess.check_output(["Rscript", "-e", program, path], encoding="utf-8")
    assert sorted(read.split()) == sorted(labels)


def test_support_intervals_and_collapse():
    intervals = [[0.5, 1.5], [1, 3], [3, 5]]
    text = io.to_newick(
        LINKAGE, "abcd", support=[0.9, 0.4, 1], intervals=intervals, min_support=0.5
    )
    root = Phylo.read(StringIO(text), "newick").root
    assert [(clade.branch_length, clade.confidence) for clade in root] == [
        (4, None),
        (4, None),
        (3, 0.9),
    ]
    assert by_dendropy(text).seed_node.annotations.get_value("height_interval") == ["3", "5"]


def chain(n):
    steps = np.arange(1, n)
    return np.column_stack([steps, np.append(0, n + steps[:-1] - 1), steps, steps + 1])


@pytest.mark.compiled
def test_long_chains():
    clade, depth = Phylo.read(StringIO(io.to_newick(chain(100_000))), "newick").root, 0
    while clade.clades:
        clade, depth = clade.clades[1], depth + clade.clades[1].branch_length
    assert (clade.name, depth) == ("0", 99_999)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(10_000)  # DendroPy recurses, and is slow on long chains.
    try:
        assert len(by_dendropy(io.to_newick(chain(3000))).taxon_namespace) == 3000
    finally:
        sys.setrecursionlimit(limit)


@pytest.mark.parametrize(
    ("linkage", "options", "message"),
    [
        (LINKAGE, {"labels": "abc"}, "3 labels"),
        (LINKAGE, {"support": [1]}, "shape"),
        ([[0, 0, 1, 2]], {}, "each node once"),
        ([[0, 1, np.nan, 2]], {}, "finite"),
    ],
)
def test_refusals(linkage, options, message):
    with pytest.raises(InputError, match=message):
        io.to_newick(linkage, **options)
