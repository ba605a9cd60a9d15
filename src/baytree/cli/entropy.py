"""`baytree entropy`."""

from baytree.cli import sources
from baytree.cli.options import ContextModel, File, SequenceReading
from baytree.cli.output import Destinations, Output, shows_progress


def entropy(
    file: File,
    /,
    *,
    draws: int = 1000,
    level: float = 0.95,
    seed: int = 0,
    model: ContextModel = ContextModel(),
    output: Output = Output(),
    reading: SequenceReading = SequenceReading(),
) -> None:
    """Estimate a sequence's entropy rate, with an interval.

    Parameters
    ----------
    file
        A sequence, or a saved fit.
    draws
        How many draws to take the interval from.
    level
        The probability of the interval.
    seed
        Of the draws.
    """
    from baytree._core.floats import check_level
    from baytree.viz.text import entropy_summary

    check_level(level)
    to = Destinations(output, [file])
    posterior, source = sources.context_posterior(file, model, reading)
    nats = posterior.entropy(draws, rng=seed, progress=shows_progress())
    estimates = {
        each.unit.replace(" a ", "_per_"): {
            "mean": each.mean,
            "interval": each.interval(level),
            "ctw": each.ctw,
            "plug_in": each.plug_in,
            "simulation_error": each.simulation_error,
        }
        for each in entropy_summary.in_each_unit(nats)
    }
    to.save(nats)
    to.plot(nats.in_bits(per_second=nats.seconds is not None), level=level)
    to.print(
        source,
        lambda: {
            "depth": posterior.depth,
            "level": level,
            "weighting": nats.weighting,
            **estimates,
        },
        lambda: entropy_summary.entropy(posterior, nats, level),
    )
