"""The benchmark's hand-written backtests, built for the host, give gk's answers."""

import ctypes
import importlib
import itertools
import subprocess

import numpy as np
import pytest
from conftest import GKRUN, ROOT

BARS = 4000
STRIDE = 73  # which takes 8 of a parameter's 512 values, the first and the last among them
# What strategies.cu needs of CUDA. A kernel runs one thread for each call, at the place that was last set.
HOST = """#include <math.h>
#define __global__
#define __device__
static struct { int x, y; } blockIdx, blockDim, threadIdx;
extern "C" void place(int x, int y, int threads, int thread)
{
    blockIdx = {x, y}, blockDim.x = threads, threadIdx.x = thread;
}
#include "bench/strategies.cu"
"""


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """bench/strategies.py, with its kernels on the host. Of a sweep's lanes, only those on the stride run."""
    path = tmp_path_factory.mktemp("strategies") / "strategies.so"
    command = ["c++", "-O1", "-ffp-contract=off", "-shared", "-fPIC", f"-I{ROOT}", "-xc++", "-", "-o", path]
    subprocess.run(command, input=HOST, text=True, check=True)
    library = ctypes.CDLL(path)

    def launch(name, grid, inputs, lanes):
        out, block = np.full((len(strategies.STORED), lanes), np.nan), strategies.BLOCK
        values = [*strategies.as_arguments(inputs), out]
        arguments = [x.ctypes if isinstance(x, np.ndarray) else int(x) for x in values]
        columns, rows, stride = (*grid, STRIDE) if len(grid) == 2 else (*grid, 1, 1)
        for x, thread in itertools.product(range(0, columns, stride), range(0, rows * block, stride)):
            library.place(x, thread // block, block, thread % block)
            getattr(library, name)(*arguments)
        return 0.0, out

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "bench")
        patch.setenv("GKRUN", str(GKRUN))
        strategies = importlib.import_module("strategies")
        patch.setattr(strategies, "launch", launch)
        yield strategies


@pytest.mark.parametrize("name", ["reversion", "breakout", "volatility", "bands", "futures", "cross"])
def test_a_sweep(bench, name):
    sweep = bench.SWEEPS[name]
    stored = sweep.run_kernel(BARS)[1].reshape(-1, bench.VALUES, bench.VALUES)[:, ::STRIDE, ::STRIDE]
    results = sweep.run_gk(BARS, "cpu", STRIDE).results
    assert results["trades"].median() >= 3
    bench.check(name, results, stored.reshape(len(stored), -1))


def test_a_sample_of_rules(bench):
    assert bench.sample_rules(200, "cpu")["kernel"] > 0


def test_rules_as_lines(bench):
    genes = bench.random_genes(100)
    stored = bench.run_rules_kernel(genes)[1]
    bench.run_rule_lines(genes, stored, "cpu")

    stored[bench.STORED.index("trades"), 99] += 1
    with pytest.raises(bench.WrongAnswer, match="1 of 100 lanes differ"):
        bench.run_rule_lines(genes, stored, "cpu")
