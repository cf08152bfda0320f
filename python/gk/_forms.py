"""Turns data, lanes and tables in any form that users have into symbols and arrays."""

import dataclasses
import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ._device import DeviceColumn, is_on_gpu, to_host
from ._errors import InputError, UsageError
from ._files import as_path
from ._frames import (
    COLUMNAR,
    as_array,
    as_floats,
    as_frame,
    contiguous_floats,
    is_plain,
    is_polars,
    is_record,
    read_columnar,
    refuse_text,
)
from ._library import Array, Progress
from ._read import read_files, read_frame
from ._symbols import UNNAMED, Symbol

Symbols = dict[Hashable, Symbol]


def _is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def _columnar_files(path: str) -> list[Path]:
    """The files at a path that pandas reads: itself, or those in it if it is a folder."""
    if path.lower().endswith(COLUMNAR):
        return [Path(path)]
    return sorted(file for file in Path(path).glob("[!._]*") if file.suffix.lower() in COLUMNAR)


def is_read_by_gk(data: Any) -> bool:
    if not _is_path(data):
        return False
    path = as_path(data, "data")
    return not (_columnar_files(path) if os.path.isdir(path) else path.lower().endswith(COLUMNAR))


# ---- Arrays, and columns on a GPU ----


def _name_columns(symbol: Symbol, names: str | None) -> Symbol:
    if not names and symbol.columns and not any(label for label, _ in symbol.columns):
        symbol.advice = UNNAMED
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


def _ndarray_column(data: Any, name: str) -> Array | DeviceColumn:
    if is_on_gpu(data):
        return DeviceColumn(data, name)
    if isinstance(data, pd.DataFrame) or is_polars(data):
        raise UsageError(f"`axis` is for arrays, and {name} is a frame; pass its to_numpy()")
    array = as_array(data, name)
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name}: error: the array holds {array.dtype}, not real numbers")
    return np.ma.filled(contiguous_floats(array), np.nan)


def _from_ndarray(data: Any, name: str, axis: str) -> Symbol:
    """Takes an ndarray whose bars run along `axis`, or a dict of several with the same shape."""
    given = data if isinstance(data, Mapping) else {"close": data}
    columns = [(str(label), _ndarray_column(values, name)) for label, values in given.items()]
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


def _is_ndarray(data: Any) -> bool:
    if isinstance(data, Mapping):
        return bool(data) and all(map(_is_ndarray, data.values()))
    return not is_polars(data) and len(getattr(data, "shape", ())) > 2


def _from_gpu(data: Any, name: str, options: Mapping[str, str]) -> Symbol:
    """Takes a GPU array, or a dict of columns of which some are on a GPU. The times are on the host."""
    if not isinstance(data, Mapping):
        data = {i: data[:, i] for i in range(data.shape[1])} if data.ndim == 2 else {"close": data}
    shapes = {tuple(np.shape(values)) for values in data.values()}
    if [len(shape) for shape in shapes] != [1]:
        raise InputError(f"{name}: error: the columns do not make a table: their shapes are {sorted(shapes)}")
    on_host = {label: values for label, values in data.items() if not is_on_gpu(values)}
    rows = shapes.pop()[0]
    symbol = Symbol(name, [], pd.RangeIndex(rows))
    if on_host or not rows:
        frame = as_frame(on_host, name)
        reading = {option: value for option, value in options.items() if option != "columns"} | {"array": "1"}
        symbol, *_ = read_frame(name, frame.index, [*frame.items()], reading, label_by_time=True).values()
    if symbol.backwards or len(symbol.index) != rows:
        raise InputError(
            f"{name}: error: columns on a GPU must have the oldest bar first, and be one symbol's bars"
        )
    ready = dict(symbol.columns)
    symbol.columns = [
        (label if isinstance(label, str) else "", ready[label] if label in on_host else DeviceColumn(v, name))
        for label, v in data.items()
        if label in ready or label not in on_host
    ]
    return symbol


# ---- Data ----


def _is_table(data: object) -> bool:
    lazy = is_polars(data) and hasattr(data, "collect")
    records = isinstance(data, list) and bool(data) and is_record(data[0])
    columns = isinstance(data, Mapping) and not (data and is_record(data))  # to_dict() gives a column so
    return lazy or records or columns or _is_path(data) or len(getattr(data, "shape", ())) == 2


def _parts(data: Any) -> dict[Hashable, object] | None:
    """The members of a dict or a list of tables, by label. None for anything else."""
    if (
        _is_path(data)
        and os.path.isdir(path := as_path(data, "data"))
        and not path.lower().endswith(COLUMNAR)
    ):
        data = _columnar_files(path)
    if isinstance(data, Mapping) and data and all(map(_is_table, data.values())):
        return dict(data)
    if isinstance(data, list | tuple) and data and not is_record(data[0]):
        if all(map(_is_path, data)):
            stems: dict[Hashable, object] = {Path(path).stem: path for path in data}
            return stems if len(stems) == len(data) else {os.fspath(path): path for path in data}
        if all(_is_table(item) or isinstance(item, pd.Series) for item in data):
            return dict(enumerate(data))
    return None


def _from_path(path: Any, name: str, options: Mapping[str, str], progress: Progress | None) -> Symbols:
    found = read_files([as_path(path, "data")], options, progress)
    if len(found) > 1 or options.keys() & {"symbols", "wide"} or os.path.isdir(as_path(path, "data")):
        return {symbol.name: symbol for symbol in found}
    return {name: dataclasses.replace(found[0], name=name)}


