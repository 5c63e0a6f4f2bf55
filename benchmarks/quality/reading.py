"""Time and memory of reading generated files of about 1 MB and of 10 times that, in usual and in awkward shapes.

python -m benchmarks.quality.reading [WORD...]
"""

import json
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from structmargin.io.source import source
from structmargin.tables.formats.records import join_inputs, read_records
from structmargin.tasks.sequence.formats.conll import read_conll
from structmargin.tasks.sequence.formats.conllu import read_conllu
from structmargin.tasks.sequence.formats.crfsuite import read_crfsuite

from .capped import run_capped

_SIZE = 10**6
_draw = random.Random(0)


def _numbers(n: int) -> list[str]:
    return [f"{_draw.gauss(0, 10):.4f}" for _ in range(n)]


def _words(n: int) -> list[str]:
    return [f"w{int(_draw.paretovariate(0.3)) % 50_000}" for _ in range(n)]


def _rows(row: Callable[[], str], head: str = "") -> Callable[[int], str]:
    return lambda size: head + "".join(row() + "\n" for _ in range(size // len(row())))


def _pairs(n: int) -> str:
    return " ".join(f"{7 * at + 1}:{value}" for at, value in enumerate(_numbers(n)))


def _sentence(line: str) -> Callable[[], str]:
    return lambda: "".join(line.format(word, at) + "\n" for at, word in enumerate(_words(20), 1))


def _records(path: Path) -> object:
    return join_inputs([chunk.X for chunk in read_records(path, {})])


def _all(read: Callable) -> Callable[[Path], object]:
    return lambda path: list(read(source(path)))


_ARFF = "".join(f"@attribute a{at} numeric\n" for at in range(20)) + "@attribute class {a}\n@data\n"
FILES: dict[str, tuple[Callable[[int], str], Callable[[Path], object]]] = {
    "CSV, numbers": (_rows(lambda: ",".join(_numbers(20)) + ",a"), _records),
    "CSV, decimal commas": (_rows(lambda: ";".join(_numbers(20)).replace(".", ",") + ";a"), _records),
    "CSV, gaps in the numbers": (_rows(lambda: ",".join(_draw.sample([*_numbers(19), ""], 20)) + ",a"), _records),
    "CSV, quoted text": (_rows(lambda: f'"{", ".join(_words(30))}",a', "text,label\n"), _records),
    "CSV, 20 wide rows": (lambda size: "".join(",".join(_numbers(size // 160)) + ",a\n" for _ in range(20)), _records),
    "TSV, an open quote in each row": (_rows(lambda: f'5"\t"{" ".join(_words(9))}\ta', "x\ty\tlabel\n"), _records),
    "JSON Lines": (_rows(lambda: json.dumps({"x": _draw.random(), "t": " ".join(_words(9)), "y": "a"})), _records),
    "ARFF": (_rows(lambda: ",".join(_numbers(20)) + ",a", _ARFF), _records),
    "SVM-light": (_rows(lambda: "1 " + _pairs(50)), _records),
    "SVM-light, one line": (lambda size: "1 " + _pairs(size // 14), _records),
    "CoNLL": (_rows(_sentence("{} NN B-NP")), _all(read_conll)),
    "CoNLL-U": (_rows(_sentence("{1}\t{0}\t{0}\tNOUN\tNN\t_\t0\tdep\t_\t_")), _all(read_conllu)),
    "CRFsuite": (_rows(_sentence("B\tw={0}\tprefix={0}\tpos=NN\tat={1}")), _all(read_crfsuite)),
}


def _measure(name: str, path: str) -> None:
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    FILES[name][1](Path(path))
    print(time.process_time() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e6)


def main(words: list[str]) -> None:
    print("| File | 1×, CPU s | 10×, CPU s | MB/s at 10× | 1×, added MB | 10×, added MB |\n| --- |" + " ---: |" * 5)
    with tempfile.TemporaryDirectory() as folder:
        for name, (make, _) in FILES.items():
            if words and not any(word in name for word in words):
                continue
            figures = []
            for size in (_SIZE, 10 * _SIZE):
                _draw.seed(0)
                n_bytes = (path := Path(folder) / "data").write_text(make(size))
                run = run_capped(["-m", __spec__.name, "--measure", name, path])
                if run.status:
                    sys.exit(f"{name}: {run.output}")
                figures.append([float(word) for word in run.output.split()[-2:]])
            (short, small), (long, large) = figures
            row = f"{short:.2f} | {long:.2f} | {n_bytes / 1e6 / long:.0f} | {small:.0f} | {large:.0f}"
            print(f"| {name} | {row} |", flush=True)


if __name__ == "__main__":
    _measure(*sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main(sys.argv[1:])
