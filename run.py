"""Run a command in this checkout's own environment, setting that up first.

    python run.py baytree context examples/lambda.fasta
    python run.py test | lint | coverage | bench | verify

Only Python 3.11+ is needed. Everything is installed into .venv at the versions in uv.lock or, where
those have no wheels (as on Intel Macs), at the newest versions that do.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTEST = ["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadgroup"]
LINTERS = [
    ["ruff", "check"],
    ["ruff", "check", "--preview", "--select=PLW1514"],  # Text needs an explicit encoding.
    ["ruff", "format", "--check"],
    ["lint-imports", "--no-logo"],
    ["mypy"],
]

# name -> (dependency groups, commands); further arguments go to the last command
TASKS = {
    "test": (["test"], [PYTEST]),
    "coverage": (["test"], [[*PYTEST, "tests", "--cov=baytree", "--cov-report=term:skip-covered"]]),
    "lint": (["lint"], LINTERS),
    "bench": (["bench", "test"], [["python", "-m", "benchmarks"]]),
    "verify": (["bench", "test"], [["python", "-m", "verification"]]),
}


def install(groups):
    if not any(PROGRAMS.glob("uv*")):
        print("Setting up .venv (once) ...", file=sys.stderr)
        venv.create(ENVIRONMENT, with_pip=True)
        subprocess.run([PROGRAMS / "python", "-m", "pip", "install", "--quiet", "uv"], check=True)
    options = ["--quiet", "--compile-bytecode", "--python", PROGRAMS / "python"]
    options += [f"--group={group}" for group in groups]
    if "bench" not in groups:  # Some peers come only as source.
        options.append("--no-build")
    locked = [PROGRAMS / "uv", "sync", "--frozen", "--inexact", *options]
    if subprocess.run(locked, cwd=ROOT, stderr=subprocess.DEVNULL).returncode:
        newest = [PROGRAMS / "uv", "pip", "install", "--editable=.", *options]
        subprocess.run(newest, cwd=ROOT, check=True)


def main(name, *arguments):
    groups, commands = TASKS.get(name, ([], [[name]]))
    install(groups)
    if name == "coverage":  # Lines inside kernels are seen only when they run as Python.
        os.environ["NUMBA_DISABLE_JIT"] = "1"
    for program, *options in [*commands[:-1], [*commands[-1], *arguments]]:
        subprocess.run(
            [PROGRAMS / program, *options], cwd=ROOT if name in TASKS else None, check=True
        )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
    except KeyboardInterrupt:
        sys.exit(130)
