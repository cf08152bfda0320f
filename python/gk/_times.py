"""Finds the bars' times in a frame: in its index, or else in a column."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ._errors import InputError
from ._library import Array

_TIME_NAME = re.compile(r"(open_?)?(date|time|date_?time|time_?stamp|unix|epoch)", re.IGNORECASE)
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\w{1,3}[-/.]\d\d|[A-Z][a-z]{2} \d\d?, \d{4}")
_OFFSET = r"(?<=:\d\d)((?:\.\d+)?)\s*(?:Z|[+-]\d\d:?\d\d)$"

# The times, and what the bars' own clock then read.
Times = tuple[pd.DatetimeIndex, pd.DatetimeIndex]


def _names_time(label: object) -> bool:
    return bool(_TIME_NAME.fullmatch(re.sub(r"\W+", "_", str(label)).strip("_")))


def _place(values: "pd.Index[Any]") -> str:
    return "the index" if values.name is None else repr(values.name)


def _from_numbers(values: "pd.Index[Any]") -> pd.DatetimeIndex | None:
    """20240131 and epochs, whose unit their size tells. Small numbers are not times."""
    size = float(np.abs(values.to_numpy(float, na_value=0)).max(initial=0))
    if 16780101 <= size <= 22611231:
        return pd.to_datetime(values.astype("int64").astype(str), format="%Y%m%d")
    if size < 1e8:
        return None
    unit: Any = "s" if size < 1e11 else "ms" if size < 1e14 else "us" if size < 1e17 else "ns"
    return pd.DatetimeIndex(pd.to_datetime(values, unit=unit))


def _parse(values: "pd.Index[Any]") -> Times | None:
    kind = values.inferred_type
    times = None
    if isinstance(values, pd.PeriodIndex):
        times = values.to_timestamp()
    elif kind in ("datetime64", "datetime", "date") and not getattr(values[0], "tzinfo", None):
        times = pd.DatetimeIndex(values)
    elif isinstance(values, pd.DatetimeIndex):
        times = values
    elif kind in ("integer", "floating"):
        times = _from_numbers(values) if _names_time(values.name) else None
    elif _names_time(values.name) or _DATE.match(str(values[0])):
        if isinstance(values.dtype, pd.ArrowDtype) and kind != "string":
            return _parse(pd.DatetimeIndex(values))
        text = values.astype(str)
        bare = text.str.replace(_OFFSET, r"\1", regex=True)
        clock = pd.to_datetime(bare, format="ISO8601")
        return clock if bare.equals(text) else pd.to_datetime(text, format="ISO8601", utc=True), clock
    return None if times is None else (times, times.tz_localize(None))


def find_times(frame: pd.DataFrame, name: str) -> tuple[Times | None, list[int]]:
    """The first times without repeats, and the places of all columns that hold times."""
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    kinds = [dtype.kind for dtype in frame.dtypes]
    found: list[Times] = []
    places, fault = [], None
    for place in range(-len(levels), frame.shape[1]):
        if place >= 0 and kinds[place] in "fiubc" and not _names_time(frame.columns[place]):
            continue
        values = levels[place] if place < 0 else pd.Index(frame.iloc[:, place], copy=False)
        try:
            times = _parse(values)
        except (ValueError, TypeError, OverflowError):
            fault = values if fault is None else fault
            continue
        if times:
            places.append(place)
        if times and (place < 0 or _names_time(values.name) or not times[0].hasnans):
            found.append(times)
    unique = [times for times in found if times[0].is_unique]
    if fault is not None and not unique:
        raise InputError(
            f"{name}: error: cannot read the times in {_place(fault)}, which start with "
            f"{fault[0]!r}; convert them with pandas.to_datetime, or pass the file's path"
        )
    return next(iter(unique + found), None), places


def runs_backwards(times: pd.DatetimeIndex, name: str) -> bool:
    """Whether the newest bar is first. Refuses times that run neither way."""
    if times.hasnans:
        raise InputError(f"{name}: error: row {times.isna().argmax()} has no time in {_place(times)}")
    steps = np.diff(times.view("i8"))
    backwards = bool((steps < 0).sum() > (steps > 0).sum())
    wrong = steps >= 0 if backwards else steps <= 0
    if not wrong.any():
        return backwards
    if times.has_duplicates:
        row = int(times.duplicated().argmax())
        raise InputError(
            f"{name}: error: row {row} repeats the time {times[row]} in {_place(times)}; data holds one "
            "row for each bar, and several symbols go in a dict of frames"
        )
    row = int(wrong.argmax()) + 1
    raise InputError(
        f"{name}: error: rows are out of order: {times[row]} in row {row} follows {times[row - 1]}; "
        "sort them by time"
    )


def as_arrays(times: Times, name: str) -> tuple[Array, Array | None]:
    """Nanoseconds since 1970 and offsets in seconds, as gk_table_set_times takes them."""
    try:
        utc, clock = (np.ascontiguousarray(index.as_unit("ns").view("i8")) for index in times)
    except pd.errors.OutOfBoundsDatetime:
        raise InputError(f"{name}: error: times must lie in the years 1678 to 2261") from None
    return utc, None if times[0].tz is None else ((clock - utc) // 10**9).astype("i4")
