"""Users' text and counts, as messages show them."""

import re

# Control characters, line separators, direction overrides, and what XML forbids.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def printable(text: object) -> str:
    r"""Text on one line, with any character that could steer a terminal shown as an escape.

    Examples
    --------
    >>> print(printable("café\x1b[2J\n"))
    café\x1b[2J\n
    """
    text = str(text)
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], text)


def distinct_names(names: list[str], pattern: str = "{} ({})") -> list[str]:
    """Number the repeats of any name, as "name (2)"."""
    taken = set(names)
    if len(taken) == len(names):
        return names
    uses: dict[str, int] = {}
    distinct = []
    for name in names:
        new = name
        uses[name] = uses.get(name, 0) + 1
        if uses[name] > 1:
            while (new := pattern.format(name, uses[name])) in taken:
                uses[name] += 1
        distinct.append(new)
    return distinct


def counted(count: int, noun: str) -> str:
    """A count with its noun, as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
