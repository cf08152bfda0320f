"""What Python learns of a search while it runs."""

import ctypes
import dataclasses
import math
import time

from ._library import lib

_SECONDS_BETWEEN_STATES = 5


@dataclasses.dataclass
class Watch:
    """`look` runs on the library's thread, where an exception would be lost, so it only takes copies."""

    keeps_state: bool = False
    state: bytes | None = None  # to resume from, and then the latest
    best: float = math.nan
    _due: float = 0

    def look(self, job: int, is_last: bool) -> None:
        self.best = lib.job_best(job)
        if self.keeps_state and (is_last or time.monotonic() >= self._due):
            state, size = ctypes.c_void_p(), ctypes.c_size_t()
            if not lib.job_save_search(job, ctypes.byref(state), ctypes.byref(size)):
                self.state = ctypes.string_at(state, size.value)
            self._due = time.monotonic() + _SECONDS_BETWEEN_STATES

    def note(self) -> str:
        return "" if math.isnan(self.best) else f"best {self.best:.4g}"
