"""The compiled reader of long CSV, against Python's `csv` module and `float`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baytree import InputError, io
from baytree.data.columns import Source
from baytree.io import opening
from baytree.io.tables import delimited
from baytree.io.tables.bulk import read_regular


def test_numbers_are_rounded_as_python_rounds_them(rng):
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-200, 200, 20_000)
    values[:10_000] = rng.normal(size=10_000)
    texts = [form % value for form in ("%r", "%.18e", "%.6g") for value in values.tolist()]
    texts += [str(2**53 + 1), str(2**53 + 3), "9" * 19, "0." + "0" * 30 + "5", "-0", "1E+2", "1e23"]
    (column,) = read_regular(["\n".join(texts)], ",", ["x"], [0], {0}, Source("file"))
    np.testing.assert_array_equal(column.numbers, list(map(float, texts)))


def test_long_words_with_equal_keys_stay_apart():
    # A Thue-Morse word and its mirror image collide under every polynomial hash.
    parities = [bin(at).count("1") % 2 for at in range(2048)]
    words = ["".join(8 * pair[parity] for parity in parities) for pair in ("ab", "ba", "ab")]
    (column,) = read_regular(["\n".join(words)], ",", ["x"], [0], set(), Source("file"))
    assert column.cells() == words


NUMBERS = st.sampled_from(["1", "-2.5", "1e3", " 4", "5 ", '"6.5"', "", "NA", "+7", ".5", "8."])
WORDS = st.sampled_from(["a", "a ", " b", '"c,d"', '"e""f"', 'g"h', "é", "", "NA", "a longer word"])
ODD = st.sampled_from(
    [
        *[
            "",
            ",,",
            " , , ",
            "# a remark",
            "x,y,w",
            "1,2",
            "1,2,a,b",
            "1,2,a,",
            "oops,2,a",
            "1e,2,a",
        ],
        *['1,2,"two\nlines"', '1,2,"open', '1,2,"a" ', "1e999,2,a", "1" * 25 + ".5,2,a", "1_0,2,a"],
    ]
)
LINES = st.lists(st.tuples(NUMBERS, NUMBERS, WORDS).map(",".join), max_size=12)


@settings(max_examples=200)
@given(LINES, st.lists(ODD, max_size=1), LINES, st.sampled_from([None, "1"]))
def test_both_readers_agree(file, cells, before, odd, after, missing):
    path = file("\n".join(["x,y,w", *["0.5,0.25,a"] * 4, *before, *odd, *after, "0.5,0.25,a"]))

    def outcome():
        try:
            table = io.read_table(path, missing=missing)
        except InputError as error:
            return str(error)
        return table.columns, cells(table), table.categories, table.notes

    expected = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BULK_CHARACTERS", 0)
        patch.setattr(opening, "_PIECE", 20)
        assert outcome() == expected


def test_a_long_european_file(file, rng):
    numbers = rng.normal(size=(60_000, 2))
    lines = [f"s{at};{x!r};{y!r};{'ab'[at % 2]}" for at, (x, y) in enumerate(numbers.tolist())]
    text = "\r\n".join(["A title", "name;x;y;w", *lines, ";;;"]).replace(".", ",")
    assert len(text) > delimited.BULK_CHARACTERS
    table = io.read_table(file(text))
    np.testing.assert_array_equal(table.numeric, numbers)
    assert (table.labels[-1], table.codes[-3:, 0].tolist()) == ("s59999", [1, 0, 1])
    swapped = io.read_table(file(text.replace("x;y", "y;x")), like=table)
    np.testing.assert_array_equal(swapped.numeric, numbers[:, ::-1])
    with pytest.raises(InputError, match="line 50003, column 'x'"):
        io.read_table(file(text.replace("s50000;", "s50000;about ")))
