"""Fixtures and markers for all the Python tests.

These variables of the environment change what the tests use:

    GK_BUILD         the folder with the built binaries, in place of build/
    GK_DATA          the folder with real prices, in place of ../shared/data
    GK_REQUIRE_GPU   if 1, a test that needs a GPU fails where it would be skipped
"""

import functools
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GK_BUILD", ROOT / "build")).resolve()
DATA = Path(os.environ.get("GK_DATA", ROOT.parent / "shared" / "data")).resolve()
GKRUN = Path(os.environ.get("GKRUN", BUILD / "gkrun")).resolve()
os.environ.setdefault("GK_LIBRARY", str(BUILD / "libgk.so"))

# gk's errors for a machine without a GPU, as in support/need_gpu.c. Any other means that a mode is broken.
NO_GPU = ["there is no NVIDIA driver", "the driver sees no GPU", "built without the CUDA toolkit"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    for item in items:
        if "gpu" in item.fixturenames:
            item.add_marker("gpu")
        if "browser" in item.fixturenames:
            item.add_marker("slow")
        if item.get_closest_marker("slow") and config.pluginmanager.hasplugin("xdist"):
            item.add_marker(
                pytest.mark.xdist_group(item.path.stem)
            )  # one worker starts the browser or cluster
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item):
    """With GK_REQUIRE_GPU=1 no GPU test may be skipped, whether it lacks the GPU, a library or its data."""
    report = yield
    skipped = report.skipped and not hasattr(report, "wasxfail")
    if skipped and item.get_closest_marker("gpu") and os.environ.get("GK_REQUIRE_GPU") == "1":
        report.outcome, report.longrepr = "failed", f"GK_REQUIRE_GPU is 1. {report.longrepr[2]}"
    return report


class Gkrun:
    """Calling it runs gkrun in the test's own folder, and checks the exit status unless that is None."""

    def __init__(self, path: Path, folder: Path) -> None:
        self.path = path
        self.folder = folder

    def command(self, *args: object) -> list[str]:
        return [str(self.path), *map(str, args)]

    def __call__(
        self, *args: object, status: int | None = 0, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            self.command(*args),
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )
        assert status is None or done.returncode == status, done.stderr
        return done


@pytest.fixture
def gkrun(tmp_path: Path) -> Gkrun:
    if not GKRUN.is_file():
        pytest.fail(f"{GKRUN} does not exist: build it, or name the binary in GKRUN")
    return Gkrun(GKRUN, tmp_path)


@functools.cache
def gpu_error() -> str | None:
    """Runs a small program in both GPU modes, and returns the first error."""
    for mode in ("interp", "jit"):
        done = Gkrun(GKRUN, ROOT)(
            "-", "examples/prices.bin", "--mode", mode, stdin="result x = 1", status=None
        )
        if done.returncode:
            return f"the {mode} mode exits with {done.returncode}: {done.stderr.strip()}"
    return None


@pytest.fixture
def gpu(request: pytest.FixtureRequest) -> None:
    """Skips the test if there is no GPU, and fails it if a GPU mode is broken."""
    assert request.node.get_closest_marker("gpu"), "scripts/test-gpu finds a test only by its gpu marker"
    if error := gpu_error():
        (pytest.skip if any(words in error for words in NO_GPU) else pytest.fail)(error)


@pytest.fixture(params=["cpu", *(pytest.param(mode, marks=pytest.mark.gpu) for mode in ("interp", "jit"))])
def mode(request: pytest.FixtureRequest) -> str:
    """Runs the test once in each mode."""
    if request.param != "cpu":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """Real prices and reference answers, which are kept outside the repository."""
    if not DATA.is_dir():
        pytest.skip(f"needs the price files in {DATA}")
    return DATA
