"""gk.h through ctypes, which releases the GIL during each call."""

import contextlib
import ctypes
import functools
import math
import os
import re
import threading
from collections.abc import Callable, Iterator
from ctypes import POINTER, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import Error, InputError, MachineError, UsageError

Array = NDArray[Any]
Progress = Callable[[float], object]

DTYPES: tuple[np.dtype[Any], ...] = (np.dtype("f4"), np.dtype("f8"), np.dtype("i8"))  # gk_dtype
FIGURES = (  # gk_figure
    *("init", "compile", "upload", "kernel", "download", "lanes", "lane_bars"),
    *("registers", "shared_bytes", "local_bytes", "cache_misses", "faulty_lines"),
    *("estimate_cpu", "estimate_interp", "estimate_jit"),
)
MAX_RANK = 32
_ERRORS: dict[int, type[Error]] = {1: InputError, 2: UsageError, 3: MachineError}  # gk_status


class Column(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("dtype", c_int), ("values", c_void_p))


_NoticeFn = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)
_ProgressFn = ctypes.CFUNCTYPE(c_int, c_void_p, c_double)

# What each function returns, and then what it takes. Handles and other pointers are c_void_p.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "context_new": (c_void_p,),
    "context_free": (None, c_void_p),
    "error": (c_char_p, c_void_p),
    "on_notice": (None, c_void_p, _NoticeFn, c_void_p),
    "on_progress": (None, c_void_p, c_void_p, c_void_p),
    "table_new": (c_int, c_void_p, c_char_p, c_size_t, c_void_p),
    "table_add": (c_int, c_void_p, c_char_p, c_int, c_void_p),
    "table_add_device": (c_int, c_void_p, c_char_p, c_int, c_void_p),
    "table_set_times": (c_int, c_void_p, c_void_p, c_void_p),
    "table_set_dates": (c_int, c_void_p, c_void_p),
    "table_set_zone": (c_int, c_void_p, c_char_p),
    "table_join": (c_int, c_void_p, c_char_p, c_void_p),
    "table_has_dates": (c_int, c_void_p),
    "table_set_shape": (c_int, c_void_p, c_void_p, c_size_t, c_size_t),
    "table_shape": (c_size_t, c_void_p, c_void_p, c_void_p),
    "table_read": (c_int, c_void_p, c_char_p, POINTER(c_char_p), c_void_p),
    "table_rows": (c_size_t, c_void_p),
    "table_width": (c_size_t, c_void_p),
    "table_column": (Column, c_void_p, c_size_t),
    "table_header": (c_char_p, c_void_p, c_size_t),
    "table_times": (c_void_p, c_void_p),
    "table_offsets": (c_void_p, c_void_p),
    "table_free": (None, c_void_p),
    "compile": (c_int, c_void_p, c_char_p, c_char_p, c_size_t, c_void_p),
    "compile_population": (c_int, c_void_p, c_char_p, c_char_p, c_size_t, c_void_p),
    "program_name": (c_char_p, c_void_p, c_int, c_size_t),
    "program_is_strategy": (c_int, c_void_p),
    "program_free": (None, c_void_p),
    "job_new": (c_int, c_void_p, c_void_p),
    "job_set": (c_int, c_void_p, c_char_p, c_char_p),
    "job_set_param": (c_int, c_void_p, c_char_p, c_char_p),
    "job_set_table": (c_int, c_void_p, c_char_p, c_void_p, c_size_t),
    "job_set_lanes": (c_int, c_void_p, c_void_p),
    "job_lanes": (c_int, c_void_p, c_void_p),
    "job_segments": (c_int, c_void_p, c_void_p, c_void_p),
    "job_on_series": (None, c_void_p, c_int, c_void_p, c_void_p),
    "check": (c_int, c_void_p, c_void_p, c_size_t),
    "run": (c_int, c_void_p, c_void_p, c_size_t, c_void_p),
    "job_free": (None, c_void_p),
    "result_lanes": (c_void_p, c_void_p),
    "result_keys": (c_size_t, c_void_p),
    "result_series": (Column, c_void_p, c_size_t, c_size_t, c_void_p, c_void_p),
    "result_bins": (Column, c_void_p, c_size_t, c_size_t, c_void_p),
    "result_trades": (c_void_p, c_void_p),
    "reason": (c_char_p, c_int64),
    "result_figure": (c_double, c_void_p, c_int),
    "result_mode": (c_char_p, c_void_p),
    "result_device": (c_char_p, c_void_p),
    "result_free": (None, c_void_p),
    "stream_new": (c_int, c_void_p, c_void_p, c_void_p),
    "stream_push": (c_int, c_void_p, c_void_p, c_int64, c_int32),
    "stream_push_table": (c_int, c_void_p, c_void_p, c_void_p),
    "stream_join": (c_int, c_void_p, c_char_p, c_void_p),
    "stream_lanes": (c_size_t, c_void_p),
    "stream_bars": (c_size_t, c_void_p),
    "stream_read": (c_int, c_void_p, c_int, c_size_t, c_void_p),
    "stream_account": (c_int, c_void_p, c_size_t, c_void_p),
    "stream_save": (c_int, c_void_p, c_void_p, c_void_p),
    "stream_restore": (c_int, c_void_p, c_void_p, c_char_p, c_size_t, c_void_p),
    "stream_free": (None, c_void_p),
}


@functools.cache
def _load() -> ctypes.CDLL:
    path = os.environ.get("GK_LIBRARY") or Path(__file__).with_name("libgk.so")
    try:
        return ctypes.CDLL(os.path.abspath(path))
    except OSError as error:
        raise MachineError(f"{error}; install gk with pip, or name a built libgk.so in GK_LIBRARY") from None


class _Library:
    """`lib.run` is gk_run. The library is opened at the first call."""

    def __getattr__(self, name: str) -> Any:
        if name not in _SIGNATURES:
            raise AttributeError(name)
        function = getattr(_load(), f"gk_{name}")
        function.restype, *function.argtypes = _SIGNATURES[name]
        setattr(self, name, function)
        return function


lib = _Library()


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def decode(text: bytes) -> str:
    return text.decode("utf-8", "backslashreplace")


def _in_python_terms(message: bytes) -> str:
    """Respells gkrun's --max-leverage as the keyword max_leverage."""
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
    """An array's shape and axis; any other table has the shape ()."""
    sizes, axis = (c_size_t * MAX_RANK)(), c_size_t()
    rank = lib.table_shape(table, sizes, ctypes.byref(axis))
    return tuple(sizes[:rank]), axis.value


def columns_of(table: int, owner: object = None) -> list[tuple[str, Array]]:
    shape = shape_of(table)[0] or (lib.table_rows(table),)
    columns = (lib.table_column(table, i) for i in range(lib.table_width(table)))
    return [
        (
            decode(lib.table_header(table, i)),
            view(column.values, DTYPES[column.dtype], math.prod(shape), owner).reshape(shape),
        )
        for i, column in enumerate(columns)
    ]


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

    def wait(self, function: Callable[..., int], *args: object, progress: Progress | None = None) -> None:
        """Makes a call that may be long.

        It runs on another thread, because Python drops a KeyboardInterrupt raised inside a C callback. Any
        exception here cancels the call, and is passed on once the library has let go of the arguments.
        """
        done, cancelled, status = math.nan, False, 0
        busy, finished = threading.Lock(), threading.Event()

        def report(_: None, fraction: float) -> bool:
            nonlocal done
            done = fraction
            return cancelled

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
