"""`--emit cuda` shows the program first, and is a whole source file. test_nvrtc.c gives it to NVRTC."""

import ctypes
import shutil
import subprocess

import pytest

PROGRAM = "param n = 2..9\nout y = tanh(close) * n\n"


@pytest.fixture
def source(gkrun):
    return gkrun("-", "--emit", "cuda", stdin=PROGRAM).stdout


def test_the_program_is_on_the_first_screen_and_nowhere_else(source):
    first_screen = "\n".join(source.splitlines()[:70])
    for part in ("void gk_routine_0(", "= gk_tanh_f64(v", "GK_KERNEL(128, ", "case 0: gk_routine_0("):
        assert first_screen.count(part) == source.count(part) > 0


def test_it_compiles_as_c11_from_a_pipe(source, tmp_path):
    command = ["cc", "-std=c11", "-Werror", "-shared", "-fPIC", "-o", "kernel.so", "-x", "c", "-", "-lm"]
    subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
    assert hasattr(ctypes.CDLL(str(tmp_path / "kernel.so")), "gk_kernel")


def test_nvcc_compiles_it_from_another_folder(source, tmp_path):
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "kernel.cu").write_text(source)
    subprocess.run(["nvcc", "-w", "--fmad=false", "-ptx", "out/kernel.cu"], cwd=tmp_path, check=True)
    assert ".entry gk_kernel" in (tmp_path / "kernel.ptx").read_text()
