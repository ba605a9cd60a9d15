"""Groups of options that several commands share. Each field is a keyword of the public API."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

File = Annotated[str, Parameter(allow_leading_hyphen=True)]

OUTPUT = Group("Output", sort_key=2)
MODEL = Group("Model", sort_key=1)
_READING = Group("Reading the file (found from it, unless given)", sort_key=3)

Written = Annotated[File | None, Parameter(group=OUTPUT)]


@dataclass(frozen=True, kw_only=True)
class Options:
    def given(self) -> dict[str, Any]:
        """The options that were set. The library's defaults stand for the rest."""
        return {
            name: value for name, value in dataclasses.asdict(self).items() if value is not None
        }


@dataclass(frozen=True, kw_only=True)
class _SheetReading(Options):
    missing: list[str] | None = None
    """Another spelling of a missing cell. May be repeated. '' turns the usual ones off."""
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether the first row names the columns."""
    delimiter: str | None = None
    """One character, 'tab' or 'space'."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    quotes: Annotated[bool | None, Parameter(negative="--no-quotes")] = None
    """Whether a cell may be in double quotes."""
    skip_rows: int | None = None
    """The number of lines above the table."""
    sheet: str | None = None
    """A workbook's sheet, by name or number."""
    encoding: str | None = None
    """The text's encoding, if it is not UTF-8."""

    def given(self) -> dict[str, Any]:
        given = super().given()
        return given | {name: False for name in ("time", "long") if given.get(name) == "none"}


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class SequenceReading(_SheetReading):
    format: str | None = None
    """What a symbol is: dna, protein, symbols, tokens, lines, characters, words, bytes or table."""
    lines: Literal["join", "separate", "keep"] | None = None
    """Lines are one sequence, or one each; 'keep' makes line ends characters."""
    alphabet: str | None = None
    """The symbols in order: ACGT, or rest,walk,run."""
    column: str | None = None
    """A table's column of symbols."""
    columns: str | None = None
    """A table's columns, if each row is a sequence: 15-86, or first:last."""
    id: str | None = None
    """An event log's column of ids, with one sequence for each."""
    time: str | None = None
    """An event log's column of times. 'none' keeps the order of the rows."""
    time_format: str | None = None
    """How those times are written, such as %d/%m/%Y."""
    bins: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """Cut numbers into this many evenly filled ranges, or at edges such as -1,0,1."""
    spikes: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """The file holds spike times: count them in bins this wide, such as 0.005 (seconds) or 5ms."""
    neurons: str | None = None
    """With --spikes, the neurons to keep, as a,b. --id and --time name their columns."""
    trial: str | None = None
    """With --spikes, the column of trials."""
    sampling_rate: float | None = None
    """With --spikes, how many of the file's units of time make a second: 1000 for milliseconds."""


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class SeriesReading(_SheetReading):
    column: str | None = None
    """The column that holds the series."""
    time: str | None = None
    """The column of times, or several as year,month. 'none' keeps the order of the rows."""
    time_format: str | None = None
    """How those times are written, such as %d/%m/%Y."""


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class RowReading(_SheetReading):
    transpose: Annotated[bool | None, Parameter(negative="")] = None
    """The file has a column for each item and a row for each feature, as genes by samples."""
    long: str | None = None
    """The columns ID,FEATURE,VALUE of a file that has a row for each cell."""


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class TableReading(RowReading):
    label: str | None = None
    """The column that names the rows. By default, the first text column whose values all differ."""
    ignore: list[str] | None = None
    """Columns to leave out: names or numbers, as a,b or first:last."""
    categorical: list[str] | None = None
    """Columns whose numbers are codes for categories, or 'all'."""
    numeric: list[str] | None = None
    """Columns that must be read as numbers."""

    def given(self) -> dict[str, Any]:
        return super().given() | ({"categorical": True} if self.categorical == ["all"] else {})


@Parameter(name="*", group=MODEL)
@dataclass(frozen=True, kw_only=True)
class ContextModel(Options):
    depth: int | Literal["auto"] | None = None
    """The longest context. By default it is chosen from the data."""
    beta: float | Literal["auto"] | None = None
    """The prior chance that a context is a leaf. By default both priors are learned."""
    concentration: float | Literal["auto"] | None = None
    """Of each leaf's Dirichlet prior. Giving one prior keeps the papers' value for the other."""
    start: Literal["marker", "context"] | None = None
    """'marker' scores every symbol. 'context' takes the first DEPTH as context only."""
