"""Sequences from plain text."""

import dataclasses
import re
from typing import Any

import numpy as np

from baytree._core.errors import InputError
from baytree.data.columns import Source
from baytree.data.symbols import GAP, Sequences, encode_many
from baytree.io.opening import Input
from baytree.io.sequences import letters, plain, tokens
from baytree.io.sequences.sequence_files import LETTER_FORMATS, letter_sequences
from baytree.io.tables.layout import check_delimiter, line_start
from baytree.io.tables.sheet import spellings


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
    found = in_format(text, format, options, Source(name, missing=spellings(options["missing"])))
    settled = {"format": format} | ({"lines": "separate"} if len(found) > 1 else {}) | found.options
    return dataclasses.replace(found, notes=(*notes, *found.notes), options=settled)


def in_format(text: str, format: str, options: dict[str, Any], source: Source) -> Sequences:
    """The sequences in text whose format is settled."""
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
    if split.notes[0].endswith("'-'"):
        split = tokens.without_traminer_marks(split, source, alphabet)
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
