"""Inputs and terminal plumbing shared by the tests of the command."""

import contextlib
import fcntl
import io
import os
import pty
import struct
import subprocess
import termios
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from conftest import ROOT, Gkrun

PROG = ROOT / "examples" / "prog.gk"
PRICES = ROOT / "examples" / "prices.bin"

# A run for tests to interrupt: it takes hours on any processor, and little memory.
ENDLESS = (PROG, PRICES, "-p", "fast=1..100000", "-p", "slow=1..100000", "--top", 3, "--by", "wealth")
ON_ONE_CORE = ("--mode", "cpu", "--threads", 1)

BARS = """\
date,open,high,low,close
2024-01-01,10,11,9,10
2024-01-02,10,13,10,12
2024-01-03,12,16,12,15
2024-01-04,16,17,13,14
2024-01-05,14,14,7,8
2024-01-08,8,10,8,9
"""


def put(gkrun: Gkrun, name: str, text: str) -> Path:
    """Writes a file where gkrun runs, and returns its relative path."""
    (gkrun.folder / name).parent.mkdir(exist_ok=True)
    (gkrun.folder / name).write_text(text, encoding="utf-8")
    return Path(name)


def frame(csv: str) -> pd.DataFrame:
    """Parses CSV. Python's float converts the numbers, since some versions of pandas lose the last bit."""
    table = pd.read_csv(io.StringIO(csv), dtype=str)
    for name in table:
        with contextlib.suppress(ValueError):
            table[name] = [float(text) for text in table[name]]
    return table


@contextlib.contextmanager
def started(gkrun: Gkrun, *args: object, **popen: object) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(gkrun.command(*args), cwd=gkrun.folder, **popen) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def terminal(
    gkrun: Gkrun, *args: object, columns: int = 100, locale: str = "C.UTF-8"
) -> Iterator[tuple[subprocess.Popen[bytes], int]]:
    """Starts gkrun with its output and errors on a terminal, and gives the descriptor to read them from."""
    screen, line = pty.openpty()
    fcntl.ioctl(line, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    try:
        with started(gkrun, *args, stdout=line, stderr=line, env=os.environ | {"LC_ALL": locale}) as process:
            os.close(line)
            yield process, screen
    finally:
        os.close(screen)


def read_screen(screen: int, until: str | None = None) -> str:
    shown = b""
    with contextlib.suppress(OSError):  # how Linux says that the other end has closed
        while not (until and until.encode() in shown) and (more := os.read(screen, 65536)):
            shown += more
    return shown.decode().replace("\r\n", "\n")


def on_terminal(gkrun: Gkrun, *args: object, columns: int = 100, locale: str = "C.UTF-8") -> str:
    """What a successful run leaves on the screen, once any progress bar is gone."""
    with terminal(gkrun, *args, columns=columns, locale=locale) as (process, screen):
        shown = read_screen(screen)
        assert process.wait() == 0, shown
    return "\n".join(line.rpartition("\r")[2] for line in shown.split("\n"))
