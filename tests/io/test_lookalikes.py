"""Real data that look like totals, headings, ids or missing cells, beside the real thing."""

import numpy as np
import pytest

from baytree import InputError, io

SHOPS = "shop,sold,price\nash,3,1.5\nelm,4,1.75\noak,9,1.25\n"


@pytest.mark.parametrize(
    "closing",
    [
        "Total,16,\n",
        "Summe,16,4.5\n",
        ",,\nAverage,5.3,1.5\n",
        "Mean,5.33,1.5\nSD,3.2,0.25\n",
        "Total,16,4.5\n\nSource: a ledger\n",
        ",16,4.5\n",
    ],
)
def test_totals_are_left_out(closing, file):
    assert io.read_table(file(SHOPS + closing)).labels == ("ash", "elm", "oak")


@pytest.mark.parametrize(
    "closing", ["Total,5,1.5\n", "mean,9,9\n", "Max,9,1.75\n", ",16,2\n", "\nyew,,\n"]
)
def test_a_last_row_that_sums_up_nothing_is_data(closing, file):
    assert len(io.read_table(file(SHOPS + closing))) == 4


@pytest.mark.parametrize(("first", "n_rows"), [("Total,12,60", 3), ("Total,5,25", 4)])
def test_a_first_row_is_left_out_only_if_it_holds_the_sums(first, n_rows, file):
    table = io.read_table(file(f"firm,a,b\n{first}\nash,3,10\nelm,4,20\noak,5,30\n"))
    assert (len(table), table.labels[-3:]) == (n_rows, ("ash", "elm", "oak"))


@pytest.mark.parametrize(
    "units",
    [
        ",count,EUR",
        "name,(n),[€]",
        "units,,g",
        "-,1/day,°C",
        "---,---,---",
        ",-,-",
        "shop name,mg/L,µS/cm",
    ],
)
def test_a_row_of_units(units, file, cells):
    table = io.read_table(file(SHOPS.replace("ash", f"{units}\nash")))
    assert table.numeric_names == ("sold", "price")
    assert cells(table) == [[3, 1.5], [4, 1.75], [9, 1.25]]


@pytest.mark.parametrize(
    "row",
    [
        "fir,M,",
        "fir,lost,lost",
        "fir,kg,2",
        "fir b,n/r,n/r",
        ",n/s,n/s",
        "fir,d/l,d/l",
        "fir,ns,ns",
    ],
)
def test_words_in_the_first_row_are_not_units(row, file):
    with pytest.raises(InputError, match="line 2, column 'sold'"):
        io.read_table(file(SHOPS.replace("ash", f"{row}\nash")))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1,2\n1.5,1.8\n5,8\n8,8\n", 4),
        ("1,2,3\n4,5,7\n9,8,1\n", 3),
        ("0,1\n0.5,0.2\n3,4\n", 3),
        ("a,1,2\nb,1.5,3\nc,4,4\n", 3),
        (",2,3\n4,5,6\n7,8,1\n", 3),
        ("p,2000,2100\nq,1500,3000\nr,900,2500\n", 3),
        ("0,1\n1.0,0.5\n0.0,1.0\n", 2),
        (",0\n0,1.5\n1,2.5\n", 2),
        ("0,1\na,b\na,c\nd,c\n", 3),
    ],
)
def test_numbers_in_the_first_row(text, rows, file):
    assert len(io.read_table(file(text))) == rows


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("dose", range(12), "numeric"),
        ("NO", [10, 11, 20, 23], "numeric"),
        ("no", [2, 4], "numeric"),
        ("index", [12, 7, 30, 9], "numeric"),
        ("n", range(10, 130, 10), "numeric"),
        ("sales to date", [20000, 31000, 52000], "numeric"),
        ("sales_to_date", [20000, 31000, 52000], "numeric"),
        ("YearToDate", [20000, 31000, 52000], "numeric"),
        ("balance at due date", [20000, 31000, 52000], "numeric"),
        ("date_sales", [20000, 31000, 52000], "numeric"),
        ("date", [20000, 310000, 52000], "numeric"),
        ("paid_date", [20000.15, 31000.99, 52000.4], "numeric"),
        ("cpu_time", [900_000_000, 1_100_000_000, 1_000_000_007], "numeric"),
        ("finish_time", [10400, 14000, 12100], "numeric"),
        ("date", [202401, 202312, 202401], "ignored"),
        ("change", ["1.5-", "2.25", "3-"], "numeric"),
        ("lap", ["3:25.4", "3:05.0", "2:59.9"], "numeric"),
        ("start", ["3:25", "13:05", "3:25"], "ignored"),
        ("created_at", [1709287200, 1709287931, 1709280001], "ignored"),
        ("on", ["", 20240105, 20240301, 20231231], "ignored"),
        ("stars", [0, 10**16, 5], "numeric"),
        ("colour", ["red", "blue", "green", "red", "pink"], "categorical"),
        ("party_id", ["dem", "rep", "dem", "rep", "dem"], "categorical"),
        ("No.", [1, 2, 3], "ignored"),
        ("subject", range(101, 125, 2), "ignored"),
        ("anything", range(50), "ignored"),
        ("SampleDate", [45292, 45293.5, 45300], "ignored"),
        ("Datum", [45292, 45293, 45300], "ignored"),
    ],
)
def test_measurements_are_told_from_ids_and_dates(name, values, role, file):
    rows = "".join(f"r{at},{value},{at % 2}.5\n" for at, value in enumerate(values))
    assert io.read_table(file(f"name,{name},y\n{rows}")).columns[name] == role


