import itertools

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform

from baytree import coalescent
from baytree.coalescent.linkages import children_of
from baytree.coalescent.sampling.pair_averages import add_at_ancestors, average_link
from tests.oracles.coalescent import leaf_sets


@pytest.mark.parametrize("n_items", [2, 3, 60])
def test_average_link_of_weighted_items_is_scipys_of_repeated_ones(n_items, rng):
    points, sizes = rng.normal(size=(n_items, 3)), rng.integers(1, 4, n_items)
    owners = np.repeat(np.arange(n_items), sizes)
    expected = leaf_sets(linkage(points[owners], "average"))[1 - n_items :]
    found = leaf_sets(average_link(squareform(pdist(points)), sizes))[n_items:]
    assert found == [set(owners[list(rows)]) for rows in expected]


def test_average_link_makes_a_tree_of_ties(rng):
    distances = squareform(rng.integers(3, size=780) / 3).astype(np.float32)
    sizes = rng.integers(1, 9, 40)
    children = average_link(distances.copy(), sizes)
    sets, apart = [list(rows) for rows in leaf_sets(children)], set(range(40))

    def mean(one, other):
        weights = np.outer(sizes[sets[one]], sizes[sets[other]])
        return np.average(distances[np.ix_(sets[one], sets[other])], weights=weights)

    for node, pair in enumerate(children, 40):
        assert mean(*pair) <= min(itertools.starmap(mean, itertools.combinations(apart, 2))) + 1e-6
        apart = apart - set(pair) | {node}
    assert apart == {78}


def test_each_pair_gets_the_value_of_its_first_common_merge(rng):
    children, values = children_of(coalescent.draw_tree(12, rng=rng)), rng.normal(size=11)
    totals, clades = np.ones((12, 12)), leaf_sets(children)[12:]
    add_at_ancestors(totals, children, values)
    for pair in itertools.permutations(range(12), 2):
        assert totals[pair] == 1 + values[[set(pair) <= clade for clade in clades].index(True)]
