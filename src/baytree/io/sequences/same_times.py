"""Tables that hold a stream each are paired row by row, so their times must agree."""

from contextlib import suppress
from typing import Any

import numpy as np

from baytree._core.arrays import Array
from baytree._core.errors import InputError
from baytree.data.column_names import select
from baytree.io.opening import open_input
from baytree.io.tables.sheet import SheetOptions
from baytree.io.tables.sheet_files import open_sheet
from baytree.io.tables.time_columns import time_columns, timeline


def check_same_times(paths: list[str], options: dict[str, Any]) -> None:
    """With the options of `read_sequences`. Files that have no times pass."""
    timed = [(path, readings) for path in paths if (readings := _times(path, options))]
    for path, readings in timed[1:]:
        if not any(np.array_equal(one, other) for one in timed[0][1] for other in readings):
            raise InputError(
                f"{timed[0][0]} and {path} have different times; join them in one table, or give "
                "--time none to pair their rows as they stand"
            )


def _times(path: str, options: dict[str, Any]) -> list[Array]:
    """In order, under each format that fits."""
    if path == "-" or (time := options.get("time")) is False:
        return []
    settings: Any = {name: options.get(name) for name in SheetOptions.__annotations__}
    with suppress(InputError), open_input(path, options.get("encoding")) as opened:
        sheet = open_sheet(opened, settings)
        named = sheet.columns(select(time, sheet.names, sheet.source, "--time"))
        for group in (
            [named] if named else time_columns([*sheet.used_columns().values()], sheet.source)
        ):
            readings = timeline(group, options.get("time_format"), sheet.source).readings
            return [np.sort(times) for times in readings.values()]
    return []
