"""Change points against every segmentation of short sequences, and against the R package BCT."""

import itertools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import baytree
from baytree import InputError, context
from baytree._core.threads import parallel_map
from baytree.context.changes import chains, fitting, label_posterior, labelling
from baytree.context.changes.evidence import WEIGHTED
from baytree.context.changes.labelling import Cuts, Labelling
from baytree.context.changes.segments import log_count_prior
from baytree.context.changes.skeleton import skeleton_of
from baytree.context.index.nodes import scored_positions
from baytree.io import read_sequences
from tests.oracles.changes import all_segmentations, piecewise_chain, segment_evidence
from tests.oracles.context import chi_square_p_value

SHORT = [0, 0, 0, 1, 1, None, 1, 2, 0, 2]
NO_HINTS = np.zeros((0, 2), np.int64)


def marginals(posterior, length):
    counts, changes = np.zeros(max(map(len, posterior)) + 1), np.zeros(length)
    for positions, log_posterior in posterior.items():
        counts[len(positions)] += math.exp(log_posterior)
        changes[list(positions)] += math.exp(log_posterior)
    return counts, changes


def labelled(whole, cuts, records=(), **changed):
    positions = scored_positions(whole._text, whole._settings.history)
    opens_record = np.isin(np.arange(len(positions) + 1), [0, *records, len(positions)])
    prior = fitting._default_prior(opens_record, len(whole.alphabet))
    prior = prior._replace(**{"most": len(positions) - 1, "log_first": 0.0} | changed)
    skeleton = skeleton_of(whole._text, whole._settings, positions)
    return Labelling(skeleton, prior, Cuts(*map(np.array, cuts)), lambda _: None)


@pytest.mark.parametrize(("m", "depth"), [(2, 0), (2, 9), (3, 2), (12, 3)])
def test_sources_keep_their_exact_evidence_as_stretches_change_hands(rng, m, depth):
    symbols = [*rng.integers(m, size=25).tolist(), None, *[0, 1, 1] * 8, m - 1]
    whole = context.fit(symbols, depth, beta=0.6, alphabet=range(m))
    state = labelled(whole, ([0, 10, 30, 50], [0, 1, 0]), log_further=1.0)
    state.repaint(NO_HINTS, 150, rng)
    assert state.cuts.bounds.tolist() != [0, 10, 30, 50]
    indices, labels = np.delete(np.arange(51), 25), state.cuts.spread()
    for source, held in enumerate(state.sources.nodes[:, 0, WEIGHTED]):
        own = indices[labels == source].tolist()
        assert held == pytest.approx(segment_evidence(symbols, own, m, depth, 0.6), abs=1e-9)


@pytest.mark.compiled
def test_a_long_sequence_keeps_the_rare_contexts_that_it_needs(rng):
    symbols = rng.integers(4, size=30_000)
    for at in range(0, 30_000, 300):
        symbols[at : at + 12] = [0, 1, 2, 3, 3, 2, 1, 0, 0, 2, 2, 1]
    whole = context.fit(symbols, 12, concentration=0.5)
    state = labelled(whole, ([0, 30_000], [0]))
    assert whole.map_tree.depth > 5
    assert len(state.skeleton.node) < 2000
    assert state.sources.nodes[0, 0, WEIGHTED] == pytest.approx(whole.log_evidence, abs=3)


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


@pytest.mark.compiled
@pytest.mark.parametrize("recur", [True, False])
@pytest.mark.parametrize(
    ("given", "allowed"),
    [({"max_changes": 99}, range(9)), ({"max_changes": 2}, range(3)), ({"n_changes": 3}, [3])],
)
def test_draws_follow_the_posterior_of_every_segmentation(given, allowed, recur):
    found = context.changepoints(SHORT, 2, recur=recur, beta=0.6, draws=1200, rng=0, **given)
    posterior = all_segmentations(SHORT, 3, 2, 0.6, allowed, recur=recur)
    assert chi_square_p_value([tuple(draw) for draw in found.draws[::4]], posterior) > 0.001
    counts, changes = marginals(posterior, len(SHORT))
    slack = 4 * 0.5 / math.sqrt(found.ess)
    assert found.probability == pytest.approx(changes, abs=slack)
    sampled = found.count_probabilities
    assert np.pad(sampled, (0, len(counts) - len(sampled))) == pytest.approx(counts, abs=slack)
    if not recur:
        best = max(value for key, value in posterior.items() if len(key) == found.n_changes)
        assert posterior[tuple(found.positions)] == pytest.approx(best)


