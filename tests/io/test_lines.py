"""The formats with an example or a token on each line, and telling them apart."""

import pytest

from structmargin.characters import printable
from structmargin.errors import InputError, InputWarning, LimitError
from structmargin.io import sentences as sentences_module
from structmargin.io import source as source_module
from structmargin.io.output import csv_line
from structmargin.io.source import Source, source
from structmargin.tables.formats import svmlight
from structmargin.tables.formats.detection import detect_format
from structmargin.tables.formats.svmlight import read_svmlight_sequences
from structmargin.tasks.sequence.formats.conll import cell_texts, read_conll, write_conll
from structmargin.tasks.sequence.formats.conllu import read_conllu, write_conllu
from structmargin.tasks.sequence.formats.crfsuite import read_crfsuite
from tests.io.readers import READERS, records, sentences

text_of = Source.from_text
SAMPLES = {reader.name: reader.text for reader in READERS}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("#sale\tTAG\nroom\tN\n#\tSYM\n9\tNUM\n", [[["#sale", "TAG"], ["room", "N"], ["#", "SYM"], ["9", "NUM"]]]),
        ("a\tX\r\n\r\nb\tY\r\n", [[["a", "X"]], [["b", "Y"]]]),
        ("a\tX\n\nb\tY", [[["a", "X"]], [["b", "Y"]]]),
        ("note\tNN\n:\t:\n9:30\tCD\n", [[["note", "NN"], [":", ":"], ["9:30", "CD"]]]),
        ('" Q\n"a Q\n', [[['"', "Q"], ['"a', "Q"]]]),
        ("  a \t X \nb   Y\n", [[["a", "X"], ["b", "Y"]]]),
        ("New York\tL\nis\tO\n", [[["New York", "L"], ["is", "O"]]]),
        ("1\u00a0000 N\n\u3000 S\n\x85 P\n", [[["1\u00a0000", "N"], ["\u3000", "S"], ["\x85", "P"]]]),
        ("-DOCSTART- -X- O\n\n# sent_id = 1\na X\n-DOCSTART- O\nb Y\n", [[["a", "X"]], [["b", "Y"]]]),
    ],
)
def test_conll(text, found, save):
    assert sentences(save(text)) == found


def test_conll_is_written_with_its_asides():
    [chunk] = read_conll(text_of("-DOCSTART- O\n\n# id = 1\na X\nb Y\n\nc X\n"))
    assert write_conll(chunk, {"prediction": list("123")}) == "-DOCSTART- O O\n\n# id = 1\na X 1\nb Y 2\n\nc X 3\n\n"
    assert [chunk.place(0, 1), chunk.place(1)] == ["text, line 5", "text, line 7"]
    with pytest.raises(InputError, match="cannot be written"):
        cell_texts(["a", "b\n", "c"])


def test_conllu_keeps_what_is_not_a_word():
    text = SAMPLES["tags.conllu"]
    [chunk] = read_conllu(text_of(text))
    assert chunk.split(chunk.columns[1]) == [["de", "thé"], ["oui"]]
    assert write_conllu(chunk, "UPOS", ["ADP", "VERB", "X"]) == text.replace("NOUN", "VERB") + "\n"


def test_crfsuite():
    [items] = read_crfsuite(text_of("@weight:2\nB\ta b\tn:-3\tn:1\tt=9\\:30\te:\n\\:\turl=http://x\ta\\b\\\\\n\nO\n"))
    assert items.X == [[{"a b": 1, "n": -2, "t=9:30": 1, "e": 1}, ["url=http://x", "a\\b\\"]], [[]]]
    assert (items.labels, items.weights.tolist()) == ([["B", ":"], ["O"]], [2, 1])


@pytest.mark.parametrize(
    ("text", "rows", "labels"),
    [
        ("# note\n+1 3:2 1:.5 # 9:9\n\n-1.0\n", [{2: 2, 0: 0.5}, {}], ["1", "-1"]),
        ("cat\t0:1\t2:1e-2\ndog qid:3 1:1\n", [{0: 1, 2: 0.01}, {1: 1}], ["cat", "dog"]),
        ("-7 1:1\n40 2:1\n900 3:1\n", [{0: 1}, {1: 1}, {2: 1}], ["-7", "40", "900"]),
    ],
)
def test_svmlight(text, rows, labels, save):
    assert records(save(text)) == (rows, labels)


def test_svmlight_keeps_the_base_of_training(save):
    records(save("1 0:1\n"), reading := {})
    assert records(save("2:1\n"), reading, "predict")[0] == [{2: 1}]
    records(save("1 1:1\n"), reading := {})
    with pytest.raises(InputError, match="line 2: index 0, but indices count from 1"):
        records(save("1 1:1\n1 0:1\n"), reading, "predict")


def test_a_huge_index_is_refused(save):
    with pytest.raises(LimitError, match=r"data.txt, line 2, in '99999999999999999999:1'.*MAX_FEATURE_INDEX"):
        records(save("1 1:1\n1 3:1 99999999999999999999:1\n"))


def test_svmlight_says_what_it_does_not_use():
    with pytest.warns(InputWarning, match="line 1: cost: is ignored"):
        list(read_svmlight_sequences(text_of("1 qid:1 cost:2 1:1\n")))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2 qid:1 1:1\n", "line 1: .*several labels"),
        ("1 qid:1\n1 qid:2\n1 qid:1\n", "line 3: this qid was used before"),
    ],
)
def test_svmlight_sequences_that_have_two_readings(text, cause):
    with pytest.raises(InputError, match=cause):
        list(read_svmlight_sequences(text_of(text)))


