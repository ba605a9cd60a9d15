import csv
import gzip
from pathlib import Path

import numpy as np
import pytest

from baytree import context, load


def test_context_says_what_was_read_and_how_sure_it_is(baytree):
    out = baytree("context song.txt --depth 4").out
    best = context.fit("aab" * 100, depth=4).map_tree
    assert "300 scored, over the alphabet a b" in out
    assert out.startswith("The sequence remembers up to 2 symbols.\n")
    assert f"has 3 leaves, and a posterior probability of {best.posterior:.0%}" in out
    assert ["│", "└", "...ba", "99", "0.995", "0.005"] in map(str.split, out.splitlines())
    assert "--depth let it look no further" in baytree("context song.txt --depth 1").out


def test_context_of_one_neuron_given_another(baytree, refusal):
    times = np.sort(np.random.default_rng(0).choice(1000, 150, replace=False)) / 100 + 0.005
    rows = [
        f"{name},{time + delay:.3f}" for name, delay in (("a", 0), ("b", 0.03)) for time in times
    ]
    Path("spikes.csv").write_text("\n".join(["neuron,time", *rows]), encoding="utf-8")
    out = baytree("context spikes.csv --spikes 10ms --neurons b --given a --depth 5").out
    assert out.startswith("The next symbol depends on a (3 steps back;")
    assert "bits a second" in out
    assert "needs --neurons" in refusal("context spikes.csv --spikes 10ms --given a")


@pytest.mark.compiled
def test_context_fits_a_screen_and_gives_one_memory(baytree):
    out = baytree("context lambda.fasta").out
    assert len(out.splitlines()) <= 32
    assert out.startswith("The sequence remembers up to 5 symbols, but the last 3 give nearly all")
    assert "e-" not in out.split("Read ")[0]
    assert "...CCCGG" in baytree("context lambda.fasta --rows 200").out


def test_context_given_columns_or_a_file(baytree, refusal):
    rng = np.random.default_rng(0)
    light, wind = rng.integers(2, size=300), rng.normal(size=300)
    moves = np.where(np.roll(light, 2) ^ (rng.random(300) < 0.05), "r", "s")
    rows = [f"{t},{light[t]},{wind[t]:.3f},{moves[t]}" for t in rng.permutation(300)]
    Path("log.csv").write_text("\n".join(["t,light,wind,move", *rows]), encoding="utf-8")
    command = "context log.csv --column move --time t --given light --given wind --bins 2 --depth 3"
    out = baytree(f"{command} --save fit.baytree").out
    assert out.startswith("The next symbol depends on light (2 steps back; it saves 0.")
    assert "no use for the past of wind" in " ".join(out.split())
    assert "└ light[-2]=1" in out
    found = baytree("context fit.baytree --json").json()
    assert found["questions"][0] == {"stream": "light", "lag": 2, "alphabet": ["0", "1"]}
    expected = context.fit(moves, 3, given={"light": light, "wind": wind > np.median(wind)})
    assert found["log_evidence"] == pytest.approx(expected.log_evidence)

    for name, symbols in ("moves", moves), ("lamp", light), ("short", light[1:]):
        Path(f"{name}.txt").write_text("".join(map(str, symbols)), encoding="utf-8")
    assert "└ lamp[-2]=1" in baytree("context moves.txt --given lamp.txt --depth 3").out
    for arguments, message in [
        ("moves.txt --given short.txt", "it has 299 symbols, but the sequence has 300"),
        ("moves.txt --given lamp.txt --save lamp.txt", "lamp.txt"),
        ("log.csv --given light", "also give --column"),
        ("log.csv --column move --given move", "both name 'move'"),
        ("log.csv --column move --given lihgt", "--given: "),
        ("log.csv --column move --time t --given wind", "--bins"),
        ("fit.baytree --period 3", "--period does not apply"),
    ]:
        assert message in refusal(f"context {arguments}")


def test_context_given_a_covariate_of_each_row_or_a_period(baytree):
    rows = ["f,a,a,a,a", "m,a,b,a,b", ",b,b,a,a"] * 20
    Path("wide.csv").write_text("\n".join(["sex,t1,t2,t3,t4", *rows]), encoding="utf-8")
    out = baytree("context wide.csv --columns t1:t4 --given sex").out
    assert out.startswith("The next symbol depends on sex")
    assert "sex=<missing>" in out
    out = baytree("context song.txt --period 3 --save song.baytree").out
    assert "period of 3, but on weak evidence" in " ".join(out.split())
    assert ["└", "phase=2", "100"] in [line.split()[:3] for line in out.splitlines()]
    assert baytree("predict song.baytree --json").json()["probabilities"][0] > 0.98


def test_context_json_is_the_library_result(baytree):
    found = baytree("context song.txt --depth 3 --top 2 --beta 0.4 --by-depth --json").json()
    posterior = context.fit("aab" * 100, depth=3, beta=0.4)
    assert (found["alphabet"], found["depth"], found["n_observations"]) == (["a", "b"], 3, 300)
    assert found["log_evidence"] == posterior.log_evidence
    assert [(tuple(map(tuple, t["leaves"])), t["log_posterior"]) for t in found["trees"]] == [
        (tree.leaves, tree.log_posterior) for tree in posterior.top(2)
    ]
    assert [fit["log_evidence"] for fit in found["by_depth"]] == [
        fit.log_evidence for fit in posterior.by_depth()
    ]


