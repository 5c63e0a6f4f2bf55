"""Reference alignments of proteins."""

import hashlib
from pathlib import Path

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
