import dataclasses
import warnings
import xml.etree.ElementTree as ET

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.patches import Patch

import baytree
from baytree import InputError, coalescent, context, viz
from baytree._core.result import Result
from baytree._core.text import counted
from baytree.viz.columns import choose, colour_categories
from baytree.viz.dispatch import load_handlers
from baytree.viz.figures import canvas
from baytree.viz.figures.drawing import draw
from baytree.viz.palette import GREYS, cluster_colours
from tests.results import RESULTS, SONG, WAVE

matplotlib.use("agg")
FIGURES = [
    ("tree", {}, "next symbol"),
    ("no memory", {}, "No memory"),
    ("tree", {"kind": "top", "k": 3}, "most probable"),
    ("tree", {"kind": "depth"}, "longest context"),
    ("tree", {"kind": "surprise", "continuation": SONG}, "nats"),
    ("chain", {}, "next symbol"),
    ("mcmc", {}, "log posterior"),
    ("entropy", {}, "plug-in"),
    ("comparison", {}, "Contexts that differ"),
    ("no difference", {}, "No difference was found"),
    ("changes", {}, "Changes: 1"),
    ("autoregression", {}, "90% interval"),
    ("regression tree", {}, "lag 1"),
    ("dendrogram", {"k": 2}, "imputed"),
    ("two rows", {}, "2 rows"),
    ("bhc", {}, "missing"),
    ("gaps", {}, "imputed"),
    ("placement", {}, "a new row joins"),
    ("support", {}, "clade support"),
    ("support", {"kind": "trace"}, "ESS"),
    ("filter", {}, "ESS"),
    ("temper", {}, "log evidence"),
    ("rare event", {}, "score"),
    ("minimum", {}, "lowest so far"),
    ("pmmh", {}, "parameter 1"),
    ("hmm", {}, "probability"),
    ("viterbi", {}, "most probable state"),
    ("marginals", {}, "node"),
    ("factors", {}, "yes 20%"),
]


def drawn_text(result, path, **options):
    viz.save_figure(result, path, **options)
    return [element.text for element in ET.parse(path).findall(".//{*}text")]


@pytest.mark.parametrize(("name", "options", "phrase"), FIGURES)
@pytest.mark.compiled
def test_each_figure_is_drawn(name, options, phrase, tmp_path):
    result = RESULTS[name]()
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # Such as a layout that collapses.
        warnings.simplefilter("ignore", DeprecationWarning)  # Between matplotlib and pyparsing.
        assert any(phrase in text for text in drawn_text(result, tmp_path / "f.svg", **options))


def test_every_result_class_has_a_figure():
    parts = (baytree.bp, baytree.coalescent, baytree.context, baytree.smc)
    public = [getattr(part, name) for part in parts for name in part.__all__]
    kinds = [kind for kind in public if isinstance(kind, type) and issubclass(kind, Result)]
    assert len(kinds) > 20
    for kind in kinds:
        load_handlers("baytree.viz.figures", object.__new__(kind))
        assert draw.dispatch(kind) is not draw.dispatch(object), kind


def test_bars_are_the_leaves_laws():
    tree = context.fit(SONG, depth=1).tree(["a", "b"])
    widths = [bar.get_width() for bar in tree.plot().figure.axes[1].patches]
    assert widths == pytest.approx(tree.probabilities.ravel())
    pyplot.close()


def test_heat_map_rows_follow_the_leaves():
    tree = coalescent.fit(values := np.array([[0.0], [9.0], [0.1], [9.1]]))
    image = tree.plot().figure.axes[1].images[0].get_array()
    is_red = image[:, 0, 0] > image[:, 0, 2]
    assert is_red.tolist() == (values[tree.leaf_order, 0] > 5).tolist()
    pyplot.close()


def key_colours(ax):
    entries = zip(ax.get_legend().get_texts(), ax.get_legend().legend_handles, strict=True)
    return [
        (text.get_text(), to_hex(sample.get_facecolor()))
        for text, sample in entries
        if isinstance(sample, Patch) and sample.get_visible()
    ]


