"""The progress bar."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ._errors import expect
from ._library import Progress

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextlib.contextmanager
def progress_bar(
    wanted: bool | Progress | None, label: str, note: Callable[[], str] = str
) -> Iterator[Progress | None]:
    """Gives a function to call with the fraction done, or None. tqdm is loaded only at the first call."""
    expect(wanted, int | np.bool_ | Callable | None, "progress", "True, False or a function")
    if callable(wanted) or not (_is_watched() if wanted is None else wanted):
        yield wanted if callable(wanted) else None
        return
    bar: Any = None

    def show(done: float) -> None:
        nonlocal bar
        if bar is None:
            from tqdm.auto import tqdm

            bar = tqdm(total=1.0, desc=label, bar_format=_FORMAT, leave=False, delay=0 if wanted else 0.4)
        bar.set_postfix_str(note(), refresh=False)
        bar.update(min(done, 1) - bar.n)

    try:
        yield show
    finally:
        if bar is not None:
            bar.close()
