"""`baytree cluster`."""

from dataclasses import replace
from os.path import basename
from typing import TYPE_CHECKING, Any

import baytree
from baytree import InputError
from baytree.cli import sources
from baytree.cli.options import File, TableReading, Written
from baytree.cli.output import Destinations, Inputs, Output, shows_progress
from baytree.cli.tree_options import TreeOptions

if TYPE_CHECKING:
    from baytree.coalescent import Dendrogram
    from baytree.io import Table
    from baytree.viz.text.summary import Summary

_SCREEN = 36  # Lines
_FEWEST_CLADES = 6


def cluster(
    file: File,
    /,
    *,
    clusters: int | None = None,
    annotate: list[str] | None = None,
    support: bool = False,
    draws: int | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    newick: Written = None,
    csv: Written = None,
    report: Written = None,
    model: TreeOptions = TreeOptions(),
    output: Output = Output(),
    reading: TableReading = TableReading(),
) -> None:
    """Build a tree over the rows of a table.

    Parameters
    ----------
    file
        CSV, TSV, xlsx, Parquet, aligned FASTA, or a saved tree.
    clusters
        Cut the tree into this many. By default it suggests a number.
    annotate
        Columns to keep out of the fit and compare with the clusters, as a,b.
    support
        Add each cluster's stability, and each clade's probability, to the same tree.
    draws
        The most draws for --support, which stops sooner once it converges. By default
        100,000, and fewer past about 500 rows.
    seed
        Of the default method and the sampler.
    scheduler
        Spread the trees or chains over the Dask cluster at this address.
    newick
        Write the tree to this file.
    csv
        Write each row's cluster to this file.
    report
        Write a web page to this file.
    """
    from baytree.coalescent import BayesianHierarchy, Dendrogram, Posterior, Tree
    from baytree.viz.clades import is_quick_to_judge
    from baytree.viz.page.coalescent import check_rows
    from baytree.viz.text.cluster_summary import summarise

    if draws is not None and not (support and draws >= 1):
        raise InputError("--draws must be at least 1, and goes with --support")
    to = Destinations(output, [file], newick, csv, report)
    result: Any
    if source_is_saved := baytree.io.is_saved(file):
        kinds = (Dendrogram, Posterior)
        unused = {"support": support or None, "annotate": annotate}
        result, source = sources.loaded(file, kinds, model, reading, **unused)
    else:
        table, source = sources.read_table(file, reading)
        if clusters is not None and not 1 <= clusters <= len(table):
            raise InputError(
                f"--clusters must be from 1 to the {len(table):,} rows, not {clusters}"
            )
        if report is not None:
            check_rows(len(table))
        options = model.keywords()
        if annotate:
            options["weights"] = options.get("weights", {}) | _weightless(table, annotate)
        with sources.executor_at(scheduler) as executor:
            result = _fit(table, options, support, draws, rng=seed, executor=executor)
    tree = result.tree if isinstance(result, Posterior) else result
    assigned, stability = tree.cut(clusters), None
    is_drawn = (report or output.plot) and is_quick_to_judge(tree)
    if (support or isinstance(result, Posterior) or is_drawn) and assigned.any():
        stability = tree.stability(clusters, rng=seed, progress=shows_progress())

    def summary() -> "Summary":
        said = summarise(tree, clusters, stability)
        if not source_is_saved:
            said.settings["Method"] += f"; scale {model.scale or 'columns'}; seed {seed}"
        if isinstance(result, Posterior):
            said.findings.append(result.diagnosis)
        elif support:
            said.findings.append(_why_no_support(tree))
        return said

    def document() -> dict[str, Any]:
        found = {"labels": tree.labels, "linkage": tree.linkage, "columns": tree.table.columns}
        found |= {"treatments": tree.treatments, "clusters": assigned, "notes": tree.notes}
        found |= {} if stability is None else {"stability": stability}
        if isinstance(tree, Tree):
            found |= {"log_likelihood": tree.log_likelihood, "log_prior": tree.log_prior}
            found["likely_counts"] = tree.likely_counts
            if tree.support is not None:
                found |= {"support": tree.support, "intervals": tree.intervals}
        if isinstance(result, Posterior):
            found |= {"converged": result.converged, "ess": result.ess}
            found["diagnosis"] = result.diagnosis
        if isinstance(result, Posterior | BayesianHierarchy):
            found["log_evidence"] = result.log_evidence
        return found

    to.save(result)
    if newick is not None:
        baytree.io.write_text(newick, tree.to_newick() + "\n")
    if csv is not None:
        baytree.io.write_clusters(csv, tree.table, assigned.tolist())
    to.plot(tree, k=clusters, stability=stability)
    if report is not None:
        baytree.viz.report(
            tree,
            report,
            k=clusters,
            stability=stability,
            title=basename(file),
            summary=source.before(summary()),
        )
    to.print(source, document, lambda: _with_tree(summary(), source, tree, clusters))


def _weightless(table: "Table", annotate: list[str]) -> dict[Any, float]:
    from baytree.data.column_names import select
    from baytree.data.columns import Source

    names = list(table.columns)
    chosen = [names[at] for at in select(annotate, names, Source(), "--annotate")]
    for name in chosen:
        if (role := table.columns[name]) in ("label", "ignored"):
            raise InputError(
                f"--annotate needs numbers or categories, but {name!r} is read as {role}; "
                "name it in --categorical, and not in --ignore or --label"
            )
    return dict.fromkeys(chosen, 0.0)


def _fit(
    table: "Table", options: dict[str, Any], support: bool, draws: int | None, **running: Any
) -> Any:
    """The tree, inside its posterior if that is asked for and can be sampled."""
    coalescent, method = baytree.coalescent, options.pop("method", "auto")
    options["progress"] = shows_progress()
    if method == "bhc":
        return coalescent.bhc(table, **options)
    tree = coalescent.fit(table, method=method, **options, **running)
    if not support or _why_no_support(tree):
        return tree
    posterior = coalescent.sample(table, max_draws=draws, **options, **running)
    return replace(posterior, fitted=posterior.annotate(tree))


def _why_no_support(tree: "Dendrogram") -> str:
    from baytree.coalescent.sampling.methods import MOST_ROWS_SAMPLED

    if not isinstance(tree, baytree.coalescent.Tree):
        return "Only a coalescent tree has support for its clades."
    if len(tree.labels) > MOST_ROWS_SAMPLED:
        return f"Past {MOST_ROWS_SAMPLED:,} rows, clades get no support."
    return ""


def _with_tree(said: "Summary", source: Inputs, tree: "Dendrogram", k: int | None) -> "Summary":
    """Add the tree if it fits the screen, or its top if there is room and support to show."""
    from baytree.viz.text.cluster_summary import tree_listing

    most = (_SCREEN - len(str(source.before(said)).splitlines())) // 2 - 1
    has_support = isinstance(tree, baytree.coalescent.Tree) and tree.support is not None
    if len(tree.labels) <= most or (has_support and most >= _FEWEST_CLADES):
        said.listings.append(tree_listing(tree, k, most))
    return said
