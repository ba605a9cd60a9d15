import csv
from pathlib import Path

import numpy as np
import pytest
from Bio import Phylo
from scipy.cluster.hierarchy import is_valid_linkage

from baytree import coalescent, io, load


def rows_of(path):
    return list(csv.reader(Path(path).read_text("utf-8").splitlines()))


def test_cluster_json_is_the_library_result(baytree):
    found = baytree("cluster birds.csv --json").json()
    assert found["labels"] == ["wren", "tit", "robin", "crow", "raven", "rook"]
    assert found["columns"] == {
        "bird": "label",
        "mass": "numeric",
        "span": "numeric",
        "diet": "categorical",
    }
    assert found["linkage"] == coalescent.fit(io.read_table("birds.csv")).linkage.tolist()


@pytest.mark.compiled
def test_the_summary_says_how_each_column_was_read(baytree):
    out = baytree("cluster penguins.csv --ignore year --clusters 3").out
    facts = dict(line.split(maxsplit=1) for line in out.split("\n\n")[-1].splitlines())
    assert facts["Ignored"] == "year"
    assert facts["Categorical"] == "species, island, sex"
    assert facts["Numeric"] == "bill_length_mm, bill_depth_mm, flipper_length_mm, body_mass_g"
    assert "species is Gentoo" in out


@pytest.mark.parametrize("method", ["auto", "rate1", "maxprob", "minduration", "bhc"])
def test_every_method_writes_every_output(baytree, method):
    outputs = "--newick t.nwk --csv t.csv --save t.bt --plot t.svg --report t.html"
    out = baytree(f"cluster birds.csv --method {method} --clusters 2 {outputs}").out
    assert [cluster for _, cluster in rows_of("t.csv")] == ["cluster", *"000111"]
    assert {leaf.name for leaf in Phylo.read("t.nwk", "newick").get_terminals()} == set(
        load("t.bt").labels
    )
    assert is_valid_linkage(load("t.bt").linkage)
    assert all(
        "raven" in text
        for text in (out, Path("t.svg").read_text("utf-8"), Path("t.html").read_text("utf-8"))
    )


@pytest.mark.compiled
def test_support_adds_figures_to_the_same_tree(baytree):
    plain = baytree("cluster birds.csv --clusters 2 --json").json()
    found = baytree("cluster birds.csv --clusters 2 --support --json --save birds.bt").json()
    assert {key: found[key] for key in plain} == plain
    tree = coalescent.fit(io.read_table("birds.csv"))
    assert found["support"] == load("birds.bt").annotate(tree).support.tolist()
    assert found["stability"] == tree.stability(2).tolist()
    again = baytree("cluster birds.bt --clusters 2 --json").json()
    assert again | {"notes": found["notes"]} == found
    out = " ".join(baytree("cluster birds.bt --clusters 2").out.split())
    assert found["diagnosis"] in out
    assert "cluster rows stability support set apart by" in out


@pytest.mark.compiled
@pytest.mark.parametrize(("method", "why"), [("bhc", "Only a coalescent"), ("auto", "Past 5 rows")])
def test_what_cannot_be_sampled_still_gets_stability(baytree, monkeypatch, method, why):
    monkeypatch.setattr("baytree.coalescent.sampling.methods.MOST_ROWS_SAMPLED", 5)
    out = baytree(f"cluster birds.csv --clusters 2 --support --method {method}").out
    assert why in out
    assert "stability  set apart by" in out


@pytest.mark.compiled
def test_an_annotation_stays_out_of_the_fit_and_is_shown_by_cluster(baytree, refusal):
    command = "cluster penguins.csv --clusters 3 --ignore year"
    clusters = np.array(baytree(f"{command},species --json").json()["clusters"])
    assert baytree(f"{command} --annotate species --json").json()["clusters"] == clusters.tolist()
    species = np.array([row[0] for row in rows_of("penguins.csv")[1:]])
    counts = [np.bincount(clusters[species == name], minlength=3) for name in np.unique(species)]
    lines = baytree(f"{command} --annotate species").out.splitlines()
    assert lines[0].startswith("The 344 rows are cut into 3 clusters")
    assert lines[1].endswith(f"for {np.max(counts, axis=0).sum()} of 344 rows.")
    assert ["Gentoo", *(str(n or "·") for n in counts[2])] in map(str.split, lines)
    assert len(lines) <= 32
    assert "% of its variance" in baytree(f"{command} --annotate body_mass_g").out
    assert "'year' is read as ignored" in refusal(f"{command} --annotate year")


@pytest.mark.compiled
def test_no_clear_groups_is_all_that_is_said(baytree, rng):
    io.write_csv("one.csv", ["a", "b", "c"], rng.lognormal(size=(200, 3)).tolist())
    finding, footer = baytree("cluster one.csv").out.split("\n\n")
    assert finding == "The 200 rows form no clear groups."
    assert footer.startswith("Read")
    assert "though they form no clear groups" in baytree("cluster one.csv --clusters 3").out


