import bz2
import csv
import datetime
import gzip
import io as streams
import lzma
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baytree import InputError, io

CLEAN = """bird,mass,eggs,diet
wren,9.5,6,insects
NA,17.25,,insects
swan,1250.5,5,plants
coot,820.0,7,
swift,38.0,2,insects
"""
LINES = CLEAN.splitlines(keepends=True)
HEADER, BODY = LINES[0], "".join(LINES[1:])
ROLES = {"bird": "label", "mass": "numeric", "eggs": "numeric", "diet": "categorical"}
LABELS = ("wren", "NA", "swan", "coot", "swift")
CELLS = [
    [9.5, 6, "insects"],
    [17.25, None, "insects"],
    [1250.5, 5, "plants"],
    [820, 7, None],
    [38, 2, "insects"],
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

FORMS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "double cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "padded quotes": CLEAN.replace(",insects", ', "insects" '),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",,", ",NA,").replace(",\n", ",NA\n").replace(",", "   "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "grouped digits": CLEAN.replace("1250.5", '"1,250.5"'),
    "grouped european digits": EUROPEAN.replace("1250,5", "1.250,5"),
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Birds of the marsh\n\n" + CLEAN,
    "padded titles": "Birds,,,\nExported:,2024,,\n,,,\n" + CLEAN,
    "title with commas": "Birds, by mass, 2024\nSpring\n" + CLEAN,
    "remarks": "# birds\n# mass in g, eggs a year\n" + CLEAN.replace("swan", "# big\nswan"),
    "numpy header": "# " + CLEAN,
    "blank rows": "\n" + CLEAN.replace("swan", "\n,,,\n  \nswan") + ",,,\n\n",
    "footer": CLEAN + ",,,\nSource: a notebook,,,\n",
    "total": CLEAN + "Total,2135.25,20,\n",
    "header again": CLEAN.replace("swan", HEADER + "swan"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "trailing comma below the header": HEADER + BODY.replace("\n", ",\n"),
    "empty first column": "".join("," + line for line in LINES),
    "a leading zero": CLEAN.replace(",7,", ",07,"),
    "units": CLEAN.replace(".5,", ".5 g,").replace(".25,", ".25 g,").replace(".0,", ".0 g,"),
} | {
    f"missing as {word}": CLEAN.replace(",,", f",{word},").replace(",\n", f",{word}\n")
    for word in ["NA", "N/A", "nan", "NULL", "?", "-", ".", "#N/A", " "]
}


@pytest.mark.parametrize("form", FORMS)
def test_every_ordinary_form_gives_the_clean_table(form, file, cells):
    table = io.read_table(file(FORMS[form]))
    assert (table.columns, table.labels, cells(table)) == (ROLES, LABELS, CELLS)


@pytest.mark.parametrize("header", [HEADER.replace("bird", '""'), HEADER.replace("bird,", "")])
def test_r_row_names(header, file, cells):
    table = io.read_table(file(header + BODY))
    assert (table.columns["row names"], table.labels, cells(table)) == ("label", LABELS, CELLS)


def test_row_numbers_from_r_or_pandas_are_no_feature(file, cells):
    numbered = "," + HEADER + "".join(f"{7 * at},{line}" for at, line in enumerate(LINES[1:]))
    table = io.read_table(file(numbered))
    assert (table.columns, cells(table)) == ({"row names": "ignored"} | ROLES, CELLS)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (BODY, "1 2 3 4", 5),
        ("A title\n" + BODY, "1 2 3 4", 5),
        ("1,2,3\n4,5,6\n7,8,9\n", "1 2 3", 3),
        ("0.5,,\n1.5,2,3\n2.5,1,1\n", "1 2 3", 3),
        ("0,1,2\n0.5,0.25,7\n1.5,2,3\n", "0 1 2", 2),
        ("land,2019,2020\nmali,5,6\nchad,7,8\n", "land 2019 2020", 2),
        ("sample,10,20\na,5.5,1\nb,7,3\n", "sample 10 20", 2),
        ("Site:,marsh,,\nk,l,m,n\na,b,c,d\na,b,c,d\n", "k l m n", 2),
        ('"x"\n"a",1.5\n"b",2\n', "row names x", 2),
        ("red,big\nred,small\nblue,big\nblue,big\n", "1 2", 4),
        ("hue,size\nred,small\nblue,big\nblue,big\n", "hue size", 3),
        ("x\n1,5\n2,25\n3,5\n", "x", 3),
        ("x,y\n1,5\n2,25\n3,5\n", "x y", 3),
        ("1,5\n2,25\n3,5\n", "1 2", 3),
        ("town\nNew York\nOslo\nNew York\nLos Angeles\nOslo\n", "town", 5),
        ("full name,x\nAnn Lee,1.5\nBo Li,2\n", "full name x", 2),
        ("x,x,\n1.5,2,5\n3,4,6\n", "x x (2) 3", 2),
    ],
)
def test_header_is_told_from_data(text, names, rows, file):
    table = io.read_table(file(text))
    assert (" ".join(table.columns), len(table)) == (names, rows)


