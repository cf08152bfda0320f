"""Programs, prices and comparisons shared by the tests of the Python package."""

import os
import subprocess
import sys
from pathlib import Path

import gk
import numpy as np
import pandas as pd
from conftest import ROOT

CROSS = (ROOT / "bench" / "workloads" / "cross.gk").read_text()
GRID = {"fast": range(2, 9), "slow": [5, 12, 20, 30]}  # 24 lanes meet the requirement

# A program for tests to interrupt: it takes hours on any processor, and little memory.
ENDLESS = "param a = 1..1e6; param b = 1..1e5; var s = 0; s = sin(s * a + close * b); result s"


def prices(bars: int = 400, seed: int = 1) -> pd.DataFrame:
    """A random walk as yfinance's `history` gives it. Its zone has summer time."""
    random = np.random.default_rng(seed)
    close = 100 * np.exp(random.normal(0, 0.02, bars).cumsum())
    opens = np.r_[100, close[:-1]] * np.exp(random.normal(0, 0.004, bars))
    return pd.DataFrame(
        {
            "Open": opens,
            "High": np.maximum(opens, close) * 1.01,
            "Low": np.minimum(opens, close) * 0.99,
            "Close": close,
            "Volume": random.integers(1, 10**12, bars),
        },
        pd.date_range("2021-01-04 09:30", periods=bars, freq="D", tz="America/New_York", name="Date"),
    )


def assert_same_bits(got: pd.DataFrame, want: pd.DataFrame) -> None:
    pd.testing.assert_frame_equal(got, want, check_exact=True, check_freq=False)
    a, b = (frame.select_dtypes("floating").fillna(0).to_numpy() for frame in (got, want))
    assert (np.signbit(a) == np.signbit(b)).all()


def assert_same_run(got: gk.Result, want: gk.Result, *frames: str) -> None:
    for name in ("results", *frames):
        assert_same_bits(getattr(got, name), getattr(want, name))


def start_python(script: str, *args: object, folder: Path | None = None) -> subprocess.Popen[str]:
    """Runs a script that can import gk and this module."""
    paths = [str(Path(gk.__file__).parent.parent), str(ROOT / "tests"), str(ROOT / "tests" / "support")]
    return subprocess.Popen(
        [sys.executable, "-u", "-c", script, *map(str, args)],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def run_python(script: str, *args: object) -> str:
    process = start_python(script, *args)
    out, err = process.communicate(timeout=600)
    assert process.returncode == 0, err
    return out
