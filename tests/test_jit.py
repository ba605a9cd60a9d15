import shutil
import subprocess
import sys
from pathlib import Path

import baytree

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
    (package / "outer.py").write_text(OUTER)

    def run_with(value):
        (package / "inner.py").write_text(INNER.format(value))
        command = [sys.executable, "-B", "-c", "from baytree.outer import outer; print(outer())"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return int(done.stdout), "compiling" in done.stderr

    assert [run_with(value) for value in (1, 1, 2)] == [(1, True), (1, False), (2, True)]
