"""However a file is saved, every reader gives what it gives for the clean one."""

import io
import os
import threading

import pytest

from structmargin.errors import InputError, InputWarning
from structmargin.io import source as source_module
from structmargin.io.paths import files_on_disk
from structmargin.io.source import source, sources
from tests.io.readers import READERS, records, sentences
from tests.io.saving import PACKINGS, gzipped, tarred, zipped

pytestmark = pytest.mark.filterwarnings("ignore::structmargin.errors.InputWarning")
each_reader = pytest.mark.parametrize("reader", READERS, ids=lambda reader: reader.name)

WAYS = {
    "UTF-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16 with a mark": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE with a mark": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "CR CR LF": lambda text: text.replace("\n", "\r\r\n"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2),
    "no final newline": lambda text: text[:-1],
    "Ctrl-Z at the end": lambda text: text + "\x1a",
    "blank lines around": lambda text: f"\n\n{text}\n \n\n",
    "blank lines doubled": lambda text: text.replace("\n\n", "\n \t\n\n"),
    "spaces at the end": lambda text: text[:-1] + "  \n",
}


@each_reader
def test_encodings_and_line_ends(reader, save):
    clean = reader.read(save(reader.text, reader.name))
    assert clean
    for way, saved in WAYS.items():
        assert reader.read(save(saved(reader.text), reader.name)) == clean, way


@each_reader
def test_compression_and_archives(reader, save):
    clean = reader.read(save(reader.text, reader.name))
    for ending, pack in PACKINGS.items():
        assert reader.read(save(pack(reader.name, reader.text.encode()), reader.name + ending)) == clean, ending


@each_reader
def test_standard_input_has_no_name_to_go_by(reader, save, monkeypatch):
    clean = reader.read(save(reader.text, reader.name))
    for data in (reader.text.encode(), gzipped(reader.text.encode())):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        assert reader.read(source("-")) == clean


@each_reader
def test_the_size_of_a_read_does_not_matter(reader, save, monkeypatch):
    clean = reader.read(save(reader.text, reader.name))
    for size in (5, 8, 13):
        monkeypatch.setattr(source_module, "_CHUNK", size)
        for way in ("UTF-8 with a mark", "UTF-16 with a mark", "CR CR LF", "no final newline"):
            assert reader.read(save(WAYS[way](reader.text), reader.name)) == clean, (size, way)


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("“déjà”", "cp1252"), ("año", "latin-1"), ("да", "cp1251"), ("žluť", "cp1250"), ("東京", "shift_jis")],
)
def test_another_encoding_is_an_error_until_it_is_named(word, encoding, save):
    text = "a X\r\n" * 100_000 + f"{word} Y\n"
    path = save(text.encode(encoding))
    with pytest.raises(InputError, match=r"data.txt, line 100001: byte 0x.. is not valid UTF-8.*--encoding"):
        source(path).text()
    assert source(path, encoding).text() == text.replace("\r", "")


def test_utf_16_without_a_mark_must_be_named(save):
    path = save("a X\n".encode("utf-16-le"))
    with pytest.raises(InputError, match=r"line 1: a zero byte.*--encoding"):
        source(path).text()
    assert source(path, "utf-16-le").text() == "a X\n"


def test_a_mark_overrides_the_given_encoding(save):
    assert source(save("é\n".encode("utf-8-sig")), "latin-1").text() == "é\n"


def test_a_given_encoding_is_checked(save):
    with pytest.raises(InputError, match="line 2: byte 0x81 is not valid CP1252"):
        source(save(b"a\n\x81 b\n"), "cp1252").text()
    for name in ("klingon", "hex", "rot13"):
        with pytest.raises(InputError, match="unknown encoding"):
            source(save("a"), name)


def test_a_stray_byte_in_utf_8_is_an_error(save):
    with pytest.raises(InputError, match=r"line 3: byte 0xff is not valid UTF-8.*--encoding"):
        source(save("é\nü\n".encode() + b"\xff\n")).text()


def test_only_lf_and_cr_end_a_line(save):
    text = "a\x0bb\x0cc\x1cd\x85e\u2028f"
    assert list(source(save(text + "\nz")).lines()) == [(1, text), (2, "z")]


