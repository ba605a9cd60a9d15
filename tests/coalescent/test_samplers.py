"""Each sampler against brute force."""

from functools import cache

import numpy as np
import pytest

from baytree import InputError, coalescent
from baytree._core.convergence import effective_size
from baytree.coalescent.model.learning import LogPosterior, parts_to_learn
from baytree.coalescent.model.preparation import prepare
from tests.oracles import posterior as oracle
from tests.oracles.coalescent_tables import example

SMC = ["priorprior", "priorpost", "postpost"]
SIZES = {"priorprior": 100_000, "priorpost": 40_000, "postpost": 20_000, "mcmc": 6000}
CASES = {
    "2 numeric rows": (2, {"n_numeric": 3}),
    "3 categorical rows": (3, {"n_categorical": 6, "one_rate": True}),
    "4 numeric rows": (4, {"n_numeric": 2}),
    "4 mixed rows with gaps": (4, {"n_numeric": 2, "n_categorical": 2, "gaps": 0.3, "noise": 0.1}),
    "6 numeric rows": (6, {"n_numeric": 1, "noise": 0.3}),
    "6 categorical rows with gaps": (6, {"n_categorical": 3, "gaps": 0.2, "noise": 0.05}),
}


@cache
def solved(name):
    n_rows, kind = CASES[name]
    case = example(0, n_rows, **kind)
    if n_rows <= 4:
        return case, oracle.exact_posterior(case, *oracle.grid(n_rows))
    trees = oracle.prior_sample(n_rows, 200_000, np.random.default_rng(0))
    return case, oracle.exact_posterior(case, *trees)


def assert_same_posterior(post, exact):
    """To within 4.5 standard errors, of the sample and of an oracle that is itself a sample."""
    error = 4.5 * np.sqrt(1 / post.ess + np.square(exact.weights).sum() * (len(post.labels) > 4))
    assert post.ess > 300
    for rows, share in exact.clades().items():
        assert abs(post.support(rows) - share) < error * np.sqrt(share * (1 - share)) + 2 / post.ess
    logs = np.log(exact.heights)
    means = exact.weights @ logs
    deviations = np.sqrt(exact.weights @ (logs - means) ** 2)
    assert (abs(post.weights @ np.log(post.heights) - means) < error * deviations).all()


@pytest.mark.parametrize("method", SIZES)
@pytest.mark.parametrize("name", CASES)
@pytest.mark.compiled
def test_matches_brute_force(name, method):
    case, exact = solved(name)
    post = coalescent.sample(case.table, method=method, model=case.model, n_particles=SIZES[method])
    assert_same_posterior(post, exact)
    if method in SMC:
        own = np.square(exact.weights).sum() if len(post.labels) > 4 else 1e-7
        assert post.log_evidence_error < 0.06
        error = np.sqrt(post.log_evidence_error**2 + own)
        assert post.log_evidence == pytest.approx(exact.log_evidence, abs=4 * error)


@pytest.mark.parametrize("method", SIZES)
@pytest.mark.parametrize(
    ("cell", "model"), [(np.nan, coalescent.Brownian()), ("always", coalescent.Mutation())]
)
@pytest.mark.compiled
def test_with_no_data_the_posterior_is_kingmans_prior(method, cell, model):
    post = coalescent.sample(np.full((5, 2), cell), method=method, model=model, n_particles=6000)
    assert_same_posterior(
        post, oracle.Exact(*oracle.prior_sample(5, 100_000, np.random.default_rng(0)))
    )
    if method in SMC:
        assert post.log_evidence == pytest.approx(0, abs=0.003)


