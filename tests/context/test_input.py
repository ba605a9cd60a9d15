"""Bad input, the stated limits, and Ctrl-C."""

import signal
import threading
from pathlib import Path

import numpy as np
import pytest

from baytree import InputError, context
from baytree._core import interrupts
from baytree.context import model


@pytest.mark.parametrize(
    ("sequence", "options", "message"),
    [
        ("", {}, "no symbol to score"),
        ([None, np.nan], {}, "no symbol to score"),
        (None, {"sequences": []}, "no symbol to score"),
        (None, {"sequences": ["", ""], "alphabet": "ab"}, "no symbol to score"),
        (Path("genome.fasta"), {}, "read_sequences"),
        (np.broadcast_to(0, 10**10), {}, "past the limit of 400,000,000.*files="),
        (None, {}, "either one sequence"),
        ("ab", {"sequences": ["ab"]}, "either one sequence"),
        ("abab", {"depth": 4, "start": "context"}, "no symbol is left.*longest run has 4"),
        ("abcab", {"alphabet": "ab"}, "'c' at index 2 is not in the alphabet"),
        (None, {"sequences": ["ab", "bc"], "alphabet": "ab"}, "'c' at index 1 of sequence 1"),
        *(("ab", {"beta": beta}, "beta must lie") for beta in (0, 1, -0.5, np.nan, "half", True)),
        *(("ab", {"concentration": a}, "concentration") for a in (0, np.inf, np.nan, "x", 1e300)),
        *(("ab", {"depth": depth}, "depth must be a whole") for depth in (-1, 2.5, "deep", None)),
        ("ab", {"depth": 10**9}, "past the limit of 30,000"),
        ("ab", {"alphabet": range(10**10)}, "past the limit of 1,048,576"),
        ("ab", {"start": "middle"}, "start must be one of"),
    ],
)
def test_fit_names_what_is_wrong(sequence, options, message):
    with pytest.raises(InputError, match=message):
        context.fit(sequence, **options)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda post: post.top(0), "k must be"),
        (lambda post: post.top(10**9), "past the limit of 10,000"),
        (lambda post: post.sample(10**12), "past the limit"),
        (lambda post: post.simulate(10**12), "past the limit"),
        (lambda post: post.mcmc(10**6, chains=1000), "past the limit"),
        (lambda post: post.mcmc(5, jump=1), "jump must be"),
        (lambda post: post.tree(["a"]), r"no leaf covers the context \('b',\)"),
        (lambda post: post.tree(["a", "a", "b"]), "listed twice"),
        (lambda post: post.tree([]), "at least one leaf"),
        (lambda post: post.tree(["a", "ba", "bb"]), "length 2, but this fit has depth=1"),
        (lambda post: post.predict("abz"), "'z' at index 2.*alphabet="),
        (lambda post: post.log_loss(""), "no symbol to score"),
        (lambda post: post.map_tree.intervals(95), "level must lie"),
        (lambda post: post.update(), "either one sequence"),
    ],
)
def test_questions_name_what_is_wrong(ask, message):
    with pytest.raises(InputError, match=message):
        ask(context.fit("abab", 1))


def test_asking_for_more_trees_than_exist_returns_them_all():
    trees = context.fit("abab", 2).top(100)
    assert len(trees) == 5
    assert sum(tree.posterior for tree in trees) == pytest.approx(1)


def test_nothing_recurses_on_depth():
    posterior = context.fit("a" * 5000 + "b", 4000, beta=0.5)
    leaves = [("a",) * n + ("b",) for n in range(1500)] + [("a",) * 1500]
    assert len(list(posterior.tree(leaves).walk())) == 1501
    assert posterior.memory_length().sum() == pytest.approx(1)


def test_ctrl_c_is_heard_while_a_long_fit_is_still_sorting(monkeypatch):
    is_released = threading.Event()

    def endless_sort(*arguments):
        assert threading.current_thread() is not threading.main_thread()
        signal.raise_signal(signal.SIGINT)
        is_released.wait(30)

    monkeypatch.setattr(model, "index_and_count", endless_sort)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            context.fit("ab" * interrupts.LONG_JOB, 3)
    finally:
        is_released.set()
        signal.signal(signal.SIGINT, handler)
