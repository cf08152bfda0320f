"""--segments and --sample."""

import re

import numpy as np
import pandas as pd
import pytest
from cli_support import frame
from market import assert_close, assert_same_bits_however_run, random_bars, run

BARS = random_bars(203, seed=3)
CROSS = """
param fast = 2..5
param slow = [9, 30, 70]
if sma(close, fast) > sma(close, slow) { long() } else { short(0.5) }
result last = close
"""
GRID = "param a = 1..20; param b = 1..30; require a < b; result y = a * b"


@pytest.mark.parametrize("options", [[], ["--from=2020-02-07", "--to=2020-07-01"], ["--fill=close"]])
def test_segments_are_statistics_of_the_equity(gkrun, options):
    got = run(gkrun, CROSS, BARS, "--segments=5", "--fee=0.001", "--series=equity.csv", *options)
    spans = [(int(a), int(b)) for a, b in re.findall(r"(\d+)\.\.(\d+)", got.attrs["notices"])]
    equity = pd.read_csv(gkrun.folder / "equity.csv")["equity"].to_numpy().reshape(len(got), -1)
    first = spans[0][0]
    assert [bar for a, b in spans for bar in range(a, b + 1)] == list(range(first, first + equity.shape[1]))
    assert len(spans) == 5 and all(a % 4 == 0 for a, _ in spans[1:])
    for number, (a, b) in enumerate(spans):
        part = equity[:, max(a - first - 1, 0) : b - first + 1]
        returns = part[:, 1:] / part[:, :-1] - 1
        assert_close(got[f"segment{number}_return"], part[:, -1] / (part[:, 0] if number else 1e4) - 1, 1e-12)
        assert_close(got[f"segment{number}_mean"], returns.mean(axis=1), 1e-12)
        assert_close(got[f"segment{number}_std"], returns.std(axis=1, ddof=1), 1e-12)
    plain = run(gkrun, CROSS, BARS, "--fee=0.001", *options)
    assert got[plain.columns].equals(plain)


@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_segments_have_the_same_bits_however_run(gkrun, precision):
    options = {"segments": 7, "precision": precision, "bars-per-year": 252}
    assert_same_bits_however_run(gkrun, CROSS, BARS, options)


def test_segments_follow_their_lanes_among_the_best_of_several_symbols(gkrun):
    random_bars(150, seed=4).to_csv(gkrun.folder / "short.csv", index=False)
    every = run(gkrun, CROSS, BARS, "short.csv", "--segments=3")
    best = run(gkrun, CROSS, BARS, "short.csv", "--segments=3", "--top=20", "--by=sharpe", "--trades=t.csv")
    assert best.equals(every.nlargest(20, "sharpe").reset_index(drop=True))
    alone = run(gkrun, CROSS, gkrun.folder / "short.csv", "--segments=3")
    assert every[every.symbol == "short"][alone.columns].reset_index(drop=True).equals(alone)


def test_segments_of_a_population(gkrun):
    alone = run(gkrun, "long(0.5)", BARS, "--segments=3")
    (gkrun.folder / "lines").write_text("long(0.5)\nlong(\n")
    gkrun("--programs=lines", "bars.csv", "--segments=3", "-o", "out.csv", status=1)
    got = frame((gkrun.folder / "out.csv").read_text()).filter(like="segment")
    assert got[:1].equals(alone[got.columns]) and got.shape == (2, 12) and got.iloc[1].isna().all()


def test_a_segment_ends_with_the_weight_of_the_position(gkrun):
    program = CROSS + "out weight = position * close / equity"
    got = run(gkrun, program, BARS, "--segments=4", "--fee=0.01", "--series=series.csv")
    weights = pd.read_csv(gkrun.folder / "series.csv")["weight"].to_numpy().reshape(len(got), -1)
    assert_close(got.filter(like="_weight"), weights[:, [51, 99, 151, 202]], 1e-12)


def test_segments_after_ruin_are_zero(gkrun):
    bars = pd.DataFrame({"close": np.r_[np.full(10, 10.0), np.full(22, 30.0)]})
    got = run(gkrun, "short()", bars, "--segments=2").iloc[0]
    assert got.segment0_return == -1
    assert (got.segment1_return, got.segment1_mean, got.segment1_std) == (0, 0, 0)


def test_segments_need_bars_and_orders(gkrun):
    assert run(gkrun, "long()", BARS[:200], "--segments=25").notna().segment24_std.all()
    error = gkrun("-", "bars.csv", "--segments=26", stdin="long()", status=1).stderr
    assert "bars.csv: error: 200 bars are too few for 26 segments, which need 208" in error
    error = gkrun("-", "bars.csv", "--segments=2", stdin="x = close", status=2).stderr
    assert "--segments: the program places no order" in error


def test_a_sample_is_a_seeded_shuffle_of_the_grid(gkrun):
    grid = run(gkrun, GRID, BARS)
    whole = run(gkrun, GRID, BARS, "--sample=1000", "--seed=7")
    assert whole.sort_values(["a", "b"], ignore_index=True).equals(grid) and not whole.equals(grid)
    assert run(gkrun, GRID, BARS, "--sample=50", "--seed=7").equals(whole[:50])
    assert run(gkrun, GRID, BARS, "--sample=1", "--seed=7").equals(whole[:1])
    assert run(gkrun, GRID, BARS, "--sample=50", "--seed=7", "--shard=0/2").equals(whole[:25])
    assert not run(gkrun, GRID, BARS, "--sample=50", "--seed=8").equals(whole[:50])


def test_a_sample_of_a_table_of_lanes_keeps_its_rows(gkrun):
    (gkrun.folder / "lanes.csv").write_text("a,b\n" + "".join(f"{n},{n + 100}\n" for n in range(40)))
    got = run(gkrun, GRID, BARS, "--lanes=lanes.csv", "--sample=10")
    assert (got.b == got.a + 100).all() and got.a.nunique() == 10


def test_a_sample_of_a_vast_grid_is_even(gkrun):
    names = list("abcdefghijkl")
    program = "".join(f"param {name} = 0..999\n" for name in names) + "require a < 500; result y = 1"
    got = run(gkrun, program, BARS, "--sample=5000")[names]
    assert len(got.drop_duplicates()) == 5000
    for name in names:
        counts = np.bincount((got[name] // (50 if name == "a" else 100)).astype(int))
        assert len(counts) == 10 and np.abs(counts - 500).max() < 90  # 90 is over 4 standard deviations
    assert np.abs(got.corr() - np.eye(12)).max().max() < 0.06


def test_samples_that_are_refused(gkrun):
    run(gkrun, GRID, BARS)
    error = gkrun("-", "bars.csv", "--sample=5", "-p", "a=40..50", stdin=GRID, status=1).stderr
    assert "no lane meets the program's requirements" in error


@pytest.mark.slow
def test_a_sample_gives_up_on_a_vast_grid_with_hardly_any_lanes(gkrun):
    run(gkrun, GRID, BARS)
    program = "param a = 1..1e8\nparam b = 1..1e8\nrequire a + b == 3\nresult y = a"
    error = gkrun("-", "bars.csv", "--sample=5", stdin=program, status=1).stderr
    assert ":3:1: error: fewer than one in 1e+08 of the grid's points meet" in error


def test_a_sample_larger_than_a_population_is_all_of_it(gkrun):
    run(gkrun, GRID, BARS)
    rows = gkrun("--programs=-", "bars.csv", "--sample=5", stdin="result x = 3\nresult x = 4").stdout.split()
    assert (rows[0], sorted(rows[1:])) == ("program,x", ["1,3", "2,4"])
