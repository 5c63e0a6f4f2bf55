"""Labelled bracket scores, by the conventions of EVALB (Sekine and Collins)."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from structmargin.errors import ExampleError, InputError
from structmargin.parameters import require_choice

from .trees import EMPTY, Tree, as_tree, bare_label, parse_trees, unescape

_QUOTES = {"'", '"', "/"}  # the words to which EVALB applies QUOTE_LABEL


@dataclass(frozen=True)
class EvalbParameters:
    """What a parameter file of EVALB says about scoring. The defaults are those of its COLLINS.prm."""

    deleted: frozenset[str] = frozenset({"TOP", EMPTY, ",", ":", "``", "''", "."})
    equal_labels: Mapping[str, str] = field(default_factory=lambda: {"PRT": "ADVP"})
    equal_words: Mapping[str, str] = field(default_factory=dict)
    labelled: bool = True
    quote_labels: frozenset[str] = frozenset()  # the tags that a quotation mark may have, such as POS

    @classmethod
    def from_text(cls, text: str) -> "EvalbParameters":
        """Read a parameter file's text."""
        labelled = True
        listed: dict[str, set[str]] = {"DELETE_LABEL": set(), "QUOTE_LABEL": set()}
        equal: dict[str, dict[str, str]] = {"EQ_LABEL": {}, "EQ_WORD": {}}
        for number, line in enumerate(text.split("\n"), 1):
            key, *values = line.split() or ["#"]
            if key.startswith("#") or key in ("DEBUG", "MAX_ERROR", "CUTOFF_LEN", "DELETE_LABEL_FOR_LENGTH"):
                continue
            if key in listed and len(values) == 1:
                listed[key].add(values[0])
            elif key == "LABELED" and values in (["0"], ["1"]):
                labelled = values == ["1"]
            elif key in equal and len(values) == 2:
                kept, merged = (equal[key].get(value, value) for value in values)
                equal[key] = {name: kept if to == merged else to for name, to in equal[key].items()} | {merged: kept}
            else:
                raise InputError(f"line {number}: {line.strip()[:60]!r} is not a parameter of EVALB")
        deleted, quotes = map(frozenset, listed.values())
        return cls(deleted, equal["EQ_LABEL"], equal["EQ_WORD"], labelled, quotes)


@dataclass
class BracketScores:
    """Counts pooled over sentences, and the shares that follow from them."""

    n_sentences: int = 0  # those that were scored
    n_unparsed: int = 0  # failed parses, whether scored or left out
    n_errors: int = 0  # left out by EVALB's mode, because the two trees' words differ
    n_true: int = 0
    n_predicted: int = 0
    n_matched: int = 0
    n_exact: int = 0
    n_words: int = 0
    n_right_tags: int = 0

    @property
    def precision(self) -> float:
        return self.n_matched / max(self.n_predicted, 1)

    @property
    def recall(self) -> float:
        return self.n_matched / max(self.n_true, 1)

    @property
    def f1(self) -> float:
        return 2 * self.n_matched / max(self.n_true + self.n_predicted, 1)

    @property
    def exact_match(self) -> float:
        return self.n_exact / max(self.n_sentences, 1)

    @property
    def tag_accuracy(self) -> float:
        return self.n_right_tags / max(self.n_words, 1)


def bracket_scores(
    y_true: Sequence[object], y_pred: Sequence[object], mode: str = "all", parameters: EvalbParameters | None = None
) -> BracketScores:
    """Compare trees, given as bracketed strings, `Tree` or `nltk.Tree`. A failed parse is a fallback tree, "" or None.

    In mode "all", every sentence counts: a failed parse has no brackets, the true tags decide what is punctuation, and
    the wrapper at the top is no bracket. Mode "evalb" is EVALB's own behaviour: failed parses are left out, each tree
    loses the punctuation that its own tags mark and is left out if the words then differ or none is left, and only
    TOP is no bracket.
    """
    require_choice("mode", mode, ("all", "evalb"))
    if isinstance(y_true, str) or isinstance(y_pred, str) or len(y_true) != len(y_pred):
        raise InputError("the true and the predicted trees must be two lists of the same length")
    parameters, scores = parameters or EvalbParameters(), BracketScores()
    for example, (true, predicted) in enumerate(zip(y_true, y_pred, strict=True)):
        try:
            _add(scores, as_tree(true), _prediction(predicted), mode == "evalb", parameters)
        except InputError as error:
            raise ExampleError(example, str(error)) from None
    return scores


