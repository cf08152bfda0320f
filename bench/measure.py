"""Timing and checking, shared by the workloads. A time is the median of three runs after a warm-up."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gk
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Figures = Mapping[str, float]
ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ROOT / "bench" / "workloads"
GKRUN = Path(os.environ.get("GKRUN", ROOT / "build" / "gkrun"))
FOLDER = tempfile.TemporaryDirectory()
SCRATCH = Path(FOLDER.name)
CACHE = SCRATCH / "cache"  # of compiled kernels; run.py has gk use it, so that first compiles are cold
MODES = ("jit", "interp", "cpu", "auto")
RUNS = 3
# A child's peak memory starts at its parent's, so gkrun is started by a small process.
LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@dataclass
class Settings:
    """What the command line of run.py chose."""

    modes: Sequence[str] = MODES
    release: Path | None = None  # the gkrun of an earlier release


SETTINGS = Settings()


class Skipped(Exception):
    """A workload lacks something that it needs."""


class WrongAnswer(Exception):
    """gk and a baseline disagree, so their times mean nothing."""


@dataclass
class Row:
    """gk beside a baseline. Both times are for the same work."""

    workload: str
    mode: str
    seconds: float
    baseline: str
    baseline_seconds: float
    note: str = ""


def chosen(*modes: str) -> list[str]:
    return [mode for mode in modes if mode in SETTINGS.modes]


def release_name() -> str:
    return "release " + subprocess.check_output([str(SETTINGS.release), "--version"], text=True).split()[1]


def median_time(run: Callable[[], float]) -> float:
    run()
    return statistics.median(run() for _ in range(RUNS))


def wall_time(work: Callable[[], object]) -> float:
    def run() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return median_time(run)


def kernel_time(source: Any, data: object, **options: Any) -> tuple[float, gk.Result]:
    """Gives gk's kernel time, and the warm-up's result, whose figures include the cold compile."""
    first = gk.run(source, data, progress=False, **options)
    again = (gk.run(source, data, progress=False, **options) for _ in range(RUNS))
    return statistics.median(result.figures["kernel"] for result in again), first


def gkrun_figures(arguments: Sequence[object], gkrun: Path = GKRUN) -> Figures:
    """Runs gkrun, which has to be given `-o`, and gives its timings with two more figures.

    `started` is the wall time less `init`, which is CUDA's start and end. `peak` is the bytes of host memory.
    """
    timings = SCRATCH / "timings.json"
    command = [sys.executable, "-c", LAUNCHER, *map(str, [gkrun, *arguments]), f"--timings={timings}"]
    peak = 1024.0 * int(subprocess.check_output(command))
    seconds = json.loads(timings.read_text())
    return {**seconds, "started": seconds["wall"] - seconds["init"], "peak": peak}


def same_bits(what: str, got: Array, wanted: Array) -> None:
    same = (got == wanted) & (np.signbit(got) == np.signbit(wanted)) | np.isnan(got) & np.isnan(wanted)
    if got.shape != wanted.shape or not same.all():
        raise WrongAnswer(
            f"{what}: {np.count_nonzero(~same)} of {same.size} values differ from the baseline's"
        )


def nearly_all_close(what: str, got: Array, wanted: Array) -> None:
    """For a baseline that rounds its averages differently, and so flips a few comparisons."""
    share = np.mean(np.abs(got / wanted - 1) < 1e-8)
    if not share > 0.99:
        raise WrongAnswer(f"{what}: only {share:.1%} of the lanes agree with the baseline's")


def near_one(bars: int) -> Array:
    return np.random.default_rng(1).uniform(0.9, 1.1, bars).astype(np.float32)


def random_walk(bars: int) -> Array:
    return 100 * np.exp(np.cumsum(np.random.default_rng(1).normal(0, 0.001, bars)))


def candles(bars: int) -> dict[str, Array]:
    close = random_walk(bars)
    start = np.append(close[0], close[:-1])
    reach = 1 + np.abs(np.random.default_rng(2).normal(0, 0.0005, (2, bars)))
    high, low = np.maximum(start, close) * reach[0], np.minimum(start, close) / reach[1]
    return {"open": start, "high": high, "low": low, "close": close}


def sweep_grid() -> tuple[Array, Array]:
    fast, slow = np.meshgrid(np.arange(2, 258), np.arange(258, 1282), indexing="ij")
    return fast.ravel().astype(np.int32), slow.ravel().astype(np.int32)


def returns(close: Array) -> Array:
    return np.append(0, close[1:] / close[:-1] - 1)
