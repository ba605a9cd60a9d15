"""The posterior over context trees, and all that can be asked of it."""

from collections.abc import Hashable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.progress import Progress, Report, track
from baytree._core.randomness import Seed, generator
from baytree._core.result import Saveable
from baytree._core.stored import require, require_array
from baytree.context.index.nodes import scored_positions, text_of
from baytree.context.model import Model
from baytree.context.prediction import sequential
from baytree.context.prediction.excerpt import scratch_for
from baytree.context.prediction.forecaster import NOTHING, Forecaster
from baytree.context.prediction.frozen import predict_each
from baytree.context.prediction.sequential import Learner, Outputs
from baytree.context.trees.base_posterior import locked
from baytree.context.trees.context_tree import ContextTree, CountedTree
from baytree.context.trees.leaves import Codes, context_codes, splits_above
from baytree.context.trees.symbol_posterior import SymbolPosterior
from baytree.data.symbols import GAP, Sequences, encode

if TYPE_CHECKING:
    from baytree.context.entropy.result import EntropySummary
    from baytree.context.prediction.predictor import Predictor
    from baytree.context.trees.metropolis import TreeSample

MAX_DRAWS = 1_000_000


@dataclass(frozen=True, eq=False)
class DepthFit(Saveable):
    """What a fit with this greatest depth finds."""

    depth: int
    log_evidence: float
    map_tree: ContextTree


