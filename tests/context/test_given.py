"""`given=` and `period=`: exactness in any order of questions, and what the defaults find."""

import math
import pickle
from itertools import pairwise

import numpy as np
import pytest

import baytree
from baytree import InputError, context
from baytree.context.given.fitting import laid_out
from baytree.context.model import Model, Settings
from baytree.context.trees.strata import stratify
from baytree.data.symbols import encode_many
from tests.oracles.context import MARKER, chi_square_p_value
from tests.oracles.given import GivenOracle, context_of


def random_cases(rng, lengths, m, n_given, gaps=0.08):
    def stream(size, length):
        skewed = rng.choice(size, length, p=rng.dirichlet([1.0] * size))
        return [None if rng.random() < gaps else int(symbol) for symbol in skewed]

    whole = {None: list(range(m)) * n_given, "x": list(range(n_given)) * m, "kind": "u"}
    return [whole] + [
        {None: stream(m, n), "x": stream(n_given, n), "kind": "uv"[at % 2 == 0]}
        for at, n in enumerate(lengths)
    ]


def given_in(cases):
    return {name: [case[name] for case in cases] for name in ("x", "kind")}


def fit_asking(cases, m, asked, beta, start="marker"):
    """Columns are 0 for the phase, 1 for x, 2 for the kind and 3 for the own past."""
    data = encode_many([case[None] for case in cases], range(m))
    layout, columns, bounds = laid_out(data, given_in(cases), 2, ends=False)
    layout = layout.asking(asked)
    settings = Settings(m, 0, math.log1p(-beta), 0.5, start).laid_out(layout)
    model = Model.of_text(layout.woven(columns, bounds), settings)
    return context.ConditionalPosterior(model, data.alphabet, {})


def oracle_for(posterior, cases):
    m, priors = len(posterior.alphabet), (posterior.beta, posterior.concentration)
    return GivenOracle(cases, m, posterior.questions, *priors, posterior.start, posterior.period)


def random_order(rng, size, most_lag=5):
    others = [(0, 0), (2, 0), *((1, lag) for lag in range(1, most_lag + 1))]
    others, own = [others[at] for at in rng.permutation(len(others))], iter(range(1, size + 1))
    return [
        (3, next(own)) if rng.random() < 0.4 or not others else others.pop() for _ in range(size)
    ]


