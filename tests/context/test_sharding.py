"""Fits in shards, against the same fit in one piece."""

import gzip
import os
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from baytree import InputError, context, io
from baytree.context.model import Settings
from baytree.context.sharded import sharded_fit, tasks
from baytree.context.sharded.stitching import model_of_windows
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
        assert list(ours.walk()) == list(rescored.walk())


@settings(max_examples=60)
@given(
    size=st.sampled_from(
        [(1, 3), (2, 0), (2, 1), (2, 7), (2, 40), (3, 5), (4, 9), (10, 2), (10, 5)]
    ),
    beta=st.sampled_from([None, 0.2, 0.5]),
    start=st.sampled_from(["marker", "context"]),
    k=st.sampled_from([1, 3, 8]),
    seed=st.integers(0, 1000),
)
@pytest.mark.compiled
def test_shards_that_keep_only_k_trees_give_the_local_answer(size, beta, start, k, seed):
    (m, depth), rng = size, np.random.default_rng(seed)
    chain = context.Chain(prior_chain(rng, m, min(depth, 12 // m + 1), 0.3), range(m))
    sequences = [chain.simulate(int(n), rng=rng) for n in rng.integers(1, [900, 50, 5])]
    assume(len(sequences[0]) > depth)
    options = {"depth": depth, "beta": beta, "start": start, "alphabet": range(m)}
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as executor:
        patch.setattr(sharded_fit, "MAX_SHARDED_TOP", k)
        patch.setattr(tasks, "_BLOCK", 37)
        sharded = context.fit(sequences=sequences, executor=executor, **options)
    assert_same(sharded, context.fit(sequences=sequences, **options), k)
    assert "_model" not in vars(sharded)


def test_a_fit_on_an_executor_can_still_predict_and_update():
    with ThreadPoolExecutor(1) as executor:
        spread = context.fit("abracadabra" * 9, 4, executor=executor)
    local = context.fit("abracadabra" * 9, 4)
    for posterior in (spread, local):
        posterior.update("cadabra")
    assert spread.predict() == pytest.approx(local.predict())
    assert_same(spread, local, 3)


def test_counts_past_32_bits_do_not_overflow():
    windows, counts = np.array([[0, 0], [0, 1], [1, 0]], np.int8), np.array([3 << 31, 5, 1 << 33])
    model = model_of_windows(windows, counts, Settings(2, 1, np.log(0.5), 0.5, "context"))[0]
    oracle = Oracle([], 2, 1, 0.5)
    oracle.counts = {(): {0: 7 << 31, 1: 5}, (0,): {0: 3 << 31, 1: 5}, (1,): {0: 1 << 33}}
    assert model.n_observations == counts.sum()
    assert model.tree_law.log_evidence == pytest.approx(oracle.log_evidence(), abs=1e-3)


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


def fit_in_memory(paths, depth):
    return context.fit(sequences=[io.read_sequences(path) for path in paths], depth=depth)


@pytest.mark.parametrize("depth", [5, 32])
@pytest.mark.compiled
def test_files_are_fitted_without_keeping_their_index(genomes, depth, monkeypatch):
    monkeypatch.setattr(sharded_fit, "MAX_SHARDED_TOP", 5)
    sharded, local = context.fit(files=genomes, depth=depth), fit_in_memory(genomes, depth)
    assert_same(sharded, local, 5)
    assert sharded._model.index.n_nodes < local._model.index.n_nodes


def test_files_with_different_letters_share_one_alphabet(tmp_path):
    texts = {tmp_path / "one.txt": "abab" * 9, tmp_path / "two.txt": "bcbbc" * 9}
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
    local = context.fit(sequences=texts.values(), depth=2)
    assert_same(context.fit(files=texts, depth=2), local, 3)


def test_bad_requests_are_refused(genomes):
    with pytest.raises(InputError, match="needs a number for depth"):
        context.fit(files=genomes)
    with pytest.raises(InputError, match="no symbol is left"):
        context.fit(files=genomes, depth=7000, start="context")
    with pytest.raises(InputError, match="past the limit of 1,000"):
        context.fit(files=genomes[0], depth=1).top(1001)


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
def test_dask_workers_give_the_local_answer(client, genomes, depth):
    sharded = context.fit(files=genomes, depth=depth, executor=client.get_executor())
    assert_same(sharded, fit_in_memory(genomes, depth), 10)


def test_chains_on_dask_workers_match_local_ones(client):
    posterior = context.fit("abbabaabbbab", 3)
    spread = posterior.mcmc(300, chains=3, rng=1, executor=client.get_executor())
    assert [t.leaves for t in spread] == [t.leaves for t in posterior.mcmc(300, chains=3, rng=1)]


def test_a_file_that_workers_cannot_read_is_named(client, genomes):
    stream = io.stream_sequences(genomes[0])
    genomes[0].unlink()
    for files in (genomes, stream):
        with pytest.raises(InputError, match=r"on a worker.*a\.fa\.gz"):
            context.fit(files=files, depth=3, executor=client.get_executor())


@pytest.mark.compiled
def test_a_worker_killed_in_a_shard_does_not_change_the_answer(client, genomes, tmp_path):
    flag = str(tmp_path / "killed")

    class Unlucky(Executor):
        """The worker that first finishes the last shard dies before it can answer."""

        def map(self, task, items):
            def run(item):
                result = task(item)
                if item == items[-1] and len(items) > len(genomes) and not os.path.exists(flag):
                    Path(flag).touch()
                    os._exit(1)
                return result

            return client.get_executor(pure=False).map(run, items)

    sharded = context.fit(files=genomes, depth=32, executor=Unlucky())
    assert os.path.exists(flag)
    assert_same(sharded, fit_in_memory(genomes, 32), 5)
