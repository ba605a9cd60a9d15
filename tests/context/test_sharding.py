"""Fits in shards, against the same fit in one piece."""

import errno
import gzip
import os
import subprocess
import sys
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import baytree
from baytree import InputError, context, io
from baytree.context.model import Settings
from baytree.context.sharded import reading, sampling, sharded_fit
from baytree.context.sharded.records import Packing
from baytree.context.sharded.stitching import joined
from baytree.context.sharded.workspace import Workspace
from baytree.context.trees import shapes
from baytree.io.sequences.streams import SequenceStream
from baytree.viz.text.context_outline import differences, outline
from tests.oracles.context import Oracle, prior_chain


def assert_same(sharded, local, k):
    assert (sharded.alphabet, sharded.n_observations) == (local.alphabet, local.n_observations)
    assert sharded.log_evidence == pytest.approx(local.log_evidence, abs=1e-8, rel=0)
    for ours, theirs in zip(
        [sharded.map_tree, *sharded.top(k)], [local.map_tree, *local.top(k)], strict=True
    ):
        rescored = local.tree(ours.leaves)
        assert ours.log_posterior == pytest.approx(theirs.log_posterior, abs=1e-8)
        assert ours.log_posterior == pytest.approx(rescored.log_posterior, abs=1e-8)
        assert ours.log_prior == pytest.approx(rescored.log_prior, abs=1e-8)
        assert (ours.n_leaves, ours.depth) == (rescored.n_leaves, rescored.depth)
        assert list(ours.walk()) == list(rescored.walk())
        assert np.array_equal(ours.counts, rescored.counts)
        by_depth = rescored._log_likelihood_by_depth()
        assert ours._log_likelihood_by_depth() == pytest.approx(by_depth, abs=1e-7)


def keep_little(patch, k, part_bytes=None):
    """So that small data are cut up, folded and, with `part_bytes`, crowded as large ones are."""
    patch.setattr(sharded_fit, "_MOST_TREES", k)
    patch.setattr(sharded_fit, "_CONTEXTS_FOR_PREDICTOR", 0)
    patch.setattr(sharded_fit, "_FEWEST_CONTEXTS", 1)
    patch.setattr(reading, "_WORDS_PER_STRETCH", 370)
    if part_bytes:
        patch.setattr(sharded_fit, "_BYTES_PER_PART", part_bytes)


