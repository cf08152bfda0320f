"""Lists of trades that are long enough to be written in pieces."""

import io
import subprocess

import numpy as np
import pandas as pd
import pytest
from cli_support import put

LANES, BARS = 150, 14001  # two pieces; with 100 lanes, one piece and a rest
FLIP = "if bar % 14 { flat() } else { long(units = n) }"


@pytest.fixture
def run(gkrun):
    np.save(gkrun.folder / "up.npy", 100.0 + np.arange(BARS))
    return lambda *more: gkrun(*more, "up.npy", "--bars-per-year=252", "--cash=1e9", "-o", "r.csv")


def assert_all_there(trades, units):
    """Each lane buys at the open of every 14th bar, and sells at the next."""
    entries = np.arange(1, BARS - 1, 14)
    assert np.array_equal(trades["entry_bar"], np.tile(entries, len(units)))
    assert np.array_equal(trades["units"], np.repeat(units, len(entries)))


@pytest.mark.parametrize(
    ("name", "read"),
    [("t.csv", pd.read_csv), ("t.json", pd.read_json), ("t.npy", np.load), ("-", None)],
)
def test_every_format_has_them_all_in_order(gkrun, run, name, read):
    done = run(put(gkrun, "p.gk", f"param n = 1..{LANES}; {FLIP}"), "--trades", name)
    trades = read(gkrun.folder / name) if read else pd.read_csv(io.StringIO(done.stdout))
    assert_all_there(trades, np.arange(1, LANES + 1))
    assert np.array_equal(trades["row"] + 1 if read is np.load else trades["n"], trades["units"])


@pytest.mark.parametrize("ranking", [(), ("--top", 100, "--by", "final_equity")])
def test_the_lines_of_a_population_keep_their_numbers(gkrun, run, ranking):
    lines = [FLIP.replace("= n", f"= {n}") for n in range(2, 102)]
    run("--programs", put(gkrun, "p.txt", "\n".join(["# one", *lines])), "--trades", "t.csv", *ranking)
    trades, lanes = (pd.read_csv(gkrun.folder / name) for name in ("t.csv", "r.csv"))
    assert lanes.program.tolist() == sorted(range(2, 102), reverse=bool(ranking))
    assert_all_there(trades, lanes.program)
    assert np.array_equal(trades.program, trades.units)


def test_a_million_trades_are_not_held_at_once(gkrun, run):
    program = put(gkrun, "p.gk", f"param n = 1..1000; {FLIP}")
    options = [
        "--bars-per-year=252",
        "--cash=1e9",
        "--mode=cpu",
        "--threads=1",
        "--trades=t.npy",
        "-o",
        "r.csv",
    ]
    limited = ["prlimit", f"--data={160 << 20}", *gkrun.command(program, "up.npy", *options)]
    subprocess.run(limited, cwd=gkrun.folder, check=True)
    assert_all_there(np.load(gkrun.folder / "t.npy"), np.arange(1, 1001))
