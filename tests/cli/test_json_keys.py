"""The manual lists every key that a command's JSON has."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")


@pytest.mark.compiled
@pytest.mark.parametrize(
    "line",
    [
        "context song.txt --period 3 --by-depth",
        "context song.txt --backoff",
        "predict song.txt",
        "predict song.txt song.txt",
        "score song.txt song.txt",
        "classify song.txt --train song.txt other.txt",
        "entropy song.txt --draws 20",
        "simulate song.txt",
        "compare song.txt other.txt --shuffles 19",
        "influence song.txt other.txt",
        "influence song.txt other.txt --source song --target other",
        "changepoints song.txt --depth 1 --changes 1",
        "forecast penguins.csv --column body_mass_g --time none --backtest 3",
        "cluster birds.csv",
        "impute birds.csv",
    ],
)
def test_keys_are_listed(baytree, line):
    Path("other.txt").write_text("abbab" * 60, encoding="utf-8")
    [row] = re.findall(rf"^\| `{line.split()[0]}` \|.*", PAGE, re.MULTILINE)
    assert baytree(f"{line} --json").json().keys() <= {"notes", *re.findall(r"`(\w+)`", row)}
