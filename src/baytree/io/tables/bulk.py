"""Long, regular CSV as columns, read in pieces on every core."""

from collections.abc import Callable, Collection, Hashable, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.threads import parallel_map
from baytree.data.columns import Column, Source, factorize, text_column
from baytree.data.numerals import NO_NUMBER
from baytree.io.tables.csv_kernel import (
    IRREGULAR,
    MAX_EXPONENT,
    NUMBERS,
    PADDING,
    TEXT,
    Grid,
    Words,
    scan,
)


class _Piece(NamedTuple):
    text: str
    first_row: int
    last_row: int


def read_regular(
    texts: list[str],
    delimiter: str,
    names: Sequence[Hashable],
    wanted: list[int],
    numeric: Collection[int],
    source: Source,
    tidy: Callable[[str], str] | None = None,
) -> list[Column] | None:
    """The wanted columns of text in pieces of whole lines, or None if some row is irregular.

    A `numeric` column that holds anything but plain numbers and missing cells comes as text.
    Irregular pieces get a second try after `tidy`.
    """
    if not (pieces := _pieces(texts)):
        return None
    source.check_size(pieces[-1].last_row, len(names))
    blanks = NO_NUMBER | source.missing | {""}
    found: dict[int, Column] = {}
    # A code such as -999 for a missing cell is known by its spelling.
    numeric = set() if any(word[-1:].isdigit() for word in source.missing) else set(numeric)
    while unread := [at for at in wanted if at not in found]:
        grid = _grid(len(names), unread, numeric, pieces[-1].last_row, delimiter, source)
        scanned = parallel_map(partial(_scan_piece, grid), pieces)
        if not all(scanned):
            if tidy is None:
                return None
            texts = [p.text if ok else tidy(p.text) for p, ok in zip(pieces, scanned, strict=True)]
            return read_regular(texts, delimiter, names, wanted, numeric, source)
        pools, owners, keys = zip(*filter(None, scanned), strict=True)
        offsets = np.cumsum([0, *map(len, keys)])
        words = np.fromiter(b"".join(pools).decode().split("\n"), object, offsets[-1])
        own = _by_column(np.concatenate(owners), len(names))
        new_codes, values, all_keys = np.zeros(len(words), np.int32), {}, np.concatenate(keys)
        for at in unread:
            if at not in numeric:
                values[at], new_codes[own[at]] = _merge(words[own[at]].tolist(), all_keys[own[at]])
            elif blanks.issuperset(map(str.strip, words[own[at]])):
                found[at] = Column(
                    names[at], "real", grid.numbers[:, grid.slots[at]], is_scanned=True
                )
        parallel_map(partial(_renumber, grid.codes, new_codes), zip(pieces, offsets, strict=False))
        for at in values:
            found[at] = text_column(names[at], values[at], grid.codes[grid.slots[at]])
        numeric = set()
    return [found[at] for at in wanted]


def _count_lines(text: str) -> int:
    """Several times as fast as `str.count`."""
    is_end = np.frombuffer(text.encode(), np.uint8) == ord("\n")
    return int(np.count_nonzero(is_end[:-1])) + 1


def _pieces(texts: list[str]) -> list[_Piece]:
    texts = list(filter(None, texts))
    rows = accumulate(map(_count_lines, texts))
    return [_Piece(text, *span) for text, span in zip(texts, pairwise([0, *rows]), strict=True)]


def _grid(
    width: int, wanted: list[int], numeric: set[int], rows: int, delimiter: str, source: Source
) -> Grid:
    kinds = np.zeros(width, np.int64)
    kinds[wanted] = [NUMBERS if at in numeric else TEXT for at in wanted]
    is_numbers, is_text = kinds == NUMBERS, kinds == TEXT
    point = source.decimal if source.decimal and source.decimal != delimiter else "\0"
    return Grid(
        ord(delimiter),
        ord(point),
        kinds,
        np.where(is_numbers, is_numbers.cumsum(), is_text.cumsum()) - 1,
        np.empty((rows, is_numbers.sum())),
        np.empty((is_text.sum(), rows), np.int32),
        _powers_of_ten(),
    )


@cache
def _powers_of_ten() -> Floats:
    exact = (Fraction(10) ** exponent for exponent in range(-MAX_EXPONENT, MAX_EXPONENT + 1))
    return np.array([(float(power), float(power - Fraction(float(power)))) for power in exact])


def _scan_piece(grid: Grid, piece: _Piece) -> tuple[bytes, Ints, Array] | None:
    """The words of a piece, one to a line, and the column and key of each."""
    ending = "\n" * (PADDING + (not piece.text.endswith("\n")))
    data = np.frombuffer((piece.text + ending).encode(), np.uint8)
    most = min(len(data), (piece.last_row - piece.first_row) * int(np.count_nonzero(grid.kinds)))
    words = Words(
        np.empty(len(data) + 1, np.uint8),
        np.empty(most + 1, np.int64),
        np.empty(most, np.int32),
        np.empty(most, np.uint64),
        np.zeros(1 << (most + most // 4).bit_length(), np.int32),
    )
    words.starts[0] = 0
    if (count := scan(data, piece.first_row, grid, words)) == IRREGULAR:
        return None
    pool = words.pool[: words.starts[count]].tobytes()
    return pool, words.columns[:count].copy(), words.keys[:count].copy()


def _by_column(owners: Ints, width: int) -> list[Ints]:
    """The indices of each column's words."""
    return np.split(
        np.argsort(owners, kind="stable"), np.bincount(owners, minlength=width).cumsum()
    )


def _merge(words: list[str], keys: Array) -> tuple[list[str], Ints]:
    """The distinct words of all pieces, and each word's index among them."""
    if np.diff(np.sort(keys)).all():
        return words, np.arange(len(words))
    values, codes = factorize(words)
    # Sorting here, for each piece's words, spares a later pass over every row.
    column = Column(None, "text", values=values, codes=codes)
    column = column.sorted() if len(values) < 1000 else column
    return column.values, column.codes


def _renumber(codes: Ints, new_codes: Ints, piece_and_offset: tuple[_Piece, int]) -> None:
    piece, offset = piece_and_offset
    part = codes[:, piece.first_row : piece.last_row]
    part[...] = new_codes[offset:].take(part, mode="wrap")
