import random

import pytest
from seqeval import metrics as seqeval
from seqeval import scheme as schemes

from structmargin import InputError
from structmargin.metrics import chunk_f1, chunk_report, confusions, token_report
from structmargin.tasks.sequence.chunks import chunks, is_chunk_tagging


def random_taggings(prefixes, seed):
    rng = random.Random(seed)
    tags = ["O", *(f"{prefix}-{kind}" for prefix in prefixes for kind in ("A", "b-c"))]
    truths = [rng.choices(tags, k=rng.randrange(9)) for _ in range(60)]
    return truths, [[tag if rng.random() < 0.8 else rng.choice(tags) for tag in truth] for truth in truths]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    ("prefixes", "scheme", "theirs"),
    [
        ("BI", None, None),
        ("BIES", None, None),
        ("IE", None, None),
        ("BI", "IOB2", schemes.IOB2),
        ("IE", "IOE2", schemes.IOE2),
        ("BIES", "IOBES", schemes.IOBES),
        ("BILU", "IOBES", schemes.BILOU),
    ],
)
def test_scores_equal_seqeval(prefixes, scheme, theirs, seed):
    y = random_taggings(prefixes, seed)
    mode = {"mode": "strict", "scheme": theirs} if scheme else {}
    expected = seqeval.classification_report(*y, output_dict=True, zero_division=0, **mode)
    report = chunk_report(*y, strict=bool(scheme), scheme=scheme)
    for name, scores in {**report.labels, "micro avg": report}.items():
        found = [scores.precision, scores.recall, scores.f1, scores.n_true]
        assert found == pytest.approx([expected[name][key] for key in ("precision", "recall", "f1-score", "support")])


def test_the_known_scores_of_conlleval(data):
    blocks = (data / "formats/conlleval/output.txt").read_text().strip().split("\n\n")
    y = [[[line.split()[column] for line in block.splitlines()] for block in blocks] for column in (-2, -1)]
    report = chunk_report(*y)
    assert (report.n_true, report.n_predicted, report.n_correct) == (459, 539, 371)
    assert (round(100 * report.f1, 2), round(100 * token_report(*y).recall, 2)) == (74.35, 84.08)


def test_strict_and_lenient_are_named():
    y = [["O", "B-LOC", "I-LOC", "O", "B-PER"]], [["O", "I-LOC", "I-LOC", "O", "B-PER"]]
    lenient, strict = chunk_report(*y), chunk_report(*y, strict=True)
    assert (lenient.f1, strict.precision, strict.recall, strict.f1) == (1, 1, 0.5, 2 / 3)
    assert str(lenient).startswith("lenient") and str(strict).startswith("strict IOB2")


def test_strict_scores_recognise_iob1():
    truth = [["I-A", "I-A", "B-A", "O", "I-B"]]
    report = chunk_report(truth, [["I-A", "I-A", "B-A", "O", "B-B"]], strict=True)
    assert (report.mode, report.n_true, report.n_predicted) == ("strict IOB1 chunks", 3, 2)


def test_types_keep_their_hyphens_and_plain_tags_are_refused():
    report = chunk_report([["B-from-city", "O", "B-to-city"]], [["B-to-city", "O", "B-from-city"]])
    assert (report.f1, list(report.labels)) == (0, ["from-city", "to-city"])
    with pytest.raises(InputError, match="sample 0: 'NOUN' is not a chunk tag"):
        chunk_f1([["NOUN", "VERB"]], [["NOUN", "VERB"]])


def test_chunks():
    assert chunks([]) == []
    assert chunks(["B", "I", "B", "O", "I"]) == [("", 0, 2), ("", 2, 3), ("", 4, 5)]
    assert chunks(["S-A", "B-A", "I-A", "B-A", "E-A"], strict=True) == [("A", 0, 1), ("A", 3, 5)]
    assert all(map(is_chunk_tagging, (["O", "B-X"], ["B", "I"], ["I-X"])))
    assert not any(map(is_chunk_tagging, (["O"], ["B", "L", "I"], ["B-X", "NN"], [0, 1], [])))


def test_token_report_and_confusions():
    y = [[1, 1, 2], [3, 1]], [[1, 2, 2], [1, 2]]
    report = token_report(*y)
    assert (report.recall, report.labels[2].precision, report.labels[3].f1) == (0.4, 1 / 3, 0)
    assert list(confusions(*y).items()) == [((1, 2), 2), ((3, 1), 1)]
    assert "\x1b" not in str(token_report([["\x1b[31m"]], [["a"]]))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (([["O"]], []), "1 true taggings but 0"),
        (([["O"]], [[]]), "sample 0: has 1"),
        ((["O"], ["O"]), "list of labels"),
    ],
)
def test_taggings_must_match(y, message):
    with pytest.raises(InputError, match=message):
        chunk_f1(*y)
