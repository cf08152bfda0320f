"""Reads gk.h, so that its functions, structs and enums are declared nowhere else."""

import ctypes
import functools
import re
from pathlib import Path
from typing import Any

_SIMPLE_TYPES = {
    "void": None,
    "double": ctypes.c_double,
    "size_t": ctypes.c_size_t,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "int": ctypes.c_int,
    "const char *": ctypes.c_char_p,
}

_path = Path(__file__).with_name("gk.h")  # where a wheel has it
if not _path.exists():
    _path = Path(__file__).resolve().parents[2] / "runtime" / "include" / "gk.h"
_HEADER = re.sub(r"/\*.*?\*/", "", _path.read_text("utf-8"), flags=re.DOTALL)


def _body(name: str) -> str:
    """What stands between the braces of a struct or an enum."""
    return _HEADER[: _HEADER.index(f"}} {name};")].rpartition("{")[2]


def _declared(declaration: str) -> list[tuple[str, Any]]:
    """Each name in a declaration such as `double sl, tp`, with its type."""
    kind, names, _ = re.split(r"(\w+(?:, \w+)*)$", declaration.strip(), maxsplit=1)
    return [(name, c_type(kind.strip())) for name in names.split(", ")]


@functools.cache
def c_type(name: str) -> Any:
    """The ctypes type for a type of gk.h. Any pointer but a string is c_void_p."""
    if name in _SIMPLE_TYPES or "*" in name:
        return _SIMPLE_TYPES.get(name, ctypes.c_void_p)
    members = _body(name).split(";")[:-1]
    if not members:  # an enum
        return ctypes.c_int
    return type(name, (ctypes.Structure,), {"_fields_": [f for m in members for f in _declared(m)]})


def enumerators(name: str) -> list[str]:
    """An enum's names in order, as "params" for GK_PARAMS."""
    return re.findall(r"gk_(\w+)", _body(name).lower())


def constant(name: str) -> int:
    """The value that an enum spells out for a name, such as GK_MAX_RANK."""
    return int(re.findall(rf"\b{name} = (\d+)", _HEADER)[0])


def signature(function: str) -> list[Any]:
    """The type that a function returns, and then those that it takes."""
    found = re.search(rf"GK_API (.*\b{function})\(([^)]*)\);", _HEADER)
    if not found:
        raise AttributeError(function)
    parameters = [] if found[2] == "void" else found[2].split(",")
    return [kind for declaration in [found[1], *parameters] for _, kind in _declared(declaration)]