@pytest.mark.compiled
def test_records_and_hints_keep_the_posterior(rng):
    symbols = [0, 0, 1, 1, None, 1, 0, 0]
    whole = context.fit(sequences=[symbols[:4], symbols[5:]], depth=1, beta=0.6)
    state = labelled(whole, ([0, 4, 7], [0, 0]), records=[4], log_further=0.5)
    draws = []
    for _ in range(3000):
        state.redraw(1, -1.0, rng)
        state.repaint(np.array([[1, 3], [3, 6]]), 100, rng)
        draws.append(tuple(at + (at > 4) for at in state.cuts.bounds if at not in (0, 4, 7)))
    counts = {count: log_count_prior(state.prior, count) for count in range(6)}
    posterior = all_segmentations(symbols, 2, 1, 0.6, counts, recur=True, breaks=[5])
    assert chi_square_p_value(draws, posterior) > 0.001


@pytest.mark.compiled
@pytest.mark.parametrize("block", [3, 100])
def test_forward_backward_keeps_the_posterior_on_its_own(rng, monkeypatch, block):
    """It keeps two segments for each of two sources, and leaves the third source's alone."""
    monkeypatch.setattr(label_posterior, "BLOCK", block)
    whole = context.fit([0, 0, 1, 1, 0, 2, 1, 0, 0], 1, beta=0.6)
    state, posterior = labelled(whole, ([0, 2, 4, 5, 6, 7, 9], [0, 1, 0, 2, 1, 0])), {}
    for labels in itertools.product((0, 1), repeat=8):
        cuts = Cuts.of(np.insert(labels, 5, 2), state.prior)
        if np.bincount(cuts.labels)[:2].min() >= 2:
            posterior[tuple(cuts.spread())] = labelled(whole, cuts).log_weight
    total = np.logaddexp.reduce(list(posterior.values()))
    draws = []
    for _ in range(10_000):
        state.redraw(2, 0.0, rng)
        draws.append(tuple(state.cuts.spread()))
    posterior = {key: value - total for key, value in posterior.items()}
    assert chi_square_p_value(draws[::10], posterior) > 0.001


@pytest.mark.parametrize(("recur", "odds"), [(True, 1 / 6), (False, 1 / 2)])
def test_the_default_prior_odds_of_one_change(recur, odds):
    symbols = "aaaaaaaabbbbabbb"
    uniform = context.changepoints(symbols, 1, max_changes=1).count_probabilities
    default = context.changepoints(symbols, 1, recur=recur).count_probabilities
    assert default[1] / default[0] == pytest.approx(odds * uniform[1] / uniform[0])


@pytest.mark.compiled
@pytest.mark.parametrize("which", range(4))
@pytest.mark.parametrize("start", ["auto", "context"])
def test_reference(reference, data_dir, which, start):
    case = reference("context")["change_points"]["cases"][which]
    sequence = read_sequences(data_dir / case["file"])
    options = {"depth": case["depth"], "start": start, "recur": False, "rng": 0}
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


@pytest.mark.compiled
@pytest.mark.parametrize("source", ["chain", "slow", "coin", "bytes", "constant"])
def test_no_change_is_found_in_a_steady_chain(rng, source):
    symbols = {
        "chain": piecewise_chain(rng, [3000]),
        "slow": (rng.random(20_000) < 0.02).cumsum() % 2,
        "coin": rng.integers(2, size=1000),
        "bytes": rng.integers(256, size=2000),
        "constant": [7] * 1000,
    }[source]
    found = context.changepoints(symbols, draws=60, rng=rng)
    assert (found.n_changes, found.dispersion) == (0, 1)
    assert found.bounds.tolist() == [0, len(symbols)]
    assert found.intervals().shape == (0, 2)


@pytest.mark.compiled
def test_a_long_gap_holds_no_changes(rng):
    symbols = np.concatenate(
        [rng.integers(2, size=300), [np.nan] * 5000, rng.integers(4, size=300)]
    )
    found = context.changepoints(symbols, 3, draws=60, rng=rng)
    assert found.n_changes == 1
    assert not found.probability[300:5300].any()
    assert found.probability[np.r_[280:300, 5300:5320]].sum() > 0.9


@pytest.mark.compiled
def test_a_change_across_a_gap_is_at_the_first_symbol_after_it(rng):
    symbols = [*rng.integers(2, size=300), None, None, *rng.integers(2, 4, size=300)]
    found = context.changepoints(symbols, start="context", draws=30, rng=rng)
    assert found.positions.tolist() == [302]
    assert [segment.n_observations for segment in found.segments] == [300 - found.depth] * 2
    evidence = sum(segment.log_evidence for segment in found.segments)
    assert np.nansum(found.surprise()) == pytest.approx(-evidence)


@pytest.mark.compiled
def test_a_short_insert_that_no_single_change_reveals_is_found(rng):
    symbols = rng.integers(4, size=6000)
    symbols[3000:3060] = rng.integers(2, size=60)
    assert context.changepoints(symbols, 3, max_changes=1).n_changes == 0
    for given in ({}, {"n_changes": 2}):
        found = context.changepoints(symbols, 3, draws=40, chains=1, rng=rng, **given)
        assert found.positions == pytest.approx([3000, 3060], abs=15)


