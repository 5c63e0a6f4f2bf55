"""`conll2000`'s test file as training data of three shapes, each from words with the default settings, to a 1% gap.

The plain shape is its sentences with their chunk tags. Another joins each part of speech to the chunk tag, which gives
236 labels, and the last has no blank lines, so it is one sequence.
"""

from functools import partial

import structmargin
from benchmarks.datasets.sequence import columns

from .measure import STRUCTMARGIN, Outcome, Work, command, timed
from .rows import Contender, Race


def load(work: Work, shape: str) -> tuple[list, list]:
    X, y = (each[: 100 if work.quick else None] for each in columns(work.data / "conll2000/test.txt.gz"))
    words = [[word for word, _ in sentence] for sentence in X]
    if shape == "many labels":
        return words, [[f"{pos}_{tag}" for (_, pos), tag in zip(*pair, strict=True)] for pair in zip(X, y, strict=True)]
    if shape == "one sequence":
        return [[word for sentence in words for word in sentence]], [[tag for tags in y for tag in tags]]
    return words, y


def fit(work: Work, shape: str) -> Outcome:
    X, y = load(work, shape)
    _load_compiled_code()
    with timed() as outcome:
        model = structmargin.SequenceSVM().fit(X, y)
    if not model.converged_:
        raise RuntimeError(f"the gap is still {model.gap_:.2%}")
    outcome.note = f"{len(model.classes_)} labels, gap {model.gap_:.2%} after {model.n_iter_} passes"
    return outcome


def _load_compiled_code() -> None:
    for n_labels in (2, 48):
        words = [[str(number % n_labels) for number in range(48)]]
        structmargin.SequenceSVM(n_hash=2**17, tol=0.5).fit(words, words)


def whole_command(work: Work, shape: str) -> Outcome:
    path, sentences = work.scratch / "shape.txt", zip(*load(work, shape), strict=True)
    path.write_text("\n".join("".join(map("{} {}\n".format, *sentence)) for sentence in sentences), "utf-8")
    return command(*STRUCTMARGIN, "train", "sequence", path, "-o", work.scratch / "shape.ssvm", "--n-jobs", 1)[0]


def _contender(run, shape: str) -> Contender:
    return Contender(shape, partial(run, shape=shape), prepare=partial(run, shape=shape))


_SENTENCES = _contender(fit, "sentences")
_COMMANDS = _contender(whole_command, "many labels"), _contender(whole_command, "sentences")
ROWS = [
    Race(
        "many-labels",
        "`conll2000`'s test file with parts of speech joined to its chunk tags, against chunk tags alone",
        _contender(fit, "many labels"),
        _SENTENCES,
    ),
    Race("many-labels-command", "The same as whole commands", *_COMMANDS),
    Race(
        "long-sequence", "That file as one sequence, against its sentences", _contender(fit, "one sequence"), _SENTENCES
    ),
]
