import math
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from baytree import context


@pytest.mark.compiled
def test_entropy_in_both_units(baytree):
    found = baytree("entropy lambda.fasta --draws 50 --json").json()
    low, high = found["bits"]["interval"]
    assert 1.85 < low < found["bits"]["mean"] < high < 2
    assert found["nats"]["mean"] == pytest.approx(found["bits"]["mean"] * math.log(2))
    assert f"{found['bits']['mean']:.4f} bits" in baytree("entropy lambda.fasta --draws 50").out


def test_entropy_says_how_contexts_are_weighed(baytree):
    assert "as often as the data visit them" in baytree("entropy song.txt").out
    papers = "entropy song.txt --start context --depth 2 --draws 9 --json"
    assert baytree(papers).json()["weighting"] == "stationary"


def test_compare_two_files(baytree):
    Path("other.txt").write_text("abb" * 100, encoding="utf-8")
    found = baytree("compare song.txt other.txt --shuffles 99 --json").json()
    wanted = context.compare("aab" * 100, "abb" * 100, shuffles=99, rng=0)
    assert (found["p_value"], found["names"]) == (wanted.p_value, ["song.txt", "other.txt"])
    assert found["differences"][0]["counts"] == list(wanted.differences[0].counts)
    said = baytree("compare song.txt song.txt --shuffles 99 --plot same.svg").out
    assert "No difference was found" in said
    assert "does not show that there is none" in said


@pytest.fixture
def lives():
    rows = ["$a$,home,work,work"] * 12 + ["_b,home,home,work"] * 12 + ["c,work,work,home"] * 3
    lines = ["kind,y1,y2,y3,land", *(f"{row},uk" for row in rows)]
    Path("lives.csv").write_text("\n".join(lines), encoding="utf-8")
    return "compare lives.csv --columns y1:y3 --shuffles 99"


def test_compare_by_a_column(baytree, lives):
    said = baytree(f"{lives} --by kind --group $a$ --group _b --save c.bt --plot c.svg").out
    assert "kind=$a$: 12 sequences, 36 symbols" in said
    assert "The groups differ (p ≤ 0.01)" in said
    assert "0% of 12" in said
    assert baytree("compare c.bt").out.split("Groups")[1] == said.split("Groups")[1]
    drawn = {text.text for text in ET.parse("c.svg").findall(".//{*}text")}
    assert {"kind=$a$", "kind=_b", "100% of 12"} <= drawn


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "two files, or else one table with --by"),
        ("--by kind", "'$a$', '_b', 'c'; choose two"),
        ("--by kind --group c --group c", "choose two"),
        ("--by kind --group c --group d", "group 'd' has no data"),
        ("--by land", "no second group"),
    ],
)
def test_compare_needs_two_groups(refusal, lives, options, message):
    assert message in refusal(f"{lives} {options}")
