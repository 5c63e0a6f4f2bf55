import csv
import io
import re
from pathlib import Path

import pytest

from structmargin import AlignmentSVM, load, read_alignments, read_matrix
from tests.cli.commands import run

ROWS = [("phil-ip", "f-ilpip"), ("ralph", "ralf-"), ("carl", "karl"), ("stephan", "stef-an"), ("clara-", "klarah")]
TABLE = "".join(f"{a},{b}\n" for a, b in ROWS)
FAMILY = ">p\nMKVLAAGIWHE-DPST\n>q\nMRILA-GLYHEQDPNT\n>r\nMKILAAGLWHEQDP--\n"
MATCHES = "carl,earl,0\ncarl,karl,1\nphilip,filip,1\nphilip,philo,0\nstephan,stephy,0\nstephan,stefan,1\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, name="data.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return name

    return write


def train(task, path, *options):
    return run("train", task, path, "-o", "m", "--json", *options).json


def predict(path, *options):
    outcome = run("predict", "m", path, *options)
    assert outcome.status == 0, outcome.err
    return outcome.out


def records(text, delimiter="\t"):
    return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))


def refusal(*arguments):
    outcome = run(*arguments)
    assert outcome.status in (1, 2)
    assert "Traceback" not in outcome.err
    return outcome.err


def test_the_command_trains_the_model_that_python_does(write):
    options = ["-C", 2, "--symmetric", "--end-gaps", "--loss", "q", "--prior", "BLOSUM62", "--gap-open", -5]
    summary = train("alignment", write(FAMILY), *options)
    model = load("m")
    assert (summary["n_examples"], model.symmetric, model.loss, model.prior.gap_open) == (3, True, "q", -5)
    X, y = read_alignments("data.txt")
    assert AlignmentSVM(**model.get_params()).fit(X, y).primal_ == summary["primal"]
    assert run("evaluate", "m", "data.txt", "--json").json["q"] == model.score(X, y)


def test_evaluate_counts_trusted_pairs(write):
    train("alignment", write("abc,abc\nab-,abc\n"), "-C", 100)
    path = write(">x\nABC\n>y\nABC\n>x\nAB-C\n>y\nA-BC\n>x\n-AB\n>y\nAB-\n")
    scores = run("evaluate", "m", path, "--json", "--pairing", "consecutive").json
    assert (scores["n_examples"], scores["q"], scores["loss"]) == (3, pytest.approx(2 / 3), pytest.approx(1 / 3))


@pytest.mark.parametrize("name", ["out.fa", "out.aln", "out.sto", "out.tsv", "out.csv"])
def test_predictions_read_back_as_the_same_alignments(write, name):
    train("alignment", write(FAMILY))
    predict(write(FAMILY.replace("-", ""), "plain.fa"), "-o", name)
    X, y = read_alignments(name, pairing="consecutive")
    assert read_alignments("data.txt")[0] == X
    assert y == load("m").predict(X)


def test_a_local_alignment_is_written_with_its_place(write):
    train("alignment", write(FAMILY), "--mode", "local", "--prior", "BLOSUM62")
    path = write(">a\nPPPPWHEDC\n>b\nGGWHEQDC\n", "new.fa")
    (found,), (row,) = load("m").predict([("PPPPWHEDC", "GGWHEQDC")]), records(predict(path))
    (i, stop), _ = found.coordinates
    assert (row["start_a"], row["end_a"], row["cigar"]) == ("5", str(stop), found.cigar)
    assert predict(path, "--output-format", "fasta").startswith(f">a/{i + 1}-{stop}\n{found.gapped[0]}\n")
    assert predict(path, "--output-format", "text") == f"a with b: {found}\n\n"
    assert run("predict", "m", path, "--json").json["predictions"][0]["score"] == found.score


def test_a_header_is_remembered_by_its_names(write):
    assert train("alignment", write("english,swedish\n" + TABLE), "--header")["n_examples"] == len(ROWS)
    texts = ["english,swedish\ncarl,kal\n", "carl,kal\n", "id,Swedish,ENGLISH\n7,kal,carl\n"]
    (first,), *others = (records(predict(write(text))) for text in texts)
    assert first["aligned_a"] == "carl"
    assert others == [[first]] * 2


def test_text_stays_text_in_csv(write):
    train("alignment", write("=a+,=a+\n"), "--unknown", "ignore")
    predict(write("=a+,=a+\n"), "-o", "out.csv")
    assert records(Path("out.csv").read_text("utf-8-sig"), ",")[0]["aligned_a"] == "'=a+"
    assert read_alignments("out.csv")[0] == [("=a+", "=a+")]


