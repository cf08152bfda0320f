"""The workloads in the cpu mode, beside Numba, vectorbt and an earlier release."""

import os
import statistics
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import gk
import numpy as np
from measure import (
    GKRUN,
    SETTINGS,
    WORKLOADS,
    Figures,
    Row,
    Skipped,
    candles,
    chosen,
    kernel_time,
    nearly_all_close,
    random_walk,
    release_name,
    returns,
    same_bits,
    sweep_grid,
    wall_time,
)
from strategies import BARS, RULE_BARS, RULES, SWEEPS, median_run, run_gkrun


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


def symbols() -> Iterator[Row]:
    """256 symbols of different lengths with one lane each, beside the longest of them with 256 lanes."""
    longest = candles(5_000)
    many = {f"s{i}": {name: x[: 5_000 - 5 * i].copy() for name, x in longest.items()} for i in range(256)}

    def run(data: object, slow: int | range, mode: str) -> tuple[float, gk.Result]:
        params: dict[str, int | range] = {"fast": 10, "slow": slow}
        once = partial(gk.run, WORKLOADS / "cross.gk", mode=mode, bars_per_year=252, progress=False)
        runs = [once(data, params) for _ in range(16)]
        phases = ("compile", "upload", "kernel", "download")
        return statistics.median(sum(r.figures[phase] for phase in phases) for r in runs[1:]), runs[0]

    for mode in chosen("cpu", "interp", "jit"):
        try:
            (seconds, together), (base, _) = run(many, 30, mode), run(longest, range(30, 286), mode)
        except gk.MachineError:
            continue
        alone = [run(many[f"s{i}"], 30, "cpu")[1].results["sharpe"][0] for i in (0, 100, 255)]
        same_bits(f"symbols in {mode}", together.results["sharpe"].to_numpy()[[0, 100, 255]], np.array(alone))
        yield Row("cross.gk, 256 symbols x 1 lane", mode, seconds, "1 symbol x 256 lanes", base)


def beside_release(workload: str, arguments: Sequence[object], bars: int, threads: int) -> Iterator[Row]:
    """Both times are gkrun's wall times, and the two have to give the same bits in every result."""
    if not SETTINGS.release:
        raise Skipped("it needs --release")
    results = {}

    def run(gkrun: Path) -> Figures:
        figures, results[gkrun] = run_gkrun([*arguments, "--mode", "cpu", "--threads", threads], bars, gkrun)
        return figures

    seconds, base = (median_run(partial(run, gkrun), "wall")["wall"] for gkrun in (GKRUN, SETTINGS.release))
    same_bits(workload, results[GKRUN].to_numpy(float), results[SETTINGS.release].to_numpy(float))
    yield Row(workload, "cpu", seconds, release_name(), base, f"{threads} thread{'s' * (threads > 1)}")


def sweep_beside_release(name: str) -> Iterator[Row]:
    grid = [
        word
        for param, values in SWEEPS[name].params(stride=8).items()
        for word in ("-p", f"{param}={values}")
    ]
    threads = len(os.sched_getaffinity(0))
    return beside_release(f"{name}.gk, 4,096 lanes", [SWEEPS[name].path, *grid], BARS, threads)


def reversion_on_cpu() -> Iterator[Row]:
    return sweep_beside_release("reversion")


def breakout_on_cpu() -> Iterator[Row]:
    return sweep_beside_release("breakout")


def rules_on_cpu() -> Iterator[Row]:
    return beside_release("rules.gk, 32,768 lanes", [RULES, "--sample", 32_768], RULE_BARS, 1)
