"""Sequences of symbols as arrays of codes."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, compress, islice
from typing import Any

import numpy as np

from baytree._core.arrays import Array, Bools, Ints
from baytree._core.errors import InputError
from baytree._core.limits import check_limit
from baytree.data.indexes import Indexes, indexes_of

GAP = -1
MAX_ALPHABET = 1 << 20

_UNKNOWN = -2
_USE_SEQUENCES = "pass several sequences as sequences=[...]"


@dataclass(frozen=True, eq=False, repr=False)
class Sequences:
    """Independent sequences over one alphabet, end to end in one array.

    Attributes
    ----------
    codes
        Each symbol's index in `alphabet`, or `GAP`, in the narrowest signed type that holds it.
    bounds
        Sequence i is ``codes[bounds[i]:bounds[i + 1]]``.
    alphabet
        The symbols, sorted unless they were declared.
    names
        One for each sequence, where the source gives them.
    notes
        How the source was read, in short phrases for a person.
    options
        The keyword arguments with which `read_sequences` reads another file the same way.
    indexes
        Those of the pandas objects that the symbols came from, if any.
    """

    codes: Ints
    bounds: Ints
    alphabet: tuple[Hashable, ...]
    names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    indexes: Indexes = ()

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, which: int) -> "Sequences":
        """One of the sequences, over the same alphabet."""
        which = range(len(self))[which]
        codes = self.codes[self.bounds[which] : self.bounds[which + 1]]
        names = self.names[which : which + 1]
        return replace(self, codes=codes, bounds=np.array([0, len(codes)]), names=names)

    def __repr__(self) -> str:
        return (
            f"Sequences({len(self):,} of total length {len(self.codes):,}, "
            f"over {len(self.alphabet):,} symbols)"
        )

    def chosen(self, is_chosen: Bools) -> "Sequences":
        """Some of the sequences, over the same alphabet."""
        lengths = np.diff(self.bounds)
        return replace(
            self,
            codes=self.codes[np.repeat(is_chosen, lengths)],
            bounds=np.append(0, lengths[is_chosen].cumsum()),
            names=tuple(compress(self.names, is_chosen)),
        )

    def place(self, offset: int) -> str:
        """Where ``codes[offset]`` lies, in words."""
        which = int(np.searchsorted(self.bounds, offset, side="right")) - 1
        index = f"index {offset - int(self.bounds[which]):,}"
        if self.names:
            return f"{index} of {self.names[which]!r}"
        return f"{index} of sequence {which:,}" if len(self) > 1 else index

    def recode(self, alphabet: Iterable[Hashable], *, unknown_as_gap: bool = False) -> "Sequences":
        """The same sequences over a declared alphabet. Any other symbol is an error, or a gap."""
        book = Codebook.of(alphabet)
        if book.symbols == self.alphabet:
            return replace(self, alphabet=book.symbols)
        table = [book.get(symbol, GAP if unknown_as_gap else _UNKNOWN) for symbol in self.alphabet]
        codes = _translate(self.codes, table, len(book))
        if _UNKNOWN in table and (codes == _UNKNOWN).any():
            offset = int(np.argmax(codes == _UNKNOWN))
            raise InputError(
                f"symbol {self.alphabet[self.codes[offset]]!r} at {self.place(offset)} is not in "
                f"the alphabet {abridged(book.symbols)}; declare every symbol with alphabet="
            )
        return replace(self, codes=codes, alphabet=book.symbols)


class Codebook(dict[Hashable, int]):
    """A checked alphabet that maps each symbol to its code. Keep one to encode many inputs."""

    symbols: tuple[Hashable, ...]

    @classmethod
    def of(cls, alphabet: Iterable[Hashable]) -> "Codebook":
        if isinstance(alphabet, cls):
            return alphabet
        try:
            listed = _in_order(alphabet) if isinstance(alphabet, Set) else alphabet
            symbols = tuple(map(_plain, islice(listed, MAX_ALPHABET + 1)))
            book = cls(zip(symbols, range(len(symbols)), strict=True))
        except TypeError:
            raise InputError(f"alphabet must list the symbols, not be {alphabet!r:.60}") from None
        check_limit(len(symbols), MAX_ALPHABET, "or more symbols in the alphabet")
        if len(book) < len(symbols):
            twice = next(symbol for code, symbol in enumerate(symbols) if book[symbol] != code)
            raise InputError(f"alphabet lists {twice!r} more than once")
        if not symbols or any(map(_is_gap, symbols)):
            raise InputError("alphabet must hold at least one symbol, and neither None nor NaN")
        book.symbols = symbols
        return book


def code_type(n_symbols: int) -> type[np.signedinteger[Any]]:
    """The narrowest type for the codes of an alphabet of this size."""
    check_limit(n_symbols, MAX_ALPHABET, "different symbols")
    return np.int8 if n_symbols < 1 << 7 else np.int16 if n_symbols < 1 << 15 else np.int32


def abridged(symbols: Sequence[Hashable], most: int = 12) -> str:
    """The first few symbols, for a message."""
    more = f", ... {len(symbols):,} in all" if len(symbols) > most else ""
    return f"({', '.join(map(repr, symbols[:most]))}{more})"


def encode(sequence: Any, alphabet: Iterable[Hashable] | None = None) -> Sequences:
    """Encode one sequence: a str, bytes, an array, a Series or a list of tokens.

    None and NaN are gaps. A `Sequences` passes through. Given an alphabet, one of its symbols
    stands for a sequence of length one.

    Examples
    --------
    >>> encoded = encode(["rain", "sun", None, "rain"])
    >>> encoded.alphabet, encoded.codes.tolist()
    (('rain', 'sun'), [0, 1, -1, 0])
    """
    book = None if alphabet is None else Codebook.of(alphabet)
    if isinstance(sequence, Sequences):
        return sequence if book is None else sequence.recode(book)
    if book is not None and np.isscalar(sequence) and sequence in book:
        codes = np.array([book[sequence]], code_type(len(book)))
        return Sequences(codes, np.array([0, 1]), book.symbols)
    if book is not None and (sequence is None or np.isscalar(sequence)):
        sequence = sequence if isinstance(sequence, str | bytes) else [sequence]
    codes, symbols = factorize(sequence)
    encoded = Sequences(codes, np.array([0, len(codes)]), symbols, indexes=indexes_of(sequence))
    if book is not None:
        return encoded.recode(book)
    if any(isinstance(symbol, tuple) for symbol in symbols):
        raise InputError(f"the sequence is nested: {_USE_SEQUENCES}, or declare alphabet=")
    if symbols and len(symbols) == np.count_nonzero(codes != GAP) and not isinstance(sequence, str):
        if all(isinstance(symbol, str | bytes) for symbol in symbols):
            raise InputError(
                f"every string in the list is different: {_USE_SEQUENCES}, or declare alphabet= "
                "if they are the tokens of one sequence"
            )
        if len(symbols) > 2 and any(isinstance(symbol, float) for symbol in symbols):
            raise InputError("every value is different: bin real numbers, or use autoregress")
    return encoded


def encode_many(sequences: Any, alphabet: Iterable[Hashable] | None = None) -> Sequences:
    """Encode independent sequences: any iterable of them, or the rows of a 2-D array or a frame.

    Examples
    --------
    >>> encode_many(["abba", "cab"]).bounds.tolist()
    [0, 4, 7]
    """
    if isinstance(sequences, Sequences):
        return encode(sequences, alphabet)
    if isinstance(sequences, str | bytes) or not isinstance(sequences, Iterable):
        raise InputError(f"sequences= takes a list of sequences, not a {type(sequences).__name__}")
    names = tuple(map(str, sequences)) if isinstance(sequences, Mapping) else ()
    if len(getattr(sequences, "shape", ())) == 2:
        rows = np.asanyarray(sequences)
        if hasattr(sequences, "columns") and _may_be_rounded(rows):
            frame: Any = sequences
            rows = np.array([frame[name].to_list() for name in frame.columns], dtype="O").T
        joined, bounds = rows.ravel(), np.arange(len(rows) + 1) * rows.shape[1]
    else:
        parts = list(sequences.values() if isinstance(sequences, Mapping) else sequences)
        if parts and all(isinstance(part, Sequences) for part in parts):
            return concatenate(parts, alphabet)
        joined, bounds = _join(parts)
    codes, symbols = factorize(joined)
    return encode(Sequences(codes, bounds, symbols, names, indexes=indexes_of(sequences)), alphabet)


def concatenate(
    parts: Sequence[Sequences], alphabet: Iterable[Hashable] | None = None
) -> Sequences:
    """All the sequences of `parts`, over the union of their alphabets unless one is declared."""
    if alphabet is None:
        alphabets = {part.alphabet for part in parts}
        alphabet = alphabets.pop() if len(alphabets) == 1 else set(chain(*alphabets))
    book = Codebook.of(alphabet)
    lengths = np.concatenate([[0], *(np.diff(part.bounds) for part in parts)])
    named = all(part.names for part in parts)
    return Sequences(
        np.concatenate([part.recode(book).codes for part in parts]),
        np.cumsum(lengths),
        book.symbols,
        tuple(chain.from_iterable(part.names for part in parts)) if named else (),
        tuple(dict.fromkeys(chain.from_iterable(part.notes for part in parts))),
        parts[0].options,
    )


def decode(codes: Ints, alphabet: Sequence[Hashable]) -> Any:
    """Symbols for `codes`: a str of characters, an array of numbers, or else a list."""
    if codes.min(initial=0) != GAP:
        if all(isinstance(symbol, str) and len(symbol) == 1 for symbol in alphabet):
            points = np.array([ord(str(symbol)) for symbol in alphabet], "<u4")
            return points[codes].tobytes().decode("utf-32-le", "surrogatepass")
        if all(isinstance(symbol, int | float) for symbol in alphabet):
            return np.array(alphabet)[codes]
    return np.fromiter([*alphabet, None], object)[codes].tolist()


def factorize(values: Any) -> tuple[Ints, tuple[Hashable, ...]]:
    """The codes and the sorted alphabet of a flat run of symbols, in any container."""
    if isinstance(values, str):
        if values.isascii():
            codes, points = _factorize_bytes(values.encode())
        else:
            wide = np.frombuffer(values.encode("utf-32-le", "surrogatepass"), "<u4")
            codes, points = _factorize_integers(wide)
        return codes, tuple(map(chr, points))
    if isinstance(values, bytes | bytearray):
        return _factorize_bytes(bytes(values))
    if isinstance(values, Mapping | Set) or not hasattr(values, "__getitem__"):
        if isinstance(values, Mapping | Set) or not isinstance(values, Iterable):
            raise InputError(f"this {type(values).__name__} is not a sequence of symbols")
    elif len(getattr(values, "shape", (0,))) != 1:
        raise InputError(f"the sequence has shape {values.shape}, not one axis: {_USE_SEQUENCES}")
    if hasattr(values, "factorize") and values.dtype.kind not in "iuf":  # pandas
        codes, tokens = values.factorize()
        return _sort_codes(codes, list(tokens))
    if hasattr(values, "replace_strict") and values.dtype.to_python() is str:  # polars
        from polars import Int32, String

        words = values.cast(String)
        tokens = words.unique().drop_nulls().to_list()
        numbers = list(range(len(tokens)))
        codes = words.replace_strict(tokens, numbers, default=GAP, return_dtype=Int32)
        return _sort_codes(codes.to_numpy(), tokens)
    if hasattr(values, "__array__"):
        array = np.asanyarray(values)
        if not (hasattr(values, "to_list") and _may_be_rounded(array)):
            return _factorize_array(array)
    return _factorize_tokens(values if isinstance(values, list) else list(values))


def _may_be_rounded(array: Array) -> bool:
    """A column of integers turns float at a gap, which would merge large ones such as hashes."""
    return array.dtype.kind == "f" and bool((np.abs(array) >= np.float64(2**53)).any())


def _factorize_bytes(data: bytes) -> tuple[Ints, tuple[int, ...]]:
    present, rest = set(), data
    while rest:  # Deleting the bytes found so far is several times faster than counting them.
        present |= (found := set(rest[:: len(rest) // 1024 + 1]))
        rest = rest.translate(None, bytes(found))
    symbols = bytes(sorted(present))
    codes = np.frombuffer(data.translate(bytes.maketrans(symbols, bytes(range(len(symbols))))), "B")
    return codes.view(np.int8) if len(symbols) < 128 else codes.astype(np.int16), tuple(symbols)


def _factorize_integers(values: Array) -> tuple[Ints, tuple[int, ...]]:
    low, high = int(values.min()), int(values.max())
    if high - low < 256:
        data = (values.astype("B") - np.uint8(low % 256)).tobytes()
        if high - low < 127 and all(offset in data for offset in range(high - low)):
            return np.frombuffer(data, np.int8), tuple(range(low, high + 1))
        codes, offsets = _factorize_bytes(data)
        return codes, tuple(low + offset for offset in offsets)
    if low >= 0 and high < max(4 * len(values), 1 << 16):
        present = np.zeros(high + 1, bool)
        present[values] = True
        symbols = np.flatnonzero(present)
        codes = (np.cumsum(present) - 1).astype(code_type(len(symbols)))[values]
    else:
        symbols = np.unique(values)
        codes = np.searchsorted(symbols, values).astype(code_type(len(symbols)))
    return codes, tuple(symbols.tolist())


def _factorize_array(values: Array) -> tuple[Ints, tuple[Hashable, ...]]:
    if len(values) and not isinstance(values, np.ma.MaskedArray):
        if values.dtype.kind in "iu":
            return _factorize_integers(values)
        if values.dtype.kind == "b":
            codes, bits = _factorize_bytes(values.tobytes())
            return codes, tuple(map(bool, bits))
        if values.dtype.kind == "U" and 0 < values.itemsize <= 256:
            codes, examples = _group_words(values)
            if (examples[codes] == values).all():
                return _sort_codes(codes, examples.tolist())
        if values.dtype.kind == "f":
            known = ~np.isnan(values)
            numbers = values[known]
            if len(numbers) and float(np.abs(numbers).max()) < 2**53:
                whole = numbers.astype(np.int64)
                if (whole == numbers).all():
                    inner, symbols = _factorize_integers(whole)
                    codes = np.full(len(values), GAP, inner.dtype)
                    codes[known] = inner
                    return codes, symbols
    return _factorize_tokens(values.tolist())


def _group_words(values: Array) -> tuple[Ints, Array]:
    """Group fixed-width strings by a hash, with one example of each group. The caller checks."""
    points = np.ascontiguousarray(values).view(np.uint32).reshape(len(values), -1)
    powers = np.uint32(0x9E3779B1) ** np.arange(points.shape[1], dtype=np.uint32)
    codes, hashes = _factorize_integers(points @ powers)
    where = np.empty(len(hashes), np.intp)
    where[codes] = np.arange(len(values))
    return codes, values[where]


def _factorize_tokens(tokens: list[Any]) -> tuple[Ints, tuple[Hashable, ...]]:
    if tokens and type(tokens[0]) is int:
        with suppress(TypeError, ValueError):  # Unless all are whole numbers from 0 to 255.
            return _factorize_bytes(bytes(tokens))
    try:
        first_seen = {token: code for code, token in enumerate(dict.fromkeys(tokens))}
    except TypeError:
        raise InputError(f"the sequence is nested: {_USE_SEQUENCES}") from None
    codes = np.fromiter(map(first_seen.__getitem__, tokens), np.int32, len(tokens))
    return _sort_codes(codes, list(first_seen))


def _sort_codes(codes: Ints, tokens: list[Any]) -> tuple[Ints, tuple[Hashable, ...]]:
    """Renumber codes into `tokens` so that the alphabet is sorted and holds no gap."""
    tokens = list(map(_plain, tokens))
    symbols = _in_order(token for token in tokens if not _is_gap(token))
    rank = {symbol: code for code, symbol in enumerate(symbols)}
    return _translate(codes, [rank.get(token, GAP) for token in tokens], len(rank)), tuple(symbols)


def _translate(codes: Ints, table: list[int], n_symbols: int) -> Ints:
    lookup = np.array([*table, GAP], code_type(n_symbols))
    if codes.itemsize == lookup.itemsize == 1:
        padded = lookup.tobytes().ljust(256, lookup[-1:].tobytes())
        return np.frombuffer(codes.tobytes().translate(padded), np.int8)
    return lookup[codes]


def _join(parts: list[Any]) -> tuple[Any, Ints]:
    kinds = set(map(type, parts))
    if not all(hasattr(kind, "__len__") for kind in kinds):
        for which, part in enumerate(parts):
            if not isinstance(part, Iterable):
                raise InputError(
                    f"sequence {which:,} is {_plain(part)!r:.40}, not a sequence of symbols; "
                    "put a single sequence in a list of its own"
                )
        parts = [part if hasattr(part, "__len__") else list(part) for part in parts]
    bounds = np.cumsum([0, *map(len, parts)])
    if all(issubclass(kind, str) for kind in kinds):
        return "".join(parts), bounds
    if kinds == {bytes}:
        return b"".join(parts), bounds
    if kinds == {np.ndarray} and len({(part.dtype, part.ndim) for part in parts}) == 1:
        return np.concatenate(parts), bounds
    return list(chain.from_iterable(parts)), bounds


def _plain(token: Any) -> Any:
    """NumPy's scalars as Python's, and 2.0 as 2: a column of integers turns float at a gap."""
    token = token.item() if isinstance(token, np.generic) else token
    return int(token) if isinstance(token, float) and token.is_integer() else token


def _is_gap(token: Any) -> bool:
    try:
        return token is None or bool(token != token)
    except TypeError:  # pandas.NA
        return True


def _in_order(symbols: Iterable[Any]) -> list[Any]:
    listed = list(symbols)
    try:
        return sorted(listed)
    except TypeError:
        return sorted(listed, key=lambda symbol: (type(symbol).__name__, repr(symbol)))