UD = "{}\ta\t_\tX\t_\t_\t0\troot\t_\t_\n"


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_conll, "a X\nb Y\nc\n", "line 3: 'c' has 1 column, but the other lines have 2"),
        (read_conll, "\n \n", "the file is empty"),
        (read_conllu, UD.format(1) * 2, "line 2: word 2 .* is a blank line missing"),
        (read_conllu, UD.format(1) + "2\tb\n", "line 2: .* has 2 filled columns"),
        (read_crfsuite, "A\tx\nB\tlen:nan\n", "line 2: the weight of 'len' is nan"),
        (read_crfsuite, "A\tx:1e308\tx:1e308\n", "line 1: the weight of 'x' is inf"),
        (read_crfsuite, "@weight:-1\nA\tx\n", "line 1: a sequence's weight"),
        (read_crfsuite, "A x y\n", "line 1: .* has spaces but no tabs"),
        (read_svmlight_sequences, "1 qid:1 1:1\n1 2:1\n", "line 2: no qid"),
        (records, "1 1:1\n1 2:nan\n", "line 2: feature 2 is 'nan'"),
        (records, "1 1:1\n1 2:1e999\n", "line 2: feature 2 is '1e999'"),
        (records, "1 1:1\n1 2:ınf\n", "line 2: '2:ınf' is not an index:value pair"),
        (records, "1 1:1\n1 2:0,5\n", "line 2: '2:0,5' is not an index:value pair"),
        (records, "1 1:1\n1 2:1 3\n", "line 2: '3' is not an index:value pair"),
        (records, "1 1:1\n1 -2:1\n", "line 2: the index in '-2:1'"),
        (records, "1 1:1\n1 2.5:1\n", "line 2: the index in '2.5:1'"),
        (records, "1 1:1\n1 2:1 1:1 2:1\n", "line 2: index 2 is given twice"),
        (records, "1 1:1\nnan 2:1\n", "line 2: the label is nan"),
        (records, "1 1:1\n2:1\n", "line 2: the label is missing"),
    ],
)
def test_faults_name_the_line_and_the_cause(read, text, cause):
    with pytest.raises(InputError, match=f"text[,:] {cause}"):
        list(read(text_of(text)))


def test_chunks_end_between_sequences(save, monkeypatch):
    monkeypatch.setattr(source_module, "_CHUNK", 7)
    monkeypatch.setattr(sentences_module, "_CHUNK", 20)
    monkeypatch.setattr(svmlight, "_CHUNK_CELLS", 12)
    lengths = [1, 9, 2, 2, 1, 6]
    for read, line, gap in ((read_conll, "w{} X\n", "\n"), (read_svmlight_sequences, "1 qid:{} 1:1\n", "")):
        chunks = list(read(source(save(gap.join(line.format(at + 1) * n for at, n in enumerate(lengths))))))
        assert len(chunks) > 2
        assert [n for chunk in chunks for n in chunk.offsets[1:] - chunk.offsets[:-1]] == lengths
        assert chunks[-1].place(len(chunks[-1]) - 1, 5).endswith(f"line {21 + 5 * len(gap)}")


@pytest.mark.parametrize(
    ("text", "name", "found"),
    [
        (SAMPLES["rows.arff"], "a.csv", "arff"),
        (SAMPLES["rows.jsonl"], "a.txt", "jsonl"),
        (SAMPLES["tags.conllu"], "a.conll", "conllu"),
        (SAMPLES["tags.dat"], "a.txt", "svmlight"),
        (SAMPLES["tags.crfsuite"], "a.txt", "crfsuite"),
        ("1\n1 1:1", "a.txt", "svmlight"),
        ("9:30 CD\n: :\n1:0 CD\n", "a.txt", "conll"),
        ("[ X\n{ Y\n", "a.txt", "conll"),
        ("a\tCase=Nom\tX\nb\tCase=Acc\tY\n", "a.txt", "conll"),
        ("1\t9:30\n2\t10:45\n", "A.TSV.gz", "table"),
    ],
)
def test_detection(text, name, found):
    candidates = ("arff", "jsonl", "conllu", "svmlight", "crfsuite", "table", "conll")
    assert detect_format(text_of(text, name), candidates) == found
    assert detect_format(text_of(text, name), candidates, "libsvm") == "svmlight"
    with pytest.raises(InputError, match="'fasta' does not fit here; choose from arff"):
        detect_format(text_of(text, name), candidates, "fasta")


def test_text_stays_text():
    assert printable("a\x1b[2J\u202eb\x9b é") == "a\\x1b[2J\\u202eb\\x9b é"
    cells = ["=1+1", "@a", "+a", "-a", "\t=1", -3, "+1", "-", 'a,"b"']
    assert csv_line(cells) == '\'=1+1,\'@a,\'+a,\'-a,"\'\t=1",-3,+1,-,"a,""b"""\n'


@pytest.mark.parametrize(
    ("path", "read", "counts"),
    [
        ("conll2000/test.txt.gz", read_conll, (2012, 47_377)),
        ("formats/crfpp/seg/train.data", read_conll, (36, None)),
        ("ud-en-partut/en_partut-ud-dev.conllu.gz", read_conllu, (156, 2722)),
        ("formats/crfsuite/train_small.txt", read_crfsuite, (35, 945)),
        ("formats/svm-hmm/declaration_of_independence.dat", read_svmlight_sequences, (36, 1486)),
    ],
)
def test_public_files(path, read, counts, data):
    file = source(data / path)
    assert detect_format(file, ("conllu", "svmlight", "crfsuite", "conll")) == read.__name__.split("_")[1]
    chunks = list(read(file))
    assert sum(map(len, chunks)) == counts[0]
    assert counts[1] in (None, sum(len(chunk.place.lines) for chunk in chunks))
