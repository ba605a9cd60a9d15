"""`baytree impute` and `baytree place`."""

from typing import Any

import baytree
from baytree import InputError
from baytree.cli import sources
from baytree.cli.options import File, RowReading, TableReading, TreeModel, Written
from baytree.cli.output import Destinations, Output, shows_progress


def impute(
    file: File,
    /,
    *,
    level: float = 0.9,
    seed: int = 0,
    out: Written = None,
    cells: Written = None,
    model: TreeModel = TreeModel(),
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
    seed
        Of the default method.
    out
        Write the filled table to this file. Without --json, the default is standard output.
    cells
        Write each filled cell, with its interval or probability, to this file.
    """
    from baytree.viz.text import imputation_summary

    out = out or (None if output.json or cells == "-" else "-")
    to = Destinations(output, [file], out, cells)
    tree: Any
    if baytree.io.is_saved(file):
        kinds = (baytree.coalescent.Tree, baytree.coalescent.Posterior)
        tree, source = sources.loaded(file, kinds, model, reading)
    elif model.method == "bhc":
        raise InputError("filling cells needs a coalescent tree, not --method bhc")
    else:
        table, source = sources.read_table(file, reading)
        tree = baytree.coalescent.fit(table, **model.given(), rng=seed, progress=shows_progress())
    gaps = tree.missing_cells(level=level, progress=shows_progress())
    to.save(tree)
    if out is not None:
        filled = tree.table.encode(gaps.filled)
        baytree.io.write_imputed(out, tree.table, filled)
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
            "level": level,
            "cells": [c._asdict() for c in gaps],
        },
        lambda: imputation_summary.imputed(gaps),
    )


def place(
    tree: str,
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
        A table with the same columns.
    clusters
        Cut the tree into this many. By default it suggests a number.
    csv
        Write each new row's place to this file.
    """
    from baytree.viz.text import imputation_summary

    to = Destinations(output, [tree, rows], csv)
    fitted: Any
    fitted, _ = sources.loaded(tree, (baytree.coalescent.Tree, baytree.coalescent.Posterior))
    fitted = fitted.consensus() if isinstance(fitted, baytree.coalescent.Posterior) else fitted
    new = baytree.io.read_table(rows, like=fitted.table, **reading.given())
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
    to.print(source, lambda: columns, lambda: imputation_summary.placed(new, columns))
