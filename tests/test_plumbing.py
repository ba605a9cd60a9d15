import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import baytree
from baytree import InputError
from baytree._core import progress
from baytree._core.errors import one_of, whole_number
from baytree._core.randomness import generator
from baytree._core.threads import n_threads, parallel_map, spans


@pytest.mark.parametrize("value", [-1, 1.5, "3", None, True, 11])
def test_a_bad_count_is_named(value):
    with pytest.raises(InputError, match="depth"):
        whole_number("depth", value, most=10)


def test_numpy_integers_are_whole_numbers():
    assert whole_number("depth", np.int8(3)) == 3


def test_a_bad_choice_lists_the_good_ones():
    with pytest.raises(InputError, match="'marker', 'context', not 'mark'"):
        one_of("start", "mark", ["marker", "context"])


@pytest.mark.parametrize("seed", [-1, "seven", 0.5])
def test_a_bad_seed_is_an_input_error(seed):
    with pytest.raises(InputError, match="rng"):
        generator(seed)


def test_unknown_names_are_attribute_errors():
    with pytest.raises(AttributeError, match="contexts"):
        _ = baytree.contexts


def test_spans_cover_the_range(monkeypatch):
    monkeypatch.setenv("BAYTREE_NUM_THREADS", "3")
    assert spans(10, smallest=1) == [(0, 3), (3, 6), (6, 10)]
    assert spans(10, smallest=6) == [(0, 10)]


def test_a_bad_thread_count_is_named(monkeypatch):
    monkeypatch.setenv("BAYTREE_NUM_THREADS", "many")
    with pytest.raises(InputError, match="BAYTREE_NUM_THREADS"):
        n_threads()


def test_nested_maps_do_not_wait_on_each_other(monkeypatch):
    monkeypatch.setenv("BAYTREE_NUM_THREADS", "2")
    assert parallel_map(lambda n: sum(parallel_map(abs, range(n))), [3, 4, 5]) == [3, 6, 10]


def test_a_given_executor_does_the_work():
    with ThreadPoolExecutor(1, "theirs") as executor:
        [name] = parallel_map(lambda _: threading.current_thread().name, [0], executor)
    assert name.startswith("theirs")


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_threads_work_after_a_fork(monkeypatch):
    monkeypatch.setenv("BAYTREE_NUM_THREADS", "2")
    parallel_map(abs, range(8))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(parallel_map, (abs, [-1, -2])).get(30) == [1, 2]


def test_progress_calls_a_function():
    calls = []
    with progress.track(lambda *call: calls.append(call), "Sorting") as report:
        report(0.5)
    assert calls == [("Sorting", 0.5)]


@pytest.mark.parametrize(("quiet_seconds", "shown"), [(0, True), (3600, False)])
def test_only_long_work_shows_a_bar(quiet_seconds, shown, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet_seconds)
    with progress.track(True, "Sorting") as report:
        report(0.5)
    printed = capsys.readouterr()
    assert ("Sorting" in printed.err) == shown
    assert printed.out == ""
