"""Long sequences in blocks, so that no file need fit in memory."""

import os
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import InputError, one_of, whole_number
from baytree.data import limits
from baytree.io.opening import Input, open_input
from baytree.io.output import Path
from baytree.io.sequences import letters, plain
from baytree.io.sequences.sequence_files import LETTER_FORMATS, declared_alphabet

_PIECE = 2**20


@dataclass(eq=False)
class SequenceStream:
    """A file's symbols as blocks of codes. `stream_sequences` opens one.

    Each iteration reads the file anew and yields int8 arrays that run on from one another. One
    gap stands between two sequences. A stream holds no open file, so it can be sent to a worker.

    Attributes
    ----------
    alphabet, notes
        As in `Sequences`.
    expected_length
        Roughly how many symbols it holds, judged by its start.
    share_read
        How much of the file the latest iteration has read, from 0 to 1.
    """

    path: str
    format: str
    lines: str
    alphabet: tuple[Hashable, ...]
    encoding: str | None
    block_size: int
    notes: tuple[str, ...] = ()
    expected_length: int = 0
    share_read: float = 0.0

    def __iter__(self) -> Iterator[Ints]:
        table = letters.code_table(self.format, self.alphabet)
        done = 0
        for block in self._blocks():
            codes, unknown = letters.to_codes(block, table)
            if unknown >= 0:
                place = f"symbol {done + unknown + 1:,}"
                raise letters.unknown_letter(self.path, block[unknown], place, self.alphabet)
            done += len(codes)
            yield codes

    def _blocks(self) -> Iterator[bytes]:
        with open_input(self.path, self.encoding, limits.MAX_STREAM_BYTES) as opened:
            held, size = [], 0
            for piece in _pieces(opened, self.lines, min(self.block_size, _PIECE)):
                held.append(piece)
                size += len(piece)
                if size >= self.block_size:
                    self.share_read = opened.share_read
                    yield b"".join(held)
                    held, size = [], 0
            self.share_read = 1.0
            if size:
                yield b"".join(held)


def _pieces(opened: Input, lines: str, size: int) -> Iterator[bytes]:
    """Letters with one break between sequences, and none at either end."""
    titles: list[str] = []
    if letters.record_format(opened.head_text()):
        pieces = letters.record_blocks(opened, titles, size)
    else:
        end = "\0" if lines == "separate" else ""
        pieces = (letters.as_block(t.replace("\n", end), opened.name) for t in opened.blocks(size))
    has_begun = is_owed = False
    for piece in pieces:
        titles.clear()
        if inner := letters.BREAK.join(filter(None, piece.split(letters.BREAK))):
            starts_anew = has_begun and (is_owed or piece.startswith(letters.BREAK))
            yield letters.BREAK * starts_anew + inner
            has_begun, is_owed = True, False
        is_owed |= piece.endswith(letters.BREAK)


def stream_sequences(
    source: Path,
    *,
    format: str = "auto",
    lines: str = "auto",
    alphabet: Iterable[Hashable] | None = None,
    encoding: str | None = None,
    block_size: int = 2**24,
) -> SequenceStream:
    r"""Open FASTA, FASTQ or plain letters, compressed or not, to be read in bounded memory.

    The options are those of `read_sequences`. Unless the file is of nucleotides or `alphabet` is
    given, it is read once here to find its letters; plain text is also read to settle `lines`.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("genes.fasta")
    >>> _ = path.write_text(">one\nACGT\n>two\nGG\n", encoding="utf-8")
    >>> [codes.tolist() for codes in stream_sequences(path)]
    [[0, 1, 2, 3, -1, 2, 2]]
    """
    one_of("--format", format, ("auto", *LETTER_FORMATS))
    one_of("--lines", lines, ("auto", "join", "separate"))
    block_size = whole_number("--block-size", block_size, least=1)
    if source == "-" or (os.path.exists(source) and not os.path.isfile(source)):
        raise InputError(f"{source} must be an ordinary file, since it is read more than once")
    with open_input(source, encoding, limits.MAX_STREAM_BYTES) as opened:
        head = opened.head_text()
        records = letters.record_format(head)
        if not records and head.strip() and format == "auto":
            opened.refuse_markup()
            _check_plain_letters(head.strip(), opened.name, lines)
        if not records and lines == "auto":
            lines = plain.settle_lines(_line_lengths(opened), opened.name)
    stream = SequenceStream(os.path.abspath(source), format, lines, (), encoding, _PIECE)
    if not (first := next(stream._blocks(), b"")):
        raise InputError(f"{source} holds no symbols")
    stream.expected_length = round(len(first) / stream.share_read)
    if format == "auto":
        format = letters.letter_kind(first, is_record=records is not None)
    symbols = declared_alphabet(alphabet) or letters.find_alphabet(
        format, stream._blocks(), keep_case=not records
    )
    layout = records or ("each line is a sequence" if lines == "separate" else "one sequence")
    notes = (layout, letters.kind_note(format))
    return replace(
        stream, format=format, alphabet=symbols, block_size=block_size, notes=notes, share_read=0.0
    )


def _check_plain_letters(head: str, name: str, lines: str) -> None:
    has_title = plain.without_title(head, None, False, name)[1]
    format = plain.find_format(head, name, lines_are_declared=lines != "auto")
    if has_title or (format != "symbols" and max(map(len, head.split("\n"))) > 1):
        raise InputError(f"{name}: only FASTA, FASTQ and bare letters can be read in blocks")


def _line_lengths(opened: Input) -> list[int]:
    """The lengths of the first lines and the last, and of some that differ from the first."""
    kept: list[int] = []
    unfinished = last = 0
    for text in opened.blocks():
        marked = letters.as_block(text.replace("\n", "\0"), opened.name)
        ends = np.flatnonzero(np.frombuffer(marked, np.uint8) == 0)
        lengths = np.diff(ends, prepend=-1 - unfinished) - 1
        unfinished = len(marked) - 1 - int(ends[-1]) if len(ends) else unfinished + len(marked)
        if len(lengths := lengths[lengths > 0]):
            inner, last = np.append([last] * (last > 0), lengths[:-1]).astype(int), int(lengths[-1])
            kept += (inner if len(kept) < 10_000 else inner[inner != kept[0]][:1]).tolist()
    return [*kept, *filter(None, (last, unfinished))] or [0]
