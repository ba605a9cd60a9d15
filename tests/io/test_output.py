import csv
import gzip
import os
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baytree import InputError, io


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as handle:
        return list(csv.reader(handle))


@given(st.text())
def test_printable_text_has_no_control_character(text):
    shown = io.printable(text)
    assert not {"Cc", "Zl", "Zp"} & set(map(unicodedata.category, shown))
    assert shown == text or not text.isprintable()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("old", "utf-8")

    def rows():
        yield from [["cell"]] * 5000
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        io.write_csv(path, None, rows())
    assert (path.read_text("utf-8"), os.listdir(tmp_path)) == ("old", ["out.csv"])


def test_links_and_permissions_survive(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    io.write_text(link, "new")
    assert (real.read_text("utf-8"), real.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )


def test_an_input_is_never_overwritten(tmp_path, monkeypatch):
    (data := tmp_path / "data").write_text("precious", "utf-8")
    (tmp_path / "soft").symlink_to(data)
    (tmp_path / "hard").hardlink_to(data)
    with open(data, encoding="utf-8") as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        for name, source in [("data", data), ("soft", data), ("hard", data), ("data", "-")]:
            with pytest.raises(InputError, match="is an input"):
                io.write_text(tmp_path / name, "", inputs=[source])
    assert data.read_text("utf-8") == "precious"


def test_other_destinations(tmp_path, capsys):
    io.write_text("-", "é")
    assert capsys.readouterr().out == "é"
    io.write_csv(path := tmp_path / "out.tsv.gz", ["a", "b"], [[1, None]])
    assert gzip.decompress(path.read_bytes()) == b"a\tb\n1\t\n"
    for path, message in [(tmp_path, "name of a file"), (tmp_path / "no" / "x", "no folder")]:
        with pytest.raises(InputError, match=message):
            io.check_output(path)


def test_formulas_are_made_inert_and_numbers_are_not(file):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "-1-cmd|x"]
    harmless = ["-2.5", "+3", "-1e-05", "-2,5", "-", "a=b"]
    io.write_csv(path := file(""), formulas, [harmless])
    assert read_rows(path) == [["'" + cell for cell in formulas], harmless]


@given(st.lists(st.text('=+-@a1 ,"\r\n\té', min_size=1), min_size=2, max_size=6))
def test_any_labels_are_written_as_text(file, labels):
    table = io.as_table([[label, 0.5] for label in labels], label=0)
    io.write_clusters(path := file(""), table, range(len(labels)))
    _, *rows = read_rows(path)
    for at, (label, (cell, cluster)) in enumerate(zip(labels, rows, strict=True)):
        assert (cell.removeprefix("'"), cluster) == (label, str(at))
        assert not cell.lstrip().startswith(("=", "@"))
        assert not (cell.startswith(("+", "-")) and "a" in cell)


def test_an_imputed_file_keeps_what_was_observed(file):
    header = ",day,x,hue\n"
    text = "A title\n" + header + "=a,1/2/2020,1.50,red\n\nNA,1/2/2020,?,red\n007,,-2e0,NA\n"
    table = io.read_table(file(text))
    io.write_imputed(path := file(""), table, table.restore(0.125, 0))
    assert (
        path.read_text("utf-8")
        == header + "'=a,1/2/2020,1.50,red\nNA,1/2/2020,0.125,red\n007,,-2e0,red\n"
    )


@given(
    st.lists(
        st.tuples(st.sampled_from(["1.0", "-03.5", "", "NA"]), st.sampled_from(["a", "", "?"]))
    )
)
def test_any_imputed_file_differs_in_its_gaps_only(file, rows):
    rows = [["2.50", "b", "k"], *([x, word, "k"] for x, word in rows), ["1", "b", "k"]]
    table = io.read_table(file("x,word,kept\n" + "\n".join(map(",".join, rows))))
    io.write_imputed(path := file(""), table, table.restore(9.5, table.categories[0].index("b")))
    expected = [["9.5" if x in "NA" else x, "b" if word in "?" else word, k] for x, word, k in rows]
    assert read_rows(path)[1:] == expected


def test_an_imputed_alignment(file):
    table = io.read_table(file(">a\nAC-\n>b\nNT-\n"))
    io.write_imputed(path := file(""), table, table.restore(0, 0))
    assert path.read_text("utf-8") == "name,1,2,3\na,A,C,\nb,A,T,\n"
