"""The posterior over context trees, and all that can be asked of it."""

from collections.abc import Hashable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.limits import check_limit
from baytree._core.progress import Progress, track
from baytree._core.randomness import Seed, generator
from baytree._core.result import Saveable
from baytree._core.stored import require, require_array
from baytree.context.index.nodes import MAX_LENGTH, scored_positions, text_of
from baytree.context.model import Model
from baytree.context.prediction import sequential
from baytree.context.prediction.excerpt import scratch_for
from baytree.context.prediction.frozen import predict_apart, predict_each
from baytree.context.prediction.scores import END, Scores, held_out, lay_out
from baytree.context.prediction.sequential import Learner, Outputs
from baytree.context.trees.base_posterior import locked
from baytree.context.trees.context_tree import MAX_CELLS, ContextTree, CountedTree
from baytree.context.trees.leaves import context_codes, splits_above
from baytree.context.trees.symbol_posterior import SymbolPosterior
from baytree.data.symbols import GAP, Codebook, Sequences, decode, encode, encode_many

if TYPE_CHECKING:
    from baytree.context.entropy.result import EntropySummary
    from baytree.context.prediction.predictor import Predictor
    from baytree.context.trees.metropolis import TreeSample

MAX_DRAWS = 1_000_000
_NOTHING = object()  # None will not do as a default, since it is a gap.


@dataclass(frozen=True, eq=False)
class DepthFit(Saveable):
    """What a fit with this greatest depth finds."""

    depth: int
    log_evidence: float
    map_tree: ContextTree


