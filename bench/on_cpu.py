"""The workloads in the cpu mode, beside Numba and vectorbt."""

import os
from collections.abc import Iterator

import gk
import numpy as np
from measure import WORKLOADS, Row, kernel_time, nearly_all_close, random_walk, returns, sweep_grid, wall_time


def sweep_on_cpu() -> Iterator[Row]:
    import numba
    from peers import sweep_lane

    lane = numba.njit(sweep_lane)

    def all_lanes(close, ret, fast, slow, out):  # type: ignore[no-untyped-def]
        for i in numba.prange(fast.size):
            out[i] = lane(close, ret, fast[i], slow[i])

    compiled, threads = numba.njit(all_lanes, parallel=True), len(os.sched_getaffinity(0))
    numba.set_num_threads(threads)
    close, (fast, slow), out = random_walk(100_000), (x[:16_384] for x in sweep_grid()), np.empty((16_384, 4))
    base = wall_time(lambda: compiled(close, returns(close), fast, slow, out))
    seconds, result = kernel_time(
        WORKLOADS / "sweep.gk", {"close": close}, params={"fast": range(2, 18)}, mode="cpu"
    )
    nearly_all_close("sweep.gk in cpu", result.results["wealth"].to_numpy(), out[:, 0])
    yield Row("sweep.gk, 16,384 lanes", "cpu", seconds, f"Numba, {threads} threads", base)


def cross_on_cpu() -> Iterator[Row]:
    """vectorbt goes all in at the signal bar's close, so gk is told to do the same."""
    import pandas as pd
    import vectorbt as vbt

    close = pd.Series(random_walk(5_000), pd.date_range("2000-01-01", periods=5_000), name="close")
    params = {"fast": range(2, 27), "slow": range(30, 70)}
    fast, slow = (x.ravel() for x in np.meshgrid(*params.values(), indexing="ij"))

    def theirs() -> pd.Series:
        f, s = vbt.MA.run(close, fast, short_name="f"), vbt.MA.run(close, slow, short_name="s")
        signals = {"entries": f.ma_crossed_above(s), "short_entries": f.ma_crossed_below(s)}
        return pd.Series(vbt.Portfolio.from_signals(close, **signals, init_cash=10_000).final_value())

    def ours() -> pd.Series:
        result = gk.run(
            WORKLOADS / "cross.gk", close, params, mode="cpu", threads=1, fill="close", progress=False
        )
        return result.results["final_equity"]

    nearly_all_close("cross.gk in cpu", ours().to_numpy(), theirs().to_numpy())
    yield Row(
        "cross.gk, 1,000 lanes, one core, wall time", "cpu", wall_time(ours), "vectorbt", wall_time(theirs)
    )
