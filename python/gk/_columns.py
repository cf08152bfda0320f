"""Presents a frame's columns to gk_read_frame. The library alone decides what each of them means."""

import ctypes
import dataclasses
import datetime
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ._frames import as_floats, contiguous_floats
from ._header import c_type, enumerators
from ._library import Array, encode

_TYPES = enumerators("gk_frame_type")
_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")  # pandas' words


@dataclasses.dataclass
class Column:
    """A gk_frame_column, with the memory that it points to."""

    kind: str
    values: Array
    extra: Array | None = None
    times: pd.DatetimeIndex | None = None  # as the caller has them
    dates: bool = False  # their type or frequency shows that they are dates
    text: Array | None = None  # what `values` points into


def _text(values: Any) -> Column:
    try:
        codes, distinct = pd.factorize(values)
        texts = [
            item.decode("latin1") if isinstance(item, bytes) else str(item) for item in distinct.tolist()
        ]
    except (TypeError, NotImplementedError):  # lists, dicts and the like
        codes, texts = np.zeros(len(values), "i4"), ["other"]
    joined = "\0".join(["", *(text.replace("\0", "?") for text in texts), ""])
    text = np.frombuffer(joined.encode("utf-8", "replace"), "u1")
    starts = np.flatnonzero(text == 0)[:-1] + 1 + text.ctypes.data
    return Column("text", starts.astype(np.uintp), codes.astype("i4"), text=text)


def _times(times: pd.DatetimeIndex, dates: bool = False) -> Column:
    try:
        utc = np.ascontiguousarray(times.as_unit("ns").asi8)
        clock = times.tz_localize(None).as_unit("ns").asi8 if times.tz else None
    except (pd.errors.OutOfBoundsDatetime, OverflowError):  # an error only if they are the bars' times
        return _text(np.datetime_as_string(times.tz_localize(None).to_numpy()))
    offsets = None if clock is None else ((clock - utc) // 10**9).astype("i4")
    if len(times) == 1 and times.freq is not None:
        dates = times[0] + times.freq >= times[0] + pd.Timedelta(days=1)
    return Column("times", utc, offsets, times, dates)


def _objects(values: "pd.Series[Any]") -> Column:
    kind = pd.api.types.infer_dtype(values)
    if kind in ("datetime64", "datetime", "date"):
        zones = {getattr(value, "tzinfo", None) for value in values.dropna()}
        try:
            return _times(pd.DatetimeIndex(values), kind == "date") if len(zones) == 1 else _text(values)
        except (ValueError, TypeError):
            return _text(values)
    whole = values.infer_objects() if kind == "integer" else None
    if whole is not None and isinstance(whole.dtype, np.dtype) and whole.dtype == "i8":
        return as_column(whole)
    floats = as_floats(values) if kind in _NUMBERS else None
    return _text(values) if floats is None else as_column(floats)


def as_column(values: Any) -> Column:
    """Takes an array, a Series or an Index."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind == "i" and dtype.itemsize >= 4:  # it may hold epochs
        return Column("i64", np.require(values, "i8", ["C", "A"]))
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        floats = contiguous_floats(np.asarray(values))
        return Column("f32" if floats.itemsize == 4 else "f64", floats)
    if isinstance(dtype, pd.PeriodDtype):
        dates = str(dtype).removeprefix("period[")[0] in "DBWMQYA"
        return _times(pd.PeriodIndex(values).to_timestamp(), dates)
    if dtype.kind == "M":
        return _times(pd.DatetimeIndex(values), str(dtype).startswith(("date32", "datetime64[D")))
    series = pd.Series(getattr(values, "array", values), copy=False)
    if dtype.kind == "m" and series.between(datetime.timedelta(0), datetime.timedelta(1), "left").all():
        return _text((pd.Timestamp(0) + series.astype("m8[ns]")).dt.time)  # times of day
    if dtype.kind == "i" and not series.hasnans:
        return Column("i64", np.ascontiguousarray(series.to_numpy("i8")))
    if dtype.kind in "fiub" and (numbers := as_floats(series)) is not None:
        return as_column(numbers)
    return _objects(series.astype(object))


def as_structs(labels: Sequence[tuple[Hashable, ...]], columns: Sequence[Column]) -> "ctypes.Array[Any]":
    """A label has a name for each level of the header. Those that are not text count as none."""
    structs: ctypes.Array[Any] = (c_type("gk_frame_column") * len(columns))()
    for struct, label, column in zip(structs, labels, columns, strict=True):
        names = [encode(name.replace("\0", "?")) if isinstance(name, str) else b"" for name in (*label, None)]
        struct.name, struct.second_name = names[:2]
        struct.type = _TYPES.index(f"frame_{column.kind}")
        struct.values = column.values.ctypes.data
        struct.extra = None if column.extra is None else column.extra.ctypes.data
    return structs
