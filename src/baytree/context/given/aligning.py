"""`given=` as users write it, lined up with the sequences that it accompanies."""

from collections.abc import Hashable, Mapping, Sized
from typing import Any

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import InputError
from baytree._core.text import counted
from baytree.context.given.layout import PHASE, Layout, Stream
from baytree.context.prediction.scores import UNKNOWN, HeldOut
from baytree.data.indexes import check_indexes, check_order, indexes_of
from baytree.data.symbols import GAP, Sequences, abridged, encode_many, factorize

MISSING = "<missing>"
"""The value of a covariate that a sequence lacks. As a gap it would hide that sequence's past."""

_UNNAMED = "given"
_FEW_NUMBERS = 5
_LONGEST_WORD = 12


def first_columns(
    data: Sequences, given: Any, period: int | None, *, ends: bool
) -> tuple[list[Stream], list[Ints]]:
    """All streams but the predicted one, and their codes beside each of its symbols."""
    streams, columns = [], []
    if period is not None:
        streams.append(Stream(PHASE, tuple(range(period)), True))
        columns.append(steps_into(closed(data.bounds, ends)) % period)
    if not (named := _named(given, data)) and given is not None and period is None:
        raise InputError("given= names no stream")
    for name, values in named.items():
        if name == PHASE and period is not None:
            raise InputError(f"period= adds a stream called {PHASE!r}; give yours another name")
        found, is_fixed = _read(name, values, data, None)
        if not (found.codes != GAP).any():
            raise InputError(f"{_called(name)} holds no symbol, only gaps")
        is_real = any(isinstance(symbol, float) for symbol in found.alphabet)
        if is_real and len(found.alphabet) > max(_FEW_NUMBERS, len(found.codes) / 20):
            raise InputError(
                f"{_called(name)} takes {len(found.alphabet):,} values; bin real numbers into a "
                "few ranges first"
            )
        options = values.options if isinstance(values, Sequences) else None
        streams.append(Stream(name, found.alphabet, is_fixed, options))
        columns.append(_beside(found.codes, data.bounds, is_fixed, ends))
    return streams, columns


def later_columns(
    layout: Layout,
    data: Sequences,
    given: Any,
    *,
    ends: bool,
    learns: bool,
    last_row: Ints | None = None,
) -> list[Ints]:
    """The same for new `data`, in a fit's own codes. It may go on from the `last_row` of a text.

    A symbol that the fit does not know matches no context, and is refused if the fit `learns`.
    """
    names = list(layout.given)
    named = _named(given, data, names)
    if unknown := [name for name in named if name not in names]:
        known = f"only {abridged(names)}" if names else "nothing"
        raise InputError(f"this fit was given {known}, so it has no use for {_called(unknown[0])}")
    columns = []
    if layout.period is not None:
        phase = 0 if last_row is None else int(last_row[0]) + 1
        columns.append((steps_into(closed(data.bounds, ends)) + phase) % layout.period)
    for column, (name, stream) in enumerate(layout.given.items(), len(columns)):
        carried = last_row[column : column + 1] if last_row is not None else None
        if name in named:
            found = _read(name, named[name], data, stream.is_fixed)[0]
            codes = _recoded(found, stream, learns)
            if stream.is_fixed and carried is not None and codes[0] != carried[0]:
                raise InputError(f"{_called(name)} is fixed, so it cannot change within a sequence")
        elif stream.is_fixed and carried is not None:
            codes = carried
        elif not stream.is_fixed and not len(data.codes):
            codes = data.codes
        else:
            raise InputError(f"this fit also reads {name!r}: pass its values for these as given=")
        columns.append(_beside(codes, data.bounds, stream.is_fixed, ends))
    return columns


def beside_laid(layout: Layout, laid: HeldOut, given: Any, *, ends: bool) -> tuple[Ints, Ints]:
    """The woven text of held-out sequences, and the place in it of each entry of their own."""
    bounds, own = laid.starts - np.arange(len(laid.starts)), np.delete(laid.text, laid.starts[:-1])
    bare = bounds - np.arange(len(bounds)) * ends
    data = Sequences(own[: bare[-1]], bare, (), laid.names, indexes=laid.indexes)  # Codes unused.
    columns = later_columns(layout, data, given, ends=ends, learns=False)
    return layout.woven([*columns, own], bounds), layout.places(bounds, lead=1)


def after_history(layout: Layout, history: Sequences, codes: Ints, given: Any) -> Ints:
    """The woven text of a history with these `codes`, up to a gap for the symbol to come."""
    columns = later_columns(layout, history, given, ends=True, learns=False)
    return layout.woven([*columns, np.append(codes, GAP)], closed(history.bounds, True))


