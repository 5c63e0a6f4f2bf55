"""CRFsuite's files after a spreadsheet has saved them."""

import pytest

from structmargin import InputError
from structmargin.io.source import Source
from structmargin.tasks.sequence.formats.crfsuite import read_crfsuite


def read(text):
    [items] = read_crfsuite(Source.from_text(text))
    return items.X, items.labels


@pytest.mark.parametrize("text", ['"B"\t"w=Bo"\t"len:2"\t"x"\n', "B\tw=Bo\tlen:2 \tx\n"])
def test_quotes_and_padded_weights(text):
    assert read(text) == ([[{"w=Bo": 1, "len": 2, "x": 1}]], [["B"]])


@pytest.mark.parametrize("mark", " ,;")
def test_another_delimiter_is_refused(mark):
    with pytest.raises(InputError, match=r"line 1: .* but no tabs"):
        read(f"B{mark}w=Bo{mark}len:2\n")


def test_punctuation_is_a_label():
    assert read(',\n"\tw=x\n') == ([[[], ["w=x"]]], [[",", '"']])
