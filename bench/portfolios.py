"""A rotation over many symbols with one account, against a hand-written kernel and against vectorbt; and six
formula alphas against KunQuant."""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import gk
import numpy as np
import pandas as pd
from measure import WORKLOADS, Array, Row, WrongAnswer, chosen, kernel_time, median_time

ROTATION, ALPHAS = WORKLOADS / "rotation.gk", WORKLOADS / "alphas.gk"
FEW_LANES = {"lookback": "20..160:20", "n": "5..25:5"}
FEE, SYMBOLS, BARS, VALUES = 0.001, 512, 2520, 64
KEPT = ["final_equity", "sharpe", "max_drawdown"]
OPTIONS: dict[str, Any] = {"portfolio": True, "fee": FEE, "bars_per_year": 252, "metrics": KEPT}


@functools.cache
def panel(symbols: int, bars: int) -> tuple[Array, Array, gk.Data]:
    """Random walks, as opens and closes of [bar][symbol], and loaded for gk."""
    rng = np.random.default_rng(1)
    close = 100 * np.exp(np.cumsum(rng.normal(0.0002, 0.015, (bars, symbols)), axis=0))
    start = np.vstack([close[:1], close[:-1]]) * np.exp(rng.normal(0, 0.003, (bars, symbols)))
    return start, close, load({"open": start, "close": close})


def load(columns: dict[str, Array]) -> gk.Data:
    bars, symbols = columns["close"].shape
    days = pd.bdate_range("1990-01-01", periods=bars)
    return gk.load(
        {f"s{i}": pd.DataFrame({name: c[:, i] for name, c in columns.items()}, days) for i in range(symbols)}
    )


def cpu_time(run: Callable[[], object]) -> float:
    before = time.process_time()
    run()
    return time.process_time() - before


def check(what: str, got: Array, wanted: Array) -> None:
    if not np.allclose(got, wanted, rtol=1e-8, atol=0):
        raise WrongAnswer(f"{what}: gk is off by up to {np.abs(got / wanted - 1).max():.1e}")


