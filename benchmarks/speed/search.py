"""The time and memory of a search from the command line, as the database grows.

Usage: python -m benchmarks.speed.search DATA
"""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.datasets.alignment import protein_families
from structmargin import SearchSVM

RUNS = ((1, 20_000), (1, 200_000), (10, 20_000))  # queries and sequences in the database
# A child's `ru_maxrss` starts at its parent's, so the child reads its own peak from Linux.
PROGRAM = """
import re, sys, time
from structmargin.cli.app import run
assert run(sys.argv[1:]) == 0
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(f"{time.process_time():.1f} | {peak / 1024:.0f}")
"""


def write_database(path: Path, proteins: list[str], size: int) -> int:
    """Write shuffled proteins, and give the number of residues."""
    random, total = np.random.default_rng(0), 0
    with gzip.open(path, "wb", compresslevel=1) as file:
        for number in range(size):
            residues = random.permutation(np.frombuffer(proteins[number % len(proteins)].encode(), np.uint8))
            file.write(b">s%d\n%s\n" % (number, residues.tobytes()))
            total += len(residues)
    return total


def main(data: Path) -> None:
    X, y = protein_families(data, "homstrad-homfam")["train"]
    queries = [x for x in X if 200 <= len(x) <= 300]
    print("| Queries | Sequences | Residues | CPU seconds | Peak memory, MB |", "| --- " * 5 + "|", sep="\n")
    with tempfile.TemporaryDirectory() as name:
        folder, residues = Path(name), {}
        model = SearchSVM(max_rounds=1).fit(X[:100], y[:100])
        model.save(folder / "model")
        for count, size in RUNS:
            if size not in residues:
                residues[size] = write_database(folder / f"{size}.fa.gz", X, size)
            (folder / "queries.fa").write_text("".join(f">q{k}\n{x}\n" for k, x in enumerate(queries[:count])))
            command = [sys.executable, "-c", PROGRAM, "predict", "model", "queries.fa", "--database", f"{size}.fa.gz"]
            measured = subprocess.check_output(command, cwd=folder, text=True).splitlines()[-1]
            print(f"| {count} | {size:,} | {residues[size]:,} | {measured} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
