"""What a population has in common with a sweep, as gkrun shows it."""

import io

import numpy as np
import pandas as pd
import pytest

PLAIN = "if close > sma(close, 5) { long() } else { flat() }"
WITH_STOP = "if close > sma(close, 5) { long(sl = close * 0.99, tp = close * 1.02) } else { flat() }"


@pytest.fixture
def bars(gkrun):
    close = 100 * np.exp(np.cumsum(np.random.default_rng(3).normal(0, 0.01, 300)))
    prices = {"open": np.append(100, close[:-1]), "high": close * 1.03, "low": close * 0.97, "close": close}
    pd.DataFrame(prices, pd.date_range("2020-01-01", periods=300)).to_csv(gkrun.folder / "bars.csv")
    return "bars.csv"


def table(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize("lines", [(PLAIN, WITH_STOP), (WITH_STOP, PLAIN)])
def test_each_line_lists_all_its_trades(gkrun, bars, lines):
    gkrun("--programs=-", bars, "--top=2", "--by=sharpe", "--trades=all.csv", stdin="\n".join(lines))
    together = pd.read_csv(gkrun.folder / "all.csv")
    for number, line in enumerate(lines, 1):
        gkrun("-", bars, "--trades=own.csv", stdin=line)
        alone = pd.read_csv(gkrun.folder / "own.csv")
        assert len(alone) > 10
        assert together[together.program == number][alone.columns].reset_index(drop=True).equals(alone)


def test_a_sample_draws_from_all_the_lanes_of_all_the_lines(gkrun, bars):
    lines = "\n".join(f"param a = 1..{k + 1}; result r = 100 * {k} + a" for k in range(1, 21))
    drawn = table(gkrun("--programs=-", bars, "--sample=40", stdin=lines).stdout)
    assert len(drawn) == 40 == drawn.r.nunique() and drawn.program.nunique() > 10
    assert (drawn.r == 100 * drawn.program + drawn.a).all()
    shards = [gkrun("--programs=-", bars, "--sample=40", f"--shard={i}/3", stdin=lines) for i in range(3)]
    assert pd.concat([table(shard.stdout) for shard in shards], ignore_index=True).equals(drawn)


def test_check_needs_no_data(gkrun):
    gkrun("--programs=-", "--check", stdin="result x = close\nresult x = close + open + high")


def test_more_windows_than_are_shared(gkrun, bars):
    lines = [f"result r = sma(close + {k}, {k % 50 + 1})" for k in range(1200)]
    shared = table(gkrun("--programs=-", bars, "--threads=4", stdin="\n".join(lines)).stdout)
    close = pd.read_csv(gkrun.folder / bars).close
    assert np.allclose(shared.r, [close[-(k % 50 + 1) :].mean() + k for k in range(1200)], rtol=1e-13)


def test_too_many_lanes_are_refused(gkrun, bars):
    error = gkrun("--programs=-", bars, stdin="param a = 1..1e9; result r = a", status=1).stderr
    assert "make 1000000000 lanes, and the limit is 67108864" in error


ALIKE = [
    "if close > sma(close, {n}) * {x} {{ long(sl = close * 0.99) }}; if bars_held >= {n} {{ flat() }}",
    "result r = close[{n}] ** {n} + highest(close, {n} + 1) / {x}",
    "var s = {x}; for i in 0..{n} {{ s += i * close }}; result r = s",
]


@pytest.mark.parametrize("form", ALIKE)
def test_lines_that_differ_only_in_numbers_equal_their_runs_alone(gkrun, bars, mode, form):
    lines = [form.format(n=n, x=1 + n / 1000) for n in range(1, 9)]
    together = gkrun("--programs=-", bars, f"--mode={mode}", stdin="\n".join(lines)).stdout.splitlines()
    for row, line in zip(together[1:], lines, strict=True):
        assert row.partition(",")[2] == gkrun("-", bars, "--mode=cpu", stdin=line).stdout.splitlines()[1]


def test_a_faulty_number_fails_only_its_own_line_and_is_reported_once(gkrun, bars):
    lines = "\n".join(f"result r = sma(close, {n})" for n in [3, 4, 5, 0, 6, 7])
    done = gkrun("--programs=-", bars, stdin=lines, status=None)
    assert done.stderr.count(":4:") == 1 and "at least 1" in done.stderr
    assert table(done.stdout).r.isna().tolist() == [False, False, False, True, False, False]
