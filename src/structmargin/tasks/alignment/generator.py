"""Generated homologues and decoys, for the demos and for a reconstruction of the paper's experiment."""

import numpy as np

from .alignment import Alignment

LETTERS = "ABCDEFGHIJKLMNOPQRST"
FREQUENCIES = np.arange(1, 21) / 210
EDITS = {"match": 0.2, "substitute": 0.4, "insert": 0.2, "delete": 0.2}


def random_sequence(random: np.random.Generator, length: int) -> str:
    return "".join(random.choice(list(LETTERS), length, p=FREQUENCIES))


def descendant(random: np.random.Generator, native: str, n_edits: int, edits: dict[str, float]) -> Alignment:
    """Edit a random stretch of a sequence, and pad it with random letters to the same length.

    A substitution turns a letter into the next of the alphabet. Gives the local alignment that the edits make.
    """
    i, core, pairs = int(random.integers(len(native) - n_edits + 1)), "", []
    for edit in random.choice(list(edits), n_edits, p=list(edits.values())):
        if edit in ("match", "substitute"):
            pairs.append((i, len(core)))
            core += LETTERS[(LETTERS.index(native[i]) + (edit == "substitute")) % len(LETTERS)]
        elif edit == "insert":
            core += random_sequence(random, 1)
        i += edit != "insert"
    padding = random_sequence(random, len(native) - len(core))
    cut = int(random.integers(len(padding) + 1))
    return Alignment(native, padding[:cut] + core + padding[cut:], [(i, cut + j) for i, j in pairs], local=True)


def homology_examples(
    count: int, random: np.random.Generator
) -> tuple[list[tuple[str, list[str]]], list[tuple[int, Alignment]]]:
    """Sequences of 50 letters, each with a homologue made by 30 edits and 10 random decoys, in shuffled order."""
    X, y = [], []
    for _ in range(count):
        native, *candidates = (random_sequence(random, 50) for _ in range(11))
        alignment, index = descendant(random, native, 30, EDITS), int(random.integers(11))
        candidates.insert(index, str(alignment.b))
        X.append((native, candidates))
        y.append((index, alignment))
    return X, y


def alignment_examples(count: int, random: np.random.Generator) -> tuple[list[tuple[str, str]], list[Alignment]]:
    """Pairs of 50 letters that differ by biased substitutions and a few gaps, with their global alignments."""
    edits = {"match": 0.3, "substitute": 0.56, "insert": 0.07, "delete": 0.07}
    made = [descendant(random, random_sequence(random, 50), 50, edits) for _ in range(count)]
    return [(str(one.a), str(one.b)) for one in made], [Alignment(one.a, one.b, one.pairs) for one in made]


def family_examples(count: int, random: np.random.Generator) -> tuple[list[str], list[str]]:
    """Four sequences for each of so many families, and their families' names.

    Each is a random ancestor of 60 letters, in which some letters have turned into their partners (A and B, C and D,
    and so on) or into any others, or were lost. Random letters follow it.
    """
    X, y = [], []
    for family in range(1, count + 1):
        ancestor = random.integers(len(LETTERS), size=60)
        for _ in range(4):
            forms = [ancestor, ancestor ^ 1, random.integers(len(LETTERS), size=60)]
            codes = np.choose(random.choice(3, 60, p=[0.5, 0.35, 0.15]), forms)[random.random(60) > 0.02]
            X.append(
                "".join(LETTERS[code] for code in (*codes, *random.integers(len(LETTERS), size=random.integers(30))))
            )
            y.append(f"family{family}")
    return X, y
