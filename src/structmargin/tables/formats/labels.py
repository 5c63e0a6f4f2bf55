"""Labels that are probably not what was meant."""

import warnings
from collections.abc import Collection, Iterable

from structmargin.errors import InputError, InputWarning
from structmargin.io.output import listed, quoted

from ..table import lookalikes

_FEWEST_JUDGED = 20  # examples


def warn_about_similar_labels(labels: Iterable[object]) -> None:
    """Warn of labels that differ only in letter case, spaces, Unicode composition or the spelling of a number."""
    if similar := lookalikes(label for label in set(labels) if isinstance(label, str)):
        more = f" (so do {len(similar) - 1:,} more groups)" if len(similar) > 1 else ""
        message = (
            f"the labels {listed(similar[0])} differ only in case, spaces or spelling{more}; each is its own class"
        )
        warnings.warn(message, InputWarning, stacklevel=2)


def refuse_lone_labels(labels: Collection[object], column: str) -> None:
    """Stop where hardly any examples share a class, as when the label is a text, an identifier or a measurement."""
    if len(labels) >= _FEWEST_JUDGED and (n_classes := len(set(labels))) > 0.8 * len(labels):
        raise InputError(
            f"the {len(labels):,} examples have {n_classes:,} different values in the column {quoted(column)}, "
            "so it is hardly the label. Name the label's column, be it this one, with --label"
        )
