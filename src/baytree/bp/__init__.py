"""Belief propagation: exact inference for discrete variables on trees, chains and networks.

- `tree_marginals`: a tree or forest given as arrays
- `FactorTree`: named variables, factors of any arity and evidence, with or without loops
- `forward_backward`, `viterbi`: hidden Markov models
"""

from typing import TYPE_CHECKING

from baytree._core.lazy import lazy_names

if TYPE_CHECKING:
    from baytree.bp.factors import FactorTree
    from baytree.bp.max_product import BestStates
    from baytree.bp.queries import FactorPosterior
    from baytree.bp.smoothing import ChainPosterior, forward_backward
    from baytree.bp.trees import TreePosterior, tree_marginals
    from baytree.bp.viterbi_path import viterbi

__all__ = [
    "BestStates",
    "ChainPosterior",
    "FactorPosterior",
    "FactorTree",
    "TreePosterior",
    "forward_backward",
    "tree_marginals",
    "viterbi",
]
__getattr__, __dir__ = lazy_names(
    __name__,
    __all__,
    BestStates="max_product",
    ChainPosterior="smoothing",
    FactorPosterior="queries",
    FactorTree="factors",
    TreePosterior="trees",
    forward_backward="smoothing",
    tree_marginals="trees",
    viterbi="viterbi_path",
)
