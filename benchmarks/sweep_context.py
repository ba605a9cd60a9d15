"""Every context-tree call and kind of input, at one size and at ten times that size."""

import pickle
from functools import partial

import numpy as np

from baytree import context
from benchmarks.harness import best_times, case, swept
from verification.context_deck import TERNARY

SMALL = 100_000
CHAIN = context.Chain(TERNARY, range(3))


def best(job):
    return best_times(job, seconds=0.05, most=4)[0]


def compare(work, make, baseline, size=SMALL, unit="symbols"):
    """`make(size)` returns the job to time, and `baseline` is a name and a time."""
    return swept(work, f"{size:,} {unit}", best(make(size)), best(make(10 * size)), *baseline)


def peer(rows):
    """vlmc is given its input ready-made, as lists of codes, and finds only the MAP tree."""
    import vlmc

    m = max(2, 1 + max(map(max, rows)))
    return "vlmc at D=10", best(lambda: vlmc.VLMC(m, max_depth=10).fit(rows))


def chain_codes(n, seed=1):
    return CHAIN.simulate(n, rng=seed)


def words(n):
    return np.array(["rest", "walk", "run"], object)[chain_codes(n)].tolist()


def uniform(m, n):
    return np.random.default_rng(1).integers(m, size=n)


def zipf(m, n):
    return np.random.default_rng(1).zipf(1.15, n) % m


def fitting(make_data, depth=10, **options):
    """With the papers' priors, as vlmc has, unless told otherwise."""
    options = {"concentration": 0.5} | options

    def make(n):
        data = make_data(n)
        return lambda: context.fit(data, depth, **options).map_tree

    return make


@case
def containers():
    import pandas as pd
    import polars as pl

    baseline = peer([chain_codes(SMALL).tolist()])
    for name, make_data in {
        "integer array": chain_codes,
        "float array with gaps": lambda n: np.where(np.arange(n) % 999, chain_codes(n), np.nan),
        "array of words": lambda n: np.array(words(n)),
        "str": lambda n: "".join(word[1] for word in words(n)),
        "bytes": lambda n: bytes(chain_codes(n).tolist()),
        "list of integers": lambda n: chain_codes(n).tolist(),
        "list of words": words,
        "pandas integers": lambda n: pd.Series(chain_codes(n)),
        "pandas words": lambda n: pd.Series(words(n)),
        "pandas categories": lambda n: pd.Series(words(n), dtype="category"),
        "polars integers": lambda n: pl.Series(chain_codes(n)),
        "polars words": lambda n: pl.Series(words(n)),
    }.items():
        yield compare(f"`fit`, D=10, {name}", fitting(make_data), baseline)


