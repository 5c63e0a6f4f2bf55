"""Checks on a file's labels as a whole, and labels that are spelled in more than one way."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from structmargin.errors import InputError
from structmargin.io.output import listed, quoted

from ..table import folded

Label = TypeVar("Label")
Steps = tuple[str, ...]  # a path in a taxonomy; any other label is a path of one step
_FEWEST_JUDGED = 20  # examples
_WHOLE = re.compile(r"\+?(-?[0-9]+)(\.0+)?")
_FLAGS = ({"y", "n"}, {"t", "f"}, {"m", "f"})


def label_key(label: str) -> str:
    """What two spellings of one label share. Single letters keep their case, since `a` and `A` are often classes."""
    label = unicodedata.normalize("NFC", label)
    if match := _WHOLE.fullmatch(label):
        return match[1]
    return label if len(label) == 1 else folded(label).replace(" ", "")


def one_spelling(counts: Mapping[Steps, int], choice: object) -> dict[Steps, Steps]:
    """The training labels that are to be replaced, each with the commonest spelling of the same label.

    Labels that differ only in Unicode form are always one. Any other likeness is an error, unless the `choice` of
    `--similar-labels` is "merge" or "keep".
    """
    letters = {"/".join(steps).lower() for steps in counts}
    fold = _composed if choice == "keep" else str.lower if letters in _FLAGS else label_key
    numbers: dict[tuple[int, str], int] = {}  # of the nodes, by their parent's number and their folded name
    spellings: dict[int, Counter[str]] = defaultdict(Counter)
    nodes: dict[Steps, list[int]] = {steps: [] for steps in sorted(counts)}
    for steps, own in nodes.items():
        count = counts[steps]
        for step in steps:
            own.append(numbers.setdefault((own[-1] if own else -1, fold(step)), len(numbers)))
            spellings[own[-1]][step] += count
    for alike in spellings.values() if choice is None else ():
        if len(set(map(_composed, alike))) > 1:
            advice = "Give --similar-labels merge if they are one class, or --similar-labels keep if they are not"
            raise InputError(f"the labels {listed(alike)} differ only in case, spaces or spelling. {advice}")
    usual = {node: alike.most_common(1)[0][0] for node, alike in spellings.items()}
    found = {steps: tuple(map(usual.__getitem__, own)) for steps, own in nodes.items()}
    return {steps: new for steps, new in found.items() if new != steps}


def known_spellings(texts: Iterable[str], known: Iterable[Label]) -> dict[str, Label]:
    """For each text, the one known label that it is a spelling of, where there is exactly one."""
    alike: dict[str, list[Label]] = {}
    for label in known:
        alike.setdefault(label_key(str(label)).lower(), []).append(label)
    return {text: found[0] for text in texts if len(found := alike.get(label_key(text).lower(), [])) == 1}


def _composed(label: str) -> str:
    return unicodedata.normalize("NFC", label)


def refuse_lone_labels(labels: Collection[object], column: str) -> None:
    """Stop where hardly any examples share a class, as when the label is a text, an identifier or a measurement."""
    if len(labels) >= _FEWEST_JUDGED and (n_classes := len(set(labels))) > 0.8 * len(labels):
        raise InputError(
            f"the {len(labels):,} examples have {n_classes:,} different values in the column {quoted(column)}, "
            "so it is hardly the label. Name the label's column, be it this one, with --label"
        )
