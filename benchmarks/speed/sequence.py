"""Chunking `conll2000` with CRF++'s template, against python-crfsuite.

For the races to an F1, each tool gets the setting and the number of passes that reach it soonest.
"""

import ctypes
import gzip
import json
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import structmargin

from . import crfsuite_script
from .measure import STRUCTMARGIN, Outcome, Work, command, timed
from .rows import Contender, Race

F1, C = 93.5, 0.1
PASSES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30)
OUR_SETTINGS = [{"C": C}, {"C": 0.03}]
PEER_SETTINGS = [{"algorithm": "ap"}, {"algorithm": "pa", "c": 1.0}, {"algorithm": "pa", "c": 0.01}]


def template(work: Work) -> Path:
    return work.data / "formats/crfpp/chunking/template"


def attributes(work: Work, part: str) -> tuple[list, list]:
    """Attribute lists as a user's code makes them, with a string of its own for each token and feature."""

    def expand_all() -> tuple[list, list]:
        expand = crfsuite_script.expander(template(work))
        sentences = list(crfsuite_script.read(_file(work, part)))
        return [expand(columns[:-1]) for columns in sentences], [list(columns[-1]) for columns in sentences]

    return work.cached(f"conll2000-{part}", expand_all)


def _file(work: Work, part: str) -> Path:
    if not work.quick:
        return work.data / f"conll2000/{part}.txt.gz"
    path = work.scratch / f"{part}.txt.gz"
    path.write_bytes(gzip.compress((work.data / f"formats/crfpp/chunking/{part}.data").read_bytes()))
    return path


def _f1(work: Work, predict: Callable[[list], list]) -> float:
    from structmargin.metrics import chunk_f1

    X, y = attributes(work, "test")
    return 100 * chunk_f1(y, predict(X))


def _fit_ours(work: Work, X: list, y: list, settings: dict) -> tuple[Outcome, object]:
    warnings.filterwarnings("ignore", "Training stopped")
    structmargin.SequenceSVM(max_iter=2).fit(X[:20], y[:20]).predict(X[:20])  # loads the compiled code
    with timed() as outcome:
        model = structmargin.SequenceSVM(**settings).fit(X, y)
    outcome.score = _f1(work, model.predict)
    return outcome, model


def _fit_peer(work: Work, X: list, y: list, settings: dict) -> tuple[Outcome, object]:
    with timed() as outcome:
        trainer = crfsuite_script.filled(zip(X, y, strict=True))
        _train_peer(work, trainer, settings)
    outcome.score = _f1(work, _peer_tagger(work.scratch / "trial.crfsuite"))
    return outcome, trainer


def _train_peer(work: Work, trainer, settings: dict) -> None:
    ctypes.CDLL(None).srand(1)  # CRFsuite shuffles with rand(), and this is its state in a new process
    crfsuite_script.train(trainer, work.scratch / "trial.crfsuite", **settings)


def _our_trials(work: Work, X: list, y: list) -> Callable[[dict], Outcome]:
    return lambda settings: _fit_ours(work, X, y, settings)[0]


def _peer_trials(work: Work, X: list, y: list) -> Callable[[dict], Outcome]:
    """The examples are appended once, and each trial is charged for that."""
    with timed() as appending:
        trainer = crfsuite_script.filled(zip(X, y, strict=True))

    def trial(settings: dict) -> Outcome:
        with timed() as outcome:
            _train_peer(work, trainer, settings)
        outcome.cpu += appending.cpu
        outcome.score = _f1(work, _peer_tagger(work.scratch / "trial.crfsuite"))
        return outcome

    return trial


def _peer_tagger(path: Path) -> Callable[[list], list]:
    import pycrfsuite

    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    return lambda X: list(map(tagger.tag, X))


def fastest(work: Work, ours: bool) -> tuple[dict, list[dict]]:
    """The settings that reach the F1 soonest, and the scores on the way there."""
    trials, limit = (_our_trials, "max_iter") if ours else (_peer_trials, "max_iterations")

    def search() -> tuple[dict, list[dict]]:
        trial = trials(work, *attributes(work, "train"))
        best, soonest = None, float("inf")
        for settings in OUR_SETTINGS if ours else PEER_SETTINGS:
            curve = []
            for passes in PASSES:
                outcome = trial(settings | {limit: passes})
                curve.append({"seconds": outcome.cpu, "score": outcome.score})
                print(settings, passes, curve[-1])
                if outcome.cpu >= soonest:
                    break
                if outcome.score >= _goal(work):
                    best, soonest = (settings | {limit: passes}, curve), outcome.cpu
                    break
        if best is None:
            raise RuntimeError(f"no setting reaches F1 {_goal(work)}")
        return best

    return work.cached(f"conll2000-fastest-{'ours' if ours else 'peer'}", search, ours)


def _goal(work: Work) -> float:
    return 75.0 if work.quick else F1


def _note(work: Work, settings: dict, score: float) -> str:
    if score < _goal(work):
        raise RuntimeError(f"{settings} reached F1 {score:.2f}, short of {_goal(work)}")
    return f"{', '.join(f'{name}={value}' for name, value in settings.items())}, F1 {score:.2f}"


