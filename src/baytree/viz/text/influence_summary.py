"""Who drives whom, in words and tables."""

from typing import TYPE_CHECKING

from baytree._core.text import counted
from baytree.viz.text.phrases import listed, percent, shortened
from baytree.viz.text.summary import Listing, Summary

if TYPE_CHECKING:
    from baytree.context import DirectedInformation, InfluenceMatrix

_MOST_PAIRS = 14
_MOST_LINKS_NAMED = 4
_UNMEASURED = "A driver of both that is not among the streams can look the same."


def readable(found: "DirectedInformation") -> "DirectedInformation":
    return found.in_bits(per_second=found.seconds is not None)


def unit_of(found: "DirectedInformation") -> str:
    return found.unit + " a step" * (found.unit != "bits a second")


def amount(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}" if value >= 1e-3 else f"{value:.1g}"


def span(found: "DirectedInformation", first: int, last: int) -> str:
    """Steps, or for spikes milliseconds."""
    step = 1000 * found.seconds if found.seconds else 1
    unit = "ms" if found.seconds else "step" if last == 1 else "steps"
    return f"{first * step:g} to " * (first < last) + f"{last * step:g} {unit}"


def verdict(found: "DirectedInformation") -> str:
    source, target = shortened(found.source), shortened(found.target)
    is_least = found.p_value * (found.n_surrogates + 1) < 1.5
    p = f"(p {'≤' if is_least else '='} {found.p_value:.2g})"
    if found.is_found:
        return f"{source} drives {target}, after {span(found, *found.delay)} {p}."
    return f"No influence of {source} on {target} was found {p}."


def size(found: "DirectedInformation", level: float) -> str:
    low, high = map(amount, found.interval(level))
    interval = f"{100 * level:g}% interval"
    if found.is_found:
        return f"{amount(found.mean)} {unit_of(found)}, with a {interval} of {low} to {high}"
    return f"at most {high} {unit_of(found)}, by the {interval}"


def pair(found: "DirectedInformation", level: float) -> Summary:
    summary, shown = _settings(found, listed(map(shortened, found.given))), readable(found)
    summary.findings = [verdict(found), f"The directed information is {size(shown, level)}."]
    if found.is_found:
        summary.findings += [
            f"That is {percent(found.mean / max(found.entropy, found.mean))} of what is otherwise "
            f"unpredictable in {shortened(found.target)}"
            + (f", and {amount(found.in_bits().mean)} bits a bin." if found.seconds else "."),
            _UNMEASURED,
        ]
    return summary


def headline(matrix: "InfluenceMatrix") -> str:
    pairs = f"the {len(matrix.pairs):,} directions between {len(matrix.names)} streams"
    return f"Influence was found in {len(matrix.links) or 'none'} of {pairs}."


def matrix(found: "InfluenceMatrix", level: float) -> Summary:
    first, links = min(found.pairs, key=lambda each: len(each.profile)), found.links
    summary = _settings(first, "all the other streams" * found.conditioned)
    summary.findings = [*map(verdict, links[:_MOST_LINKS_NAMED]), headline(found)]
    if len(links) > 1 and len(found.names) > 2 and not found.conditioned:
        summary.findings.append("Some links may be indirect: --conditioned takes those out.")
    summary.findings += [_UNMEASURED] * bool(links)
    rest = sorted((each for each in found.pairs if not each.is_found), key=lambda e: e.p_value)
    rows = (_row(readable(each), level) for each in [*links, *rest])
    header = ["from", "to", unit_of(readable(first)), f"{100 * level:g}% interval", "p", "after"]
    title = "Directed information, with p allowing for the number of directions"
    listing = Listing.of_first(title, header, "<<><><", rows, len(found.pairs), _MOST_PAIRS)
    summary.listings = [listing]
    return summary


def _row(found: "DirectedInformation", level: float) -> list[str]:
    return [
        shortened(found.source),
        shortened(found.target),
        amount(found.mean),
        " to ".join(map(amount, found.interval(level))),
        f"{found.p_value:.2g}",
        span(found, *found.delay) if found.is_found else "",
    ]


def _settings(found: "DirectedInformation", given: str) -> Summary:
    lags = len(found.profile)
    trials = f", in {found.n_trials:,} trials or unbroken runs" * (found.n_trials > 1)
    settings = {
        "Steps": f"{found.n_observations:,}{trials}",
        "Given": given,
        "Search": f"delays of {span(found, 1, lags)} (--lags {lags}), against up to "
        f"{counted(found.n_surrogates, 'shift')} of each kind",
    }
    return Summary(settings={name: text for name, text in settings.items() if text})
