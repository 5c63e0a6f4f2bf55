"""Searching a database gives what aligning every pair would."""

import gzip
import math
import tracemalloc

import numpy as np
import pytest

from structmargin import Aligner, Alignment, HomologySVM, InputError, InputWarning, LimitError, SubstitutionMatrix
from structmargin.io import source
from structmargin.tasks.homology import database
from structmargin.tasks.homology.database import LengthTerm, Ranker, laid_out, search
from structmargin.tasks.homology.hits import Hit
from structmargin.tasks.homology.records import given_records
from tests.cli.commands import run


def ranker_of(aligner, length_weight=0.0, **more):
    alphabet = aligner.matrix._alphabet
    return Ranker(alphabet, aligner._scores(alphabet), LengthTerm(length_weight), **more)


def words(random, count, longest, letters="ACGT", shortest=0):
    return ["".join(random.choice(list(letters), random.integers(shortest, longest + 1))) for _ in range(count)]


BLOSUM = ranker_of(Aligner("BLOSUM62", gap_open=-12, gap_extend=-1, mode="local"))
AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"


@pytest.mark.parametrize("seed", range(12))
def test_the_hits_are_those_of_aligning_everything(seed, monkeypatch):
    """With scores of either sign and any size, sums that saturate, ties, and a database in many pieces."""
    random = np.random.default_rng(seed)
    scale = 10.0 ** random.integers(-4, 5)
    matrix = SubstitutionMatrix("ACGT", scale * (random.normal(size=(4, 4)) - 1 + 2 * np.eye(4)))
    opening, extension = scale * (random.normal(size=2) - [1.5, 0.7])
    aligner, weight = Aligner(matrix, gap_open=opening, gap_extend=extension, mode="local"), -scale * (seed % 3)
    queries = [*words(random, 8, 30), *words(random, 1, 200, shortest=200)]
    subjects = [*words(random, 40, 45), *queries] * 2
    expected = []
    for query in queries:
        found = aligner.align_pairs([(query, subject) for subject in subjects])
        rows = [(one.score + weight * math.log(len(one.b)), k, one) for k, one in enumerate(found) if one.score > 0]
        expected.append([(pytest.approx(s), k, one) for s, k, one in sorted(rows, key=lambda row: -row[0])[:5]])
    whole = search(ranker_of(aligner, weight), queries, subjects, 5, math.inf)
    assert [[(hit.score, hit.index, hit.alignment) for hit in hits] for hits in whole] == expected

    monkeypatch.setattr(database, "_CHUNK", 2500)
    monkeypatch.setattr(database, "_CELLS_PER_CALL", 5000)
    for n_jobs in (2, 3):  # which share the queries, and the database
        assert search(ranker_of(aligner, weight, n_jobs=n_jobs), queries, iter(subjects), 5, math.inf) == whole


def test_bounds_are_close_above_the_scores():
    proteins = laid_out([BLOSUM.alphabet.encode([x]) for x in words(np.random.default_rng(0), 50, 90, AMINO_ACIDS)])
    query, subjects = proteins.codes[-70:][::-1].copy(), np.arange(50)
    excess = BLOSUM.bounds(query, proteins, subjects) - BLOSUM.exact(query, proteins, subjects)[0]
    assert excess.min() > 0 and excess.max() < 1


def test_evalues_count_the_chance_hits():
    random = np.random.default_rng(0)
    queries, subjects = words(random, 150, 60, AMINO_ACIDS, 30), words(random, 300, 150, AMINO_ACIDS, 20)
    evalues = np.array([hit.evalue for hits in search(BLOSUM, queries, subjects, 16, 5.0) for hit in hits])
    assert evalues.max() <= 5
    for most in (0.3, 1, 5):
        assert 0.6 < (evalues <= most).sum() / len(queries) / most < 1.5
    ((hit,),) = search(BLOSUM, queries[:1], [*subjects, queries[0]], 5, 1e-6)
    residues = sum(map(len, subjects)) + len(queries[0])
    assert hit.index == 300 and math.log2(len(queries[0]) * residues / hit.evalue) == pytest.approx(hit.bits)


