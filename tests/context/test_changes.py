"""Change points against every segmentation of short sequences, and against the R package BCT."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import baytree
from baytree import InputError, context
from baytree._core.threads import parallel_map
from baytree.context.changes import fitting, gibbs
from baytree.context.changes.scores import Problem, Scores
from baytree.context.changes.splicing import rescued
from baytree.data.symbols import encode_many
from baytree.io import read_sequences
from tests.oracles.changes import all_segmentations, piecewise_chain, segment_evidence
from tests.oracles.context import chi_square_p_value

SHORT = [0, 0, 0, 1, 1, None, 1, 2, 0, 2]


def marginals(posterior, length):
    counts, changes = np.zeros(max(map(len, posterior)) + 1), np.zeros(length)
    for positions, log_posterior in posterior.items():
        counts[len(positions)] += math.exp(log_posterior)
        changes[list(positions)] += math.exp(log_posterior)
    return counts, changes


@pytest.mark.parametrize("start", ["marker", "context"])
@pytest.mark.parametrize(("m", "depth"), [(2, 0), (2, 6), (3, 2), (12, 2)])
def test_one_change_is_exact(rng, m, depth, start):
    symbols = [*rng.integers(2, size=20).tolist(), None, *[m - 1] * 12, 0, 1]
    options = {"beta": 0.6, "alphabet": range(m), "start": start}
    for given, allowed in [({"max_changes": 1}, [0, 1]), ({"n_changes": 1}, [1])]:
        found = context.changepoints(symbols, depth, **given, **options)
        posterior = all_segmentations(symbols, m, depth, 0.6, allowed, start)
        counts, changes = marginals(posterior, len(symbols))
        assert found.is_exact
        assert found.count_probabilities == pytest.approx(counts, abs=1e-10)
        assert found.probability == pytest.approx(changes, abs=1e-10)
    assert changes[found.positions[0]] == pytest.approx(changes.max())
    [(low, high)] = found.intervals(0.8)
    assert changes[:low].sum() < 0.1 < changes[: low + 1].sum() or low == found.positions[0]
    assert changes[high + 1 :].sum() < 0.1 < changes[high:].sum() or high == found.positions[0]


@pytest.mark.parametrize(
    ("given", "allowed"),
    [({"max_changes": 99}, range(9)), ({"max_changes": 2}, range(3)), ({"n_changes": 3}, [3])],
)
def test_draws_follow_the_posterior_of_every_segmentation(given, allowed):
    found = context.changepoints(SHORT, 2, beta=0.6, draws=1200, rng=0, **given)
    posterior = all_segmentations(SHORT, 3, 2, 0.6, allowed)
    assert chi_square_p_value([tuple(draw) for draw in found.draws[::4]], posterior) > 0.001
    counts, changes = marginals(posterior, len(SHORT))
    slack = 4 * 0.5 / math.sqrt(found.ess)
    assert found.probability == pytest.approx(changes, abs=slack)
    assert found.count_probabilities == pytest.approx(counts, abs=slack)
    best = max(value for key, value in posterior.items() if len(key) == found.n_changes)
    assert posterior[tuple(found.positions)] == pytest.approx(best)


def test_moves_beside_a_change_keep_the_posterior_on_their_own(rng, monkeypatch):
    monkeypatch.setattr(gibbs, "_FINEST_PITCH", 8)
    symbols = [0, 0, 1, 1, 1, 0]
    whole = context.fit(symbols, 1, beta=0.6)
    problem = Problem(whole._text, whole._settings, np.arange(1, 7, dtype=np.int32), 1, 5)
    scores, draws = Scores(problem, [3]), []
    sampler = gibbs._Sampler(scores, gibbs.State(rng, [3], 3.0, None))
    for _ in range(20_000):
        sampler._redraw_beside_a_change()
        draws.append(tuple(scores.bounds[1:-1]))
    posterior = all_segmentations(symbols, 2, 1, 0.6, range(1, 6))
    assert chi_square_p_value(draws[::25], posterior) > 0.001


def test_by_default_each_change_halves_the_prior():
    symbols = "aaaaaaaabbbbabbb"
    uniform = context.changepoints(symbols, 1, max_changes=1).count_probabilities
    halved = context.changepoints(symbols, 1).count_probabilities
    assert halved[1] / halved[0] == pytest.approx(uniform[1] / uniform[0] / 2)


@pytest.mark.parametrize("which", range(4))
@pytest.mark.parametrize("start", ["auto", "context"])
def test_reference(reference, data_dir, which, start):
    case = reference("context")["change_points"]["cases"][which]
    sequence = read_sequences(data_dir / case["file"])
    options = {"depth": case["depth"], "start": start, "rng": 0}
    if "given_one_change" in case:
        found = context.changepoints(sequence, n_changes=1, **options)
        assert found.positions.tolist() == [case["given_one_change"]]
    elif "truth" in case:
        found = context.changepoints(sequence, draws=100, **options)
        assert found.n_changes == 3
        low, high = found.intervals().T
        for positions in (case["truth"], case["r_package_modes"]):
            assert ((low <= positions) & (positions <= high)).all()
    else:
        found = context.changepoints(sequence, draws=20, **options)
        assert found.positions.tolist() == case["conditional_modes_given_four_changes"]


@pytest.mark.parametrize("source", ["chain", "coin", "bytes", "constant"])
def test_no_change_is_found_in_a_steady_chain(rng, source):
    symbols = {
        "chain": piecewise_chain(rng, [3000]),
        "coin": rng.integers(2, size=1000),
        "bytes": rng.integers(256, size=2000),
        "constant": [7] * 1000,
    }[source]
    found = context.changepoints(symbols, draws=60, rng=rng)
    assert found.n_changes == 0
    assert found.bounds.tolist() == [0, len(symbols)]
    assert found.intervals().shape == (0, 2)


def test_a_long_gap_holds_no_changes(rng):
    symbols = np.concatenate(
        [rng.integers(2, size=300), [np.nan] * 5000, rng.integers(4, size=300)]
    )
    found = context.changepoints(symbols, 3, draws=60, rng=rng)
    assert found.n_changes == 1
    assert not found.probability[300:5300].any()
    assert found.probability[np.r_[280:300, 5300:5320]].sum() > 0.9


def test_a_change_across_a_gap_is_at_the_first_symbol_after_it(rng):
    symbols = [*rng.integers(2, size=300), None, None, *rng.integers(2, 4, size=300)]
    found = context.changepoints(symbols, start="context", draws=30, rng=rng)
    assert found.positions.tolist() == [302]
    assert [segment.n_observations for segment in found.segments] == [300 - found.depth] * 2
    evidence = sum(segment.log_evidence for segment in found.segments)
    assert np.nansum(found.surprise()) == pytest.approx(-evidence)


def test_a_short_insert_that_no_single_change_reveals_is_found(rng):
    symbols = rng.integers(4, size=6000)
    symbols[3000:3060] = rng.integers(2, size=60)
    assert context.changepoints(symbols, 3, max_changes=1).n_changes == 0
    for given in ({}, {"n_changes": 2}):
        found = context.changepoints(symbols, 3, draws=40, chains=1, rng=rng, **given)
        assert found.positions == pytest.approx([3000, 3060], abs=15)


def test_a_tight_cluster_of_false_changes_dissolves(rng):
    whole = context.fit(piecewise_chain(rng, [20_000]), 1)
    problem = Problem(whole._text, whole._settings, np.arange(1, 20_001, dtype=np.int32), 0, 99)
    state = gibbs.State(rng, [9000, 9002, 9003, 9005], problem.size, None)
    assert not len(gibbs.run_chain(problem, 1, state).draws[0])


def test_a_chain_in_a_minor_mode_starts_again_from_the_best_of_all_chains(rng):
    whole = context.fit("a" * 200 + "b" * 200 + "c" * 200 + "a" * 200, 0)
    problem = Problem(whole._text, whole._settings, np.arange(1, 801, dtype=np.int32), 0, 99)
    found = [[200, 300], [600], [200, 400, 600]]
    states = [gibbs.State(rng, changes, 100.0, np.zeros(800)) for changes in found]
    partial = [states[0], states[1]._replace(changes=[400, 600])]
    assert [state.changes for state in rescued(problem, partial)] == [[200, 400, 600]] * 2
    assert [state.spacing for state in rescued(problem, states)] == [200, 200, 100]


def test_too_few_changes_go_to_the_clearest_places(rng):
    laws = [[0.5, 0.5], [0.7, 0.3], [0.5, 0.5], [0.02, 0.98], [0.98, 0.02], [0.3, 0.7]]
    symbols = np.concatenate([rng.choice(2, 300, p=law) for law in laws])
    found = context.changepoints(symbols, 0, n_changes=3, draws=40, rng=rng)
    assert found.positions == pytest.approx([900, 1200, 1500], abs=15)


@pytest.fixture(scope="module")
def three_parts():
    return piecewise_chain(np.random.default_rng(1), [700, 700, 700]).tolist()


@pytest.mark.parametrize(("convention", "n_skipped"), [("marker", 0), ("context", 3)])
def test_segments_take_the_symbols_before_them_as_context(three_parts, convention, n_skipped):
    found = context.changepoints(three_parts, 3, beta=0.7, start=convention, draws=30, rng=0)
    assert found.n_changes == 2
    for segment, start, stop in zip(found.segments, found.bounds, found.bounds[1:], strict=False):
        start = max(start, n_skipped)
        evidence = segment_evidence(three_parts, range(start, stop), 4, 3, 0.7)
        assert segment.log_evidence == pytest.approx(evidence)
        assert segment.n_observations == stop - start
        assert found.surprise()[start:stop].sum() == pytest.approx(-evidence)


def test_a_change_among_the_first_or_last_symbols_is_found(rng):
    symbols = [2] * 10 + rng.integers(2, size=300).tolist()
    assert context.changepoints(symbols, draws=50, rng=rng).positions.tolist() == [10]
    assert context.changepoints(symbols[::-1], draws=50, rng=rng).positions.tolist() == [300]


def test_long_memory_is_not_taken_for_a_change(rng):
    found = context.changepoints(("0" * 19 + "1") * 100, draws=20, rng=rng)
    assert found.depth >= 19
    assert found.n_changes == 0


def test_one_seed_gives_one_result_for_any_workers(three_parts, monkeypatch):
    def run(**options):
        found = context.changepoints(three_parts, 2, draws=15, chains=3, rng=5, **options)
        return found.probability.tolist(), [draw.tolist() for draw in found.draws]

    expected = run()
    with ThreadPoolExecutor(3) as executor:
        assert run(executor=executor) == expected
    monkeypatch.setenv("BAYTREE_NUM_THREADS", "1")
    assert run() == expected


def test_chains_run_on_a_cluster(three_parts):
    from distributed import Client, LocalCluster

    options = {"depth": 2, "draws": 10, "rng": 5}
    expected = context.changepoints(three_parts, **options)
    with (
        LocalCluster(1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        found = context.changepoints(three_parts, executor=client.get_executor(), **options)
    assert found.probability.tolist() == expected.probability.tolist()


def test_chains_go_on_until_they_converge_or_say_that_they_did_not(monkeypatch, caplog):
    monkeypatch.setattr(fitting, "_FIRST_DRAWS", (8, 8))
    monkeypatch.setattr(fitting, "_MOST_ROUNDS", 20)
    found = context.changepoints(SHORT, 1, max_changes=3, rng=0)
    assert found.converged
    assert len(found.draws) > 16
    monkeypatch.setattr(fitting, "_MOST_ROUNDS", 2)
    assert "not converged" in repr(context.changepoints(SHORT, 1, max_changes=3, rng=0))
    assert "have not converged" in caplog.text


@pytest.mark.parametrize("options", [{"n_changes": 1}, {"n_changes": 0}, {"draws": 10, "rng": 0}])
def test_saved_and_pickled_results_go_on_as_the_original(three_parts, tmp_path, options):
    found = context.changepoints(three_parts, 3, **options)
    for _ in range(2):  # The second time, the last segment has been updated.
        found.save(tmp_path / "changes.baytree")
        copies = [baytree.load(tmp_path / "changes.baytree"), pickle.loads(pickle.dumps(found))]
        for each in (found, *copies):
            each.segments[-1].update([0, 1, 2])
        for copy in copies:
            assert repr(copy) == repr(found)
            assert copy.intervals().tolist() == found.intervals().tolist()
            assert copy.probability.tolist() == found.probability.tolist()
            assert copy.surprise() == pytest.approx(found.surprise(), nan_ok=True)
            ahead = found.segments[-1].forecast([3, 3])
            assert copy.segments[-1].forecast([3, 3]) == pytest.approx(ahead)


def test_an_interrupt_stops_every_chain(three_parts):
    reports = []

    def interrupt_once(task, share):
        reports.append(share)
        if sum(each > 0 for each in reports) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        context.changepoints(three_parts, 2, draws=20_000, progress=interrupt_once)
    parallel_map(abs, range(8))  # The pool is free again.
    assert max(reports) < 0.5


@pytest.mark.parametrize("symbols", ["a", "ab", "aab"])
def test_tiny_sequences(symbols):
    found = context.changepoints(symbols, max_changes=5, draws=20, rng=0)
    assert found.max_changes == len(symbols) - 1
    assert found.count_probabilities.sum() == pytest.approx(1)
    assert sum(segment.n_observations for segment in found.segments) == len(symbols)


@pytest.mark.parametrize(
    ("sequence", "options", "message"),
    [
        ("", {}, "no symbol to score"),
        (encode_many(["ab", "ba"]), {}, "one sequence at a time"),
        ([0.1, 0.25, 0.7, 0.3], {}, "bin real numbers"),
        ("abab", {"n_changes": 4}, "more than the 4 symbols"),
        ("abab", {"n_changes": -1}, "n_changes must be"),
        ("abab", {"n_changes": 1, "max_changes": 2}, "not both"),
        ("abab", {"max_changes": 10**9}, "past the limit"),
        ("abab", {"draws": 10**9}, "past the limit"),
        ("abab", {"chains": 0}, "chains must be"),
        ("abab", {"depth": 2.5}, "depth must be"),
        ("abab", {"rng": "seed"}, "rng must be"),
    ],
)
def test_bad_input(sequence, options, message):
    with pytest.raises(InputError, match=message):
        context.changepoints(sequence, **options)


def test_too_long_a_sequence_is_refused(monkeypatch):
    monkeypatch.setattr(fitting, "MAX_SYMBOLS", 10)
    with pytest.raises(InputError, match="12 symbols is past the limit of 10"):
        context.changepoints("ab" * 6)
