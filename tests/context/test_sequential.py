"""Forecasts and updates, against ratios of evidences and fresh fits."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from baytree import InputError, context
from baytree.context.model import Settings
from baytree.context.prediction import excerpt, sequential
from tests.oracles.context import Oracle

close = {"abs": 1e-9, "rel": 0}


@st.composite
def streams(draw):
    m, depth = draw(st.sampled_from([(2, 0), (2, 1), (2, 40), (3, 4), (12, 0), (12, 5), (300, 3)]))
    symbols = st.sampled_from([0, 0, 0, 0, m - 1, m - 1, *range(min(m, 12)), None])
    seen, ahead = (draw(st.lists(symbols, min_size=1, max_size=60)) for _ in range(2))
    options = {
        "depth": depth,
        "beta": draw(st.sampled_from([0.1, 0.5, 0.9])),
        "start": draw(st.sampled_from(["marker", "marker", "context"])),
    }
    assume(Oracle([seen], m, **options).counts)
    return seen, ahead, m, options


@settings(max_examples=60)
@given(streams())
def test_each_forecast_is_a_ratio_of_evidences(stream):
    seen, ahead, m, options = stream
    posterior = context.fit(seen, alphabet=range(m), **options)
    laws, surprise = posterior.forecast(ahead), posterior.surprise(ahead)
    oracles = [Oracle([seen + ahead[:n]], m, **options) for n in range(len(ahead) + 1)]
    wanted = -np.diff([oracle.log_evidence() for oracle in oracles])
    is_scored = np.diff([sum(oracle.row(())) for oracle in oracles]) > 0
    assert laws.sum(axis=1) == pytest.approx(1)
    assert np.isnan(surprise).tolist() == (~is_scored).tolist()
    assert surprise[is_scored] == pytest.approx(wanted[is_scored], **close)
    rows = np.flatnonzero(is_scored)
    symbols = [ahead[row] for row in rows]
    assert -np.log(laws[rows, symbols]) == pytest.approx(wanted[rows], **close)
    assert posterior.predict() == pytest.approx(laws[0], **close)
    assert posterior.predict(seen) == pytest.approx(laws[0], **close)
    if len(rows):
        assert posterior.zero_one_loss(ahead) == np.mean(laws[rows].argmax(axis=1) != symbols)


@settings(max_examples=60)
@given(streams(), st.integers(1, 20))
def test_updates_equal_a_fresh_fit(stream, block):
    seen, ahead, m, options = stream
    posterior = context.fit(seen, alphabet=range(m), **options)
    for start in range(0, len(ahead), block):
        posterior.update(ahead[start] if block == 1 else ahead[start : start + block])
    posterior.update(sequences=[ahead, seen])
    fresh = context.fit(sequences=[seen + ahead, ahead, seen], alphabet=range(m), **options)
    assert posterior.log_evidence == pytest.approx(fresh.log_evidence, **close)
    assert posterior.n_observations == fresh.n_observations
    assert posterior.predict() == pytest.approx(fresh.predict(), **close)
    assert posterior.memory_length() == pytest.approx(fresh.memory_length(), **close)
    for ours, theirs in zip(posterior.top(4), fresh.top(4), strict=True):
        assert ours.log_posterior == pytest.approx(theirs.log_posterior, **close)
    assert list(posterior.tree(theirs.leaves).walk()) == list(theirs.walk())


@pytest.mark.parametrize(("m", "sizes"), [(2, [300, 4000, 9000]), (40, [20, 4000, 4000])])
def test_long_updates_equal_a_fresh_fit(rng, m, sizes):
    blocks = [rng.zipf(1.5, size) % m for size in sizes]
    posterior = context.fit(blocks[0], 25, alphabet=range(m), beta=0.5)
    for block in blocks[1:]:
        posterior.update(block)
    fresh = context.fit(np.concatenate(blocks), 25, alphabet=range(m), beta=0.5)
    assert posterior.log_evidence == pytest.approx(fresh.log_evidence, abs=1e-7, rel=0)
    assert posterior.predict() == pytest.approx(fresh.predict(), **close)


@settings(max_examples=60)
@given(streams())
def test_an_excerpt_forecasts_as_a_whole_copy_does(stream):
    seen, ahead, m, options = stream
    posterior = context.fit(seen, alphabet=range(m), **options)
    posterior.update(ahead[::2])
    wanted = posterior.forecast(ahead)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(excerpt, "_COST_OF_A_CALL", -math.inf)
        assert np.array_equal(posterior.forecast(ahead), wanted)
        assert posterior.forecast([]).shape == (0, m)
    assert np.array_equal(posterior.forecast(ahead), wanted)


@pytest.mark.parametrize(("m", "depth", "n"), [(4, 20, 2e5), (30, 20, 2e5), (30, 0, 2e6)])
@pytest.mark.compiled
def test_a_short_continuation_copies_little_of_a_large_fit(rng, m, depth, n):
    codes = rng.geometric(0.3, int(n)) % m
    posterior = context.fit(codes[:-40], depth, alphabet=range(m), beta=0.5)
    posterior.surprise(codes[:1])
    tracemalloc.start()
    surprise = posterior.surprise(codes[-40:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000
    longer = context.fit(codes, depth, alphabet=range(m), beta=0.5)
    gain = posterior.log_evidence - longer.log_evidence
    assert surprise.sum() == pytest.approx(gain, abs=1e-6)


def test_positions_can_be_learned_in_any_order(rng):
    text = np.append(-1, rng.integers(3, size=400)).astype(np.int8)
    learner = sequential.empty_learner(text, Settings(3, 6, math.log(0.25), 0.5, "marker"))
    outputs, positions = sequential.new_outputs(400, 3), rng.permutation(400).astype(np.int32) + 1
    sequential.learn_positions(learner, positions, outputs, lambda share: None)
    assert -outputs.surprise.sum() == pytest.approx(context.fit(text[1:], 6).log_evidence, **close)


def test_a_short_history_is_served_by_the_marker():
    posterior = context.fit(sequences=["ab" * 5] * 50, depth=3)
    assert posterior.predict("")[0] > 0.98
    assert posterior.predict("a")[1] > 0.98


def test_without_markers_a_short_history_is_served_by_what_it_has():
    posterior = context.fit("aab" * 100, 3, start="context")
    assert posterior.predict("") == pytest.approx([2 / 3, 1 / 3], abs=0.01)


def test_trees_keep_describing_the_data_they_came_from():
    posterior = context.fit("ab" * 20, 3)
    trees = [*posterior.top(2), *posterior.sample(2, rng=0), posterior.mcmc(5, rng=0)[-1]]
    trees += [posterior.map_tree, posterior.by_depth()[1].map_tree]
    posterior.update("bbbbbbb")
    assert [next(tree.walk()).n_observations for tree in trees] == [40] * 7
    assert next(posterior.map_tree.walk()).n_observations == 47


def test_a_failed_or_interrupted_update_changes_nothing():
    def interrupt(task, share):
        raise KeyboardInterrupt

    posterior, untouched = (context.fit("abcab" * 20, 4) for _ in range(2))
    for each in (posterior, untouched):
        each.update("ca")
    with pytest.raises(InputError, match=r"'z' at index 2 .* alphabet="):
        posterior.update("abzab")
    with pytest.raises(KeyboardInterrupt):
        posterior.update("cccc", progress=interrupt)
    assert posterior.n_observations == 102
    assert posterior.log_evidence == untouched.log_evidence
    assert posterior.forecast("abc") == pytest.approx(untouched.forecast("abc"), **close)


def test_words_are_updated_one_at_a_time():
    posterior = context.fit(["to", "be", "or", "not", "to", "be"], 1)
    posterior.update("or")
    posterior.update(["not"])
    assert posterior.n_observations == 8


@pytest.mark.parametrize("m", [3, 9])
def test_simulated_continuations_follow_the_joint_forecast(rng, m):
    posterior = context.fit([0, 1, 1, 0, 2, 0, 1, 1, 0, 1], 3, alphabet=range(m), beta=0.3)
    pairs = [(a, b) for a in range(m) for b in range(m)]
    chances = np.array([math.exp(-posterior.surprise(list(pair)).sum()) for pair in pairs])
    drawn = np.array([posterior.simulate(2, rng=rng) for _ in range(3000)]) @ [m, 1]
    assert chisquare(np.bincount(drawn, minlength=m * m), 3000 * chances).pvalue > 0.001