def test_each_colour_has_one_meaning(survey):
    branches, cells = survey.plot(k=12, stability=np.full(12, 0.8)).figure.axes[:2]
    clusters, categories = key_colours(branches), key_colours(cells)
    assert len({colour for _, colour in clusters + categories}) == 12 + 7
    assert (
        clusters[3][0] == f"cluster 3: {counted(sum(survey.cut(12) == 3), 'row')}, stability 0.80"
    )
    annotation, fitted = (image.get_array() for image in cells.images)
    for at, row in enumerate(survey.leaf_order):
        assert to_hex(annotation[at, 0]) == dict(categories)[["Zoë", "Yann"][row % 12 // 6]]
        assert to_hex(fitted[at, -1]) == dict(categories)[["fish", "krill", "squid"][row % 3]]
    pyplot.close()
    assert len(set(cluster_colours(5000))) == 5000


def test_colours_that_run_out_are_not_used_again():
    rng = np.random.default_rng(0)
    sites = [[str(cell) for cell in row] for row in rng.choice(list("ACGT"), (30, 20))]
    columns = choose(baytree.io.as_table(sites), 64)
    [(_, entries)] = colour_categories(columns)
    assert sorted(name for name, _ in entries) == list("ACGT")
    codes = [[f"c{column}v{rng.integers(5)}" for column in range(8)] for _ in range(60)]
    columns = choose(baytree.io.as_table(codes), 64)
    key = colour_categories(columns)
    used = [colour for column in columns for colour in column.colours if colour not in GREYS]
    assert len(used) == len(set(used)) == 15
    keyed = {colour for _, entries in key for _, colour in entries}
    assert keyed == {colour for column in columns for colour in column.colours}


def test_an_annotation_keeps_its_heading_among_many_categories():
    rng = np.random.default_rng(0)
    cells = [[f"kind{row % 15}", *(f"v{v}" for v in rng.integers(6, size=5))] for row in range(90)]
    key = dict(colour_categories(choose(baytree.io.as_table(cells), 64, annotations=[0])))
    assert len(key["0"]) == 12


def test_firm_and_weak_branches_differ(survey):
    def lines(ax):
        drawn = [each for each in ax.collections if isinstance(each, LineCollection)]
        assert len({str((each.get_linewidth(), each.get_linestyle())) for each in drawn}) == 4
        pyplot.close()
        return [len(each.get_segments()) for each in drawn]

    assert lines(survey.plot(k=3)) == [120, 40, 39, 39]
    plain = dataclasses.replace(survey, support=None)
    assert lines(plain.plot(k=3, stability=[0.9, 0.8, 0.1])) == [235, 2, 0, 1]
    with pytest.raises(InputError, match="each of 3 clusters"):
        viz.save_figure(plain, "tree.png", k=3, stability=[0.9])


@pytest.mark.compiled
def test_gaps_are_marked_in_rows_that_are_not_drawn():
    cells = np.random.default_rng(0).normal(size=(2000, 2))
    cells[:10, 1] = np.nan
    tree = coalescent.fit(cells, method="rate1")
    [marks] = tree.plot(k=2).figure.axes[1].collections
    assert sorted(tree.leaf_order[marks.get_offsets()[:, 1].astype(int)]) == list(range(10))
    pyplot.close()


def test_cells_beyond_a_limit_have_marks_of_their_own(detections, tmp_path):
    texts = drawn_text(detections, tmp_path / "wells.svg")
    assert {"below a limit (3)", "above a limit (1)", "imputed (1)"} <= set(texts)


def test_traces_show_lone_values_and_say_what_is_left_out():
    ax = canvas.traces(None, {f"${at}": [[1.0]] for at in range(9)}, "Draws")
    assert ax.get_title("left") == "Draws (the first 6 of 9 traces)"
    assert (ax.lines[0].get_marker(), ax.get_ylabel()) == (".", r"\$0")
    pyplot.close()


def test_contexts_are_in_reading_order(tmp_path):
    assert {"after", "...ba"} <= set(drawn_text(context.fit("aab" * 50), tmp_path / "tree.svg"))


@pytest.mark.compiled
def test_each_split_says_which_stream_it_asks(tmp_path):
    x = np.random.default_rng(0).integers(2, size=300)
    texts = drawn_text(context.fit(np.roll(x, 3), given={"$x$": x}), tmp_path / "tree.svg")
    assert {"when", "$x$, 3 back", "$x$[-3]=1"} <= set(texts)


def test_given_axes_keep_to_their_place():
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(12, 4))
    assert context.fit(SONG).plot(right) is right
    assert figure.get_size_inches().tolist() == [12, 4]
    assert all(ax.get_position().x0 > left.get_position().x1 for ax in figure.axes[1:])
    pyplot.close()


def test_labels_stay_text(odd_tree, odd_labels, tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):
        texts = drawn_text(odd_tree, tmp_path / "odd.svg")
    assert {*odd_labels[2:], "$x$ <b>", "_kind", "$a$"} <= set(texts)
    symbols = context.fit(["$a$", "_b"] * 20)
    assert {"_b", "... _b", "$a$", "... $a$"} <= set(drawn_text(symbols, tmp_path / "symbols.svg"))


@pytest.mark.compiled
def test_a_large_tree_is_drawn(large_tree, tmp_path):
    assert "20,000 rows in 3 clusters" in drawn_text(large_tree, tmp_path / "large.svg", k=3)


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("PDF", b"%PDF")])
def test_formats(suffix, start, tmp_path):
    viz.save_figure(context.fit(SONG), path := tmp_path / f"tree.{suffix}")
    assert path.read_bytes().startswith(start)


def test_a_notebook_gets_a_picture_and_no_stray_figure():
    before = pyplot.get_fignums()
    assert context.fit(SONG)._repr_png_().startswith(b"\x89PNG")
    assert pyplot.get_fignums() == before


def test_a_report_of_another_result_is_refused(tmp_path):
    with pytest.raises(InputError, match="context posterior or a clustering"):
        viz.report(context.autoregress(WAVE, thresholds=0), tmp_path / "page.html")


def test_a_failed_figure_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="kind"):
        viz.save_figure(context.fit(SONG), tmp_path / "tree.png", kind="trees")
    assert not list(tmp_path.iterdir())