def test_joined_files_with_marks(save):
    assert sentences(save("a X\n\n".encode("utf-8-sig") * 2)) == [[["a", "X"]]] * 2
    assert sentences(save(gzipped(b"a X\n\n") + gzipped(b"b Y\n"))) == [[["a", "X"]], [["b", "Y"]]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old Excel"),
        (b"%PDF-1.4\n", "PDF"),
        (b"\x28\xb5\x2f\xfd\x00", "Zstandard"),
        (b"{\\rtf1 a}", "rich text"),
        (zipped({"word/document.xml": b"<w/>", "a.xml": b"<a/>"}), "Word document"),
        (zipped({"content.xml": b"<w/>", "META-INF/manifest.xml": b"<a/>"}), "OpenDocument"),
        (b"a,b\n1,2\nsome\0thing long enough\n", "line 3: a zero byte"),
        (zipped({}), "holds no files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_kinds_of_file_are_named(content, cause, save):
    with pytest.raises(InputError, match=f"data.txt.*{cause}"):
        records(save(content))


@pytest.mark.parametrize("ending", PACKINGS)
def test_a_cut_archive_is_never_half_read(ending, save):
    data = PACKINGS[ending]("a.txt", "".join(f"w{n} X\n\n" for n in range(2000)).encode())
    for size in (len(data) // 4, len(data) // 2):
        with pytest.raises(InputError, match=r"a\.txt.*cut short or damaged"):
            sentences(save(data[:size], "a.txt" + ending))


MEMBERS = {"d/train/b.txt": b"2", "d/train/a.txt": b"1", "d/test/c.txt": b"3", "d/README.md": b"?", "d/.hid": b"?"}


@pytest.mark.parametrize("pack", [zipped, tarred, None])
def test_parts_of_folders_and_archives(pack, save, tmp_path):
    for name, data in {"all": pack(MEMBERS)}.items() if pack else ((f"all/{k}", v) for k, v in MEMBERS.items()):
        save(data, name)

    def texts(part):
        files_on_disk(f"{tmp_path}/all{part}")
        return "".join(file.text().strip() for file in sources(f"{tmp_path}/all{part}"))

    with pytest.warns(InputWarning, match="README.md: left out"):
        assert texts("") == "312"
    assert [texts(part) for part in ("/d/train", "/d/train/", "/*/test", "/**/[ac].txt")] == ["12", "12", "3", "31"]
    with pytest.raises(InputError, match="nothing in it is called dev; at its top it holds d" if pack else "no such"):
        texts("/dev")
    with pytest.raises(InputError, match="holds 2 files, and one is needed"):
        source(f"{tmp_path}/all/d/train")


def test_an_archive_writes_nothing_outside_itself(save, tmp_path):
    assert source(save(tarred({"../../out.txt": b"1"}), "in/a.tar")).parts == ("out.txt",)
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "a.tar"]


def test_a_folder_that_links_to_itself(save, tmp_path):
    save("1", "d/a.txt")
    (tmp_path / "d" / "loop").symlink_to(tmp_path / "d")
    assert [file.parts for file in sources(tmp_path / "d")] == [("a.txt",)]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe_can_be_read_twice(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=("a X\n",), daemon=True).start()
    file = source(pipe)
    assert file.text() == file.text() == "a X\n"


def test_both_editions_of_the_spanish_corpus(data):
    utf8 = sentences(data / "conll2002-es/esp.testa.gz")
    latin1 = sentences(source(data / "conll2002-es/latin1/esp.testa.gz", "latin-1"))
    assert utf8 == latin1
    assert (len(utf8), sum(map(len, utf8))) == (1915, 52923)


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_large_members_can_be_read_side_by_side(pack, save):
    texts = {name: "".join(f"{name} {n}\n" for n in range(200_000)) for name in "ab"}
    a, b = sources(save(pack({name: text.encode() for name, text in texts.items()})))
    found = zip(*((x, y) for (_, x), (_, y) in zip(a.lines(), b.lines(), strict=True)), strict=True)
    assert list(map(list, found)) == [text.splitlines() for text in texts.values()]
