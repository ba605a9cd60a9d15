import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import baytree
from baytree import InputError, io
from baytree.io import saved


def holding(value):
    return io.Origin("table", value)


KEYS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text(),
    st.binary(max_size=99),
    st.dates(),
    st.datetimes().map(lambda moment: moment.replace(fold=0)),
    st.timedeltas(),
    st.uuids(),
    st.fractions(),
)
VALUES = st.recursive(
    KEYS
    | st.floats()
    | arrays.arrays(arrays.scalar_dtypes(), 2)
    | st.floats(width=32).map(np.float32),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@settings(max_examples=100)
@given(VALUES)
def test_values_keep_their_types(file, value):
    io.save(holding(value), path := file("", suffix=".baytree"))
    assert repr(baytree.load(path).content) == repr(value)


def test_what_is_shared_is_stored_once_and_arrays_are_writable(file):
    table = io.as_table(np.eye(3))
    io.save(holding([table, table, table.numeric]), path := file("", suffix=".baytree"))
    first, second, numeric = baytree.load(path).content
    assert first is second
    assert numeric is first.numeric
    assert numeric.flags.writeable


def test_what_cannot_be_saved_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="cannot be saved"):
        io.save(holding([object()]), tmp_path / "result")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["x.csv", "x.CSV", "x.png", "x.nwk", "x.baytree.gz"])
def test_an_archive_is_never_written_under_another_formats_name(name, tmp_path):
    with pytest.raises(InputError, match=r"end its name in \.baytree"):
        io.save(io.as_table(np.eye(2)), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def result(file):
    io.save(io.as_table(np.eye(9)), path := file("", suffix=".baytree"))
    return path


def rewritten(path, file, **changes):
    with (
        zipfile.ZipFile(path) as old,
        zipfile.ZipFile(copy := file("", suffix=".baytree"), "w") as new,
    ):
        for name in old.namelist():
            data = old.read(name)
            new.writestr(name, json.dumps(json.loads(data) | changes) if "json" in name else data)
    return copy


def test_a_truncated_file_is_known_and_refused(result, file):
    data = result.read_bytes()
    for size in range(50, len(data), 41):
        path = file(data[:size])
        assert io.is_saved(path)
        with pytest.raises(InputError, match="cut short or damaged"):
            baytree.load(path)


def test_a_changed_byte_never_changes_the_result(result, file):
    data = result.read_bytes()
    for at in range(0, len(data), 7):
        try:
            table = baytree.load(file(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]))
        except InputError:
            continue
        assert (table.numeric.tolist(), table.labels) == (np.eye(9).tolist(), tuple(range(9)))


def test_foreign_and_newer_files(result, file, tmp_path):
    np.savez(other := tmp_path / "other.npz", x=1)
    for path in other, file("a,b\n"), file("", suffix=".baytree"):
        assert not io.is_saved(path)
        with pytest.raises(InputError, match="not a saved baytree result"):
            baytree.load(path)
    with pytest.raises(InputError, match="upgrade baytree"):
        baytree.load(rewritten(result, file, version=saved.FORMAT_VERSION + 1))


@pytest.mark.parametrize(
    "name", ["collections.Counter", "io.save", "io.SequenceStream", "io.table.Table"]
)
def test_only_public_results_are_built(name, result, file):
    with pytest.raises(InputError, match="has no result"):
        baytree.load(rewritten(result, file, objects=[{"class": name, "state": {}}]))


# Files that a release has written are never made anew: every later release must open them.
VERSION_1 = Path(__file__).with_name("version_1")


def test_a_context_posterior_of_version_1():
    loaded = baytree.load(VERSION_1 / "context.baytree")
    loaded.update("ba")
    fresh = baytree.context.fit("abaabbabba", depth=2)
    assert loaded.log_evidence == pytest.approx(fresh.log_evidence)
    assert loaded.predict() == pytest.approx(fresh.predict())


def test_a_tree_of_version_1():
    tree = baytree.load(VERSION_1 / "tree.baytree")
    assert tree.linkage[:, :2].tolist() == [[0, 1], [2, 3], [4, 5]]
    assert tree.log_likelihood == pytest.approx(-5.484105)
    assert tree.impute(exact=True)[1::2] == [
        ["bob", pytest.approx(1.005479), "a"],
        ["joe", 5.5, "b"],
    ]


def test_a_posterior_of_version_1():
    posterior = baytree.load(VERSION_1 / "posterior.baytree")
    assert posterior.labels == ("ann", "bob", "eve", "joe")
    assert posterior.log_evidence == pytest.approx(-7.813189)
    assert posterior.weights == pytest.approx([0.478495, 0.186378, 0.120234, 0.214892], abs=1e-6)
    assert len(posterior.trees) == 4


def test_change_points_of_version_1():
    loaded = baytree.load(VERSION_1 / "changes.baytree")
    fresh = baytree.context.changepoints("a" * 12 + "b" * 12, depth=0, n_changes=1)
    assert loaded.positions.tolist() == [12]
    assert loaded.probability == pytest.approx(fresh.probability)
    assert loaded.segments[1].predict() == pytest.approx(fresh.segments[1].predict())


def test_an_autoregression_of_version_1():
    loaded = baytree.load(VERSION_1 / "autoregression.baytree")
    fresh = baytree.context.autoregress(np.sin(np.arange(30) ** 1.1), order=1, thresholds=0)
    assert loaded.log_evidence == pytest.approx(fresh.log_evidence)
    assert loaded.predict().mean == pytest.approx(fresh.predict().mean)