def run_kernels(start: Array, close: Array, every: int) -> tuple[float, Array]:
    import cupy as cp
    from on_gpu import device_time, kernels

    module, bars = kernels("portfolios.cu", False), np.int32(BARS)
    opens, closes = cp.asarray(start), cp.asarray(close)
    rank, out = cp.empty((VALUES, BARS, SYMBOLS), np.int16), cp.empty((len(KEPT), VALUES**2))

    def both() -> None:
        module.get_function("ranks")((BARS, VALUES), (SYMBOLS,), (closes, bars, rank))
        module.get_function("rotation")(
            (VALUES**2 // 4,), (128,), (opens, closes, rank, bars, np.int32(every), out)
        )

    return device_time(both), out.get()


def rotation() -> Iterator[Row]:
    start, close, data = panel(SYMBOLS, BARS)
    for every in (1, 21):
        base, stored = run_kernels(start, close, every)
        seconds, result = kernel_time(ROTATION, data, params={"every": every}, mode="jit", **OPTIONS)
        name = f"rotation.gk, trading every {'bar' if every == 1 else f'{every} bars'}"
        check(name, result.results[KEPT].to_numpy().T, stored)
        yield Row(name, "jit", seconds, "CUDA C", base, f"{result.figures['registers']:.0f} registers")


def rotation_on_cpu() -> Iterator[Row]:
    """vectorbt runs one of the 40 lanes, and its time is multiplied. It is given the weights."""
    import vectorbt as vbt

    start, close, data = panel(500, 1259)
    momentum = pd.DataFrame(close).pct_change(20, fill_method=None)
    weights = (momentum.rank(axis=1, ascending=False) <= 5) / 5 / (1 + FEE)
    weights[np.arange(len(weights)) % 21 != 0] = np.nan

    def by_vectorbt() -> float:
        sizes, settings = (
            weights.shift().to_numpy(),
            {"cash_sharing": True, "call_seq": "auto", "init_cash": 10000},
        )
        # It cannot borrow, so it holds half of the equity, and so does gk when they are compared.
        orders = vbt.Portfolio.from_orders(
            close, sizes / 2, "targetpercent", price=start, val_price=start, fees=FEE, **settings
        )
        return float(orders.final_value())

    halved = ROTATION.read_text().replace("/ n)", "/ n / 2)")
    alone = gk.run(halved, data, {"lookback": 20, "n": 5}, mode="cpu", progress=False, **OPTIONS)
    check("rotation.gk on the CPU", alone.results["final_equity"].to_numpy(), np.array([by_vectorbt()]))

    def by_gk() -> gk.Result:
        return gk.run(ROTATION, data, FEW_LANES, mode="cpu", threads=1, progress=False, **OPTIONS)

    seconds, base = (median_time(functools.partial(cpu_time, run)) for run in (by_gk, by_vectorbt))
    note = f"{40 * close.size / seconds / 1e6:.0f} M symbol-bars a second"
    yield Row(
        "rotation.gk, 40 lanes x 500 symbols x 1,259 bars, one core",
        "cpu",
        seconds,
        "vectorbt",
        40 * base,
        note,
    )


def by_kunquant(columns: dict[str, Array]) -> Callable[[], dict[str, Array]]:
    """Compiles KunQuant's own definitions of the six alphas, in f64. Its columns are [bar][symbol]."""
    from KunQuant.Driver import KunCompilerConfig
    from KunQuant.jit import cfake
    from KunQuant.Op import Builder, Input, Output
    from KunQuant.predefined import Alpha101
    from KunQuant.runner import KunRunner
    from KunQuant.Stage import Function

    with (builder := Builder()):
        inputs = {name: Input(name) for name in columns}
        data = Alpha101.AllData(**inputs, vwap=inputs["close"])
        for name in gk.compile(ALPHAS).outs:
            Output(getattr(Alpha101, name)(data), name)
    config = KunCompilerConfig(
        dtype="double", input_layout="TS", output_layout="TS", options={"no_fast_stat": "no_warn"}
    )
    library = cfake.compileit([("six", Function(builder.ops), config)], "six", cfake.CppCompilerConfig())
    executor, bars = KunRunner.createSingleThreadExecutor(), len(columns["close"])
    return lambda: dict(KunRunner.runGraph(executor, library.getModule("six"), columns, 0, bars))


def alphas_on_cpu() -> Iterator[Row]:
    start, close, _ = panel(504, 1259)
    high, low = np.maximum(start, close) * 1.004, np.minimum(start, close) * 0.997
    volume = np.random.default_rng(2).lognormal(14, 0.5, close.shape)
    columns = {"open": start, "high": high, "low": low, "close": close, "volume": volume}
    theirs, data = by_kunquant(columns), load(columns)

    def by_gk() -> gk.Result:
        return gk.run(ALPHAS, data, mode="cpu", threads=1, series=True, portfolio=True, progress=False)

    got = by_gk().arrays
    for name, wanted in theirs().items():
        # KunQuant leaves out alpha 1's -0.5, and gives 0 or rounding noise where a correlation has no value.
        own = got[name][30:] + 0.5 * (name == "alpha001")
        if np.isnan(own).mean() > 0.05 or np.nanmax(np.abs(own - wanted[30:])) > 1e-4:
            raise WrongAnswer(f"{name}: gk and KunQuant differ by {np.nanmax(np.abs(own - wanted[30:])):.1e}")
    seconds, base = (median_time(functools.partial(cpu_time, run)) for run in (by_gk, theirs))
    yield Row("alphas.gk, 504 symbols x 1,259 bars, one core", "cpu", seconds, "KunQuant, f64", base)


def rotation_scaling() -> Iterator[Row]:
    """On the CPU, it runs 40 of the lanes."""
    for mode in chosen("cpu", "jit"):
        params = FEW_LANES if mode == "cpu" else {}
        options = OPTIONS | {"params": params, "mode": mode}
        try:
            base = kernel_time(ROTATION, panel(SYMBOLS, 504)[2], **options)[0]
        except gk.MachineError:
            continue
        for symbols, bars in (10 * SYMBOLS, 504), (SYMBOLS, 5040):
            seconds = kernel_time(ROTATION, panel(symbols, bars)[2], **options)[0]
            yield Row(
                f"rotation.gk, {symbols:,} symbols x {bars:,} bars",
                mode,
                seconds,
                f"{SYMBOLS} symbols x 504 bars",
                base,
            )