@pytest.mark.compiled
def test_too_few_draws_give_no_percentages(baytree):
    found = baytree("cluster birds.csv --support --draws 8 --clusters 2 --json").json()
    assert len(found["stability"]) == 2
    assert not found["converged"]
    assert "support" not in found
    assert "--draws" in found["diagnosis"]


def test_data_on_standard_output_stays_clean(baytree):
    printed = baytree("cluster birds.csv --newick -")
    assert printed.out == coalescent.fit(io.read_table("birds.csv")).to_newick() + "\n"
    assert "6 rows" in printed.err


def test_an_alignment_is_categorical(baytree):
    Path("aligned.fa").write_text(">a\nAAAAC\n>b\nTTTTG\n>c\nAAAA-\n>d\nTTTTC\n", encoding="utf-8")
    found = baytree("cluster aligned.fa --clusters 2 --json").json()
    assert found["clusters"] == [0, 1, 0, 1]
    assert "numeric" not in found["columns"].values()


def test_impute_changes_only_the_gaps(baytree):
    baytree("impute birds.csv --out filled.csv --cells cells.csv")
    before, after = np.array(rows_of("birds.csv")), np.array(rows_of("filled.csv"))
    assert ((before == after) == (before != "")).all()
    _, span, diet = rows_of("cells.csv")
    assert span[:2] == ["robin", "span"]
    assert float(span[3]) < float(after[3, 2]) < float(span[4])
    assert diet[:3] == ["raven", "diet", after[5, 3]]
    assert baytree("impute birds.csv").out == Path("filled.csv").read_text("utf-8")
    assert [cell["label"] for cell in baytree("impute birds.csv --json").json()["cells"]] == [
        "robin",
        "raven",
    ]


def test_place(baytree):
    baytree("cluster birds.csv --save birds.bt")
    Path("new.csv").write_text(
        "bird,diet,mass,span\njay,all,480,92\nfinch,seeds,12,17\n", encoding="utf-8"
    )
    assert baytree("place birds.bt new.csv --clusters 2 --json").json()["cluster"] == [1, 0]
    assert "finch" in baytree("place birds.bt new.csv --plot placed.png").out
    baytree("cluster birds.csv --annotate diet --save birds.bt")
    Path("bare.csv").write_text("bird,mass,span\nfinch,12,17\n", encoding="utf-8")
    said = baytree("place birds.bt bare.csv --clusters 2").out
    assert said.startswith("Placed 1 row: 1 in cluster 0.\nThe tree is cut into 2 clusters;")


def test_labels_cannot_steer_the_terminal_or_a_spreadsheet(baytree):
    Path("odd.csv").write_text(
        'name,"x\x1b[2J",y\n"\x1b]0;hi\x07",1,u\x9b\n=1+1,2,u\x9b\n[red]b,9,v\nd,8,v\n',
        encoding="utf-8",
    )
    out = baytree("cluster odd.csv --clusters 2 --csv odd_clusters.csv").out
    assert out.replace("\n", "").isprintable()
    assert "[red]b" in out
    assert rows_of("odd_clusters.csv")[2][0] == "'=1+1"


@pytest.fixture
def doses(baytree, rng):
    level = rng.normal(size=60)
    doses, flags = np.exp(2 * level).round(3), (level > 0) * 1
    rows = [
        [dose, "" if row % 6 == 0 else flag, grade]
        for row, (dose, flag, grade) in enumerate(zip(doses, flags, np.arange(60) % 4, strict=True))
    ]
    io.write_csv("doses.csv", ["dose", "flag", "grade"], rows)


@pytest.mark.usefixtures("doses")
@pytest.mark.parametrize("command", ["cluster", "cluster --method bhc", "impute --out out.csv"])
def test_the_summary_says_how_each_column_was_treated(baytree, command):
    out = " ".join(baytree(f"{command} doses.csv --weight dose,grade=2").out.split())
    assert "Skewed dose (on a log scale) Two-valued flag (as categories)" in out
    assert "Weights dose 2, grade 2 Note the small whole numbers in 'grade'" in out
    found = baytree(f"{command} doses.csv --json").json()
    assert found["treatments"] == {"dose": "log", "flag": "two-valued", "grade": "numeric"}
    assert "codes for categories" in found["notes"][-1]
    found = baytree(f"{command} doses.csv --transform none --json").json()
    assert found["treatments"] == found["columns"]


@pytest.mark.usefixtures("doses")
def test_draws_go_to_numbered_files(baytree):
    baytree("impute doses.csv --draws 2 --out filled.csv")
    tables = coalescent.fit(io.read_table("doses.csv")).impute(draws=2, rng=0)
    for number, table in enumerate(tables, 1):
        written = np.array(rows_of(f"filled-{number}.csv")[1:], float)
        np.testing.assert_array_equal(written, table.numeric)
