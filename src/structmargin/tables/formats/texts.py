"""A folder or archive of texts, with a folder for each class."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from structmargin.errors import InputError
from structmargin.io.output import listed
from structmargin.io.source import Source

_CHUNK = 1 << 22
_SPLIT = re.compile(r"(.*[-_. ])?(train(ing)?|test(ing)?|dev|val(id(ation)?)?)([-_. ].*)?", re.IGNORECASE)


def folder_labels(files: Sequence[Source], depth: int = 1) -> list[str]:
    """Each file's folders as a path such as `men/shoes`, or "" for a file in none.

    The folders that all files share are left off, as long as `depth` levels remain.
    """
    folders = [file.parts[:-1] for file in files]
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))))
    start = max(0, min(shared, max(map(len, folders)) - depth))
    tops = sorted({folder[start] for folder in folders if len(folder) > start + 1})
    if len(splits := [top for top in tops if _SPLIT.fullmatch(top)]) > 1:
        file = next(file for file in files if file.parts[start : start + 1] == (splits[-1],))
        example = file.name[: -len("/".join(file.parts[start + 1 :])) - 1]
        raise InputError(f"the data is split into {listed(splits)}. Name the part to read, as in {example}")
    return ["/".join(folder[start:]) for folder in folders]


def read_texts(files: Sequence[Source]) -> Iterator[tuple[slice, list[str]]]:
    """Chunks of the files' texts, each with the files that it covers."""
    start, texts, size = 0, list[str](), 0
    for end, file in enumerate(files, 1):
        text = file.text(lenient=True)
        if text.count("\0") > 1 + len(text) // 500:
            raise file.error(None, "this is not a text file")
        texts.append(text)
        size += len(text) + 100
        if size >= _CHUNK or end == len(files):
            yield slice(start, end), texts
            start, texts, size = end, [], 0
