"""Writing and then reading is the identity, for random awkward content."""

import csv
import io
import random

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from structmargin.engine.scoring.rows import SparseRows
from structmargin.io.jsonl import json_lines
from structmargin.io.sentences import Sentences
from structmargin.io.source import Source
from structmargin.tables.formats.arff import arff_grids
from structmargin.tables.formats.delimited import read_rows
from structmargin.tables.formats.svmlight import read_svmlight_sequences
from structmargin.tables.table import Table, objects
from structmargin.tasks.alignment.aligner import Aligner
from structmargin.tasks.alignment.formats import alignments
from structmargin.tasks.alignment.formats.matrices import matrix_text, read_matrix
from structmargin.tasks.alignment.matrix import SubstitutionMatrix
from structmargin.tasks.grammar.formats import read_treebank, write_trees
from structmargin.tasks.sequence.formats.conll import read_conll, write_conll
from structmargin.tasks.sequence.formats.conllu import COLUMNS, read_conllu, write_conllu
from structmargin.tasks.sequence.formats.crfsuite import read_crfsuite
from structmargin.tasks.sequence.formats.spans import Document, read_spans, write_spans
from tests.io.readers import records, tokens_of
from tests.io.saving import workbook
from tests.tables.table_writers import write_arff, write_json_lines, write_rows, write_svmlight

text_of = Source.from_text
SIGNS = "aZ7é漢😀#:\\\"',;%{}[]=?@/-."


class Draw(random.Random):
    def word(self, more=""):
        """No space starts or ends it, unless it has nothing else."""
        return "".join(self.choices(SIGNS + more * 3, k=self.randint(1, 6))).strip() or "x"

    def number(self):
        return self.choice([float(self.randint(-9, 9)), self.gauss(0, 1), round(self.gauss(0, 9), 3), 1e-300, 2e200])

    def some(self, make, most=4):
        return [make() for _ in range(self.randint(1, most))]


@pytest.fixture
def draws():
    return map(Draw, range(120))


def flattened(found):
    offsets = np.cumsum([0, *map(len, found)])
    columns = zip(*(token for sentence in found for token in sentence), strict=True)
    return Sentences(list(map(list, columns)), offsets, None)


def test_conll(draws):
    for draw in draws:
        width, more = draw.randint(2, 4), draw.choice(["", " "])
        found = [[[draw.word(more) for _ in range(width)] for _ in range(n)] for n in draw.choices([1, 2, 5], k=3)]
        written = flattened(found)
        written.separator = draw.choice(" \t")
        [chunk] = read_conll(text_of(write_conll(written, {})))
        assert tokens_of(chunk) == found


def test_conllu(draws):
    for draw in draws:
        found = [
            [[str(at + 1), *(draw.word(" ") for _ in range(9))] for at in range(n)] for n in draw.choices([1, 3], k=3)
        ]
        written = flattened(found)
        written.names = COLUMNS
        [chunk] = read_conllu(text_of(write_conllu(written, "ID", written.columns[0])))
        assert tokens_of(chunk) == found


def write_crfsuite(X, labels, weights):
    def escaped(name):
        return name.replace("\\", "\\\\").replace(":", "\\:")

    def line(token, tag):
        is_weighted = isinstance(token, dict)
        fields = [f"{escaped(name)}:{token[name]!r}" if is_weighted else escaped(name) for name in token]
        return "\t".join([escaped(tag), *fields]) + "\n"

    sequences = zip(X, labels, weights, strict=True)
    return "".join(f"@weight:{weight!r}\n{''.join(map(line, x, y))}\n" for x, y, weight in sequences)


def test_crfsuite(draws):
    def token(draw):
        names = draw.some(lambda: draw.word(" "))
        return draw.choice([names, {name: draw.number() for name in names}])

    for draw in draws:
        X = [[token(draw) for _ in range(n)] for n in draw.choices([1, 2, 3], k=3)]
        labels, weights = [[draw.word() for _ in tokens] for tokens in X], [abs(draw.number()) for _ in X]
        [items] = read_crfsuite(text_of(write_crfsuite(X, labels, weights)))
        assert (items.X, items.labels, items.weights.tolist()) == (X, labels, weights)