@pytest.mark.parametrize("seed", range(24))
def test_every_tree_by_enumeration(seed):
    rng = np.random.default_rng(seed)
    m, n_given = [(2, 3), (3, 2), (2, 2)][seed % 3]
    cases = random_cases(rng, [9, 14, 0, 3], m, n_given)
    beta, start = [0.2, 0.5, 0.8][seed // 8], ["marker", "context"][seed % 4 == 3]
    posterior = fit_asking(cases, m, random_order(rng, 3), beta, start)
    oracle = oracle_for(posterior, cases)
    evidence, trees = oracle.enumerate()
    assert posterior.log_evidence == pytest.approx(evidence)
    top = posterior.top(40)
    assert [tree.log_posterior for tree in top] == pytest.approx(sorted(trees.values())[::-1][:40])
    assert len({tree.leaves for tree in top}) == len(top)
    for tree in top:
        assert tree.log_posterior == pytest.approx(trees[tree.leaves])
        assert tree.log_prior == pytest.approx(oracle.log_prior(tree.leaves))
        assert tree.n_leaves == len(tree.leaves)
        assert tree.counts.tolist() == list(map(oracle.row, tree.leaves))
        assert posterior.tree(tree.leaves).log_posterior == pytest.approx(tree.log_posterior)
    leaf = top[-1].leaves[-1]
    chance = sum(math.exp(value) for leaves, value in trees.items() if leaf in leaves)
    assert posterior.leaf_probability(leaf) == pytest.approx(chance)
    memory = np.bincount(
        list(map(oracle.steps_back, trees)), np.exp(list(trees.values())), posterior.depth + 1
    )
    assert posterior.memory_length() == pytest.approx(memory, abs=1e-12)


@pytest.mark.parametrize(("m", "n_given"), [(2, 2), (2, 11), (11, 3), (3, 140)])
def test_contexts_longer_than_a_sorting_key(m, n_given):
    rng = np.random.default_rng(m + n_given)
    [_, case] = cases = random_cases(rng, [7], m, n_given, gaps=0)
    cases[1] = case | {None: case[None] * 20, "x": case["x"] * 20}
    cases[1]["x"][70] = None
    posterior = fit_asking(cases, m, random_order(rng, 60, 40), 0.3)
    assert posterior.log_evidence == pytest.approx(oracle_for(posterior, cases).log_evidence())


@pytest.mark.compiled
def test_draws_follow_the_posterior():
    cases = random_cases(np.random.default_rng(0), [6, 5], 2, 3)
    posterior = fit_asking(cases, 2, [(2, 0), (1, 2), (3, 1)], 0.45)
    trees = oracle_for(posterior, cases).enumerate()[1]
    for draws in posterior.sample(4000, rng=0), posterior.mcmc(200_000, rng=0)[::100]:
        assert chi_square_p_value([tree.leaves for tree in draws], trees) > 0.001


@pytest.mark.parametrize("seed", range(6))
def test_predictions_are_ratios_of_evidence(seed):
    rng = np.random.default_rng(seed)
    m, n_given = [(2, 3), (3, 10), (9, 2)][seed % 3]
    *cases, new = random_cases(rng, [30, 11, 12], m, n_given)
    posterior = fit_asking(cases, m, random_order(rng, 5), 0.4)
    oracle, own = oracle_for(posterior, cases), new[None]
    laws = [oracle.law(context_of(posterior.questions, new, step, 2)) for step in range(12)]
    score = sum(math.log(law[s]) for law, s in zip(laws, own, strict=True) if s is not None)
    scores = posterior.score([own, own], given=given_in([new, new]))
    assert scores.log_probability == pytest.approx([score, score])
    for step in 0, 1, 7:
        given = {"x": new["x"][:step], "kind": new["kind"]}
        assert posterior.predict(own[:step], given=given) == pytest.approx(laws[step])
    after = context_of(posterior.questions, cases[-1], 11, 2)
    assert posterior.predict() == pytest.approx(oracle.law(after))

    longer = [
        *cases[:-1],
        cases[-1] | {None: cases[-1][None] + own, "x": cases[-1]["x"] + new["x"]},
    ]
    whole = oracle_for(posterior, longer).log_evidence()
    surprise = posterior.surprise(own, given={"x": new["x"]})
    assert posterior.log_evidence - np.nansum(surprise) == pytest.approx(whole)
    for first, last in pairwise([0, 1, 5, 12]):
        posterior.update(own[first:last], given={"x": new["x"][first:last]})
    assert posterior.log_evidence == pytest.approx(whole)
    posterior.update(sequences=[own], given=given_in([new]))
    fresh = fit_asking([*longer, new], m, posterior._layout.asked, 0.4)
    assert posterior.log_evidence == pytest.approx(fresh.log_evidence)
    assert posterior.top(3)[2].log_posterior == pytest.approx(fresh.top(3)[2].log_posterior)


def test_strata_are_the_best_trees_leaves():
    cases = random_cases(np.random.default_rng(1), [40, 40], 2, 3)
    posterior = fit_asking(cases, 2, [(1, 3), (3, 1), (2, 0)], 0.05)
    counts = oracle_for(posterior, cases).counts
    splits = {node.context for node in posterior.map_tree.walk() if not node.is_leaf}
    sizes = [
        row.total()
        for key, row in counts.items()
        if key and key[:-1] in splits and key not in splits
    ]
    assert any(MARKER in key for key in counts)
    assert sorted(np.diff(stratify(posterior._model, 0).bounds)) == sorted(sizes)


def test_a_given_depth_and_prior_keep_the_nearest_first():
    cases = random_cases(np.random.default_rng(0), [20, 9], 2, 3)
    sequences = [case[None] for case in cases]
    posterior = context.fit(sequences=sequences, given=given_in(cases), period=3, depth=2, beta=0.6)
    assert list(map(str, posterior.questions)) == [
        "phase",
        "kind",
        "itself, 1 back",
        "x, 1 back",
        "itself, 2 back",
        "x, 2 back",
    ]
    assert (posterior.depth, posterior.period, posterior.given) == (2, 3, ("x", "kind"))
    assert posterior.log_evidence == pytest.approx(oracle_for(posterior, cases).log_evidence())
    for fit in posterior.by_depth():
        oracle = GivenOracle(cases, 2, posterior.questions[: 2 + 2 * fit.depth], 0.6, period=3)
        assert fit.log_evidence == pytest.approx(oracle.log_evidence())


def noisy(rng, bits, noise=0.1):
    return bits ^ (rng.random(len(bits)) < noise)


def asked_by(posterior):
    return {question[:2] for question in posterior.map_tree.questions}


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(3))
def test_the_default_asks_about_what_matters_and_no_more(seed):
    rng = np.random.default_rng(seed)
    x, z, idle = rng.integers(2, size=(3, 1500))
    given = {"idle": idle, "x": x, "z": z}
    assert asked_by(context.fit(noisy(rng, np.roll(x, 23)), given=given)) == {("x", 23)}
    assert asked_by(context.fit(np.roll(x, 23), given=given, concentration=0.5)) == {("x", 23)}
    both = noisy(rng, np.roll(x, 9) & np.roll(z, 2))
    assert asked_by(context.fit(both, given=given)) == {("x", 9), ("z", 2)}
    running = np.cumsum(noisy(rng, np.roll(x, 10))) % 2
    assert asked_by(context.fit(running, given=given)) == {(None, 1), ("x", 10)}
    parity = noisy(rng, np.roll(x ^ z, 1))
    assert asked_by(context.fit(parity, given=given)) == {("x", 1), ("z", 1)}
    alone = np.cumsum(rng.random(1500) < 0.2) % 2
    assert asked_by(context.fit(alone, given=given, period=3)) == {(None, 1)}


