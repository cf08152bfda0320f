"""What gk raises and warns of."""

import sys
import warnings
from collections.abc import Iterable


class Error(Exception):
    """The base of gk's exceptions. A mistake in a program comes with its line underlined."""

    __module__ = "gk"


class InputError(Error, ValueError):
    """The program or the data is at fault."""

    __module__ = "gk"


class UsageError(Error, ValueError):
    """An option or an argument is at fault."""

    __module__ = "gk"


class MachineError(Error, RuntimeError):
    """The machine is: no GPU for the mode named, no memory, no disk."""

    __module__ = "gk"


class Notice(UserWarning):
    """Something that did not stop the work, such as orders that were not placed."""

    __module__ = "gk"


def warn(messages: Iterable[str]) -> None:
    """Issues each message as a Notice, at the line that called gk."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, Notice, stacklevel=level)
