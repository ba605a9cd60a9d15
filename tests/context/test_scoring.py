"""Frozen scores, the ends of sequences, and the small predictor."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

import baytree
from baytree import InputError, context
from baytree.data.symbols import encode_many

SESSIONS = [["login", "view", "logout"], ["login", "view", "view", "logout"]] * 40


def draw(rng, m, most=40):
    codes = rng.zipf(1.7, rng.integers(1, most)) % (m + 1)
    return [None if code == m else code for code in codes.tolist()]


def surprises(model, sequence):
    return [
        -np.log(model.predict(sequence[:at])[symbol])
        for at, symbol in enumerate(sequence)
        if symbol is not None
    ]


@pytest.mark.parametrize("start", ["marker", "context"])
@pytest.mark.parametrize(("m", "depth"), [(2, 0), (3, 6), (20, 3), (200, 2)])
def test_a_score_is_the_product_of_predictions(rng, m, depth, start):
    train = [draw(rng, m) for _ in range(6)] + [[1] * 9]
    test = [[1, *draw(rng, m)] for _ in range(4)] + train[-2:]
    posterior = context.fit(sequences=train, depth=depth, alphabet=range(m), beta=0.4, start=start)
    for model in (posterior, posterior.predictor()):
        scores, wanted = model.score(test), [surprises(model, each) for each in test]
        assert scores.log_probability == pytest.approx([-sum(each) for each in wanted])
        assert scores.mean_surprise == pytest.approx(list(map(np.mean, wanted)))
        assert scores.max_surprise == pytest.approx(list(map(max, wanted)))


def test_no_sequence_changes_another_or_the_model(rng):
    posterior = context.fit(sequences=[draw(rng, 3) for _ in range(9)], alphabet=range(3))
    test, before = [[0, *draw(rng, 4)] for _ in range(6)] * 2, pickle.dumps(posterior)
    alone = [posterior.score([each]).log_probability[0] for each in test]
    assert posterior.score(test).log_probability.tolist() == alone
    assert np.nansum(posterior.surprise(encode_many(test))) == pytest.approx(-sum(alone))
    assert pickle.dumps(posterior) == before


def test_several_sequences_are_forecast_from_their_own_starts():
    posterior = context.fit(sequences=["abc", "bca"] * 9, depth=2)
    laws = posterior.forecast(encode_many(["ab", "b"]))
    assert laws == pytest.approx(np.array([posterior.predict(past) for past in ("", "a", "")]))


def test_a_new_symbol_costs_more_than_any_known_one_in_its_place():
    posterior = context.fit(sequences=SESSIONS)
    for model in (posterior, posterior.predictor()):
        scores = model.score([["login", each, "logout"] for each in ("drop", "login", "logout")])
        assert np.isfinite(scores.log_probability).all()
        assert scores.n_unseen.tolist() == [1, 0, 0]
        assert scores.most_surprising[0] == 1
        least = model.predict(["login"]).min()
        assert scores.max_surprise[0] == pytest.approx(-np.log(least / 282), rel=1e-5)


def test_an_empty_sequence_has_no_mean():
    scores = context.fit("abab").score(["", [None], "a"])
    assert scores.log_probability[:2].tolist() == [0, 0]
    assert np.isnan(scores.mean_surprise).tolist() == [True, True, False]
    assert scores.most_surprising.tolist() == [-1, -1, 0]


def test_bases_match_in_either_case_and_numbers_by_spelling():
    posterior = context.fit("ACGTTGCA" * 9)
    lower, upper = posterior.score(["acgtNtgcaacg", [*"ACGT", None, *"TGCAACG"]]).log_probability
    assert lower == upper
    numbers = context.fit([1, 2, 2] * 9)
    assert numbers.score([["1", "2"]]).log_probability == numbers.score([[1, 2]]).log_probability


def test_a_test_set_in_other_symbols_is_refused():
    posterior = context.fit(sequences=SESSIONS, ends=True)
    for model in (posterior, posterior.predictor()):
        with pytest.raises(InputError, match="almost no symbol with the model: 15 of 15"):
            model.score(SESSIONS[0])  # A list of words is read as sequences of letters.
        with pytest.raises(InputError, match="no sequence"):
            model.score([])
        assert model.score([["drop"]]).n_unseen == 1


def test_ends_are_one_more_symbol():
    posterior = context.fit(sequences=SESSIONS, ends=True)
    assert posterior.alphabet == ("login", "logout", "view", context.END)
    closed = [[*each, context.END] for each in SESSIONS]
    plain = context.fit(sequences=closed, alphabet=posterior.alphabet)
    assert posterior.log_evidence == plain.log_evidence
    whole, cut_short = posterior.score([SESSIONS[0], SESSIONS[0][:2]]).log_probability
    assert whole == pytest.approx(plain.score(closed[:1]).log_probability[0])
    assert cut_short < whole - 5
    assert posterior.predict().argmax() == 0
    drawn = [posterior.simulate(50, rng=seed) for seed in range(20)]
    assert sum(each in SESSIONS for each in drawn) >= 18


def test_ends_survive_updates_saving_and_shards(tmp_path):
    options = {"depth": 3, "beta": 0.6, "ends": True}
    posterior = context.fit(sequences=SESSIONS[:5], **options)
    posterior.save(tmp_path / "fit.baytree")
    posterior = baytree.load(tmp_path / "fit.baytree")
    posterior.update(sequences=SESSIONS[5:9])
    with ThreadPoolExecutor(2) as pool:
        fresh = context.fit(sequences=SESSIONS[:9], executor=pool, **options)
    assert posterior.log_evidence == pytest.approx(fresh.log_evidence)
    assert posterior.predict() == pytest.approx(fresh.predict())
    with pytest.raises(InputError, match="give new ones as sequences="):
        posterior.update(["view"])
    with pytest.raises(InputError, match="cannot hold it"):
        context.fit(["a", "a", context.END], ends=True)


@pytest.mark.compiled
def test_the_predictor_is_small_and_close(rng, tmp_path):
    chain = context.Chain({"1": [0.9, 0.1], "00": [0.3, 0.7], "01": [0.6, 0.4]})
    posterior = context.fit(chain.simulate(200_000, rng=rng), 30)
    posterior.predictor().save(tmp_path / "small.baytree")
    predictor = baytree.load(tmp_path / "small.baytree")
    test = [chain.simulate(100, rng=rng) for _ in range(50)]
    assert predictor.n_contexts < 2000
    exact = posterior.score(test).log_probability
    assert predictor.score(test).log_probability == pytest.approx(exact, abs=1e-3)
    tiny = posterior.predictor(7)
    assert tiny.n_contexts <= 10
    assert tiny.predict("100") == pytest.approx([0.3, 0.7], abs=0.01)


def test_the_predictor_does_not_follow_what_was_seen_once():
    secret = list("correct-horse")
    posterior = context.fit(sequences=[list("ab" * 4)] * 30 + [secret], depth=12, beta=0.2)
    contexts = posterior.predictor()._contexts
    seen = np.bincount(contexts.counts[:, 0], contexts.counts[:, 2])
    assert (seen == 1).any()
    assert seen[contexts.parent].min() >= 2


def test_updates_from_many_threads_lose_nothing(rng):
    batches = [[rng.integers(3, size=30)] for _ in range(24)]
    posterior = context.fit(sequences=batches[0], depth=4, beta=0.5)

    def work(batch):
        posterior.update(sequences=batch)
        return posterior.predict().sum(), posterior.map_tree.n_leaves

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, batches[1:]))
    fresh = context.fit(sequences=[each for [each] in batches], depth=4, beta=0.5)
    for result in (posterior, copy.deepcopy(posterior), pickle.loads(pickle.dumps(posterior))):
        assert result.n_observations == 720
        assert result.log_evidence == pytest.approx(fresh.log_evidence)


@pytest.mark.parametrize("ask", ["predict", "score", "surprise"])
def test_a_reader_waits_for_an_update(ask):
    posterior, answers = context.fit("aab" * 9, 2), []

    def pause(task, share):
        answers.append(pool.submit(getattr(posterior, ask), "a"))
        assert not wait(answers, timeout=0.2).done

    with ThreadPoolExecutor(1) as pool:
        posterior.update("bbb", progress=pause)
    assert repr(answers[0].result()) == repr(getattr(posterior, ask)("a"))
