"""`baytree context`."""

from os.path import basename
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import baytree
from baytree import InputError
from baytree._core.errors import whole_number
from baytree.cli import held_out, sources
from baytree.cli.given import Given, Period, files_among, read_first
from baytree.cli.options import OUTPUT, ContextModel, File, SequenceReading
from baytree.cli.output import Destinations, Inputs, Output, shows_progress

if TYPE_CHECKING:
    from baytree.context import ContextTree
    from baytree.viz.text.summary import Summary

_MOST_LEAVES_LISTED = 200_000
_TREES_ON_A_SCREEN, _TREES = 3, 5


def context(
    file: File,
    /,
    *more_files: File,
    given: Given = None,
    period: Period = None,
    top: Annotated[int | None, Parameter(group=OUTPUT)] = None,
    rows: Annotated[int | None, Parameter(group=OUTPUT)] = None,
    by_depth: Annotated[bool, Parameter(group=OUTPUT)] = False,
    report: Annotated[str | None, Parameter(group=OUTPUT)] = None,
    figure: Annotated[Literal["tree", "top", "depth"], Parameter(group=OUTPUT)] = "tree",
    stream: bool = False,
    scheduler: str | None = None,
    scratch: str | None = None,
    ends: held_out.Ends = None,
    strands: held_out.Strands = None,
    backoff: held_out.Backoff = None,
    model: ContextModel = ContextModel(),
    output: Output = Output(),
    reading: SequenceReading = SequenceReading(),
) -> None:
    """Find how much of its past a sequence remembers.

    Parameters
    ----------
    file
        FASTA, FASTQ, plain text, a table, or a saved fit.
    more_files
        More sequences from the same source.
    given
        Another stream or a covariate that the symbols may depend on: a column of the table, or
        else a file that lines up with the first. May be repeated.
    period
        Let the symbols depend on their place in a cycle of this length, such as 3 for genes.
    top
        How many of the most probable trees to list: by default 3 on the screen, and otherwise 5.
    rows
        How many contexts of the best tree to print. By default, what fits a screen.
    by_depth
        Also list the evidence at each depth.
    report
        Write a web page to this file.
    figure
        What --plot draws: the best tree, the top trees, or evidence against depth.
    stream
        Read FASTA or plain letters in blocks, in bounded memory.
    scheduler
        As --stream, on the Dask cluster at this address. Its workers read the files.
    scratch
        A folder for the temporary files of --stream, which any workers must share.
    ends
        Also model where each sequence ends, as for sessions that `score` will judge.
    strands
        'both' also learns from the reverse complement of DNA or RNA.
    backoff
        Let each context lean on shorter ones. The default if only that finds memory.
    """
    from baytree.context.k_mapt import MAX_TOP
    from baytree.viz.text import context_summary

    files = [file, *more_files]
    to = Destinations(output, files + files_among(given, reading), report)
    for name, count, most in ("--top", top, MAX_TOP), ("--rows", rows, None):
        whole_number(name, 1 if count is None else count, least=1, most=most)
    others = {
        "given": given,
        "period": period,
        "ends": ends,
        "strands": strands,
        "backoff": backoff,
    }
    posterior, source = _fit(files, model, reading, stream, scheduler, scratch, others)
    if isinstance(posterior, baytree.context.BackoffPosterior):
        if figure == "top":
            raise InputError("with back-off there are no top trees to draw; give --no-backoff")
        _show_backoff(posterior, source, to, report, basename(file))
        return
    if by_depth and not isinstance(posterior, baytree.context.ContextPosterior):
        raise InputError("--by-depth needs the data in memory, so not --stream or --scheduler")
    trees = posterior.top(top or _TREES)
    depths = posterior.by_depth(progress=shows_progress()) if by_depth else []

    def summary(*, on_screen: bool = True) -> "Summary":
        listed = trees[: top or _TREES_ON_A_SCREEN] if on_screen else trees
        said = context_summary.summarise(posterior, listed)
        if max((question.lag for question in trees[0].questions), default=0) == model.depth:
            said.findings[0] += " But --depth let it look no further back."
        if on_screen:
            said.listings.insert(0, tree := context_summary.tree_listing(trees[0], rows))
            tree.title = tree.title.replace("further)", "further; --rows shows more)")
        said.listings += [context_summary.depth_listing(depths)] if depths else []
        return said

    def document() -> dict[str, Any]:
        keys = ("alphabet", "depth", "beta", "concentration", "start", "ends", "strands")
        found = {key: getattr(posterior, key) for key in (*keys, "n_observations", "log_evidence")}
        found["backoff"], found["trees"] = False, list(map(_tree_document, trees))
        if isinstance(posterior, baytree.context.ConditionalPosterior):
            found["given"], found["period"] = posterior.given, posterior.period
            found["questions"] = [question._asdict() for question in posterior.questions]
        if depths:
            found["by_depth"] = [
                {
                    "depth": fit.depth,
                    "log_evidence": fit.log_evidence,
                    "n_leaves": fit.map_tree.n_leaves,
                }
                for fit in depths
            ]
        return found

    to.save(posterior)
    to.plot(posterior, kind=figure, k=top or _TREES)
    if report is not None:
        baytree.viz.report(
            posterior, report, title=basename(file), summary=source.before(summary(on_screen=False))
        )
    to.print(source, document, summary)


