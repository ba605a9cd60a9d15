"""The indexes of pandas objects, which must agree where streams are lined up by position."""

from collections.abc import Iterable, Mapping
from typing import Any

from baytree._core.errors import InputError

Indexes = tuple[Any, ...]

_REMEDY = "line them up, as with reindex, or use to_numpy() to pair them by position"


def indexes_of(values: Any) -> Indexes:
    """That of a Series or a frame, those of a list or dict of them, or else none."""
    if hasattr(values, "iloc"):
        return (values.index,)
    parts = values.values() if isinstance(values, Mapping) else values
    if isinstance(values, Mapping | list | tuple) and all(hasattr(p, "iloc") for p in parts):
        return tuple(part.index for part in parts)
    return ()


def check_indexes(streams: Iterable[tuple[str, Indexes]]) -> None:
    """Refuse streams whose rows are labelled differently.

    Aligning them instead would undo a shift that was meant, as in ``y[:-1]`` beside ``x[1:]``.
    """
    first_of: dict[tuple[int, ...], tuple[str, Indexes]] = {}
    for name, indexes in streams:
        first, others = first_of.setdefault(tuple(map(len, indexes)), (name, indexes))
        if not all(one.equals(other) for one, other in zip(indexes, others, strict=True)):
            raise InputError(f"{first} and {name} have different pandas indexes; {_REMEDY}")


def check_order(name: str, index: Any, names: tuple[str, ...]) -> None:
    """Refuse an index that holds the sequences' names, but not in their order."""
    labels = tuple(map(str, index))
    is_numbering = labels == tuple(map(str, range(len(labels)))) and {*labels} != {*names}
    if labels != names and {*labels} & {*names} and not is_numbering:
        raise InputError(f"the pandas index of {name} is not in the sequences' order; {_REMEDY}")