def test_a_hyphen_can_be_a_symbol(write):
    train("alignment", write("a-b,a_b\na-b,a-b\n"), "--gap", "_", "-C", 10)
    assert records(predict(write("a-b,ab\n")))[0]["aligned_b"] == "a_b"
    AlignmentSVM().fit([(["a", "-"], ["a"])], [load("m").predict([(["a", "-"], ["a"])])[0]]).save("m")
    assert "name another for gaps with --gap" in refusal("predict", "m", "data.txt")


def test_inspect_shows_and_exports_the_matrix(write):
    train("alignment", write(TABLE), "--end-gaps")
    model = load("m")
    shown = run("inspect", "m", "--json", "--export", "matrix").json
    assert shown["substitution"] == model.substitution_.values.tolist()
    assert read_matrix("matrix") == model.to_aligner()
    assert str(model.substitution_) in run("inspect", "m", "--matrix").out
    train("alignment", "data.txt", "--prior", "matrix", "--context")
    assert load("m").prior == model.to_aligner()
    assert "depend on context" in refusal("inspect", "m", "--export", "other")


def test_faults_name_the_file_and_the_record(write, monkeypatch):
    train("alignment", write(FAMILY), "--unknown", "error")
    path = write(">a\nMKV\n>b\nMKV\n>c\nMUV\n", "new.fa")
    assert "new.fa, line 1, records 'a' and 'c': the second sequence has 'U' as residue 2" in refusal(
        "predict", "m", path
    )
    assert "line 3: record 'b' has 2 columns" in refusal("evaluate", "m", write(">a\nMKV\n>b\nMK\n"))
    long = write(f">a\n{'M' * 90_000}\n>b\n{'K' * 90_000}\n")
    assert re.search("records 'a' and 'b': sequences of 90,000 .*MAX_SEARCH_BYTES", refusal("predict", "m", long))
    assert "--start or --prior" in refusal("train", "alignment", write(FAMILY), "-o", "m", "--gap-open", -3)
    monkeypatch.setenv("STRUCTMARGIN_MAX_ALIGNMENT_CELLS", "100")
    assert "--no-certify" in refusal("train", "alignment", "data.txt", "-o", "m", "--rescaling", "slack")


def test_homology_from_a_table_of_matches(write):
    outcome = run("train", "homology", write(MATCHES), "-o", "m", "-C", 10)
    assert "3 alignments were not given" in outcome.err
    assert "The gap holds for the last alignments only" in run("inspect", "m").out
    assert run("evaluate", "m", "data.txt", "--json").json["accuracy"] == 1
    assert [row["candidate"] for row in records(predict("data.txt"))] == ["karl", "filip", "stefan"]
    best, other = records(predict(write("carl,earl\ncarl,karl\n"), "--k-best", 5))
    assert (best["candidate"], other["candidate"]) == ("karl", "earl")
    lead = float(best["score"]) - float(other["score"])
    assert [float(best["margin"]), float(other["margin"])] == pytest.approx([lead, -lead], abs=1e-4)


def test_homology_from_a_folder_of_fasta_files(write):
    write(">n\nMK-WC\n>h\nMRVWC\n>d\nAAGP\n", "set/1.fa")
    write(">n\nWCKP\n>h\nWC-P\n>d\nGGAM\n>e\nVVR\n", "set/2.fa")
    outcome = run("train", "homology", "set", "-o", "m")
    assert (outcome.status, "not given" in outcome.err) == (0, False)
    assert [(row["query"], row["candidate"]) for row in records(predict("set"))] == [("n", "h")] * 2
    tied = write(">n\nWCK\n>h\nWCP\n>same\nWCP\n")
    assert run("evaluate", "m", tied, "--json").json["accuracy"] == 0


@pytest.mark.parametrize("task", ["alignment", "homology"])
def test_tune(write, task):
    text = TABLE if task == "alignment" else MATCHES
    outcome = run("tune", task, write(text * 2), "-o", "m", "--json", "--cv", 2, "--grid", "0.5,2")
    assert outcome.json["C"] == load("m").C
    assert [step["C"] for step in outcome.json["path"]] == [0.5, 2]


@pytest.mark.parametrize("task", ["alignment", "homology"])
def test_the_demo_learns_more_than_a_guess_knows(task):
    guessed, learned = map(float, re.findall(r"(?m)(?:gap score|^learned) +([\d.]+)%", run("demo", task).out))
    assert learned > guessed + 20


def test_the_public_sets_are_read_as_they_are(data, write):
    summary = train("alignment", data / "prefab4/prefab.tar.gz", "--symmetric", "--end-gaps", "--tol", 0.1)
    assert summary["n_examples"] == 1682
    scores = run("evaluate", "m", data / "homstrad-homfam/homfam.tar.gz", "--json").json
    assert (scores["n_examples"], scores["q"] > 0.75) == (4197, True)
    with pytest.warns(match="left out, as 'ids.txt'"):
        assert len(read_alignments(data / "balifam/balifam100-ref.tar.gz")[0]) == 54_481
