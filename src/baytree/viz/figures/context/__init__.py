"""Figures of the results of `baytree.context`."""

from baytree.viz.figures.context import changes, comparison, entropy, forecasts, influence, trees

__all__ = ["changes", "comparison", "entropy", "forecasts", "influence", "trees"]
