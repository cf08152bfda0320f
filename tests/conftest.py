"""Fixtures for the tests that drive the gkrun binary."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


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
    path = Path(os.environ.get("GKRUN", ROOT / "build" / "gkrun")).resolve()
    if not path.is_file():
        pytest.fail(f"{path} does not exist: build it, or name the binary in GKRUN")
    return Gkrun(path, tmp_path)


@pytest.fixture
def gpu(gkrun: Gkrun) -> None:
    """Skips the test unless both GPU modes run here."""
    for mode in ("interp", "jit"):
        done = gkrun("-", ROOT / "examples" / "prices.bin", "--mode", mode, stdin="result x = 1", status=None)
        if done.returncode == 3:
            pytest.skip(f"needs a GPU: {done.stderr.strip()}")
        assert done.returncode == 0, done.stderr


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """Real prices and reference answers, which are kept outside the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the price files in ../shared/data")
    return folder
