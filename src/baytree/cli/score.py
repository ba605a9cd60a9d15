"""`baytree score` and `baytree classify`."""

import math
from os.path import basename
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import baytree
from baytree import InputError
from baytree.cli import held_out, sources
from baytree.cli.given import Given, Period, files_among, read_later, read_training
from baytree.cli.options import OUTPUT, ContextModel, File, SequenceReading, Written
from baytree.cli.output import Destinations, Output, shows_progress

if TYPE_CHECKING:
    from baytree.io import Sequences

_FEWEST_FOR_ENDS = 10


def score(
    train: File,
    test: File,
    /,
    *,
    ends: held_out.Ends = None,
    csv: Written = None,
    predictor: Written = None,
    given: Given = None,
    period: Period = None,
    strands: held_out.Strands = None,
    backoff: held_out.Backoff = None,
    model: ContextModel = ContextModel(),
    output: Output = Output(),
    reading: SequenceReading = SequenceReading(),
) -> None:
    """Score each sequence of a file under a frozen model, and find the odd ones.

    Parameters
    ----------
    train
        The sequences to learn from, a saved fit or a saved predictor.
    test
        The sequences to score, each from its own start. Nothing is learned from them.
    ends
        Model where sequences end. The default, given 10 or more that are not DNA or proteins.
    csv
        Write a row for each sequence to this file.
    predictor
        Save a small model, which does not hold the training sequences, to this file.
    given
        A column or neuron of both files that the symbols may depend on. May be repeated. A saved
        fit finds its own in TEST; if it was given files, name those that line up with TEST.
    period
        Let the symbols depend on their place in a cycle of this length, such as 3 for genes.
    strands
        'both' also learns from the reverse complement of DNA or RNA, and scores it alike.
    backoff
        Let each context lean on shorter ones. The default if that predicts better.
    """
    from baytree.context.prediction.forecaster import Forecaster
    from baytree.context.prediction.predictor import FrozenModel
    from baytree.viz.text import prediction_summary

    to = Destinations(output, [train, test, *files_among(given, reading)], csv, predictor)
    fitted: Any
    if baytree.io.is_saved(train):
        kinds: Any = (Forecaster, FrozenModel)
        fitted, source = sources.loaded(
            train, kinds, model, ends=ends, period=period, strands=strands, backoff=backoff
        )
    else:
        data, beside, source = read_training(train, given, reading)
        if ends is None:
            are_molecules = strands == "both" or held_out.is_molecules(data.options)
            ends = len(data) >= _FEWEST_FOR_ENDS and not are_molecules
        options: Any = model.given() | held_out.choices(strands, backoff) | {"ends": ends}
        options |= {"given": beside, "period": period}
        fitted = baytree.context.fit(data, **options, progress=shows_progress())
    later, beside, scored = read_later(test, fitted, given, reading)
    scores = fitted.score(later, given=beside, progress=shows_progress())
    keys = ("n_scored", "n_unseen", "log_probability", "mean_surprise", "max_surprise")
    columns = {"sequence": _names(later)}
    columns |= {key: getattr(scores, key).tolist() for key in (*keys, "most_surprising")}
    to.save(fitted)
    to.plot(scores)
    if predictor is not None:
        is_small = isinstance(fitted, FrozenModel)
        (fitted if is_small else fitted.predictor()).save(predictor)
    if csv is not None:
        _write_columns(csv, columns)
    to.print(
        source.also("Scored", scored),
        lambda: {"ends": fitted.ends} | held_out.chosen(fitted) | columns,
        lambda: prediction_summary.each_scored(fitted, later, scores),
    )


def classify(
    file: File,
    /,
    *,
    train: Annotated[list[str], Parameter(consume_multiple=True)],
    by: str | None = None,
    csv: Written = None,
    json: Annotated[bool, Parameter(group=OUTPUT)] = False,
    strands: held_out.Strands = None,
    backoff: held_out.Backoff = None,
    model: ContextModel = ContextModel(),
    reading: SequenceReading = SequenceReading(),
) -> None:
    """Say which of several sources each sequence of a file comes from.

    Parameters
    ----------
    file
        The sequences to label, such as reads.
    train
        Two or more files of sequences, one for each class. A class takes its file's name.
    by
        The column that holds the classes, if TRAIN is one table.
    csv
        Write each sequence's class, and the probability of every class, to this file.
    json
        Print the result as JSON, for programs.
    strands
        'both', the default for DNA and RNA, gives a read and its reverse complement one class.
    backoff
        Let each context lean on shorter ones. The default if that predicts better.
    """
    import numpy as np

    from baytree.context.prediction.calibration import normalised
    from baytree.context.prediction.class_models import fit_classes
    from baytree.data.symbols import concatenate
    from baytree.viz.text import prediction_summary

    to = Destinations(Output(json=json), [file, *train], csv)
    classes = _read_classes(train, by, reading)
    labels, parts = list(classes), list(classes.values())
    later = held_out.read(file, parts[0].options, reading)
    members = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    options = model.given() | held_out.choices(strands, backoff)
    models = fit_classes(concatenate(parts), members, labels, progress=shows_progress(), **options)
    log_likelihood = models.log_likelihood(later)
    shares = np.exp(normalised(log_likelihood + models.log_prior))
    codes = np.where(log_likelihood.any(axis=1), shares.argmax(axis=1), -1)  # -1: all gaps.
    names, best = _names(later), np.array([*labels, None], object)[codes].tolist()
    if csv is not None:
        each = {
            f"P({label})": column for label, column in zip(labels, shares.T.tolist(), strict=True)
        }
        _write_columns(csv, {"sequence": names, "class": best} | each)
    found = {"classes": labels, "sequence": names, "class": best, "probabilities": shares}
    shared = [note for note in parts[0].notes if all(note in part.notes for part in parts)]
    to.print(
        sources.described(train, shared).also("Then", sources.described(file, later.notes)),
        lambda: held_out.chosen(models.posteriors[0]) | found,
        lambda: prediction_summary.classified(models, labels, names, codes, shares),
    )


def _read_classes(
    train: list[str], by: str | None, reading: SequenceReading
) -> dict[str, "Sequences"]:
    if saved := next(filter(baytree.io.is_saved, train), None):
        raise InputError(f"{saved} is a saved result; --train takes the sequences themselves")
    if (len(train) == 1) != (by is not None):
        raise InputError("--train takes a file for each class, or else one table with --by COLUMN")
    if by is not None:
        classes = baytree.io.read_groups(train[0], by, **reading.given())
        if len(classes) < 2:
            raise InputError(f"--by {by} gives fewer than two classes")
        return {str(label): part for label, part in classes.items()}
    first = baytree.io.read_sequences(train[0], **reading.given())
    others = (held_out.read(path, first.options, reading) for path in train[1:])
    return dict(zip(_class_names(train), [first, *others], strict=True))


def _class_names(paths: list[str]) -> list[str]:
    """As short as still tells the files apart."""
    bases = [basename(path).removesuffix(".gz") for path in paths]
    for names in ([base.rpartition(".")[0] or base for base in bases], bases, paths):
        if len(set(names)) == len(paths):
            return names
    raise InputError("--train lists a file twice")


def _names(data: "Sequences") -> list[Any]:
    return list(data.names or range(len(data)))


def _write_columns(path: str, columns: dict[str, list[Any]]) -> None:
    rows = (
        [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in row]
        for row in zip(*columns.values(), strict=True)
    )
    baytree.io.write_csv(path, list(columns), rows)
