"""A run's outputs as pandas frames."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ._data import Data
from ._errors import UsageError
from ._job import Job
from ._library import Array, decode, lib
from ._part import Columns, Part, distinct, take_rows


class Labels:
    """What a result needs of its data, which it does not keep alive."""

    def __init__(self, data: Data) -> None:
        symbols = data._symbols.values()
        self.symbols = pd.Index(data.symbols, tupleize_cols=False)
        self.indexes = [symbol.index for symbol in symbols]
        self.backwards = all(symbol.backwards for symbol in symbols)
        self.times = [symbol.dates for symbol in symbols]


class Result:
    """What `gk.run` returns. The frames are made when first asked for."""

    def __init__(self, job: Job, labels: Labels, part: Part, one_lane: bool) -> None:
        self._job, self._labels, self._part, self._one_lane = job, labels, part, one_lane
        self.program = job.program
        self.mode = part.mode
        """The mode that ran."""
        self.device = part.device
        """What it ran on."""
        self.figures = part.figures
        """Seconds by phase, the counts of lanes and lane-bars, and the kernel's use of the GPU."""

    def __repr__(self) -> str:
        return repr(self.results if self._part.results else self.series)

    def _symbol_numbers(self) -> Array:
        several = len(self._labels.symbols) > 1
        return self._part.keys["symbol"] if several else np.zeros(len(self._part.bars), "i8")

    def _keys(self) -> Columns:
        if len(self._labels.symbols) == 1:
            return self._part.keys
        return {**self._part.keys, "symbol": self._labels.symbols.to_numpy()[self._symbol_numbers()]}

    @property
    def keys(self) -> list[str]:
        """The columns of `results` that tell lanes apart: `symbol`, `program` and the parameters."""
        return list(self._part.keys)

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row per lane: its keys, then its results."""
        return pd.DataFrame({**self._keys(), **self._part.results}, pd.RangeIndex(len(self._part.bars)))

    @cached_property
    def series(self) -> pd.DataFrame:
        """A row per bar, on the caller's index, and a column per series.

        With several lanes, a column is labelled with the series' name and then its lane's keys.
        """
        part, numbers = self._part, self._symbol_numbers()
        if not len(numbers):
            return pd.DataFrame()
        if not part.series:
            can = self.program.outs or self.program.is_strategy
            raise UsageError(
                "this run kept no series; " + ("pass series=True" if can else "there is no 'out'")
            )
        blocks, order = [], []
        for number in pd.unique(numbers):
            rows = np.flatnonzero(numbers == number)
            own = part if len(rows) == len(numbers) else take_rows(part, rows)
            index = self._labels.indexes[number][own.first_bar[0] :][: own.bars[0]]
            for place, values in enumerate(own.series.values()):
                blocks.append(pd.DataFrame(values.reshape(len(rows), -1).T, index, copy=False))
                order.append(place * len(numbers) + rows)
        try:
            frame = pd.concat(blocks, axis=1, sort=len(blocks) > len(part.series))
        except (TypeError, ValueError, pd.errors.InvalidIndexError) as error:
            raise UsageError(f"the symbols' indexes do not align ({error}); use .lane(row).series") from None
        if len(blocks) > len(part.series):
            frame = frame.iloc[:, np.concatenate(order).argsort()]
        frame.columns = self._series_labels()
        return frame.iloc[::-1] if self._labels.backwards else frame

    def _series_labels(self) -> "pd.Index[Any]":
        names, keys = list(self._part.series), self._keys()
        if self._one_lane or not keys:
            return pd.Index(names)
        levels = [
            np.repeat(names, len(self._part.bars)),
            *(np.tile(key, len(names)) for key in keys.values()),
        ]
        titles: list[Hashable] = [None, *keys]
        return pd.MultiIndex.from_arrays(levels, names=titles)

    def _times_at(self, numbers: Array, bars: Array) -> Any:
        pieces = [
            pd.Series(times[bars[numbers == number]], np.flatnonzero(numbers == number))
            for number, times in enumerate(self._labels.times)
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
        if any(times is not None for times in self._labels.times):
            numbers = self._symbol_numbers()[rows]
            columns += [(f"{e}_time", self._times_at(numbers, trades[f"{e}_bar"])) for e in ("entry", "exit")]
        trades["side"] = np.where(trades["side"] > 0, "long", "short")
        trades["reason"] = np.array([decode(lib.reason(n)) for n in range(reasons.max(initial=0) + 1)])[
            reasons
        ]
        return pd.DataFrame(distinct([*columns, *trades.items()]), pd.Index(rows, name="lane"))

    def lane(self, row: int) -> "Result":
        """The lane in one row of `results`, as if it had run alone."""
        rows = len(self._part.bars)
        if not -rows <= row < rows:
            raise IndexError(f"there is no lane {row} among the {rows} kept")
        return Result(self._job, self._labels, take_rows(self._part, [row % rows]), one_lane=True)
