"""`fit`: from symbols and options to a posterior."""

import math
from collections.abc import Hashable, Iterable, Sized
from concurrent.futures import Executor
from numbers import Real
from operator import length_hint
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import InputError, one_of, whole_number
from baytree._core.progress import Progress, Report, track
from baytree.context.backoff.choosing import if_better, may_hide_memory
from baytree.context.depth import cut_to_suffice
from baytree.context.index.nodes import MAX_DEPTH, check_length, text_of
from baytree.context.model import Model, Settings
from baytree.context.posterior import ContextPosterior
from baytree.context.prediction.forecaster import closed_text, symbols_given, without_ends
from baytree.context.prediction.scores import END
from baytree.context.prior import log_split_of
from baytree.context.strands import Strands, as_bases
from baytree.context.tuning import Learn, with_learned_priors
from baytree.data.symbols import GAP

if TYPE_CHECKING:
    from baytree.context.backoff.posterior import BackoffPosterior
    from baytree.context.given.posterior import ConditionalPosterior
    from baytree.context.sharded.sharded_posterior import ShardedPosterior

_CONCENTRATION_LIMITS = (1e-100, 1e6)

_IN_MEMORY = ("given=", "period=", "strands='both'")
_TREES_ONLY = ("beta=", "concentration=", "files=", "executor=", "start='context'", *_IN_MEMORY)
_CLASHES = {
    "backoff=True": (
        _TREES_ONLY,
        "{} does not go with backoff, which learns settings of its own from every symbol in turn, "
        "in memory",
    ),
    "strands='both'": (("ends=True", "given=", "period="), "strands='both' does not go with {}"),
    "files=": ((*_IN_MEMORY, "ends=True"), "{} needs the data in memory, so not files="),
    "executor=": (_IN_MEMORY, "{} needs the data in memory, so not executor="),
}


