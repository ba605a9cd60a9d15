import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from baytree.cli import run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test runs in its own folder, which holds the examples and a short song."""
    shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path, dirs_exist_ok=True)
    (tmp_path / "song.txt").write_text("aab" * 100 + "\n", "utf-8")
    (tmp_path / "birds.csv").write_text(
        "bird,mass,span,diet\nwren,9,15,insects\ntit,11,18,insects\nrobin,18,,insects\n"
        "crow,510,95,all\nraven,1100,125,\nrook,450,90,all\n",
        encoding="utf-8",
    )
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def baytree(capsys):
    """Run a command that must succeed."""

    def command(line):
        code = run(line.split())
        out, err = capsys.readouterr()
        assert code == 0, err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return command


@pytest.fixture
def refusal(capsys):
    """Run a command that must fail, and return its one line."""

    def command(line):
        code = run(line.split())
        out, err = capsys.readouterr()
        assert code != 0
        assert out == ""
        [message] = err.splitlines()
        return message

    return command