def bracket_f1(y_true: Sequence[object], y_pred: Sequence[object]) -> float:
    """The F1 of `bracket_scores`."""
    return bracket_scores(y_true, y_pred).f1


def _prediction(value: object) -> Tree | None:
    if isinstance(value, str) and not value.strip("() \t\r\n"):  # how other parsers write a failure
        return None
    if isinstance(value, str):  # EVALB takes a line with several trees, or none
        trees = [tree for _, tree in parse_trees(value.split("\n"), "line {}".format)]
        value = trees[0] if len(trees) == 1 else Tree.from_string(f"(TOP {value})") if trees else None
    tree = None if value is None else as_tree(value)
    return tree if tree and tree.parsed and tree.words else None


def _add(scores: BracketScores, true: Tree, predicted: Tree | None, evalb: bool, parameters: EvalbParameters) -> None:
    scores.n_unparsed += predicted is None
    if evalb:
        if predicted is None:
            return
        if all(tag in parameters.deleted for tag in predicted.tags):  # EVALB skips a parse with no word left
            return
        true, predicted = _without_deleted(true, predicted, parameters)
        if _words(true, parameters) != _words(predicted, parameters):
            scores.n_errors += 1
            return
    else:
        true = true.cleaned()
        dropped = [tag in parameters.deleted for tag in true.tags]
        if predicted is not None:
            predicted = predicted.cleaned()
            if len(predicted.words) != len(true.words):
                raise InputError(f"the true tree has {len(true.words)} words and the predicted {len(predicted.words)}")
            predicted = predicted._without(dropped)
        true = true._without(dropped)
    wanted = _brackets(true, evalb, parameters)
    scores.n_sentences += 1
    scores.n_true += wanted.total()
    if predicted is not None:
        given, same = _brackets(predicted, evalb, parameters), parameters.equal_labels
        scores.n_predicted += given.total()
        scores.n_matched += (wanted & given).total()
        scores.n_exact += wanted == given
        scores.n_words += len(true.tags)
        scores.n_right_tags += sum(
            same.get(a, a) == same.get(b, b) for a, b in zip(true.tags, predicted.tags, strict=True)
        )


def _without_deleted(true: Tree, predicted: Tree, parameters: EvalbParameters) -> tuple[Tree, Tree]:
    """Drop from each tree the words that its own tags mark.

    If the lengths then differ, a quotation mark that only one tree drops is put back, provided that both of its tags
    are quote labels.
    """
    dropped = [[tag in parameters.deleted for tag in tree.tags] for tree in (true, predicted)]
    if dropped[0].count(False) != dropped[1].count(False):
        overt = ([at for at, tag in enumerate(tree.tags) if tag != EMPTY] for tree in (true, predicted))
        for i, j in zip(*overt, strict=False):
            are_quotes = {true.words[i], predicted.words[j]} <= _QUOTES
            if are_quotes and {true.tags[i], predicted.tags[j]} <= parameters.quote_labels:
                dropped[0][i] = dropped[1][j] = dropped[0][i] and dropped[1][j]
    return true._without(dropped[0]), predicted._without(dropped[1])


def _words(tree: Tree, parameters: EvalbParameters) -> list[str]:
    return [unescape(parameters.equal_words.get(word, word)) for word in tree.words]


def _brackets(tree: Tree, with_wrapper: bool, parameters: EvalbParameters) -> Counter[tuple[str, int, int]]:
    phrases = [(bare_label(label), start, end) for label, start, end in tree.phrases]
    if with_wrapper and tree.wrapper is not None and tree.words:
        phrases.append((tree.wrapper, 0, len(tree.words)))
    return Counter(
        (parameters.equal_labels.get(label, label) if parameters.labelled else "", start, end)
        for label, start, end in phrases
        if label not in parameters.deleted
    )
