"""Long names, shortened so that they can still be told apart."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby, takewhile, zip_longest
from operator import itemgetter

from baytree._core.text import distinct_names, printable

_WORDS = re.compile(r"[^\W_]{1,8}|[\W_]+")


def shortened(text: object, most: int = 32) -> str:
    """One name. It loses its middle, since names mostly differ at an end.

    Examples
    --------
    >>> shortened("concentration of lead, upstream", 20)
    'concentrat… upstream'
    """
    shown = printable(text)
    if len(shown) <= most:
        return shown
    return f"{shown[: most // 2]}…{shown[len(shown) - (most - 1) // 2 :]}"


def short_names(names: Iterable[object], most: int = 32) -> list[str]:
    """Several names. Any that `shortened` would make alike keep the words in which they differ.

    Examples
    --------
    >>> short_names([f"trial_2019_{arm}_week_12_fasting" for arm in ("drug", "placebo")], 18)
    ['trial_2019_drug…', 'trial_201…placebo…']
    """
    whole = list(map(printable, names))
    alike = defaultdict(list)
    for name in dict.fromkeys(name for name in whole if len(name) > most):
        alike[shortened(name, most)].append(name)
    cuts: dict[str, str] = {}
    for cut, group in alike.items():
        cuts.update(zip(group, _differences(group, most) if group[1:] else [cut], strict=True))
    cuts = dict(zip(cuts, distinct_names(list(cuts.values())), strict=True))
    return [cuts.get(name, name) for name in whole]


def symbol_names(symbols: Iterable[object]) -> list[str]:
    """`short_names`, in which a space can be seen."""
    return [name.replace(" ", "␣") for name in short_names(symbols, 20)]


def _differences(names: list[str], most: int) -> list[str]:
    """Of each name, the words that are not the same in all, after as much of its start as fits."""
    split: list[list[str]] = [_WORDS.findall(name) for name in names]
    from_end = zip(*map(reversed, split), strict=False)
    n_shared = len(list(takewhile(lambda column: len(set(column)) == 1, from_end)))
    split = [words[: len(words) - n_shared] for words in split]
    varies = [len(set(column)) > 1 for column in zip_longest(*split)]
    first, cuts = varies.index(True), []
    start = "".join(split[0][:first])
    for words in split:
        rest = ""
        for is_telling, run in groupby(
            zip(varies[first:], words[first:], strict=False), itemgetter(0)
        ):
            text = "".join(word for _, word in run)
            rest += text if is_telling or len(text) < 3 else "…"
        rest = shortened(rest + "…" * bool(n_shared), most - 1)
        room = most - len(rest)
        cuts.append(
            (start if len(start) <= room else start[: (room - 1) * (room > 5)] + "…") + rest
        )
    return cuts
