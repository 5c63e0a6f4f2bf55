"""Data frames of any library, through Narwhals, which is imported only when one is met."""

from importlib import import_module
from typing import Any

import numpy as np

from structmargin.errors import InputError


def is_frame(X: object) -> bool:
    kind = type(X)
    return hasattr(kind, "columns") and (hasattr(kind, "dtypes") or hasattr(kind, "schema"))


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

    if type(X).__name__ == "RecordBatch":  # which Narwhals takes only as a table
        X = import_module("pyarrow").table(X)
    try:
        frame = nw.from_native(X, allow_series=True)
    except DuplicateError:
        names = list(getattr(X, "column_names", X.columns))
        raise InputError(f"two columns are called {next(n for n in names if names.count(n) > 1)!r}") from None
    except TypeError:
        raise InputError(f"a {type(X).__name__} is not a kind of data frame that Narwhals can read") from None
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def is_numeric(X: object) -> bool:
    """Whether a data frame holds only numbers and booleans."""
    import narwhals.stable.v2 as nw

    return is_sparse(X) or all(dtype.is_numeric() or dtype == nw.Boolean for dtype in wrapped(X).schema.dtypes())


def is_sparse(X: object) -> bool:
    """Whether it is a sparse matrix in the guise of a pandas frame."""
    return hasattr(X, "sparse") and hasattr(X.sparse, "to_coo")


def columns_of(X: object) -> list[tuple[object, object, str | None]]:
    """The name of each column of a data frame, and what `series_cells` gives for it."""
    frame = wrapped(X)
    arrays = _numeric_columns(frame)
    return [
        (name, arrays[at], None) if at in arrays else (name, *series_cells(frame.get_column(name)))
        for at, name in enumerate(frame.columns)
    ]


def _numeric_columns(frame: Any) -> dict[int, np.ndarray]:
    """Columns of numbers by position, converted all at once, which is many times as fast as one by one."""
    native = frame.to_native()
    # Narwhals takes longer to translate pandas' types than one row takes to predict, so NumPy's own are read directly.
    dtypes = native.dtypes.tolist() if frame.implementation.is_pandas() else []
    if is_pandas := bool(dtypes) and all(isinstance(dtype, np.dtype) or dtype.kind not in "fiu" for dtype in dtypes):
        is_number = [dtype.kind in "fiu" for dtype in dtypes]
    else:
        is_number = [dtype.is_float() or dtype.is_integer() for dtype in frame.schema.dtypes()]
    numeric = [at for at, chosen in enumerate(is_number) if chosen]
    if len(numeric) < 2:
        return {}
    if is_pandas:
        matrix = (native if all(is_number) else native.take(numeric, axis=1)).to_numpy()
    else:
        matrix = (frame if all(is_number) else frame[:, numeric]).to_numpy()
    if matrix.dtype != np.float64 and matrix.dtype.kind not in "iu":
        return {}
    is_rounded = (np.abs(matrix) >= 2**53).any(axis=0).tolist()
    return {at: column for at, column, rounded in zip(numeric, matrix.T, is_rounded, strict=True) if not rounded}


def series_cells(series: Any) -> tuple[object, str | None]:
    """A series of Narwhals as an array or a list, and the kind that its type declares."""
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype.is_integer():
        array = series.to_numpy()
        return array if array.dtype.kind in "iu" else series.to_list(), None  # floats would round large ones
    if dtype.is_float() or dtype == nw.Duration or (dtype == nw.Datetime and not dtype.time_zone):
        return series.to_numpy(), "date" if dtype == nw.Datetime else None
    kind = "category" if dtype in (nw.Categorical, nw.Enum) else "date" if dtype in (nw.Datetime, nw.Date) else None
    return series.to_list(), kind
