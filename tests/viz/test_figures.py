import warnings
import xml.etree.ElementTree as ET

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import baytree
from baytree import InputError, bp, coalescent, context, smc, viz
from baytree._core.result import Result
from baytree.viz.dispatch import load_handlers
from baytree.viz.figures.drawing import draw

matplotlib.use("agg")
SONG = "aab" * 60 + "abb" * 60
WAVE = np.sin(np.arange(150) / 3) + np.random.default_rng(0).normal(0, 0.1, 150)
ROWS = [[1.0, "a"], [1.2, "a"], [None, "a"], [5.0, "b"], [5.1, None], [5.3, "b"]]
WALK = smc.StateSpaceModel(
    initial=lambda n, rng: rng.normal(size=n),
    transition=lambda t, x, rng: x + rng.normal(size=len(x)),
    log_likelihood=lambda t, x, y: -((x - y) ** 2),
)
HMM = [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], np.column_stack([WAVE, -WAVE])


def factor_posterior():
    tree = bp.FactorTree()
    tree.add_variable("rain", ["no", "yes"])
    tree.add_factor(["rain"], [0.8, 0.2])
    return tree.infer()


def square(x):
    return (x**2).sum(axis=1)


FIGURES = {
    "tree": (lambda: context.fit(SONG), {}, "next symbol"),
    "no memory": (lambda: context.fit("a"), {}, "No memory"),
    "top": (lambda: context.fit(SONG), {"kind": "top", "k": 3}, "most probable"),
    "depth": (lambda: context.fit(SONG), {"kind": "depth"}, "memory length"),
    "surprise": (lambda: context.fit(SONG), {"kind": "surprise", "continuation": SONG}, "nats"),
    "chain": (lambda: context.Chain({"0": [0.9, 0.1], "1": [0.5, 0.5]}), {}, "next symbol"),
    "mcmc": (lambda: context.fit(SONG).mcmc(50, rng=0), {}, "log posterior"),
    "entropy": (lambda: context.fit(SONG).entropy(20, rng=0), {}, "plug-in"),
    "changes": (lambda: context.changepoints(SONG, n_changes=1), {}, "Changes: 1"),
    "autoregression": (lambda: context.autoregress(WAVE, thresholds=0), {}, "90% interval"),
    "regression tree": (lambda: context.autoregress(WAVE, thresholds=0).map_tree, {}, "lag 1"),
    "dendrogram": (lambda: coalescent.fit(ROWS), {"k": 2}, "imputed"),
    "two rows": (lambda: coalescent.fit([[0.0], [1.0]]), {}, "2 rows"),
    "bhc": (lambda: coalescent.bhc(ROWS), {}, "missing"),
    "gaps": (lambda: coalescent.fit(ROWS).missing_cells(), {}, "imputed"),
    "placement": (lambda: coalescent.fit(ROWS).place([[1.1, "a"]]), {}, "a new row joins"),
    "support": (lambda: coalescent.sample(ROWS), {}, "clade support"),
    "tree trace": (lambda: coalescent.sample(ROWS), {"kind": "trace"}, "ESS"),
    "filter": (lambda: smc.particle_filter(WALK, WAVE, n_particles=50, rng=0), {}, "ESS"),
    "temper": (lambda: smc.temper(stats.norm(), lambda x: -square(x), rng=0), {}, "log evidence"),
    "rare event": (lambda: smc.rare_event(stats.norm(), square, 9, rng=0), {}, "score"),
    "minimum": (lambda: smc.minimize(square, stats.norm(), rng=0), {}, "lowest so far"),
    "pmmh": (
        lambda: smc.ParameterChains(WAVE.reshape(3, 25, 2), WAVE[:75].reshape(3, 25), np.ones(3)),
        {},
        "parameter 1",
    ),
    "hmm": (lambda: bp.forward_backward(*HMM), {}, "probability"),
    "viterbi": (lambda: bp.viterbi(*HMM), {}, "most probable state"),
    "marginals": (lambda: bp.tree_marginals([-1, 0], np.ones((2, 2)), np.eye(2)), {}, "node"),
    "factors": (factor_posterior, {}, "yes 20%"),
}


def drawn_text(result, path, **options):
    viz.save_figure(result, path, **options)
    return [element.text for element in ET.parse(path).findall(".//{*}text")]


@pytest.mark.parametrize("name", FIGURES)
def test_each_figure_is_drawn(name, tmp_path):
    make, options, phrase = FIGURES[name]
    result = make()
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # Such as a layout that collapses.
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


def test_given_axes_keep_to_their_place():
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(12, 4))
    assert context.fit(SONG).plot(right) is right
    assert figure.get_size_inches().tolist() == [12, 4]
    assert all(ax.get_position().x0 > left.get_position().x1 for ax in figure.axes[1:])
    pyplot.close()


def test_labels_stay_text(odd_tree, odd_labels, tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):
        texts = drawn_text(odd_tree, tmp_path / "odd.svg")
    assert {*odd_labels[2:], "$x$ <b>", "_kind: $a$"} <= set(texts)
    symbols = context.fit(["$a$", "_b"] * 20)
    assert drawn_text(symbols, tmp_path / "symbols.svg").count("_b") == 2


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
