"""sweep.gk as it would be written in Numba CUDA and in JAX."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from measure import (
    WORKLOADS,
    Array,
    Row,
    kernel_time,
    nearly_all_close,
    random_walk,
    returns,
    sweep_grid,
    wall_time,
)

FEE = 0.0002


def sweep_lane(close: Array, ret: Array, f: int, s: int) -> tuple[float, float, float, float]:
    a = b = held = total = squares = 0.0
    equity = peak = worst = 1.0
    for t in range(close.size):
        a += close[t] - (close[t - f] if t >= f else 0.0)
        b += close[t] - (close[t - s] if t >= s else 0.0)
        want = 0.0 if t < s - 1 else (1.0 if a * s > b * f else -1.0)
        r = held * ret[t] - FEE * abs(want - held)
        held = want
        equity *= 1 + r
        peak = max(peak, equity)
        if equity < worst * peak:
            worst = equity / peak
        total += r
        squares += r * r
    return equity, worst, total, squares


def beside(name: str, base: float, wealth: Array) -> Row:
    seconds, result = kernel_time(WORKLOADS / "sweep.gk", {"close": random_walk(100_000)}, mode="jit")
    nearly_all_close(f"sweep.gk beside {name}", result.results["wealth"].to_numpy(), wealth)
    return Row("sweep.gk", "jit", seconds, name, base)


def numba_cuda() -> Iterator[Row]:
    import cupy as cp

    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda names this alias, which NumPy has dropped
    from numba import cuda

    lane = cuda.jit(device=True)(sweep_lane)

    def all_lanes(close, ret, fast, slow, out):  # type: ignore[no-untyped-def]
        i = cuda.grid(1)
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = lane(close, ret, fast[i], slow[i])

    close, (fast, slow), kernel = random_walk(100_000), sweep_grid(), cuda.jit(all_lanes)
    arguments = [cp.asarray(x) for x in (close, returns(close), fast, slow, np.zeros((fast.size, 4)))]
    base = wall_time(lambda: (kernel[fast.size // 128, 128](*arguments), cuda.synchronize()))
    yield beside("Numba CUDA", base, arguments[-1].get()[:, 0])


def jax_scan() -> Iterator[Row]:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def all_lanes(close: Any, ret: Any, f: Any, s: Any) -> Any:
        def step(state: Any, t: Any) -> tuple[Any, None]:
            a, b, held, equity, peak, worst, total, squares = state
            a += close[t] - jnp.where(t >= f, close[t - f], 0)
            b += close[t] - jnp.where(t >= s, close[t - s], 0)
            want = jnp.where(t < s - 1, 0.0, jnp.where(a * s > b * f, 1.0, -1.0))
            r = held * ret[t] - FEE * abs(want - held)
            equity *= 1 + r
            peak = jnp.maximum(peak, equity)
            return (
                a,
                b,
                want,
                equity,
                peak,
                jnp.minimum(worst, equity / peak),
                total + r,
                squares + r * r,
            ), None

        zero, one = jnp.zeros(f.size), jnp.ones(f.size)
        end = jax.lax.scan(
            step, (zero, zero, zero, one, one, one, zero, zero), jnp.arange(close.size), unroll=8
        )[0]
        return jnp.stack([end[3], end[5], end[6], end[7]], 1)

    close, compiled = random_walk(100_000), jax.jit(all_lanes)
    arguments = [jnp.asarray(x) for x in (close, returns(close), *sweep_grid())]
    base = wall_time(lambda: compiled(*arguments).block_until_ready())
    yield beside("JAX scan", base, np.asarray(compiled(*arguments))[:, 0])