@overload
def fit(
    sequence: Any = None,
    depth: Any = "auto",
    *,
    files: None = None,
    backoff: Literal[False],
    **options: Any,
) -> ContextPosterior: ...
@overload
def fit(
    *, files: Iterable[Any] | PathLike[str], depth: Any = "auto", **options: Any
) -> "ShardedPosterior": ...
@overload
def fit(
    sequence: Any = None, depth: Any = "auto", *, given: Sized, **options: Any
) -> "ConditionalPosterior": ...
@overload
def fit(
    sequence: Any = None, depth: Any = "auto", *, period: int, **options: Any
) -> "ConditionalPosterior": ...
@overload
def fit(
    sequence: Any = None, depth: Any = "auto", *, backoff: Literal[True], **options: Any
) -> "BackoffPosterior": ...
@overload
def fit(
    sequence: Any = None, depth: Any = "auto", **options: Any
) -> "ContextPosterior | BackoffPosterior": ...
def fit(  # type: ignore[misc]
    sequence: Any = None,
    depth: int | Literal["auto"] = "auto",
    *,
    sequences: Any = None,
    files: Any = None,
    given: Any = None,
    period: int | None = None,
    beta: float | Literal["auto"] | None = None,
    concentration: float | Literal["auto"] | None = None,
    alphabet: Iterable[Hashable] | None = None,
    start: Literal["marker", "context"] = "marker",
    ends: bool = False,
    strands: Strands = "one",
    backoff: bool | Literal["auto"] | None = None,
    executor: Executor | None = None,
    scratch: str | PathLike[str] | None = None,
    progress: Progress = False,
) -> Any:
    """Find the exact posterior over variable-length Markov chains.

    Parameters
    ----------
    sequence
        A str (of characters), bytes, an array, a Series, a list of tokens, or what
        `baytree.io.read_sequences` returns. None and NaN are gaps, which no context crosses.
    depth
        The longest context. "auto" takes a small depth whose evidence is within 0.01 nat of the
        evidence at unbounded depth.
    sequences
        Several independent sequences from one source, in place of `sequence`.
    files
        Paths of FASTA, FASTQ or plain letters, in place of `sequence`. They are read in blocks
        and fitted in shards, in bounded memory. Priors and an "auto" depth are then chosen from a
        sample.
    given
        Other streams, aligned with the sequence, whose pasts are context too: one, or a dict or
        frame of several. With `sequences`, each has a stream or one fixed value for each sequence.
        The depth counts steps back in any stream, and "auto" looks up to 64 back in these. The
        order in which trees ask about them, `questions`, is learned unless the depth and a
        prior are both given.
    period
        Let the law also depend on the phase: a symbol's index in its sequence, modulo this. It is
        3 for genes.
    beta, concentration
        The prior chance that a context is a leaf, and the a of each leaf's prior, Dirichlet(a, ...,
        a). The papers' values are 1 - 2^(1-m) for m symbols, and 1/2. By default both are learned
        from the data, with beta at least 1/2, if that gains 10 nats of evidence. Giving either, or
        start="context", keeps the papers' value for the other. "auto" maximises the evidence.
    alphabet
        The symbols, in order. By default those that occur, sorted.
    start
        "marker" scores every symbol: a history that runs out ends in a marker, which is a leaf
        of its own. "context" uses the first `depth` symbols only as context, as the papers do.
    ends
        Also model where each sequence ends, as one more symbol, `context.END`. Use this for whole
        sessions, words or careers, so that one cut short is surprising.
    strands
        "both" learns from nucleotides and their reverse complement, so that a read scores the same
        on either strand. Case is ignored, U is T, and N and other ambiguity codes are gaps.
    backoff
        Centre each context's law on that of the next shorter context. This predicts text, and logs
        with many kinds of event, far better, but has no single best tree. The depth is then 16
        unless given. "auto" does so if it predicts the data better and the other options allow it.
        By default it must also find memory where the trees find none, as among words.
    executor
        A `concurrent.futures` executor, such as Dask's, on which to fit the shards. Workers read
        `files` themselves. Data in memory go to it only with a given depth and under 128 symbols.
    scratch
        The folder for a sharded fit's temporary files, by default the system's. All workers must
        find it at the same path.
    progress
        True for a progress bar.

    Returns
    -------
    ContextPosterior
        Or, from `files`, a `ShardedPosterior`, with the evidence, best trees and a predictor.
        With back-off, which the default may choose, a `BackoffPosterior`, which predicts and
        scores. With `given` or `period`, a `ConditionalPosterior`.

    Examples
    --------
    >>> posterior = fit("aab" * 50)
    >>> posterior.map_tree.leaves
    (('a', 'a'), ('a', 'b'), ('b',))
    >>> posterior.predict().round(2).tolist()
    [0.99, 0.01]
    """
    if _is_file(sequence) or _is_file(sequences):
        raise InputError("read a file with io.read_sequences, or stream it with files=")
    one_of("start", start, ("marker", "context"))
    one_of("strands", strands, ("one", "both"))
    chosen_depth = None if _is_auto(depth) else whole_number("depth", depth, most=MAX_DEPTH)
    if beta is None and concentration is None and start == "marker":
        learn = Learn(concentration=True, beta=True, is_default=True)
    else:
        learn = Learn(_is_auto(concentration), _is_auto(beta))
    if not _is_auto(backoff) and not isinstance(backoff, bool | np.bool_ | None):
        raise InputError(f"backoff must be True, False or 'auto', not {backoff!r}")
    valued = {"beta": beta, "concentration": concentration, "files": files, "executor": executor}
    valued |= {"given": given, "period": period}
    used = {f"{name}=" for name, value in valued.items() if value is not None}
    switches = {"start='context'": start == "context", "strands='both'": strands == "both"}
    switches |= {"ends=True": bool(ends), "backoff=True": bool(backoff) and not _is_auto(backoff)}
    used |= {name for name, is_on in switches.items() if is_on}
    for option, (others, message) in _CLASHES.items():
        if option in used and (clashing := [other for other in others if other in used]):
            raise InputError(message.format(clashing[0]))
    may_back_off = used.isdisjoint(_TREES_ONLY)
    is_given = concentration is not None and not learn.concentration
    first_concentration = _checked(concentration) if is_given else 0.5

    def settings_for(symbols: tuple[Hashable, ...]) -> Settings:
        log_split = log_split_of(None if learn.beta else beta, len(symbols))
        depth = chosen_depth or 0
        settings = Settings(len(symbols), depth, log_split, first_concentration, start)
        return settings._replace(ends=bool(ends), strands=strands)

    def in_shards(sources: Any, symbols: tuple[Hashable, ...], report: Report) -> Any:
        from baytree.context.sharded.reading import Blocks
        from baytree.context.sharded.sharded_fit import fit_in_shards

        model = settings_for(symbols), learn, chosen_depth is None
        return fit_in_shards(Blocks(sources, symbols), *model, scratch, executor, report)

    if files is not None:
        from baytree.context.sharded.sharded_fit import open_files

        if sequence is not None or sequences is not None:
            raise InputError("give either files= or data in memory, not both")
        with track(progress, "Fitting in shards") as report:
            return in_shards(*open_files(files, alphabet, executor), report)

    check_length(length_hint(sequence))  # Before encoding takes its memory.
    data = symbols_given(sequence, sequences, alphabet)
    data = as_bases(data, alphabet) if strands == "both" else data
    symbols, options, text = data.alphabet, data.options, text_of(data)
    _check_scored(text, 0)
    if ends:
        symbols = (*(symbol for symbol in symbols if symbol != END), END)
        text = closed_text(data := without_ends(data.recode(symbols)))
    if given is not None or period is not None:
        from baytree.context.given.fitting import fit_given, laid_out
        from baytree.context.given.posterior import ConditionalPosterior

        layout, columns, bounds = laid_out(data, given, period, ends=bool(ends))
        pasts = [stream.alphabet for stream in layout.streams if not stream.is_fixed]
        settings = settings_for(max(pasts, key=len))._replace(n_symbols=len(symbols), layout=layout)
        with track(progress, "Fitting") as report:
            model = fit_given(columns, bounds, settings, chosen_depth, learn, report)
        return ConditionalPosterior(model, symbols, options)
    del data
    with track(progress, "Fitting") as report:
        if executor is not None and chosen_depth is not None and text.itemsize == 1:
            from baytree.context.sharded.reading import BlockSource

            sharded = in_shards([BlockSource([text], symbols, len(text))], symbols, report)
            return ContextPosterior._of_shards(sharded, text, options)
        report(0.0)

        def backed_off(text: Ints) -> "BackoffPosterior":
            from baytree.context.backoff.posterior import BackoffPosterior

            return BackoffPosterior(text, symbols, chosen_depth, bool(ends), options, report)

        settings = settings_for(symbols)
        if "backoff=True" in used:
            return backed_off(text)
        if backoff and may_back_off and (found := if_better(backed_off, text, settings, learn)):
            return found
        if chosen_depth is None:
            model = _at_sufficient_depth(text, settings, learn, report)
        else:
            model = _at_depth(text, settings, learn)
        posterior = ContextPosterior(model, symbols, options)
        if backoff is None and may_back_off and may_hide_memory(model):
            return if_better(backed_off, text, settings, learn, must_remember=True) or posterior
        report(1.0)
    return posterior


