"""The `baytree` command: thin commands over the public API.

Nothing heavy is imported until a command runs, so that `--help` is quick.
"""

import gc
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence

import cyclopts

import baytree
from baytree._core.text import printable
from baytree.cli import (
    changepoints,
    cluster,
    compare,
    context,
    entropy,
    forecast,
    impute,
    influence,
    predict,
    score,
)

_RENAMED = {"files": "stream", "executor": "scheduler", "n_changes": "changes", "rng": "seed"}
_KEYWORD = re.compile(
    rf"""(?<!\w)'[^']*'  # Quoted text is passed over.
    | (?<![^ ]) (?P<name>alphabet|backoff|beta|bins|concentration|depth|draws|ends|given|lags|level
                        |method|order|period|shuffles|start|strands|trend|{"|".join(_RENAMED)})
      (?: = (?P<value>True|False|'\w+'|\d(?:[\d,.e+-]*\d)?)? (?=[ ,;:]|$) | (?=[ ]must[ ]) )""",
    re.VERBOSE,
)

app = cyclopts.App(
    name="baytree",
    help="Bayesian inference with trees. A FILE may be compressed, and - is standard input.",
    version=baytree.__version__,
    help_format="plaintext",
    default_parameter=cyclopts.Parameter(negative=(), json_dict=False, json_list=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)


def _add_group(order: int, title: str, *commands: Callable[..., None]) -> None:
    group = cyclopts.Group(title, sort_key=order)
    for place, command in enumerate(commands):
        app.command(command, group=group, sort_key=place)


_add_group(
    0,
    "Sequences of symbols",
    context.context,
    predict.predict,
    score.score,
    score.classify,
    entropy.entropy,
    predict.simulate,
    compare.compare,
    influence.influence,
    changepoints.changepoints,
)
_add_group(1, "Real-valued series", forecast.forecast)
_add_group(2, "Tables", cluster.cluster, impute.impute, impute.place)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit code. An error is one line on standard error."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _say(f"warning: {message}")
            app(arguments, print_error=False, exit_on_error=False, verbose=False)
        sys.stdout.flush()
    except cyclopts.CycloptsError as error:
        _say(f"{' '.join(str(error).split())} See --help.")
        return 2
    except BrokenPipeError:  # The reader has all it wants. Keep the flush at exit from failing.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (baytree.InputError, OSError) as error:
        _say(_in_options(str(error), arguments))
        return 1
    except MemoryError:
        _say("there is not enough memory for this input")
        return 1
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    return 0


def _in_options(message: str, arguments: Sequence[str]) -> str:
    """The library's keywords as a command spells them: start='context' is --start context."""

    def option(found: re.Match[str]) -> str:
        name, value = found["name"], (found["value"] or "").strip("'")
        is_typed = any(found[0] in each for each in arguments if not each.startswith("--"))
        if name is None or is_typed or (found[0] == name and found.start()):
            return found[0]  # The user's own text, or a plain word.
        flag = f"--{'no-' * (value == 'False')}{_RENAMED.get(name, name)}"
        return flag if value in ("", "True", "False") else f"{flag} {value}"

    return _KEYWORD.sub(option, message)


def _say(message: str) -> None:
    print(f"baytree: {printable(message)}", file=sys.stderr)


def main() -> None:
    # Importing Numba makes many objects and no garbage: seldom collecting saves a fifth of it.
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