def from_lists(work: Work, ours: bool) -> Outcome:
    settings, curve = fastest(work, ours)
    outcome = (_fit_ours if ours else _fit_peer)(work, *attributes(work, "train"), settings)[0]
    outcome.note, outcome.curve = _note(work, settings, outcome.score), curve
    return outcome


def our_command(work: Work, to_f1: bool = True, **environment: str) -> Outcome:
    from benchmarks.datasets.sequence import columns

    settings, model = fastest(work, True)[0] if to_f1 else {"C": C}, work.scratch / "command.ssvm"
    options = ["-C", settings["C"], "--n-jobs", 1, *(["--max-iter", settings["max_iter"]] if to_f1 else [])]
    files = _file(work, "train"), "--template", template(work), "-o", model
    outcome, _ = command(*STRUCTMARGIN, "train", "sequence", *files, *options, **environment)
    X = columns(_file(work, "test"))[0]
    outcome.note = _note(work, settings, _f1(work, lambda _: structmargin.load(model).predict(X)))
    return outcome


def peer_command(work: Work) -> Outcome:
    settings, model = fastest(work, False)[0], work.scratch / "command.crfsuite"
    files = _file(work, "train"), template(work), model
    outcome, _ = command(sys.executable, "-P", crfsuite_script.__file__, *files, json.dumps(settings))
    outcome.note = _note(work, settings, _f1(work, _peer_tagger(model)))
    return outcome


def certified(work: Work, n_jobs: int = 1) -> Outcome:
    outcome, model = _fit_ours(work, *attributes(work, "train"), {"C": C, "n_jobs": n_jobs})
    if not model.converged_:
        raise RuntimeError(f"the gap is still {model.gap_:.2%}")
    outcome.note = f"gap {model.gap_:.2%} after {model.n_iter_} passes, F1 {outcome.score:.2f}"
    if n_jobs == 1:
        before, busy = outcome.wall - model.history_[-1]["seconds"], outcome.cpu / outcome.wall
        outcome.curve = [
            {"seconds": busy * (before + step["seconds"]), "excess": step["primal"] / model.dual_ - 1}
            for step in model.history_
            if step["certified"]
        ]
    return outcome


def lbfgs(work: Work) -> Outcome:
    """The peer has no hinge loss, so its curve is that of its own objective, against its last value."""
    outcome, trainer = _fit_peer(work, *attributes(work, "train"), {"algorithm": "lbfgs"})
    steps, seconds = trainer.logparser.iterations, outcome.cpu
    outcome.note = f"{len(steps)} iterations, F1 {outcome.score:.2f}"
    for step in reversed(steps):
        outcome.curve.insert(0, {"seconds": seconds, "excess": step["loss"] / steps[-1]["loss"] - 1})
        seconds -= step["time"]
    return outcome


def tagger(work: Work, ours: bool) -> Callable[[list], list]:
    """The model of the race to an F1, read from its file."""

    def train() -> bytes:
        model = (_fit_ours if ours else _fit_peer)(work, *attributes(work, "train"), fastest(work, ours)[0])[1]
        if ours:
            model.save(work.scratch / "trial.ssvm")
        return (work.scratch / f"trial.{kind}").read_bytes()

    kind = "ssvm" if ours else "crfsuite"
    path = work.scratch / f"tagger.{kind}"
    path.write_bytes(work.cached(f"conll2000-{kind}", train, ours))
    return structmargin.load(path).predict if ours else _peer_tagger(path)


def tagging(work: Work, ours: bool) -> Outcome:
    predict, (X, _) = tagger(work, ours), attributes(work, "test")
    predict(attributes(work, "test")[0][:20])
    with timed() as outcome:
        predict(X)
    outcome.amount = sum(map(len, X))
    return outcome


_OUR_MODEL, _PEER_MODEL = partial(tagger, ours=True), partial(tagger, ours=False)
_ours = partial(Contender, "structmargin", prepare=_OUR_MODEL)
_peer = partial(Contender, "python-crfsuite", needs="pycrfsuite", prepare=_PEER_MODEL)
_LISTS = _ours(partial(from_lists, ours=True)), _peer(partial(from_lists, ours=False))
_COMMANDS = _ours(our_command), _peer(peer_command)
_TAGGERS = _ours(partial(tagging, ours=True)), _peer(partial(tagging, ours=False))
_CERTIFIED, _LBFGS = _ours(certified, prepare=None), Contender("python-crfsuite, L-BFGS", lbfgs, "pycrfsuite")
_THREADS = Contender("two threads", partial(certified, n_jobs=2), cores=2), Contender("one thread", certified)

ROWS = [
    Race("conll-lists", f"`conll2000`, attribute lists to test F1 {F1}", *_LISTS),
    Race("conll-command", "The same from the file and template, whole command", *_COMMANDS),
    Race("conll-gap", "`conll2000` to a certified 1% gap, or the peer's default stop", _CERTIFIED, _LBFGS),
    Race("conll-tagging", "Tagging `conll2000`, from attribute lists", *_TAGGERS, unit="tokens"),
    Race("conll-threads", "`conll2000` training, two threads against one", *_THREADS),
    Race(
        "conll-memory",
        "Peak memory of the `conll2000` command, run to a 1% gap",
        _ours(partial(our_command, to_f1=False), prepare=None),
        _COMMANDS[1],
        memory=True,
    ),
]