@pytest.mark.compiled
def test_mcmc_samples_the_parameters_with_the_tree():
    rng, size = np.random.default_rng(0), 300_000
    modelled = prepare([[0.0, "a"], [0.3, "a"], [2.0, "b"], [3.0, "a"]])
    children, heights, log_weights = oracle.prior_sample(4, size, rng)
    priors = LogPosterior(modelled, children[0], parts_to_learn(modelled, True))

    def draw(name):
        logs = np.linspace(-12, 8, 4001)
        low, high = priors.low[priors.blocks[name]], priors.high[priors.blocks[name]]
        density = np.exp(-np.exp(logs) / high - low / np.exp(logs))
        return np.exp(rng.choice(logs, size, p=density / density.sum()))

    drawn = {
        "scales": modelled.scales * np.sqrt(draw("variance") * draw("variances")),
        "rates": draw("rate") * draw("rates"),
        "numeric_noise": draw("numeric_noise"),
        "categorical_noise": draw("categorical_noise"),
    }
    table, trees = modelled.table, (children, heights)
    log_weights += oracle.gaussian_log_likelihoods(
        *trees, table.numeric, [drawn["scales"] ** 2], drawn["numeric_noise"]
    )
    log_weights += oracle.pruning_log_likelihoods(
        *trees, table.codes, [drawn["rates"]], [modelled.equilibrium], drawn["categorical_noise"]
    )
    exact = oracle.Exact(children, heights, log_weights)

    post = coalescent.sample(table, method="mcmc", n_particles=1200, n_runs=1)
    assert_same_posterior(post, exact)
    for name, values in drawn.items():
        found = np.log(post.parameters[name]).ravel()
        error = found.std() / np.sqrt(post.ess)
        assert found.mean() == pytest.approx(exact.weights @ np.log(values), abs=4 * error)


@pytest.mark.parametrize("gap", [1e-4, 1.0, 30.0])
@pytest.mark.compiled
def test_postpost_follows_a_wait_however_sharp_or_far_from_the_prior(gap):
    rows = np.array([np.zeros(200), np.full(200, gap)])
    post = coalescent.sample(rows, method="postpost", model=coalescent.Brownian())
    logs, step = np.linspace(-30, 10, 40_001, retstep=True)
    waits = np.exp(logs)
    density = logs - waits - 100 * np.log(4 * np.pi * waits) - 200 * gap**2 / (4 * waits)
    assert post.ess > 0.9 * len(post.weights)
    assert post.log_evidence == pytest.approx(np.logaddexp.reduce(density) + np.log(step), abs=0.02)


@pytest.mark.compiled
def test_pooled_runs_estimate_the_evidence_without_bias():
    case, exact = solved("4 numeric rows")
    options = {"method": "priorpost", "model": case.model}
    post = coalescent.sample(case.table, n_particles=6000, n_runs=600, **options)
    assert post.traces["ess"].shape == (600, 3)
    assert post.log_evidence == pytest.approx(exact.log_evidence, abs=4 * post.log_evidence_error)
    assert_same_posterior(post, exact)


@pytest.mark.parametrize("method", ["postpost", "mcmc"])
@pytest.mark.compiled
def test_a_full_covariance_is_a_change_of_axes(method, rng):
    rows, mixing = rng.normal(size=(5, 2)), np.array([[2.0, 0.0], [1.5, 0.5]])
    plain, mixed = (
        coalescent.sample(
            data, method=method, model=coalescent.Brownian(covariance), n_particles=40
        )
        for data, covariance in [(rows, 1.0), (rows @ mixing.T, mixing @ mixing.T)]
    )
    np.testing.assert_allclose(mixed.heights, plain.heights, rtol=1e-5)


@pytest.mark.parametrize("method", SIZES)
@pytest.mark.parametrize(
    "rows",
    [
        [[0.0], [1.0]],
        np.ones((5, 2)),
        np.full((4, 2), np.nan),
        np.repeat([[0.0, 1.0], [1.0, 5.0]], 4, axis=0),
        np.eye(3, 20),
    ],
    ids=["two", "all the same", "all missing", "duplicates", "wide"],
)
@pytest.mark.compiled
def test_awkward_tables(method, rows):
    post = coalescent.sample(rows, method=method, n_particles=6, n_runs=1)
    assert np.isfinite([*post.heights.flat, post.ess, post.consensus().log_likelihood]).all()
    assert not post.converged


