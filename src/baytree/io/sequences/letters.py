"""FASTA, FASTQ and the alphabets of nucleotides and proteins, block by block.

A block is ASCII bytes with no white space, in which `BREAK` starts each record.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import InputError
from baytree._core.limits import check_limit
from baytree.data.limits import MAX_TITLE
from baytree.data.symbols import GAP, abridged
from baytree.io.opening import Input

BREAK = b"\0"
SPACES = b" \t\n\r\v\f\x1a"
UNKNOWN = -2

_GAP_LETTERS = {"dna": b"NRYKMSWBDHVX-.?*", "protein": b"XBZJ-.?*", "symbols": b""}
_TITLE = re.compile(r">([^\n]*)")  # Also mid-line, where files without a last line end were joined.


def record_format(head: str) -> str | None:
    """One of "FASTA", "FASTQ" or None, from the start of a file."""
    if fasta_start(head) is not None:
        return "FASTA"
    is_fastq = re.match(r"\s*@[^\n]*\n[A-Za-z.\s-]*(?:\n\+|[A-Za-z]{1000}\Z)", head)
    return "FASTQ" if is_fastq else None


def fasta_start(head: str) -> int | None:
    """The offset of the first title, after any remarks; None if this is no FASTA."""
    if remarks := re.match(r"\s*(?:[;#!][^\n]*\n\s*)*(?=>\W*\w)", head):
        return remarks.end()
    # Other remarks count only above what can be nothing else, and letters are no remark.
    above, title, records = head.partition("\n>")
    not_letters = r"(?m)^[>;#!].*|(?:(?<=[A-Z])|(?<=[acgtun]{10})) +| *\n"
    letters = re.sub(not_letters, "", f">{records}") if title else ""
    is_fasta = re.fullmatch(r"[A-Za-z*.-]{8,} *", letters) and above.count("\n") < 100
    return len(above) + 1 if is_fasta and not re.search(r"(?m)^[A-Za-z*.-]{20,}$", above) else None


def record_blocks(opened: Input, titles: list[str], size: int = 2**20) -> Iterator[bytes]:
    """The letters of a FASTA or FASTQ file. Each record's title is appended to `titles`."""
    start = fasta_start(opened.head_text())
    opened.lines.read(start or 0)
    for text in (
        _fastq(opened, titles, size) if start is None else _fasta(opened.blocks(size), titles)
    ):
        yield as_block(text, opened.name)


def as_block(text: str, name: str) -> bytes:
    if not text.isascii() and not (text := re.sub(r"\s", "", text)).isascii():
        odd = next(character for character in text if not character.isascii())
        raise InputError(f"{name}: {odd!r} is not a letter of a sequence")
    return text.encode().translate(None, SPACES)


def _fasta(blocks: Iterable[str], titles: list[str]) -> Iterator[str]:
    held = "\n"  # An unfinished title, or a line end and any unfinished remark.
    for block in blocks:
        text = held + block.replace("\ufeff", "")  # Each of several joined files may have a BOM.
        cut = text.rfind("\n")
        if cut < 0 or text[cut + 1 : cut + 2] not in ("", ";", "#", "!"):
            cut = text.find(">", cut + 1)
        text, held = (text[:cut], text[cut:]) if cut >= 0 else (text, "")
        check_limit(len(held), MAX_TITLE, "or more characters in a FASTA title")
        yield _without_titles(text, titles)
    yield _without_titles(held, titles)


def _without_titles(text: str, titles: list[str]) -> str:
    if ";" in text or "#" in text or "!" in text:
        text = re.sub(r"\n[;#!][^\n]*", "", text)
    if ">" not in text:
        return text
    parts = _TITLE.split(text)
    titles += parts[1::2]
    return "\0".join(parts[::2])


def _fastq(opened: Input, titles: list[str], size: int) -> Iterator[str]:
    lines, held, length = map(str.rstrip, opened.lines), [""], 0
    for title in filter(None, lines):
        letters = ""
        while not (line := next(lines, "+")).startswith("+"):
            letters += line
        owed = len(letters)  # A line of qualities may start with "@" or "+".
        while owed > 0 and (line := next(lines, "")):
            owed -= len(line)
        if owed or title[0] != "@":
            cause = "lacks a quality for each letter" if title[0] == "@" else "is no title"
            raise InputError(f"{opened.name} is not valid FASTQ: {title[:40]!r} {cause}")
        titles.append(title[1:])
        held.append(letters)
        if (length := length + len(letters) + 1) >= size:
            yield "\0".join(held)
            held, length = [""], 0
    yield "\0".join(held)


