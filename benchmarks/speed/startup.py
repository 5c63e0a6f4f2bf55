"""How soon a new process answers: once its code is compiled, and on the very first run."""

import json
import shutil
import sys
import tempfile
from functools import partial

from . import crfsuite_script, sequence
from .measure import STRUCTMARGIN, Outcome, Work, command
from .rows import Contender, Race

_TOKENS = [["The", "DT"], ["pound", "NN"], ["fell", "VBD"], ["sharply", "RB"], ["in", "IN"], ["May", "NNP"], [".", "."]]
_OUR_ANSWER = """
import json, sys, structmargin
print(*structmargin.load_predictor(sys.argv[1]).predict([json.loads(sys.argv[2])])[0])
"""
_PEER_ANSWER = """
import json, sys, pycrfsuite
tagger = pycrfsuite.Tagger()
tagger.open(sys.argv[1])
print(*tagger.tag(json.loads(sys.argv[2])))
"""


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


def prepare_answer(work: Work, ours: bool) -> None:
    """Keep the model that the `conll2000` command writes, and answer once with it."""
    kind = "ssvm" if ours else "crfsuite"
    (sequence.our_command if ours else sequence.peer_command)(work)
    shutil.copy(work.scratch / f"command.{kind}", work.scratch / f"answer.{kind}")
    first_answer(work, ours)


def first_answer(work: Work, ours: bool) -> Outcome:
    """A new process loads the `conll2000` model and tags one sentence. The peer is given its attributes ready-made."""
    tokens = _TOKENS if ours else crfsuite_script.expander(sequence.template(work))(list(zip(*_TOKENS, strict=True)))
    script, model = (_OUR_ANSWER, "answer.ssvm") if ours else (_PEER_ANSWER, "answer.crfsuite")
    outcome, printed = command(sys.executable, "-c", script, work.scratch / model, json.dumps(tokens))
    if len(printed.split()) != len(tokens):
        raise RuntimeError(f"expected {len(tokens)} labels, not {printed!r}")
    return outcome


def import_numba(work: Work) -> Outcome:
    return command(sys.executable, "-c", "import numba")[0]


def first_run(work: Work, to_f1: bool = True) -> Outcome:
    """The `conll2000` command with an empty cache. Kernels that came with a wheel are still used."""
    with tempfile.TemporaryDirectory(dir=work.scratch) as empty:
        return sequence.our_command(work, to_f1, NUMBA_CACHE_DIR=empty)


_ours = partial(Contender, "structmargin")
_peer = partial(Contender, "python-crfsuite", needs="pycrfsuite")
_ANSWER = _ours(partial(first_answer, ours=True), prepare=partial(prepare_answer, ours=True))
_PEER_ANSWERS = _peer(partial(first_answer, ours=False), prepare=partial(prepare_answer, ours=False))
_FIRST_RUN = _ours(first_run, cores=2, prepare=sequence.our_command)
_CERTIFIED = partial(sequence.our_command, to_f1=False)
_FIRST_CERTIFIED = _ours(partial(first_run, to_f1=False), cores=2)
_SECOND_CERTIFIED = Contender("the second run", _CERTIFIED, cores=2, prepare=_CERTIFIED)
_PEER_RUN = _peer(sequence.peer_command, cores=2, prepare=partial(sequence.fastest, ours=False))

ROWS = [
    Race(
        "first-run",
        "The first `conll2000` command to a 1% gap, with an empty cache and two cores",
        _FIRST_CERTIFIED,
        _SECOND_CERTIFIED,
    ),
    Race("first-run-peer", "The same to F1 93.5, against the peer's whole command", _FIRST_RUN, _PEER_RUN),
    Race(
        "first-answer",
        "A new process: `load_predictor` of the `conll2000` model, and one sentence",
        _ANSWER,
        Contender("`import numba` alone", import_numba),
    ),
    Race("first-answer-peer", "The same against the peer's process", _ANSWER, _PEER_ANSWERS),
    Race(
        "predict",
        "`structmargin predict` on a small file",
        _ours(predict, prepare=prepare),
        None,
    ),
    Race("help", "`structmargin --help`", _ours(show_help), None),
]
