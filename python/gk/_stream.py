"""Programs that take their bars as they arrive."""

import ctypes
import dataclasses
import datetime
import math
import threading
import weakref
from collections.abc import Iterable, Mapping
from ctypes import c_double, c_int
from typing import Any

import numpy as np
import pandas as pd

from ._data import as_seconds, borrow, open_table
from ._errors import InputError, UsageError, warn
from ._job import make_job
from ._library import Array, Context, encode, lib
from ._options import Values
from ._part import distinct
from ._program import Source
from ._result import series_labels
from ._symbols import Symbol

_PARAMS, _OUTS, _RESULTS = 0, 2, 3  # gk_name_kind
_NO_TIME = -(2**63)
_LEVELS = ("sl", "tp", "trail")


class _Pending(ctypes.Structure):
    _fields_ = (
        *(("size", c_double), ("in_units", c_int), ("is_target", c_int)),
        *((name, c_double) for name in ("limit", "stop", *_LEVELS)),
    )


class _Account(ctypes.Structure):
    _fields_ = (
        *((name, c_double) for name in ("position", "entry_price", "equity", *_LEVELS)),
        *((name, _Pending) for name in ("market", "buy", "sell")),
    )


@dataclasses.dataclass(frozen=True)
class Order:
    """An order that waits for the next bar. A price or distance that it does not have is NaN.

    With both `in_units` and `is_target`, it is from `order()`, and its size is added to the position.
    """

    size: float  # signed, as a multiple of the equity; 0 closes the position
    in_units: bool  # the size is in units instead
    is_target: bool  # it resizes a position on its side, where another order would close that first
    limit: float
    stop: float
    sl: float
    tp: float
    trail: float


@dataclasses.dataclass(frozen=True)
class Account:
    """A lane's account at the close of the last bar, with its market order and resting entries."""

    position: float
    entry_price: float
    equity: float
    sl: float
    tp: float
    trail: float
    market: Order | None
    buy: Order | None
    sell: Order | None


def _order(given: _Pending) -> Order | None:
    if math.isnan(given.size):
        return None
    prices = (getattr(given, name) for name in ("limit", "stop", *_LEVELS))
    return Order(given.size, bool(given.in_units), bool(given.is_target), *prices)


def _instant(time: Any) -> tuple[int, int]:
    """Nanoseconds since 1970, and the offset in seconds."""
    if time is None:
        return _NO_TIME, 0
    try:
        stamp = pd.NaT if isinstance(time, int | float | np.number) else pd.Timestamp(time).as_unit("ns")
    except (ValueError, TypeError):
        stamp = pd.NaT
    if not isinstance(stamp, pd.Timestamp):
        raise InputError(f"a bar's time is a datetime or its text, in the years 1678 to 2261; got {time!r}")
    offset = stamp.utcoffset()
    return stamp.value, int(offset.total_seconds()) if offset else 0


def _is_date(time: object) -> bool:
    if isinstance(time, str):
        return len(time) <= len("2024-01-31")
    return isinstance(time, datetime.date) and not isinstance(time, datetime.datetime)


