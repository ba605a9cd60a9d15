"""`baytree predict` and `baytree simulate`."""

import math
import sys
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import baytree
from baytree import InputError
from baytree._core.text import printable
from baytree.cli import sources
from baytree.cli.options import OUTPUT, ContextModel, File, SequenceReading
from baytree.cli.output import Destinations, Output, json_text, shows_progress

if TYPE_CHECKING:
    from baytree.io import Sequences


def predict(
    file: File,
    continuation: File | None = None,
    /,
    *,
    csv: Annotated[File | None, Parameter(group=OUTPUT)] = None,
    model: ContextModel = ContextModel(),
    output: Output = Output(),
    reading: SequenceReading = SequenceReading(),
) -> None:
    """Predict the next symbol, or score a continuation and find its surprises.

    Parameters
    ----------
    file
        The sequence to learn from, or a saved fit.
    continuation
        The symbols that follow it. Each is forecast from all that came before.
    csv
        Write the surprise of each symbol of the continuation to this file.
    """
    from baytree.viz.text import prediction_summary

    to = Destinations(output, [file, continuation], csv)
    if continuation is None and (csv or output.plot):
        raise InputError("--csv and --plot show the surprise of a continuation; give its file too")
    posterior, source = sources.context_posterior(file, model, reading)
    if continuation is None:
        law = posterior.predict()
        to.save(posterior)
        to.print(
            source,
            lambda: {"alphabet": posterior.alphabet, "probabilities": law},
            lambda: prediction_summary.next_symbol(posterior, law),
        )
        return
    options: dict[str, Any] = posterior.read_options | {"alphabet": posterior.alphabet}
    later = baytree.io.read_sequences(continuation, **options)
    surprise = posterior.surprise(later, progress=shows_progress())
    errors = posterior.zero_one_loss(later, progress=shows_progress())
    log_loss = float(surprise[surprise == surprise].mean())
    to.save(posterior)
    to.plot(posterior, kind="surprise", continuation=later)
    if csv is not None:
        _write_surprise(csv, later, surprise.tolist())
    source = source.also("Then", sources.described(continuation, later.notes))
    to.print(
        source,
        lambda: {"log_loss": log_loss, "zero_one_loss": errors, "surprise": surprise},
        lambda: prediction_summary.scored(posterior, later, surprise, errors),
    )


def _write_surprise(path: str, data: "Sequences", surprise: list[float]) -> None:
    symbols, codes = [*data.alphabet, None], data.codes.tolist()
    names, bounds = data.names or range(len(data)), data.bounds.tolist()
    rows = (
        (name, at - start, symbols[codes[at]], None if math.isnan(surprise[at]) else surprise[at])
        for name, start, stop in zip(names, bounds, bounds[1:], strict=False)
        for at in range(start, stop)
    )
    baytree.io.write_csv(path, ["sequence", "index", "symbol", "surprise"], rows)


def simulate(
    file: File,
    /,
    *,
    length: int = 1000,
    seed: int | None = None,
    out: Annotated[File, Parameter(group=OUTPUT)] = "-",
    json: Annotated[bool, Parameter(group=OUTPUT)] = False,
    model: ContextModel = ContextModel(),
    reading: SequenceReading = SequenceReading(),
) -> None:
    """Draw symbols that could continue a sequence.

    Parameters
    ----------
    file
        A sequence, a saved fit or a saved chain.
    length
        How many symbols to draw.
    seed
        Give one to draw the same symbols again.
    out
        Write them to this file.
    json
        Write them as JSON, for programs.
    """
    baytree.io.check_output(out, [file])
    law: Any
    if baytree.io.is_saved(file):
        kinds = (baytree.context.ContextPosterior, baytree.context.Chain)
        law, source = sources.loaded(file, kinds, model, reading)
    else:
        law, source = sources.context_posterior(file, model, reading)
    symbols = law.simulate(length, rng=seed)
    if json:
        text = json_text(source.noted({"alphabet": law.alphabet, "symbols": list(symbols)}))
    else:
        lines = symbols.split("\n") if isinstance(symbols, str) else symbols
        is_terminal = out == "-" and sys.stdout.isatty()
        text = "\n".join(map(printable if is_terminal else str, lines))
    baytree.io.write_text(out, text + "\n")
