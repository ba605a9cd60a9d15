"""Sequences of symbols from files."""

import dataclasses
import re
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from baytree._core.errors import InputError, one_of, whole_number
from baytree._core.text import counted
from baytree.data.symbols import GAP, Codebook, Sequences, encode
from baytree.io.opening import Input, open_input
from baytree.io.output import Path
from baytree.io.sequences import letters

if TYPE_CHECKING:
    from baytree.data.column_names import ColumnNames
    from baytree.io.sequences.tokens import Bins

LETTER_FORMATS = ("dna", "protein", "symbols")
FORMATS = ("auto", *LETTER_FORMATS, "tokens", "lines", "characters", "words", "bytes", "table")
LINES = ("auto", "join", "separate", "keep")

_OTHER_FORMAT = re.compile(
    r"(?P<GenBank>LOCUS  )|(?P<EMBL>ID   \w+;)|(?P<SAM>@(?:HD|SQ)\t)|(?P<VCF>##fileformat=VCF)"
    r"|(?P<Clustal>CLUSTAL )|(?P<Stockholm>\# STOCKHOLM)|(?P<NEXUS>\#NEXUS)"
)
# One column beside its row numbers, as R and pandas save it.
_NUMBERED_COLUMN = re.compile(
    r'(?:(?:"")?[,;\t][^,;\t\n]+|"\w+")\n"?[01]"?([,;\t ])[^,;\t\n]*\n"?[12]"?\1'
)


