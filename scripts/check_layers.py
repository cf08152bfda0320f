"""Checks that the folders of the repository in the current directory show its layers.

It refuses an include that points up the layers or does not name its folder, and a folder with too many
sources.
"""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

# Each folder may include its own headers, those of the folders beside it here, and all that those may
# include. "CUDA" stands for the toolkit's headers. A folder comes after the ones that it names.
LAYERS: dict[str, list[str]] = {
    "CUDA": [],
    "lang/base": [],
    "lang/syntax": ["lang/base"],
    "lang/prelude": ["lang/syntax"],
    "kernels/abi": [],
    "kernels/ops": ["kernels/abi"],
    "kernels/interp": ["kernels/ops"],
    "kernels/jit": ["kernels/ops"],
    "compiler/ir": ["lang/prelude", "kernels/ops"],
    "compiler/lower": ["compiler/ir"],
    "compiler/passes": ["compiler/ir"],
    "compiler/plain": ["compiler/lower"],
    "compiler/codegen": ["compiler/lower", "compiler/passes", "kernels/interp", "kernels/jit"],
    "compiler/native": ["compiler/codegen"],
    "runtime/include": [],
    "runtime/base": ["runtime/include", "lang/base"],
    "runtime/data": ["runtime/base"],
    "runtime/io": ["runtime/data"],
    "runtime/backend": ["runtime/base", "compiler/codegen"],
    "runtime/backend/cpu": ["runtime/backend"],
    "runtime/backend/cuda": ["runtime/backend", "CUDA"],
    "runtime/evolve": ["runtime/data", "runtime/backend"],
    "runtime/plan": ["runtime/evolve"],
    "runtime/exec": ["runtime/plan"],
    "runtime/stream": ["runtime/exec"],
    "runtime/search": ["runtime/exec"],
    "runtime/api": ["runtime/stream", "runtime/search", "runtime/io", "compiler/plain"],
    "cli": ["runtime/include"],
    "python": ["runtime/include"],
    "examples": ["runtime/include"],
    "bench": ["runtime/include", "CUDA"],
}

MAX_SOURCES = 32
C_SUFFIXES = {".c", ".h", ".def", ".cpp", ".cu", ".cuh", ".l", ".y"}
SOURCE_SUFFIXES = C_SUFFIXES | {".py", ".gk"}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')
CUDA_HEADER = re.compile(r"cuda|nvrtc|cub/|thrust/|cooperative_groups|(driver|vector)_types")
# The public header is installed without a folder, and the other two are written during the build.
BARE_HEADERS = {"gk.h": "runtime/include", "parser.h": "lang/syntax", "account_steps.h": "kernels/ops"}
# These are built as a user's code is, without the repository on the include path, so they name the headers
# beside them without a folder.
LIBRARY_USERS = {"cli", "python", "examples", "bench"}


def visible_from(layer: str) -> set[str]:
    return {layer}.union(*map(visible_from, LAYERS[layer]))


def check_includes(path: Path, files: set[Path]) -> Iterator[str]:
    """A test may include any header, but has to name its folder too."""
    layer, is_test = str(path.parent), path.parts[0] == "tests"
    if not is_test and layer not in LAYERS:
        yield f"{path}: {layer}/ is not in the table of layers in scripts/check_layers.py"
        return
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        if not (match := INCLUDE.match(line)):
            continue
        bracket, header = match.groups()
        if header in BARE_HEADERS:
            target = BARE_HEADERS[header]
        elif Path(header) in files:
            target = str(Path(header).parent)
        elif layer in LIBRARY_USERS and path.parent / header in files:
            target = layer
        elif bracket == '"':
            yield f'{path}:{number}: "{header}" is not a path from the root of the repository'
            continue
        elif CUDA_HEADER.match(header):
            target = "CUDA"
        else:
            continue
        if not is_test and target not in visible_from(layer):
            yield f"{path}:{number}: {layer} may not include {header}, which belongs to {target}"


def check(files: set[Path]) -> Iterator[str]:
    for path in sorted(files):
        if path.suffix in C_SUFFIXES:
            yield from check_includes(path, files)
    sources = Counter(path.parent for path in files if path.suffix in SOURCE_SUFFIXES)
    for folder, count in sorted(sources.items()):
        if count > MAX_SOURCES:
            yield f"{folder}/ has {count} sources, and a folder may have {MAX_SOURCES}"


def main() -> int:
    listed = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"])
    faults = list(check({path for path in map(Path, listed.decode().split("\0")) if path.is_file()}))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
