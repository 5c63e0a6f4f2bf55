"""`structmargin demo multilabel`: tagging generated support tickets, whose topics come in typical groups."""

import random

from structmargin.cli.console import percent, say, table

from .metrics import set_scores
from .model import MultiLabelModel

_WORDS = {
    "billing": "invoice charged card price receipt payment",
    "refund": "refund back return cancel reimburse mistake",
    "crash": "crash freezes error closes hangs restart",
    "mobile": "phone tablet app screen tap battery",
    "login": "password login locked reset code signin",
    "security": "hacked suspicious breach stranger stolen unknown",
}
_FILLER = "please help my the today again account thanks since when after cannot"
_GROUPS = ["billing", "billing refund", "billing refund", "crash", "crash mobile", "login", "login security"]
_GROUPS += ["login mobile", "billing login security"]


def _tickets(n: int, generator: random.Random) -> tuple[list[str], list[list[str]]]:
    """A ticket has a few words for most of its topics, some filler, and one word of any topic."""
    texts, sets = [], [generator.choice(_GROUPS).split() for _ in range(n)]
    for labels in sets:
        words = [word for label in labels for word in generator.sample(_WORDS[label].split(), generator.randint(1, 2))]
        words += [*generator.sample(_FILLER.split(), 4), generator.choice(" ".join(_WORDS.values()).split())]
        texts.append(" ".join(generator.sample(words, len(words))))
    return texts, sets


def demo() -> None:
    generator = random.Random(0)
    (X, y), (X_test, y_test) = _tickets(400, generator), _tickets(1000, generator)
    say("Tagging generated support tickets with six topics: 400 to train on and 1,000 to test.", "")
    models = {
        "each label alone": MultiLabelModel.with_defaults(pairs="none").fit(X, y),
        "with all pairs": MultiLabelModel.with_defaults(verbose=True).fit(X, y),
    }
    rows = []
    for name, model in models.items():
        figures, _ = set_scores(y_test, model.predict(X_test), _WORDS, model.goal)
        rows.append((name, percent(figures["f1"]), percent(figures["accuracy"]), percent(model.results["gap"])))
    say("", *table(rows, ("model", "mean F1", "whole sets right", "gap")), "")
    for at, verb in ((model.pair_weights.argmax(), "go together"), (model.pair_weights.argmin(), "exclude each other")):
        say(f"It learned that {' and '.join(model.classes[model.pairs[at]])} {verb}: {model.pair_weights[at]:+.2f}.")
    say(
        "", *table([(text, ", ".join(model.predict([text])[0])) for text in X_test[:3]], ("ticket", "labels"), "<<"), ""
    )
    say("With your own data: structmargin train multilabel data.csv -o model.ssvm")
