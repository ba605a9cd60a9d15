"""`compare`: from two groups of sequences to a p-value and the contexts that differ."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sized
from itertools import islice, takewhile
from typing import Any, Literal

import numpy as np

from baytree._core.arrays import Bools, Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.progress import Progress, track
from baytree._core.randomness import Seed, generator
from baytree.context.comparison.result import SIGNIFICANT, Comparison, Difference
from baytree.context.comparison.shuffling import Outcome, shuffle_test
from baytree.context.comparison.tables import FURTHER, ContextCells, ContextRuns, tabulate
from baytree.context.fitting import fit
from baytree.context.trees.strata import stratify
from baytree.data.symbols import GAP, Codebook, Sequences, concatenate, encode, encode_many

MAX_SHUFFLES = 1_000_000

_FEWEST_WAYS = 30  # To share out whole sequences. With fewer, p could hardly reach 0.05.
_ENOUGH_WAYS = 100_000  # To share out stretches.
_UNLIKE_LENGTHS = 4
_N_LEADS = 3
_ITEMS_SEEN = 1_000


def compare(
    first: Any,
    second: Any,
    *,
    names: tuple[str, str] = ("first", "second"),
    shuffles: int = 999,
    depth: int | Literal["auto"] = "auto",
    beta: float | Literal["auto"] | None = None,
    concentration: float | Literal["auto"] | None = None,
    alphabet: Iterable[Hashable] | None = None,
    start: Literal["marker", "context"] = "marker",
    rng: Seed = None,
    progress: Progress = False,
) -> Comparison:
    """Test whether two groups of sequences differ in what follows each context, and say where.

    Whole sequences are shuffled between the groups, so the p-value assumes only that they are
    independent. If they are too few for that, or one group's are far longer, stretches of them are
    shuffled instead, which assumes that each group keeps to one source throughout.

    Parameters
    ----------
    first, second
        Each a list of sequences, or a single one as a str, bytes or a list of symbols.
    names
        What to call the groups.
    shuffles
        The least possible p-value is 1 / (shuffles + 1).
    depth, beta, concentration, alphabet, start
        As for `fit`, which chooses the contexts from both groups together.
    rng
        The seed of the shuffles.
    progress
        True for a progress bar.

    Examples
    --------
    >>> found = compare("abc" * 100, "acb" * 100, rng=0)
    >>> found
    Comparison(p_value=0.001: the groups differ after 3 contexts)
    >>> [(each.context, each.counts) for each in found.differences if each.context == ("a",)]
    [(('a',), ({'b': 100}, {'c': 100}))]
    """
    shuffles = whole_number("shuffles", shuffles, least=19, most=MAX_SHUFFLES)
    seeds = generator(rng).integers(2**62, size=shuffles)
    if not isinstance(names, tuple | list) or len(names) != 2:
        raise InputError(f"names must be a pair, not {names!r}")
    names = str(names[0]), str(names[1])
    alphabet = None if alphabet is None else Codebook.of(alphabet)
    groups = [_encoded(*each, alphabet) for each in zip((first, second), names, strict=True)]
    _check_spelling(groups, names)
    both = concatenate(groups)
    options: dict[str, Any] = {"beta": beta, "concentration": concentration, "start": start}
    model = fit(both, depth, backoff=False, progress=progress, **options)._model
    strata = stratify(model, FURTHER if depth == "auto" else 0)

    is_scored = np.zeros(model.index.length + 1, np.bool_)
    is_scored[strata.position] = True
    lengths = np.add.reduceat(is_scored, both.bounds[:-1] + np.arange(len(both)), dtype=np.int64)
    by_group = [part[part > 0] for part in np.split(lengths, [len(groups[0])])]
    for part, name in zip(by_group, names, strict=True):
        if not len(part):
            raise InputError(
                f"group {name!r} has no data: with start='context' the first "
                f"{model.settings.depth:,} symbols of each run are only context"
            )
    stretch = _stretch(by_group)
    unit, is_first = _units(by_group, stretch)
    unit_at = np.zeros(len(is_scored), np.int32)
    unit_at[is_scored] = unit
    tables = tabulate(strata, unit_at[strata.position], len(both.alphabet))
    with track(progress, "Shuffling") as report:
        outcome = shuffle_test(tables, is_first, seeds, report)

    differences: tuple[Difference, ...] = ()
    if outcome.p_value <= SIGNIFICANT:
        found = _described(outcome, *tables[:2], model.index.text, strata.position, both.alphabet)
        if outcome.p_values.min(initial=1) <= SIGNIFICANT:
            differences = tuple(takewhile(lambda each: each.p_value <= SIGNIFICANT, found))
        else:
            differences = tuple(islice(found, _N_LEADS))
    return Comparison(
        outcome.p_value,
        differences,
        outcome.statistic,
        outcome.shuffled,
        stretch,
        names,
        (len(by_group[0]), len(by_group[1])),
        (int(by_group[0].sum()), int(by_group[1].sum())),
        both.alphabet,
    )


def _encoded(given: Any, name: str, alphabet: Iterable[Hashable] | None) -> Sequences:
    is_flat = isinstance(given, str | bytes) or _lists_symbols(given, name)
    group = encode(given, alphabet) if is_flat else encode_many(given, alphabet)
    if group.codes.max(initial=GAP) == GAP:
        raise InputError(f"group {name!r} has no data: it is empty, or all gaps")
    return group


def _lists_symbols(given: Any, name: str) -> bool:
    """Whether a group is one sequence, to judge by its first items. Words could be either."""
    is_list = isinstance(given, Iterable) and isinstance(given, Sized)
    if not is_list or isinstance(given, Mapping | Sequences) or getattr(given, "ndim", 1) != 1:
        return False
    nested: list[Any] = [item for item in islice(given, _ITEMS_SEEN) if isinstance(item, Iterable)]
    if not all(isinstance(item, str) for item in nested):
        return False
    words, letters = set(nested), set("".join(nested))
    if words <= letters:
        return True
    if 1 < len(words) < min(len(letters) - 1, len(nested) / 2):
        raise InputError(
            f"group {name!r} repeats a few words: give [words] if they are one sequence, or "
            "[list(word) for word in words] if each is a sequence of letters"
        )
    return False


def _check_spelling(groups: list[Sequences], names: tuple[str, str]) -> None:
    """Refuse groups that write most of their symbols in two ways, as "a" and "A", or 1 and "1"."""
    first, second = groups
    used = set(first.alphabet)
    twins = {str(symbol).strip().casefold(): symbol for symbol in used - set(second.alphabet)}
    spelled = [None if s in used else str(s).strip().casefold() for s in second.alphabet]
    counts = np.bincount(second.codes[second.codes != GAP], minlength=len(spelled))
    respelled = counts * [each in twins for each in spelled]
    if 2 * respelled.sum() > counts.sum():
        at = int(respelled.argmax())
        raise InputError(
            f"group {names[0]!r} has {twins[str(spelled[at])]!r} where group {names[1]!r} has "
            f"{second.alphabet[at]!r}; write the symbols of both alike"
        )


def _stretch(lengths: list[Ints]) -> int | None:
    """How long a stretch to shuffle, given each group's lengths, or None for whole sequences."""

    def log_ways(stretch: int | None) -> float:
        a, b = (int(_n_pieces(part, stretch).sum()) for part in lengths)
        mirrored = math.log(2) * (a == b)
        return math.lgamma(a + b + 1) - math.lgamma(a + 1) - math.lgamma(b + 1) - mirrored

    log_ratio = np.log(lengths[0]).mean() - np.log(lengths[1]).mean()  # Unmoved by a few long ones.
    if abs(log_ratio) <= math.log(_UNLIKE_LENGTHS) and log_ways(None) >= math.log(_FEWEST_WAYS):
        return None
    stretch = round(min(float(part.mean()) for part in lengths))
    while stretch > 1 and log_ways(stretch) < math.log(_ENOUGH_WAYS):
        stretch //= 2
    return stretch


