"""From users' files of families to a table of hits."""

import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from Bio import SearchIO

from structmargin import InputError, InputWarning, load, read_families
from structmargin.tasks.alignment.generator import family_examples
from tests.cli.commands import run

X, y = family_examples(5, np.random.default_rng(0))
SMALL = ["MKVLA", "MRLA", "CCYF", "CWYF"], ["one", "one", "two", "two"]
STOCKHOLM = "# STOCKHOLM 1.0\n#=GF ID one\na MKVLA\nb MR.la\n//\n# STOCKHOLM 1.0\n#=GF ID two\nc CCYF\nd CWYF\n//\n"


def fasta(numbers):
    return "".join(f">s{k} a description\n{X[k]}\n" for k in numbers)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("families").mkdir()


@pytest.fixture
def trained():
    for start in range(0, len(X), 4):
        Path(f"families/{y[start]}.fa").write_text(fasta(range(start, start + 4)))
    Path("queries.fa").write_text(fasta([0, 9]))
    Path("all.fa.gz").write_bytes(gzip.compress(fasta(range(len(X))).encode()))
    assert run("train", "search", "families", "-o", "m", "--json").json["n_examples"] == len(X)
    return load("m")


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"one.fa": ">a\nMKVLA\n>b\nMR-la\n", "two.afa": ">c\nCCYF\n>d\nCW\nYF\n"}, {}),
        ({"pfam.sto": STOCKHOLM}, {}),
        ({"one.aln": "CLUSTAL W\n\n\na MKVLA\nb MR-LA\n", "two.a3m": ">c\nCCYF\n>d\nCwYF-\n"}, {}),
        ({"a.csv": "Family;id;Sequence\none;1;MKVLA\none;2;MR-LA\n;;\ntwo;3;CCYF\ntwo ;4; CW YF\n"}, {}),
        ({"a.tsv": "id\tseq\tProtein families\n1\tMKVLA\tone\n2\tMRLA\tone\n3\tCCYF\ttwo\n4\tCWYF\ttwo\n"}, {}),
        ({"a.csv": "one,MKVLA\none,MRLA\ntwo,CCYF\ntwo,CWYF\n"}, {"columns": "2,1"}),
        ({"a.csv": "k,x\none,MKVLA\none,MRLA\ntwo,CCYF\ntwo,CWYF\n"}, {"columns": "x,k"}),
        (
            {"a.jsonl": pd.DataFrame({"sequence": SMALL[0], "family": SMALL[1]}).to_json(orient="records", lines=True)},
            {},
        ),
    ],
)
def test_every_form_gives_the_same_families(files, options):
    for name, text in files.items():
        Path("families", name).write_text(text)
    assert read_families("families", **options) == SMALL


def test_files_that_differ_only_in_their_endings_are_different_families():
    for name in ("kinase.A", "kinase.B", "kinase.C.fasta.gz"):
        Path("families", name).write_bytes(gzip.compress(b">a\nMKV\n"))
    assert read_families("families")[1] == ["kinase.A", "kinase.B", "kinase.C"]


def test_an_unclear_table_names_the_option():
    for header in ("", "organism,sequence\n"):
        Path("a.csv").write_text(f"{header}one,MKVLA\none,MRLA\n")
        with pytest.raises(InputError, match=r"line 1: .* --columns 1,2"):
            read_families("a.csv")
    Path("a.csv").write_text("family,sequence\none,MKVLA\n,MRLA\n")
    with pytest.warns(InputWarning, match="line 3: rows that lack"):
        assert read_families("a.csv") == (["MKVLA"], ["one"])


def test_one_fasta_file_is_one_family():
    Path("a.fa").write_text(fasta(range(8)))
    assert "Give a file for each family" in run("train", "search", "a.fa", "-o", "m").err


