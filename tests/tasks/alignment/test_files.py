import io
from itertools import combinations

import pytest
from Bio import AlignIO
from Bio.Align import substitution_matrices

from structmargin import Aligner, InputError, InputWarning, read_alignments, read_matrix
from structmargin.io.source import Source
from structmargin.tasks.alignment.formats.alignments import Row, write_group
from structmargin.tasks.alignment.formats.pairs import families, read_pairs

FAMILY = {"p": "MK-WLAC", "q": "MKVW-AC", "r": "M--WLA-"}
FASTA = "".join(f">{name}\n{row}\n" for name, row in FAMILY.items())
PAIRS = [("MK-WLAC", "MKVW-AC"), ("MKWLAC", "M-WLA-"), ("MKVW-AC", "M--WLA-")]


def rows(text, **options):
    return [alignment.gapped for alignment in read_alignments(Source.from_text(text), **options)[1]]


@pytest.mark.parametrize(
    "text",
    [
        FASTA,
        FASTA.lower(),
        FASTA.replace("-", ".").replace("\n", "\r\n"),
        "; a note\n\n>p first one\n 1 MK-W L\n 6 AC\n\n> q\nMKVW\n-AC\n>r\nM~~WLA~",
        "CLUSTAL W (1.83)\n\np  MK-W 3\nq  MKVW 4\nr  M--W 2\n   *  *\n\np\tLAC\nq\t-AC\nr\tLA-\n    *\n",
        "MUSCLE (3.8) multiple sequence alignment\n\np MK-WLAC\nq MKVW-AC\nr M--WLA-\n",
        "# STOCKHOLM 1.0\n#=GF ID x\np MK.W\n#=GR p SS HH.H\nq MKVW\nr M..W\n\np LAC\nq -AC\nr LA-\n//\n",
        "a,b\n" + "".join(f"{a},{b}\n" for a, b in PAIRS),
        "".join(f"{a}\t{b}\n" for a, b in PAIRS),
        "".join(f'{{"b": "{b}", "a": "{a}"}}\n' for a, b in PAIRS),
        "id;Aligned B;Aligned A\n" + "".join(f"7;{b};{a}\n" for a, b in PAIRS),
    ],
)
def test_every_format_gives_the_same_pairs(text):
    assert rows(text) == PAIRS


@pytest.mark.parametrize("format", ["fasta", "clustal", "stockholm"])
def test_biopython_reads_ours_and_we_read_its(format):
    long = {name: row * 20 for name, row in FAMILY.items()}
    text = write_group(map(Row, long, long.values()), format)
    peer = AlignIO.read(io.StringIO(text), format)
    assert {record.id: str(record.seq) for record in peer} == long
    assert rows(peer.__format__(format)) == [(a * 20, b * 20) for a, b in PAIRS]


def test_crlf_eats_no_residue():
    (pair,) = read_pairs(Source.from_text(">p\r\nACG\r\n>q\r\nTTA\r\n"), {}, "predict")
    assert (pair.sequences, pair.names) == (("ACG", "TTA"), ("p", "q"))


def test_case_marks_trust_in_biological_files_only():
    def trusted(text, **options):
        return read_alignments(Source.from_text(text), **options)[1][0].trusted.tolist()

    assert trusted(">a\nmKV.w\n>b\nmKvAw\n") == [False, True, False, False]
    assert trusted(">a\nmKV.w\n>b\nmKvAw\n", trust="all") == trusted("mKV-w,mKvAw\n") == [True] * 4
    with pytest.raises(InputError, match=r"line 1: record 'a' is all in lower case.*--trust all"):
        trusted(">a\nmk\n>b\nMK\n")
    with pytest.warns(InputWarning, match="line 3: pairs with no trusted column"):
        assert trusted(">a\nmK\n>b\nMk\n") == [False, False]


def test_pairings():
    text = "".join(f">{letter}\n{letter}\n" for letter in "ABCDEF")
    assert rows(text) == list(combinations("ABCDEF", 2))
    assert rows(text, pairing="consecutive") == [("A", "B"), ("C", "D"), ("E", "F")]
    assert rows(text, pairing="first") == [("A", other) for other in "BCDEF"]
    drawn = rows(text, max_pairs=14)
    assert len(set(drawn)) == 14
    assert set(drawn) < set(rows(text))


