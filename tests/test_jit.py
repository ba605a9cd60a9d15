import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import baytree

pytestmark = pytest.mark.compiled

INNER = "from baytree._core.jit import kernel\n\n@kernel\ndef inner():\n    return {}\n"
OUTER = """from baytree._core.jit import kernel
from baytree.inner import (
    inner,
)

@kernel
def outer():
    return inner()
"""


def test_the_cache_follows_kernels_in_other_files(tmp_path):
    (package := tmp_path / "baytree").mkdir()
    shutil.copytree(Path(baytree.__file__).parent / "_core", package / "_core")
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(OUTER, "utf-8")

    def run_with(value):
        (package / "inner.py").write_text(INNER.format(value), "utf-8")
        command = [sys.executable, "-B", "-c", "from baytree.outer import outer; print(outer())"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return int(done.stdout), "compiling" in done.stderr

    assert [run_with(value) for value in (1, 1, 2)] == [(1, True), (1, False), (2, True)]


def test_a_neighbour_can_compile_functions_that_have_no_module():
    program = """
import numba, baytree.bp.sum_product
from numba.experimental import jitclass

exec("def twice(x): return 2 * x", generated := {})
assert generated["twice"].__module__ is None

@jitclass([("x", numba.int64)])
class Box:
    def __init__(self, x):
        self.x = x

print(numba.njit(generated["twice"])(Box(21).x))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert (int(done.stdout), done.stderr) == (42, b"")


def test_a_kernel_stays_exact_when_a_vectorised_caller_is_compiled_first(tmp_path):
    program = """
import numba
from baytree._core.exp import fast_exp

print(numba.njit(lambda x: fast_exp(x), fastmath={"reassoc"})(-0.1), fast_exp(-0.1))
"""
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", program], env=fresh)
    assert list(map(float, printed.split())) == pytest.approx([math.exp(-0.1)] * 2)
