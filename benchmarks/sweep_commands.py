"""Every command and figure on a file, and on one ten times as large.

Commands run inside this process: `commands.start_up` measures what a process adds. The baseline is
the library's own work on data that is already in memory.
"""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from baytree import coalescent, context
from baytree.cli import run
from baytree.io import read_spikes
from benchmarks.harness import best_times, case, swept

CHAIN = {"1": [0.7, 0.2, 0.1], "2": [0.2, 0.3, 0.5], "00": [0.1, 0.8, 0.1]}
CHAIN |= {"01": [0.4, 0.3, 0.3], "02": [0.2, 0.1, 0.7]}


def symbols(path, n):
    path.write_text(text := context.Chain(CHAIN).simulate(n, rng=5), "utf-8")
    return text


def values(path, n):
    series = np.sin(np.arange(n) / 5) + np.random.default_rng(5).normal(0, 0.3, n)
    np.savetxt(path, series)
    return series


def rows(path, n):
    rng = np.random.default_rng(5)
    cells = rng.normal(size=(n, 6)) + 3 * rng.normal(size=(5, 6))[rng.integers(5, size=n)]
    cells[rng.random(cells.shape) < 0.02] = np.nan
    np.savetxt(path, cells, "%.5f", ",", header="a,b,c,d,e,f", comments="")
    return cells


def streams(path, n):
    """The second repeats the first three steps later, with noise."""
    rng = np.random.default_rng(5)
    first = rng.integers(2, size=n)
    second = np.roll(first, 3) ^ (rng.random(n) < 0.2)
    np.savetxt(path, np.column_stack([first, second]), "%d", ",", header="x,y", comments="")
    return first, second


def spikes(path, n):
    rng = np.random.default_rng(5)
    cells = np.column_stack([rng.integers(3, size=n), rng.exponential(0.02, n).cumsum()])
    np.savetxt(path, cells, ["%d", "%.4f"], ",", header="neuron,time", comments="")
    return path


def reads(path, n):
    bases = np.random.default_rng(5).choice(list("ACGT"), (n, 100), p=[0.3, 0.2, 0.2, 0.3])
    texts = ["".join(row) for row in bases]
    path.write_text("".join(f">r{at}\n{text}\n" for at, text in enumerate(texts)), "utf-8")
    Path(f"{path}.other").write_text(">other\n" + "".join(texts)[::-1].replace("A", "C"), "utf-8")
    return texts


def words(path, n):
    drawn = np.random.default_rng(5).zipf(1.3, n) % 5000
    drawn[1::2] += 7 * (drawn[::2] % 50)
    path.write_text(" ".join(tokens := [f"w{each}" for each in drawn]), "utf-8")
    return tokens


def fit_reads(texts):
    return context.fit(sequences=texts)


def quietly(line):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding="utf-8")):
        assert run(line.split()) == 0


COMMANDS = [
    ("context FILE", symbols, 100_000, "fit", context.fit),
    ("context FILE --report OUT.html", symbols, 100_000, "fit", context.fit),
    ("context FILE --plot OUT.png", symbols, 100_000, "fit", context.fit),
    (
        "predict FILE FILE",
        symbols,
        100_000,
        "fit and surprise",
        lambda s: context.fit(s).surprise(s),
    ),
    ("entropy FILE", symbols, 100_000, "fit and entropy", lambda s: context.fit(s).entropy()),
    ("simulate FILE", symbols, 100_000, "fit", context.fit),
    ("compare FILE FILE", symbols, 100_000, "compare", lambda s: context.compare(s, s, rng=0)),
    ("context FILE --stream", symbols, 100_000, "fit", context.fit),
    ("context FILE --period 3", symbols, 100_000, "fit", partial(context.fit, period=3)),
    ("context FILE", words, 100_000, "fit", context.fit),
    ("context FILE --strands both", reads, 1_000, "fit of one strand", fit_reads),
    ("score FILE FILE", reads, 1_000, "fit", fit_reads),
    ("classify FILE --train FILE FILE.other", reads, 1_000, "fit", fit_reads),
    (
        "context FILE --column y --given x",
        streams,
        100_000,
        "fit",
        lambda pair: context.fit(pair[1], given=pair[0]),
    ),
    (
        "influence FILE --source x --target y",
        streams,
        30_000,
        "directed_information",
        lambda pair: context.directed_information(*pair, rng=0),
    ),
    ("influence FILE --spikes 5ms", spikes, 3_000, "read_spikes", partial(read_spikes, bin=0.005)),
    ("entropy FILE --spikes 5ms", spikes, 3_000, "read_spikes", partial(read_spikes, bin=0.005)),
    ("changepoints FILE", symbols, 3_000, "changepoints", partial(context.changepoints, rng=0)),
    ("forecast FILE", values, 3_000, "autoregress", context.autoregress),
    ("cluster FILE --newick OUT.nwk --csv OUT.csv", rows, 300, "fit", coalescent.fit),
    ("cluster FILE --report OUT.html", rows, 300, "fit", coalescent.fit),
    ("cluster FILE --plot OUT.png", rows, 300, "fit", coalescent.fit),
    ("cluster FILE --support", rows, 20, "sample", coalescent.sample),
    (
        "impute FILE --out OUT.csv",
        rows,
        300,
        "fit and impute",
        lambda r: coalescent.fit(r).impute(),
    ),
    ("place SAVED FILE", rows, 300, "fit", coalescent.fit),
]


@case
def commands():
    with tempfile.TemporaryDirectory() as folder:
        for line, write, size, baseline, library in COMMANDS:
            jobs = []
            for n in (10 * size, size):
                data = write(path := Path(folder, f"{n}.txt"), n)
                if "SAVED" in line:
                    quietly(f"cluster {path} --save {path}.saved")
                filled = line.replace("SAVED", "FILE.saved").replace("FILE", str(path))
                jobs.append(partial(quietly, filled.replace("OUT", f"{folder}/out")))
            tenfold, ours, theirs = best_times(*jobs, partial(library, data), seconds=0.2)
            yield swept(f"`{line}`", f"{size:,} {write.__name__}", ours, tenfold, baseline, theirs)
