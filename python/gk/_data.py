"""Data that is ready to run on, and its tables in the library."""

import contextlib
import copy
import dataclasses
import datetime
import weakref
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ._device import DeviceColumn, to_host
from ._errors import UsageError, warn
from ._forms import as_symbols, is_read_by_gk, keep_symbols
from ._library import DTYPES, Context, any_context, encode, lib, return_context, take_context, view
from ._options import spell_options, spell_zone
from ._progress import progress_bar
from ._symbols import Symbol

READER_OPTIONS = ("columns", "dtype", "date_format", "encoding", "axis", "wide", "symbols")
_OF_ANY_FILE = ("dtype", "date-format", "encoding")


def make_table(context: Context, symbol: Symbol) -> int:
    """Makes a gk_table that borrows the symbol's arrays. The caller frees it."""
    table = context.make(lib.table_new, context.handle, encode(symbol.name), len(symbol.index))
    try:
        if symbol.shape:
            sizes = np.array(symbol.shape, np.uintp)
            context.check(lib.table_set_shape(table, sizes.ctypes.data, len(sizes), symbol.axis))
        for name, values in symbol.columns:
            if isinstance(values, DeviceColumn):
                add, address = lib.table_add_device, values.address()
            else:
                add, address = lib.table_add, values.ctypes.data
            context.check(add(table, encode(name), DTYPES.index(values.dtype), address))
        if symbol.times is not None and symbol.only_dates:
            context.check(lib.table_set_dates(table, symbol.times.ctypes.data))
        elif symbol.times is not None:
            offsets = None if symbol.offsets is None else symbol.offsets.ctypes.data
            set_times = lib.table_set_ticks if symbol.ticks else lib.table_set_times
            context.check(set_times(table, symbol.times.ctypes.data, offsets))
        for name, aux in symbol.seconds.items():
            with open_table(context, aux) as other:
                context.check(lib.table_join(table, encode(name), other))
    except BaseException:
        lib.table_free(table)
        raise
    return table


@contextlib.contextmanager
def open_table(context: Context, symbol: Symbol) -> Iterator[int]:
    table = make_table(context, symbol)
    try:
        yield table
    finally:
        lib.table_free(table)


def _in_zone(symbol: Symbol, zone: str) -> Symbol:
    """Puts a symbol on the clock of `zone`. Its row labels change too, unless they are the caller's own."""
    symbol = dataclasses.replace(symbol, seconds={n: _in_zone(s, zone) for n, s in symbol.seconds.items()})
    with (
        any_context() as context,
        open_table(context, dataclasses.replace(symbol, columns=[], seconds={})) as table,
    ):
        context.check(lib.table_set_zone(table, encode(zone)))
        warn(context.take_notices())
        if symbol.only_dates or symbol.dates is None:
            return symbol
        offsets = view(lib.table_offsets(table), "i4", len(symbol.index)).copy()
    dates = symbol.dates if symbol.dates.tz else symbol.dates.tz_localize("UTC")
    is_fixed = zone.removeprefix("UTC").startswith(("+", "-"))
    dates = dates.tz_convert(
        datetime.timezone(datetime.timedelta(seconds=int(offsets[0]))) if is_fixed else zone
    )
    index = dates if symbol.labelled_by_time else symbol.index
    return dataclasses.replace(symbol, index=index, dates=dates, offsets=offsets)


def as_aux_symbols(given: object, reading: Mapping[str, str], zone: object) -> dict[str, Symbol]:
    """Loads the aux symbols of `with_`. Files take the data's options, but for those that name or pick."""
    if not isinstance(given, Mapping):
        raise UsageError(f"`with_` is a dict from names to data; got {type(given).__name__}")
    aux = {}
    for name, data in given.items():
        options = {k: v for k, v in reading.items() if k in _OF_ANY_FILE and is_read_by_gk(data)}
        symbol, *others = (
            data._symbols if isinstance(data, Data) else as_symbols(data, options, None)
        ).values()
        if others:
            raise UsageError(f"`with_` takes one symbol for each name, and {name!r} has {len(others) + 1}")
        symbol = dataclasses.replace(
            symbol,
            name=str(name) if symbol.name == "data" else symbol.name,
            columns=[(label, to_host(values)) for label, values in symbol.columns],
            seconds={},
        )
        aux[str(name)] = symbol if zone is None else _in_zone(symbol, spell_zone(zone))
    return aux


def _release(opened: Iterable[tuple[Context, list[int]]], _borrowed: object) -> None:
    for context, tables in opened:
        for table in tables:
            lib.table_free(table)
        return_context(context)


