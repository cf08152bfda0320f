"""Paths from the caller, and files that appear whole or not at all."""

import contextlib
import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from ._errors import MachineError, UsageError


def as_path(path: Any, argument: str) -> str:
    """A path as text, with ~ written out."""
    try:
        text = os.path.expanduser(os.fsdecode(path))
        if b"\0" not in os.fsencode(text):
            return text
    except (TypeError, ValueError):
        pass
    raise UsageError(f"`{argument}` takes a path, and {path!r:.100} is not one")


def make_folder(path: Any, argument: str) -> Path:
    folder = Path(as_path(path, argument))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{path}: error: cannot use this as a folder: {error.strerror}") from None
    return folder


@contextlib.contextmanager
def write_whole(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Gives a file to write, which replaces `path` once it is complete and on the disk."""
    target = Path(os.path.realpath(path))  # a link stays one
    temporary = target.with_name(f".{target.name:.40}.{uuid.uuid4().hex}")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be replaced
            with open(path, "wb") as file:
                yield file
            return
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        misnamed = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)
        kind = UsageError if misnamed else MachineError
        raise kind(f"{path}: error: cannot write: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
