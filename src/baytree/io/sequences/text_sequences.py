"""Sequences from plain text and from the cells of a table."""

import dataclasses
import re
from typing import Any

import numpy as np

from baytree._core.errors import InputError
from baytree.data.columns import Column, Source
from baytree.data.numerals import NO_TOKEN
from baytree.data.symbols import GAP, Sequences, encode_many
from baytree.io.opening import Input
from baytree.io.sequences import letters, plain, tokens
from baytree.io.sequences.sequence_files import LETTER_FORMATS, letter_sequences
from baytree.io.series_files import input_series
from baytree.io.tables.delimited import check_delimiter
from baytree.io.tables.layout import line_start
from baytree.io.tables.sheets import SheetOptions, open_sheet, spellings


def _sheet_options(options: dict[str, Any]) -> Any:
    return {name: options[name] for name in SheetOptions.__annotations__}


def read_cells(opened: Input, options: dict[str, Any]) -> Sequences:
    """Sequences from a table, or from numbers to be binned."""
    column, columns, id, time, bins = map(options.get, ("column", "columns", "id", "time", "bins"))
    if columns is not None and (column is not None or time is not None):
        raise InputError("--columns takes a sequence from each row; drop --column and --time")
    if bins is not None and columns is None and id is None and time is None:
        series = input_series(opened, _sheet_options(options), column)
        found = tokens.one_sequence(Column(series.name, "real", series.values), list(series.notes))
        return tokens.binned(found, Source(opened.name), bins)
    sheet = open_sheet(opened, _sheet_options(options), ragged=columns is not None)
    if columns is None:
        found = tokens.column_tokens(sheet, column, id, time, options["time_format"])
    else:
        found = tokens.row_tokens(sheet, columns, id)
    if bins is not None:
        return tokens.binned(found, sheet.source, bins)
    if columns is not None or time is not None or options["format"] == "table":
        return tokens.token_sequences(found, sheet.source, options["alphabet"])
    if options["format"] != "auto":
        return _cell_sequences(found, options, sheet.source)
    sequences = tokens.token_sequences(found, sheet.source, options["alphabet"])
    is_varied = len(sequences.alphabet) > max(2, 0.8 * len(found.column))
    if is_varied and not options["alphabet"] and max(map(len, found.column.values)) > 7:
        raise sheet.source.error(
            f"nearly every cell of column {found.column.name!r} is different; if each is a "
            "sequence, give --format symbols, dna, protein, tokens, characters or words, and "
            "if each is one symbol, --format table"
        )
    return dataclasses.replace(sequences, options={"format": "table"})


def _cell_sequences(found: tokens.Tokens, options: dict[str, Any], source: Source) -> Sequences:
    """A column whose every cell is a whole sequence."""
    if found.names:
        raise InputError("--id groups cells that are symbols; drop it, or drop --format")
    cells = found.column.without(NO_TOKEN | source.missing).cells(null="")
    if not (text := "\n".join(cell.replace("\n", " ") for cell in cells).strip()):
        raise source.error(f"column {found.column.name!r} holds no symbols")
    sequences = _in_format(text, options["format"], options | {"lines": "separate"}, source)
    return dataclasses.replace(sequences, notes=(*found.notes, *sequences.notes))


def read_plain(opened: Input, options: dict[str, Any]) -> Sequences:
    """Sequences from text that has no records and no named columns."""
    name, format, lines = opened.name, options["format"], options["lines"]
    known = set(map(str, options["alphabet"] or ()))
    text, notes = opened.text(), list[str]()
    text = text[line_start(text, options["skip_rows"] or 0) :]
    text = text if lines == "keep" else text.strip()
    if text and format not in ("characters", "words"):
        header = options["header"]
        if header is None and text[:200].partition("\n")[0] in known:
            header = False
        text, notes = plain.without_title(text, header, opened.suffix in (".csv", ".tsv"), name)
    if text and format in ("auto", "tokens"):
        text = plain.without_brackets(text)
    if not text:
        raise InputError(f"{name} holds no symbols")
    if format == "auto" and (options["delimiter"] or (len(text) > 1 and text in known)):
        format = "tokens"
    elif format == "auto":
        format = plain.find_format(text, name, lines_are_declared=lines != "auto")
    found = _in_format(text, format, options, Source(name, missing=spellings(options["missing"])))
    settled = {"format": format} | ({"lines": "separate"} if len(found) > 1 else {}) | found.options
    return dataclasses.replace(found, notes=(*notes, *found.notes), options=settled)


def _in_format(text: str, format: str, options: dict[str, Any], source: Source) -> Sequences:
    lines, alphabet = options["lines"], options["alphabet"]
    if format in LETTER_FORMATS:
        return _letters(text, format, options, source)
    if format == "characters":
        return _characters(text, lines)
    if format == "words":
        return tokens.token_sequences(
            tokens.word_tokens(text, lines), source, alphabet, has_gaps=False
        )
    if format == "lines":
        return tokens.token_sequences(tokens.line_tokens(text), source, alphabet)
    separator = None if options["column"] is not None else check_delimiter(options["delimiter"])
    split = tokens.split_tokens(text, separator, lines, str(source.name))
    return tokens.token_sequences(split, source, alphabet)


def _letters(text: str, format: str, options: dict[str, Any], source: Source) -> Sequences:
    name, lines = str(source.name), options["lines"]
    if text[0] == text[-1] == '"':
        text = text.replace('"', "")
    if format == "dna":
        text = re.sub(r"(?m)^ *\d+ |\n//$", "", text) if " " in text else text
    if not text.isascii() or " " in text or "\t" in text:
        text = re.sub(r"[^\S\n]+", "", text)
    parts = list(filter(None, text.split("\n")))
    if lines == "auto":
        lines = plain.settle_lines(list(map(len, parts)) or [0], name)
    notes, settled = [], {}
    if len(parts) > 1:
        notes = [f"{len(parts):,} lines joined" if lines == "join" else "each line is a sequence"]
        parts, settled = ["".join(parts)] if lines == "join" else parts, {"lines": lines}
    if options["format"] == "auto" and text.isascii():
        format = letters.letter_kind("".join(parts[:1000])[: 2**16].encode(), is_record=False)
    if format == "symbols":
        found = _without(encode_many(parts), source.missing)
        found = dataclasses.replace(found, notes=(letters.kind_note(format),))
    else:
        block = letters.as_block("\0" + "\0".join(parts), name)
        found = letter_sequences(block, format, options["alphabet"], name)
    return dataclasses.replace(found, notes=(*found.notes, *notes), options=found.options | settled)


def _without(found: Sequences, missing: frozenset[str]) -> Sequences:
    kept = np.array([symbol not in missing for symbol in found.alphabet])
    if kept.all():
        return found
    new_codes = np.append(np.where(kept, kept.cumsum() - 1, GAP), GAP).astype(found.codes.dtype)
    alphabet = tuple(symbol for symbol in found.alphabet if symbol not in missing)
    return dataclasses.replace(found, codes=new_codes[found.codes], alphabet=alphabet)


def _characters(text: str, lines: str) -> Sequences:
    parts, note = [text], "line ends are symbols"
    if lines != "keep":
        parts, note = (
            list(filter(None, map(str.strip, text.split("\n")))),
            "each line is a sequence",
        )
    if lines in ("auto", "join"):
        parts, note = [" ".join(parts)], "a line break is a space"
    return dataclasses.replace(encode_many(parts), notes=("prose as characters", note))