def test_context_matches_the_reference(baytree, reference, data_dir):
    case = reference("context")["cases"][0]
    found = baytree(f"context {data_dir / case['file']} --depth 10 --start context --json").json()
    assert found["log_evidence"] == pytest.approx(case["log_evidence"], abs=1e-7)
    assert list(map("".join, found["trees"][0]["leaves"])) == case["top"][0]["leaves"]


@pytest.mark.compiled
def test_gzip_and_streaming_give_the_same_fit(baytree):
    Path("lambda.fa.gz").write_bytes(gzip.compress(Path("lambda.fasta").read_bytes()))
    plain, packed, streamed = (
        baytree(f"context {source} --depth 6 --top 1 --json").json()
        for source in ("lambda.fasta", "lambda.fa.gz", "lambda.fa.gz --stream")
    )
    assert packed == plain
    assert streamed["log_evidence"] == pytest.approx(plain["log_evidence"], abs=1e-7)
    assert streamed["trees"][0]["leaves"] == plain["trees"][0]["leaves"]
    assert "37 leaves" in baytree("context lambda.fasta --depth 6 --stream --concentration 0.5").out


def test_several_files_are_independent_sequences(baytree):
    Path("other.txt").write_text("abcabc\n", encoding="utf-8")
    found = baytree("context song.txt other.txt --depth 2 --json --save both.bt").json()
    assert (
        found["log_evidence"]
        == context.fit(sequences=["aab" * 100, "abcabc"], depth=2).log_evidence
    )
    assert baytree("predict both.bt other.txt --json").json()["log_loss"] > 0


def test_a_saved_fit_stands_for_its_data(baytree, refusal):
    direct = baytree("predict song.txt --depth 3 --json --save song.bt").json()
    assert baytree("predict song.bt --json").json() == direct | {"notes": ["a saved result"]}
    assert direct["probabilities"] == load("song.bt").predict().tolist()
    assert "--depth does not apply" in refusal("predict song.bt --depth 5")
    assert "cannot use" in refusal("cluster song.bt")


def test_predict_finds_the_odd_symbol(baytree):
    Path("next.txt").write_text("aabaabbabaab\n", encoding="utf-8")
    out = baytree("predict song.txt next.txt --continues --depth 2 --csv surprise.csv").out
    assert out.split("forecast\n")[1].split()[:3] == ["index", "6", "b"]
    rows = list(csv.DictReader(Path("surprise.csv").read_text(encoding="utf-8").splitlines()))
    expected = context.fit("aab" * 100, depth=2).surprise("aabaabbabaab")
    assert [float(row["surprise"]) for row in rows] == expected.tolist()
    assert "".join(row["symbol"] for row in rows) == "aabaabbabaab"


def test_gaps_are_null_in_json(baytree):
    Path("next.fa").write_text(">next\nACNGT\n", encoding="utf-8")
    surprise = baytree("predict lambda.fasta next.fa --depth 2 --json").json()["surprise"]
    assert [value is None for value in surprise] == [False, False, True, False, False]


def test_simulate_writes_what_context_reads(baytree):
    baytree("simulate song.txt --length 500 --seed 1 --out drawn.txt")
    drawn = context.fit("aab" * 100).simulate(500, rng=1)
    assert Path("drawn.txt").read_text(encoding="utf-8") == drawn + "\n"
    assert (
        baytree("context drawn.txt --json").json()["log_evidence"]
        == context.fit(drawn).log_evidence
    )


def test_simulate_a_saved_chain_of_tokens(baytree):
    context.Chain({("rest",): [0, 1], ("run",): [1, 0]}).save("chain.bt")
    tokens = baytree("simulate chain.bt --length 4").out.split()
    assert tokens in (["rest", "run"] * 2, ["run", "rest"] * 2)


@pytest.mark.compiled
def test_changepoints(baytree, rng):
    halves = [rng.choice(["a", "b"], 400, p=[p, 1 - p]) for p in (0.9, 0.1)]
    Path("two.txt").write_text("".join(np.concatenate(halves)), encoding="utf-8")
    [position] = baytree("changepoints two.txt --json --save two.bt").json()["positions"]
    assert abs(position - 400) < 10
    assert f"{position} to 799" in baytree("changepoints two.bt").out


@pytest.mark.compiled
def test_context_claims_nothing_on_weak_evidence(baytree):
    Path("coin.txt").write_text("hhhttthhtthhhttt" * 10, encoding="utf-8")
    assert baytree("context coin.txt --depth 1").out.startswith("No clear memory was found")
    for seed in range(10):
        is_up = np.random.default_rng(seed).random(3000) < np.tile([0.2] * 12 + [0.8] * 12, 125)
        Path("hours.txt").write_text("".join(np.where(is_up, "u", "d")), encoding="utf-8")
        words = baytree("context hours.txt --period 24").out.split()
        assert "on its own past" not in " ".join(words)


def test_context_with_long_names_fits_the_width(baytree):
    names = [f"{letter * 20}_event_of_a_long_kind" for letter in "abcdef"]
    Path("log.txt").write_text("\n".join(names * 30), encoding="utf-8")
    out = baytree("context log.txt --format lines").out
    assert max(map(len, out.splitlines())) <= 100