def test_svmlight(draws):
    for draw in draws:
        dense = np.array([[draw.number() * (draw.random() < 0.4) for _ in range(5)] + [at % 2] for at in range(6)])
        labels, offsets, zero_based = (
            draw.choices(["-1", "0", "2.5"], k=6),
            [0, draw.randint(1, 5), 6],
            draw.random() < 0.5,
        )
        text = write_svmlight(SparseRows.from_scipy(sparse.csr_array(dense)), labels, offsets, zero_based)
        [chunk] = read_svmlight_sequences(text_of(text), zero_based)
        assert (chunk.labels, chunk.offsets.tolist()) == (labels, offsets)
        assert np.array_equal(chunk.rows.to_scipy().toarray(), dense)
        assert np.array_equal(load_svmlight_file(io.BytesIO(text.encode()), zero_based=zero_based)[0].toarray(), dense)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_delimited(delimiter, draws):
    for draw in draws:
        # In TSV, a cell of several lines that each have a row's tabs is taken for rows.
        more = draw.choice([" \n", " \t"]) if delimiter == "\t" else " \n\t"
        rows = [["a", "b", "c"]] + [[draw.word(more) for _ in range(3)] for _ in range(4)]
        text = write_rows(rows, delimiter, guard=False)
        assert list(csv.reader(io.StringIO(text), delimiter=delimiter)) == rows
        for given in (delimiter, None):
            assert [cells for _, cells in read_rows(text_of(text), given)] == rows


def test_numbers_in_tables(draws, save):
    for draw in draws:
        numbers = [0.5, *draw.some(draw.number, 9)]
        text = write_rows([["x", "label"], *([number, "a"] for number in numbers)], ";")
        assert records(text_of(text))[0] == records(text_of(text.replace(".", ",")))[0] == {"x": numbers}


def test_xlsx(save):
    draw = Draw(0)
    columns = {"x": [round(draw.gauss(0, 9), 3) for _ in range(200)], "t": ["w" + draw.word(" \n") for _ in range(200)]}
    rows = [["x", "t", "label"], *([*row, "a"] for row in zip(*columns.values(), strict=True))]
    assert records(save(workbook(Data=rows))) == (columns, ["a"] * 200)


def test_arff(draws):
    for draw in draws:
        names = [f"{at}{draw.word(' ')}" for at in range(3)]
        numbers, (texts, values) = (
            [draw.number() for _ in range(4)],
            ([draw.word(" \n") for _ in range(4)] for _ in "tv"),
        )
        table = Table(names, [np.array(numbers), objects(texts), objects(values)], {names[2]: "category"})
        [grid] = arff_grids(text_of(write_arff(table, draw.word())))
        assert (grid.names, grid.kinds) == (names, {0: "number", 2: "category"})
        assert [list(map(float, grid.columns[0])), *map(list, grid.columns[1:])] == [numbers, texts, values]


def test_json_lines(draws):
    for draw in draws:
        values = [
            {draw.word(): [draw.number(), {"t": draw.word("\n\r\u2028")}, None]} for _ in range(draw.randint(1, 3))
        ]
        assert list(json_lines(text_of(write_json_lines(values)))) == list(enumerate(values, 1))


def test_spans(draws):
    for draw in draws:
        document = Document(" ".join(draw.word("\n\x1b") for _ in range(4)))
        tags = [draw.choice(["O", "B-a", "B-b-c"]) for _ in document.words]
        [read] = read_spans(text_of(write_spans([{"text": document.text, "spans": document.entities(tags, True)}])))
        assert (read.text, read.tags) == (document.text, tags)


@pytest.mark.parametrize("format", alignments.FORMATS)
def test_alignments(format, draws):
    for draw in draws:
        width = draw.choice([1, 59, 60, 61, 130])
        rows = [(f"s{at}{draw.word()}", "".join(draw.choices("ACwy-.", k=width - 1)) + "K") for at in range(3)]
        file = text_of(alignments.write_group([alignments.Row(*row) for row in rows], format))
        [group] = alignments.read_groups(file, alignments.format_of(file))
        dashed = [(name, text.replace(".", "-")) for name, text in rows]
        assert [row[:2] for row in group] == (dashed if format == "stockholm" else rows)


def test_matrices(draws):
    for draw in draws:
        symbols = draw.sample("ACD*#é7", 3)
        values = [[draw.gauss(0, 3) for _ in symbols] for _ in symbols]
        read = read_matrix(text_of(matrix_text(Aligner(SubstitutionMatrix(symbols, values), gap_open=-2.5))))
        order = [list(read.matrix.symbols).index(symbol) for symbol in symbols]
        assert (read.matrix.values[order][:, order].tolist(), read.gap_open) == (values, -2.5)


def test_trees(draws):
    def tree(draw, depth):
        inside = " ".join(draw.some(lambda: tree(draw, draw.randrange(depth)), 3)) if depth else draw.word()
        return f"({draw.choice(['NP', 'S-TPC', ',', '#'])} {inside})"

    for draw in draws:
        text = "".join(tree(draw, depth) + "\n" for depth in (0, 1, 4))
        assert write_trees(read_treebank(text_of(text))) == text
