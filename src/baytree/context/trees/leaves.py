"""Contexts and sets of leaves as users write them."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeAlias

from baytree._core.errors import InputError
from baytree.data.symbols import Codebook, abridged

Context: TypeAlias = tuple[Hashable, ...]
"""Symbols, the most recent first."""

Codes: TypeAlias = tuple[int, ...]


def context_codes(context: Any, book: Codebook) -> Codes:
    """A context is a tuple of symbols. A str spells one a character at a time, digits included."""
    if not isinstance(context, Iterable) or (isinstance(context, str) and context in book):
        context = (context,)
    codes = []
    for symbol in context:
        if symbol not in book and isinstance(context, str) and symbol.isdecimal():
            symbol = int(symbol)
        if symbol not in book:
            raise InputError(
                f"symbol {symbol!r} in context {context!r} is not in the alphabet "
                f"{abridged(book.symbols)}"
            )
        codes.append(book[symbol])
    return tuple(codes)


def splits_above(leaves: Sequence[Codes], alphabet: Sequence[Hashable]) -> list[Codes]:
    """The contexts that the tree splits, shallowest first. Checks that the leaves make a tree."""

    def spelt(context: Codes) -> Context:
        return tuple(alphabet[code] for code in context)

    n_children: dict[Codes, int] = {}
    listed: set[Codes] = set()
    for leaf in leaves:
        if leaf in listed:
            raise InputError(f"leaf {spelt(leaf)} is listed twice")
        listed.add(leaf)
        for length in reversed(range(len(leaf))):
            n_children[leaf[:length]] = count = n_children.get(leaf[:length], 0) + 1
            if count > 1:
                break
    if not leaves:
        raise InputError("a tree has at least one leaf; the root alone is [()]")
    if both := listed & n_children.keys():
        raise InputError(f"{spelt(min(both))} is a leaf, but longer leaves start with it")
    for split, count in n_children.items():
        if count < len(alphabet):
            children = ((*split, code) for code in range(len(alphabet)))
            missing = next(c for c in children if c not in listed and c not in n_children)
            raise InputError(
                f"no leaf covers the context {spelt(missing)} (the most recent symbol is first)"
            )
    return sorted(n_children, key=len)
