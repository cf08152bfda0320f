"""The runs of the C test programs that need a GPU. They are cut into parts, so that all cores compile."""

import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

pytestmark = pytest.mark.usefixtures("gpu")

# name: (the written file, or None for the cases in the repository; test_cases' options; stride; parts)
RUNS = {
    "cases": (None, "-e interp -e jit -v 3", 1, 16),
    "random_jit": ("random", "-e jit -v 3", 7, 16),
    "random_interp": ("random", "-e interp", 1, 7),
    "populations_jit": ("populations", "-e jit -v 1", 3, 9),
    "populations_interp": ("populations", "-e interp", 1, 3),
    "arrays": ("arrays", "-e interp -e jit -v 3", 1, 6),
    "portfolios_interp": ("portfolios", "-e interp -v 3", 1, 3),
    "portfolios_jit": ("portfolios", "-e jit -v 2", 1, 13),
    "cases_symbols_interp": (None, "-m -e interp -v 2", 1, 2),
    "cases_symbols_jit": (None, "-m -e jit -v 2", 7, 3),
    "random_symbols_interp": ("random", "-m -e interp -v 4", 7, 2),
    "random_symbols_jit": ("random", "-m -e jit -v 2", 53, 4),
    "populations_symbols": ("populations", "-m -e interp -e jit -v 2", 16, 2),
}


def run(program, *args):
    """The fixture has found a GPU, so a program's skip is a failure too."""
    done = subprocess.run([BUILD / program, *map(str, args)], cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        pytest.fail(f"{(done.stdout + done.stderr)[-1500:]}\nexit status {done.returncode}", pytrace=False)


@pytest.mark.parametrize(("name", "part"), [(name, i) for name, row in RUNS.items() for i in range(row[3])])
def test_cases(name, part):
    file, options, stride, parts = RUNS[name]
    if file:
        subprocess.run([sys.executable, "-B", "tests/reference/write_cases.py", BUILD], cwd=ROOT, check=True)
    files = [BUILD / f"{file}.gk"] if file else []
    run("test_cases", *options.split(), "-s", stride * parts, "-f", stride * part, *files)


def test_streams():
    run("test_stream", "gpu")


def test_device_memory():
    run("test_device_memory")
