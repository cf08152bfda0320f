"""Whole strategies in the GPU modes, each beside a kernel of strategies.cu that was written for it.

The kernels' indicators are made here with pandas, and are not timed. Only `launch` needs CuPy.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, partial
from pathlib import Path

import gk
import numpy as np
import pandas as pd
from measure import (
    GKRUN,
    ROOT,
    RUNS,
    SCRATCH,
    SETTINGS,
    WORKLOADS,
    Array,
    Figures,
    Row,
    WrongAnswer,
    chosen,
    gkrun_figures,
    release_name,
)

FEE, BARS, RULE_BARS = 0.001, 20_000, 5_120
VALUES, BLOCK = 512, 128  # the values of each swept parameter, and the threads of a block
STORED = [
    "final_equity",
    "sharpe",
    "sortino",
    "max_drawdown",
    "trades",
    "win_rate",
    "profit_factor",
    "exposure",
]
BEST = ["--top", "100", "--by", "sharpe"]

# ---- Prices and indicators ---------------------------------------------------------------------------------


@cache
def prices(bars: int) -> pd.DataFrame:
    """The first bars of one random walk, on weekdays. It moves about 1% a day, and has gaps at the open."""
    rng = np.random.default_rng(1)
    close = 100 * np.exp(np.cumsum(rng.normal(0.0001, 0.01, BARS)))
    start = np.append(100, close[:-1]) * np.exp(rng.normal(0, 0.002, BARS))
    high = np.maximum(start, close) * np.exp(np.abs(rng.normal(0, 0.004, BARS)))
    low = np.minimum(start, close) * np.exp(-np.abs(rng.normal(0, 0.004, BARS)))
    days = pd.DatetimeIndex(np.busday_offset(np.datetime64("1950-01-02"), np.arange(BARS)))
    return pd.DataFrame({"open": start, "high": high, "low": low, "close": close}, days).iloc[:bars]


def lengths(first: int) -> range:
    return range(first, first + VALUES)


def smooth(x: pd.Series, n: int, weight: float) -> Array:
    """Starts as the mean of the first n numbers, and then moves `weight` of the way to each new one."""
    values = x.to_numpy(copy=True)
    start = np.argmax(~np.isnan(values)) + n - 1
    values[start] = values[start + 1 - n : start + 1].mean()
    values[:start] = np.nan
    return pd.Series(values).ewm(alpha=weight, adjust=False).mean().to_numpy()


def wilder(x: pd.Series, n: int) -> Array:
    return smooth(x, n, 1 / n)


def sma(x: pd.Series, n: int) -> Array:
    return x.rolling(n).mean().to_numpy()


def true_range(bars: pd.DataFrame) -> pd.Series:
    before = bars["close"].shift()
    return pd.Series(np.maximum(bars["high"], before) - np.minimum(bars["low"], before))


def adx(bars: pd.DataFrame, n: int) -> Array:
    """The true range would divide both directions alike, so it is left out."""
    up, down = bars["high"].diff(), -bars["low"].diff()
    moves = (x.where((x > 0) & (x > other), 0) for x, other in ((up, down), (down, up)))
    # Wilder starts from n - 1 moves, so bar 0 counts as a move of 0, and the first ratio is that of bar n.
    plus, minus = (wilder(move, n)[n:] for move in moves)
    return np.append([np.nan] * n, wilder(pd.Series(100 * abs(plus - minus) / (plus + minus)), n))


def reversion_inputs(bars: pd.DataFrame) -> list[Array]:
    close = bars["close"]
    up, down = wilder(close.diff().clip(lower=0), 2), wilder((-close.diff()).clip(lower=0), 2)
    above = np.array([close.to_numpy() > sma(close, n) for n in (5, *lengths(50))], np.uint8)
    return [100 * up / (up + down), above[1:] + 2 * above[0]]


def breakout_inputs(bars: pd.DataFrame) -> list[Array]:
    edges = [(bars["high"].rolling(n).max(), bars["low"].rolling(n).min()) for n in lengths(5)]
    return [wilder(true_range(bars), 20), np.array([np.column_stack(pair) for pair in edges])]


def volatility_inputs(bars: pd.DataFrame) -> list[Array]:
    close = bars["close"]
    deviation = (close / close.shift() - 1).rolling(40).std(ddof=0).to_numpy() * np.sqrt(252)
    new_week = np.diff(pd.DatetimeIndex(bars.index).day_of_week, prepend=0) < 0
    signs = np.sign([close.diff(n).to_numpy() for n in lengths(20)])
    return [deviation, np.where(new_week & ~np.isnan(signs + deviation), signs + 2, 0).astype(np.uint8)]


def bands_inputs(bars: pd.DataFrame) -> list[Array]:
    """Sums the distances from the last close, since pandas' rolling deviation drifts in its tenth digit."""
    close, weak_trend = bars["close"].to_numpy(), adx(bars, 14) < 25
    total, squares, pairs = np.zeros(len(bars)), np.zeros(len(bars)), []
    for n in range(1, lengths(10).stop):
        distance = bars["close"].shift(n - 1).to_numpy() - close
        total, squares = total + distance, squares + distance**2
        deviation = np.where(weak_trend, np.sqrt(squares / n - (total / n) ** 2), np.nan)
        pairs.append(np.column_stack([close + total / n, deviation]))
    return [np.array(pairs[-VALUES:])]


