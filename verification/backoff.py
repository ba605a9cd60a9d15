"""Back-off against PPMd on text, and against a Kneser-Ney 4-gram on event logs."""

import math
import sysconfig
from pathlib import Path

import numpy as np

from baytree import context, io
from benchmarks.harness import SkipCase, best_times, case, shared_path
from verification.context_scoring import KneserNey

TUNED_ON = {"argparse.py", "GPL-3", "tutor.de.utf-8", "tutor.ru.utf-8"}


def collections():
    """But for the first, these played no part in the design. Vim's are Debian's vim-runtime."""
    yield (
        "alice29, paper1",
        [shared_path("data", "sequences", f"{name}.txt") for name in ("alice29", "paper1")],
    )
    for name, folder, pattern in [
        ("Vim's tutor, in many languages", "/usr/share/vim", "*/tutor/*.utf-8"),
        ("Vim's manual", "/usr/share/vim", "*/doc/*.txt"),
        ("Licences", "/usr/share/common-licenses", "*"),
        ("Python's library", sysconfig.get_path("stdlib"), "*.py"),
        ("NumPy's C headers", np.get_include(), "numpy/*.h"),
    ]:
        paths = {path.resolve() for path in Path(folder).glob(pattern)}
        paths = sorted(p for p in paths if p.stat().st_size > 10_000 and p.name not in TUNED_ON)
        if not paths:
            raise SkipCase(f"{name} is not installed")
        yield name, paths[:: len(paths) // 40 + 1]


def against_ppmd(data):
    """Our code length over all 256 bytes, and our time, as ratios to PPMd's at orders 6 and 16."""
    import pyppmd

    jobs = [
        lambda: -context.fit(data, alphabet=range(256), backoff=True).log_evidence / math.log(256),
        lambda: len(pyppmd.compress(data, max_order=6)),
        lambda: len(pyppmd.compress(data, max_order=16)),
    ]
    (ours, *theirs), times = [job() for job in jobs], best_times(*jobs, most=2)
    return ours / min(theirs), times[0] / times[1], times[0] / times[2]


@case
def text():
    """Medians over the files, with the worst in brackets."""
    for name, paths in collections():
        ratios = np.transpose([against_ppmd(path.read_bytes()) for path in paths])
        size, shallow, deep = ((np.median(each), each.max()) for each in ratios)
        yield {
            "Text": name,
            "Shorter than PPMd": f"{np.sum(ratios[0] <= 1)} of {len(paths)}",
            "Size": "{:.3f} ({:.3f})".format(*size),
            "Time, to order 16": "{:.1f}x ({:.1f}x)".format(*deep),
            "To order 6": "{:.1f}x ({:.1f}x)".format(*shallow),
        }


@case
def next_event():
    """The share of events guessed right in the last third of the cases."""
    for name in ("env_permit", "helpdesk"):
        path = shared_path("data", "sequences", f"{name}.csv.gz")
        log = io.read_sequences(path, column="ActivityID", id="CaseID")
        is_late = np.arange(len(log)) >= len(log) * 2 // 3
        train, test = log.chosen(~is_late), log.chosen(is_late)
        peer = KneserNey([train[case].codes.tolist() for case in range(len(train))])
        cases = (test[case].codes.tolist() for case in range(len(test)))
        grams = [gram for case in cases for gram in list(peer.grams(case))[:-1]]
        guesses = {}
        for past in {past for past, _ in grams}:
            known = {x for start in range(3) for x in peer.counts.get(past[start:], ())} - {"</s>"}
            guesses[past] = min(known or [0], key=lambda x, past=past: peer.surprise(past, x))
        yield {
            "Log": name,
            "Back-off": f"{1 - context.fit(train, backoff=True).zero_one_loss(test):.3f}",
            "Trees": f"{1 - context.fit(train).zero_one_loss(test):.3f}",
            "Kneser-Ney 4-gram": f"{np.mean([guesses[past] == x for past, x in grams]):.3f}",
        }
