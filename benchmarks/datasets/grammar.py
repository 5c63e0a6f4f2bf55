"""Treebanks, as lists of cleaned trees."""

from pathlib import Path

from structmargin import Tree, read_treebank
from structmargin.io.source import sources


def _read(archive: Path, wanted, max_length: int | None) -> list[Tree]:
    files = [file for file in sources(archive) if wanted(Path(file.parts[-1]).stem)]
    trees = [tree.cleaned() for tree in read_treebank(files)]
    return [tree for tree in trees if max_length is None or len(tree.words) <= max_length]


def craft(data: Path, part: str, max_length: int | None = None) -> list[Tree]:
    """The official "train", "dev" or "test" split."""
    articles = set((data / "craft" / f"craft-ids-{part}.txt").read_text().split())
    return _read(data / "craft" / "penn.tar.gz", articles.__contains__, max_length)


def ptb_sample(data: Path, part: str, max_length: int | None = None) -> list[Tree]:
    """There is no official split: files 1-159 are "train", 160-179 "dev" and 180-199 "test"."""
    numbers = {"train": range(1, 160), "dev": range(160, 180), "test": range(180, 200)}[part]
    return _read(data / "ptb-sample" / "combined.tar.gz", lambda name: int(name[-4:]) in numbers, max_length)
