"""Python values as the text that the library takes, which alone knows the options and checks them."""

import datetime
import numbers
from collections.abc import Iterable, Mapping

import numpy as np

from ._errors import UsageError

Values = float | str | Iterable[float]


def _number(value: object) -> str:
    """10000 and 10000.0 are spelled alike, so that they make the same job."""
    if isinstance(value, numbers.Real | np.bool_):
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
    """`from_` becomes from, and `whole_units` whole-units. None is the default."""
    return {
        name.rstrip("_").replace("_", "-"): _option(name, value)
        for name, value in options.items()
        if value is not None
    }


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
