import math
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import baytree
from baytree import InputError, context


def bases(rng, n, shares=None):
    return "".join(rng.choice(list("ACGT"), n, p=shares))


def other_strand(read):
    return read[::-1].translate(str.maketrans("ACGTacgt", "TGCAtgca"))


def obvious_evidence(runs, depth, beta, past=""):
    """CTW over both strands' counts, with the square root of each P_e. ^ marks a start."""
    counts = Counter(
        run[at]
        for run in (*runs, *map(other_strand, runs))
        for at in range(len(run))
        if f"^{run[:at]}".endswith(past)
    )
    log_pe = sum(math.lgamma(n + 0.5) - math.lgamma(0.5) for n in counts.values())
    root = math.exp((log_pe - math.lgamma(counts.total() + 2)) / 2)
    if len(past) == depth or past.startswith("^"):
        return root
    children = (obvious_evidence(runs, depth, beta, symbol + past) for symbol in "ACGT^")
    return beta * root + (1 - beta) * math.prod(children)


@pytest.mark.parametrize("depth", [0, 1, 3])
def test_evidence_is_the_formula(rng, depth):
    runs = ["AACAACAACAACGAAC", bases(rng, 25), "ACGT", "G"]
    fitted = context.fit(sequences=runs, depth=depth, beta=0.6, strands="both")
    assert fitted.log_evidence == pytest.approx(math.log(obvious_evidence(runs, depth, 0.6)))
    assert fitted.n_observations == sum(map(len, runs))


@pytest.mark.compiled
def test_a_base_is_evidence_once(rng):
    """On a source that is the same on both strands, memory is worth what one strand says."""
    laws = np.array([[4, 2, 2, 2], [2, 3, 3, 2], [2, 3, 3, 2], [2, 2, 2, 4]]) / 10
    genome = context.Chain(dict(zip("ACGT", laws, strict=True))).simulate(50_000, rng=rng)
    one, both = (context.fit(genome, 3, strands=strands) for strands in ("one", "both"))
    gains = [each.log_evidence - each.by_depth()[0].log_evidence for each in (one, both)]
    assert gains[1] == pytest.approx(gains[0], rel=0.03)
    assert both.log_evidence == pytest.approx(one.log_evidence, rel=1e-3)
    one, both = (np.ptp(each.entropy(rng=0).interval()) for each in (one, both))
    assert both == pytest.approx(one, rel=0.1)


@pytest.mark.parametrize("start", ["marker", "context"])
def test_a_read_and_its_reverse_complement_score_alike(rng, tmp_path, start):
    genome = "AAC" * 30 + bases(rng, 60)
    fitted = context.fit(genome, 4, start=start, strands="both")
    reads = [bases(rng, 30), "AACAANCaacAAC", "T", "AACAACAAGAACAAC"]
    models = [fitted, context.fit(other_strand(genome), 4, start=start, strands="both")]
    for each in (fitted, fitted.predictor()):
        each.save(tmp_path / "model.baytree")
        models += [baytree.load(tmp_path / "model.baytree"), pickle.loads(pickle.dumps(each))]
    wanted = fitted.score(reads)
    for model in models:
        found = model.score(list(map(other_strand, reads)))
        assert model.strands == "both"
        assert found.log_probability == pytest.approx(wanted.log_probability, abs=0.01)
        assert found.max_surprise == pytest.approx(wanted.max_surprise, abs=0.01)
    assert wanted.most_surprising[-1] == reads[-1].index("G")
    forecasts = [
        math.log(fitted.predict(read[:at])[fitted.alphabet.index(read[at])])
        for read in (reads[0], other_strand(reads[0]))
        for at in range(len(read))
    ]
    assert wanted.log_probability[0] == pytest.approx(sum(forecasts) / 2)


def test_case_rna_and_ambiguity_codes(rng):
    left, right = bases(rng, 40), "AAC" * 20
    wanted = context.fit(sequences=[left, right], depth=3, beta=0.5, strands="both")
    for text in (
        f"{left}N{right}",
        f"{left.lower()}rY-{right}",
        f"{left}n{right}".replace("T", "U"),
    ):
        fitted = context.fit(text, 3, beta=0.5, strands="both")
        assert fitted.log_evidence == pytest.approx(wanted.log_evidence)
        assert fitted.alphabet == tuple("ACGU" if "U" in text else "ACGT")
        assert fitted.predict("Ngut") == pytest.approx(wanted.predict([None, *"GTT"]))
        scores = fitted.score(["GTTGTT", "guuguu"])
        assert scores.log_probability[0] == scores.log_probability[1]
        assert not scores.n_unseen.any()
    assert context.fit("AAAAAC", 0, beta=0.5, strands="both").alphabet == tuple("ACGT")


def test_an_update_equals_a_fresh_fit(rng):
    genome, options = bases(rng, 60), {"depth": 3, "beta": 0.5, "strands": "both"}
    fitted = context.fit(genome[:50], **options)
    assert fitted.forecast(genome[50:])[0] == pytest.approx(fitted.predict(genome[:50]))
    fitted.update(genome[50:].lower())
    fitted.update(sequences=["GGNGA"])
    whole = context.fit(sequences=[genome, "GGNGA"], **options)
    assert (fitted.log_evidence, fitted.n_observations) == (whole.log_evidence, 64)


@pytest.mark.parametrize(
    "data", ["MKVLAAGT", "abab", "0101", [0, 1, 2, 3], b"ACGT", ["A", "Gln"] * 2]
)
def test_other_symbols_are_refused(data):
    with pytest.raises(InputError, match="strands='both' needs nucleotides"):
        context.fit(data, strands="both")


def test_options_that_do_not_apply_are_refused():
    with ThreadPoolExecutor(1) as pool:
        for options in (
            {"ends": True},
            {"backoff": True},
            {"executor": pool},
            {"alphabet": "TCAG"},
        ):
            with pytest.raises(InputError, match="strands='both'"):
                context.fit("ACGT", 1, strands="both", **options)
    with pytest.raises(InputError, match="strands='both' needs the data in memory, so not files="):
        context.fit(files=["genome.fasta"], depth=2, strands="both")
    with pytest.raises(InputError, match="strands"):
        context.fit("ACGT", strands=2)
    state = context.fit("abab")._state() | {"strands": "both"}
    with pytest.raises(ValueError, match="strands"):
        context.ContextPosterior._from_state(state)
