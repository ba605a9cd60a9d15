import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from baytree import InputError, io

COLUMNS = {
    "bird": ["wren", "NA", " swan", "coot"],
    "mass": [9.5, None, 1250.5, 820.0],
    "eggs": [6, 4, None, 7],
    "diet": ["insects", "insects", None, "NA"],
    "flies": [True, None, True, False],
}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
KINDS = {
    "list": lambda: ROWS,
    "array": lambda: np.array(ROWS, object),
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "nullable pandas": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "lazy polars": lambda: pl.LazyFrame(COLUMNS),
    "pyarrow": lambda: pa.table(COLUMNS),
}


def copies(table, path):
    io.save(table, path)
    return table, io.load(path), pickle.loads(pickle.dumps(table))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_read_alike_and_given_back_filled(kind, cells, tmp_path):
    table = io.as_table(data := KINDS[kind]())
    assert list(table.columns.values()) == [
        "label",
        "numeric",
        "numeric",
        "categorical",
        "categorical",
    ]
    assert table.labels == ("wren", "NA", " swan", "coot")
    assert cells(table) == [row[1:] for row in ROWS]
    for copy in copies(table, tmp_path / "table"):
        filled = copy.restore(np.full((4, 2), 3.0), np.zeros((4, 2), int))
        assert type(filled) is (pl.DataFrame if kind == "lazy polars" else type(data))
        assert cells(io.as_table(filled))[1:3] == [
            [3, 4, "insects", False],
            [1250.5, 3, "NA", True],
        ]
    assert cells(io.as_table(data)) == cells(table)


def test_pandas_keeps_its_index_and_types(tmp_path):
    frame = pd.DataFrame(
        {
            "x": np.array([1.5, np.nan, 2.5], np.float32),
            "n": pd.array([1, 2, None], "Int16"),
            7: pd.Categorical([None, "lo", "hi"], ["lo", "hi", "unused"], ordered=True),
            "bin": pd.cut([1, 1, 5], 2),
            "when": pd.date_range("2024-03-30", periods=3, tz="Europe/Paris"),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
        }
    ).set_axis(pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("a", 1)], names=["k", None]))
    table = io.as_table(frame, ignore="month")
    assert table.labels == (("a", 1), ("a", 2), ("a", 1))
    expected = frame.copy()
    expected.iloc[1, 0], expected.iloc[2, 1], expected.iloc[0, 2] = 2.75, 3, "lo"
    frame.iloc[0, 0] = 99  # The table keeps its own copy.
    assert (table.ordered, table.integers) == ((7, "bin"), ("n",))
    same, loaded, unpickled = copies(table, tmp_path / "table")
    pd.testing.assert_frame_equal(same.restore(2.75, 0), expected)
    pd.testing.assert_frame_equal(unpickled.restore(2.75, 0), expected)
    expected[7] = expected[7].cat.remove_categories("unused")
    pd.testing.assert_frame_equal(loaded.restore(2.75, 0), expected.drop(columns=["when", "month"]))


def test_polars_keeps_its_types(tmp_path):
    schema = {"x": pl.Float32, "n": pl.UInt8, "c": pl.Enum(["a"]), "l": pl.List(pl.Int8)}
    frame = pl.DataFrame({"x": [None, 1], "n": [1, None], "c": ["a", None], "l": [[1], []]}, schema)
    expected = frame.with_columns(
        pl.col("x").fill_null(2.75), pl.col("n").fill_null(3), pl.col("c").fill_null("a")
    )
    same, loaded, _ = copies(io.as_table(frame), tmp_path / "table")
    assert_frame_equal(same.restore(2.75, 0), expected)
    assert_frame_equal(loaded.restore(2.75, 0), expected.drop("l"))


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.table])
def test_ordered_categories_keep_their_order(convert):
    stage = pd.Categorical(
        ["severe", "mild", None, "bad"], ["mild", "so-so", "bad", "severe"], True
    )
    data = convert(pd.DataFrame({"stage": stage, "hue": pd.Categorical(list("baba"))}))
    if isinstance(data, pl.DataFrame):
        data = data.cast({"stage": pl.Enum(stage.categories.tolist())})
    table = io.as_table(data)
    assert (table.ordered, table.categories) == (
        ("stage",),
        (("mild", "bad", "severe"), ("a", "b")),
    )
    assert table.codes[:, 0].tolist() == [2, 0, -1, 1]


@given(
    st.lists(st.lists(st.none() | st.integers(0, 3), min_size=3, max_size=3), min_size=2),
    st.booleans(),
)
def test_restore_changes_the_missing_cells_only(rows, categorical):
    array = np.array([[1, 1, 1], *rows], np.float32)
    table = io.as_table(array, categorical=categorical)
    ones = [values.index(1) for values in table.categories]
    filled = table.restore(1.0, np.array(ones, int))
    np.testing.assert_array_equal(filled, np.nan_to_num(array, nan=1), strict=True)