@pytest.mark.parametrize(
    ("text", "message", "settled_by"),
    [
        (
            CLEAN.replace("820.0", "lots"),
            "line 5, column 'mass': 'lots'.*--missing lots",
            {"missing": "lots"},
        ),
        (CLEAN.replace(",7,", ",7+,"), "line 5.*--categorical eggs", {"categorical": "eggs"}),
        ("a;b\n1,234;x\n2,500;x\n", "line 2, column 'a'.*--decimal", {"decimal": ","}),
        ("a;b\n1.234;x\n2.500;x\n", "--decimal", {"decimal": "."}),
        ("oops,2\n3,4\n5,6\n", "--header or --no-header", {"header": True}),
        ("0,1,2\n5,3,9\n4,4,1\n", "--header or --no-header", {"header": True}),
        ("a,b\ncafé,1.5\nx,2\n".encode("cp1252"), r"caf\\xe9.*--encoding", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (CLEAN.encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}),
        (CLEAN.replace("820.0", "inf"), "line 5, column 'mass'.*infinite", {"missing": "inf"}),
        ("a,b\n5%,1\n0.07,2\n6%,3\n", "line 3.*lacks the %", {"ignore": "a"}),
        ("a,b\n5 g,1\n2 kg,2\n6 g,3\n", "line 3.*'2 kg'", {"ignore": "a"}),
    ],
)
def test_a_doubtful_file_names_the_cause_and_the_option(text, message, settled_by, file):
    with pytest.raises(InputError, match=message):
        io.read_table(file(text))
    assert len(io.read_table(file(text), **settled_by)) > 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "no rows"),
        (HEADER, "no rows"),
        (HEADER + LINES[1], "only one row"),
        (CLEAN + "tit,11", "line 7 has 2 cells"),
        (CLEAN.replace("swan", "swan, mute"), "line 4 has 5 cells"),
        (CLEAN.replace("plants", '"plants'), "line 4 has a quote that is not closed"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (bz2.compress(CLEAN.encode())[:-9], "cut short"),
        (lzma.compress(CLEAN.encode())[:40] + bytes(99), "damaged"),
        (CLEAN + "marsh tit", "line 7 has 1 cell"),
        (CLEAN.replace("swan", "#2,3\nswan"), "line 4 has 2 cells"),
        ('<birds>\n<bird name="wren"/>\n</birds>', "is XML"),
        ('[{"a": 1, "b": 2},\n{"a": 2, "b": 2}]', "JSON"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (b"PAR1\0 and no more", "Parquet magic bytes not found"),
        (">a\nACGT\n>b\nACG\n", "'a' has 4 letters and 'b' has 3"),
    ],
)
def test_a_broken_file_is_refused(text, message, file):
    with pytest.raises(InputError, match=message):
        io.read_table(file(text))


def test_paths_are_literal_and_dash_is_standard_input(tmp_path, stdin, cells):
    (tmp_path / "a[1]*.csv").write_text(CLEAN, "utf-8")
    assert cells(io.read_table(tmp_path / "a[1]*.csv")) == CELLS
    with pytest.raises(InputError, match="No such file"):
        io.read_table(tmp_path / "*.csv")
    stdin(gzip.compress(CLEAN.encode()))
    assert cells(io.read_table("-")) == CELLS


