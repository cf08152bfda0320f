"""Turns data as users have it into symbols: contiguous columns of floats, oldest bar first."""

import ctypes
import dataclasses
import datetime
import json
import math
import os
import weakref
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ._device import DeviceColumn, is_on_gpu, to_host
from ._errors import InputError, UsageError, warn
from ._library import Array, Context, Progress, columns_of, encode, lib, shape_of, view
from ._times import as_arrays, find_times, runs_backwards

_PRICES = ("open", "high", "low", "close", "volume")
_UNNAMED = "name its columns with `columns`"


@dataclasses.dataclass
class Symbol:
    name: str
    columns: list[tuple[str, Array | DeviceColumn]]
    index: "pd.Index[Any]"  # the caller's labels, oldest first
    dates: pd.DatetimeIndex | None = None  # the times as the caller knows them
    times: Array | None = None
    offsets: Array | None = None
    backwards: bool = False  # the caller had the newest first
    advice: str = ""  # for a program that misses a column
    only_dates: bool = False  # the times have no time of day and no zone
    shape: tuple[int, ...] = ()  # of an array, each of whose columns has it
    axis: int = 0
    labelled_by_time: bool = False  # the caller has no labels
    seconds: dict[str, "Symbol"] = dataclasses.field(default_factory=dict)  # of `with_`

    @property
    def places(self) -> int:
        return math.prod(self.shape[: self.axis] + self.shape[self.axis + 1 :])


def _is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def is_read_by_gk(data: Any) -> bool:
    return _is_path(data) and not os.fspath(data).endswith((".parquet", ".pq"))


def _is_polars(data: object) -> bool:
    return type(data).__module__.startswith("polars.")


def _is_record(data: object) -> bool:
    return isinstance(data, Mapping) and all(map(pd.api.types.is_scalar, data.values()))


def _read(path: str, name: str, options: Mapping[str, str], progress: Progress | None) -> Symbol:
    context = Context()  # its own, since the arrays may let go of the table on any thread
    words = [encode(word) for option in options.items() for word in option]
    table = ctypes.c_void_p()
    weakref.finalize(context, lib.table_free, table).atexit = False
    listed = (ctypes.c_char_p * (len(words) + 1))(*words)
    context.wait(
        lib.table_read,
        context.handle,
        encode(os.path.expanduser(path)),
        listed,
        ctypes.byref(table),
        progress=progress,
    )
    warn(context.take_notices())
    rows = lib.table_rows(table)
    symbol = Symbol(name, [*columns_of(table.value or 0, context)], pd.RangeIndex(rows, name="bar"))
    symbol.shape, symbol.axis = shape_of(table.value or 0)
    if lib.table_times(table):
        symbol.times = view(lib.table_times(table), "i8", rows, context)
        symbol.index = times = pd.DatetimeIndex(symbol.times.view("M8[ns]"), name="time")
        if lib.table_offsets(table):
            offsets = symbol.offsets = view(lib.table_offsets(table), "i4", rows, context)
            offset = datetime.timedelta(seconds=int(offsets[0]) if (offsets == offsets[0]).all() else 0)
            symbol.index = times.tz_localize("UTC").tz_convert(datetime.timezone(offset))
        symbol.dates = pd.DatetimeIndex(symbol.index)
        symbol.only_dates, symbol.labelled_by_time = bool(lib.table_has_dates(table)), True
    elif path.endswith((".bin", ".npy")) or symbol.columns[0][0] == "buf0":
        symbol.advice = _UNNAMED
    return symbol


def _from_polars(data: Any) -> pd.DataFrame:
    """Unlike to_pandas, this needs no pyarrow."""
    columns = {}
    for column in data.collect() if hasattr(data, "collect") else data:
        values = columns[column.name] = pd.Series(column.to_numpy(), copy=False)
        if zone := getattr(column.dtype, "time_zone", None):
            columns[column.name] = values.dt.tz_localize("UTC").dt.tz_convert(zone)
    return pd.DataFrame(columns, copy=False)


def _from_array(data: Any, name: str) -> pd.DataFrame:
    try:
        array = np.asanyarray(data.detach() if hasattr(data, "requires_grad") else data)  # PyTorch's
    except ValueError:
        raise InputError(f"{name}: error: the rows differ in length") from None
    if array.ndim == 0:
        raise UsageError(f"data is a frame, an array, a path, or a dict of them; got {type(data).__name__}")
    if array.ndim > 2:
        raise InputError(f"{name}: error: a table has one or two axes, and this is {array.shape}")
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return pd.DataFrame(
        array, columns=pd.Index(["close"]) if array.ndim == 1 and not array.dtype.names else None, copy=False
    )


