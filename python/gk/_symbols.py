"""A symbol's data, ready for the library: contiguous columns of floats, oldest bar first."""

import dataclasses
import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ._device import DeviceColumn
from ._errors import InputError
from ._library import Array

UNNAMED = "name its columns with `columns`"


@dataclasses.dataclass
class Symbol:
    """One symbol's data. Users pickle it inside a `Data`, so its fields keep their names."""

    name: str
    columns: list[tuple[str, Array | DeviceColumn]]
    index: "pd.Index[Any]"  # the caller's row labels, oldest first
    dates: pd.DatetimeIndex | None = None  # the bars' times for pandas, in the caller's zone
    times: Array | None = None  # these two are the same times for gk_table_set_times
    offsets: Array | None = None
    backwards: bool = False  # the caller had the newest first
    advice: str = ""  # is added to the error if a program reads a column that is missing
    only_dates: bool = False  # the times have no time of day and no zone
    shape: tuple[int, ...] = ()  # of each column, if the data is an ndarray
    axis: int = 0
    labelled_by_time: bool = False  # the caller had no row labels, so `index` is the times
    seconds: dict[str, "Symbol"] = dataclasses.field(default_factory=dict)  # the aux symbols of `with_`
    ticks: bool = False  # some bars share a time
    maybe_date: bool = False  # the one bar is a datetime at midnight, which may as well begin an hour

    @property
    def positions(self) -> int:
        """How many series each column holds."""
        return math.prod(self.shape[: self.axis] + self.shape[self.axis + 1 :])

    def dates_at(self, times: Array, name: Hashable) -> pd.DatetimeIndex:
        """The library's times as row labels, in this symbol's zone if it has one."""
        dates = pd.DatetimeIndex(times.view("M8[ns]"), name=name)
        zone = None if self.dates is None else self.dates.tz
        return dates.tz_localize("UTC").tz_convert(zone) if zone else dates


def line_up(members: Mapping[int, Symbol], count: int) -> Symbol:
    """Makes the array that a stream of `count` symbols takes, from those that have bars. Its columns are
    [bar][symbol] on the union of their times, with NaN for the others."""
    first, own_times = next(iter(members.values())), []
    for member in members.values():
        if member.times is None or member.ticks:
            raise InputError(
                f"{member.name}: symbols are lined up by their bars' times, so each bar needs its own"
            )
        own_times.append(member.times)
    times = np.unique(np.concatenate(own_times))
    columns, offsets = dict[str, Array](), np.zeros(len(times), np.int32)
    for (number, member), own in reversed(list(zip(members.items(), own_times, strict=True))):
        rows = np.searchsorted(times, own)
        offsets[rows] = 0 if member.offsets is None else member.offsets
        for name, values in member.columns:
            if name not in columns:
                columns[name] = np.full((len(times), count), np.nan)
            columns[name][rows, number] = values
    dates = first.dates_at(times, first.index.name)
    only_dates = all(member.only_dates for member in members.values())
    shape = len(times), count
    return Symbol(
        "the bars", [*columns.items()], dates, dates, times, offsets, only_dates=only_dates, shape=shape
    )
