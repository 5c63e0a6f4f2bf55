"""A parser's trees beside the true ones, and its rules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from structmargin.base.metrics import LabelReport
from structmargin.io.output import counted
from structmargin.report.drawing.markup import Markup, tag
from structmargin.report.page import Section, beside, example, note, picture, table, tiles
from structmargin.report.subject import (
    Data,
    Subject,
    label_table,
    mistakes_section,
    samples_section,
    scores_section,
    worst,
)

from .drawing import draw_tree
from .trees import Phrase, Tree

if TYPE_CHECKING:
    from .model import GrammarModel

_SAMPLE_WORDS, _MOST_WORDS = range(6, 19), 300


def sections(subject: Subject[GrammarModel]) -> Iterator[Section]:
    if subject.data:
        yield from _evaluation(subject, subject.data)
    weights, task = subject.weights, subject.task
    sizes = {name: f"{weights[f'n_{name}']:,}" for name in ("rules", "symbols", "tags")}
    has = {name: "yes" if part else "no" for name, part in (("span features", task.features), ("tagger", task.tagger))}
    lists = [
        table((f"{name} rules", "weight", "uses"), [(r["rule"], f"{r['weight']:+.3g}", r["count"]) for r in rules])
        for name in ("highest", "lowest")
        if (rules := weights[f"{name}_rules"])
    ]
    about = note("A symbol with @ is part of a longer phrase. Uses are counted in the training trees.")
    yield Section("Rules", [tiles(sizes | has), beside(*lists), about])


def _evaluation(subject: Subject[GrammarModel], data: Data) -> Iterator[Section]:
    scores, predictions = data.scores, data.predictions
    truths = [tree.cleaned(subject.task.params["function_tags"]) for tree in data.truths]
    brackets = [(_brackets(true), _brackets(found)) for true, found in zip(truths, predictions, strict=True)]
    figures = {
        **{f"bracket {name}": scores[name.lower()] for name in ("F1", "precision", "recall")},
        "exact match": scores["accuracy"],
        "tag accuracy": scores["tag_accuracy"],
        "unparsed": f"{scores['n_unparsed']:,}",
    }
    left_out = f" EVALB's mode leaves {counted(scores['n_left_out'], 'sentence')} out." * bool(scores["n_left_out"])
    about = note(
        f"The figures above follow EVALB's conventions, which drop punctuation.{left_out} "
        "The table and the trees below keep it, as the loss does."
    )
    yield scores_section(data, figures, about, label_table("phrase", _by_label(brackets), "n_true"))
    missed, spurious = ([(pair[side] - pair[1 - side]).total() for pair in brackets] for side in (0, 1))

    def shown(k: int) -> Markup:
        true, found, place = truths[k], predictions[k], data.place(k)
        finding = f"{missed[k]:,} missed, {spurious[k]:,} spurious" if found.parsed else "No parse"
        finding += f", in {counted(len(true.words), 'word')}"
        if len(true.words) > _MOST_WORDS:
            return example(finding, place, note(f"{' '.join(true.words[:40])} … is too long to draw."))
        if not found.parsed or (true.phrases, true.tags) == (found.phrases, found.tags):
            heading = tag("h3", "True and predicted" if found.parsed else "True")
            return example(finding, place, picture(heading, draw_tree(true)))
        pair = tag("h3", "True"), draw_tree(true, found), tag("h3", "Predicted"), draw_tree(found, true)
        return example(finding, place, picture(*pair))

    short = [k for k, tree in enumerate(truths) if len(tree.words) in _SAMPLE_WORDS] or range(len(truths))
    key = "What one tree has and the other lacks is red."
    yield from samples_section(subject, "Trees", f"The first sentences of moderate length. {key}", shown, short)
    errors = [a + b + (not tree.parsed) for a, b, tree in zip(missed, spurious, predictions, strict=True)]
    order = f"Those with the most missed and spurious brackets come first. {key}"
    yield mistakes_section(data, sum(map(bool, errors)), order, [shown(k) for k in worst(subject, errors)])


def _brackets(tree: Tree) -> Counter[Phrase]:
    return Counter(tree.phrases if tree.parsed else ())


def _by_label(brackets: list[tuple[Counter[Phrase], Counter[Phrase]]]) -> dict[str, dict[str, float]]:
    counts: list[Counter[str]] = [Counter(), Counter(), Counter()]
    for true, found in brackets:
        for counter, some in zip(counts, (true, found, true & found), strict=True):
            counter.update(label for label, _, _ in some.elements())
    labels = LabelReport._of("brackets", *counts).labels
    return {k: {name: getattr(s, name) for name in ("n_true", "precision", "recall", "f1")} for k, s in labels.items()}