def fasts_and_slows(average: Callable[[int], Array]) -> list[Array]:
    return [np.array([average(n) for n in lengths(2)]), np.array([average(n) for n in lengths(514)]).T]


def futures_inputs(bars: pd.DataFrame) -> list[Array]:
    return fasts_and_slows(lambda n: smooth(bars["close"], n, 2 / (n + 1)))


def cross_inputs(bars: pd.DataFrame) -> list[Array]:
    return fasts_and_slows(lambda n: sma(bars["close"], n))


# ---- Running and checking ----------------------------------------------------------------------------------


def launch(
    name: str, grid: tuple[int, ...], inputs: Sequence[Array | int], lanes: int
) -> tuple[float, Array]:
    """Gives a kernel's time, and its results as [result][lane]."""
    import cupy as cp
    from on_gpu import device_time, kernels

    out, kernel = cp.full((len(STORED), lanes), np.nan), kernels("strategies.cu", False).get_function(name)
    arguments = (*(cp.asarray(x) if isinstance(x, np.ndarray) else x for x in as_arguments(inputs)), out)
    return device_time(lambda: kernel(grid, (BLOCK,), arguments)), out.get()


def as_arguments(inputs: Sequence[Array | int]) -> list[Array | np.int32]:
    return [np.int32(x) if isinstance(x, int) else np.ascontiguousarray(x) for x in inputs]


def check(what: str, results: pd.DataFrame, stored: Array) -> None:
    """The two sides round their indicators differently. A kernel's division by 0 stands for gk's NaN."""
    got, wanted = results[STORED].to_numpy(float).T, np.where(np.isinf(stored), np.nan, stored)
    if got.shape != wanted.shape:
        raise WrongAnswer(f"{what}: gk gives {len(results)} lanes, and the kernel {wanted.shape[1]}")
    wrong = ~np.isclose(got, wanted, rtol=1e-8, atol=1e-10, equal_nan=True).all(axis=0)
    if wrong.any():
        lane = int(wrong.argmax())
        ours, theirs = results.iloc[lane].to_dict(), dict(zip(STORED, wanted[:, lane].tolist(), strict=True))
        raise WrongAnswer(f"{what}: {wrong.sum()} of {wrong.size} lanes differ, such as {ours} from {theirs}")