@settings(max_examples=150)
@given(
    size=st.sampled_from(
        [
            (1, 3),
            (2, 0),
            (2, 1),
            (2, 7),
            (2, 140),
            (3, 5),
            (4, 9),
            (4, 33),
            (5, 45),
            (10, 2),
            (10, 5),
        ]
    ),
    beta=st.sampled_from([None, 0.2, 0.5]),
    start=st.sampled_from(["marker", "context"]),
    k=st.sampled_from([1, 3, 8]),
    copies=st.sampled_from([1, 6]),
    part_bytes=st.sampled_from([None, 3000, 30_000]),
    seed=st.integers(0, 1000),
)
@pytest.mark.compiled
def test_shards_that_keep_only_k_trees_give_the_local_answer(
    size, beta, start, k, copies, part_bytes, seed
):
    (m, depth), rng = size, np.random.default_rng(seed)
    chain = context.Chain(prior_chain(rng, m, min(depth, 12 // m + 1), 0.3), range(m))
    lengths = rng.integers(1, [900 // copies, 50, 5])
    sequences = [chain.simulate(int(n), rng=rng) for n in lengths] * copies
    assume(len(sequences[0]) > depth)
    options = {"depth": depth, "beta": beta, "start": start, "alphabet": range(m)}
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as executor:
        keep_little(patch, k, part_bytes)
        sharded = context.fit(sequences=sequences, executor=executor, **options)
    assert_same(sharded, context.fit(sequences=sequences, backoff=False, **options), k)
    assert "_model" not in vars(sharded)


def write_fasta(path, *sequences):
    records = (f">{at}\n{''.join('ACGT'[s] for s in each)}\n" for at, each in enumerate(sequences))
    path.write_text("".join(records), encoding="utf-8")
    return path


def fit_in_memory(paths, depth, **options):
    sequences = [io.read_sequences(path) for path in paths]
    return context.fit(sequences=sequences, depth=depth, **options)


@pytest.fixture
def strains(tmp_path, rng):
    """Copies of one genome with a few changes, whose best tree learns it by heart."""
    genome = rng.integers(4, size=150)
    copies = [np.where(rng.random(150) < 0.01, 0, genome) for _ in range(8)]
    return write_fasta(tmp_path / "strains.fa", *copies, np.zeros(300, int))


@pytest.mark.parametrize("depth", [4, 20, 70])
def test_a_tree_that_is_mostly_folded_is_whole_even_after_saving(strains, depth, monkeypatch):
    keep_little(monkeypatch, 2)
    options = {"beta": 0.5, "concentration": 0.05}
    sharded = context.fit(files=strains, depth=depth, **options)
    assert len(sharded._kept.parent) < sharded.map_tree.n_leaves / 2
    sharded.save(saved := strains.with_suffix(".baytree"))
    assert_same(baytree.load(saved), fit_in_memory([strains], depth, **options), 2)


@pytest.mark.compiled
def test_a_tree_too_large_to_unfold_can_still_be_measured_and_walked(strains, monkeypatch):
    keep_little(monkeypatch, 1)
    tree, local = (
        context.fit(files=strains, depth=20).map_tree,
        fit_in_memory([strains], 20).map_tree,
    )
    monkeypatch.setattr(shapes, "MAX_CONTEXTS", 200)
    assert (tree.n_leaves, list(tree.walk())) == (local.n_leaves, list(local.walk()))
    with pytest.raises(InputError, match="contexts in one tree are past the limit"):
        _ = tree.leaves


@pytest.mark.compiled
def test_a_folded_tree_is_drawn_and_compared_as_a_whole_one_is(strains, monkeypatch):
    keep_little(monkeypatch, 6)
    trees, local = context.fit(files=strains, depth=20).top(6), fit_in_memory([strains], 20)
    whole = [local.tree(tree.leaves) for tree in trees]
    assert outline(trees[0], 30) == outline(whole[0], 30)
    assert differences(trees) == differences(whole)


@pytest.mark.parametrize("beta", [0.5, 0.875])
@pytest.mark.compiled
def test_more_trees_than_were_promised_are_right_or_refused(genomes, beta, monkeypatch):
    keep_little(monkeypatch, 3)
    sharded = context.fit(files=genomes, depth=20, beta=beta)
    with pytest.raises(InputError, match="best trees that this fit kept") as refusal:
        sharded.top(1000)
    n_kept = int(str(refusal.value).split()[4])
    assert n_kept > 3
    assert_same(sharded, fit_in_memory(genomes, 20, beta=beta), n_kept)


@pytest.mark.compiled
def test_damaged_folds_are_refused_or_read_safely(strains, monkeypatch, rng):
    keep_little(monkeypatch, 1)
    state, n_refused = context.fit(files=strains, depth=20)._state(), 0
    for _ in range(200):
        folded = state["folded"].copy()
        folded[rng.integers(len(folded))] = rng.integers(256)
        try:
            list(context.ShardedPosterior._from_state(state | {"folded": folded}).map_tree.walk())
        except ValueError:
            n_refused += 1
    assert n_refused > 100


def test_a_crowded_prefix_is_split_until_its_parts_are_small(tmp_path, rng, monkeypatch):
    path = write_fasta(
        tmp_path / "sparse.fa", (rng.random(1500) < 0.03) * rng.integers(4, size=1500)
    )
    keep_little(monkeypatch, 1, part_bytes=8000)
    weigh, sizes = sharded_fit.weigh_records, []
    monkeypatch.setattr(
        sharded_fit, "weigh_records", lambda *a: sizes.append(len(a[0])) or weigh(*a)
    )
    options = {"beta": 0.875, "alphabet": "ACGT"}
    assert_same(
        context.fit(files=path, depth=31, **options), fit_in_memory([path], 31, **options), 1
    )
    assert max(sizes) <= 100


def test_a_fit_on_an_executor_can_still_predict_and_update():
    with ThreadPoolExecutor(1) as executor:
        spread = context.fit("abracadabra" * 9, 4, executor=executor)
    local = context.fit("abracadabra" * 9, 4)
    for posterior in (spread, local):
        posterior.update("cadabra")
    assert spread.predict() == pytest.approx(local.predict())
    assert_same(spread, local, 3)


def test_a_fit_saved_in_format_1_opens_whole():
    loaded = baytree.load(Path(__file__).parents[1] / "io" / "version_1" / "sharded.baytree")
    assert_same(loaded, context.fit("abracadabra" * 9, 9, beta=0.5), 4)


def test_counts_past_32_bits_do_not_overflow():
    model = Settings(2, 1, np.log(0.5), 0.5, "context")
    plan = sharded_fit.Plan(Packing.of(2, 1, 2), model, 100, 2, 0.0, Workspace())
    tables = {(0,): np.array([0, 0, 3 << 31, 5]), (1,): np.array([0, 0, 1 << 33, 0])}
    parts = {
        prefix: sharded_fit.fit_counted(plan, prefix, t)[prefix] for prefix, t in tables.items()
    }
    posterior = context.ShardedPosterior(joined(parts, 2), (0, 1), model, 2)
    oracle = Oracle([], 2, 1, 0.5)
    oracle.counts = {(): {0: 7 << 31, 1: 5}, (0,): {0: 3 << 31, 1: 5}, (1,): {0: 1 << 33}}
    assert posterior.n_observations == (7 << 31) + 5
    assert posterior.log_evidence == pytest.approx(oracle.log_evidence(), abs=1e-3)
    assert 1 - 1e-8 < posterior.predictor().predict([0])[0] < 1


@pytest.fixture
def genomes(tmp_path, rng):
    chain = context.Chain(prior_chain(rng, 4, 4, 0.4), range(4))
    paths = [tmp_path / f"{name}.fa.gz" for name in "abc"]
    for path in paths:
        first, second = ("".join("ACGT"[s] for s in chain.simulate(6000, rng=rng)) for _ in "12")
        path.write_bytes(
            gzip.compress(f">1\n{first[:99]}NN\n{first[99:]}\n>2\n{second}\n".encode())
        )
    return paths


@pytest.mark.parametrize("depth", [5, 32, "auto"])
@pytest.mark.compiled
def test_files_are_fitted_without_keeping_their_index(genomes, depth, monkeypatch):
    keep_little(monkeypatch, 5)
    sharded, local = context.fit(files=genomes, depth=depth), fit_in_memory(genomes, depth)
    assert_same(sharded, local, 5)
    assert sharded.depth == local.depth
    assert sharded._model.index.n_nodes < local._model.index.n_nodes


@pytest.mark.compiled
def test_files_are_read_once_however_many_the_parts(genomes, monkeypatch):
    keep_little(monkeypatch, 1, part_bytes=50_000)
    read, paths = SequenceStream.__iter__, []
    monkeypatch.setattr(SequenceStream, "__iter__", lambda s: paths.append(s.path) or read(s))
    context.fit(files=genomes, depth=32, beta=0.875)
    assert sorted(paths) == list(map(str, genomes))


@pytest.mark.compiled
def test_the_depth_allows_for_repeats_that_the_sample_misses(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(sampling, "FIRST_SYMBOLS", 2000)
    path = write_fasta(tmp_path / "copies.fa", *[rng.integers(4, size=2000)] * 10)
    sharded = context.fit(files=path, beta=0.875)
    assert sharded.log_evidence == pytest.approx(
        fit_in_memory([path], 500, beta=0.875).log_evidence
    )


@pytest.mark.compiled
def test_priors_suit_all_the_data_and_not_just_their_start(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(sampling, "FIRST_SYMBOLS", 2000)
    monkeypatch.setattr(sampling, "_MOST_WINDOWS", 10_000)
    path = write_fasta(tmp_path / "copies.fa", *[rng.integers(4, size=20_000)] * 5)
    sampled, best = context.fit(files=path, depth=20), fit_in_memory([path], 20)
    assert sampled.log_evidence > 1.02 * best.log_evidence
    assert fit_in_memory([path], 20, beta=0.875).log_evidence < 1.5 * best.log_evidence


@pytest.mark.parametrize("start", ["marker", "context"])
@pytest.mark.compiled
def test_a_predictor_from_files_is_that_of_the_same_data_in_memory(genomes, strains, start):
    held = io.read_sequences(genomes[1])
    for paths in (genomes[:1], [strains]):
        ours = context.fit(files=paths, depth=20, start=start).predictor()
        theirs = fit_in_memory(paths, 20, start=start).predictor()
        assert ours.n_contexts == theirs.n_contexts
        assert ours.score(held).log_probability == pytest.approx(theirs.score(held).log_probability)


def test_files_with_different_letters_share_one_alphabet(tmp_path):
    texts = {tmp_path / "one.txt": "abab" * 9, tmp_path / "two.txt": "bcbbc" * 9}
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
    local = context.fit(sequences=texts.values(), depth=2)
    assert_same(context.fit(files=texts, depth=2), local, 3)


def test_bad_requests_are_refused(strains, tmp_path):
    with pytest.raises(InputError, match="no symbol is left"):
        context.fit(files=strains, depth=400, start="context")
    with pytest.raises(InputError, match="past the limit of 1,000"):
        context.fit(files=strains, depth=1).top(1001)
    with pytest.raises(InputError, match=r"scratch folder .*absent.*give scratch="):
        context.fit(files=strains, depth=20, beta=0.5, scratch=tmp_path / "absent")


@pytest.fixture
def scratch(tmp_path):
    (folder := tmp_path / "scratch").mkdir()
    yield folder
    assert not list(folder.iterdir())


def fit_in_a_process(trouble, genomes, scratch, executor):
    """What it writes to standard error. A process of its own can be given a time limit."""
    program = f"""
import itertools, os, resource, signal, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
from baytree import context
from baytree.context.sharded import reading, spilling
options = dict(files=sys.argv[2:], depth=32, beta=0.5, scratch=sys.argv[1], executor={executor})
context.fit(**options)
{trouble}
context.fit(**options)
"""
    pytest.importorskip("resource")
    command = [sys.executable, "-c", program, scratch, *genomes]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600).stderr


@pytest.mark.parametrize("executor", ["None", "ThreadPoolExecutor(2)"])
@pytest.mark.compiled
def test_a_full_disk_ends_clearly_and_leaves_no_files(genomes, scratch, executor):
    trouble = "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))"
    last = fit_in_a_process(trouble, genomes, scratch, executor).splitlines()[-1]
    assert last.startswith("baytree.InputError")
    assert os.strerror(errno.EFBIG) in last
    assert "a folder with more room" in last


@pytest.mark.parametrize("executor", ["None", "ThreadPoolExecutor(2)"])
@pytest.mark.compiled
def test_ctrl_c_stops_the_reading_and_leaves_no_files(genomes, scratch, executor):
    trouble = """
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
reading._WORDS_PER_STRETCH, append, calls = 370, spilling.Spill.append, itertools.count()
def slow_append(spill, records):
    time.sleep(0.1)
    if (call := next(calls)) == 3:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    os.write(2, b"still reading" * (call > 30))  # Of about 100.
    return append(spill, records)
spilling.Spill.append = slow_append
"""
    errors = fit_in_a_process(trouble, genomes, scratch, executor)
    assert errors.endswith("KeyboardInterrupt\n")
    assert "still reading" not in errors


def test_an_error_in_one_file_stops_the_reading_of_the_others():
    def damaged():
        raise InputError("cut short")
        yield

    feed = reading.Feed([[(np.zeros(1), 0)] * 9, damaged()], 9, lambda share: None)
    next(sound := feed.stretches(0))
    with pytest.raises(InputError):
        next(feed.stretches(1))
    assert not list(sound)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("depth", [5, 32])
@pytest.mark.compiled
def test_dask_workers_give_the_local_answer(client, genomes, depth, scratch):
    options = {"executor": client.get_executor(), "scratch": scratch}
    assert_same(
        context.fit(files=genomes, depth=depth, **options), fit_in_memory(genomes, depth), 10
    )


def test_chains_on_dask_workers_match_local_ones(client):
    posterior = context.fit("abbabaabbbab", 3)
    spread = posterior.mcmc(300, chains=3, rng=1, executor=client.get_executor())
    assert [t.leaves for t in spread] == [t.leaves for t in posterior.mcmc(300, chains=3, rng=1)]


def test_a_file_that_workers_cannot_read_is_named_until_it_is_put_right(client, strains):
    options = {"depth": 3, "beta": 0.5, "executor": client.get_executor()}
    for files in (strains, io.stream_sequences(strains)):
        moved = strains.rename(strains.with_suffix(".moved"))
        with pytest.raises(InputError, match=r"on a worker.*strains\.fa") as held_by_a_notebook:
            context.fit(files=files, **options)
        moved.rename(strains)
        assert context.fit(files=files, **options).n_observations == 1500
        assert held_by_a_notebook.value.__traceback__


@pytest.mark.parametrize("doomed", [reading.spill_records, sharded_fit.fit_spilled])
@pytest.mark.compiled
def test_a_killed_worker_does_not_change_the_answer(client, genomes, tmp_path, scratch, doomed):
    flag = str(tmp_path / "killed")

    class Unlucky(Executor):
        """The worker that first finishes a doomed task dies before it can answer."""

        def map(self, task, jobs):
            def run(job):
                result = task(job)
                if job.func is doomed and not os.path.exists(flag):
                    Path(flag).touch()
                    os._exit(1)
                return result

            return client.get_executor().map(run, jobs)

    sharded = context.fit(files=genomes, depth=32, executor=Unlucky(), scratch=scratch)
    assert os.path.exists(flag)
    assert_same(sharded, fit_in_memory(genomes, 32), 5)
