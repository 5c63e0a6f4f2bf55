"""Users' labels, their numbers from 0, and costs between them."""

import math
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np

from structmargin import limits
from structmargin.errors import ExampleError, InputError
from structmargin.storage import checks


def _fault(label: object) -> str | None:
    if isinstance(label, str | bool | np.bool_ | int | np.integer):
        return None
    if isinstance(label, float | np.floating):
        if not math.isfinite(label):
            return f"the label is {'NaN' if math.isnan(label) else 'infinite'}"
        return None if label == int(label) else f"Unknown label type: {label} is continuous, not a class"
    return f"Unknown label type: a label is a string, an integer, a boolean or a whole float, not {label!r}"


def _listed(labels: Iterable[Any]) -> list[Any]:
    return labels if isinstance(labels, list) else labels.tolist() if hasattr(labels, "tolist") else list(labels)


class Labels:
    """Distinct labels in sorted order. An error's sample number is the label's position in the flat list given."""

    def __init__(self, classes: np.ndarray) -> None:
        self.classes = classes
        self.numbers = {label: number for number, label in enumerate(classes.tolist())}

    @staticmethod
    def survey(labels: Iterable[Any]) -> np.ndarray:
        """The distinct labels, checked."""
        items = _listed(labels)
        try:
            distinct = set(items)
        except TypeError:
            distinct = {None}
        if any(map(_fault, distinct)):
            position = next(k for k, label in enumerate(items) if _fault(label))
            raise ExampleError(position, str(_fault(items[position])))
        return _sorted(distinct, getattr(labels, "dtype", None))

    @classmethod
    def merge(cls, surveys: Iterable[np.ndarray]) -> "Labels":
        surveys = [survey for survey in surveys if len(survey)]
        dtypes = {survey.dtype for survey in surveys}
        distinct = {label for survey in surveys for label in survey.tolist()}
        limits.LABELS.check(len(distinct), "the training data")
        return cls(_sorted(distinct, dtypes.pop() if len(dtypes) == 1 else None))

    def __len__(self) -> int:
        return len(self.classes)

    def require_two(self) -> None:
        if len(self) < 2:
            found = f"only one class, {self.classes.tolist()[0]!r}" if len(self) else "no labels"
            raise InputError(f"the training data has {found}; at least two classes are needed")

    def encode(self, labels: Iterable[Any]) -> np.ndarray:
        items = _listed(labels)
        try:
            return np.fromiter(map(self.numbers.__getitem__, items), np.int32, len(items))
        except (KeyError, TypeError):
            position = next(k for k, label in enumerate(items) if _fault(label) or label not in self.numbers)
            raise ExampleError(position, f"the label {items[position]!r} is not one of the model's") from None

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return self.classes[codes]

    def cost_matrix(self, costs: Any) -> np.ndarray:
        """Costs as [true, predicted], from a matrix in the classes' order or a mapping (other mistakes cost 1)."""
        size = len(self)
        limits.WEIGHT_BYTES.check(8 * size * size, f"a cost matrix for {size:,} labels")
        if isinstance(costs, Mapping):
            matrix, numbers = 1 - np.eye(size), with_unicode_forms(self.numbers)
            for pair, cost in costs.items():
                if not isinstance(pair, tuple) or len(pair) != 2 or not isinstance(cost, Real):
                    raise InputError(f"costs map (true, predicted) to a number, not {pair!r} to {cost!r}")
                if unknown := [label for label in pair if label not in numbers]:
                    raise InputError(f"the cost for {pair!r} names {unknown[0]!r}, which is not a training label")
                matrix[numbers[pair[0]], numbers[pair[1]]] = cost
        else:
            try:
                matrix = np.array(costs, np.float64, order="C")
            except (TypeError, ValueError):
                raise InputError(f"the loss must be a known name, a mapping or a matrix, not {costs!r}") from None
            if matrix.shape != (size, size):
                raise InputError(f"the cost matrix has shape {matrix.shape}, but there are {size} labels")
        bad = ~np.isfinite(matrix) | (matrix < 0) | (np.eye(size, dtype=bool) & (matrix != 0))
        for true, predicted in np.argwhere(bad)[:1]:
            pair, wanted = (
                tuple(self.classes[[true, predicted]].tolist()),
                "0" if true == predicted else "finite and ≥ 0",
            )
            raise InputError(f"the cost for {pair!r} is {matrix[true, predicted]}; it must be {wanted}")
        return matrix

    def to_state(self) -> np.ndarray:
        return self.classes

    @classmethod
    def from_state(cls, state: Any) -> "Labels":
        checks.require(isinstance(state, np.ndarray) and state.ndim == 1 and len(state), "it has no list of labels")
        labels = cls(state)
        checks.require(len(labels.numbers) == len(state) and not any(map(_fault, labels.numbers)), "its labels are bad")
        return labels


def with_unicode_forms(numbers: Mapping[object, int]) -> dict[object, int]:
    """Names with their numbers, and also their composed and decomposed spellings, which look the same."""
    names = [name for name in numbers if isinstance(name, str) and not name.isascii()]
    return {**{normalize(form, name): numbers[name] for name in names for form in ("NFC", "NFD")}, **numbers}


def refuse_several(labels: Iterable[object], marks: str = ";,|") -> None:
    """Stop at labels such as `billing;bug` that are lists of other labels, or that list the same in two orders."""
    texts, between = (
        {label for label in labels if isinstance(label, str)},
        re.compile(f"[{marks}]" if marks else "(?!)"),
    )
    seen: dict[frozenset[str], list[str]] = {}
    for label in sorted(filter(between.search, texts)):
        parts = [part.strip(" '\"") for part in between.split(label.strip("[]"))]
        is_reordered = seen.setdefault(frozenset(parts), parts) != parts
        if len(set(parts)) == len(parts) and (texts.issuperset(parts) or is_reordered) and "" not in parts:
            raise InputError(
                f"the label {label!r} is a list of several labels. That is the `multilabel` task, or "
                "`MultiLabelSVM`. To make each list one class, give --whole-labels (in Python, `whole_labels=True`)"
            )


def _sorted(distinct: set[Any], dtype: Any) -> np.ndarray:
    texts = [label for label in distinct if isinstance(label, str)]
    if 0 < len(texts) < len(distinct):
        number = min(label for label in distinct if not isinstance(label, str))
        raise InputError(f"the labels mix strings and numbers, such as {min(texts)!r} and {number!r}")
    ordered = sorted(distinct)
    classes = np.array(ordered, dtype if isinstance(dtype, np.dtype) and dtype.kind in "biufO" else None)
    return classes if classes.tolist() == ordered else np.array(ordered, object)  # trailing NULs, huge integers
