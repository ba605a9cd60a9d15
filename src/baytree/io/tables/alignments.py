"""Aligned FASTA as a table with a categorical column for each site."""

from collections.abc import Hashable
from itertools import compress

import numpy as np

from baytree.data.column_names import ColumnNames, select
from baytree.data.columns import Source, factorize
from baytree.data.symbols import GAP
from baytree.data.table import MISSING, Table
from baytree.io.opening import Input
from baytree.io.sequences.sequence_files import read_records


def read_alignment(opened: Input, ignore: ColumnNames) -> Table:
    """Sites are named from "1". Alignment gaps and ambiguity codes are missing cells."""
    records = read_records(opened, "auto", None)
    source = Source(opened.name)
    lengths = np.diff(records.bounds)
    if odd := int(np.argmax(lengths != lengths[0])):
        raise source.error(
            f"the records are not aligned: {records.names[0]!r} has {lengths[0]:,} letters and "
            f"{records.names[odd]!r} has {lengths[odd]:,}"
        )
    source.check_size(len(records), int(lengths[0]))
    letters = records.codes.reshape(len(records), -1)
    sites = list(map(str, range(1, letters.shape[1] + 1)))
    present = np.stack([(letters == code).any(axis=0) for code in range(len(records.alphabet))], 1)
    present[:, [symbol in ("-", "?") for symbol in records.alphabet]] = False
    used = present.sum(axis=1) > 0
    used[select(ignore, sites, source, "--ignore")] = False
    if not used.any():
        raise source.error("no site is left to use")
    present = present[used]
    # A site's categories are the letters found there. The last column serves gaps.
    rank = np.full((len(present), present.shape[1] + 1), MISSING, np.int32)
    rank[:, :GAP] = np.where(present, present.cumsum(axis=1) - 1, MISSING)
    codes = np.ascontiguousarray(rank[np.arange(len(rank)), letters[:, used]])
    patterns, pattern_at = factorize(present.view(f"S{present.shape[1]}").ravel().tolist())
    categories = [tuple(compress(records.alphabet, pattern)) for pattern in patterns]
    columns: dict[Hashable, str] = {"name": "label"}
    columns.update(zip(sites, np.where(used, "categorical", "ignored").tolist(), strict=True))
    return Table(
        np.empty((len(records), 0)),
        codes,
        tuple(map(categories.__getitem__, pattern_at.tolist())),
        columns,
        records.names,
        (
            f"aligned FASTA of {len(sites):,} sites",
            f"{np.count_nonzero(codes == MISSING):,} gaps and ambiguous letters are missing",
        ),
    )
