"""The pictures themselves, and how objects show in notebooks."""

import math
import random
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from structmargin import Aligner, Alignment, Document, InputError, SubstitutionMatrix, Tagging, Tree
from structmargin.report.confusions import confusion_map
from structmargin.report.convergence import gap_curves, objective_curves
from structmargin.report.drawing.colours import PALE_RIGHT, PALE_WRONG, WRONG
from structmargin.report.drawing.curves import Axis
from structmargin.report.drawing.heatmap import Heatmap
from structmargin.report.drawing.shapes import Text, text_width
from structmargin.tasks.alignment.drawing.alignments import aligned_rows, alignment_paths
from structmargin.tasks.grammar.drawing import draw_tree
from structmargin.tasks.taxonomy.drawing import draw_weights
from structmargin.tasks.taxonomy.naming import Hierarchy
from tests.report.pages import AWKWARD, AWKWARD_SHOWN, parsed, text_of, texts


def labels(drawing):
    return [shape for shape in drawing.shapes if isinstance(shape, Text)]


def assert_legible(drawing):
    """No text leaves the picture or touches another."""
    boxes = []
    for text in labels(drawing):
        length = text_width(text.text, text.size)
        start, half = -length * {"start": 0, "middle": 0.5, "end": 1}[text.anchor], text.size / 2
        box = (-half, -start - length, half, -start) if text.upright else (start, -half, start + length, half)
        boxes.append(np.add(box, (text.x, text.y) * 2))
    boxes = np.array(boxes).reshape(-1, 4)
    assert (boxes >= 0).all() and (boxes[:, 2:] <= (drawing.width, drawing.height)).all()
    before = (boxes[:, None, 2:] <= boxes[None, :, :2] + 1e-9).any(axis=2)
    assert (before | before.T | np.eye(len(boxes), dtype=bool)).all()


def coloured(element, colour):
    return [text_of(each) for each in element.iter() if f"background:{colour}" in each.get("style", "")]


def random_tree(draw, depth=0):
    name = draw.choice(["S", "NP", "WHADVP-LONG-LABEL", "名詞句"])
    if depth > 4 or (depth and draw.random() < 0.4):
        return f"({name} {draw.choice(['a', ',', 'internationalisation', '東京'])})"
    return f"({name} {' '.join(random_tree(draw, depth + 1) for _ in range(draw.randint(1, 3)))})"


@pytest.mark.parametrize("seed", range(20))
def test_a_tree_shows_every_node_once_and_legibly(seed):
    tree = Tree.from_string(random_tree(random.Random(seed)))
    drawing = draw_tree(tree)
    assert_legible(drawing)
    assert sorted(t.text for t in labels(drawing)) == sorted([*tree.words, *tree.tags, *(p[0] for p in tree.phrases)])
    phrases = [text for text in labels(drawing) if text.bold][::-1]
    for (outer, above), (inner, below) in combinations(zip(tree.phrases, phrases, strict=True), 2):
        assert above.y < below.y if inner[2] <= outer[2] else above.x < below.x


def test_trees_are_compared_as_multisets_with_their_words_in_line():
    first, second = map(Tree.from_string, ["(S (NP (NP (N a))) (V b))", "(S (NP (N a)) (LONGER (X b)))"])
    drawings = draw_tree(first, second), draw_tree(second, first)
    assert [{t.text for t in labels(each) if t.colour == WRONG} for each in drawings] == [{"NP", "V"}, {"LONGER", "X"}]
    assert sum(t.text == "NP" and t.colour == WRONG for t in labels(drawings[0])) == 1
    assert len({t.x for each in drawings for t in labels(each) if t.text == "b"}) == 1


def test_odd_trees_in_a_notebook():
    deep = Tree(("a",), ("N",), (("X", 0, 1),) * 3000)
    assert texts(parsed(deep._repr_svg_()), "text").count("X") == 3000
    assert texts(parsed(Tree((), (), ())._repr_svg_()), "text") == []
    assert {*texts(parsed(Tree.from_string("( (N <b>) (V &amp;))")._repr_svg_()), "text")} == {"N", "<b>", "V", "&amp;"}


def test_an_alignment_in_a_notebook():
    shown = parsed(Alignment.from_gapped("a<-&\x1bW", "A<CD\x1b-")._repr_html_())
    assert texts(shown, "div/div/div") == ["1", "a<-&\\x1bW", "A<CD\\x1b-", "1"]
    assert coloured(shown, PALE_RIGHT) == ["a<", "\\x1b", "A<", "\\x1b"]


