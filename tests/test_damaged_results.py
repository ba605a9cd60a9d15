"""A saved file whose arrays were edited is refused on loading, or else is safe to use."""

import contextlib
import io
import warnings
import zipfile
from functools import cached_property

import numpy as np
import pytest

import baytree
from baytree import InputError
from tests.results import RESULTS

CALLS = {
    "predict": (),
    "top": (2,),
    "sample": (2,),
    "simulate": (3,),
    "memory_length": (),
    "entropy_rate": (),
    "impute": (),
    "cut": (2,),
    "describe": (2,),
    "consensus": (),
    "to_newick": (),
    "most_probable": (),
    "band": (),
}


def edits(array):
    if array.ndim and len(array):
        yield "a row less", array[:-1]
        yield "a row more", np.concatenate([array, array[-1:]])
        yield "an axis more", array[None]
    if array.ndim > 1 and array.size:
        yield "a column less", array[..., :-1]
    if array.dtype.kind in "iuf" and array.size:
        extremes = (1e9, -1e9) if array.dtype.kind == "f" else np.iinfo(array.dtype).max // 2 - 3
        for value in np.append(extremes, [-7] * (array.dtype.kind == "i")).tolist():
            edited = array.copy()
            edited.flat[0] = value
            yield f"a cell of {value}", edited


def uses(result):
    yield repr
    for name in dir(type(result)):
        if name in CALLS and callable(getattr(result, name)):
            yield lambda result, name=name: getattr(result, name)(*CALLS[name])
        elif name[0] != "_" and isinstance(getattr(type(result), name), property | cached_property):
            yield lambda result, name=name: getattr(result, name)


def works(use, result):
    try:
        use(result)
    except (InputError, TypeError):
        return False
    return True


def edited_copies(path, copy):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for member in (name for name in members if name.endswith(".npy")):
        for edit, array in edits(np.load(io.BytesIO(members[member]))):
            np.save(data := io.BytesIO(), array)
            with zipfile.ZipFile(copy, "w") as archive:
                for name, content in (members | {member: data.getvalue()}).items():
                    archive.writestr(name, content)
            yield f"{member} with {edit}"


@pytest.mark.compiled
@pytest.mark.parametrize("name", RESULTS)
def test_edited_arrays(name, tmp_path):
    RESULTS[name]().save(path := tmp_path / "whole.baytree")
    whole = baytree.load(path)
    tried = [use for use in uses(whole) if works(use, whole)]
    failures = []
    for edit in edited_copies(path, copy := tmp_path / "edited.baytree"):
        with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
            loaded = baytree.load(copy)
            try:
                for use in tried:
                    with contextlib.suppress(InputError):
                        use(loaded)
            except Exception as error:
                failures.append(f"{edit}: {error!r}")
    assert failures == []