@case
def data_shapes():
    def repeated(n):
        return np.resize(uniform(4, n // 20), n)

    for name, make_data in {
        "ternary chain": chain_codes,
        "4 uniform symbols": partial(uniform, 4),
        "256 symbols": partial(zipf, 256),
        "50,000 symbols": partial(zipf, 50_000),
        "20 copies of one text": repeated,
        "constant": lambda n: np.zeros(n, int),
    }.items():
        codes = make_data(SMALL)
        if codes.max() < 4:
            baseline = peer([codes.tolist()])
        else:
            baseline = "4 uniform symbols at D=10", best(fitting(partial(uniform, 4))(SMALL))
        for depth in (10, "auto"):
            yield compare(f"`fit`, D={depth}, {name}", fitting(make_data, depth), baseline)
    both = fitting(chain_codes, beta="auto", concentration="auto")
    baseline = "fixed priors", best(fitting(chain_codes)(SMALL))
    yield compare("`fit`, D=10, default priors", fitting(chain_codes, concentration=None), baseline)
    yield compare("`fit`, D=10, both priors automatic", both, baseline)


def short_texts(count):
    text = "".join(word[1] for word in words(20 * count))
    return [text[start : start + 20] for start in range(0, len(text), 20)]


@case
def short_sequences():
    def many(convert):
        def make(count):
            sequences = convert(count)
            return lambda: context.fit(sequences=sequences, depth=10, concentration=0.5).map_tree

        return make

    def classifier(count):
        texts, labels = short_texts(count), np.arange(count) % 2
        return lambda: context.ContextClassifier(5).fit(texts, labels).predict(texts)

    def one_source(count):
        texts = short_texts(count)
        return lambda: context.compare(texts[::2], texts[1::2], depth=10, rng=0)

    baseline = peer(chain_codes(200_000).reshape(-1, 20).tolist())
    for work, make in {
        "`fit`, D=10, strs": many(short_texts),
        "`fit`, D=10, lists": many(lambda count: chain_codes(20 * count).reshape(-1, 20).tolist()),
        "`fit`, D=10, arrays": many(lambda count: list(chain_codes(20 * count).reshape(-1, 20))),
        "`ContextClassifier`, D=5, fit and predict": classifier,
        "`compare`, D=10": one_source,
    }.items():
        yield compare(work, make, baseline, 10_000, "sequences of 20")


@case
def questions():
    """Questions to a posterior at D=20, as its data grow."""
    posteriors = {n: context.fit(chain_codes(n), 20) for n in (SMALL, 10 * SMALL)}
    leaves, ahead = CHAIN.leaves, chain_codes(100, seed=2)
    baseline = "the fit", best(fitting(chain_codes, 20)(SMALL))
    for work, ask in {
        "`top(100)`": lambda post: [tree.leaves for tree in post.top(100)],
        "`tree(leaves).intervals()`": lambda post: post.tree(leaves).intervals(),
        "`by_depth`": lambda post: [fit.map_tree.depth for fit in post.by_depth()],
        "`memory_length`": lambda post: post.memory_length(),
        "`leaf_probability`": lambda post: post.leaf_probability("0201"),
        "`predict(history)`": lambda post: post.predict(ahead),
        "`log_loss` of 100 symbols": lambda post: post.log_loss(ahead),
        "`score` of 100 symbols": lambda post: post.score([ahead]),
        "`predictor()`": lambda post: post.predictor(),
        "`sample(100)`": lambda post: [tree.probabilities for tree in post.sample(100, rng=0)],
        "`mcmc(10,000)`": lambda post: post.mcmc(10_000, jump=0.2, rng=0).ess,
        "`entropy(100)`": lambda post: post.entropy(100, rng=0),
        "pickle and restore": lambda post: pickle.loads(pickle.dumps(post)),
    }.items():
        yield compare(work, lambda n, ask=ask: partial(ask, posteriors[n]), baseline)


@case
def continuations():
    """Continuations of a posterior of 100,000 symbols at D=10, as they grow."""
    for name, draw, asks in [
        ("3 symbols", chain_codes, ["forecast", "log_loss", "zero_one_loss", "simulate"]),
        ("256 symbols", partial(zipf, 256), ["forecast", "log_loss", "simulate"]),
        ("50,000 symbols", partial(zipf, 50_000), ["log_loss", "zero_one_loss", "simulate"]),
    ]:
        codes = draw(2 * SMALL)
        posterior = context.fit(codes[:SMALL], 10, alphabet=np.unique(codes))
        baseline = "a fit of as many", best(fitting(draw)(SMALL // 20))
        for ask in asks:

            def make(n, ask=ask, posterior=posterior, codes=codes):
                return partial(getattr(posterior, ask), n if ask == "simulate" else codes[-n:])

            yield compare(f"`{ask}`, {name}", make, baseline, SMALL // 20)
    independent = partial(np.random.default_rng(0).choice, 3, SMALL, p=[0.4, 0.4, 0.2])
    baseline = "NumPy's independent draws", best(independent)
    yield compare("`Chain.simulate`", lambda n: partial(chain_codes, n), baseline)