def test_ids_dates_and_free_text_are_left_out_with_a_note(file):
    rows = [
        f"{n},{n // 2 + 70},0{n:02}5,2024-01-{n // 3 + 1:02},{20240101 + n // 2},{n % 3}.5,"
        + ("" if n % 3 else f"seen by the gate at {n}")
        for n in range(1, 13)
    ]
    table = io.read_table(file("n,site_id,zip,day,on,x,remark\n" + "\n".join(rows)))
    assert table.numeric_names + table.categorical_names == ("x",)
    assert table.labels[:2] == ("0015", "0025")
    assert table.notes[1:] == (
        "ignored as ids: 'n', 'site_id'",
        "ignored as dates: 'day', 'on'",
        "ignored as free text: 'remark'",
    )


def test_declared_roles(file):
    table = io.read_table(file(CLEAN), label="diet", ignore="bird", categorical="3")
    assert list(table.columns.values()) == ["ignored", "numeric", "categorical", "label"]
    assert table.labels == ("insects", "insects", "plants", "", "insects")
    assert table.categories == (("2", "5", "6", "7"),)
    with pytest.raises(InputError, match="--label: there is no column 'brid'; did you mean 'bird'"):
        io.read_table(file(CLEAN), label="brid")


def test_a_repeated_name_still_labels_its_row(file):
    table = io.read_table(file(CLEAN.replace("coot", "wren").replace("NA", "tit")))
    assert table.labels == ("wren", "tit", "swan", "wren", "swift")


def test_words_that_only_look_missing_or_different(file):
    text = "a,b,c,d\nNone,+,TRUE,é\nNa,-,true,e\u0301\nNone,+,False,o\nNa,-,TRUE,o\n"
    assert io.read_table(file(text)).categories == (
        ("Na", "None"),
        ("+", "-"),
        ("False", "TRUE"),
        ("o", "é"),
    )


def test_workbook(tmp_path, cells):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("birds")
    for row in [["A title"], [], [*ROLES, "seen"]]:
        sheet.append([None, *row])
    for label, row in zip(LABELS, CELLS, strict=True):
        sheet.append([None, label, *row, datetime.date(2024, 1, 31)])
    sheet.merge_cells("E4:E5")
    book.save(path := tmp_path / "birds.xlsx")
    table = io.read_table(path)
    assert (table.columns, table.labels, cells(table)) == (
        ROLES | {"seen": "ignored"},
        LABELS,
        CELLS,
    )
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="--sheet birds"):
        io.read_table(path)
    assert cells(io.read_table(path, sheet=3)) == CELLS


def test_parquet(tmp_path, cells):
    import polars

    frame = polars.read_csv(CLEAN.encode()).with_columns(
        seen=datetime.date(2024, 1, 1), tags=[1, 2]
    )
    frame.write_parquet(path := tmp_path / "it's [a].parquet")
    table = io.read_table(path)
    assert table.columns == ROLES | {"seen": "ignored", "tags": "ignored"}
    assert (table.labels, cells(table)) == (LABELS, CELLS)
    io.write_imputed(out := tmp_path / "out.csv", table, table.restore(9, 1))
    assert out.read_text("utf-8").splitlines()[2] == 'NA,17.25,9,insects,2024-01-01,"[1, 2]"'


def test_alignment(file, cells):
    table = io.read_table(file(">a x\nAC-T\nG\n>b\nagNtG\n>c\nTC-RG\n"))
    assert table.labels == ("a", "b", "c")
    assert table.categorical_names == ("1", "2", "4", "5")
    assert cells(table) == [list("ACTG"), list("AGTG"), ["T", "C", None, "G"]]
    assert cells(io.read_table(file(">d\nTGAAG\n"), like=table)) == [["T", "G", None, "G"]]


