"""The one error that bad input raises, and the checks that every part shares."""

from collections.abc import Collection
from numbers import Integral


class InputError(ValueError):
    """Data or an option cannot be used. The message names the cause and the place."""

    __module__ = "baytree"


def whole_number(name: str, value: object, *, least: int = 0, most: int | None = None) -> int:
    """Return the option `name` as an int, if it is one and lies within the bounds."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if most is not None and int(value) > most:
        raise InputError(f"{name}={int(value):,} is past the limit of {most:,}")
    return int(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return the option `name`, if it is among the choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value
