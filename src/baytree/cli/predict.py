"""`baytree predict` and `baytree simulate`."""

import math
import sys
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import baytree
from baytree import InputError
from baytree._core.text import printable
from baytree.cli import held_out, sources
from baytree.cli.options import OUTPUT, ContextModel, File, SequenceReading
from baytree.cli.output import Destinations, Inputs, Output, json_text, shows_progress

if TYPE_CHECKING:
    from baytree.io import Sequences


def predict(
    file: File,
    test: File | None = None,
    /,
    *,
    continues: bool = False,
    csv: Annotated[File | None, Parameter(group=OUTPUT)] = None,
    strands: held_out.Strands = None,
    backoff: held_out.Backoff = None,
    model: ContextModel = ContextModel(),
    output: Output = Output(),
    reading: SequenceReading = SequenceReading(),
) -> None:
    """Predict the next symbol, or each symbol of a second file, and find the surprises.

    Parameters
    ----------
    file
        The sequences to learn from, or a saved fit.
    test
        Sequences to forecast, each from its own start. Nothing is learned from them.
    continues
        TEST is one sequence that goes on from the end of FILE. Learn from it along the way.
    csv
        Write the surprise of each symbol of TEST to this file.
    strands
        'both' also learns from the reverse complement of DNA or RNA.
    backoff
        Let each context lean on shorter ones. The default if that predicts better.
    """
    from baytree.viz.text import prediction_summary

    to = Destinations(output, [file, test], csv)
    if test is None and (csv or output.plot or continues):
        raise InputError("--csv, --plot and --continues are about a second file; give that too")
    is_for_test = test is not None and baytree.io.is_saved(file)
    own_reading = SequenceReading() if is_for_test else reading
    posterior, source = _fitted(file, model, own_reading, strands=strands, backoff=backoff)
    chosen = held_out.chosen(posterior)
    if test is None:
        law = posterior.predict()
        to.save(posterior)
        to.print(
            source,
            lambda: chosen | {"alphabet": posterior.alphabet, "probabilities": law},
            lambda: prediction_summary.next_symbol(posterior, law),
        )
        return
    later = held_out.read(test, posterior.read_options, reading)
    if continues and len(later) > 1:
        raise InputError(f"--continues takes one sequence, but {test} has {len(later):,}")
    surprise, errors = posterior._surprise_and_errors(later, shows_progress(), continues=continues)
    log_loss = float(surprise[surprise == surprise].mean())
    to.save(posterior)
    to.plot(posterior, kind="surprise", surprise=surprise)
    if csv is not None:
        _write_surprise(csv, later, surprise.tolist())
    to.print(
        source.also("Then", sources.described(test, later.notes)),
        lambda: chosen | {"log_loss": log_loss, "zero_one_loss": errors, "surprise": surprise},
        lambda: prediction_summary.scored(posterior, later, surprise, errors),
    )


def _fitted(
    file: str,
    model: ContextModel,
    reading: SequenceReading,
    *kinds: Any,
    strands: str | None = None,
    backoff: bool | None,
) -> tuple[Any, Inputs]:
    """A posterior, or a saved result of one of the other `kinds`."""
    from baytree.context.prediction.forecaster import Forecaster

    if baytree.io.is_saved(file):
        return sources.loaded(
            file, (Forecaster, *kinds), model, reading, strands=strands, backoff=backoff
        )
    data, source = sources.read_sequences([file], reading)
    options = model.given() | held_out.choices(strands, backoff)
    return baytree.context.fit(data, **options, progress=shows_progress()), source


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
    backoff: held_out.Backoff = None,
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
        Write them to this file. A .csv or .tsv gets a column named symbol.
    json
        Write them as JSON, for programs.
    backoff
        Let each context lean on shorter ones. The default if that predicts better.
    """
    baytree.io.check_output(out, [file])
    law, source = _fitted(file, model, reading, baytree.context.Chain, backoff=backoff)
    symbols = law.simulate(length, rng=seed)
    if not json and out.lower().removesuffix(".gz").endswith((".csv", ".tsv")):
        baytree.io.write_csv(out, ["symbol"], ([symbol] for symbol in symbols))
        return
    if json:
        text = json_text(source.noted({"alphabet": law.alphabet, "symbols": list(symbols)}))
    else:
        lines = symbols.split("\n") if isinstance(symbols, str) else symbols
        is_terminal = out == "-" and sys.stdout.isatty()
        text = "\n".join(map(printable if is_terminal else str, lines))
    baytree.io.write_text(out, text + "\n")
