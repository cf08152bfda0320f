"""A strategy through the command: the account's options, --trades, and the summary."""

import json
import re

import pandas as pd
import pytest
from cli_support import BARS, frame, on_terminal, put

# Long from 10 to 16, then short from 16 until the target at 12.
TWO_TRADES = "param k = 1\nif bar == 0 { long(units = k) }\nif bar == 2 { short(units = k, tp = 12) }\n"

CROSS = """\
f = sma(close, 10)
s = sma(close, 20)
if crossover(f, s) { long() }
if crossunder(f, s) { short() }
"""


@pytest.fixture
def job(gkrun):
    return put(gkrun, "p.gk", TWO_TRADES), put(gkrun, "d.csv", BARS)


def test_trades(gkrun, job):
    gkrun(*job, "--fee", 0.125, "--trades", "t.json")
    first, second = json.loads((gkrun.folder / "t.json").read_text())
    assert first.pop("reason") != second["reason"]
    assert first == {
        "k": 1,
        "entry_time": "2024-01-02",
        "exit_time": "2024-01-04",
        "entry_bar": 1,
        "exit_bar": 3,
        "side": "long",
        "units": 1,
        "entry_price": 10,
        "exit_price": 16,
        "fees": 3.25,
        "profit": 2.75,
    }
    assert (second["side"], second["exit_price"], second["profit"]) == ("short", 12, 0.5)


def test_trades_belong_to_the_lanes_printed(gkrun, job):
    later = put(gkrun, "later.csv", BARS.replace("2024", "2025"))
    done = gkrun(*job, later, "-p", "k=1..3", "--top", 2, "--by", "final_equity", "--trades", "t.csv")
    assert frame(done.stdout)[["symbol", "k"]].values.tolist() == [["d", 3], ["later", 3]]
    assert pd.read_csv(gkrun.folder / "t.csv")[["symbol", "k", "entry_time", "profit"]].values.tolist() == [
        ["d", 3, "2024-01-02", 18],
        ["d", 3, "2024-01-04", 12],
        ["later", 3, "2025-01-02", 18],
        ["later", 3, "2025-01-04", 12],
    ]


def test_no_trades_give_an_empty_list(gkrun):
    job = put(gkrun, "p.gk", "if close < 0 { long() }"), put(gkrun, "d.csv", "close\n1\n2\n")
    gkrun(*job, "--trades", "t.json")
    assert json.loads((gkrun.folder / "t.json").read_text()) == []
    assert gkrun(*job, "--trades", "-", "-o", "/dev/null").stdout == (
        "entry_bar,exit_bar,side,units,entry_price,exit_price,fees,profit,reason\n"
    )


def test_trades_match_backtesting_py(gkrun, shared_data):
    prices = shared_data / "prices" / "GOOG.csv"
    gkrun("-", prices, "--fee", 0.002, "--whole-units", "--trades", "t.csv", stdin=CROSS)
    ours = pd.read_csv(gkrun.folder / "t.csv")
    theirs = pd.read_csv(shared_data / "reference" / "bt-reversal-trades.csv")
    assert list(ours.entry_time) == list(theirs.EntryTime)
    assert list(ours.exit_time) == list(theirs.ExitTime)
    assert list(ours.units.where(ours.side == "long", -ours.units)) == list(theirs.Size)
    assert list(ours.fees) == pytest.approx(list(theirs.Commission))
    assert list(ours.profit) == pytest.approx(list(theirs.PnL))


@pytest.mark.parametrize(
    ("args", "equity"),
    [
        ("", 10010),
        ("--cash 100", 110),
        ("--fee 0.125", 10003.25),
        ("--slippage 0.125", 10004.75),
        ("--fill close", 10008),
        ("--from 2024-01-02", 10004),
        ("--to 2024-01-03", 10005),
        ("--max-leverage 0.0001", 10000),
    ],
)
def test_account_options(gkrun, job, args, equity):
    done = gkrun(*job, "--metrics", "final_equity", *args.split())
    assert frame(done.stdout).to_dict("records") == [{"k": 1, "final_equity": equity}]


def test_bars_per_year(gkrun, job):
    once, twice = (frame(gkrun(*job, "--bars-per-year", n).stdout).sharpe[0] for n in (1, 4))
    assert twice == pytest.approx(2 * once)


def test_the_series_of_a_strategy_without_outs_is_its_equity(gkrun, job):
    gkrun(*job, "--cash", 100, "--series", "s.csv")
    series = pd.read_csv(gkrun.folder / "s.csv")
    assert list(series) == ["time", "equity"]
    assert list(series.equity) == [100, 102, 105, 108, 110, 110]


def test_one_lane_on_a_terminal_is_a_summary(gkrun, job):
    shown = on_terminal(gkrun, *job, "--cash", 100)
    words = [line.split() for line in shown.splitlines()]
    assert "6 bars, 2024-01-01 to 2024-01-08\nk = 1\n" in shown
    assert ["final_equity", "110.00", "90.00"] in words
    assert ["total_return", "10.00%", "-10.00%"] in words
    assert ["trades", "2", "0"] in words
    assert "from 80.00 to 150.00" in shown
    assert ["strategy", "▃▃▃▄▄▄"] in words
    assert ["buy", "and", "hold", "▃▅█▇▁▂"] in words
    assert on_terminal(gkrun, *job, locale="C").isascii()


def test_the_best_lane_of_a_sweep_is_a_summary(gkrun, job):
    shown = on_terminal(gkrun, *job, "-p", "k=1..3", "--top", 1, "--by", "final_equity")
    assert "k = 3" in shown
    assert re.search(r"final_equity +10030.00 +9000.00", shown)


def test_a_summary_changes_no_file_and_repeats_no_notice(gkrun):
    job = put(gkrun, "p.gk", "out x = close\nlong()"), put(gkrun, "d.csv", "close\n1\n2\n3\n")
    shown = on_terminal(gkrun, *job, "--series", "shown.csv")
    piped = gkrun(*job, "--series", "piped.csv")
    assert (gkrun.folder / "shown.csv").read_text() == (gkrun.folder / "piped.csv").read_text()
    assert "252" in piped.stderr
    assert shown.count(piped.stderr) == 1


@pytest.mark.parametrize("args", [["-p", "k=1..2"], ["--format", "table"]])
def test_otherwise_a_terminal_gets_the_table(gkrun, job, args):
    assert on_terminal(gkrun, *job, *args).split()[:2] == ["k", "final_equity"]
