"""A run's outputs as pandas frames."""

import copy
import dataclasses
import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ._data import Data
from ._device import to_host
from ._errors import UsageError, as_lane
from ._job import Job
from ._library import Array, decode, lib
from ._part import Columns, Part, distinct, stack_bins, take_rows, width_of

_HOLDINGS = "holdings."  # starts the names of the series that `holdings=True` keeps


class Labels:
    """The data's labels and times, kept apart so that a result does not keep the prices alive."""

    def __init__(self, data: Data, job: Job) -> None:
        calendar = job.calendar(data)
        symbols = [calendar or symbol for symbol in data._symbols.values()]
        self.symbols = pd.Index(data.symbols, tupleize_cols=False)
        self.indexes = [symbol.index for symbol in symbols]
        self.backwards = all(symbol.backwards for symbol in symbols)
        self.times = [symbol.dates for symbol in symbols]
        self.shape, self.axis = next((symbol.shape, symbol.axis) for symbol in symbols)


def series_labels(names: Sequence[str], keys: Columns) -> "pd.Index[Any]":
    """A label for each series of each lane, or for each series if there are no keys."""
    if not keys:
        return pd.Index(names)
    lanes = len(next(iter(keys.values())))
    levels = [np.repeat(np.array(names, str), lanes), *(np.tile(key, len(names)) for key in keys.values())]
    titles: list[Hashable] = [None, *keys]
    return pd.MultiIndex.from_arrays(levels, names=titles)


