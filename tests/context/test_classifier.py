import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from baytree import InputError, context
from baytree.context.prediction.class_models import _predictor_of
from tests.context.test_strands import other_strand

STICKY = context.Chain({"a": [0.8, 0.2], "b": [0.2, 0.8]})
JUMPY = context.Chain({"a": [0.3, 0.7], "b": [0.7, 0.3]})


@pytest.fixture
def labelled(rng):
    texts = [chain.simulate(int(rng.integers(30, 60)), rng=rng) for chain in [STICKY, JUMPY] * 15]
    return texts, np.array(["sticky", "jumpy"] * 15)


@pytest.mark.parametrize(("m", "depth"), [(1, 1), (2, 0), (3, 4), (3, 12), (20, 1), (20, 4)])
def test_scores_are_those_of_each_class_predictor(rng, m, depth):
    def draw():
        codes = rng.zipf(1.7, rng.integers(120)) % (m + 1)
        return [0, *(None if code == m else code for code in codes.tolist())]

    train, test, labels = [draw() for _ in range(5)], [draw() for _ in range(6)], [0, 1, 0, 1, 0]
    test += [[], test[0]]
    model = context.ContextClassifier(depth, beta=0.4, alphabet=range(m)).fit(train, labels)
    found = model.predict_joint_log_proba(test)
    for label, share in enumerate([0.6, 0.4]):
        scores = _predictor_of(model.posteriors_[label]).score(test)
        assert found[:, label] == pytest.approx(np.log(share) + scores.log_probability, rel=1e-6)


def test_starts_count_where_they_differ(rng):
    tails = ["".join(rng.choice(list("abc"), 20)) for _ in range(60)]
    texts = ["ab"[which % 2] + tail for which, tail in enumerate(tails)]
    model = context.ContextClassifier(1, beta=0.5).fit(texts, [0, 1] * 30)
    assert model.predict_proba(["a", "b"]) == pytest.approx(np.eye(2), abs=0.1)


@pytest.mark.compiled
def test_deep_memory_is_not_cut_to_fit_the_table(rng):
    def echo(lag, n):
        """A rare mark, and another `lag` steps after it."""
        marks = (rng.random(n) < 0.02).astype(int)
        return np.maximum(marks, 2 * np.roll(marks, lag))

    model = context.ContextClassifier().fit([echo(11, 20_000), echo(12, 20_000)], [0, 1])
    assert model.predict([echo(lag, 600) for lag in (11, 12) * 5]).tolist() == [0, 1] * 5


def bases(rng, share, n):
    return "".join(
        rng.choice(list("ACGT"), n, p=np.array([share, 1 - share, 1 - share, share]) / 2)
    )


@pytest.mark.compiled
def test_reads_in_either_case_against_genomes_in_any_number_of_pieces(rng):
    genomes = [bases(rng, 0.4, 60_000).lower(), *(bases(rng, 0.6, 6000) + "N" for _ in range(9))]
    model = context.ContextClassifier().fit(genomes, [0] + [1] * 9)
    reads = [bases(rng, share, 300) for share in (0.4, 0.6) * 10]
    assert model.posteriors_[0].alphabet == tuple("ACGT")
    assert np.exp(model.class_log_prior_) == pytest.approx([0.5, 0.5])
    assert model.predict(reads).tolist() == [0, 1] * 10
    assert (model.predict_proba(list(map(str.lower, reads))) == model.predict_proba(reads)).all()
    with pytest.raises(InputError, match="almost no symbol"):
        model.predict(["xyz"])


@pytest.mark.compiled
def test_probabilities_hold_where_each_sequence_has_a_law_of_its_own(rng):
    labels = np.arange(2000) % 2
    texts = [bases(rng, rng.uniform(0.2, 0.6) + 0.2 * label, 400) for label in labels]
    shares = (
        context.ContextClassifier(0).fit(texts[:1000], labels[:1000]).predict_proba(texts[1000:])
    )
    is_right = shares.argmax(axis=1) == labels[1000:]
    assert shares.max(axis=1).mean() == pytest.approx(is_right.mean(), abs=0.06)


@pytest.mark.parametrize("depth", [0, 1, 3, 12])
def test_a_read_and_its_reverse_complement_get_the_same_probabilities(rng, depth):
    train = [bases(rng, 0.2, 50) + "AACGGGTCATTGCAA" * 6, bases(rng, 0.7, 90) + "ACC" * 20]
    model = context.ContextClassifier(depth, beta=0.4).fit(train, [0, 1])
    reads = [bases(rng, 0.5, n) for n in (1, 2, 3, 4, 5, 300)] + ["AANcNNAACGGGTCATTGCAaN", ""]
    found = model.predict_joint_log_proba(reads)
    assert model.predict_joint_log_proba(list(map(other_strand, reads))) == pytest.approx(found)
    assert model.predict_joint_log_proba([r.replace("T", "U") for r in reads]) == pytest.approx(
        found
    )
    for label, posterior in enumerate(model.posteriors_):
        scores = _predictor_of(posterior).score(reads)
        assert found[:, label] == pytest.approx(np.log(0.5) + scores.log_probability)


@pytest.mark.compiled
def test_examples_that_all_face_one_way_keep_their_strand(rng):
    genes = ["".join(rng.choice(list("ACGT"), 80, p=[0.4, 0.15, 0.3, 0.15])) for _ in range(100)]
    texts, labels = [*genes[:50], *map(other_strand, genes[50:])], np.repeat([0, 1], 50)
    model = context.ContextClassifier().fit(texts[::2], labels[::2])
    assert model.posteriors_[0].strands == "one"
    assert model.score(texts[1::2], labels[1::2]) > 0.95
    assert context.ContextClassifier(strands="both").fit(texts, labels).score(texts, labels) < 0.8
    assert context.ContextClassifier().fit(texts, [0, 1] * 50).posteriors_[0].strands == "both"


@pytest.mark.compiled
def test_a_few_examples_of_one_source_make_no_sure_classes(rng):
    sequences = rng.integers(20, size=(224, 300))
    model = context.ContextClassifier(backoff=np.True_).fit(sequences[:24], np.arange(24) % 2)
    assert np.median(model.predict_proba(sequences[24:]).max(axis=1)) < 0.65


def test_both_strands_of_other_symbols_are_refused(labelled):
    with pytest.raises(InputError, match="strands='both' needs nucleotides"):
        context.ContextClassifier(strands="both").fit(*labelled)


def test_a_class_with_no_symbol_is_refused():
    with pytest.raises(InputError, match="class 'quiet' hold no symbol"):
        context.ContextClassifier().fit(["abab", ""], ["loud", "quiet"])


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


@pytest.mark.compiled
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
    expected["check_fit_idempotent"] = "its test values are all new symbols, which is refused"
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
