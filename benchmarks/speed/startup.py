"""How soon the command answers, once its code is compiled."""

from functools import partial

from .measure import STRUCTMARGIN, Outcome, Work, command
from .rows import Contender, Race


def _predict(work: Work) -> tuple[Outcome, str]:
    small = work.data / "formats/crfpp/chunking/train.data"
    return command(*STRUCTMARGIN, "predict", work.scratch / "small.ssvm", small)


def prepare(work: Work) -> None:
    folder = work.data / "formats/crfpp/chunking"
    options = "--template", folder / "template", "-o", work.scratch / "small.ssvm"
    command(*STRUCTMARGIN, "train", "sequence", folder / "train.data", *options)
    _predict(work)


def predict(work: Work) -> Outcome:
    outcome, printed = _predict(work)
    outcome.note = f"{sum(map(bool, printed.splitlines())):,} tokens"
    return outcome


def show_help(work: Work) -> Outcome:
    return command(*STRUCTMARGIN, "--help")[0]


_ours = partial(Contender, "structmargin")
ROWS = [
    Race(
        "predict",
        "`structmargin predict` on a small file",
        _ours(predict, prepare=prepare),
        None,
    ),
    Race("help", "`structmargin --help`", _ours(show_help), None),
]
