"""Whole runs of gkrun, by wall time: how well `auto` chooses, and how time and memory scale."""

import shutil
from collections.abc import Iterator

import numpy as np
from measure import CACHE, SCRATCH, WORKLOADS, Row, WrongAnswer, gkrun_figures, random_walk

CPU_PATIENCE = 2e9  # lane-bars past which `cpu` has no chance, and is not tried


def gkrun(lanes: tuple[int, int], bars: int, mode: str, cold: bool = False) -> tuple[float, float, str]:
    """Runs cross.gk with `lanes` fast and slow lengths. Gives wall seconds, peak bytes and the top lanes."""
    data, best = SCRATCH / f"{bars}.npy", SCRATCH / "best.csv"
    if not data.exists():
        np.save(data, random_walk(bars))
    if cold:
        shutil.rmtree(CACHE, ignore_errors=True)
    fast, slow = lanes
    grid = ["-p", f"fast=2..{fast + 1}", "-p", f"slow={fast + 2}..{fast + slow + 1}"]
    options = ["--mode", mode, "--bars-per-year", "252", "--top", "100", "--by", "sharpe", "-o", best]
    figures = gkrun_figures([WORKLOADS / "cross.gk", data, *grid, *options])
    return figures["wall"], figures["peak"], best.read_text()


def auto() -> Iterator[Row]:
    sizes = [
        ((1, 1), 2_000),
        ((32, 32), 10_000),
        ((32, 32), 100_000),
        ((100, 100), 100_000),
        ((256, 256), 100_000),
        ((1000, 1000), 10_000),
        ((1000, 1000), 100_000),
    ]
    for lanes, bars in sizes:
        count = lanes[0] * lanes[1]
        modes = ["cpu"] * (count * bars < CPU_PATIENCE) + ["interp"] * (count * bars < 2e10)
        others = {mode: gkrun(lanes, bars, mode) for mode in modes}
        for cache in ("cold", "warm"):
            chosen = gkrun(lanes, bars, "auto", cache == "cold")
            named = {**others, "jit": gkrun(lanes, bars, "jit", cache == "cold")}
            if any(run[2] != chosen[2] for run in named.values()):
                raise WrongAnswer(f"the modes disagree on {count} lanes x {bars} bars")
            best = min(named, key=lambda mode: named[mode][0])
            note = ", ".join(f"{mode} {run[0]:.3f} s" for mode, run in named.items())
            size = f"{count:,} lane{'s' * (count > 1)} x {bars:,} bars"
            yield Row(f"{size}, {cache}", "auto", chosen[0], best, named[best][0], note)


def cross_scaling() -> Iterator[Row]:
    gkrun((100, 100), 1_000, "jit")
    base = gkrun((1_000, 10_000), 1_000, "jit")[0]
    for name, lanes, bars in (
        ("100 M lanes x 1,000 bars", (10_000, 10_000), 1_000),
        ("10 M lanes x 10,000 bars", (1_000, 10_000), 10_000),
    ):
        seconds, peak, _ = gkrun(lanes, bars, "jit")
        yield Row(
            name, "jit", seconds, "10 M lanes x 1,000 bars", base, f"{peak / 2**20:.0f} MiB of host memory"
        )
