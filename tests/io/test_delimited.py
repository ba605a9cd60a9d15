"""Delimited text is read alike at any size, and no row is lost."""

import csv
import io as streams

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baytree import InputError, io
from baytree.io.tables.delimited import Delimited

NUMBERS = st.sampled_from(
    ["1", "25", "-2.5", "1e3", " 4", "5 ", '"6.5"', "", "NA", "NA ", ".5", "8.", "07", "<3"]
)
WORDS = st.sampled_from(["a", "a ", " b", '"c,d"', '"e""f"', 'g"h', "é", "", "NA", '"two\nlines"'])
ODD = st.sampled_from(
    [
        "",
        ",,",
        "# a remark",
        "x,y,w",
        "1,2",
        "1,2,a,",
        "oops,2,a",
        "1e999,2,a",
        "0x1F,2,a",
        "1_0,2,a",
    ]
)
LINES = st.lists(st.tuples(NUMBERS, NUMBERS, WORDS).map(",".join), max_size=8)


@settings(max_examples=150)
@given(LINES, st.lists(ODD, max_size=1), LINES, st.sampled_from([None, "1"]))
def test_arrows_numbers_are_those_of_the_text(file, cells, before, odd, after, missing):
    path = file("\n".join(["x,y,w", *["0.5,3,a"] * 24, *before, *odd, *after, "0.5,3,a"]))

    def outcome():
        try:
            table = io.read_table(path, missing=missing, quotes=True)
        except InputError as error:
            return str(error)
        return table.columns, cells(table), table.categories, table.notes, table.integers

    expected = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Delimited, "_may_be_numbers", lambda self, position: False)
        assert outcome() == expected


@given(st.lists(st.text('ab ,"\n#', min_size=1).filter(str.strip), min_size=2, max_size=8))
def test_labels_are_those_of_pythons_csv(file, labels):
    text = streams.StringIO()
    csv.writer(text).writerows([("name", "x"), *((label, 0.5) for label in labels)])
    options = {"delimiter": ",", "skip_rows": 0, "header": True, "quotes": True}
    table = io.read_table(file(text.getvalue()), label="name", **options)
    assert table.labels == tuple(map(str.strip, labels))


@pytest.mark.parametrize("rows", [30, 200_000])
def test_a_late_cell_decides_a_columns_type(rows, file):
    text = "zip,n,x\n" + "94110,3,0.5\n" * rows + "02134,2.5,NA\n"
    table = io.read_table(file(text))
    assert (table.categories, table.integers) == ((("02134", "94110"),), ())
    np.testing.assert_array_equal(table.numeric[-2:], [[3, 0.5], [2.5, np.nan]])
    with pytest.raises(InputError, match=rf"line {rows + 3}, column 'n'.*--decimal"):
        io.read_table(file("n\tx\n" + "3\t1\n" * rows + "4\t2\n1,234\t1\n"))


def test_a_long_european_file(file, rng):
    numbers = rng.normal(size=(60_000, 2))
    lines = [f"s{at};{x!r};{y!r};{'ab'[at % 2]}" for at, (x, y) in enumerate(numbers.tolist())]
    text = "\r\n".join(["A title", "name;x;y;w", *lines, ";;;"]).replace(".", ",")
    table = io.read_table(file(text))
    np.testing.assert_array_equal(table.numeric, numbers)
    assert (table.labels[-1], table.codes[-3:, 0].tolist()) == ("s59999", [1, 0, 1])
    with pytest.raises(InputError, match="line 50003, column 'x'"):
        io.read_table(file(text.replace("s50000;", "s50000;about ")))


def test_a_cell_longer_than_arrows_block(file):
    text = "read,n\n" + "".join(f"{bases * 2**19},1\n" for bases in ("ACG", "GGATT"))
    found = io.read_sequences(file(text), column="read", format="dna")
    assert np.diff(found.bounds).tolist() == [3 * 2**19, 5 * 2**19]


PIPES = ["part\tsize\tx", *(f"p{at}\tsmall\t{at}.5" for at in range(9))]


@pytest.mark.parametrize(("first", "second"), [('"big', 'a 5"'), ('"', '"'), ('"big', "small")])
def test_a_stray_quote_swallows_no_row(first, second, file):
    lines = [*PIPES[:3], f"q\t{first}\t1", *PIPES[3:7], f"r\t{second}\t2", *PIPES[7:]]
    with pytest.raises(InputError, match=r"line 4 has a quote.*--no-quotes"):
        io.read_table(path := file("\n".join(lines)))
    table = io.read_table(path, quotes=False)
    assert (len(table), set(table.categories[0])) == (11, {first, second, "small"})


