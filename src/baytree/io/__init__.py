"""Files and frames to arrays, and back."""

from typing import TYPE_CHECKING

from baytree._core.lazy import lazy_names

if TYPE_CHECKING:
    from baytree._core.text import printable
    from baytree.data.calendars import Calendar
    from baytree.data.frames import as_table
    from baytree.data.newick import to_newick
    from baytree.data.origin import Origin
    from baytree.data.series import Series, as_series
    from baytree.data.symbols import Sequences
    from baytree.data.table import Table
    from baytree.io.bed import write_bed, write_bedgraph
    from baytree.io.csv_output import write_clusters, write_csv, write_imputed
    from baytree.io.networks import read_network
    from baytree.io.output import check_output, whole_file, write_text
    from baytree.io.saved import is_saved, load, save
    from baytree.io.sequences.groups import read_groups
    from baytree.io.sequences.sequence_files import read_sequences
    from baytree.io.sequences.spikes import read_spikes
    from baytree.io.sequences.streams import SequenceStream, stream_sequences
    from baytree.io.series_files import read_series
    from baytree.io.tables.table_files import read_table

__all__ = [
    "Calendar",
    "Origin",
    "SequenceStream",
    "Sequences",
    "Series",
    "Table",
    "as_series",
    "as_table",
    "check_output",
    "is_saved",
    "load",
    "printable",
    "read_groups",
    "read_network",
    "read_sequences",
    "read_series",
    "read_spikes",
    "read_table",
    "save",
    "stream_sequences",
    "to_newick",
    "whole_file",
    "write_bed",
    "write_bedgraph",
    "write_clusters",
    "write_csv",
    "write_imputed",
    "write_text",
]
__getattr__, __dir__ = lazy_names(
    __name__,
    __all__,
    Calendar="..data.calendars",
    Origin="..data.origin",
    SequenceStream="sequences.streams",
    Sequences="..data.symbols",
    Series="..data.series",
    Table="..data.table",
    as_series="..data.series",
    as_table="..data.frames",
    check_output="output",
    is_saved="saved",
    load="saved",
    printable=".._core.text",
    read_groups="sequences.groups",
    read_network="networks",
    read_sequences="sequences.sequence_files",
    read_series="series_files",
    read_spikes="sequences.spikes",
    read_table="tables.table_files",
    save="saved",
    stream_sequences="sequences.streams",
    to_newick="..data.newick",
    whole_file="output",
    write_bed="bed",
    write_bedgraph="bed",
    write_clusters="csv_output",
    write_csv="csv_output",
    write_imputed="csv_output",
    write_text="output",
)
