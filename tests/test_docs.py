"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import baytree
from baytree.cli import app, run

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name(page):
    return page.name


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text(encoding="utf-8"))], ids=name
)
@pytest.mark.compiled
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "example"}
    for language, code in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in re.findall(r"^(?:python run\.py )?baytree (.*)", code, re.MULTILINE):
            assert run(shlex.split(line, comments=True)) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_resolve(page):
    links = re.findall(
        r"\]\((?!https?:|#)([^)#]+)", EXAMPLE.sub("", page.read_text(encoding="utf-8"))
    )
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("part", ["bp", "coalescent", "context", "io", "smc", "viz"])
def test_the_api_page_lists_every_public_name(part):
    section = (
        (ROOT / "docs" / "api.md")
        .read_text(encoding="utf-8")
        .split(f"## baytree.{part}\n")[1]
        .split("\n## ")[0]
    )
    assert set(getattr(baytree, part).__all__) <= set(re.findall(r"`(\w+)", section))


def test_the_command_page_shows_every_command():
    shown = re.findall(
        r"^baytree (\w+)", (ROOT / "docs" / "cli.md").read_text(encoding="utf-8"), re.MULTILINE
    )
    assert set(shown) == {command for command in app if not command.startswith("-")}