@pytest.mark.compiled
def test_a_stream_gets_no_credit_for_telling_when_a_sequence_began():
    rng = np.random.default_rng(0)
    rows = rng.random((300, 30)) < np.where(np.arange(30) < 12, 0.3, 0.6)
    posterior = context.fit(sequences=rows, given=rng.integers(2, size=rows.shape))
    assert {stream for stream, _ in asked_by(posterior)} == {None}
    tailed = np.append([4] * 50, rng.integers(5, size=3000))
    posterior = context.fit(tailed, given=rng.integers(2, size=len(tailed)))
    assert {stream for stream, _ in asked_by(posterior)} <= {None}


@pytest.mark.compiled
def test_an_automatic_depth_follows_a_long_own_memory():
    rng = np.random.default_rng(0)
    spikes = np.bincount(np.cumsum(100 + rng.geometric(0.3, size=300)))
    posterior = context.fit(spikes, given=rng.integers(2, size=len(spikes)))
    assert asked_by(posterior) >= {(None, 100)}
    assert posterior.log_evidence == pytest.approx(context.fit(spikes).log_evidence, abs=10)


def test_a_period_is_learned_continued_and_simulated():
    posterior = context.fit("aab" * 30 + "a", period=3, depth=0)
    assert posterior.map_tree.counts.tolist() == [[31, 0], [30, 0], [0, 30]]
    assert posterior.forecast("aba").argmax(axis=1).tolist() == [0, 1, 0]
    assert posterior.predict("bbbbb").argmax() == 1
    assert posterior.simulate(300, rng=0)[1::3].count("b") > 85
    with pytest.raises(InputError, match="no Markov chain"):
        _ = posterior.map_tree.chain
    with pytest.raises(InputError, match="no entropy rate"):
        posterior.entropy_rate()


def test_covariates_with_ends():
    words, kinds = ["ab", "abb", "ab", "ba"] * 15, ["short", "long", "short", None] * 15
    posterior = context.fit(sequences=words, given={"kind": kinds}, ends=True, depth=2)
    assert posterior.n_observations == len("".join(words)) + 60
    for model in posterior, posterior.predictor():
        assert model.predict("ab", given="short")[2] > 0.9
        assert model.predict("ab", given="long")[1] > 0.9
        assert model.predict(given=[None])[1] > 0.9
        scores = model.score(["ab", "ab", "ab"], given=["short", "long", "never seen"])
        assert scores.log_probability[1] < scores.log_probability[0] - 3
        assert np.isfinite(scores.log_probability).all()
    assert posterior.simulate(9, given="long", rng=0) == "abb"
    before = posterior.log_evidence
    posterior.update(sequences=["abb", "ab"], given=["long", "short"])
    assert before - 0.5 < posterior.log_evidence < before


