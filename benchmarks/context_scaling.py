"""Context trees from gzipped FASTA, against KMC, which only counts the same 32-mers.

Needs Debian's `kmc` and `ragout-examples`, and 25 GB of scratch space for 10^9 bases.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.harness import SkipCase, case, duration

RAGOUT = Path("/usr/share/doc/ragout/examples")
KMC = ["kmc", "-k32", "-t2", "-m4", "-ci1", "-b", "-fm", "-hp"]

FIT = """
import json, os, re, sys
os.environ["BAYTREE_NUM_THREADS"] = "2"
from baytree import context
post = context.fit(files=sys.argv[1], depth=json.loads(sys.argv[2]))
tree = post.map_tree
found = post.n_observations, post.log_evidence, tree.log_posterior, tree.n_leaves
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status", encoding="utf-8").read())[1]
print(json.dumps([*found, 1024 * int(peak)]))
"""


def random_records(rng):
    """Uniform bases, which fill the most contexts."""
    while True:
        yield rng.integers(4, size=10**7, dtype=np.int8)


def real_records(rng):
    """The 62 million bases of ragout-examples: several strains each of four bacteria.

    Then their reverse complements; then the two again and again, with 1% of bases drawn anew.
    """
    from baytree import io

    if not (paths := sorted(RAGOUT.rglob("*.fasta.gz"))):
        raise SkipCase("ragout-examples is not installed")
    genomes = [each.codes for path in paths for each in io.read_sequences(path)]
    for copy in count():
        for genome in genomes:
            codes = np.where(genome < 0, genome, 3 - genome)[::-1] if copy % 2 else genome.copy()
            changed = rng.integers(len(codes), size=rng.binomial(len(codes), 0.01 * (copy > 1)))
            codes[changed] = rng.integers(4, size=len(changed))
            yield codes


def crowded_records(rng):
    """97% A, so that most contexts share their prefix."""
    for codes in random_records(rng):
        yield codes * (rng.random(len(codes), np.float32) < 0.04)


def write_fasta(path, records, n):
    letters = bytes(np.array(list(b"ACGTN"))[np.minimum(np.arange(256), 4)].tolist())
    packer = zlib.compressobj(1, wbits=31, strategy=zlib.Z_HUFFMAN_ONLY)
    with open(path, "wb") as file:
        for number, codes in enumerate(records(np.random.default_rng(0))):
            text = codes[:n].tobytes().translate(letters)
            lines = b"\n".join(text[start : start + 80] for start in range(0, len(text), 80))
            file.write(packer.compress(b">%d\n%b\n" % (number, lines)))
            if (n := n - len(text)) == 0:
                break
        file.write(packer.flush())


def timed(*command):
    started = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True).stdout
    return time.perf_counter() - started, output


def compared(path, name, depth=31):
    """Each time is of a whole process, start-up and the learning of priors included."""
    ours, output = timed(sys.executable, "-c", FIT, path, str(depth))
    *_, n_leaves, peak = json.loads(output)
    against = ""
    if depth == 31 and shutil.which("kmc"):
        with tempfile.TemporaryDirectory() as folder:
            theirs = timed(*KMC, path, Path(folder, "counts"), folder)[0]
        against = f"{duration(theirs)} ({theirs / ours:.1f}x)"
    return {
        "Bases": f"{name}, D={depth}",
        "baytree": duration(ours),
        "KMC": against,
        "Memory": f"{peak / 1e9:.1f} GB",
        "Leaves": f"{n_leaves:,}",
    }


def rows(records, name, sizes, depth=31):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "genome.fa.gz")
        write_fasta(path, records, 10**7)
        timed(sys.executable, "-c", FIT, path, str(depth))  # Compiles.
        for n in sizes:
            write_fasta(path, records, n)
            yield compared(path, f"{n:.0e} {name}", depth)


@case
def uniform():
    yield from rows(random_records, "random", [10**8, 10**9])


@case
def repetitive():
    yield from rows(real_records, "real, repetitive", [10**8, 10**9])


@case
def crowded():
    yield from rows(crowded_records, "97% A", [10**8])


@case
def by_table():
    yield from rows(random_records, "random", [10**9], depth=12)