def _from_one(data: Any, name: str, options: Mapping[str, str], progress: Progress | None) -> Symbols:
    """Reads one table, which may be a panel."""
    if is_read_by_gk(data):
        return _from_path(data, name, options, progress)
    by_time = not isinstance(data, pd.DataFrame | pd.Series)
    if _is_path(data):
        data, by_time = read_columnar(as_path(data, "data")), False
    names = options.get("columns")
    if "axis" in options or _is_ndarray(data):
        if unused := sorted(options.keys() - {"columns", "axis"}):
            raise UsageError(f"`{unused[0].replace('-', '_')}` is for reading files, and {name} is an array")
        return {name: _name_columns(_from_ndarray(data, name, options.get("axis", "0")), names)}
    if is_plain(data):  # making a frame can take longer than the run
        return read_frame(name, pd.RangeIndex(len(next(iter(data.values())))), [*data.items()], options, True)
    if any(map(is_on_gpu, data.values() if isinstance(data, Mapping) else [data])):
        return {name: _name_columns(_from_gpu(data, name, options), names)}
    frame = as_frame(data, name)
    is_array = not (hasattr(type(data), "columns") or isinstance(data, Mapping))
    is_array &= isinstance(data, pd.Series) or frame.shape[1] == 1 or isinstance(frame.columns, pd.RangeIndex)
    symbols = read_frame(
        name, frame.index, [*frame.items()], {**options, "array": str(int(is_array))}, by_time
    )
    return {label: _name_columns(symbol, None) for label, symbol in symbols.items()}


def as_symbols(data: Any, options: Mapping[str, str], progress: Progress | None) -> Symbols:
    options = {name: value for name, value in options.items() if (name, value) != ("wide", "0")}
    if isinstance(data, list | tuple) and data and all(map(is_read_by_gk, data)):
        return {s.name: s for s in read_files([as_path(path, "data") for path in data], options, progress)}
    parts = None if "axis" in options else _parts(data)
    if parts is None:
        return _from_one(data, os.fsdecode(data) if _is_path(data) else "data", options, progress)
    wanted = options.pop("symbols", None)
    symbols: Symbols = {}
    for label, part in parts.items():
        found = _from_one(part, str(label), options, progress)
        if len(found) == 1 and "wide" not in options:
            found = {label: dataclasses.replace(*found.values(), name=str(label))}
        if repeated := [key for key in found if key in symbols]:
            raise InputError(f"{label}: error: the symbol {repeated[0]!r} is repeated")
        symbols |= found
    return symbols if wanted is None else keep_symbols(symbols, wanted)


def keep_symbols(symbols: Symbols, wanted: str) -> Symbols:
    """Applies `symbols` to those that have Python's own labels."""
    labels, names = {str(label): label for label in symbols}, [name.strip() for name in wanted.split(",")]
    if absent := [name for name in names if name not in labels]:
        raise InputError(f"`symbols` names {absent[0]!r}, and the data has no such symbol")
    if len(set(names)) < len(names):
        raise UsageError(f"`symbols` takes different names; got {wanted!r}")
    return {labels[name]: symbols[labels[name]] for name in names}


# ---- Tables and lanes ----


def _read_plain(path: Any, argument: str, option: str) -> Symbol:
    if os.path.isdir(path := as_path(path, argument)):
        raise InputError(f"{path}: error: `{argument}` takes a file, and this is a folder")
    first, *others = read_files([path], {option: "1"})
    if others:
        raise InputError(f"{path}: error: `{argument}` takes one file, and this holds {len(others) + 1}")
    return dataclasses.replace(first, name=path, advice="")


def as_table(name: str, values: Any) -> Array:
    """The values of a program's table, from a file or from any one row or column of numbers."""
    if is_read_by_gk(values):
        values = _read_plain(values, "tables", "list").columns[0][1]
    elif _is_path(values):
        values = read_columnar(as_path(values, "tables"))
    try:
        if isinstance(values, pd.Series | pd.DataFrame):
            values = values.to_numpy(na_value=np.nan)
        array: Array = np.ma.asarray(values if isinstance(values, np.ndarray) else to_host(values))
        if array.dtype.kind in "cmMV" or values is None:
            raise TypeError(f"these are of the type {array.dtype}")
        array = array.astype("f8")
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"the table {name!r} takes numbers: {error}") from None
    if array.squeeze().ndim > 1:
        raise InputError(f"the table {name!r} is one row or one column of numbers, not {array.shape}")
    return np.ravel(np.ma.filled(array, np.nan))


def as_lanes(lanes: Any) -> Symbol:
    """Reads a table of parameter values. A column `symbol` is ignored, so that results can be run again."""
    if is_read_by_gk(lanes):
        return _read_plain(lanes, "lanes", "plain")
    name = as_path(lanes, "lanes") if _is_path(lanes) else "lanes"
    if _is_path(lanes):
        lanes = read_columnar(name)
    elif type(lanes).__module__.startswith("gk."):  # a Result or a Study
        lanes = lanes.results
    elif is_record(lanes) or (isinstance(lanes, pd.Series) and lanes.index.inferred_type == "string"):
        lanes = pd.DataFrame([dict(lanes)])  # one row
    frame = as_frame(lanes, name)
    symbol = Symbol(name, [], frame.index)
    for label, column in frame.drop(columns="symbol", errors="ignore").items():
        values = as_floats(column)
        if values is None:
            raise refuse_text(column, name)
        symbol.columns.append((str(label), values))
    return symbol
