"""Speed targets of the readers."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from baytree import coalescent, io
from benchmarks.harness import best_times, case, duration, peak_memory, row, shared_path, within


def frame_of(kind, rows, width=20):
    """A seeded polars frame of "real", "integer", "word" or "mixed" columns."""
    import polars

    rng = np.random.default_rng(0)
    words = polars.Series(["north", "south", "east", "west", "centre"])
    makers = {
        "real": lambda: polars.Series(rng.normal(size=rows).round(6)),
        "integer": lambda: polars.Series(rng.poisson(3, rows)),
        "word": lambda: words.gather(rng.integers(5, size=rows)),
    }
    if kind != "mixed":
        return polars.DataFrame({f"x{at}": makers[kind]() for at in range(width)})
    columns = {"name": "sample_" + polars.int_range(rows, eager=True).cast(str)}
    for at in range(width):
        column = makers[["real", "real", "integer", "word"][at % 4]]()
        columns[f"x{at}"] = column.scatter(np.flatnonzero(rng.random(rows) < 0.02), None)
    return polars.DataFrame(columns)


@case
def genome():
    path = shared_path("data", "sequences", "NC_008253.fna.gz")
    ours, theirs = best_times(
        lambda: io.read_sequences(path),
        lambda: subprocess.run(["gzip", "-dc", path], stdout=subprocess.DEVNULL, check=True),
    )
    yield within("Read the gzipped E. coli genome", ours, "gzip -dc", theirs, 2)


@case
def large_tables():
    with tempfile.TemporaryDirectory() as folder:
        for kind, rows, width, suffix in [
            ("real", 100_000, 20, "csv"),
            ("mixed", 20_000, 20, "csv"),
            ("integer", 20_000, 20, "csv"),
            ("word", 5_000, 20, "csv"),
            ("real", 1_000, 2_000, "csv"),
            ("mixed", 20_000, 20, "parquet"),
        ]:
            path = Path(folder, f"table.{suffix}")
            getattr(frame_of(kind, rows, width), f"write_{suffix}")(path)
            fit = partial(coalescent.fit, io.read_table(path), rng=0)
            ours, theirs = best_times(partial(io.read_table, path), fit)
            work = f"Read {rows:,} rows of {width:,} {kind} columns from .{suffix}"
            yield within(work, ours, "the default fit", theirs, 0.2)


@case
def small_reads():
    """The time of a first read in a process that has NumPy, with all that the read imports."""
    examples = Path(__file__).parents[1] / "examples"
    for reader, name in [("read_table", "penguins.csv"), ("read_sequences", "lambda.fasta")]:
        program = (
            "import numpy, time; start = time.perf_counter(); from baytree import io; "
            f"io.{reader}({str(examples / name)!r}); print(time.perf_counter() - start)"
        )
        best = min(
            float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(5)
        )
        yield row(
            f"First read of {name}, with imports", duration(best), "", "", "< 100 ms", best < 0.1
        )


@case
def stream_memory():
    import gzip

    bases = np.random.default_rng(0).choice(np.frombuffer(b"ACGT", np.uint8), (125_000, 81))
    bases[:, -1] = ord("\n")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "genome.fa.gz")
        path.write_bytes(gzip.compress(b">one\n") + 100 * gzip.compress(bases.tobytes(), 1))
        peak = peak_memory(
            "from baytree.io import stream_sequences",
            f"assert sum(map(len, stream_sequences({str(path)!r}))) == 10**9",
        )
    work = "Memory to stream 10^9 gzipped bases in one record"
    yield row(work, f"{peak / 1e6:.0f} MB", "", "", "< 200 MB", peak < 200e6)
