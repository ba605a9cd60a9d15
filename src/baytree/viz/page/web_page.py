"""One offline HTML file with the finding, the settings and a tree to explore."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

import baytree
from baytree._core.text import printable
from baytree.io.output import Path, write_text
from baytree.viz.dispatch import load_handlers
from baytree.viz.page.content import content
from baytree.viz.text.summary import Summary

if TYPE_CHECKING:
    from baytree._core.arrays import Floats
    from baytree.coalescent import Dendrogram
    from baytree.context.trees.symbol_posterior import SymbolPosterior


def report(
    result: "SymbolPosterior | Dendrogram",
    path: Path,
    *,
    k: int | None = None,
    stability: "Floats | None" = None,
    title: str | None = None,
    summary: Summary | None = None,
    inputs: Iterable[Path] = (),
) -> None:
    """Write a context posterior or a clustering as a web page that needs no network.

    Parameters
    ----------
    k
        How many of the best context trees to list (5), or how many clusters to cut (as suggested).
    stability
        What ``tree.stability(k)`` gave. Up to 5,000 rows, it is otherwise worked out.
    title
        The page's heading.
    summary
        What to say above the tree, in place of the result's own summary.
    inputs
        Files that must not be overwritten.

    Examples
    --------
    >>> from baytree import context
    >>> report(context.fit("aab" * 50), "song.html", title="A song")
    """
    import jinja2

    load_handlers(__package__, result)
    page = content(result, k, stability, summary)
    data = page.data | {"fileName": os.path.splitext(os.path.basename(path))[0]}
    pages = jinja2.Environment(loader=jinja2.PackageLoader("baytree.viz.page"), autoescape=True)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    pages.filters["printable"] = printable
    text = pages.get_template("report.html").render(
        page=page, title=title, data=data, version=baytree.__version__
    )
    write_text(path, text, inputs=inputs)
