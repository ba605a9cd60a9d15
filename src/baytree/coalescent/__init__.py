"""Hierarchical clustering as a probability model.

The rows of a table are the leaves of a random tree, Kingman's coalescent. Numeric columns diffuse
down its branches and categorical ones mutate. Belief propagation sums out the ancestors and the
missing cells, so every tree has a likelihood, and a tree can fill gaps and place new rows.
"""

from typing import TYPE_CHECKING

from baytree._core.lazy import lazy_names

if TYPE_CHECKING:
    from baytree.coalescent import metrics
    from baytree.coalescent.clusters.bayesian_hierarchy import BayesianHierarchy, bhc
    from baytree.coalescent.clusters.traits import Cluster, Trait
    from baytree.coalescent.dendrogram import Dendrogram
    from baytree.coalescent.estimators import CoalescentClustering, CoalescentImputer
    from baytree.coalescent.fitting import fit
    from baytree.coalescent.imputation.placement import Placement
    from baytree.coalescent.imputation.predictions import Cell, MissingCells, Predictions
    from baytree.coalescent.model.processes import Brownian, Mutation
    from baytree.coalescent.model.simulation import draw_tree, simulate
    from baytree.coalescent.sampling.methods import sample
    from baytree.coalescent.sampling.posterior import Posterior
    from baytree.coalescent.tree import Tree

__all__ = [
    "BayesianHierarchy",
    "Brownian",
    "Cell",
    "Cluster",
    "CoalescentClustering",
    "CoalescentImputer",
    "Dendrogram",
    "MissingCells",
    "Mutation",
    "Placement",
    "Posterior",
    "Predictions",
    "Trait",
    "Tree",
    "bhc",
    "draw_tree",
    "fit",
    "metrics",
    "sample",
    "simulate",
]
__getattr__, __dir__ = lazy_names(
    __name__,
    __all__,
    BayesianHierarchy="clusters.bayesian_hierarchy",
    bhc="clusters.bayesian_hierarchy",
    Cluster="clusters.traits",
    Trait="clusters.traits",
    CoalescentClustering="estimators",
    CoalescentImputer="estimators",
    Cell="imputation.predictions",
    MissingCells="imputation.predictions",
    Predictions="imputation.predictions",
    Placement="imputation.placement",
    draw_tree="model.simulation",
    simulate="model.simulation",
    Brownian="model.processes",
    Dendrogram="dendrogram",
    Mutation="model.processes",
    Tree="tree",
    fit="fitting",
    Posterior="sampling.posterior",
    sample="sampling.methods",
)