def test_a_hit_has_the_columns_of_blast():
    alignment = Alignment("WWMKVLAG", "MRAAVG", [(2, 0), (3, 1), (4, 4), (7, 5)], local=True)
    hit = Hit("q", "a\tb", 0, 9.0, 1.234e-20, 80.26, alignment)
    assert str(hit).split("\t") == ["q", "a b", "37.500", "8", "1", "2", "3", "8", "1", "6", "1.23e-20", "80.3"]


def test_a_compressed_file_is_streamed_with_its_lines_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_CHUNK", 7)
    text = "; a comment\r\n>one first\r\nMKV-\r\nlaw\r\n\r\n  >two\r\n>three\r\n" + "1 ACDEFGHIK\r\n" * 9
    (path := tmp_path / "a.fa.gz").write_bytes(gzip.compress(text.encode()))
    with pytest.warns(InputWarning, match="empty sequences"):
        records = [(name, x, place.split()[-1]) for name, x, place, *_ in given_records(path, "it", {})]
    assert records == [("one", "MKVLAW", "2"), ("two", "", "6"), ("three", "ACDEFGHIK" * 9, "7")]
    path.write_text(">a\nMKV\n>b\nMK\nV%\n")
    with pytest.raises(InputError, match="line 5: '%' in record 'b'"):
        search(BLOSUM, ["MKV"], path, 1, 10)
    path.write_text(">a\nMKV\n>b\n" + "MKVL\n" * 10)
    monkeypatch.setenv("STRUCTMARGIN_MAX_SEQUENCE_LENGTH", "30")
    with pytest.raises(LimitError, match="line 3"):
        search(BLOSUM, ["MKV"], path, 1, 10)


def test_memory_does_not_grow_with_the_database(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_CHUNK", 50_000)
    monkeypatch.setattr(source, "_CHUNK", 20_000)
    text = "".join(f">s\n{x}\n" for x in words(np.random.default_rng(0), 600, 200, AMINO_ACIDS, 100))
    peaks = []
    for times in (1, 2, 8):
        (tmp_path / "a.fa").write_text(text * times)
        tracemalloc.start()
        search(BLOSUM, ["MKVLAW"], tmp_path / "a.fa", 3, 10)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("MKVLA", ["MKV"], 1, 10), "give the queries as a list"),
        ((["MKV"], [], 1, 10), "no sequences"),
        ((["MKV"], 5, 1, 10), "the database must be a path"),
        ((["MKV"], ["MKV"], 0, 10), "k must be"),
        ((["MKV"], ["MKV"], 1, math.nan), "max_evalue"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        search(BLOSUM, *arguments)


def test_an_unknown_symbol_warns_once_or_is_an_error():
    with pytest.warns(InputWarning, match="'O', 'U'") as caught:
        search(BLOSUM, ["MKVU"], ["MKV", "OMK"], 1, 10)
    assert len(caught) == 1
    strict = Ranker(BLOSUM.alphabet, BLOSUM.scores, unknown="error")
    with pytest.raises(InputError, match=r"sequence 2 of the database: .* 'O'"):
        search(strict, ["MKV"], ["MKV", "OMK"], 1, 10)


def test_a_homology_model_searches_a_list_of_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = [("carl", ["earl", "karl"]), ("ann-marie", ["ann marie", "lena"]), ("catherine", ["caroline", "katherine"])]
    model, names = HomologySVM().fit(X, [1, 0, 1]), ["lara", "ann marie", "klara"]
    model.save("m")
    (hits,) = model.search(["clara"], names)
    assert [hit.score for hit in hits] == sorted(model.decision_function([("clara", names)])[0], reverse=True)
    (tmp_path / "names.csv").write_text("id,sequence\n" + "".join(f"n{k},{name}\n" for k, name in enumerate(names)))
    (tmp_path / "new.csv").write_text("id,sequence\nq,clara\nr,ann-marie\n")
    rows = [
        line.split("\t")
        for line in run("predict", "m", "new.csv", "--database", "names.csv", "--k-best", 1).out.splitlines()
    ]
    assert [(row[0], row[1], row[9]) for row in rows] == [("q", "n2", "5"), ("r", "n1", "9")]
