"""Tables that are stored sideways, in long form, as Parquet, or that are no tables of items."""

import datetime

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from baytree import InputError, io

GENES = "gene,about,s1,s2,s3\nBRCA1,repair,5,0,7\nTP53,guard,1.5,NA,2\n"
LONG = "who,feature,value\nann,age,31\nann,hue,red\nbo,hue,red\nbo,age,40\ncy,age,22\ncy,hue,\n"


def imputed(table, path):
    io.write_imputed(path, table, table.restore(9.5, 0))
    return path.read_text(encoding="utf-8")


def test_transpose(file, cells):
    table = io.read_table(file(GENES), transpose=True)
    assert (table.labels, table.numeric_names) == (("s1", "s2", "s3"), ("BRCA1", "TP53"))
    assert cells(table) == [[5, 1.5], [0, None], [7, 2]]
    assert "'about'" in table.notes[3]
    assert imputed(table, file("")) == "gene,s1,s2,s3\nBRCA1,5,0,7\nTP53,1.5,9.5,2\n"
    table = io.read_table(file(GENES), transpose=True, ignore=["s2", "TP53"])
    assert cells(table) == [[5], [7]]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("s1,s2,gene\n5,0,a\n1,2,b\n", ("a", "b")),
        ("gene,s1,s2\n672,5,0\n7157,1,2\n", ("672", "7157")),
        ("GeneID,s1,s2\n7157,5,0\n672,1,2\n", ("7157", "672")),
        ("s1,s2\n5,0\n1,2\n", ("1", "2")),
    ],
)
def test_transposing_loses_no_sample(text, names, file, cells):
    table = io.read_table(file(text), transpose=True)
    assert (table.numeric_names, cells(table)) == (names, [[5, 1], [0, 2]])


def test_transpose_of_words_and_numbers(file, cells):
    text = "name;a;b;c\nmass;1,5;2;3,25\ndiet;fish;seed;fish\neggs;1;lots;4\n"
    with pytest.raises(InputError, match="row 'b', column 'eggs': 'lots'"):
        io.read_table(file(text), transpose=True)
    table = io.read_table(file(text), transpose=True, missing="lots")
    assert cells(table) == [[1.5, 1, "fish"], [2, None, "seed"], [3.25, 4, "fish"]]


def test_long_form(file, cells):
    with pytest.raises(InputError, match=r"--long who,feature,value.*--long none"):
        io.read_table(file(LONG))
    table = io.read_table(file(LONG), long="who,feature,value")
    assert (table.labels, cells(table)) == (
        ("ann", "bo", "cy"),
        [[31, "red"], [40, "red"], [22, None]],
    )
    assert sorted(imputed(table, file("")).split()) == sorted(f"{LONG.strip()}red".split())
    assert len(io.read_table(file(LONG), long=False, categorical="value")) == 6
    with pytest.raises(InputError, match=r"line \d.*another value for 'bo' and 'age'"):
        io.read_table(file(LONG + "bo,age,41\n"), long=[0, 1, 2])


def test_cldf_needs_no_option(file, cells):
    rows = ["1,fin,81A,2,81A-2", "2,jpn,81A,1,81A-1", "3,jpn,n,17,", "4,cym,81A,?,", "5,cym,n,31,"]
    table = io.read_table(file("\n".join(["ID,Language_ID,Parameter_ID,Value,Code_ID", *rows])))
    assert table.labels == ("fin", "jpn", "cym")
    assert cells(table) == [[None, "2"], [17, "1"], [31, None]]


@pytest.mark.parametrize("form", ["named", "bare", "lower", "strictly lower", "correlations"])
def test_a_distance_matrix_is_refused(form, file, rng):
    points = rng.normal(size=(6, 9))
    matrix = np.corrcoef(points) if form == "correlations" else squareform(pdist(points))
    if "lower" in form:
        matrix[np.triu_indices(6, form == "lower")] = np.nan
    frame = pd.DataFrame(matrix, list("abcdef"), list("abcdef"))
    path = file(frame.to_csv(header=form != "bare", index=form != "bare"))
    with pytest.raises(InputError, match="square distance matrix") as refusal:
        io.read_table(path)
    assert len(io.read_table(path, numeric=str(refusal.value).split()[-1])) == 6


def test_a_distance_matrix_in_memory(rng):
    matrix = squareform(pdist(rng.normal(size=(6, 2))))
    with pytest.raises(InputError, match="numeric=True"):
        io.as_table(matrix)
    for table in (
        io.as_table(matrix, numeric=True),
        io.as_table(matrix + np.eye(6)[::-1] * range(6)),
    ):
        assert table.numeric.shape == (6, 6)


def test_parquet_is_read_as_pandas_meant_it(tmp_path, cells):
    frame = pd.DataFrame(
        {
            "x": np.array([0.1, np.nan, 2.5], np.float32),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
            "wait": pd.to_timedelta([1, 5, 2], "min"),
            "when": pd.date_range("2024-03-30", periods=3, tz="Europe/Paris"),
            "grade": pd.Categorical([3, 1, 3]),
            "stage": pd.Categorical(["lo", "hi", "lo"], ["lo", "mid", "hi"], ordered=True),
        },
        pd.Index([70, 30, 90], name="plot size"),
    )
    frame.to_parquet(path := tmp_path / "frame.parquet")
    table = io.read_table(path)
    assert (table.labels, table.numeric_names, table.ordered) == (
        ("70", "30", "90"),
        ("x",),
        ("stage",),
    )
    assert table.categories == (("1", "3"), ("lo", "hi"))
    assert imputed(table, tmp_path / "out.csv").split("\n")[1].startswith("0.1,2024-01,60.0,")
    assert io.read_table(path, numeric="wait").numeric[:, 1].tolist() == [60, 300, 120]


@pytest.mark.parametrize(
    ("freq", "next_label"), [("Y", "2027"), ("Q", "2024-Q4"), ("M", "2024-04"), ("W", "2024-01-22")]
)
def test_a_parquet_index_of_periods_orders_a_series(freq, next_label, tmp_path):
    periods = pd.period_range("2024-01-01", periods=3, freq=freq)
    pd.DataFrame({"v": [7.0, 2.0, 4.0]}, periods)[::-1].to_parquet(path := tmp_path / "s.parquet")
    series = io.read_series(path)
    assert (series.values.tolist(), series.calendar.labels(3, 4)) == ([7, 2, 4], [next_label])


def test_a_workbooks_durations_are_seconds(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["lap", "start"])
    for seconds, hour in [(205.5, 9), (190, 14), (3700, 9)]:
        book.active.append([seconds / 86_400, datetime.time(hour)])
        book.active.cell(book.active.max_row, 1).number_format = "mm:ss"
    book.save(path := tmp_path / "laps.xlsx")
    table = io.read_table(path)
    assert (table.numeric.tolist(), table.codes.size) == ([[205.5], [190], [3700]], 0)


@pytest.mark.parametrize("blank", [np.nan, 0])
@pytest.mark.parametrize("diagonal", [0, -1])
@pytest.mark.parametrize("side", [np.asarray, np.transpose])
def test_either_triangle_of_distances_is_refused(blank, diagonal, side, file, rng):
    distances = squareform(pdist(rng.normal(size=(6, 2))))
    matrix = side(np.where(np.tri(6, k=diagonal), distances, blank))
    with pytest.raises(InputError, match="distance matrix"):
        io.read_table(file(pd.DataFrame(matrix, list("abcdef"), list("abcdef")).to_csv()))
