"""The workloads in the GPU modes, beside hand-written CUDA, by kernel time. Needs CuPy."""

import subprocess
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import cupy as cp
import gk
import numpy as np
from measure import (
    ROOT,
    SCRATCH,
    WORKLOADS,
    Array,
    Row,
    WrongAnswer,
    chosen,
    kernel_time,
    median_time,
    near_one,
    nearly_all_close,
    random_walk,
    returns,
    same_bits,
    sweep_grid,
)

BARS, SWEEP_BARS = 10_000, 100_000


def device_time(work: Callable[[], object]) -> float:
    def run() -> float:
        start, stop = cp.cuda.Event(), cp.cuda.Event()
        start.record()
        work()
        stop.record()
        stop.synchronize()
        return float(cp.cuda.get_elapsed_time(start, stop)) / 1e3

    return median_time(run)


@cache
def kernels(source: str, fused: bool) -> Any:
    """Compiles a file of bench/ with nvcc, since CuPy's own compile would flush subnormal numbers to zero."""
    cubin, architecture = SCRATCH / f"{source}.{fused}.cubin", cp.cuda.Device().compute_capability
    options = [f"-arch=sm_{architecture}", f"-fmad={str(fused).lower()}", "-cubin", "-o", str(cubin)]
    subprocess.run(["nvcc", *options, str(ROOT / "bench" / source)], check=True)
    return cp.RawModule(path=str(cubin))


