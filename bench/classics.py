"""Four kernels that are often written by hand, as the programs in examples/. Needs CuPy and nvcc."""

import ctypes
import itertools
import os
import subprocess
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np
from cupyx.scipy.ndimage import correlate1d
from measure import (
    ROOT,
    SCRATCH,
    Array,
    Row,
    WrongAnswer,
    chosen,
    kernel_time,
    median_time,
    same_bits,
    wall_time,
)
from on_gpu import device_time

EXAMPLES = ROOT / "examples"
# From 10 to 1,000, each about 10% more than the last.
PASSES = sorted({round(10 * 100 ** (i / 49)) for i in range(50)} | {90, 100})
SHOWN = (10, 90, 100, 1000)


def build(name: str, *command: str) -> str:
    made = str(SCRATCH / name)
    subprocess.run([*command, "-o", made], check=True, cwd=ROOT / "bench")
    return made


@cache
def plain_kernels() -> Any:
    loops = " ".join(f"LOOP({n})" for n in PASSES)
    architecture = f"-arch=sm_{cp.cuda.Device().compute_capability}"
    return cp.RawModule(
        path=build("classics.cubin", "nvcc", architecture, f"-DLOOPS={loops}", "-cubin", "classics.cu")
    )


def copy_time(values: Any) -> float:
    """Times a device-to-device copy by the host's clock, which is how gk times its kernels."""
    target = cp.empty_like(values)

    def copy() -> None:
        cp.cuda.runtime.memcpyAsync(target.data.ptr, values.data.ptr, values.nbytes, 3, 0)
        cp.cuda.runtime.streamSynchronize(0)

    return wall_time(copy)


def check_close(what: str, got: Any, wanted: Any, error: float) -> None:
    if not (worst := float(cp.abs(cp.asarray(got) - cp.asarray(wanted)).max())) <= error:
        raise WrongAnswer(f"{what} is off by up to {worst:.3g}")


def curve() -> Iterator[Row]:
    """The C program checks each mode against the CPU."""
    library = Path(os.environ["GK_LIBRARY"]).resolve()
    links = [f"-L{library.parent}", f"-l:{library.name}", "-Xlinker", f"-rpath={library.parent}"]
    program = build("curve", "nvcc", "-O2", "-I../runtime/include", "curve.c", *links)
    for count, mode in itertools.product((10_000_000, 2000), chosen("jit", "interp")):
        seconds, base = map(
            float, subprocess.check_output([program, EXAMPLES / "curve.gk", mode, str(count)]).split()
        )
        note = f"{base / seconds:.0%} of its bandwidth" if count > 2000 else ""
        yield Row(f"curve.gk, {count:,} values", mode, seconds, "device-to-device copy", base, note)


def loop() -> Iterator[Row]:
    """Measures every count in PASSES, but reports only a few of them and the worst."""
    count = 128_000_000
    values = cp.random.default_rng(1).random(count, cp.float32)
    wanted, rows = cp.empty_like(values), []
    for n in PASSES:
        kernel, arguments = plain_kernels().get_function(f"loop_{n}"), (values, np.int32(count), wanted)
        base = device_time(lambda k=kernel, a=arguments: k((count // 256,), (256,), a))  # type: ignore[misc]
        seconds, result = kernel_time(EXAMPLES / "loop.gk", {"close": values}, params={"N": n}, mode="jit")
        check_close(f"loop.gk with N = {n}", result.arrays["y"], wanted, 1e-4)
        rows.append(Row(f"loop.gk, N = {n}", "jit", seconds, "plain CUDA C", base))
    shown = [row for n, row in zip(PASSES, rows, strict=True) if n in SHOWN]
    worst = max(rows, key=lambda row: row.seconds / row.baseline_seconds)
    jump = max(b.seconds / a.seconds for a, b in itertools.pairwise(rows))
    worst.note = (
        f"the worst of {len(rows)} counts; the largest step from one to the next costs {jump - 1:.0%}"
    )
    yield from shown
    if all(row is not worst for row in shown):
        yield worst


def filters() -> Iterator[Row]:
    taps = cp.asarray([0.006, 0.019, 0.053, 0.101, 0.147, 0.174], "f4")
    taps = cp.concatenate([taps, taps[::-1]])
    for shape in [(150, 534, 534), (331, 127, 1021), (4099, 3001, 3)]:
        volume = cp.random.default_rng(1).random(shape, cp.float32)
        wanted, base = cp.empty_like(volume), copy_time(volume)
        for axis in (axis for axis in range(3) if shape[axis] > len(taps)):
            peer = device_time(lambda v=volume, a=axis, w=wanted: correlate1d(v, taps, a, w))  # type: ignore[misc]
            seconds, result = kernel_time(EXAMPLES / "filter.gk", volume, axis=axis, mode="jit")
            got = cp.moveaxis(cp.asarray(result.arrays["y"]), axis, 0)
            check_close(f"filter.gk along axis {axis}", got[6:-5], cp.moveaxis(wanted, axis, 0)[6:-5], 1e-6)
            name = f"filter.gk, axis {axis} of {' x '.join(map(str, shape))}"
            note = f"{base / seconds:.0%} of its bandwidth; CuPy's `correlate1d` takes {peer * 1e3:.3g} ms"
            yield Row(name, "jit", seconds, "device-to-device copy", base, note)


def first_primes(count: int) -> Array:
    is_prime = np.ones(15 * count, bool)
    for n in range(2, int(len(is_prime) ** 0.5) + 1):
        is_prime[n * n :: n] = False
    return np.flatnonzero(is_prime)[2 : 2 + count].astype("i4")


def sieve() -> Iterator[Row]:
    bins, prime = 64_000_000, first_primes(20_000)
    logp, offset = np.rint(np.log2(prime)).astype("i4"), np.random.default_rng(1).integers(prime, dtype="i4")
    blocked = ctypes.CDLL(
        build("sieve.so", "cc", "-O3", "-march=native", "-shared", "-fPIC", "sieve.c")
    ).sieve
    wanted = np.zeros(bins, "i4")

    def on_one_core() -> float:
        wanted[:], places = 0, offset.copy()
        start = time.perf_counter()
        blocked(prime.ctypes, logp.ctypes, places.ctypes, len(prime), bins, wanted.ctypes)
        return time.perf_counter() - start

    one_core, kernel, out = (
        median_time(on_one_core),
        plain_kernels().get_function("sieve"),
        cp.empty(bins, "i4"),
    )
    arguments = (*map(cp.asarray, (prime, logp, offset)), np.int32(len(prime)), np.int32(bins), out)
    atomic = device_time(lambda: kernel((-(-bins // 12288),), (512,), arguments))
    same_bits("the sieve's baselines", out.get(), wanted)
    for mode in chosen("jit", "interp"):
        data = {"p": prime, "logp": logp, "offset": offset}
        seconds, result = kernel_time(EXAMPLES / "sieve.gk", data, params={"N": bins}, mode=mode)
        same_bits(f"sieve.gk in {mode}", result.bins["h"].to_numpy(), wanted)
        yield Row(
            "sieve.gk",
            mode,
            seconds,
            "shared-memory atomic kernel",
            atomic,
            f"{one_core / seconds:.0f} times as fast as blocked C on one core ({one_core * 1e3:.0f} ms)",
        )
