"""A damaged file gives a result or a clear error, from every reader."""

import io
import random
import zipfile

import pytest

from tests.io.readers import READERS, records, survives
from tests.io.saving import PACKINGS, workbook, zipped

PIECES = [
    *(bytes([byte]) for byte in b"\n\t ,;:#\"'\\/()[]{}<>@%?-.0\0\xff\r"),
    *(b"\n\n", b"nan", b"1e999", b"-1", b"9" * 30, b"9" * 5000, b"null", b"[]", b"{}", b"qid:", b"\\ud800", b"1_0"),
    *(text.encode() for text in ("ınf", "²", "٣", "\u00a0", "\u2028", "\ufeff", "\x85", "İ")),
]


def mutated(data, draw):
    data = bytearray(data)
    for _ in range(draw.choice((1, 1, 2, 4))):
        at = draw.randrange(len(data) + 1)
        end = at + draw.choice((0, 1, 1, 3, 12))
        other = draw.randrange(len(data) + 1)
        match draw.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at:end]
            case 2:
                data[at:end] = data[other : other + draw.randrange(30)]
            case 3:
                data[at:end] = draw.randbytes(end - at)
            case _:
                data[at:end] = draw.choice(PIECES)
    return bytes(data)


def outcomes(read, files):
    found = set()
    for path in files:
        try:
            found.add(survives(read, path))
        except Exception as error:
            error.add_note(f"The file was {path.read_bytes()[:600]!r}")
            raise
    return found


@pytest.mark.parametrize("reader", READERS, ids=lambda reader: reader.name)
def test_mutated_text(reader, save):
    draw = random.Random(reader.name)
    files = (save(mutated(reader.text.encode(), draw), reader.name) for _ in range(150))
    assert outcomes(reader.read, files) == {True, False}


@pytest.mark.parametrize("reader", READERS, ids=lambda reader: reader.name)
def test_a_file_of_another_format(reader, save):
    texts = [other.text for other in READERS] + ["", "\n", " ", "\ufeff", "\0"]
    assert outcomes(reader.read, (save(text, reader.name) for text in texts)) == {True, False}


@pytest.mark.parametrize("ending", PACKINGS)
def test_mutated_archives(ending, save):
    draw, data = random.Random(ending), PACKINGS[ending]("a.csv", READERS[0].text.encode())
    data = data[:3072]  # a tar file's padding would take most mutations
    assert False in outcomes(records, (save(mutated(data, draw), "a.csv" + ending) for _ in range(150)))


def test_mutated_workbooks(save):
    draw = random.Random(0)
    with zipfile.ZipFile(io.BytesIO(workbook(Data=[["x", "label"], [1.5, "a"], [2, "b"]]))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist() if "docProps" not in name}
    names = draw.choices([name for name in parts if "sheet" in name or "workbook" in name], k=60)
    files = (save(zipped({**parts, name: mutated(parts[name], draw)}), "a.xlsx") for name in names)
    assert outcomes(records, files) == {True, False}
