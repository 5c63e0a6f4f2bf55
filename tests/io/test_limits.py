"""Each limit on reading holds exactly at its value, and names the variable that raises it."""

import re
from pathlib import Path

import pytest

from benchmarks.quality.limits import untried
from structmargin import limits
from structmargin.errors import InputError, LimitError
from structmargin.io import unpacking
from structmargin.io.source import source
from structmargin.tables.formats.svmlight import read_svmlight_sequences
from structmargin.tasks.alignment.formats.pairs import read_alignments
from structmargin.tasks.grammar.formats import read_treebank
from tests.io.readers import records, sentences
from tests.io.saving import gzipped, zipped

WIDE_ARFF = "".join(f"@attribute a{at} numeric\n" for at in range(200)) + "@data\n{0 1}\n{1 1}\n"


@pytest.mark.parametrize(
    ("limit", "amount", "read", "content", "place"),
    [
        (limits.FEATURE_INDEX, 70, records, "1 1:1\n2 70:1\n", ", line 2"),
        (limits.LINE_LENGTH, 8, sentences, "a X\nlonger X\r\n", ", line 2"),
        (limits.LINE_LENGTH, 300_002, sentences, "a X\n" + "a" * 300_000 + " X", ", line 2"),
        (limits.LINE_LENGTH, 12, records, 'text,label\n"aaaa\nbbbb",c\n', ", line 2, where a quote opens"),
        (limits.SEQUENCE_LENGTH, 3, sentences, "a X\n\na X\nb X\nc X\n\n", ", line 3"),
        (limits.SEQUENCE_LENGTH, 2, lambda path: list(read_svmlight_sequences(source(path))), "1 qid:1\n" * 2, ""),
        (limits.SEQUENCE_LENGTH, 4, read_alignments, ">a\nAC\nDE\n>b\nACDE\n", ", line 1"),
        (limits.ALIGNMENT_PAIRS, 3, read_alignments, ">a\nA\n>b\nA\n>c\nA\n", ""),
        (limits.TREE_DEPTH, 3, read_treebank, "(A a)\n(A (B (C (D d))))\n", ", line 2"),
        (limits.UNPACKED_BYTES, 4000, sentences, gzipped(b"a X\n" * 1000), ""),
        (limits.UNPACKED_BYTES, 4000, sentences, zipped({"a": b"a X\n" * 1000}), ""),
        (limits.TABLE_CELLS, 400, records, WIDE_ARFF, ""),
        (limits.TABLE_CELLS, 30 * 31, records, "".join(f'{{"k{at}": 1, "y": 1}}\n' for at in range(30)), ""),
    ],
    ids=lambda value: value.name if isinstance(value, limits.Limit) else "",
)
def test_a_limit_is_exact(limit, amount, read, content, place, save, monkeypatch):
    path = save(content)
    monkeypatch.setenv(limit.variable, str(amount))
    assert read(path)
    monkeypatch.setenv(limit.variable, str(amount - 1))
    with pytest.raises(LimitError, match=rf"data\.txt{place}.* is {amount:,}, above .*Set {limit.variable}"):
        read(path)


def test_a_file_that_will_unpack_too_far_is_refused_near_its_start(save, monkeypatch):
    monkeypatch.setattr(unpacking, "_TRIAL", 2**19)
    monkeypatch.setenv(limits.UNPACKED_BYTES.variable, "5e6")
    blocks, size = source(save(gzipped(b"a X\n\n" * 2_000_000))).blocks(), 0
    with pytest.raises(LimitError):
        for _, text in blocks:
            size += len(text)
    assert size < 2**20


def test_endless_nesting_is_refused(save):
    packed = archived = b"a X\n"
    for _ in range(10):
        packed, archived = gzipped(packed), zipped({"a": archived})
    for content in (packed, archived):
        with pytest.raises(InputError, match="more than 8"):
            sentences(save(content))


def test_a_limit_that_is_not_a_number(save, monkeypatch):
    monkeypatch.setenv("STRUCTMARGIN_MAX_LINE_LENGTH", "lots")
    with pytest.raises(InputError, match="STRUCTMARGIN_MAX_LINE_LENGTH must be a number, not 'lots'"):
        sentences(save("a X\n"))


def test_every_limit_is_documented_and_tried():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = [limit for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    sizes = re.findall(r"^\| `(\w+)` \| ([\d,]+)( GiB)? \|", page, re.MULTILINE)
    documented = {name: int(number.replace(",", "")) * (2**30 if unit else 1) for name, number, unit in sizes}
    assert documented == {limit.name: limit.default for limit in stated}
    assert untried() == []