@pytest.mark.compiled
def test_an_island_that_does_not_pay_for_its_background_twice_is_found(rng):
    def simulated(laws, length):
        leaves = itertools.product(range(4), repeat=round(math.log(len(laws), 4)))
        return context.Chain(dict(zip(leaves, laws, strict=True))).simulate(length, rng=rng)

    symbols = simulated(rng.dirichlet([10] * 4, 256), 40_000)
    symbols[20_000:21_500] = simulated(rng.dirichlet([30] * 4, 1), 1500)
    found = context.changepoints(symbols, rng=rng)
    assert found.positions == pytest.approx([20_000, 21_500], abs=150)
    assert found.sources.tolist() == [0, 1, 0]
    assert context.changepoints(symbols, recur=False, draws=10, rng=rng).n_changes == 0


@pytest.mark.compiled
def test_sources_too_alike_to_tell_from_one_segment_are_found(rng):
    sources = np.arange(60) % 2
    laws = np.array([[0.3, 0.2, 0.25, 0.25], [0.2, 0.3, 0.25, 0.25]])
    symbols = np.concatenate([rng.choice(4, 1500, p=laws[source]) for source in sources])
    found = context.changepoints(symbols, draws=50, rng=rng)
    agreement = np.mean(found.sources.repeat(np.diff(found.bounds)) == sources.repeat(1500))
    assert max(agreement, 1 - agreement) > 0.85
    assert found.dispersion == 1


@pytest.mark.compiled
@pytest.mark.parametrize("length", [300, 2000, 9000])
def test_phases_with_symbols_of_their_own_are_told_from_one_slow_chain(rng, length):
    symbols = np.concatenate([rng.integers(low, low + 3, size=length) for low in (0, 3, 0)])
    found = context.changepoints(symbols, draws=20, rng=rng)
    assert found.positions.tolist() == [length, 2 * length]


@pytest.mark.compiled
def test_many_sources_that_never_return(rng):
    found = context.changepoints(piecewise_chain(rng, [600] * 80, concentration=1), draws=20, rng=0)
    misses = abs(np.arange(600, 48_000, 600)[:, None] - found.positions)
    assert (misses.min(axis=1) < 60).mean() > 0.95
    assert (misses.min(axis=0) < 60).mean() > 0.95


@pytest.mark.compiled
@pytest.mark.parametrize("given", [{}, {"n_changes": 1}])
def test_drifting_sources_widen_the_intervals(rng, given):
    means = np.repeat([0.35, 0.65], 100)
    symbols = rng.random(20_000) < (means + rng.normal(0, 0.06, 200)).repeat(100)
    found = context.changepoints(symbols, 0, draws=200, rng=rng, **given)
    trusting = context.changepoints(symbols, 0, n_changes=1, recur=False)
    assert 1.5 < found.dispersion < 5  # It is 1 + 100 * 0.06**2 / (0.35 * 0.65) = 2.6.
    assert found.positions == pytest.approx([10_000], abs=150)
    assert np.ptp(found.intervals()) > 1.3 * np.ptp(trusting.intervals())


@pytest.mark.compiled
def test_short_fair_coins_seldom_show_a_change(rng):
    runs = [rng.integers(2, size=size) for size in [30, 60, 100, 300] * 15]
    assert sum(context.changepoints(x, draws=50, rng=rng).n_changes > 0 for x in runs) <= 3


@pytest.mark.compiled
def test_records_share_their_sources_and_keep_their_coordinates(rng):
    def run(length, low):
        return rng.integers(low, low + 2, size=length).tolist()

    records = {
        "blank": [None] * 3,
        "first": run(200, 0) + run(100, 2),
        "empty": [],
        "second": [None, None, *run(300, 0)],
        "third": run(150, 0) + run(50, 2) + run(100, 0),
    }
    found = context.changepoints(sequences=records, depth=2, draws=30, rng=rng)
    assert found.records == tuple(records)
    assert found.positions.tolist() == [203, 755, 805]
    assert np.array(found.locate(found.positions)).tolist() == [[1, 4, 4], [200, 150, 200]]
    assert found.spans[:3].tolist() == [[1, 0, 200], [1, 200, 300], [3, 0, 302]]
    assert found.sources.tolist() == [0, 1, 0, 0, 1, 0]
    assert [each.n_observations for each in found.segments] == [200, 100, 300, 150, 50, 100]
    assert np.flatnonzero(np.isnan(found.surprise())).tolist() == [0, 1, 2, 303, 304]
    shares = np.bincount(records["first"][200:] + records["third"][150:200]) / 150
    assert found.composition(1) == pytest.approx(shares)


