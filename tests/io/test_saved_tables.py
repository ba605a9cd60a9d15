"""A saved table holds what the model saw, and is checked on loading."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from baytree import InputError, io

CLINICS = ["the northern clinic", "SECRET clinic of another study", "the southern clinic"]
FRAME = pd.DataFrame(
    {
        "phone": ["SECRET 1", "SECRET 2", "SECRET 3", "SECRET 4"],
        "x": [0.5, 9.0, None, 1.5],
        "clinic": [*CLINICS, CLINICS[0]],
    }
)
KEPT = [0, 2, 3]
CODED = FRAME.astype({"clinic": "category"})
FRAMES = {
    "pandas": lambda: CODED.iloc[KEPT],
    "pandas index": lambda: CODED.set_index("clinic", drop=False).iloc[KEPT],
    "polars": lambda: pl.from_pandas(FRAME)[KEPT],
    "polars categorical": lambda: pl.from_pandas(CODED)[KEPT],
    "polars enum": lambda: pl.from_pandas(FRAME).cast({"clinic": pl.Enum(CLINICS)})[KEPT],
    "pyarrow": lambda: pa.table(CODED).take(KEPT),
    "list": lambda: FRAME.iloc[KEPT].to_numpy().tolist(),
    "array": lambda: FRAME.iloc[KEPT].to_numpy(),
}


def saved_and_loaded(table, path):
    io.save(table, path)
    with zipfile.ZipFile(path) as archive:
        assert not any(b"SECRET" in archive.read(name) for name in archive.namelist())
    return io.load(path)


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_is_saved_without_ignored_columns_or_other_rows(kind, cells, tmp_path):
    table = io.as_table(FRAMES[kind](), ignore=0, label=False)
    loaded = saved_and_loaded(table, tmp_path / "table")
    filled = loaded.encode(loaded.restore(7.0, 0))
    assert cells(filled) == [[0.5, CLINICS[0]], [7, CLINICS[2]], [1.5, CLINICS[0]]]
    assert cells(saved_and_loaded(loaded, tmp_path / "again")) == cells(table)


@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_a_file_is_saved_without_ignored_columns(write, tmp_path):
    write(CODED.iloc[KEPT], path := tmp_path / "data", index=False)
    loaded = saved_and_loaded(io.read_table(path, ignore="phone"), tmp_path / "table")
    io.write_imputed(path, loaded, loaded.restore(7.0, 0))
    assert path.read_text("utf-8").split("\n")[:3:2] == ["x,clinic", f"7,{CLINICS[2]}"]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        (
            "text_table",
            'bird;seen;mass\nwren;2024-01-01;9,5\n"swan\nmute";2024-01-01;2,5\ncoot;2024-01-02;820,0\n',
        ),
        ("parquet_table", "bird,seen,mass\nwren,2024-01-01,9.5\nswan,2024-01-01,2.5\n"),
    ],
)
def test_tables_of_version_1_open_whole(name, written, tmp_path):
    table = io.load(Path(__file__).with_name("version_1") / f"{name}.baytree")
    io.write_imputed(path := tmp_path / "out.csv", table, table.restore(2.5, 0))
    assert path.read_text("utf-8") == written


@pytest.mark.parametrize(
    "change",
    [
        {"labels": (1, 2)},
        {"numeric": np.ones((3, 2))},
        {"numeric": np.full((3, 1), np.inf)},
        {"codes": np.full((3, 1), 2)},
        {"codes": np.full((3, 1), -2)},
        {"categories": ()},
        {"unseen": np.array([3])},
        {"censored": np.array([1])},
        {"censored": np.array([1]), "bounds": np.array([[2.0, 1.0]])},
        {"ordered": ("x",)},
        {"origin": io.Origin("array", np.ones((2, 3)))},
        {"origin": io.Origin("pandas", CODED)},
        {"origin": io.Origin("polars", pl.from_pandas(FRAME))},
    ],
)
def test_a_table_whose_parts_disagree_is_refused(change, tmp_path):
    table = io.as_table(FRAME.iloc[KEPT], label="phone")
    io.save(replace(table, **change), path := tmp_path / "table")
    with pytest.raises(InputError, match="damaged"):
        io.load(path).restore(0.0, 0)
