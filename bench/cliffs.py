"""Jobs whose cost could jump with their size, at a usual size and at ten times that, on one CPU thread.

Each runs in a process of its own, so that its peak memory is known.
"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from measure import LAUNCHER, SCRATCH, Array, Figures, Row, WrongAnswer, gkrun_figures, random_walk, same_bits
from strategies import median_run

SCALES = (1, 10)
OUT = SCRATCH / "out.npy"
IN_SHARDS = """import sys, time, gk, numpy
source, shards, out = sys.argv[1:]
more = {"shards": int(shards)} if int(shards) else {}
start = time.perf_counter()
result = gk.run(source, [1.5], top=5, by="x", mode="cpu", threads=1, progress=False, **more)
print(time.perf_counter() - start, flush=True)
numpy.save(out, result.results.to_numpy(float))"""


def gkrun(source: str, closes: Array, *options: object) -> Figures:
    """Leaves what the program computes in OUT."""
    program, data = SCRATCH / "cliff.gk", SCRATCH / "closes.npy"
    program.write_text(source)
    np.save(data, closes)
    arguments = [program, data, "-o", OUT, "--mode=cpu", "--threads=1", *options]
    return median_run(lambda: gkrun_figures(arguments), "wall")


def peak(size: float) -> str:
    return f"{size / 2**20:,.0f} MiB at the peak"


def against_pandas(call: str, closes: Array, baseline: Callable[[], "pd.Series[float]"]) -> Row:
    figures = gkrun(f"x = {call}", closes)
    start = time.perf_counter()
    wanted = baseline().to_numpy()
    seconds = time.perf_counter() - start
    same_bits(call, np.load(OUT), wanted)
    return Row(
        f"`{call}`, {len(closes):,} bars", "cpu", figures["wall"], "pandas", seconds, peak(figures["peak"])
    )


def long_median() -> Iterator[Row]:
    for scale in SCALES:
        closes, n = random_walk(100_000 * scale), 2000 * scale
        yield against_pandas(f"median(close, {n})", closes, pd.Series(closes).rolling(n).median)


def long_rank() -> Iterator[Row]:
    """1,024 is the longest loop that the compiler writes out."""
    for scale in SCALES:
        closes = random_walk(100_000 * scale)
        base, figures = (gkrun(f"x = rank(close, {n})", closes) for n in (1024, 1025))
        wanted = (pd.Series(closes).rolling(1026).rank("max") - 1) * 100 / 1025
        same_bits("rank", np.load(OUT), wanted.to_numpy())
        name = f"`rank(close, 1025)`, {len(closes):,} bars"
        yield Row(name, "cpu", figures["wall"], "a length of 1,024", base["wall"], peak(figures["peak"]))


def unfilled_window() -> Iterator[Row]:
    for n in (1_677_721, 16_777_216):
        base, figures = (gkrun(f"x = median(close, {length})", random_walk(3)) for length in (2, n))
        same_bits("median", np.load(OUT), np.full(3, np.nan))
        name = f"`median(close, {n})`, 3 bars"
        yield Row(name, "cpu", figures["wall"], "a length of 2", base["wall"], peak(figures["peak"]))


def in_shards(source: str, shards: int) -> tuple[float, float, Array]:
    """Gives the seconds of gk.run, the peak bytes of its process, and the best rows."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-c", IN_SHARDS, source, str(shards), str(OUT)]
    seconds, kibibytes = map(float, subprocess.check_output(command).split())
    return seconds, 1024 * kibibytes, np.load(OUT)


def many_shards() -> Iterator[Row]:
    for scale in SCALES:
        size, shards = 2000 * scale, 160 * scale
        source = f"param a = 1..{size}; param b = 1..2000; require a % 2000 < b; result x = a * close - b"
        (seconds, most, got), (base, _, wanted) = in_shards(source, shards), in_shards(source, 0)
        same_bits("shards", got, wanted)
        name = f"a grid of {size:,} x 2,000 with `require`, in {shards:,} shards"
        yield Row(name, "cpu", seconds, "one run", base, f"{peak(most)}, with Python")


def many_trades() -> Iterator[Row]:
    """Each size is the baseline of the next."""
    listed, closes, base = SCRATCH / "trades.npy", random_walk(20_001), 0.0
    for lanes in (100, 1_000, 10_000):
        source = f"param n = 1..{lanes}; if bar % 20 {{ long(1 / n) }} else {{ flat() }}"
        figures = gkrun(source, closes, "--bars-per-year=252", "--trades", listed)
        rows, counts = np.load(listed, mmap_mode="r")["row"], np.load(OUT)["trades"]
        if not np.array_equal(rows, np.repeat(np.arange(lanes), counts.astype(int))):
            raise WrongAnswer("the trades listed are not those that the results count")
        if base:
            name = f"{len(rows):,} trades to a .npy"
            yield Row(name, "cpu", figures["wall"], "a tenth as many", base, peak(figures["peak"]))
        base = figures["wall"]
    listed.unlink()
