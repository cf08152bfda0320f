"""scripts/check_layers.py, on small repositories that each test makes."""

import subprocess
import sys

import pytest
from conftest import ROOT


@pytest.fixture
def check(tmp_path):
    """Writes the files given as {path: text}, and returns the lines that the check prints."""

    def run(files):
        subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        command = [sys.executable, ROOT / "scripts" / "check_layers.py"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (1 if done.stdout else 0, "")
        return done.stdout.splitlines()

    return run


@pytest.mark.parametrize(
    ("folder", "other", "allowed"),
    [
        ("lang/base", "lang/base", True),
        ("runtime/api", "lang/base", True),
        ("runtime/plan", "runtime/backend", True),
        ("tests/unit", "runtime/backend/cuda", True),
        ("lang/base", "lang/syntax", False),
        ("compiler/lower", "compiler/passes", False),
        ("compiler/passes", "compiler/lower", False),
        ("runtime/plan", "runtime/exec", False),
        ("runtime/backend", "runtime/backend/cpu", False),
        ("runtime/api", "runtime/backend/cuda", False),
        ("runtime/api", "tests/support", False),
        ("cli", "runtime/base", False),
    ],
)
@pytest.mark.parametrize("form", ['#include "{}"', "  #  include <{}> /* why */"])
def test_an_include_may_only_point_down(check, folder, other, allowed, form):
    header = f"{other}/a.h"
    refusal = f"{folder}/b.c:2: {folder} may not include {header}, which belongs to {other}"
    assert check({header: "", f"{folder}/b.c": "\n" + form.format(header)}) == ([] if allowed else [refusal])


@pytest.mark.parametrize("folder", ["lang/syntax", "tests/unit"])
@pytest.mark.parametrize("header", ["a.h", "base/a.h", "../../lang/base/a.h"])
def test_an_include_names_its_folder(check, folder, header):
    files = {"lang/base/a.h": "", f"{folder}/a.h": "", f"{folder}/b.c": f'#include "{header}"'}
    assert check(files) == [f'{folder}/b.c:1: "{header}" is not a path from the root of the repository']


def test_a_user_of_the_library_sees_gk_h_and_its_own_headers(check):
    assert check({"cli/a.h": "", "cli/b.c": '#include "a.h"\n#include <gk.h>\n#include <stdio.h>'}) == []
    assert check({"compiler/ir/b.c": '#include "gk.h"'}) == [
        "compiler/ir/b.c:1: compiler/ir may not include gk.h, which belongs to runtime/include"
    ]


@pytest.mark.parametrize("header", ["cuda_runtime_api.h", "nvrtc.h"])
def test_only_the_cuda_backend_sees_the_toolkit(check, header):
    files = {f"runtime/{folder}/a.c": f"#include <{header}>" for folder in ("backend/cuda", "exec")}
    assert check(files) == [
        f"runtime/exec/a.c:1: runtime/exec may not include {header}, which belongs to CUDA"
    ]


def test_a_new_folder_needs_a_layer(check):
    assert check({"runtime/new/a.c": ""}) == [
        "runtime/new/a.c: runtime/new/ is not in the table of layers in scripts/check_layers.py"
    ]


def test_a_folder_holds_32_sources(check):
    assert check({f"tests/cli/{i}.py": "" for i in range(32)} | {"tests/cli/notes.txt": ""}) == []
    assert check({"tests/cli/more.gk": ""}) == ["tests/cli/ has 33 sources, and a folder may have 32"]
