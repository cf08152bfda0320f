"""Programs that take their bars as they arrive."""

import copy
import ctypes
import dataclasses
import datetime
import math
import threading
import weakref
from collections.abc import Hashable, Iterable, Mapping
from ctypes import c_double
from typing import Any

import numpy as np
import pandas as pd

from ._data import as_aux_symbols, borrow, open_table
from ._errors import InputError, NoSuchName, UsageError, as_lane, expect, warn
from ._header import c_type
from ._job import make_job
from ._library import NAME_KINDS, Array, Context, any_context, columns_of, encode, lib
from ._options import Values, spell_zone
from ._part import distinct
from ._program import Source
from ._result import series_labels
from ._symbols import Symbol, line_up

_PARAMS, _OUTS, _RESULTS, _MORE_RESULTS = map(NAME_KINDS.index, ("params", "outs", "results", "more_results"))
_NO_TIME = -(2**63)
_DAY = 86400 * 10**9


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
    sl_frac: float = math.nan
    tp_frac: float = math.nan
    trail_frac: float = math.nan
    band: float = math.nan


@dataclasses.dataclass(frozen=True)
class Fill:
    """A purchase or a sale. An order that reverses the position is two: one closes, and one opens."""

    units: float  # negative for a sale
    price: float
    reason: str  # as in a run's trades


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


def _order(given: Any, more: Any) -> Order | None:
    """Converts a gk_pending and its gk_fractions."""
    if math.isnan(given.size):
        return None
    prices = given.limit, given.stop, given.sl, given.tp, given.trail
    fractions = more.sl_frac, more.tp_frac, more.trail_frac, more.band
    return Order(given.size, bool(given.in_units), bool(given.is_target), *prices, *fractions)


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


def _listed(names: Iterable[Any]) -> tuple[Any, ...]:
    """Names may also come as one string, with commas between."""
    return tuple(map(str.strip, names.split(",")) if isinstance(names, str) else names)


def _pick(symbol: Symbol, names: list[str]) -> Symbol:
    """Keeps the columns that a program reads under `names`, and gives them those names."""
    columns = {label.lower(): values for label, values in symbol.columns}
    if others := [name for name in names if name not in columns]:
        with any_context() as context, open_table(context, dataclasses.replace(symbol, seconds={})) as table:
            found = {name: lib.table_find(table, encode(name)) for name in others}
        columns |= {name: symbol.columns[index][1] for name, index in found.items() if index >= 0}
    return dataclasses.replace(symbol, columns=[(name, columns[name]) for name in names if name in columns])