def test_every_way_to_write_what_is_given():
    pandas = pytest.importorskip("pandas")
    x, z, y = np.random.default_rng(0).integers(2, size=(3, 40))

    def evidence(*arguments, **options):
        return context.fit(*arguments, depth=2, beta=0.5, **options).log_evidence

    one, letters = evidence(y, given=x), "".join("pq"[bit] for bit in x)
    for given in list(x), letters, [x], {"x": x}, pandas.Series(x), x[:, None]:
        assert evidence(y, given=given) == pytest.approx(one)
    two = evidence(y, given={"x": x, "z": z})
    for given in (
        [x, z],
        (letters, z),
        np.c_[x, z],
        np.array([x, z]),
        pandas.DataFrame({"x": x, "z": z}),
    ):
        assert evidence(y, given=given) == pytest.approx(two)
    rows, labels = y.reshape(4, 10), ["f", "m", "m", "f"]
    streams = evidence(sequences=rows, given=x.reshape(4, 10))
    for given in (
        pandas.DataFrame(x.reshape(4, 10)),
        [letters[at : at + 10] for at in range(0, 40, 10)],
    ):
        assert evidence(sequences=rows, given=given) == pytest.approx(streams)
    fixed = evidence(sequences=rows, given=labels)
    for given in [0, 1, 1, 0], pandas.DataFrame({"sex": labels}), [[s] * 10 for s in labels]:
        assert evidence(sequences=rows, given=given) == pytest.approx(fixed)
    by_name = dict(zip("dcab", "ffmm", strict=True)) | {"c": "m", "a": "f"}
    assert evidence(sequences=dict(zip("abcd", rows, strict=True)), given=by_name) == pytest.approx(
        fixed
    )
    arms, short = ["case", "ctrl"] * 5, y.reshape(10, 4)
    assert evidence(sequences=short, given=arms) == evidence(sequences=short, given=[0, 1] * 5)
    assert context.fit(y, given=pandas.Series(x, name="wind"), depth=1).given == ("wind",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": "abab"}, "given=: it has 4 symbols, but the sequence has 6; streams must"),
        ({"given": {"x": [0] * 7}}, "given 'x': it has 7 symbols"),
        ({"given": [[0] * 6, [1] * 5]}, "given 'given1': it has 5 symbols"),
        ({"given": [None] * 6}, "only gaps"),
        ({"given": np.linspace(0.1, 0.9, 6)}, "bin real numbers"),
        ({"given": {}}, "names no stream"),
        ({"given": {"phase": "ababab"}, "period": 2}, "another name"),
        ({"period": 0}, "period"),
        ({"period": 2.5}, "period"),
        ({"period": 7}, "more than the longest sequence"),
        ({"period": 2, "backoff": True}, "period= does not go with backoff"),
        ({"period": 2, "strands": "both"}, "does not go with period="),
        ({"given": "ababab", "files": ["x.fa"]}, "given= needs the data in memory"),
        ({"given": "ababab", "depth": 6, "start": "context"}, "no symbol is left"),
        ({"given": "ababab", "depth": 20_000}, "lower depth"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        context.fit("aabbab", **options)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["xyxyx", "yxx", "xyyx"], "it has 3 symbols, but sequence 1 has 4"),
        (["f", "m"], "2 values for 3 sequences"),
        ([[0] * 5, [1] * 4], "2 sequences beside 3"),
        ("xyz", "a stream or a value for each of the 3"),
    ],
)
def test_bad_input_beside_several_sequences(given, message):
    with pytest.raises(InputError, match=message):
        context.fit(sequences=["aabab", "abab", "bbab"], given=given)


