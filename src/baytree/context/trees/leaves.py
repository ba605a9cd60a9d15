"""Contexts and sets of leaves as users write them."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from baytree._core.errors import InputError
from baytree.data.symbols import Codebook, abridged

Context: TypeAlias = tuple[Hashable, ...]
"""Symbols, the most recent first; or with other streams, the answers to a tree's questions."""

Codes: TypeAlias = tuple[int, ...]


class Question(NamedTuple):
    """What the splits at one depth of a tree ask.

    Attributes
    ----------
    stream
        The name of a given stream or covariate, "phase", or None for the sequence's own past.
    lag
        How many steps back. It is 0 for a covariate and for the phase.
    alphabet
        The answers, one for each child.
    """

    stream: str | None
    lag: int
    alphabet: tuple[Hashable, ...]

    def __str__(self) -> str:
        name = "itself" if self.stream is None else self.stream
        return f"{name}, {self.lag:,} back" if self.lag else name


def own_past(alphabet: tuple[Hashable, ...], depth: int) -> tuple[Question, ...]:
    """The questions of a tree that sees no other stream."""
    return tuple(Question(None, lag, alphabet) for lag in range(1, depth + 1))


def context_codes(context: Any, own: Codebook, questions: Sequence[Question] = ()) -> Codes:
    """A context is a tuple of symbols. A str spells one a character at a time, digits included."""
    first = questions[0].alphabet if questions else own
    if not isinstance(context, Iterable) or (isinstance(context, str) and context in first):
        context = (context,)
    codes = []
    for depth, symbol in enumerate(context):
        is_other = depth < len(questions) and questions[depth].stream is not None
        book = Codebook.of(questions[depth].alphabet) if is_other else own
        if symbol not in book and isinstance(context, str) and symbol.isdecimal():
            symbol = int(symbol)
        if symbol not in book:
            raise InputError(
                f"symbol {symbol!r} in context {context!r} is not in the alphabet "
                f"{abridged(book.symbols)}" + (f" of {questions[depth]}" if is_other else "")
            )
        codes.append(book[symbol])
    return tuple(codes)


def splits_above(
    leaves: Sequence[Codes], alphabet: Sequence[Hashable], questions: Sequence[Question] = ()
) -> list[Codes]:
    """The contexts that the tree splits, shallowest first. Checks that the leaves make a tree."""

    def answers(depth: int) -> Sequence[Hashable]:
        return questions[depth].alphabet if depth < len(questions) else alphabet

    def spelt(context: Codes) -> Context:
        return tuple(answers(depth)[code] for depth, code in enumerate(context))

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
        if count < (size := len(answers(len(split)))):
            children = ((*split, code) for code in range(size))
            missing = next(c for c in children if c not in listed and c not in n_children)
            order = "in the order of questions" if questions else "the most recent symbol is first"
            raise InputError(f"no leaf covers the context {spelt(missing)} ({order})")
    return sorted(n_children, key=len)
