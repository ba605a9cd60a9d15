"""Context trees from gzipped FASTA in bounded memory. The files take 300 MB of scratch space."""

import tempfile
import time
import zlib
from pathlib import Path

import numpy as np

from benchmarks.harness import case, duration, peak_memory, row


def write_genome(path, n, record=10**7):
    """Uniform bases, which fill the most contexts, in lines of 80."""
    rng, letters = np.random.default_rng(0), bytes(b"ACGT"[byte % 4] for byte in range(256))
    packer = zlib.compressobj(1, wbits=31, strategy=zlib.Z_HUFFMAN_ONLY)
    with open(path, "wb") as file:
        for number in range(max(n // record, 1)):
            lines = bytearray(rng.bytes(min(n, record) // 80 * 81).translate(letters))
            lines[80::81] = b"\n" * (len(lines) // 81)
            file.write(packer.compress(b">%d\n" % number + lines))
        file.write(packer.flush())


def streamed(n, depth, gigabytes):
    with tempfile.TemporaryDirectory() as folder:
        small, large, clock = (str(Path(folder, name)) for name in ("a.fa.gz", "b.fa.gz", "clock"))
        write_genome(small, 8000)
        write_genome(large, n)
        setup = (
            "import time; from baytree import context\n"
            f"for depth in (2, 32): context.fit(files={small!r}, depth=depth).map_tree"
        )
        job = (
            f"started = time.perf_counter(); post = context.fit(files={large!r}, depth={depth})\n"
            f"assert post.n_observations == {n} and len(post.top(5)) == 5\n"
            f"pathlib.Path({clock!r}).write_text(str(time.perf_counter() - started))"
        )
        used, taken = peak_memory(setup, job) / 1e9, float(Path(clock).read_text(encoding="utf-8"))
    work = f"{n:.0e} bases at D={depth} from gzipped FASTA"
    # The interpreter and Numba take under 0.2 GB more.
    return row(
        work, duration(taken), "", f"{used:.2f} GB", f"< {gigabytes} GB", used + 0.2 < gigabytes
    )


@case
def by_table():
    yield streamed(10**9, 12, 2)


@case
def by_text():
    yield streamed(10**8, 32, 4)


@case
def rates():
    """The steps that the projection in docs/scaling.md is built from, on one core."""
    from baytree.context.model import Settings
    from baytree.context.sharded import tasks

    n = 10**8
    with tempfile.TemporaryDirectory() as folder:
        write_genome(path := Path(folder, "genome.fa.gz"), n)
        source = tasks.open_file(None, path)
        plan = tasks.Plan(
            [source], source.alphabet, Settings(4, 32, -np.log(8), 0.5, "marker"), 2, 1000
        )
        for work, job in {
            "Read and count windows, D=12": lambda: tasks.count_table(12, 0, plan).nbytes,
            "Read and select no prefix, D=32": lambda: len(tasks.stumps_from_text(plan, (0, 0))),
            "Read, and fit 1 prefix in 16, D=32": lambda: sum(
                column.nbytes for column in tasks.stumps_from_text(plan, (0, 1))[0]
            ),
        }.items():
            times = []
            for _ in range(2):
                started = time.perf_counter()
                size = job()
                times.append(time.perf_counter() - started)
            yield {
                "Task on 10^8 bases": work,
                "Time": duration(min(times)),
                "Result": f"{size:,} B",
            }
