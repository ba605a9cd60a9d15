import os

import pytest

IS_COMPILED = os.environ.get("NUMBA_DISABLE_JIT", "0") == "0"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if (
            IS_COMPILED
        ):  # One worker for each package's tests, so that it compiles the kernels once.
            item.add_marker(pytest.mark.xdist_group(item.path.parent.name))
        elif item.get_closest_marker("compiled"):
            item.add_marker(pytest.mark.skip(reason="needs compiled kernels"))
        else:  # Kernels rely on IEEE arithmetic and wrapping integers, which NumPy warns of.
            item.add_marker(pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning"))


@pytest.fixture(autouse=True)
def examples_write_to_a_scratch_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
