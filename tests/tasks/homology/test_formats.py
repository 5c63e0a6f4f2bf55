"""Files of sequences and their candidates."""

import pytest

from structmargin import InputError, InputWarning
from structmargin.io.source import Source
from structmargin.tasks.homology.formats import read_queries


def queries(text, labelled=True, **reading):
    return [query[:3] for query in read_queries(Source.from_text(text), reading, "train" if labelled else "predict")]


def test_a_homologues_alignment_is_read_where_it_is_given():
    ((_, _, (_, placed)),) = queries("xanne,ann,1,anne,an-n\nxanne,bob,0,,\n")
    assert placed.pairs.tolist() == [[1, 0], [2, 1], [4, 2]]
    ((sequence, candidates, (index, given)),) = queries(">n\nMK-W\n>h\nMKVW\n>d\nAAC\n")
    assert (sequence, candidates, index, given.cigar) == ("MKW", ["MKVW", "AAC"], 0, "2M1I1M")
    assert queries(">n\nMKW\n>h\nMKVW\n>d\nAAC\n")[0][2] == (0, None)


def test_a_table_of_matches_is_grouped_by_its_first_cell():
    text = "match,name 1,name 2\nno,carl,earl\nyes,ann,anne\nyes,carl,karl\nno,ann,dan\nyes,carl,charles\n"
    assert queries(text) == [
        ("carl", ["karl", "earl"], (0, None)),
        ("carl", ["charles", "earl"], (0, None)),
        ("ann", ["anne", "dan"], (0, None)),
    ]
    assert queries(text, False) == [("carl", ["earl", "karl", "charles"], None), ("ann", ["anne", "dan"], None)]


def test_labels_as_other_programs_write_them():
    assert queries('ab,ac,1.00E+00\nab,ad,"0,0"\nab,ae,-1\nab,af,FALSE\n') == [
        ("ab", ["ac", "ad", "ae", "af"], (0, None))
    ]


def test_decoys_are_borrowed_and_sequences_without_a_match_are_reported():
    with pytest.warns(InputWarning) as warned:
        found = queries("carl,karl,1\nann,dan,0\n")
    assert found == [("carl", ["karl", "dan"], (0, None))]
    assert [str(warning.message)[:36] for warning in warned] == [
        "text, line 1: sequences with no non-",
        "text, line 2: sequences with no matc",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ab,ac,1\nab,ac,0\n", "line 2: 'ab' and 'ac' are given both as a match and as not one"),
        ("ab,ac,1\nab,ad,maybe\n", "line 2: the label 'maybe'"),
        ("ab,ac\n", "no column that says which pairs match"),
        ("ab,ac,1,ab,ad\n", "line 1: the alignment's second row is not the second sequence"),
        (">n\nMKW\n", "record 'n' has no candidates"),
    ],
)
def test_faults_in_matches_are_named(text, message):
    with pytest.raises(InputError, match=message):
        queries(text)
