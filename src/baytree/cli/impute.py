"""`baytree impute` and `baytree place`."""

import os
from typing import Any

import baytree
from baytree import InputError
from baytree.cli import sources
from baytree.cli.options import File, RowReading, TableReading, Written
from baytree.cli.output import Destinations, Output, shows_progress
from baytree.cli.tree_options import TreeOptions


def impute(
    file: File,
    /,
    *,
    level: float = 0.9,
    draws: int | None = None,
    seed: int = 0,
    out: Written = None,
    cells: Written = None,
    model: TreeOptions = TreeOptions(),
    output: Output = Output(),
    reading: TableReading = TableReading(),
) -> None:
    """Fill the missing cells of a table.

    Parameters
    ----------
    file
        CSV, TSV, xlsx, Parquet, or a saved tree.
    level
        The probability of each numeric cell's interval.
    draws
        For multiple imputation, write this many tables with gaps drawn at random: for --out
        filled.csv, they are filled-1.csv, filled-2.csv and so on.
    seed
        Of the draws, and of the default method unless FILE is a saved tree.
    out
        Write the filled table to this file. Without --json, the default is standard output.
    cells
        Write each filled cell, with its interval or probability, to this file.
    """
    from baytree.viz.text import imputation_summary

    out = out or (None if output.json or cells == "-" else "-")
    outs = ([] if out is None else [out]) if draws is None else _numbered(out, draws)
    to = Destinations(output, [file], *outs, cells)
    tree: Any
    if baytree.io.is_saved(file):
        kinds = (baytree.coalescent.Tree, baytree.coalescent.Posterior)
        tree, source = sources.loaded(file, kinds, model, reading)
    elif model.method == "bhc":
        raise InputError("filling cells needs a coalescent tree, not --method bhc")
    else:
        table, source = sources.read_table(file, reading)
        tree = baytree.coalescent.fit(
            table, **model.keywords(), rng=seed, progress=shows_progress()
        )
    prepared = tree._prepared if isinstance(tree, baytree.coalescent.Tree) else tree.modelled
    gaps = tree.missing_cells(level=level, progress=shows_progress())
    to.save(tree)
    if outs:
        tables = (
            [gaps.filled]
            if draws is None
            else tree.impute(draws=draws, rng=seed, progress=shows_progress())
        )
        for path, filled in zip(outs, tables, strict=True):
            baytree.io.write_imputed(path, tree.table, tree.table.encode(filled))
    if cells is not None:
        rows = (
            (*cell[1:6], cell.probabilities and cell.probabilities[cell.value]) for cell in gaps
        )
        baytree.io.write_csv(cells, ["row", "column", "value", "low", "high", "probability"], rows)
    to.plot(gaps)
    to.print(
        source,
        lambda: {
            "columns": tree.table.columns,
            "treatments": tree.treatments,
            "notes": tree.notes,
            "level": level,
            "cells": [c._asdict() for c in gaps],
        },
        lambda: imputation_summary.imputed(gaps, prepared),
    )


def _numbered(out: str | None, draws: int) -> list[str]:
    from baytree.coalescent.tree import checked_draws

    if out is None or out == "-":
        raise InputError("--draws writes several files; give --out a name to number")
    folder, name = os.path.split(out)
    stem, dot, suffixes = name.partition(".")
    numbers = range(1, 1 + checked_draws(draws, exact=None))
    return [os.path.join(folder, f"{stem}-{number}{dot}{suffixes}") for number in numbers]


def place(
    tree: File,
    rows: File,
    /,
    *,
    clusters: int | None = None,
    csv: Written = None,
    output: Output = Output(),
    reading: RowReading = RowReading(),
) -> None:
    """Find where new rows join a saved tree.

    Parameters
    ----------
    tree
        A file from 'cluster --save'.
    rows
        A table with the same columns. Those of --annotate may be left out.
    clusters
        Cut the tree into this many. By default it suggests a number.
    csv
        Write each new row's place to this file.
    """
    from baytree.coalescent.model.annotations import needed_columns
    from baytree.viz.text import imputation_summary

    to = Destinations(output, [tree, rows], csv)
    fitted: Any
    fitted, _ = sources.loaded(tree, (baytree.coalescent.Tree, baytree.coalescent.Posterior))
    fitted = fitted.tree if isinstance(fitted, baytree.coalescent.Posterior) else fitted
    new = baytree.io.read_table(rows, like=needed_columns(fitted), **reading.given())
    placement = fitted.place(new)
    shares = placement.cluster_probabilities(clusters)
    columns = {
        "row": list(new.labels),
        "cluster": shares.argmax(axis=1).tolist(),
        "probability": shares.max(axis=1).tolist(),
        "nearest": [fitted.labels[row] for row in placement.neighbour],
        "log_density": placement.log_density.tolist(),
    }
    to.save(placement)
    to.plot(placement, k=clusters)
    if csv is not None:
        baytree.io.write_csv(csv, list(columns), zip(*columns.values(), strict=True))
    source = sources.described(rows, new.notes)
    n_clusters = shares.shape[1]
    to.print(source, lambda: columns, lambda: imputation_summary.placed(new, columns, n_clusters))
