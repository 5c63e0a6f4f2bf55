"""Data frames whose two columns hold pairs of sequences."""

from structmargin.errors import InputError
from structmargin.io.output import listed
from structmargin.tables import frames
from structmargin.tables.columns import find_columns


def side_names(X: object) -> list[str]:
    """The names of a data frame's columns, or none for any other input."""
    names = frames.wrapped(X).columns if frames.is_frame(X) else []
    return names if all(isinstance(name, str) for name in names) else []


def pairs_of(X: object, trained: list[str]) -> object:
    """A data frame's pairs, from the columns that had these names in training. Other names count by position."""
    if not (names := side_names(X)):
        return X
    places = find_columns(trained[:2], names)
    if None in places and any(at not in (None, side) for side, at in enumerate(places)):
        raise InputError(f"the model needs the columns {listed(trained)}, but there are {listed(names)}")
    chosen = [names[at] for at in places if at is not None]
    return frames.wrapped(X).select(chosen if len(chosen) == 2 else names).rows()
