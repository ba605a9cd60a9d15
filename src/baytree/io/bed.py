"""Change points as tracks for a genome browser, in each record's own coordinates.

BED and bedGraph count from 0 and leave out the end, as Python does.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from baytree._core.errors import InputError, whole_number
from baytree._core.slicing import slices
from baytree.io.output import Path, whole_file

if TYPE_CHECKING:
    from baytree.context import ChangePoints

_LINES_PER_WRITE = 1 << 14


def write_bed(path: Path, found: "ChangePoints", *, inputs: Iterable[Path] = ()) -> None:
    """Write a line for each segment: its record, start, stop and source.

    Examples
    --------
    >>> from pathlib import Path
    >>> from baytree import context
    >>> found = context.changepoints(sequences={"chr1": "a" * 30 + "b" * 20}, n_changes=1)
    >>> write_bed("parts.bed", found)
    >>> Path("parts.bed").read_text(encoding="utf-8").split()
    ['chr1', '0', '30', 'source_0', 'chr1', '30', '50', 'source_1']
    """
    names = track_names(found.records, len(found.record_bounds) - 1)
    with whole_file(path, inputs=inputs) as file:
        for (record, start, stop), source in zip(found.spans.tolist(), found.sources, strict=True):
            file.write(f"{names[record]}\t{start}\t{stop}\tsource_{source}\n".encode())


def write_bedgraph(
    path: Path, found: "ChangePoints", *, window: int = 100, inputs: Iterable[Path] = ()
) -> None:
    """Write the mean surprise, in nats, of each `window` symbols of each record.

    Gaps are left out of a mean, and a window that holds nothing else has no line.
    """
    window = min(whole_number("window", window, least=1), found.length)
    names, ends = track_names(found.records, len(found.record_bounds) - 1), found.record_bounds
    n_windows = -(-np.diff(ends) // window)
    records = np.arange(len(names)).repeat(n_windows)
    starts = window * (np.arange(len(records)) - (n_windows.cumsum() - n_windows)[records])
    stops = np.minimum(starts + window, np.diff(ends)[records])
    surprise = found.surprise()
    counts = np.add.reduceat(~np.isnan(surprise), starts + ends[records], dtype=np.int64)
    sums = np.add.reduceat(np.nan_to_num(surprise), starts + ends[records])
    columns = [column[counts > 0] for column in (records, starts, stops, sums / counts.clip(1))]
    with whole_file(path, inputs=inputs) as file:
        for part in slices(len(columns[0]), budget=_LINES_PER_WRITE):
            rows = zip(*(column[part].tolist() for column in columns), strict=True)
            lines = (
                f"{names[at]}\t{start}\t{stop}\t{mean:.5g}\n" for at, start, stop, mean in rows
            )
            file.write("".join(lines).encode())


def track_names(records: Sequence[str], count: int) -> list[str]:
    """The records' names, percent-encoded wherever they would be read as more than a name."""
    if not records:
        return ["sequence"] if count == 1 else [f"sequence_{at + 1}" for at in range(count)]
    unsafe = re.compile(
        r"""^(?:[#=+@"-]|[tb](?=(?:rack|rowser)\Z))|[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]"""
    )
    names = [unsafe.sub(_escaped, name) or f"sequence_{at + 1}" for at, name in enumerate(records)]
    [(name, uses)] = Counter(names).most_common(1)
    if uses > 1:
        raise InputError(f"{uses:,} records are named {name!r:.60}; a track needs each to differ")
    return names


def _escaped(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogatepass"))