def with_ends(data: Sequences) -> Ints:
    """The codes, with the last symbol of the alphabet closing each sequence."""
    return np.insert(data.codes, data.bounds[1:], len(data.alphabet) - 1)


def closed(bounds: Ints, ends: bool) -> Ints:
    """The bounds of sequences that may each have gained an end."""
    return bounds + np.arange(len(bounds)) * ends


def steps_into(bounds: Ints) -> Ints:
    """Each symbol's index within its sequence."""
    firsts = np.repeat(bounds[:-1].astype(np.int32), np.diff(bounds))
    return np.arange(len(firsts), dtype=np.int32) - firsts


def _beside(codes: Ints, bounds: Ints, is_fixed: bool, ends: bool) -> Ints:
    if is_fixed:
        return np.repeat(codes, np.diff(bounds) + ends)
    return np.insert(codes, bounds[1:], GAP) if ends else codes


def _called(name: str) -> str:
    return "given=" if name == _UNNAMED else f"given {name!r}"


def _named(given: Any, data: Sequences, known: list[str] | None = None) -> dict[str, Any]:
    """Each stream or covariate by name, with its parts in the order of the sequences."""
    parts = {} if given is None else _parts(given, data, known)
    named = {name: _in_order(name, values, data.names) for name, values in parts.items()}
    indexes = ((_called(name), indexes_of(values)) for name, values in named.items())
    check_indexes([("the sequence" + "s" * (len(data) > 1), data.indexes), *indexes])
    return named


def _in_order(name: str, values: Any, names: tuple[str, ...]) -> Any:
    """A dict, or records that bear the sequences' names, as a list in the sequences' order."""
    if hasattr(values, "iloc") and len(names) > 1:
        check_order(_called(name), values.index, names)
    if isinstance(values, Mapping):
        by_name = {str(key): part for key, part in values.items()}
    elif isinstance(values, Sequences) and values.names != names and {*values.names} & {*names}:
        by_name = {key: values[at] for at, key in enumerate(values.names)}
        if len(by_name) < len(values):
            raise InputError(f"{_called(name)} has a name twice; put it in the sequences' order")
    else:
        return values
    if not names:
        raise InputError(f"{_called(name)} goes by name, so give sequences= as a dict too")
    if absent := [each for each in names if each not in by_name]:
        raise InputError(f"{_called(name)} has nothing for the sequence named {absent[0]!r}")
    return [by_name[each] for each in names]


def _parts(given: Any, data: Sequences, known: list[str] | None) -> dict[str, Any]:
    """Those that have no name take the `known` ones in order."""
    if isinstance(given, Mapping) and not (data.names and {*map(str, given)} >= {*data.names}):
        return {str(name): values for name, values in given.items()}
    lengths, shape = np.diff(data.bounds), list(getattr(given, "shape", ()))
    is_one_each = len(shape) == 2 and shape[0] == len(data) and (lengths == shape[1]).all()
    if hasattr(given, "columns") and not is_one_each:
        return {str(name): given[name] for name in given.columns}
    parts = [given]
    if len(data) == 1 and len(shape) == 2:
        parts = list(given.T if shape[0] == lengths[0] else given)
    elif len(data) == 1 and isinstance(given, list | tuple) and given:
        is_nested = not isinstance(given[0], Hashable) or len(given) != lengths[0]
        if is_nested and any(_length(part) == lengths[0] for part in given[:100]):
            parts = list(given)
    if known is not None and len(known) == len(parts):
        return dict(zip(known, parts, strict=True))
    if known:
        raise InputError(f"this fit reads {abridged(known)}: pass given= as a dict of those")
    names = [getattr(part, "name", None) for part in parts]
    if all(isinstance(name, str) and name for name in names) and len(set(names)) == len(names):
        return dict(zip(map(str, names), parts, strict=True))
    return {_UNNAMED + str(at) * (len(parts) > 1): part for at, part in enumerate(parts)}


def _length(values: Any) -> int:
    if isinstance(values, Sequences):
        return len(values.codes)
    return len(values) if isinstance(values, Sized) else -1


def _read(name: str, values: Any, data: Sequences, is_fixed: bool | None) -> tuple[Sequences, bool]:
    """A code for each symbol of `data` or, if the second value is true, for each sequence."""
    try:
        if _are_labels(values, data, is_fixed):
            return _covariate([values] if np.isscalar(values) else values, len(data)), True
        found = _stream(values, data)
        if is_fixed is False or (is_fixed is None and (len(data) == 1 or len(found.alphabet) < 2)):
            return found, False
        labels, is_known = np.full(len(data), GAP), found.codes != GAP
        owners = np.repeat(np.arange(len(data)), np.diff(data.bounds))[is_known]
        labels[owners] = found.codes[is_known]
        if (labels[owners] == found.codes[is_known]).all():
            return _covariate(np.fromiter([*found.alphabet, None], object)[labels], len(data)), True
        if is_fixed:
            raise InputError("it was fixed for each sequence in the fit, but here it changes")
    except InputError as error:
        raise InputError(f"{_called(name)}: {error}") from None
    return found, False


