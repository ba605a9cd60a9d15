"""Numbers, symbols and labels as a person reads them."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import groupby

from baytree._core.arrays import Floats
from baytree._core.text import printable
from baytree.viz.names import short_names
from baytree.viz.names import shortened as shortened

_LONG_RUN = 6
_RUNS = re.compile(rf"(.)\1{{{_LONG_RUN - 1},}}", re.DOTALL)
_SYMBOL_LENGTHS, _LONGEST_NAME = (20, 14, 10, 8), 48
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def percent(probability: float) -> str:
    """A probability that never rounds to none or to all."""
    if probability > 0.999:
        return ">99.9%"
    if probability < 0.001:
        return "<0.1%"
    return f"{probability:.{0 if 0.095 < probability < 0.99 else 1}%}"


def chance(log_probability: float) -> str:
    """A probability from its logarithm, however small."""
    if log_probability > math.log(0.001):
        return percent(math.exp(log_probability))
    exponent, mantissa = divmod(log_probability / math.log(10), 1)
    digits, carry = f"{10**mantissa:.1e}".split("e")
    return f"{digits}e{int(exponent) + int(carry)}"


def likeliest(law: Floats) -> str:
    """The few most probable values of a count, given the probabilities of 0, 1, 2, ..."""
    likely = [count for count in (-law).argsort()[:3].tolist() if law[count] >= law.max() / 50]
    return ", then ".join(f"{count:,} ({percent(law[count])})" for count in likely)


def number(value: float) -> str:
    """Four significant digits, with no exponent for everyday sizes."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def estimate(value: float, low: float, high: float) -> list[str]:
    """A value and its interval, with enough digits to tell them apart at any offset."""
    if math.isnan(value):
        return ["unknown", ""]
    ratio = abs(value) / (high - low) if high > low else 0.0
    digits = min(3 + math.ceil(math.log10(ratio)), 12) if ratio > 10 else 0
    texts = [f"{x:,.{digits}g}" if digits else number(x) for x in (value, low, high)]
    return [texts[0], f"{texts[1]} to {texts[2]}"]


def listed(names: Iterable[str], most: int = 8, separator: str = ", ") -> str:
    names = list(names)
    if len(names) <= most + 1:
        return separator.join(names)
    return f"{separator.join(names[:most])} and {len(names) - most:,} more"


class Spelling:
    """How the symbols and contexts of one alphabet are written."""

    def __init__(self, alphabet: Sequence[Hashable]) -> None:
        self._alphabet, self._cuts = alphabet, dict[int, dict[Hashable, str]]()
        self._are_letters = all(len(str(symbol)) == 1 for symbol in alphabet[-10:])

    def symbol(self, symbol: Hashable, most: int = _SYMBOL_LENGTHS[0]) -> str:
        """A long one is shortened, so as to differ from the rest."""
        if len(name := printable(symbol)) > most:
            if most not in self._cuts:
                self._cuts[most] = _cuts(tuple(self._alphabet), most)
            name = self._cuts[most].get(symbol) or shortened(name, most)
        return name.replace(" ", "␣")

    def context(self, context: Sequence[Hashable]) -> str:
        """Given as in `leaves`, with the most recent symbol first. A long run becomes a power.

        A long name shortens its symbols. If that is not enough it loses its middle, since the two
        ends are what tells it from its neighbours in a tree.
        """
        if not context:
            return "anything"
        letters = "".join(map(str, reversed(context)))
        if self._are_letters and len(letters) == len(context):
            return shortened(
                f"...{_RUNS.sub(_letter_power, letters)}".replace(" ", "␣"), _LONGEST_NAME
            )
        runs = [(symbol, len(list(run))) for symbol, run in groupby(reversed(context))]
        for most in _SYMBOL_LENGTHS:
            parts = ["..."]
            for symbol, length in runs:
                name = self.symbol(symbol, most)
                parts += [_power(name, length)] if length >= _LONG_RUN else [name] * length
            if len(name := " ".join(parts)) <= _LONGEST_NAME:
                break
        return shortened(name, _LONGEST_NAME)


def symbol_name(symbol: Hashable, alphabet: Sequence[Hashable]) -> str:
    return Spelling(alphabet).symbol(symbol)


def context_name(context: Sequence[Hashable], alphabet: Sequence[Hashable]) -> str:
    """In reading order.

    >>> context_name("GGCC", "ACGT"), context_name(["pay", "view"], ["pay", "view"])
    ('...CCGG', '... view pay')
    """
    return Spelling(alphabet).context(context)


@lru_cache(8)
def _cuts(alphabet: tuple[Hashable, ...], most: int) -> dict[Hashable, str]:
    return dict(zip(alphabet, short_names(alphabet, most), strict=True))


def _letter_power(run: re.Match[str]) -> str:
    return _power(run[1], len(run[0]))


def _power(name: str, length: int) -> str:
    return name + str(length).translate(_SUPERSCRIPTS)
