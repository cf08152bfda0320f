"""Programs and populations."""

import contextlib
import dataclasses
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ._errors import InputError, UsageError, expect, warn
from ._files import as_path
from ._library import NAME_KINDS, Context, any_context, decode, encode, lib


@dataclasses.dataclass(frozen=True)
class Program:
    """A checked program, or a population of them. Threads can share it, and it can be pickled."""

    name: str
    source: str = dataclasses.field(repr=False)
    is_population: bool = False
    is_strategy: bool = False
    params: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    outs: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    bins: tuple[str, ...] = ()
    more_results: tuple[str, ...] = ()  # those that a run gives only if `metrics`, `by` or `where` names them


Source = Program | str | os.PathLike[str] | Iterable[str]


@contextlib.contextmanager
def open_program(context: Context, program: Program) -> Iterator[int]:
    source = encode(program.source, whole=True)
    function = lib.compile_population if program.is_population else lib.compile
    handle = context.make(function, context.handle, encode(program.name), source, len(source))
    try:
        yield handle
    finally:
        lib.program_free(handle)


def _read(path: str) -> str:
    try:
        return Path(as_path(path, "source")).read_text("utf-8", "surrogateescape")
    except OSError as error:
        raise InputError(f"{path}: error: {error.strerror}") from None


def _join(lines: Iterable[str], name: str) -> str:
    lines = list(lines)
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise UsageError(f"a population is a list of strings, and item {number} is {type(line).__name__}")
        if "\n" in line.strip() or line.strip()[:1] in ("", "#"):
            raise InputError(
                f"{name}:{number}: error: each program of a population is one line, with ; between statements"
            )
    return "\n".join(line.strip() for line in lines)


def _names(handle: int, kind: int) -> tuple[str, ...]:
    names = (lib.program_name(handle, kind, index) for index in itertools.count())
    return tuple(map(decode, itertools.takewhile(bool, names)))


def compile(source: Source, *, name: str | None = None, population: bool = False) -> Program:
    """Checks a program, given as its text or its path. A string that ends in .gk or .prog is a path.

    A list of one-line programs is a population, and so is a text or file with `population=True`. `name`
    stands for the file in messages.
    """
    expect(name, str | None, "name", "text")
    expect(population, int | np.bool_ | None, "population", "True or False")
    if isinstance(source, Program):
        return source
    if isinstance(source, os.PathLike) or (
        isinstance(source, str) and re.fullmatch(r"[^\n#]*\.(gk|prog)", source)
    ):
        program = Program(name or os.fspath(source), _read(os.fspath(source)), population)
    elif isinstance(source, str):
        program = Program(name or "<program>", source, population)
    elif isinstance(source, list | tuple) or getattr(source, "ndim", 0) == 1 or isinstance(source, Iterator):
        name = name or "<population>"
        program = Program(name, _join(source, name), True)
    else:
        raise UsageError(f"a program is a string, a path or a list of strings; got {type(source).__name__}")
    with any_context() as context, open_program(context, program) as handle:
        warn(context.take_notices())
        names = [_names(handle, kind) for kind in range(len(NAME_KINDS))]
        strategy = bool(lib.program_is_strategy(handle))
    return Program(program.name, program.source, program.is_population, strategy, *names)
