"""Fuzz every reader. An input's first byte picks the reader, and the rest is the file.

python -m tests.fuzz.readers FOLDER -max_total_time=180 -max_len=2048
"""

import sys
from pathlib import Path

from tests.fuzz.engine import fuzz, noting_failures
from tests.io.readers import READERS, survives
from tests.io.saving import PACKINGS
from tests.io.test_mutations import PIECES


def check(data):
    if data:
        reader = READERS[data[0] % len(READERS)]
        (path := Path(sys.argv[1]) / reader.name).write_bytes(data[1:])
        survives(reader.read, path)


if __name__ == "__main__":
    seeds = [bytes([at]) + reader.text.encode() for at, reader in enumerate(READERS)]
    seeds += [b"\0" + pack("a.csv", b"x,y\n1,a\n")[:2047] for pack in PACKINGS.values()]
    seeds.append(b"\0" + READERS[0].text.encode("utf-16"))
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        check(seed)  # loads the modules that are imported late
    packages = ["formats", "tables.features", "structures.trees", "structures.taxonomy"]
    fuzz(noting_failures(check), seeds, [*packages, "structures.alignment"], PIECES)
