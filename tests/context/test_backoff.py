import math
import pickle
from collections import Counter, defaultdict

import numpy as np
import pytest

from baytree import InputError, context
from baytree.context.backoff import choosing, weighting
from baytree.viz.text import backoff_summary


def phrases(n_words, n_phrases, seed=0):
    """Words of very unequal frequency, each often followed by a partner of its own."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1, n_words + 1)
    first, other = rng.choice(n_words, (2, n_phrases), p=shares / shares.sum())
    second = np.where(rng.random(n_phrases) < 0.5, (first + 1) % n_words, other)
    return np.column_stack([first, second]).ravel().tolist()


def obvious_surprises(sequences, m, depth, settings):
    """The formulas of `weighting`, on dictionaries of every context, under fixed settings."""
    counts, novel = defaultdict(Counter), defaultdict(Counter)
    latest, odds = {}, defaultdict(lambda: 1.0)
    for sequence in sequences:
        for at, x in enumerate(sequence):
            past = (*sequence[:at][::-1], "start")[:depth]
            contexts = [past[:length] for length in range(len(past) + 1)]
            chance, steps, shorter_kinds = 1 / m, [], 2
            known = [s for s in contexts if counts[s] or s in ((), ("start",))]
            for s in known:
                t, n, v = len(counts[s]), counts[s], novel[s]
                if t == shorter_kinds and len(s) > 4 and s != known[-1]:
                    continue
                kind = int(shorter_kinds > 1) if t <= 1 else 2 + (t > 3)
                d, leaf_d, c, leaf_c, r, prior = settings[kind]
                leaf = n[x] - leaf_d * (x in n) + (leaf_c + leaf_d * t) * chance
                inner = v[x] - d * (x in n) + (c + d * t) * chance + r * (latest.get(s) == x)
                chance, shorter_kinds = inner / (v.total() + c + r), t
                steps.append((s, leaf / (n.total() + leaf_c), 1 - 1 / (1 + prior * odds[s])))
            for s, leaf, stop in reversed(steps):
                if len(known) <= 8 or len(s) >= 4:
                    pace = 64 / (64 + counts[s].total())
                    stops = odds[s] * (pace * leaf + (1 - pace) * chance)
                    odds[s] = (stops + 0.03 * pace * chance) / (chance + 0.03 * pace * stops)
                chance = stop * leaf + (1 - stop) * chance
            yield -math.log(chance)
            is_novel = True
            for s in reversed(contexts):
                novel[s][x] += is_novel
                is_novel, latest[s] = x not in counts[s], x
                counts[s][x] += 1


@pytest.mark.parametrize("depth", [0, 1, 3, 16])
@pytest.mark.parametrize("m", [2, 9])
def test_code_length_is_the_formula(m, depth, monkeypatch):
    new_cursor = weighting.new_cursor

    def never_tuning(model):
        (cursor := new_cursor(model)).visits[:] = -(10**9)
        return cursor

    monkeypatch.setattr(weighting, "new_cursor", never_tuning)
    sequences = [phrases(m, 40), phrases(m, 10, seed=1), phrases(m, 40)[5:40]]
    fitted = context.fit(sequences=sequences, depth=depth, alphabet=range(m), backoff=True)
    expected = sum(obvious_surprises(sequences, m, depth, weighting.FIRST_SETTINGS))
    assert -fitted.log_evidence == pytest.approx(expected, rel=1e-6)


def test_forecasts_updates_and_scores_agree():
    words = phrases(12, 120)
    later = words[200:] + words[20:50]
    fitted = context.fit(words[:200], alphabet=range(12), backoff=True)
    laws, before = fitted.forecast(later), fitted.log_evidence
    assert laws.sum(axis=1) == pytest.approx(1)
    assert laws[0] == pytest.approx(fitted.predict())
    chances = [fitted.predict(later[:at])[x] for at, x in enumerate(later)]
    scores = fitted.score([words[:30], later, later]).log_probability
    assert scores[1:] == pytest.approx(np.log(chances).sum())
    assert len(fitted.simulate(20, rng=0)) == 20
    fitted.update(later)
    whole = context.fit(words[:200] + later, alphabet=range(12), backoff=True)
    gained = np.log(laws[np.arange(len(later)), later]).sum()
    assert [fitted.log_evidence, before + gained] == pytest.approx([whole.log_evidence] * 2)


def test_predictor_and_saved_models():
    fitted = context.fit(sequences=["abc", "abbc"] * 20, ends=True, backoff=True)
    expected = fitted.score(["abc", "ab", "azc"]).log_probability
    assert expected[0] > expected[1] > expected[2] > -np.inf
    for model in (fitted, fitted.predictor()):
        again = pickle.loads(pickle.dumps(model))
        assert again.score(["abc", "ab", "azc"]).log_probability == pytest.approx(expected)
    small = fitted.predictor(3)
    assert small.n_contexts <= 3
    assert small.predict("ab").sum() == pytest.approx(1)


@pytest.mark.compiled
def test_auto_takes_the_better_model():
    assert isinstance(context.fit(phrases(800, 3000), backoff="auto"), context.BackoffPosterior)
    coin = np.random.default_rng(0).integers(2, size=3000)
    assert isinstance(context.fit(coin, backoff="auto"), context.ContextPosterior)


@pytest.mark.compiled
def test_auto_keeps_trees_that_remember_further_back():
    rng = np.random.default_rng(0)
    eras = [rng.choice(4, 300, p=rng.dirichlet([0.3] * 4)) for _ in range(6)]
    runs = np.concatenate(eras).repeat(20)
    assert isinstance(context.fit(runs, 16, backoff="auto"), context.BackoffPosterior)
    trees = context.fit(runs, backoff="auto")
    assert trees.log_evidence > context.fit(runs, backoff=True).log_evidence + 100


@pytest.mark.compiled
def test_the_default_backs_off_only_where_trees_miss_memory():
    words = phrases(3000, 2500)
    assert context.fit(words, backoff=False).map_tree.depth == 0
    assert isinstance(context.fit(words), context.BackoffPosterior)
    assert context.fit(words, concentration=0.5).map_tree.depth == 0
    for seed in range(10):
        shuffled = np.random.default_rng(seed).permutation(words)[: 500 * seed + 30]
        assert context.fit(shuffled).map_tree.depth == 0
    heavy_tailed = np.random.default_rng(0).zipf(1.2, (5000, 5)) % 5000
    assert context.fit(sequences=heavy_tailed).map_tree.depth == 0
    assert context.fit(list(range(20)) * 20).map_tree.depth == 1


@pytest.mark.compiled
def test_auto_keeps_trees_if_the_ngrams_would_not_fit(monkeypatch):
    monkeypatch.setattr(choosing, "_TRIAL_SYMBOLS", 3000)
    monkeypatch.setattr(weighting, "MAX_RECORDS", 12_000)
    words = phrases(800, 10_000)
    assert isinstance(context.fit(words[:3500], backoff="auto"), context.BackoffPosterior)
    assert isinstance(context.fit(words, backoff="auto"), context.ContextPosterior)
    with pytest.raises(InputError, match="n-grams"):
        context.fit(words, backoff=True)


def test_the_commonest_contexts_are_a_tree_with_true_counts():
    sequences = [phrases(10, 60), phrases(10, 30, seed=1), phrases(10, 20)]
    fitted = context.fit(sequences=sequences, backoff=True)
    counts = Counter(
        tuple(each[at - length : at][::-1])
        for each in sequences
        for at in range(len(each))
        for length in range(min(at, 3) + 1)
    )
    rows = backoff_summary.commonest(fitted, 30, 3)
    assert all(row.seen == counts[row.context] for row in rows)
    assert sorted(row.seen for row in rows) == sorted(counts.values())[-31:]
    for row in rows:
        followers = [
            each[at]
            for each in sequences
            for at in range(row.depth, len(each))
            if tuple(each[at - row.depth : at][::-1]) == row.context
        ]
        assert row.law == {symbol: followers.count(symbol) / row.seen for symbol in row.law}
    for at, row in enumerate(rows[1:], 1):
        assert (rows[row.parent].context, rows[row.parent].kind) == (row.context[:-1], "split")
        assert rows[at - 1].context[: row.depth - 1] == row.context[:-1]


@pytest.mark.parametrize("field", ["count", "novel", "kinds", "total", "novel_total"])
def test_a_predictor_whose_counts_disagree_is_refused(field):
    state = context.fit("abracadabra" * 3, backoff=True).predictor()._state()
    state[field][4] += 1
    with pytest.raises(ValueError, match="breaks the rule"):
        context.BackoffPredictor._from_state(state)


@pytest.mark.compiled
def test_copies_do_not_spoil_new_sequences():
    rng = np.random.default_rng(0)
    train, new = rng.integers(20, size=(2, 60, 300)).tolist()
    for backoff in (False, True):
        fitted = context.fit(sequences=train + train[:12], backoff=backoff)
        assert fitted.score(new).mean_surprise.mean() < math.log(20) + 0.03


def test_classifier():
    texts = [list(range(12))[::step] * 3 for step in (1, -1)]
    model = context.ContextClassifier(backoff=True).fit(texts, ["up", "down"])
    assert model.predict([[5, 4, 3], [3, 4, 5]]).tolist() == ["down", "up"]


def test_refusals():
    with pytest.raises(InputError, match="map_tree has no meaning with backoff"):
        _ = context.fit("abab", backoff=True).map_tree
    for options in ({"beta": 0.5}, {"start": "context"}, {"depth": 65}):
        with pytest.raises(InputError, match="backoff"):
            context.fit("abab", backoff=True, **options)
