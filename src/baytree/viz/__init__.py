"""Figures, and a one-file HTML report. matplotlib is imported only when a figure is asked for."""

from typing import TYPE_CHECKING

from baytree._core.lazy import lazy_names

if TYPE_CHECKING:
    from baytree.viz.figures.drawing import plot, save_figure
    from baytree.viz.page.web_page import report

__all__ = ["plot", "report", "save_figure"]
__getattr__, __dir__ = lazy_names(
    __name__, __all__, plot="figures.drawing", save_figure="figures.drawing", report="page.web_page"
)
