"""Reference alignments of proteins, and their families."""

import hashlib
from pathlib import Path

import numpy as np

from structmargin import read_families
from structmargin.io.source import sources
from structmargin.tasks.alignment.formats.pairs import families, read_pairs

OTHERS = {"balifam": "balifam/balifam100-ref.tar.gz/balifam100/ref", "homstrad-homfam": "homstrad-homfam/homfam.tar.gz"}
PARTS = {"all": range(10), "train": range(7), "fit": range(5), "dev": range(5, 7), "test": range(7, 10)}


def prefab4(data: Path) -> dict[str, tuple[list, list]]:
    """(X, y) for each of PARTS; "fit" and "dev" make up "train".

    Pairs that are linked by a protein's name or sequence stay together, and a hash of the first name places them.
    """
    pairs = list(read_pairs(data / "prefab4/prefab.tar.gz", {}, "train"))
    keys = families([(*pair.names, *pair.sequences) for pair in pairs])
    tenths = [int(hashlib.sha256(key.encode()).hexdigest(), 16) % 10 for key in keys]
    chosen = {name: [p for p, tenth in zip(pairs, tenths, strict=True) if tenth in own] for name, own in PARTS.items()}
    return {name: ([p.sequences for p in some], [p.reference for p in some]) for name, some in chosen.items()}


def protein_families(data: Path, name: str, most: int = 10**9) -> dict[str, tuple[list, np.ndarray]]:
    """(X, y) for "train" and "test", with at `most` so many sequences a family. A hash of its name places a family."""
    parts: dict[str, tuple[list, list]] = {"train": ([], []), "test": ([], [])}
    for file in sources(data / OTHERS[name]):
        X, y = parts["test" if int(hashlib.sha256(file.parts[-1].encode()).hexdigest(), 16) % 2 else "train"]
        sequences, names = read_families(file)
        X += sequences[:most]
        y += names[:most]
    return {part: (X, np.unique(y, return_inverse=True)[1]) for part, (X, y) in parts.items()}
