"""What gk raises and warns of."""

import numbers
import sys
import warnings
from collections.abc import Iterable
from typing import Any


class Error(Exception):
    """The base of gk's exceptions. A mistake in a program comes with its line underlined."""


class InputError(Error, ValueError):
    """The program or the data is at fault."""


class UsageError(Error, ValueError):
    """An option or an argument is at fault."""


class MachineError(Error, RuntimeError):
    """The machine is at fault: no GPU for the mode named, no memory, or no disk."""


class Notice(UserWarning):
    """Something that did not stop the work, such as orders that were not placed."""


for _kind in (Error, InputError, UsageError, MachineError, Notice):
    _kind.__module__ = "gk"  # so that a traceback shows the public name


class _NoSuchLane(UsageError, IndexError):
    """A lane's number is out of range."""


class NoSuchName(UsageError, KeyError):
    """A stream has no out or result of this name."""


def as_lane(row: object, count: int, from_end: bool = True) -> int:
    """Checks a lane's number, which counts from the end if it is negative."""
    if not isinstance(row, numbers.Real) or row % 1 != 0:
        raise UsageError(f"a lane is given by its row, a whole number; got {row!r:.100}")
    number = int(row)  # type: ignore[call-overload]
    if not (-count if from_end else 0) <= number < count:
        raise _NoSuchLane(f"there is no lane {number} among the {count} here")
    return int(number % count)


def expect(value: object, kinds: Any, argument: str, wanted: str) -> None:
    if not isinstance(value, kinds):
        raise UsageError(f"`{argument}` takes {wanted}; got {type(value).__name__}")


def warn(messages: Iterable[str]) -> None:
    """Issues each message as a Notice, at the line that called gk."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, Notice, stacklevel=level)
