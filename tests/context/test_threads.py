"""An index built in pieces, on threads, against the same index built whole."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baytree import context
from baytree.context import depth
from baytree.context.index import counts, sorting
from baytree.context.index.nodes import has_pieces


def fit_in_pieces(n_threads, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BAYTREE_NUM_THREADS", str(n_threads))
        patch.setattr(sorting, "_SMALLEST_PIECE", 8)
        patch.setattr(sorting, "_USUAL_PIECE", 32)
        patch.setattr(counts, "_SYMBOLS_PER_THREAD", 16)
        posterior = context.fit(*arguments, backoff=False, **options)
        return posterior, posterior.log_evidence, posterior.map_tree


@settings(max_examples=80)
@given(
    m=st.sampled_from([1, 2, 4, 12]),
    deepest=st.sampled_from([0, 1, 2, 7, 40, 150, "auto"]),
    skew=st.sampled_from([0.0, 0.97]),
    copies=st.sampled_from([1, 4]),
    seed=st.integers(0, 1000),
)
@pytest.mark.compiled
def test_pieces_and_threads_change_no_result(m, deepest, skew, copies, seed):
    rng = np.random.default_rng(seed)
    codes = np.tile(
        rng.integers(m, size=600 // copies) * (rng.random(600 // copies) > skew), copies
    )
    sequences = [*np.split(codes, np.sort(rng.integers(1, 600, 2))), codes[:9]]
    options = {"sequences": sequences, "depth": deepest, "alphabet": range(m), "beta": 0.5}
    whole = context.fit(backoff=False, **options)
    (pieced, log_evidence, tree), alone = fit_in_pieces(3, **options), fit_in_pieces(1, **options)
    assert (log_evidence, tree.leaves) == (alone[1], alone[2].leaves)
    assert log_evidence == pytest.approx(whole.log_evidence, abs=1e-9)
    assert list(tree.walk()) == list(whole.map_tree.walk())
    for posterior in (pieced, whole):
        posterior.update(codes[:20])
    assert pieced.predict() == pytest.approx(whole.predict())
    assert pieced.map_tree.log_posterior == pytest.approx(whole.map_tree.log_posterior)


@pytest.mark.parametrize("m", [3, 12])
def test_an_index_cut_to_its_depth_acts_as_one_built_there(m, rng, monkeypatch):
    monkeypatch.setattr(depth, "_WORTH_KEEPING", 0.0)
    codes = np.tile(rng.integers(m, size=40), 4)
    codes[rng.integers(160, size=4)] = 0
    cut = fit_in_pieces(2, codes, beta=0.7)[0]
    built = context.fit(codes, cut.depth, beta=0.7)
    assert has_pieces(cut._model.index)
    assert cut._model.index.n_nodes > built._model.index.n_nodes
    assert cut.memory_length() == pytest.approx(built.memory_length())
    assert cut.sample(1, rng=0)[0].leaves == built.sample(1, rng=0)[0].leaves
    for _ in range(2):
        assert cut.log_evidence == pytest.approx(built.log_evidence)
        assert list(cut.map_tree.walk()) == list(built.map_tree.walk())
        assert cut.predictor().predict(codes) == pytest.approx(built.predictor().predict(codes))
        cut.update(codes[5:30])
        built.update(codes[5:30])
