import json
import random

import pytest

from structmargin import Document, InputError, InputWarning, read_spans
from structmargin.tasks.sequence.formats.spans import write_spans

TEXT = "Ann Lee left New York."
TAGS = ["B-PER", "I-PER", "O", "B-LOC", "I-LOC", "O"]
SPANS = [(0, 7, "PER"), (13, 21, "LOC")]


@pytest.fixture
def read(tmp_path):
    def read(*records):
        (path := tmp_path / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        return read_spans(path)

    return read


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "label": SPANS},
        {"data": TEXT, "labels": SPANS + SPANS},
        {"text": TEXT, "entities": [{"start_offset": a, "end_offset": b, "label": c} for a, b, c in SPANS]},
        {"text": TEXT, "answer": "accept", "spans": [{"start": a, "end": b, "label": c} for a, b, c in SPANS]},
        {"text": TEXT, "label": [(0, 8, "PER"), (12, 21, "LOC")]},
    ],
)
def test_the_exports_of_doccano_and_prodigy(read, record):
    document, plain = read(record, {"text": "None here"})
    assert (document.tags, document.entities(document.tags), plain.tags) == (TAGS, SPANS, ["O", "O"])


def test_tokens_in_any_script():
    words = Document("l'été\u00a03,5 Jose\u0301 हिन्दी 東京へ ❤\ufe0f!").words
    assert words == ["l", "'", "été", "3", ",", "5", "Jose\u0301", "हिन्दी", "東", "京", "へ", "❤\ufe0f", "!"]


def test_cuts_and_overlaps_are_reported(read):
    with pytest.warns(InputWarning) as caught:
        (document,) = read({"text": TEXT, "label": [(0, 6, "PER"), (17, 21, "X"), (13, 21, "LOC"), (7, 8, "Y")]})
    assert document.tags == TAGS
    cut, overlap, empty = (str(warning.message) for warning in caught)
    assert "line 1: 'PER' at 0 to 6 ('Ann Le') cuts a token" in cut
    assert "'X' at 17 to 21 ('York') overlaps 'LOC' at 13 to 21" in overlap
    assert "holds no token" in empty


def test_many_changes_and_rejected_texts_are_counted(read):
    with pytest.warns(InputWarning) as caught:
        found = read(*({"text": f"ab{n}", "label": [(0, 1, "X")]} for n in range(30)), {"text": "", "answer": "reject"})
    assert (len(found), len(caught)) == (30, 12)
    assert "30 entities" in str(caught[10].message) and "1 text(s)" in str(caught[11].message)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"words": "a"}, 'line 1: expected an object with a string under "text"'),
        ({"text": "abc", "label": [(1, 4, "X")]}, "line 1: offsets 1 to 4 are not a span"),
        ({"text": "abc", "label": [(2, 2, "X")]}, "not a span"),
        ({"text": "abc", "label": [(0.5, 1, "X")]}, "whole numbers"),
        ({"text": "abc", "spans": [{"start": 0, "end": 1}]}, "has no label"),
        ({"text": "abc", "label": "positive"}, "must be a list of entities"),
        ({"text": "abc", "label": ["positive"]}, r"must be \[start, end, label\]"),
        ({"text": "an Ann", "spans": [{"start": 3, "end": 5, "label": "X", "text": "Ann"}]}, "hold 'An', not 'Ann'"),
        ({"text": "abc"}, "no line has entities"),
    ],
)
def test_bad_records(read, record, message):
    with pytest.raises(InputError, match=message):
        read(record)


def test_writing_then_reading_is_the_identity(tmp_path):
    rng, documents = random.Random(0), []
    for _ in range(100):
        document = Document("".join(rng.choices('ab \n"é東😀\x1b\x9b\u2028\u202e\u0301.', k=rng.randrange(25))))
        document.mark(document.entities(rng.choices(["O", "B-x", "I-x", "I-y z"], k=len(document.words))))
        documents.append(document)
    text = write_spans({"text": each.text, "spans": each.entities(each.tags)} for each in documents)
    assert text.replace("\n", "").isprintable()
    (path := tmp_path / "a.jsonl").write_text(text, encoding="utf-8")
    assert [(each.text, each.tags) for each in read_spans(path)] == [(each.text, each.tags) for each in documents]
