"""gk.h through ctypes, which releases the GIL during each call."""

import contextlib
import ctypes
import functools
import math
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from ctypes import c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import Error, InputError, MachineError, UsageError
from ._header import constant, enumerators, signature

Array = NDArray[Any]
Progress = Callable[[float], object]

DTYPES: tuple[np.dtype[Any], ...] = (np.dtype("f4"), np.dtype("f8"), np.dtype("i8"))  # gk_dtype
FIGURES = tuple(name.removeprefix("seconds_") for name in enumerators("gk_figure"))
NAME_KINDS = enumerators("gk_name_kind")
_MAX_RANK = constant("GK_MAX_RANK")
_ERRORS: dict[int, type[Error]] = {1: InputError, 2: UsageError, 3: MachineError}  # gk_status

_NoticeFn = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)
_ProgressFn = ctypes.CFUNCTYPE(c_int, c_void_p, c_double)


@functools.cache
def _load() -> ctypes.CDLL:
    path = os.environ.get("GK_LIBRARY") or Path(__file__).with_name("libgk.so.0")
    try:
        return ctypes.CDLL(os.path.abspath(path))
    except OSError as error:
        raise MachineError(f"{error}; install gk with pip, or name a built libgk.so in GK_LIBRARY") from None


class _Library:
    """`lib.run` is gk_run. The library is opened at the first call."""

    def __getattr__(self, name: str) -> Any:
        returned, *taken = signature(f"gk_{name}")
        function = getattr(_load(), f"gk_{name}")
        function.restype, function.argtypes = returned, taken
        setattr(self, name, function)
        return function


lib = _Library()


def encode(text: str, whole: bool = False) -> bytes:
    """C would end the text at a NUL, so that is refused unless the text goes `whole`, with its length."""
    try:
        if whole or "\0" not in text:
            return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        pass
    raise UsageError(f"{text!r:.100} holds a NUL, or a character that UTF-8 lacks")


def strings(texts: Iterable[str]) -> "ctypes.Array[c_char_p]":
    """A C array of strings, with NULL after the last."""
    encoded = [encode(text) for text in texts]
    return (c_char_p * (len(encoded) + 1))(*encoded)


def decode(text: bytes) -> str:
    return text.decode("utf-8", "backslashreplace")


def _in_python_terms(message: bytes) -> str:
    """Rewrites the flags in a message as Python's keywords: --max-leverage becomes `max_leverage`."""
    cause, newline, underlined = decode(message).partition("\n")
    cause = re.sub(r"--with (\w+)=FILE", r'`with_`={"\1": ...}', cause)
    cause = re.sub(r"--table (\w+)=FILE", r'`tables`={"\1": ...}', cause)
    cause = re.sub(r"(?<!\S)--([a-z][a-z-]*)", lambda found: f"`{found[1].replace('-', '_')}`", cause)
    cause = re.sub(r"^-p |(?<=with )-p$", "`params` ", cause)
    cause = re.sub(r"`(from|with)`", r"`\1_`", cause)
    return cause.rstrip() + newline + underlined


def view(address: int | None, dtype: DTypeLike, count: int, owner: object = None) -> Array:
    """An array over the library's memory, which keeps `owner` alive."""
    memory: Any = (ctypes.c_char * (count * np.dtype(dtype).itemsize)).from_address(address or 0)
    memory.owner = owner
    return np.frombuffer(memory, dtype) if count else np.empty(0, dtype)


def shape_of(table: int) -> tuple[tuple[int, ...], int]:
    """An ndarray's shape and the axis of its bars. Any other table has the shape ()."""
    sizes, axis = (c_size_t * _MAX_RANK)(), c_size_t()
    rank = lib.table_shape(table, sizes, ctypes.byref(axis))
    return tuple(sizes[:rank]), axis.value


def columns_of(table: int, owner: object = None) -> list[tuple[str, Array]]:
    shape = shape_of(table)[0] or (lib.table_rows(table),)
    columns = []
    for i in range(lib.table_width(table)):
        column = lib.table_column(table, i)
        values = view(column.values, DTYPES[column.dtype], math.prod(shape), owner)
        columns.append((decode(lib.table_header(table, i)), values.reshape(shape)))
    return columns


class Context:
    """A gk_context. Like its handles, it serves one thread at a time."""

    def __init__(self) -> None:
        self._free = lib.context_free
        self.handle: int = lib.context_new()
        if not self.handle:
            raise MemoryError
        notices = self._notices = list[bytes]()
        self._on_notice = _NoticeFn(lambda _, message: notices.append(message))
        lib.on_notice(self.handle, self._on_notice, None)

    def __del__(self) -> None:
        if hasattr(self, "handle"):
            self._free(self.handle)

    def take_notices(self) -> list[str]:
        taken = [_in_python_terms(message) for message in self._notices]
        self._notices.clear()
        return taken

    def check(self, status: int) -> None:
        if status:
            raise _ERRORS.get(status, Error)(_in_python_terms(lib.error(self.handle)))

    def make(self, function: Callable[..., int], *args: object) -> int:
        """Calls a function whose last argument receives a new handle, which the caller frees."""
        made = c_void_p()
        self.check(function(*args, ctypes.byref(made)))
        return made.value or 0

    def wait(
        self,
        function: Callable[..., int],
        *args: object,
        progress: Progress | None = None,
        look: Callable[[bool], None] | None = None,
    ) -> None:
        """Makes a call that may take long, and lets Ctrl-C stop it.

        The call runs on another thread, because Python drops a KeyboardInterrupt raised inside a C callback.
        Any exception on this thread cancels the call, and is raised once the library has stopped using the
        arguments. `look` is called from the library's progress callback, with whether it is being cancelled.
        """
        done, cancelled, status = math.nan, False, 0
        busy, finished = threading.Lock(), threading.Event()

        def report(_: None, fraction: float) -> bool:
            nonlocal done
            done, stops = fraction, cancelled
            if look:
                look(stops)
            return stops

        def work() -> None:
            nonlocal status
            callback = _ProgressFn(report)
            with busy:
                try:
                    if not cancelled:
                        lib.on_progress(self.handle, callback, None)
                        status = function(*args)
                        lib.on_progress(self.handle, None, None)
                finally:
                    finished.set()

        try:
            threading.Thread(target=work, name="gk").start()
            while not finished.wait(0.1):
                if progress and not math.isnan(done):
                    progress(done)
        finally:
            cancelled = True
            while not finished.is_set():
                with contextlib.suppress(KeyboardInterrupt), busy:
                    break
        self.check(status)


# Contexts are reused, since one holds the parsed built-ins and, once started, the GPU's loaded kernels.
_idle: list[Context] = []


def take_context() -> Context:
    try:
        return _idle.pop()
    except IndexError:
        return Context()


def return_context(context: Context) -> None:
    context.take_notices()
    _idle.append(context)


@contextlib.contextmanager
def any_context() -> Iterator[Context]:
    context = take_context()
    try:
        yield context
    finally:
        return_context(context)