def test_biopython_reads_the_hits_as_blasts(trained):
    command = ("predict", "m", "queries.fa", "--database", "all.fa.gz", "--k-best", 3)
    text, expected = run(*command).out, trained.search("queries.fa", "all.fa.gz", k=3)
    assert text == run(*command, "--n-jobs", 1).out == "".join(f"{hit}\n" for hits in expected for hit in hits)
    results = list(SearchIO.parse(io.StringIO(text), "blast-tab"))
    assert [(result.id, result[0].id, result[0][0].ident_pct) for result in results] == [
        ("s0", "s0", 100),
        ("s9", "s9", 100),
    ]
    second = results[1][1][0]
    assert (second.query_range, second.hit_range) == expected[1][1].alignment.coordinates
    assert run(*command, "--json").json["predictions"][0]["score"] == pytest.approx(expected[0][0].score)
    for _ in range(2):  # hits may replace earlier hits
        assert run(*command, "-o", "hits.csv").status == run(*command, "-o", "hits.tsv").status == 0
    assert pd.read_csv("hits.csv")["sseqid"].tolist() == [hit.subject for hits in expected for hit in hits]
    assert "is an input" in run(*command, "-o", "all.fa.gz").err


def test_without_a_database_each_query_gets_a_family(trained):
    Path("new.fa").write_text(fasta([0, 9]) + ">odd\nABCD\n")
    rows = [line.split("\t")[:2] for line in run("predict", "m", "new.fa", "--max-evalue", 1e-6).out.splitlines()]
    assert rows == [["query", "prediction"], ["s0", y[0]], ["s9", y[9]], ["odd", ""]]


def test_evaluate_tune_and_inspect(trained):
    assert run("evaluate", "m", "families", "--json").json["map"] == pytest.approx(trained.score(X, y))
    assert run("inspect", "m", "--json").json["length_weight"] == trained.length_weight_
    options = ("--grid", "1e-6,3", "--held-out", 0.4, "--max-rounds", 1)
    assert run("tune", "search", "families", *options, "-o", "tuned", "--json").json["metric"] == "map"


def test_a_held_out_family_is_searched_for_among_all(trained):
    """With so small a C, each fold keeps the prior. With a family in each fold, only the other folds hold decoys."""
    assert run("train", "search", "families", "-o", "m", "-C", 1e-9, "--max-rounds", 1).status == 0
    whole = run("evaluate", "m", "families", "--json").json["map"]
    assert whole < 0.95
    assert run("evaluate", "m", "families", "--cv", 5, "--json").json["map"] == pytest.approx(whole, abs=0.02)
    tuned = run("tune", "search", "families", "-o", "m", "--cv", 5, "--grid", 1e-9, "--max-rounds", 1, "--json")
    assert tuned.json["score"] == pytest.approx(whole, abs=0.02)
    assert "one family" in run("evaluate", "m", f"families/{y[0]}.fa").err


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("names.txt", "filip\nAnn Lee\nkarl x\n"),
        ("names.txt", "Filip, Bo\nLee, Ann\nX, Karl\n"),
        ("names.csv", "name\nfilip\nAnn Lee\nkarl x\n"),
        ("names.csv", "Full name,town\nfilip,Rome\nAnn Lee,York\nkarl x,Oslo\n"),
    ],
)
def test_a_list_of_names_is_a_database(name, content):
    Path("pairs.csv").write_text("a,b,match\ncarl,karl,1\ncarl,polo,0\nphilip,filip,1\nphilip,ann lee,0\n")
    assert run("train", "homology", "pairs.csv", "-o", "m").status == 0
    Path(name).write_text(content)
    outcome = run("predict", "m", "-", "--database", name, "--k-best", 1, stdin=b"carl\nphilip\n")
    assert [line.split("\t")[:2] for line in outcome.out.splitlines()] == [["1", "3"], ["2", "1"]]


def test_an_aligner_names_the_tasks_that_search():
    Path("a.fa").write_text(">a\nMKVLA\n>b\nMR-LA\n")
    assert run("train", "alignment", "a.fa", "-o", "m").status == 0
    assert "alignment, only for homology, search" in run("predict", "m", "a.fa", "--database", "a.fa").err
