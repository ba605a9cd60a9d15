"""Figures of the results of `baytree.context`."""

from baytree.viz.figures.context import changes, entropy, forecasts, trees

__all__ = ["changes", "entropy", "forecasts", "trees"]
