"""The account against backtesting.py, vectorbt and the naive reference."""

import collections
import random

import numpy as np
import pandas as pd
import pytest
from accounts import compare_accounts
from conftest import ROOT
from market import (
    PRICES,
    assert_close,
    assert_same_bits_however_run,
    backtest,
    random_bars,
    read_prices,
    run,
)
from reference.orders import WILD, random_call, random_settings

WORKLOADS = ROOT / "bench" / "workloads"

EVERY_ORDER = """
    param n = 2..7
    param width = 1..6 step 0.25
    if rsi(close, n) < 30 { long(limit = close - 0.5, sl = close - width, tp = close + 2 * width) }
    if rsi(close, n) > 70 { short(units = 40, stop = low, trail = width) }
    if bars_held == n { target(position > 0 ? 1.5 : -0.2); exit(sl = entry_price) }
    if bars_held == 1 { order(-position / 3) }
    if bars_held == 2 { order(position / 2, stop = close + sign(position)) }
    if bars_held > 3 * n { flat() }
"""


@pytest.mark.parametrize(
    ("workload", "name", "sharpe"),
    [("cross.gk", "reversal", 0.826800558), ("stops.gk", "long-sltp", 1.001734530)],
)
def test_against_backtesting_py(gkrun, shared_data, workload, name, sharpe):
    options = ["--fee", "0.002", "--whole-units", "--bars-per-year", "252"]
    source, stored = (WORKLOADS / workload).read_text(), shared_data / "reference"
    results, series, trades = backtest(gkrun, source, shared_data / "prices" / "GOOG.csv", *options)

    assert_close(series.equity, pd.read_csv(stored / f"bt-{name}-equity.csv").Equity, 1e-10)
    trades.loc[trades.side == "short", "units"] *= -1
    ours = ["units", "entry_bar", "exit_bar", "entry_price", "exit_price", "profit", "fees"]
    theirs = ["Size", "EntryBar", "ExitBar", "EntryPrice", "ExitPrice", "PnL", "Commission"]
    assert_close(trades[ours], pd.read_csv(stored / f"bt-{name}-trades.csv")[theirs], 1e-10)
    want = pd.read_csv(stored / "bt-summary.csv", index_col=0).loc[name]
    assert_close(
        results.loc[0, ["final_equity", "trades", "sharpe"]], [want.final_equity, want.trades, sharpe], 1e-9
    )
    percentages = [-want.max_drawdown_pct, want.return_ann_pct, want.win_rate_pct]
    assert_close(100 * results.loc[0, ["max_drawdown", "cagr", "win_rate"]], percentages, 1e-9)


@pytest.mark.parametrize(("on_fall", "slippage"), [("short()", 0), ("flat()", 0.001)])
def test_against_vectorbt(gkrun, shared_data, monkeypatch, on_fall, slippage):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # compiling takes far longer than one run in Python
    vbt = pytest.importorskip("vectorbt", reason="needs vectorbt")
    bars = read_prices(shared_data / "prices" / "GOOG.csv")
    above = np.sign(bars.close.rolling(10).mean() - bars.close.rolling(20).mean())
    want = vbt.Portfolio.from_signals(
        bars.close,
        above.diff() > 0,
        above.diff() < 0,
        direction="both" if on_fall == "short()" else "longonly",
        init_cash=10000,
        fees=0.002,
        slippage=slippage,
    )
    source = (WORKLOADS / "cross.gk").read_text().replace("short()", on_fall)
    _, series, trades = backtest(
        gkrun, source, bars, "--fill", "close", "--fee", 0.002, "--slippage", slippage
    )
    assert_close(series.equity, want.value(), 1e-9)
    assert_close(
        trades[["entry_bar", "exit_bar", "units", "entry_price", "exit_price", "profit"]],
        want.trades.closed.records[["entry_idx", "exit_idx", "size", "entry_price", "exit_price", "pnl"]],
        1e-9,
    )


@pytest.mark.parametrize("precision", ["f32", "f64"])
@pytest.mark.parametrize("price", [100.1, 19.99])
def test_rounding_invents_no_trade(gkrun, price, precision):
    job = (WORKLOADS / "cross.gk").read_text(), pd.DataFrame({"close": [price] * 1000})
    assert not run(gkrun, *job, "-p", "fast=1..19", "--precision", precision).exposure.any()


def random_case(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    bars = random_bars(150, seed, rng.choice([0.02, 0.02, 0.08]))
    bars["wild"] = numbers.choice(WILD, len(bars))
    calls = [random_call(rng) for _ in range(rng.randint(2, 7))]
    for i in range(len(calls)):
        bars[f"go{i}"] = (numbers.random(len(bars)) < rng.choice([0.05, 0.2, 0.6])).astype(float)
    if rng.random() < 0.3:
        faulty = numbers.random((len(bars), 4)) < 0.2
        faulty[:, 1] &= ~faulty.all(axis=1)  # a row with no price at all is not read as a bar
        bars[PRICES] = bars[PRICES].mask(faulty, rng.choice([np.nan, 0, -5]))
    return calls, bars, random_settings(rng), rng.choice([0, 0, 20])


def test_random_orders_against_the_naive_reference(gkrun):
    reasons = collections.Counter()
    for seed in range(120):
        reasons.update(compare_accounts(gkrun, *random_case(seed))[0].reason)
    assert len(reasons) == 7


def test_later_bars_change_no_earlier_equity(gkrun):
    bars = random_bars(200, 1)
    other = pd.concat([bars[:120], random_bars(200, 2)[120:]])
    first, second = (backtest(gkrun, EVERY_ORDER, b, "-p", "n=3", "-p", "width=2")[1] for b in [bars, other])
    np.testing.assert_array_equal(first.equity[:120], second.equity[:120])
    assert first.equity[:120].nunique() > 20


@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_a_lane_of_a_sweep_equals_the_lane_alone(gkrun, precision):
    job = gkrun, EVERY_ORDER, random_bars(300, 3), "--fee", 0.001, "--precision", precision
    sweep = run(*job)
    for row in range(0, len(sweep), 25):
        alone = run(*job, "-p", f"n={sweep.n[row]}", "-p", f"width={sweep.width[row]}")
        np.testing.assert_array_equal(alone.loc[0], sweep.loc[row])
    assert sweep.trades.min() > 10


@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_tiles_and_threads_change_no_bit(gkrun, precision):
    options = {"precision": precision, "fee": 0.001, "slippage": 0.0005, "bars-per-year": 252}
    options |= {"point-value": 2, "fee-per-unit": 0.01, "fee-per-order": 1, "slippage-points": 0.05}
    assert_same_bits_however_run(gkrun, EVERY_ORDER, random_bars(200, 5), options)


def test_the_account_of_an_f32_program_is_f64(gkrun):
    job = gkrun, "if close > open { long(0.5, trail = 2) } else { target(-0.25) }", random_bars(300, 4)
    narrow, wide = (run(*job, "--fee", 0.001, "--precision", precision) for precision in ["f32", "f64"])
    np.testing.assert_array_equal(narrow, wide)


def test_what_a_strategy_does_not_use_costs_nothing(gkrun):
    def state(source, *args):
        return gkrun("-", "--emit", "ir", *args, stdin=source).stdout.count("= phi")

    plain = "if close > open { long() } else { flat() }"
    assert state(plain, "--metrics", "final_equity") == 5  # the order, held, cost, balance and equity
    assert state(plain.replace("long()", "long(sl = 90)")) == state(plain) + 2  # the order's and the trade's
