"""What only a real process shows: pipes, signals and imports."""

import json
import signal
import subprocess
import sys

import pytest

BAYTREE = [sys.executable, "-m", "baytree"]


def imported_by(arguments):
    program = f"import sys, baytree.cli as c; c.run({arguments.split()}); print(*sys.modules)"
    out = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    return set(out.stdout.splitlines()[-1].split())


def test_help_imports_no_numpy():
    assert "numpy" not in imported_by("--help")


@pytest.mark.parametrize("line", ["context song.txt", "cluster birds.csv --report birds.html"])
def test_a_fit_imports_nothing_heavy(line):
    modules = imported_by(line)
    assert "numba" in modules
    assert not modules & {
        "matplotlib",
        "sklearn",
        "pandas",
        "pyarrow.compute",
        "scipy.stats",
        "distributed",
    }


def test_standard_input():
    command = [*BAYTREE, "context", "-", "--json"]
    out = subprocess.run(command, input=b"abababab\r\n", capture_output=True, check=True).stdout
    assert json.loads(out)["n_observations"] == 8


def test_a_closed_pipe_is_silent():
    command = [*BAYTREE, "simulate", "song.txt", "--length", "500000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 141


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_leaves_one_line_and_no_file(folder):
    program = """
import signal, sys, baytree.cli, baytree.cli.entropy
signal.signal(signal.SIGINT, signal.default_int_handler)
def announce(task, share):
    if task.startswith("Estimating"):
        print(flush=True)
baytree.cli.entropy.shows_progress = lambda: announce
baytree.cli.main()
"""
    arguments = ["entropy", "song.txt", "--draws", "1000000", "--save", "out.bt"]
    arguments += ["--start", "context", "--depth", "2"]
    command = [sys.executable, "-c", program, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].endswith(b"baytree: interrupted\n")
    assert process.returncode == 130
    assert not (folder / "out.bt").exists()