def _n_pieces(lengths: Ints, stretch: int | None) -> Ints:
    if stretch is None:
        return np.ones_like(lengths)
    return np.maximum((lengths + stretch // 2) // stretch, 1)


def _units(by_group: list[Ints], stretch: int | None) -> tuple[Ints, Bools]:
    """The unit of each observation in time order, and which units the first group has."""
    lengths = np.concatenate(by_group)
    pieces = _n_pieces(lengths, stretch)
    units = np.arange(pieces.sum(), dtype=np.int32)
    place = units - np.repeat(np.cumsum(pieces) - pieces, pieces)
    size, spare = (np.repeat(each, pieces) for each in np.divmod(lengths, pieces))
    return np.repeat(units, size + (place < spare)), units < pieces[: len(by_group[0])].sum()


def _described(
    outcome: Outcome,
    contexts: ContextRuns,
    cells: ContextCells,
    text: Ints,
    positions: Ints,
    alphabet: tuple[Hashable, ...],
) -> Iterator[Difference]:
    """The contexts by rank, but for those that overlap an earlier one."""
    is_taken = np.zeros(len(positions), np.bool_)
    for which, p_value in zip(outcome.ranking.tolist(), outcome.p_values.tolist(), strict=True):
        run = is_taken[contexts.start[which] : contexts.stop[which]]
        if run.any():
            continue
        run[:] = True
        own = slice(cells.bounds[which], cells.bounds[which + 1])
        total, first = cells.total[own], outcome.first_counts[own]
        symbols = [alphabet[code] for code in cells.symbol[own].tolist()]
        shares = first / first.sum(), (total - first) / (len(run) - first.sum())
        clearest = int(np.argmax((shares[0] - shares[1]) ** 2 / total))
        at, length = int(positions[contexts.start[which]]), int(contexts.length[which])
        past = text[max(at - length, 0) : at][::-1].tolist()
        one, other = (
            {symbol: n for symbol, n in zip(symbols, counts.tolist(), strict=True) if n}
            for counts in (first, total - first)
        )
        yield Difference(
            tuple(alphabet[code] for code in past if code != GAP),
            GAP in past,
            p_value,
            symbols[clearest],
            (float(shares[0][clearest]), float(shares[1][clearest])),
            (one, other),
        )
