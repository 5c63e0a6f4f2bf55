"""Ways to pack a file."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import openpyxl


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return buffer.getvalue()


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def gzipped(data):
    return gzip.compress(data, mtime=0)


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


# From a file's name and bytes to the packed bytes, under the ending that they get.
PACKINGS = {
    ".gz": lambda name, data: gzipped(data),
    ".bz2": lambda name, data: bz2.compress(data, 1),
    ".xz": lambda name, data: lzma.compress(data, preset=0),
    ".zip": lambda name, data: zipped({f"data/{name}": data, f"__MACOSX/data/._{name}": b"\0\5"}),
    ".tar": lambda name, data: tarred({f"./{name}": data, ".DS_Store": b"\0"}),
    ".tar.gz": lambda name, data: gzipped(tarred({name: data})),
    ".gz.zip": lambda name, data: zipped({f"{name}.gz": gzipped(data)}),
}