def test_a_numeric_array_is_copied_and_nothing_in_it_is_guessed():
    array = np.arange(40.0).reshape(2, 20).T
    table = io.as_table(array)
    assert (table.numeric_names, table.numeric.flags.c_contiguous) == ((0, 1), True)
    assert not np.shares_memory(array, table.numeric)
    assert io.as_table(table) is table
    assert np.isnan(io.as_table(np.ma.masked_equal(array, 3)).numeric).sum() == 1
    assert io.as_table(array.astype(int).tolist()).numeric_names == (0, 1)


def test_ids_dates_and_free_text_do_not_drive_the_tree(rng):
    frame = pd.DataFrame(
        {
            "n": range(30),
            "name": [f"n{at}" for at in range(30)],
            "code": [f"c{at // 10}{at % 9}" for at in range(30)],
            "userId": rng.integers(5, size=30),
            "day": pd.to_datetime(["2024-01-01", "2024-01-02"] * 15),
            "remark": [f"it was seen at gate {at}" if at % 5 == 0 else None for at in range(30)],
            "acid": rng.integers(5, size=30),
        }
    )
    table = io.as_table(frame)
    assert (table.numeric_names, table.categorical_names, table.labels[1]) == (("acid",), (), "n1")
    assert len(table.notes) == 3
    forced = io.as_table(frame, numeric="n", categorical=["userId"], label=False)
    assert (forced.numeric_names, forced.categorical_names) == (("n", "acid"), ("userId",))
    assert forced.labels[1] == 1


def test_labels_keep_their_types():
    frame = pd.DataFrame({"key": [2**62 + 1, 2**62], "x": [0.5, 1.5]}, index=[7, 3])
    assert io.as_table(frame, label="key").labels == (2**62 + 1, 2**62)
    assert io.as_table(frame).labels == (7, 3)
    assert io.as_table([[1, 0.5], ["b", 1.5]], label=0).labels == (1, "b")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.array([[1, 2], [3, -np.inf]]), {}, "row 1, column 1: the cell is infinite"),
        (pd.DataFrame({"x": [1, np.inf]}), {"categorical": True}, "row 1, column 'x'"),
        (np.ones((1, 3)), {}, "only one row"),
        ([], {}, "no rows"),
        (np.ones(3), {}, "reshape"),
        ([[1, 2], [3]], {}, "row 1 has 1 cells"),
        (np.ones((2, 2), complex), {}, "real numbers"),
        ("birds.csv", {}, "read_table"),
        (pd.DataFrame(COLUMNS), {"ignore": ["size"]}, "no column 'size'"),
        (pd.DataFrame([[1, 2]] * 2, columns=["a", "a"]), {}, "called 'a'"),
        (pd.DataFrame({"x": ["1.5", "2", "oops"]}), {}, r"row 2.*'oops'.*categorical=\['x'\]"),
        (pd.DataFrame({"name": ["a", "b"]}), {}, "no column is left"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(InputError, match=message):
        io.as_table(data, **options)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_new_rows(make, cells):
    fitted = io.as_table(pd.DataFrame(COLUMNS))
    rows = {"flies": [None, None], "diet": ["fish", None], "eggs": [1, 2], "mass": [None, 2.5]}
    new = fitted.encode(make(rows))
    assert cells(new) == [[None, 1, None, None], [2.5, 2, None, None]]
    assert "'fish'" in new.notes[0]
    expected = rows | {"flies": [True, True], "diet": ["fish", "insects"], "mass": [8, 2.5]}
    assert pa.table(new.restore(8, 1)).to_pydict() == expected
    with pytest.raises(InputError, match="have 'wing' besides"):
        fitted.encode(make(rows | {"wing": [1, 2]}))


def test_new_rows_without_names(cells):
    fitted = io.as_table(pd.DataFrame(COLUMNS))
    for row in ROWS[0], ROWS[0][1:]:
        assert cells(fitted.encode(row)) == [ROWS[0][1:]]
    assert cells(fitted.encode(io.as_table(pd.DataFrame(COLUMNS)[:2]))) == cells(fitted)[:2]
    with pytest.raises(InputError, match="have 2 columns"):
        fitted.encode(np.ones((3, 2)))


@pytest.mark.parametrize(
    "convert",
    [lambda arrow: arrow, pl.from_arrow, lambda arrow: arrow.to_pandas(types_mapper=pd.ArrowDtype)],
)
def test_fills_are_the_nearest_that_a_column_can_hold(convert):
    arrow = pa.table(
        {
            "count": pa.array([1, None], pa.uint8()),
            "small": pa.array([1, None], pa.int8()),
            "price": [Decimal("1.25"), None],
        }
    )
    filled = pa.table(io.as_table(convert(arrow)).restore([[-3.2, 140.0, 2.678]], 0))
    assert filled.schema.types == arrow.schema.types
    assert filled.to_pylist()[1] == {"count": 0, "small": 127, "price": Decimal("2.68")}
