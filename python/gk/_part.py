"""What a run computed, as plain arrays: copied from the library, sent between machines, stored, merged."""

import ctypes
import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from ._library import DTYPES, FIGURES, Array, columns_of, decode, lib, view

Columns = dict[str, Array]


@dataclasses.dataclass
class Part:
    keys: Columns  # these four have a row per lane
    results: Columns
    first_bar: Array  # of a lane's series
    bars: Array
    series: Columns  # lane after lane
    trades: Columns  # in the order of the lanes, which `row` names; {} unless they were kept
    figures: dict[str, float]
    mode: str
    device: str
    notices: list[str]
    bins: Columns = dataclasses.field(default_factory=dict)  # [lane, bin], with NaN past a lane's last


def distinct(columns: Iterable[tuple[str, Array]]) -> Columns:
    """A name that is taken gains _2, as in gkrun's output."""
    named: Columns = {}
    for name, values in columns:
        spellings = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
        named[next(spelling for spelling in spellings if spelling not in named)] = values
    return named


def _copy_series(result: int, rows: int) -> tuple[Array, Array, Columns]:
    first_bar, bars = np.zeros(rows, "i8"), np.zeros(rows, "i8")
    first, count = ctypes.c_size_t(), ctypes.c_size_t()
    series = []
    for index in itertools.count():
        pieces = []
        for row in range(rows):
            column = lib.result_series(result, row, index, ctypes.byref(first), ctypes.byref(count))
            if not column.name:
                break
            first_bar[row], bars[row] = first.value, count.value
            if not column.values:  # it went to the caller's memory, which takes one symbol
                first_bar[:], bars[:] = first.value, count.value
                break
            pieces.append(view(column.values, DTYPES[column.dtype], count.value))
        if not pieces:
            break
        series.append((decode(column.name), np.concatenate(pieces)))
    return first_bar, bars, distinct(series)


def stack_bins(blocks: Sequence[Array]) -> Array:
    """Joins arrays of [lane, bin] that may differ in their numbers of bins."""
    whole = np.empty((sum(map(len, blocks)), max(block.shape[1] for block in blocks)))
    row = 0
    for block in blocks:
        rows, row = whole[row : row + len(block)], row + len(block)
        rows[:, : block.shape[1]], rows[:, block.shape[1] :] = block, np.nan
    return whole


def _copy_bins(result: int, rows: int) -> Columns:
    count, bins = ctypes.c_size_t(), {}
    for index in itertools.count():
        blocks = []
        for row in range(rows):
            column = lib.result_bins(result, row, index, ctypes.byref(count))
            if not column.name:
                break
            blocks.append(view(column.values, "f8", count.value)[None])
        if not blocks:
            break
        bins[decode(column.name)] = stack_bins(blocks)
    return bins


def copy_part(result: int, notices: list[str]) -> Part:
    table, trades, keys = lib.result_lanes(result), lib.result_trades(result), lib.result_keys(result)
    lanes = list(distinct((name, values.copy()) for name, values in columns_of(table)).items())
    return Part(
        dict(lanes[:keys]),
        dict(lanes[keys:]),
        *_copy_series(result, lib.table_rows(table)),
        {name: values.copy() for name, values in columns_of(trades)} if trades else {},
        {name: lib.result_figure(result, index) for index, name in enumerate(FIGURES)},
        decode(lib.result_mode(result)),
        decode(lib.result_device(result)),
        notices,
        _copy_bins(result, lib.table_rows(table)),
    )


def _gather(values: Array, starts: Array, lengths: Array) -> Array:
    return np.concatenate([values[:0], *(values[s : s + n] for s, n in zip(starts, lengths, strict=True))])


def _without_padding(bins: Array) -> Array:
    """No bin holds NaN."""
    return bins[:, ~np.isnan(bins).all(axis=0)]


def take_rows(part: Part, rows: Sequence[int] | Array) -> Part:
    """The lanes in `rows`, in that order, with their series, trades and bins."""
    starts, bars = (part.bars.cumsum() - part.bars)[rows], part.bars[rows]
    trades = part.trades
    if trades:
        first, end = trades["row"].searchsorted(rows), trades["row"].searchsorted(rows, "right")
        trades = {name: _gather(values, first, end - first) for name, values in trades.items()}
        trades["row"] = np.repeat(np.arange(len(rows)), end - first)
    return dataclasses.replace(
        part,
        keys={name: values[rows] for name, values in part.keys.items()},
        results={name: values[rows] for name, values in part.results.items()},
        first_bar=part.first_bar[rows],
        bars=bars,
        series={name: _gather(values, starts, bars) for name, values in part.series.items()},
        trades=trades,
        bins={name: _without_padding(values[rows]) for name, values in part.bins.items()},
    )
