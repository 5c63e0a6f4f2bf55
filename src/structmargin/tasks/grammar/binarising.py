"""Trees as derivations of a grammar with binary rules and collapsed unary chains.

A phrase with more than two children branches to the right through added symbols: A → B C D becomes A → B @A and
@A → C D. Every span of the binary tree then has one chain of symbols, from the one that its parent sees down to the
one that its children build. A tree has exactly one derivation, whose chains give the tree back.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from .trees import Tree

TAG, PHRASE, ADDED = 0, 1, 2  # the kinds of symbol; binarising introduces those that are ADDED
FOREST = ""  # the label of a wrapper with several children, which no loss counts

# (kind, label, the labels of the nearest ancestors, the (kind, label) of an added symbol's first children)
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
        binaries: dict[Binary | None, int] = defaultdict(count().__next__, {None: -1})
        chains: dict[Chain, int] = defaultdict(count().__next__)
        flat, starts = list[int](), [0]
        for steps in derivations:
            for start, split, end, binary, chain in steps:
                flat += (start, split, end, binaries[binary], chains[chain])
            starts.append(len(flat) // 5)
        rules = [rule for rule in binaries if rule is not None]
        return cls(np.array(flat, np.int32).reshape(-1, 5), np.array(starts), rules, list(chains))


@dataclass(slots=True)
class _Node:
    """A phrase or a tag over words start:end, in a nested tree."""

    kind: int
    label: str
    start: int
    end: int
    children: list["_Node"]


def derive(tree: Tree, parents: int, siblings: int | None) -> list[Step]:
    """The steps of a tree's derivation, in preorder.

    `parents` and `siblings` are the orders of vertical and horizontal Markovisation: a phrase's symbol records that
    many ancestors, and an added symbol that many of its children, or all of them for None. Unless `siblings` is 0, the
    phrase at the bottom of a unary chain records the whole chain, and so has rules of its own.
    """
    steps: list[Step] = []
    # The stack holds finished steps, and nodes to expand, each with the ancestors that its symbol records.
    pending: list[Step | tuple[_Node, tuple[str, ...]]] = [(_nest(tree), ())]
    while pending:
        item = pending.pop()
        if len(item) != 2:
            steps.append(item)
            continue
        node, above = item
        chain: Chain = ((node.kind, node.label, () if node.kind == TAG else above, ()),)
        while len(node.children) == 1:
            above = (node.label, *above)[:parents]
            node = node.children[0]
            chain += ((node.kind, node.label, () if node.kind == TAG else above, ()),)
        label, children = node.label, node.children
        if not children:
            steps.append((node.start, node.start, node.end, None, chain))
            continue
        if siblings != 0 and len(chain) > parents + 1:
            chain = (*chain[:-1], (PHRASE, label, tuple([name for _, name, _, _ in chain[-2::-1]]), ()))
        below = (label, *above)[:parents]
        symbols: list[Symbol] = [(c.kind, c.label, () if c.kind == TAG else below, ()) for c in children]
        right = symbols[-1]
        pending.append((children[-1], below))
        for index in range(len(children) - 2, -1, -1):
            child, own = children[index], chain
            if index:
                ahead = symbols[index:] if siblings is None else symbols[index : index + siblings]
                own = ((ADDED, label, above, tuple([sibling[:2] for sibling in ahead])),)
            pending += [(child, below), (child.start, child.end, node.end, (own[-1], symbols[index], right), own)]
            right = own[0]
    return steps


def _nest(tree: Tree) -> _Node:
    top = _Node(PHRASE, FOREST, 0, len(tree.tags), [])
    path, phrases, opened = [top], tree.phrases, 0
    for position, tag in enumerate(tree.tags):
        while path[-1].end <= position:
            path.pop()
        while opened < len(phrases) and phrases[opened][1] == position:
            label, start, end = phrases[opened]
            node = _Node(PHRASE, label, start, end, [])
            path[-1].children.append(node)
            path.append(node)
            opened += 1
        path[-1].children.append(_Node(TAG, tag, position, position + 1, []))
    return top.children[0] if len(top.children) == 1 else top


def chain_labels(chain: Chain) -> list[str]:
    """The labels of the phrases that a chain stands for, from the top down."""
    return [label for kind, label, _, _ in chain if kind == PHRASE and label != FOREST]


def symbol_name(symbol: Symbol) -> str:
    """NP, or NP^S under an S; @NP for the rest of an NP, or @NP[JJ NN] where it remembers what follows."""
    kind, label, ancestors, ahead = symbol
    name = "^".join(part or "()" for part in (label, *ancestors))
    following = f"[{' '.join(label for _, label in ahead)}]" if ahead else ""
    return f"@{name}{following}" if kind == ADDED else name