def median_run(run: Callable[[], Figures], key: str) -> Figures:
    """Gives the figures of the run whose `key` is the median. A run of over a second is not repeated."""
    runs = [run()]
    if runs[0][key] <= 1:
        runs += [run() for _ in range(RUNS - 1)]
    return sorted(runs, key=lambda figures: figures[key])[len(runs) // 2]


def run_gkrun(arguments: Sequence[object], bars: int, gkrun: Path = GKRUN) -> tuple[Figures, pd.DataFrame]:
    """Runs a strategy in a process of its own. Gives the figures of `gkrun_figures`, and the results."""
    data, results = SCRATCH / "prices.bin", SCRATCH / "results.npy"
    prices(bars).to_numpy().tofile(data)
    options = [data, "--columns", "open,high,low,close", "--dtype", "f64", "-o", results]
    options += ["--fee", FEE, "--bars-per-year", 252]
    return gkrun_figures([*arguments, *options], gkrun), pd.DataFrame(np.load(results))


# ---- Sweeps of two parameters ------------------------------------------------------------------------------


@dataclass
class Sweep:
    """A program, whose kernel has the same name, and the grid that is written into that kernel."""

    path: Path
    axes: dict[str, tuple[str, str]]  # each parameter's first value and its step
    indicators: Callable[[pd.DataFrame], list[Array]]

    def params(self, stride: int = 1) -> dict[str, str]:
        """Every `stride`-th value of each parameter."""
        decimals = {name: map(Decimal, axis) for name, axis in self.axes.items()}
        return {n: f"{x}..{x + (VALUES - 1) * step}:{stride * step}" for n, (x, step) in decimals.items()}

    def run_kernel(self, bars: int) -> tuple[float, Array]:
        inputs = [prices(bars).to_numpy(), *self.indicators(prices(bars))]
        return launch(self.path.stem, (VALUES, VALUES // BLOCK), [*inputs, bars], VALUES**2)

    def run_gk(self, bars: int, mode: str, stride: int = 1) -> gk.Result:
        params = self.params(stride)
        return gk.run(self.path, prices(bars), params, mode=mode, fee=FEE, bars_per_year=252, progress=False)


EXAMPLES = ROOT / "examples"
AVERAGES = {"fast": ("2", "1"), "slow": ("514", "1")}
SWEEPS = {
    "reversion": Sweep(
        WORKLOADS / "reversion.gk", {"oversold": ("5", "0.05"), "trend": ("50", "1")}, reversion_inputs
    ),
    "breakout": Sweep(WORKLOADS / "breakout.gk", {"n": ("5", "1"), "atrs": ("1", "0.01")}, breakout_inputs),
    "volatility": Sweep(
        EXAMPLES / "volatility.gk", {"lookback": ("20", "1"), "risk": ("0.05", "0.0005")}, volatility_inputs
    ),
    "bands": Sweep(EXAMPLES / "bands.gk", {"n": ("10", "1"), "width": ("1", "0.005")}, bands_inputs),
    "futures": Sweep(EXAMPLES / "futures.gk", AVERAGES, futures_inputs),
    "cross": Sweep(WORKLOADS / "cross.gk", AVERAGES, cross_inputs),
}


def sweep_row(sweep: Sweep, mode: str, base: float, stored: Array) -> Row:
    check(f"{sweep.path.name} in {mode}", sweep.run_gk(BARS, mode).results, stored)
    figures = median_run(lambda: sweep.run_gk(BARS, mode).figures, "kernel")
    return Row(
        sweep.path.name, mode, figures["kernel"], "CUDA C", base, f"{figures['registers']:.0f} registers"
    )


def sweep_rows(name: str) -> Iterator[Row]:
    base, stored = SWEEPS[name].run_kernel(BARS)
    for mode in chosen("jit", "interp"):
        yield sweep_row(SWEEPS[name], mode, base, stored)


reversion, breakout = partial(sweep_rows, "reversion"), partial(sweep_rows, "breakout")
volatility, bands = partial(sweep_rows, "volatility"), partial(sweep_rows, "bands")
futures, cross = partial(sweep_rows, "futures"), partial(sweep_rows, "cross")

# ---- A search over rules -----------------------------------------------------------------------------------

RULES = WORKLOADS / "sampled" / "rules.gk"  # whose grid is too large to run without --sample
# The conditions of rules.gk, by kind. The one of a kind and a length n has the number 4 * (n - 2) + kind.
KINDS = ("close > sma(close, {})", "close < sma(close, {})", "close > close[{}]", "close < close[{}]")
RULE_LENGTHS = range(2, 258)
CONDITIONS = [kind.format(n) for n in RULE_LENGTHS for kind in KINDS]


@cache
def truths() -> Array:
    """Each condition on each bar, as [word][condition] with 32 bars to a word."""
    close = prices(RULE_BARS)["close"]
    levels = [level for n in RULE_LENGTHS for level in (sma(close, n), close.shift(n).to_numpy())]
    table = [compare(close.to_numpy(), level) for level in levels for compare in (np.greater, np.less)]
    return np.packbits(table, axis=1, bitorder="little").view("<u4").T


def random_genes(lanes: int) -> Array:
    """For each lane, the numbers of its four conditions and then its patience."""
    rng = np.random.default_rng(2)
    conditions = rng.integers(0, len(CONDITIONS), (lanes, 4), np.int32)
    return np.column_stack([conditions, rng.integers(2, 30, lanes, np.int32)])


def run_rules_kernel(genes: Array) -> tuple[float, Array]:
    blocks = -(-len(genes) // BLOCK)
    lanes = blocks * BLOCK
    bars, padded = prices(RULE_BARS).to_numpy(), np.resize(genes, (lanes, 5))
    inputs = bars, truths(), len(CONDITIONS), padded, lanes, RULE_BARS
    seconds, stored = launch("rules", (blocks,), inputs, lanes)
    return seconds, stored[:, : len(genes)]


def sample_rules(lanes: int, mode: str, *options: str, how: str = "--sample") -> Figures:
    """Runs some lanes of rules.gk, and checks each that it keeps by giving the kernel its parameters."""
    figures, results = run_gkrun([RULES, how, lanes, "--mode", mode, *options], RULE_BARS)
    numbers = [len(KINDS) * (results[f"n{i}"] - RULE_LENGTHS[0]) + results[f"kind{i}"] for i in range(1, 5)]
    genes = np.column_stack([*numbers, results["patience"]]).astype(np.int32)
    check(f"rules.gk in {mode}", results, run_rules_kernel(genes)[1])
    return figures


def run_rule_lines(genes: Array, stored: Array, mode: str, gkrun: Path = GKRUN) -> Figures:
    """Runs a population with a line for each lane of `genes`, and checks them all."""
    line = "if {} and {} and {} {{ long() }}; if {} or bars_held >= {} {{ flat() }}\n"
    lines = (
        line.format(*(CONDITIONS[i] for i in numbers), patience) for *numbers, patience in genes.tolist()
    )
    (SCRATCH / "rules.txt").write_text("".join(lines))
    figures, results = run_gkrun(["--programs", SCRATCH / "rules.txt", "--mode", mode], RULE_BARS, gkrun)
    check(f"the rules as lines, by {gkrun} in {mode}", results, stored)
    return figures


def kernel_share(figures: Figures) -> str:
    return f"{figures['kernel'] / figures['started']:.0%} of it in kernels"


def rules() -> Iterator[Row]:
    """The timed runs keep only their best lanes, so their first lanes are checked in a run of their own."""
    lanes = 4_194_304
    base, _ = run_rules_kernel(random_genes(lanes))
    sample_rules(65_536, "jit")
    sample_rules(lanes, "jit", *BEST)  # which fills the cache
    figures = median_run(lambda: sample_rules(lanes, "jit", *BEST), "started")
    note = f"gkrun's wall time less CUDA's start and end; {kernel_share(figures)}"
    yield Row(f"rules.gk, {lanes:,} lanes", "jit", figures["started"], "CUDA C", base, note)


def search() -> Iterator[Row]:
    """The kernel is timed on a part of the lanes, since its time is in proportion to them."""
    lanes, part = 67_108_864, 4_194_304
    base = run_rules_kernel(random_genes(part))[0] * lanes / part
    sample_rules(part, "jit", *BEST, how="--search")  # which fills the cache
    figures = median_run(lambda: sample_rules(lanes, "jit", *BEST, how="--search"), "started")
    note = f"{figures['peak'] / 2**20:.0f} MiB of host memory; {kernel_share(figures)} once CUDA has started"
    yield Row(f"rules.gk, a search of {lanes:,} lanes", "jit", figures["started"], "CUDA C", base, note)


def rule_lines() -> Iterator[Row]:
    """The baseline is the release if there is one, and otherwise the kernel that checks the answers."""
    genes, baseline = random_genes(100_000), "CUDA C"
    base, stored = run_rules_kernel(genes)
    figures = median_run(lambda: run_rule_lines(genes, stored, "interp"), "wall")
    if release := SETTINGS.release:
        base = median_run(lambda: run_rule_lines(genes, stored, "interp", release), "wall")["wall"]
        baseline = release_name()
    note = (
        f"{len(genes) / figures['wall']:,.0f} lines a second by gkrun's wall time, "
        f"and {len(genes) / figures['started']:,.0f} without CUDA's start and end"
    )
    yield Row(f"{len(genes):,} rules as lines", "interp", figures["wall"], baseline, base, note)


def rules_scaling() -> Iterator[Row]:
    sample_rules(1_000_000, "jit", *BEST)  # which fills the cache
    base, figures = (sample_rules(lanes, "jit", *BEST) for lanes in (10_000_000, 100_000_000))
    note = f"{figures['peak'] / 2**20:.0f} MiB of host memory; {kernel_share(figures)} once CUDA has started"
    name = f"rules.gk, 100 M lanes x {RULE_BARS:,} bars"
    yield Row(name, "jit", figures["wall"], f"10 M lanes x {RULE_BARS:,} bars", base["wall"], note)
