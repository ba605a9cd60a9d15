import gzip
import pickle
import textwrap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baytree import InputError, io


def spelled(sequences, between=""):
    """Each sequence as text, with _ for a gap."""
    symbols = np.array([*map(str, sequences.alphabet), "_"])[sequences.codes]
    return [between.join(part) for part in np.split(symbols, sequences.bounds[1:-1])]


def streamed(stream):
    return "".join(np.array([*stream.alphabet, "_"])[np.concatenate(list(stream))])


def wrapped(text, width):
    return "".join(text[at : at + width] + "\n" for at in range(0, len(text), width))


FASTA = ">one first\nACGT\nacNt\n>two\nGGRA\n"
DIGITS = "".join(np.random.default_rng(0).choice(list("012"), 130))
WEATHER = list(np.random.default_rng(0).choice(["sun", "rain", "snow"], 50))


@pytest.mark.parametrize(
    "text",
    [
        FASTA,
        "\ufeff" + FASTA,
        FASTA.replace("\n", "\r\n"),
        FASTA.replace("\n", "\r"),
        "\n\n" + FASTA.replace("\n", " \n\n").strip(),
        ";a remark\n" + FASTA.replace("acNt", ";another\nacNt"),
        "! from the lab\n" + FASTA.replace("acNt", "!checked > twice\nacNt"),
        "Two reads, from March\n\nLength: 12\n" + FASTA,
        FASTA.replace(">two", "\ufeff>two"),
        gzip.compress(FASTA[:9].encode(), mtime=0) + gzip.compress(FASTA[9:].encode(), mtime=0),
        "@one\nACGTACNT\n+\n@III+III\n@two\nGGNA\n+two\n>III\n\n",
    ],
)
def test_records(text, file, stdin):
    stdin((path := file(text)).read_bytes())
    for found in io.read_sequences(path), io.read_sequences("-"):
        assert (spelled(found), found.names) == (["ACGTAC_T", "GG_A"], ("one", "two"))
    assert streamed(io.stream_sequences(path, block_size=3)) == "ACGTAC_T_GG_A"