def baseline(
    name: str, lanes: int, inputs: list[Any], out: Array, fused: bool = False
) -> tuple[float, Array]:
    arguments: list[Any] = [
        cp.asarray(x) if isinstance(x, np.ndarray) else np.int32(x) for x in [*inputs, out]
    ]
    kernel = kernels("baselines.cu", fused).get_function(name)
    return device_time(lambda: kernel((-(-lanes // 128),), (128,), arguments)), arguments[-1].get()


def resources(result: gk.Result) -> str:
    return f"{result.figures['registers']:.0f} registers"


def chain() -> Iterator[Row]:
    lanes, close = 2_162_688, near_one(BARS)
    start = np.array([np.arange(1, lanes + 1) / lanes * k for k in (0.11, 0.22, 0.33, 0.44, 0.55)], "f4")
    base, wanted = baseline("chain_registers", lanes, [close, BARS, lanes, start], np.zeros(lanes, "f4"))
    for mode in chosen("jit", "interp"):
        seconds, result = kernel_time(WORKLOADS / "chain.gk", {"close": close}, mode=mode)
        same_bits(f"chain.gk in {mode}", result.results["buf1"].to_numpy(), wanted)
        yield Row("chain.gk", mode, seconds, "register kernel", base, resources(result))


def three() -> Iterator[Row]:
    close, grid = near_one(BARS), np.indices((5,) * 6 + (138,)).reshape(7, -1)
    lanes, start = grid.shape[1], np.float32((grid[6] + 1) / 138)
    inputs, out = [close, BARS, lanes, start], np.zeros(lanes, "f4")
    registers, _ = baseline("three_registers", lanes, inputs, out)
    shared, wanted = baseline("three_shared", lanes, [*inputs, np.uint8(grid[:6])], out)
    bases = {
        "jit": ("register kernel, one fixed program", registers),
        "interp": ("shared-memory kernel", shared),
    }
    for mode in chosen("jit", "interp"):
        seconds, result = kernel_time(WORKLOADS / "three.gk", {"close": close}, mode=mode)
        same_bits(f"three.gk in {mode}", result.results["buf1"].to_numpy(), wanted)
        yield Row("three.gk", mode, seconds, *bases[mode], f"{result.figures['compile']:.2f} s of compiling")


def check_against_cpu(what: str, result: gk.Result, data: object) -> None:
    sample = result.results.iloc[:: max(len(result.results) // 64, 1)]
    again = gk.run(result.program, data, lanes=sample[result.keys], mode="cpu", progress=False)
    same_bits(what, sample.to_numpy(), again.results.to_numpy())


def sweep() -> Iterator[Row]:
    close, (fast, slow) = random_walk(SWEEP_BARS), sweep_grid()
    data, inputs = {"close": close}, [close, returns(close), SWEEP_BARS, fast.size, fast, slow]
    base, wanted = baseline("sweep", fast.size, inputs, np.zeros((fast.size, 4)), fused=True)
    for mode in chosen("jit", "interp"):
        seconds, result = kernel_time(WORKLOADS / "sweep.gk", data, mode=mode)
        nearly_all_close(f"sweep.gk in {mode}", result.results["wealth"].to_numpy(), wanted[:, 0])
        check_against_cpu(f"sweep.gk in {mode}", result, data)
        yield Row("sweep.gk", mode, seconds, "CUDA C", base, resources(result))


def add() -> Iterator[Row]:
    """Two f32 columns in and an f64 series out are 16 bytes a bar, as is a copy of 8 bytes."""
    bars = 256_000_000
    a, b = (column.get() for column in cp.random.default_rng(1).random((2, bars), cp.float32))
    source, target = cp.random.default_rng(2).random(bars), cp.empty(bars)
    base = device_time(
        lambda: cp.cuda.runtime.memcpyAsync(target.data.ptr, source.data.ptr, source.nbytes, 3, 0)
    )
    data, wanted = gk.load({"a": a, "b": b}), np.add(a, b, dtype="f8")
    for mode in chosen("jit", "interp"):
        seconds, result = kernel_time(WORKLOADS / "add.gk", data, mode=mode)
        if not np.array_equal(result.series["buf3"].to_numpy(), wanted):
            raise WrongAnswer(f"add.gk in {mode} differs from NumPy")
        yield Row(
            "add.gk", mode, seconds, "device-to-device copy", base, f"{16 * bars / seconds / 1e9:.0f} GB/s"
        )


def population_text(code: Array, start: Array) -> list[str]:
    forms = (
        "buf{} = buf{} + buf{}",
        "buf{} = buf{} - buf{}",
        "buf{} = buf{} * buf{}",
        "buf{} = fmin(buf{}, buf{})",
        "buf{} = fmax(buf{}, buf{})",
    )
    statements = np.array([forms[op].format(*rest) for op, *rest in np.ndindex(5, 8, 8, 8)], object)
    bodies = statements[np.ravel_multi_index(tuple(np.moveaxis(code, 2, 0)), (5, 8, 8, 8))]
    head = "precision f32; " + "".join(f"var buf{s} = {{{s}}}; " for s in range(1, 8)) + "buf0 = close; "
    return [
        head.format(*first) + "; ".join(body) + "; result buf1"
        for first, body in zip(start.tolist(), bodies, strict=True)
    ]


def population() -> Iterator[Row]:
    lanes, close, rng = 270_336, near_one(BARS), np.random.default_rng(3)
    code = rng.integers((0, 1, 0, 0), (5, 8, 8, 8), (lanes, 24, 4)).astype(np.uint8)
    start = np.round(rng.uniform(0.1, 1, (lanes, 1)) * 0.11 * np.arange(8), 5)
    base, wanted = baseline(
        "branch_free", lanes, [close, BARS, lanes, np.float32(start), code], np.zeros(lanes, "f4")
    )
    lines = population_text(code, start)
    seconds, result = kernel_time(gk.compile(lines, population=True), {"close": close}, mode="interp")
    same_bits("the population", result.results["buf1"].to_numpy(), wanted)
    few, data = gk.compile(lines[:20_000], population=True), {"close": close[:4]}
    compiling = median_time(lambda: gk.run(few, data, mode="interp", threads=1).figures["compile"])
    note = f"{20_000 / compiling:,.0f} programs compiled a second on one core"
    yield Row("270,336 random programs", "interp", seconds, "branch-free kernel", base, note)
