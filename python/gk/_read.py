"""Has the library read files and frames, and takes its tables as symbols."""

import ctypes
import datetime
import weakref
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ._columns import Column, as_column, as_structs
from ._errors import InputError, warn
from ._library import Array, Context, Progress, columns_of, decode, encode, lib, shape_of, strings, view
from ._symbols import UNNAMED, Symbol

# A table's columns, each with its label.
Items = Sequence[tuple[Hashable, Any]]

_FEW_ROWS = 100_000  # are read sooner than Ctrl-C could be wanted


def _read(
    function: Any, args: Sequence[object], options: Mapping[str, str], progress: Progress | None, quick: bool
) -> tuple[Context, list[int]]:
    """The tables last as long as the context, which each of their arrays keeps alive."""
    context = Context()  # not a pooled one: the tables are freed with the last array, on any thread
    tables, count = ctypes.c_void_p(), ctypes.c_size_t()
    weakref.finalize(context, lib.symbols_free, tables).atexit = False
    words = strings(word for pair in options.items() for word in pair)
    args = context.handle, *args, words, ctypes.byref(tables), ctypes.byref(count)
    if quick:
        context.check(function(*args))
    else:
        context.wait(function, *args, progress=progress)
    warn(context.take_notices())
    return context, view(tables.value, np.uintp, count.value).tolist()


def _as_symbol(table: int, context: Context, times: pd.DatetimeIndex | None = None) -> Symbol:
    rows = lib.table_rows(table)
    symbol = Symbol(
        decode(lib.table_symbol(table)), [*columns_of(table, context)], pd.RangeIndex(rows, name="bar")
    )
    symbol.shape, symbol.axis = shape_of(table)
    if not lib.table_times(table):
        return symbol
    symbol.times = view(lib.table_times(table), "i8", rows, context)
    if lib.table_offsets(table):
        symbol.offsets = view(lib.table_offsets(table), "i4", rows, context)
    if times is None:
        times = pd.DatetimeIndex(symbol.times.view("M8[ns]"), name="time")
        if (offsets := symbol.offsets) is not None:
            offset = datetime.timedelta(seconds=int(offsets[0]) if (offsets == offsets[0]).all() else 0)
            times = times.tz_localize("UTC").tz_convert(datetime.timezone(offset))
    symbol.index = symbol.dates = times
    symbol.only_dates, symbol.ticks = bool(lib.table_has_dates(table)), bool(lib.table_has_ticks(table))
    symbol.labelled_by_time = True
    return symbol


def _labels(table: int) -> list[str]:
    return [decode(lib.table_label(table, i)) for i in range(lib.table_width(table))]


def read_files(
    paths: Iterable[str], options: Mapping[str, str], progress: Progress | None = None
) -> list[Symbol]:
    context, tables = _read(lib.read_symbols, [strings(paths)], options, progress, quick=False)
    symbols = []
    for table in tables:
        symbols.append(symbol := _as_symbol(table, context))
        if "close" not in dict(symbol.columns):  # the spelled names have lost the letters of other alphabets
            pairs = zip(_labels(table), symbol.columns, strict=True)
            symbol.columns = [(name if label.isascii() else label, values) for label, (name, values) in pairs]
        if decode(lib.table_name(table)).endswith((".bin", ".npy")) or symbol.columns[0][0] == "buf0":
            symbol.advice = UNNAMED
    return symbols


def _own_times(table: int, columns: Iterable[Column], rows: Array | slice) -> Column | None:
    """The caller's column that gave the bars' times, which has their zone and unit."""
    if lib.table_times(table):
        times = view(lib.table_times(table), "i8", lib.table_rows(table))
        for column in columns:
            if column.times is not None and np.array_equal(column.values[rows], times):
                return column
    return None


def _rows_of(table: int) -> Array | slice:
    """The frame's rows that became the bars. A slice, where one will do, keeps an index's frequency."""
    count = lib.table_rows(table)
    rows = view(lib.table_origins(table), "u4", count) if lib.table_origins(table) else None
    if rows is None or rows[-1] == rows[0] + count - 1:  # they always run one way
        first = 0 if rows is None else int(rows[0])
        return slice(first, first + count)
    return rows.astype(np.intp)


def _levels(index: "pd.Index[Any]") -> Items:
    """pandas leaves the level of symbols unnamed after concat or stack."""
    if isinstance(index, pd.RangeIndex) and index.name is None:
        return []
    levels = [(name, index.get_level_values(level)) for level, name in enumerate(index.names)]
    is_time = [values.dtype.kind == "M" or values.inferred_type in ("date", "period") for _, values in levels]
    for level, (name, values) in enumerate(levels):
        if name is None and sorted(is_time) == [False, True] and values.inferred_type == "string":
            levels[level] = "symbol", values
    return [(name, values) for name, values in levels if name is not None or values.dtype.kind not in "fiub"]


def read_frame(
    name: str, index: "pd.Index[Any]", items: Items, options: Mapping[str, str], label_by_time: bool
) -> dict[Hashable, Symbol]:
    """Gives each symbol by its label, which is `name` if the frame is no panel. In a frame with two levels of
    columns, every label in `items` is a tuple."""
    levels = _levels(index)
    stacked = bool(items) and all(isinstance(label, tuple) for label, _ in items)
    labels: list[Any] = [label if stacked else (label,) for label, _ in items]
    if any(len(label) > 2 for label in labels):
        raise InputError(f"{name}: error: the columns have over 2 levels of names, such as {labels[0]!r}")
    across = stacked or options.get("wide") == "1"  # the columns are labelled with symbols
    own = {str(part): part for label in labels for part in label} if across else {}
    labels = [(label,) for label, _ in levels] + [
        tuple(map(str, label)) if across else label for label in labels
    ]
    columns = [as_column(values) for _, values in [*levels, *items]]
    frame = encode(name), as_structs(labels, columns), len(columns), len(levels), len(index)
    context, tables = _read(lib.read_frame, frame, options, None, quick=len(index) < _FEW_ROWS)

    borrowed = {column.values.ctypes.data: column.values for column in columns}
    symbols: dict[Hashable, Symbol] = {}
    for table in tables:
        rows = _rows_of(table)
        timed = _own_times(table, columns, rows)
        symbol = _as_symbol(table, context, timed.times[rows] if timed and timed.times is not None else None)
        symbol.maybe_date = symbol.only_dates and len(symbol.index) == 1 and bool(timed and not timed.dates)
        pairs = zip(_labels(table), columns_of(table, context), strict=True)
        symbol.columns = [(label, borrowed.get(v.ctypes.data, v)) for label, (_, v) in pairs]
        symbol.backwards = not isinstance(rows, slice) and bool(rows[0] > rows[-1])
        is_long = not across and (len(tables) > 1 or "symbols" in options)
        if symbol.times is None or not (label_by_time or is_long):
            symbol.index, symbol.labelled_by_time = index[rows], False
        symbols[own.get(symbol.name, symbol.name)] = symbol
    if stacked and "symbols" not in options:  # yfinance's tickers stay in the order that was asked for
        symbols = {label: symbols[label] for label in own.values() if label in symbols} or symbols

    first = next(iter(symbols.values()))
    text = [
        repr(label[0])
        for label, column in list(zip(labels, columns, strict=True))[len(levels) :]
        if column.kind == "text" and not across and label[0] not in dict(first.columns)
    ]
    if text and first.times is None:
        first.advice = f"left out for holding other things than numbers: {', '.join(text)}"
    return symbols
