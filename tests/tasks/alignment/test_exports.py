"""Alignments as other tools write them."""

from pathlib import Path

import pytest

from structmargin import InputError, InputWarning, read_alignments
from structmargin.tasks.homology.formats import read_queries

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def trusted_pairs(path, **options):
    return [each.pairs[each.trusted].tolist() for each in read_alignments(path, **options)[1]]


def test_a2m_without_dots():
    text = ">h1\nMKaVLAAG\n>h2\nMKVLAAgG\n"
    right = [[[0, 0], [1, 1], [3, 2], [4, 3], [5, 4], [6, 5], [7, 7]]]
    assert trusted_pairs(write("a.a2m", text)) == trusted_pairs(write("a", text), format="a2m") == right
    assert trusted_pairs(write("dots.a2m", ">h1\nMKaVLAA.G\n>h2\nMK.VLAAgG\n")) == right
    assert trusted_pairs("a.a2m", pairing="consecutive") == right
    assert read_alignments("a.a2m")[0] == [("MKAVLAAG", "MKVLAAGG")]
    ((_, _, (_, alignment), *_),) = read_queries("a.a2m", {}, "train")
    assert [alignment.pairs.tolist()] == right


def test_a3m():
    text, right = ">q\nMKVLA\n>r\nMKggVLA\n", [[[0, 0], [1, 1], [2, 4], [3, 5], [4, 6]]]
    assert trusted_pairs(write("a.a3m", text)) == right
    assert trusted_pairs(write("b.a3m", "#5\t1\n>ss_pred\nCHHHC\n>ss_conf\n97789\n" + text)) == right
    with pytest.warns(InputWarning, match="read as A3M"):
        assert trusted_pairs(write("a.fa", text)) == right
    assert trusted_pairs(write("c.a3m", ">q\nMa-K\n>r\nMggVK\n"), trust="all") == [[[0, 0], [2, 4]]]
    with pytest.raises(InputError, match=r"line 3: record 'r' has 4 match columns and 'q' has 5.*--format fasta"):
        read_alignments(write("d.a3m", ">q\nMKVLA\n>r\nMKvLA\n"))


@pytest.mark.parametrize("text", ["# STOCKHOLM 1.0\na MK_LA\nb MKVLA\n//\n", ">a\nMK_LA\n>b\nMKVLA\n"])
def test_an_underscore_is_a_gap(text):
    assert read_alignments(write("a", text))[1][0].gapped == ("MK-LA", "MKVLA")
