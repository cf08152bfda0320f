"""Builds the wheel of the last commit, and uses it where there is nothing but Python. This takes minutes."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from conftest import BUILD, ROOT

pytestmark = pytest.mark.slow

# What the manylinux tag lets a wheel expect of the system, besides what Python itself needs.
SYSTEM_LIBRARIES = (
    "libz.so.1",
    "libstdc++.so.6",
    "libgcc_s.so.1",
    "libdl.so.2",
    "librt.so.1",
    "libpthread.so.0",
)

MAIN_JOB = """
import gk, sys
assert gk.__file__.startswith(sys.prefix), gk.__file__
best = gk.run("prog.gk", "prices.bin", top=1, by="wealth", progress=True).results
print(best.wealth[0])
print(gk.devices()["nvrtc"])
"""


def call(folder, *command):
    clean = {name: value for name, value in os.environ.items() if name not in ("GK_LIBRARY", "PYTHONPATH")}
    clean.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count()))
    done = subprocess.run(list(map(str, command)), cwd=folder, env=clean, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """GK_WHEEL names one that is built already."""
    if "GK_WHEEL" in os.environ:
        return Path(os.environ["GK_WHEEL"]).resolve()
    if not (ROOT / ".git").exists() or not (BUILD / "kernels" / "interp.o").exists():
        pytest.skip("needs a git repository and the CUDA toolkit")
    folder = tmp_path_factory.mktemp("checkout")
    call(folder, "git", "clone", "--quiet", ROOT, ".")
    call(folder, "scripts/wheel")
    (built,) = folder.glob("dist/*")
    return built


def files_of_python():
    """The interpreter, its standard library, and the shared libraries that those load."""
    python, standard = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    loaded = re.findall(r"(/\S+) \(0x", call(ROOT, "ldd", python, *standard.glob("lib-dynload/*.so")))
    system = next(Path(path).parent for path in loaded if Path(path).name == "libc.so.6")
    return {python, standard, *map(Path, loaded), *(system / name for name in SYSTEM_LIBRARIES)}


@pytest.fixture(scope="module")
def home(wheel, tmp_path_factory):
    """A user's folder, with an empty environment and the wheels that they have downloaded."""
    folder = tmp_path_factory.mktemp("home")
    call(folder, Path(sys.executable).resolve(), "-m", "venv", "env")
    call(folder, "env/bin/pip", "download", "--dest", "wheels", f"{wheel}[jit,report]")
    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    return folder


@pytest.fixture(scope="module")
def bare(home):
    """Installs gk, and runs commands, in a root that has only Python and that folder, and no network."""
    sandbox = ["bwrap", "--unshare-net", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--clearenv"]
    sandbox += [word for path in files_of_python() for word in ("--ro-bind", path, path)]
    sandbox += ["--bind", home, home, "--setenv", "HOME", home, "--setenv", "PATH", home / "env" / "bin"]

    def run(*command):
        return call(home, *sandbox, *command)

    run("pip", "install", "--no-compile", "--no-index", "--find-links", "wheels", "gk[jit,report]")
    return run


def test_it_is_a_manylinux_wheel_with_nothing_copied_in(wheel):
    assert int(re.search(r"-py3-none-manylinux_2_(\d+)_", wheel.name)[1]) <= 34
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"gk/libgk.so.0", "gk/gk.h", "gk/py.typed", "gk/report.html"} <= set(names)
    assert all(name.startswith(("gk/", "gk-")) for name in names)


def test_it_has_the_licence_of_each_library_inside_it(wheel):
    linked = re.findall(
        r"^\w+:FILEPATH=\S*/(lib\w+\.a)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE
    )
    of_cuda = (
        "libcu",
        "libnv",
        "libnpp",
        "librt",
    )  # CMake lists all that it finds; gk takes only the runtime
    linked = {name for name in linked if not name.startswith(of_cuda)} | {"libcudart_static.a"}
    with zipfile.ZipFile(wheel) as archive:
        licences = zipfile.Path(archive, f"gk-{wheel.name.split('-')[1]}.dist-info/licenses/")
        texts = dict(
            re.findall(r"`(lib\w+\.a)` \|.*\]\((.*)\)", (licences / "licenses/README.md").read_text())
        )
        assert set(texts) == linked
        for name in ("LICENSE", *(f"licenses/{text}" for text in texts.values())):
            assert (licences / name).read_bytes() == (ROOT / name).read_bytes()


def test_the_root_has_no_tools(bare):
    look = "import glob; print([glob.glob(p) for p in ('/usr/bin/*cc', '/usr/include', '/usr/local/cuda*')])"
    assert bare("python", "-c", look) == "[[], [], []]\n"


def test_the_readme_example(bare):
    printed = bare("gkrun", "buffers.gk", "prices.bin", "--top", 1, "--by", "buf2")
    assert printed == "n,buf2\n18.79,371.0698776245117\n"


def test_the_command_and_python_find_nvidias_wheel_of_nvrtc(bare, home):
    facts = {row["name"]: row["text"] for row in json.loads(bare("gkrun", "--devices", "--format", "json"))}
    assert "compute capability 7.5 or later" in facts["built for"] and facts["cpu"] == "ready"
    wealth, from_python = bare("python", "-c", MAIN_JOB).splitlines()
    assert wealth == "7.684470670125588"
    for found in (facts["nvrtc"], from_python):
        assert f"in {home}/env/" in found and "/site-packages/" in found


def test_a_report(bare, home):
    (home / "daily.csv").write_text(bare("python", "make_daily.py"))
    bare("gk-report", "breakout.gk", "daily.csv", "--fee", 0.001, "-o", "report.html")
    assert "deflated" in (home / "report.html").read_text().lower()


def test_a_c_program_links_to_it(bare, home):
    (package,) = home.glob("env/lib/*/site-packages/gk")
    call(
        home, "cc", "embed.c", f"-I{package}", f"-L{package}", f"-Wl,-rpath,{package}", "-lgk", "-o", "embed"
    )
    assert bare("./embed").count("total_return=") == 3
