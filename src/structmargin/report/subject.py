"""What a page is made from, and the parts that several tasks have."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from structmargin.io.output import counted

from .confusions import confusion_map
from .drawing.markup import Markup, tag
from .page import Section, bar, chips, note, picture, table, tiles

_N_SAMPLES = 3
_Task = TypeVar("_Task", covariant=True)

# A page opens with these sections, if it has them. They are all about the data.
SCORES, MISTAKES, CONFUSIONS = OPENING = "Scores", "Worst mistakes", "Confusions"


@dataclass(frozen=True)
class Data:
    """Labelled examples, with the model's predictions and scores."""

    name: str
    truths: Any  # in the model's own types
    predictions: Any
    scores: Mapping[str, Any]  # as `evaluate --json` gives them
    inputs: Callable[[Any], Any]  # the X of the examples at some positions
    place: Callable[[int], str]  # the file and line of an example


@dataclass(frozen=True)
class Subject(Generic[_Task]):
    """What a page is about: a fitted model and, optionally, its results on some data."""

    task: _Task
    weights: Mapping[str, Any]  # as `inspect --json` gives them
    data: Data | None
    n_examples: int  # the most that a section shows


def scores_section(data: Data, figures: Mapping[str, object], *parts: Markup | None) -> Section:
    shares = {name: f"{value:.2%}" if isinstance(value, float) else value for name, value in figures.items()}
    return Section(SCORES, [tiles({**shares, "mean loss": f"{data.scores['loss']:.4g}"}), *parts])


def confusions_section(pairs: Iterable[tuple[Hashable, Hashable]], about: str | None = None) -> Section:
    """The confusion matrix of (true, predicted) pairs."""
    return Section(CONFUSIONS, [note(about) if about else None, picture(confusion_map(pairs))])


def label_table(kind: str, labels: Mapping[str, Mapping[str, float]], count: str) -> Markup:
    """Precision, recall and F1 of each label, those with the most misses first."""
    order = sorted(labels.items(), key=lambda item: -round(item[1][count] * (1 - item[1]["recall"])))
    rows = [(name, s[count], f"{s['precision']:.1%}", f"{s['recall']:.1%}", bar(s["f1"])) for name, s in order]
    return table((f"{kind}, the most missed first", "true", "precision", "recall", "F1"), rows)


def worst(subject: Subject[object], *badness: ArrayLike) -> list[int]:
    """The examples whose first measure of badness is positive, the worst first. Further measures break ties."""
    keys = np.array(badness, float)
    order = np.lexsort(-keys[::-1])
    return order[keys[0, order] > 0][: subject.n_examples].tolist()


def samples_section(
    subject: Subject[object], title: str, about: str, shown: Callable[[int], Markup], among: Sequence[int]
) -> list[Section]:
    """The first few examples, right or wrong, if any are to be shown."""
    first = among[: min(_N_SAMPLES, subject.n_examples)]
    return [Section(title, [note(about), *map(shown, first)])] if first else []


def mistakes_section(data: Data, n_wrong: int, order: str, parts: Sequence[Markup]) -> Section:
    """`order` is a sentence that tells the reader how the mistakes are ranked and marked."""
    if not n_wrong:
        return Section(MISTAKES, [tag("p", "The model makes no mistake on this data.")])
    share = f"Wrong: {n_wrong:,} of {counted(len(data.truths), 'example')}."
    return Section(MISTAKES, [note(f"{share} {order}" if parts else share), *parts])


def features_section(kind: str, features: Iterable[tuple[object, Iterable[tuple[str, float]]]]) -> list[Section]:
    """Each label's strongest features, if any has one."""
    rows = [(label, weights) for label, found in features if (weights := chips(found))]
    return [Section("Strongest features", [table((kind, "its highest weights"), rows, 2)])] if rows else []