def test_local_empty_long_and_token_alignments():
    local = Aligner(mode="local").align("CCCCWKW", "GWKW")
    assert texts(parsed(local._repr_html_()), "div/div/div") == ["5", "WKW", "WKW", "2"]
    assert "nothing is aligned" in Alignment("A", "C", [], local=True)._repr_html_()
    assert "… 2,000 more columns" in Alignment.from_gapped("A" * 5000, "C" * 5000)._repr_html_()
    tokens = Alignment(["-", "東京"], ["to", "x", "y"], [(1, 2)])
    assert texts(parsed(tokens._repr_html_()), "div/div/div")[1:3] == ["- -  - 東京 ", "- to x y    "]


def test_an_alignment_against_its_reference():
    reference = Alignment("ABCD", "WXYZ", [(0, 0), (1, 1), (2, 2), (3, 3)], [True, False, True, False])
    found = Alignment("ABCD", "WXYZ", [(0, 0), (2, 1), (3, 3)])
    shown = parsed(aligned_rows(found, reference))
    assert (coloured(shown, PALE_RIGHT), coloured(shown, PALE_WRONG)) == (["A", "W"], ["C", "Y"])
    trusted, _ = alignment_paths(found, reference).series
    np.testing.assert_array_equal(trusted.x, [0, 1, np.nan, 2, 3, np.nan])
    assert_legible(alignment_paths(Alignment("", "A", []), Alignment("", "A", [])).drawing())


def test_a_matrix_in_a_notebook():
    tips = texts(parsed(Aligner("BLOSUM62").matrix._repr_svg_()), ".//title")
    assert tips[0] == "first sequence C, second sequence C: 9" and "first sequence W, second sequence Y: 2" in tips
    tips = texts(parsed(SubstitutionMatrix("< ", [[0, 1.5], [0, 0]])._repr_svg_()), ".//title")
    assert tips == ["first sequence <, second sequence ␣: 1.5"]
    small = parsed(SubstitutionMatrix("AB", [[0.0072, 0], [0, 0]])._repr_svg_())
    assert texts(small, ".//title") == ["first sequence A, second sequence A: 7.2 × 0.001"]
    assert {"7.2", "weight, in units of 0.001"} <= {*texts(small, "text")}


def test_a_tagging_in_a_notebook():
    tagging = Tagging(["New", "York", AWKWARD], ["B-LOC", "I-LOC", "O"], true=["B-LOC", "O", "B-<i>"])
    shown = parsed(tagging._repr_html_())
    columns = [["New", "LOC", "LOC"], ["York", "", ""], [AWKWARD_SHOWN, "<i>", ""]]
    assert [texts(column, "div") for column in shown][1:] == columns
    assert coloured(shown, PALE_WRONG) == ["York", AWKWARD_SHOWN]
    assert str(Tagging(["a", "b"], np.array([1, 2]))) == "a/1 b/2"
    assert text_of(parsed(Tagging(["a"], ["O"])._repr_html_())) == "a"
    assert text_of(parsed(Tagging([], [])._repr_html_())) == ""
    assert parsed(Tagging(["1", "שלום"], ["NUM", "X"])._repr_html_()).get("dir") == "rtl"


def test_a_document_in_a_notebook():
    document = Document("Ann <sings>")
    document.mark([(0, 3, "PER")])
    assert text_of(parsed(document._repr_html_())) == "AnnPER<sings>"


@pytest.mark.parametrize(
    ("tokens", "words"),
    [
        ([("a", "DT"), ["b", "NN"]], ["a", "b"]),
        ([{"word": "a"}, {"w=b": 1.0}], ["a", "w=b"]),
        ((["a", "b"], np.eye(2)), ["a", "b"]),
        (np.array(["a", "b"]), ["a", "b"]),
        (pd.Series(["a", "b"]), ["a", "b"]),
        (pd.DataFrame({"size": [1, 2], "word": ["a", "b"]}), ["a", "b"]),
        (np.eye(2), ["#1", "#2"]),
        (sparse.csr_array(np.eye(2)), ["#1", "#2"]),
        ([[], {}], ["#1", "#2"]),
    ],
)
def test_a_tagging_takes_any_sequence(tokens, words):
    assert Tagging(tokens, ["X", "Y"]).words == words


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("ab", ["X", "Y"]), "not one string"),
        ((["a", "b"], "XY"), "list of labels"),
        ((["a"], ["X"], ["X", "Y"]), "true has 2"),
        (([["a"]], [["X"]]), "one sequence"),
    ],
)
def test_a_bad_tagging_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Tagging(*arguments)


