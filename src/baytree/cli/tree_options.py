"""The options of the commands that fit a tree over a table's rows."""

from dataclasses import dataclass
from typing import Any, Literal

from cyclopts import Parameter

from baytree import InputError
from baytree.cli.options import MODEL, Options


@Parameter(name="*", group=MODEL)
@dataclass(frozen=True, kw_only=True)
class TreeOptions(Options):
    method: Literal["auto", "rate1", "maxprob", "minduration", "bhc"] | None = None
    """How to build the tree. 'auto', the default, is the most accurate."""
    transform: Literal["auto", "none"] | None = None
    """'auto', the default, suits each column's scale to its values. 'none' keeps them as given."""
    weight: list[str] | None = None
    """How much some columns count, as mass=2 or a,b=0.5. The others have 1. May be repeated."""
    scale: Literal["columns", "shared"] | None = None
    """'columns', the default, ignores units. 'shared' suits pixels, scores and embeddings."""

    def keywords(self) -> dict[str, Any]:
        """Those that were set, as `coalescent.fit` takes them."""
        options = self.given() | ({"transform": None} if self.transform == "none" else {})
        if weights := options.pop("weight", None):
            options["weights"] = dict(map(_weight, weights))
        return options


def _weight(text: str) -> tuple[str, float]:
    names, _, number = text.rpartition("=")
    try:
        if names:
            return names, float(number)
    except ValueError:
        pass
    raise InputError(f"--weight takes a column and a number, as mass=2, not {text!r}")
