"""The progress bar."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from ._library import Progress

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextlib.contextmanager
def progress_bar(wanted: bool | Progress | None, label: str) -> Iterator[Progress | None]:
    """Gives a function that takes the fraction done. Short work never calls it, and so never loads tqdm."""
    if callable(wanted) or not (_is_watched() if wanted is None else wanted):
        yield wanted if callable(wanted) else None
        return
    bar: Any = None

    def show(done: float) -> None:
        nonlocal bar
        if bar is None:
            from tqdm.auto import tqdm

            bar = tqdm(total=1.0, desc=label, bar_format=_FORMAT, leave=False, delay=0 if wanted else 0.4)
        bar.update(min(done, 1) - bar.n)

    try:
        yield show
    finally:
        if bar is not None:
            bar.close()
