"""Data that is ready to run on, and its tables in the library."""

import contextlib
import copy
import datetime
import weakref
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from ._device import DeviceColumn, to_host
from ._errors import UsageError
from ._library import DTYPES, Context, encode, lib, return_context, take_context
from ._options import spell_options
from ._progress import progress_bar
from ._symbols import Symbol, as_symbols

READER_OPTIONS = ("columns", "dtype", "date_format", "encoding")


def make_table(context: Context, symbol: Symbol) -> int:
    """The table borrows the symbol's arrays, and the caller frees it."""
    table = context.make(lib.table_new, context.handle, encode(symbol.name), len(symbol.index))
    try:
        for name, values in symbol.columns:
            if isinstance(values, DeviceColumn):
                add, address = lib.table_add_device, values.address()
            else:
                add, address = lib.table_add, values.ctypes.data
            context.check(add(table, encode(name), DTYPES.index(values.dtype), address))
        if symbol.times is not None:
            offsets = None if symbol.offsets is None else symbol.offsets.ctypes.data
            context.check(lib.table_set_times(table, symbol.times.ctypes.data, offsets))
    except BaseException:
        lib.table_free(table)
        raise
    return table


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
        found = self._symbols[self.symbols[0] if symbol is None else symbol]
        frame = pd.DataFrame({i: to_host(values) for i, (_, values) in enumerate(found.columns)}, found.index)
        return frame.set_axis([name or f"buf{i}" for i, (name, _) in enumerate(found.columns)], axis=1)

    def _on_gpu(self) -> list[DeviceColumn]:
        return [
            v for symbol in self._symbols.values() for _, v in symbol.columns if isinstance(v, DeviceColumn)
        ]

    @contextlib.contextmanager
    def _open(self) -> Iterator[tuple[Context, list[int]]]:
        """A context with a table for each symbol. Threads that run at the same time get one each."""
        try:
            context, tables = self._idle.pop()
        except IndexError:
            context, tables = take_context(), []
        try:
            for symbol in list(self._symbols.values())[len(tables) :]:
                tables.append(make_table(context, symbol))
            yield context, tables
        finally:
            context.take_notices()
            self._idle.append((context, tables))


def _on_their_clock(time: pd.Timestamp, name: str, symbols: Iterable[Symbol]) -> pd.Timestamp:
    """The library takes `from` and `to` as the bars' own clock reads them."""
    offsets = {
        int(symbol.offsets[symbol.times[:-1].searchsorted(time.value)])
        for symbol in symbols
        if symbol.times is not None and symbol.offsets is not None
    }
    if len(offsets) > 1:
        raise UsageError(f"`{name}` has a zone, and the symbols' zones differ; give it without one")
    return time.tz_convert(None) + pd.Timedelta(seconds=offsets.pop()) if offsets else time.tz_localize(None)


def borrow(data: object, options: dict[str, object], progress: bool | None = False) -> Data:
    """Takes the readers' options out of `options`, and the zones off its times. Arrays are not copied."""
    reading = spell_options({name: options.pop(name, None) for name in READER_OPTIONS})
    if not isinstance(data, Data):
        with progress_bar(progress, "reading") as show:
            data = Data(as_symbols(data, reading, show))
    elif reading:
        raise UsageError(f"the data is read already, so `{min(reading).replace('-', '_')}` goes to gk.load")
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
) -> Data:
    """Prepares whatever `gk.run` takes as data for many runs. Later changes to it do not reach the result."""
    options: dict[str, object] = dict(
        zip(READER_OPTIONS, (columns, dtype, date_format, encoding), strict=True)
    )
    return Data(copy.deepcopy(borrow(data, options, None)._symbols))
