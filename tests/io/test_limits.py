import gzip
import subprocess
import sys

import numpy as np
import pytest

from baytree import InputError, io
from baytree.data import limits


@pytest.mark.parametrize("reader", [io.read_table, io.read_sequences, io.read_series])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_size(reader, pack, file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match=r"bytes in .* past the limit of 1,000"):
        reader(file(pack(b"0\n1\n" * 251)))
    assert len(reader(file(pack(b"0\n1\n" * 250))))


@pytest.mark.parametrize("what", ["rows", "columns", "cells"])
def test_shape(what, file, monkeypatch):
    monkeypatch.setattr(limits, f"MAX_{what.upper()}", 3)
    with pytest.raises(InputError, match=f"{what} are past the limit of 3"):
        io.read_table(file("a,b,c,d\n" + "1,5,3,4\n" * 5))
    with pytest.raises(InputError, match=f"{what} are past the limit of 3"):
        io.as_table(np.eye(4))


def test_saved_size(file, monkeypatch):
    io.save(io.as_table(np.eye(4)), path := file("", ".baytree"))
    monkeypatch.setattr(limits, "MAX_SAVED_BYTES", 100)
    with pytest.raises(InputError, match="past the limit"):
        io.load(path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_huge_files_are_refused_within_a_cap_on_memory(file):
    with open(sparse := file("0" * 2**20), "ab") as handle:
        handle.truncate(2**29 + 1)
    expanding = file(gzip.compress(b"0" * 2**22) * 200)
    program = f"""
import resource
from baytree import InputError, io
from baytree.data import limits
limits.MAX_BYTES = 2**29
read = io.read_sequences
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 2**28
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in {[str(sparse), str(expanding)]}:
    try:
        read(path)
    except InputError as error:
        print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    sparse.unlink()
    assert printed.count("past the limit") == 2
