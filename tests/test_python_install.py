"""Installs the package as a user would. This builds the library twice, and downloads its dependencies."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from conftest import ROOT

MAIN_JOB = """
import gk, sys
assert gk.__file__.startswith(sys.prefix), gk.__file__
best = gk.run("prog.gk", "prices.bin", top=1, by="wealth", progress=True).results
print(best.wealth[0])
"""


def call(folder, *command):
    clean = {name: value for name, value in os.environ.items() if name not in ("GK_LIBRARY", "PYTHONPATH")}
    clean.setdefault("SKBUILD_CMAKE_DEFINE", "GK_CUDA=OFF")
    done = subprocess.run(list(map(str, command)), cwd=folder, env=clean, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A clone of the last commit."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git repository")
    folder = tmp_path_factory.mktemp("checkout")
    call(folder, "git", "clone", "--quiet", ROOT, ".")
    return folder


@pytest.fixture
def scripts(tmp_path):
    call(tmp_path, sys.executable, "-m", "venv", "env")
    return tmp_path / "env" / "bin"


def check_main_job(scripts, folder):
    for name in ("prog.gk", "prices.bin"):
        shutil.copy(ROOT / "examples" / name, folder)
    printed = call(folder, scripts / "gkrun", "prog.gk", "prices.bin", "--top", 1, "--by", "wealth")
    assert printed == "fast,slow,wealth,switches\n5,50,7.684470670125588,72\n"
    assert call(folder, scripts / "python", "-c", MAIN_JOB) == "7.684470670125588\n"
    assert call(folder, scripts / "gk-report", "--help").startswith("usage: gk-report")


def test_from_a_wheel(checkout, scripts, tmp_path):
    call(tmp_path, scripts / "pip", "wheel", "--no-deps", checkout)
    (wheel,) = tmp_path.glob("gk-*-py3-none-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"gk/libgk.so", "gk/py.typed", "gk/report.html"} <= set(names)
    assert all(name.startswith(("gk/", "gk-")) for name in names)
    call(tmp_path, scripts / "pip", "install", "--no-compile", wheel)
    check_main_job(scripts, tmp_path)


def test_from_a_git_url(checkout, scripts, tmp_path):
    call(tmp_path, scripts / "pip", "install", "--no-compile", f"git+{checkout.as_uri()}")
    check_main_job(scripts, tmp_path)
