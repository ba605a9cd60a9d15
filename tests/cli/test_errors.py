import socket
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("context empty.txt", "empty.txt"),
        ("cluster empty.txt", "empty.txt"),
        ("context nowhere.txt", "nowhere.txt"),
        ("context song.txt --depth 400 --start context", "no symbol is left"),
        ("context song.txt --alphabet ac", "'b' at index 2"),
        ("context song.txt --beta 1.5", "beta"),
        ("context song.txt --depth deep", "--depth"),
        ("context song.txt --depht 3", "--depht"),
        ("context song.txt --top 0", "at least 1"),
        ("context song.txt --plot tree.jpg", ".png, .svg or .pdf"),
        ("context song.txt --report nowhere/page.html", "no folder"),
        ("context song.txt --save same --report same", "two outputs"),
        ("context lambda.fasta --stream --depth 20 --scratch nowhere", "scratch folder"),
        ("predict song.txt --csv out.csv", "second file"),
        ("cluster one.csv", "only one row"),
        ("cluster infinite.csv", "'y'"),
        ("cluster birds.csv --label name", "'name'"),
        ("cluster birds.csv --clusters 7", "6 rows"),
        ("cluster birds.csv --json --newick -", "standard output"),
        ("forecast song.txt", "song.txt"),
        ("clutser birds.csv", "cluster"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(refusal, line, cause):
    Path("empty.txt").touch()
    Path("one.csv").write_text("x,y\n1,2\n", "utf-8")
    Path("infinite.csv").write_text("x,y\n1,2\n3,inf\n4,5\n", "utf-8")
    assert cause in refusal(line)


@pytest.mark.parametrize(
    "line",
    [
        "context song.txt --save song.txt",
        "context lambda.fasta song.txt --report ./song.txt",
        "predict lambda.fasta song.txt --csv song.txt",
        "simulate song.txt --out song.txt",
        "cluster birds.csv --newick birds.csv",
        "cluster birds.csv --csv link.csv",
        "impute birds.csv --out birds.csv",
    ],
)
def test_an_input_is_never_overwritten(refusal, folder, line):
    Path("link.csv").symlink_to("birds.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "is an input" in refusal(line)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_missing_extra_is_named(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[dask]"' in refusal("cluster birds.csv --scheduler tcp://127.0.0.1:1")


def test_an_unreachable_scheduler(refusal, monkeypatch):
    monkeypatch.setattr("baytree.cli.sources._SCHEDULER_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert "cannot reach" in refusal(f"context lambda.fasta --depth 3 --scheduler {address}")
