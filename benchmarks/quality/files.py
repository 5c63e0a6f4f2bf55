"""Every public data file goes through the command line as it is, and gives the counts that its makers state.

    python -m benchmarks.quality.files DATA [SET...]

Training stops after one pass, since only reading is on trial. The commands run in this process, which spares each its
start-up. The exit status is 1 if any count differs.
"""

import csv
import gzip
import io
import json
import shlex
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

from structmargin.cli import app

TEMPLATE = "--template {data}/formats/crfpp/chunking/template"


def train(task: str, arguments: str, n: int, **more: int) -> tuple[str, dict]:
    return f"train {task} {arguments} --max-iter 1 -q -o model", {"n_examples": n, **more}


def evaluate(arguments: str, n: int, **more: int) -> tuple[str, dict]:
    return f"evaluate model {arguments}", {"n_examples": n, **more}


def inspect(**counts: int) -> tuple[str, dict]:
    """A count that `inspect` gives as a list is that list's length."""
    return "inspect model --top 1", counts


def treebank(path: str, n: int) -> list[tuple[str, dict]]:
    """Only short sentences are trained on and parsed, but `predict` reads and counts every tree."""
    short = train("grammar", f"{path} --max-length 5 --features rules", n)[0]
    return [(short, {}), (f"predict model {path} --max-length 5", {"n_examples": n})]


def spanish(options: str = "") -> list[tuple[str, dict]]:
    return [
        train("sequence", f"@/esp.train.gz {options} {TEMPLATE}", 8323),
        evaluate(f"@/esp.testa.gz {options}", 1915, n_tokens=52_923),
        evaluate(f"@/esp.testb.gz {options}", 1517, n_tokens=51_533),
    ]


# A path that starts with @ is inside the set's own folder.
SETS = {
    "20newsgroups": [
        train("multiclass", "@/20news-bydate.tar.gz/20news-bydate-train --encoding latin-1", 11_314),
        inspect(classes=20),
        evaluate("@/20news-bydate.tar.gz/20news-bydate-test --encoding latin-1", 7532),
    ],
    "sector": [
        train("multiclass", "@/sector.scale.bz2", 6412, n_features=55_197),
        evaluate("@/sector.t.scale.bz2", 3207, labels=105),
    ],
    "letter": [
        train("multiclass", "@/letter-recognition.data.gz --label 1", 20_000, n_features=16),
        inspect(classes=26),
    ],
    "pendigits": [
        train("multiclass", "@/pendigits.gz", 7494, n_features=16),
        evaluate("@/pendigits.t.gz", 3498, labels=10),
    ],
    "formats/svm-light": [
        train("multiclass", "@/example1/train.dat.gz", 2000),
        evaluate("@/example1/test.dat.gz", 600, labels=2),
        train("multiclass", "@/example3/train.dat", 12),
        evaluate("@/example3/test.dat", 4),
    ],
    "formats/svm-multiclass": [
        train("multiclass", "@/example4/train.dat", 300),
        evaluate("@/example4/test.dat", 2000, labels=7),
    ],
    "clinc150": [  # its one file holds all the splits, so `split_clinc150` makes a table of each
        train("taxonomy", "train.csv --taxonomy @/domains.json", 15_000),
        inspect(nodes=160),
        evaluate("val.csv", 3000),
        evaluate("test.csv", 4500),
    ],
    "diatoms": [
        train("taxonomy", "@/Diatoms_train.arff.gz", 2065, n_features=371),
        inspect(nodes=398),
        evaluate("@/Diatoms_test.arff.gz", 1054),
    ],
    "imclef07a": [
        train("taxonomy", "@/ImCLEF07A_Train.arff.gz", 10_000, n_features=80),
        inspect(nodes=96),
        evaluate("@/ImCLEF07A_Test.arff.gz", 1006),
    ],
    "conll2000": [
        train("sequence", f"@/train.txt.gz {TEMPLATE}", 8936),
        evaluate("@/train.txt.gz", 8936, n_tokens=211_727, labels=22),
        evaluate("@/test.txt.gz", 2012, n_tokens=47_377),
    ],
    "conll2002-es": spanish(),
    "conll2002-es/latin1": spanish("--encoding latin-1"),
    "ocr-letters": [
        train("sequence", "@/letter.data.gz --sequence 4 --label 2 --ignore 1,3,5,6", 6877, n_features=128),
        evaluate("@/letter.data.gz", 6877, n_tokens=52_152, labels=26),
    ],
    "ud-en-partut": [
        train("sequence", "@/en_partut-ud-train.conllu.gz", 1781),
        evaluate("@/en_partut-ud-dev.conllu.gz", 156, n_tokens=2722),
        evaluate("@/en_partut-ud-test.conllu.gz", 153, n_tokens=3408),
        evaluate("{data}/formats/conllu/en_partut-ud-dev.conllu", 156, n_tokens=2722),
    ],
    "formats/svm-hmm": [
        train("sequence", "@/declaration_of_independence.dat", 36),
        evaluate("@/gettysburg_address.dat", 10, n_tokens=290),
    ],
    "formats/crfpp": [
        train("sequence", f"@/chunking/train.data {TEMPLATE}", 77),
        evaluate("@/chunking/test.data", 823),
        train("sequence", "@/seg/train.data --template @/seg/template", 36),
        evaluate("@/seg/test.data", 19),
    ],
    "formats/crfsuite": [train("sequence", "@/train_small.txt", 35), evaluate("@/test_small.txt", 39, n_tokens=948)],
    "formats/conlleval": [
        ("train sequence @/output.txt --label 3 --columns 1,2 --max-iter 1 -q -o model", {}),
        ("evaluate model @/output.txt", {"n_tokens": 961}),
    ],
    "prefab4": [
        train(
            "alignment", "@/prefab.tar.gz --start {data}/formats/blosum/BLOSUM62 --gap-open -11 --gap-extend -1", 1682
        ),
        evaluate("{data}/homstrad-homfam/homfam.tar.gz", 4197),
        evaluate("{data}/balifam/balifam100-ref.tar.gz/balifam100/ref", 54_481),
    ],
    "ptb-sample": treebank("@/combined.tar.gz", 3914),
    "craft": treebank("@/penn.tar.gz", 18_951 + 2780 + 9099),
    "gum": treebank("@/const.tar.gz", 10_910 + 1679 + 1569 + 1334),
    "formats/evalb": [
        train("grammar", "@/sample.gld", 24),
        evaluate("@/sample.gld --evalb-parameters @/sample.prm", 24),
    ],
}


