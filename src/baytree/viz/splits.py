"""The axis along a context tree's splits, in a figure and in the report alike."""

from collections.abc import Sequence
from typing import NamedTuple

from baytree.context import Question
from baytree.viz.names import short_names

_MOST_TICKS, _MOST_QUESTIONS = 6, 20


class SplitAxis(NamedTuple):
    """`ticks` are by depth, and `heading` is the word that goes before a context's name."""

    title: str
    ticks: dict[int, str]
    are_words: bool
    heading: str


def split_axis(questions: Sequence[Question]) -> SplitAxis:
    """Given what is asked at each depth that is drawn."""
    if all(question.stream is None for question in questions):
        depths = range(0, len(questions) + 1, 1 + len(questions) // _MOST_TICKS)
        return SplitAxis("steps back", {depth: str(depth) for depth in depths}, False, "after")
    names = list(enumerate(short_names(questions, 24)))
    ticks = dict(names[:: 1 + len(names) // _MOST_QUESTIONS])
    return SplitAxis("what each split asks", ticks, True, "when")
