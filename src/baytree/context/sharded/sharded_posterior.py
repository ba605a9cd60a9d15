"""The result of a fit from files."""

from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from baytree._core.errors import InputError, whole_number
from baytree.context.index.nodes import ROOT, UNSEEN, child_of
from baytree.context.index.symbol_rows import entries
from baytree.context.k_mapt import best_trees
from baytree.context.model import Settings
from baytree.context.sharded import stitching
from baytree.context.sharded.condensing import Condensed
from baytree.context.sharded.folded_tree import FoldedTree
from baytree.context.trees.context_tree import ContextTree
from baytree.context.trees.symbol_posterior import SymbolPosterior

if TYPE_CHECKING:
    from baytree.context.prediction.predictor import Predictor

MAX_SHARDED_TOP = 1000


class ShardedPosterior(SymbolPosterior):
    """The exact evidence and best trees of a fit from files, which keeps no index of the data.

    It has `alphabet`, `depth`, `n_observations`, `log_evidence`, `map_tree`, `top` and `predictor`.
    """

    def __init__(
        self, kept: Condensed, alphabet: tuple[Hashable, ...], settings: Settings, most_trees: int
    ) -> None:
        super().__init__(alphabet, settings)
        self._most_trees = most_trees  # That are sure to have been kept.
        self._kept, self._model = kept, stitching.stitch(kept, settings)
        self.log_evidence = self._model.tree_law.log_evidence

    @cached_property
    def map_tree(self) -> ContextTree:
        """The most probable tree."""
        return self.top(1)[0]

    def top(self, k: int) -> list[ContextTree]:
        """The `k` most probable trees, best first, or all of them if there are fewer."""
        k, law = whole_number("k", k, least=1, most=MAX_SHARDED_TOP), self._model.tree_law
        [(log_best, _)] = law.top(1)
        trees: list[ContextTree] = []
        for regret, contexts in best_trees(law.index, law.prior, law.best, k):
            if contexts and not self._was_opened(contexts[-1]):
                raise InputError(f"k={k} is past the {len(trees)} best trees that this fit kept")
            tree = FoldedTree(self._kept, self._model, self.alphabet, contexts, log_best - regret)
            trees.append(self._tree_later(tree.whole, folded=tree))
        return trees

    def _was_opened(self, context: list[int]) -> bool:
        """An unseen context counts as opened, since the prior says all about it."""
        index, node = self._model.index, ROOT
        for depth, symbol in enumerate(context):
            node = child_of(index, node, depth, symbol)
        return node == UNSEEN or bool(len(entries(index.children, np.array([node]))[0]))

    def predictor(self, max_contexts: int = 100_000) -> "Predictor":
        """A small frozen model that predicts and scores.

        It keeps the contexts of most weight, up to about `max_contexts` of the 250,000 or so that
        the fit set aside for it.
        """
        from baytree.context.prediction.predictor import MAX_CONTEXTS, Predictor
        from baytree.context.prediction.pruning import heaviest_contexts

        most = whole_number("max_contexts", max_contexts, least=1, most=MAX_CONTEXTS)
        kept, m = self._kept, len(self.alphabet)
        totals = np.bincount(kept.which, kept.counts)[kept.which]
        # A predictor counts in 32 bits, and so many observations fix a law well enough.
        counts = np.ceil(kept.counts * np.minimum(2**30 / totals, 1)).astype(np.int32)
        model = stitching.trie_model(
            kept.parent, kept.symbol, kept.which, kept.followers, counts, self._settings
        )
        # An index holds a context that was seen once as ~p, where p is its follower's place.
        names = np.arange(model.index.n_nodes, dtype=np.int32)
        names[kept.which[totals == 1] + ROOT] = ~kept.followers[totals == 1]
        model.index.children.values[:] = names[model.index.children.values]
        learner = self._model.learner()._replace(
            index=model.index._replace(text=np.arange(m, dtype=np.int8)), counts=model.counts
        )
        contexts, has_markers = heaviest_contexts(learner, most), self.start == "marker"
        return Predictor(contexts, self.alphabet, self.concentration, has_markers, self.ends, {})

    def _state(self) -> dict[str, Any]:
        kept = self._kept._asdict() | {"folded": self._kept.all_folded()}
        return super()._state() | kept | {"most_trees": self._most_trees}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        settings = cls._settings_in(state)
        most_trees = whole_number("the saved most_trees", state["most_trees"], least=1)
        return cls(stitching.checked(state, settings), state["alphabet"], settings, most_trees)

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        state = super()._from_version_1(state)
        kept = stitching.from_windows(state, cls._settings_in(state))
        return state | kept._asdict() | {"folded": kept.all_folded()}
