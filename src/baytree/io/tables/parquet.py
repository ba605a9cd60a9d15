"""Parquet files as columns.

DuckDB is only ever shown a private copy, so no user's path is taken as a pattern or an address.
"""

import os
import tempfile
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import numpy as np

from baytree._core.threads import n_threads
from baytree.data.columns import ROW_NAMES, Column, Source, factorize, object_column, text_column
from baytree.data.origin import Origin

_NUMBER_TYPES = (
    "FLOAT",
    "DOUBLE",
    "DECIMAL",
    "TINYINT",
    "SMALLINT",
    "INTEGER",
    "BIGINT",
    "HUGEINT",
)
_FEW = 2**14


@contextmanager
def _database(content: bytes) -> Iterator[tuple[Any, str]]:
    """A connection, and the path of a file of `content` as SQL."""
    with tempfile.TemporaryDirectory(prefix="baytree-") as folder:
        path = os.path.join(folder, "table")
        with open(path, "wb") as file:
            file.write(content)
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": folder,
            "threads": n_threads(),
        }
        try:
            with duckdb.connect(config=settings) as database:
                database.execute("SET enable_progress_bar = false")
                yield database, "'" + path.replace("'", "''") + "'"
        except RuntimeError as error:
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise


def _fetch(
    database: Any, scan: str, names: Sequence[Hashable], wanted: list[int], numeric: Collection[int]
) -> list[Column]:
    """Read `scan`, whose columns are c0, c1, ..., as numbers or as text."""
    typed = [f"c{at}::{'DOUBLE' if at in numeric else 'VARCHAR'} AS c{at}" for at in wanted]
    query = f"SELECT {', '.join(typed)} FROM {scan}"
    values: dict[int, list[str]] = {}
    if texts := [at for at in wanted if at not in numeric]:
        database.execute(f"CREATE TABLE cells AS {query}")
        values = _few_values(database, texts)
        coded = [f"enum_code(c{at}::t{at}) AS c{at}" if at in values else f"c{at}" for at in wanted]
        query = f"SELECT {', '.join(coded)} FROM cells"
    arrays = database.execute(query).fetchnumpy()
    columns = []
    for at in wanted:
        cells = arrays.pop(f"c{at}")
        if at in numeric:
            columns.append(Column(names[at], "real", _filled(cells, np.nan)))
        elif at in values:
            columns.append(text_column(names[at], values[at], _filled(cells.astype(np.int32), -1)))
        else:
            columns.append(text_column(names[at], *factorize(_filled(cells, "").tolist())))
    return columns


def _few_values(database: Any, positions: list[int]) -> dict[int, list[str]]:
    """Give each repetitive column an enum type, which spares a Python string for every cell."""
    counts = ", ".join(f"approx_count_distinct(c{at})" for at in positions)
    distinct = database.execute(f"SELECT {counts} FROM (FROM cells LIMIT {_FEW})").fetchone()
    values = {}
    for at, count in zip(positions, distinct, strict=True):
        if 0 < count < _FEW // 2:
            database.execute(
                f"CREATE TYPE t{at} AS ENUM "
                f"(SELECT DISTINCT c{at} FROM cells WHERE c{at} IS NOT NULL)"
            )
            values[at] = database.execute(f"SELECT enum_range(NULL::t{at})").fetchone()[0]
    return values


def _filled(cells: Any, null: object) -> Any:
    return cells.filled(null) if hasattr(cells, "mask") else cells


class Parquet:
    """The table in a Parquet file. It has the attributes of `Delimited`."""

    has_header = True

    def __init__(self, data: bytes, name: str, missing: frozenset[str]) -> None:
        self._data = data
        self.source = Source(name, missing=missing)
        self.notes = ["Parquet"]
        with self._open() as (database, path):
            schema = database.execute(f"DESCRIBE FROM read_parquet({path})").fetchall()
            (rows,) = database.execute(f"SELECT count(*) FROM read_parquet({path})").fetchone()
        self.source.check_size(rows, len(schema))
        self.names: list[Hashable] = [
            ROW_NAMES if column[0] == "__index_level_0__" else column[0] for column in schema
        ]
        self._types = [column[1] for column in schema]
        self.origin = Origin("file", {"parquet": data}, tuple(self.names))

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, str]]:
        try:
            with _database(self._data) as opened:
                yield opened
        except duckdb.Error as error:
            raise self.source.error("this Parquet file is cut short or damaged") from error

    def is_unnamed(self, position: int) -> bool:
        return False

    def columns(self, wanted: list[int], as_text: Collection[int] = ()) -> list[Column]:
        nested = {
            at for at in wanted if self._types[at].endswith("]") or "STRUCT" in self._types[at]
        }
        numeric = {
            at
            for at in set(wanted) - nested - set(as_text)
            if self._types[at].removeprefix("U").startswith(_NUMBER_TYPES)
        }
        aliases = ", ".join(f"c{at}" for at in range(len(self.names)))
        with self._open() as (database, path):
            scan = f"read_parquet({path}) AS file({aliases})"
            columns = _fetch(database, scan, self.names, wanted, numeric)
        return [
            object_column(column.name, [[]] * len(column))
            if at in nested - set(as_text)
            else column
            for at, column in zip(wanted, columns, strict=True)
        ]
