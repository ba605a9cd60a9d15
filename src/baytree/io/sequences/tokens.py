"""Sequences of tokens: split from plain text, then encoded or cut into bins."""

import csv
import dataclasses
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain, pairwise, repeat
from numbers import Integral
from operator import methodcaller
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, whole_number
from baytree.data.columns import Column, Source, factorize_batches, listed, text_column
from baytree.data.limits import MAX_BINS
from baytree.data.numerals import NO_TOKEN, as_numbers, is_number, missing_words, parse_numbers
from baytree.data.symbols import GAP, Sequences, code_type
from baytree.io.sequences.plain import find_separator, is_word_wrapped, settle_lines

Bins: TypeAlias = int | str | Iterable[float] | None

_LINE_END = "\0"


class Tokens(NamedTuple):
    """Sequences end to end in one column."""

    column: Column
    bounds: Ints
    notes: list[str]
    names: tuple[str, ...] = ()


def one_sequence(column: Column, notes: list[str]) -> Tokens:
    return Tokens(column, np.array([0, len(column)]), notes)


def _tokenized(text: str, separator: str, split: Callable[[str], list[str]]) -> Column:
    """The tokens that `split` finds, a piece of the text at a time."""

    def batches() -> Iterator[list[str]]:
        start = 0
        while start <= len(text):
            stop = text.find(separator, start + 2**20)
            stop = len(text) if stop < 0 else stop
            yield split(text[start:stop])
            start = stop + len(separator)

    return text_column("tokens", *factorize_batches(batches()))


def _by_lines(marked: Column) -> tuple[Column, Ints]:
    """Tokens less the `_LINE_END` among them, and the bounds of the lines that hold any."""
    is_end = np.array([*map(_LINE_END.__eq__, marked.values), False])[marked.codes]
    ends = np.flatnonzero(is_end)
    column = dataclasses.replace(marked, codes=marked.codes[~is_end]).without({_LINE_END})
    return column, np.unique(np.concatenate([[0], ends - np.arange(len(ends)), [len(column)]]))


def _sequences(column: Column, bounds: Ints, lines: str, note: str) -> Tokens:
    if lines == "separate":
        return Tokens(column, bounds, [note, "each line is a sequence"])
    return one_sequence(column, [note])


def line_tokens(text: str) -> Tokens:
    """One token on each line. A blank line is a gap, unless the whole text is double-spaced."""
    column = _tokenized(text, "\n", methodcaller("split", "\n"))
    if np.all(column.codes[1::2] < 0):
        column = dataclasses.replace(column, codes=column.codes[::2])
    unquoted = [re.sub(r'^"(.*)"$', r"\1", v) if v[0] == '"' else v for v in column.values]
    return one_sequence(column.renamed(unquoted).without({""}), ["each line is a symbol"])


def word_tokens(text: str, lines: str) -> Tokens:
    """The words of prose."""
    find_words = re.compile(rf"\w+(?:['\u2019]\w+)*|{_LINE_END}").findall
    marked = _tokenized(text.lower().replace("\n", f" {_LINE_END} "), " ", find_words)
    return _sequences(*_by_lines(marked), lines, "words in lower case, without punctuation")


def split_tokens(text: str, separator: str | None, lines: str, name: str) -> Tokens:
    """Tokens between separators. An empty cell is a gap, but padding after a row is nothing."""
    separator = separator or find_separator(text) or " "
    texts = list(filter(None, map(str.rstrip, text.split("\n"), repeat(" " + separator))))
    if not texts:
        raise InputError(f"{name} holds no symbols")
    if '"' in text:
        mark = "\x1f" if len(separator) > 1 else separator
        marked_lines = (line.replace(separator, mark) for line in texts)
        cells = csv.reader(marked_lines, delimiter=mark, skipinitialspace=True)
        rows = [[*row, _LINE_END] for row in cells]
        if len(rows) < len(texts):
            raise InputError(f"{name}: a quote is not closed on its line; correct it")
        marked = text_column("tokens", *factorize_batches(rows))
    else:
        split = methodcaller("split", None if separator == " " else separator)
        marked = _tokenized(f"{separator}{_LINE_END}{separator}".join(texts), separator, split)
    column, bounds = _by_lines(marked)
    if lines == "auto":
        counts = np.diff(bounds).tolist()
        values = np.array([*column.values, ""], object)
        first_rows = (column.codes[start:stop][:5000] for start, stop in pairwise(bounds[:2000]))
        _refuse_table([values[codes].tolist() for codes in first_rows], name)
        is_even = separator != " " and len(set(counts)) == 1
        if len(counts) > 1 and (is_even or separator not in " ,;\t"):
            lines = "separate"
        elif len(set(counts[:-1])) > 1 and " " in texts[0] and is_word_wrapped(texts):
            lines = "join"
        else:
            lines = settle_lines(counts, name)
    mark = "spaces" if separator == " " else repr(separator)
    return _sequences(column, bounds, lines, f"tokens split by {mark}")


def _refuse_table(rows: list[list[str]], name: str) -> None:
    """Column names, or a column of ids, must not be taken for symbols."""
    first, below = rows[0], rows[1:]
    if not below or max(map(len, rows[:2])) < 2:
        return
    if len(first) == 1 < len(set(map(len, below))):  # A short sequence, as no table is ragged.
        return
    others = set(chain.from_iterable(row[1:] for row in below))
    starts = {row[0] for row in below}
    new = len(set(first) - others - starts)
    has_header = (
        len(set(first)) == len(first)
        and 2 * new > len(first)
        and (len(below) > 1 or new == len(first))
    )
    has_ids = len(starts) == len(below) >= 4 and 2 * len(starts - others) > len(starts)
    if has_header or has_ids:
        raise InputError(
            f"{name} looks like a table, whose first row is {listed(first)}; give --column NAME "
            "for one column (with --id and --time for an event log), --columns FIRST:LAST for a "
            "sequence in each row, or --lines separate if every cell is a symbol"
        )