class ContextPosterior(SymbolPosterior):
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
        self._model, self._text = model, model.index.text[: model.index.length]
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
    def _book(self) -> Codebook:
        return Codebook.of(self.alphabet)

    @cached_property
    def _learner(self) -> Learner:
        model, tree_law = self._model, self._model.tree_law
        return Learner(
            model.index,
            tree_law.prior,
            tree_law.log_ratio,
            model.counts,
            self.concentration,
            self._settings.history,
        )

    @locked
    def tree(self, leaves: Iterable[Any]) -> ContextTree:
        """Score the tree with these leaves: tuples of symbols, the most recent first, or strs."""
        contexts = [context_codes(leaf, self._book) for leaf in leaves]
        splits = splits_above(contexts, self.alphabet)
        if (longest := max(map(len, contexts))) > self.depth:
            raise InputError(f"a leaf has length {longest}, but this fit has depth={self.depth}")
        return self._tree(self._model.tree_law.given(splits))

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

        return context_probabilities(self._model.tree_law, context_codes(context, self._book))[1]

    @locked
    def leaf_probability(self, context: Any) -> float:
        """The posterior probability that `context` is a leaf."""
        from baytree.context.trees.marginals import context_probabilities

        return context_probabilities(self._model.tree_law, context_codes(context, self._book))[0]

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

        frozen = ContextPosterior(self._lend(), self.alphabet, self.read_options)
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
    def score(self, sequences: Any, *, progress: Progress = False) -> Scores:
        """How probable each of `sequences` is, from its own start. Nothing is learned from them.

        A symbol outside the alphabet gets the chance of one that never followed its context, times
        the chance that any new symbol turns up. Bases match in either case.

        Examples
        --------
        >>> from baytree import context
        >>> posterior = context.fit(sequences=[["login", "view", "logout"]] * 50, ends=True)
        >>> scores = posterior.score([["login", "view", "logout"], ["login", "drop"]])
        >>> (scores.mean_surprise > 1).tolist(), scores.n_unseen.tolist()
        ([False, True], [0, 1])
        """
        laid = held_out(sequences, self._book, ends=self.ends)
        with track(progress, "Scoring") as report:
            return laid.scores(predict_each(self._learner, laid.text, report).surprise)

    @locked
    def predictor(self, max_contexts: int = 100_000) -> "Predictor":
        """A small frozen model that predicts and scores, and does not hold the sequences.

        It keeps the contexts of most weight, and stops at about `max_contexts`.
        """
        from baytree.context.prediction.predictor import MAX_CONTEXTS, Predictor
        from baytree.context.prediction.pruning import heaviest_contexts

        most = whole_number("max_contexts", max_contexts, least=1, most=MAX_CONTEXTS)
        contexts, options = heaviest_contexts(self._learner, most), dict(self.read_options)
        return Predictor(
            contexts, self.alphabet, self.concentration, self.start == "marker", self.ends, options
        )

    def forecast(self, continuation: Any, *, progress: Progress = False) -> Floats:
        """The law of each symbol of `continuation` given all before it, as an (n, m) array.

        It learns as it goes, but on a copy of the contexts that it meets: this posterior stays as
        it is. Several sequences continue nothing, so they are forecast as `score` scores them.
        """
        return self._run_ahead(continuation, progress, laws=True)[1].laws

    def surprise(self, continuation: Any, *, progress: Progress = False) -> Floats:
        """-log of each symbol's forecast probability; NaN at gaps and symbols not scored."""
        return self._run_ahead(continuation, progress)[1].surprise

    def log_loss(self, continuation: Any, *, progress: Progress = False) -> float:
        """The mean surprise, in nats a symbol."""
        surprise = self.surprise(continuation, progress=progress)
        return float(surprise[_scored(surprise)].mean())

    def zero_one_loss(self, continuation: Any, *, progress: Progress = False) -> float:
        """The share of symbols that were not the forecast's most probable one."""
        return self._surprise_and_errors(continuation, progress)[1]

    def _surprise_and_errors(
        self, sequences: Any, progress: Progress, *, continues: bool = True
    ) -> tuple[Floats, float]:
        codes, outputs = self._run_ahead(sequences, progress, continues, guesses=True)
        return outputs.surprise, float((outputs.guesses != codes)[_scored(outputs.surprise)].mean())

    @locked
    def simulate(self, n: int, *, rng: Seed = None, progress: Progress = False) -> Any:
        """Draw the next `n` symbols jointly, averaged over all trees and parameters.

        Returns a str if the symbols are characters, an array if numbers, and else a list. With
        `ends` it draws one new sequence, which stops at its end or after `n` symbols.
        """
        n = whole_number("n", n, most=MAX_LENGTH)
        outputs = sequential.new_outputs(n, len(self.alphabet))
        outputs = outputs._replace(uniforms=generator(rng).random((n, 2)))
        with track(progress, "Simulating") as report:
            learner = sequential.copied(self._learner, 64)
            index = sequential.take_in(learner, np.zeros(n, np.int8), outputs, report).index
        codes = index.text[index.length - n : index.length]
        if self.ends:
            length = np.argmax(np.append(codes == len(self.alphabet) - 1, True))
            return decode(codes[:length], self.alphabet[:-1])
        return decode(codes, self.alphabet)

    @locked
    def update(
        self, continuation: Any = _NOTHING, *, sequences: Any = None, progress: Progress = False
    ) -> None:
        """Learn a symbol or a block that continues the last sequence, or else new `sequences`.

        The result equals a fresh fit with the same depth, alphabet and priors. If this fails or is
        interrupted, the posterior stays as it was.
        """
        given = [None] if continuation is None else continuation
        data = symbols_given(None if given is _NOTHING else given, sequences, self._book)
        if self.ends and sequences is None:
            raise InputError("with ends=True every sequence is whole; give new ones as sequences=")
        codes = closed_text(data)[1:] if self.ends else text_of(data, lead=sequences is not None)
        if len(codes) > max(len(self._text) // 4, 4096):  # Sorting afresh is quicker.
            model = Model.of_text(np.concatenate([self._text, codes]), self._settings)
            self._become(model, model.tree_law.log_evidence)
            return
        learner = sequential.copied(self._learner, 64) if self._is_lent else self._learner
        outputs = sequential.new_outputs(len(codes), len(self.alphabet))
        del self._learner, self._model  # They are rebuilt from the text if this is cut short.
        with track(progress, "Updating") as report:
            learner = sequential.take_in(learner, codes, outputs, report)
        surprise = outputs.surprise[~np.isnan(outputs.surprise)].sum()
        model = Model(learner.index, learner.counts, self._settings)
        self._become(model, self.log_evidence - float(surprise))
        self._learner = learner

    def _become(self, model: Model, log_evidence: float) -> None:
        vars(self).pop("_learner", None)
        text = model.index.text[: model.index.length]
        self._replace(
            _model=model, _text=text, log_evidence=log_evidence, _is_lent=False, _shards=None
        )

    @locked
    def _run_ahead(
        self, data: Any, progress: Progress, continues: bool = True, **wanted: bool
    ) -> tuple[Ints, Outputs]:
        is_apart = isinstance(data, Sequences) and (len(data) > 1 or not continues)
        data = data if is_apart else encode(data, self._book)
        if wanted.get("laws"):
            cells, remedy = len(data.codes) * len(self.alphabet), "surprise needs no such table"
            check_limit(cells, 8 * MAX_CELLS, "cells of forecast", remedy)
        with track(progress, "Forecasting") as report:
            if is_apart:
                return predict_apart(self._learner, data, self._book, report, **wanted)
            codes = text_of(data, lead=False)
            outputs = sequential.new_outputs(len(codes), len(self.alphabet), **wanted)
            sequential.take_in(scratch_for(self._learner, codes), codes, outputs, report)
        return codes, outputs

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


def symbols_given(sequence: Any, sequences: Any, alphabet: Iterable[Hashable] | None) -> Sequences:
    if sequences is None and sequence is not None:
        return encode(sequence, alphabet)
    if sequences is None or sequence is not None:
        raise InputError("give either one sequence, or several as sequences=")
    return encode_many(sequences, alphabet)


def closed_text(data: Sequences) -> Ints:
    """The text of sequences whose alphabet ends in `END`, with that and a gap after each."""
    if (data.codes == len(data.alphabet) - 1).any():
        raise InputError(f"with ends=True, {END!r} marks each end, so the data cannot hold it")
    return np.append(lay_out(data, Codebook.of(data.alphabet), ends=True).text, np.int8(GAP))


def _scored(surprise: Floats) -> Any:
    if (is_missing := np.isnan(surprise)).all():
        raise InputError("the continuation has no symbol to score")
    return ~is_missing


def _drawn(model: Model, seed: int, seen_only: bool = False) -> CountedTree:
    return model.fill(model.tree_law.draw(seed, seen_only=seen_only))


def _best_within(model: Model, depth: int) -> CountedTree:
    tree_law = model.tree_law.under(depth=depth)
    [(log_posterior, unfold)] = tree_law.top(1)
    return model.fill(unfold(), log_posterior, tree_law)