def _at_depth(text: Ints, settings: Settings, learn: Learn) -> Model:
    _check_scored(text, settings.history)
    return with_learned_priors(Model.of_text(text, settings), learn)


def _at_sufficient_depth(text: Ints, settings: Settings, learn: Learn, report: Report) -> Model:
    unbounded = _at_depth(text, settings._replace(depth=MAX_DEPTH, start="marker"), learn)
    report(0.6)
    learned, (depth, model) = unbounded.settings, cut_to_suffice(unbounded)
    del unbounded
    report(0.8)
    if settings.start == "marker":
        return model or Model.of_text(text, learned._replace(depth=depth))
    del model
    return _at_depth(text, settings._replace(depth=depth), learn)


def _is_file(given: object) -> bool:
    return isinstance(given, PathLike) or hasattr(given, "share_read")  # A SequenceStream.


def _is_auto(option: object) -> bool:
    return isinstance(option, str) and option == "auto"


def _checked(concentration: object) -> float:
    low, high = _CONCENTRATION_LIMITS
    if not isinstance(concentration, Real) or not 0 < float(concentration) < math.inf:
        raise InputError(
            f"concentration must be a positive number or 'auto', not {concentration!r}"
        )
    if not low <= float(concentration) <= high:
        raise InputError(f"concentration={concentration} is past the limits of {low} to {high:g}")
    return float(concentration)


def _check_scored(text: Ints, history: int) -> None:
    if len(text) > history + 1 and GAP not in text[1 : history + 2]:
        return
    longest = int(np.diff(np.flatnonzero(text == GAP), append=len(text)).max()) - 1
    if not longest:
        raise InputError("there is no symbol to score: the sequence is empty, or all gaps")
    if longest <= history:
        raise InputError(
            f"no symbol is left to score: with start='context' the first {history:,} are only "
            f"context, and the longest run has {longest:,}; lower depth, or use start='marker'"
        )
