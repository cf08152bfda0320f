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
    """The outputs of one run or one shard."""

    keys: Columns  # this and the next three have a row per lane
    results: Columns
    first_bar: Array  # where the lane's series start
    bars: Array  # and how long they are
    series: Columns  # each holds the bars of one lane after another; in a portfolio, of each symbol in turn
    trades: Columns  # sorted by the column `row`, their lane; {} unless they were kept
    figures: dict[str, float]
    mode: str
    device: str
    notices: list[str]
    bins: Columns = dataclasses.field(default_factory=dict)  # [lane, bin], with NaN past a lane's last
    generations: Columns = dataclasses.field(default_factory=dict)
    shuffles: Columns = dataclasses.field(default_factory=dict)


def distinct(columns: Iterable[tuple[str, Array]]) -> Columns:
    """A name that is taken gains _2, as in gkrun's output."""
    named: Columns = {}
    for name, values in columns:
        spellings = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
        named[next(spelling for spelling in spellings if spelling not in named)] = values
    return named


def scores_of(results: Columns, name: str, sign: int) -> Array:
    values = results[name if name in results else f"{name}_2"]  # `distinct` renames a result named like a key
    return np.ascontiguousarray(sign * values, "f8")


def ranking(scores: Array) -> Array:
    """The rows from the largest score to the smallest. The scores are contiguous f64."""
    order = np.empty(len(scores), np.intp)
    lib.rank(scores.ctypes.data, len(scores), order.ctypes.data)
    return order


def _copy_series(result: int, rows: int) -> tuple[Array, Array, Columns]:
    first_bar, bars = np.zeros(rows, "i8"), np.zeros(rows, "i8")
    first, count = ctypes.c_size_t(), ctypes.c_size_t()
    place = ctypes.byref(first), ctypes.byref(count)
    series: list[tuple[str, Array]] = []
    while (column := lib.result_series(result, 0, len(series), *place)).name:
        if not column.values:  # they went to SeriesArrays, so there is one symbol and all rows are alike
            return first_bar + first.value, bars + count.value, {}
        pieces, width = [], lib.result_series_width(result, len(series))
        for row in range(rows):
            column = lib.result_series(result, row, len(series), *place)
            first_bar[row], bars[row] = first.value, count.value
            pieces.append(view(column.values, DTYPES[column.dtype], count.value * width))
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
    count, bins = ctypes.c_size_t(), Columns()
    while name := lib.result_bins(result, 0, len(bins), ctypes.byref(count)).name:
        columns = (lib.result_bins(result, row, len(bins), ctypes.byref(count)) for row in range(rows))
        bins[decode(name)] = stack_bins([view(column.values, "f8", count.value)[None] for column in columns])
    return bins


def _copy_table(table: int | None) -> Columns:
    return {name: values.copy() for name, values in columns_of(table)} if table else {}


def copy_part(result: int, notices: list[str]) -> Part:
    table, keys = lib.result_lanes(result), lib.result_keys(result)
    lanes = list(distinct((name, values.copy()) for name, values in columns_of(table)).items())
    return Part(
        dict(lanes[:keys]),
        dict(lanes[keys:]),
        *_copy_series(result, lib.table_rows(table)),
        _copy_table(lib.result_trades(result)),
        {name: lib.result_figure(result, index) for index, name in enumerate(FIGURES)},
        decode(lib.result_mode(result)),
        decode(lib.result_device(result)),
        notices,
        _copy_bins(result, lib.table_rows(table)),
        _copy_table(lib.result_generations(result)),
        _copy_table(lib.result_shuffles(result)),
    )


def _gather(values: Array, starts: Array, lengths: Array) -> Array:
    return np.concatenate([values[:0], *(values[s : s + n] for s, n in zip(starts, lengths, strict=True))])


def _without_padding(bins: Array) -> Array:
    """Drops the bins that no lane has. They are the NaN ones, since a real bin never holds NaN."""
    return bins[:, ~np.isnan(bins).all(axis=0)]


def width_of(part: Part, series: Array) -> int:
    """How many of this series a lane has, which in a portfolio may be one for each symbol."""
    return len(series) // max(int(part.bars.sum()), 1)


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
        series={
            name: _gather(values, starts * width_of(part, values), bars * width_of(part, values))
            for name, values in part.series.items()
        },
        trades=trades,
        bins={name: _without_padding(values[rows]) for name, values in part.bins.items()},
    )