def without_traminer_marks(
    tokens: Tokens, source: Source, alphabet: Iterable[Hashable] | None
) -> Tokens:
    """Among states that have names, "*" is a missing one, and "%" pads a short sequence."""
    states = set(tokens.column.values) - NO_TOKEN
    marks = states & {"*", "%"} - set(alphabet or ())
    are_named = all(re.search(r"\w", state) for state in states - {"*", "%"})
    if not marks or len(states - marks) < 2 or not are_named or "" in source.missing:
        return tokens
    note = f"{listed(sorted(marks))} taken as no state, as in TraMineR"
    return tokens._replace(column=tokens.column.without(marks), notes=[*tokens.notes, note])


def token_sequences(
    tokens: Tokens, source: Source, alphabet: Iterable[Hashable] | None, *, has_gaps: bool = True
) -> Sequences:
    """Encode tokens. A declared symbol is never a gap."""
    declared = set(map(str, alphabet or ()))
    gaps = missing_words(tokens.column.values, NO_TOKEN if has_gaps else frozenset(), source)
    column = tokens.column.normalized().without(gaps - declared)
    if has_gaps and not declared.issuperset(column.values):
        column = _merge_numbers(column, source, may_be_reals=not declared)
    column = column.sorted()
    if all(map(str.isdecimal, column.values)):  # So that 10 follows 9.
        order = sorted(range(len(column.values)), key=lambda at: len(column.values[at]))
        column = column.recoded([column.values[at] for at in order], np.argsort(order))
    codes = column.codes.astype(code_type(len(column.values)))
    notes = (*tokens.notes, *(column.notes_on_twins() if len(column.values) < 1000 else ()))
    return Sequences(codes, tokens.bounds, tuple(column.values), tokens.names, notes)


def _merge_numbers(column: Column, source: Source, may_be_reals: bool) -> Column:
    """Make "2.0" the symbol "2", as pandas and NumPy may write it; and refuse measurements."""
    if not all(map(is_number, column.values)):
        return column
    column = column.renamed(list(map(_whole, column.values)))
    has_fractions = any(re.search("[.,]", value) for value in column.values[:1000])
    varied = len(column.values) / max(len(column), 1)
    if may_be_reals and (
        (has_fractions and (len(column.values) > 20 or varied > 0.8))
        or (len(column.values) > 50 and varied > 0.5)
    ):
        steps = np.diff(parse_numbers(column, source)[column.codes[column.codes >= 0]])
        if len(steps) >= 10 and abs(np.sign(steps).sum()) >= 0.9 * np.count_nonzero(steps):
            raise source.error(
                "the numbers only ever rise or fall, as times or a counter do, so they are not "
                "symbols; count the events in equal steps of time, as --spikes 0.005 does, or pick "
                "another column with --column"
            )
        raise source.error(
            f"the symbols are {len(column.values):,} different numbers, such as "
            f"{column.values[0]}; cut them into ranges, as in --bins 4"
        )
    return column


def _whole(number: str) -> str:
    is_real = "." in number and re.fullmatch(r"-?\d{1,15}\.\d+(e[-+]\d\d)?", number)
    return str(int(float(number))) if is_real and float(number).is_integer() else number


def binned(tokens: Tokens, source: Source, bins: Bins) -> Sequences:
    """Symbol i stands for edge i - 1 <= value < edge i. A count of bins fills them evenly."""
    values = as_numbers(tokens.column, dataclasses.replace(source, line_of=None))
    edges = _edges(values[~np.isnan(values)], bins)
    codes = np.where(np.isnan(values), GAP, np.searchsorted(edges, values, "right"))
    shown = ", ".join(f"{edge:.6g}" for edge in edges[:12]) + ", ..." * (len(edges) > 12)
    return Sequences(
        codes.astype(code_type(len(edges) + 1)),
        tokens.bounds,
        tuple(range(len(edges) + 1)),
        tokens.names,
        (*tokens.notes, f"{len(edges) + 1} bins, cut at {shown}"),
        {"bins": edges.tolist()},
    )


def _edges(values: Floats, bins: Any) -> Floats:
    if isinstance(bins, Integral) or (isinstance(bins, str) and bins.isdecimal()):
        count = whole_number("--bins", int(bins), least=2, most=MAX_BINS)
        ordered = np.sort(values)
        if not len(ordered) or ordered[0] == ordered[-1]:
            raise InputError("--bins needs at least two different numbers")
        # An edge at the least value would leave the first bin empty.
        second = ordered[np.searchsorted(ordered, ordered[0], "right")]
        return np.unique(np.maximum(ordered[np.arange(1, count) * len(ordered) // count], second))
    try:
        edges = np.array(
            bins.rstrip(",").split(",") if isinstance(bins, str) else list(bins), float
        )
    except (TypeError, ValueError):
        edges = np.empty(0)
    is_valid = edges.ndim == 1 and 0 < len(edges) < MAX_BINS and np.isfinite(edges).all()
    if not is_valid or np.any(np.diff(edges) <= 0):
        raise InputError(f"--bins must be a count or rising edges such as -0.5,0.5, not {bins!r}")
    return edges