@pytest.mark.compiled
def test_many_short_records_of_one_source_show_no_change(rng):
    found = context.changepoints(sequences=rng.integers(4, size=(200, 50)), draws=30, rng=rng)
    assert found.n_changes == 0
    assert not found.sources.any()


@pytest.mark.compiled
def test_surprise_is_learned_over_all_the_segments_of_a_source(rng):
    symbols = piecewise_chain(rng, [300] * 3, sources=[0, 1, 0], concentration=0.5).tolist()
    found = context.changepoints(symbols, 2, beta=0.7, draws=20, rng=rng)
    assert found.sources.tolist() == [0, 1, 0]
    own = np.r_[: found.positions[0], found.positions[1] : 900]
    evidence = segment_evidence(symbols, own.tolist(), 4, 2, 0.7)
    assert found.surprise()[own].sum() == pytest.approx(-evidence)


@pytest.mark.compiled
def test_too_few_changes_go_to_the_clearest_places(rng):
    laws = [[0.5, 0.5], [0.7, 0.3], [0.5, 0.5], [0.02, 0.98], [0.98, 0.02], [0.3, 0.7]]
    symbols = np.concatenate([rng.choice(2, 300, p=law) for law in laws])
    found = context.changepoints(symbols, 0, n_changes=3, draws=40, rng=rng)
    assert found.positions == pytest.approx([900, 1200, 1500], abs=15)


@pytest.fixture(scope="module")
def three_parts():
    return piecewise_chain(np.random.default_rng(1), [700, 700, 700]).tolist()


@pytest.mark.compiled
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


@pytest.mark.compiled
def test_a_change_among_the_first_or_last_symbols_is_found(rng):
    symbols = [2] * 10 + rng.integers(2, size=300).tolist()
    assert context.changepoints(symbols, draws=50, rng=rng).positions.tolist() == [10]
    assert context.changepoints(symbols[::-1], draws=50, rng=rng).positions.tolist() == [300]


@pytest.mark.compiled
def test_long_memory_is_not_taken_for_a_change(rng):
    found = context.changepoints(("0" * 19 + "1") * 100, draws=20, rng=rng)
    assert found.depth >= 19
    assert found.n_changes == 0


@pytest.mark.compiled
def test_one_seed_gives_one_result_for_any_workers(three_parts, monkeypatch):
    def run(**options):
        found = context.changepoints(three_parts, 2, draws=15, chains=3, rng=5, **options)
        return found.probability.tolist(), [draw.tolist() for draw in found.draws]

    expected = run()
    with ThreadPoolExecutor(3) as executor:
        assert run(executor=executor) == expected
    monkeypatch.setenv("BAYTREE_NUM_THREADS", "1")
    assert run() == expected


@pytest.mark.compiled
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


@pytest.mark.compiled
def test_chains_go_on_until_they_converge_or_say_that_they_did_not(monkeypatch, caplog):
    monkeypatch.setattr(chains, "_FIRST_DRAWS", (8, 8))
    monkeypatch.setattr(chains, "_MOST_ROUNDS", 20)
    found = context.changepoints(SHORT, 1, max_changes=3, rng=0)
    assert found.converged
    assert len(found.draws) > 16
    monkeypatch.setattr(chains, "_MOST_ROUNDS", 2)
    assert "not converged" in repr(context.changepoints(SHORT, 1, max_changes=3, rng=0))
    assert "have not converged" in caplog.text


@pytest.mark.compiled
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


@pytest.mark.compiled
def test_an_interrupt_stops_every_chain(three_parts):
    reports = []

    def interrupt_once(task, share):
        reports.append(share)
        if sum(each > 0.3 for each in reports) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        context.changepoints(three_parts, 2, draws=20_000, progress=interrupt_once)
    parallel_map(abs, range(8))  # The pool is free again.
    assert max(reports) < 0.5


@pytest.mark.parametrize("symbols", ["a", "ab", "aab"])
def test_tiny_sequences(symbols):
    found = context.changepoints(symbols, max_changes=5, draws=3, chains=1, rng=0)
    assert found.max_changes == len(symbols) - 1
    assert found.count_probabilities.sum() == pytest.approx(1)
    assert sum(segment.n_observations for segment in found.segments) == len(symbols)


@pytest.mark.parametrize(
    ("sequence", "options", "message"),
    [
        ("", {}, "no symbol to score"),
        ("abab", {"sequences": ["ab"]}, "either one sequence"),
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
    with pytest.raises(InputError, match="12 symbols are past the limit of 10"):
        context.changepoints("ab" * 6)


def test_too_many_sources_are_refused(monkeypatch):
    monkeypatch.setattr(labelling, "MAX_CELLS", 1)
    with pytest.raises(InputError, match="40 sources are past the limit of 32"):
        context.changepoints(sequences=["ab"] * 40, recur=False)
