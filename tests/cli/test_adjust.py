"""--adjust: prices that allow for splits and dividends."""

import numpy as np
import pandas as pd
import pytest
from cli_support import frame, put
from market import assert_close, run

SPLIT = """\
date,open,high,low,close,volume,{columns}
2024-01-01,400,400,400,400,1,{0}
2024-01-02,400,408,400,404,2,{1}
2024-01-03,101,103,100,102,3,{2}
2024-01-04,102,103,101,103,4,{3}
"""
BY_ADJ_CLOSE = SPLIT.format(100, 101, 102, 103, columns="Adj Close")
BY_ACTIONS = SPLIT.format("1,0", "1,0", "4,0", ",", columns="split,dividend")
WARNING = "there are splits or dividends, from bar 2 on"
PRICES = "out o = open; out h = high; out l = low; out c = close; out v = volume"


@pytest.mark.parametrize("bars", [BY_ADJ_CLOSE, BY_ACTIONS])
def test_a_split_is_no_loss(gkrun, mode, bars):
    args = put(gkrun, "hold.gk", "long()"), put(gkrun, "split.csv", bars), "--mode", mode
    raw, quiet, adjusted = gkrun(*args), gkrun(*args, "--no-adjust"), gkrun(*args, "--adjust")
    assert_close(frame(raw.stdout).total_return, [103 / 400 - 1], 1e-12)
    assert raw.stderr.count(WARNING) == 1
    assert (quiet.stdout, quiet.stderr) == (raw.stdout, "")
    assert_close(frame(adjusted.stdout).total_return, [0.03], 1e-12)
    assert adjusted.stderr == ""


def test_it_scales_the_four_prices_of_any_program(gkrun):
    bars = put(gkrun, "split.csv", BY_ADJ_CLOSE)
    assert run(gkrun, PRICES, bars).attrs["notices"] == ""
    assert run(gkrun, PRICES, bars, "--adjust").iloc[1, 1:].tolist() == [100, 102, 100, 101, 2]


def test_a_dividend_is_reinvested_at_the_close(gkrun):
    bars = put(gkrun, "paid.csv", "close,dividend\n100,7\n95,5\n190,0\n")
    assert_close(run(gkrun, "out c = close", bars, "--adjust").c, [100, 100, 200], 1e-12)


def test_the_rounding_of_a_file_is_no_dividend(gkrun):
    bars = put(gkrun, "b.csv", "date,close,adj_close\n2024-01-01,100.01,33.337\n2024-01-02,100.03,33.343\n")
    assert run(gkrun, "long()", bars).attrs["notices"] == ""


@pytest.mark.parametrize("bars", ["close\n100\n25\n", "Close,Dividends,Stock Splits\n100,0,0\n25,1,4\n"])
def test_it_says_when_it_changes_nothing(gkrun, bars):
    """The second file is as yfinance writes it, whose prices already allow for those columns."""
    got = run(gkrun, "out c = close", put(gkrun, "b.csv", bars), "--adjust")
    assert got.c.tolist() == [100, 25]
    assert "--adjust changes nothing" in got.attrs["notices"]


def test_many_symbols_get_one_warning(gkrun):
    plain = "date,close\n2024-01-01,1\n2024-01-02,2\n"
    texts = {"a": plain, "b": BY_ACTIONS, "c": BY_ADJ_CLOSE, "d": plain, "e": BY_ACTIONS}
    args = put(gkrun, "hold.gk", "long()"), *(put(gkrun, f"{name}.csv", texts[name]) for name in texts)
    (raw,), (adjusted,) = gkrun(*args).stderr.splitlines(), gkrun(*args, "--adjust").stderr.splitlines()
    assert raw.startswith(f"b.csv and 2 more symbols: warning: {WARNING}")
    assert adjusted.startswith("a.csv and 1 more symbol: warning: there is no column adj_close")


def test_the_two_flags_exclude_each_other(gkrun):
    done = gkrun("-", put(gkrun, "b.csv", BY_ACTIONS), "--adjust", "--no-adjust", stdin="long()", status=2)
    assert "--no-adjust" in done.stderr


@pytest.mark.parametrize("bars", [BY_ADJ_CLOSE, BY_ACTIONS])
def test_a_stream_adjusts_as_a_batch_does(gkrun, bars):
    program, other = put(gkrun, "p.gk", PRICES + "; out s = spy.close"), put(gkrun, "spy.csv", BY_ADJ_CLOSE)
    args = program, "-", "--adjust", "--with", f"spy={other}"
    batch = gkrun(*args, stdin=bars).stdout
    assert frame(batch).s.tolist()[1:] == [101, 102, 103]
    assert gkrun(*args, "--follow", stdin=bars).stdout == batch
    assert gkrun(put(gkrun, "hold.gk", "long()"), "-", "--follow", stdin=bars).stderr.count(WARNING) == 1


@pytest.mark.parametrize(("dropped", "tolerance"), [(["split", "dividend"], 1e-12), (["adj_close"], 1e-4)])
def test_holding_earns_the_vendors_total_return(gkrun, shared_data, dropped, tolerance):
    """The vendor rounds its splits and its adj_close, so the two ways agree only to the tolerance."""
    panel = pd.read_csv(shared_data / "panels" / "actions-12.csv.xz")
    symbols = dict(list(panel.groupby("symbol")))
    assert len(symbols) == 12
    for name, bars in symbols.items():
        bars.drop(columns=["symbol", *dropped]).to_csv(gkrun.folder / f"{name}.csv", index=False)
    files = [f"{name}.csv" for name in symbols]
    got = frame(gkrun("-", *files, "--adjust", "--fill", "close", stdin="long()").stdout)
    want = [bars.adj_close.iloc[-1] / bars.adj_close.iloc[0] for bars in symbols.values()]
    np.testing.assert_allclose(1 + got.total_return, want, tolerance)
