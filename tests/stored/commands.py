"""Command-line models of every task. Release 0.1.0 ran this file to write them and their output to `ARCHIVE`."""

import json
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from tests.cli.commands import run
from tests.stored import alignment, grammar, sequence

ARCHIVE = Path(__file__).parent / "format-1" / "commands.tar.xz"
_SENTENCES = [[token.split("/") for token in line.split()] for line in sequence.TAGGED]
_OFFERS = """\
offer,size,price,label
50%,$3,1.5,a>x
all of it at 50% off,"1,200,000",2,a>x
$5,big,"1,200.50",a>y
pay 5 now or never,(4),7,a>y
"1,500.5",small,12%,b>z
0.5 of 1 will do,big,3,b>z
"""
FILES = {
    "offers.csv": _OFFERS,
    "notes.csv": "text,label\n50%,a\nhalf is 0.5,a\n$7,b\n50 of the 7,b\n(3),c\nminus 3,c\n",
    "notes.txt": "50%\n$7\n(3)\n",
    "rows.svm": "1 1:1 3:0.5\n2 2:1\n3 3:1 4:2\n1 1:2\n",
    "train.conll": "\n".join("".join(" ".join(token) + "\n" for token in sentence) for sentence in _SENTENCES),
    "raw.txt": "Ann Lee's left New-York today.\nBo greets Oslo!\n",
    "spans.jsonl": '{"text": "Ann left York.", "label": [[0, 3, "PER"], [9, 13, "LOC"]]}\n' * 2,
    "words.csv": "sentence,word,tag\n1,Ann,PER\n1,pays,O\n1,50%,NUM\n2,007,NUM\n2,Bo,PER\n1,$5,NUM\n1,now,O\n",
    "steps.csv": "sequence,x,load,state\n1,0.5,50%,a\n1,2,full,b\n2,3,none,b\n2,0.1,50%,a\n3,1,some,c\n3,2,full,b\n",
    "template": sequence.TEMPLATE,
    "family.fa": ">p\n{}\n>q\n{}\n".format(*alignment.ROWS[0]),
    "new.fa": ">a\nMKVLWHEDPS\n>b\nMRLYHQDPN\n",
    "matches.csv": "a,b,match\ncarl,karl,1\ncarl,earl,0\nphilip,filip,1\nphilip,polo,0\n",
    "bank.mrg": "\n".join(grammar.TREES),
    "sentences.txt": "Bo eats rice, with beans .\nthe cat naps.\n",
    "tags.txt": "N V N .\n",
}
# For each model: the arguments of `train`, and those of each `predict`.
MODELS = {
    "offers": ("multiclass offers.csv --categorical size --text offer", ["offers.csv --k-best 3"]),
    "notes": ("multiclass notes.csv", ["notes.csv --k-best 3", "notes.txt --k-best 3"]),
    "rows": ("multiclass rows.svm --kernel rbf", ["rows.svm --k-best 2"]),
    "arrows": ("taxonomy offers.csv --categorical size --text offer --separator >", ["offers.csv --k-best 2"]),
    "arrows-in-names": ("taxonomy offers.csv --ignore size --text offer", ["offers.csv --k-best 2"]),
    "columns": ("sequence train.conll --template template --calibrate train.conll", ["train.conll --margins"]),
    "spans": ("sequence spans.jsonl", ["spans.jsonl", "raw.txt --margins"]),
    "words": ("sequence words.csv", ["words.csv --margins", "raw.txt --margins"]),
    "steps": ("sequence steps.csv", ["steps.csv --margins"]),
    "aligner": ("alignment family.fa --prior BLOSUM62", ["new.fa"]),
    "matcher": ("homology matches.csv", ["matches.csv --k-best 2"]),
    "parser": ("grammar bank.mrg --input words -C 1", ["sentences.txt", "bank.mrg"]),
    "rules": ("grammar bank.mrg --features rules", ["tags.txt"]),
}


def train(name, *more):
    outcome = run("train", *MODELS[name][0].split(), "--checkpoint", f"{name}.checkpoint", *more, "--json")
    return outcome.json


def predictions(name):
    """With numbers rounded, since the order of a sum may change."""
    outputs = [run("predict", f"{name}.ssvm", *arguments.split(), "--json") for arguments in MODELS[name][1]]
    assert not any(output.status for output in outputs), [output.err for output in outputs]
    return [json.loads(output.out, parse_float=lambda text: round(float(text), 7))["predictions"] for output in outputs]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, tarfile.open(ARCHIVE, "x:xz") as archive, chdir(folder):
        for name, text in FILES.items():
            Path(name).write_text(text, encoding="utf-8")
        for name in MODELS:
            train(name, "-o", f"{name}.ssvm")
        Path("expected.json").write_text(json.dumps({name: predictions(name) for name in MODELS}))
        for path in sorted(Path().iterdir()):
            archive.add(path)
