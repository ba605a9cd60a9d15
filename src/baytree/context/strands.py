"""Nucleotides, and models that read them on both strands.

Such a model counts the contexts of the text and of its reverse complement together. Every base is
then in the counts twice, so each leaf's P_e is raised to the power 1/2. Without that, all log odds
between trees would be twice what the data warrant. A base's surprise is the mean of its two: given
the bases before it, and on the other strand given those after it.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, Literal, TypeAlias

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.stored import require
from baytree.data.symbols import GAP, Codebook, Sequences, abridged

Strands: TypeAlias = Literal["one", "both"]

ALPHABETS = _DNA, _RNA = tuple("ACGT"), tuple("ACGU")  # The complement of code c is 3 - c.
_CODES = {"A": 0, "C": 1, "G": 2, "T": 3, "U": 3} | dict.fromkeys("NRYSWKMBDHV-", GAP)
_CODES |= {letter.lower(): code for letter, code in _CODES.items()}


class Bases(Codebook):
    """Takes letters as a file of them is read: in either case, U as T, N and the like as gaps."""

    def get(self, symbol: Any, default: Any = None) -> Any:
        return _CODES.get(symbol, default)


def base_code(symbol: Hashable) -> int | None:
    """0 to 3 for a base, `GAP` for an ambiguous one, and None for anything else."""
    return _CODES.get(symbol) if isinstance(symbol, str) else None


def is_nucleotides(symbols: Iterable[Hashable]) -> bool:
    """Whether all four bases are there, and nothing but ambiguous ones besides."""
    return set(map(base_code, symbols)) - {GAP} == {0, 1, 2, 3}


def as_bases(data: Sequences, declared: Iterable[Hashable] | None = None) -> Sequences:
    """Over ACGT, or ACGU if they have U and no T."""
    letters = {str(symbol).upper() for symbol in data.alphabet}
    # Ambiguity codes are a good part of the Latin alphabet, so only N is taken on trust.
    if not is_nucleotides(data.alphabet) and not letters <= set("ACGTUN"):
        raise InputError(
            "strands='both' needs nucleotides, as the letters ACGT or ACGU, but the symbols are "
            f"{abridged(data.alphabet)}"
        )
    if declared is not None and data.alphabet not in ALPHABETS:
        raise InputError("with strands='both' the alphabet is ACGT or ACGU, in that order")
    return data.recode(Bases.of(_RNA if "U" in letters and "T" not in letters else _DNA))


def with_reverse(text: Ints) -> Ints:
    """Twice as long: a gap and the reverse complement, and then the text with its own first gap."""
    reverse = np.where(text == GAP, text, 3 - text)[:0:-1]
    return np.concatenate([text[:1], reverse, text])


def surprise_on(strands: Strands, surprise_of: Callable[[Ints], Floats], text: Ints) -> Floats:
    """At each position of a text that starts with a gap."""
    if strands == "one":
        return surprise_of(text)
    reverse, forward = np.split(surprise_of(with_reverse(text)), 2)
    forward[1:] += reverse[:0:-1]
    return forward / 2


def saved_strands(state: dict[str, Any]) -> Strands:
    is_both = state["strands"] == "both" and tuple(state["alphabet"]) in ALPHABETS
    require(is_both or state["strands"] == "one", "strands is 'one', or 'both' over ACGT")
    return "both" if is_both else "one"
