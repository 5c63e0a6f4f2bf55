"""For each task, a fit of one pass over some examples and over 10 times as many, with its features and certificate."""

import ctypes
import gc
import warnings
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import numpy as np

import structmargin

from .measure import Outcome, Work, timed
from .rows import Contender, Growth


def _multiclass(work: Work) -> tuple:
    from .multiclass import load

    return structmargin.MulticlassSVM(), *load(work, "20newsgroups")[:2]


def _taxonomy(work: Work) -> tuple:
    from benchmarks.datasets.taxonomy import generated

    return structmargin.TaxonomySVM(), *generated(50_000, 0, branching=(6, 6, 6))


def _sequence(work: Work) -> tuple:
    from benchmarks.datasets.sequence import chunking_template, conll2000

    return structmargin.SequenceSVM(C=0.1, features=chunking_template(work.data)), *conll2000(work.data, "train")


def _alignment(work: Work) -> tuple:
    from benchmarks.datasets.alignment import prefab4

    return structmargin.AlignmentSVM(), *prefab4(work.data)["all"]


def _homology(work: Work) -> tuple:
    from structmargin.tasks.alignment.generator import homology_examples

    return structmargin.HomologySVM(), *homology_examples(2_000, np.random.default_rng(0))


def _grammar(work: Work) -> tuple:
    from benchmarks.datasets.grammar import craft

    trees = craft(work.data, "train", max_length=12)
    return structmargin.GrammarSVM(), [list(zip(t.words, t.tags, strict=True)) for t in trees], list(map(str, trees))


TASKS: dict[str, tuple[str, Callable[[Work], tuple]]] = {
    "multiclass": ("`20newsgroups`", _multiclass),
    "taxonomy": ("generated rows, 216 leaves", _taxonomy),
    "sequence": ("`conll2000`", _sequence),
    "alignment": ("`prefab4`", _alignment),
    "homology": ("generated sequences", _homology),
    "grammar": ("`craft`, up to 12 words", _grammar),
}


def _examples(work: Work, task: str) -> tuple:
    """An estimator, and the examples in random order."""

    def shuffled() -> tuple:
        model, X, y = TASKS[task][1](work)
        order = np.random.default_rng(0).permutation(len(y))[: len(y) // (100 if work.quick else 10) * 10]
        return model, *([items[n] for n in order] if isinstance(items, list) else items[order] for items in (X, y))

    return work.cached(f"scaling-{task}", shuffled, ours=True)


def _one_pass(model, X, y, some: slice) -> Outcome:
    from sklearn.base import clone

    model, X, y = clone(model).set_params(max_iter=1), X[some], y[some]
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # or memory that an earlier fit freed would hide growth
        trim(0)
    with timed() as outcome:
        model.fit(X, y)
    outcome.amount = len(y)
    return outcome


def grow(work: Work, task: str) -> Outcome:
    warnings.simplefilter("ignore")
    model, X, y = _examples(work, task)
    tenth = len(y) // 10
    _one_pass(model, X, y, slice(-tenth, None))  # warms up; on the small run's examples, it would fill caches for them
    small, large = (_one_pass(model, X, y, slice(n)) for n in (tenth, len(y)))
    large.details = asdict(small)
    return large


def _row(task: str) -> Growth:
    contender = Contender("structmargin", partial(grow, task=task), prepare=partial(_examples, task=task))
    return Growth(f"scaling-{task}", f"{task.capitalize()}: {TASKS[task][0]}", contender)


ROWS = [_row(task) for task in TASKS]
