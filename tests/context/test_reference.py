"""Answers from the R package BCT, confirmed by an independent recursion."""

import gzip

import numpy as np
import pytest

from baytree import context

TOLERANCE = {"abs": 1e-7, "rel": 0}


def first_record(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        text = file.read()
    if text.startswith(">"):
        text = text.split(">")[1].partition("\n")[2]
    return "".join(text.split())


@pytest.fixture(params=range(10))
def case(request, reference, data_dir):
    cases = reference("context")["cases"]
    assert len(cases) == 10
    case = cases[request.param]
    options = {key: case[key] for key in ("depth", "beta", "alphabet")} | {"start": "context"}
    return case, first_record(data_dir / case["file"]), options


def test_evidence_and_top_trees(case):
    case, sequence, options = case
    posterior = context.fit(sequence, **options)
    assert posterior.log_evidence == pytest.approx(case["log_evidence"], **TOLERANCE)
    for found, wanted in zip(posterior.top(len(case["top"])), case["top"], strict=True):
        given = posterior.tree(wanted["leaves"])
        assert given.log_prior == pytest.approx(wanted["log_prior"], **TOLERANCE)
        for tree in (given, found, posterior.tree(found.leaves)):
            assert tree.log_posterior == pytest.approx(wanted["log_posterior"], **TOLERANCE)
    for name, value in case.get("map_criteria", {}).items():
        tree = posterior.tree(case["top"][0]["leaves"])
        assert getattr(tree, name) == pytest.approx(value, **TOLERANCE)


def test_forecasts(case):
    case, sequence, options = case
    wanted = case["forecast"]
    seen, ahead = sequence[: wanted["train_size"]], sequence[wanted["train_size"] :]
    posterior = context.fit(seen, **options)
    assert posterior.log_loss(ahead) == pytest.approx(wanted["log_loss"], **TOLERANCE)
    first = np.array(wanted["first_distributions"])
    assert posterior.forecast(ahead)[:3] == pytest.approx(first, **TOLERANCE)


@pytest.mark.compiled
def test_genome(reference, data_dir):
    wanted = reference("context")["genome"]
    posterior = context.fit(first_record(data_dir / wanted["file"]), depth=10, start="context")
    assert posterior.log_evidence == pytest.approx(wanted["log_evidence"], **TOLERANCE)
    assert posterior.map_tree.n_leaves == wanted["map_leaf_count"]
    assert posterior.map_tree.log_posterior == pytest.approx(
        wanted["map_log_posterior"], **TOLERANCE
    )


def test_entropy_of_the_ternary_chain(reference):
    wanted = reference("context")["ternary_chain"]
    chain = context.Chain(wanted["probabilities"], alphabet="012")
    assert chain.entropy_rate() == pytest.approx(wanted["entropy_rate"], **TOLERANCE)


@pytest.mark.compiled
def test_pewee_entropy(reference, data_dir):
    wanted = reference("context")["pewee_entropy"]
    song = first_record(data_dir / "sequences" / "pewee.txt")
    draws = context.fit(song, depth=wanted["depth"], start="context").entropy_rate(2000, rng=0)
    # Four standard errors of the difference, and the rounding of the reference.
    slack = 4 * wanted["posterior_sd"] * (1 / 2000 + 1 / 4000) ** 0.5 + 0.0005
    assert draws.mean() == pytest.approx(wanted["posterior_mean"], abs=slack)
    assert draws.std() == pytest.approx(wanted["posterior_sd"], abs=slack)
