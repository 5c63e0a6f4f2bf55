"""Trees as derivations of a grammar with binary rules and collapsed unary chains.

A phrase with more than two children branches to the right through added symbols: A → B C D becomes A → B @A and
@A → C D. Every span of the binary tree then has one chain of symbols, from the one that its parent sees down to the
one that its children build. A tree has one derivation, and a derivation's chains spell its tree.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from .trees import Tree

TAG, PHRASE, ADDED = 0, 1, 2
FOREST = ""  # the label of a wrapper with several children, which no loss counts

# (kind, label, the nearest ancestors' labels, the first children still to come as (kind, label))
Symbol = tuple[int, str, tuple[str, ...], tuple[tuple[int, str], ...]]
Chain = tuple[Symbol, ...]
Binary = tuple[Symbol, Symbol, Symbol]
# One span of a derivation: start, split, end, rule, chain. A single word has no rule, and its split is its start.
Step = tuple[int, int, int, Binary | None, Chain]


class Derivations(NamedTuple):
    """The steps of many trees, end to end, with rules and chains numbered as they came."""

    nodes: np.ndarray  # int32 (steps, 5); −1 stands for no rule
    starts: np.ndarray  # tree t owns nodes[starts[t]:starts[t + 1]]
    binaries: list[Binary]
    chains: list[Chain]

    @classmethod
    def of(cls, derivations: Iterable[list[Step]]) -> "Derivations":
        binaries: dict[Any, int] = defaultdict(count().__next__, {None: -1})
        chains: dict[Chain, int] = defaultdict(count().__next__)
        flat, starts = list[int](), [0]
        for steps in derivations:
            for start, split, end, binary, chain in steps:
                flat += (start, split, end, binaries[binary], chains[chain])
            starts.append(len(flat) // 5)
        return cls(np.array(flat, np.int32).reshape(-1, 5), np.array(starts), list(binaries)[1:], list(chains))


def derive(tree: Tree, parents: int, siblings: int | None) -> list[Step]:
    """The steps of a tree, parents first and left first.

    A phrase's symbol remembers `parents` ancestors, and an added symbol `siblings` of its children. With None it
    remembers them all. Unless that is 0, the phrase at the bottom of a chain remembers the whole chain, so it has rules
    of its own.
    """
    steps = []
    pending: list[tuple[Any, ...]] = [(_nest(tree), ())]
    while pending:
        item = pending.pop()
        if len(item) > 2:
            steps.append(item)
            continue
        node, above = item
        chain: Chain = ((node[0], node[1], above if node[0] else (), ()),)
        while len(node[4]) == 1:
            above = (node[1], *above)[:parents]
            node = node[4][0]
            chain += ((node[0], node[1], above if node[0] else (), ()),)
        _, label, start, end, children = node
        if not children:
            steps.append((start, start, end, None, chain))
            continue
        if siblings != 0 and len(chain) > parents + 1:
            chain = (*chain[:-1], (PHRASE, label, tuple([symbol[1] for symbol in chain[-2::-1]]), ()))
        below = (label, *above)[:parents]
        symbols: list[Symbol] = [(child[0], child[1], below if child[0] else (), ()) for child in children]
        right = symbols[-1]
        pending.append((children[-1], below))
        for index in range(len(children) - 2, -1, -1):
            child, own = children[index], chain
            if index:
                ahead = symbols[index:] if siblings is None else symbols[index : index + siblings]
                own = ((ADDED, label, above, tuple([sibling[:2] for sibling in ahead])),)
            pending += [(child, below), (child[2], child[3], end, (own[-1], symbols[index], right), own)]
            right = own[0]
    return steps


def _nest(tree: Tree) -> tuple[Any, ...]:
    """The tree as nested (kind, label, start, end, children)."""
    top: tuple[Any, ...] = (PHRASE, FOREST, 0, len(tree.tags), [])
    path, phrases, opened = [top], tree.phrases, 0
    for position, tag in enumerate(tree.tags):
        while path[-1][3] <= position:
            path.pop()
        while opened < len(phrases) and phrases[opened][1] == position:
            node: tuple[Any, ...] = (PHRASE, *phrases[opened], [])
            path[-1][4].append(node)
            path.append(node)
            opened += 1
        path[-1][4].append((TAG, tag, position, position + 1, ()))
    return top[4][0] if len(top[4]) == 1 else top


def chain_labels(chain: Chain) -> list[str]:
    """The labels of the phrases that a chain stands for, from the top down."""
    return [label for kind, label, _, _ in chain if kind == PHRASE and label != FOREST]


def symbol_name(symbol: Symbol) -> str:
    """NP, or NP^S under an S; @NP for the rest of an NP, or @NP[JJ NN] where it remembers what follows."""
    kind, label, ancestors, ahead = symbol
    name = "^".join(part or "()" for part in (label, *ancestors))
    following = f"[{' '.join(label for _, label in ahead)}]" if ahead else ""
    return f"@{name}{following}" if kind == ADDED else name
