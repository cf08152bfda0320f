"""Whole runs of gkrun, by wall time: how well `auto` chooses, and how time and memory scale."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import ROOT, WORKLOADS, Row, random_walk

GKRUN = os.environ.get("GKRUN", str(ROOT / "build" / "gkrun"))
FOLDER = tempfile.TemporaryDirectory()
HERE = Path(FOLDER.name)
# A child's peak memory starts at its parent's, so gkrun is started by a small process.
LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
CPU_PATIENCE = 2e9  # lane-bars past which `cpu` has no chance, and is not tried


def gkrun(lanes: tuple[int, int], bars: int, mode: str, cold: bool = False) -> tuple[float, float, str]:
    """Runs cross.gk over so many fast and slow lengths. Gives wall seconds, peak bytes and the best lanes."""
    data, timings, cache = HERE / f"{bars}.npy", HERE / "timings.json", HERE / "cache"
    if not data.exists():
        np.save(data, random_walk(bars))
    if cold:
        shutil.rmtree(cache, ignore_errors=True)
    fast, slow = lanes
    command = [GKRUN, str(WORKLOADS / "cross.gk"), str(data), "--mode", mode, f"--timings={timings}"]
    command += ["-p", f"fast=2..{fast + 1}", "-p", f"slow={fast + 2}..{fast + slow + 1}"]
    command += ["--bars-per-year", "252", "--top", "100", "--by", "sharpe"]
    environment = {**os.environ, "GK_CACHE_DIR": str(cache)}
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *command],
        stdout=subprocess.PIPE,
        env=environment,
        text=True,
        check=True,
    )
    best, peak = done.stdout.rsplit(maxsplit=1)
    return json.loads(timings.read_text())["wall"], 1024.0 * int(peak), best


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
                raise SystemExit(f"the modes disagree on {count} lanes x {bars} bars")
            best = min(named, key=lambda mode: named[mode][0])
            note = ", ".join(f"{mode} {run[0]:.3f} s" for mode, run in named.items())
            size = f"{count:,} lane{'s' * (count > 1)} x {bars:,} bars"
            yield Row(f"{size}, {cache}", "auto", chosen[0], best, named[best][0], note)


def scaling() -> Iterator[Row]:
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
