"""Numbers, symbols and labels as a person reads them."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import groupby

from baytree._core.arrays import Floats
from baytree._core.text import printable
from baytree.viz.names import shortened as shortened
from baytree.viz.names import symbol_names

_LONG_RUN = 6
_RUNS = re.compile(rf"(.)\1{{{_LONG_RUN - 1},}}", re.DOTALL)
_LONGEST_SYMBOL, _LONGEST_NAME = 20, 48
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


def symbol_name(symbol: Hashable, alphabet: Sequence[Hashable] = ()) -> str:
    """A long one is shortened, so as to differ from the rest of the `alphabet`."""
    name = printable(symbol)
    if len(name) > _LONGEST_SYMBOL:
        name = _short_names(tuple(alphabet)).get(symbol) or shortened(name, _LONGEST_SYMBOL)
    return name.replace(" ", "␣")


@lru_cache(4)
def _short_names(alphabet: tuple[Hashable, ...]) -> dict[Hashable, str]:
    return dict(zip(alphabet, symbol_names(alphabet), strict=True))


def context_name(context: Sequence[Hashable], alphabet: Sequence[Hashable]) -> str:
    """The name of a context, which is given as in `leaves`, with the most recent symbol first.

    A long run is written as a power, and a long name loses its middle, since the two ends are
    what tells it from its neighbours in a tree.

    >>> context_name("GGCC", "ACGT"), context_name(["pay", "view"], ["pay", "view"])
    ('...CCGG', '... view pay')
    """
    if not context:
        return "anything"
    spelled = list(map(str, reversed(context)))
    are_letters = {*map(len, spelled), *map(len, map(str, alphabet[-10:]))} == {1}
    if are_letters:  # All at once, since a report names hundreds of thousands.
        name = printable(
            _RUNS.sub(lambda run: _power(run[1], len(run[0])), "".join(spelled))
        ).replace(" ", "␣")
        return shortened(f"...{name}", _LONGEST_NAME)
    parts = ["..."]
    for symbol, run in groupby(reversed(context)):
        name, length = symbol_name(symbol, alphabet), len(list(run))
        parts += [_power(name, length)] if length >= _LONG_RUN else [name] * length
    return shortened(" ".join(parts), _LONGEST_NAME)


def _power(name: str, length: int) -> str:
    return name + str(length).translate(_SUPERSCRIPTS)