class Stream:
    """A job that takes its bars as they arrive, and gives the same bits as `gk.run` over them all.

    columns: the names of the values in each bar, such as ["open", "high", "low", "close"].
    symbols: their names, for a stream that takes a bar of several at once.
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
        symbols: str | Iterable[Hashable] | None = None,
        state: bytes | None = None,
        tz: str | datetime.tzinfo | None = None,
        with_: Mapping[str, object] | None = None,
        **options: object,
    ) -> None:
        job = make_job(source, params, lanes, options)
        self.program = job.program
        expect(columns, Iterable, "columns", "the names of the values in a bar")
        expect(
            state, bytes | bytearray | memoryview | np.ndarray | None, "state", "the bytes that save returned"
        )
        self.columns = _listed(columns)
        if isinstance(columns, pd.DataFrame) or not all(isinstance(name, str) for name in self.columns):
            raise UsageError("a stream takes the names of its columns; give it bars with push or extend")
        expect(symbols, Iterable | None, "symbols", "the names of the symbols")
        self.symbols: tuple[Hashable, ...] = () if symbols is None else _listed(symbols)
        self._numbers = {symbol: i for i, symbol in enumerate(self.symbols)}
        self._width = len(self.symbols) or 1  # the library's lanes for each of ours
        self._context = context = Context()
        self._lock = threading.Lock()
        self._handle = ctypes.c_void_p()
        weakref.finalize(self, _close, self._handle, context).atexit = False
        self._job, self._zone = job, tz
        self._early: list[tuple[str, Symbol]] = []  # the aux symbols' bars, until the second bar has run
        self._first: Symbol | None = None  # the first bar, while it is not known whether that is a date
        state = state.tobytes() if isinstance(state, np.ndarray) else state
        self._open(None if state is None else bytes(state))
        warn(context.take_notices())
        self.lanes: int = lib.stream_lanes(self._handle) // self._width
        if with_ is not None:
            self.join(with_)

    def _open(self, state: bytes | None) -> None:
        context, made = self._context, ctypes.c_void_p()
        layout = Symbol("the stream", [(name, np.empty(0)) for name in self.columns], pd.RangeIndex(0))
        with self._job.open(context) as handle, open_table(context, layout) as table:
            self._names = [name for name, _ in columns_of(table)]  # as programs spell them
            if self._zone is not None:
                context.check(lib.table_set_zone(table, encode(spell_zone(self._zone))))
            try:
                names = (ctypes.c_char_p * self._width)(*(encode(str(name)) for name in self.symbols))
                given = handle, table, names, len(self.symbols), state, len(state or b"")
                context.wait(lib.stream_of_symbols, *given, ctypes.byref(made))
            finally:
                if made:
                    lib.stream_free(self._handle)
                    self._handle.value = made.value

    def _settle_first_bar(self, time: int, zoned: bool) -> None:
        """A lone first bar at midnight is run as a time, which never sees a later price. If the second bar
        is a later midnight, both are dates, and the stream starts again."""
        first = self._first
        if (
            first
            and self.bars == 1
            and first.times is not None
            and time > first.times[0]
            and not (zoned or time % _DAY)
        ):
            self._open(None)
            for name, aux in self._early:
                with open_table(self._context, aux) as table:
                    lib.stream_join(self._handle, encode(name), table)
            with open_table(self._context, first) as table:
                self._context.check(lib.stream_push_table(self._handle, table, None))
            self._context.take_notices()  # which were given the first time
        if self.bars > 1:
            self._first, self._early = None, []

    def _call(self, function: Any, *args: object) -> None:
        self._context.check(function(self._handle, *args))
        if notices := self._context.take_notices():
            warn(notices)

    def _read(self, kind: int, index: int) -> Array:
        values = np.empty(self.lanes * self._width)
        self._call(lib.stream_read, kind, index, values.ctypes.data)
        return values

    def _read_all(self, kind: int, names: Iterable[str]) -> list[tuple[str, Array]]:
        return [(name, self._read(kind, index)) for index, name in enumerate(names)]

    @property
    def bars(self) -> int:
        """How many bars it has run."""
        return int(lib.stream_bars(self._handle))

    def _values(self, bar: Any) -> "ctypes.Array[c_double]":
        if hasattr(bar, "keys"):
            if missing := [name for name in self.columns if name not in bar]:
                raise InputError(f"the bar has no {missing[0]!r}; it has {', '.join(map(repr, bar.keys()))}")
            values = [bar[name] for name in self.columns]
        elif isinstance(bar, list | tuple) or len(getattr(bar, "shape", ())) or np.ndim(bar):
            values = list(bar)
        else:
            values = [bar]
        if len(values) != len(self.columns):
            raise InputError(
                f"the bar has {len(values)} values, and the columns are {', '.join(self.columns)}"
            )
        numbers = (c_double * len(values))()
        for i, value in enumerate(values):
            try:
                numbers[i] = math.nan if value is None or value is pd.NA else float(value)
            except (TypeError, ValueError, OverflowError):
                raise InputError(f"the bar's {self.columns[i]!r} is {value!r}, not a number") from None
        return numbers

    def _number(self, symbol: Hashable) -> int:
        if symbol is None and self._width == 1:
            return 0
        if symbol is None:
            raise UsageError("the stream has several symbols, so say which with `symbol`")
        if symbol not in self._numbers:
            raise UsageError(f"{symbol!r} is not among the stream's `symbols`")
        return self._numbers[symbol]

    def _lane_of(self, lane: int, symbol: Hashable) -> int:
        return as_lane(lane, self.lanes, from_end=False) * self._width + self._number(symbol)

    def _values_of_symbols(self, bars: object) -> "ctypes.Array[c_double]":
        if isinstance(bars, pd.DataFrame):
            if not bars.index.is_unique:
                raise InputError(f"there are two bars of {bars.index[bars.index.duplicated()][0]!r}")
            bars = bars.to_dict("index")
        if not isinstance(bars, Mapping | pd.Series):
            raise InputError("the stream takes a dict from symbols to bars, or a frame with a row for each")
        values = np.full((self._width, len(self.columns)), np.nan)
        for symbol, bar in bars.items():
            values[self._number(symbol)] = self._values(bar)
        return (c_double * values.size).from_buffer(values.data)

    def push(self, bar: object, time: object = None) -> None:
        """Runs one bar: a mapping, a row of a frame, or the values in order. With `symbols`, it takes a
        mapping from those that have a bar to such bars, or a frame with a row for each.

        A row that is labelled with a time needs no other. A bar that is refused changes nothing.
        """
        if time is None and isinstance(bar, pd.Series) and isinstance(bar.name, pd.Timestamp):
            time = bar.name
        values, instant = (self._values_of_symbols if self.symbols else self._values)(bar), _instant(time)
        with self._lock:
            self._settle_first_bar(instant[0], bool(instant[1]))
            if self.bars or not _is_date(time):
                self._call(lib.stream_push, values, *instant)
                return
            columns = zip(self.columns, np.array(values).reshape(self._width, -1).T.copy(), strict=True)
            times, shape = np.array(instant[:1]), (1, self._width) if self._width > 1 else ()
            first = Symbol("the bar", [*columns], pd.RangeIndex(1), times=times, only_dates=True, shape=shape)
            with open_table(self._context, first) as table:  # only a table can say that the bars are dates
                self._call(lib.stream_push_table, table, None)

    def delist(self, symbol: Hashable) -> None:
        """Says that no further bar of a symbol will come. A portfolio closes its position on the next bar."""
        with self._lock:
            self._call(lib.stream_delist, self._number(symbol))

    def join(self, with_: Mapping[str, object]) -> None:
        """Gives more bars of second symbols, which wait until the stream's own reach them."""
        for name, aux in as_aux_symbols(with_, {}, self._zone).items():
            with self._lock, open_table(self._context, aux) as table:
                self._call(lib.stream_join, encode(name), table)
                if self.bars < 2:
                    self._early.append((name, copy.deepcopy(aux)))

    def extend(self, data: object, **options: object) -> pd.DataFrame:
        """Runs each bar of the data, and returns the `out`s as `Result.series` would."""
        if misplaced := options.keys() & {"tz", "with_"}:
            raise UsageError(f"`{min(misplaced)}` goes to gk.Stream, not to extend")
        loaded = borrow(data, options)
        symbol, *others = loaded._symbols.values()
        if options:
            raise UsageError(f"extend takes the options for reading data, and `{min(options)}` is not one")
        if (others and not self.symbols) or loaded._on_gpu() or symbol.shape:
            raise UsageError(
                "a stream takes the bars of one symbol, or of its `symbols`, in the host's memory"
            )
        if self._width > 1 or others:
            members = {self._number(name): _pick(own, self._names) for name, own in loaded._symbols.items()}
            symbol = line_up(members, self._width)
        series = np.empty((len(self.program.outs) * self.lanes * self._width, len(symbol.index)))
        with self._lock:
            if symbol.times is not None:
                self._settle_first_bar(int(symbol.times[0]), not symbol.only_dates)
            unsure = symbol.maybe_date and not self.bars
            pushed = dataclasses.replace(symbol, only_dates=False) if unsure else symbol
            with open_table(self._context, pushed) as table:
                self._context.wait(lib.stream_push_table, self._handle, table, series.ctypes.data)
            if unsure:
                self._first = copy.deepcopy(symbol)
            warn(self._context.take_notices())
            keys = dict(self._read_all(_PARAMS, self.program.params)) if self.lanes > 1 else {}
        if self.symbols:
            keys["symbol"] = self._symbol_column()
        frame = pd.DataFrame(series.T, symbol.index, series_labels(self.program.outs, keys), copy=False)
        return frame.iloc[::-1] if symbol.backwards else frame

    def _symbol_column(self) -> Array:
        return np.tile(pd.Index(self.symbols, tupleize_cols=False).to_numpy(), self.lanes)

    def __getitem__(self, name: str) -> Any:
        """An out or a result after the last bar: a float, or an array if there are several lanes. Where each
        symbol has its own, it is a series by symbol, or a frame with a row per lane."""
        program = self.program
        for kind, names in (
            (_OUTS, program.outs),
            (_RESULTS, program.results),
            (_MORE_RESULTS, program.more_results),
        ):
            if name in names:
                with self._lock:
                    values = self._read(kind, names.index(name))
                if self.symbols and (kind == _OUTS or not self._job.is_portfolio):
                    frame = pd.DataFrame(values.reshape(self.lanes, -1), columns=list(self.symbols))
                    return frame if self.lanes > 1 else frame.iloc[0].rename(name)
                values = values[:: self._width]
                return values if self.lanes > 1 else float(values[0])
        raise NoSuchName(f"{name!r} is not among {', '.join(self.program.outs + self.program.results)}")

    @property
    def results(self) -> pd.DataFrame:
        """A row per lane, as a run over the bars so far would give."""
        with self._lock:
            columns = self._read_all(_PARAMS, self.program.params)
            columns += self._read_all(_RESULTS, self.program.results)
        if self._width > 1 and not self._job.is_portfolio:
            return pd.DataFrame(distinct([("symbol", self._symbol_column()), *columns]))
        columns = [(name, values[:: self._width]) for name, values in columns]
        return pd.DataFrame(distinct(columns), pd.RangeIndex(self.lanes))

    def account(self, lane: int = 0, symbol: Hashable = None) -> Account:
        """A strategy's position, and the orders that wait for the next bar."""
        lane = self._lane_of(lane, symbol)
        given, fractions = c_type("gk_account")(), (c_type("gk_fractions") * 3)()
        with self._lock:
            self._call(lib.stream_account, lane, ctypes.byref(given))
            self._call(lib.stream_fractions, lane, fractions)
        market, buy, sell = map(_order, (given.market, given.buy, given.sell), fractions)
        levels = given.sl, given.tp, given.trail
        return Account(given.position, given.entry_price, given.equity, *levels, market, buy, sell)

    def fills(self, lane: int = 0, symbol: Hashable = None) -> list[Fill]:
        """What a strategy bought and sold on the last bar, in order. The stream needs `fills=True`."""
        lane = self._lane_of(lane, symbol)
        given, found = c_type("gk_fill")(), list[Fill]()
        with self._lock:
            while True:
                self._call(lib.stream_fill, lane, len(found), ctypes.byref(given))
                if not given.units:
                    return found
                found.append(Fill(given.units, given.price, lib.reason(given.reason).decode()))

    def save(self) -> bytes:
        """The state, from which a stream of the same job can go on in any mode."""
        state, size = ctypes.c_void_p(), ctypes.c_size_t()
        with self._lock:
            self._call(lib.stream_save, ctypes.byref(state), ctypes.byref(size))
            return ctypes.string_at(state, size.value)


def _close(handle: ctypes.c_void_p, _context: Context) -> None:
    lib.stream_free(handle)