class Data:
    """Price data from `gk.load`: read once, and uploaded once for any number of runs on the GPU."""

    def __init__(self, symbols: Mapping[Hashable, Symbol]) -> None:
        self._symbols = dict(symbols)
        self._idle: list[tuple[Context, list[int]]] = []
        weakref.finalize(self, _release, self._idle, self._symbols).atexit = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Data, (self._symbols,)

    def __repr__(self) -> str:
        return f"<gk.Data: {', '.join(f'{s.name} ({len(s.index)} bars)' for s in self._symbols.values())}>"

    @property
    def symbols(self) -> list[Hashable]:
        """Their labels, in the order of the lanes."""
        return list(self._symbols)

    def frame(self, symbol: Hashable = None) -> pd.DataFrame:
        """A copy of one symbol's columns of numbers, by default the first's, oldest bar first."""
        if symbol is not None and not (isinstance(symbol, Hashable) and symbol in self._symbols):
            raise UsageError(f"the data has no symbol {symbol!r}")
        found = self._symbols[self.symbols[0] if symbol is None else symbol]
        if len(found.shape) > 1:
            raise UsageError(f"{found.name} is an array of the shape {found.shape}, which makes no frame")
        frame = pd.DataFrame({i: to_host(values) for i, (_, values) in enumerate(found.columns)}, found.index)
        return frame.set_axis([name or f"buf{i}" for i, (name, _) in enumerate(found.columns)], axis=1)

    def _shape(self) -> tuple[int, ...]:
        """The shape of an ndarray, which is always the only symbol, or () for other data."""
        return next(iter(self._symbols.values())).shape

    def _on_gpu(self) -> list[DeviceColumn]:
        return [
            v for symbol in self._symbols.values() for _, v in symbol.columns if isinstance(v, DeviceColumn)
        ]

    @contextlib.contextmanager
    def _open(self) -> Iterator[tuple[Context, list[int]]]:
        """Lends a context with a table for each symbol. Threads that run at the same time get one each."""
        try:
            context, tables = self._idle.pop()
        except IndexError:
            context, tables = take_context(), []
        try:
            for symbol in list(self._symbols.values())[len(tables) :]:
                tables.append(make_table(context, symbol))
            context.take_notices()  # `borrow` has already warned of these
            yield context, tables
        finally:
            context.take_notices()
            self._idle.append((context, tables))


def _on_their_clock(time: pd.Timestamp, name: str, symbols: Iterable[Symbol]) -> pd.Timestamp:
    """Converts a `from_` or `to` that has a zone to the bars' local time, which the job's options store."""
    offsets = {
        int(symbol.offsets[symbol.times[:-1].searchsorted(time.value)])
        for symbol in symbols
        if symbol.times is not None and symbol.offsets is not None
    }
    if len(offsets) > 1:
        raise UsageError(f"`{name}` has a zone, and the symbols' zones differ; give it without one")
    return time.tz_convert(None) + pd.Timedelta(seconds=offsets.pop()) if offsets else time.tz_localize(None)


def _check_joins(data: Data) -> None:
    """Joins the times alone, so that errors and warnings about `with_` come once and before any run."""
    with any_context() as context:
        for symbol in data._symbols.values():
            aux = {name: dataclasses.replace(s, columns=[]) for name, s in symbol.seconds.items()}
            lib.table_free(make_table(context, dataclasses.replace(symbol, columns=[], seconds=aux)))
        warn(list(dict.fromkeys(context.take_notices())))


def borrow(data: object, options: dict[str, object], progress: bool | None = False) -> Data:
    """Prepares data for a run without copying its arrays. Removes the options that concern the data from
    `options`, and converts any times there to the bars' own clock."""
    reading = spell_options({name: options.pop(name, None) for name in READER_OPTIONS})
    if not isinstance(data, Data):
        with progress_bar(progress, "reading") as show:
            data = Data(as_symbols(data, reading, show))
    elif reading.keys() == {"symbols"}:
        data = Data(keep_symbols(data._symbols, reading["symbols"]))
    elif reading:
        raise UsageError(f"the data is read already, so `{min(reading).replace('-', '_')}` goes to gk.load")
    zone, given = options.pop("tz", None), options.pop("with_", None)
    if zone is not None:
        data = Data({label: _in_zone(symbol, spell_zone(zone)) for label, symbol in data._symbols.items()})
    if given is not None:
        aux = as_aux_symbols(given, reading, zone)
        data = Data(
            {label: dataclasses.replace(s, seconds=s.seconds | aux) for label, s in data._symbols.items()}
        )
        _check_joins(data)
    for name, time in options.items():
        if isinstance(time, datetime.datetime) and time.tzinfo:
            options[name] = _on_their_clock(pd.Timestamp(time), name, data._symbols.values())
    return data


def load(
    data: object,
    *,
    columns: str | Iterable[str] | None = None,
    dtype: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    axis: int | None = None,
    wide: bool | None = None,
    symbols: str | Iterable[Hashable] | None = None,
    tz: str | datetime.tzinfo | None = None,
    with_: Mapping[str, object] | None = None,
) -> Data:
    """Reads and copies anything that `gk.run` takes as data, for use in many runs."""
    options: dict[str, object] = dict(
        zip(READER_OPTIONS, (columns, dtype, date_format, encoding, axis, wide, symbols), strict=True)
    )
    return Data(copy.deepcopy(borrow(data, options | {"tz": tz, "with_": with_}, None)._symbols))
