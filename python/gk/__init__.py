"""Buffer programs over price series, on the GPU or the CPU, with the same bits on both."""

from ._compare import compare
from ._data import Data, load
from ._errors import Error, InputError, MachineError, Notice, UsageError
from ._program import Program, compile
from ._result import Result
from ._run import run
from ._stream import Account, Order, Stream
from ._study import Study, WalkForward, study

__version__ = "0.1.0"

__all__ = [
    "Account",
    "Data",
    "Error",
    "InputError",
    "MachineError",
    "Notice",
    "Order",
    "Program",
    "Result",
    "Stream",
    "Study",
    "UsageError",
    "WalkForward",
    "compare",
    "compile",
    "load",
    "run",
    "study",
]
