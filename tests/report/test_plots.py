"""`structmargin.plots`."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import structmargin
from structmargin import InputError, SequenceSVM, TaxonomySVM, plots
from structmargin.report.drawing.shapes import Box, Dot, Drawing, Line, Text
from tests.report.pages import AWKWARD, WRITERS
from tests.stored import structural

matplotlib = pytest.importorskip("matplotlib")
pyplot = pytest.importorskip("matplotlib.pyplot")
MATH = "$\\x$"  # which matplotlib would refuse to draw


@pytest.fixture(autouse=True)
def figures():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.fixture
def chart_of(monkeypatch):
    """A function from a plot and its arguments to the chart that it draws."""
    charts, plot = [], plots.plot
    monkeypatch.setattr(plots, "plot", lambda chart, ax: charts.append(chart) or plot(chart, ax))

    def call(function, *arguments):
        assert drawn(function(*arguments)) == [text.text for text in charts[-1].drawing().all(Text)]
        return charts[-1]

    return call


def drawn(ax):
    """All the text of some axes, once they have been rendered."""
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    return [text.get_text() for text in ax.texts]


def curves(chart):
    return {series.name: np.column_stack([series.x, series.y]).tolist() for series in chart.series}


def test_every_shape_is_painted_where_the_svg_has_it():
    shapes = [Box(10, 10, 30, 30, "#ff0000"), Line([(0, 25), (100, 25)], "#00ff00", 4), Dot(70, 70, 8, "#0000ff")]
    texts = [Text(10, 90, "HHH", "start", 14, "#000000"), Text(90, 50, "HHH", "start", 14, "#000000", upright=True)]
    ax = plots.plot(Drawing("", 100, 100, [*shapes, *texts]))
    ax.figure.set_dpi(96)
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[-100:, :, :3]
    assert [bytes(pixels[y, x]).hex() for x, y in [(15, 15), (15, 25), (70, 70), (50, 50)]] == [
        "ff0000",
        "00ff00",
        "0000ff",
        "ffffff",
    ]
    ink = pixels.max(axis=2) < 100
    for region, middle in [(np.s_[80:, :50], (10, 26)), (np.s_[:60, 80:], (34, 10))]:
        assert np.argwhere(ink[region]).mean(axis=0) == pytest.approx(middle, abs=2)


@pytest.mark.parametrize("task", WRITERS)
def test_convergence_shows_the_history(trained, chart_of, task):
    model = structmargin.load(trained(task)[0])
    shown = curves(chart_of(plots.objective, model))
    points = [point for point in shown["dual"] if not np.isnan(point[1])]  # NaN breaks the line between rounds.
    assert points == [[entry["pass"], entry["dual"]] for entry in model.history_ if entry.get("round") != 0]
    assert shown["proven primal"][-1] == pytest.approx([model.history_[-1]["pass"], model.primal_])
    chart = chart_of(plots.convergence, model)
    assert curves(chart)["proven gap"][-1][1] == pytest.approx(max(model.gap_, chart.y.low))
    assert chart.y.log and curves(chart)["tol"][0][1] == model.tol


def test_convergence_of_a_users_structure(chart_of):
    model = structural.train()
    assert curves(chart_of(plots.objective, model))["dual"][-1] == pytest.approx([model.n_iter_, model.dual_])


@pytest.mark.parametrize("form", [list, np.array, pd.Series, lambda y: [y[:1], y[1:]], pd.DataFrame])
def test_confusions(chart_of, form):
    chart = chart_of(plots.confusions, form(["b", "b", "b", "b", MATH]), form(["b", MATH, MATH, MATH, MATH]))
    assert chart.rows == chart.columns == [MATH, "b"]
    assert [chart.text(*cell) for cell in np.ndindex(2, 2)] == ["1", "", "3", "1"]
    np.testing.assert_allclose(chart.shades, [[1, 0], [-(0.75**0.5), 0.5]])


def test_transitions(trained, chart_of):
    model = structmargin.load(trained("sequence")[0])
    shades, labels = chart_of(plots.transitions, model).shades, model.classes_.tolist()
    assert np.isnan(shades[[labels.index("O"), -1], labels.index("I-<i>")]).all()
    weights = np.block([[model.transitions_, model.last_[:, None]], [model.first_, 0]])
    np.testing.assert_allclose(np.nan_to_num(shades) * np.abs(weights).max(), weights)


def test_substitution(trained, chart_of):
    model = structmargin.load(trained("alignment")[0])
    chart, values = chart_of(plots.substitution, model), model.substitution_.values
    np.testing.assert_allclose(chart.shades * np.abs(values).max(), values)
    assert {"$", "<"} <= {*chart.rows}


def test_small_axes_get_no_numbers_that_cannot_be_read():
    _, ax = pyplot.subplots(figsize=(3, 3))
    assert "9" in drawn(plots.substitution("BLOSUM62"))
    assert {"9", "W"} & {*drawn(plots.substitution("BLOSUM62", ax=ax))} == {"W"}


def test_curves_fill_the_axes_that_they_are_given():
    _, ax = pyplot.subplots(figsize=(9, 3))
    before = ax.bbox.size
    plots.alignment(("AB", "AB"), ax=ax)
    drawn(ax)
    assert ax.bbox.size == pytest.approx(before)


def test_a_taxonomy():
    labels = [f"a/{MATH}", "a/b", "c"]
    model = TaxonomySVM().fit(np.eye(3), labels)
    _, top, norm, below, *_ = drawn(plots.taxonomy(model))
    assert (top, below) == ("a", MATH) and float(norm) == pytest.approx(np.linalg.norm(model.node_coef_[0]), abs=0.01)
    assert drawn(plots.taxonomy(model, labels, ["a/b", "a/b", None]))[1:9] == [
        "a",
        "2/2",
        MATH,
        "0/1",
        "b",
        "1/1",
        "c",
        "0/1",
    ]


def test_a_tree_on_given_axes():
    _, (small, large) = pyplot.subplots(1, 2, width_ratios=[1, 3], figsize=(4, 4))
    for ax in (small, large):
        assert plots.tree(f"(S (N {MATH}) (V {AWKWARD[-3:]}))", ax=ax) is ax
        assert {MATH, "\\x1b\\u202e\\uffff", "S"} <= {*drawn(ax)}
    assert large.texts[0].get_fontsize() == pytest.approx(3 * small.texts[0].get_fontsize())


def test_text_grows_with_its_figure():
    ax = plots.tree("(S (N a))")
    drawn(ax)
    before = ax.texts[0].get_fontsize()
    ax.figure.set_size_inches(2 * ax.figure.get_size_inches())
    drawn(ax)
    assert ax.texts[0].get_fontsize() == pytest.approx(2 * before)


def test_an_alignment(chart_of):
    shown = curves(chart_of(plots.alignment, ("AB-C", "A-BC"), ("ABC", "ABC")))
    assert shown["trusted"][:2] == [[0, 0], [3, 3]]
    assert shown["predicted"][:2] + shown["predicted"][3:5] == [[0, 0], [1, 1], [2, 2], [3, 3]]


def test_what_cannot_be_plotted_is_refused(trained):
    tagger, taxonomy = (structmargin.load(trained(task)[0]) for task in ("sequence", "taxonomy"))
    for plot, arguments, cause in [
        (plots.taxonomy, [tagger], "fitted TaxonomySVM, not of SequenceSVM"),
        (plots.substitution, [tagger], "AlignmentSVM or HomologySVM or SearchSVM"),
        (plots.convergence, ["model.ssvm"], "not of str"),
        (plots.taxonomy, [taxonomy, ["a/low"]], "both"),
        (plots.confusions, [[1], [1, 2]], "1 true labels but 2"),
        (plots.confusions, [[], []], "no labels"),
        (plots.tree, ["(S (N a))", "(S (N a) (N b))"], "1 and 2 words"),
    ]:
        with pytest.raises(InputError, match=cause):
            plot(*arguments)
    with pytest.raises(NotFittedError):
        plots.transitions(SequenceSVM())
    assert not pyplot.get_fignums()


def test_the_message_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for plot, argument in [(plots.tree, "(N a)"), (plots.substitution, "BLOSUM62"), (plots.alignment, ("A", "A"))]:
        with pytest.raises(ImportError, match="pip install matplotlib"):
            plot(argument)