@pytest.mark.parametrize(
    ("text", "options", "alphabet", "expected"),
    [
        (">p\nMNNKEx*\n", {}, "EKMN", ["MNNKE__"]),
        (">p\nGANCAT\n", {"format": "protein"}, "ACGNT", ["GANCAT"]),
        (">r\nacgu-\n", {}, "ACGU", ["ACGU_"]),
        (">d\nAAAC\n>empty\n>e\nNN\n", {}, "ACGT", ["AAAC", "", "__"]),
        (">d\nACGTn\n", {"alphabet": "TGCAN"}, "TGCAN", ["ACGTN"]),
        (">s\n0110\n", {}, "01", ["0110"]),
        (">s\nABBA\n", {}, "AB", ["ABBA"]),
        ("acgtnacgt\n", {}, "acgt", ["acgt_acgt"]),
        ("  1 acgtacgtac gtacgtacgt\n 21 acg\n", {}, "acgt", ["acgt" * 5 + "acg"]),
        ("NYYNNY\n", {}, "NY", ["NYYNNY"]),
        ("aAbé😀\n", {}, "Aabé😀", ["aAbé😀"]),
        ("01?10\n", {"missing": "?"}, "01", ["01_10"]),
        (wrapped(DIGITS, 60), {}, "012", [DIGITS]),
        (wrapped(DIGITS, 8), {}, "012", [DIGITS]),
        ("[[0, 1, 1],\n [1, 0]]", {"lines": "separate"}, "01", ["011", "10"]),
        ("春眠不觉晓。\n", {}, None, ["春眠不觉晓。"]),
        (wrapped("0" * 130, 60), {}, "0", ["0" * 130]),
        ("# the song\nphrases\n" + DIGITS, {}, "012", [DIGITS]),
        (wrapped(DIGITS, 1), {}, "012", [DIGITS]),
        ("x\n" + wrapped(DIGITS, 1), {}, "012", [DIGITS]),
        ("0\n1\n\n1\nNA\n0.0\n", {}, "01", ["01_1_0"]),
        (" ".join(DIGITS), {}, "012", [DIGITS]),
        (", ".join(DIGITS) + ",\n", {}, "012", [DIGITS]),
        (wrapped(" ".join(DIGITS), 60), {}, "012", [DIGITS]),
        ("0110\n010011\n11\n", {}, "01", ["0110", "010011", "11"]),
        ("abc\n" + "xy" * 15 + "\nxyx", {}, "abcxy", ["abc", "xy" * 15, "xyx"]),
        ("a,b,a\nb,,b,a\na,,,\n", {}, "ab", ["aba", "b_ba", "a"]),
        ("It is, I\r\n  think. So be it.\r\n", {}, None, ["It is, I think. So be it."]),
        ("a b\nc\n", {"format": "characters", "lines": "keep"}, None, ["a b\nc\n"]),
        ("a b\nc\n", {"format": "characters", "lines": "separate"}, None, ["a b", "c"]),
    ],
)
def test_letters(text, options, alphabet, expected, file):
    found = io.read_sequences(file(text), **options)
    assert spelled(found) == expected
    assert alphabet is None or found.alphabet == tuple(alphabet)


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        (" ".join(WEATHER), ".txt"),
        (", ".join(WEATHER), ".csv"),
        (str(list(map(str, WEATHER))), ".json"),
        ("\t".join(WEATHER), ".tsv"),
        ("\r\n".join(WEATHER), ".txt"),
        ("\n\n".join(WEATHER), ".txt"),
        (textwrap.fill(" ".join(WEATHER), 50), ".txt"),
        ('"' + '"\n"'.join(["weather", *WEATHER]) + '"\n', ".csv"),
        ('"' + '","'.join(WEATHER) + '"\n', ".csv"),
    ],
)
def test_tokens(text, suffix, file):
    assert spelled(io.read_sequences(file(text, suffix)), " ") == [" ".join(WEATHER)]


def test_other_units(file):
    assert io.read_sequences(file("log in\nlog out\n" * 3)).alphabet == ("log in", "log out")
    assert io.read_sequences(file("10 9 10 2")).alphabet == ("2", "9", "10")
    words = io.read_sequences(file("Don't go,\nnull. Go!"), format="words")
    assert spelled(words, " ") == ["don't go null go"]
    assert spelled(io.read_sequences(file(b"\xff\0\n"), format="bytes"), " ") == ["255 0 10"]


