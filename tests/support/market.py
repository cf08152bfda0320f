"""Prices to test on, and a way to run a program over them and compare what comes back."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli_support import frame
from conftest import Gkrun

PRICES = ["open", "high", "low", "close"]
OHLC = {"open": "first", "high": "max", "low": "min", "close": "last"}  # for pandas to resample bars


def random_bars(count: int, seed: int, swing: float = 0.02) -> pd.DataFrame:
    """Daily bars with gaps. Prices are multiples of 1/4, so that ties happen and f32 holds them exactly."""
    rng = np.random.default_rng(seed)
    path = 100 * np.exp(np.cumsum(rng.normal(0, swing / 2, 4 * count))).reshape(count, 4)
    path = np.ceil(path * 4) / 4
    return pd.DataFrame(
        {
            "date": pd.date_range("2020-01-01", periods=count),
            "open": path[:, 0],
            "high": path.max(axis=1),
            "low": path.min(axis=1),
            "close": path[:, 3],
            "volume": rng.integers(1, 1000, count).astype(float),
        }
    )


def read_prices(path: Path) -> pd.DataFrame:
    return frame(path.read_text()).rename(columns=str.lower)[[*PRICES, "volume"]].astype(float)


def run(gkrun: Gkrun, program: str, bars: pd.DataFrame | Path, *args: object) -> pd.DataFrame:
    """Runs a program on the CPU. Returns its output as a frame, with standard error in attrs["notices"]."""
    if isinstance(bars, pd.DataFrame):
        bars.to_csv(gkrun.folder / "bars.csv", index=False, na_rep="nan")
        bars = Path("bars.csv")
    done = gkrun("-", bars, "--mode", "cpu", *args, stdin=program)
    output = frame(done.stdout)
    output.attrs["notices"] = done.stderr
    return output


def backtest(gkrun: Gkrun, program: str, bars: pd.DataFrame | Path, *args: object) -> list[pd.DataFrame]:
    """Runs a strategy, and returns its results, series and trades."""
    results = run(gkrun, program, bars, "--series", "s.csv", "--trades", "t.csv", *args)
    return [results, *(frame((gkrun.folder / name).read_text()) for name in ["s.csv", "t.csv"])]


def as_options(settings: dict) -> list[str]:
    """Turns the reference's account options into gkrun's."""
    flags = {f"--{name.replace('_', '-')}": value for name, value in settings.items() if value is not False}
    return [flag if value is True else f"{flag}={value}" for flag, value in flags.items()]


def assert_same_trades(trades: pd.DataFrame, rows: list[dict], what: str = "") -> None:
    """Compares gkrun's trades with those of the reference's account, which have no times."""
    want = pd.DataFrame(rows, columns=trades.columns[trades.columns.get_loc("exit_time") + 1 :])
    words = ["side", "reason"]
    assert trades[words].to_numpy().tolist() == want[words].to_numpy().tolist(), what
    assert_close(trades[want.columns].drop(columns=words), want.drop(columns=words), 1e-7, what)


def assert_same_bits_however_run(gkrun: Gkrun, program: str, bars: pd.DataFrame, options: dict) -> None:
    """Makes gkrun's answer a case, which test_cases runs with other tiles, threads, optimizer and engines."""
    runner = gkrun.path.with_name("test_cases")
    if not runner.is_file():
        pytest.skip(f"needs {runner}, which is built where cmocka is installed")
    output = run(gkrun, program, bars, *(f"--{name}={value}" for name, value in options.items()))
    key = "expect" if "time" in output else "result"
    params = re.findall(r"param (\w+)", program)
    lines = [f"# option {name}: {value}" for name, value in options.items()]
    for word, table in [("input", bars.drop(columns="date")), (key, output.drop(columns=params))]:
        dtype = np.float32 if word == "expect" and options["precision"] == "f32" else float
        for name in table.columns.drop("time", errors="ignore"):
            lines.append(f"# {word} {name}: {' '.join(map(str, table[name].to_numpy(dtype).tolist()))}")
    case = gkrun.folder / "case.gk"
    case.write_text("\n".join(["## as gkrun ran it", "# warning: *", *lines, program, ""]))
    done = subprocess.run([runner, case], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def assert_close(got: object, want: object, tolerance: float, what: str = "") -> None:
    """A NaN matches only a NaN. The tolerance is relative, and absolute below 1."""
    np.testing.assert_allclose(
        np.asarray(got, float), np.asarray(want, float), tolerance, tolerance, equal_nan=True, err_msg=what
    )
