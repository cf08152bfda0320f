"""Turns other libraries' tables into pandas frames, and a frame's columns into floats."""

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ._errors import InputError, MachineError, UsageError
from ._library import Array

COLUMNAR = (".parquet", ".pq", ".feather", ".arrow", ".ipc")  # the files that pandas reads for gk


def is_polars(data: object) -> bool:
    return type(data).__module__.startswith("polars.")


def is_record(data: object) -> bool:
    """Whether data is a dict of single values. pandas would take a PyTorch tensor of any shape for one."""
    return isinstance(data, Mapping) and all(
        pd.api.types.is_scalar(value) and not getattr(value, "ndim", 0) for value in data.values()
    )


def _is_arrow(data: object) -> bool:
    return type(data).__module__.startswith("pyarrow.")


def _as_pandas(column: Any) -> Any:
    """Converts a column of Polars or Arrow with its zone. Unlike Polars' to_pandas, this needs no pyarrow."""
    if _is_arrow(column) and hasattr(column, "to_pandas") and hasattr(column, "type"):
        return column.to_pandas().array
    if not (is_polars(column) and hasattr(column, "dtype")):
        return column
    if column.dtype.is_nested():
        return np.full(len(column), "other", object)
    if column.dtype.is_numeric() and str(column.dtype).endswith("Int128"):  # which NumPy lacks
        column = column.cast(float)
    if zone := getattr(column.dtype, "time_zone", None):
        return pd.DatetimeIndex(column.to_numpy()).tz_localize("UTC").tz_convert(zone).array
    if len(column) == 1 and str(column.dtype) == "Date":  # which pandas would make a datetime
        return column.to_list()
    return column.to_numpy()


def as_array(data: Any, name: str) -> Array:
    try:
        array: Array = np.asanyarray(data.detach() if hasattr(data, "requires_grad") else data)  # PyTorch's
    except ValueError:
        raise InputError(f"{name}: error: the rows differ in length") from None
    return array


def _from_array(data: Any, name: str) -> pd.DataFrame:
    array = as_array(data, name)
    if array.ndim == 0:
        raise UsageError(f"data is a frame, an array, a path, or a dict of them; got {type(data).__name__}")
    if array.ndim > 2:
        raise InputError(f"{name}: error: a table has one or two axes, and this is {array.shape}")
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.names:  # a field that is itself an array is left out, as nested columns are
        array = array[[field for field in array.dtype.names if not array.dtype[field].shape]]
        if array.ndim > 1 or not array.dtype.names:
            raise InputError(f"{name}: error: a structured array has one axis, and a number in each field")
    return pd.DataFrame(
        array, columns=pd.Index(["close"]) if array.ndim == 1 and not array.dtype.names else None, copy=False
    )


def _collect(lazy: Any, name: str) -> Any:
    try:
        return lazy.collect()
    except (importlib.import_module("polars.exceptions").PolarsError, OSError) as error:
        raise InputError(f"{name}: error: {error}") from None


def as_frame(data: Any, name: str) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):  # programs read it as `close`, or by its own name
        own = isinstance(data.name, str) and data.name.lower() not in ("", "close")
        return pd.DataFrame({"close": data, **({data.name: data} if own else {})}, copy=False)
    if is_polars(data) and hasattr(data, "to_frame"):
        return as_frame(pd.Series(_as_pandas(data), name=data.name, copy=False), name)
    if is_polars(data) and (hasattr(data, "collect") or hasattr(data, "get_columns")):
        data = {
            column.name: column for column in (_collect(data, name) if hasattr(data, "collect") else data)
        }
    elif hasattr(type(data), "to_pandas"):
        return as_frame(data.to_pandas(), name)
    if isinstance(data, list | tuple) and data and all(map(is_record, data)):
        return pd.DataFrame(list(data))
    if not isinstance(data, Mapping):
        return _from_array(data, name)
    try:
        return pd.DataFrame({label: _as_pandas(column) for label, column in data.items()}, copy=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name}: error: the columns do not make a table: {error}") from None


def is_plain(data: Any) -> bool:
    """Whether data is a dict of NumPy columns of numbers or times, which a frame would hold as they are."""
    if not isinstance(data, Mapping) or not all(type(values) is np.ndarray for values in data.values()):
        return False
    return len({values.shape for values in data.values()}) == 1 and all(
        isinstance(label, str) and values.ndim == 1 and values.dtype.kind in "fiuM" and values.dtype.isnative
        for label, values in data.items()
    )


def contiguous_floats(array: Array) -> Array:
    """float32 stays so, and any other type becomes float64."""
    return np.require(array, "f4" if array.dtype.str[1:] == "f4" else "f8", ["C", "A"])


def as_floats(column: "pd.Series[Any]") -> Array | None:
    """None for a column that holds anything but real numbers."""
    if column.dtype.kind == "O":
        items = column.astype(object)
        try:  # to_numeric only checks, since some versions of it round text wrongly
            column = items.where(pd.to_numeric(items).notna(), np.nan).astype(float)
        except (ValueError, TypeError, OverflowError):
            return None
    if column.dtype.kind not in "fiub":
        return None
    is_f32 = getattr(column.dtype, "numpy_dtype", column.dtype) == np.float32
    return contiguous_floats(column.to_numpy("f4" if is_f32 else "f8", na_value=np.nan))


def refuse_text(column: "pd.Series[Any]", name: str) -> InputError:
    items = column.astype(object)
    row = next((row for row in range(len(items)) if as_floats(items.iloc[row : row + 1]) is None), 0)
    return InputError(
        f"{name}: error: the column {column.name!r} holds {items.iloc[row]!r} in row {row}, which is not a "
        "real number"
    )


def read_columnar(path: str) -> pd.DataFrame:
    try:
        return (pd.read_parquet if path.lower().endswith(COLUMNAR[:2]) else pd.read_feather)(path)
    except ImportError:
        raise MachineError(f"{path}: error: reading this needs pyarrow: pip install pyarrow") from None
    except (OSError, ValueError, TypeError, NotImplementedError) as error:
        raise InputError(f"{path}: error: {getattr(error, 'strerror', None) or error}") from None
