"""Every reader and writer beside a peer or a baseline, and at ten times the size."""

import gzip
import pickle
import re
import tempfile
import textwrap
from functools import partial
from pathlib import Path

import numpy as np

from baytree import io
from benchmarks.harness import best_times, case, swept
from benchmarks.io import frame_of


def letters(alphabet, size):
    codes = np.frombuffer(alphabet.encode(), np.uint8)
    return np.random.default_rng(1).choice(codes, size).tobytes().decode()


def cut(text, width):
    return [text[at : at + width] for at in range(0, len(text), width)]


def words(size, vocabulary):
    return [f"w{at}" for at in np.random.default_rng(1).integers(vocabulary, size=size).tolist()]


def reals(size):
    return "\n".join(map(repr, np.random.default_rng(1).normal(size=size).tolist()))


def event_log(size):
    times = np.random.default_rng(1).integers(10**9, size=size).astype("datetime64[s]").astype(str)
    rows = zip(words(size, size // 20), times.tolist(), words(size, 6), strict=True)
    return "id,time,state\n" + "\n".join(map(",".join, rows))


def workbook(rows):
    from io import BytesIO

    import openpyxl

    book, frame = openpyxl.Workbook(write_only=True), frame_of("mixed", rows)
    sheet = book.create_sheet()
    for row in [frame.columns, *frame.rows()]:
        sheet.append(row)
    book.save(file := BytesIO())
    return file.getvalue()


def parquet(rows):
    from io import BytesIO

    frame_of("mixed", rows).write_parquet(file := BytesIO())
    return file.getvalue()


def mixed_csv(rows, **options):
    return frame_of("mixed", rows).write_csv(**options)


def fasta(alphabet, records, length):
    return ">r\n" + "\n>r\n".join(cut(letters(alphabet, records * length), length))


def by_pandas(reader="read_csv", **options):
    def read(path):
        import pandas

        return getattr(pandas, reader)(path, **options)

    return f"pandas.{reader}", read


def by_biopython(format):
    def read(path):
        from Bio import SeqIO

        return list(SeqIO.parse(path, format))

    return "Bio.SeqIO.parse", read


def by_splitting(split):
    def read(path):
        import pandas

        return pandas.factorize(np.array(split(path.read_text("utf-8")), object))

    return "split, pandas.factorize", read


def sorted_log(path):
    import pandas

    return pandas.read_csv(path, parse_dates=["time"]).sort_values(["id", "time"])


def quantile_bins(path):
    import pandas

    return pandas.qcut(pandas.read_csv(path, header=None)[0], 8, labels=False)


def unique_bytes(path):
    codes = np.frombuffer(path.read_bytes().replace(b"\n", b""), np.uint8)
    return np.unique(codes, return_inverse=True)


def measured(work, size, unit, baseline, jobs_of):
    """A row from ``jobs_of(n)``, which gives our job and the baseline's at any size."""
    ours, theirs = best_times(*jobs_of(size), seconds=0.15)
    (tenfold,) = best_times(jobs_of(10 * size)[0], seconds=0.15)
    return swept(work, f"{size:,} {unit}", ours, tenfold, baseline, theirs)


def file_rows(*reads):
    """Each read is its name, a size and its unit, the content at any size, a reader and a peer."""
    with tempfile.TemporaryDirectory() as folder:

        def jobs(make, readers, size):
            content = make(size)
            path = Path(folder, "input")
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            return [partial(read, path) for read in readers]

        for work, size, unit, make, read, (baseline, peer) in reads:
            yield measured(f"Read {work}", size, unit, baseline, partial(jobs, make, (read, peer)))


@case
def sequences():
    read, biopython = io.read_sequences, by_biopython("fasta")
    yield from file_rows(
        (
            "FASTA",
            10**6,
            "bases",
            lambda n: ">a\n" + "\n".join(cut(letters("ACGTN", n), 60)),
            read,
            biopython,
        ),
        ("FASTA", 10**4, "records", lambda n: fasta("ACGT", n, 50), read, biopython),
        (
            "FASTQ",
            10**4,
            "reads",
            lambda n: "".join(f"@r\n{r}\n+\n{r}\n" for r in cut(letters("ACGT", 100 * n), 100)),
            read,
            by_biopython("fastq"),
        ),
        (
            "gzipped FASTA in blocks",
            10**6,
            "bases",
            lambda n: gzip.compress(fasta("ACGT", 1, n).encode(), 1),
            lambda path: sum(map(len, io.stream_sequences(path))),
            ("gzip.decompress", lambda path: gzip.decompress(path.read_bytes())),
        ),
        (
            "wrapped digits",
            10**6,
            "symbols",
            lambda n: "\n".join(cut(letters("012", n), 70)),
            read,
            ("numpy.unique", unique_bytes),
        ),
        (
            "a digit on each line",
            10**5,
            "lines",
            lambda n: "\n".join(letters("012", n)),
            read,
            by_pandas(dtype="category"),
        ),
        (
            "tokens of 50,000 kinds",
            10**5,
            "tokens",
            lambda n: " ".join(words(n, 50_000)),
            read,
            by_splitting(str.split),
        ),
        (
            "prose as words",
            10**5,
            "words",
            lambda n: textwrap.fill(" ".join(words(100, 50))) * (n // 100),
            partial(read, format="words"),
            by_splitting(lambda text: re.findall(r"\w+", text.lower())),
        ),
        (
            "an event log",
            50_000,
            "rows",
            event_log,
            partial(read, id="id", time="time"),
            ("pandas.read_csv, sort_values", sorted_log),
        ),
        (
            "a sequence of 20 in each row",
            10**4,
            "rows",
            lambda n: frame_of("word", n).write_csv(),
            partial(read, columns="1-20"),
            by_pandas(dtype="category"),
        ),
        ("a series", 10**5, "values", reals, io.read_series, by_pandas()),
        (
            "a series into bins",
            10**5,
            "values",
            reals,
            partial(read, bins=8),
            ("pandas.read_csv, qcut", quantile_bins),
        ),
    )


@case
def tables():
    read = io.read_table
    yield from file_rows(
        ("a mixed CSV", 500, "rows", mixed_csv, read, by_pandas()),
        ("a mixed CSV", 50_000, "rows", mixed_csv, read, by_pandas()),
        (
            "a CSV with decimal commas",
            50_000,
            "rows",
            lambda n: mixed_csv(n, separator=";").replace(".", ","),
            read,
            by_pandas(sep=";", decimal=","),
        ),
        (
            "a CSV with a blank row",
            10**4,
            "rows",
            lambda n: mixed_csv(n).replace("\nsample_5,", "\n\nsample_5,"),
            read,
            by_pandas(),
        ),
        (
            "a CSV of 100 rows",
            1000,
            "columns",
            lambda n: frame_of("real", 100, n).write_csv(),
            read,
            by_pandas(),
        ),
        ("Parquet", 50_000, "rows", parquet, read, by_pandas("read_parquet")),
        ("a workbook", 1000, "rows", workbook, read, by_pandas("read_excel", engine="calamine")),
        (
            "an alignment of 100 records",
            10**4,
            "sites",
            lambda n: fasta("ACGT-", 100, n),
            read,
            by_biopython("fasta"),
        ),
    )


@case
def frames():
    import pandas

    def encoded(data):
        frame = data.to_pandas() if hasattr(data, "to_pandas") else pandas.DataFrame(data)
        text = frame.select_dtypes(exclude="number")
        return frame.select_dtypes("number").to_numpy(float), [text[c].factorize() for c in text]

    def filled(data):
        if isinstance(data, list):
            return [[0 if cell is None else cell for cell in row] for row in data]
        frame = data.to_pandas() if hasattr(data, "to_pandas") else pandas.DataFrame(data)
        return frame.fillna({c: 0 if frame[c].dtype.kind == "f" else "east" for c in frame})

    def reads(make, size):
        return partial(io.as_table, data := make(size)), partial(encoded, data)

    def fills(make, size):
        return partial(io.as_table(data := make(size)).restore, 0.0, 0), partial(filled, data)

    for kind, make in {
        "an array": lambda n: frame_of("real", n).to_numpy(order="c"),
        "a nested list": lambda n: frame_of("mixed", n).rows(),
        "a pandas frame": lambda n: frame_of("mixed", n).to_pandas(),
        "a polars frame": lambda n: frame_of("mixed", n),
    }.items():
        baseline = "pandas to_numpy, factorize"
        yield measured(f"as_table of {kind}", 10**4, "rows", baseline, partial(reads, make))
        baseline = "a list comprehension" if "list" in kind else "pandas fillna"
        yield measured(f"Fill the gaps of {kind}", 10**4, "rows", baseline, partial(fills, make))


@case
def writers():
    import pandas
    from Bio.Phylo import BaseTree, NewickIO

    with tempfile.TemporaryDirectory() as folder:
        path, other = Path(folder, "ours"), Path(folder, "theirs")

        def table(rows):
            path.write_text(mixed_csv(rows), "utf-8")
            return io.read_table(path), pandas.read_csv(path)

        def newick(n):
            heights = np.arange(1, n) / 7
            linkage = np.column_stack([np.arange(2 * n - 2).reshape(-1, 2), heights, heights])
            labels = [f"w{at}" for at in range(n)]
            clades = [BaseTree.Clade(1 / 7, label) for label in labels]
            for at in range(n - 1):
                clades.append(BaseTree.Clade(1 / 7, clades=clades[2 * at : 2 * at + 2]))
            writer = NewickIO.Writer([BaseTree.Tree(clades[-1])])
            return partial(io.to_newick, linkage, labels), lambda: next(writer.to_strings())

        def clusters(rows):
            read, frame = table(rows)
            theirs = partial(frame[["name"]].assign(cluster=range(rows)).to_csv, other, index=False)
            return partial(io.write_clusters, path, read, range(rows)), theirs

        def imputed(rows):
            read, frame = table(rows)
            ours = partial(io.write_imputed, path, read, read.restore(0.5, 0))
            return ours, partial(frame.to_csv, other, index=False)

        def saved(rows):
            read, _ = table(rows)
            return partial(io.save, read, path), lambda: other.write_bytes(pickle.dumps(read))

        def loaded(rows):
            for save in saved(rows):
                save()
            return partial(io.load, path), lambda: pickle.loads(other.read_bytes())

        for work, unit, baseline, jobs_of in [
            ("Write Newick", "leaves", "Bio.Phylo", newick),
            ("Write clusters", "rows", "pandas to_csv", clusters),
            ("Write an imputed CSV", "rows", "pandas to_csv", imputed),
            ("Save a table", "rows", "pickle, uncompressed", saved),
            ("Load a table", "rows", "pickle, uncompressed", loaded),
        ]:
            yield measured(work, 10**4, unit, baseline, jobs_of)
