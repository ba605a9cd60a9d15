import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from baytree import InputError, context

STICKY = context.Chain({"a": [0.8, 0.2], "b": [0.2, 0.8]})
JUMPY = context.Chain({"a": [0.3, 0.7], "b": [0.7, 0.3]})


@pytest.fixture
def labelled(rng):
    texts = [chain.simulate(int(rng.integers(30, 60)), rng=rng) for chain in [STICKY, JUMPY] * 15]
    return texts, np.array(["sticky", "jumpy"] * 15)


@pytest.mark.parametrize("cost", [np.inf, -np.inf], ids=["whole copy", "excerpt"])
@pytest.mark.parametrize(("m", "depth"), [(2, 0), (3, 12), (20, 4)])
def test_scores_are_ratios_of_evidences_whatever_was_scored_before(
    rng, monkeypatch, m, depth, cost
):
    monkeypatch.setattr("baytree.context.prediction.excerpt._COST_OF_A_CALL", cost)

    def draw():
        codes = rng.zipf(1.7, rng.integers(120)) % (m + 1)
        return [None if code == m else code for code in codes.tolist()]

    train, test, labels = [draw() for _ in range(5)], [draw() for _ in range(12)], [0, 1, 0, 1, 0]
    test += [[], test[0]]
    options = {"depth": depth, "beta": 0.4, "alphabet": range(m)}
    found = context.ContextClassifier(**options).fit(train, labels).predict_joint_log_proba(test)
    for label, share in enumerate([0.6, 0.4]):
        own = train[label::2]
        before = context.fit(sequences=own, **options).log_evidence
        after = [context.fit(sequences=[*own, new], **options).log_evidence for new in test]
        assert found[:, label] == pytest.approx(np.log(share) + after - before, abs=1e-8)


def test_it_works_in_scikit_learn(labelled):
    texts, labels = labelled
    search = GridSearchCV(context.ContextClassifier(), {"depth": [0, "auto"]}, cv=3).fit(
        texts, labels
    )
    assert search.best_params_ == {"depth": "auto"}
    assert search.best_score_ > 0.9
    model = pickle.loads(pickle.dumps(search.best_estimator_))
    assert model.predict_proba(texts) == pytest.approx(search.predict_proba(texts))
    with pytest.raises(NotFittedError):
        clone(model).predict(texts)


@pytest.mark.filterwarnings("ignore")
def test_it_passes_the_estimator_checks_that_do_not_assume_one_length():
    fixed_length = [
        "check_classifiers_train",
        "check_estimators_empty_data_messages",
        "check_fit2d_predict1d",
        "check_n_features_in",
        "check_n_features_in_after_fitting",
    ]
    expected = dict.fromkeys(fixed_length, "sequences may have any length")
    check_estimator(context.ContextClassifier(2), expected_failed_checks=expected)


def test_a_series_or_a_column_of_strings_is_a_list_of_them(labelled):
    texts, labels = labelled
    wanted = context.ContextClassifier().fit(texts, labels).predict_proba(texts)
    for X in (pd.Series(texts), pd.DataFrame({"text": texts}), np.array(texts)):
        assert context.ContextClassifier().fit(X, labels).predict_proba(X) == pytest.approx(wanted)


def test_a_new_symbol_is_a_gap_unless_the_alphabet_was_declared(labelled):
    model = context.ContextClassifier().fit(*labelled)
    assert model.predict_proba(["aa?ab"]) == pytest.approx(
        model.predict_proba([[*"aa", None, *"ab"]])
    )
    with pytest.raises(InputError, match=r"'\?' at index 2"):
        context.ContextClassifier(alphabet="ab").fit(*labelled).predict(["aa?ab"])


def test_same_source_is_a_ratio_of_evidences(labelled):
    texts, _ = labelled
    assert context.same_source(texts[0:16:2], texts[16::2]) > 0
    assert context.same_source(texts[::2], texts[1::2]) < -50
    both, one, other = (
        context.fit(sequences=each, depth=2, alphabet="abc").log_evidence
        for each in (["abab", "bcc"], ["abab"], ["bcc"])
    )
    assert context.same_source("abab", ["bcc"], depth=2) == pytest.approx(both - one - other)
