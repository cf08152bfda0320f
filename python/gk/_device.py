"""CuPy and PyTorch arrays in a GPU's memory, which gk reads and writes where they lie."""

import ctypes
import functools
import importlib
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

import numpy as np

from ._errors import InputError, MachineError, UsageError
from ._library import DTYPES, Array, decode, lib

_CUDA = (2, 13)  # DLPack's device types for plain and managed GPU memory
_FLOAT, _COMPLEX = 2, 5  # DLPack's type codes
_DEFAULT_STREAM = 1  # DLPack's number for CUDA's default stream, which a job waits for
_GK_HOST, _GK_DEVICE = 0, 1  # gk_memory


class _Tensor(ctypes.Structure):
    """DLTensor, with the structures inside it spelled out."""

    _fields_ = (
        *(("data", c_void_p), ("device_type", c_int32), ("device_id", c_int32), ("ndim", c_int32)),
        *(("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)),
        *(("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64)),
    )


_open_capsule = ctypes.PYFUNCTYPE(POINTER(_Tensor), ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_SeriesFn = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_int, c_size_t, c_size_t, c_size_t)


def is_on_gpu(array: Any) -> bool:
    try:
        return type(array).__dlpack_device__(array)[0] in _CUDA  # a frame would search its columns
    except (AttributeError, TypeError):  # Arrow raises the latter for what DLPack cannot hold
        return False


def _library_of(array: Any) -> Any:
    for kind in type(array).__mro__:
        if (name := kind.__module__.partition(".")[0]) in ("cupy", "torch"):
            return importlib.import_module(name)
    raise UsageError(
        f"GPU arrays are CuPy's or PyTorch's; pass this {type(array).__name__} to their from_dlpack"
    )


@contextmanager
def _beside(array: Any) -> Iterator[Any]:
    """Makes the array's GPU the current one, and gives its library."""
    library = _library_of(array)
    with library.cuda.device(array.device) if library.__name__ == "torch" else array.device:
        yield library


def _current_stream(array: Any) -> Callable[[], AbstractContextManager[object]]:
    """Gives a way for another thread to enter the stream that is this thread's on the array's GPU."""
    with _beside(array) as library:
        if library.__name__ == "torch":
            return functools.partial(library.cuda.stream, library.cuda.current_stream())
        stream = library.cuda.get_current_stream()
        return lambda: stream


def _empty(like: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    with _beside(like) as library:
        return getattr(like, "new_empty", library.empty)(shape, dtype=getattr(library, dtype.name))


@contextmanager
def _export(array: Any) -> Iterator[_Tensor]:
    with _beside(array):
        capsule = array.__dlpack__(stream=_DEFAULT_STREAM)
    yield _open_capsule(capsule, b"dltensor").contents


def _address(array: Any) -> int:
    with _export(array) as tensor:
        return int((tensor.data or 0) + tensor.byte_offset)


def _is_in_c_order(tensor: _Tensor) -> bool:
    sizes = tensor.shape[: tensor.ndim]
    return not tensor.strides or all(
        size == 1 or tensor.strides[axis] == math.prod(sizes[axis + 1 :]) for axis, size in enumerate(sizes)
    )


def to_host(array: Any) -> Array:
    array = array.array if isinstance(array, DeviceColumn) else array
    if is_on_gpu(array):
        array = array.cpu() if hasattr(array, "cpu") else array.get()
    return np.asarray(array)


class DeviceColumn:
    """A column on a GPU. Contiguous floats are borrowed, and anything else is converted within the GPU."""

    def __init__(self, array: Any, name: str) -> None:
        self.array = array.detach() if hasattr(array, "requires_grad") else array
        self.shape = tuple(array.shape)
        self.gpu = int(array.__dlpack_device__()[1])
        with _export(self.array) as tensor:
            code, bits, strided = tensor.code, tensor.bits, not _is_in_c_order(tensor)
        if code == _COMPLEX:
            raise InputError(f"{name}: error: the values are complex numbers")
        self.dtype = DTYPES[(code, bits) != (_FLOAT, 32)]
        if strided or code != _FLOAT or bits < 32:
            given, self.array = self.array, _empty(array, self.shape, self.dtype)
            with _beside(array):
                self.array[...] = given

    def __deepcopy__(self, _: object) -> "DeviceColumn":
        return self

    def address(self) -> int:
        """Exporting through DLPack also makes the next run wait for the work queued on the array."""
        return _address(self.array)


class SeriesArrays:
    """Has a job write its series into new arrays: NumPy's, or of the same library and GPU as `like`.

    Each is [bar, lane], or for data that is an ndarray of `shape`, [parameter tuple, *shape].
    """

    def __init__(self, like: DeviceColumn | None, shape: tuple[int, ...]) -> None:
        self._like, self._shape = like, shape
        self._callers_stream = _current_stream(like.array) if like else None
        self._fault: Exception | None = None
        self.arrays: list[tuple[str, Any]] = []

    def _allocate(
        self, _: None, name: bytes, dtype: int, bars: int, _first_row: int, rows: int
    ) -> int | None:
        shape = (bars * rows // math.prod(self._shape), *self._shape) if self._shape else (bars, rows)
        kind = DTYPES[dtype]
        try:
            if self._like and self._callers_stream:
                # Both libraries reuse freed memory at once for the stream that it was allocated on. That has
                # to be the stream on which the caller will use it, and this is not the caller's thread.
                with _beside(self._like.array), self._callers_stream():
                    array = _empty(self._like.array, shape, kind)
                    address = _address(array)
            else:
                array = np.empty(shape, kind)
                address = array.ctypes.data
            self.arrays.append((decode(name), array))
            return address
        except Exception as error:  # each library raises its own class when the GPU is full
            self._fault = error
            return None

    @contextmanager
    def receiving(self, job: int) -> Iterator[None]:
        callback = _SeriesFn(self._allocate)
        lib.job_on_series(job, _GK_DEVICE if self._like else _GK_HOST, callback, None)
        try:
            yield
        finally:
            if self._fault:
                where = "on the GPU" if self._like else "in memory"
                raise MachineError(f"no room {where} for the series: {self._fault}") from self._fault