@pytest.mark.parametrize(
    ("text", "message", "settled_by", "count"),
    [
        (wrapped(DIGITS[:120], 60), "--lines join", {"lines": "join"}, 1),
        (wrapped(DIGITS[:120], 60), "--lines separate", {"lines": "separate"}, 2),
        ("cat\nhorse\nmule\nox\n", "--format lines", {"format": "lines"}, 1),
        ("\n".join(["weather", *WEATHER]), "--header", {"header": True}, 1),
        ("day,sky\n1,sun\n2,rain\n3,sun\n", "--column NAME", {"column": "sky"}, 1),
        ("n,s\n1,ACGTACGT\n2,GGTA\n3,TTC\n", "--column", {"column": "s", "format": "dna"}, 3),
        ("u1,a,b\nu2,b,b\nu3,a\nu4,b,a\nu5,a,a\n", "--columns", {"columns": "2-3"}, 5),
        ("0.31\n1.7\n-0.2\n0.9\n", "--bins", {"bins": 2}, 1),
        (">d\nACGTACGTACGTE\n", "'E' at index 12 of 'd'", {"format": "symbols"}, 1),
    ],
)
def test_a_doubtful_file_names_the_option(text, message, settled_by, count, file):
    with pytest.raises(InputError, match=message):
        io.read_sequences(file(text))
    assert len(io.read_sequences(file(text), **settled_by)) == count


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        (" \n\n", {}, "no symbols"),
        (">a\n", {}, "no symbols"),
        (">a\nNNNN\n", {}, "only gaps"),
        ("@a\nACGT\n+\nII\n", {}, "not valid FASTQ"),
        ('<?xml version="1.0"?>\n' + "<event/>\n" * 9, {}, "is XML"),
        ('{"a": 1}\n' * 9, {}, "is JSON"),
        (
            "\n".join(str(1.5**n) for n in range(30)),
            {},
            "as times or a counter do.*--spikes.*--column$",
        ),
        ("p,n\n" + "a b > c,1\nc > c > a b,2\nc,1\n" * 3, {"column": "p"}, "--format tokens"),
        ("t,s\n2024-01-02,x\n2024-01-01,y\n", {"column": "s"}, "--time t .*--time none"),
        ("0120", {"alphabet": "01"}, "'2' at index 2.*--alphabet"),
        ("n,s\n1,ACGTACGT\n2,GGTA\n3,TTC\n", {"column": "s"}, "if each is a sequence"),
        ("1\n2\n", {"bins": "3,1"}, "rising edges"),
        ("1\n2\n", {"bins": 10**6}, "past the limit"),
        ("i,t,s\na,1,x\na,,y\n", {"id": "i", "time": "t"}, "line 3.*time is missing"),
        ("i,t,s\na,1,x\n,2,y\n", {"id": "i", "time": "t"}, "line 3.*id is missing"),
        ("t,s\n2024-01-01,x\nsoon,y\n", {"time": "t"}, "line 3.*'soon'"),
        ("t,s\n01/02/2024,x\n02/01/2024,y\n", {"time": "t"}, "--time-format %d/%m/%Y"),
    ],
)
def test_refusals(text, options, message, file):
    with pytest.raises(InputError, match=message):
        io.read_sequences(file(text), **options)


@pytest.mark.parametrize(
    "times",
    [
        ["10", "9", "1", "2.5"],
        ["2024-10-01", "2024-09-01T05:00", "2023-12-31", "2024-01-02"],
        ["2024-01-01T09:00Z", "2024-01-01T10:00+02:00", "2023-01-01T00:00Z", "2023-06-01T00:00Z"],
        ["01/03/2024", "28/02/2024", "5/1/2024", "6/1/2024"],
        [str(1709287200 * 10**9 + n) for n in (60, 40, 0, 20)],
        [f"1709287200.0000000{n}" for n in (6, 4, 1, 2)],
        [f"2024-03-01 10:00:00.00000000{n}" for n in (6, 4, 1, 2)],
        [f"13/03/2024 10:00:00.00000000{n} +0100" for n in (6, 4, 1, 2)],
        ["1:00 PM", "11:00 AM", "9:00 AM", "10:00 AM"],
    ],
)
def test_event_log(times, file):
    text = "who,when,state\nbo,{},c\nbo,{},b\nal,{},NA\nbo,{},a\n".format(*times)
    found = io.read_sequences(file(text), id="who", time="when")
    assert (found.names, spelled(found)) == (("al", "bo"), ["_", "abc"])


def test_a_sequence_in_each_row(file):
    text = "id,t1,t2,t3\nx,a,b,a\ny,b\nz,,a,NA\n"
    found = io.read_sequences(file(text), columns="t1:t3", id="id")
    assert (found.names, spelled(found)) == (("x", "y", "z"), ["aba", "b", "_a"])


@pytest.mark.parametrize("mark", [" > ", ">", " -> ", " | ", " → ", " - "])
def test_paths_of_tokens_with_spaces(mark, file):
    paths = [["Paid Search", "Email", "Email"], ["Paid Search"], ["Email", "Organic Social"]]
    text = "path,n\n" + "".join(f"{mark.join(path)},1\n" for path in paths)
    found = io.read_sequences(file(text), column="path", format="tokens")
    assert spelled(found, "/") == list(map("/".join, paths))


