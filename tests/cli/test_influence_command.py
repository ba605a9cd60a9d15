import math
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def table(rng):
    rain = rng.integers(2, size=400)
    rows = zip(range(1000, 1400), rain, np.roll(rain, 2), np.roll(rain, 5), strict=True)
    lines = ["day,rain,river,lake", *(",".join(map(str, row)) for row in rows)]
    Path("water.csv").write_text("\n".join(lines), "utf-8")
    return "influence water.csv --lags 6"


@pytest.fixture
def spikes(rng):
    first = np.sort(rng.uniform(0, 20, 400))
    second = np.append(rng.uniform(0, 20, 300), first[rng.random(400) < 0.3] + 0.02)
    rows = [f"{name},{t:.5f}" for name, ts in [("a", first), ("b", np.sort(second))] for t in ts]
    Path("spikes.csv").write_text("\n".join(["neuron,time", *rows]), "utf-8")
    return "spikes.csv --spikes 2ms"


def links(document):
    return {(e["source"], e["target"], *e["delay"]) for e in document["pairs"] if e["delay"]}


@pytest.mark.compiled
def test_a_table_s_columns_are_its_streams(baytree, table):
    assert links(baytree(f"{table} --json").json()) == {
        ("rain", "river", 2, 2),
        ("rain", "lake", 5, 5),
        ("river", "lake", 3, 3),
    }
    said = baytree(f"{table} --columns river,rain --save m.baytree --plot m.svg").out
    assert said.startswith("rain drives river, after 2 steps")
    assert baytree("influence m.baytree").out.split("Read")[0] == said.split("Read")[0]
    assert {"rain", "river", "2 steps"} <= {t.text for t in ET.parse("m.svg").findall(".//{*}text")}


@pytest.mark.parametrize("option", ["--given rain", "--conditioned"])
def test_one_pair_given_another(baytree, table, option):
    said = baytree(f"{table} --source river --target lake {option}").out
    assert said.startswith("No influence of river on lake was found")


def test_a_file_or_a_line_for_each_stream(baytree, rng):
    first = "".join(rng.choice(list("ab"), 300))
    texts = {"one.txt": first, "two.txt": f"a{first[:-1]}", "both.txt": f"{first}\na{first[:-1]}"}
    for name, text in texts.items():
        Path(name).write_text(text, "utf-8")
    assert links(baytree("influence one.txt two.txt --json").json()) == {("one", "two", 1, 1)}
    assert links(baytree("influence both.txt --lines separate --json").json()) == {("1", "2", 1, 1)}


@pytest.mark.parametrize("reading", ["--bins 2", "--column value", "--column value --time date"])
def test_files_of_different_dates_are_not_paired_by_row(baytree, refusal, rng, reading):
    for name, start in ("a", 0), ("b", 0), ("late", 1):
        days = np.datetime64("2020-01-01") + start + np.arange(60)
        rows = (f"{day},{rng.integers(4)}" for day in days)
        Path(f"{name}.csv").write_text("\n".join(["date,value", *rows]), "utf-8")
    assert "2 streams" in baytree(f"influence a.csv b.csv {reading}").out
    assert "have different times" in refusal(f"influence a.csv late.csv {reading}")
    assert "2 streams" in baytree("influence a.csv late.csv --column value --time none").out


@pytest.mark.compiled
def test_a_connection_between_neurons_in_bits_a_second(baytree, spikes):
    assert baytree(f"influence {spikes}").out.startswith("a drives b, after 20 ms")
    found = baytree(f"influence {spikes} --source a --target b --json --plot p.png").json()
    per_second = found["nats"]["mean"] / math.log(2) / 0.002
    assert found["bits_per_second"]["mean"] == pytest.approx(per_second)


@pytest.mark.compiled
def test_the_entropy_of_spikes_in_bits_a_second_also_from_a_saved_fit(baytree, spikes):
    found = baytree(f"entropy {spikes} --neurons a --json").json()["bits_per_second"]
    low, high = found["interval"]
    assert low < 20 * math.log2(math.e / (20 * 0.002)) < high  # Of a Poisson train at 20 Hz.
    baytree(f"context {spikes} --neurons a --save a.baytree")
    assert f"{found['mean']:.1f} bits a second" in baytree("entropy a.baytree").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--source rain", "go together"),
        ("--source rain --target rain", "'rain' more than once"),
        ("--source rain --target sea", "no column 'sea'"),
        ("--source rain --target sea --conditioned", "no stream 'sea'"),
        ("--columns rain", "one stream"),
        ("--column rain", "give --columns"),
        ("--level 95", "level must lie"),
    ],
)
def test_refusals(refusal, table, options, message):
    assert message in refusal(f"{table} {options}")
