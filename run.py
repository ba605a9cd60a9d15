"""Run a command in this checkout's own environment, setting that up first.

    python run.py baytree context examples/lambda.fasta
    python run.py test | lint | bench | verify

Only Python 3.11+ is needed. Everything is installed into .venv at the versions in uv.lock.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

# name -> (dependency groups, commands); further arguments go to the last command
TASKS = {
    "test": (["test"], [["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadgroup"]]),
    "lint": (
        ["lint"],
        [["ruff", "check"], ["ruff", "format", "--check"], ["lint-imports"], ["mypy"]],
    ),
    "bench": (["bench", "test"], [["python", "-m", "benchmarks"]]),
    "verify": (["bench", "test"], [["python", "-m", "verification"]]),
}


def install(groups):
    if not any(PROGRAMS.glob("uv*")):
        print("Setting up .venv (once) ...", file=sys.stderr)
        venv.create(ENVIRONMENT, with_pip=True)
        subprocess.run([PROGRAMS / "python", "-m", "pip", "install", "--quiet", "uv"], check=True)
    sync = [PROGRAMS / "uv", "sync", "--quiet", "--frozen", "--inexact", "--compile-bytecode"]
    sync += [f"--group={group}" for group in groups]
    subprocess.run([*sync, "--python", PROGRAMS / "python"], cwd=ROOT, check=True)


def main(name, *arguments):
    groups, commands = TASKS.get(name, ([], [[name]]))
    install(groups)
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
