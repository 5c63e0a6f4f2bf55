"""Every reader, with a small clean file, behind one interface: a path in, plain values out."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from structmargin import TableFeatures, Template
from structmargin.errors import InputError, InputWarning
from structmargin.io.source import source
from structmargin.tables.formats.costs import read_costs
from structmargin.tables.formats.detection import detect_format
from structmargin.tables.formats.records import join_inputs, read_records
from structmargin.tables.formats.svmlight import read_svmlight_sequences
from structmargin.tables.table import Table, as_strings
from structmargin.tasks.alignment.formats.matrices import matrix_text, read_matrix
from structmargin.tasks.alignment.formats.pairs import read_pairs
from structmargin.tasks.grammar import formats as treebank
from structmargin.tasks.graph.formats.edge_files import EdgeFile, NodeNumbers
from structmargin.tasks.graph.formats.json_graphs import read_graphs
from structmargin.tasks.graph.inputs import Graphs
from structmargin.tasks.homology.formats import read_queries
from structmargin.tasks.sequence.formats.conll import read_conll
from structmargin.tasks.sequence.formats.conllu import read_conllu
from structmargin.tasks.sequence.formats.crfsuite import read_crfsuite
from structmargin.tasks.sequence.formats.spans import read_spans
from structmargin.tasks.taxonomy.formats.hierarchy_files import read_taxonomy


def plain(X):
    """A table as its columns, with None for a missing number; sparse rows as a dict for each."""
    if isinstance(X, Table):
        return {
            name: [
                cell.strip(" ") if isinstance(cell, str) else None if cell != cell else cell for cell in column.tolist()
            ]
            for name, column in zip(X.names, X.columns, strict=True)
        }
    pairs = zip(np.split(X.indices, X.indptr[1:-1]), np.split(X.values, X.indptr[1:-1]), strict=True)
    return [dict(zip(indices.tolist(), values.tolist(), strict=True)) for indices, values in pairs]


def records(path, reading=None, purpose="train", **options):
    """The inputs and the labels, which are None for `predict`."""
    reading = {} if reading is None else reading
    reading.update(options)
    chunks = list(read_records(path, reading, purpose))
    labels = None if purpose == "predict" else ["|".join(row) for chunk in chunks for row in chunk.labels]
    return plain(join_inputs([chunk.X for chunk in chunks])), labels


def _table(path):
    """Read as training does, make features, and read again as prediction does."""
    reading = {}
    chunks = list(read_records(path, reading))
    X = join_inputs([chunk.X for chunk in chunks])
    if isinstance(X, Table):
        assert all(len(as_strings(column)) == len(X) for column in X.columns)
        rows = TableFeatures()._fit_rows(X)
        assert np.isfinite(rows if isinstance(rows, np.ndarray) else rows.values).all()
    else:
        _check_rows(X)
    list(read_records(path, reading, "predict"))
    return plain(X), [chunk.labels.tolist() for chunk in chunks]


def _check_rows(rows):
    """What compiled code relies on."""
    assert rows.indptr[-1] == len(rows.indices) == len(rows.values)
    assert ((rows.indices >= 0) & (rows.indices < rows.n_features)).all() and np.isfinite(rows.values).all()


def tokens_of(chunk):
    return chunk.split(list(map(list, zip(*chunk.columns, strict=True))))


def sentences(path, read=read_conll):
    return [tokens for chunk in read(source(path)) for tokens in tokens_of(chunk)]


def _sequences(path):
    """By whichever reader of sequences the detection picks."""
    file = source(path)
    form = detect_format(file, ("conllu", "svmlight", "crfsuite", "conll"))
    if form == "crfsuite":
        return [(chunk.X, chunk.labels) for chunk in read_crfsuite(file)]
    if form == "svmlight":
        chunks = list(read_svmlight_sequences(file))
        for chunk in chunks:
            _check_rows(chunk.rows)
        return [(plain(chunk.rows), chunk.labels, chunk.offsets.tolist()) for chunk in chunks]
    return sentences(file, read_conllu if form == "conllu" else read_conll)


def _pairs(path):
    return [(pair.sequences, pair.reference.gapped, pair.names) for pair in read_pairs(path, {}, "train")]


def _queries(path):
    return [(query.sequence, query.candidates, query.label[0]) for query in read_queries(path, {}, "train")]


def _to_parse(path):
    file = source(path)
    return [tokens for _, tokens in treebank.read_sentences(file, treebank.detect_format(file, ["NN", "VBZ", "UH"]))]


def _template(path):
    template = Template(source(path).text(), source(path).name)
    return {kind: patterns._patterns for kind, patterns in template._patterns.items()}


def _graphs(path):
    items = list(read_graphs(source(path), {}, "train"))
    ends = Graphs([item.graph for item in items]).ends.tolist()
    return [(plain(item.graph.nodes), item.truth.labels) for item in items], ends


def _edges(path):
    ends, features = EdgeFile(source(path)).edges(NodeNumbers(["ann", "José", "7"]), {}, True)
    return ends.tolist(), None if features is None else features.tolist()


class Reader(NamedTuple):
    name: str  # of its sample file
    read: Callable
    text: str


READERS = [
    Reader(
        "table.csv",
        _table,
        'size,price,town,note,label\n1.5,"1,200",Zürich,"a ""fine"", long day",a\n-2,30,Köln,"two\nlines here",b\n'
        "3e2,,Köln,not much to say,a\n",
    ),
    Reader("semicolons.csv", _table, "Größen\n\nx;y;class\n1,5;1.200,5;a\n2,25;7 %;b\n3;(4);a\n"),
    Reader("texts.tsv", _table, 'a café we liked\tgood\n"too" loud in here\tbad\nnice and very quiet\tgood\n'),
    Reader("spaced.data", _table, '1 2.5 "é b"\n3 4 c\n5  6 c\n'),
    Reader("rows.svm", _table, "# café\n+1 1:0.5 3:-2e-1 # x\n-1 2:1 7:3\n1\n"),
    Reader(
        "rows.jsonl",
        _table,
        '{"a": 1, "b": {"c": [1, 2.5]}, "t": "café", "label": "x"}\n{"a": null, "t": "\\u00e9", "label": "y"}\n',
    ),
    Reader("array.json", _table, '[\n {"a": 1, "label": "é"},\n {"a": 2,\n  "label": "y"}\n]\n'),
    Reader("split.json", _table, '{"columns": ["a", "label"],\n "data": [[1, "é"], [2, "y"]]}\n'),
    Reader(
        "rows.arff",
        _table,
        "% note\n@relation r\n@attribute 'a b' numeric\n@attribute c {x,'é y'}\n@attribute s string\n"
        "@attribute class hierarchical 1,1/2,3\n@data\n1.5,x,'it\\'s',1@1/2\n?,'é y',b,3\n{0 2, 2 c, 3 1}\n",
    ),
    Reader("tags.conll", _sequences, "-DOCSTART- -X- O\n\nJosé NP B-PER\n# SYM O\n\n# id = 2\n: : O\nété NN O\n"),
    Reader("tabs.conll", _sequences, "São Paulo\tB-LOC\nis\tO\n\nbig\tO\n"),
    Reader(
        "tags.conllu",
        _sequences,
        "# text = du thé\n1-2\tdu\t_\t_\t_\t_\t_\t_\t_\t_\n1\tde\tde\tADP\t_\t_\t2\tcase\t_\t_\n"
        "2\tthé\tthé\tNOUN\t_\t_\t0\troot\t_\t_\n2.1\tx\t_\t_\t_\t_\t_\t_\t_\t_\n\n1\toui\toui\tX\t_\t_\t0\troot\t_\t_\n",
    ),
    Reader("tags.crfsuite", _sequences, "@weight:2\nB\tw=été\tlen:3\nI\tw=9\\:30\n\nO\tw=a\\\\\t__EOS__\n"),
    Reader("tags.dat", _sequences, "1 qid:1 1:1 4:0.5 # é\n2 qid:1 2:1\n1 qid:2 sid:3 3:1\n"),
    Reader("costs.csv", read_costs, "true,predicted,cost\né,b,2.5\nb,é,10\n"),
    Reader("matrix.csv", read_costs, ",é,b\né,0,2\nb,3,0\n"),
    Reader("family.fa", _pairs, ">é first\nMK.wL\nAC\n>q\nMKVw-\nAC\n>r\nM--wL\nA-\n"),
    Reader("family.aln", _pairs, "CLUSTAL W (1.8)\n\né  MK-W 3\nq  MKVW 4\n   ** *\n\né  AC\nq  A-\n"),
    Reader("family.sto", _pairs, "# STOCKHOLM 1.0\n#=GF ID x\né MK.W\nq MKVW\n//\n"),
    Reader("pairs.csv", _pairs, "a,b\ncaf-é,caffe\nab,a-\n"),
    Reader("matches.csv", _queries, "a,b,match,aligned_a,aligned_b\ncafé,cafe,1,café,cafe\ncafé,tea,0,,\n"),
    Reader("query.fa", _queries, ">é\nMK-W\n>h\nMKVW\n>d\nAAAC\n"),
    Reader("matrix.txt", lambda path: matrix_text(read_matrix(path)), "# gap_open = -3\n  A é\nA 2 -1\né -1 3\n"),
    Reader(
        "trees.mrg",
        lambda path: list(map(str, treebank.read_treebank(path))),
        "( (S (NP-SBJ (NN thé))\n  (VP (VBZ is) (-NONE- *)) (. .)) )\n(NP (N -LRB-))\n",
    ),
    Reader("tagged.txt", _to_parse, "thé/NN is/VBZ 1/2/CD\nyes/UH\n"),
    Reader("edges.tsv", read_taxonomy, "parent\tchild\nall\tcafé\nall\ttea\ntea\tgreen\n"),
    Reader("paths.txt", read_taxonomy, "men/shoes\nmen/béret\nwomen/shoes\n"),
    Reader("tree.json", read_taxonomy, '{"drink": ["café", {"tea": ["green"]}],\n "food": [1]}\n'),
    Reader(
        "spans.jsonl",
        lambda path: [(document.words, document.tags) for document in read_spans(path)],
        '{"text": "José in Rome", "label": [[0, 4, "PER"]]}\n'
        '{"text": "Rome", "spans": [{"start": 0, "end": 4, "label": "LOC", "text": "Rome"}]}\n',
    ),
    Reader(
        "graphs.jsonl",
        _graphs,
        '{"nodes": [[1, 2], [3, 4.5]], "edges": [[0, 1, 2]], "labels": ["é", null]}\n'
        '{"grid": [[[1, 2], [0, 1]]], "labels": [["a", "é"]]}\n',
    ),
    Reader(
        "links.json",
        _graphs,
        '{"nodes": [{"id": "é", "w": [1, 2], "label": 1}, {"id": 7, "w": [3]}],\n'
        ' "links": [{"source": "é", "target": 7, "weight": 2}]}\n',
    ),
    Reader("links.csv", _edges, "source,target,weight\nann,José,1.5\n7,ann,2\n"),
    Reader("terms.jsonl", _table, '{"w": [1, 20], "label": "é"}\n{"w": [3], "label": "y"}\n'),
    Reader("template", _template, "# é\nU00:%x[0,0]\nU01:%x[-1,0]/%x[1,1]\nB\nB1:%x[0,1]\n"),
]


def survives(read, path):
    """True for a result, False for a clear error. Anything else is raised."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", InputWarning)
        try:
            read(path)
        except InputError as error:
            assert len(str(error)) < 2000, "the message floods the terminal"
            return False
    return True