def test_lines_are_counted_through_a_cell_that_spans_them(file):
    text = 'who,note,x\na,"one\n\n# two",1\n\nb,fine,2\nc,fine,3\n'
    assert io.read_table(file(text), label="note").labels[0] == "one\n\n# two"
    with pytest.raises(InputError, match="line 7, column 'x'"):
        io.read_table(file(text.replace("3", "three")))


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ('"","hue","size"\n"1","red","big"\n"2","red","big"\n"3","tan",NA\n', "hue size", 3),
        (",hue,size\n0,red,big\n1,red,wee\n2,tan,big\n", "hue size", 3),
        (",hue,size\n7,red,big\n2,red,wee\n4,tan,big\n", "hue size", 3),
        (",a,b\n0,a,b\n1,b,b\n2,a,b\n", "a b", 3),
        ('"hue" "size"\n"1" "red" "big"\n"2" "red" "wee"\n"3" "tan" "big"\n', "hue size", 3),
        ('"hue" "size"\n"9" "red" "big"\n"2" "red" "wee"\n"5" "tan" "big"\n', "hue size", 3),
        ("pot 1,pink\npot 2,red\npot 3,red\npot 4,tan\npot 5,red\n", "2", 5),
        ("u,v\n--,--\n1,2\n3,5\n", "u v", 3),
        ("name,u,v\nelm,1,2\noak,3,5\nSource: a survey,,\n", "u v", 2),
        ("#,u,v\n# 1,0.5,2\n# 2,1.5,3\n", "u v", 2),
        ("#,u,v\n#1,0.5,2\n#2,1.5,3\n", "u v", 2),
        ("hex,u\n#ff0000,0.5\n# a remark, with, commas\n#00ff00,1.5\n", "u", 2),
        ("name,u,v\nash,-,-\nelm,1,2\noak,3,5\n", "u v", 3),
    ],
)
def test_headers_and_rows(text, names, rows, file):
    table = io.read_table(file(text))
    used = [name for name, role in table.columns.items() if role in ("numeric", "categorical")]
    assert (" ".join(used), len(table)) == (names, rows)


def test_a_row_that_is_spelled_as_the_header_may_be_data(file):
    assert len(io.read_table(file("0,1\n1,1\n0,1\n0,0\n"), header=True)) == 3
    assert len(io.read_table(file("a,b\nb,b\na,b\na,a\n"), header=True)) == 3
    found = io.read_sequences(file("x\ny\nx\nx\n"), column="x", header=True)
    assert found.codes.tolist() == [1, 0, 0]


def test_every_row_that_is_passed_over_is_in_the_notes(file):
    notes = io.read_table(file("u,v\n1,2.5\n,\n# so far\nu,v\n3,4\n5,1\n")).notes
    assert notes[1:] == ("skipped 1 blank row", "skipped 1 remark", "skipped 1 repeated header")


def test_limits_are_missing_cells_with_bounds(file):
    text = "lead;temp;class\n0,7;-3;<5\n<0,5;<2;>5\n>9;4;<5\n≤ 0,25;NA;>5\n"
    table = io.read_table(file(text))
    assert np.isnan(table.numeric).tolist() == [[0, 0], [1, 1], [1, 0], [1, 1]]
    assert table.censored.tolist() == [2, 3, 4, 6]
    assert table.bounds.tolist() == [[0, 0.5], [-np.inf, 2], [9, np.inf], [0, 0.25]]
    assert table.categories == (("<5", ">5"),)
    new = io.read_table(file("lead,temp,class\n<0.3,1,<5\n"), like=table)
    assert (new.censored.tolist(), new.bounds.tolist()) == ([0], [[0, 0.3]])
    other = io.read_table(file("class,temp,lead\n<5,1,2\n<5,>7,1\n"))
    assert table.encode(other).censored.tolist() == [3]
    assert table.restore(0.1, 0).censored.size == 0
    with pytest.raises(InputError, match=r"line 3.*is a limit"):
        io.read_series(file(text), column="lead")


def test_a_stray_quote_is_found_among_cells_that_span_lines(file):
    spanning = [f'{name}\t"two\nlines"\t1' for name in "abc"]
    lines = [*PIPES[:2], *spanning, 'q\t"big\t1', *PIPES[2:5], 'r\ta 5"\t2', *PIPES[5:]]
    with pytest.raises(InputError, match="line 9 has a quote"):
        io.read_table(file("\n".join(lines)))


def test_hexadecimal_is_a_word_among_integers(file):
    with pytest.raises(InputError, match="'0x1F' is not a number"):
        io.read_table(file("n,x\n" + "3,0.5\n" * 20 + "0x1F,1\n"))


def test_a_missing_number_in_any_spelling(file):
    table = io.read_table(file("u,v\n-999.0,-999\n2.5,-999.00\n1,<3\n4,5\n"), missing=-999)
    assert np.isnan(table.numeric).tolist() == [[1, 1], [0, 1], [0, 1], [0, 0]]


@pytest.mark.parametrize("delimiter", [",", "§"])
def test_rows_are_written_back_as_they_were_read(delimiter, file):
    long = f"a{delimiter}b" * 2**16
    text = f'who,x\nann,1\nbo,2\n"{long}",\n"c\nd",3\n'.replace(",", delimiter)
    table = io.read_table(file(text), delimiter=delimiter, header=True, skip_rows=0)
    io.write_imputed(path := file("", ".tsv"), table, table.restore(9.5, 0))
    assert path.read_text("utf-8") == f'who\tx\nann\t1\nbo\t2\n{long}\t9.5\n"c\nd"\t3\n'


@pytest.mark.parametrize("closing", ["Source: a survey", ",,\nall in one week,,", "\nSee the key"])
def test_a_closing_remark_is_no_sequence(closing, file):
    rows = "t1,t2,t3\nat work,home,home\nhome,at work,home\nend\n\nat work\n"
    found = io.read_sequences(file(rows + closing), columns="t1:t3")
    assert (np.diff(found.bounds).tolist(), len(found.alphabet)) == ([3, 3, 1, 1], 3)


def test_cells_that_are_lists(file):
    text = "path,n\n\"['Paid Search', 'Email']\",1\n['Email'],2\n"
    found = io.read_sequences(file(text), column="path", format="tokens")
    assert (found.alphabet, found.codes.tolist()) == (("Email", "Paid Search"), [1, 0, 0])