def test_tables_of_tokens_and_other_gaps():
    assert rows("the big cat\tthe _ cat\n", tokens=True, gap="_") == [(["the", "big", "cat"], ["the", None, "cat"])]
    (alignment,) = read_alignments(Source.from_text("x,y,z\n1,a-b,a_b\n"), columns="y,z", gap="_")[1]
    assert (alignment.a, alignment.b) == ("a-b", "ab")


def test_input_to_predict_on_loses_its_gaps():
    def sequences(text):
        return [pair.sequences for pair in read_pairs(Source.from_text(text), {}, "predict")]

    assert sequences("a-b,abc\nab,abc\n") == [("ab", "abc")] * 2
    with pytest.raises(InputError, match=r"line 1: the cells hold the gap '-', but are not aligned.*--gap"):
        sequences("a-b,abcd\n")
    with pytest.warns(InputWarning, match="line 3: a sequence is empty"):
        assert sequences(">a\nA-C\n>b\n") == [("AC", "")]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (">a\nACG\n>b\nAC\n", {}, "line 3: record 'b' has 2 columns and 'a' has 3"),
        (">a\nAC\n>b\nAC\n>c\nA\n>d\nC\n", {}, "line 5: .*--pairing consecutive"),
        (">a\nAC\n>b\nAC\n>c\nAC\n", {"pairing": "consecutive"}, "line 5: record 'c' has no other"),
        (">a\nAC\n", {}, "line 1: record 'a' has no other"),
        (">a\nAC\n>b\nA7\n", {}, "line 4: '7' in record 'b' is not a letter"),
        ("ACG\n>a\nAC\n", {"format": "fasta"}, "line 1: expected a FASTA record"),
        ("# STOCKHOLM 1.0\na AC\nb AC\n", {}, "no closing //"),
        ("CLUSTAL\n\na AC\nb AC\n\na AC\n", {}, "line 6: .*rows differ in number or in length"),
        ("CLUSTAL\n\na AC\nb AC\n\nb AG\na AG\n", {}, "line 6: .*out of order"),
        ("# STOCKHOLM 1.0\na AC\nb A\n//\n", {}, "line 4: .*different lengths"),
        ("ref,hyp\n" + "MKVLA,MK-LA\n" * 20, {}, "line 1: 'ref', 'hyp' have symbols .*--header or --no-header"),
        ('{"a": ["x"], "b": ["x"]}\n', {}, "line 1: .*--tokens"),
        ("CLUSTAL\n", {}, "there are no sequences"),
        ("ab,a-\nabc,a\n", {}, "line 2: the two rows have 3 and 1 columns"),
        ("x,y,z\nab,a-,1\n", {}, "line 1: expected columns for two sequences, and found 3"),
        ("x,y\nab,a-\n", {"columns": "x,w"}, "line 1: --columns: no column is called 'w'"),
        (FASTA, {"max_pairs": 0}, "max_pairs must be"),
    ],
)
def test_faults_are_named(text, options, message):
    with pytest.raises(InputError, match=message):
        rows(text, **options)


def test_families_follow_chains_of_shared_members():
    keys = families([("a", "b"), ("x", "y"), ("c", "d"), ("d", "b"), ("y", "y")])
    assert keys[0] == keys[2] == keys[3] != keys[1] == keys[4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("  A B\nA 1 0\n", "no row for 'B'"),
        ("  A B\nA 1 0\nB 1\n", "line 3: 1 scores, but the header has 2"),
        ("  A B\nA 1 x\nB 0 1\n", "line 2: 'x' is not a number"),
        ("  A\nA nan\n", "must be a finite number"),
        ("# mode = glocal\n  A\nA 1\n", "mode must be"),
    ],
)
def test_faults_in_matrices_are_named(text, message):
    with pytest.raises(InputError, match=message):
        read_matrix(Source.from_text(text))


def test_the_built_in_blosum62_is_biopythons():
    assert Aligner("BLOSUM62") == Aligner(substitution_matrices.load("BLOSUM62"))


def test_ncbis_matrix(data):
    aligner, built_in = read_matrix(data / "formats/blosum/BLOSUM62"), Aligner("BLOSUM62").matrix
    assert (len(aligner.matrix.symbols), aligner.gap_open, aligner.gap_extend) == (25, -11, -1)
    assert (aligner.matrix.values[:20, :20] == built_in.values[:20, :20]).all()


def test_accents_as_other_programs_write_them():
    assert rows("cafe\u0301-,caffe\n") == [("caf\u00e9-", "caffe")]