@pytest.mark.parametrize(
    ("values", "options", "categories"),
    [
        ("EU NA APAC NA", {}, "APAC EU NA"),
        ("EU NA US EU", {}, "EU US"),
        ("ZA NA BW NA", {"missing": ""}, "BW NA ZA"),
        ("x - x -", {}, "- x"),
        ("present missing present ?", {}, "missing present"),
    ],
)
def test_categories_that_look_missing(values, options, categories, file):
    path = file("x,c\n" + "".join(f"0.5,{value}\n" for value in values.split()))
    table = io.read_table(path, **options)
    assert table.categories == (tuple(categories.split()),)
    new = io.read_table(file(f"x,c\n0.5,{values.split()[1]}\n"), like=table)
    assert new.codes[0] == table.codes[1]


def test_near_twins_are_pointed_out(file):
    notes = io.read_table(file("x,c\n0.5,wood\n1,Wood.\n2,wood\n3,fen\n")).notes
    assert notes[1].endswith("different categories: 'Wood.', 'wood'")


def test_na_among_codes_names_the_option(file):
    assert "--missing ''" in io.read_table(file("x,c\n0.5,ZA\n1,NA\n2,ZA\n")).notes[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Info,Values\nday,flow\nmon,1\ntue,2\n", "--skip-rows 1"),
        ("fir,n/r,n/r\nash,1.5,2\nelm,3,4\n", "--header or --no-header"),
        ("3\nA 0.0 0.7 0.2\nB 0.7 0.0 0.4\nC 0.2 0.4 0.0\n", "distance matrix"),
        ("cars\nnone\n2\n1\n", "'none' is not a number"),
        (
            "lead\n1.5\n<LOD\n<LOD\n<LOD\n2.7\n",
            "'<LOD' is not a number; correct it, giving its limit",
        ),
        ('site,x\nA,1\n",2\n",3\nB,4\n', "line 3 has a quote"),
        ('x,site\n1,A\n2,"\n3,"\n4,B\n', "line 3 has a quote"),
        ("red,big,round\nblue,small,round\nblue,small,flat\n", "--no-header"),
    ],
)
def test_doubt_is_not_settled_silently(text, message, file):
    with pytest.raises(InputError, match=message):
        io.read_table(file(text))


def test_a_mark_for_missing_leaves_whole_numbers_numeric():
    table = io.as_table([[1, "2"], [3, "?"], [4, "5"]])
    np.testing.assert_array_equal(table.numeric[:, 1], [2, np.nan, 5])


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbook_with_decimal_commas_in_text(decimal, tmp_path, cells):
    import openpyxl

    book = openpyxl.Workbook()
    for row in [["x", "y"], [1.234, "2,5"], [2.512, 1.125], [1.125, "#NV"]]:
        book.active.append(row)
    book.save(path := tmp_path / "mixed.xlsx")
    table = io.read_table(path, decimal=decimal)
    assert cells(table) == [[1.234, 2.5], [2.512, 1.125], [1.125, None]]