def as_frame(data: Any, name: str) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):  # it is `close`, and answers to its own name too
        own = isinstance(data.name, str) and data.name.lower() not in ("", "close")
        return pd.DataFrame({"close": data, **({data.name: data} if own else {})}, copy=False)
    if _is_polars(data):
        if hasattr(data, "to_frame"):
            return as_frame(_from_polars([data]).iloc[:, 0], name)
        return _from_polars(data)
    if hasattr(data, "to_pandas"):
        return as_frame(data.to_pandas(), name)
    if isinstance(data, list | tuple) and data and all(map(_is_record, data)):
        return pd.DataFrame(list(data))
    if not isinstance(data, Mapping):
        return _from_array(data, name)
    try:
        return pd.DataFrame(dict(data), copy=False)
    except ValueError as error:
        raise InputError(f"{name}: error: the columns do not make a table: {error}") from None


def as_floats(column: "pd.Series[Any]") -> Array | None:
    """None for a column that holds anything but real numbers."""
    if column.dtype.kind == "O":
        cells = column.astype(object)
        try:  # Python's float converts, since some versions of pandas lose the last bit of text
            column = cells.where(pd.to_numeric(cells).notna(), np.nan).astype(float)
        except (ValueError, TypeError):
            return None
    if column.dtype.kind not in "fiub":
        return None
    narrow = getattr(column.dtype, "numpy_dtype", column.dtype) == np.float32
    return np.require(column.to_numpy("f4" if narrow else "f8", na_value=np.nan), requirements=["C", "A"])


def _refuse_text(column: "pd.Series[Any]", name: str) -> InputError:
    cells = column.astype(object)
    row = int((pd.to_numeric(cells, errors="coerce").isna() & cells.notna()).to_numpy().argmax())
    return InputError(
        f"{name}: error: the column {column.name!r} holds {cells.iloc[row]!r} in row {row}, which is not a "
        "real number; convert it, or pass the file's path"
    )


def _from_frame(frame: pd.DataFrame, name: str, label_by_time: bool) -> Symbol:
    if not len(frame):
        raise InputError(f"{name}: error: there are no rows")
    symbol = Symbol(name, [], frame.index, labelled_by_time=label_by_time)
    times, time_places = find_times(frame, name)
    if times:
        symbol.backwards = runs_backwards(times[0], name)
        if symbol.backwards:
            frame, times = frame.iloc[::-1], (times[0][::-1], times[1][::-1])
        symbol.dates = times[0]
        symbol.index = times[0] if label_by_time else frame.index
        symbol.times, symbol.offsets = as_arrays(times, name)
        symbol.only_dates = symbol.offsets is None and times[0].is_normalized
    text = []
    for place, (label, column) in enumerate(frame.items()):
        if place in time_places:
            continue
        if (values := as_floats(column)) is not None:
            symbol.columns.append((label if isinstance(label, str) else "", values))
        elif str(label).lower() in _PRICES:
            raise _refuse_text(column.iloc[::-1] if symbol.backwards else column, name)
        else:
            text.append(repr(label))
    if text:
        symbol.advice = f"left out for holding other things than numbers: {', '.join(text)}"
    return symbol


def _name_columns(symbol: Symbol, names: str | None) -> Symbol:
    if not names and symbol.columns and not any(label for label, _ in symbol.columns):
        symbol.advice = _UNNAMED
        names = "close" if len(symbol.columns) == 1 else None
    if names:
        listed = [label.strip() for label in names.split(",")]
        if len(listed) != len(symbol.columns):
            raise UsageError(
                f"`columns` has {len(listed)} names, and {symbol.name} has {len(symbol.columns)} to name"
            )
        pairs = zip(listed, symbol.columns, strict=True)
        symbol.columns = [(label, values) for label, (_, values) in pairs if label != "_"]
    return symbol