def test_new_rows_are_read_like_the_fitted_ones(file, cells, tmp_path):
    fitted = io.read_table(file(CLEAN))
    new = io.read_table(file("diet;eggs;mass\nfish;3;NA\nplants;;2,5\n"), like=fitted)
    assert cells(new) == [[None, 3, None], [2.5, None, "plants"]]
    io.write_imputed(out := tmp_path / "out.csv", new, new.restore([[1.5, 4]], 0))
    assert out.read_text("utf-8") == "diet;eggs;mass\nfish;3;1,5\nplants;4;2,5\n"
    assert cells(io.read_table(file("tit,11,8,plants\n"), like=fitted)) == [[11, 8, "plants"]]
    with pytest.raises(InputError, match="lack 'eggs', 'diet' and have 'size' besides"):
        io.read_table(file("mass,size\n1,2\n"), like=fitted)


WORDS = st.sampled_from(["a b", 'say "hi"', "x,y;z", "two\nlines", "naïve", "#1", "=A1"])
ROWS = st.lists(
    st.tuples(st.floats(-1e30, 1e30), st.none() | st.integers(-99, 99), WORDS),
    min_size=2,
    max_size=4,
)


@given(
    ROWS,
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
    st.integers(0, 1),
)
def test_whatever_a_csv_writer_writes_is_read_back(
    file, cells, rows, delimiter, end, commas, quoting
):
    rows = [(0.25, 1, "a b"), *rows, (0.5, 2, "a b"), (0.5, 3, "a b")]
    text = streams.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=end, quoting=quoting).writerows(
        [("x", "n", "word"), *((repr(x).replace(".", ".,"[commas]), n, w) for x, n, w in rows)]
    )
    assert cells(io.read_table(file(text.getvalue()), categorical="word")) == list(map(list, rows))


@pytest.mark.parametrize(
    "text",
    [
        "1.5\n-2\nNA\n4\n",
        "flow\n1,5\n-2\n\n4\n\n",
        "The river\nflow\n1.5\n-2\nNA\n4\n",
        "flow\r\r\n1.5\r\r\n-2\r\r\nNA\r\r\n4\r\r\n",
        "1.5 -2 NA 4",
        "1.5,-2,,4\n",
        "1,5; -2; NA; 4\n",
        "year,flow\n1990,1.5\n1991,-2\n1992,\n1993,4\n",
        "day;flow\n1.1.2020;1,5\n2.1.2020;-2\n3.1.2020;\n4.1.2020;4\n",
    ],
)
def test_series(text, file):
    np.testing.assert_array_equal(io.read_series(file(text)), [1.5, -2, np.nan, 4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1.5,2\n3,9\n0,4\n", "--column b"),
        ("flow\nabout 3\n1\n2\n", "line 2.*'about 3'"),
        ("flow\n", "no numbers"),
    ],
)
def test_series_refusals(text, message, file):
    with pytest.raises(InputError, match=message):
        io.read_series(file(text))


@given(st.lists(st.floats(allow_infinity=False), min_size=1), st.sampled_from(["\n", "\r\n", " "]))
def test_any_series_is_read_back(file, values, separator):
    values = [0.5, *values]
    np.testing.assert_array_equal(io.read_series(file(separator.join(map(repr, values)))), values)


def test_public_tables(data_dir):
    sonar = io.read_table(data_dir / "tables/sonar.csv")
    assert (sonar.numeric.shape, sonar.categories) == ((208, 60), (("M", "R"),))
    wals = io.read_table(
        data_dir / "tables/wals_2008.csv.gz", categorical="1:142", ignore="genus,family"
    )
    assert (wals.codes.shape, wals.numeric.size) == ((2561, 142), 0)
    assert "nan" in wals.labels
    assert io.read_table(data_dir / "tables/spambase.csv.gz", label="spam").numeric.shape == (
        4601,
        57,
    )
    assert io.read_series(data_dir / "series/nile.csv").values[:2].tolist() == [1120, 1160]


def test_small_reads_import_nothing_heavy(file):
    fasta = file(">a\nACGT\n")
    program = f"""
import sys, numpy
from baytree import io
io.read_table({str(file(CLEAN))!r}), io.read_sequences({str(fasta)!r}), io.as_table(numpy.eye(2))
print(*{{"narwhals", "numba", "pandas", "pyarrow.compute", "scipy"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
