"""How many clusters `cut()` takes, and how stable they are."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest

import baytree
from baytree import InputError, coalescent
from baytree.coalescent.clusters import count, stability, valleys
from baytree.coalescent.clusters.leaf_points import LeafPoints


def blobs(rng, sizes, n_columns=3, step=12):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    centres = step * np.eye(len(sizes), n_columns, -1)
    return centres[groups] + rng.normal(size=(len(groups), n_columns)), groups


@pytest.mark.compiled
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.gamma(0.7, size=(300, 4)),
        lambda rng: rng.standard_t(2, (300, 3)),
        lambda rng: rng.poisson(1.5, (400, 3)),
        lambda rng: rng.random((300, 3)),
        lambda rng: rng.normal(size=(80, 3)) @ rng.normal(size=(3, 150)) + rng.random((80, 150)),
        lambda rng: np.tile(rng.normal(size=(60, 5)), (4, 1)),
        lambda rng: pd.DataFrame({"x": rng.normal(size=300), "coin": rng.random(300) < 0.5}),
        lambda rng: np.ones((20, 2)),
        lambda rng: rng.gamma(4, size=(400, 3)) * (rng.random((400, 3)) < 0.5),
    ],
    ids=["skewed", "heavy", "counts", "box", "factors", "repeats", "coin", "constant", "zeros"],
)
@pytest.mark.parametrize("transform", ["auto", None])
def test_one_population_is_one_cluster(draw, transform, rng):
    assert coalescent.fit(draw(rng), transform=transform).likely_counts == (1,)


@pytest.mark.compiled
@pytest.mark.parametrize("sizes", [(15, 15), (300, 40, 12), (30_000, 12, 12)])
def test_groups_of_any_size_are_found(sizes, rng):
    cells, groups = blobs(rng, sizes, step=20)
    np.testing.assert_array_equal(coalescent.fit(cells).cut(), groups)


@pytest.mark.compiled
@pytest.mark.parametrize("side", [8, 13])
def test_many_groups_are_found(side, rng):
    centres = 15.0 * np.array([*itertools.product(range(side), repeat=2)]).repeat(25, axis=0)
    tree = coalescent.fit(rng.normal(centres))
    np.testing.assert_array_equal(tree.cut(), np.arange(side**2).repeat(25))


@pytest.mark.compiled
def test_a_bend_is_no_valley(rng):
    angles = rng.uniform(0, 3.8, (8, 1000))
    arcs = rng.normal(np.stack([np.cos(angles), np.sin(angles)], axis=-1), 0.06)
    assert sum(coalescent.fit(arc).cut().any() for arc in arcs) <= 2


@pytest.mark.compiled
def test_a_pile_of_one_row_is_a_stable_group(rng):
    tree = coalescent.fit(np.vstack([np.zeros((70, 5)), rng.normal(30, 3, (150, 5))]))
    assert tree.cut().tolist() == [0] * 70 + [1] * 150
    assert tree.stability().min() > 0.9


@pytest.mark.compiled
def test_blank_rows_and_uneven_repeats_are_no_groups(rng):
    letters = rng.choice(list("abc"), (900, 12)).astype(object)
    letters[::5] = None
    repeats = rng.normal(size=(100, 4)).repeat(100 // np.arange(1, 101), axis=0)
    assert coalescent.fit(letters).likely_counts == coalescent.fit(repeats).likely_counts == (1,)


@pytest.mark.compiled
def test_a_shell_is_left_whole(rng):
    groups, points = np.arange(700) % 2, rng.normal(size=(700, 3))
    points[1::2] *= 12 / np.linalg.norm(points[1::2], axis=1, keepdims=True)
    np.testing.assert_array_equal(coalescent.fit(points).cut(), groups)


def test_many_copies_of_a_few_rows_are_groups():
    tree = coalescent.fit([[0, 0, 0], [9, 8, 7]] * 30, method="rate1", transform=None)
    assert tree.cut().tolist() == [0, 1] * 30


@pytest.mark.compiled
def test_the_runners_up_are_a_coarser_and_a_finer_cut(rng):
    cells, groups = blobs(rng, [25, 25, 25])
    cells[groups == 1] += [30, 0, 0]
    assert coalescent.fit(cells).likely_counts == (3, 2, 4)


def test_an_annotation_makes_no_clusters(rng):
    frame = pd.DataFrame(rng.normal(size=(80, 2)), columns=["x", "y"])
    frame["side"] = np.where(frame["x"] > 0, 50, 0) + rng.random(80)
    tree = coalescent.fit(frame, method="rate1", weights={"side": 0})
    assert (tree.annotations, tree.likely_counts) == (("side",), (1,))


def test_new_rows_need_no_annotations(rng, tmp_path):
    cells, groups = blobs(rng, [15, 15], n_columns=2)
    frame = pd.DataFrame({"kind": np.array(["a", "b"])[groups], "age": rng.random(30)})
    frame = frame.assign(x=cells[:, 0], site=rng.choice(list("uv"), 30), y=cells[:, 1])
    tree = coalescent.fit(frame, method="rate1", weights={"kind": 0, "age": 0})
    whole, bare = tree.place(frame[::7]), tree.place(frame[::7][["y", "x", "site"]])
    np.testing.assert_allclose(bare.log_density, whole.log_density)
    assert bare.clusters(2).tolist() == groups[::7].tolist()
    bare.save(tmp_path / "placed")
    assert baytree.load(tmp_path / "placed").rows.labels == whole.rows.labels
    with pytest.raises(InputError, match=r"lack 'y'$"):
        tree.place(frame[["x", "site"]])


def test_extreme_shared_scales_are_no_trouble(rng):
    cells, groups = blobs(rng, [20, 20])
    tree = coalescent.fit(cells * [1e150, 1, 1e-150], method="rate1", scale="shared")
    np.testing.assert_array_equal(tree.cut(), groups)


def test_the_scan_finds_the_best_of_all_valleys(rng):
    values = np.sort(rng.normal(size=16) + 4 * (np.arange(16) % 2))

    def denser(flank, valley):
        counts = np.array([b - a for a, b in (flank, valley)])
        widths = np.array([values[b] - values[a] for a, b in (flank, valley)]) * [1, 0.8]
        gain = counts @ np.log(counts / widths) - counts.sum() * math.log(sum(counts) / sum(widths))
        return gain * (counts[0] / widths[0] > counts[1] / widths[1])

    best = max(
        min(denser((a, b), (b, c)), denser((c, d), (b, c)))
        for a, b, c, d in itertools.combinations(range(16), 4)
        if a <= 4 <= b and c <= 11 <= d
    )
    assert best > 0
    assert valleys._scan(values, np.arange(16), 4, 11, 0.8) == pytest.approx(best)


def test_shared_neighbours_are_counted_at_their_merge(rng):
    tree = coalescent.fit(rng.normal(size=(30, 2)), method="rate1")
    places = np.sort(rng.choice(30, 20, replace=False))
    neighbours = np.array([rng.choice(np.delete(np.arange(20), at), 9, False) for at in range(20)])

    def meeting(one, other):
        rows = set(tree.leaf_order[places[[one, other]]])
        return next(node for node in range(30, 59) if rows <= set(tree.rows_under(node)))

    pairs = itertools.combinations(range(20), 2)
    met = [meeting(a, b) for a, b in pairs if a in neighbours[b] and b in neighbours[a]]
    expected = [met.count(meeting(at, at + 1)) for at in range(19)]
    assert count._shared_neighbours(tree, places, neighbours).tolist() == expected


@pytest.mark.compiled
def test_a_large_table_is_judged_on_some_rows_and_before_any_refit(rng):
    tree = coalescent.fit(rng.normal(size=(20_000, 2)))
    assert len(LeafPoints(tree, 100).places) < 6000
    assert not tree.cut().any()
    assert "linkage" not in vars(tree)


def test_overlaps_are_jaccards_beyond_chance(rng):
    ours, theirs = rng.integers(3, size=(2, 40))

    def overlap(one, other):
        chance = one.sum() * other.mean()
        return ((one & other).sum() - chance) / ((one | other).sum() - chance)

    expected = [max(overlap(ours == a, theirs == b) for b in range(3)) for a in range(3)]
    assert stability.best_overlaps(ours, theirs, 4) == pytest.approx([*expected, 0])


@pytest.mark.compiled
@pytest.mark.parametrize("method", ["auto", "rate1", "maxprob", "bhc"])
def test_groups_are_stable_and_the_halves_of_a_blob_are_not(method, rng):
    cells, _ = blobs(rng, [120, 30], n_columns=4, step=25)
    cells[:120, 1:] *= 3
    cells[120:] = 25 + cells[120:] / 5
    tree = coalescent.bhc(cells) if method == "bhc" else coalescent.fit(cells, method=method)
    assert tree.stability(2).min() > 0.9
    assert tree.stability(1).tolist() == [1]
    assert np.sort(tree.stability(3))[0] < 0.6
    assert tree.stability(3).argmax() == tree.cut(3)[-1]


@pytest.mark.compiled
def test_repeated_rows_are_no_more_stable(rng):
    tree = coalescent.fit(rng.normal(size=(60, 5)).repeat(5, axis=0))
    assert tree.stability(3).max() < 0.5


@pytest.mark.compiled
@pytest.mark.parametrize(
    "rows",
    [
        [[0.0], [1.0]],
        [[1.0, None], [None, "a"], [None, None], [3.0, "b"], [None, "a"]],
        [[0, 0, "x"]] * 9 + [[5, 1, "y"]],
        [["a", "b"], ["a", "c"], ["b", "c"], ["b", "b"]] * 3,
    ],
)
def test_awkward_tables_have_a_stability(rows):
    found = coalescent.fit(rows).stability(2)
    assert found.shape == (2,)
    assert ((found >= 0) & (found <= 1)).all()


@pytest.mark.compiled
def test_a_seed_gives_one_stability_before_and_after_saving(rng, tmp_path):
    tree = coalescent.fit(blobs(rng, [40, 40, 40], step=4)[0] * [1, 10, 100])
    before, counts = tree.stability(4, rng=1), tree.likely_counts
    tree.save(tmp_path / "tree")
    loaded = baytree.load(tmp_path / "tree")
    np.testing.assert_allclose(loaded.stability(4, rng=1), before)
    assert loaded.likely_counts == counts
    assert (tree.stability(4, rng=2) != before).any()
    with pytest.raises(InputError, match="cannot make"):
        tree.stability(121)
