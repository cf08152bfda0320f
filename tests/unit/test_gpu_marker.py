"""When a test that needs a GPU runs, is skipped or fails. A script stands in for gkrun."""

import os
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT

NO_DRIVER = "echo there is no NVIDIA driver on this machine >&2; exit 3"
BROKEN_JIT = 'case "$*" in *jit) echo NVRTC failed >&2; exit 3;; esac'
TESTS = """
import pytest
def test_in_each_mode(mode): pass
def test_that_lacks_a_library(gpu): pytest.skip("needs a library")
def test_on_the_cpu(): pass
"""


@pytest.mark.parametrize(
    ("script", "required", "summary"),
    [
        ("true", "0", "2 passed, 1 skipped, 2 deselected"),
        ("true", "1", "1 failed, 2 passed, 2 deselected"),
        (NO_DRIVER, "0", "3 skipped, 2 deselected"),
        (NO_DRIVER, "1", "2 deselected, 3 errors"),
        (BROKEN_JIT, "0", "2 deselected, 3 errors"),
    ],
    ids=["works", "works, required", "missing", "missing, required", "broken"],
)
def test_what_becomes_of_the_gpu_tests(tmp_path, script, required, summary):
    gkrun = tmp_path / "gkrun"
    gkrun.write_text(f"#!/bin/sh\n{script}\n")
    gkrun.chmod(0o755)
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path)
    (tmp_path / "test_it.py").write_text(TESTS)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "-o", "markers=gpu"],
        cwd=tmp_path,
        env=os.environ
        | {"GKRUN": str(gkrun), "GK_REQUIRE_GPU": required, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines()[-1].startswith(f"{summary} in "), done.stdout
