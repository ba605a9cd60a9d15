"""`baytree predict` and `baytree simulate`."""

import math
import sys
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import baytree
from baytree import InputError
from baytree._core.errors import whole_number
from baytree._core.text import printable
from baytree.cli import held_out, sources
from baytree.cli.given import (
    Given,
    Period,
    files_among,
    read_first,
    read_later,
    read_training,
    streams_of,
    to_simulate,
)
from baytree.cli.options import OUTPUT, ContextModel, File, Options, SequenceReading, Written
from baytree.cli.output import Destinations, Inputs, Output, json_text, shows_progress

if TYPE_CHECKING:
    from baytree.io import Sequences

_LENGTH = 1000


def predict(
    file: File,
    test: File | None = None,
    /,
    *,
    continues: bool = False,
    csv: Written = None,
    given: Given = None,
    period: Period = None,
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
    given
        A column or neuron of both files that the symbols may depend on. May be repeated. A saved
        fit finds its own in TEST; if it was given files, name those that line up with TEST.
    period
        Let the symbols depend on their place in a cycle of this length, such as 3 for genes.
    strands
        'both' also learns from the reverse complement of DNA or RNA.
    backoff
        Let each context lean on shorter ones. The default if that predicts better.
    """
    from baytree.viz.text import prediction_summary

    to = Destinations(output, [file, test, *files_among(given, reading)], csv)
    if test is None and (csv or output.plot or continues):
        raise InputError("--csv, --plot and --continues are about a second file; give that too")
    options: dict[str, Any] = {"period": period, "strands": strands, "backoff": backoff}
    if not baytree.io.is_saved(file):
        read = (
            read_first([file], given, reading)
            if test is None
            else read_training(file, given, reading)
        )
        data, beside, source = read
        posterior = _fit(data, model, given=beside, **options)
    elif test is None:
        posterior, source = _loaded(file, (), model, reading, given=given, **options)
    else:  # The options for reading are then about the second file.
        posterior, source = _loaded(file, (), model, **options)
    chosen = held_out.chosen(posterior)
    if test is None:
        if posterior.ends and any(each.is_fixed for each in streams_of(posterior, None).values()):
            raise InputError("how a sequence starts depends on its covariates; give a second file")
        law = posterior.predict()
        to.save(posterior)
        to.print(
            source,
            lambda: chosen | {"alphabet": posterior.alphabet, "probabilities": law},
            lambda: prediction_summary.next_symbol(posterior, law),
        )
        return
    later, beside, then = read_later(test, posterior, given, reading)
    if continues and len(later) > 1:
        raise InputError(f"--continues takes one sequence, but {test} has {len(later):,}")
    surprise, errors = posterior._surprise_and_errors(
        later, shows_progress(), continues=continues, given=beside
    )
    log_loss = float(surprise[surprise == surprise].mean())
    to.save(posterior)
    to.plot(posterior, kind="surprise", surprise=surprise)
    if csv is not None:
        _write_surprise(csv, later, surprise.tolist())
    to.print(
        source.also("Then", then),
        lambda: chosen | {"log_loss": log_loss, "zero_one_loss": errors, "surprise": surprise},
        lambda: prediction_summary.scored(posterior, later, surprise, errors),
    )


def _fit(
    data: "Sequences",
    model: ContextModel,
    *,
    strands: str | None = None,
    backoff: bool | None,
    **options: Any,
) -> Any:
    options |= model.given() | held_out.choices(strands, backoff)
    return baytree.context.fit(data, **options, progress=shows_progress())


def _loaded(
    file: str, others: tuple[type, ...], *groups: Options, **options: Any
) -> tuple[Any, Inputs]:
    """A saved posterior, or one of the `others`."""
    from baytree.context.prediction.forecaster import Forecaster
    from baytree.context.prediction.predictor import FrozenModel

    kinds: Any = (Forecaster, FrozenModel, *others)
    model, source = sources.loaded(file, kinds, *groups, **options)
    if isinstance(model, FrozenModel):
        raise InputError(f"{file} holds a small model, which only score takes; use --save instead")
    return model, source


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
    length: int | None = None,
    seed: int | None = None,
    out: Annotated[File, Parameter(group=OUTPUT)] = "-",
    json: Annotated[bool, Parameter(group=OUTPUT)] = False,
    given: Given = None,
    period: Period = None,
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
        How many symbols to draw: 1,000, or as many as the given streams have.
    seed
        Give one to draw the same symbols again.
    out
        Write them to this file. A .csv or .tsv gets a column named symbol.
    json
        Write them as JSON, for programs.
    given
        For a fit saved by context --given: NAME=FILE with a stream's next values, or NAME=VALUE
        for a covariate. May be repeated.
    period
        Let the symbols depend on their place in a cycle of this length, such as 3 for genes.
    backoff
        Let each context lean on shorter ones. The default if that predicts better.
    """
    from baytree.context.index.nodes import MAX_LENGTH

    baytree.io.check_output(out, [file, *(each.partition("=")[2] for each in given or [])])
    options: dict[str, Any] = {"period": period, "backoff": backoff}
    if baytree.io.is_saved(file):
        law, source = _loaded(file, (baytree.context.Chain,), model, reading, **options)
    else:
        data, source = sources.read_sequences([file], reading)
        law = _fit(data, model, **options)
    beside = to_simulate(law, given)
    if length is None:
        lengths = (len(each.codes) for each in beside.values() if not isinstance(each, str))
        length = next(lengths, _LENGTH)
    length = whole_number("--length", length, most=MAX_LENGTH)
    symbols = law.simulate(length, rng=seed, **{"given": beside} if beside else {})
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