def test_a_long_tagging_keeps_the_words_around_its_mistakes():
    true, predicted = ["O"] * 5000, ["O"] * 4000 + ["B-X"] + ["O"] * 999
    words = texts(parsed(Tagging([f"w{k}" for k in range(5000)], predicted, true)._repr_html_()), "div")
    assert (words[1], words[8], words[-1], len(words)) == ("… 3,994 more …", "w4000X", "… 993 more …", 16)


@pytest.mark.parametrize("n", [1, 2, 13, 30, 105])
def test_confusions_are_legible(n):
    names = [f"class {'x' * (k % 40)} {k}" for k in range(n)]
    heatmap = confusion_map([(name, name) for name in names] * 3 + [(names[0], names[-1])])
    assert_legible(heatmap.drawing())
    assert sorted(heatmap.rows) == sorted(names)


def test_large_matrices_keep_what_matters_and_say_so():
    heatmap = confusion_map([(k, k) for k in range(1000)] + [(998, 999)])
    assert heatmap.rows[-2:] == [998, 999] and "120 most confused of 1,000" in heatmap.key
    assert heatmap.shades[-2, -2:] == pytest.approx([0.5**0.5, -(0.5**0.5)])
    values = np.zeros((300, 300))
    values[250, 299] = -2
    heatmap = Heatmap.of_weights("", range(300), range(300), ("a", "b"), values)
    assert heatmap.rows[-2:] == [250, 299] and heatmap.shades[-2, -1] == -1 and "64 heaviest of 300" in heatmap.key


def taxonomy_of(paths):
    hierarchy = Hierarchy.build(None, paths, "/")
    scorer = SimpleNamespace(matrix=np.ones((1, len(hierarchy.taxonomy))))
    return draw_weights(SimpleNamespace(hierarchy=hierarchy, scorer=scorer))


@pytest.mark.parametrize(
    ("paths", "n_nodes"),
    [
        (["a", "b"], 2),
        ([f"top {k % 85}/leaf {k}" for k in range(315)], 400),
        ([f"one/leaf {k}" for k in range(99)], 100),
        (["/".join(map(str, range(60))), "b"], 61),
    ],
)
def test_a_taxonomy_shows_every_node_legibly(paths, n_nodes):
    drawing = taxonomy_of(paths)
    assert_legible(drawing)
    assert len(labels(drawing)) == 2 * n_nodes + 1 and drawing.width <= 1080


def test_a_huge_taxonomy_keeps_its_top():
    names = [text.text for text in labels(taxonomy_of([f"t{k % 10}/{k}" for k in range(5000)]))]
    assert "4,210 nodes are not drawn" in names[0] and "t9 (+500)" in names


@pytest.mark.parametrize("ends", [(0, 0), (5, 5), (-3, -3), (0, 1e-9), (1097.2, 1097.9), (-4, 1e12), (0.1, 0.3)])
def test_an_axis_covers_its_values_with_distinct_ticks(ends):
    axis = Axis.linear("", *ends)
    assert -1e-9 <= axis.share(ends[0]) <= axis.share(ends[1]) <= 1 + 1e-9
    assert 2 <= len({text for _, text in axis.ticks}) == len(axis.ticks) <= 9


@pytest.mark.parametrize(
    "passes",
    [
        [],
        [(2.0, 2.0, 0.0, True)],
        [(0.0, 0.0, 0.0, True)],
        [(math.inf, 1.0, 1.0, False), (math.inf, 1e30, 1.0, True)],
        [(1e6 / k + 1, 1 - 1 / k, 1 / k, k % 7 == 0) for k in range(1, 1001)],
        [(1.0, 1 - 1e-16, 1e-16, True), (math.nan, 1.0, math.nan, False)],
    ],
)
@pytest.mark.parametrize("room", [None, (120, 90), (900, 210)])
def test_any_history_is_drawn_inside_its_axes(passes, room):
    names = ("primal", "dual", "gap", "certified")
    history = [{"pass": k, **dict(zip(names, row, strict=True))} for k, row in enumerate(passes, 1)]
    for curves in (objective_curves(history), gap_curves(history, {"tol": 0.01}), gap_curves(history, {"tol": 0})):
        assert_legible(curves.drawing(room))
        parsed(curves.drawing().svg())
        for series in curves.series:
            assert (np.abs(np.r_[curves.x.share(series.x), curves.y.share(series.y)] - 0.5) <= 0.5 + 1e-9).all()
