"""Back-off against PPMd on text, and against a Kneser-Ney 4-gram on event logs."""

import argparse
import math
from pathlib import Path
from pydoc_data import topics

import numpy as np

from baytree import context, io
from benchmarks.harness import best_times, case, shared_path
from verification.context_scoring import KneserNey


@case
def text():
    """Bits a byte, of all 256. Of these texts, only the first played a part in the design."""
    import pyppmd

    books = (shared_path("data", "sequences", name) for name in ("alice29.txt", "paper1.txt"))
    for path in (*books, Path(argparse.__file__), Path(topics.__file__)):
        data = path.read_bytes()
        jobs = [
            lambda d=data: -context.fit(d, alphabet=range(256), backoff=True).log_evidence,
            *(lambda d=data, o=order: len(pyppmd.compress(d, max_order=o)) for order in (6, 16)),
        ]
        bits = [jobs[0]() / math.log(2), 8 * jobs[1](), 8 * jobs[2]()]
        times = best_times(*jobs, most=3)
        yield {"Text": path.name} | {
            name: f"{size / len(data):.3f} in {1e3 * taken:.1f} ms"
            for name, size, taken in zip(
                ("Back-off", "PPMd 6", "PPMd 16"), bits, times, strict=True
            )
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
