import csv
from pathlib import Path

import numpy as np
import pytest

from baytree import context, io
from tests.context.test_backoff import phrases
from tests.context.test_strands import other_strand

TRAIN = [["login", *["view"] * (1 + case % 20), "logout"] for case in range(40)]
TEST = [["login", "view", "logout"], ["login", "view"], ["login", "drop", "logout"]]


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


def rows_of(name):
    return list(csv.DictReader(Path(name).read_text(encoding="utf-8").splitlines()))


def write_log(name, header, sessions):
    rows = (f"s{case},{event}\n" for case, events in enumerate(sessions) for event in events)
    write(name, header + "\n" + "".join(rows))


@pytest.fixture(autouse=True)
def sessions(folder):
    write("train.txt", "\n".join(map(" ".join, TRAIN)))
    write("test.txt", "\n".join(map(" ".join, TEST)))


def test_score_gives_a_row_for_each_sequence(baytree):
    found = baytree("score train.txt test.txt --json --csv rows.csv --plot odd.png").json()
    wanted = context.fit(sequences=TRAIN, ends=True).score(TEST)
    assert found["mean_surprise"] == wanted.mean_surprise.tolist()
    assert found["n_unseen"] == [0, 0, 1]
    assert [float(row["max_surprise"]) for row in rows_of("rows.csv")] == found["max_surprise"]
    out = baytree("score train.txt test.txt").out
    assert out.startswith("The oddest of 3 sequences is number 2")
    assert "at index 2        ... login view" in out
    assert out.index("drop at index 1") < out.index("<end> at index 2")
    assert baytree("score train.txt test.txt --no-ends --json").json()["n_scored"] == [3, 2, 3]


def test_score_takes_a_saved_fit_or_predictor(baytree, refusal):
    line = "score train.txt test.txt --json --save fit.bt --predictor small.bt"
    direct = baytree(line).json()["log_probability"]
    assert baytree("score fit.bt test.txt --json").json()["log_probability"] == direct
    small = baytree("score small.bt test.txt --json").json()["log_probability"]
    assert small == pytest.approx(direct, abs=0.01)
    assert "--ends does not apply" in refusal("score small.bt test.txt --ends")
    write("other.txt", "up down up\ndown up\n" * 9)
    assert "almost no symbol" in refusal("score small.bt other.txt")
    assert "almost no symbol" in refusal("predict fit.bt other.txt")


def test_a_saved_model_scores_a_log_whose_columns_have_other_names(baytree):
    write_log("may.csv", "case,action", TRAIN)
    write_log("june.csv", "case,event", TEST)
    write_log("july.csv", "trace,event", TEST)
    baytree("context may.csv --column action --id case --ends --save may.bt")
    wanted = context.fit(sequences=TRAIN, ends=True).score(TEST).log_probability
    for test in ("june.csv", "july.csv --column event --id trace"):
        found = baytree(f"score may.bt {test} --json").json()
        assert found["sequence"] == ["s0", "s1", "s2"]
        assert found["log_probability"] == pytest.approx(wanted)
    assert baytree("predict may.bt july.csv --column event --id trace --json").json()["log_loss"]


def test_predict_neither_learns_from_the_test_file_nor_joins_it(baytree, refusal):
    write("twice.txt", "login logout view\nlogin view\nlogin logout view\n")
    surprise = baytree("predict train.txt twice.txt --json").json()["surprise"]
    assert surprise[:3] == surprise[5:]
    assert surprise[0] < 0.05
    assert "one sequence" in refusal("predict train.txt twice.txt --continues")


def test_simulated_symbols_stay_text_in_a_spreadsheet(baytree):
    context.Chain({("=1+1",): [0, 1], ("@b,c",): [1, 0]}).save("chain.bt")
    baytree("simulate chain.bt --length 4 --out drawn.csv")
    assert {row["symbol"] for row in rows_of("drawn.csv")} == {"'=1+1", "'@b,c"}