def _show_backoff(
    posterior: Any, source: Inputs, to: Destinations, report: str | None, title: str
) -> None:
    from baytree.viz.text import backoff_summary

    evidence = posterior.evidence_by_depth()
    summary = backoff_summary.summarise(posterior, evidence)
    keys = ("alphabet", "depth", "ends", "strands", "n_observations", "log_evidence")
    by_depth = [{"depth": depth, "log_evidence": each} for depth, each in evidence.items()]
    found = {key: getattr(posterior, key) for key in keys}
    to.save(posterior)
    to.plot(posterior)
    if report is not None:
        baytree.viz.report(posterior, report, title=title, summary=source.before(summary))
    to.print(
        source,
        lambda: found | {"backoff": True, "trees": [], "by_depth": by_depth},
        lambda: summary,
    )


def _fit(
    files: list[str],
    model: ContextModel,
    reading: SequenceReading,
    stream: bool,
    scheduler: str | None,
    scratch: str | None,
    others: dict[str, Any],
) -> tuple[Any, Inputs]:
    if scratch is not None and not stream and scheduler is None:
        raise InputError("--scratch goes with --stream or --scheduler")
    if any(map(baytree.io.is_saved, files)):
        from baytree.context.trees.symbol_posterior import SymbolPosterior

        if len(files) > 1:
            raise InputError("a saved result cannot be fitted with other files; give the data")
        kinds = (SymbolPosterior, baytree.context.BackoffPosterior)
        return sources.loaded(
            files[0], kinds, model, reading, **others, stream=stream or None, scheduler=scheduler
        )
    options: dict[str, Any] = model.given() | {"progress": shows_progress()}
    options |= {name: value for name, value in others.items() if value is not None}
    if not stream and scheduler is None:
        data, options["given"], source = read_first(files, others["given"], reading)
        return baytree.context.fit(data, **options), source
    if unused := reading.given().keys() - {"format", "lines", "alphabet", "encoding"}:
        raise InputError(f"--{min(unused)} is for tables, which cannot be read in blocks")
    with sources.executor_at(scheduler) as executor:
        streams = [baytree.io.stream_sequences(file, **reading.given()) for file in files]
        posterior = baytree.context.fit(
            files=streams, executor=executor, scratch=scratch, **options
        )
    return posterior, sources.described(files, [*streams[0].notes, "read in blocks"])


def _tree_document(tree: "ContextTree") -> dict[str, Any]:
    leaves = tree.leaves if tree.n_leaves <= _MOST_LEAVES_LISTED else None
    keys = ("n_leaves", "log_posterior", "log_prior", "depth")
    return {"leaves": leaves} | {key: getattr(tree, key) for key in keys}
