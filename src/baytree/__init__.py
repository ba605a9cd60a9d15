"""Bayesian inference with trees.

- `baytree.context`: context trees for sequences
- `baytree.coalescent`: hierarchical clustering as a probability model
- `baytree.bp`: belief propagation on trees and chains
- `baytree.smc`: sequential Monte Carlo
- `baytree.io`, `baytree.viz`: files and figures
"""

from typing import TYPE_CHECKING

from baytree._core.errors import InputError
from baytree._core.lazy import lazy_names

if TYPE_CHECKING:
    from baytree import bp, coalescent, context, io, smc, viz
    from baytree.io.saved import load

__version__ = "0.1.0"
__all__ = ["InputError", "bp", "coalescent", "context", "io", "load", "smc", "viz"]
__getattr__, __dir__ = lazy_names(__name__, __all__, load="io.saved")
