import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baytree import InputError
from baytree.data.symbols import GAP, concatenate, decode, encode, encode_many, factorize


def plainly(tokens):
    alphabet = sorted({token for token in tokens if token is not None})
    return [GAP if token is None else alphabet.index(token) for token in tokens], tuple(alphabet)


def found(values):
    codes, alphabet = factorize(values)
    return codes.tolist(), alphabet


@given(st.text(max_size=300) | st.text("ab\0é", max_size=3000) | st.binary(max_size=600))
def test_text_and_bytes(text):
    assert found(text) == plainly(list(text))
    assert list(decode(*factorize(text))) == list(text)


@given(st.sampled_from(["i1", "u1", "i2", "u4", "i8", "u8", ">i4"]), st.data())
def test_integers_of_every_type_and_range(dtype, data):
    limits = np.iinfo(dtype)
    near = [
        (limits.min, limits.min + 200),
        (limits.max - 200, limits.max),
        (0, min(limits.max, 999)),
    ]
    low, high = data.draw(st.sampled_from([*near, (limits.min, limits.max)]))
    values = data.draw(st.lists(st.integers(low, high)))
    assert found(np.array(values, dtype)) == found(values) == plainly(values)


@pytest.mark.parametrize(
    "tokens",
    [
        [3, None, 1, 3],
        [0.5, None, -2.0, 0.5],
        ["up", None, "down", "up"],
        [True, None, False, True],
    ],
)
def test_every_container_gives_the_same_codes(tokens):
    series = pd.Series(tokens, index=[9, 8, 7, 6])
    containers = [tokens, tuple(tokens), iter(tokens), np.array(tokens, object), series]
    containers += [series.astype("category"), series.convert_dtypes(), pl.Series(tokens)]
    containers += [[pd.NA if token is None else token for token in tokens]]
    containers += [np.ma.array([tokens[0], *tokens[:1], *tokens[2:]], mask=[0, 1, 0, 0])]
    for container in containers:
        assert found(container) == plainly(tokens)
    assert list(decode(*factorize(tokens))) == tokens


def test_large_integers_stay_apart_beside_a_gap():
    tokens = [2**60, None, 2**60 + 1, 2**60]
    for column in (pd.Series(tokens, dtype="Int64"), pl.Series(tokens)):
        assert found(column) == plainly(tokens)
    for frame in (pd.DataFrame({"a": tokens}, dtype="Int64"), pl.DataFrame({"a": tokens})):
        assert encode_many(frame).alphabet == (2**60, 2**60 + 1)


@given(st.lists(st.text("abé€", max_size=3), min_size=1))
def test_columns_of_words(words):
    for column in (np.array(words), pl.Series(words), pl.Series(words, dtype=pl.Categorical)):
        assert found(column) == plainly(words)
    assert found(pl.Series([None], dtype=str)) == ([GAP], ())


def test_symbols_are_plain_python_values():
    for values, kind in [([1.0, np.nan], int), (["a", "b"], str), ([True], bool), (["ab"], str)]:
        assert {type(symbol) for symbol in factorize(np.array(values))[1]} == {kind}


@pytest.mark.parametrize(
    "sequence",
    [[[0, 1], [1, 0]], [(0, 1), (0, 1)], np.zeros((2, 3)), ["ACGT", "GGA"], pd.Series(["AC", "G"])],
)
def test_several_sequences_passed_as_one_are_refused(sequence):
    with pytest.raises(InputError, match="sequences="):
        encode(sequence)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: encode({1, 2}), "set is not a sequence"),
        (lambda: encode(7), "not a sequence"),
        (lambda: encode(np.linspace(0, 1, 50)), "bin real numbers"),
        (lambda: encode("ab", "aba"), "'a' more than once"),
        (lambda: encode("ab", ["a", "b", None]), "neither None nor NaN"),
        (lambda: encode("ab", 2), "must list the symbols"),
        (lambda: encode_many("abab"), "list of sequences"),
        (lambda: encode_many([0, 1, 0]), "sequence 0 is 0"),
        (lambda: encode_many({"x": "ab", "y": "c"}, "ab"), "'c' at index 0 of 'y'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_declared_alphabet_keeps_its_order_and_allows_distinct_tokens():
    encoded = encode(["on", "off"], ["on", "idle", "off"])
    assert (encoded.codes.tolist(), encoded.alphabet) == ([0, 2], ("on", "idle", "off"))


def test_many_sequences_in_any_container():
    rows = [["a", "b"], ["c", "a"]]
    for sequences in (
        ["ab", "ca"],
        (iter(row) for row in rows),
        np.array(rows),
        list(np.array(rows)),
        pd.DataFrame(rows),
        pl.DataFrame(rows, orient="row"),
        pd.Series(["ab", "ca"]),
        [encode("ab"), encode("ca")],
        concatenate([encode("ab"), encode("ca")]),
    ):
        encoded = encode_many(sequences)
        assert (encoded.codes.tolist(), encoded.bounds.tolist()) == ([0, 1, 2, 0], [0, 2, 4])
        assert (len(encoded), encoded[-1].codes.tolist()) == (2, [2, 0])
