"""Pass each limit, at its default, in a process whose memory is capped, and see how it refuses.

python -m benchmarks.quality.limits [NAME...]
"""

import gzip
import io
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from structmargin import limits

from .capped import CAP, run_capped

QUICK = 20  # CPU seconds


class Trial(NamedTuple):
    limit: limits.Limit
    what: str
    task: str  # with its options; or "python", for a script
    name: str
    content: Callable[[], str | bytes]


def _repeated(text: str, size: int) -> bytes:
    """A gzip file that unpacks to the text over and over."""
    block = text.encode() * (2**24 // len(text))
    return gzip.compress(block, 6) * (size // len(block) + 1)


def _boasting_zip() -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", "x,label\n")
        archive.filelist[0].file_size = 9 * 2**30
    return buffer.getvalue()


def _lines(line: str, n: int) -> str:
    return "".join(line.format(at) + "\n" for at in range(n))


def _fasta(n_rows: int, length: int) -> str:
    return _lines(">s{}\n" + "ACDE" * (length // 4), n_rows)


def _tree(n_words: int) -> str:
    return "(S (N a) " * (n_words - 1) + "(V b)" + ")" * (n_words - 1) + "\n"


def _sparse_arff() -> str:
    return _lines("@attribute a{} numeric", 50_000) + "@attribute class {a,b}\n@data\n" + _lines("{{{} 1}}", 20_000)


_ENDLESS = """
import itertools, sys, structmargin
from structmargin.errors import InputError

class Endless:
    def joint_feature(self, x, y): return [float(y)]
    def loss(self, y_true, y): return float(y != y_true)
    def outputs(self, x): return itertools.count()

try:
    structmargin.StructuralSVM(Endless()).fit([0, 1], [0, 1])
except InputError as error:
    sys.exit(f"Error: {error}")
"""

# fmt: off
TRIALS = [
    Trial(limits.FEATURE_INDEX, "index 10⁹", "multiclass", "a.svm", lambda: "1 1:1\n2 1000000000:1\n"),
    Trial(limits.LINE_LENGTH, "a line of 1 GiB", "multiclass", "a.csv.gz", lambda: _repeated("1,", 2**30)),
    Trial(limits.SEQUENCE_LENGTH, "250 million tokens with no blank line", "sequence", "a.conll.gz",
          lambda: _repeated("a X\n", 10**9)),
    Trial(limits.SEQUENCE_LENGTH, "2 million residues", "alignment", "a.fa", lambda: _fasta(2, 2_000_000)),
    Trial(limits.TREE_DEPTH, "a tree 100,000 deep", "grammar", "a.mrg", lambda: _tree(100_000)),
    Trial(limits.TREE_DEPTH, "a path 100,000 deep", "taxonomy", "a.csv",
          lambda: f"x,label\n1,b\n2,{'a/' * 100_000}a\n"),
    Trial(limits.LABELS, "200,000 classes", "multiclass", "a.csv", lambda: "x,label\n" + _lines("1,c{}", 200_000)),
    Trial(limits.LABELS, "200,000 tags", "sequence --label 2", "a.conll", lambda: _lines("a T{}\n", 200_000)),
    Trial(limits.UNPACKED_BYTES, "gzip that unpacks to 20 GiB", "sequence", "a.conll.gz",
          lambda: _repeated("a X\n\n", 20 * 2**30)),
    Trial(limits.UNPACKED_BYTES, "zip that lists 9 GiB", "multiclass", "a.zip", _boasting_zip),
    Trial(limits.WEIGHT_BYTES, "90 million features, 100 classes", "multiclass", "a.svm",
          lambda: _lines("{} 90000000:1", 100)),
    Trial(limits.WEIGHT_BYTES, "50,000 tags", "sequence --label 2", "a.conll", lambda: _lines("a T{}\n", 50_000)),
    Trial(limits.SEARCH_BYTES, "a pair of 200,000 residues", "alignment", "a.fa", lambda: _fasta(2, 200_000)),
    Trial(limits.TABLE_CELLS, "sparse ARFF, 20,000 by 50,000", "multiclass", "a.arff", _sparse_arff),
    Trial(limits.TABLE_CELLS, "JSON, 200,000 rows with 5,000 keys", "multiclass", "a.jsonl",
          lambda: _lines('{{"k{}": 1, "label": "a"}}', 5000) * 40),
    Trial(limits.PARSE_LENGTH, "a sentence of 2,000 words", "grammar", "a.mrg", lambda: _tree(2000)),
    Trial(limits.PARSE_STEPS, "F₁ loss on 390 words", "grammar --loss f1 --rescaling slack", "a.mrg",
          lambda: _tree(390) * 20),
    Trial(limits.ALIGNMENT_CELLS, "slack rescaling on 4,000 residues", "alignment --rescaling slack", "a.fa",
          lambda: _fasta(2, 4000)),
    Trial(limits.ALIGNMENT_PAIRS, "a family of 5,000", "alignment", "a.fa", lambda: _fasta(5000, 40)),
    Trial(limits.OUTPUTS, "a structure with endless outputs", "python", "endless.py", lambda: _ENDLESS),
]
# fmt: on


def untried() -> list[str]:
    stated = [limit for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    return [limit.name for limit in stated if all(trial.limit is not limit for trial in TRIALS)]


def attempt(trial: Trial, folder: Path) -> bool:
    """Print a row of the table, and say whether the refusal was as promised."""
    content, path = trial.content(), folder / trial.name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    train = ["-m", "structmargin", "train", *trial.task.split(), path, "-o", folder / "model", "-q", "--n-jobs", "1"]
    run = run_capped([path] if trial.task == "python" else train)
    message = run.output.strip().rpartition("\n")[2]
    is_named = trial.limit.variable in message and f"{trial.limit.default:,}" in message
    is_right = run.status == 1 and is_named and "Traceback" not in run.output and run.seconds < QUICK
    verdict = "yes" if is_right else f"NO (status {run.status}): {message[:200]}"
    print(f"| `{trial.limit.name}` | {trial.what} | {run.seconds:.1f} | {run.megabytes:.0f} | {verdict} |", flush=True)
    return is_right


def main(names: list[str]) -> int:
    print(f"Address space is capped at {CAP >> 30} GiB.\n")
    print("| Limit | Input | CPU s | Peak MB | Refused by name |\n| --- | --- | ---: | ---: | --- |")
    with tempfile.TemporaryDirectory() as folder:
        results = [attempt(trial, Path(folder)) for trial in TRIALS if not names or trial.limit.name in names]
    if missing := untried():
        print(f"\nThere is no trial for {', '.join(missing)}.")
    return int(bool(missing) or not results or not all(results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
