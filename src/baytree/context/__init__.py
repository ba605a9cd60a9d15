"""Context trees: exact Bayesian inference for variable-length Markov chains.

>>> from baytree import context
>>> posterior = context.fit("abracadabra" * 20)
>>> posterior.alphabet[posterior.predict("cad").argmax()]
'a'

`fit` sorts the positions of the data by context into a path-compressed tree (`index`). A leaf model
(`dirichlet`) scores each node. Passes up that tree give the evidence (`ctw`) and the best trees
(`mapt`, `k_mapt`). Single trees are read off it from the root (`trees`), and new symbols walk one
path through it (`prediction`). `given` weaves other streams into the text, so that they are
context too. `backoff` is a second model, for large alphabets.
"""

from typing import TYPE_CHECKING

from baytree._core.lazy import lazy_names

if TYPE_CHECKING:
    from baytree.context.autoregression import (
        Autoregression,
        Forecast,
        LeafPrior,
        RegressionTree,
        autoregress,
    )
    from baytree.context.backoff.posterior import BackoffPosterior
    from baytree.context.backoff.predictor import BackoffPredictor
    from baytree.context.chain import Chain
    from baytree.context.changes.fitting import changepoints
    from baytree.context.changes.result import ChangePoints
    from baytree.context.comparison.groups import compare
    from baytree.context.comparison.result import Comparison
    from baytree.context.entropy.result import EntropySummary
    from baytree.context.fitting import fit
    from baytree.context.given.posterior import ConditionalPosterior
    from baytree.context.influence.estimation import directed_information, influence_matrix
    from baytree.context.influence.result import DirectedInformation, InfluenceMatrix
    from baytree.context.posterior import ContextPosterior, DepthFit
    from baytree.context.prediction.classifier import ContextClassifier
    from baytree.context.prediction.predictor import Predictor
    from baytree.context.prediction.scores import END, Scores
    from baytree.context.sharded.sharded_posterior import ShardedPosterior
    from baytree.context.trees.context_tree import ContextTree, TreeNode
    from baytree.context.trees.leaves import Question
    from baytree.context.trees.metropolis import TreeSample

__all__ = [
    "END",
    "Autoregression",
    "BackoffPosterior",
    "BackoffPredictor",
    "Chain",
    "ChangePoints",
    "Comparison",
    "ConditionalPosterior",
    "ContextClassifier",
    "ContextPosterior",
    "ContextTree",
    "DepthFit",
    "DirectedInformation",
    "EntropySummary",
    "Forecast",
    "InfluenceMatrix",
    "LeafPrior",
    "Predictor",
    "Question",
    "RegressionTree",
    "Scores",
    "ShardedPosterior",
    "TreeNode",
    "TreeSample",
    "autoregress",
    "changepoints",
    "compare",
    "directed_information",
    "fit",
    "influence_matrix",
]
__getattr__, __dir__ = lazy_names(
    __name__,
    __all__,
    Autoregression="autoregression",
    BackoffPosterior="backoff.posterior",
    BackoffPredictor="backoff.predictor",
    Chain="chain",
    ChangePoints="changes.result",
    Comparison="comparison.result",
    ConditionalPosterior="given.posterior",
    ContextClassifier="prediction.classifier",
    ContextPosterior="posterior",
    ContextTree="trees.context_tree",
    DepthFit="posterior",
    DirectedInformation="influence.result",
    EntropySummary="entropy.result",
    Forecast="autoregression",
    InfluenceMatrix="influence.result",
    LeafPrior="autoregression",
    Question="trees.leaves",
    RegressionTree="autoregression",
    END="prediction.scores",
    Predictor="prediction.predictor",
    Scores="prediction.scores",
    ShardedPosterior="sharded.sharded_posterior",
    TreeNode="trees.context_tree",
    TreeSample="trees.metropolis",
    autoregress="autoregression",
    changepoints="changes.fitting",
    compare="comparison.groups",
    directed_information="influence.estimation",
    fit="fitting",
    influence_matrix="influence.estimation",
)
