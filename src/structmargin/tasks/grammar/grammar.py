"""A treebank grammar, numbered and laid out for the chart parser."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from structmargin.ragged import offsets_of
from structmargin.storage.checks import integers, require

from .binarising import ADDED, FOREST, PHRASE, TAG, Binary, Chain, Derivations, Symbol, chain_labels, symbol_name
from .search import fixed_point, sparse_cky
from .search.cky import BINARY, BOTTOM, CHAIN, END, GROUP, LEFT, PARENT, RIGHT, SPLIT, START, TOP, Tables
from .tree_making import TreeMaker
from .trees import escape

# Each of these costs a weight for every span feature or boundary feature, so only the most frequent get their own.
MAX_PARTS = 32  # labels; the rarer ones share the last part
MAX_COLUMNS = 256  # boundary contexts of rules; the rarer ones use column 0, whose score is 0
_PHRASES, _TAG_FIRST, _TAG_LAST = range(3)  # kinds of binary rule, by which child is a tag

# A place in a rule at which boundary features are scored: (START or END, a unary chain), or see `_boundary_contexts`.
_Context = tuple[object, ...]
_Key = TypeVar("_Key", bound=tuple[object, ...])


@dataclass
class RuleCounts:
    """How often each binary rule, chain and root symbol occurs."""

    binaries: Counter[Binary] = field(default_factory=Counter)
    chains: Counter[Chain] = field(default_factory=Counter)
    roots: Counter[Symbol] = field(default_factory=Counter)

    @classmethod
    def of(cls, derivations: Derivations) -> "RuleCounts":
        nodes, chains = derivations.nodes, derivations.chains
        uses = (np.bincount(nodes[:, column] + 1)[1:].tolist() for column in (BINARY, CHAIN))
        return cls(
            Counter(dict(zip(derivations.binaries, next(uses), strict=True))),
            Counter(dict(zip(chains, next(uses), strict=True))),
            Counter([chains[root][0] for root in nodes[derivations.starts[:-1], CHAIN].tolist()]),
        )

    def __add__(self, other: "RuleCounts") -> "RuleCounts":
        return RuleCounts(self.binaries + other.binaries, self.chains + other.chains, self.roots + other.roots)


class Grammar:
    """Numbered symbols and rules. The rules' weights lie in the order: binary rules, unary chains, roots.

    The numbering depends on the counts alone, not on the order in which trees or shards came. The counts `ranking`
    decide which labels and contexts get weights of their own; an update keeps those of the first training.
    """

    def __init__(self, counts: RuleCounts, ranking: RuleCounts | None = None) -> None:
        self.counts, self.ranking = counts, ranking or counts
        found = {symbol for rule in (*counts.binaries, *counts.chains) for symbol in rule} | set(counts.roots)
        self.symbols = sorted(found)
        self._number = number = {symbol: index for index, symbol in enumerate(self.symbols)}
        self.tags = {label: number[kind, label, a, b] for kind, label, a, b in self.symbols if kind == TAG}
        self.binaries = sorted(counts.binaries, key=lambda rule: (_group(rule), rule))
        self.chains = sorted(counts.chains, key=lambda chain: [number[symbol] for symbol in chain[::-1]])
        self.unaries = [chain for chain in self.chains if len(chain) > 1]
        self.roots = sorted(counts.roots)
        self.n_rules = len(self.binaries) + len(self.unaries) + len(self.roots)
        self.chain_labels = [tuple(map(str, chain_labels(chain))) for chain in self.chains]
        self.phrase_labels = frozenset[str]().union(*self.chain_labels)
        self.trees = TreeMaker(self.chain_labels)
        self.tables = self._lay_out()

    def encode(self, derivations: Derivations) -> np.ndarray:
        """Derivations as the chart parser gives them: a row (start, split, end, binary rule, chain) for each span."""
        nodes = derivations.nodes.copy()
        for column, rules, own in (
            (BINARY, derivations.binaries, self.binaries),
            (CHAIN, derivations.chains, self.chains),
        ):
            number = {rule: index for index, rule in enumerate(own)}
            nodes[:, column] = np.array([*map(number.__getitem__, rules), -1])[nodes[:, column]]
        return nodes

    def tag_symbols(self, tags: Iterable[Sequence[str]]) -> np.ndarray:
        """The sentences' tags end to end, with −1 for one that the grammar lacks."""
        known, flat = self.tags, list(itertools.chain.from_iterable(tags))
        if len(flat) > 1:
            with suppress(KeyError):  # one call looks all of them up, which is quickest
                return np.fromiter(itemgetter(*flat)(known), np.int32, len(flat))
        return np.array([known[tag] if tag in known else known.get(escape(tag), -1) for tag in flat], np.int32)

    @cached_property
    def index(self) -> sparse_cky.Index | None:
        """The index for `sparse_cky`, or None if `cky` is the faster parser for this grammar."""
        return sparse_cky.Index.of(self.tables) if sparse_cky.suits(self.tables) else None

    @cached_property
    def plan(self) -> fixed_point.Plan | None:
        """The plan for `fixed_point`, or None if `cky` alone is faster for this grammar."""
        return fixed_point.Plan.of(self.tables) if fixed_point.suits(self.tables) else None

    def rule_names(self) -> list[str]:
        """The rules' names, in the order of the weights. A tag is quoted where a phrase has the same name."""
        phrases = {label for kind, label, _, _ in self.symbols if kind == PHRASE}

        def name(symbol: Symbol) -> str:
            return repr(symbol[1]) if symbol[0] == TAG and symbol[1] in phrases else symbol_name(symbol)

        return [
            *(f"{name(a)} -> {name(b)} {name(c)}" for a, b, c in self.binaries),
            *(" -> ".join(map(name, chain)) for chain in self.unaries),
            *(f"<root> -> {name(symbol)}" for symbol in self.roots),
        ]

    def rule_counts(self) -> list[int]:
        """How often the training trees use each rule, in the order of the weights."""
        kinds = (
            (self.binaries, self.counts.binaries),
            (self.unaries, self.counts.chains),
            (self.roots, self.counts.roots),
        )
        return [counts[rule] for rules, counts in kinds for rule in rules]  # type: ignore[index]

    def log_probabilities(self) -> np.ndarray:
        """The weights of the maximum-likelihood PCFG."""
        heads = [
            *(self._number[rule[0]] for rule in (*self.binaries, *self.unaries)),
            *[len(self.symbols)] * len(self.roots),
        ]
        counts = np.array(self.rule_counts(), np.float64)
        return np.log(counts / np.bincount(heads, counts)[heads])

    def to_state(self) -> dict[str, Any]:
        number, counts = self._number, self.counts

        def rows(counted: Iterable[tuple[tuple[Symbol, ...], int]]) -> list[list[int]]:
            return sorted([count, *(number[symbol] for symbol in rule)] for rule, count in counted)

        ranking = [rows(rules.items()) for rules in (self.ranking.binaries, self.ranking.chains)]
        return {
            "symbols": [[k, label, list(above), [list(s) for s in ahead]] for k, label, above, ahead in self.symbols],
            "binaries": np.array(rows(counts.binaries.items()), np.int64).reshape(-1, 4),
            "chains": rows(counts.chains.items()),
            "roots": np.array(rows(((root,), count) for root, count in counts.roots.items()), np.int64),
            **({} if self.ranking is counts else {"ranking": ranking}),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Grammar":
        """Rebuild a grammar from its rule counts, after checking what the parser's kernels assume about them."""
        symbols = [
            (kind, label, tuple(above), tuple((k, name) for k, name in ahead))
            for kind, label, above, ahead in state["symbols"]
        ]
        for kind, label, above, ahead in symbols:
            names = (label, *above, *(name for _, name in ahead))
            require(kind in (TAG, PHRASE, ADDED) and all(isinstance(n, str) for n in names), "a symbol is malformed")

        def counter(rows: Iterable[Sequence[int]]) -> Counter[Any]:
            rules: Counter[Any] = Counter()
            for count, *members in rows:
                require(count > 0 and members and all(0 <= m < len(symbols) for m in members), "a rule is malformed")
                rules[tuple(symbols[member] for member in members)] = count
            return rules

        binaries = counter(integers(state["binaries"], (None, 4), "binaries", 2**62, dtype=np.int64).tolist())
        roots = counter(integers(state["roots"], (None, 2), "roots", 2**62, dtype=np.int64).tolist())
        chains = counter(state["chains"])
        builders = [rule[0] for rule in binaries] + [symbol for chain in chains for symbol in chain[:-1]]
        require(roots and chains and all(symbol[0] != TAG for symbol in builders), "the grammar is malformed")
        ranking = RuleCounts(*map(counter, state["ranking"])) if "ranking" in state else None
        return cls(RuleCounts(binaries, chains, Counter({root: count for (root,), count in roots.items()})), ranking)

    def _lay_out(self) -> Tables:
        number, n_symbols = self._number, len(self.symbols)
        labelled, counted, parts = self._number_labels()
        column = self.column_of = self._number_columns()
        groups = {group: index for index, group in enumerate(dict.fromkeys(map(_group, self.binaries)))}
        binary = [
            (
                *(column.get(context, 0) for context in _boundary_contexts(rule)),
                *(number[symbol] for symbol in rule),
                self.part_of[rule[0][:2]],
                groups[_group(rule)],
            )
            for rule in self.binaries
        ]
        weight = {chain: index for index, chain in enumerate(self.unaries, len(self.binaries))}
        chains = [
            (
                column.get((START, c), 0),
                0,
                column.get((END, c), 0),
                weight.get(c, self.n_rules),
                number[c[0]],
                number[c[-1]],
            )
            for c in self.chains
        ]
        root = {symbol: index for index, symbol in enumerate(self.roots, self.n_rules - len(self.roots))}
        kinds = [_group(rule)[0] for rule in self.binaries]
        starts, members = _index(
            n_symbols,
            [(row[LEFT], index) for index, row in enumerate(binary) if kinds[index] == _TAG_FIRST],
            [(row[RIGHT], index) for index, row in enumerate(binary) if kinds[index] == _TAG_LAST],
            [(row[PARENT], index) for index, row in enumerate(binary)],
            [(row[BOTTOM], index) for index, row in enumerate(chains)],
            [(row[TOP], index) for index, row in enumerate(chains)],
        )
        n_hooks = sum(group[0] == _PHRASES for group in groups)
        arrays = (
            np.reshape(binary, (-1, 8)),
            chains,
            [root.get(symbol, self.n_rules) for symbol in self.symbols],
            starts,
            members,
            offsets_of(labelled),
            [label for labels in labelled for label in labels],
            counted,
            parts,
            np.searchsorted([row[GROUP] for row in binary], np.arange(n_hooks + 1)),
        )
        return Tables._make([*(np.array(array, np.int64) for array in arrays), len(self.tags), self.n_rules])

    def _number_labels(self) -> tuple[list[list[int]], list[bool], list[int]]:
        """Number the labels. Returns `Tables.labels` chain by chain, `Tables.counted` and `Tables.part`."""
        frequency: Counter[tuple[int, str]] = Counter({symbol[:2]: 0 for symbol in self.symbols if symbol[0] != TAG})
        occurrences = []
        for chain in self.chains:
            own = Counter(symbol[:2] for symbol in chain if symbol[0] != TAG)
            frequency.update({label: count * self.ranking.chains[chain] for label, count in own.items()})
            occurrences.append([(label, time) for label, count in own.items() for time in range(count)])
        self.n_parts = max(1, min(len(frequency), MAX_PARTS))
        self.part_of = {label: min(rank, self.n_parts - 1) for rank, label in enumerate(_by_frequency(frequency))}
        number = {label: index for index, label in enumerate(sorted({label for own in occurrences for label in own}))}
        return (
            [sorted(number[label] for label in own) for own in occurrences],
            [kind == PHRASE and name != FOREST for (kind, name), _ in number],
            [self.part_of[label] for label, _ in number],
        )

    def _number_columns(self) -> dict[_Context, int]:
        """Give the most frequent boundary contexts their columns of `Batch.joined`, counting from 1."""
        frequency: Counter[_Context] = Counter()
        for rule in self.binaries:
            frequency.update(dict.fromkeys(_boundary_contexts(rule), self.ranking.binaries[rule]))
        for chain in self.unaries:
            frequency.update(dict.fromkeys([(START, chain), (END, chain)], self.ranking.chains[chain]))
        kept = _by_frequency(frequency)[: MAX_COLUMNS - 1]
        self.n_columns = len(kept) + 1
        return {context: column for column, context in enumerate(kept, 1)}


def _by_frequency(frequency: Counter[_Key]) -> list[_Key]:
    return sorted(frequency, key=lambda item: (-frequency[item], item))


def _group(rule: Binary) -> tuple[int, Symbol, Symbol]:
    """What the rules that the parser applies together have in common: their kind, the parent and one child."""
    parent, left, right = rule
    if right[0] == TAG:
        return _TAG_LAST, parent, left
    return _TAG_FIRST if left[0] == TAG else _PHRASES, parent, right


def _boundary_contexts(rule: Binary) -> list[_Context]:
    """A binary rule's contexts at its start, split point and end: the labels of the symbols that meet there.

    Rules with the same context share its weights. Adding BINARY keeps these apart from the contexts of unary chains.
    """
    parent, left, right = (symbol[:2] for symbol in rule)
    return [(BINARY + START, parent, left), (BINARY + SPLIT, parent, left, right), (BINARY + END, parent, right)]


def _index(n_symbols: int, *lists: list[tuple[int, int]]) -> tuple[list[np.ndarray], list[int]]:
    """Group each list of (symbol, rule) by symbol: list l's rules for s are members[starts[l, s]:starts[l, s + 1]]."""
    starts, members = [], list[int]()
    for pairs in lists:
        pairs.sort()
        starts.append(len(members) + np.searchsorted([symbol for symbol, _ in pairs], np.arange(n_symbols + 1)))
        members += [rule for _, rule in pairs]
    return starts, members
