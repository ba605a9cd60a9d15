"""Do two sets of sequences come from one source?"""

from collections.abc import Hashable, Iterable
from typing import Any, Literal

from baytree.context.fitting import fit
from baytree.data.symbols import Sequences, concatenate, encode, encode_many


def same_source(
    first: Any,
    second: Any,
    *,
    depth: int | Literal["auto"] = "auto",
    beta: float | None = None,
    concentration: float = 0.5,
    alphabet: Iterable[Hashable] | None = None,
    start: Literal["marker", "context"] = "marker",
) -> float:
    """The log Bayes factor for one chain behind both sets of sequences, against one for each.

    Positive values favour one source. Each set is a list of sequences, or a single str, bytes or
    flat array. The options are those of `fit`, and hold for all three fits.

    Examples
    --------
    >>> same_source(["abab" * 20, "baba" * 9], ["ab" * 30]) > 0
    True
    >>> same_source("abab" * 20, "aabb" * 20) > 0
    False
    """
    sets = [_encode_set(given, alphabet) for given in (first, second)]
    sets.insert(0, concatenate(sets))
    options: dict[str, Any] = {"beta": beta, "concentration": concentration}
    options["alphabet"] = sets[0].alphabet
    if depth == "auto" and start == "context":  # All three must score the same symbols.
        depth = max(fit(each, **options).depth for each in sets)
    both, one, other = (fit(each, depth, start=start, **options).log_evidence for each in sets)
    return both - one - other


def _encode_set(given: Any, alphabet: Iterable[Hashable] | None) -> Sequences:
    is_flat = isinstance(given, str | bytes) or (
        isinstance(given, Iterable)
        and hasattr(given, "__len__")
        and len(getattr(given, "shape", (0,))) == 1
        and not isinstance(next(iter(given), None), Iterable)
    )
    return encode(given, alphabet) if is_flat else encode_many(given, alphabet)