@pytest.mark.parametrize(
    ("cells", "alphabet"),
    [
        (["web / ad > (none) / mail", "web / ad"], ("(none) / mail", "web / ad")),
        (["Paid Search", "Email"] * 9 + ["Email > Paid Search"], ("Email", "Paid Search")),
        (["/home > /cart > /home", "/ > /cart"], ("/", "/cart", "/home")),
    ],
)
def test_other_paths(cells, alphabet, file):
    path = file("path,n\n" + "".join(f"{cell},1\n" for cell in cells))
    assert io.read_sequences(path, column="path", format="tokens").alphabet == alphabet


def test_traminers_marks_are_no_states(file):
    path = file('"","T1","T2","T3"\n"1","EM","*","JL"\n"2","JL","%","%"\n"3","EM","EM","%"\n')
    assert spelled(io.read_sequences(path, columns="T1:T3"), " ") == ["EM _ JL", "JL", "EM EM"]
    assert len(io.read_sequences(path, columns="T1:T3", missing="").alphabet) == 4
    assert spelled(io.read_sequences(file("A-B-*-A\nB-A-B\n"))) == ["AB_A", "BAB"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("g,t1,t2\nm,a,b\nf,b\nNA,c,c\nm,b,b\n", {"columns": "t1:t2"}),
        ("g,p\nm,a>b\nf,b\nf,\n,c>c\nm,b>b\n", {"column": "p", "format": "tokens"}),
        (
            "g,i,t,s\nm,1,2,b\nm,1,1,a\nf,2,1,b\n,3,1,c\nm,4,1,b\nm,4,2,b\n",
            {"column": "s", "id": "i", "time": "t"},
        ),
    ],
)
def test_groups(text, options, file):
    groups = io.read_groups(file(text), "g", **options)
    assert {name: spelled(one) for name, one in groups.items()} == {"f": ["b"], "m": ["ab", "bb"]}
    assert groups["f"].alphabet == ("a", "b", "c")
    assert groups["f"].notes[-1] == "left out 1 sequence with no 'g'"


def test_groups_of_one_column_and_refusals(file):
    path = file("g,i,s\nm,1,a\nf,1,b\nm,2,b\n")
    assert spelled(io.read_groups(path, "g", column="s")["m"]) == ["ab"]
    with pytest.raises(InputError, match=r"line 2.*another group"):
        io.read_groups(path, "g", column="s", id="i")
    with pytest.raises(InputError, match="both name 'g'"):
        io.read_groups(path, "g", columns="1:3")
    with pytest.raises(InputError, match="not a table"):
        io.read_groups(file(FASTA), "g")


def test_a_second_file_is_read_like_the_first(file):
    first = io.read_sequences(file("x\n5\n1\nNA\n3\n7\n"), bins=2)
    assert (spelled(first), first.options["bins"]) == (["10_01"], [5])
    assert spelled(io.read_sequences(file("x\n6\n9\n"), **first.options)) == ["11"]
    for one, two in [(" ".join(WEATHER), "sun"), (">p\nMEANGCT\n", ">q\nGANT\n"), (DIGITS, "2")]:
        first = io.read_sequences(file(one))
        second = io.read_sequences(file(two), **first.options)
        assert (second.alphabet, spelled(second)) == (first.alphabet, two.split()[-1:])
    first = io.read_sequences(file("0110\n010011\n11\n"))
    assert spelled(io.read_sequences(file("0101\n11\n"), **first.options)) == ["0101", "11"]
    assert io.read_sequences(file("110"), alphabet=[1, 0]).codes.tolist() == [0, 0, 1]


TITLES = st.text(st.sampled_from("ab >;é|"), max_size=8)
RECORDS = st.lists(st.tuples(TITLES, st.text("ACGTacgtN", max_size=40)), max_size=5)


@given(RECORDS, st.integers(1, 30), st.integers(1, 20), st.booleans())
def test_fasta_agrees_with_biopython(file, records, width, block_size, compress):
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    text = "".join(f">{title}\n{wrapped(bases, width)}" for title, bases in [("x", "T"), *records])
    with open(file(text), encoding="utf-8") as handle:
        expected = [bases.upper().replace("N", "_") for _, bases in SimpleFastaParser(handle)]
    path = file(gzip.compress(text.encode()) if compress else text)
    assert spelled(io.read_sequences(path)) == expected
    stream = pickle.loads(pickle.dumps(io.stream_sequences(path, block_size=block_size)))
    assert streamed(stream) == "_".join(filter(None, expected))
    assert max(map(len, stream)) <= 2 * block_size + 1


