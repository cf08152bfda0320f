"""What cmake/architectures.cmake chooses, with stand-ins for nvcc and nvidia-smi."""

import shutil
import subprocess

import pytest
from conftest import ROOT


def choose(folder, cards="", variable="", environment=""):
    for name, lines in {"nvcc": "sm_75 sm_80 sm_86 sm_89 sm_90 sm_120", "nvidia-smi": cards}.items():
        (folder / name).write_text(f"#!/bin/sh\nprintf '%s\\n' {lines}\n")
        (folder / name).chmod(0o755)
    command = [shutil.which("cmake"), "-DCUDAToolkit_NVCC_EXECUTABLE=nvcc"]
    command += [f"-DCMAKE_CUDA_ARCHITECTURES={variable}", "-P", ROOT / "cmake" / "architectures.cmake"]
    done = subprocess.run(
        command, env={"PATH": folder, "CUDAARCHS": environment}, capture_output=True, text=True
    )
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("given", "cubins"),
    [
        ({}, "90"),
        ({"cards": "12.0 8.6 8.6"}, "86;120"),
        ({"cards": "8.9", "variable": "native"}, "89"),
        ({"cards": "6.1"}, ""),
        ({"cards": "8.9", "environment": "75;90-real;120-virtual"}, "75;90"),
        ({"variable": "all-major", "environment": "86"}, "75;80;90;120"),
    ],
)
def test_the_choice(tmp_path, given, cubins):
    assert f"PTX for 75 and later, and as machine code for [{cubins}]" in choose(tmp_path, **given)


def test_a_name_that_is_no_architecture(tmp_path):
    assert "'turing' is not a CUDA architecture" in choose(tmp_path, environment="turing")
