"""Writes Python values as the text that gk_job_set takes. Only the library knows and checks the options."""

import contextlib
import datetime
import numbers
from collections.abc import Iterable, Mapping

import numpy as np

from ._errors import UsageError

Values = float | str | Iterable[float]


def _number(value: object) -> str:
    """10000 and 10000.0 are spelled alike, so that they make the same job."""
    if isinstance(value, numbers.Real | np.bool_):
        with contextlib.suppress(OverflowError, TypeError):
            return repr(float(value)).removesuffix(".0")
    return str(value)


def _option(name: str, value: object) -> str:
    if isinstance(value, datetime.date):
        return value.isoformat()
    if getattr(value, "ndim", 1) == 0 and not isinstance(value, np.generic):  # an array of no dimension
        value = value.item()  # type: ignore[attr-defined]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ("/" if name == "shard" else ",").join(map(_number, value))
    return _number(value)


def spell_options(options: Mapping[str, object]) -> dict[str, str]:
    """`from_` becomes from, and `whole_units` whole-units. An option that is None keeps its default."""
    return {
        name.rstrip("_").replace("_", "-"): _option(name, value)
        for name, value in options.items()
        if value is not None
    }


def spell_zone(zone: object) -> str:
    """A zone's name, or a fixed offset such as +05:30."""
    if not isinstance(zone, datetime.tzinfo):
        return str(zone)
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # of zoneinfo and pytz
        return str(name)
    if (offset := zone.utcoffset(None)) is not None:
        return f"{'-' if offset.days < 0 else '+'}{abs(offset)!s:0>8}"
    return str(getattr(zone, "_filename", zone)).rpartition("zoneinfo/")[2]  # of dateutil


def _values(name: str, values: Values) -> str:
    if isinstance(values, range) and values and values.step > 0:
        return f"{values[0]}..{values[-1]}:{values.step}"
    text = _option("", values)
    if not text:
        raise UsageError(f"`params` gives {name} no values")
    return text


def spell_params(params: Mapping[str, Values] | None) -> dict[str, str]:
    if not isinstance(params, Mapping | None):
        raise UsageError(f"`params` is a dict from names to values; got {type(params).__name__}")
    return {str(name): _values(name, values) for name, values in (params or {}).items()}
