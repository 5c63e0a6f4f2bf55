"""What the commands promise: a quick stop, bounded memory, and a cheap path of C.

python -m benchmarks.quality.commands DATA [interrupt streaming path]
"""

import gzip
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from benchmarks.datasets.multiclass import letter, sector
from benchmarks.quality.files import structmargin
from structmargin import MulticlassSVM
from structmargin.base.tuning import grid_around


def start(*arguments: object, **settings) -> subprocess.Popen:
    command = [sys.executable, "-m", "structmargin", *map(str, arguments), "--n-jobs=1"]
    return subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **settings)


def interrupt(data: Path) -> None:
    template = data / "formats/crfpp/chunking/template"
    arguments = "train", "sequence", data / "conll2000/train.txt.gz", "--template", template, "-o", "chunker"
    with start(*arguments, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.split()[0] == "2")
        time.sleep(0.2)
        sent = time.perf_counter()
        process.send_signal(signal.SIGINT)
        last = process.stderr.read().splitlines()[-1]
    seconds = time.perf_counter() - sent
    f1 = structmargin("evaluate", "chunker.partial", data / "conll2000/test.txt.gz")["f1"]
    print(f"conll2000, Ctrl-C in pass 3: ended after {seconds:.2f} s with {last!r}; its F1 is {f1:.2%}")


def streaming(data: Path) -> None:
    source = data / "letter/letter-recognition.data.gz"
    structmargin("train", "multiclass", source, "--label", 1, "--max-iter", 1, "-o", "letters")
    rows = gzip.decompress(source.read_bytes())
    for copies in (4, 40):
        with open("rows.csv", "wb") as file:
            file.writelines([rows] * copies)
        process = start("predict", "letters", "rows.csv", "-o", "out.txt")
        peak = 0
        while process.poll() is None:  # the resource usage of a child would include its parent's memory
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()
            peak = int(status[0]) if status else peak
            time.sleep(0.05)
        n_lines = Path("out.txt").read_bytes().count(b"\n")
        print(f"predict, {n_lines:,} rows ({os.path.getsize('rows.csv') / 1e6:.0f} MB): peak {peak / 1e3:.0f} MB")


def path(data: Path) -> None:
    for name, load, C in (("sector", sector, 1), ("letter", letter, 0.03)):
        X, y, _, _ = load(data)
        cold = MulticlassSVM()
        warm, seconds = MulticlassSVM(warm_start=True), []
        cold.fit(X[:500], y[:500])  # compiles
        for model in (cold, warm):
            begin = time.process_time()
            for value in grid_around(C):
                model.set_params(C=value).fit(X, y)
            seconds.append(time.process_time() - begin)
        print(f"{name}, 7 values of C around {C}: {seconds[0]:.1f} CPU s apart, {seconds[1]:.1f} on a path")


if __name__ == "__main__":
    folder, parts = (
        Path(sys.argv[1]).resolve(),
        {part.__name__: part for part in (interrupt, streaming, path)},
    )
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for part in sys.argv[2:] or parts:
            parts[part](folder)