def _from_gpu(data: Any, name: str) -> Symbol:
    """An array, or a dict of columns. The times, and any other columns, may be on the host."""
    if not isinstance(data, Mapping):
        data = {i: data[:, i] for i in range(data.shape[1])} if data.ndim == 2 else {"close": data}
    shapes = {tuple(np.shape(values)) for values in data.values()}
    if [len(shape) for shape in shapes] != [1]:
        raise InputError(f"{name}: error: the columns do not make a table: their shapes are {sorted(shapes)}")
    on_host = {label: values for label, values in data.items() if not is_on_gpu(values)}
    frame = as_frame(on_host, name) if on_host else pd.DataFrame(index=pd.RangeIndex(shapes.pop()[0]))
    symbol = _from_frame(frame, name, label_by_time=True)
    if symbol.backwards:
        raise InputError(f"{name}: error: columns on a GPU must have the oldest bar first")
    ready = dict(symbol.columns)
    symbol.columns = [
        (label if isinstance(label, str) else "", ready[label] if label in on_host else DeviceColumn(v, name))
        for label, v in data.items()
        if label in ready or label not in on_host
    ]
    return symbol


def _volume_column(data: Any, name: str) -> Array | DeviceColumn:
    if is_on_gpu(data):
        return DeviceColumn(data, name)
    if isinstance(data, pd.DataFrame) or _is_polars(data):
        raise UsageError(f"`axis` is for arrays, and {name} is a frame; pass its to_numpy()")
    try:
        array = np.asanyarray(data.detach() if hasattr(data, "requires_grad") else data)
    except ValueError:
        raise InputError(f"{name}: error: the rows differ in length") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name}: error: the array holds {array.dtype}, not real numbers")
    array = array.astype("f4" if array.dtype.str[1:] == "f4" else "f8", copy=False)
    return np.require(np.ma.filled(array, np.nan), requirements=["C", "A"])


def _from_volume(data: Any, name: str, axis: str) -> Symbol:
    """An array, or a dict of arrays of one shape, as a series along an axis for each place on the others."""
    given = data if isinstance(data, Mapping) else {"close": data}
    columns = [(str(label), _volume_column(values, name)) for label, values in given.items()]
    shapes = {values.shape for _, values in columns}
    if len(shapes) != 1:
        raise InputError(
            f"{name}: error: the columns do not make an array: their shapes are {sorted(shapes)}"
        )
    shape = shapes.pop()
    if axis not in map(str, range(-len(shape), len(shape))):
        raise UsageError(f"{name} has the shape {shape}, so it has no `axis` {axis}")
    index = pd.RangeIndex(shape[int(axis)], name="bar")
    return Symbol(name, columns, index, shape=shape, axis=int(axis) % len(shape))


def _is_volume(data: Any) -> bool:
    if isinstance(data, Mapping):
        return bool(data) and all(map(_is_volume, data.values()))
    return not _is_polars(data) and len(getattr(data, "shape", ())) > 2


def _split_tickers(frame: pd.DataFrame) -> dict[Hashable, object]:
    """yfinance labels a column with a field and a ticker, in either order, and pads with empty rows."""
    levels = [frame.columns.get_level_values(level) for level in range(frame.columns.nlevels)]
    fields = [sum(str(label).lower() in _PRICES for label in level) for level in levels]
    if len(levels) != 2 or fields[0] == fields[1]:
        raise InputError(
            f"data: error: the columns have {len(levels)} levels of names, such as {frame.columns[0]!r}, "
            "which are not a field like 'Close' and a ticker; flatten them"
        )
    level = int(fields[0] > fields[1])
    tickers = [ticker for ticker in levels[level].unique() if ticker != ""]  # reset_index leaves a ""
    parts = {t: frame.loc[:, levels[level].isin([t, ""])].droplevel(level, axis=1) for t in tickers}
    filled = {t: frame.loc[:, levels[level] == t].notna().any(axis=1) for t in tickers}
    return {t: part if len(parts) == 1 else part[filled[t]] for t, part in parts.items()}


def _is_table(data: object) -> bool:
    lazy = _is_polars(data) and hasattr(data, "collect")
    return lazy or _is_path(data) or isinstance(data, Mapping) or len(getattr(data, "shape", ())) == 2


