"""The time and memory of a search from the command line, as the database grows.

Usage: python -m benchmarks.speed.search DATA
"""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.datasets.alignment import protein_families
from structmargin import SearchSVM

RUNS = ((1, 20_000), (1, 200_000), (10, 200_000))  # queries and sequences in the database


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
    print("| Queries | Sequences | Residues | Seconds | CPU seconds | Peak memory, MB |", "| --- " * 6 + "|", sep="\n")
    with tempfile.TemporaryDirectory() as name:
        folder, residues = Path(name), {}
        model = SearchSVM(max_rounds=1).fit(X[:100], y[:100])
        model.save(folder / "model")
        for count, size in RUNS:
            if size not in residues:
                residues[size] = write_database(folder / f"{size}.fa.gz", X, size)
            (folder / "queries.fa").write_text("".join(f">q{k}\n{x}\n" for k, x in enumerate(queries[:count])))
            command = [
                sys.executable,
                "-m",
                "structmargin",
                "predict",
                "model",
                "queries.fa",
                "--database",
                f"{size}.fa.gz",
            ]
            start, process = time.perf_counter(), subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit("the search failed")
            times = f"{time.perf_counter() - start:.1f} | {usage.ru_utime + usage.ru_stime:.1f}"
            print(f"| {count} | {size:,} | {residues[size]:,} | {times} | {usage.ru_maxrss / 1024:.0f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