def split_clinc150(data: Path) -> None:
    with gzip.open(data / "clinc150/data_full.json.gz") as file:
        splits = json.load(file)
    for name in ("train", "val", "test"):
        with open(f"{name}.csv", "w", newline="", encoding="utf-8") as table:
            csv.writer(table).writerows([("query", "label"), *splits[name]])


def structmargin(*arguments: object) -> dict:
    """The JSON of a command, or its error."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = app.run([*map(str, arguments), "--json", *["--n-jobs=1"] * (arguments[0] != "inspect")])
    return {"error": err.getvalue().splitlines()[-1]} if status else json.loads(out.buffer.getvalue())


def check(data: Path, name: str) -> bool:
    good = True
    for command, expected in SETS[name]:
        result = structmargin(*(word.replace("@", str(data / name)).format(data=data) for word in shlex.split(command)))
        found = {key: value if isinstance(value := result.get(key), int | None) else len(value) for key in expected}
        fault = result.get("error") or (found != expected and f"expected {expected}")
        counts = ", ".join(f"{key} {value}" for key, value in found.items())
        shown = command.replace("@", name).replace("{data}/", "").replace(" --max-iter 1 -q -o model", "")
        print(f"| `{shown}` | {counts} | {fault or 'ok'} |", flush=True)
        good &= not fault
    return good


def main(data: Path, names: list[str]) -> int:
    print("| Command | Counts | Outcome |\n| --- | --- | --- |")
    good, editions = True, []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in names or SETS:
            if name == "clinc150":
                split_clinc150(data)
            good &= check(data, name)
            if name.startswith("conll2002-es"):
                editions.append(structmargin("inspect", "model", "--top", 10**7))
    if len(editions) == 2:
        same = "error" not in editions[0] and editions[0] == editions[1]
        print(f"\nThe UTF-8 and Latin-1 editions of conll2002-es give the same certificate and weights: {same}")
        good &= same
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