def read_sequences(
    source: Path,
    *,
    format: str = "auto",
    lines: str = "auto",
    column: Hashable = None,
    columns: "ColumnNames" = None,
    id: Hashable = None,
    time: "ColumnNames" = None,
    time_format: str | None = None,
    bins: "Bins" = None,
    spikes: float | str | None = None,
    neurons: str | Iterable[Hashable] | None = None,
    trial: "ColumnNames" = None,
    sampling_rate: float | None = None,
    alphabet: Iterable[Hashable] | None = None,
    missing: str | Iterable[str] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    quotes: bool | None = None,
    skip_rows: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Sequences:
    r"""Read sequences from FASTA, FASTQ, plain text or a table, compressed or not.

    The result's `notes` say how the file was read. Its `options` read a second file in the same
    way and alphabet: ``read_sequences(second, **first.options)``.

    Parameters
    ----------
    source
        A path, or "-" for standard input.
    format
        What a symbol is. "dna", "protein" and "symbols" take each character but white space;
        "tokens" splits at commas or spaces; "lines" takes each line; "characters" and "words" are
        for prose; "bytes" takes the file as it is; "table" takes cells.
    lines
        "join" for one sequence, or "separate" for one on each line. "keep" makes line ends
        symbols among "characters".
    column
        A table's column of symbols.
    columns
        A table's columns, when each row is a sequence: for example "Jul.93:Jun.99" or "15-86".
    id, time
        An event log's columns: there is one sequence for each id, in order of time.
        ``time=False`` keeps the order of the rows, even if a column of dates goes against it.
    time_format
        For `datetime.strptime`, if the times are neither numbers nor in a plain form.
    bins
        Cut numbers into this many evenly filled ranges, or at these edges.
    spikes, neurons, trial, sampling_rate
        The file holds spike times, to be counted in bins of `spikes` seconds, as by `read_spikes`.
        There is a sequence for each neuron and trial.
    alphabet
        The symbols, in order: a list, a text of characters, or a text with commas between.
    missing, header, delimiter, decimal, quotes, skip_rows, sheet, encoding
        As for `read_table`.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("genes.fasta")
    >>> _ = path.write_text(">one\nACGT\nacNt\n>two\nGG\n", encoding="utf-8")
    >>> genes = read_sequences(path)
    >>> genes.alphabet, genes.names, genes.codes.tolist()
    (('A', 'C', 'G', 'T'), ('one', 'two'), [0, 1, 2, 3, 0, 1, -1, 3, 2, 2])
    """
    options = checked_options(
        format=format,
        lines=lines,
        column=column,
        columns=columns,
        id=id,
        time=time,
        time_format=time_format,
        bins=bins,
        spikes=spikes,
        neurons=neurons,
        trial=trial,
        sampling_rate=sampling_rate,
        alphabet=alphabet,
        missing=missing,
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        quotes=quotes,
        skip_rows=skip_rows,
        sheet=sheet,
        encoding=encoding,
    )
    if spikes is not None:
        from baytree.io.sequences.spikes import spike_counts

        return finished(spike_counts([source], options, by_trial=True), options, str(source))
    with open_input(source, encoding) as opened:
        return finished(_read(opened, options), options, opened.name)


def checked_options(**options: Any) -> dict[str, Any]:
    """The options of `read_sequences`, in a form that can be saved."""
    if unknown := options.keys() - (read_sequences.__kwdefaults__ or {}).keys():
        raise TypeError(f"there is no option {unknown.pop()!r}")
    one_of("--format", options["format"], FORMATS)
    if one_of("--lines", options["lines"], LINES) == "keep" and options["format"] != "characters":
        raise InputError("--lines keep needs --format characters")
    whole_number("--skip-rows", options["skip_rows"] or 0)
    for name in "neurons", "trial", "sampling_rate":
        if options[name] is not None and options["spikes"] is None:
            raise InputError(f"--{name.replace('_', '-')} needs --spikes, with the width of a bin")
    several = ("columns", "time", "bins", "missing", "neurons", "trial")
    lists = {name: _listed(options[name]) for name in several}
    return options | lists | {"alphabet": declared_alphabet(options["alphabet"])}


def finished(found: Sequences, options: dict[str, Any], name: str) -> Sequences:
    """The sequences in any declared alphabet, with the options that read another file alike."""
    if (gaps := int(np.count_nonzero(found.codes == GAP))) == len(found.codes):
        raise InputError(f"{name} holds no symbols{', only gaps' if gaps else ''}")
    if options["alphabet"] is not None:
        found = _recoded(found, options["alphabet"], name)
    options = options | {"alphabet": found.alphabet} | found.options
    return dataclasses.replace(
        found,
        notes=(*found.notes, counted(gaps, "gap")) if gaps else found.notes,
        options={key: value for key, value in options.items() if value not in (None, "auto")},
    )


def _listed(option: Any) -> Any:
    return list(option) if isinstance(option, Iterable) and not isinstance(option, str) else option


def declared_alphabet(alphabet: Iterable[Hashable] | None) -> tuple[Hashable, ...] | None:
    if isinstance(alphabet, str) and "," in alphabet.strip(","):
        alphabet = list(map(str.strip, alphabet.split(",")))
    return None if alphabet is None else Codebook.of(alphabet).symbols


def _recoded(found: Sequences, alphabet: tuple[Hashable, ...], name: str) -> Sequences:
    """Symbols match by spelling, since a file's "1" stands for the 1 of an array."""
    spelled = {str(symbol): symbol for symbol in alphabet}
    respelled = tuple(spelled.get(str(symbol), symbol) for symbol in found.alphabet)
    try:
        return dataclasses.replace(found, alphabet=respelled).recode(alphabet)
    except InputError as error:
        raise InputError(f"{name}: {error}".replace("alphabet=", "--alphabet")) from None


def _read(opened: Input, options: dict[str, Any]) -> Sequences:
    """The sequences, whose `options` are those that the file settled."""
    format = options["format"]
    if format == "bytes":
        return dataclasses.replace(encode(opened.data()), notes=("each byte is a symbol",))
    is_table = format == "table" or any(
        options[name] is not None and options[name] is not False
        for name in ("column", "columns", "id", "time", "bins", "sheet")
    )
    may_be_records = not is_table and format in ("auto", *LETTER_FORMATS)
    if may_be_records and letters.record_format(opened.head_text()):
        return read_records(opened, format, options["alphabet"])
    if format in ("auto", "tokens", "lines") and not is_table:
        opened.refuse_markup()
        if other := _OTHER_FORMAT.match(opened.head_text()):
            raise InputError(f"{opened.name} is in {other.lastgroup} format; save it as FASTA")
    may_have_header = format == "auto" and options["header"] is not False and not is_table
    is_numbered = may_have_header and _NUMBERED_COLUMN.match(opened.head_text())
    if not (is_table or opened.is_binary_sheet or is_numbered):  # Each imports only what it needs.
        from baytree.io.sequences.text_sequences import read_plain

        return read_plain(opened, options)
    from baytree.io.sequences.cell_sequences import read_cells

    if not is_numbered:
        return read_cells(opened, options)
    found = read_cells(opened, options | {"column": 1, "header": True})
    return dataclasses.replace(found, options={})


def read_records(opened: Input, kind: str, alphabet: tuple[Hashable, ...] | None) -> Sequences:
    """The records of a FASTA or FASTQ file."""
    titles: list[str] = []
    block = b"".join(letters.record_blocks(opened, titles))
    found = letter_sequences(block, kind, alphabet, opened.name, letters.record_names(titles))
    note = f"{letters.record_format(opened.head_text())}, {counted(len(found), 'record')}"
    head = opened.head_text()
    skipped = ["skipped the remarks above them"] * bool(
        head[: letters.fasta_start(head) or 0].strip()
    )
    return dataclasses.replace(found, notes=(note, *skipped, *found.notes))


def letter_sequences(
    block: bytes,
    kind: str,
    alphabet: tuple[Hashable, ...] | None,
    name: str,
    names: tuple[str, ...] = (),
) -> Sequences:
    """Encode a block of `letters`. Only records, which have `names`, are put in upper case."""
    kind = letters.letter_kind(block, is_record=bool(names)) if kind == "auto" else kind
    alphabet = alphabet or letters.find_alphabet(kind, [block], keep_case=not names)
    if len(names) == 1:
        starts, block = np.zeros(1, np.int64), block[1:]
    else:
        starts = np.flatnonzero(np.frombuffer(block, np.uint8) == 0)
        starts, block = starts - np.arange(len(starts)), block.replace(letters.BREAK, b"")
    codes, unknown = letters.to_codes(block, letters.code_table(kind, alphabet))
    notes = (letters.kind_note(kind),)
    found = Sequences(
        codes, np.append(starts, len(codes)), alphabet, names, notes, {"format": kind}
    )
    if unknown >= 0:
        raise letters.unknown_letter(name, block[unknown], found.place(unknown), alphabet)
    return found