@given(st.text("01xy", min_size=1, max_size=200), st.integers(10, 70), st.integers(1, 50))
def test_wrapped_text_is_one_sequence(file, symbols, width, block_size):
    symbols = "01xy" * 20 + symbols
    symbols += "0" * (len(symbols) % width == 0)
    path = file(wrapped(symbols, width))
    assert spelled(io.read_sequences(path)) == [symbols]
    assert streamed(io.stream_sequences(path, block_size=block_size)) == symbols


@given(
    st.lists(
        st.tuples(st.sampled_from("pqr"), st.integers(0, 20), st.sampled_from("ab")), min_size=1
    )
)
def test_any_event_log_is_grouped_and_ordered(file, events):
    path = file("id,time,state\n" + "".join(f"{who},{when},{what}\n" for who, when, what in events))
    ordered = sorted(events, key=lambda event: event[1])
    expected = ["".join(what for who, _, what in ordered if who == id) for id in "pqr"]
    assert spelled(io.read_sequences(path, id="id", time="time")) == list(filter(None, expected))


@given(
    st.lists(st.lists(st.sampled_from(["up", "down", "10"]), min_size=1), min_size=1),
    st.sampled_from(" ,;\t"),
)
def test_any_rows_of_tokens_are_read_back(file, rows, separator):
    path = file("\n".join(map(separator.join, rows)))
    found = io.read_sequences(path, format="tokens", lines="separate", header=False)
    assert spelled(found, " ") == list(map(" ".join, rows))


def test_streams_of_lines_and_refusals(file):
    lines = ["01" * 15, "0" * 45, "1" * 22]
    assert streamed(io.stream_sequences(file("\n".join(lines)), block_size=7)) == "_".join(lines)
    for source, message in [
        ("-", "ordinary file"),
        (file("a b a"), "bare letters"),
        (file("\n"), "no sym"),
    ]:
        with pytest.raises(InputError, match=message):
            io.stream_sequences(source)
    with pytest.raises(InputError, match="'T' at symbol 3"):
        list(io.stream_sequences(file(">a\nACT\n"), alphabet="AC"))


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("pewee.txt", {}, (1, 1327, 3)),
        ("el_nino.txt", {}, (1, 495, 2)),
        ("sp500.txt", {}, (1, 23160, 7)),
        ("gene_s.txt", {}, (1, 3822, 4)),
        ("simian_40.txt", {}, (1, 5243, 4)),
        ("three_changes.txt", {}, (1, 4300, 3)),
        ("ternary5.txt", {}, (1, 10010, 3)),
        ("mvad.csv", {"columns": "15-86"}, (712, 712 * 72, 6)),
        ("alice29.txt", {"format": "bytes"}, (1, 152089, 74)),
    ],
)
def test_public_plain_files(name, options, shape, data_dir):
    found = io.read_sequences(data_dir / "sequences" / name, **options)
    assert (len(found), len(found.codes), len(found.alphabet)) == shape


def test_public_fasta_files(data_dir):
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    paths = sorted((data_dir / "sequences").glob("*.f*"))
    assert len(paths) == 8
    for path in paths:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as handle:
            records = [letters.upper() for _, letters in SimpleFastaParser(handle)]
        found = io.read_sequences(path)
        alphabet = "ACDEFGHIKLMNPQRSTVWY" if path.suffix == ".faa" else "ACGT"
        codes = np.array([alphabet.find(chr(byte)) for byte in range(128)])
        assert (found.alphabet, np.diff(found.bounds).tolist()) == (
            tuple(alphabet),
            list(map(len, records)),
        )
        assert np.array_equal(found.codes, codes[np.frombuffer("".join(records).encode(), "B")])
