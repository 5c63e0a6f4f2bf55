"""Reading the markup that the package writes, and small files for every task."""

import csv
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np

from structmargin.tasks.alignment.generator import alignment_examples, family_examples, homology_examples
from tests.cli.commands import run

# Markup, an entity, mathtext that does not parse, an escape, a change of direction, and a character that XML forbids.
AWKWARD = "<script>a</script>&lt;$\\x$'\x1b\u202e\uffff"
AWKWARD_SHOWN = "<script>a</script>&lt;$\\x$'\\x1b\\u202e\\uffff"

_HTML = "html head meta link title style body header nav main section article footer h1 h2 h3 p a b bdi small span div"
_LISTS, _SVG = "dl dt dd ul li table thead tbody tr th td", "svg rect polyline circle text"
_TAGS = set(f"{_HTML} {_LISTS} {_SVG}".split())


class _Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder, self.open = ElementTree.TreeBuilder(), []

    def handle_starttag(self, tag, attrs):
        assert tag in _TAGS
        for name, value in attrs:
            assert not name.startswith("on") and name != "src"
            assert name != "href" or value.startswith("#") or value == "data:,"
            if name in ("x", "y", "cx", "cy", "width", "height", "points", "style"):
                assert not re.search(r"\b(nan|inf)\b|url\(", value)
        self.builder.start(tag, dict(attrs))
        self.open.append(tag)
        if tag in ("meta", "link"):
            self.handle_endtag(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag
        self.builder.end(tag)

    def handle_data(self, data):
        self.builder.data(data)


def parsed(markup):
    """The element tree, once it is known to nest, to hold no raw control character and to fetch and run nothing."""
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e\uffff]|@import", markup)
    for picture in re.findall("<svg.*?</svg>", markup):
        ElementTree.fromstring(picture)
    reader = _Reader()
    reader.feed(markup)
    assert not reader.open
    return reader.builder.close()


def text_of(element):
    return "".join(element.itertext())


def texts(element, path):
    return [text_of(each) for each in element.iterfind(path)]


def report(*arguments):
    """The sections of a page, by title."""
    outcome = run("report", *arguments, "-o", "-", "--n-jobs", 1)
    assert outcome.status == 0, outcome.err
    return {section.findtext("h2"): section for section in parsed(outcome.out).iter("section")}


def tiles(section):
    return dict(zip(texts(section, ".//dt"), texts(section, ".//dd"), strict=True))


def write_table(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def _rows(path, seed, labels):
    random = np.random.default_rng(seed)
    drawn = random.integers(len(labels), size=60).tolist()
    rows = [(round(k + random.normal(), 3), f"{AWKWARD} word{random.integers(3)}", labels[k]) for k in drawn]
    return write_table(path.with_suffix(".csv"), ("size", "remark", "label"), rows)


def _sequences(path, seed):
    random = np.random.default_rng(seed)
    phrases = [f"{AWKWARD}\tB-<i>\nLee\tI-<i>\n", "York\tB-LOC\n", "York\tO\n", "sings\tO\n", "in\tO\nRome\tB-LOC\n"]
    sentences = ("".join(phrases[k] for k in random.integers(5, size=4)) for _ in range(30))
    path.with_suffix(".conll").write_text("\n".join(sentences), "utf-8")
    return path.with_suffix(".conll")


def _symbols(sequence):
    return sequence.translate(str.maketrans("ABC", "<&$"))


def _alignments(path, seed):
    _, y = alignment_examples(12, np.random.default_rng(seed))
    return write_table(path.with_suffix(".csv"), ("a", "b"), [map(_symbols, each.gapped) for each in y])


def _homologues(path, seed):
    X, y = homology_examples(8, np.random.default_rng(seed))
    rows = [
        (_symbols(native), _symbols(other), int(k == index))
        for (native, others), (index, _) in zip(X, y, strict=True)
        for k, other in enumerate(others)
    ]
    return write_table(path.with_suffix(".csv"), ("a", "b", "label"), rows)


def _families(path, seed):
    X, y = family_examples(4, np.random.default_rng(seed))
    rows = [(_symbols(x[:30]), f"{family} {AWKWARD}") for x, family in zip(X, y, strict=True)]
    return write_table(path.with_suffix(".csv"), ("sequence", "family"), rows)


def _trees(path, seed):
    phrase = "(PP (IN with) (<i> (NN $\\x$)))"
    shapes = [f"(VP (VB ate) (NP (NN {AWKWARD})) {phrase})", f"(VP (VB ate) (NP (NP (NN {AWKWARD})) {phrase}))"]
    trees = [f"(S (NP (NN Ann)) {shapes[k % 3 == seed]} (. .))" for k in range(9)] + ["(S (UH Oh) (XX my))"] * seed
    path.with_suffix(".mrg").write_text("\n".join(trees), "utf-8")
    return path.with_suffix(".mrg")


def _graphs(path, seed):
    random, ring, items = np.random.default_rng(seed), [[k, (k + 1) % 6] for k in range(6)], []
    for sides in random.integers(2, size=(8, 3)).repeat(2, axis=1):
        labels = [("plain", AWKWARD)[side] for side in sides]
        items.append({"nodes": (sides + random.normal(size=6)).tolist(), "edges": ring, "labels": labels})
    path.with_suffix(".jsonl").write_text("".join(json.dumps(item) + "\n" for item in items), "utf-8")
    return path.with_suffix(".jsonl")


# Each takes a path without a suffix, and 0 for training data or 1 for test data.
WRITERS = {
    "multiclass": lambda path, seed: _rows(path, seed, ["low", AWKWARD, "high"]),
    "taxonomy": lambda path, seed: _rows(path, seed, ["a/low", "a/<i>$", "b/high", "b/top"]),
    "multilabel": lambda path, seed: _rows(path, seed, ["low", "low|<i>$", "high|<i>$", "high"]),
    "sequence": _sequences,
    "alignment": _alignments,
    "homology": _homologues,
    "search": _families,
    "grammar": _trees,
    "graph": _graphs,
}
