"""The precision, recall and F1 of chunks."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from structmargin.base.metrics import LabelReport, known_pairs
from structmargin.errors import ExampleError, InputError

from .chunks import chunks, detect_scheme, is_iob1, split_tag


def chunk_report(
    y_true: Iterable[Sequence[Hashable]],
    y_pred: Iterable[Sequence[Hashable]],
    strict: bool = False,
    scheme: str | None = None,
) -> LabelReport:
    """Precision, recall and F1 of chunks, in all and by type. A chunk is right if its type and both its ends are.

    Tokens whose true label is unknown are taken out of both taggings first.

    Parameters
    ----------
    y_true, y_pred : lists of lists of tags
    strict : bool, default=False
        Whether ill-formed chunks, such as one that opens with `I-` in IOB2, are dropped. conlleval keeps them.
    scheme : {"IOB1", "IOB2", "IOE2", "IOBES"}, optional
        What is well formed, for `strict`. By default it is told from the tags. BILOU and BMES count as IOBES.
    """
    pairs = known_pairs(y_true, y_pred)
    tags: set[Hashable] = set()
    for number, pair in enumerate(pairs):
        try:
            tags.update(tag for tagging in pair for tag in dict.fromkeys(tagging) if split_tag(tag))
        except InputError as error:
            raise ExampleError(number, str(error)) from None
    if strict and scheme is None:
        scheme = detect_scheme(tags)
        if scheme == "IOB2" and is_iob1(truth for truth, _ in pairs):
            scheme = "IOB1"
    true: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    correct: Counter[str] = Counter()
    for truth, prediction in pairs:
        wanted, found = set(chunks(truth, strict, scheme)), set(chunks(prediction, strict, scheme))
        for counter, some in ((true, wanted), (predicted, found), (correct, wanted & found)):
            counter.update(kind for kind, _, _ in some)
    return LabelReport._of(f"strict {scheme} chunks" if strict else "lenient chunks", true, predicted, correct)


def chunk_f1(
    y_true: Iterable[Sequence[Hashable]],
    y_pred: Iterable[Sequence[Hashable]],
    strict: bool = False,
    scheme: str | None = None,
) -> float:
    """The F1 of `chunk_report`, as a function for scikit-learn's `make_scorer`."""
    return chunk_report(y_true, y_pred, strict, scheme).f1