def record_names(titles: list[str]) -> tuple[str, ...]:
    """The first word of each title if those all differ, and else the whole titles."""
    words = [(title.split(None, 1) or [""])[0] for title in titles]
    return tuple(words if len(set(words)) == len(words) else map(str.strip, titles))


def letter_kind(letters: bytes, *, is_record: bool) -> str:
    """One of "dna", "protein" and "symbols". FASTA needs less proof than bare text to be DNA."""
    sample = letters[: 2**16].upper().translate(None, BREAK + b"-.?*")
    others = sample.translate(None, b"ACGTUN")
    is_iupac = not others.translate(None, _GAP_LETTERS["dna"])
    bases = sum(base in sample for base in (b"A", b"C", b"G")) + (b"T" in sample or b"U" in sample)
    share = 1 - len(others) / max(len(sample), 1)
    if not is_record:
        is_unknown = len(sample) > 1000 and not sample.strip(b"N")
        is_bases = is_iupac and bases >= (4 if others else 3) and share >= 0.9
        return "dna" if is_unknown or is_bases else "symbols"
    if share >= 0.9 or (is_iupac and bases >= 3 and share >= 0.6):
        return "dna"
    rare = len(sample) - len(sample.translate(None, b"BJOUZ"))
    return "protein" if sample.isalpha() and rare < 0.1 * len(sample) else "symbols"


def find_alphabet(kind: str, blocks: Iterable[bytes], *, keep_case: bool) -> tuple[str, ...]:
    """The four bases, or else the letters that occur. Bases are found from one block."""
    seen = BREAK + _GAP_LETTERS[kind] + _GAP_LETTERS[kind].lower()
    known = len(seen)
    for block in blocks:
        if kind == "dna":
            if not (sample := block[: 2**16].translate(None, seen) or block.translate(None, seen)):
                continue
            bases = "ACGU" if b"U" in sample.upper() and b"T" not in sample.upper() else "ACGT"
            return tuple(bases.lower() if keep_case and block.islower() else bases)
        while block := block.translate(None, seen):
            seen += bytes(set(block[:: len(block) // 1024 + 1]))
    letters = seen[known:].decode()
    return tuple(
        "ACGT" if kind == "dna" else sorted(set(letters.upper() if kind == "protein" else letters))
    )


def code_table(kind: str, alphabet: Sequence[Hashable]) -> bytes:
    """For `bytes.translate`: each letter's code, `GAP` or `UNKNOWN`."""
    table = np.full(256, UNKNOWN, np.int8)
    table[list(BREAK + _GAP_LETTERS[kind] + _GAP_LETTERS[kind].lower())] = GAP
    letters = list(map(str, alphabet))
    if odd := [letter for letter in letters if len(letter) != 1 or not " " < letter < "\x7f"]:
        raise InputError(
            f"--alphabet: {odd[0]!r} is not a single letter, as this file's symbols are"
        )
    if kind != "symbols":
        twins = str.maketrans("TUtu", "UTut") if kind == "dna" else {}
        for spelling in ("".join(letters).translate(twins), "".join(letters)):
            table[list(spelling.swapcase().encode())] = range(len(letters))
            table[list(spelling.encode())] = range(len(letters))
    table[list(map(ord, letters))] = range(len(letters))
    return table.tobytes()


def to_codes(block: bytes, table: bytes) -> tuple[Ints, int]:
    """The block's codes, and the offset of its first unknown letter or -1."""
    codes = block.translate(table)
    return np.frombuffer(codes, np.int8), codes.find(UNKNOWN % 256)


def unknown_letter(name: str, letter: int, place: str, alphabet: Sequence[Hashable]) -> InputError:
    return InputError(
        f"{name}: {chr(letter)!r} at {place} is not in the alphabet {abridged(alphabet)}; "
        "correct it, or give --alphabet or --format symbols"
    )


def kind_note(kind: str) -> str:
    return {
        "dna": "nucleotides in either case; N and other ambiguity codes are gaps",
        "protein": "amino acids in either case; X, B, Z and J are gaps",
        "symbols": "each character is a symbol",
    }[kind]
