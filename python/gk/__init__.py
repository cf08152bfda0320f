"""Buffer programs over price series, on the GPU or the CPU, with the same bits on both."""

from ._data import Data, load
from ._errors import Error, InputError, MachineError, Notice, UsageError
from ._machine import devices
from ._program import Program, compile
from ._result import Result
from ._run import compare, run
from ._search_study import SearchStudy, study_search
from ._stream import Account, Fill, Order, Stream
from ._study import Study, WalkForward, study

__version__ = "0.1.0"

__all__ = [
    "Account",
    "Data",
    "Error",
    "Fill",
    "InputError",
    "MachineError",
    "Notice",
    "Order",
    "Program",
    "Result",
    "SearchStudy",
    "Stream",
    "Study",
    "UsageError",
    "WalkForward",
    "compare",
    "compile",
    "devices",
    "load",
    "run",
    "study",
    "study_search",
]