class Result:
    """What `gk.run` returns. The frames are made when first asked for."""

    def __init__(
        self, job: Job, labels: Labels, part: Part, one_lane: bool, arrays: Mapping[str, Any] | None = None
    ) -> None:
        self._arrays = arrays or {}  # the series, if they went to SeriesArrays and not to the part
        self._job, self._labels, self._part, self._one_lane = job, labels, part, one_lane
        self.program = job.program
        self.mode = part.mode
        """The mode that ran."""
        self.device = part.device
        """What it ran on."""
        self.figures = part.figures
        """Seconds by phase, the counts of lanes and lane-bars, and the kernel's use of the GPU."""

    def __repr__(self) -> str:
        if self._part.results:
            return repr(self.results)
        if self._part.bins and not self.program.outs:
            return repr(self.bins)
        return repr(self.arrays if self._is_ndarray() else self.series)

    def _is_ndarray(self) -> bool:
        return bool(self._labels.shape and self._arrays)

    def _rows_have_symbols(self) -> bool:
        return len(self._labels.symbols) > 1 and not self._job.is_portfolio

    def _symbol_numbers(self) -> Array:
        return (
            self._part.keys["symbol"] if self._rows_have_symbols() else np.zeros(len(self._part.bars), "i8")
        )

    def _keys(self) -> Columns:
        if not self._rows_have_symbols():
            return self._part.keys
        return {**self._part.keys, "symbol": self._labels.symbols.to_numpy()[self._symbol_numbers()]}

    @property
    def keys(self) -> list[str]:
        """The columns of `results` that tell lanes apart: `symbol`, `program`, the parameters and `place`."""
        return list(self._part.keys)

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row per lane: its keys, then its results."""
        return pd.DataFrame({**self._keys(), **self._part.results}, pd.RangeIndex(len(self._part.bars)))

    @cached_property
    def winners(self) -> list[str]:
        """Each row of `results` as a plain program, which has no choices and gives the same results."""
        keys = list(self._part.keys.values())[self._rows_have_symbols() :]
        return self._job.plain_programs(np.column_stack([*keys, np.zeros(len(self._part.bars))]))

    @cached_property
    def generations(self) -> pd.DataFrame:
        """The `best` score of a search after so many `lanes`."""
        if not self._part.generations:
            raise UsageError("this run has no generations; pass search=N")
        return pd.DataFrame(self._part.generations)

    @cached_property
    def shuffles(self) -> pd.DataFrame:
        """The `best` score on each shuffle."""
        if not self._part.shuffles:
            raise UsageError("this run has no shuffles; pass shuffles=K")
        return pd.DataFrame(self._part.shuffles)

    @cached_property
    def series(self) -> pd.DataFrame:
        """A row per bar, on the caller's index, and a column per series.

        With several lanes, a column is labelled with the series' name and then its lane's keys. In a
        portfolio the symbol comes last, and is "" for the equity.
        """
        part = self._with_series()
        return self._frame({name: v for name, v in part.series.items() if not name.startswith(_HOLDINGS)})

    def _holdings(self, name: str) -> pd.DataFrame:
        series = self._with_series().series if self._arrays else self._part.series
        if len(self._part.bars) and _HOLDINGS + name not in series:
            why = "pass holdings=True" if self.program.is_strategy else "the program places no order"
            raise UsageError(f"this run kept no holdings; {why}")
        frame = self._frame({name: series[_HOLDINGS + name]} if series else {})
        return frame.droplevel(0, axis=1) if frame.columns.nlevels > 1 else frame

    @cached_property
    def positions(self) -> pd.DataFrame:
        """The units held at each close, with a column per symbol. Several lanes have their keys first."""
        return self._holdings("position")

    @cached_property
    def weights(self) -> pd.DataFrame:
        """The same as shares of the equity."""
        return self._holdings("weight")

    @cached_property
    def profits(self) -> pd.DataFrame:
        """What each symbol has earned up to each close, after its fees and payments."""
        return self._holdings("profit")

    def _portfolio_frame(self, series: Columns) -> pd.DataFrame:
        part, keys = self._part, {} if self._one_lane else self._keys()
        index = self._labels.indexes[0][part.first_bar[0] :][: part.bars[0]]
        blocks = []
        for name, values in series.items():
            is_shared = name.startswith("equity") and name not in self.program.outs
            symbols = np.array([""], object) if is_shared else self._labels.symbols.to_numpy()
            levels = {key: np.repeat(column, len(symbols)) for key, column in keys.items()}
            levels = distinct([*levels.items(), ("symbol", np.tile(symbols, len(part.bars)))])
            blocks.append(
                pd.DataFrame(values.reshape(-1, len(index)).T, index, series_labels([name], levels))
            )
        return pd.concat(blocks, axis=1)

    def _frame(self, series: Columns) -> pd.DataFrame:
        part, numbers = dataclasses.replace(self._part, series=series), self._symbol_numbers()
        if not len(numbers) or not series:
            return pd.DataFrame()
        if self._job.is_portfolio:
            return self._portfolio_frame(series)
        blocks, order = [], []
        for number in pd.unique(numbers):
            rows = np.flatnonzero(numbers == number)
            own = part if len(rows) == len(numbers) else take_rows(part, rows)
            index = self._labels.indexes[number][own.first_bar[0] :][: own.bars[0]]
            for column, values in enumerate(own.series.values()):
                blocks.append(pd.DataFrame(values.reshape(len(rows), -1).T, index, copy=False))
                order.append(column * len(numbers) + rows)
        try:
            frame = pd.concat(blocks, axis=1, sort=len(blocks) > len(part.series))
        except (TypeError, ValueError, pd.errors.InvalidIndexError) as error:
            raise UsageError(f"the symbols' indexes do not align ({error}); use .lane(row).series") from None
        if len(blocks) > len(part.series):
            frame = frame.iloc[:, np.concatenate(order).argsort()]
        frame.columns = series_labels(list(part.series), {} if self._one_lane else self._keys())
        return frame.iloc[::-1] if self._labels.backwards else frame

    @property
    def arrays(self) -> dict[str, Any]:
        """Each series of one symbol as an array of [bar] or, with several lanes, [bar, lane], oldest first.

        For data that is an array, each has the shape of the data, with one more axis in front if the
        parameters have several combinations. For CuPy or PyTorch data on a GPU, they are arrays of that
        library, on the GPU. In a portfolio, each but the equity has the symbols as its last axis.
        """
        if self._is_ndarray():
            return {name: values[0] if len(values) == 1 else values for name, values in self._arrays.items()}
        if self._job.is_portfolio and len(self._labels.symbols) > 1:
            return {name: self._by_symbol(values) for name, values in self._with_series().series.items()}
        if len(self._labels.symbols) > 1 and not self._one_lane:
            raise UsageError("several symbols do not make one array; use .lane(row).arrays")
        lanes = len(self._part.bars)
        arrays = self._arrays or {n: v.reshape(lanes, -1).T for n, v in self._with_series().series.items()}
        return {name: values[:, 0] if self._one_lane else values for name, values in arrays.items()}

    def _by_symbol(self, series: Array) -> Array:
        width = width_of(self._part, series)
        values = series.reshape(len(self._part.bars), width, -1).transpose(2, 0, 1)
        return values[:, 0 if self._one_lane else slice(None), 0 if width == 1 else slice(None)]

    @cached_property
    def bins(self) -> pd.DataFrame:
        """A row per bin, and a column for each `bins`, labelled as in `series`. NaN pads the shorter ones."""
        if len(self._part.bars) and not self._part.bins:
            why = "pass bins=True" if self.program.bins else "the program has none"
            raise UsageError(f"this run kept no bins; {why}")
        blocks = list(self._part.bins.values())
        if not blocks:
            return pd.DataFrame()
        values = blocks[0] if len(blocks) == 1 else stack_bins(blocks)
        labels = series_labels(list(self._part.bins), {} if self._one_lane else self._keys())
        return pd.DataFrame(values.T, pd.RangeIndex(values.shape[1], name="bin"), labels, copy=False)

    def _with_series(self) -> Part:
        if self._arrays:
            bars = self._labels.axis + 1 if self._is_ndarray() else 0
            series = {n: np.moveaxis(to_host(values), bars, -1).ravel() for n, values in self._arrays.items()}
            return dataclasses.replace(self._part, series=series)
        if len(self._part.bars) and not self._part.series:
            why = "pass series=True" if self.program.outs or self.program.is_strategy else "there is no 'out'"
            raise UsageError(f"this run kept no series; {why}")
        return self._part

    def _times_at(self, numbers: Array, bars: Array) -> Any:
        pieces = [
            pd.Series(times[bars[numbers == number]], np.flatnonzero(numbers == number))
            for number, times in enumerate(self._labels.times[: None if self._rows_have_symbols() else 1])
            if times is not None
        ]
        return pd.concat(pieces).reindex(range(len(bars))).array

    @cached_property
    def trades(self) -> pd.DataFrame:
        """A row per closed trade, with gkrun's columns. The index is the lane's row in `results`."""
        trades = dict(self._part.trades)
        if not trades:
            why = "pass trades=True" if self.program.is_strategy else "the program places no order"
            raise UsageError(f"this run kept no trades; {why}")
        rows, reasons = trades.pop("row"), trades.pop("reason")
        columns = [(name, values[rows]) for name, values in self._keys().items()]
        if self._job.is_portfolio:
            columns.append(("symbol", self._labels.symbols.to_numpy()[trades.pop("symbol")]))
        if any(times is not None for times in self._labels.times):
            numbers = self._symbol_numbers()[rows]
            columns += [(f"{e}_time", self._times_at(numbers, trades[f"{e}_bar"])) for e in ("entry", "exit")]
        trades["side"] = np.where(trades["side"] > 0, "long", "short")
        names = np.array([decode(lib.reason(n)) for n in range(reasons.max(initial=0) + 1)])
        trades["reason"] = names[reasons]
        return pd.DataFrame(distinct([*columns, *trades.items()]), pd.Index(rows, name="lane"))

    def lane(self, row: int) -> "Result":
        """The lane in one row of `results`, as if it had run alone."""
        row = as_lane(row, len(self._part.bars))
        labels, arrays = copy.copy(self._labels), self._arrays
        column = row
        if self._is_ndarray():
            pitch = math.prod(labels.shape[labels.axis + 1 :])
            outer, column = divmod(row, pitch)
            arrays = {n: v.reshape(-1, labels.shape[labels.axis], pitch)[outer] for n, v in arrays.items()}
        labels.shape = ()
        arrays = {name: values[:, column : column + 1] for name, values in arrays.items()}
        return Result(self._job, labels, take_rows(self._part, [row]), True, arrays)