@pytest.mark.compiled
def test_classify_reads(baytree, refusal, rng):
    rich = "".join(rng.choice(list("ACGT"), 20_000, p=[0.4, 0.1, 0.1, 0.4]))
    phage = "".join("ACGT"[code] for code in io.read_sequences("lambda.fasta").codes[:150])
    write("rich.fa", f">rich\n{rich}\n")
    write("reads.fa", f">=one\n{rich[:150].lower()}\n>two\n{phage}\n")
    line = "classify reads.fa --train lambda.fasta rich.fa"
    found = baytree(f"{line} --json --csv labels.csv").json()
    assert (found["classes"], found["class"]) == (["lambda", "rich"], ["rich", "lambda"])
    first = rows_of("labels.csv")[0]
    assert (first["sequence"], float(first["P(rich)"])) == ("'=one", found["probabilities"][0][1])
    assert "lambda 50%, rich 50%" in baytree(line).out
    assert "a file for each class" in refusal("classify reads.fa --train rich.fa")


@pytest.mark.compiled
def test_commands_on_both_strands(baytree, refusal, rng):
    genome = "".join(rng.choice(list("ACGT"), 8000, p=[0.4, 0.1, 0.35, 0.15]))
    write("skewed.fa", f">skewed\n{genome}\n")
    write("reads.fa", f">a\n{genome[:200]}\n>b\n{other_strand(genome[:200])}\n>c\nNNNN\n")
    line = "classify reads.fa --train lambda.fasta skewed.fa"
    found = baytree(f"{line} --json").json()
    assert found["strands"] == "both"
    assert found["probabilities"][0] == pytest.approx(found["probabilities"][1], abs=1e-5)
    assert found["class"][2] is None
    assert "1 sequence had no symbol" in baytree(line).out
    assert baytree(f"{line} --strands one --json").json()["class"] == ["skewed", "lambda", None]
    baytree("context skewed.fa --strands both --save both.bt")
    for model in ("skewed.fa --strands both --predictor small.bt", "both.bt", "small.bt"):
        first, *options = model.split()
        scores = baytree(f"score {first} reads.fa {' '.join(options)} --json").json()
        assert scores["log_probability"][0] == pytest.approx(scores["log_probability"][1])
    out = baytree("predict skewed.fa --strands both").out
    assert out.startswith(f"After ...{genome[-10:]} the next")
    assert "both strands" in out
    assert "needs nucleotides" in refusal("score train.txt test.txt --strands both")
    assert "--strands does not apply" in refusal("predict both.bt --strands one")


def test_predict_takes_a_saved_fit_with_a_period(baytree):
    context.fit("aab" * 30, period=3).save("codons.bt")
    assert baytree("predict codons.bt").out.startswith("The next symbol is most likely a")


def test_classify_by_a_column(baytree):
    write("known.csv", "kind,y1,y2,y3\n" + "steady,job,job,job\nrestless,job,school,home\n" * 4)
    write("new.csv", "y1,y2,y3\njob,school,home\njob,job,job\n")
    found = baytree("classify new.csv --train known.csv --by kind --columns y1:y3 --json").json()
    assert found["class"] == ["restless", "steady"]


@pytest.mark.compiled
def test_memory_is_found_among_many_words(baytree):
    words = [f"w{word}" for word in phrases(3000, 2500)]
    write("words.txt", " ".join(words))
    found = baytree("context words.txt --format tokens --save words.baytree --report words.html")
    assert "depends on those before" in found.out
    assert "backing off" in baytree("predict words.baytree").out
    write("shuffled.txt", " ".join(np.random.default_rng(0).permutation(words)))
    assert "look independent" in baytree("context shuffled.txt --format tokens").out


def test_commands_with_backoff(baytree):
    first = baytree("score train.txt test.txt --backoff --predictor small.baytree --json").json()
    again = baytree("score small.baytree test.txt --json").json()
    assert first["mean_surprise"][0] == min(first["mean_surprise"])
    assert again["mean_surprise"] == pytest.approx(first["mean_surprise"], abs=0.05)
    assert baytree("predict train.txt test.txt --backoff --json").json()["log_loss"] > 0