def test_new_data_need_what_the_fit_was_given():
    given = {"x": ["pqpq", "qqp"], "sex": ["f", "m"]}
    posterior = context.fit(sequences=["abab", "bba"], given=given, depth=1)
    before = posterior.log_evidence
    for call, message in [
        (lambda: posterior.score(["ab"]), "also reads 'x'"),
        (
            lambda: posterior.score(["ab"], given={"x": ["pq"], "age": [1]}),
            "no use for given 'age'",
        ),
        (lambda: posterior.score(["ab"], given={"x": ["01"], "sex": "f"}), "holds '0'"),
        (lambda: posterior.update("ab", given={"x": "pr"}), "holds 'r'"),
        (lambda: posterior.update("ab", given={"x": "pq", "sex": "f"}), "cannot change"),
        (lambda: posterior.forecast("ab", given="pq"), "as a dict"),
        (lambda: posterior.predict(given="p"), "goes with a history"),
        (lambda: context.fit("abab").score(["ab"], given=["pq"]), "fitted without given="),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert posterior.log_evidence == before


def test_saving(tmp_path):
    cases = random_cases(np.random.default_rng(3), [200, 200], 2, 3)
    posterior = fit_asking(cases, 2, [(1, 4), (3, 1), (0, 0)], 0.1)
    new, given = [case[None][:20] for case in cases[1:]], given_in(cases[1:])
    given["x"] = [x[:20] for x in given["x"]]

    def reloaded(result):
        result.save(tmp_path / "fit.baytree")
        return baytree.load(tmp_path / "fit.baytree")

    scores = posterior.score(new, given=given).log_probability
    for copy in (
        reloaded(posterior),
        pickle.loads(pickle.dumps(posterior)),
        reloaded(posterior.predictor()),
    ):
        assert copy.score(new, given=given).log_probability == pytest.approx(scores, rel=1e-4)
    tree = posterior.sample(1, rng=0)[0]
    assert (reloaded(tree).leaves, reloaded(tree).questions) == (tree.leaves, tree.questions)
    visited = posterior.mcmc(50, rng=0)
    assert reloaded(visited)[-1].leaves == visited[-1].leaves
    state = posterior._state()
    for asked in [[1, 400]], [[1, -1]], [[4, 1]], [[3, 0]]:
        with pytest.raises(ValueError, match="breaks the rule"):
            posterior._from_state(state | {"layout": state["layout"] | {"asked": asked}})


def test_pandas_indexes_that_differ_are_refused():
    pandas = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    x = pandas.Series(rng.integers(2, size=40), pandas.date_range("2020-01-01", periods=40))
    y, back = x.shift(1, fill_value=0), x[::-1]
    posterior = context.fit(y, given={"x": x}, depth=1, beta=0.5)
    rows = pandas.DataFrame(y.to_numpy().reshape(4, 10), list("abcd"))
    sex = pandas.Series(list("ffmm"), rows.index)
    by_name, halves = dict(rows.iterrows()), [y[:20], y[20:]]
    for call in [
        lambda: context.fit(y, given=back),
        lambda: context.fit(y[:-1], given=x[1:].to_frame("x")),
        lambda: context.fit(y.to_numpy(), given=[x, back]),
        lambda: context.fit(sequences=halves, given=[x[20:], x[:20]]),
        lambda: context.fit(sequences=rows, given=sex[::-1]),
        lambda: context.fit(sequences=by_name, given={"sex": sex[::-1]}),
        lambda: posterior.predict(y, given=back),
        lambda: posterior.log_loss(y, given=back),
        lambda: posterior.update(y, given=back),
        lambda: posterior.score([y], given=back),
        lambda: posterior.predictor().predict(y, given=back),
        lambda: posterior.predictor().score([y], given=[back]),
    ]:
        with pytest.raises(InputError, match="pandas index"):
            call()
    for sequences, given in [
        (halves, [x[:20], x[20:]]),
        (rows, sex),
        (by_name, sex),
        (by_name, sex.reset_index(drop=True)),
    ]:
        assert context.fit(sequences=sequences, given=given, depth=1, beta=0.5).given == ("given",)


def test_what_bears_the_sequences_names_goes_by_them():
    rng = np.random.default_rng(0)
    x, y = (dict(zip("abcd", rng.integers(2, size=(4, 10)), strict=True)) for _ in range(2))
    sex = {"e": "f", "d": "m", "c": "f", "a": "f", "b": "m"}

    def evidence(given):
        return context.fit(sequences=y, given=given, depth=1, beta=0.5).log_evidence

    wanted, back = evidence({"x": list(x.values()), "sex": list("fmfm")}), dict(reversed(x.items()))
    assert evidence({"x": back, "sex": sex}) == wanted
    assert evidence({"x": encode_many(back), "sex": sex}) == wanted
    assert evidence(sex) == evidence(list("fmfm"))
    with pytest.raises(InputError, match="nothing for the sequence named 'd'"):
        evidence(encode_many(dict(zip("abce", x.values(), strict=True))))
    with pytest.raises(InputError, match="goes by name"):
        context.fit(sequences=list(y.values()), given={"x": x})
