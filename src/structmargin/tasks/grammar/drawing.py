"""Parse trees, with the words in a line at the bottom."""

from __future__ import annotations

from collections import Counter
from itertools import accumulate
from typing import TYPE_CHECKING

from structmargin.report.drawing.colours import INK, MUTED, PALE_WRONG, RIGHT, RULE, WRONG
from structmargin.report.drawing.markup import shown
from structmargin.report.drawing.shapes import Box, Drawing, Line, Text, text_width

if TYPE_CHECKING:
    from .trees import Tree

_LEVEL, _MARGIN, _SPACE = 33, 8, 9  # pixels: between phrases above each other, around the tree, and between words


def draw_tree(tree: Tree, other: Tree | None = None) -> Drawing:
    """The phrases and tags that `other` lacks are marked."""
    edges = list(accumulate(_word_widths(tree, other or tree), initial=float(_MARGIN)))
    children, heights = _nesting(tree)
    n, bottom = len(tree.words), _MARGIN + 8 + _LEVEL * max(heights, default=0)
    drawing = Drawing(shown(" ".join(tree.words), 200) or "An empty tree", edges[-1] + _MARGIN, bottom + 28 + _MARGIN)
    across = [(edges[k] + edges[k + 1]) / 2 for k in range(n)] + [0.0] * len(tree.phrases)
    down = [bottom - _LEVEL * height for height in heights]
    for k, (word, tag) in enumerate(zip(tree.words, tree.tags, strict=True)):
        _label(drawing, Text(across[k], bottom, _name(tag), size=11, colour=MUTED), (other or tree).tags[k] != tag)
        drawing.add(Text(across[k], bottom + 18, _name(word), size=13, colour=INK))
    unmatched = Counter(tree.phrases) - Counter((other or tree).phrases)
    for node, (label, start, end) in reversed(list(enumerate(tree.phrases, n))):
        wrong, below, y = unmatched[label, start, end] > 0, children[node], down[node] + _LEVEL / 2
        unmatched[label, start, end] -= 1
        half, colour = _label_width(label) / 2, WRONG if wrong else RULE
        first, last = across[below[0]], across[below[-1]]
        x = across[node] = min(max((first + last) / 2, edges[start] + half), edges[end] - half)
        drawing.add(Line([(x, down[node] + 8), (x, y)], colour), Line([(min(first, x), y), (max(last, x), y)], colour))
        drawing.add(*(Line([(across[child], y), (across[child], down[child] - 9)], colour) for child in below))
        _label(drawing, Text(x, down[node], _name(label), colour=RIGHT, bold=True), wrong)
    return drawing


def _name(text: str) -> str:
    return shown(text, 32)


def _label_width(label: str) -> float:
    return text_width(_name(label), 13) + 6


def _label(drawing: Drawing, text: Text, wrong: bool) -> None:
    if wrong:
        width = text_width(text.text, text.size + 1) + 6
        drawing.add(Box(text.x - width / 2, text.y - 8, width, 16, PALE_WRONG))
    drawing.add(text._replace(colour=WRONG) if wrong else text)


def _word_widths(*trees: Tree) -> list[float]:
    """Room for each word and the labels above it. Trees that are compared get the same, so their words line up."""
    widths = [0.0] * len(trees[0].words)
    for tree in trees:
        for k, (word, tag) in enumerate(zip(tree.words, tree.tags, strict=True)):
            widths[k] = max(widths[k], text_width(_name(word), 13) + _SPACE, _label_width(tag))
        for label, start, end in tree.phrases:
            least = _label_width(label) / (end - start)
            if least > _SPACE:
                widths[start:end] = [max(width, least) for width in widths[start:end]]
    return widths


def _nesting(tree: Tree) -> tuple[list[list[int]], list[int]]:
    """The children and the height of each node. The words are numbered first, and then the phrases."""
    n, opened = len(tree.words), 0
    children: list[list[int]] = [[] for _ in range(n + len(tree.phrases))]
    path: list[int] = []
    for word in range(n):
        while path and tree.phrases[path[-1] - n][2] <= word:
            path.pop()
        while opened < len(tree.phrases) and tree.phrases[opened][1] == word:
            if path:
                children[path[-1]].append(n + opened)
            path.append(n + opened)
            opened += 1
        if path:
            children[path[-1]].append(word)
    heights = [0] * len(children)
    for node in reversed(range(n, len(children))):
        heights[node] = 1 + max(heights[child] for child in children[node])
    return children, heights