@pytest.mark.parametrize(
    "text",
    [
        "day,v\n2024-03-05,6\n2024-03-04,5\n2024-02-03,4\n2024-02-02,3\n2024-02-01,2\n2023-01-01,1\n",
        "year,v\n" + "".join(f"{2000 + value},{value}\n" for value in range(6, 0, -1)),
        "Date,v\n" + "".join(f"{45000 + value},{value}\n" for value in range(6, 0, -1)),
        "flow\nm3/s\n1\n2\n3\n4\n5\n6\n",
        "[1] 1 2 3 4\n[5] 5 6\n",
        "[1.0, 2.0, 3.0,\n 4.0, 5.0, 6.0]",
        "1 2 3 4 5\n6\n",
        "1, 2, 3,4, 5, 6",
        "time,v\n" + "".join(f"{value + 6}:30,{value}\n" for value in range(6, 0, -1)),
    ],
)
def test_a_series_runs_forwards(text, file):
    assert io.read_series(file(text)).values.tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (",0\n0,a\n1,b\n2,a\n", "a b a"),
        ('"","x"\n"1","a"\n"2","b"\n"3","a"\n', "a b a"),
        ('"x"\n"1" "a"\n"2" "b"\n"3" "a"\n', "a b a"),
        ('"x"\n"a"\n"b"\n"a"\n', "a b a"),
        ("0\na\nb\na\n", "a b a"),
        ("state\nsun\nrain\nsun\n", "sun rain sun"),
        (' [1] "a" "b" "a"\n [4] "b"\n', "a b a b"),
        ("c(0, 1, 1)", "0 1 1"),
        ("1.000000000000000000e+01\n0.000000000000000000e+00\n1.0\n10\n", "10 0 1 10"),
        ("A-B-A-C\nA-B\nB-A-C\n", "A B A C/A B/B A C"),
        ("in > out > in > out > in", "in out in out in"),
        (
            "Paid Ad > Web > Web\nWeb\nWeb > Paid Ad\nWeb > Web\n",
            "Paid Ad Web Web/Web/Web Paid Ad/Web Web",
        ),
        ("log-in\nlog-out\nlog-in\n", "log-in log-out log-in"),
        ("x-x-x-x-x", "x - x - x - x - x"),
        ("+-+--+", "+ - + - - +"),
        (">><>\n", "> > < >"),
        ("#ab #cd #ab\n#cd #ab\n", "#ab #cd #ab #cd #ab"),
        ("login\nsee pay\nsee see pay\n", "login/see pay/see see pay"),
        ("C#\nD\nE\nD\nE\nD\n", "C# D E D E D"),
        ("HHH\nTTTTT\n", "H H H/T T T T T"),
        ("EU NA EU", "EU NA EU"),
        ("CAGGACCAGGD", "C A G G A C C A G G D"),
        ("01101001 0110", "0 1 1 0 1 0 0 1 0 1 1 0"),
        (">a\nACGT>b\nGG\n", "A C G T/G G"),
    ],
)
def test_sequences_as_typed_or_printed(text, expected, file):
    found = io.read_sequences(file(text, ".csv" if text[0] in '"0' else ".txt"))
    parts = np.split(np.array([*found.alphabet, "_"])[found.codes], found.bounds[1:-1])
    assert "/".join(map(" ".join, parts)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("abab\nabab\n", "--lines join"),
        ("01" * 250 + "\n" + "01" * 150, "--lines separate"),
        ("sun\nrain\nrain\nfog\nfog\n", "--no-header"),
        ("LOCUS       X 4 bp\nORIGIN\n  1 acgt\n//\n", "GenBank"),
    ],
)
def test_doubtful_sequences(text, message, file):
    with pytest.raises(InputError, match=message):
        io.read_sequences(file(text, ".csv"))


def test_a_first_row_of_symbols_is_no_header(file):
    found = io.read_sequences(file("a,b,c\nb,b\nc,a,b,b\n"), columns="1-4")
    assert found.bounds.tolist() == [0, 3, 5, 9]