def _are_labels(values: Any, data: Sequences, is_fixed: bool | None) -> bool:
    """Whether there is one value for each sequence. A str may be a label, or spell a stream."""
    if is_fixed is False or len(getattr(values, "shape", ())) > 1:
        return False
    if isinstance(values, Sequences):  # Perhaps a table's column, beside a sequence in each row.
        return len(values) == 1 and len(values.codes) == len(data) and (is_fixed or len(data) > 1)
    if len(data) == 1:
        return bool(is_fixed) and (np.isscalar(values) or _length(values) == 1)
    if isinstance(values, str | bytes) or not isinstance(values, Sized):
        raise InputError(f"it needs a stream or a value for each of the {len(data):,} sequences")
    items: list[Any] = list(values)  # type: ignore[call-overload]
    if any(isinstance(item, Sized) and not isinstance(item, str) for item in items):
        return False
    if is_fixed or len(items) != len(data) or not all(isinstance(item, str) for item in items):
        return True
    if str(getattr(values, "dtype", "")).lower().startswith("categor"):
        return True
    own, lengths = np.array(list(map(len, items))), np.diff(data.bounds)
    distinct = set(items)
    are_repeated = 2 * len(distinct) <= len(items)
    if (own == lengths).all():  # Unless they are words, as "case" and "ctrl" beside four symbols.
        are_words = max(map(len, distinct)) <= _LONGEST_WORD
        return are_repeated and are_words and 1 < len(distinct) < len(set("".join(distinct)))
    # Streams that are a little too long or too short must be refused, not taken for labels.
    return bool(are_repeated or np.median(own / (lengths + 1)) < 0.5)


def _covariate(labels: Any, n_sequences: int) -> Sequences:
    is_encoded = isinstance(labels, Sequences)
    codes, alphabet = (labels.codes, labels.alphabet) if is_encoded else factorize(labels)
    if len(codes) != n_sequences:
        raise InputError(
            f"it has {counted(len(codes), 'value')} for {counted(n_sequences, 'sequence')}; "
            "give a stream or a fixed value for each"
        )
    if GAP in codes and alphabet:
        codes, alphabet = np.where(codes == GAP, len(alphabet), codes), (*alphabet, MISSING)
    return Sequences(codes, np.arange(n_sequences + 1), alphabet)


def _stream(values: Any, data: Sequences) -> Sequences:
    if len(data) == 1 and not isinstance(values, Sequences):
        is_wrapped = _length(values) == 1 and _length(next(iter(values))) == len(data.codes) != 1
        values = next(iter(values)) if is_wrapped else values
        values = [values] if np.isscalar(values) and not isinstance(values, str | bytes) else values
    found = encode_many(values if len(data) > 1 or isinstance(values, Sequences) else [values])
    if len(found) != len(data):
        raise InputError(f"it has {counted(len(found), 'sequence')} beside {len(data):,}")
    own, lengths = np.diff(found.bounds), np.diff(data.bounds)
    if len(differ := np.flatnonzero(own != lengths)):
        at = int(differ[0])
        which = repr(data.names[at]) if data.names else f"sequence {at:,}"
        raise InputError(
            f"it has {counted(int(own[at]), 'symbol')}, but "
            f"{which if len(data) > 1 else 'the sequence'} has {lengths[at]:,}; "
            "streams must be of equal length, with a gap for each missing step"
        )
    return found


def _recoded(found: Sequences, stream: Stream, learns: bool) -> Ints:
    """Symbols also match by spelling, as a file's "1" does 1."""
    book = {str(symbol): code for code, symbol in enumerate(stream.alphabet)}
    exact = {symbol: code for code, symbol in enumerate(stream.alphabet)}
    symbols = (*found.alphabet, MISSING)
    table = np.array([exact.get(s, book.get(str(s), UNKNOWN)) for s in symbols], np.int32)
    table[-1] = table[-1] if stream.is_fixed else GAP
    codes = table[found.codes]
    is_new = codes == UNKNOWN
    if is_new.any() and (learns or not (codes > GAP).any()):
        raise InputError(
            f"{_called(str(stream.name))} holds {symbols[found.codes[is_new.argmax()]]!r}, but the "
            f"fit knows only {abridged(stream.alphabet)} there"
        )
    return codes