@pytest.mark.parametrize(
    ("shape", "model", "n_particles", "method", "has_evidence"),
    [
        ((5, 2), coalescent.Brownian(noise=0.1), None, "postpost", True),
        ((20, 1), coalescent.Brownian(noise=1.0), None, "postpost", True),
        ((5, 2), coalescent.Brownian(noise=0.1), 21, "mcmc", True),
        ((3, 2), None, 150, "mcmc", True),
        ((33, 2), coalescent.Brownian(noise=0.1), 30, "mcmc", False),
    ],
)
@pytest.mark.compiled
def test_auto_takes_smc_only_where_it_works(shape, model, n_particles, method, has_evidence, rng):
    rows, options = rng.normal(size=shape), {"model": model, "n_particles": n_particles}
    post, smc = (coalescent.sample(rows, method=each, **options) for each in ("auto", "postpost"))
    assert post.method == method
    assert len(post.trees) == (n_particles or 2000)
    expected = (smc.log_evidence, smc.log_evidence_error) if has_evidence else (None, None)
    assert (post.log_evidence, post.log_evidence_error) == expected


@pytest.mark.compiled
def test_the_default_finds_the_trees_that_smc_misses_on_a_wide_table():
    """The exact figure, 0.743, is by importance sampling of the heights of each ranked tree."""
    model = coalescent.Brownian(noise=0.01)
    rows = coalescent.simulate(coalescent.draw_tree(7, rng=0), model, n_columns=300, rng=0)
    post = coalescent.sample(rows, model=model)
    assert post.support([1, 3, 6]) == pytest.approx(0.743, abs=2 / np.sqrt(post.ess))
    assert post.log_evidence is None
    for method in SMC:
        with pytest.raises(InputError, match=r"300 columns .* limit of 20; use method='mcmc'"):
            coalescent.sample(rows, method=method, model=model)


@pytest.mark.compiled
def test_chains_follow_the_ridge_of_variance_against_time(rng):
    rows = rng.normal(size=(30, 60)) + rng.normal(size=(3, 60)).repeat(10, axis=0)
    post = coalescent.sample(rows, method="mcmc", n_particles=200, n_runs=1)
    assert effective_size(np.log(post.traces["numeric_noise"])) > 40


@pytest.mark.parametrize("method", ["postpost", "mcmc"])
@pytest.mark.compiled
def test_a_seed_gives_the_same_trees_in_any_units(method, rng):
    rows = rng.integers(5, size=(20, 3)).astype(float)
    one, other = (
        coalescent.sample(data, method=method, n_particles=4, n_runs=1)
        for data in (rows, rows * [2.54, 1, 1e-3] + 32)
    )
    np.testing.assert_allclose(one.heights, other.heights, rtol=1e-9)


@pytest.mark.parametrize(
    ("n_rows", "options", "message"),
    [
        (500, {"method": "postpost", "n_particles": 10**7}, r"bytes .* past the limit.*'mcmc'"),
        (500, {"method": "mcmc", "n_particles": 10**8}, r"bytes .* past the limit.*fewer draws"),
        (5, {"n_particles": 10**12}, r"bytes .* past the limit.*fewer particles"),
        (2001, {"method": "priorpost"}, "limit of 2,000.*'mcmc'"),
        (10_001, {}, "limit of 10,000.*fit"),
        (5, {"method": "rate1"}, "method must be one of"),
        (5, {"n_particles": 0}, "n_particles"),
        (5, {"max_draws": 0}, "max_draws"),
        (5, {"max_draws": 50, "n_particles": 8}, "no n_particles"),
        (5, {"max_draws": 50, "method": "postpost"}, "is for MCMC"),
        (5, {"n_runs": 1.5}, "n_runs"),
    ],
)
def test_refusals(n_rows, options, message, rng):
    with pytest.raises(InputError, match=message):
        coalescent.sample(rng.normal(size=(n_rows, 2)), **options)
