"""Comparing two groups of sequences."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.stats import binomtest, chi2_contingency, chisquare

import baytree
from baytree import InputError, context
from baytree.context.comparison import shuffling
from baytree.context.comparison.tables import ABOVE, tabulate
from baytree.context.trees.strata import stratify
from tests.oracles.sources import noisy_switch

LAWS = {"a": [0.6, 0.3, 0.1], "b": [0.2, 0.2, 0.6], "ca": [0.1, 0.8, 0.1]}
LAWS |= {"cb": [0.6, 0.1, 0.3], "cc": [0.3, 0.3, 0.4]}
USUAL, ODD = context.Chain(LAWS), context.Chain(LAWS | {"cb": [0.3, 0.1, 0.6]})


def drawn(chain, count, length, rng, history=None):
    return [chain.simulate(length, history=history, rng=rng) for _ in range(count)]


def followers(texts, past, at_start):
    """What follows a context, by reading through the texts."""
    pattern = "^" * at_start + "".join(reversed(past))
    marked = ["^" + text for text in texts]
    return Counter(t[i] for t in marked for i in range(1, len(t)) if t[:i].endswith(pattern))


@pytest.mark.compiled
@pytest.mark.parametrize(("count", "length"), [(150, 30), (1, 5000)])
def test_the_one_context_that_differs_is_found(rng, count, length):
    groups = drawn(USUAL, count, length, rng), drawn(ODD, count, length, rng)
    found = context.compare(*groups, rng=0)
    [difference] = found.differences
    assert found.p_value == 0.001
    assert (difference.context, difference.at_start) == (("c", "b"), False)
    assert difference.counts == tuple(followers(group, "cb", False) for group in groups)
    assert sorted(difference.shares) == pytest.approx([0.3, 0.6], abs=0.07)
    assert (found.stretch is None) == (count > 1)
    assert "differ after 1 context" in repr(found)


def test_groups_that_start_differently():
    found = context.compare(["abcc", "bacc"] * 6, ["bacc"] * 20, shuffles=99, rng=0)
    assert found.differences[0][:2] == ((), True)
    assert found.differences[0].shares in [(0.5, 0.0), (0.5, 1.0)]


@pytest.mark.parametrize(
    ("first", "second"),
    [("abc", "acb"), ("a", "b"), ("ab", "aabb"), ("aaaaaab", "aaaaaaab"), ("acg", "xyz")],
)
def test_groups_that_share_no_long_context_differ(first, second):
    found = context.compare(first * 60, second * 60, shuffles=99, rng=0)
    assert found.p_value <= 0.02
    assert found.n_clear


@pytest.mark.compiled
def test_habits_that_cancel_when_pooled(rng):
    stay, flip = (context.Chain({"0": [p, 1 - p], "1": [1 - p, p]}) for p in (0.58, 0.42))
    groups = drawn(stay, 100, 10, rng), drawn(flip, 100, 10, rng)
    assert context.fit(sequences=groups[0] + groups[1]).map_tree.depth == 0
    assert context.compare(*groups, rng=0).p_value <= 0.01


def unlike_each_other(rng):
    texts = [(rng.random(30) < rng.beta(1, 2)).astype(int) for _ in range(40)]
    return texts[:10], texts[10:]


@pytest.mark.compiled
@pytest.mark.parametrize(
    "make",
    [
        unlike_each_other,
        lambda rng: [noisy_switch(0.05, 0.2).simulate(n, rng) for n in (3000, 1000)],
        lambda rng: (drawn(USUAL, 60, 4, rng, "cc"), drawn(USUAL, 6, 300, rng, "cc")),
    ],
    ids=["sequences with habits of their own", "two long ones", "short against long"],
)
def test_one_source_raises_few_alarms(rng, make):
    p_values = np.array(
        [context.compare(*make(rng), shuffles=99, rng=rng).p_value for _ in range(100)]
    )
    for level in (0.05, 0.3):
        alarms = int((p_values <= level).sum())
        assert binomtest(alarms, 100, level, alternative="greater").pvalue > 0.001


def test_one_very_long_sequence_does_not_get_the_rest_cut_up():
    group = ["abba", "baab"] * 10
    assert context.compare(group, [*group, "ab" * 500], shuffles=19, rng=0).stretch is None
    assert context.compare(group, ["ab" * 500] * 4, shuffles=19, rng=0).stretch == 4


def test_finding_nothing_is_not_called_sameness():
    found = context.compare(["abba", "abab"], ["abab", "abba"], shuffles=19, rng=0)
    assert found.p_value > 0.05
    assert found.differences == ()
    assert "does not show that there is none" in repr(found)


def test_tables_hold_what_follows_each_context(rng):
    texts = drawn(USUAL, 30, 15, rng)
    model = context.fit(sequences=texts, beta=0.5)._model
    strata = stratify(model, 3)
    contexts, cells, visits = tabulate(strata, (strata.position - 1) // 16, 3)
    assert set(contexts.level) == {ABOVE, 0, 1, 2, 3}
    labels = (np.arange(30) < 12).astype(np.int8)[:, None]
    _, scores, counts = shuffling._evaluate(contexts, cells, visits, labels)
    joined = "".join("^" + text for text in texts)
    for which, (start, length) in enumerate(zip(contexts.start, contexts.length, strict=True)):
        past = joined[: strata.position[start]][::-1][:length]
        own = slice(*cells.bounds[which : which + 2])
        for group, found in [(texts, cells.total[own]), (texts[:12], counts[own, 0])]:
            seen = Counter({"abc"[s]: n for s, n in zip(cells.symbol[own], found, strict=True)})
            assert +seen == followers(group, past.rstrip("^"), "^" in past)
        if scores[which, 0]:  # Damping and penalties only lower a score.
            test = chi2_contingency([counts[own, 0], (cells.total - counts[:, 0])[own]], False)
            assert scores[which, 0] <= 2**0.5 * (test.statistic**0.5 - test.dof**0.5)


def test_the_variance_of_chi_square_is_that_over_every_deal():
    symbols = np.array([0, 0, 0, 0, 0, 1, 1, 1, 2])
    total, values = np.bincount(symbols), []
    for chosen in itertools.combinations(range(9), 4):
        first = np.bincount(symbols[list(chosen)], minlength=3)
        values.append(chi2_contingency([first, total - first], False).statistic)
    found = shuffling._haldane_variance(9.0, 3.0, 1 / 4 + 1 / 5, (1 / total).sum())
    assert found == pytest.approx(np.var(values))


def test_every_shuffle_is_as_likely_as_any_other(rng):
    labels = np.empty((5, 2000), np.int8)
    shuffling._shuffle(rng.integers(2**62, size=2000), np.full(2000, 2), labels)
    seen = Counter(map(bytes, labels.T))
    assert (labels.sum(axis=0) == 2).all()
    assert len(seen) == 10
    assert chisquare(list(seen.values())).pvalue > 0.001


@pytest.mark.compiled
def test_one_seed_gives_one_result_on_any_threads_and_in_a_file(rng, monkeypatch, tmp_path):
    groups = drawn(USUAL, 50, 60, rng), drawn(ODD, 50, 60, rng)
    context.compare(*groups, rng=3).save(tmp_path / "found.baytree")
    monkeypatch.setenv("BAYTREE_NUM_THREADS", "1")
    found, loaded = context.compare(*groups, rng=3), baytree.load(tmp_path / "found.baytree")
    assert np.array_equal(found.shuffled, loaded.shuffled)
    assert found.differences == loaded.differences != ()
    assert loaded.differences[0].context == ("c", "b")


def test_gaps_and_empty_sequences_are_passed_over():
    first = [[], ["up", None, "up"], [None]] + [["up", "down"]] * 9 + [[]]
    found = context.compare(first, [["down", "up"]] * 8 + [[]], shuffles=99, rng=0)
    assert (found.n_sequences, found.n_observations) == ((10, 8), (20, 16))
    assert found.p_value == 0.01


@pytest.mark.parametrize("empty", [[], "", [""], [[], []], [None, None], np.zeros((0, 4), int)])
def test_a_group_with_no_data_is_refused(empty):
    with pytest.raises(InputError, match="group 'second' has no data"):
        context.compare("abab", empty)
    with pytest.raises(InputError, match="group 'ill' has no data"):
        context.compare(empty, "abab", names=("ill", "well"))


def test_a_group_that_is_all_context_is_refused():
    with pytest.raises(InputError, match=r"'first' has no data: .* first 3 symbols"):
        context.compare(["ab", "ba"], "abbabaab", depth=3, start="context")


@pytest.mark.compiled
@pytest.mark.parametrize("by", ["gcse5eq", "male", "Grammar", "funemp", "catholic", "sex"])
def test_real_groups_differ(data_dir, by):
    file, columns = ("biofam.csv.gz", "a15:a30") if by == "sex" else ("mvad.csv", "15-86")
    groups = baytree.io.read_groups(data_dir / "sequences" / file, by, columns=columns)
    found = context.compare(*groups.values(), rng=0)
    assert found.p_value <= 0.05
    assert found.differences


def test_a_group_is_read_the_same_however_it_is_held(rng):
    texts = ["".join(rng.choice(list("abc"), 200)) for _ in range(12)]

    def shuffled(first, second):
        return context.compare(first, second, shuffles=19, rng=0).shuffled.tolist()

    assert shuffled(list(texts[0]), np.array(list(texts[1]))) == shuffled(*texts[:2])
    assert shuffled(dict(enumerate(texts[:6])), texts[6:]) == shuffled(texts[:6], texts[6:])


def test_groups_that_would_be_misread_are_refused():
    visits = ["view", "add", "pay"] * 20, ["view", "pay", "add"] * 20
    with pytest.raises(InputError, match=r"'first' repeats a few words: give \[words\]"):
        context.compare(*visits)
    assert context.compare(*([each] for each in visits), rng=0).p_value <= 0.05
    with pytest.raises(InputError, match="has 'A' where group 'second' has 'a'"):
        context.compare("ACGTA" * 9, "acgta" * 9)
    with pytest.raises(InputError, match="has 1 where group 'second' has '1'"):
        context.compare([1, 1, 2] * 9, "112" * 9)
