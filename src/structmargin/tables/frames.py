"""Data frames of any library, through Narwhals, which is imported only when one is met."""

from typing import Any

import numpy as np


def is_frame(X: object) -> bool:
    return hasattr(type(X), "columns")


def is_series(X: object) -> bool:
    """Whether it is one column of a data frame."""
    if isinstance(X, list | tuple | np.ndarray) or not (hasattr(X, "to_numpy") or hasattr(X, "to_list")):
        return False
    import narwhals.stable.v2 as nw

    return isinstance(nw.from_native(X, series_only=True, pass_through=True), nw.Series)


def wrapped(X: Any) -> Any:
    """A data frame or a series as Narwhals has it. A lazy frame is computed."""
    import narwhals.stable.v2 as nw
    from narwhals.exceptions import DuplicateError

    from ..errors import InputError

    try:
        frame = nw.from_native(X, allow_series=True)
    except DuplicateError:
        names = list(getattr(X, "column_names", X.columns))
        raise InputError(f"two columns are called {next(n for n in names if names.count(n) > 1)!r}") from None
    except TypeError:
        raise InputError(f"a {type(X).__name__} is not a kind of data frame that Narwhals can read") from None
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def is_numeric(X: Any) -> bool:
    """Whether a data frame holds only numbers and booleans."""
    import narwhals.stable.v2 as nw

    return is_sparse(X) or all(dtype.is_numeric() or dtype == nw.Boolean for dtype in wrapped(X).schema.dtypes())


def is_sparse(X: Any) -> bool:
    """Whether it is a sparse matrix in the guise of a pandas frame."""
    return hasattr(X, "sparse") and hasattr(X.sparse, "to_coo")


def series_cells(values: Any) -> tuple[Any, str | None]:
    """A series as an array or a list, and the kind that its type declares."""
    import narwhals.stable.v2 as nw

    series = wrapped(values)
    dtype = series.dtype
    if dtype.is_integer() and series.null_count() and max(abs(series.min() or 0), series.max() or 0) >= 10**15:
        return series.to_list(), None  # an array would round them to floats
    if dtype.is_integer() or dtype.is_float() or dtype == nw.Duration or (dtype == nw.Datetime and not dtype.time_zone):
        return series.to_numpy(), "date" if dtype == nw.Datetime else None
    kind = "category" if dtype in (nw.Categorical, nw.Enum) else "date" if dtype in (nw.Datetime, nw.Date) else None
    return series.to_list(), kind
