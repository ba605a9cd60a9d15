"""The most symbols that an alphabet may have, under its public name."""

from baytree.data.symbols import MAX_ALPHABET

__all__ = ["MAX_ALPHABET"]
