"""`baytree cluster`."""

from os.path import basename
from typing import TYPE_CHECKING, Any

import baytree
from baytree import InputError
from baytree.cli import sources
from baytree.cli.options import File, TableReading, Written
from baytree.cli.output import Destinations, Output, shows_progress
from baytree.cli.tree_options import TreeOptions

if TYPE_CHECKING:
    from baytree.coalescent import Dendrogram
    from baytree.io import Table
    from baytree.viz.text.summary import Summary


def cluster(
    file: File,
    /,
    *,
    clusters: int | None = None,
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
    support
        Sample the posterior, and give its consensus with each clade's probability.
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
    from baytree.viz.page.coalescent import check_rows
    from baytree.viz.text import cluster_summary

    if draws is not None and not (support and draws >= 1):
        raise InputError("--draws must be at least 1, and goes with --support")
    to = Destinations(output, [file], newick, csv, report)
    result: Any
    if source_is_saved := baytree.io.is_saved(file):
        kinds = (Dendrogram, Posterior)
        result, source = sources.loaded(file, kinds, model, reading, support=support or None)
        tree = result.consensus() if isinstance(result, Posterior) else result
    else:
        table, source = sources.read_table(file, reading)
        if clusters is not None and not 1 <= clusters <= len(table):
            raise InputError(
                f"--clusters must be from 1 to the {len(table):,} rows, not {clusters}"
            )
        if report is not None:
            check_rows(len(table))
        with sources.executor_at(scheduler) as executor:
            result, tree = _fit(table, model, support, draws, rng=seed, executor=executor)
    assigned = tree.cut(clusters)

    def summary(*, with_tree: bool = True) -> "Summary":
        said = cluster_summary.summarise(tree, clusters)
        said.settings |= (
            {} if source_is_saved else {"Scale": model.scale or "columns", "Seed": str(seed)}
        )
        said.findings += [result.diagnosis] if isinstance(result, Posterior) else []
        said.listings[:0] = [cluster_summary.tree_listing(tree, clusters)] if with_tree else []
        return said

    def document() -> dict[str, Any]:
        found = {"labels": tree.labels, "linkage": tree.linkage, "columns": tree.table.columns}
        found |= {"treatments": tree.treatments, "clusters": assigned, "notes": tree.notes}
        if isinstance(tree, Tree):
            found |= {"log_likelihood": tree.log_likelihood, "log_prior": tree.log_prior}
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
    to.plot(tree, k=clusters)
    if report is not None:
        baytree.viz.report(
            tree,
            report,
            k=clusters,
            title=basename(file),
            summary=source.before(summary(with_tree=False)),
        )
    to.print(source, document, summary)


def _fit(
    table: "Table", model: TreeOptions, support: bool, draws: int | None, **running: Any
) -> tuple[Any, "Dendrogram"]:
    """The result to save, and the tree to show."""
    coalescent = baytree.coalescent
    options: dict[str, Any] = model.keywords() | {"progress": shows_progress()}
    method = options.pop("method", "auto")
    if method == "bhc":
        if support:
            raise InputError("--support is for coalescent trees, not --method bhc")
        return (hierarchy := coalescent.bhc(table, **options)), hierarchy
    if not support:
        return (tree := coalescent.fit(table, method=method, **options, **running)), tree
    posterior = coalescent.sample(table, max_draws=draws, **options, **running)
    if method == "auto":
        return posterior, posterior.consensus()
    return posterior, posterior.annotate(coalescent.fit(table, method=method, **options, **running))
