"""The command line as a user meets it: whole processes, from start to exit."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.harness import best_times, case, duration, within

BAYTREE = Path(sys.executable).with_name("baytree")
EXAMPLES = Path(__file__).parents[1] / "examples"
GENOME, PENGUINS = EXAMPLES / "lambda.fasta", EXAMPLES / "penguins.csv"
ONE_KERNEL = (
    "import numba\n\n@numba.njit(cache=True)\ndef kernel(x):\n    return x + 1\n\nkernel(1)\n"
)


def process(*command, **options):
    return partial(subprocess.run, command, check=True, capture_output=True, **options)


@case
def start_up():
    numpy = process(sys.executable, "-c", "import numpy")
    ours, theirs = best_times(process(BAYTREE, "--help"), numpy)
    yield within("`baytree --help`", ours, "importing NumPy", theirs, 3)
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "one_kernel.py")).write_text(ONE_KERNEL, "utf-8")
        fits = {"context": GENOME, "cluster": PENGUINS}
        jobs = [process(BAYTREE, command, file) for command, file in fits.items()]
        theirs, *times = best_times(process(sys.executable, script), *jobs, seconds=3)
    for (command, file), ours in zip(fits.items(), times, strict=True):
        yield within(f"`baytree {command} {file.name}`", ours, "one cached Numba kernel", theirs, 2)


@case
def first_run():
    for command, file in [("context", GENOME), ("cluster", PENGUINS)]:
        with tempfile.TemporaryDirectory() as cache:
            started = time.perf_counter()
            done = process(BAYTREE, command, file, env=os.environ | {"NUMBA_CACHE_DIR": cache})()
            yield {
                "Work": f"`baytree {command} {file.name}`",
                "With an empty cache": duration(time.perf_counter() - started),
                "Kernels compiled": len(list(Path(cache).rglob("*.nbc"))),
                "Says so": "yes" if b"compiling" in done.stderr else "**no**",
            }
