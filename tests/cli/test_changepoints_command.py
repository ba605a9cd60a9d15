"""`baytree changepoints`, and the tracks that it writes."""

from pathlib import Path

import numpy as np
import pytest

from baytree import InputError, context, load
from baytree.io.bed import track_names, write_bedgraph

pytestmark = pytest.mark.compiled


def fields(path):
    return [line.split("\t") for line in Path(path).read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def genome(rng):
    def run(letters, length):
        return "".join(rng.choice(list(letters), length))

    first = run("AT", 400) + "C" + run("CG", 148) + "G" + run("AT", 300)
    second = "N" * 120 + run("CG", 230)
    Path("two.fa").write_text(f">007 plasmid\n{first}\n>1e5\n{second}\n", encoding="utf-8")


def test_one_change(baytree, rng):
    halves = [rng.choice(["a", "b"], 400, p=[p, 1 - p]) for p in (0.9, 0.1)]
    Path("two.txt").write_text("".join(np.concatenate(halves)), encoding="utf-8")
    [position] = baytree("changepoints two.txt --json --save two.bt").json()["positions"]
    assert abs(position - 400) < 10
    assert f"{position} to 799" in baytree("changepoints two.bt").out
    assert "all that you allowed" in baytree("changepoints two.txt --changes 1").out


@pytest.mark.usefixtures("genome")
def test_tracks_are_in_each_records_own_coordinates(baytree):
    line = "changepoints two.fa --bed two.bed --bedgraph two.bg --save two.bt --plot two.png --json"
    document = baytree(line).json()
    assert fields("two.bed") == [
        ["007", "0", "400", "source_0"],
        ["007", "400", "550", "source_1"],
        ["007", "550", "850", "source_0"],
        ["1e5", "0", "350", "source_1"],
    ]
    assert document["records"] == ["007", "1e5"]
    assert document["segments"][-1] == {"record": 1, "start": 0, "stop": 350, "source": 1}
    windows, surprise = fields("two.bg"), load("two.bt").surprise()
    assert [row[:3] for row in windows[8:]] == [
        ["007", "800", "850"],
        ["1e5", "100", "200"],
        ["1e5", "200", "300"],
        ["1e5", "300", "350"],
    ]
    assert float(windows[9][3]) == pytest.approx(surprise[970:1050].mean(), rel=1e-4)
    again = baytree("changepoints two.bt --bed -")
    assert again.out == Path("two.bed").read_text(encoding="utf-8")
    assert "1e5 0 to 349" in again.err


@pytest.mark.usefixtures("genome")
def test_no_recur_gives_each_segment_a_source(baytree):
    assert baytree("changepoints two.fa --no-recur --json").json()["sources"] == [0, 3, 1, 2]


def test_a_window_of_one_is_each_symbols_surprise():
    found = context.changepoints(["a", "b", None, "a"], n_changes=0)
    write_bedgraph("each.bg", found, window=1)
    assert [row[:3] for row in fields("each.bg")] == [
        ["sequence", str(at), str(at + 1)] for at in (0, 1, 3)
    ]
    means = [float(row[3]) for row in fields("each.bg")]
    assert means == pytest.approx(found.surprise()[[0, 1, 3]], rel=1e-4)


def test_names_stay_one_field_of_text():
    names = ["gi|1|x.2|", "a b\tc\n", "#1", "=SUM(1)", "track", "tracked", "é\x1b", ""]
    assert track_names(names, 8) == [
        *["gi|1|x.2|", "a%20b%09c%0A", "%231", "%3DSUM(1)", "%74rack", "tracked", "é%1B"],
        "sequence_8",
    ]
    with pytest.raises(InputError, match="2 records are named 'a'"):
        track_names(["a", "b", "a"], 3)


@pytest.mark.usefixtures("genome")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--bed two.fa", "is an input"),
        ("--bed out --bedgraph out", "two outputs"),
        ("--bedgraph out --window 0", "--window must be"),
        ("--level 95", "level"),
    ],
)
def test_refusals(refusal, options, message):
    assert message in refusal(f"changepoints two.fa {options}")
    assert not Path("out").exists()