class Stream:
    """A job that takes its bars as they arrive, and gives the same bits as `gk.run` over them all.

    columns: the names of the values in each bar, such as ["open", "high", "low", "close"].
    state: what `save` returned, to go on from there.
    The other arguments are `gk.run`'s.
    """

    def __init__(
        self,
        source: Source,
        columns: str | Iterable[str],
        params: Mapping[str, Values] | None = None,
        *,
        lanes: object = None,
        state: bytes | None = None,
        tz: str | datetime.tzinfo | None = None,
        with_: Mapping[str, object] | None = None,
        **options: object,
    ) -> None:
        job = make_job(source, params, lanes, options)
        self.program = job.program
        self.columns = tuple(map(str.strip, columns.split(",")) if isinstance(columns, str) else columns)
        if isinstance(columns, pd.DataFrame) or not all(isinstance(name, str) for name in self.columns):
            raise UsageError("a stream takes the names of its columns; give it bars with push or extend")
        self._context = context = Context()
        self._lock = threading.Lock()
        layout = Symbol("the stream", [(name, np.empty(0)) for name in self.columns], pd.RangeIndex(0))
        self._handle = ctypes.c_void_p()
        weakref.finalize(self, _close, self._handle, context).atexit = False
        self._zone = tz
        with job.open(context) as handle, open_table(context, layout) as table:
            if tz is not None:
                context.check(lib.table_set_zone(table, encode(str(tz))))
            if state is None:
                context.wait(lib.stream_new, handle, table, ctypes.byref(self._handle))
            else:
                saved = memoryview(state).tobytes()
                context.wait(lib.stream_restore, handle, table, saved, len(saved), ctypes.byref(self._handle))
        warn(context.take_notices())
        self.lanes: int = lib.stream_lanes(self._handle)
        if with_ is not None:
            self.join(with_)

    def _call(self, function: Any, *args: object) -> None:
        self._context.check(function(self._handle, *args))
        if notices := self._context.take_notices():
            warn(notices)

    def _read(self, kind: int, index: int) -> Array:
        values = np.empty(self.lanes)
        self._call(lib.stream_read, kind, index, values.ctypes.data)
        return values

    def _read_all(self, kind: int, names: Iterable[str]) -> list[tuple[str, Array]]:
        return [(name, self._read(kind, index)) for index, name in enumerate(names)]

    @property
    def bars(self) -> int:
        """How many it has taken."""
        return int(lib.stream_bars(self._handle))

    def _values(self, bar: Any) -> "ctypes.Array[c_double]":
        if hasattr(bar, "keys"):
            if missing := [name for name in self.columns if name not in bar]:
                raise InputError(f"the bar has no {missing[0]!r}; it has {', '.join(map(repr, bar.keys()))}")
            values = [bar[name] for name in self.columns]
        else:
            values = list(bar) if np.ndim(bar) else [bar]
        if len(values) != len(self.columns):
            raise InputError(
                f"the bar has {len(values)} values, and the columns are {', '.join(self.columns)}"
            )
        numbers = (c_double * len(values))()
        for place, value in enumerate(values):
            try:
                numbers[place] = math.nan if value is None or value is pd.NA else float(value)
            except (TypeError, ValueError):
                raise InputError(f"the bar's {self.columns[place]!r} is {value!r}, not a number") from None
        return numbers

    def push(self, bar: object, time: object = None) -> None:
        """Runs one bar: a mapping, a row of a frame, or the values in order.

        A row that is labelled with a time needs no other. A bar that is refused changes nothing.
        """
        if time is None and isinstance(bar, pd.Series) and isinstance(bar.name, pd.Timestamp):
            time = bar.name
        values, instant = self._values(bar), _instant(time)
        with self._lock:
            if self.bars or not _is_date(time):
                self._call(lib.stream_push, values, *instant)
                return
            columns = zip(self.columns, np.array(values).reshape(-1, 1), strict=True)
            first = Symbol(
                "the bar", [*columns], pd.RangeIndex(1), times=np.array(instant[:1]), only_dates=True
            )
            with open_table(self._context, first) as table:  # which tells the stream that its bars are dates
                self._call(lib.stream_push_table, table, None)

    def join(self, with_: Mapping[str, object]) -> None:
        """Gives more bars of second symbols, which wait until the stream's own reach them."""
        for name, second in as_seconds(with_, {}, self._zone).items():
            with self._lock, open_table(self._context, second) as table:
                self._call(lib.stream_join, encode(name), table)

    def extend(self, data: object, **options: object) -> pd.DataFrame:
        """Runs each bar of one symbol's data, and returns the `out`s as `Result.series` would."""
        if misplaced := options.keys() & {"tz", "with_"}:
            raise UsageError(f"`{min(misplaced)}` goes to gk.Stream, not to extend")
        loaded = borrow(data, options)
        symbol, *others = loaded._symbols.values()
        if options:
            raise UsageError(f"extend takes the options for reading data, and `{min(options)}` is not one")
        if others or loaded._on_gpu() or symbol.shape:
            raise UsageError("a stream takes the bars of one symbol, in the host's memory")
        series = np.empty((len(self.program.outs) * self.lanes, len(symbol.index)))
        with self._lock:
            with open_table(self._context, symbol) as table:
                self._context.wait(lib.stream_push_table, self._handle, table, series.ctypes.data)
            warn(self._context.take_notices())
            keys = dict(self._read_all(_PARAMS, self.program.params)) if self.lanes > 1 else {}
        frame = pd.DataFrame(series.T, symbol.index, series_labels(self.program.outs, keys), copy=False)
        return frame.iloc[::-1] if symbol.backwards else frame

    def __getitem__(self, name: str) -> Any:
        """An out or a result after the last bar: a float, or an array if there are several lanes."""
        for kind, names in ((_OUTS, self.program.outs), (_RESULTS, self.program.results)):
            if name in names:
                with self._lock:
                    values = self._read(kind, names.index(name))
                return values if self.lanes > 1 else float(values[0])
        raise KeyError(f"{name!r} is not among {', '.join(self.program.outs + self.program.results)}")

    @property
    def results(self) -> pd.DataFrame:
        """A row per lane, as a run over the bars so far would give."""
        with self._lock:
            columns = self._read_all(_PARAMS, self.program.params) + self._read_all(
                _RESULTS, self.program.results
            )
        return pd.DataFrame(distinct(columns), pd.RangeIndex(self.lanes))

    def account(self, lane: int = 0) -> Account:
        """A strategy's position, and the orders that wait for the next bar."""
        if not 0 <= lane < self.lanes:
            raise IndexError(f"there is no lane {lane} among the stream's {self.lanes}")
        given = _Account()
        with self._lock:
            self._call(lib.stream_account, lane, ctypes.byref(given))
        orders = _order(given.market), _order(given.buy), _order(given.sell)
        return Account(
            given.position, given.entry_price, given.equity, given.sl, given.tp, given.trail, *orders
        )

    def save(self) -> bytes:
        """The state, from which a stream of the same job can go on in any mode."""
        state, size = ctypes.c_void_p(), ctypes.c_size_t()
        with self._lock:
            self._call(lib.stream_save, ctypes.byref(state), ctypes.byref(size))
            return ctypes.string_at(state, size.value)


def _close(handle: ctypes.c_void_p, _context: Context) -> None:
    lib.stream_free(handle)
