"""Results survive a file and a pickle."""

import copy
import pickle

import numpy as np
import pytest

import baytree
from baytree import context

SONG = "abracadabra" * 8


@pytest.fixture(params=["file", "pickle", "copy"])
def restored(request, tmp_path):
    def through_file(result):
        result.save(tmp_path / "result.baytree")
        return baytree.load(tmp_path / "result.baytree")

    ways = {"file": through_file, "copy": copy.deepcopy}
    return ways.get(request.param, lambda result: pickle.loads(pickle.dumps(result)))


@pytest.mark.parametrize(
    ("sequences", "options"),
    [
        ([SONG, "cadabra"], {}),
        ([SONG], {"depth": 3, "start": "context", "beta": 0.3, "concentration": 0.1}),
        ([[1, None, (2, 3), "x", 1, "x"] * 3], {"alphabet": ["x", (2, 3), 1], "depth": 2}),
        ([[*range(200)] * 3], {"depth": 2}),
    ],
)
def test_a_posterior_predicts_and_updates_as_the_original(restored, sequences, options):
    original, more = context.fit(sequences=sequences, **options), sequences[0][:5]
    original.update(more)
    twin = restored(original)
    assert repr(twin) == repr(original)
    assert (twin.alphabet, twin.beta, twin.start) == (
        original.alphabet,
        original.beta,
        original.start,
    )
    for posterior in (twin, original):
        posterior.update(more)
    assert twin.log_evidence == pytest.approx(original.log_evidence, abs=1e-9)
    assert twin.forecast(more) == pytest.approx(original.forecast(more), abs=1e-12)
    assert twin.map_tree.leaves == original.map_tree.leaves


def test_trees_and_chains(restored):
    posterior = context.fit(SONG, 3)
    for tree in (posterior.map_tree, posterior.top(3)[2], *posterior.sample(1, rng=0)):
        twin = restored(tree)
        assert (twin.leaves, twin.log_posterior, twin.bic) == (
            tree.leaves,
            tree.log_posterior,
            tree.bic,
        )
        assert np.array_equal(twin.probabilities, tree.probabilities)
        assert restored(tree.chain).simulate(50, rng=0) == tree.chain.simulate(50, rng=0)


def test_samples_and_summaries(restored):
    posterior = context.fit("abbabaab", 3)
    trees, summary = posterior.mcmc(50, chains=2, rng=0), posterior.entropy(9, rng=0)
    assert [tree.leaves for tree in restored(trees)] == [tree.leaves for tree in trees]
    assert (repr(restored(trees)), repr(restored(summary))) == (repr(trees), repr(summary))


def test_a_fit_from_files(restored, tmp_path):
    (tmp_path / "song.txt").write_text(SONG, encoding="utf-8")
    original = context.fit(files=tmp_path / "song.txt", depth=9)
    twin = restored(original)
    assert twin.log_evidence == original.log_evidence
    assert [tree.leaves for tree in twin.top(4)] == [tree.leaves for tree in original.top(4)]