def _split(data: Any) -> dict[Hashable, object]:
    """Each symbol's data, under its label."""
    if _is_path(data) and not is_read_by_gk(data):
        frame = _read_parquet(os.fspath(data))
        return _split(frame) if frame.columns.nlevels > 1 else {os.fspath(data): frame}
    if isinstance(data, pd.DataFrame) and data.columns.nlevels > 1:
        return _split_tickers(data)
    if isinstance(data, Mapping) and data and all(map(_is_table, data.values())):
        return dict(data)
    if isinstance(data, list | tuple) and data and not _is_record(data[0]):
        if all(map(_is_path, data)):
            stems = {Path(path).stem: path for path in data}
            return dict(
                stems.items() if len(stems) == len(data) else zip(map(os.fspath, data), data, strict=True)
            )
        if all(_is_table(item) or isinstance(item, pd.Series) for item in data):
            return dict(enumerate(data))
    return {os.fspath(data) if _is_path(data) else "data": data}


def _read_parquet(path: str) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: error: {getattr(error, 'strerror', None) or error}") from None


def _symbol(data: Any, name: str, options: Mapping[str, str], progress: Progress | None) -> Symbol:
    if is_read_by_gk(data):
        return _read(os.fspath(data), name, options, progress)
    if _is_path(data):
        data = _read_parquet(os.fspath(data))
    if unused := sorted(options.keys() - {"columns", "axis"}):
        raise UsageError(
            f"`{unused[0].replace('-', '_')}` is for reading files, and {name} is not read by gk"
        )
    if "axis" in options or _is_volume(data):
        return _name_columns(_from_volume(data, name, options.get("axis", "0")), options.get("columns"))
    if any(map(is_on_gpu, data.values() if isinstance(data, Mapping) else [data])):
        return _name_columns(_from_gpu(data, name), options.get("columns"))
    frame = as_frame(data, name)
    if frame.columns.nlevels > 1:
        only, *others = _split_tickers(frame).values()
        if others:
            raise InputError(f"{name}: error: one symbol's frame holds {len(others) + 1} tickers")
        frame = as_frame(only, name)
    names = options.get("columns")
    if names and len(listed := pd.Index(names.split(",")).str.strip()) == frame.shape[1]:  # one may be `time`
        frame, names = frame.set_axis(listed, axis=1).loc[:, listed != "_"], None
    has_index = isinstance(data, pd.DataFrame | pd.Series)
    return _name_columns(_from_frame(frame, name, label_by_time=not has_index), names)


def as_symbols(data: object, options: Mapping[str, str], progress: Progress | None) -> dict[Hashable, Symbol]:
    parts = {"data": data} if "axis" in options and not _is_path(data) else _split(data)
    return {label: _symbol(part, str(label), options, progress) for label, part in parts.items()}


def as_table(name: str, values: Any) -> Array:
    """The values of a program's table, from a file or from any one row or column of numbers."""
    if is_read_by_gk(values):
        values = _read(os.fspath(values), os.fspath(values), {"list": "1"}, None).columns[0][1]
    try:
        array = np.array(to_host(values), "f8")
    except (ValueError, TypeError) as error:
        raise InputError(f"the table {name!r} takes numbers: {error}") from None
    if array.squeeze().ndim > 1:
        raise InputError(f"the table {name!r} is one row or one column of numbers, not {array.shape}")
    return array.ravel()


def _read_json(path: str) -> pd.DataFrame:
    try:
        return pd.DataFrame(json.loads(Path(path).expanduser().read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: error: {getattr(error, 'strerror', None) or error}") from None


def as_lanes(lanes: Any) -> Symbol:
    """A table of parameter values. `symbol` is passed over, so that results can be run again."""
    name = os.fspath(lanes) if _is_path(lanes) else "lanes"
    if _is_path(lanes) and name.lower().endswith(".json"):
        lanes = _read_json(name)
    elif is_read_by_gk(lanes):
        return _read(name, name, {"plain": "1"}, None)
    elif _is_path(lanes):
        lanes = _read_parquet(name)
    elif type(lanes).__module__.startswith("gk."):  # a Result or a Study
        lanes = lanes.results
    elif _is_record(lanes) or (
        isinstance(lanes, pd.Series) and lanes.index.inferred_type == "string"
    ):  # a row
        lanes = pd.DataFrame([dict(lanes)])
    frame = as_frame(lanes, name)
    symbol = Symbol(name, [], frame.index)
    for label, column in frame.drop(columns="symbol", errors="ignore").items():
        values = as_floats(column)
        if values is None:
            raise _refuse_text(column, name)
        symbol.columns.append((str(label), values))
    return symbol
