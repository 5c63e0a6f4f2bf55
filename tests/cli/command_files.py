"""Small inputs for the tests of the commands."""

import random
from pathlib import Path

FRUIT = {"apple": (150, "green", "crisp"), "banana": (110, "yellow", "soft"), "cherry": (10, "red", "stone")}


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return name


def fruit(name="fruit.csv", n=30):
    """A table of a number, a category and a text, any of which tells the label."""
    rng, lines = random.Random(0), ["grams,colour,note,label"]
    for row in range(n):
        label, (grams, colour, word) = list(FRUIT.items())[row % 3]
        lines.append(f"{grams + rng.gauss(0, 3):.1f},{colour},it is {word} and from crate {row},{label}")
    return write(name, "\n".join(lines) + "\n")


def noisy(name="noisy.svm", n=120, scale=1.0, seed=0):
    """SVM-light rows of three overlapping classes, which take a solver many passes."""
    rng, lines = random.Random(seed), []
    for row in range(n):
        values = (scale * (rng.gauss(0, 0.7) + (k == row % 3)) for k in range(6))
        lines.append(" ".join([str(row % 3 + 1), *(f"{k}:{value:.6g}" for k, value in enumerate(values, 1))]))
    return write(name, "\n".join(lines) + "\n")


def refusal(outcome, status=1):
    """The one message of a failed command."""
    errors = [line for line in outcome.err.splitlines() if line.startswith("Error: ")]
    assert (outcome.status, outcome.out, len(errors)) == (status, "", 1), outcome
    return errors[0].removeprefix("Error: ")