class ContextPosterior(SymbolPosterior, Forecaster):
    """The exact posterior over context trees and their parameters, as `fit` returns it.

    Attributes
    ----------
    alphabet
        The symbols, in the order of every array's columns.
    read_options
        How the data's file was read, if there was one: keywords for `io.read_sequences`.
    """

    _shards: SymbolPosterior | None = None  # What a fit on an executor found, until an update.

    def __init__(
        self, model: Model, alphabet: tuple[Hashable, ...], read_options: dict[str, Any]
    ) -> None:
        super().__init__(alphabet, model.settings)
        self.read_options = read_options
        self._model, self._text = model, model.text
        self.log_evidence = model.tree_law.log_evidence

    @classmethod
    def _of_shards(cls, shards: SymbolPosterior, text: Ints, read_options: dict[str, Any]) -> Self:
        self = cls.__new__(cls)
        SymbolPosterior.__init__(self, shards.alphabet, shards._settings)
        self._shards, self._text, self.read_options = shards, text, read_options
        self.log_evidence, self._map_tree = shards.log_evidence, shards.map_tree
        return self

    @property
    @locked
    def n_observations(self) -> int:
        """The number of symbols scored."""
        return (self._shards or self._model).n_observations

    @cached_property
    def _model(self) -> Model:  # type: ignore[override]
        """Built here only when needed: after a sharded fit, or an interrupted update."""
        return Model.of_text(self._text.copy(), self._settings)

    @locked
    def top(self, k: int) -> list[ContextTree]:
        """The `k` most probable trees, best first, or all of them if there are fewer."""
        if self._shards and whole_number("k", k, least=1) <= self._shards._most_trees:
            return self._shards.top(k)
        return super().top(k)

    @cached_property
    def _learner(self) -> Learner:
        return self._model.learner()

    @locked
    def tree(self, leaves: Iterable[Any]) -> ContextTree:
        """Score the tree with these leaves: tuples of symbols, the most recent first, or strs."""
        contexts = list(map(self._codes_of, leaves))
        splits, most = splits_above(contexts, self.alphabet, self._questions), self._settings.depth
        if (longest := max(map(len, contexts))) > most:
            limit = f"only {most} questions" if self._questions else f"depth={most}"
            raise InputError(f"a leaf has length {longest}, but this fit has {limit}")
        return self._tree(self._model.tree_law.given(splits))

    def _codes_of(self, context: Any) -> Codes:
        return context_codes(context, self._book, self._questions)

    def by_depth(self, *, progress: Progress = False) -> list[DepthFit]:
        """The evidence and MAP tree for each greatest depth from 0 on, scoring the same symbols."""
        model, fits = self._lend(), []
        depths = model.index.depth[: model.index.n_nodes]
        changes = {0, *(np.flatnonzero(np.bincount(depths)) + 1).tolist()}
        with track(progress, "Comparing depths") as report:
            for depth in range(self.depth + 1):
                if depth in changes:
                    log_evidence = model.tree_law.under(depth=depth).log_evidence
                tree = self._tree_later(partial(_best_within, model, depth))
                fits.append(DepthFit(depth, log_evidence, tree))
                report(depth / max(self.depth, 1))
        return fits

    @locked
    def split_probability(self, context: Any) -> float:
        """The posterior probability that the tree holds `context` and splits it."""
        from baytree.context.trees.marginals import context_probabilities

        return context_probabilities(self._model.tree_law, self._codes_of(context))[1]

    @locked
    def leaf_probability(self, context: Any) -> float:
        """The posterior probability that `context` is a leaf."""
        from baytree.context.trees.marginals import context_probabilities

        return context_probabilities(self._model.tree_law, self._codes_of(context))[0]

    @locked
    def memory_length(self) -> Floats:
        """The posterior probability of each memory length from 0 to `depth`.

        Only splits that separate observed contexts count, so the answer does not follow `depth`.
        """
        from baytree.context.trees.marginals import memory_length

        return memory_length(self._model.tree_law)

    def sample(self, n: int, *, rng: Seed = None) -> list[ContextTree]:
        """`n` exact, independent draws of a tree and its `probabilities`."""
        model = self._lend()
        seeds = generator(rng).integers(2**63, size=whole_number("n", n, most=MAX_DRAWS))
        return [
            self._tree_later(
                partial(_drawn, model, seed), seen=partial(_drawn, model, seed, True), seed=seed
            )
            for seed in seeds.tolist()
        ]

    def mcmc(
        self,
        n: int,
        *,
        jump: float = 0.0,
        k: int = 5,
        burn_in: int = 0,
        chains: int = 1,
        rng: Seed = None,
        executor: Executor | None = None,
        progress: Progress = False,
    ) -> "TreeSample":
        """Run Metropolis-Hastings over trees for `n` steps in each chain, from the MAP tree.

        A step grows or prunes one split or, with probability `jump`, proposes one of the `k` best
        trees. Chains may be spread over an `executor`. `sample` is exact, and usually faster.
        """
        from baytree.context.trees.metropolis import run_chains

        frozen = type(self)(self._lend(), self.alphabet, self.read_options)
        frozen._is_lent = True
        options: dict[str, Any] = {"rng": rng, "executor": executor, "progress": progress}
        return run_chains(frozen, n, jump=jump, k=k, burn_in=burn_in, chains=chains, **options)

    def entropy_rate(
        self, draws: int = 1000, *, rng: Seed = None, progress: Progress = False
    ) -> Floats:
        """Just the draws of `entropy`, in nats a symbol."""
        return self.entropy(draws, rng=rng, progress=progress).draws

    @locked
    def entropy(
        self, draws: int = 1000, *, rng: Seed = None, progress: Progress = False
    ) -> "EntropySummary":
        """The entropy rate with its interval, weighing contexts as often as the data visit them.

        One unbroken sequence fitted with ``start="context"`` gets the papers' exact posterior
        instead, unless that contradicts the data's own bounds or is too large to solve.
        """
        from baytree.context.entropy.estimation import estimate_entropy

        if self.strands == "both":  # Either strand has the same rate, and one is all the data.
            one = Model.of_text(self._text, self._settings._replace(strands="one"))
            return ContextPosterior(one, self.alphabet, {}).entropy(
                draws, rng=rng, progress=progress
            )
        return estimate_entropy(self, draws, rng, progress)

    @locked
    def predict(self, history: Any = None) -> Floats:
        """The law of the next symbol, averaged over all trees.

        `history` is a sequence in time order, oldest first; by default the last one fitted.
        With `ends` that one is over, so the default is the first symbol of a new sequence.
        """
        learner = self._learner
        if history is None:
            return sequential.next_law(learner, learner.index.text, learner.index.length)
        text = text_of(encode(history, self._book))
        return sequential.next_law(learner, text, len(text))

    @locked
    def predictor(self, max_contexts: int = 100_000) -> "Predictor":
        """A small frozen model that predicts and scores, and does not hold the sequences.

        It keeps the contexts of most weight, and stops at about `max_contexts`.
        """
        from baytree.context.prediction.predictor import MAX_CONTEXTS, Predictor
        from baytree.context.prediction.pruning import heaviest_contexts

        most = whole_number("max_contexts", max_contexts, least=1, most=MAX_CONTEXTS)
        contexts, options = heaviest_contexts(self._learner, most), dict(self.read_options)
        a, has_markers = self.concentration, self.start == "marker"
        kind = self.ends, options, self.strands, self._settings.layout
        return Predictor(contexts, self.alphabet, a, has_markers, *kind)

    @locked
    def update(
        self, continuation: Any = NOTHING, *, sequences: Any = None, progress: Progress = False
    ) -> None:
        """Learn a symbol or a block that continues the last sequence, or else new `sequences`.

        The result equals a fresh fit with the same depth, alphabet and priors. If this fails or is
        interrupted, the posterior stays as it was.
        """
        self._learn(self._codes_to_learn(continuation, sequences), None, progress)

    def _learn(self, codes: Ints, places: Ints | None, progress: Progress) -> None:
        # Sorting afresh is quicker for a long block. The other strand would grow at its start.
        if len(codes) > max(len(self._text) // 4, 4096) or self.strands == "both":
            model = Model.of_text(np.concatenate([self._text, codes]), self._settings)
            self._become(model, model.tree_law.log_evidence)
            return
        learner = sequential.copied(self._learner, 64) if self._is_lent else self._learner
        outputs = sequential.new_outputs(
            len(codes if places is None else places), len(self.alphabet)
        )
        del self._learner, self._model  # They are rebuilt from the text if this is cut short.
        with track(progress, "Updating") as report:
            learner = sequential.take_in(learner, codes, outputs, report, places)
        surprise = outputs.surprise[~np.isnan(outputs.surprise)].sum()
        model = Model(learner.index, learner.counts, self._settings)
        self._become(model, self.log_evidence - float(surprise))
        self._learner = learner

    def _become(self, model: Model, log_evidence: float) -> None:
        vars(self).pop("_learner", None)
        self._replace(
            _model=model, _text=model.text, log_evidence=log_evidence, _is_lent=False, _shards=None
        )

    def _predict_each(self, text: Ints, report: Report, **wanted: bool) -> Outputs:
        return predict_each(self._learner, text, report, sequential.EVERYWHERE, **wanted)

    def _learn_on_copy(self, codes: Ints, outputs: Outputs, report: Report) -> Ints:
        is_drawn = len(outputs.uniforms)  # Then any context may be met.
        copy = (
            sequential.copied(self._learner, 64) if is_drawn else scratch_for(self._learner, codes)
        )
        index = sequential.take_in(copy, codes, outputs, report).index
        return index.text[index.length - len(codes) : index.length]

    @locked
    def _state(self) -> dict[str, Any]:
        return super()._state() | {"codes": self._text[1:], "read_options": self.read_options}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        codes, alphabet = state["codes"], state["alphabet"]
        require_array(codes, "codes", "i", None, low=GAP, high=len(alphabet) - 1)
        text = text_of(Sequences(codes, np.array([0, len(codes)]), alphabet))
        settings = cls._settings_in(state)
        n_scored = len(scored_positions(text, settings.history, settings.n_leading + 1))
        require(n_scored, "some symbol is scored")
        return cls(Model.of_text(text, settings), alphabet, state["read_options"])


def _drawn(model: Model, seed: int, seen_only: bool = False) -> CountedTree:
    return model.fill(model.tree_law.draw(seed, seen_only=seen_only))


def _best_within(model: Model, depth: int) -> CountedTree:
    tree_law = model.tree_law.under(depth=depth)
    [(log_posterior, unfold)] = tree_law.top(1)
    return model.fill(unfold(), log_posterior, tree_law)
