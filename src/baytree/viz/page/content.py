"""What a report shows, which depends on the type of its result."""

from functools import singledispatch
from typing import Any, NamedTuple

from baytree._core.errors import InputError
from baytree.viz.text.phrases import shortened
from baytree.viz.text.summary import Summary


class Content(NamedTuple):
    kind: str
    summary: Summary
    tree: dict[str, Any]
    """The nodes, as report.js takes them."""


@singledispatch
def content(result: object, k: int | None, summary: Summary | None) -> Content:
    raise InputError(f"a report needs a context posterior or a clustering, not {result!r:.60}")


def details(name: object, first_node: int, values: list[Any]) -> dict[str, Any]:
    """One line of the tooltips of the nodes from `first_node` on."""
    return {"name": shortened(name), "first": first_node, "values": values}
