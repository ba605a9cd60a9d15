import io
import itertools
import sys

import pytest


@pytest.fixture(scope="session")
def file(tmp_path_factory):
    """Write text or bytes to a new file, and return its path."""
    folder, numbers = tmp_path_factory.mktemp("files"), itertools.count()

    def write(content, suffix=".txt"):
        path = folder / f"{next(numbers)}{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def stdin(monkeypatch):
    return lambda data: monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(data), "utf-8")
    )


@pytest.fixture(scope="session")
def cells():
    """A table's rows as lists of its numbers and then its categories, with None where missing."""

    def rows(table):
        return [
            [None if number != number else number for number in numbers]
            + [(*values, None)[code] for values, code in zip(table.categories, codes, strict=True)]
            for numbers, codes in zip(table.numeric.tolist(), table.codes.tolist(), strict=True)
        ]

    return rows
