"""What a report shows, which depends on the type of its result."""

import base64
import heapq
from collections.abc import Sequence
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree.viz.names import short_names
from baytree.viz.text.summary import Listing, Summary


class ClusterCard(NamedTuple):
    number: int
    colour: str
    caption: str
    facts: list[str]
    members: list[str]


class Content(NamedTuple):
    kind: str
    summary: Summary
    about: str
    """How to read the tree."""
    prompt: str
    """What to type in the search box."""
    outline: Listing
    """The tree as text, for where no script runs."""
    scripts: list[str]
    """The templates that define `subject` for drawing.js."""
    data: dict[str, Any]
    """For the scripts, with the nodes in preorder."""
    clusters_title: str = ""
    clusters: Sequence[ClusterCard] = ()


@singledispatch
def content(
    result: object, k: int | None, stability: Floats | None, summary: Summary | None
) -> Content:
    raise InputError(f"a report needs a context posterior or a clustering, not {result!r:.60}")


def packed(values: ArrayLike) -> tuple[str, str]:
    """The narrowest JavaScript array that holds these numbers exactly, and its bytes."""
    values = np.asarray(values)
    with np.errstate(all="ignore"):
        for kind in ("int8", "int16", "int32", "float32", "float64"):
            narrow = values.astype(np.dtype(kind).newbyteorder("<"))
            if np.array_equal(narrow, values, equal_nan=True):
                break
    return f"{kind.capitalize()}Array", base64.b64encode(narrow.tobytes()).decode()


def labelled(labels: list[str], most: int) -> dict[str, Any]:
    """Labels, the short forms of those that need one, and the longest, to leave room for."""
    short = short_names(labels, most)
    return {
        "labels": labels,
        "shortLabels": {at: cut for at, cut in enumerate(short) if cut != labels[at]},
        "longestLabels": heapq.nlargest(20, short, key=len),
    }
