"""Figures of filters and samplers."""

import numpy as np
from matplotlib.axes import Axes

from baytree import smc
from baytree._core.arrays import Floats
from baytree._core.errors import whole_number
from baytree._core.text import counted
from baytree.smc.parameters import labels
from baytree.viz.figures import canvas
from baytree.viz.figures.drawing import draw
from baytree.viz.palette import BLUE, COLOURS, GREYS
from baytree.viz.text.phrases import chance


def _coordinate(
    result: smc.FilteredStates | smc.SmoothedPaths | smc.FuturePaths, level: float, coordinate: int
) -> tuple[Floats, Floats, Floats, str]:
    """Its means, the ends of its band, and a label for the axis."""
    flat = [part.reshape(len(part), -1) for part in (result.means, *result.band(level))]
    coordinate = whole_number("coordinate", coordinate, most=flat[0].shape[1] - 1)
    means, lower, upper = (part[:, coordinate] for part in flat)
    which = f" {coordinate}" if flat[0].shape[1] > 1 else ""
    return means, lower, upper, f"state{which}: mean\nand {100 * level:g}% band"


@draw.register
def future(
    result: smc.FuturePaths, ax: Axes | None, *, level: float = 0.9, coordinate: int = 0
) -> Axes:
    means, lower, upper, label = _coordinate(result, level, coordinate)
    ax = canvas.axes(ax, 9, 3.5)
    canvas.band(ax, lower, upper, result.first_step, color=BLUE)
    canvas.line(ax, means, result.first_step, color=BLUE)
    canvas.whole_ticks(ax.xaxis)
    ax.set(xlabel="step", ylabel=label.replace("state", "forecast"))
    canvas.title(ax, f"Forecast of {counted(len(means), 'step')}")
    return ax


@draw.register
def states(
    result: smc.FilteredStates | smc.SmoothedPaths,
    ax: Axes | None,
    *,
    level: float = 0.9,
    coordinate: int = 0,
) -> Axes:
    means, lower, upper, label = _coordinate(result, level, coordinate)
    seen = result.observations
    has_seen = seen is not None and seen.size == len(means)
    *above, ax, ess = canvas.stacked(canvas.axes(ax, 9, 4.5 + has_seen), [2, 3, 1][not has_seen :])
    if seen is not None and has_seen:  # On their own scale, which need not be the state's.
        canvas.line(above[0], seen.ravel(), color=GREYS[1])
        above[0].set_ylabel("observed")
    canvas.band(ax, lower, upper, color=BLUE)
    canvas.line(ax, means, color=BLUE)
    ax.set_ylabel(label)
    canvas.line(ess, result.ess, color=GREYS[0])
    ess.set(xlabel="step", ylabel="ESS", ylim=(0, None))
    canvas.whole_ticks(ess.xaxis)
    doubt = "" if result.mixed else "; too few particles"
    canvas.title([*above, ax][0], f"Log likelihood {result.log_likelihood:,.2f}{doubt}")
    return ax


@draw.register
def population(result: smc.Population, ax: Axes | None) -> Axes:
    runs = {
        name: [getattr(trace, name) for trace in result.traces]
        for name in ("log_evidence", "ess", "levels", "acceptance")
        if getattr(result.trace, name) is not None
    }
    evidence = f"Log evidence {result.log_evidence:,.2f} ± {result.log_evidence_error:.2g}"
    return canvas.traces(ax, runs, evidence + ("" if result.mixed else "; the moves did not mix"))


@draw.register
def tail(result: smc.RareEvent, ax: Axes | None) -> Axes:
    ax = canvas.axes(ax, 6.5, 4)
    for trace, colour in zip(result.traces, COLOURS, strict=False):
        ax.plot(np.asarray(trace.levels), trace.log_evidence / np.log(10), ".-", color=colour)
    ax.set(xlabel="score", ylabel="log₁₀ probability of at least this score")
    canvas.title(ax, f"Probability {chance(result.log_probability)} at {result.threshold:g}")
    return ax


@draw.register
def minimum(result: smc.Minimum, ax: Axes | None) -> Axes:
    return canvas.traces(ax, {"lowest so far": [result.best]}, f"Minimum {result.fun:.6g}")


@draw.register
def parameter_chains(result: smc.ParameterChains, ax: Axes | None) -> Axes:
    names = labels(result.shapes, result.draws.shape[2])
    names = names if result.shapes else [f"parameter {at}" for at in range(len(names))]
    runs = {name: draws.T for name, draws in zip(names, result.draws.T, strict=True)}
    heading = f"Least ESS {result.ess.min():,.0f}, greatest R-hat {result.rhat.max():.3f}"
    return canvas.traces(ax, {"log likelihood": result.log_likelihoods, **runs}, heading)
