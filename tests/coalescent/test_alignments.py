"""The sites of an alignment share one law."""

import numpy as np
import pytest

import baytree
from baytree import coalescent

BASES = {"A": 0.4, "C": 0.1, "G": 0.2, "T": 0.3}
TRUTH = coalescent.draw_tree(12, rng=3)
LETTERS = coalescent.simulate(TRUTH, coalescent.Mutation(0.1, BASES), n_columns=600, rng=3)


@pytest.fixture
def fasta(tmp_path):
    records = "".join(f">s{row}\n{''.join(cells)}\n" for row, cells in enumerate(LETTERS))
    (tmp_path / "genes.fa").write_text(records, "utf-8")
    return baytree.io.read_table(tmp_path / "genes.fa")


@pytest.mark.compiled
def test_every_site_has_the_pooled_frequencies_and_one_rate(fasta, tmp_path):
    coalescent.fit(fasta).save(tmp_path / "tree")
    mutation = baytree.load(tmp_path / "tree").refit().mutation
    pooled = {base: np.mean(base == LETTERS) for base in BASES}
    assert all(law == pytest.approx(pooled, abs=1e-3) for law in mutation.equilibrium)
    assert np.ptp(mutation.rate) == 0


@pytest.mark.parametrize("equilibrium", [None, "uniform"])
def test_constant_sites_count_towards_the_root(fasta, equilibrium):
    tree = coalescent.fit(fasta, model=coalescent.Mutation(0.1, equilibrium))
    assert tree.heights[-1] == pytest.approx(TRUTH[-1, 2], rel=0.3)


def test_other_letters_keep_a_law_for_each_column():
    tree = coalescent.fit([["A", "C"], ["B", "C"], ["A", "G"]], method="rate1")
    assert [set(law) for law in tree.mutation.equilibrium] == [{"A", "B"}, {"C", "G"}]
